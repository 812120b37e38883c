"""Stories without a current loss, whose records resemble one."""

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.simulation.inspection_notes import InspectionFinding
from midas_es.simulation.load_profiles import RESIDENTIAL_ACTIVITIES, SMALL_SUPPLY_ACTIVITIES
from midas_es.simulation.stories.registry import story
from midas_es.simulation.supplies import Supplies


@story(8, activities=("hotel",))
def hotel_off_season(supplies: Supplies) -> None:
    """Simulate a hotel that closes from November to March every year."""
    supplies.add_visit(
        supplies.draw_past_month(1, 22), InspectionFinding.SEASONAL, supplies.draw_bernoulli(0.15)
    )


@story(4, activities=("school",))
def school_holidays(supplies: Supplies) -> None:
    """Simulate a school that is empty in July and August; its load profile already models this."""


@story(8, activities=("irrigation",))
def irrigator_in_a_wet_year(supplies: Supplies) -> None:
    """Simulate a wet last year, in which every pump in the region runs far less."""
    supplies.scale_consumption(
        supplies.draw_uniform(0.35, 0.5), supplies.month_indices >= len(supplies.month_indices) - 12
    )


@story(6, activities=("antenna", "stair_lights"))
def fixed_load(supplies: Supplies) -> None:
    """Simulate an antenna or staircase lighting, with constant daily consumption."""


@story(8, activities=RESIDENTIAL_ACTIVITIES, has_dedicated_transformers=True)
def everybody_fell(supplies: Supplies) -> None:
    """Simulate a simultaneous drop in every home on a transformer, as when district heating arrives."""
    supplies.scale_consumption(
        supplies.draw_uniform(0.5, 0.6), supplies.month_indices >= supplies.draw_past_month(10, 10)
    )


@story(6, activities=SMALL_SUPPLY_ACTIVITIES)
def rollover(supplies: Supplies) -> None:
    """Simulate a meter index that overflows and restarts from zero. Most registers have five digits."""
    supplies.register_modulus[:] = supplies.rng.choice(
        [100_000, 1_000_000, 65_536], supplies.register_modulus.shape, p=[0.7, 0.2, 0.1]
    )
    supplies.rollover_month[:] = supplies.draw_past_month(5, 18)


@story(8)
def new_meter(supplies: Supplies) -> None:
    """Simulate a meter replacement, after which the index restarts from zero."""
    supplies.replace_meter(supplies.draw_past_month(3, 20))


@story(8, activities=SMALL_SUPPLY_ACTIVITIES)
def corrected_estimate(supplies: Supplies) -> None:
    """Simulate two estimates that are far too low or high, then an actual reading with a refund if due."""
    first_month = supplies.draw_past_month(8, 16, min_bill_count=4)
    supplies.is_estimated[:] = (supplies.month_indices >= first_month) & (
        supplies.month_indices < first_month + 2 * supplies.billing_cycle_months
    )
    supplies.estimate_bias[:] = np.where(supplies.draw_bernoulli(0.6), 0.3, 1.6)


@story(6)
def reissued_bill(supplies: Supplies) -> None:
    """Simulate a bill with a misread index that is cancelled and reissued."""
    supplies.reissue_month[:] = supplies.draw_past_month(5, 18)


@story(3, activities=SMALL_SUPPLY_ACTIVITIES)
def short_period(supplies: Supplies) -> None:
    """Simulate a change of reading route that leaves one bill of a few days."""
    month = supplies.draw_past_month(2, 10, min_bill_count=1)
    supplies.add_reading_before_month(month)
    supplies.reading_day[supplies.month_indices == month] = 5


@story(3, activities=SMALL_SUPPLY_ACTIVITIES)
def gap_in_the_file(supplies: Supplies) -> None:
    """Simulate bills that were issued but not exported, so that the index jumps across them."""
    first_month = supplies.draw_past_month(10, 18, min_bill_count=3)
    supplies.is_exported[
        (supplies.month_indices >= first_month) & (supplies.month_indices < first_month + 4)
    ] = False
    supplies.is_estimated[:] = False


@story(10, activities=SMALL_SUPPLY_ACTIVITIES)
def vacancy(supplies: Supplies) -> None:
    """Simulate vacant premises, with a recent note that says so."""
    supplies.scale_consumption(
        supplies.draw_uniform(0.01, 0.06) * supplies.draw_bernoulli(0.6),
        supplies.month_indices >= supplies.draw_recent_month(),
    )
    supplies.add_visit(supplies.draw_past_month(1, 5), InspectionFinding.VACANT)


@story(3, activities=SMALL_SUPPLY_ACTIVITIES)
def contract_ended(supplies: Supplies) -> None:
    """Simulate the end of a contract: the supply is disconnected and the bills stop."""
    supplies.contract_end_month[:] = supplies.draw_recent_month()
    supplies.add_reading_before_month(supplies.contract_end_month)
    supplies.scale_consumption(0, supplies.month_indices >= supplies.contract_end_month)
    supplies.is_exported[supplies.month_indices >= supplies.contract_end_month] = False


@story(8, activities=RESIDENTIAL_ACTIVITIES)
def second_home(supplies: Supplies) -> None:
    """Simulate a home occupied in summer and briefly at Easter and Christmas, usually with a note."""
    occupancy_factors = np.array([0.05, 0.05, 0.05, 0.3, 0.05, 0.2, 0.9, 1, 0.2, 0.05, 0.05, 0.25])
    supplies.scale_consumption(
        occupancy_factors[supplies.timeline.month_of_year] * supplies.draw_monthly_uniform(0.7, 1.3),
        supplies.month_indices >= 0,
    )
    supplies.add_visit(
        supplies.draw_past_month(1, 11), InspectionFinding.SECOND_HOME, supplies.draw_bernoulli(0.7)
    )


