"""Stories of tampering that is still uncorrected at the end of the period."""

import numpy as np

from midas_es.simulation.inspection_notes import InspectionFinding
from midas_es.simulation.load_profiles import (
    LARGE_SUPPLY_ACTIVITIES,
    RESIDENTIAL_ACTIVITIES,
    SMALL_SUPPLY_ACTIVITIES,
)
from midas_es.simulation.stories.registry import story
from midas_es.simulation.supplies import Supplies

TAMPERING = "tampering"


@story(3, TAMPERING)
def bypass(supplies: Supplies) -> None:
    """Simulate a jumper that diverts most of the load around the meter."""
    supplies.register(supplies.draw_uniform(0.2, 0.5), supplies.begin_loss())


@story(1, TAMPERING, ("hotel",))
def bypass_at_a_hotel(supplies: Supplies) -> None:
    """Simulate a permanent drop of 70% at a seasonal business."""
    supplies.register(0.3, supplies.begin_loss(supplies.draw_past_month(9, 12)))


@story(1, TAMPERING)
def bypass_after_a_clean_visit(supplies: Supplies) -> None:
    """Simulate a jumper installed three months after a clean inspection."""
    supplies.register(supplies.draw_uniform(0.2, 0.45), supplies.begin_loss())
    supplies.add_visit(supplies.onset_month - 3, InspectionFinding.CLEAN)


@story(1, TAMPERING, SMALL_SUPPLY_ACTIVITIES)
def bypass_behind_a_locked_door(supplies: Supplies) -> None:
    """Simulate a drop followed by two visits without access."""
    supplies.register(supplies.draw_uniform(0.2, 0.45), supplies.begin_loss())
    supplies.add_visit(supplies.onset_month + 1, InspectionFinding.NO_ACCESS)
    supplies.add_visit(supplies.onset_month + 3, InspectionFinding.NO_ACCESS)


@story(1, TAMPERING, RESIDENTIAL_ACTIVITIES)
def bypass_after_a_vacancy(supplies: Supplies) -> None:
    """Simulate a home that was noted as vacant, reoccupied and later bypassed."""
    vacancy_month = supplies.draw_past_month(30, 34)
    supplies.scale_consumption(
        0.03, (supplies.month_indices >= vacancy_month) & (supplies.month_indices < vacancy_month + 3)
    )
    supplies.add_visit(vacancy_month + 1, InspectionFinding.VACANT)
    supplies.register(supplies.draw_uniform(0.2, 0.4), supplies.begin_loss())


@story(1.5, TAMPERING, SMALL_SUPPLY_ACTIVITIES)
def parked_at_the_minimum(supplies: Supplies) -> None:
    """Simulate a meter limited to about 30 kWh a month, so that no bill is zero."""
    supplies.register(np.minimum(30 / supplies.consumed_kwh, 0.3), supplies.begin_loss())


@story(1.5, TAMPERING)
def steady_decline(supplies: Supplies) -> None:
    """Simulate circuits that are moved ahead of the meter one after another."""
    loss_months = supplies.begin_loss(supplies.draw_past_month(16, 22))
    elapsed_months = supplies.month_indices + 1 - supplies.onset_month
    total_months = len(supplies.month_indices) - supplies.onset_month
    supplies.register(1 - supplies.draw_uniform(0.65, 0.85) * elapsed_months / total_months, loss_months)


@story(1, TAMPERING)
def dip_and_recovery(supplies: Supplies) -> None:
    """Simulate a magnet that is removed after some months. The energy is still owed."""
    supplies.register(
        supplies.draw_uniform(0.1, 0.3),
        supplies.begin_loss(supplies.draw_past_month(12, 15))
        & (supplies.month_indices < supplies.draw_past_month(4, 5)),
    )


@story(1, TAMPERING, LARGE_SUPPLY_ACTIVITIES)
def demand_without_energy(supplies: Supplies) -> None:
    """Simulate a bypass that is active on most days; the other days still set the maximum demand."""
    supplies.register(supplies.draw_uniform(0.3, 0.45), supplies.begin_loss())
    supplies.is_demand_fully_metered[:] = True


@story(1, TAMPERING, SMALL_SUPPLY_ACTIVITIES)
def limiter_bridged(supplies: Supplies) -> None:
    """Simulate a continuous load so far above the contracted power that even its metered part exceeds it."""
    loss_months = supplies.begin_loss()
    np.copyto(
        supplies.consumed_kwh,
        supplies.contracted_kw * 24 * supplies.timeline.day_counts * supplies.draw_monthly_uniform(1.9, 2.2),
        where=loss_months,
    )
    supplies.register(0.65, loss_months)


@story(1, TAMPERING, ("bar", "bakery", *LARGE_SUPPLY_ACTIVITIES))
def few_hours_of_use(supplies: Supplies) -> None:
    """Simulate a second service cable, older than the records, that feeds nearly all of a business."""
    supplies.register(supplies.draw_uniform(0.03, 0.08), supplies.begin_loss(0))


@story(1, TAMPERING, RESIDENTIAL_ACTIVITIES)
def low_among_neighbours(supplies: Supplies) -> None:
    """Simulate a home that has been bypassed since before the first record."""
    supplies.register(supplies.draw_uniform(0.08, 0.16), supplies.begin_loss(0))


