"""The engine's fact source. A subject is a customer on an as-of day, and sees only rows dated before it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import proxy

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import compute_aggregate
from midas_es.engine.evaluation.protocols import RowSelection
from midas_es.engine.evaluation.values import Vector
from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.engine.language.nodes import WindowLength
from midas_es.engine.symbols import DataType, SymbolTable
from midas_es.miners.facts.bills import BillTable, DailyRate
from midas_es.miners.facts.monthly_matrix import (
    ANALYSIS_MONTH_COUNT,
    HISTORY_MONTH_COUNT,
    MonthlyMatrix,
    MonthlyResampler,
)
from midas_es.miners.facts.outliers import OutlierMasks, find_outliers
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.region_levels import get_region_levels
from midas_es.miners.facts.region_statistics import RegionStatistics
from midas_es.miners.facts.registry import DETECTORS
from midas_es.miners.facts.time_index import TimeIndexedTable

DATASET_TABLES = ("bills", "inspections", "notes")  # the windowed tables that every partition has
_PEER_QUANTILES = {"peer_low": 0.25, "peer_daily_kwh": 0.5, "peer_high": 0.75}


class PointInTimeFacts:
    """The lazily computed facts of some subjects of one partition.

    Attributes:
        customer_indices: Each subject's row in the customers of `partition`. A customer may repeat.
        days: Each subject's as-of day, as a day number.
    """

    def __init__(
        self,
        partition: Partition,
        customer_indices: IntArray,
        days: Array,
        symbol_table: SymbolTable,
        region_statistics: RegionStatistics,
    ) -> None:
        self.partition = partition
        self.customer_indices = customer_indices
        self.days = days
        self.symbol_table = symbol_table
        self.region_statistics = region_statistics
        self._cache: dict[tuple[Any, ...], Any] = {}

    def get_cached[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(self, *arguments)`, computed once for all the facts that need it."""
        if (key := (function, *arguments)) not in self._cache:
            self._cache[key] = function(self, *arguments)
        result: T = self._cache[key]
        return result

    @property
    def customer_ids(self) -> pd.Series[str]:
        """The customer id of each subject."""
        return self.partition.dataset.customers["customer_id"].take(self.customer_indices)

    def get_fact(self, name: str) -> Vector:
        """Return the fact `name`: a detector, a customer attribute or the latest value of a bill column."""
        return self.get_cached(PointInTimeFacts._compute_fact, name)

    def get_numeric_fact(self, name: str) -> Array:
        """Return the fact `name`, which must not be text, as an array."""
        return vectors.get_array(self.get_fact(name))

    def _compute_fact(self, name: str) -> Vector:
        data_type = self.symbol_table.facts[name].data_type
        if name in DETECTORS:
            with np.errstate(all="ignore"):
                values = DETECTORS[name].compute(self)
            return vectors.round_finite(vectors.get_array(values)) if data_type == DataType.NUMBER else values
        if name == "as_of":
            return self.days
        if name == "holder_id_text":
            return self._format_holder_ids()
        attribute = self.partition.get_attribute(name)
        if attribute is None:
            values = self._get_latest_bill_value(name, data_type)
        else:
            values = vectors.take_values(attribute, self.customer_indices)
            if name == "holder_id":
                return self._mask_future_holders(values)
        if name == "solar":
            return vectors.encode_boolean(vectors.get_array(values) > 0)
        if data_type == DataType.DATE:
            return vectors.mask_values(values, vectors.get_array(values) < self.days)
        return values

    def _format_holder_ids(self) -> Vector:
        holder_ids = vectors.broadcast_values(self.get_fact("holder_id"), len(self.days))
        if isinstance(holder_ids, vectors.StringVector):
            return holder_ids
        texts = pd.Series(holder_ids).map("{:.0f}".format, na_action="ignore")
        return vectors.from_series(texts.astype("str").astype("category"))

    def _mask_future_holders(self, holder_ids: Vector) -> Vector:
        """Return `holder_ids`, missing for the subjects whose present holder had not yet taken over."""
        if (holder_since := self.partition.get_attribute("holder_since")) is None:
            return holder_ids
        is_future = vectors.get_array(holder_since)[self.customer_indices] >= self.days
        return vectors.mask_values(holder_ids, ~is_future)

    def _get_latest_bill_value(self, name: str, data_type: DataType) -> Vector:
        bills = self.get_table("bills")
        if name not in self.symbol_table.tables["bills"]:
            return vectors.create_missing_vector(data_type)
        # The whole history is searched only if some last bill has no value.
        for window in WindowLength(1, "bills"), None:
            selection = select_window_rows(bills, window)
            column = bills.get_column(name, selection)
            if not vectors.get_array(column).ndim or vectors.is_present(column).all():
                break
        return compute_aggregate("latest", selection.segments, column, None, lambda: bills.dates)

    def has_table(self, name: str) -> bool:
        """Return whether the input has the windowed table `name`."""
        return name in DATASET_TABLES or name in self.partition.dataset.dated_tables

    def get_table(self, name: str, service: str | None = None) -> TableView:
        """Return the subjects' view of the table `name`. `service` defaults to electricity."""
        return self.get_cached(TableView, name, None if service == "electricity" else service)

    @cached_property
    def recent_bills(self) -> RowSelection:
        """The bills of the last 24 months."""
        return select_window_rows(self.get_table("bills"), WindowLength(ANALYSIS_MONTH_COUNT, "months"))

    @cached_property
    def monthly_resampler(self) -> MonthlyResampler:
        """The resampler for the 36 months that end with each subject's last bill."""
        bills = self.get_table("bills")
        has_no_bills = np.isnan(bills.last_date)
        last_days = np.where(has_no_bills, self.days, bills.last_date)
        first_months = get_month_index(last_days) - (HISTORY_MONTH_COUNT - 1)
        selection = select_window_rows(bills, since=get_month_start(first_months))
        return MonthlyResampler(self.partition.bills, selection, first_months)

    def get_monthly_matrix(self, energy: str) -> MonthlyMatrix | None:
        """Return the monthly matrix of the column `energy`, or None if the bills lack that column."""
        bills = self.partition.bills
        equals_billed = energy == "kwh_read" and bills.get_meter_rate(energy) is bills.get_meter_rate("kwh")
        return self.get_cached(PointInTimeFacts._compute_monthly_matrix, "kwh" if equals_billed else energy)

    def _compute_monthly_matrix(self, energy: str) -> MonthlyMatrix | None:
        if not (rate := self.partition.bills.get_meter_rate(energy)):
            return None
        daily_kwh = self.get_table("bills").get_daily_rates(rate, self.monthly_resampler.selection)
        return self.monthly_resampler.build_matrix(daily_kwh)

    @cached_property
    def outliers(self) -> OutlierMasks:
        """The outliers among the bills that `monthly_resampler` selects."""
        bills, selection = self.get_table("bills"), self.monthly_resampler.selection
        daily_kwh = vectors.get_array(bills.get_column("daily_kwh", selection))
        region_levels = vectors.get_array(bills.get_column("region_level", selection))
        dates = bills.dates[selection.rows]
        absolute = find_outliers(selection.segments, daily_kwh, dates)
        if not region_levels.ndim:
            return absolute
        # A bill that moved with the region is no outlier.
        relative = find_outliers(selection.segments, daily_kwh / region_levels, dates)
        return OutlierMasks(absolute.is_spike & relative.is_spike, absolute.is_outlier & relative.is_outlier)

    def build_filtered_matrix(self, energy: str, is_excluded: BoolArray) -> MonthlyMatrix:
        """Return the matrix of `energy` without the bills of `monthly_resampler` that `is_excluded` marks."""
        rate = self.partition.bills.get_meter_rate(energy)
        assert rate
        if not is_excluded.any() and (matrix := self.get_monthly_matrix(energy)):
            return matrix
        daily_kwh = self.get_table("bills").get_daily_rates(rate, self.monthly_resampler.selection)
        return self.monthly_resampler.build_matrix(np.where(is_excluded, np.nan, daily_kwh))

    @cached_property
    def peer_median_matrix(self) -> FloatArray:
        """The peers' median daily kWh, by month and subject."""
        medians = self.get_table("bills").get_column("peer_daily_kwh", self.monthly_resampler.selection)
        return self.monthly_resampler.build_matrix(vectors.get_array(medians), per_meter=False).daily_kwh


