"""Maps Spain's tariff periods P1 to P6 to peak, normal and cheap energy."""

from collections.abc import Mapping

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.ingestion.parsing.column_parser import SUM_DECIMALS, sum_present_values

_PERIODS = range(1, 7)
_PEAK_TO_NORMAL_HOURS = 9 / 7  # Of a working day.


def map_spanish_tariff_periods(energy_by_period: Mapping[int, FloatArray]) -> dict[str, FloatArray]:
    """Return the peak, normal and cheap energy of `energy_by_period`.

    Households have P1 (peak) to P3 (cheap). With six periods, P6 is cheap and the peak is seasonal.
    """
    if not energy_by_period:
        return {}
    total = sum_present_values(list(energy_by_period.values()))
    energy = np.nan_to_num([energy_by_period.get(period, np.zeros(len(total))) for period in _PERIODS])
    p1, p2, p3, *_, p6 = energy
    seasonal_rows = np.flatnonzero(energy[3:].any(axis=0))
    peak, cheap = p1.copy(), (p3 if max(energy_by_period) > 2 else p2).copy()
    if len(seasonal_rows):
        peak[seasonal_rows] = _compute_seasonal_peak(energy[:-1, seasonal_rows])
        cheap[seasonal_rows] = p6[seasonal_rows]
    components = {
        "kwh_peak": peak,
        "kwh_normal": np.round(total - peak - cheap, SUM_DECIMALS),
        "kwh_cheap": cheap,
    }
    return {name: np.where(np.isnan(total), np.nan, component) for name, component in components.items()}


def _compute_seasonal_peak(energy: FloatArray) -> FloatArray:
    """Return the peak energy of each column of `energy`, which has a row for each of P1 to P5.

    A season has two periods, the first of which is its peak. A bill that crosses seasons therefore has
    four, or three of which the second is one season's normal period and the other's peak.
    """
    order = np.argsort(energy == 0, axis=0, kind="stable")
    first, second, third, fourth, fifth = np.take_along_axis(energy, order, axis=0)
    peak: FloatArray = first + np.where(fifth != 0, fourth, third * (fourth != 0))
    rows = np.flatnonzero((first > 0) & (second > 0) & (third > 0) & ((fourth == 0) | (fifth != 0)))
    peak[rows] += _split_shared_period(first[rows], second[rows], third[rows])
    return peak


def _split_shared_period(first: FloatArray, shared: FloatArray, last: FloatArray) -> FloatArray:
    """Return the peak part of `shared`, assuming one ratio q of peak to normal energy in both seasons.

    Then shared = first / q + last * q. Of the two roots, that nearer to the ratio of the hours is taken.
    """
    root: FloatArray = np.sqrt(np.maximum(shared**2 - 4 * first * last, 0))
    high_ratio, low_ratio = (shared + root) / (2 * last), (shared - root) / (2 * last)
    is_high_nearer = high_ratio * low_ratio < _PEAK_TO_NORMAL_HOURS**2
    peak: FloatArray = last * np.where(is_high_nearer, high_ratio, low_ratio)
    return peak.round(SUM_DECIMALS)
