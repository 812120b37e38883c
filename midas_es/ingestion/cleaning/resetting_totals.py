"""Detects and converts a running total that restarts from zero every day, month or year."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, mark_run_starts
from midas_es.common.dates import SECONDS_PER_DAY
from midas_es.ingestion.import_log import SECOND_OF_DAY_COLUMN
from midas_es.schema.tables import ENERGY_DECIMALS

# The values of `energy` in [format], with the type of their cycle.
CYCLE_TYPES = {"day-to-date": "M8[D]", "month-to-date": "M8[M]", "year-to-date": "M8[Y]"}
_REGISTER_COLUMNS = ("service", "meter_id", "register")
_MIN_MONTH_SECONDS, _MONTH_LENGTH_TOLERANCE_SECONDS = 28 * SECONDS_PER_DAY, 4 * SECONDS_PER_DAY
_MIN_RISE_COUNT = 20
_MIN_RISES_PER_CYCLE = 5
_MAX_FALLS_PER_RISE = 0.02  # Within the cycles.
_MIN_RESET_SHARE = 0.8  # Of the boundaries between cycles.
_MAX_OPENING_TO_RISE_RATIO = 3  # A cycle's first value is the energy of one row.


def _mark_cycle_starts(is_first_row: BoolArray, times: IntArray, kwh: FloatArray, setting: str) -> BoolArray:
    """Mark the sorted rows that start a cycle of `setting`, or a register, as in `is_first_row`.

    A row at midnight may open a cycle or close one. The option with fewer falls of `kwh` is taken.
    """
    is_fall = np.diff(kwh, prepend=0) < 0
    options = [
        is_first_row
        | mark_run_starts((times - shift).astype("M8[s]").astype(CYCLE_TYPES[setting]).view(np.int64))
        for shift in (0, 1)
    ]
    return min(options, key=lambda is_start: int(np.sum(is_fall & ~is_start)))


def _mark_late_openings(is_first_row: BoolArray, times: IntArray, setting: str) -> BoolArray:
    """Mark each register's first row if it is not the first of its cycle, so that it sums missing rows."""
    steps = np.diff(times, append=times[-1:])
    steps += np.where(steps >= _MIN_MONTH_SECONDS, _MONTH_LENGTH_TOLERANCE_SECONDS, 0)
    previous_cycles, cycles = (
        seconds.astype("M8[s]").astype(CYCLE_TYPES[setting]) for seconds in (times - steps - 1, times)
    )
    return np.asarray(is_first_row & (previous_cycles == cycles))


def detect_reset_cycle(
    is_first_row: BoolArray, times: IntArray, kwh: FloatArray, settings: Collection[str]
) -> str | None:
    """Return the first of `settings` at whose cycles `kwh` restarts and within which it only rises.

    The rows are sorted by register and by `times`, in seconds. `is_first_row` marks each register's first.
    """
    steps = np.diff(kwh, prepend=0)
    for setting in settings:
        is_start = _mark_cycle_starts(is_first_row, times, kwh, setting)
        is_boundary, rises = is_start & ~is_first_row, steps[~is_start & (steps > 0)]
        if (
            is_boundary.any()
            and len(rises) >= max(_MIN_RISE_COUNT, _MIN_RISES_PER_CYCLE * int(is_start.sum()))
            and np.sum(steps[~is_start] < 0) <= _MAX_FALLS_PER_RISE * len(rises)
            and np.mean(steps[is_boundary] < 0) >= _MIN_RESET_SHARE
            and np.median(kwh[is_boundary]) <= _MAX_OPENING_TO_RISE_RATIO * rises.mean()
        ):
            return setting
    return None


def convert_resetting_totals(rows: pd.DataFrame, setting: str | None) -> pd.DataFrame:
    """Return `rows` with the energy of each row alone, if `setting` is one of `CYCLE_TYPES`."""
    if setting not in CYCLE_TYPES:
        return rows
    times = rows["period_end"].to_numpy().view(np.int64)
    if SECOND_OF_DAY_COLUMN in rows:
        times = times + rows[SECOND_OF_DAY_COLUMN].fillna(0).to_numpy(np.int64)
    keys = [
        rows["customer"].to_numpy(),
        *(rows[name].cat.codes.to_numpy() for name in _REGISTER_COLUMNS if name in rows),
    ]
    for name in rows.columns.intersection(
        ["kwh", "kwh_read", "kwh_cheap", "kwh_normal", "kwh_peak", "kwh_export"]
    ):
        values = rows[name].to_numpy(copy=True)
        order = np.lexsort((values, times, *keys))
        order = order[(rows["period_end"].notna() & rows[name].notna()).to_numpy()[order]]
        totals, is_first_row = values[order], mark_run_starts(*(key[order] for key in keys))
        steps = np.diff(totals, prepend=0)
        is_start = _mark_cycle_starts(is_first_row, times[order], totals, setting)
        energy = np.where(is_start, totals, steps).round(ENERGY_DECIMALS)
        energy[_mark_late_openings(is_first_row, times[order], setting)] = np.nan
        # The copies of a row must stay equal, to be set aside as duplicates.
        is_original = is_first_row | mark_run_starts(times[order], totals)
        values[order] = energy[is_original][np.cumsum(is_original) - 1]
        rows[name] = values
    return rows
