"""A partition's measured intervals as one row for each customer and day, with its 24 hours.

A row depends only on its own day, except for `voided_on`, which says from when on it is not to be believed.
"""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray, Segments, mark_run_starts
from midas_es.common.dates import HOURS_PER_DAY, SECONDS_PER_HOUR
from midas_es.miners.facts.time_index import TimeIndexedTable
from midas_es.schema.intervals import LENGTH_SECONDS_COLUMN, START_SECOND_COLUMN

_MIN_MEASURED_HOURS, _MAX_MEASURED_HOURS = 20, 25  # of a day that counts
_MIN_MEASURED_SECONDS = 2700  # of an hour that counts
_MIN_INTERRUPTION_HOURS = 2
_MIN_RESOLVED_KW = 0.05  # A smaller load may round to zero in some hours.
_MAX_FLAT_PEAK_RATIO = 1.6  # Standby loads are nearly constant, whereas occupants cause peaks.
_ROUNDING_TOLERANCE = 1e-6
_NIGHT_HOURS = (22, 23, 0, 1, 2, 3, 4)
# The interval after a run of zeros holds the run's energy if it exceeds the earlier intervals' maximum, and
# their mean times the length of the run, by these factors.
_CATCH_UP_PEAK_RATIO, _CATCH_UP_ENERGY_RATIO = 1.5, 0.6
_CATCH_UP_REFERENCE_COUNT = 48
_PHASE_CURRENT_PATTERN = re.compile(
    r"(?:current|corriente|corrente|intensidad|amps|i)_?(?:phase|fase|l)?_?([123abcrst])(?:_a|_amps)?"
)
_PHASE_COUNT = 3
_MIN_LOAD_AMPERES, _MAX_DEAD_AMPERES = 1, 0.05


