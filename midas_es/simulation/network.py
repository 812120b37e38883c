"""Assigns customers to transformers, zones and coordinates, and generates transformer readings."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.simulation.arrow_arrays import build_date_array, format_ids
from midas_es.simulation.supplies import Supplies
from midas_es.simulation.timeline import WARMUP_MONTH_COUNT

CUSTOMERS_PER_TRANSFORMER = 25
_REGION_CENTER = (38.9, -3.9)  # inland, so that a large region stays out of the sea
_DEGREES_PER_KM = np.array([1 / 111, 1 / 86])
_SPIRAL_SCALE_KM = 3
_GOLDEN_ANGLE = 2.4  # radians
_TRANSFORMER_SPREAD_KM = 0.8  # standard deviation around the zone's center
_CUSTOMER_SPREAD_KM = 0.08  # standard deviation around the transformer
_TECHNICAL_LOSS_RANGE = (0.03, 0.06)
_TECHNICAL_LOSS_NOISE = 0.004  # standard deviation from month to month
_WRONG_RATIO_FACTOR = 0.4


@dataclass(frozen=True)
class DistributionNetwork:
    """The location of the customers. Each array has one item per customer."""

    transformer_index: IntArray
    zone_index: IntArray
    coordinates: FloatArray  # latitude and longitude


def build_distribution_network(
    has_dedicated_transformer: BoolArray,
    first_transformer_index: int,
    zone_count: int,
    rng: np.random.Generator,
) -> DistributionNetwork:
    """Assign consecutive customers to transformers, and the transformers to `zone_count` zones.

    Transformers are numbered from `first_transformer_index`. Customers for whom `has_dedicated_transformer`
    is true share transformers only with each other.
    """
    local_index = (
        np.where(
            has_dedicated_transformer,
            has_dedicated_transformer.cumsum() - 1,
            (~has_dedicated_transformer).cumsum() - 1,
        )
        // CUSTOMERS_PER_TRANSFORMER
    )
    local_index[has_dedicated_transformer] += local_index[~has_dedicated_transformer].max(initial=-1) + 1
    transformer_index = first_transformer_index + local_index
    zone_index = transformer_index % zone_count
    # Zones lie on a Fermat spiral, about 5 km apart for any `zone_count`.
    angle = _GOLDEN_ANGLE * zone_index
    direction = np.column_stack([np.sin(angle), np.cos(angle)])
    zone_center_km = _SPIRAL_SCALE_KM * np.sqrt(zone_index + 0.5)[:, None] * direction
    transformer_offset_km = rng.normal(0, _TRANSFORMER_SPREAD_KM, (local_index.max() + 1, 2))
    position_km = (
        zone_center_km
        + transformer_offset_km[local_index]
        + rng.normal(0, _CUSTOMER_SPREAD_KM, zone_center_km.shape)
    )
    return DistributionNetwork(
        transformer_index, zone_index, (_REGION_CENTER + position_km * _DEGREES_PER_KM).round(4)
    )


def format_transformer_ids(transformer_indices: IntArray) -> pa.Array:
    """Format zero-based `transformer_indices` as ids from T001."""
    return format_ids("T", transformer_indices + 1, 3)


def build_transformer_readings(supplies: Supplies, network: DistributionNetwork) -> pa.Table:
    """Build each transformer's monthly readings: the consumption of its `supplies` plus technical losses."""
    transformer_indices, transformer_codes = np.unique(network.transformer_index, return_inverse=True)
    consumed_kwh = np.column_stack(
        [
            np.bincount(transformer_codes, monthly_kwh)
            for monthly_kwh in supplies.consumed_kwh.T[WARMUP_MONTH_COUNT:]
        ]
    )
    technical_loss_fraction = supplies.rng.uniform(*_TECHNICAL_LOSS_RANGE, (len(consumed_kwh), 1))
    technical_loss_fraction = technical_loss_fraction + supplies.rng.normal(
        0, _TECHNICAL_LOSS_NOISE, consumed_kwh.shape
    )
    # One in forty is recorded with the wrong ratio, and seems to deliver less than its customers are billed.
    ratio_error = np.where(transformer_indices % 40 == 7, _WRONG_RATIO_FACTOR, 1)[:, None]
    return pa.table(
        {
            "transformer_id": format_transformer_ids(transformer_indices.repeat(consumed_kwh.shape[1])),
            "period_start": build_date_array(
                np.tile(supplies.timeline.first_day[WARMUP_MONTH_COUNT:], len(consumed_kwh))
            ),
            "period_end": build_date_array(
                np.tile(supplies.timeline.last_day[WARMUP_MONTH_COUNT:], len(consumed_kwh))
            ),
            "kwh": np.rint(consumed_kwh * (1 + technical_loss_fraction) * ratio_error)
            .astype(np.int64)
            .ravel(),
        }
    )
