"""Builds the `intervals` table, with one compact row for each interval of a supply."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import IntArray, mark_run_starts
from midas_es.common.dates import SECONDS_PER_DAY, SECONDS_PER_HOUR
from midas_es.ingestion.cleaning.duplicates import REGISTER_KEY_COLUMNS
from midas_es.ingestion.cleaning.resampling import aggregate_runs
from midas_es.schema.intervals import LENGTH_SECONDS_COLUMN, START_SECOND_COLUMN
from midas_es.schema.tables import BILL_COLUMNS, CUSTOMER_COLUMNS, ENERGY_COLUMN_NAMES

_STANDARD_CHANNELS = {*ENERGY_COLUMN_NAMES, "kvarh", "max_kw", "estimated"} - {"index_end"}
_NON_CHANNEL_COLUMNS = {*BILL_COLUMNS, *CUSTOMER_COLUMNS, "customer", "cancelled"} - _STANDARD_CHANNELS
_CUSTOMER_KEY_STRIDE = 2**35  # more than the seconds between any two dates


def build_interval_table(intervals: pd.DataFrame) -> pd.DataFrame:
    """Return `intervals`, from `build_intervals`, sorted by customer and end, with their channels.

    Parallel meters and registers are added up. The hour that clocks repeat keeps both of its rows.
    """
    sort_keys = intervals["customer"].to_numpy() * _CUSTOMER_KEY_STRIDE
    sort_keys += intervals["period_end"].to_numpy().view(np.int64)
    if (sort_keys[1:] < sort_keys[:-1]).any():
        order = np.argsort(sort_keys, kind="stable")
        intervals, sort_keys = intervals.take(order), sort_keys[order]
    starts, ends = (intervals[name].to_numpy().view(np.int64) for name in ("period_start", "period_end"))
    midnights = (ends - 1) // SECONDS_PER_DAY * SECONDS_PER_DAY
    channels = sorted(
        name for name in intervals.columns if name[0] != "#" and name not in _NON_CHANNEL_COLUMNS
    )
    columns = {name: intervals[name].array for name in channels} | {
        "customer": intervals["customer"].to_numpy(np.int32),
        "date": midnights.view("M8[s]"),
        START_SECOND_COLUMN: (starts - midnights).astype(np.int32),
        LENGTH_SECONDS_COLUMN: (ends - starts).astype(np.int32),
    }
    table = pd.DataFrame(columns, copy=False)
    is_new_time = mark_run_starts(sort_keys)
    tied_rows = np.flatnonzero(~(is_new_time & np.roll(is_new_time, -1)))
    if not len(tied_rows):
        return table
    registers = intervals.filter(REGISTER_KEY_COLUMNS).take(tied_rows).set_axis(tied_rows)
    repetitions = _mark_repetitions(table.take(tied_rows), registers)
    order = np.lexsort((repetitions, starts[tied_rows], sort_keys[tied_rows]))
    source_rows = tied_rows[order]
    is_new_time[tied_rows] = mark_run_starts(sort_keys[source_rows], starts[source_rows], repetitions[order])
    if is_new_time.all():
        return table
    row_order = np.arange(len(table))
    row_order[tied_rows] = source_rows
    merged = aggregate_runs(table.take(row_order), is_new_time)
    return merged.assign(estimated=merged["estimated"] > 0) if "estimated" in merged else merged


def _mark_repetitions(rows: pd.DataFrame, registers: pd.DataFrame) -> IntArray:
    """Return 1 for the second pass of a repeated hour among `rows`, whose meters are `registers`, else 0.

    A register that repeats more than an hour of one day has parallel rows, not a clock change.
    """
    day_keys = [rows["customer"], rows["date"], *(registers[name] for name in registers)]
    is_repeated = rows.groupby([*day_keys, rows[START_SECOND_COLUMN]], dropna=False).cumcount() > 0
    repeated_seconds = (rows[LENGTH_SECONDS_COLUMN] * is_repeated).groupby(day_keys, dropna=False)
    is_clock_change = repeated_seconds.transform("sum") <= SECONDS_PER_HOUR
    return np.asarray(is_repeated & is_clock_change, np.int64)
