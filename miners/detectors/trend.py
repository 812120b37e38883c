"""Detectors of the shape of the last 24 months: streaks, trend and seasonality."""

from typing import NamedTuple

import numpy as np

from midas_es.common.arrays import Array, FloatArray, Segments
from midas_es.common.messages import Message
from midas_es.engine.evaluation.dates import DAYS_PER_MONTH
from midas_es.engine.evaluation.values import round_finite
from midas_es.miners.detectors.consumption import get_recent_daily_kwh
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import (
    ANALYSIS_MONTH_COUNT,
    compute_monthly_mean,
    count_present_months,
    fill_missing_with_zero,
)
from midas_es.miners.facts.registry import detector

_EQUALITY_TOLERANCE = 5e-10
_MOVING_AVERAGE_MONTH_COUNT = 6
_WINDOW_MONTH_COUNT = ANALYSIS_MONTH_COUNT // 2
_MIN_TREND_MONTH_COUNT = 3
_MIN_SEASON_PAIR_COUNT = 6
_MIN_SEASON_DEPTH_COUNT = 4  # calendar months that can be compared across two years


class _LineFit(NamedTuple):
    """Pearson's r and the least-squares slope, for each subject."""

    correlation: FloatArray
    slope: FloatArray


def _compute_moving_average(daily_kwh: FloatArray) -> FloatArray:
    """Return the trailing mean of `daily_kwh` in each month, ignoring NaN."""
    rates, is_present = fill_missing_with_zero(daily_kwh), daily_kwh == daily_kwh
    means = []
    for stop in range(1, len(daily_kwh) + 1):
        window = slice(max(0, stop - _MOVING_AVERAGE_MONTH_COUNT), stop)
        totals, counts = rates[window].sum(0), is_present[window].sum(0, np.int8)
        means.append(totals / counts)
    return np.array(means)


def _fit_line(x: Array, y: Array, min_pair_count: int) -> _LineFit:
    """Regress `y` on `x`, over the months in which both are known.

    The results are NaN with fewer than `min_pair_count` such months. r is 0 if `x` or `y` is constant.
    """
    paired_x, paired_y = x + y * 0, y + x * 0  # NaN where either is NaN
    centered_x = paired_x - compute_monthly_mean(paired_x)
    centered_y = paired_y - compute_monthly_mean(paired_y)
    covariance = compute_monthly_mean(centered_x * centered_y)
    x_variance = compute_monthly_mean(centered_x * centered_x)
    y_variance = compute_monthly_mean(centered_y * centered_y)
    x_std, y_std = np.sqrt(x_variance), np.sqrt(y_variance)
    min_std = round_finite(np.minimum(x_std, y_std))
    correlation = covariance / (x_std * y_std)
    correlation = np.where(min_std > 0, correlation, 0)
    slope = covariance / x_variance
    has_enough_pairs = count_present_months(centered_y) >= min_pair_count
    return _LineFit(
        np.where(has_enough_pairs, correlation, np.nan), np.where(has_enough_pairs, slope, np.nan)
    )


def _fit_trend(facts: PointInTimeFacts, energy: str, start: int, stop: int) -> _LineFit:
    """Fit `energy` in the recent months from index `start` up to `stop`. The slope is in kWh a month."""
    daily_kwh = get_recent_daily_kwh(facts, energy)[start:stop]
    months = np.arange(start, stop)[:, None]
    fit = _fit_line(months, daily_kwh, _MIN_TREND_MONTH_COUNT)
    return _LineFit(fit.correlation, fit.slope * DAYS_PER_MONTH)


