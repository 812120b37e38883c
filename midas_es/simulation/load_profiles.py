"""Defines the contracted power, consumption and seasonality of each activity."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.simulation.timeline import Timeline

# Above this power, a supply is read monthly, with time-of-use periods, reactive energy and demand.
LARGE_SUPPLY_THRESHOLD_KW = 15


@dataclass(frozen=True)
class LoadProfile:
    """The consumption model of one activity."""

    name: str
    customer_fraction: float  # of the customers whose story has the default activities
    contracted_kw_options: tuple[float, ...]  # contracted powers, equally likely
    daily_full_load_hours: float  # daily kWh for each contracted kW, in mild weather
    monthly_noise: float  # standard deviation of log consumption
    heating_sensitivity: float = 0  # relative increase of consumption in a typical January
    cooling_sensitivity: float = 0  # the same in a typical July
    monthly_activity_factors: tuple[float, ...] = (1,) * 12  # January to December
    off_peak_fraction: float = 0.3  # energy shares of two of the three time-of-use periods
    peak_fraction: float = 0.2

    def compute_seasonal_factors(self, timeline: Timeline) -> FloatArray:
        """Compute the consumption factor of each month of `timeline`, from weather and activity."""
        weather_factors = (
            1
            + self.heating_sensitivity * timeline.heating_factor
            + self.cooling_sensitivity * timeline.cooling_factor
        )
        return weather_factors * np.array(self.monthly_activity_factors, np.float64)[timeline.month_of_year]


_AUGUST_HOLIDAY_FACTORS = (1, 1, 1, 1, 1, 1, 1, 0.65, 1, 1, 1, 0.9)
_SCHOOL_TERM_FACTORS = (1, 1, 1, 0.85, 1, 0.75, 0.15, 0.1, 0.75, 1, 1, 0.8)
_TOURIST_SEASON_FACTORS = (0.06, 0.06, 0.1, 0.6, 0.85, 1, 1.2, 1.25, 1, 0.6, 0.08, 0.06)
_IRRIGATION_SEASON_FACTORS = (0, 0, 0.15, 0.5, 1, 1.6, 2, 1.9, 1.1, 0.35, 0, 0)

LOAD_PROFILES = (
    LoadProfile(
        "home",
        0.74,
        (3.45, 3.45, 4.6, 4.6, 5.75, 9.2),
        1.6,
        0.09,
        heating_sensitivity=0.35,
        cooling_sensitivity=0.25,
    ),
    LoadProfile(
        "shop", 0.07, (4.6, 5.75, 9.2, 13.85), 3, 0.07, heating_sensitivity=0.15, cooling_sensitivity=0.35
    ),
    LoadProfile(
        "bar", 0.04, (9.2, 10.39, 13.85), 5, 0.07, heating_sensitivity=0.05, cooling_sensitivity=0.35
    ),
    LoadProfile(
        "office",
        0.04,
        (5.75, 9.2, 13.85),
        2.4,
        0.07,
        heating_sensitivity=0.35,
        cooling_sensitivity=0.4,
        monthly_activity_factors=_AUGUST_HOLIDAY_FACTORS,
    ),
    LoadProfile("bakery", 0.015, (10.39, 13.85), 7, 0.05, cooling_sensitivity=0.08),
    LoadProfile(
        "workshop",
        0.03,
        (10.39, 13.85),
        2.5,
        0.12,
        heating_sensitivity=0.1,
        monthly_activity_factors=_AUGUST_HOLIDAY_FACTORS,
    ),
    LoadProfile(
        "restaurant",
        0.025,
        (17.3, 24.2, 31.2),
        5,
        0.07,
        heating_sensitivity=0.05,
        cooling_sensitivity=0.8,
        off_peak_fraction=0.2,
        peak_fraction=0.27,
    ),
    LoadProfile(
        "supermarket", 0.02, (31.2, 43.6, 60), 11, 0.04, cooling_sensitivity=0.3, off_peak_fraction=0.28
    ),
    LoadProfile(
        "factory",
        0.017,
        (50, 80, 120, 200),
        7,
        0.09,
        monthly_activity_factors=_AUGUST_HOLIDAY_FACTORS,
        off_peak_fraction=0.22,
        peak_fraction=0.17,
    ),
    LoadProfile("mill", 0.003, (450, 600), 12, 0.08, off_peak_fraction=0.33, peak_fraction=0.13),
    LoadProfile(
        "hotel",
        0,
        (31.2, 60, 100),
        7,
        0.07,
        cooling_sensitivity=0.35,
        monthly_activity_factors=_TOURIST_SEASON_FACTORS,
        peak_fraction=0.24,
    ),
    LoadProfile(
        "school",
        0,
        (24.2, 43.6),
        3,
        0.07,
        heating_sensitivity=0.5,
        monthly_activity_factors=_SCHOOL_TERM_FACTORS,
        off_peak_fraction=0.12,
    ),
    LoadProfile(
        "irrigation",
        0,
        (17.3, 31.2, 50),
        4,
        0.15,
        monthly_activity_factors=_IRRIGATION_SEASON_FACTORS,
        off_peak_fraction=0.6,
        peak_fraction=0.06,
    ),
    LoadProfile("antenna", 0, (3.45, 5.75), 11, 0.004),
    LoadProfile("stair_lights", 0, (1.15, 2.3), 1.5, 0.012),
)

RESIDENTIAL_ACTIVITIES = ("home",)
SMALL_SUPPLY_ACTIVITIES = tuple(
    profile.name
    for profile in LOAD_PROFILES
    if profile.customer_fraction and max(profile.contracted_kw_options) <= LARGE_SUPPLY_THRESHOLD_KW
)
LARGE_SUPPLY_ACTIVITIES = ("restaurant", "supermarket", "factory")
DEFAULT_ACTIVITIES = tuple(profile.name for profile in LOAD_PROFILES if profile.customer_fraction)