@story(9, activities=SMALL_SUPPLY_ACTIVITIES)
def new_holder(supplies: Supplies) -> None:
    """Simulate a new contract holder with much lower consumption."""
    supplies.holder_change_month[:] = supplies.draw_recent_month()
    supplies.add_reading_before_month(supplies.holder_change_month)
    supplies.scale_consumption(
        supplies.draw_uniform(0.35, 0.6), supplies.month_indices >= supplies.holder_change_month
    )


@story(4, activities=("bar", "bakery", "workshop", "factory"))
def power_lowered(supplies: Supplies) -> None:
    """Simulate a shrinking business that halves its contracted power; earlier bills keep the old one."""
    supplies.kw_change_month[:] = supplies.draw_recent_month()
    supplies.contracted_kw[:] = np.round(supplies.initial_contracted_kw / 2, 1)
    supplies.scale_consumption(
        supplies.draw_uniform(0.45, 0.6), supplies.month_indices >= supplies.kw_change_month
    )


@story(8, activities=("home", "workshop", "supermarket"))
def solar_panels(supplies: Supplies) -> None:
    """Simulate solar panels that cover part of the consumption, mostly in summer."""
    irradiance_factors = 1 - 0.35 * np.cos((supplies.timeline.month_of_year + 0.5) * np.pi / 6)
    supplies.consumed_kwh[:] *= 1 - supplies.draw_uniform(0.35, 0.55) * irradiance_factors * (
        supplies.month_indices >= supplies.draw_recent_month()
    )
    supplies.has_solar[:] = True
    supplies.add_visit(supplies.draw_past_month(1, 5), InspectionFinding.SOLAR, supplies.draw_bernoulli(0.2))


@story(7)
def clean_visit_after_a_drop(supplies: Supplies) -> None:
    """Simulate a drop in true consumption, followed by a clean inspection."""
    supplies.scale_consumption(
        supplies.draw_uniform(0.35, 0.6), supplies.month_indices >= supplies.draw_recent_month()
    )
    supplies.add_visit(supplies.draw_past_month(1, 3), InspectionFinding.CLEAN)


@story(5, activities=SMALL_SUPPLY_ACTIVITIES)
def long_absence(supplies: Supplies) -> None:
    """Simulate an absence of some months, whose drop triggers a clean inspection."""
    return_month = supplies.draw_past_month(3, 16)
    supplies.scale_consumption(
        supplies.draw_uniform(0.05, 0.4),
        (supplies.month_indices < return_month)
        & (
            supplies.month_indices
            >= return_month - supplies.billing_cycle_months - supplies.draw_uniform(2, 6)
        ),
    )
    supplies.add_visit(return_month, InspectionFinding.CLEAN)


@story(1, activities=SMALL_SUPPLY_ACTIVITIES)
def authorised_connection(supplies: Supplies) -> None:
    """Simulate a note about a direct connection that the utility made for a few days of works."""
    supplies.add_visit(supplies.draw_past_month(1, 8), InspectionFinding.AUTHORISED)


@story(8)
def new_customer(supplies: Supplies) -> None:
    """Simulate a contract that is too recent to evaluate, with one or two bills."""
    supplies.start_contract(
        len(supplies.month_indices) - supplies.billing_cycle_months - supplies.draw_bernoulli(0.5)
    )


@story(2)
def pending_case(supplies: Supplies) -> None:
    """Simulate a drop in true consumption for which a visit is already assigned."""
    supplies.scale_consumption(
        supplies.draw_uniform(0.35, 0.6), supplies.month_indices >= supplies.draw_recent_month()
    )
    supplies.add_visit(supplies.draw_past_month(1, 1), InspectionFinding.PENDING)


@story(3, activities=SMALL_SUPPLY_ACTIVITIES)
def no_access(supplies: Supplies) -> None:
    """Simulate a customer without a loss who is absent at every visit."""
    supplies.add_visit(supplies.draw_past_month(6, 10), InspectionFinding.NO_ACCESS)
    supplies.add_visit(supplies.draw_past_month(1, 4), InspectionFinding.NO_ACCESS)


def _add_repaired_loss(supplies: Supplies, finding: InspectionFinding) -> BoolArray:
    """Add a visit with `finding` and the repair to `supplies`, and return the mask of the loss months."""
    visit_month = supplies.draw_past_month(5, 18)
    supplies.add_visit(visit_month, finding)
    supplies.add_visit(visit_month + 1, InspectionFinding.MENDED)
    supplies.replace_meter(visit_month + 1)
    return (supplies.month_indices <= visit_month) & (
        supplies.month_indices > visit_month - supplies.billing_cycle_months - supplies.draw_uniform(3, 9)
    )


@story(12)
def fraud_mended(supplies: Supplies) -> None:
    """Simulate a fraud that was found and corrected. One in five barely affected the bills."""
    metered_fraction = np.where(supplies.draw_bernoulli(0.2), 0.85, supplies.draw_uniform(0.1, 0.6))
    supplies.register(metered_fraction, _add_repaired_loss(supplies, InspectionFinding.FRAUD))


@story(6)
def fault_mended(supplies: Supplies) -> None:
    """Simulate a stopped or slow meter that was found and replaced."""
    supplies.register(
        supplies.draw_uniform(0.3, 0.7) * supplies.draw_bernoulli(0.4),
        _add_repaired_loss(supplies, InspectionFinding.FAULT),
    )


@story(2)
def billing_error_mended(supplies: Supplies) -> None:
    """Simulate underbilling of the metered energy that was found and corrected."""
    supplies.set_billed_fraction(
        supplies.draw_uniform(0.3, 0.6), _add_repaired_loss(supplies, InspectionFinding.BILLING_ERROR)
    )
