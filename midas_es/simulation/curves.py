"""Generates the hourly curves of homes with known losses, and of their transformers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from midas_es.common.arrays import Array, FloatArray, IntArray
from midas_es.common.dates import DAYS_PER_COMMON_YEAR, HOURS_PER_DAY
from midas_es.simulation.arrow_arrays import build_date_array, build_dictionary_array, format_ids
from midas_es.simulation.timeline import LAST_MONTH

CUSTOMERS_PER_TRANSFORMER = 24
EXAMPLE_CURVE_CUSTOMER_COUNT, EXAMPLE_CURVE_MONTH_COUNT = CUSTOMERS_PER_TRANSFORMER, 2
# One home on each transformer has each story, and the others are ordinary. The values are the kinds of loss.
CURVE_STORIES = frozendict(
    always_under_recorded="tampering",
    shunt_fitted="tampering",
    evening_bypass="tampering",
    peaks_clipped="tampering",
    meter_reversed="tampering",
    left_empty=None,
    undeclared_solar=None,
    connection_lost=None,
)

_HOMES_PER_BLOCK = 5 * CUSTOMERS_PER_TRANSFORMER
_HOURS = np.arange(HOURS_PER_DAY)
_ROUTINE = (
    0.1 + 0.6 * np.exp(-((_HOURS - 8) ** 2) / 4) + np.exp(-((_HOURS - 20) ** 2) / 8) + 0.3 * (_HOURS > 8)
)
_SUNLIGHT = np.cos((_HOURS - 13) * np.pi / 11).clip(0) * (np.abs(_HOURS - 13) < 6)
_BASE_KW_RANGE, _ACTIVE_KW_RANGE = (0.08, 0.2), (0.4, 1.2)
_BASE_SIGMA, _ACTIVE_SIGMA, _DAILY_SIGMA = 0.1, 0.5, 0.1  # of lognormal noise
_SEASONAL_AMPLITUDE = 0.15
_ONSET_AGE_DAYS = (28, 36)
_RECORDED_SHARE_RANGE = (0.3, 0.45)
_BYPASS_HOURS = slice(19, 24)
_CLIPPING_QUANTILE = 0.6
_SOLAR_PEAK_KW = 2.5
_GAP_DAYS = 10
_TECHNICAL_LOSS_SHARE = 0.04  # at the mean load
_LIGHTING_KW, _METER_SIGMA = 0.8, 0.005
_DECIMALS = 3


def _draw_loads(home_count: int, days: IntArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Return the standby load and the whole load in kW, each by home, day of `days` and hour."""
    shape = home_count, len(days), HOURS_PER_DAY
    standby_kw = rng.uniform(*_BASE_KW_RANGE, (home_count, 1, 1)) * rng.lognormal(0, _BASE_SIGMA, shape)
    seasons = 1 + _SEASONAL_AMPLITUDE * np.cos(2 * np.pi * days[:, None] / DAYS_PER_COMMON_YEAR)
    levels = rng.uniform(*_ACTIVE_KW_RANGE, (home_count, 1, 1)) * rng.lognormal(
        0, _DAILY_SIGMA, (*shape[:2], 1)
    )
    return standby_kw, standby_kw + levels * seasons * _ROUTINE * rng.lognormal(0, _ACTIVE_SIGMA, shape)


