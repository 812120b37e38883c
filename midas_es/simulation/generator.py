"""Generates a synthetic region with known losses, in independently seeded blocks of customers."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.arrays import IntArray
from midas_es.common.concurrency import prefetch_items
from midas_es.common.errors import UsageError
from midas_es.common.messages import Message
from midas_es.simulation.arrow_arrays import build_date_array, format_ids
from midas_es.simulation.billing import compute_lost_kwh, generate_bills
from midas_es.simulation.curves import generate_curve_blocks
from midas_es.simulation.events import build_events_table
from midas_es.simulation.inspection_notes import InspectionFinding
from midas_es.simulation.load_profiles import LOAD_PROFILES
from midas_es.simulation.network import (
    CUSTOMERS_PER_TRANSFORMER,
    build_distribution_network,
    build_transformer_readings,
)
from midas_es.simulation.stories import benign, faults, tampering
from midas_es.simulation.stories.registry import collect_stories, story
from midas_es.simulation.supplies import NEVER_MONTH, Supplies, generate_baseline_supplies
from midas_es.simulation.tables import build_bills_table
from midas_es.simulation.timeline import Timeline, generate_timeline

EXAMPLE_PARAMETERS = frozendict(customers=300, months=30, seed=1)  # examples/region.csv
CUSTOMERS_PER_BLOCK = 10_000
PARAMETER_RANGES = {"customers": (1, 50_000_000), "months": (6, 240), "seed": (0, 2**64 - 1)}

_CURVE_PARAMETER_RANGES = PARAMETER_RANGES | {"months": (2, 60)}
_CUSTOMERS_PER_ZONE = 2000
_MIN_ZONE_COUNT, _MAX_ZONE_COUNT = 4, 900
_PREFETCH_BLOCK_COUNT = 2

_ANOMALY_STORIES = [*collect_stories(tampering), *collect_stories(faults), *collect_stories(benign)]


@story(1000 - sum(definition.customers_per_thousand for definition in _ANOMALY_STORIES))
def ordinary(supplies: Supplies) -> None:
    """Simulate no anomaly; a few customers get a routine visit or a meter reader's remark."""
    for finding, probability in (
        (InspectionFinding.CLEAN, 0.06),
        (InspectionFinding.NO_ACCESS, 0.012),
        (InspectionFinding.REMARK, 0.02),
    ):
        supplies.add_visit(supplies.draw_past_month(1, 20), finding, supplies.draw_bernoulli(probability))


STORIES = (*_ANOMALY_STORIES, ordinary)


@dataclass(frozen=True)
class Simulation:
    """The tables of a simulated region."""

    bills: pd.DataFrame  # a row per bill, with the customers' columns and the visits
    truth: pd.DataFrame  # customer_id, story, loss, kind, onset, lost_kwh
    transformers: pd.DataFrame  # transformer_id, period_start, period_end, kwh
    events: pd.DataFrame  # customer_id, date, event


class SimulationBlock(NamedTuple):
    """The tables of a `Simulation`, for one block of customers."""

    bills: pa.Table
    truth: pa.Table
    transformers: pa.Table
    events: pa.Table


def simulate(customers: int, months: int = 36, seed: int = 0, *, curves: bool = False) -> Simulation:
    """Simulate `customers` customers in memory, over `months` months that end on 2025-12-31.

    The same arguments, including `seed`, give the same rows. With `curves`, the rows are hours.
    """
    return Simulation(
        *(
            _concat_to_frame(tables)
            for tables in zip(*generate_blocks(customers, months, seed, curves), strict=True)
        )
    )


