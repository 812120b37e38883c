"""Converts a file with one column per month, day or interval to bills."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from midas_es.common.arrays import BoolArray, DateArray, FloatArray, IntArray, mark_run_starts
from midas_es.common.dates import ONE_DAY
from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion.formats.batching import RawBatch
from midas_es.ingestion.formats.raw_table import build_arrow_table
from midas_es.ingestion.import_log import IS_POWER_COLUMN
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.parsing import dates
from midas_es.ingestion.parsing.cells import concat_arrow_columns, to_text_categorical
from midas_es.ingestion.parsing.column_parser import ColumnParser
from midas_es.ingestion.parsing.dates import get_month_end, is_first_of_month
from midas_es.ingestion.parsing.numbers import scale_by_power_of_ten
from midas_es.ingestion.parsing.unit_column import parse_unit_factors
lazy from midas_es.ingestion.parsing.series_format import build_series_columns

_MAX_MONTH_DAYS = 31
_READING_CYCLES = (2, 3, 4, 6)  # In months.
_MIN_CYCLE_COUNT = 3
_MIN_CYCLE_SHARE = 0.6  # Of the gaps between a row's values.


def convert_wide_to_long(
    parser: ColumnParser, row_columns: dict[str, Any]
) -> tuple[IntArray, dict[str, Any]]:
    """Return each bill's row index in `parser`, and the bill columns. An empty row is kept, undated.

    `row_columns` has the parsed columns that are not periods.
    """
    series, energy = parser.layout.series, _parse_energy_matrix(parser)
    parsed_units = parse_unit_factors(parser, row_columns, bool(series and series.interval_seconds))
    if parsed_units:
        energy = energy * np.nan_to_num(parsed_units[0] / 10.0**parser.layout.unit_exponent, nan=1)
    columns = build_series_columns(parser, series, energy) if series else _build_dated_columns(parser, energy)
    if parsed_units and parsed_units[1].any():
        columns[IS_POWER_COLUMN] = parsed_units[1].astype(float)
    is_present = ~np.isnan(columns["kwh"])
    if "period_start" in columns and "days" not in columns and not is_present.all():
        extra_months = (_count_covered_months(is_present) - 1).astype("m8[M]")
        columns["period_start"] = (columns["period_start"].astype("M8[M]") - extra_months).astype("M8[s]")
    is_empty = ~is_present.any(axis=0)
    is_present[0] |= is_empty
    rows, period = np.nonzero(is_present.T)
    bills = {
        name: np.broadcast_to(values, is_present.shape)[period, rows] for name, values in columns.items()
    }
    bills["period_end"][is_empty[rows]] = dates.MISSING_DATE
    return rows, bills


def _build_dated_columns(parser: ColumnParser, energy: FloatArray) -> dict[str, Any]:
    """Return the bill columns for `energy`, whose rows have dates as their headers."""
    header_dates, is_monthly = _parse_header_dates(parser)
    order = np.argsort(header_dates)
    header_dates, energy = header_dates[order], energy[order]
    intervals = np.diff(header_dates) // ONE_DAY
    if not is_monthly and len(intervals) > 0 and np.median(intervals) == 1:
        parser.value_format.format_notes.add(
            Message("format.daily-columns", "a column per day, summed to months")
        )
        return {"period_end": header_dates[:, None], "days": 1.0, "kwh": energy}
    parser.value_format.format_notes.add(Message("format.period-columns", "a column per period"))
    columns = {
        "period_end": get_month_end(header_dates)[:, None] if is_monthly else header_dates[:, None],
        "kwh": energy,
    }
    if is_monthly and min(intervals, default=0) <= _MAX_MONTH_DAYS:
        columns["period_start"] = header_dates[:, None]
    return columns


def _count_covered_months(is_present: BoolArray) -> IntArray:
    """Return the months that each cell of the month by row matrix `is_present` covers.

    That is one, except where a row's values come at a regular cycle of a few months with blanks between.
    """
    rows, months = np.nonzero(is_present.T)
    month_count, row_count = is_present.shape
    gaps = np.where(mark_run_starts(rows), 0, np.diff(months, prepend=0))
    counts = np.array([np.bincount(rows[gaps == cycle], minlength=row_count) for cycle in _READING_CYCLES])
    cycles, cycle_counts = np.array(_READING_CYCLES)[counts.argmax(axis=0)][rows], counts.max(axis=0)[rows]
    gap_counts = is_present.sum(axis=0)[rows] - 1
    is_regular = (cycle_counts >= _MIN_CYCLE_COUNT) & (cycle_counts >= _MIN_CYCLE_SHARE * gap_counts)
    fills_short_file = (
        (cycle_counts == gap_counts) & (gap_counts > 1) & ((gap_counts + 1) * cycles >= month_count)
    )
    is_cycle = gaps == cycles
    is_run_middle = is_cycle & np.roll(is_cycle, 1) & np.roll(is_cycle, -1)  # The rhythm may change in time.
    is_in_run = np.logical_or.reduce([np.roll(is_run_middle, shift) for shift in (-2, -1, 0, 1)])
    has_cycle = (is_regular | fills_short_file | is_in_run) & ((gaps == 0) | (gaps >= cycles))
    covered_months = np.ones(is_present.shape, np.int64)
    covered_months[months[has_cycle], rows[has_cycle]] = cycles[has_cycle]
    return covered_months


def _parse_header_dates(parser: ColumnParser) -> tuple[DateArray, bool]:
    """Return the date of each period column, and whether the dates denote whole months."""
    headers = list(parser.layout.period_columns.values())
    value_format = replace(
        parser.value_format,
        header=[Message("import.header-row-label", "the header")],
        column_types={},
        resolved_formats={},
    )
    one_customer = to_text_categorical(pa.chunked_array([["all"] * len(headers)]))
    header_dates = value_format.parse_timestamps(
        RawBatch(build_arrow_table([pa.array(headers)]), np.arange(len(headers))), 0, customers=one_customer
    ).dates
    if np.isnat(header_dates).any() or len(np.unique(header_dates)) < len(header_dates):
        raise InputError(
            Message(
                "import.invalid-header-dates",
                "The dates in the header of {source} repeat, or are not all written alike. Correct them.",
                source=value_format.source,
            )
        )
    return header_dates, bool(is_first_of_month(header_dates).all())


def _parse_energy_matrix(parser: ColumnParser) -> FloatArray:
    """Parse all the period columns with one format, as a period by row matrix."""
    stacked = concat_arrow_columns(
        [parser.batch.cells[column_index] for column_index in parser.layout.period_columns]
    )
    value_format = replace(
        parser.value_format,
        header=[Message("import.period-columns-label", "the dates")],
        column_types={},
        resolved_formats={},
    )
    values, is_invalid = value_format.parse_numbers(build_arrow_table([stacked]), 0)
    if is_invalid.any():
        first_index = int(is_invalid.argmax())
        source, line = parser.import_log.get_row_location(
            parser.batch.row_ids[first_index % len(parser.customer_ids)]
        )
        details = {"value": str(stacked[first_index])[:MAX_QUOTED_LENGTH], "line": line, "source": source}
        if is_invalid.sum() > max(1, int(np.count_nonzero(~np.isnan(values)))):
            raise InputError(
                Message(
                    "import.invalid-period-columns",
                    "Most cells under the dates are not numbers, such as `{value}` on line {line} of "
                    "{source}. They must hold energy.",
                    **details,
                )
            )
        parser.import_log.add_warning(
            PluralMessage(
                "import.invalid-energy-cells",
                "{count:,} energy cell was left empty because it is not a number: `{value}` on line "
                "{line} of {source}.",
                "{count:,} energy cells were left empty because they are not numbers, such as "
                "`{value}` on line {line} of {source}.",
                count=is_invalid.sum(),
                **details,
            )
        )
    return scale_by_power_of_ten(values, parser.layout.unit_exponent).reshape(
        len(parser.layout.period_columns), -1
    )
