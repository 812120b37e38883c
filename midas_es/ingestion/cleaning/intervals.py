"""Converts daily and sub-daily readings of any layout to one long form, with a row per interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray, Segments, mark_run_starts
from midas_es.common.dates import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, get_month_index
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.billing_periods import to_day_numbers
from midas_es.ingestion.cleaning.clock_changes import is_skipped_time
from midas_es.ingestion.cleaning.failed_readings import drop_failed_readings
from midas_es.ingestion.cleaning.meter_indexes import (
    add_index_advance,
    drop_opening_readings,
    find_previous_readings,
)
from midas_es.ingestion.import_log import (
    DURATION_COLUMN,
    IS_END_LABEL_COLUMN,
    IS_POWER_COLUMN,
    IS_SLOT_COLUMN,
    ROW_ID_COLUMN,
    SECOND_OF_DAY_COLUMN,
    ImportLog,
)
from midas_es.ingestion.mapping.config import format_column_map_hint

TIME_LABEL_COLUMNS = [
    SECOND_OF_DAY_COLUMN,
    IS_SLOT_COLUMN,
    IS_END_LABEL_COLUMN,
    DURATION_COLUMN,
    IS_POWER_COLUMN,
]
_SLOT_SECONDS = np.array([3600, 1800, 900, 600, 300])
_SHORT_DAY_SECONDS, _LONG_DAY_SECONDS = 23 * SECONDS_PER_HOUR, 25 * SECONDS_PER_HOUR
_CLOCK_CHANGE_SECOND = 2 * SECONDS_PER_HOUR  # Assumed where hours are ordinals, as in Spain.


def build_intervals(readings: pd.DataFrame, import_log: ImportLog) -> pd.DataFrame:
    """Return `readings`, which are sorted by customer and time and have no duplicates, in long form.

    `period_start` and `period_end` become the local times at which each interval starts and ends, and `kwh`
    and `kwh_export` its energy, whether the file gave energy, power or indexes. The rows are sorted by
    customer, meter and time. Parallel registers, and the hour that clocks repeat, share their times.
    """
    meter = _get_codes(readings, "meter_id")
    if meter.any():
        readings = readings.take(np.lexsort((meter, readings["customer"].to_numpy())))
    if SECOND_OF_DAY_COLUMN in readings and (is_spurious := _mark_spurious_midnights(readings)).any():
        import_log.reject_rows(readings[is_spurious], reasons.DUPLICATE)
        readings = readings[~is_spurious]
    readings = readings.reset_index(drop=True)
    midnights = readings["period_end"].to_numpy()
    starts, durations, labels = (
        _resolve_time_labels(readings, import_log)
        if SECOND_OF_DAY_COLUMN in readings
        else (np.zeros(len(readings)), SECONDS_PER_DAY, SECONDS_PER_DAY)
    )
    intervals = readings.drop(columns=[*TIME_LABEL_COLUMNS, "days"], errors="ignore")
    if IS_POWER_COLUMN in readings:
        hours = np.where(readings[IS_POWER_COLUMN] == 1, durations / SECONDS_PER_HOUR, 1)
        for name in intervals.columns.intersection(["kwh", "kwh_export"]):
            intervals[name] = intervals[name] * hours
    for name, seconds in ("period_start", starts), ("period_end", starts + durations):
        times = (midnights.view(np.int64) + seconds.astype(np.int64)).view("M8[s]")
        intervals[name] = pd.Series(times, copy=False)
    if "index_end" in intervals and ("kwh" not in intervals or intervals["kwh"].hasnans):
        reading_times = midnights + np.asarray(labels).astype("m8[s]")
        intervals = _derive_energy_from_indexes(intervals, reading_times, import_log)
    return intervals


def _get_codes(rows: pd.DataFrame, name: str) -> IntArray:
    return np.asarray(rows[name].cat.codes, np.int64) + 1 if name in rows else np.zeros(len(rows), np.int64)


def _get_flags(rows: pd.DataFrame, name: str) -> FloatArray:
    return rows[name].to_numpy() if name in rows else np.broadcast_to(np.nan, len(rows))


def _reduce_runs(ufunc: np.ufunc, values: Array, is_run_start: BoolArray) -> Array:
    """Reduce each run of `values` with `ufunc`, and repeat the result for each of its rows."""
    run_starts = np.flatnonzero(is_run_start)
    return np.repeat(ufunc.reduceat(values, run_starts), np.diff(run_starts, append=len(values)))


def _mark_spurious_midnights(readings: pd.DataFrame) -> BoolArray:
    """Mark the rows labelled 00:00 where the same hour, or the same day's last, is labelled 24:00."""
    labels = readings[SECOND_OF_DAY_COLUMN].to_numpy()
    is_day_end = labels == SECONDS_PER_DAY
    is_midnight = (
        (labels == 0)
        & (_get_flags(readings, IS_SLOT_COLUMN) != 1)
        & (_get_flags(readings, IS_END_LABEL_COLUMN) != 0)
    )
    if not (is_day_end.any() and is_midnight.any()):
        return np.zeros(len(readings), bool)
    customer, meter, days = (
        readings["customer"].to_numpy(),
        _get_codes(readings, "meter_id"),
        to_day_numbers(readings["period_end"]),
    )
    follows_day_end = (
        np.roll(is_day_end, 1) & ~mark_run_starts(customer, meter) & (days == np.roll(days, 1) + 1)
    )
    has_day_end = _reduce_runs(np.logical_or, is_day_end, mark_run_starts(customer, meter, days))
    return np.asarray(is_midnight & (follows_day_end | has_day_end))


