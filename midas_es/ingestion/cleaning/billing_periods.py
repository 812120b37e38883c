"""Computes each bill's period start. The periods of a chain never overlap, and gaps are preserved."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.dates import (
    DAYS_PER_LEAP_YEAR,
    MONTHS_PER_YEAR,
    ONE_DAY,
    SECONDS_PER_DAY,
    shift_period_ends,
)
from midas_es.common.messages import PluralMessage
from midas_es.ingestion.cleaning.billing_interval import (
    BILLING_MONTH_DAYS,
    MAX_SHORT_INTERVAL_DAYS,
    BillingIntervalEstimator,
)
from midas_es.ingestion.import_log import ImportLog

STATED_DAYS_COLUMN, IS_EXACT_LENGTH_COLUMN = "#length", "#exact"  # The results of compute_stated_days.
MAX_PERIOD_DAYS = 5 * DAYS_PER_LEAP_YEAR  # A longer period is a data error.
# An interval of up to this many periods is a late reading; a longer one means a missing bill.
MAX_GAP_TO_PERIOD_RATIO = 1.6
_INTERVAL_TOLERANCE_DAYS = 3
_RECENT_INTERVAL_COUNT = 3


def to_day_numbers(column: pd.Series[pd.Timestamp]) -> IntArray:
    """Convert the dates in `column` to days since 1970."""
    return (column.to_numpy().view(np.int64) // SECONDS_PER_DAY).astype(np.int32)


def compute_stated_days(bills: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
    """Return the period length that each of `bills` states (NaN if implausible), and which are exact."""
    period_days, is_exact = np.full(len(bills), np.nan), np.zeros(len(bills), bool)
    for name in (name for name in ("period_months", "period_days", "period_start") if name in bills):
        stated = bills[name].to_numpy()
        if name == "period_start":
            stated = (bills["period_end"].to_numpy() - stated) / ONE_DAY + 1
        elif name == "period_months":
            stated = stated * BILLING_MONTH_DAYS
        is_plausible = (stated >= 1) & (stated <= MAX_PERIOD_DAYS)
        np.copyto(period_days, stated, where=is_plausible)
        is_exact |= is_plausible & (name != "period_months")
    return period_days, is_exact


def add_period_starts(
    bills: pd.DataFrame,
    previous_rows: IntArray,
    has_continuous_index: BoolArray,
    import_log: ImportLog,
    interval_estimator: BillingIntervalEstimator,
) -> pd.DataFrame:
    """Set `period_start` in `bills`, and return them.

    `previous_rows` has each bill's predecessor in its chain, or -1. `has_continuous_index` marks the bills
    whose index continues from that predecessor, however long ago it was.
    """
    end_days = to_day_numbers(bills["period_end"])
    has_previous = previous_rows >= 0
    intervals = (end_days - end_days[previous_rows]) * has_previous
    interval_estimator.count_intervals(intervals)
    stated_days = bills[STATED_DAYS_COLUMN].to_numpy(copy=True)
    is_exact = bills[IS_EXACT_LENGTH_COLUMN].to_numpy()
    unstated_rows = np.flatnonzero(np.isnan(stated_days))
    if len(unstated_rows):
        stated_days[unstated_rows] = _estimate_period_days(
            intervals, previous_rows, unstated_rows, interval_estimator
        )
        if bills.columns.isin(["period_start", "period_months", "period_days"]).any():
            import_log.add_warning(
                PluralMessage(
                    "import.inferred-periods",
                    "{count:,} implausible or missing period was inferred from the dates.",
                    "{count:,} implausible or missing periods were inferred from the dates.",
                    count=len(unstated_rows),
                )
            )
    is_on_schedule = intervals <= MAX_GAP_TO_PERIOD_RATIO * stated_days + _INTERVAL_TOLERANCE_DAYS
    is_bridged_by_index = has_continuous_index & (intervals <= MAX_PERIOD_DAYS)
    is_contiguous = has_previous & ~is_exact & (is_on_schedule | is_bridged_by_index)
    period_days = intervals.copy()
    period_days[~is_contiguous] = np.rint(stated_days[~is_contiguous])
    monthly_rows = np.flatnonzero(~is_contiguous & ~is_exact)
    monthly_rows = monthly_rows[(stated_days[monthly_rows] / BILLING_MONTH_DAYS).round(6) % 1 == 0]
    ends = bills["period_end"].to_numpy()[monthly_rows]
    months = np.rint(stated_days[monthly_rows] / BILLING_MONTH_DAYS).astype(int)
    period_days[monthly_rows] = (ends - shift_period_ends(ends, -months)) // ONE_DAY
    overlapping_rows = np.flatnonzero(has_previous & (period_days > intervals))
    _deduct_rebilled_energy(
        bills, overlapping_rows[is_exact[overlapping_rows]], end_days, period_days, previous_rows, import_log
    )
    import_log.add_warning(
        PluralMessage(
            "import.shortened-periods",
            "{count:,} period was shortened because it overlapped the previous one.",
            "{count:,} periods were shortened because they overlapped the previous one.",
            count=is_exact[overlapping_rows].sum(),
        )
    )
    period_days[overlapping_rows] = intervals[overlapping_rows]
    bills["period_start"] = ((end_days - period_days + 1).astype(np.int64) * SECONDS_PER_DAY).view("M8[s]")
    return bills


def _estimate_period_days(
    intervals: IntArray, previous_rows: IntArray, rows: IntArray, interval_estimator: BillingIntervalEstimator
) -> FloatArray:
    """Estimate the period of `rows` as the median of their chain's last three intervals, or first three."""
    next_rows = np.full(len(intervals) + 1, -1, np.int32)
    next_rows[previous_rows] = np.arange(len(intervals), dtype=np.int32)
    next_rows[-1] = -1
    for _ in range(_RECENT_INTERVAL_COUNT + 1):
        rows = np.where(previous_rows[rows] >= 0, previous_rows[rows], rows)
    recent_intervals = []
    for _ in range(_RECENT_INTERVAL_COUNT):
        rows = next_rows[rows].astype(np.intp)
        recent_intervals.append(np.where(rows >= 0, intervals[rows], np.nan))
    first, second, last = recent_intervals
    shorter, longer, third = np.minimum(first, second), np.maximum(first, second), np.nan_to_num(last)
    median = np.maximum(shorter, np.fmin(longer, third))
    region_interval = interval_estimator.estimate_interval()
    typical_interval = np.where(np.isnan(second), region_interval, median)
    months = np.rint(typical_interval / BILLING_MONTH_DAYS).clip(1, MONTHS_PER_YEAR)
    return np.asarray(
        np.where(
            (typical_interval <= MAX_SHORT_INTERVAL_DAYS) & (region_interval <= MAX_SHORT_INTERVAL_DAYS),
            typical_interval,
            months * BILLING_MONTH_DAYS,
        )
    )


