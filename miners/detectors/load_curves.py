"""Detectors on the recent load curve: base load, zeros, shape, peaks, export and phase currents."""

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.common.dates import HOURS_PER_DAY
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import compute_aggregate
from midas_es.miners.facts.curve_history import (
    HISTORY_DAYS,
    MIN_DAY_COUNT,
    YEAR_DAYS,
    CurveHistory,
    DayRange,
    compute_shape_distance,
    curve_detector,
)
from midas_es.miners.facts.fact_source import PointInTimeFacts

_QUARTER_DAYS = 91
_DAYLIGHT_HOURS = slice(8, 19)
_CEILING_TOLERANCE = 0.01
_MIN_CLIPPED_HOURS = 2
_MIN_CLIPPED_RANGE_RATIO = 2  # of a day's peak to its base. A constant load is at its peak all day.
_MIN_EXPORT_KWH = 0.2  # A day's smaller export may be a lift braking, or measurement error.


def _compute_hourly_day_share(history: CurveHistory, mask: BoolArray, day_range: DayRange) -> FloatArray:
    return history.aggregate_days("mean", history.curves.mask_hourless_days(mask), day_range)


def _count_consecutive_days(history: CurveHistory, function: str, values: FloatArray) -> FloatArray:
    """Apply `function`, `in_a_row` or `latest_run`, to the daily `values` of 1 and 0, skipping NaN."""
    rows, segments = history.select_days(history.get_last_days(HISTORY_DAYS), np.isfinite(values))
    truth_values = vectors.encode_boolean(values[rows] > 0)
    counts = compute_aggregate(function, segments, truth_values, None, lambda: history.dates)
    return np.where(segments.is_nonempty, vectors.get_array(counts), np.nan)