class DailyCurves(TimeIndexedTable):
    """The days of `intervals`. Estimated intervals are left out, and what was not measured is NaN."""

    def __init__(self, intervals: pd.DataFrame) -> None:
        self._intervals = intervals
        is_new_day = mark_run_starts(
            intervals["customer"].to_numpy(), intervals["date"].to_numpy().view(np.int64)
        )
        day_starts = np.flatnonzero(is_new_day)
        super().__init__(intervals[["customer", "date"]].take(day_starts), "date")
        self._days = Segments(np.diff(day_starts, append=len(intervals)))
        self._lengths: IntArray = intervals[LENGTH_SECONDS_COLUMN].to_numpy()
        self._kwh: FloatArray = intervals["kwh"].to_numpy(float)
        self._is_measured: BoolArray = ~np.isnan(self._kwh)
        if "estimated" in intervals:
            self._is_measured &= ~intervals["estimated"].to_numpy(bool, na_value=False)

    def _sum_by_day(self, values: Array) -> FloatArray:
        measured_values = values if self._is_measured.all() else np.where(self._is_measured, values, 0)
        return self._days.reduce_values(np.add, measured_values)

    @cached_property
    def _day_factors(self) -> FloatArray:
        """The factor from each day's measured time to a whole day, or NaN if too little was measured."""
        hours = self._sum_by_day(self._lengths) / SECONDS_PER_HOUR
        is_whole = (hours >= _MIN_MEASURED_HOURS) & (hours <= _MAX_MEASURED_HOURS)
        return HOURS_PER_DAY / np.where(is_whole, hours, np.nan)

    @cached_property
    def _hour_slots(self) -> tuple[Array | slice, IntArray, FloatArray]:
        """The measured intervals of up to an hour, their cells in a day by hour matrix, and its factors."""
        is_hourly = self._is_measured & (self._lengths <= SECONDS_PER_HOUR)
        rows = slice(None) if is_hourly.all() else np.flatnonzero(is_hourly)
        hours = self._intervals[START_SECOND_COLUMN].to_numpy()[rows] // SECONDS_PER_HOUR
        cells = self._days.repeat_per_row(np.arange(len(self.dates)) * HOURS_PER_DAY)[rows] + hours.clip(0)
        seconds = np.bincount(cells, self._lengths[rows], len(self.dates) * HOURS_PER_DAY).astype(float)
        # The hour that clocks repeat has two hours' worth, and is left out too.
        seconds[(seconds < _MIN_MEASURED_SECONDS) | (seconds > SECONDS_PER_HOUR)] = np.nan
        return rows, cells, SECONDS_PER_HOUR / seconds

    def _compute_hourly_power(self, kwh: FloatArray) -> FloatArray:
        rows, cells, factors = self._hour_slots
        if not len(cells):
            return np.broadcast_to(np.nan, (len(self.dates), HOURS_PER_DAY))
        return (np.bincount(cells, kwh[rows], len(factors)) * factors).reshape(-1, HOURS_PER_DAY)

    @cached_property
    def _import_kwh(self) -> FloatArray:
        return np.maximum(self._kwh, 0)

    @cached_property
    def _export_kwh(self) -> FloatArray | None:
        """Each interval's export, which a net meter gives as negative energy, or None if none has any."""
        channel = (
            np.abs(self._intervals["kwh_export"].to_numpy(float)) if "kwh_export" in self._intervals else 0
        )
        export_kwh: FloatArray = np.fmax(channel, self._import_kwh - self._kwh)
        return export_kwh if export_kwh.any() else None

    @cached_property
    def kwh(self) -> FloatArray:
        """The imported energy of each day."""
        return self._sum_by_day(self._import_kwh) * self._day_factors

    @cached_property
    def export_kwh(self) -> FloatArray:
        """The exported energy of each day."""
        return self._day_factors * (0 if self._export_kwh is None else self._sum_by_day(self._export_kwh))

    @cached_property
    def hourly_kw(self) -> FloatArray:
        """The mean imported power, as a day by hour matrix."""
        return self._compute_hourly_power(self._import_kwh)

    @cached_property
    def hourly_net_kw(self) -> FloatArray:
        """`hourly_kw` less the exported power."""
        return self.hourly_kw if self._export_kwh is None else self.hourly_kw - self._hourly_export_kw

    @cached_property
    def _hourly_export_kw(self) -> FloatArray:
        assert self._export_kwh is not None
        return self._compute_hourly_power(self._export_kwh)

    @cached_property
    def night_export_kwh(self) -> FloatArray:
        """The energy that each day with hours exported when the sun is down."""
        if self._export_kwh is None:
            return self.mask_hourless_days(np.zeros(len(self.dates)))
        night_kw = self._hourly_export_kw[:, _NIGHT_HOURS]
        return self.mask_hourless_days(np.nansum(night_kw, 1))

    @cached_property
    def has_hours(self) -> BoolArray:
        """Whether nearly all hours of each day were measured."""
        return np.asarray(np.isfinite(self.hourly_kw).sum(1) >= _MIN_MEASURED_HOURS)

    def mask_hourless_days(self, values: Array) -> FloatArray:
        """Return the daily `values` as numbers, with NaN for the days without `has_hours`."""
        return np.where(self.has_hours, values, np.nan)

    @cached_property
    def base_kw(self) -> FloatArray:
        """The lowest hour of each day."""
        return self.mask_hourless_days(np.fmin.reduce(self.hourly_kw, 1))

    @cached_property
    def peak_kw(self) -> FloatArray:
        """The highest hour of each day."""
        return self.mask_hourless_days(np.fmax.reduce(self.hourly_kw, 1))

    @cached_property
    def zero_hour_counts(self) -> FloatArray:
        """The number of hours of each day in which nothing was imported or exported."""
        return self.mask_hourless_days(((self.hourly_kw == 0) & (self.hourly_net_kw == 0)).sum(1))

    @cached_property
    def is_flat(self) -> BoolArray:
        """Whether each day has use, but no peak."""
        return (self.peak_kw * HOURS_PER_DAY <= self.kwh * _MAX_FLAT_PEAK_RATIO) & (self.kwh > 0)

    @cached_property
    def is_interrupted(self) -> BoolArray:
        """Whether each day has hours at zero besides a load that is too large to round to zero."""
        is_interrupted = (self.zero_hour_counts >= _MIN_INTERRUPTION_HOURS) & (self.kwh > 0)
        hourly_kw = self.hourly_kw[is_interrupted]
        # Rounding leaves single steps of the meter's resolution between the zeros, over and over.
        lowest_kw = np.where(hourly_kw > 0, hourly_kw, np.inf).min(1, keepdims=True)
        multiples = hourly_kw / lowest_kw
        is_rounded = ~(np.abs(multiples - multiples.round()) > _ROUNDING_TOLERANCE).any(1)
        is_resolved = self.kwh[is_interrupted] >= _MIN_RESOLVED_KW * (hourly_kw > 0).sum(1)
        is_interrupted[is_interrupted] = is_resolved & ~is_rounded
        return is_interrupted

    @cached_property
    def voided_on(self) -> FloatArray:
        """The day on which each day's zeros proved to be a lost connection, or infinity.

        Some systems fill a gap with zeros, and put all of its energy in the first interval after it.
        """
        voided_on = np.full(len(self.dates), np.inf)
        kwh, customers = self._kwh, self._intervals["customer"].to_numpy()
        run_starts, run_stops = (
            np.flatnonzero(np.diff(kwh == 0, prepend=False, append=False)).reshape(-1, 2).T
        )
        is_inner = (run_starts > 0) & (run_stops < len(kwh))
        run_starts, run_stops = run_starts[is_inner], run_stops[is_inner]
        is_candidate = customers[run_starts - 1] == customers[run_stops]
        is_candidate &= kwh[run_stops] > _CATCH_UP_PEAK_RATIO * np.abs(kwh[run_starts - 1])
        run_starts, run_stops = run_starts[is_candidate], run_stops[is_candidate]
        first_rows = customers.searchsorted(customers[run_starts])
        reference_rows = run_starts[:, None] + np.arange(-_CATCH_UP_REFERENCE_COUNT, 0)
        reference_kwh = np.abs(kwh[np.maximum(reference_rows, first_rows[:, None])])
        reference_kwh = reference_kwh[:, 1:] * (reference_kwh[:, :-1] > 0)  # without the earlier catch-ups
        mean_kwh = reference_kwh.sum(1) / np.maximum(np.count_nonzero(reference_kwh, 1), 1)
        expected_kwh = np.where(mean_kwh > 0, mean_kwh * (run_stops - run_starts + 1), np.inf)
        is_catch_up = kwh[run_stops] > np.maximum(
            _CATCH_UP_PEAK_RATIO * reference_kwh.max(1), _CATCH_UP_ENERGY_RATIO * expected_kwh
        )
        first_days = self._days.stops.searchsorted(run_starts[is_catch_up], "right")
        last_days = self._days.stops.searchsorted(run_stops[is_catch_up], "right")
        gaps = Segments(last_days - first_days + 1)
        np.minimum.at(
            voided_on, gaps.build_row_indices(first_days), gaps.repeat_per_row(self.dates[last_days])
        )
        return voided_on

    @cached_property
    def dead_phases(self) -> list[FloatArray]:
        """For each phase, 1 on the days without its current, else 0. NaN on a day without load."""
        names = [
            name
            for name in self._intervals.select_dtypes(float)
            if _PHASE_CURRENT_PATTERN.fullmatch(str(name))
        ]
        if len(names) != _PHASE_COUNT:
            return []
        peak_amperes = [
            self._days.reduce_values(
                np.fmax, np.where(self._is_measured, self._intervals[name].abs(), np.nan)
            )
            for name in names
        ]
        has_load = np.maximum.reduce(peak_amperes) >= _MIN_LOAD_AMPERES
        return [np.where(has_load, amperes <= _MAX_DEAD_AMPERES, np.nan) for amperes in peak_amperes]

    def select_measured_rows(
        self, customer_indices: IntArray, since: Array, days: Array
    ) -> tuple[IntArray, Segments]:
        """Return the measured rows of each of `customer_indices` from `since` on, as known before `days`."""
        first_rows = self.find_first_rows(customer_indices, since)
        segments = Segments(self.find_first_rows(customer_indices, days) - first_rows)
        rows = segments.build_row_indices(first_rows)
        is_measured = np.isfinite(self.kwh[rows]) & (self.voided_on[rows] >= segments.repeat_per_row(days))
        return rows[is_measured], Segments(segments.count_true_values(is_measured).astype(np.int64))
