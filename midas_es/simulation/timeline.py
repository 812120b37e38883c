"""Generates the simulated months and the weather that the whole region shares."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import FloatArray, IntArray

LAST_MONTH = np.datetime64("2025-12")
WARMUP_MONTH_COUNT = 5  # months before the period, in which its first bills begin

_YEARLY_WEATHER_SIGMA = 0.12  # of lognormal noise
_MONTHLY_WEATHER_SIGMA = 0.1
_MONTHLY_HEATING_FACTORS = np.array([1, 0.85, 0.5, 0.2, 0, 0, 0, 0, 0, 0.1, 0.5, 0.9])
_MONTHLY_COOLING_FACTORS = np.array([0, 0, 0, 0, 0.15, 0.6, 1, 0.95, 0.5, 0.1, 0, 0])


@dataclass(frozen=True)
class Timeline:
    """The simulated months. Each array has one item per month; days count from 1970-01-01, as in Arrow."""

    first_day: IntArray
    day_counts: IntArray
    month_of_year: IntArray  # 0 is January
    heating_factor: FloatArray  # 1 is a typical January
    cooling_factor: FloatArray  # 1 is a typical July

    def __len__(self) -> int:
        return len(self.day_counts)

    @property
    def last_day(self) -> IntArray:
        """The day number of each month's last day."""
        return self.first_day + self.day_counts - 1


def generate_timeline(period_month_count: int, rng: np.random.Generator) -> Timeline:
    """Generate the warm-up months and `period_month_count` more, with weather drawn from `rng`."""
    month_count = period_month_count + WARMUP_MONTH_COUNT
    month_boundaries = LAST_MONTH + np.arange(1 - month_count, 2).astype("m8[M]")
    first_days = month_boundaries.astype("datetime64[D]").astype(np.int64)
    year, month_of_year = np.divmod(month_boundaries[:-1].astype(np.int64), 12)

    def draw_weather_factors(typical_factors: FloatArray) -> FloatArray:
        yearly_factors = rng.lognormal(0, _YEARLY_WEATHER_SIGMA, year[-1] - year[0] + 1)
        factors: FloatArray = (
            rng.lognormal(0, _MONTHLY_WEATHER_SIGMA, month_count)
            * typical_factors[month_of_year]
            * yearly_factors[year - year[0]]
        )
        return factors

    return Timeline(
        first_days[:-1],
        np.diff(first_days),
        month_of_year,
        draw_weather_factors(_MONTHLY_HEATING_FACTORS),
        draw_weather_factors(_MONTHLY_COOLING_FACTORS),
    )
