"""Monthly changes of consumption that most of a region shares: a lockdown, a drought, a change of unit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.common.messages import Message
from midas_es.ingestion.cleaning.region_anomalies import format_month_range
from midas_es.miners.facts.bills import BillTable
from midas_es.miners.facts.region_statistics import RegionStatistics
from midas_es.miners.facts.time_index import build_search_keys

_MIN_BILL_COUNT = 20  # in a month
# Most bills must be below this share of their rate a year before, or above its inverse.
_YEARLY_CHANGE_THRESHOLD = 0.7
# The same against the previous bill, where there is no year before to remove the season.
_STEP_CHANGE_THRESHOLD = 0.4
_NOTICE_CHANGE_THRESHOLD = 0.5
_NOTICE_MONTH_COUNT = 36
_MIN_CHANGE_RATIO = 1e-3
_ANNIVERSARY_TOLERANCE_DAYS = 7
_DECIMAL_COUNT = 6
_MIN_LEVEL = 1e-6


@dataclass(frozen=True)
class RegionLevels:
    """Factors for each month from `first_month` on, all 1 in an ordinary region.

    Attributes:
        levels: Consumption relative to the start of the records.
        changes: Consumption relative to the year before.
    """

    first_month: int
    levels: FloatArray
    changes: FloatArray

    @property
    def is_constant(self) -> bool:
        """Whether no month has a change."""
        return bool((self.changes == 1).all())

    def get_values(self, column: str, months: IntArray) -> FloatArray:
        """Return the bill `column`, `region_level` or `region_change`, for `months`."""
        if self.is_constant:
            return np.array(1.0)
        values = self.levels if column == "region_level" else self.changes
        offsets = months - self.first_month
        return values.take(offsets, mode="clip")

    def describe_changes(self, day: float) -> Iterator[Message]:
        """Yield a notice of the first large change in the three years before the month of `day`."""
        last_month = int(get_month_index(np.array(day))) - 1
        months = self.first_month + np.arange(len(self.changes))
        is_recent = (months <= last_month) & (months > last_month - _NOTICE_MONTH_COUNT)
        log_changes = np.log(self.changes)
        min_log_change = -np.log(_NOTICE_CHANGE_THRESHOLD)
        is_large = is_recent & (abs(log_changes) >= min_log_change)
        if not is_large.any():
            return
        start = int(is_large.argmax())
        stop = start + int(np.append(is_large[start:], False).argmin())
        change = float(np.median(self.changes[start:stop]))
        onset_day = float(get_month_start(months)[start])
        month = format_month_range(onset_day, onset_day)
        if change < 1:
            yield Message(
                "region-level.fell",
                "From {month}, the use of most of the region fell by about {share:.0%}. Customers who moved "
                "with it are judged against that level. If use did not really change, check the export.",
                month=month,
                share=1 - change,
            )
        else:
            yield Message(
                "region-level.rose",
                "From {month}, the use of most of the region rose about {factor:.1f} times. Customers who "
                "moved with it are judged against that level. If use did not really change, check the "
                "export.",
                month=month,
                factor=change,
            )


def get_region_levels(region_statistics: RegionStatistics) -> RegionLevels:
    """Return the levels of the panel of `region_statistics`, which are computed once."""
    cache = region_statistics.panel_cache
    if RegionLevels not in cache:
        cache[RegionLevels] = compute_region_levels(region_statistics.panel.bills)
    levels: RegionLevels = cache[RegionLevels]
    return levels


def compute_region_levels(bills: BillTable) -> RegionLevels:
    """Compare each actual reading of `bills` with the same customer's a year earlier.

    No month depends on a later one.
    """
    rate = bills.get_supply_rate("kwh")
    assert rate
    is_positive = np.isfinite(rate.as_billed) & (rate.as_billed > 0)  # ingestion handles region-wide zeros
    rows = np.flatnonzero(bills.is_actual_reading & is_positive)
    if not len(rows):
        return RegionLevels(0, np.ones(1), np.ones(1))
    customers, months, daily_kwh = (
        bills.customer_indices[rows],
        bills.month_indices[rows],
        rate.as_billed[rows],
    )
    references, has_year_before = _find_reference_bills(bills, rows)
    is_same_customer = customers[references] == customers
    is_earlier = months[references] < months
    compared = np.flatnonzero(is_same_customer & is_earlier)
    month_order = np.argsort(months[compared], kind="stable")
    compared = compared[month_order]
    first_month = int(months.min())
    month_offsets = months - first_month
    month_count = int(month_offsets.max()) + 1
    levels, changes = np.ones(month_count), np.ones(month_count)
    edges = month_offsets[compared].searchsorted(np.arange(month_count + 1))
    for month in range(1, month_count):
        indices = compared[edges[month] : edges[month + 1]]
        has_yearly_reference = has_year_before[indices]
        is_yearly = _is_majority(has_yearly_reference)
        indices = indices[has_yearly_reference == is_yearly]
        levels[month] = levels[month - 1]
        if len(indices) >= _MIN_BILL_COUNT:
            reference_indices = references[indices]
            ratios = daily_kwh[indices] / daily_kwh[reference_indices]
            threshold = _YEARLY_CHANGE_THRESHOLD if is_yearly else _STEP_CHANGE_THRESHOLD
            changes[month] = _find_majority_change(ratios, threshold)
            reference_months = month_offsets[reference_indices]
            reference_level = np.median(levels[reference_months])
            levels[month] = changes[month] * reference_level
    return RegionLevels(
        first_month, levels.round(_DECIMAL_COUNT).clip(_MIN_LEVEL), changes.round(_DECIMAL_COUNT)
    )


def _find_reference_bills(bills: BillTable, rows: IntArray) -> tuple[IntArray, BoolArray]:
    """Return the index in `rows` of each one's reference bill, and whether that is a year earlier.

    The fallback is the previous item of `rows`, which may be another customer's.
    """
    customers, end_days = bills.customer_indices[rows], bills.dates[rows]
    start_days = bills.get_numeric_column("period_start")[rows]
    midpoints = (start_days + end_days) // 2
    anniversaries = midpoints - 365
    indices = build_search_keys(customers, end_days).searchsorted(build_search_keys(customers, anniversaries))
    indices = np.minimum(indices, len(rows) - 1)
    is_same_customer = customers[indices] == customers
    covers_anniversary = start_days[indices] <= anniversaries + _ANNIVERSARY_TOLERANCE_DAYS
    has_year_before = is_same_customer & covers_anniversary
    previous_indices = np.arange(len(rows)) - 1
    return np.where(has_year_before, indices, previous_indices), has_year_before


def _is_majority(mask: BoolArray) -> bool:
    return int(mask.sum()) * 2 > len(mask)


def _find_majority_change(ratios: FloatArray, threshold: float) -> float:
    """Return the median of the `ratios` beyond `threshold` in one direction if they are most, else 1."""
    for is_beyond in ratios < threshold, ratios > 1 / threshold:
        if _is_majority(is_beyond):
            median = float(np.median(ratios[is_beyond]))
            return max(median, _MIN_CHANGE_RATIO)
    return 1.0
