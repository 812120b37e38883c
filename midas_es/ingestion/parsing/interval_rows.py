"""Recognizes rows that are daily or sub-daily readings, and parses their time labels."""

import re
from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, DateArray, IntArray
from midas_es.common.categoricals import broadcast_category_values
from midas_es.common.dates import ONE_DAY, SECONDS_PER_HOUR
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import (
    DURATION_COLUMN,
    IS_END_LABEL_COLUMN,
    IS_SLOT_COLUMN,
    SECOND_OF_DAY_COLUMN,
)
from midas_es.ingestion.parsing.column_parser import ColumnParser
from midas_es.ingestion.parsing.dates import (
    MAX_SLOT_NUMBER,
    parse_time,
    sample_date_intervals,
    sample_dated_rows,
)
from midas_es.ingestion.parsing.value_format import ParsedTimestamps

_MIN_SINGLE_DAY_SHARE = 0.9
_MIN_READINGS_PER_DAY = 1.5
_MIN_DAILY_STEP_SHARE = 0.5
_INVALID_SECOND = -1


def parse_interval_readings(
    parser: ColumnParser, start: ParsedTimestamps | None, end: ParsedTimestamps
) -> dict[str, Any]:
    """Return the time columns of readings dated by `start` or else `end`, or an empty dict for bills.

    The labels stay as written: cleaning/intervals.py resolves them, with all of a customer's rows at hand.
    """
    timestamps, value_format = start or end, parser.value_format
    reading_dates = timestamps.dates
    is_sampled = sample_dated_rows(parser.customer_ids, reading_dates)
    if not is_sampled.any() or (
        start
        and np.mean(end.dates[is_sampled] - reading_dates[is_sampled] <= ONE_DAY) < _MIN_SINGLE_DAY_SHARE
    ):
        return {}
    has_hour_column = "hour" in parser.layout.known_columns
    seconds, is_slot = _parse_hour_column(parser) if has_hour_column else (timestamps.seconds, None)
    is_stated = value_format.column_map.interval_seconds or "time_label" in value_format.column_map.format
    if seconds is None and value_format.has_sub_daily_rows:  # A batch of midnights.
        seconds = np.zeros(len(reading_dates), int)
    # Unreadable labels differ too, and must not pass for one time.
    labels: Any = (
        parser.batch.get_text_column(parser.layout.get_column_index("hour")).codes
        if has_hour_column
        else seconds
    )
    if seconds is not None and (
        value_format.has_sub_daily_rows
        or is_stated
        or _has_several_times_per_day(parser, reading_dates, labels, is_sampled)
    ):
        value_format.has_sub_daily_rows = True
        value_format.format_notes.add(Message("format.hourly-rows", "readings by the hour, summed to months"))
        if has_hour_column:
            parser.handle_invalid_cells(
                "hour",
                parser.layout.get_column_index("hour"),
                (seconds == _INVALID_SECOND) & ~np.isnat(reading_dates),
                Message("import.expected-times", "times of day"),
                reasons.INVALID_HOUR,
            )
        return _build_time_columns(parser, reading_dates, seconds, is_slot, has_start=start is not None)
    intervals = sample_date_intervals(parser.customer_ids, reading_dates)
    if len(intervals) and np.mean(intervals == 1) > _MIN_DAILY_STEP_SHARE:
        value_format.format_notes.add(Message("format.daily-rows", "readings by the day, summed to months"))
        return {"period_end": reading_dates, "days": np.ones(len(reading_dates))}
    return {}


def _has_several_times_per_day(
    parser: ColumnParser, dates: DateArray, labels: IntArray, is_sampled: BoolArray
) -> bool:
    rows = pd.DataFrame(
        {
            "customer": parser.customer_ids.codes[is_sampled],
            "day": dates[is_sampled],
            "label": labels[is_sampled],
        }
    )
    return len(rows.drop_duplicates()) >= _MIN_READINGS_PER_DAY * len(
        rows.drop_duplicates(["customer", "day"])
    )


def _build_time_columns(
    parser: ColumnParser, dates: DateArray, seconds: IntArray, is_slot: BoolArray | None, has_start: bool
) -> dict[str, Any]:
    column_map, row_count = parser.value_format.column_map, len(dates)
    columns = {"period_end": dates, SECOND_OF_DAY_COLUMN: seconds.astype(float), "days": np.ones(row_count)}
    time_label = column_map.format.get("time_label") or parser.layout.time_label
    if time_label or (has_start and is_slot is None):
        columns[IS_END_LABEL_COLUMN] = np.full(row_count, float(time_label == "end"))
    if is_slot is not None and is_slot.any():
        columns[IS_SLOT_COLUMN] = is_slot.astype(float)
    if column_map.interval_seconds:
        columns[DURATION_COLUMN] = np.full(row_count, float(column_map.interval_seconds))
    return columns


def _parse_hour_column(parser: ColumnParser) -> tuple[IntArray, BoolArray]:
    """Return the label of each row in seconds, and a mask of the labels that are slot numbers."""
    column = parser.batch.get_text_column(parser.layout.get_column_index("hour"))
    texts = [re.sub(r"^[Hh]|[.,]0+$|\s*h$", "", text.partition("-")[0].strip()) for text in column.categories]
    numbers = [int(text) if re.fullmatch("[0-9]{1,4}", text) else None for text in texts]
    if any(number > MAX_SLOT_NUMBER for number in numbers if number):  # Times such as 0730.
        texts = [
            text if number is None else "{}:{:02}".format(*divmod(number, 100))
            for text, number in zip(texts, numbers, strict=True)
        ]
        numbers = [None] * len(texts)
    seconds = [
        parse_time(text) if number is None else number * SECONDS_PER_HOUR
        for text, number in zip(texts, numbers, strict=True)
    ]
    return (
        broadcast_category_values(
            column, [_INVALID_SECOND if second is None else second for second in seconds], _INVALID_SECOND
        ),
        broadcast_category_values(column, [number is not None for number in numbers], False),
    )
