"""Stories of losses that the utility causes: meter faults, billing errors and unbilled supplies."""

from midas_es.simulation.inspection_notes import InspectionFinding
from midas_es.simulation.load_profiles import LARGE_SUPPLY_ACTIVITIES, SMALL_SUPPLY_ACTIVITIES
from midas_es.simulation.stories.registry import story
from midas_es.simulation.supplies import Supplies

METER_FAULT, BILLING_ERROR, UNBILLED_SUPPLY = "meter_fault", "billing_error", "unbilled_supply"


@story(2.5, METER_FAULT)
def stuck_meter(supplies: Supplies) -> None:
    """Simulate a stopped meter, whose actual readings repeat the same index."""
    loss_months = supplies.begin_loss()
    supplies.register(0, loss_months)
    supplies.is_estimated[loss_months] = False


@story(1, METER_FAULT, LARGE_SUPPLY_ACTIVITIES)
def lost_phase(supplies: Supplies) -> None:
    """Simulate one blown voltage fuse of three, so that the meter registers two thirds."""
    supplies.register(supplies.draw_uniform(0.64, 0.69), supplies.begin_loss())


@story(1, METER_FAULT, ("factory",))
def reversed_transformer(supplies: Supplies) -> None:
    """Simulate one reversed current transformer of three, which cancels another and leaves a third."""
    supplies.register(supplies.draw_uniform(0.31, 0.36), supplies.begin_loss())


@story(1, METER_FAULT, LARGE_SUPPLY_ACTIVITIES)
def reactive_without_active(supplies: Supplies) -> None:
    """Simulate a failed active energy register beside a working reactive one."""
    supplies.register(supplies.draw_uniform(0, 0.02), supplies.begin_loss())
    supplies.is_kvarh_fully_metered[:] = True


@story(1, METER_FAULT, LARGE_SUPPLY_ACTIVITIES)
def unstable_power_factor(supplies: Supplies) -> None:
    """Simulate a loose contact that loses a different share of the active energy each month."""
    supplies.register(supplies.draw_monthly_uniform(0.15, 0.9), supplies.begin_loss())
    supplies.is_kvarh_fully_metered[:] = True


@story(1, METER_FAULT)
def new_meter_miswired(supplies: Supplies) -> None:
    """Simulate a drop that begins on the day of a meter replacement."""
    supplies.register(supplies.draw_uniform(0.3, 0.5), supplies.begin_loss())
    supplies.replace_meter(supplies.onset_month)


@story(1, METER_FAULT)
def fault_noted(supplies: Supplies) -> None:
    """Simulate a slow meter that a meter reader reports as damaged, with no follow-up."""
    supplies.register(supplies.draw_uniform(0.6, 0.8), supplies.begin_loss())
    supplies.add_visit(supplies.draw_past_month(1, 4), InspectionFinding.FAULT_SEEN)


@story(1, BILLING_ERROR, ("factory",))
def wrong_multiplier(supplies: Supplies) -> None:
    """Simulate bills that use a half or a quarter of the meter's multiplier."""
    supplies.set_billed_fraction(0.5 - 0.25 * supplies.draw_bernoulli(0.5), supplies.begin_loss())


@story(1, BILLING_ERROR, SMALL_SUPPLY_ACTIVITIES)
def billed_below_read(supplies: Supplies) -> None:
    """Simulate consecutive bills that charge less than was read."""
    supplies.set_billed_fraction(supplies.draw_monthly_uniform(0.4, 0.7), supplies.begin_loss())


@story(1, BILLING_ERROR, SMALL_SUPPLY_ACTIVITIES)
def broken_index_chain(supplies: Supplies) -> None:
    """Simulate bills whose start index is above the previous bill's end index."""
    supplies.set_billed_fraction(supplies.draw_monthly_uniform(0.4, 0.7), supplies.begin_loss())
    supplies.has_index_gaps[:] = True


@story(1, BILLING_ERROR, SMALL_SUPPLY_ACTIVITIES)
def run_of_estimates(supplies: Supplies) -> None:
    """Simulate a meter that is no longer read, with estimates that are too low."""
    supplies.is_estimated[:] = supplies.begin_loss(supplies.draw_past_month(8, 13, min_bill_count=4))
    supplies.estimate_bias[:] = supplies.draw_uniform(0.3, 0.5)


@story(1, UNBILLED_SUPPLY, SMALL_SUPPLY_ACTIVITIES)
def use_after_contract_end(supplies: Supplies) -> None:
    """Simulate an ended contract whose supply stays connected, so that the index still advances."""
    supplies.set_billed_fraction(0, supplies.begin_loss())
    supplies.contract_end_month[:] = supplies.onset_month
    supplies.add_reading_before_month(supplies.onset_month)
    supplies.is_estimated[:] = False


@story(1, UNBILLED_SUPPLY, SMALL_SUPPLY_ACTIVITIES)
def billing_stopped(supplies: Supplies) -> None:
    """Simulate an active contract that drops out of the billing run."""
    loss_months = supplies.begin_loss(supplies.draw_past_month(10, 14))
    supplies.add_reading_before_month(supplies.onset_month)
    supplies.set_billed_fraction(0, loss_months)
    supplies.is_exported[loss_months] = False


@story(0.5, UNBILLED_SUPPLY, SMALL_SUPPLY_ACTIVITIES)
def never_billed(supplies: Supplies) -> None:
    """Simulate a connected supply that never reaches the billing run."""
    supplies.set_billed_fraction(0, supplies.begin_loss(supplies.draw_past_month(12, 20)))
    supplies.start_contract(supplies.onset_month)
    supplies.is_exported[:] = False