@story(1, TAMPERING, LARGE_SUPPLY_ACTIVITIES)
def bypass_in_dear_hours(supplies: Supplies) -> None:
    """Simulate a timer that bypasses the meter outside the off-peak period."""
    supplies.register(supplies.draw_uniform(0.42, 0.55), supplies.begin_loss())
    supplies.is_off_peak_fully_metered[:] = True


@story(1, TAMPERING, ("mill",))
def mill_stopped_in_dear_hours(supplies: Supplies) -> None:
    """Simulate a very large supply that registers little but off-peak energy: the paper's second GRI rule."""
    supplies.register(supplies.draw_uniform(0.35, 0.37), supplies.begin_loss())
    supplies.is_off_peak_fully_metered[:] = True


@story(1, TAMPERING, ("factory",))
def seldom_read_factory(supplies: Supplies) -> None:
    """Simulate a year of estimates, then readings that decline monthly: the paper's first GRI rule."""
    loss_months = supplies.begin_loss(supplies.draw_past_month(9, 10))
    supplies.is_estimated[:] = (supplies.month_indices >= supplies.draw_past_month(24, 24)) & (
        supplies.month_indices < supplies.onset_month - 1
    )
    supplies.register(0.8 ** (supplies.month_indices + 1 - supplies.onset_month).clip(0), loss_months)


@story(1, TAMPERING, SMALL_SUPPLY_ACTIVITIES)
def index_wound_back(supplies: Supplies) -> None:
    """Simulate a meter index that is wound back to below the previous reading."""
    supplies.begin_loss(supplies.draw_past_month(5, 9))
    supplies.register(
        -3.0 * supplies.billing_cycle_months - 1, supplies.month_indices == supplies.onset_month
    )
    supplies.is_estimated[:] = False


@story(1, TAMPERING, SMALL_SUPPLY_ACTIVITIES)
def too_flat(supplies: Supplies) -> None:
    """Simulate a meter that is set by hand to a constant daily advance."""
    daily_kwh = (supplies.consumed_kwh / supplies.timeline.day_counts).mean(
        axis=1, keepdims=True
    ) * supplies.draw_uniform(0.4, 0.6)
    supplies.register(
        daily_kwh * supplies.timeline.day_counts / supplies.consumed_kwh,
        supplies.begin_loss(supplies.draw_past_month(13, 16)),
    )


@story(1, TAMPERING, ("shop", "bar", "bakery"))
def round_numbers(supplies: Supplies) -> None:
    """Simulate fabricated readings in multiples of 100, of which the recent ones are too low."""
    supplies.index_step[:] = 100
    supplies.register(supplies.draw_uniform(0.45, 0.65), supplies.begin_loss())


@story(1, TAMPERING, SMALL_SUPPLY_ACTIVITIES)
def too_erratic(supplies: Supplies) -> None:
    """Simulate a bypass that is installed and removed in alternate billing periods."""
    bill_index = supplies.month_indices // supplies.billing_cycle_months
    is_bypassed = np.take_along_axis(supplies.draw_monthly_uniform(0, 1), bill_index, axis=1) < np.where(
        bill_index % 2, 0.95, 0.2
    )
    supplies.register(
        supplies.draw_monthly_uniform(0.02, 0.15),
        supplies.begin_loss(supplies.draw_past_month(16, 22))
        & (is_bypassed | (supplies.month_indices == supplies.onset_month)),
    )


@story(1, TAMPERING, ("restaurant",))
def season_vanished(supplies: Supplies) -> None:
    """Simulate air conditioning wired ahead of the meter, which removes the summer peak."""
    supplies.register(
        0.9 / (1 + 0.9 * supplies.timeline.cooling_factor),
        supplies.begin_loss(supplies.draw_past_month(8, 10)),
    )


@story(1.5, TAMPERING)
def offends_again(supplies: Supplies) -> None:
    """Simulate a new drop after a fraud that was found and corrected."""
    inspection_month = supplies.draw_past_month(17, 20)
    supplies.register(
        supplies.draw_uniform(0.3, 0.5),
        (supplies.month_indices > inspection_month - 5) & (supplies.month_indices <= inspection_month),
    )
    supplies.add_visit(inspection_month, InspectionFinding.FRAUD)
    supplies.register(supplies.draw_uniform(0.3, 0.55), supplies.begin_loss())


@story(1, TAMPERING, RESIDENTIAL_ACTIVITIES)
def gas_without_power(supplies: Supplies) -> None:
    """Simulate a fully bypassed electricity meter in a home whose gas consumption shows occupancy."""
    supplies.has_gas[:] = True
    supplies.register(0, supplies.begin_loss())


@story(2, TAMPERING)
def tampering_noted(supplies: Supplies) -> None:
    """Simulate a small drop with signs of tampering that a meter reader reports, with no follow-up."""
    supplies.register(supplies.draw_uniform(0.7, 0.85), supplies.begin_loss())
    supplies.add_visit(supplies.draw_past_month(1, 4), InspectionFinding.TAMPERING_SEEN)
