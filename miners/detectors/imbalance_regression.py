"""Regresses one transformer's imbalance, fed less metered, on the curves of its customers.

A meter that records the share s of its load has the coefficient 1/s - 1. The other regressors absorb
unmetered lighting, weather, technical loss and what remains of a clock offset.
"""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.dates import DAYS_PER_WEEK, HOURS_PER_DAY

_MIN_CUSTOMER_COUNT = 3  # With fewer, a wrong meter cannot be told from a wrong transformer ratio.
_MIN_ROWS_PER_PARAMETER = 3
_MIN_DAY_COUNT = 21
_MIN_CHANGE_ERRORS = 3  # standard errors by which a factor must differ in the second half of the window
_MIN_COVERAGE = 0.5  # the share of the rows that a customer must have measured
_MAX_IMPUTED_SHARE = 0.2  # of a row's load
_MIN_EXPLAINED_SHARE = 0.7  # of the transformer's variance around its daily routine
_MAX_VARIANCE_INFLATION = 20  # The other customers then explain 95% of a customer's variance.
_COMMON_FACTOR_RANGE = (0.5, 1.6)  # the energy fed for a kWh on a typical meter
_MAX_HOURLY_LAG, _MAX_DAILY_LAG = 12, 1
_MAX_AUTOCORRELATION = 0.95
_MAX_LEVERAGE = 0.99
_RIDGE = 1e-9
_MIN_STANDARD_DEVIATION = 1e-6
_WEEKS_PER_YEAR = 52


@dataclass(frozen=True)
class MeterFactors:
    """The energy that each customer takes for a kWh on its meter, and its standard error. NaN if unknown."""

    factors: FloatArray
    errors: FloatArray


def _shift_series(values: FloatArray, lag: int) -> FloatArray:
    """Return `values` delayed by `lag` rows, padded with NaN."""
    padded = np.pad(values, abs(lag), constant_values=np.nan)
    return padded[abs(lag) - lag :][: len(values)]


def _align_clock(fed: FloatArray, metered: FloatArray, period: int) -> FloatArray:
    """Shift `fed` to the clock of `metered`. With `period` hours a day, a day may be one more hour off."""
    metered_changes = np.diff(metered, prepend=np.nan)

    def score_lag(lag: int) -> FloatArray:
        products = np.diff(_shift_series(fed, lag), prepend=np.nan) * metered_changes
        return np.asarray(np.nansum(products.reshape(-1, period), 1))

    max_lag = _MAX_HOURLY_LAG if period == HOURS_PER_DAY else _MAX_DAILY_LAG
    best_lag = max(sorted(range(-max_lag, max_lag + 1), key=abs), key=lambda lag: score_lag(lag).sum())
    if period != HOURS_PER_DAY:
        return _shift_series(fed, best_lag)
    # One of the two clocks may not follow summer time.
    lags = best_lag, best_lag - 1, best_lag + 1
    choices = np.argmax([score_lag(lag) for lag in lags], 0).repeat(period)
    return np.asarray(choices.choose([_shift_series(fed, lag) for lag in lags]))


def _impute_gaps(loads: FloatArray, period: int) -> FloatArray:
    """Fill the NaN in the time by customer matrix `loads` with the mean at the same point of `period`."""
    cycles = loads.reshape(-1, period, loads.shape[1])
    means = np.nansum(cycles, 0) / np.maximum(np.isfinite(cycles).sum(0), 1)
    return np.where(np.isnan(cycles), means, cycles).reshape(loads.shape)


def _build_controls(metered: FloatArray, period: int) -> FloatArray:
    """Return the regressors that are no customer's load, given the total `metered` and rows per `period`."""
    cycles, phases = np.divmod(np.arange(len(metered)), period)
    centered = (metered - metered.mean()) / metered.std()
    columns = [np.eye(period)[phases], centered[:, None] ** 2]
    if period == HOURS_PER_DAY:
        neighbors = np.nan_to_num([_shift_series(centered, lag) for lag in (-1, 1)]).T
        return np.hstack([*columns, neighbors, np.eye(cycles[-1] + 1)[cycles]])
    # Lighting follows the length of the night.
    angles = 2 * np.pi * cycles[:, None] / _WEEKS_PER_YEAR
    return np.hstack([*columns, np.sin(angles), np.cos(angles)])


def _remove_controls(values: FloatArray, controls: FloatArray) -> FloatArray:
    coefficients = np.linalg.lstsq(controls.T @ controls, controls.T @ values, _RIDGE)[0]
    return np.asarray(values - controls @ coefficients)


@dataclass(frozen=True)
class _LeastSquaresFit:
    """A fit whose `loads` have the controls removed, and whose `inverse_gram` is that of those loads."""

    coefficients: FloatArray
    residuals: FloatArray
    loads: FloatArray
    inverse_gram: FloatArray

    def compute_standard_errors(self, clusters: IntArray, row_share: float) -> FloatArray:
        """Return the largest of the classical and leave-one-out errors, and those by the rows' `clusters`.

        `row_share` is the share of the rows that the parameters leave as degrees of freedom.
        """
        classical = self.inverse_gram.diagonal() * (self.residuals**2).mean() / row_share
        influence = self.loads @ self.inverse_gram
        scores = influence * self.residuals[:, None]
        leverages = np.minimum((self.loads * influence).sum(1, keepdims=True), _MAX_LEVERAGE)
        leave_one_out = ((scores / (1 - leverages)) ** 2).sum(0)
        cluster_scores = np.add.reduceat(scores, np.unique(clusters, return_index=True)[1])
        clustered = (cluster_scores**2).sum(0) / row_share
        return np.asarray(np.sqrt(np.maximum.reduce([classical, leave_one_out, clustered])))

    def mark_distinct_loads(self) -> BoolArray:
        """Mark the loads that vary in a way of their own, so that no other can stand in for them."""
        variance_inflation = self.inverse_gram.diagonal() * (self.loads**2).sum(0)
        return np.asarray(
            (variance_inflation <= _MAX_VARIANCE_INFLATION) & (self.loads.std(0) > _MIN_STANDARD_DEVIATION)
        )


