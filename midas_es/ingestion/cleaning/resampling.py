"""Aggregates daily and hourly readings to calendar months."""

from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, IntArray, mark_run_starts
from midas_es.common.dates import SECONDS_PER_DAY, get_month_index
from midas_es.ingestion.cleaning.duplicates import OCCURRENCE_INDEX_COLUMN
from midas_es.ingestion.import_log import ROW_ID_COLUMN
from midas_es.schema.tables import ENERGY_DECIMALS

_FIRST_VALUE_COLUMNS = ("period_start", "index_start")
_UFUNCS_BY_COLUMN: dict[str, np.ufunc] = {"max_kw": np.fmax, ROW_ID_COLUMN: np.minimum}
_MIN_ESTIMATED_SHARE = 0.5  # A month is estimated if a larger share of its readings is.
_CLOCK_CHANGE_DAYS = 0.05  # Just over one hour.


def resample_intervals_to_months(intervals: pd.DataFrame) -> pd.DataFrame:
    """Aggregate `intervals`, from `build_intervals`, to bills that span each month's days with data.

    A meter's registers are added up, so that a tariff period is not averaged over its own hours alone.
    """
    starts, ends = (intervals[name].to_numpy().view(np.int64) for name in ("period_start", "period_end"))
    last_days = (ends - 1) // SECONDS_PER_DAY
    keys = [intervals["customer"].to_numpy(), get_month_index(last_days)]
    keys += [intervals["meter_id"].cat.codes.to_numpy()] if "meter_id" in intervals else []
    is_new_month = mark_run_starts(*keys)
    bills = aggregate_runs(intervals.drop(columns="register", errors="ignore"), is_new_month)
    bills["period_start"] = bills["period_start"].dt.normalize()
    bills["period_end"] = (bills["period_end"] - np.timedelta64(1, "s")).dt.normalize()
    if "estimated" in bills:
        bills["estimated"] = bills["estimated"] > _MIN_ESTIMATED_SHARE
    seconds = (ends - starts) * (is_new_month | mark_run_starts(starts))
    days = (np.add.reduceat(seconds, np.flatnonzero(is_new_month)) / SECONDS_PER_DAY).round(ENERGY_DECIMALS)
    period_days = ((bills["period_end"] - bills["period_start"]).dt.days + 1).to_numpy()
    # The hour that clocks skip in spring is not a missing one.
    return bills.assign(
        days=np.where(period_days - days > _CLOCK_CHANGE_DAYS, days, period_days),
        **{OCCURRENCE_INDEX_COLUMN: 0},
    )


def aggregate_runs(rows: pd.DataFrame, is_run_start: BoolArray) -> pd.DataFrame:
    """Aggregate the runs of `rows` that `is_run_start` delimits, skipping missing values.

    Energy is summed and `estimated` becomes a share. Most other columns keep their last value.
    """
    run_starts = np.flatnonzero(is_run_start)
    return pd.DataFrame({name: _aggregate_column(rows[name], run_starts) for name in rows}, copy=False)


def _aggregate_column(column: pd.Series[Any], run_starts: IntArray) -> Any:
    name = str(column.name)
    if name in _UFUNCS_BY_COLUMN:
        return _UFUNCS_BY_COLUMN[name].reduceat(column.to_numpy(), run_starts)
    is_present = column.notna().to_numpy()
    is_complete = is_present.all()
    run_stops = np.append(run_starts, len(column))[1:]
    is_energy = column.dtype.kind == "f" and (name == "index_advance" or "kwh" in name or "kvarh" in name)
    if is_energy or name == "estimated":
        counts = run_stops - run_starts if is_complete else np.add.reduceat(is_present, run_starts, dtype=int)
        values = column.to_numpy(float) if is_complete else column.to_numpy(float, na_value=0)
        totals = np.add.reduceat(values, run_starts)
        if is_energy:
            return np.where(counts > 0, totals.round(ENERGY_DECIMALS), np.nan)
        return totals / np.maximum(counts, 1)
    takes_first = name in _FIRST_VALUE_COLUMNS
    rows = run_starts if takes_first else run_stops - 1
    if not is_complete:
        present_rows = np.flatnonzero(is_present)
        indices = (
            present_rows.searchsorted(run_starts) if takes_first else present_rows.searchsorted(run_stops) - 1
        )
        rows = np.append(present_rows, -1)[indices]
        rows = np.where((rows >= run_starts) & (rows < run_stops), rows, -1)
    return column.array.take(rows, allow_fill=True)