@curve_detector(
    Message(
        "fact.curve-days",
        "Days of the last 3 years with measured intervals. 0 if they ended over 3 months ago.",
    ),
    "days",
)
def curve_days(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Count the days in `history` for each subject of `facts`."""
    return history.segments.counts.astype(float)


@curve_detector(Message("fact.base-load", "Median of each day's lowest hour, in the last 4 weeks."), "kW")
def base_load(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the recent base load in `history` for each subject of `facts`."""
    return history.aggregate_days("median", history.curves.base_kw, history.recent)


@curve_detector(Message("fact.base-load-before", "The same as base_load, before those weeks."), "kW")
def base_load_before(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the earlier base load in `history` for each subject of `facts`."""
    return history.aggregate_days("median", history.curves.base_kw, history.earlier)


@curve_detector(Message("fact.zero-hour-share", "Share of the measured hours at zero in the last 4 weeks."))
def zero_hour_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the share of recent hours at zero in `history` for each subject of `facts`."""
    return history.aggregate_days("mean", history.curves.zero_hour_counts, history.recent) / HOURS_PER_DAY


@curve_detector(Message("fact.zero-day-share", "Share of the measured days at zero in the last 13 weeks."))
def zero_day_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the share of recent days at zero in `history` for each subject of `facts`."""
    is_zero = history.curves.kwh + history.curves.export_kwh == 0
    return history.aggregate_days("mean", is_zero, history.get_last_days(_QUARTER_DAYS))


@curve_detector(Message("fact.zero-days", "Measured days in a row, up to the last, at zero."), "days")
def zero_days_in_a_row(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Count the days at zero that end `history` for each subject of `facts`."""
    is_zero = history.curves.kwh + history.curves.export_kwh == 0
    return _count_consecutive_days(history, "latest_run", is_zero.astype(float))


@curve_detector(
    Message(
        "fact.interrupted-day-share",
        "Share of the last 4 weeks' days with both real use and two or more hours at zero.",
    )
)
def interrupted_day_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the share of recent interrupted days in `history` for each subject of `facts`."""
    return _compute_hourly_day_share(history, history.curves.is_interrupted, history.recent)


@curve_detector(
    Message("fact.region-interrupted-share", "The same as interrupted_day_share, for the whole region.")
)
def region_interrupted_day_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the region's share of interrupted days in the recent weeks of `history` and `facts`."""
    if not history.peers:
        return np.array(np.nan)
    shares = history.peers.compute_interrupted_shares(*history.get_complete_weeks(history.recent))
    return np.where(history.segments.is_nonempty, shares, np.nan)


@curve_detector(
    Message("fact.daylight-zero-share", "Share of those days' hours at zero that fall from 8:00 to 19:00.")
)
def daylight_zero_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the daylight share of the interruptions in `history` for each subject of `facts`."""
    rows, segments = history.select_days(history.recent, history.curves.is_interrupted)
    is_zero = history.curves.hourly_kw[rows] == 0
    daylight_counts = segments.reduce_values(np.add, is_zero[:, _DAYLIGHT_HOURS].sum(1))
    return np.asarray(daylight_counts / segments.reduce_values(np.add, is_zero.sum(1)))


@curve_detector(
    Message("fact.continuous-load-days", "The longest run of days without an hour at zero, in 3 years."),
    "days",
)
def continuous_load_days(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Count the longest run of days with a base load in `history` for each subject of `facts`."""
    return _count_consecutive_days(history, "in_a_row", history.curves.base_kw)


@curve_detector(
    Message("fact.flat-day-share", "Share of the last 4 weeks' days with use but no peak, as on standby.")
)
def flat_day_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the share of recent flat days in `history` for each subject of `facts`."""
    return _compute_hourly_day_share(history, history.curves.is_flat, history.recent)


@curve_detector(Message("fact.flat-day-share-before", "The same as flat_day_share, before those weeks."))
def flat_day_share_before(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the share of earlier flat days in `history` for each subject of `facts`."""
    return _compute_hourly_day_share(history, history.curves.is_flat, history.earlier)


def _compute_recent_shapes(facts: PointInTimeFacts) -> FloatArray:
    history = facts.get_cached(CurveHistory)
    return history.compute_shapes(history.recent)


@curve_detector(
    Message(
        "fact.shape-change",
        "Share of the last 4 weeks' energy that moved to other hours, against a year ago or else 13 weeks.",
    )
)
def shape_change(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute how far the daily shape of each subject of `facts` is from its own past in `history`."""
    start_days, stop_days = history.recent
    last_year = history.compute_shapes((start_days - YEAR_DAYS, stop_days - YEAR_DAYS))
    last_quarter = history.compute_shapes((start_days - _QUARTER_DAYS, start_days))
    reference = np.where(np.isnan(last_year), last_quarter, last_year)
    return compute_shape_distance(facts.get_cached(_compute_recent_shapes), reference)


@curve_detector(
    Message(
        "fact.shape-against-peers",
        "Share of the last 4 weeks' energy in other hours than that of customers of the same activity.",
    )
)
def shape_against_peers(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute how far the daily shape of each subject of `facts` is from its peers' in `history`."""
    if not history.peers:
        return np.array(np.nan)
    peer_shapes = history.peers.compute_shapes(
        history.peer_groups, *history.get_complete_weeks(history.recent)
    )
    return compute_shape_distance(facts.get_cached(_compute_recent_shapes), peer_shapes)


@curve_detector(Message("fact.peak-load", "Median of each day's highest hour, in the last 4 weeks."), "kW")
def peak_load(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the recent daily peak in `history` for each subject of `facts`."""
    return history.aggregate_days("median", history.curves.peak_kw, history.recent)


@curve_detector(Message("fact.peak-load-before", "The same as peak_load, before those weeks."), "kW")
def peak_load_before(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the earlier daily peak in `history` for each subject of `facts`."""
    return history.aggregate_days("median", history.curves.peak_kw, history.earlier)


@curve_detector(
    Message(
        "fact.clipped-day-share",
        "Share of the last 2 weeks' days that stay for hours at one ceiling, which no hour exceeds.",
    )
)
def clipped_day_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the share of recent days with clipped peaks in `history` for each subject of `facts`."""
    curves = history.curves
    rows, segments = history.select_days(history.get_last_days(MIN_DAY_COUNT), curves.has_hours)
    hourly_kw, peak_kw = curves.hourly_kw[rows], curves.peak_kw[rows]
    ceilings = segments.repeat_per_row(segments.reduce_values(np.maximum, peak_kw))
    hour_counts = (hourly_kw >= ceilings[:, None] * (1 - _CEILING_TOLERANCE)).sum(1)
    # Hours tie by chance in a curve of whole kWh, and a lone machine takes only a few values.
    level_counts = (np.diff(np.sort(hourly_kw, 1), axis=1) > 0).sum(1) + 1
    is_resolved = (hourly_kw % 1 > 0).any(1) & (level_counts > _MIN_CLIPPED_HOURS + 1)
    has_range = peak_kw > curves.base_kw[rows] * _MIN_CLIPPED_RANGE_RATIO
    shares = segments.compute_mean((hour_counts >= _MIN_CLIPPED_HOURS) & is_resolved & has_range)
    return np.where(segments.counts >= MIN_DAY_COUNT // 2, shares, np.nan)


@curve_detector(Message("fact.export-days", "Days of the last 13 weeks with exported energy."), "days")
def export_days(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Count the recent days with export in `history` for each subject of `facts`."""
    has_export = history.curves.export_kwh >= _MIN_EXPORT_KWH
    return history.aggregate_days("sum", has_export, history.get_last_days(_QUARTER_DAYS))


@curve_detector(Message("fact.export-share", "Export's share of all the energy of the last 4 weeks."))
def export_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the exported share of the recent energy in `history` for each subject of `facts`."""
    exported_kwh = history.aggregate_days("sum", history.curves.export_kwh, history.recent)
    return exported_kwh / (exported_kwh + history.aggregate_days("sum", history.curves.kwh, history.recent))


@curve_detector(
    Message("fact.night-export-share", "Share of the last 13 weeks' export that fell from 22:00 to 5:00.")
)
def night_export_share(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Compute the night's share of the recent export in `history` for each subject of `facts`."""
    curves, day_range = history.curves, history.get_last_days(_QUARTER_DAYS)
    total_kwh = history.aggregate_days("sum", curves.mask_hourless_days(curves.export_kwh), day_range)
    return history.aggregate_days("sum", curves.night_export_kwh, day_range) / total_kwh


@curve_detector(
    Message(
        "fact.dead-phase-days",
        "Days with load in a row, up to the last, on which a phase that used to carry current had none.",
    ),
    "days",
)
def dead_phase_days(facts: PointInTimeFacts, history: CurveHistory) -> FloatArray:
    """Count the days for which a phase has been without current in `history`, by subject of `facts`."""
    day_counts = np.full(len(facts.days), np.nan)
    for is_dead in history.curves.dead_phases:
        # A phase that never carried current for long has no load connected to it.
        was_loaded = _count_consecutive_days(history, "in_a_row", 1 - is_dead) >= MIN_DAY_COUNT
        day_counts = np.fmax(day_counts, _count_consecutive_days(history, "latest_run", is_dead) * was_loaded)
    return day_counts