def generate_blocks(
    customers: int, months: int, seed: int, has_curves: bool = False
) -> Iterator[SimulationBlock]:
    """Return an iterator over the blocks of the region that `simulate` would return.

    With `has_curves`, the region is one of homes whose bills and transformer readings are hourly.

    Raises:
        UsageError: `customers`, `months` or `seed` is out of range. Raised by the call, before iteration.
    """
    for (name, (minimum, maximum)), value in zip(
        (_CURVE_PARAMETER_RANGES if has_curves else PARAMETER_RANGES).items(),
        (customers, months, seed),
        strict=True,
    ):
        if not isinstance(value, int | np.integer) or not minimum <= value <= maximum:
            raise UsageError(
                Message(
                    "simulation.parameter-out-of-range",
                    "Cannot simulate with {name} = {value!r}. "
                    "Give a whole number from {minimum} to {maximum:,}.",
                    name=name,
                    value=value,
                    minimum=minimum,
                    maximum=maximum,
                )
            )
    if has_curves:
        return map(SimulationBlock._make, generate_curve_blocks(customers, months, seed))
    timeline = generate_timeline(months, np.random.default_rng(seed))
    return _prefetch_blocks(
        lambda block_index: _generate_block(block_index, customers, timeline, seed),
        -(-customers // CUSTOMERS_PER_BLOCK),
    )


def _prefetch_blocks(
    generate_block: Callable[[int], SimulationBlock], block_count: int
) -> Iterator[SimulationBlock]:
    """Yield `block_count` blocks in order, with a bounded prefetch so that memory stays constant."""
    with ThreadPoolExecutor(_PREFETCH_BLOCK_COUNT) as executor:
        futures = (executor.submit(generate_block, block_index) for block_index in range(block_count))
        for future in prefetch_items(futures, _PREFETCH_BLOCK_COUNT):
            yield future.result()


def _generate_block(block_index: int, customer_count: int, timeline: Timeline, seed: int) -> SimulationBlock:
    """Generate block `block_index` of a region of `customer_count` customers."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[block_index]))
    customer_numbers = (
        np.arange(
            block_index * CUSTOMERS_PER_BLOCK, min((block_index + 1) * CUSTOMERS_PER_BLOCK, customer_count)
        )
        + 1
    )
    story_indices, supplies = _apply_stories(len(customer_numbers), timeline, rng)
    has_dedicated_transformer = np.array([definition.has_dedicated_transformers for definition in STORIES])[
        story_indices
    ]
    zone_count = min(max(customer_count // _CUSTOMERS_PER_ZONE, _MIN_ZONE_COUNT), _MAX_ZONE_COUNT)
    network = build_distribution_network(
        has_dedicated_transformer,
        block_index * (CUSTOMERS_PER_BLOCK // CUSTOMERS_PER_TRANSFORMER + 1),
        zone_count,
        rng,
    )
    bills = generate_bills(supplies)
    customer_ids = format_ids("C", customer_numbers, max(len(str(customer_count)), 5))
    truth_columns = {
        "customer_id": customer_ids,
        "story": pa.array([definition.name for definition in STORIES]).take(story_indices),
        "loss": supplies.onset_month[:, 0] < NEVER_MONTH,
        "kind": pa.array([definition.loss_kind for definition in STORIES]).take(story_indices),
        "onset": build_date_array(
            timeline.first_day.take(supplies.onset_month, mode="clip"), supplies.onset_month < NEVER_MONTH
        ),
        "lost_kwh": compute_lost_kwh(supplies, bills),
    }
    loss_kinds = np.array([definition.loss_kind for definition in STORIES])[story_indices]
    return SimulationBlock(
        build_bills_table(supplies, bills, network, customer_numbers, customer_ids),
        pa.table(truth_columns),
        build_transformer_readings(supplies, network),
        build_events_table(supplies, network, loss_kinds, customer_ids, rng.spawn(1)[0]),
    )


def _apply_stories(
    customer_count: int, timeline: Timeline, rng: np.random.Generator
) -> tuple[IntArray, Supplies]:
    """Return each customer's index in `STORIES`, and the supplies with their stories applied."""
    # Systematic sampling gives every story its share to within one customer.
    cumulative_fractions = np.cumsum([definition.customers_per_thousand for definition in STORIES]) / 1000
    boundaries = np.floor(np.append(0, cumulative_fractions) * customer_count + rng.random()).astype(int)
    sizes = np.diff(boundaries)
    activity_indices = []
    for definition, size in zip(STORIES, sizes, strict=True):
        weights = np.array(
            [
                (profile.customer_fraction or 1) * (profile.name in definition.activities)
                for profile in LOAD_PROFILES
            ]
        )
        activity_indices.append(rng.choice(len(LOAD_PROFILES), size, p=weights / weights.sum()))
    supplies = generate_baseline_supplies(np.concatenate(activity_indices), timeline, rng)
    for definition, start, end in zip(STORIES, boundaries, boundaries[1:], strict=False):
        definition.function(supplies[start:end])
    permutation = rng.permutation(customer_count)
    return np.arange(len(STORIES)).repeat(sizes)[permutation], supplies[permutation]


def _concat_to_frame(tables: tuple[pa.Table, ...]) -> pd.DataFrame:
    """Concatenate `tables` into a DataFrame with plain strings and datetime64 dates."""
    table = pa.concat_tables(tables)
    decoded_fields = [
        field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    frame: pd.DataFrame = table.cast(pa.schema(decoded_fields)).to_pandas(date_as_object=False)
    return frame
