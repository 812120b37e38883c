"""Finds and measures a drop to a lower plateau. The detectors in `drops` expose the results as facts.

Each month is compared with the same month before the change point, so that a low season is not a drop.
"""

from dataclasses import dataclass, replace

import numpy as np

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.dates import DAYS_PER_MONTH
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import (
    HISTORY_MONTH_COUNT,
    MonthlyMatrix,
    compute_monthly_mean,
    compute_monthly_std,
    fill_missing_with_zero,
)

MIN_MONTHS_BEFORE_CHANGE = 4
MIN_MONTHS_AFTER_CHANGE = 3
PLATEAU_MONTH_COUNT = 6  # the last months, which must still be low
_MIN_PAIRED_MONTH_COUNT = 2  # a month is paired if the same month of the baseline year is known
_GAIN_DECIMAL_COUNT = 9  # rounding errors must not break a tie between change points
# A baseline month is capped at this multiple of the year's mean or of the same month a year before.
_MAX_BASELINE_FACTOR = 1.3
_MIN_RELATIVE_NOISE = 0.01  # as a share of the baseline
_MIN_SCALE_CHANGE = 7  # a larger factor between region levels is a change of unit
_SCALE_CHANGE_TOLERANCE = 2

# A drop has no date if it is small, or rests on one month or on one bill.
MIN_DATED_DROP = 0.2
_MIN_TRIMMED_DROP = 0.15
_TRIMMED_DAYS = 28
_MIN_BILL_COUNT = 1.6

# A drop this near a change of holder is replaced by a later one that is large enough.
_MAX_HOLDER_CHANGE_OFFSET_DAYS = 150
_MIN_LATER_DROP = 0.3
_MIN_LATER_PAIRED_SHARE = 0.5
_MIN_UNPAIRED_LATER_DROP = 0.6

_MONTH_INDICES: IntArray = np.arange(HISTORY_MONTH_COUNT)[:, None]
_CHANGE_POINTS: IntArray = np.arange(HISTORY_MONTH_COUNT + 1)
# By month and change point: the row of the same calendar month in the year before the change point.
_SAME_MONTH_INDICES: IntArray = (_MONTH_INDICES - _CHANGE_POINTS) % 12


@dataclass(frozen=True)
class StepDrop:
    """The drop of each subject. Without a date, every value but `size` is NaN.

    Attributes:
        size: The drop as a share of the expected consumption.
        date: The first day of the month of the change point.
        expected_daily_kwh: Mean daily consumption since `date`, had nothing changed.
        actual_daily_kwh: Mean daily consumption since `date`, without spikes.
        sustained_size: The part of `size` that also holds in the last months and in the paired months.
        peer_drop_size: The drop of the peers' median over the same months.
        season_checked_share: The share of the days since `date` that lie in paired months.
        signal_to_noise_ratio: The sustained drop in kWh a day, divided by the monthly noise.
        baseline: Expected daily consumption by month and subject, whose mean is `expected_daily_kwh`.
    """

    size: FloatArray
    date: FloatArray
    expected_daily_kwh: FloatArray
    actual_daily_kwh: FloatArray
    sustained_size: FloatArray
    peer_drop_size: FloatArray
    season_checked_share: FloatArray
    signal_to_noise_ratio: FloatArray
    baseline: FloatArray

    def replace_subjects(self, indices: IntArray, other: StepDrop, is_replaced: BoolArray) -> StepDrop:
        """Return a copy that takes `other`, the drop of the subjects `indices`, where `is_replaced`."""

        def merge_values(values: FloatArray, other_values: FloatArray) -> FloatArray:
            merged = values.copy()
            merged[..., indices[is_replaced]] = other_values[..., is_replaced]
            return merged

        return StepDrop(
            merge_values(self.size, other.size),
            merge_values(self.date, other.date),
            merge_values(self.expected_daily_kwh, other.expected_daily_kwh),
            merge_values(self.actual_daily_kwh, other.actual_daily_kwh),
            merge_values(self.sustained_size, other.sustained_size),
            merge_values(self.peer_drop_size, other.peer_drop_size),
            merge_values(self.season_checked_share, other.season_checked_share),
            merge_values(self.signal_to_noise_ratio, other.signal_to_noise_ratio),
            merge_values(self.baseline, other.baseline),
        )