def _fit_least_squares(target: FloatArray, loads: FloatArray, controls: FloatArray) -> _LeastSquaresFit:
    adjusted = _remove_controls(np.column_stack([target, loads]), controls)
    target, loads = adjusted[:, 0], adjusted[:, 1:]
    gram = loads.T @ loads
    inverse_gram = np.linalg.inv(gram + np.diag(_RIDGE * (gram.diagonal() + 1)))
    coefficients = inverse_gram @ (loads.T @ target)
    return _LeastSquaresFit(coefficients, target - loads @ coefficients, loads, inverse_gram)


def fit_meter_factors(fed: FloatArray, loads: FloatArray, is_hourly: bool) -> MeterFactors | None:
    """Fit the time by customer matrix `loads` to the transformer's `fed`. Return None if the fit is poor.

    Rows are the hours of whole days if `is_hourly`, and else the days of whole weeks. A gap is NaN.
    """
    period, rows_per_day = (HOURS_PER_DAY, HOURS_PER_DAY) if is_hourly else (DAYS_PER_WEEK, 1)
    is_measured, loads = np.isfinite(loads), _impute_gaps(loads, period)
    is_varying = loads.std(0) > _MIN_STANDARD_DEVIATION
    metered, magnitudes = loads.sum(1), np.abs(loads)
    if is_varying.sum() < _MIN_CUSTOMER_COUNT or metered.std() < _MIN_STANDARD_DEVIATION:
        return None
    is_usable: BoolArray = (magnitudes * ~is_measured).sum(1) <= _MAX_IMPUTED_SHARE * magnitudes.sum(1)
    # A transformer at zero is an outage or a lost connection.
    fed = _align_clock(np.where(fed == 0, np.nan, fed), np.where(is_usable, metered, np.nan), period)
    rows = np.flatnonzero(is_usable & np.isfinite(fed))
    controls = _build_controls(metered, period)[rows]
    parameter_count = is_varying.sum() + controls.any(0).sum()
    if len(rows) < max(_MIN_ROWS_PER_PARAMETER * parameter_count, _MIN_DAY_COUNT * rows_per_day):
        return None
    imbalance, regressors = (fed - metered)[rows], loads[rows][:, is_varying]

    # Loads that are on the transformer but not in the data leave autocorrelated residuals.
    residuals = _fit_least_squares(imbalance, regressors, controls).residuals
    autocorrelation = residuals[1:] @ residuals[:-1] / (residuals @ residuals + _RIDGE)
    weights = np.clip(autocorrelation, 0, _MAX_AUTOCORRELATION) * (np.diff(rows, prepend=-2) == 1)
    # A meter's error is a share of its reading, so the rows with an unusually high load count less.
    total_loads = magnitudes.sum(1)[rows]
    scales = np.maximum(total_loads / total_loads.mean(), 1)

    def whiten_series(values: FloatArray) -> FloatArray:
        return np.asarray(((values.T - weights * np.roll(values, 1, 0).T) / scales).T)

    controls, regressors = whiten_series(controls), whiten_series(regressors)
    fit = _fit_least_squares(whiten_series(imbalance), regressors, controls)
    row_share = 1 - parameter_count / len(rows)
    fed_variance = _remove_controls(whiten_series(fed[rows]), controls).var()
    if fit.residuals.var() / row_share > (1 - _MIN_EXPLAINED_SHARE) * fed_variance:
        return None
    factors, errors = 1 + fit.coefficients, fit.compute_standard_errors(rows // period, row_share)
    is_known = fit.mark_distinct_loads() & (is_measured[rows][:, is_varying].mean(0) >= _MIN_COVERAGE)
    # The linear part of the technical loss, and any error of the transformer's ratio, affect every meter.
    reference_factors = factors[is_known & (factors > _COMMON_FACTOR_RANGE[0])]
    if len(reference_factors) < _MIN_CUSTOMER_COUNT:
        return None
    common_factor = np.quantile(reference_factors, 0.5, method="lower")
    if common_factor > _COMMON_FACTOR_RANGE[1]:
        return None
    fields = np.full((2, loads.shape[1]), np.nan)
    fields[:, is_varying] = np.where(is_known, [factors, errors], np.nan) / common_factor
    return MeterFactors(*fields)


def fit_current_factors(
    fed: FloatArray, loads: FloatArray, is_hourly: bool
) -> tuple[MeterFactors, BoolArray] | None:
    """Fit as `fit_meter_factors` does to `fed`, `loads` and `is_hourly`, and mark the factors that changed.

    A meter that was tampered with or repaired within the rows gets the factor of their second half.
    """
    half = len(fed) // 2
    whole, recent = (fit_meter_factors(fed[start:], loads[start:], is_hourly) for start in (0, half))
    if whole is None or recent is None:
        fit = whole or recent
        return None if fit is None else (fit, np.full(loads.shape[1], whole is None))
    has_changed = np.abs(recent.factors - whole.factors) > _MIN_CHANGE_ERRORS * recent.errors
    factors = np.where(has_changed, recent.factors, whole.factors)
    return MeterFactors(factors, np.where(has_changed, recent.errors, whole.errors)), has_changed
