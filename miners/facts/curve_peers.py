"""Sums of the customers' daily curves by activity and week, mergeable across partitions.

The sums are integers, so they do not depend on the order in which partitions are added.
"""

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray, IntArray
from midas_es.common.dates import HOURS_PER_DAY, get_week_index
from midas_es.common.text import normalize_text
from midas_es.engine.evaluation.values import StringVector
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.peer_histograms import MIN_PEER_COUNT

_SCALE = 10_000
_LEVEL_OFFSET_KWH = 0.5  # keeps the logarithm of an idle day finite
_MIN_DAYS_PER_WEEK = 5  # for each of MIN_PEER_COUNT customers
# The columns after the 24 hours' shares. Each measure is followed by its number of days.
_SHAPE_COUNT, _LEVEL, _LEVEL_COUNT, _INTERRUPTED, _INTERRUPTED_COUNT = range(HOURS_PER_DAY, HOURS_PER_DAY + 5)


def get_activity_codes(partition: Partition) -> tuple[IntArray, pd.Index[str]]:
    """Return each customer's index into the normalized activities of `partition`, and those activities."""
    activities = partition.get_attribute("activity")
    if not isinstance(activities, StringVector):
        return np.full(partition.customer_count, -1), pd.Index([""])
    return activities.codes, pd.Index([*map(normalize_text, activities.categories), ""])


def sum_curves_by_week(partition: Partition) -> pd.DataFrame | None:
    """Sum the days of `partition` by activity and week. Return None if it has no measured day."""
    if (curves := partition.daily_curves) is None:
        return None
    weeks = get_week_index(curves.dates)
    voided_weeks = get_week_index(np.minimum(curves.voided_on, curves.dates.max(initial=0) + _SCALE))
    if not len(rows := np.flatnonzero(np.isfinite(curves.kwh) & (voided_weeks > weeks))):
        return None
    codes, activities = get_activity_codes(partition)
    keys = weeks[rows] * len(activities) + codes[curves.customer_indices[rows]].astype(np.int64) % len(
        activities
    )
    cells, cell_keys = pd.factorize(keys)
    hourly_rows = np.flatnonzero(curves.has_hours[rows])
    hourly_kw = curves.hourly_kw[rows[hourly_rows]]
    totals = hourly_kw.sum(1)
    has_shape = totals > 0
    shares = (hourly_kw[has_shape] * (_SCALE / totals[has_shape, None])).round()
    shape_cells = cells[hourly_rows[has_shape]]
    terms = [
        *((shape_cells, hour_shares) for hour_shares in shares.T),
        (shape_cells, None),
        (cells, (np.log(curves.kwh[rows] + _LEVEL_OFFSET_KWH) * _SCALE).round()),
        (cells, None),
        (cells, curves.is_interrupted[rows]),
        (cells[hourly_rows], None),
    ]
    sums = np.column_stack([np.bincount(indices, weights, len(cell_keys)) for indices, weights in terms])
    index = pd.MultiIndex.from_arrays([activities[cell_keys % len(activities)], cell_keys // len(activities)])
    return pd.DataFrame(sums.astype(np.int64), index)


def merge_curve_sums(left: pd.DataFrame | None, right: pd.DataFrame | None) -> pd.DataFrame | None:
    """Add up `left` and `right`, which come from `sum_curves_by_week`."""
    if left is None or right is None:
        return right if left is None else left
    return pd.concat([left, right]).groupby(level=[0, 1]).sum()


class CurvePeers:
    """The peers' means over ranges of weeks. Peers share an activity, or else they are the whole region."""

    def __init__(self, sums: pd.DataFrame) -> None:
        group_indices, self._activities = pd.factorize(sums.index.get_level_values(0))
        weeks = sums.index.get_level_values(1).to_numpy()
        self._first_week = weeks.min()
        weekly_sums = np.zeros((len(self._activities) + 1, np.ptp(weeks) + 2, sums.shape[1]), np.int64)
        np.add.at(weekly_sums, (group_indices, weeks - self._first_week + 1), sums.to_numpy())
        weekly_sums[-1] = weekly_sums.sum(0)
        self._cumulative_sums = weekly_sums.cumsum(1)

    def find_groups(self, partition: Partition, customer_indices: IntArray) -> IntArray:
        """Return the group of each of the `customer_indices` of `partition`, or -1 for the whole region."""
        codes, activities = get_activity_codes(partition)
        return np.asarray(self._activities.get_indexer(activities)[codes[customer_indices]])

    def _compute_means(
        self, columns: slice, groups: IntArray, start_weeks: IntArray, stop_weeks: IntArray
    ) -> FloatArray:
        """Divide the sums in `columns` by the day count that follows them. NaN with too few peers."""
        last_index = self._cumulative_sums.shape[1] - 1
        starts, stops = (
            (weeks - self._first_week).clip(0, last_index) for weeks in (start_weeks, stop_weeks)
        )
        sums = self._cumulative_sums[groups, stops] - self._cumulative_sums[groups, starts]
        min_counts = MIN_PEER_COUNT * _MIN_DAYS_PER_WEEK * np.maximum(stop_weeks - start_weeks, 1)
        counts = np.where(sums[:, columns.stop] >= min_counts, sums[:, columns.stop], np.nan)
        return np.asarray(sums[:, columns] / counts[:, None])

    def compute_shapes(self, groups: IntArray, start_weeks: IntArray, stop_weeks: IntArray) -> FloatArray:
        """Return each hour's share of the day in `groups`, from `start_weeks` to before `stop_weeks`."""
        return self._compute_means(slice(0, _SHAPE_COUNT), groups, start_weeks, stop_weeks) / _SCALE

    def compute_interrupted_shares(self, start_weeks: IntArray, stop_weeks: IntArray) -> FloatArray:
        """Return the region's share of interrupted days, from `start_weeks` to before `stop_weeks`."""
        columns, groups = slice(_INTERRUPTED, _INTERRUPTED_COUNT), np.full(len(start_weeks), -1)
        return self._compute_means(columns, groups, start_weeks, stop_weeks)[:, 0]

    def compute_falls(
        self, groups: IntArray, before: tuple[Array, Array], after: tuple[Array, Array]
    ) -> FloatArray:
        """Return the fall in the typical use of `groups`, from the range of weeks `before` to `after`."""

        def compute_log_ratios(indices: IntArray) -> FloatArray:
            columns = slice(_LEVEL, _LEVEL_COUNT)
            levels = [self._compute_means(columns, indices, *weeks)[:, 0] for weeks in (before, after)]
            return (levels[1] - levels[0]) / _SCALE

        log_ratios = compute_log_ratios(groups)
        log_ratios = np.where(np.isnan(log_ratios), compute_log_ratios(np.full_like(groups, -1)), log_ratios)
        return 1 - np.exp(log_ratios)
