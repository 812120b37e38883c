"""Finds the day on which daily use stepped down for good, and measures the curve on both sides of it."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments
from midas_es.common.dates import DAYS_PER_WEEK
from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.curve_history import (
    MIN_DAY_COUNT,
    RECENT_DAYS,
    YEAR_DAYS,
    CurveHistory,
    DayRange,
    compute_shape_distance,
    curve_detector,
)
from midas_es.miners.facts.fact_source import PointInTimeFacts

_SEARCH_DAYS = 56  # on each side of a cut. A holiday is shorter.
_MIN_FALL = 0.15
_WH_PER_KWH = 1000
_MAX_DAILY_KWH = 1e9  # keeps the integer sums from overflowing


@dataclass(frozen=True)
class CurveStep:
    """Each subject's step. All arrays are NaN for a subject without one.

    Attributes:
        day: The first day of the lower use.
        day_count: Measured days from `day` on.
        kwh_before: The mean of the 28 measured days before `day`. `kwh_after` is that of those from it on.
        abruptness: The fall between the two adjacent weeks, over that from `kwh_before` to `kwh_after`.
    """

    day: FloatArray
    day_count: FloatArray
    kwh_before: FloatArray
    kwh_after: FloatArray
    abruptness: FloatArray

    @property
    def before(self) -> DayRange:
        """The four weeks before `day`."""
        return self.day - RECENT_DAYS, self.day

    @property
    def after(self) -> DayRange:
        """The four weeks from `day` on."""
        return self.day, self.day + RECENT_DAYS


def _find_best_rows(segments: Segments, scores: FloatArray) -> IntArray:
    """Return the first row with the highest of `scores` in each of `segments`, or -1 if none is positive."""
    best_scores = segments.repeat_per_row(segments.reduce_values(np.fmax, scores))
    rows = np.where((scores == best_scores) & (scores > 0), np.arange(len(scores)), len(scores))
    best_rows = segments.reduce_values(np.minimum, rows, len(scores))
    return np.where(best_rows < len(scores), best_rows, -1)


def find_curve_steps(facts: PointInTimeFacts) -> CurveStep:
    """Find, for each subject of `facts`, the fall that is deepest both nearby and over all the days since."""
    history = facts.get_cached(CurveHistory)
    segments = history.segments
    # Integer sums do not depend on the other customers of the partition.
    daily_wh = (history.curves.kwh[history.rows].clip(0, _MAX_DAILY_KWH) * _WH_PER_KWH).round()
    cumulative_wh = np.append(0, daily_wh.astype(np.int64).cumsum())
    cuts = np.arange(segments.row_count)
    counts_before = cuts - segments.repeat_per_row(segments.starts)
    counts_after = segments.repeat_per_row(segments.stops) - cuts

    def compute_means(rows: Array, before: int, after: int) -> tuple[FloatArray, FloatArray]:
        left, right = counts_before[rows].clip(max=before), counts_after[rows].clip(max=after)
        mean_before = (cumulative_wh[rows] - cumulative_wh[rows - left]) / left
        mean_after = (cumulative_wh[rows + right] - cumulative_wh[rows]) / right
        return mean_before / _WH_PER_KWH, mean_after / _WH_PER_KWH

    near_before, near_after = compute_means(cuts, _SEARCH_DAYS, _SEARCH_DAYS)
    far_before, far_after = compute_means(cuts, YEAR_DAYS, segments.row_count)
    falls = 1 - np.maximum(near_after / near_before, far_after / far_before)
    is_valid = (counts_before >= MIN_DAY_COUNT) & (counts_after >= MIN_DAY_COUNT)
    scores = falls * np.sqrt(np.minimum(counts_after, YEAR_DAYS)) * (is_valid & (falls >= _MIN_FALL))
    rough_rows = segments.repeat_per_row(_find_best_rows(segments, scores))

    # A ratio changes little around the cut, so a least-squares fit of two levels finds the exact day.
    nearby_rows = np.flatnonzero(is_valid & (rough_rows >= 0) & (np.abs(cuts - rough_rows) <= RECENT_DAYS))
    left, right = (counts[nearby_rows].clip(max=RECENT_DAYS) for counts in (counts_before, counts_after))
    differences = np.subtract(*compute_means(nearby_rows, RECENT_DAYS, RECENT_DAYS))
    scores = np.zeros(len(cuts))
    scores[nearby_rows] = differences * np.sqrt(left * right / (left + right))
    best_rows = _find_best_rows(segments, scores)

    rows = best_rows[best_rows >= 0]
    kwh_before, kwh_after = compute_means(rows, RECENT_DAYS, RECENT_DAYS)
    weekly_difference = np.subtract(*compute_means(rows, DAYS_PER_WEEK, DAYS_PER_WEEK))
    abruptness = np.clip(weekly_difference / (kwh_before - kwh_after), 0, 1)
    fields = np.full((5, len(best_rows)), np.nan)
    fields[:, best_rows >= 0] = history.dates[rows], counts_after[rows], kwh_before, kwh_after, abruptness
    return CurveStep(*fields)


@curve_detector(
    Message("fact.curve-step-date", "The day on which daily use stepped down, in the last 3 years."),
    data_type=DataType.DATE,
)
def curve_step_date(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Find the day of the step in `history` for each subject of `facts`."""
    return facts.get_cached(find_curve_steps).day


