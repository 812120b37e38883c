"""Detectors of the level of consumption in the last 24 months."""

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.common.messages import Message
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import (
    ANALYSIS_MONTH_COUNT,
    compute_monthly_std,
    fill_missing_with_zero,
)
from midas_es.miners.facts.registry import detector


def get_recent_daily_kwh(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the last 24 rows of the monthly matrix of `energy`, all NaN if the bills lack that column."""
    if matrix := facts.get_monthly_matrix(energy):
        return matrix.daily_kwh[-ANALYSIS_MONTH_COUNT:]
    missing_months = np.full((ANALYSIS_MONTH_COUNT, 1), np.nan)
    return np.broadcast_to(missing_months, (ANALYSIS_MONTH_COUNT, len(facts.days)))


def _compute_monthly_kwh(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the `energy` of the last 24 months. A partly covered month is scaled to its full length."""
    month_lengths = facts.monthly_resampler.month_lengths[-ANALYSIS_MONTH_COUNT:]
    return get_recent_daily_kwh(facts, energy) * month_lengths


def _reduce_monthly_kwh(facts: PointInTimeFacts, energy: str, ufunc: np.ufunc) -> FloatArray:
    if not facts.get_monthly_matrix(energy):
        return np.array(np.nan)
    reduced: FloatArray = ufunc.reduce(_compute_monthly_kwh(facts, energy))
    return reduced


@detector(
    Message("detector.mean-daily-kwh", "Average daily use in the last 24 months."),
    "kWh a day",
    has_read_variant=True,
    has_zone_variants=True,
)
def mean_daily_kwh(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Average the monthly rates of `energy`, weighted by the days covered."""
    if not (matrix := facts.get_monthly_matrix(energy)):
        return np.array(np.nan)
    covered_days = matrix.covered_days[-ANALYSIS_MONTH_COUNT:]
    covered_kwh = fill_missing_with_zero(matrix.daily_kwh[-ANALYSIS_MONTH_COUNT:]) * covered_days
    means: FloatArray = covered_kwh.sum(0) / covered_days.sum(0)
    return means


@detector(
    Message("detector.hours-at-max-power", "Average daily kWh for each contracted kW."),
    "hours a day",
    has_read_variant=True,
    has_zone_variants=True,
    required_columns=("contracted_kw",),
)
def hours_at_max_power(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Divide the mean daily `energy` by `contracted_kw`."""
    hours = mean_daily_kwh(facts, energy) / facts.get_numeric_fact("contracted_kw")
    return np.asarray(hours)


@detector(
    Message("detector.max-kwh", "Energy in the highest of the last 24 months."),
    "kWh",
    has_read_variant=True,
    has_zone_variants=True,
)
def max_kwh(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the maximum monthly `energy`."""
    return _reduce_monthly_kwh(facts, energy, np.fmax)


@detector(
    Message("detector.min-kwh", "Energy in the lowest of the last 24 months."),
    "kWh",
    has_read_variant=True,
    has_zone_variants=True,
)
def min_kwh(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the minimum monthly `energy`."""
    return _reduce_monthly_kwh(facts, energy, np.fmin)


@detector(
    Message("detector.kwh-std", "Standard deviation of the energy of the last 24 months."),
    "kWh",
    has_read_variant=True,
)
def kwh_std(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the sample standard deviation of the monthly `energy`."""
    return compute_monthly_std(_compute_monthly_kwh(facts, energy))