@dataclass(frozen=True)
class _ConsumptionHistory:
    """The inputs of the search. The last axis of each array is the subject."""

    daily_kwh: FloatArray  # without spikes
    covered_days: FloatArray
    typical_daily_kwh: FloatArray  # without any outliers: it gives the change point and the baseline
    peer_daily_kwh: FloatArray
    region_level: FloatArray
    bill_days: FloatArray  # the median length of a bill

    def select_subjects(self, indices: IntArray) -> _ConsumptionHistory:
        """Return the history of the subjects `indices`."""
        return _ConsumptionHistory(
            self.daily_kwh.take(indices, -1),
            self.covered_days.take(indices, -1),
            self.typical_daily_kwh.take(indices, -1),
            self.peer_daily_kwh.take(indices, -1),
            self.region_level.take(indices, -1),
            self.bill_days.take(indices, -1),
        )


def get_step_drop(facts: PointInTimeFacts, energy: str = "kwh") -> StepDrop:
    """Return the drop in the bill column `energy` of each subject of `facts`, which is computed once."""
    equals_billed = facts.get_monthly_matrix(energy) is facts.get_monthly_matrix("kwh")
    return facts.get_cached(_compute_step_drop, "kwh" if equals_billed else energy)


def build_matrix_without_spikes(facts: PointInTimeFacts, energy: str) -> MonthlyMatrix:
    """Return the actual consumption in the bill column `energy`, with which a baseline is compared."""
    return facts.build_filtered_matrix(energy, facts.outliers.is_spike)


def _compute_step_drop(facts: PointInTimeFacts, energy: str) -> StepDrop:
    matrix = facts.get_cached(build_matrix_without_spikes, energy)
    typical_daily_kwh = facts.build_filtered_matrix(energy, facts.outliers.is_outlier).daily_kwh
    history = _ConsumptionHistory(
        daily_kwh=matrix.daily_kwh,
        covered_days=matrix.covered_days,
        typical_daily_kwh=typical_daily_kwh,
        peer_daily_kwh=facts.peer_median_matrix,
        region_level=_get_followed_region_level(facts, typical_daily_kwh),
        bill_days=facts.get_numeric_fact("billing_cycle") * DAYS_PER_MONTH,
    )
    drop = _measure_step_drop(history, facts.monthly_resampler.first_months)
    return _replace_holder_change_drops(facts, history, drop)


def _get_followed_region_level(facts: PointInTimeFacts, daily_kwh: FloatArray) -> FloatArray:
    """Return the matrix of `region_level`, with 1 for a subject whose `daily_kwh` did not move with it."""
    resampler = facts.monthly_resampler
    bill_levels = vectors.get_array(facts.get_table("bills").get_column("region_level", resampler.selection))
    if not bill_levels.ndim:
        return np.ones((1, daily_kwh.shape[1]))
    levels = resampler.build_matrix(bill_levels, per_meter=False).daily_kwh
    positive_daily_kwh = np.where(daily_kwh > 0, daily_kwh, np.nan)
    log_daily_kwh, log_levels = np.log(positive_daily_kwh), np.log(levels)
    # After a change of unit, a customer who moved only part of the way has dropped too.
    max_levels, min_levels = np.fmax.reduce(levels), np.fmin.reduce(levels)
    has_scale_change = max_levels >= min_levels * _MIN_SCALE_CHANGE
    tolerances = np.where(has_scale_change, _SCALE_CHANGE_TOLERANCE, 1)
    relative_std = compute_monthly_std(log_daily_kwh - log_levels)
    max_std = compute_monthly_std(log_daily_kwh) * tolerances
    follows_region = (relative_std < max_std) & (levels > 0)
    return np.where(follows_region, levels, 1)


def _replace_holder_change_drops(
    facts: PointInTimeFacts, history: _ConsumptionHistory, drop: StepDrop
) -> StepDrop:
    """Restart the baseline where `drop` coincides with a new holder, and prefer a clear later drop."""
    holder_days = np.fmax(facts.get_numeric_fact("holder_since"), facts.get_numeric_fact("contract_start"))
    holder_days = np.broadcast_to(holder_days, len(drop.date))
    offset_days = abs(holder_days - drop.date)
    indices = np.flatnonzero(offset_days <= _MAX_HOLDER_CHANGE_OFFSET_DAYS)
    if not len(indices):
        return drop
    resampler = facts.monthly_resampler
    holder_months, drop_months = get_month_index(holder_days[indices]), get_month_index(drop.date[indices])
    is_before_restart = resampler.month_indices[:, indices] <= np.maximum(holder_months, drop_months)
    holder_history = history.select_subjects(indices)
    typical_daily_kwh = holder_history.typical_daily_kwh.copy()
    typical_daily_kwh[is_before_restart] = np.nan
    later_drop = _measure_step_drop(
        replace(holder_history, typical_daily_kwh=typical_daily_kwh), resampler.first_months[indices]
    )
    is_paired = later_drop.season_checked_share >= _MIN_LATER_PAIRED_SHARE
    min_sizes = np.where(is_paired, _MIN_LATER_DROP, _MIN_UNPAIRED_LATER_DROP)
    return drop.replace_subjects(indices, later_drop, later_drop.sustained_size >= min_sizes)