@dataclass(frozen=True)
class _MeterDays:
    """The runs of rows that share a meter and a date. What depends only on them is computed once each."""

    segments: Segments
    days: IntArray
    is_new_meter: BoolArray
    is_new_month: BoolArray

    def reduce_rows(self, ufunc: np.ufunc, values: Array) -> Array:
        """Reduce the rows' `values` with `ufunc` to one for each day."""
        return np.asarray(ufunc.reduceat(values, self.segments.starts))


def _group_meter_days(readings: pd.DataFrame) -> _MeterDays:
    meter_keys = [readings["customer"].to_numpy()]
    meter_keys += [readings["meter_id"].cat.codes.to_numpy()] if "meter_id" in readings else []
    midnights = readings["period_end"].to_numpy().view(np.int64)
    first_rows = np.flatnonzero(mark_run_starts(midnights, *meter_keys))
    days = midnights[first_rows] // SECONDS_PER_DAY
    is_new_meter = mark_run_starts(*(key[first_rows] for key in meter_keys))
    is_new_month = is_new_meter | mark_run_starts(get_month_index(days))
    return _MeterDays(Segments(np.diff(first_rows, append=len(readings))), days, is_new_meter, is_new_month)


def _resolve_time_labels(
    readings: pd.DataFrame, import_log: ImportLog
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the start, the duration and the label of `readings`, in seconds from their date's midnight."""
    meter_days = _group_meter_days(readings)
    repeat_per_row = meter_days.segments.repeat_per_row
    labels = readings[SECOND_OF_DAY_COLUMN].to_numpy()
    is_daily, stated_durations = np.isnan(labels), _get_flags(readings, DURATION_COLUMN)
    if (is_slot := _get_flags(readings, IS_SLOT_COLUMN) == 1).any():
        slots = np.where(is_slot, labels / SECONDS_PER_HOUR, np.nan)
        stated_durations = np.where(
            is_slot & np.isnan(stated_durations),
            repeat_per_row(_infer_slot_durations(slots, meter_days)),
            stated_durations,
        )
        labels = np.where(is_slot, slots * stated_durations, labels)
    steps = np.round(np.diff(labels, prepend=np.nan) / SECONDS_PER_MINUTE) * SECONDS_PER_MINUTE
    steps[steps <= 0] = steps[meter_days.segments.starts] = np.nan
    is_inferred = np.isnan(stated_durations)
    durations = np.where(is_inferred, repeat_per_row(_infer_durations(steps, meter_days)), stated_durations)
    if IS_POWER_COLUMN in readings:
        is_irregular = (steps % durations > 0) & (_get_flags(readings, IS_POWER_COLUMN) == 1) & is_inferred
        if is_irregular.any():
            row_id = int(readings[ROW_ID_COLUMN].to_numpy()[is_irregular].min())
            raise _create_irregular_power_error(row_id, import_log)
    is_end_label = _get_flags(readings, IS_END_LABEL_COLUMN)
    if (is_unstated := np.isnan(is_end_label)).any():
        is_end_label = np.where(
            is_unstated, repeat_per_row(_infer_end_labels(labels, is_slot, meter_days)), is_end_label
        )
    starts = _correct_ordinal_hours(labels - durations * is_end_label, durations, meter_days)
    if not is_daily.any():
        return starts, durations, labels
    return (
        np.where(is_daily, 0, starts),
        np.where(is_daily, SECONDS_PER_DAY, durations),
        np.where(is_daily, SECONDS_PER_DAY, labels),
    )


def _infer_slot_durations(slots: FloatArray, meter_days: _MeterDays) -> FloatArray:
    """Return, by day, the longest duration that fits a complete day's `slots`, else the month's shortest."""
    last_slots = np.nan_to_num(meter_days.reduce_rows(np.fmax, slots))
    durations = _SLOT_SECONDS[
        np.searchsorted(_LONG_DAY_SECONDS // _SLOT_SECONDS, last_slots).clip(max=len(_SLOT_SECONDS) - 1)
    ]
    is_complete = last_slots * durations >= _SHORT_DAY_SECONDS
    month_durations = _reduce_runs(np.minimum, durations, meter_days.is_new_month)
    return np.where(is_complete, durations, month_durations).astype(float)


def _infer_durations(steps: FloatArray, meter_days: _MeterDays) -> FloatArray:
    """Return, by day, the shortest of `steps` in a nearly complete day, else in the month or the meter."""
    day_steps = meter_days.reduce_rows(np.fmin, steps)
    label_counts = meter_days.segments.count_true_values(steps > 0) + 1
    is_complete = (label_counts * day_steps >= _SHORT_DAY_SECONDS) & (day_steps <= SECONDS_PER_HOUR)
    durations = np.where(is_complete, day_steps, _reduce_runs(np.fmin, day_steps, meter_days.is_new_month))
    meter_steps = _reduce_runs(np.fmin, day_steps, meter_days.is_new_meter)
    return np.nan_to_num(np.where(np.isnan(durations), meter_steps, durations), nan=SECONDS_PER_HOUR)


def _infer_end_labels(labels: FloatArray, is_slot: BoolArray, meter_days: _MeterDays) -> BoolArray:
    """Mark the days of the meters whose `labels` count from 1, reach 24:00, or go from after 00:00 to it."""
    is_new_meter, segments = meter_days.is_new_meter, meter_days.segments

    def mark_meters(is_marked_day: BoolArray) -> BoolArray:
        return _reduce_runs(np.logical_or, is_marked_day, is_new_meter)

    starts_late = mark_meters(is_new_meter & (labels[segments.starts] > 0))
    ends_at_midnight = mark_meters(np.roll(is_new_meter, -1) & (labels[segments.stops - 1] == 0))
    counts_from_zero = mark_meters(meter_days.reduce_rows(np.logical_or, is_slot & (labels == 0)))
    reaches_day_end = mark_meters(meter_days.reduce_rows(np.logical_or, labels >= SECONDS_PER_DAY))
    has_slots = meter_days.reduce_rows(np.logical_or, is_slot)
    return np.asarray(
        (starts_late & ends_at_midnight) | np.where(has_slots, ~counts_from_zero, reaches_day_end)
    )


def _correct_ordinal_hours(starts: FloatArray, durations: FloatArray, meter_days: _MeterDays) -> FloatArray:
    """Return `starts` by the clock on the days of 23 and 25 hours whose labels count elapsed time."""
    day_lengths = meter_days.reduce_rows(np.fmax, starts + durations)
    is_long = day_lengths > SECONDS_PER_DAY
    is_short = (day_lengths == _SHORT_DAY_SECONDS) & (meter_days.reduce_rows(np.fmin, starts) == 0)
    # A day that only lacks its last hour is told apart by the calendar.
    change_days = [
        day
        for day in np.unique(meter_days.days[is_short]).tolist()
        if is_skipped_time(np.datetime64(day * SECONDS_PER_DAY + _CLOCK_CHANGE_SECOND, "s").item())
    ]
    is_short &= np.isin(meter_days.days, change_days)
    if not (is_long | is_short).any():
        return starts
    repeat_per_row = meter_days.segments.repeat_per_row
    is_repeated = repeat_per_row(is_long) & (starts >= _CLOCK_CHANGE_SECOND + SECONDS_PER_HOUR)
    is_delayed = repeat_per_row(is_short) & (starts >= _CLOCK_CHANGE_SECOND)
    return np.asarray(starts + SECONDS_PER_HOUR * (is_delayed.astype(int) - is_repeated))


def _create_irregular_power_error(row_id: int, import_log: ImportLog) -> InputError:
    source, line = import_log.get_row_location(row_id)
    return InputError(
        Message(
            "import.irregular-power-intervals",
            "{source} gives a power at irregular times, such as on line {line}, so the energy is unknown. "
            "Export the energy, or give the length of the interval that each row stands for.",
            source=source,
            line=line,
        ),
        format_column_map_hint("format", 'interval_minutes = "..."  # such as 15'),
    )


def _derive_energy_from_indexes(
    intervals: pd.DataFrame, reading_times: Array, import_log: ImportLog
) -> pd.DataFrame:
    """Fill `kwh` of `intervals`. A lone index covers the time from the previous one to `reading_times`."""
    is_lone_index = np.isnan(_get_flags(intervals, "kwh")) & np.isnan(_get_flags(intervals, "index_start"))
    intervals = intervals.assign(
        period_end=np.where(is_lone_index, reading_times, intervals["period_end"]),
        chain=_get_codes(intervals, "register"),
    )
    intervals["period_start"] = intervals["period_start"].mask(is_lone_index)
    intervals = drop_failed_readings(intervals, _get_codes(intervals, "meter_id"), import_log)
    meter = _get_codes(intervals, "meter_id")
    previous_rows = find_previous_readings(intervals, meter)
    intervals["period_start"] = intervals["period_start"].fillna(
        pd.Series(intervals["period_end"].to_numpy()[previous_rows])
    )
    intervals, _ = add_index_advance(intervals, previous_rows, meter, import_log)
    return drop_opening_readings(intervals, import_log).drop(columns="chain")
