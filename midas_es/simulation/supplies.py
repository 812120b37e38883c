"""Generates loss-free monthly supplies, and defines the operations that stories apply to them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.simulation.inspection_notes import InspectionFinding
from midas_es.simulation.load_profiles import LARGE_SUPPLY_THRESHOLD_KW, LOAD_PROFILES, RESIDENTIAL_ACTIVITIES
from midas_es.simulation.timeline import WARMUP_MONTH_COUNT, Timeline

NEVER_MONTH = 10_000  # the month of an event that does not occur: later than any other

_FULL_STORY_MONTH_COUNT = 24  # shorter periods compress the stories
_POWER_OPTION_COUNT = 12  # a common multiple of the lengths of `contracted_kw_options`
_LARGE_LOAD_SIGMA, _SMALL_LOAD_SIGMA = 0.18, 0.3  # lognormal spread of full-load hours between customers
_MAX_FULL_LOAD_HOURS = 14
_SEASONAL_EXPONENT_RANGE = (0.75, 1.2)
_DRIFT_SCALE_MONTHS = 36  # over this time, the drift is as large as the monthly noise
_MAX_DRIFT_MONTHS = 48
_BILLING_CYCLE_MONTHS = (1, 2, 4)  # must be powers of two
_BILLING_CYCLE_PROBABILITIES = (0.3, 0.6, 0.1)
_MISSED_READING_PROBABILITY = 0.05
_GAS_PROBABILITY = 0.08  # of a home
_DEFAULT_REGISTER_MODULUS = 10**8


@dataclass(frozen=True)
class Supplies:
    """The simulated state of a group of customers.

    Each array has one row per customer, and either one column per month or a single column, so all of them
    broadcast together. A slice shares its arrays with the original, and stories modify them in place.
    """

    timeline: Timeline
    rng: np.random.Generator
    # A column per month.
    consumed_kwh: FloatArray  # drawn from the network
    gas_kwh: FloatArray
    metered_fraction: FloatArray  # the share of the consumption that the meter registers
    billed_fraction: FloatArray  # the share of the metered energy that is billed
    reading_day: IntArray  # day of the month on which a bill closes, or 0
    is_estimated: BoolArray
    is_exported: BoolArray  # the bill that closes in this month is in the file
    visit_findings: NDArray[np.int8]  # an InspectionFinding, or 0
    # One column.
    activity_index: IntArray
    contracted_kw: FloatArray
    initial_contracted_kw: FloatArray
    billing_cycle_months: IntArray  # months between readings
    has_solar: BoolArray
    has_gas: BoolArray
    estimate_bias: FloatArray
    register_modulus: IntArray  # the index wraps on reaching this
    index_step: IntArray  # readings are rounded to this
    is_off_peak_fully_metered: BoolArray  # these three registers ignore `metered_fraction`
    is_kvarh_fully_metered: BoolArray
    is_demand_fully_metered: BoolArray
    has_index_gaps: BoolArray  # unbilled energy is a gap between the indexes of consecutive bills
    # One column, with the month of the event, or NEVER_MONTH.
    onset_month: IntArray
    meter_change_month: IntArray
    rollover_month: IntArray
    reissue_month: IntArray
    kw_change_month: IntArray
    contract_start_month: IntArray
    contract_end_month: IntArray
    holder_change_month: IntArray

    def __len__(self) -> int:
        return len(self.consumed_kwh)

    def __getitem__(self, rows: slice | IntArray) -> Self:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: array[rows] for name, array in arrays.items()})  # type: ignore[arg-type]

    @property
    def month_indices(self) -> IntArray:
        """The index of each month in the timeline."""
        return np.arange(len(self.timeline))

    def draw_uniform(self, low: float, high: float) -> FloatArray:
        """Draw one uniform value from `low` to `high` per customer."""
        return self.rng.uniform(low, high, (len(self), 1))

    def draw_bernoulli(self, probability: float) -> BoolArray:
        """Draw one Boolean per customer that is true with `probability`."""
        return self.draw_uniform(0, 1) < probability

    def draw_monthly_uniform(self, low: float, high: float) -> FloatArray:
        """Draw one uniform value from `low` to `high` per customer and month."""
        return self.rng.uniform(low, high, self.consumed_kwh.shape)

    def draw_past_month(self, min_months_ago: int, max_months_ago: int, min_bill_count: int = 0) -> IntArray:
        """Draw a month per customer, `min_months_ago` to `max_months_ago` before the end of the timeline.

        The month is also at least `min_bill_count` bills before the end. If the period is shorter than two
        years, the distance is scaled down in proportion.
        """
        period_month_count = len(self.timeline) - WARMUP_MONTH_COUNT
        months_ago = np.maximum(
            self.rng.integers(min_months_ago, max_months_ago + 1, (len(self), 1)),
            min_bill_count * self.billing_cycle_months + 1,
        )
        month: IntArray = len(self.timeline) - np.clip(
            months_ago * min(period_month_count, _FULL_STORY_MONTH_COUNT) // _FULL_STORY_MONTH_COUNT,
            1,
            period_month_count - 1,
        )
        return month

    def draw_recent_month(self) -> IntArray:
        """Draw a month per customer that precedes three bills and leaves a history to compare with."""
        return self.draw_past_month(6, 12, min_bill_count=3)

    def begin_loss(self, month: IntArray | int | None = None) -> BoolArray:
        """Set the onset to `month` (default: a recent one), and return the mask of months from then on."""
        self.onset_month[:] = self.draw_recent_month() if month is None else month
        return self.month_indices >= self.onset_month

    def register(self, fraction: FloatArray | float, month_mask: BoolArray) -> None:
        """Make the meter register `fraction` of the consumption in the months of `month_mask`."""
        np.copyto(self.metered_fraction, fraction, where=month_mask)

    def set_billed_fraction(self, fraction: FloatArray | float, month_mask: BoolArray) -> None:
        """Bill `fraction` of the metered energy in the months of `month_mask`."""
        np.copyto(self.billed_fraction, fraction, where=month_mask)

    def scale_consumption(self, factor: FloatArray | float, month_mask: BoolArray) -> None:
        """Multiply the true electricity and gas consumption by `factor` in the months of `month_mask`."""
        for monthly_kwh in (self.consumed_kwh, self.gas_kwh):
            np.multiply(monthly_kwh, factor, out=monthly_kwh, where=month_mask)

    def add_reading_before_month(self, month: IntArray) -> None:
        """Add an actual reading on the day before `month` starts, which shortens one bill."""
        is_previous_month = self.month_indices == month - 1
        np.copyto(self.reading_day, self.timeline.day_counts, where=is_previous_month)
        self.is_estimated[is_previous_month] = False

    def replace_meter(self, month: IntArray) -> None:
        """Replace the meter at the start of `month`."""
        self.meter_change_month[:] = month
        self.add_reading_before_month(month)

    def start_contract(self, month: IntArray) -> None:
        """Start the contract in `month`, with no consumption or bills before it."""
        self.contract_start_month[:] = month
        self.scale_consumption(0, self.month_indices < month)
        self.is_exported[self.month_indices < month] = False
        self.is_estimated[:] = False
        self.add_reading_before_month(month)

    def add_visit(
        self, month: IntArray, finding: InspectionFinding, customer_mask: BoolArray | bool = True
    ) -> None:
        """Record a visit with `finding` in `month`, or in the last month if that is earlier.

        Only the customers in `customer_mask` are visited.
        """
        self.visit_findings[
            (self.month_indices == np.minimum(month, self.month_indices[-1])) & customer_mask
        ] = finding


def generate_baseline_supplies(
    activity_index: IntArray, timeline: Timeline, rng: np.random.Generator
) -> Supplies:
    """Generate a loss-free supply over `timeline` for each item of `activity_index` in `LOAD_PROFILES`."""
    customer_count, month_indices = len(activity_index), np.arange(len(timeline))
    column_shape, matrix_shape = (customer_count, 1), (customer_count, len(timeline))

    power_options = np.array(
        [np.resize(profile.contracted_kw_options, _POWER_OPTION_COUNT) for profile in LOAD_PROFILES]
    )
    contracted_kw = power_options[
        activity_index, rng.integers(_POWER_OPTION_COUNT, size=customer_count), None
    ]
    is_large = contracted_kw > LARGE_SUPPLY_THRESHOLD_KW
    typical_hours = np.array([profile.daily_full_load_hours for profile in LOAD_PROFILES])[
        activity_index, None
    ]
    load_sigma = np.where(is_large, _LARGE_LOAD_SIGMA, _SMALL_LOAD_SIGMA)
    full_load_hours = np.minimum(typical_hours * rng.lognormal(0, load_sigma), _MAX_FULL_LOAD_HOURS)
    seasonal_factors = np.array([profile.compute_seasonal_factors(timeline) for profile in LOAD_PROFILES])[
        activity_index
    ]
    noise = np.array([profile.monthly_noise for profile in LOAD_PROFILES])[activity_index, None]
    # The seasonal amplitude varies between customers, and consumption drifts over the years.
    seasonal_factors **= rng.uniform(*_SEASONAL_EXPONENT_RANGE, column_shape)
    drift = rng.normal(0, noise / _DRIFT_SCALE_MONTHS) * (month_indices - month_indices[-1]).clip(
        -_MAX_DRIFT_MONTHS
    )
    consumed_kwh = (
        contracted_kw
        * full_load_hours
        * timeline.day_counts
        * seasonal_factors
        * np.exp(drift + noise * rng.standard_normal(matrix_shape))
    )

    cycle_months = np.where(
        is_large, 1, rng.choice(_BILLING_CYCLE_MONTHS, column_shape, p=_BILLING_CYCLE_PROBABILITIES)
    )
    reading_day = np.where(
        is_large, timeline.day_counts, rng.integers(3, 27, column_shape) + rng.integers(-2, 3, matrix_shape)
    )
    is_reading_due = (month_indices + rng.integers(4, size=column_shape)) & (
        cycle_months - 1
    ) == 0  # the cycles are powers of two
    # Two consecutive readings are never missed. Large supplies are read remotely.
    is_estimated = (
        (rng.random(matrix_shape) < _MISSED_READING_PROBABILITY)
        & ~is_large
        & (month_indices // cycle_months % 2 == 0)
        & (month_indices >= WARMUP_MONTH_COUNT + cycle_months)
    )
    is_residential = np.array([profile.name in RESIDENTIAL_ACTIVITIES for profile in LOAD_PROFILES])[
        activity_index, None
    ]
    return Supplies(
        timeline,
        rng,
        consumed_kwh=consumed_kwh,
        gas_kwh=rng.lognormal(1.8, 0.3, column_shape)
        * (timeline.day_counts * (1 + 4 * timeline.heating_factor)),
        metered_fraction=np.ones(matrix_shape),
        billed_fraction=np.ones(matrix_shape),
        reading_day=reading_day * is_reading_due,
        is_estimated=is_estimated,
        is_exported=np.tile(month_indices >= WARMUP_MONTH_COUNT, column_shape),
        visit_findings=np.zeros(matrix_shape, np.int8),
        activity_index=activity_index[:, None],
        contracted_kw=contracted_kw,
        initial_contracted_kw=contracted_kw.copy(),
        billing_cycle_months=cycle_months,
        has_gas=is_residential & (rng.random(column_shape) < _GAS_PROBABILITY),
        estimate_bias=np.ones(column_shape),
        register_modulus=np.full(column_shape, _DEFAULT_REGISTER_MODULUS),
        index_step=np.ones(column_shape, np.int64),
        has_solar=np.zeros(column_shape, bool),
        is_off_peak_fully_metered=np.zeros(column_shape, bool),
        is_kvarh_fully_metered=np.zeros(column_shape, bool),
        is_demand_fully_metered=np.zeros(column_shape, bool),
        has_index_gaps=np.zeros(column_shape, bool),
        onset_month=np.full(column_shape, NEVER_MONTH),
        meter_change_month=np.full(column_shape, NEVER_MONTH),
        rollover_month=np.full(column_shape, NEVER_MONTH),
        reissue_month=np.full(column_shape, NEVER_MONTH),
        kw_change_month=np.full(column_shape, NEVER_MONTH),
        contract_start_month=np.full(column_shape, NEVER_MONTH),
        contract_end_month=np.full(column_shape, NEVER_MONTH),
        holder_change_month=np.full(column_shape, NEVER_MONTH),
    )
