"""Parses the period columns of a file with one row per bill or reading."""

from typing import Any

import numpy as np

from midas_es.common.arrays import DateArray
from midas_es.common.categoricals import broadcast_category_values
from midas_es.common.dates import EPOCH_YEAR, MONTHS_PER_YEAR, ONE_DAY, SECONDS_PER_DAY, shift_period_ends
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.billing_interval import BILLING_MONTH_DAYS
from midas_es.ingestion.mapping.headers import create_missing_columns_error
from midas_es.ingestion.mapping.synonyms import MONTH_NUMBERS_BY_NAME
from midas_es.ingestion.parsing import dates
from midas_es.ingestion.parsing.cells import mark_non_blank_cells
from midas_es.ingestion.parsing.column_parser import ColumnParser
from midas_es.ingestion.parsing.dates import (
    get_month_end,
    is_first_of_month,
    sample_date_intervals,
    sample_dated_rows,
)
from midas_es.ingestion.parsing.interval_rows import parse_interval_readings
from midas_es.ingestion.parsing.value_format import ParsedTimestamps

_MIN_MONTHLY_INTERVAL_DAYS = 25
_MIN_FIRST_OF_MONTH_SHARE = 0.8
_HOUR_LABEL_COUNTS = range(
    23, dates.MAX_SLOT_NUMBER + 1
)  # From hours to five minutes, allowing for clock changes.
_MAX_YEAR = 9999
_MAX_STATED_DAYS, _MAX_STATED_MONTHS = 9999, 99  # Bounds that keep the date arithmetic from overflowing.
_YEARS_PER_CENTURY, _CENTURY_START_YEAR = 100, 2000  # For two-digit years.
_SECOND_KEY_STRIDE = 2**40  # More than the seconds between any two dates.
_SHARED_DAY_KEY = -1  # In `resolved_formats`, whose other keys are column indices.


def parse_period_columns(parser: ColumnParser, columns: dict[str, Any]) -> dict[str, Any]:
    """Return `period_end` and, if given, `period_start`, using the period lengths in `columns`.

    Daily rows also get `days`, and hourly rows `SECOND_OF_DAY_COLUMN` as well.
    """
    layout, value_format = parser.layout, parser.value_format
    value_format.is_hourly = (
        "hour" in layout.known_columns
        and len(parser.batch.get_text_column(layout.get_column_index("hour")).categories)
        in _HOUR_LABEL_COUNTS
    )
    start = (
        parser.parse_timestamp_column("period_start", layout.get_column_index("period_start"))
        if "period_start" in layout.known_columns
        else None
    )
    if "period_end" in layout.known_columns:
        end = parser.parse_timestamp_column(
            "period_end", layout.get_column_index("period_end"), reasons.INVALID_DATE
        )
    elif "month" in layout.known_columns:
        end = _parse_month_column(parser)
    else:
        assert start is not None
        end = _infer_period_ends(parser, start, columns)
    if interval_columns := parse_interval_readings(parser, start, end):
        return interval_columns
    if start is None:
        return {"period_end": end.dates}
    first, last = _convert_to_inclusive_bounds(parser, start.dates, end.dates)
    parser.rejection_masks[reasons.NEGATIVE_PERIOD] = start.dates > end.dates
    return {"period_start": np.minimum(first, last), "period_end": last}


