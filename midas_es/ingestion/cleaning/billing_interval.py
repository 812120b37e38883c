"""Estimates a region's billing interval, the default for customers with too few bills."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from midas_es.common.arrays import IntArray
from midas_es.common.dates import MONTHS_PER_YEAR

# Not the engine's 365.25 / 12: inferred period lengths are rounded from multiples of this value.
BILLING_MONTH_DAYS = 30.44
MAX_SHORT_INTERVAL_DAYS = 10  # Longer intervals are rounded to whole months.


def compute_median_interval(interval_counts: Mapping[int, int]) -> float:
    """Return the median of `interval_counts` (days -> count), rounded to whole months unless it is short."""
    if not interval_counts:
        return BILLING_MONTH_DAYS
    days = sorted(interval_counts)
    counts = np.cumsum([interval_counts[day] for day in days])
    median = days[int(counts.searchsorted(counts[-1] / 2))]
    if median <= MAX_SHORT_INTERVAL_DAYS:
        return median
    return min(max(round(median / BILLING_MONTH_DAYS), 1), MONTHS_PER_YEAR) * BILLING_MONTH_DAYS


@dataclass
class BillingIntervalEstimator:
    """The billing interval of one service in one partition."""

    region_interval_days: float | None = None  # From the merged statistics of all partitions.
    interval_counts: dict[int, int] = field(default_factory=dict)
    is_used: bool = False

    def count_intervals(self, intervals: IntArray) -> None:
        """Store the histogram of the non-zero `intervals`, in days."""
        self.interval_counts = {
            days: count for days, count in enumerate(np.bincount(intervals).tolist()) if days and count
        }

    def estimate_interval(self) -> float:
        """Return the region's interval, or else this partition's median, and record that it was needed."""
        self.is_used = True
        return self.region_interval_days or compute_median_interval(self.interval_counts)