def _measure_step_drop(history: _ConsumptionHistory, first_months: IntArray) -> StepDrop:
    change_points = _find_change_point(history.typical_daily_kwh / history.region_level)
    sizes = _PostChangePeriod(history, change_points).compute_sustained_drop()
    candidates = np.flatnonzero(sizes >= MIN_DATED_DROP)  # only these are measured further
    period = _PostChangePeriod(history.select_subjects(candidates), change_points[candidates])
    sustained_sizes = sizes[candidates]
    days = period.covered_days.sum(0)
    trimmed_sizes = period.compute_trimmed_drop()
    min_days = history.bill_days[candidates] * _MIN_BILL_COUNT
    trimmed_sizes[days < min_days] = 0
    is_dated = trimmed_sizes >= _MIN_TRIMMED_DROP
    overall_sizes = 1 - period.actual_kwh / period.expected_kwh
    sizes[candidates] = np.where(is_dated, overall_sizes, trimmed_sizes)

    def expand_dated(values: FloatArray) -> FloatArray:
        expanded = np.full((*values.shape[:-1], len(sizes)), np.nan)
        expanded[..., candidates[is_dated]] = values[..., is_dated]
        return expanded

    dates = get_month_start(first_months + change_points)
    lost_kwh = sustained_sizes * period.expected_kwh
    lost_daily_kwh = lost_kwh / days
    baseline = np.where(period.covered_days > 0, period.expected_daily_kwh, np.nan)
    return StepDrop(
        size=sizes,
        date=expand_dated(dates[candidates]),
        expected_daily_kwh=expand_dated(period.expected_kwh / days),
        actual_daily_kwh=expand_dated(period.actual_kwh / days),
        sustained_size=expand_dated(sustained_sizes),
        peer_drop_size=expand_dated(period.compute_peer_drop()),
        season_checked_share=expand_dated(period.paired_days.sum(0) / days),
        signal_to_noise_ratio=expand_dated(lost_daily_kwh / period.estimate_noise()),
        baseline=expand_dated(baseline),
    )


def _compute_prefix_sums(matrix: Array) -> FloatArray:
    """Return a matrix whose row t is the sum of the rows of `matrix` before t."""
    sums = np.zeros((HISTORY_MONTH_COUNT + 1, matrix.shape[1]))
    for month in range(HISTORY_MONTH_COUNT):
        previous_sums, values, next_sums = sums[month], matrix[month], sums[month + 1]
        np.add(previous_sums, values, out=next_sums)
    return sums


def _find_change_point(daily_kwh: FloatArray) -> IntArray:
    """Return the row from which a year of `daily_kwh` falls furthest short of the year before.

    A subject with too few months gets `HISTORY_MONTH_COUNT`.
    """
    is_present = daily_kwh == daily_kwh
    rates = fill_missing_with_zero(daily_kwh)
    is_paired, prior_rates = np.zeros_like(is_present), np.zeros_like(rates)
    is_paired[12:] = is_present[12:] & is_present[:-12]
    prior_rates[12:] = rates[:-12] * is_paired[12:]
    month_counts, pair_counts = _compute_prefix_sums(is_present), _compute_prefix_sums(is_paired)
    totals, prior_totals = _compute_prefix_sums(rates), _compute_prefix_sums(prior_rates)
    paired_totals = _compute_prefix_sums(rates * is_paired)

    subject_count = daily_kwh.shape[1]
    best_months, best_gains = np.full(subject_count, HISTORY_MONTH_COUNT), np.full(subject_count, -np.inf)
    first_month = int(np.argmax(is_present.any(1))) + MIN_MONTHS_BEFORE_CHANGE
    for month in range(first_month, HISTORY_MONTH_COUNT - MIN_MONTHS_AFTER_CHANGE + 1):
        start, stop = max(month - 12, 0), min(month + 12, HISTORY_MONTH_COUNT)
        count_before = month_counts[month] - month_counts[start]
        count_after = month_counts[stop] - month_counts[month]
        paired_count = pair_counts[stop] - pair_counts[month]
        unpaired_count = count_after - paired_count
        total_before = totals[month] - totals[start]
        prior_total = prior_totals[stop] - prior_totals[month]
        expected_total = prior_total + unpaired_count * total_before / count_before
        shortfall = expected_total - totals[stop] + totals[month]
        # The paired months must drop too, or a first low season would hide a later drop.
        paired_total = paired_totals[stop] - paired_totals[month]
        paired_drop = 1 - paired_total / prior_total
        has_pairs = paired_count >= _MIN_PAIRED_MONTH_COUNT
        np.fmin(shortfall, expected_total * paired_drop, out=shortfall, where=has_pairs)
        variance = count_after + unpaired_count**2 / count_before
        gains = shortfall / np.sqrt(variance)  # in standard errors
        gains = gains.round(_GAIN_DECIMAL_COUNT)
        has_enough_months = (count_before >= MIN_MONTHS_BEFORE_CHANGE) & (
            count_after >= MIN_MONTHS_AFTER_CHANGE
        )
        is_better = (gains > best_gains) & has_enough_months & is_present[month]
        np.copyto(best_months, month, where=is_better)
        np.copyto(best_gains, gains, where=is_better)
    return best_months