def _parse_month_column(parser: ColumnParser) -> ParsedTimestamps:
    """Parse the month column, with the year column if there is one, to month ends."""
    column_index = parser.layout.get_column_index("month")
    months = parser.batch.get_text_column(column_index)
    numbers = [
        MONTH_NUMBERS_BY_NAME.get(
            normalize_text(text).rstrip("."), int(text) if text.isdecimal() and len(text) < 3 else 0
        )
        for text in months.categories
    ]
    if "year" not in parser.layout.known_columns or not any(numbers):
        timestamps = parser.parse_timestamp_column("month", column_index, reasons.INVALID_DATE)
        are_month_labels = (is_first_of_month(timestamps.dates) | np.isnat(timestamps.dates)).all()
        return (
            ParsedTimestamps(get_month_end(timestamps.dates), None, timestamps.is_invalid)
            if are_month_labels
            else timestamps
        )
    month = broadcast_category_values(months, numbers, 0)
    year = (
        np.nan_to_num(
            parser.parse_number_column(
                "year", parser.layout.get_column_index("year"), rejection_reason=reasons.INVALID_DATE
            )
        )
        .clip(0, _MAX_YEAR)
        .astype(int)
    )
    is_valid = (month >= 1) & (month <= MONTHS_PER_YEAR) & (year > 0)
    parser.handle_invalid_cells(
        "month",
        column_index,
        mark_non_blank_cells(months) & ~is_valid,
        Message("import.expected-months", "months"),
        reasons.INVALID_DATE,
    )
    full_year = np.where(year < _YEARS_PER_CENTURY, year + _CENTURY_START_YEAR, year)
    month_indices = (full_year - EPOCH_YEAR) * MONTHS_PER_YEAR + month - 1
    month_ends = get_month_end(month_indices.astype("M8[M]"))
    return ParsedTimestamps(np.where(is_valid, month_ends, dates.MISSING_DATE), None, ~is_valid)


def _infer_period_ends(
    parser: ColumnParser, start: ParsedTimestamps, columns: dict[str, Any]
) -> ParsedTimestamps:
    """Infer the period ends of a file that gives only each period's `start`."""
    intervals = sample_date_intervals(parser.customer_ids, start.dates)
    if "period_days" in columns:
        end_dates = (
            start.dates
            + (np.nan_to_num(columns["period_days"], nan=1).clip(1, _MAX_STATED_DAYS).astype(int) - 1)
            * ONE_DAY
        )
    elif "period_months" in columns or (len(intervals) and np.median(intervals) > _MIN_MONTHLY_INTERVAL_DAYS):
        months = columns.get(
            "period_months", np.round(np.median(intervals) / BILLING_MONTH_DAYS) if len(intervals) else 1
        )
        end_dates = shift_period_ends(
            start.dates - ONE_DAY, np.nan_to_num(months, nan=1).clip(1, _MAX_STATED_MONTHS).astype(int)
        )
    elif start.seconds is not None or len(intervals) or "hour" in parser.layout.known_columns:
        end_dates = start.dates + (int(np.median(intervals)) - 1 if len(intervals) else 0) * ONE_DAY
    else:
        raise create_missing_columns_error(
            parser.value_format.source, parser.layout.schema.map_section, parser.layout.header, ["period_end"]
        )
    parser.rejection_masks[reasons.INVALID_DATE] = start.is_invalid
    return ParsedTimestamps(end_dates, None, start.is_invalid)


def _convert_to_inclusive_bounds(
    parser: ColumnParser, start: DateArray, end: DateArray
) -> tuple[DateArray, DateArray]:
    """Assign a day on which one period ends and the next starts to only one of them."""
    value_format = parser.value_format
    shared_day = value_format.column_map.format.get("shared_day") or value_format.resolved_formats.get(
        _SHARED_DAY_KEY
    )
    is_sampled = sample_dated_rows(parser.customer_ids, end) & ~np.isnat(start)
    if shared_day is None and is_sampled.any():
        customer = parser.customer_ids.codes[is_sampled].astype(np.int64) * _SECOND_KEY_STRIDE
        starts, ends = customer + start[is_sampled].view(np.int64), customer + end[is_sampled].view(np.int64)
        shared_count, adjacent_count = (
            np.isin(starts[starts < ends], ends + step).sum() for step in (0, SECONDS_PER_DAY)
        )
        if (
            shared_count >= adjacent_count
            and np.mean(is_first_of_month(end[is_sampled]) & is_first_of_month(start[is_sampled]))
            > _MIN_FIRST_OF_MONTH_SHARE
        ):
            shared_day = "later"
        elif shared_count > adjacent_count or (
            not adjacent_count and np.all(is_first_of_month(start[is_sampled] + ONE_DAY))
        ):
            shared_day = "earlier"
        value_format.resolved_formats[_SHARED_DAY_KEY] = shared_day or "neither"
    if shared_day == "earlier":
        value_format.format_notes.add(
            Message("format.exclusive-start", "a period starts the day after its start date")
        )
        return start + ONE_DAY, end
    if shared_day == "later":
        value_format.format_notes.add(
            Message("format.exclusive-end", "a period ends the day before its end date")
        )
        return start, end - ONE_DAY
    return start, end
