"""The bills of a partition, with their derived columns and daily rates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray, Segments
from midas_es.common.dates import get_month_index
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import Vector
from midas_es.engine.symbols import DataType, Symbol
from midas_es.miners.facts.bill_pools import find_bill_pools
from midas_es.miners.facts.time_index import TimeIndexedTable

_MIN_POOL_BREAKING_GAP_DAYS = 7

DERIVED_BILL_COLUMNS = {
    "days": Symbol(DataType.NUMBER, Message("derived-column.days", "Days that the bill covers."), "days"),
    "gap_days": Symbol(
        DataType.NUMBER,
        Message("derived-column.gap-days", "Days without a bill between the previous one and this."),
        "days",
    ),
    "month": Symbol(
        DataType.NUMBER, Message("derived-column.month", "The month of the bill's date, 1 to 12.")
    ),
    "daily_kwh": Symbol(
        DataType.NUMBER,
        Message(
            "derived-column.daily-kwh",
            "Energy a day. Estimates and corrections are averaged with the real reading that settles them.",
        ),
        "kWh a day",
    ),
    "daily_kwh_read": Symbol(
        DataType.NUMBER,
        Message("derived-column.daily-kwh-read", "The same, from real readings only."),
        "kWh a day",
    ),
    "outlier": Symbol(
        DataType.YES_NO,
        Message(
            "derived-column.outlier",
            "A lone bill of the last 36 months, so far from the others that it is probably misread.",
        ),
    ),
    "region_change": Symbol(
        DataType.NUMBER,
        Message(
            "derived-column.region-change",
            "The factor by which most of the region's use differed from a year before. Usually 1.",
        ),
    ),
    "region_level": Symbol(
        DataType.NUMBER,
        Message(
            "derived-column.region-level", "The product of such changes since the records began. Usually 1."
        ),
    ),
    "peer_daily_kwh": Symbol(
        DataType.NUMBER,
        Message("derived-column.peer-daily-kwh", "Median daily use on the peers' bills of that month."),
        "kWh a day",
    ),
    "peer_low": Symbol(
        DataType.NUMBER,
        Message("derived-column.peer-low", "A quarter of the peers used less than this."),
        "kWh a day",
    ),
    "peer_high": Symbol(
        DataType.NUMBER,
        Message("derived-column.peer-high", "A quarter of the peers used more than this."),
        "kWh a day",
    ),
    "peer_rank": Symbol(
        DataType.NUMBER,
        Message("derived-column.peer-rank", "Share of the peers who used less in that month."),
        "share",
    ),
}


@dataclass(frozen=True)
class DailyRate:
    """Energy a day for each bill.

    Attributes:
        as_billed: The rate that was known on the bill's date.
        settled: The rate once the bill in `settling_rows` is known.
        settling_rows: The row that closes each bill's pool. None if no pool is closed.
    """

    as_billed: FloatArray
    settled: FloatArray
    settling_rows: IntArray | None


class BillTable(TimeIndexedTable):
    """Bills of one service, sorted by customer and `period_end`."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame, "period_end")
        self._meter_rate_cache: dict[str, DailyRate | None] = {}
        self._supply_rate_cache: dict[str, DailyRate] = {}

    def get_numeric_column(self, name: str) -> Array:
        """Return the column `name` with one value per bill, or NaN throughout if it is absent."""
        column = self.get_column(name)
        values = np.nan if column is None else vectors.get_array(column)
        return np.broadcast_to(values, len(self.dates))

    @cached_property
    def _chain_order(self) -> tuple[IntArray, BoolArray]:
        """The row indices sorted by chain, and a mask of those that continue the previous one's chain."""
        chains = self.frame["chain"].to_numpy(np.int64)
        chain_count = chains.max(initial=0) + 1
        keys = self.customer_indices * chain_count + chains
        order = np.argsort(keys, kind="stable")
        key_steps = np.diff(keys[order], prepend=-1)
        return order, key_steps == 0

    @cached_property
    def previous_rows(self) -> IntArray:
        """The row of the previous bill in each bill's chain, or -1."""
        order, continues_chain = self._chain_order
        preceding_rows = np.roll(order, 1)
        previous_rows = np.empty_like(order)
        previous_rows[order] = np.where(continues_chain, preceding_rows, -1)
        return previous_rows

    @cached_property
    def month_indices(self) -> IntArray:
        """The month index of each bill's date."""
        return get_month_index(self.dates)

    @cached_property
    def same_day_segments(self) -> Segments:
        """The runs of bills with the same customer and date: meters that are read together."""
        key_steps = np.diff(self._search_keys, prepend=-np.inf)
        starts = np.flatnonzero(key_steps)
        return Segments(np.diff(starts, append=len(key_steps)))

    @cached_property
    def meter_counts(self) -> IntArray:
        """The number of the customer's meters that were read on each bill's date."""
        return self.same_day_segments.repeat_per_row(self.same_day_segments.counts)

    @cached_property
    def is_actual_reading(self) -> BoolArray:
        """A mask of the bills that rest on a meter reading."""
        is_read = self.get_numeric_column("estimated") <= 0
        if "estimated" not in self.frame and "kwh_read" in self.frame:
            is_read = is_read & np.isfinite(self.get_numeric_column("kwh_read"))
        return np.asarray(is_read)

    def _build_column(self, name: str) -> Vector | None:
        input_column = super()._build_column(name)
        match name:
            case "days":
                days = self.dates - self.get_numeric_column("period_start") + 1
                if input_column is not None:
                    days = np.fmin(vectors.get_array(input_column), days)
                return np.asarray(days)
            case "gap_days":
                previous_ends = vectors.get_array(
                    vectors.take_values_or_missing(self.dates, self.previous_rows)
                )
                gap_days = self.get_numeric_column("period_start") - previous_ends - 1
                return np.asarray(gap_days)
            case "month":
                months = self.month_indices % 12 + 1.0
                return np.asarray(months)
            case "estimated":
                skipped_column = self.get_column("reading_skipped")
                assert skipped_column is not None
                is_skipped = vectors.get_array(skipped_column) > 0
                is_marked = input_column is not None and vectors.get_array(input_column) > 0
                return vectors.encode_boolean(is_skipped | is_marked)
            case "reading_skipped" if input_column is None:
                return vectors.encode_boolean(np.array(False))
            case "reading_skipped" if input_column is not None:
                return vectors.encode_boolean(vectors.get_array(input_column) > 0)
            case "multiplier" if input_column is None:
                return np.array(1.0)
            case "bill_status" if input_column is None:
                return vectors.StringVector.from_codes(np.array(0), ["valid"])
        return input_column

    @cached_property
    def _closed_pools(self) -> tuple[IntArray, Segments] | None:
        """The rows of the pools that a reading has closed, and those pools. None if there are none."""
        is_estimated = self.get_numeric_column("estimated") > 0
        kwh = self.get_numeric_column("kwh")
        if not (is_estimated.any() or (kwh <= 0).any()):
            return None
        order, continues_chain = self._chain_order
        days = self.get_numeric_column("days")
        is_skipped = self.get_numeric_column("reading_skipped") > 0
        gap_days = self.get_numeric_column("gap_days")[order]
        is_contiguous = continues_chain & (gap_days < _MIN_POOL_BREAKING_GAP_DAYS)
        pools = find_bill_pools(
            kwh[order], days[order], is_estimated[order], is_skipped[order], continues_chain, is_contiguous
        )
        last_rows = order[pools.stops - 1]
        is_closed = (pools.counts > 1) & ~is_estimated[last_rows]
        if not is_closed.any():
            return None
        return order[pools.repeat_per_row(is_closed)], Segments(pools.counts[is_closed])

    @cached_property
    def is_settling_bill(self) -> BoolArray:
        """A mask of the bills that close a pool."""
        is_settling = np.zeros(len(self.dates), bool)
        if self._closed_pools:
            rows, pools = self._closed_pools
            last_rows = rows[pools.stops - 1]
            is_settling[last_rows] = True
        return is_settling

    def get_meter_rate(self, energy: str) -> DailyRate | None:
        """Return each meter's daily rate of the column `energy`, or None if the bills lack that column."""
        if energy not in self._meter_rate_cache:
            self._meter_rate_cache[energy] = (
                self._compute_read_rate() if energy == "kwh_read" else self._compute_billed_rate(energy)
            )
        return self._meter_rate_cache[energy]

    def _compute_billed_rate(self, energy: str) -> DailyRate | None:
        if energy not in self.frame:
            return None
        kwh, days = self.get_numeric_column(energy), self.get_numeric_column("days")
        is_skipped = self.get_numeric_column("reading_skipped") > 0
        has_no_rate = (kwh < 0) | is_skipped
        as_billed = np.where(has_no_rate, np.nan, kwh / days)
        if not self._closed_pools:
            return DailyRate(as_billed, as_billed, None)
        rows, pools = self._closed_pools
        pool_rates = pools.reduce_values(np.add, kwh[rows]) / pools.reduce_values(np.add, days[rows])
        pool_rates = np.where(pool_rates < 0, np.nan, pool_rates)
        settled, settling_rows = as_billed.copy(), np.arange(len(days))
        settled[rows] = pools.repeat_per_row(pool_rates)
        settling_rows[rows] = pools.repeat_per_row(rows[pools.stops - 1])
        return DailyRate(np.where(self.is_settling_bill, settled, as_billed), settled, settling_rows)

    def _compute_read_rate(self) -> DailyRate | None:
        billed_rate = self.get_meter_rate("kwh")
        assert billed_rate
        if "kwh_read" not in self.frame and self.is_actual_reading.all():
            return billed_rate
        # After estimates, a file may give the energy read since the last bill or since the last reading.
        input_rates = self.get_numeric_column("kwh_read") / self.get_numeric_column("days")
        is_input_usable = (input_rates >= 0) & ~self.is_settling_bill

        def select_read_rates(fallback_rates: FloatArray) -> FloatArray:
            rates = np.where(is_input_usable, input_rates, fallback_rates)
            return np.where(self.is_actual_reading, rates, np.nan)

        return DailyRate(
            select_read_rates(billed_rate.as_billed),
            select_read_rates(billed_rate.settled),
            billed_rate.settling_rows,
        )

    def get_supply_rate(self, energy: str) -> DailyRate | None:
        """Return the daily rate of the column `energy`, summed over the meters that are read together."""
        rate = self.get_meter_rate(energy)
        if rate is None or len(self.same_day_segments.counts) == len(self.dates):
            return rate
        if energy not in self._supply_rate_cache:
            self._supply_rate_cache[energy] = DailyRate(
                self._reduce_same_day(np.add, rate.as_billed),
                self._reduce_same_day(np.add, rate.settled),
                None if rate.settling_rows is None else self._reduce_same_day(np.maximum, rate.settling_rows),
            )
        return self._supply_rate_cache[energy]

    def _reduce_same_day(self, ufunc: np.ufunc, values: Array) -> Array:
        """Give each bill the reduction of `values` over the bills with its customer and date."""
        rows = np.flatnonzero(self.meter_counts > 1)
        counts = self.same_day_segments.counts
        segments = Segments(counts[counts > 1])
        totals = segments.reduce_values(ufunc, values[rows], values.dtype.type(0))
        reduced = values.copy()
        reduced[rows] = segments.repeat_per_row(totals)
        return reduced