def _get_preceding_year(matrix: FloatArray, months: IntArray) -> FloatArray:
    """Return the twelve rows of `matrix` before each subject's item of `months`, padded with NaN."""
    subject_count: int = matrix.shape[1]
    offsets = np.arange(-12, 0)[:, None]
    rows = months + offsets
    cell_indices = rows * subject_count + np.arange(subject_count)
    year: FloatArray = matrix.take(cell_indices, mode="clip")
    year[rows < 0] = np.nan
    return year


def _compute_weighted_sum(values: FloatArray, days: FloatArray) -> FloatArray:
    sums: FloatArray = np.einsum("ms,ms->s", values, days)
    return sums


def _compute_relative_drop(actual: FloatArray, expected: FloatArray, days: FloatArray) -> FloatArray:
    """Return 1 - `actual` / `expected`, each summed over the months with the weights `days`."""
    ratios = _compute_weighted_sum(actual, days) / _compute_weighted_sum(expected, days)
    return 1 - ratios


def _compute_region_scale(history: _ConsumptionHistory, change_points: IntArray) -> FloatArray:
    """Return the region level that is expected of each subject in each month.

    Nobody is expected to rise with the region beyond an earlier level, unless the unit changed.
    """
    levels = np.broadcast_to(history.region_level, history.daily_kwh.shape)
    is_before_change = change_points > _MONTH_INDICES
    is_present = np.isfinite(history.typical_daily_kwh / history.region_level)
    earlier_levels = levels * is_before_change * is_present
    max_levels = earlier_levels.max(0)
    has_scale_change = levels >= max_levels * _MIN_SCALE_CHANGE
    capped_levels = np.minimum(levels, max_levels)
    return np.where(has_scale_change, levels, capped_levels)


