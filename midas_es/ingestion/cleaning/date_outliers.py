"""Finds mistyped dates far from all the others. A single one would shift the analysis date."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from midas_es.common.arrays import DateArray, IntArray
from midas_es.common.dates import DAYS_PER_LEAP_YEAR, SECONDS_PER_DAY
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import limits

_MIN_DAY_NUMBER, _MAX_DAY_NUMBER = (np.datetime64(year, "D").astype(np.int64) for year in ("1901", "2200"))
_BIN_COUNT = _MAX_DAY_NUMBER - _MIN_DAY_NUMBER + 1  # One per possible day, and bin 0 for invalid dates.
DateRange = tuple[np.datetime64, np.datetime64]
_MIN_LEADING_GAP_DAYS = 10 * DAYS_PER_LEAP_YEAR
_MIN_INSPECTION_GAP_DAYS = 300
_MIN_GAP_DAYS_BY_CUSTOMER_LIMIT = ((5, 3 * DAYS_PER_LEAP_YEAR), (200, 300), (np.inf, 150))
_BILLS_PER_OUTLIER = 100
_INSPECTIONS_PER_OUTLIER = 20
# A small input may have this many outliers, up to one in `_MIN_BILLS_PER_OUTLIER`.
_SMALL_INPUT_OUTLIER_COUNT = 3
_MIN_BILLS_PER_OUTLIER = 3


def count_dates_per_day(dates: DateArray) -> Counter[int]:
    """Count `dates` by day, with 1901-01-01 as day 1. Missing and impossible dates count for day 0."""
    bins = dates.view(np.int64) // SECONDS_PER_DAY - _MIN_DAY_NUMBER + 1
    counts = np.bincount(bins.clip(0, _BIN_COUNT), minlength=1)
    counts[0] += counts[_BIN_COUNT:].sum()
    days = np.flatnonzero(counts[:_BIN_COUNT])
    return Counter(dict(zip(days.tolist(), counts[days].tolist(), strict=True)))


def find_days_outside_range(counts: Mapping[int, int], date_range: DateRange) -> set[int]:
    """Return the days of `counts`, numbered as by `count_dates_per_day`, outside `date_range`."""
    first, last = (int(day.astype(np.int64) // SECONDS_PER_DAY - _MIN_DAY_NUMBER + 1) for day in date_range)
    return {day for day in counts if not first <= day <= last}


def check_history_length(date_range: DateRange) -> None:
    """Raise `InputError` if `date_range` exceeds `MAX_HISTORY_YEARS`."""
    if date_range[1] - date_range[0] > np.timedelta64(limits.MAX_HISTORY_YEARS * DAYS_PER_LEAP_YEAR, "D"):
        raise InputError(
            Message(
                "import.history-too-long",
                "The periods span more than {limit} years, which is the limit. Check their dates.",
                limit=limits.MAX_HISTORY_YEARS,
            )
        )


def compute_plausible_ranges(
    bill_counts: Counter[int], inspection_counts: Counter[int], customer_count: int
) -> tuple[DateRange, DateRange]:
    """Return the plausible date ranges of bills and of inspections, from their counts by day.

    The few dates at either end are outliers if a long gap separates them from the rest. The larger
    `customer_count` is, the shorter the gap that suffices.
    """
    dense_bill_counts = _to_dense_counts(bill_counts)
    dense_inspection_counts = _to_dense_counts(inspection_counts)
    bill_count = int(dense_bill_counts.sum())
    max_outlier_count = max(
        bill_count // _BILLS_PER_OUTLIER,
        min(_SMALL_INPUT_OUTLIER_COUNT, bill_count // _MIN_BILLS_PER_OUTLIER),
    )
    min_gap_days = next(days for limit, days in _MIN_GAP_DAYS_BY_CUSTOMER_LIMIT if customer_count < limit)
    first, last = 0, len(dense_bill_counts) - 1
    if bill_count:
        first = last - _find_last_day_before_gap(
            dense_bill_counts[::-1], max_outlier_count, _MIN_LEADING_GAP_DAYS
        )
        last = _find_last_day_before_gap(dense_bill_counts, max_outlier_count, min_gap_days)
    # Inspections are measured from the last bill, whose day is weighted so that it is never an outlier.
    dense_inspection_counts[: last + 1] = 0
    dense_inspection_counts[last] = bill_count + inspection_counts.total() + 1
    last_inspection = _find_last_day_before_gap(
        dense_inspection_counts,
        max(1, inspection_counts.total() // _INSPECTIONS_PER_OUTLIER),
        max(min_gap_days, _MIN_INSPECTION_GAP_DAYS),
    )
    days = ((np.array([first, last, 0, last_inspection]) + _MIN_DAY_NUMBER) * SECONDS_PER_DAY).astype("M8[s]")
    return (days[0], days[1]), (days[2], days[3])


def _to_dense_counts(counts: Mapping[int, int]) -> IntArray:
    days = np.zeros(_BIN_COUNT, np.int64)
    days[list(counts)] = list(counts.values())
    return days[1:]


def _find_last_day_before_gap(counts: IntArray, max_outlier_count: int, min_gap_days: int) -> int:
    days = np.flatnonzero(counts)
    later_counts = counts.sum() - np.cumsum(counts[days])
    is_outlier_gap = (np.diff(days) > min_gap_days) & (later_counts[:-1] <= max_outlier_count)
    return int(days[is_outlier_gap.argmax()] if is_outlier_gap.any() else days[-1])