def _apply_story(
    story: str, onset: int, standby_kw: FloatArray, true_kw: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return one home's recorded net load. From day `onset` on, `story` may change `true_kw` in place."""
    if story == "left_empty":
        true_kw[onset:] = standby_kw[onset:]
    elif story == "undeclared_solar":
        true_kw[onset:] -= _SOLAR_PEAK_KW * _SUNLIGHT * rng.random((len(true_kw) - onset, 1))
    recorded_kw = true_kw.copy()
    match story:
        case "always_under_recorded" | "shunt_fitted":
            recorded_kw[onset:] *= rng.uniform(*_RECORDED_SHARE_RANGE)
        case "evening_bypass":
            recorded_kw[onset:, _BYPASS_HOURS] = 0
        case "peaks_clipped":
            recorded_kw[onset:] = recorded_kw[onset:].clip(max=np.quantile(true_kw, _CLIPPING_QUANTILE))
        case "meter_reversed":
            recorded_kw[onset:] *= -1
        case "connection_lost":
            recorded_kw[onset : onset + _GAP_DAYS] = np.nan
    return recorded_kw


def _build_hourly_columns(key_column: str, ids: pa.Array, hours: Array) -> dict[str, pa.Array]:
    indices = np.arange(len(ids)).repeat(len(hours))
    return {
        key_column: build_dictionary_array(ids, indices),
        "period_start": pa.array(np.tile(hours, len(ids))),
    }


def _generate_block(
    home_indices: IntArray, days: IntArray, digit_count: int, rng: np.random.Generator
) -> tuple[pa.Table, ...]:
    standby_kw, true_kw = _draw_loads(len(home_indices), days, rng)
    names = [*CURVE_STORIES, *["ordinary"] * (CUSTOMERS_PER_TRANSFORMER - len(CURVE_STORIES))]
    stories = np.array(names)[home_indices % CUSTOMERS_PER_TRANSFORMER]
    onsets = (len(days) - rng.integers(*_ONSET_AGE_DAYS, len(stories))) * (stories != "always_under_recorded")
    homes = zip(stories, onsets, standby_kw, true_kw, strict=True)
    recorded_kw = np.array([_apply_story(*home, rng) for home in homes]).round(_DECIMALS)
    is_estimated = np.isnan(recorded_kw)
    recorded_kw[is_estimated] = 0

    transformer_numbers, first_homes, transformer_indices = np.unique(
        home_indices // CUSTOMERS_PER_TRANSFORMER + 1, return_index=True, return_inverse=True
    )
    load_kw = np.add.reduceat(true_kw, first_homes)
    technical_loss_kw = _TECHNICAL_LOSS_SHARE * load_kw**2 / load_kw.mean((1, 2), keepdims=True)
    fed_kw = load_kw + technical_loss_kw + _LIGHTING_KW * (_SUNLIGHT == 0)
    fed_kw *= rng.lognormal(0, _METER_SIGMA, fed_kw.shape)

    hours = (days[:, None] * HOURS_PER_DAY + _HOURS).ravel().astype("M8[h]").astype("M8[s]")
    customer_ids = format_ids("H", home_indices + 1, digit_count)
    transformer_ids = format_ids("T", transformer_numbers, digit_count)
    intervals = _build_hourly_columns("customer_id", customer_ids, hours) | {
        "kwh": np.maximum(recorded_kw, 0).ravel(),
        "kwh_export": np.maximum(0 - recorded_kw, 0).ravel(),
        "estimated": is_estimated.ravel(),
        "transformer_id": build_dictionary_array(transformer_ids, transformer_indices.repeat(len(hours))),
    }
    kinds = [CURVE_STORIES.get(story) for story in stories]
    is_loss = np.array([kind is not None for kind in kinds])
    truth = {
        "customer_id": customer_ids,
        "story": stories,
        "loss": is_loss,
        "kind": pa.array(kinds, pa.string()),
        "onset": build_date_array(days[onsets], is_loss),
        "lost_kwh": ((true_kw - np.maximum(recorded_kw, 0)).sum((1, 2)) * is_loss).round(),
    }
    readings = _build_hourly_columns("transformer_id", transformer_ids, hours)
    readings["kwh"] = pa.array(fed_kw.round(_DECIMALS).ravel())
    opened_homes = np.flatnonzero(stories == "shunt_fitted")
    events = {
        "customer_id": customer_ids.take(opened_homes),
        "date": build_date_array(days[onsets[opened_homes]]),
        "event": pa.repeat("terminal_cover_opened", len(opened_homes)),
    }
    return tuple(map(pa.table, (intervals, truth, readings, events)))


def generate_curve_blocks(customers: int, months: int, seed: int) -> Iterator[tuple[pa.Table, ...]]:
    """Yield the intervals, truth, transformers and events of `customers` homes over `months`, by `seed`."""
    boundaries = LAST_MONTH + np.array([1 - months, 1], "m8[M]")
    days = np.arange(*boundaries.astype("M8[D]").astype(np.int64))
    for start in range(0, customers, _HOMES_PER_BLOCK):
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[start]))
        home_indices = np.arange(start, min(start + _HOMES_PER_BLOCK, customers))
        yield _generate_block(home_indices, days, max(len(str(customers)), 5), rng)
