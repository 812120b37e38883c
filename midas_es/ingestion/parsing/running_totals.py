"""Detects an energy column that holds the meter's running total."""

from typing import Any

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, mark_run_starts
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.cleaning.resetting_totals import CYCLE_TYPES, detect_reset_cycle
from midas_es.ingestion.import_log import IS_POWER_COLUMN, SECOND_OF_DAY_COLUMN
from midas_es.ingestion.mapping.config import format_column_map_hint
from midas_es.ingestion.mapping.headers import PRIORITY_MAPPED
from midas_es.ingestion.parsing.column_parser import ColumnParser

_SAMPLE_ROW_COUNT = 2000  # Approximately: the sample has whole customers.
_MIN_CHANGE_COUNT = 10
_MIN_SMALL_STEP_COUNT = 5  # Suffices where every step of the bills is a small rise.
_MIN_RISE_SHARE = 0.95  # Of the changes. A running total falls only at a wrap, a new meter or a failed read.
_MIN_LEVEL_TO_STEP_RATIO = 10
_MIN_STEP_VARIATION = 0.05  # Equal steps from near zero are a ramp.
_MIN_BILL_STEP_KWH = 30
_MAX_SAWTOOTH_PERIOD = 31  # Readings between the falls of a pattern that repeats daily or monthly.


def convert_running_total(parser: ColumnParser, columns: dict[str, Any]) -> None:
    """Move `kwh` of `columns` to `index_end` if it is a running total, which is decided once per file.

    Raises:
        InputError: Bills or a mapped column look like one, and the map does not say whether they are.
    """
    value_format, known_columns = parser.value_format, parser.layout.known_columns
    if "kwh" not in columns or "index_end" in columns or IS_POWER_COLUMN in columns:
        return
    if setting := value_format.column_map.format.get("energy"):
        value_format.is_cumulative = setting == "cumulative"
    elif value_format.is_cumulative is None:
        is_first_row, times, kwh = _sample_registers(parser, columns)
        # A cycle spans several rows: any does for hourly rows, and only a year for bills.
        first_cycle_index = 0 if SECOND_OF_DAY_COLUMN in columns else 1 if "days" in columns else 2
        if cycle := detect_reset_cycle(is_first_row, times, kwh, list(CYCLE_TYPES)[first_cycle_index:]):
            raise InputError(
                Message(
                    "import.resetting-total",
                    "In {source}, the energy only rises and then restarts at regular times, so it seems to "
                    "be a running total that is reset. Say whether it is.",
                    source=value_format.source,
                ),
                format_column_map_hint("format", f'energy = "{cycle}"  # or "per-period"'),
            )
        steps = np.diff(kwh, prepend=0)
        is_change = ~is_first_row & (steps != 0)
        value_format.is_cumulative = _detect_running_total(
            steps[is_change], kwh[is_change], "days" in columns
        )
        is_mapped = any(match.priority == PRIORITY_MAPPED for match in known_columns.get("kwh", {}).values())
        if value_format.is_cumulative and (is_mapped or "days" not in columns):
            raise InputError(
                Message(
                    "import.running-total",
                    "In {source}, the energy only rises from row to row, so it seems to be the meter's "
                    "running total. Say whether it is.",
                    source=value_format.source,
                ),
                format_column_map_hint("format", 'energy = "cumulative"  # or "per-period"'),
            )
    if value_format.is_cumulative:
        value_format.format_notes.add(Message("format.running-total", "the energy is a running total"))
        columns["index_end"] = columns["kwh"]
        for name in [name for name in columns if name.startswith("kwh")]:
            del columns[name]


def _sample_registers(
    parser: ColumnParser, columns: dict[str, Any]
) -> tuple[BoolArray, IntArray, FloatArray]:
    """Return a mask of each register's first row, the time in seconds, and the energy, for sorted rows."""
    customer = parser.customer_ids.codes
    customer_count = len(parser.customer_ids.categories)
    rows = np.flatnonzero(customer <= customer_count * _SAMPLE_ROW_COUNT // max(len(customer), 1))
    rows = rows[(columns["kwh"][rows] > 0) & ~np.isnat(columns["period_end"][rows])]
    times = columns["period_end"][rows].view(np.int64)
    if SECOND_OF_DAY_COLUMN in columns:
        seconds = np.nan_to_num(columns[SECOND_OF_DAY_COLUMN][rows]).astype(np.int64)
    else:
        seconds = np.zeros(len(rows), np.int64)
    kwh = columns["kwh"][rows]
    # The rows of one time are different registers, which their rank tells apart.
    order = np.lexsort((kwh, seconds, times, customer[rows]))
    customer, kwh, times, seconds = customer[rows][order], kwh[order], times[order], seconds[order]
    indices = np.arange(len(rows))
    is_new_time = mark_run_starts(customer, times, seconds)
    ranks = indices - np.maximum.accumulate(np.where(is_new_time, indices, 0))
    order = np.lexsort((ranks, customer))
    return mark_run_starts(customer[order], ranks[order]), (times + seconds)[order], kwh[order]


def _detect_running_total(steps: FloatArray, levels: FloatArray, is_interval: bool) -> bool | None:
    """Return whether `steps` and `levels` are those of a running total, or None if they are too few."""
    if (
        not is_interval
        and len(steps) >= _MIN_SMALL_STEP_COUNT
        and steps.min() >= _MIN_BILL_STEP_KWH
        and levels.min() > _MIN_LEVEL_TO_STEP_RATIO * steps.max()
    ):
        return True
    if len(steps) < _MIN_CHANGE_COUNT:
        return None
    rises = steps[steps > 0]
    if len(rises) < _MIN_RISE_SHARE * len(steps):
        return False
    is_irregular = rises.std() > _MIN_STEP_VARIATION * rises.mean()
    if not is_interval:
        return bool(is_irregular and np.median(rises) >= _MIN_BILL_STEP_KWH)
    is_sawtooth = (len(steps) - len(rises)) * _MAX_SAWTOOTH_PERIOD >= len(steps)
    return bool(
        levels.min() > _MIN_LEVEL_TO_STEP_RATIO * np.median(rises) or (is_irregular and not is_sawtooth)
    )
