"""Dates the numbered columns of a wide file: months of a year, months counted back, or intervals of a day."""

from typing import Any

import numpy as np

from midas_es.common.arrays import DateArray, FloatArray
from midas_es.common.categoricals import broadcast_category_values
from midas_es.common.dates import SECONDS_PER_DAY, SECONDS_PER_HOUR
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import (
    DURATION_COLUMN,
    IS_POWER_COLUMN,
    IS_SLOT_COLUMN,
    SECOND_OF_DAY_COLUMN,
)
from midas_es.ingestion.mapping.constant_columns import find_year
from midas_es.ingestion.mapping.series import REFERENCE_COLUMNS, ColumnSeries, create_unclear_series_error
from midas_es.ingestion.parsing.cells import mark_non_blank_cells
from midas_es.ingestion.parsing.column_parser import ColumnParser, sum_present_values
from midas_es.ingestion.parsing.dates import MISSING_DATE, get_month_end, sample_date_intervals


def build_series_columns(parser: ColumnParser, series: ColumnSeries, energy: FloatArray) -> dict[str, Any]:
    """Return the bill columns of `series`, each of which broadcasts to a period by row matrix.

    `energy` has a row for each column of `series`. Periods are in order of time.
    """
    column_positions = np.array(list(series.positions.values()))
    positions = np.unique(column_positions)[:: -1 if series.kind == "months_back" else 1]
    kwh = np.array([sum_present_values(list(energy[column_positions == position])) for position in positions])
    reference_dates = _parse_reference_dates(parser, series)
    parser.rejection_masks[reasons.NO_DATE] = np.isnat(reference_dates)
    if series.kind == "intervals":
        return _build_interval_columns(parser, series, reference_dates, kwh)
    parser.value_format.format_notes.add(
        Message("format.month-columns", "a column per month of the year")
        if series.kind == "months"
        else Message("format.months-back-columns", "a column per month before the row's date")
    )
    month_offsets = positions - 1 if series.kind == "months" else -positions
    months = reference_dates.astype("M8[M]") + month_offsets[:, None].astype("m8[M]")
    return {"period_start": months.astype("M8[s]"), "period_end": get_month_end(months), "kwh": kwh}


def _parse_reference_dates(parser: ColumnParser, series: ColumnSeries) -> DateArray:
    """Return the date to which each row's columns refer: its day, or the first day of its year."""
    name = next(name for name in REFERENCE_COLUMNS[series.kind] if name in parser.layout.known_columns)
    column_index = parser.layout.get_column_index(name)
    if name != "year":
        parser.value_format.is_hourly = series.kind == "intervals"
        return parser.parse_timestamp_column(name, column_index, reasons.INVALID_DATE).dates
    column = parser.batch.get_text_column(column_index)
    years = np.array([find_year(text) or "NaT" for text in column.categories], "M8[s]")
    dates = broadcast_category_values(column, years, MISSING_DATE)
    parser.handle_invalid_cells(
        name,
        column_index,
        np.isnat(dates) & mark_non_blank_cells(column),
        Message("import.expected-years", "years"),
        reasons.INVALID_DATE,
    )
    return dates


def _build_interval_columns(
    parser: ColumnParser, series: ColumnSeries, dates: DateArray, kwh: FloatArray
) -> dict[str, Any]:
    """Return the columns that a file with one row per numbered interval would give."""
    value_format = parser.value_format
    if (
        series.requires_daily_rows
        and not value_format.has_sub_daily_rows
        and 1 not in sample_date_intervals(parser.customer_ids, dates)
    ):
        raise create_unclear_series_error(value_format.source, [series.template], "")
    value_format.has_sub_daily_rows = True
    value_format.format_notes.add(
        Message("format.interval-columns", "a column per interval of the day, summed to months")
    )
    extra_hour = kwh[SECONDS_PER_DAY // series.interval_seconds :]
    extra_hour[:, ~np.nan_to_num(extra_hour).any(axis=0)] = np.nan  # Zeros pad it on ordinary days.
    columns = {
        "period_end": dates,
        SECOND_OF_DAY_COLUMN: np.arange(1.0, len(kwh) + 1)[:, None] * SECONDS_PER_HOUR,
        IS_SLOT_COLUMN: 1.0,
        DURATION_COLUMN: float(series.interval_seconds),
        "days": 1.0,
        "kwh": kwh,
    }
    return columns | ({IS_POWER_COLUMN: 1.0} if series.is_power else {})