@dataclass
class TableView:
    """The rows of one table that each subject can see: those from `start` up to `stop`."""

    facts: PointInTimeFacts
    name: str
    service: str | None

    def __post_init__(self) -> None:
        self._table: TimeIndexedTable = self.facts.partition.get_table(self.name, self.service)
        self.facts = proxy(self.facts)  # without a reference cycle, the arrays are freed at once
        self._first_row_cache: dict[bytes, IntArray] = {}
        self.dates: Array = self._table.dates
        self.start: Array = self._table.find_first_rows(self.facts.customer_indices, -np.inf)
        self.stop: Array = self.find_first_rows(self.facts.days)

    def find_first_rows(self, days: Array) -> IntArray:
        """Return each subject's first row that is dated on or after its item of `days`."""
        if (key := days.tobytes()) not in self._first_row_cache:  # many windows share a boundary
            self._first_row_cache[key] = self._table.find_first_rows(self.facts.customer_indices, days)
        return self._first_row_cache[key]

    @property
    def previous_rows(self) -> IntArray:
        """The predecessor of each row of the table, or -1."""
        return self._table.previous_rows

    @cached_property
    def last_date(self) -> FloatArray:
        """The date of each subject's last visible row, or NaN."""
        last_rows = np.where(self.stop > self.start, self.stop - 1, -1)
        return vectors.get_array(vectors.take_values_or_missing(self.dates, last_rows))

    @cached_property
    def anchor_days(self) -> Array:
        """The day on which each subject's windows end.

        For bills it follows the last bill of this service or of electricity, whichever is later, so that
        a service that ended long ago has no recent bills.
        """
        if self.name != "bills":
            return self.facts.days
        last_dates: FloatArray = np.fmax(self.last_date, self.facts.get_table("bills").last_date)
        return last_dates + 1

    def get_daily_rates(self, rate: DailyRate, selection: RowSelection) -> FloatArray:
        """Return `rate` for the bills of `selection`, settled where the subject can see the settling bill."""
        rows = selection.rows
        if rate.settling_rows is None:
            return rate.settled[rows]
        is_settled = rate.settling_rows[rows] < selection.segments.repeat_per_row(self.stop)
        return np.where(is_settled, rate.settled[rows], rate.as_billed[rows])

    def get_column(self, name: str, selection: RowSelection) -> Vector:
        """Return the column `name` for the rows of `selection`. A constant column may be a scalar."""
        if isinstance(self._table, BillTable):
            if name in ("daily_kwh", "daily_kwh_read"):
                rate = self._table.get_supply_rate(name.removeprefix("daily_"))
                assert rate
                return self.get_daily_rates(rate, selection)
            if name == "peer_rank" or name in _PEER_QUANTILES:
                return np.array(np.nan) if self.service else self._compute_peer_column(name, selection)
            if name == "outlier":
                is_outlier = np.array(False) if self.service else self._find_outliers(selection)
                return vectors.encode_boolean(is_outlier)
            if name in ("region_level", "region_change"):
                # As with the peers, a month's value is known once the month is over.
                last_months = selection.segments.repeat_per_row(get_month_index(self.facts.days) - 1)
                bill_months = self._table.month_indices[selection.rows]
                months = np.minimum(bill_months, last_months)
                return get_region_levels(self.facts.region_statistics).get_values(name, months)
            if name == "service":
                return vectors.StringVector.from_codes(np.array(0), [self.service or "electricity"])
        values = self._table.get_column(name)
        if values is None:
            return vectors.create_missing_vector(self.facts.symbol_table.tables[self.name][name].data_type)
        return vectors.take_values(values, selection.rows)

    def _find_outliers(self, selection: RowSelection) -> BoolArray:
        """Map `facts.outliers` to the rows of `selection`. Bills older than its 36 months are no outliers."""
        tested_segments = self.facts.monthly_resampler.selection.segments
        repeat_per_row = selection.segments.repeat_per_row
        rows = np.arange(len(self.dates))[selection.rows]
        mask_indices = rows - repeat_per_row(self.stop)
        mask_indices += repeat_per_row(tested_segments.stops)
        is_tested = mask_indices >= repeat_per_row(tested_segments.starts)
        mask_indices = np.where(is_tested, mask_indices, -1)
        padded_mask: BoolArray = np.append(self.facts.outliers.is_outlier, False)
        return np.asarray(padded_mask[mask_indices])

    def _compute_peer_column(self, name: str, selection: RowSelection) -> Vector:
        facts, rows = self.facts, selection.rows
        distributions = facts.region_statistics.get_peer_distributions(facts.partition)
        if name == "peer_rank":
            daily_kwh = vectors.get_array(self.get_column("daily_kwh", selection))
            values = distributions.compute_percentile_rank(daily_kwh, rows)
        else:
            values = distributions.get_quantile(_PEER_QUANTILES[name], rows)
        as_of_months = selection.segments.repeat_per_row(get_month_index(facts.days))
        is_month_over = facts.partition.bills.month_indices[rows] < as_of_months
        return vectors.mask_values(values, is_month_over)
