"""Finds single bills so far from their neighbours that they are probably misread."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, Segments
from midas_es.miners.facts.time_index import build_search_keys

_MIN_OUTLIER_FACTOR = 2  # an outlier is this many times above, or below, the bills that it is compared with
_MAX_SEASON_FACTOR = 5  # a yearly peak is at most this many times that of another year
_MAX_CATCH_UP_FACTOR = 3  # after a spike, a bill this far above the one before it means that use is back
_MAX_OUTLIER_COUNT = 2  # in each direction: more are the customer's normal pattern
_MIN_DEVIATION = 0.25  # as a share of the mean bill: between bills near zero, any ratio is noise
_MIN_BILL_COUNT = 5
_SAME_SEASON_DAYS = 66
_MAX_SHORT_BILL_DAYS = 66
_MAX_LEVEL_FACTOR = 1.4  # between the two neighbours of a lower peak
_MIN_COMPENSATION_FACTOR = 1.4  # of the bill that compensates a dip, over the usual rate
_PAIR_TOLERANCE = 0.25  # of the mean of that bill and the dip, as a share of the usual rate
_MIN_DAILY_KWH = 1e-9  # keeps a ratio of rates finite
_ANNIVERSARY_OFFSET_DAYS = np.array([[-730], [-365], [365], [730]])


@dataclass(frozen=True)
class OutlierMasks:
    """Masks over a selection of bills.

    Attributes:
        is_spike: Bills whose energy was probably never used.
        is_outlier: Spikes, dips, and the bills that compensate a dip.
    """

    is_spike: BoolArray
    is_outlier: BoolArray


def find_outliers(segments: Segments, daily_kwh: FloatArray, dates: FloatArray) -> OutlierMasks:
    """Return the outliers of `daily_kwh` in each of `segments`, whose bills are sorted by `dates`.

    The last bill of a segment is never a spike or a dip.
    """
    keys = build_search_keys(segments.get_segment_ids(), dates)
    starts_day = np.diff(keys, prepend=np.nan) != 0  # meters that are read together share one rate
    is_present = np.isfinite(daily_kwh)
    is_tested = starts_day & is_present
    if is_tested.all():
        return _OutlierSearch(segments, daily_kwh, dates).find_outliers()
    tested_segments = Segments(segments.count_true_values(is_tested))
    masks = _OutlierSearch(tested_segments, daily_kwh[is_tested], dates[is_tested]).find_outliers()
    tested_indices = np.cumsum(is_tested) - 1
    mask_indices = np.where(is_present, tested_indices, -1)
    is_spike, is_outlier = np.append(masks.is_spike, False), np.append(masks.is_outlier, False)
    return OutlierMasks(is_spike[mask_indices], is_outlier[mask_indices])


class _OutlierSearch:
    """The outlier tests, on bills that all have a rate and whose dates are distinct within a segment."""

    def __init__(self, segments: Segments, daily_kwh: FloatArray, dates: FloatArray) -> None:
        self._segments = segments
        self._segment_ids: IntArray = segments.get_segment_ids()
        self._rates = daily_kwh
        self._dates = dates
        self._previous_rates: FloatArray = np.roll(daily_kwh, 1)
        self._previous_rates[segments.starts[segments.is_nonempty]] = np.nan
        self._next_rates: FloatArray = np.roll(daily_kwh, -1)
        self._next_rates[segments.stops[segments.is_nonempty] - 1] = np.nan
        self._min_deviations: FloatArray = segments.compute_mean(daily_kwh) * _MIN_DEVIATION

    def find_outliers(self) -> OutlierMasks:
        """Run every test, and return the masks."""
        previous_or_zero = np.fmax(self._previous_rates, 0)
        higher_neighbours = np.maximum(previous_or_zero, self._next_rates)
        peak_thresholds = _MIN_OUTLIER_FACTOR * higher_neighbours
        peaks = np.flatnonzero(self._rates > peak_thresholds)
        is_seasonal = self._has_anniversary(peaks)
        is_spike = np.zeros(len(self._rates), bool)
        is_spike[self._select_spikes(peaks, is_seasonal)] = True
        is_spike[self._select_lower_peaks(peaks[~is_seasonal], higher_neighbours)] = True

        dips = self._find_dips()
        is_outlier = is_spike.copy()
        is_outlier[dips] = True
        is_outlier[self._find_compensations(dips, 1)] = True
        is_outlier[self._find_compensations(dips, -1)] = True
        return OutlierMasks(is_spike, is_outlier)

    def _select_spikes(self, peaks: IntArray, is_seasonal_peak: BoolArray) -> IntArray:
        """Return the `peaks` that are far above every other bill of their segment."""
        peak_thresholds = _MIN_OUTLIER_FACTOR * self._compute_max_of_others(peaks)
        is_candidate = self._rates[peaks] > peak_thresholds
        rows, is_seasonal = peaks[is_candidate], is_seasonal_peak[is_candidate]
        max_rates = self._compute_max_of_others(rows)
        factors = np.where(is_seasonal, _MAX_SEASON_FACTOR, _MIN_OUTLIER_FACTOR)
        thresholds = max_rates * factors
        is_high = (max_rates > 0) & (self._rates[rows] > thresholds)
        repeats_yearly = is_seasonal & self._has_anniversary(rows)
        recovery_thresholds = self._previous_rates[rows] * _MAX_CATCH_UP_FACTOR
        is_recovery = self._next_rates[rows] > recovery_thresholds
        is_explained = repeats_yearly | is_recovery
        return self._keep_rare(rows[is_high & ~is_explained])

    def _select_lower_peaks(self, peaks: IntArray, higher_neighbours: FloatArray) -> IntArray:
        """Return the `peaks` on a short bill between two similar ones, which need not be a maximum."""
        rows = self._keep_rare(self._keep_material(peaks, higher_neighbours))
        next_rates = np.fmax(self._next_rates[rows], _MIN_DAILY_KWH)
        previous_rates = np.maximum(self._previous_rates[rows], _MIN_DAILY_KWH)
        log_ratios = np.log(next_rates / previous_rates)
        max_log_ratio = np.log(_MAX_LEVEL_FACTOR)
        is_level = abs(log_ratios) < max_log_ratio
        previous_dates = self._dates[rows - 1]
        bill_days = self._dates[rows] - previous_dates
        is_selected: BoolArray = is_level & (bill_days <= _MAX_SHORT_BILL_DAYS)
        return rows[is_selected]

    def _find_dips(self) -> IntArray:
        lower_neighbours = np.minimum(self._previous_rates, self._next_rates)
        is_dip = self._rates * _MIN_OUTLIER_FACTOR < lower_neighbours
        rows = np.flatnonzero(is_dip)
        rows = rows[~self._has_anniversary(rows)]
        return self._keep_rare(self._keep_material(rows, lower_neighbours))

    def _find_compensations(self, dips: IntArray, offset: int) -> IntArray:
        """Return the rows at `offset` (1 or -1) from `dips` to which a misread index moved the energy."""
        rows = dips + offset
        if offset > 0:
            outer_sums = self._previous_rates[dips] + self._next_rates[rows]
        else:
            outer_sums = self._next_rates[dips] + self._previous_rates[rows]
        usual_rates = outer_sums / 2
        pair_sums = self._rates[dips] + self._rates[rows]
        deviations = pair_sums / 2 - usual_rates
        is_balanced = abs(deviations) < usual_rates * _PAIR_TOLERANCE
        is_high = self._rates[rows] > usual_rates * _MIN_COMPENSATION_FACTOR
        is_compensation: BoolArray = is_balanced & is_high
        return rows[is_compensation]

    def _has_anniversary(self, rows: IntArray) -> BoolArray:
        """Mark the `rows` that have another of `rows` in the same season, one or two years away."""
        keys = build_search_keys(self._segment_ids[rows], self._dates[rows])
        anniversaries = keys + _ANNIVERSARY_OFFSET_DAYS
        starts = keys.searchsorted(anniversaries - _SAME_SEASON_DAYS)
        stops = keys.searchsorted(anniversaries + _SAME_SEASON_DAYS)
        has_match = stops > starts
        return np.asarray(has_match.any(0))

    def _keep_rare(self, rows: IntArray) -> IntArray:
        """Drop the `rows` of segments that have too many of them, or too few bills."""
        segment_ids, bill_counts = self._segment_ids[rows], self._segments.counts
        outlier_counts = np.bincount(segment_ids, minlength=len(bill_counts))
        is_rare = (outlier_counts <= _MAX_OUTLIER_COUNT) & (bill_counts >= _MIN_BILL_COUNT)
        is_kept: BoolArray = is_rare[segment_ids]
        return rows[is_kept]

    def _keep_material(self, rows: IntArray, neighbour_rates: FloatArray) -> IntArray:
        """Drop the `rows` whose difference from `neighbour_rates` is small for their segment."""
        deviations = self._rates[rows] - neighbour_rates[rows]
        segment_ids = self._segment_ids[rows]
        min_deviations = self._min_deviations[segment_ids]
        absolute_deviations: FloatArray = np.abs(deviations)
        is_material: BoolArray = absolute_deviations > min_deviations
        return rows[is_material]

    def _compute_max_of_others(self, rows: IntArray) -> FloatArray:
        """Return, for each of `rows`, the highest rate of its segment outside `rows`."""
        other_rates = self._rates.copy()
        other_rates[rows] = 0
        max_rates: FloatArray = self._segments.reduce_values(np.maximum, other_rates)
        segment_ids = self._segment_ids[rows]
        return max_rates[segment_ids]