class _PostChangePeriod:
    """The months from each subject's change point on, with their baseline from the year before."""

    def __init__(self, history: _ConsumptionHistory, change_points: IntArray) -> None:
        self.daily_kwh = fill_missing_with_zero(history.daily_kwh)
        self.typical_daily_kwh = history.typical_daily_kwh
        self.covered_days: FloatArray = history.covered_days * (change_points <= _MONTH_INDICES)

        # The baseline year is taken at the region's first level; `region_scale` brings it to each month's.
        normalized_daily_kwh = history.typical_daily_kwh / history.region_level
        self.baseline_year = _get_preceding_year(normalized_daily_kwh, change_points)
        self.prior_baseline_year = _get_preceding_year(normalized_daily_kwh, change_points - 12)
        self.baseline_mean = compute_monthly_mean(self.baseline_year)
        self.peer_daily_kwh: FloatArray = history.peer_daily_kwh / history.region_level
        self.peer_baseline_year = _get_preceding_year(self.peer_daily_kwh, change_points)

        subject_count = len(change_points)
        row_offsets = _SAME_MONTH_INDICES[:, change_points] * subject_count
        self.same_month_indices: IntArray = row_offsets + np.arange(subject_count)
        paired_rates = self._clip_baseline_year().take(self.same_month_indices)
        is_unpaired = np.isnan(paired_rates)
        self.paired_days: FloatArray = self.covered_days * ~is_unpaired
        # In an unpaired month, the peers' season may lower the baseline, but never raise it.
        peer_ratios = self.peer_daily_kwh / compute_monthly_mean(self.peer_baseline_year)
        seasonal_factors = np.fmin(peer_ratios, 1)
        unpaired_means = is_unpaired * fill_missing_with_zero(self.baseline_mean)
        unpaired_rates = unpaired_means * seasonal_factors
        self.expected_daily_kwh: FloatArray = fill_missing_with_zero(paired_rates) + unpaired_rates

        self.region_scale: FloatArray = np.ones((HISTORY_MONTH_COUNT, 1))
        if (history.region_level != 1).any():
            self.region_scale = _compute_region_scale(history, change_points)
            self.expected_daily_kwh *= self.region_scale
        self.actual_kwh = _compute_weighted_sum(self.daily_kwh, self.covered_days)
        self.expected_kwh = _compute_weighted_sum(self.expected_daily_kwh, self.covered_days)

    def _clip_baseline_year(self) -> FloatArray:
        caps = _MAX_BASELINE_FACTOR * np.maximum(self.prior_baseline_year, self.baseline_mean)
        caps = np.fmin(caps, np.inf)  # a month that is unknown a year earlier has no cap
        return np.minimum(self.baseline_year, caps)

    def _compute_drop(self, days: FloatArray) -> FloatArray:
        """Return the drop over the last `len(days)` months, weighted by `days`."""
        rows = slice(-len(days), None)
        return _compute_relative_drop(self.daily_kwh[rows], self.expected_daily_kwh[rows], days)

    def compute_sustained_drop(self) -> FloatArray:
        """Return the smallest of the drops over all months, the plateau months and the paired months."""
        overall_sizes = 1 - self.actual_kwh / self.expected_kwh
        plateau_sizes = self._compute_drop(self.covered_days[-PLATEAU_MONTH_COUNT:])
        paired_sizes = np.nan_to_num(self._compute_drop(self.paired_days))
        has_pairs = np.count_nonzero(self.paired_days, axis=0) >= _MIN_PAIRED_MONTH_COUNT
        sizes: FloatArray = np.fmin(overall_sizes, plateau_sizes)
        smallest_sizes = np.minimum(sizes, paired_sizes)
        sizes = np.where(has_pairs, smallest_sizes, sizes)
        sizes = np.maximum(sizes, 0)
        sizes = np.where(self.expected_kwh > 0, sizes, 0)
        return np.where(self.covered_days.any(0), sizes, np.nan)

    def compute_trimmed_drop(self) -> FloatArray:
        """Return the drop without the lowest month, and without the next lowest if that month is short."""
        residuals = self.daily_kwh - self.expected_daily_kwh
        order = np.argsort(residuals, 0, kind="stable")
        sorted_days = np.take_along_axis(self.covered_days, order, 0)
        lower_days = sorted_days.cumsum(0) - sorted_days
        is_kept = lower_days >= _TRIMMED_DAYS
        kept_days = np.empty_like(sorted_days)
        np.put_along_axis(kept_days, order, sorted_days * is_kept, 0)
        sizes: FloatArray = np.nan_to_num(self._compute_drop(kept_days))
        return sizes.clip(0)

    def compute_peer_drop(self) -> FloatArray:
        """Return the drop of the peers' median against the same months of the baseline year."""
        peer_baseline = self.peer_baseline_year.take(self.same_month_indices)
        is_paired = np.isfinite(peer_baseline + self.peer_daily_kwh)
        days = self.covered_days * is_paired
        return _compute_relative_drop(
            fill_missing_with_zero(self.peer_daily_kwh), fill_missing_with_zero(peer_baseline), days
        )

    def estimate_noise(self) -> FloatArray:
        """Return the root mean square of the monthly noise before and after the change point, in kWh a day.

        Before it, noise is the deviation from the previous year or from the mean, whichever is less.
        """
        scaled_days = self.region_scale * self.covered_days
        mean_scale = scaled_days.sum(0) / self.covered_days.sum(0)
        yearly_differences = self.baseline_year - self.prior_baseline_year
        yearly_variance = compute_monthly_mean(yearly_differences**2) / 2
        yearly_std = np.sqrt(yearly_variance)
        baseline_std = np.fmin(compute_monthly_std(self.baseline_year), yearly_std)
        noise_before = baseline_std * mean_scale

        fitted_daily_kwh = self.expected_daily_kwh * self.actual_kwh / self.expected_kwh
        residuals = self.typical_daily_kwh - fitted_daily_kwh
        residuals = np.where(self.covered_days > 0, residuals, np.nan)
        noise_after = compute_monthly_std(residuals)

        noise: FloatArray = np.hypot(noise_before, noise_after) / np.sqrt(2)
        min_noise = self.baseline_mean * mean_scale * _MIN_RELATIVE_NOISE
        return np.maximum(noise, min_noise)