@detector(
    Message(
        "detector.streak",
        "Length of the runs above or below the six-month moving average: sqrt(sum of n²) / runs.",
    ),
    has_read_variant=True,
)
def streak(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Measure the runs of `energy`. A month that is missing or on the average is skipped."""
    daily_kwh = get_recent_daily_kwh(facts, energy)
    residuals = daily_kwh - _compute_moving_average(daily_kwh)
    is_above, is_below = residuals > _EQUALITY_TOLERANCE, residuals < -_EQUALITY_TOLERANCE
    sign_matrix: Array = is_above.view(np.int8) - is_below.view(np.int8)
    has_sign = sign_matrix.T != 0
    signs, subject_months = sign_matrix.T[has_sign], Segments(has_sign.sum(1))
    starts_run = np.diff(signs, prepend=0) != 0
    starts_run[subject_months.starts[subject_months.is_nonempty]] = True
    subject_runs = Segments(subject_months.count_true_values(starts_run))
    run_starts = np.flatnonzero(starts_run)
    run_lengths = np.diff(run_starts, append=len(signs))
    squared_sums = subject_runs.reduce_values(np.add, run_lengths**2)
    streaks: FloatArray = np.sqrt(squared_sums) / subject_runs.counts
    return streaks


@detector(
    Message("detector.trend", "Pearson's r of daily use against time: -1 is a steady decline, 0 no trend."),
    has_read_variant=True,
)
def trend(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Correlate `energy` with time over both windows."""
    return facts.get_cached(_fit_trend, energy, 0, ANALYSIS_MONTH_COUNT).correlation


@detector(
    Message(
        "detector.trend-slope",
        "How much a month's energy changes from one month to the next, on the fitted line.",
    ),
    "kWh",
    has_read_variant=True,
)
def trend_slope(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the slope of `energy` over both windows."""
    return facts.get_cached(_fit_trend, energy, 0, ANALYSIS_MONTH_COUNT).slope


@detector(
    Message("detector.trend-first-window", "The same as trend, in the first 12 of the last 24 months."),
    has_read_variant=True,
)
def trend_first_window(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Correlate `energy` with time over the first window."""
    return facts.get_cached(_fit_trend, energy, 0, _WINDOW_MONTH_COUNT).correlation


@detector(
    Message("detector.trend-second-window", "The same as trend, in the last 12 months."),
    has_read_variant=True,
)
def trend_second_window(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Correlate `energy` with time over the second window."""
    return facts.get_cached(_fit_trend, energy, _WINDOW_MONTH_COUNT, ANALYSIS_MONTH_COUNT).correlation


@detector(
    Message(
        "detector.trend-slope-first-window", "The same as trend_slope, in the first 12 of the last 24 months."
    ),
    "kWh",
    has_read_variant=True,
)
def trend_slope_first_window(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the slope of `energy` over the first window."""
    return facts.get_cached(_fit_trend, energy, 0, _WINDOW_MONTH_COUNT).slope


@detector(
    Message("detector.trend-slope-second-window", "The same as trend_slope, in the last 12 months."),
    "kWh",
    has_read_variant=True,
)
def trend_slope_second_window(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the slope of `energy` over the second window."""
    return facts.get_cached(_fit_trend, energy, _WINDOW_MONTH_COUNT, ANALYSIS_MONTH_COUNT).slope


@detector(
    Message(
        "detector.season-match",
        "Pearson's r between the last 12 months and the same months a year before: 1 is the same shape, "
        "0 no relation. It takes 6 pairs of months.",
    ),
    has_read_variant=True,
)
def season_match(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Correlate the last year of `energy` with the year before."""
    daily_kwh = get_recent_daily_kwh(facts, energy)
    return _fit_line(daily_kwh[-24:-12], daily_kwh[-12:], _MIN_SEASON_PAIR_COUNT).correlation


def _compute_season_depth(rates: FloatArray, month: int) -> FloatArray:
    """Return how far `rates` lie below the high season, both in row `month` and a year later."""
    low_rates = np.maximum(rates[month], rates[month + 12])
    max_between = np.fmax.reduce(rates[month + 1 : month + 12])
    # The high season must occur twice too, or one large bill would count as one.
    max_before = np.fmax.reduce(rates[: month + 1])
    max_after = np.fmax.reduce(rates[month + 12 :])
    max_outside = np.fmax(max_before, max_after)
    high_rates = np.minimum(max_between, max_outside)
    depths = 1 - low_rates / high_rates
    zero_or_missing = low_rates * 0
    return np.asarray(np.where(high_rates > 0, depths, zero_or_missing))


@detector(
    Message(
        "detector.seasonality",
        "Depth of a low season that came in both of the last two years, with a recovery between.",
    ),
    "share",
    has_read_variant=True,
)
def seasonality(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the largest season depth of `energy` over the calendar months."""
    daily_kwh = get_recent_daily_kwh(facts, energy)
    two_month_sums = daily_kwh[1:] + daily_kwh[:-1]  # a season lasts at least two months
    rates = two_month_sums / 2
    depths = np.array([_compute_season_depth(rates, month) for month in range(len(rates) - 12)])
    depth_counts = np.isfinite(depths).sum(0)
    max_depths = np.fmax.reduce(depths)
    max_depths = np.maximum(max_depths, 0)
    return np.where(depth_counts >= _MIN_SEASON_DEPTH_COUNT, max_depths, np.nan)