@curve_detector(
    Message("fact.curve-step", "The fall in daily use on curve_step_date, as far as it still holds.")
)
def curve_step(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the lesser of the fall at the step and that of the last days of `history`, for `facts`."""
    step, kwh = facts.get_cached(find_curve_steps), history.curves.kwh
    start_days, stop_days = np.maximum(history.recent[0], step.day), history.end_days
    shifts = np.ceil((stop_days - step.day) / YEAR_DAYS) * YEAR_DAYS
    same_season_kwh = history.aggregate_days("mean", kwh, (start_days - shifts, stop_days - shifts))
    expected_kwh = np.where(np.isnan(same_season_kwh), step.kwh_before, same_season_kwh)
    recent_kwh = history.aggregate_days("mean", kwh, (start_days, stop_days), 1)
    ratios = np.fmax(step.kwh_after / step.kwh_before, recent_kwh / expected_kwh)
    return np.maximum(1 - ratios, 0)


@curve_detector(Message("fact.curve-step-days", "Measured days since curve_step_date."), "days")
def curve_step_days(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Count the days of `history` since the step for each subject of `facts`."""
    return facts.get_cached(find_curve_steps).day_count


@curve_detector(
    Message("fact.use-before-step", "Daily use in the 4 weeks before curve_step_date."), "kWh a day"
)
def use_before_step(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the daily use before the step in `history` for each subject of `facts`."""
    return facts.get_cached(find_curve_steps).kwh_before


@curve_detector(Message("fact.use-after-step", "Daily use in the 4 weeks from curve_step_date."), "kWh a day")
def use_after_step(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the daily use after the step in `history` for each subject of `facts`."""
    return facts.get_cached(find_curve_steps).kwh_after


@curve_detector(
    Message(
        "fact.step-abruptness",
        "Share of the step that came within a week of its day. A steady decline gives 25%.",
    )
)
def step_abruptness(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the abruptness of the step in `history` for each subject of `facts`."""
    return facts.get_cached(find_curve_steps).abruptness


def compute_seasonal_baseline(facts: PointInTimeFacts) -> tuple[FloatArray, FloatArray]:
    """Return the daily use of `facts` since the step, for up to a year, and in the same season before it."""
    history, step = facts.get_cached(CurveHistory), facts.get_cached(find_curve_steps)
    kwh, day_counts = history.curves.kwh, np.minimum(history.end_days - step.day, YEAR_DAYS)
    same_season = step.day - YEAR_DAYS, step.day - YEAR_DAYS + day_counts
    expected_kwh = history.aggregate_days("mean", kwh, same_season, day_counts / 2)
    return history.aggregate_days(
        "mean", kwh, (history.end_days - day_counts, history.end_days)
    ), expected_kwh


@curve_detector(
    Message("fact.step-against-last-year", "The fall since curve_step_date, against the same season before.")
)
def step_against_last_year(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the fall since the step against the year before it in `history`, by subject of `facts`."""
    actual_kwh, expected_kwh = facts.get_cached(compute_seasonal_baseline)
    # A season that was idle before has no ratio, but it is known to have had no fall.
    return np.where(expected_kwh == 0, 0, 1 - actual_kwh / expected_kwh)


@curve_detector(Message("fact.peer-step", "The fall in the peers' daily use around curve_step_date."))
def peer_step(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the peers' fall at the step in `history` for each subject of `facts`."""
    if not history.peers:
        return np.array(np.nan)
    step = facts.get_cached(find_curve_steps)
    before = history.get_complete_weeks((step.day - MIN_DAY_COUNT, step.day))
    after = history.get_complete_weeks((step.day + DAYS_PER_WEEK - 1, step.day + RECENT_DAYS))
    return history.peers.compute_falls(history.peer_groups, before, after)


@curve_detector(Message("fact.base-load-step", "The fall in the base load on curve_step_date."))
def base_load_step(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the fall of the base load at the step in `history` for each subject of `facts`."""
    step, base_kw = facts.get_cached(find_curve_steps), history.curves.base_kw
    before, after = (history.aggregate_days("median", base_kw, days) for days in (step.before, step.after))
    return 1 - after / before


@curve_detector(Message("fact.shape-step", "Share of the energy that moved to other hours on that day."))
def shape_step(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the change of the daily shape at the step in `history` for each subject of `facts`."""
    step = facts.get_cached(find_curve_steps)
    return compute_shape_distance(history.compute_shapes(step.before), history.compute_shapes(step.after))