def _deduct_rebilled_energy(
    bills: pd.DataFrame,
    rows: IntArray,
    end_days: IntArray,
    period_days: IntArray,
    previous_rows: IntArray,
    import_log: ImportLog,
) -> None:
    """Subtract from each of `rows` the energy of the earlier periods that it covers entirely.

    Some such bills already exclude it. The interpretation nearer to the earlier daily use is chosen.
    """
    rows = rows[
        end_days[rows] - period_days[rows] <= end_days[previous_rows[rows]] - period_days[previous_rows[rows]]
    ]
    if not len(rows):
        return
    kwh, period_days = bills["kwh"].to_numpy().copy(), period_days.copy()
    for row in rows.tolist():
        billed_kwh, covered_days, earlier_row = 0.0, 0, previous_rows[row]
        while (
            earlier_row >= 0
            and end_days[earlier_row] - period_days[earlier_row] >= end_days[row] - period_days[row]
        ):
            billed_kwh += kwh[earlier_row]
            covered_days += period_days[earlier_row]
            earlier_row = previous_rows[earlier_row]
        new_days = end_days[row] - end_days[previous_rows[row]]
        if (
            covered_days
            and billed_kwh > 0
            and kwh[row] > billed_kwh / covered_days * np.sqrt(period_days[row] * new_days)
        ):
            kwh[row] -= billed_kwh
            import_log.add_warning(
                PluralMessage(
                    "import.rebilled-periods",
                    "{count:,} period covered earlier periods again, whose energy was deducted from it.",
                    "{count:,} periods covered earlier periods again, whose energy was deducted from them.",
                    count=1,
                )
            )
        period_days[row] = new_days
    bills["kwh"] = kwh
