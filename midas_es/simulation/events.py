"""Generates the meters' events: those of losses, and the innocent ones that look like them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from midas_es.common.arrays import BoolArray, IntArray
from midas_es.simulation.arrow_arrays import build_date_array
from midas_es.simulation.network import DistributionNetwork
from midas_es.simulation.stories.faults import METER_FAULT
from midas_es.simulation.stories.tampering import TAMPERING
from midas_es.simulation.supplies import Supplies
from midas_es.simulation.timeline import WARMUP_MONTH_COUNT

# The events that each kind of loss may log on its first day, with their probabilities.
_ONSET_EVENTS = (
    (TAMPERING, "terminal_cover_opened", 0.5),
    (TAMPERING, "power_outage", 0.4),
    (TAMPERING, "magnetic_field", 0.15),
    (METER_FAULT, "meter_fault", 0.5),
)
# The probability that any customer logs each of these once, on a random day.
_STRAY_EVENT_PROBABILITIES = {"terminal_cover_opened": 0.02, "magnetic_field": 0.01, "power_outage": 0.05}
_MAINTENANCE_PROBABILITY = 0.05
_ARREARS_PROBABILITY = 0.02
_MAX_DISCONNECTED_DAYS = 3
_OUTAGES_PER_TRANSFORMER = 2


def _iter_events(
    supplies: Supplies, network: DistributionNetwork, loss_kinds: NDArray[Any], rng: np.random.Generator
) -> Iterator[tuple[str, IntArray, BoolArray]]:
    """Yield a category, each customer's day for it, and the mask of the customers that log it."""
    timeline, customer_count = supplies.timeline, len(supplies)
    first_day, last_day = timeline.first_day[WARMUP_MONTH_COUNT], timeline.last_day[-1]

    def draw_days(count: int = customer_count) -> IntArray:
        return rng.integers(first_day, last_day - _MAX_DISCONNECTED_DAYS, count)

    def draw_customers(probability: float) -> BoolArray:
        return rng.random(customer_count) < probability

    def get_first_days(months: IntArray) -> IntArray:
        """Return the first day of `months`, or a day after the period for `NEVER_MONTH`."""
        days: IntArray = np.append(timeline.first_day, last_day + 1).take(months[:, 0], mode="clip")
        return days

    everybody = np.ones(customer_count, bool)
    for loss_kind, category, probability in _ONSET_EVENTS:
        yield (
            category,
            get_first_days(supplies.onset_month),
            (loss_kinds == loss_kind) & draw_customers(probability),
        )
    for category, probability in _STRAY_EVENT_PROBABILITIES.items():
        yield category, draw_days(), draw_customers(probability)
    maintenance_days, is_maintained = draw_days(), draw_customers(_MAINTENANCE_PROBABILITY)
    for category in "work_order", "terminal_cover_opened":
        yield category, maintenance_days, is_maintained
        yield category, get_first_days(supplies.meter_change_month), everybody
    disconnection_days, is_in_arrears = draw_days(), draw_customers(_ARREARS_PROBABILITY)
    yield "disconnect", disconnection_days, is_in_arrears
    yield (
        "reconnect",
        disconnection_days + rng.integers(1, _MAX_DISCONNECTED_DAYS + 1, customer_count),
        is_in_arrears,
    )
    transformer_indices, transformer_codes = np.unique(network.transformer_index, return_inverse=True)
    for _ in range(_OUTAGES_PER_TRANSFORMER):
        yield "power_outage", draw_days(len(transformer_indices))[transformer_codes], everybody


def build_events_table(
    supplies: Supplies,
    network: DistributionNetwork,
    loss_kinds: NDArray[Any],
    customer_ids: pa.Array,
    rng: np.random.Generator,
) -> pa.Table:
    """Build the events of `supplies` on `network`, sorted by customer and date, drawing from `rng`.

    `loss_kinds` and `customer_ids` have one item per customer.
    """
    first_day, last_day = supplies.timeline.first_day[WARMUP_MONTH_COUNT], supplies.timeline.last_day[-1]
    tables = []
    for category, days, is_logged in _iter_events(supplies, network, loss_kinds, rng):
        rows = np.flatnonzero(is_logged & (days >= first_day) & (days <= last_day))
        columns = {"customer_id": customer_ids.take(rows), "date": build_date_array(days[rows])}
        tables.append(pa.table(columns | {"event": pa.repeat(category, len(rows))}))
    return pa.concat_tables(tables).sort_by([("customer_id", "ascending"), ("date", "ascending")])
