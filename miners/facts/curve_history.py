"""The measured days that each subject can see, and the decorator for the detectors that read them."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray, Segments
from midas_es.common.dates import get_week_index
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import compute_aggregate
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.registry import detector
from midas_es.miners.facts.time_index import build_search_keys
from midas_es.schema.intervals import INTERVALS_TABLE

YEAR_DAYS = 364  # whole weeks, so that weekdays match
HISTORY_DAYS = 3 * YEAR_DAYS
RECENT_DAYS = 28
MIN_DAY_COUNT = 14  # measured days, for any statistic
MAX_CURVE_AGE_DAYS = 92  # A curve that ended earlier says nothing of the present.

type DayRange = tuple[Array, Array]  # each subject's first day, and the day after its last


class CurveHistory:
    """The measured days of the three years before the as-of day of each subject of `facts`.

    Attributes:
        curves: The partition's days.
        rows: Indices into `curves`, with one segment of `segments` for each subject.
        end_days: The day after each subject's last measured day, from which windows count back.
        recent: The last `RECENT_DAYS` days.
        earlier: All the days before those.
        peers: The region's weekly sums, in which each subject has its item of `peer_groups`.
    """

    def __init__(self, facts: PointInTimeFacts) -> None:
        assert facts.partition.daily_curves
        self.curves, self.as_of_days = facts.partition.daily_curves, facts.days
        rows, segments = self.curves.select_measured_rows(
            facts.customer_indices, facts.days - HISTORY_DAYS, facts.days
        )
        last_days = segments.reduce_values(np.maximum, self.curves.dates[rows])
        is_current = facts.days - last_days <= MAX_CURVE_AGE_DAYS
        self.rows: IntArray = rows[segments.repeat_per_row(is_current)]
        self.segments = Segments(segments.counts * is_current)
        self.dates = self.curves.dates[self.rows]
        self.end_days = np.where(is_current, last_days + 1, facts.days)
        self.recent = self.get_last_days(RECENT_DAYS)
        self.earlier = facts.days - HISTORY_DAYS, self.recent[0]
        self.peers = facts.region_statistics.curve_peers
        if self.peers:
            self.peer_groups = self.peers.find_groups(facts.partition, facts.customer_indices)
        self._search_keys = build_search_keys(self.segments.get_segment_ids(), self.dates)

    def get_last_days(self, day_count: int) -> DayRange:
        """Return the range of the `day_count` days that end with each subject's last measured one."""
        return self.end_days - day_count, self.end_days

    def get_complete_weeks(self, day_range: DayRange) -> tuple[IntArray, IntArray]:
        """Return `day_range` in weeks, without the week that is not over on the as-of day."""
        start_days, stop_days = (np.fmin(days, self.as_of_days) for days in day_range)
        return get_week_index(start_days), get_week_index(stop_days)

    def select_days(self, day_range: DayRange, mask: BoolArray | None = None) -> tuple[IntArray, Segments]:
        """Return the rows of `curves` in `day_range` for which `mask` holds, and their segments."""
        subject_indices = np.arange(len(self.end_days))
        starts, stops = (
            self._search_keys.searchsorted(build_search_keys(subject_indices, np.fmin(days, self.end_days)))
            for days in day_range
        )
        segments = Segments(np.maximum(stops - starts, 0))
        rows = self.rows[segments.build_row_indices(starts)]
        if mask is None:
            return rows, segments
        return rows[mask[rows]], Segments(segments.count_true_values(mask[rows]).astype(np.int64))

    def aggregate_days(
        self, function: str, values: Array, day_range: DayRange, min_count: Array | int = MIN_DAY_COUNT
    ) -> FloatArray:
        """Apply the aggregate `function` to the daily `values` in `day_range`, if it has `min_count`."""
        rows, segments = self.select_days(day_range, np.isfinite(values))
        selected_values = values[rows].astype(float)
        aggregates = compute_aggregate(function, segments, selected_values, None, lambda: self.dates)
        return np.where(segments.counts >= min_count, vectors.get_array(aggregates), np.nan)

    def compute_shapes(self, day_range: DayRange) -> FloatArray:
        """Return each hour's share of the energy in `day_range`, as a subject by hour matrix."""
        rows, segments = self.select_days(day_range, self.curves.has_hours)
        hourly_kw = self.curves.hourly_kw[rows]
        mean_kw = np.column_stack(
            [
                segments.reduce_values(np.add, np.nan_to_num(kw))
                / segments.count_true_values(np.isfinite(kw))
                for kw in hourly_kw.T
            ]
        )
        shapes = mean_kw / mean_kw.sum(1, keepdims=True)
        shapes[segments.counts < MIN_DAY_COUNT] = np.nan
        return np.asarray(shapes)


def compute_shape_distance(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return the share of the energy that must move to other hours to turn the shapes `left` into `right`."""
    return np.asarray(np.abs(left - right).sum(1) / 2)


def curve_detector(
    description: Message, unit: str = "", data_type: DataType = DataType.NUMBER
) -> Callable[[Callable[[PointInTimeFacts, CurveHistory], Array]], Callable[[PointInTimeFacts], Array]]:
    """Return a decorator like `detector`, for a function that also takes the subjects' `CurveHistory`.

    The fact, with its `description`, `unit` and `data_type`, is missing in a region without intervals.
    """

    def register_detector(
        compute: Callable[[PointInTimeFacts, CurveHistory], Array],
    ) -> Callable[[PointInTimeFacts], Array]:
        @wraps(compute)
        def compute_fact(facts: PointInTimeFacts) -> Array:
            if not facts.has_table(INTERVALS_TABLE):
                return np.array(np.nan)
            return compute(facts, facts.get_cached(CurveHistory))

        return detector(description, unit, data_type, required_columns=(INTERVALS_TABLE,))(compute_fact)

    return register_detector
