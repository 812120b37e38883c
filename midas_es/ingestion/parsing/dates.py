"""Parses dates and times in the formats that exports use."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray, DateArray, IntArray, mark_run_starts
from midas_es.common.categoricals import (
    broadcast_category_values,
    count_rows_per_category,
    get_category_array,
)
from midas_es.common.dates import (
    DAY_KEY_STRIDE,
    DAYS_PER_COMMON_YEAR,
    EPOCH_YEAR,
    MONTHS_PER_YEAR,
    ONE_DAY,
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
)
from midas_es.common.text import normalize_text
from midas_es.ingestion.mapping.synonyms import MONTH_NUMBERS_BY_NAME
from midas_es.ingestion.parsing.cells import mark_blank_texts, to_text_categorical

DATE_ORDERS = ("day-first", "month-first", "year-first")

MAX_SLOT_NUMBER = 300  # Intervals of five minutes in a day of 25 hours.
MISSING_DATE = np.datetime64("NaT", "s")
_TIME_PATTERN = (
    r"(\d{1,2})[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?\s?m\.?)?\s*(?:z|utc|[-+]\d\d:?\d*)?"
)
_DATETIME_PATTERN = re.compile(rf"(.*?\d)(?:t|,?\s+|:)({_TIME_PATTERN})")
_EXCEL_EPOCH = date(1899, 12, 30)
DateParts = tuple[int, int, int]  # year, month, day; the day is 0 where only the month is given
_SAMPLE_CUSTOMER_COUNT = 200
_TWO_DIGIT_YEAR_PIVOT = 60
_TWO_DIGIT_YEAR_CENTURIES = (2000, 1900)  # Below the pivot, and from it.
_EXCEL_SERIAL_RANGE = range(20_001, 80_000)  # 1954 to 2119.
_EXCEL_SERIAL_LENGTH = len(str(_EXCEL_SERIAL_RANGE.start))
_FULL_YEAR_LENGTH, _SHORT_FIELD_LENGTH, _COMPACT_DATE_LENGTH = len("YYYY"), len("MM"), len("YYYYMMDD")
_MAX_TIMESTAMP_LENGTH = 60
_MAX_WORD_COUNT = 3  # The month, and a weekday such as "segunda-feira".
_MAX_HOUR = 25  # The last hour of the day on which daylight saving time ends.
_MAX_MINUTE = 59
_HOURS_PER_HALF_DAY = 12
_MINUTES_PER_DAY = SECONDS_PER_DAY // SECONDS_PER_MINUTE
# Another order is suspect if its date range is this long, and this many times the year-first range.
_MIN_SUSPECT_SPAN_SECONDS = 15 * DAYS_PER_COMMON_YEAR * SECONDS_PER_DAY
_MIN_SUSPECT_SPAN_RATIO = 4
_INVALID_DAY = -1
_INVALID_DATE_PARTS = (0, 0, _INVALID_DAY)


@dataclass(frozen=True)
class DateCandidates:
    """The distinct texts of a column, parsed in each of `DATE_ORDERS`."""

    column: pd.Categorical
    dates_by_order: dict[str, DateArray]  # a month alone stands for its first day
    is_month_only: BoolArray
    seconds: IntArray  # since midnight; 24:00 is kept as it is

    def get_row_dates(self, order: str, month_end: bool = False) -> DateArray:
        """Return each row's date in `order`. With `month_end`, a month without a day gives its last day."""
        dates = self.dates_by_order[order]
        return broadcast_category_values(
            self.column,
            np.where(self.is_month_only, get_month_end(dates), dates) if month_end else dates,
            MISSING_DATE,
        )

    def mark_invalid_rows(self, order: str) -> BoolArray:
        """Mark the non-blank rows that are not dates in `order`. All zeros, as databases write, is blank."""
        values = get_category_array(self.column)
        is_blank = mark_blank_texts(values) | np.asarray(pc.match_substring_regex(values, r"^[0/.: -]+$"))
        return broadcast_category_values(self.column, np.isnat(self.dates_by_order[order]) & ~is_blank, False)

    def count_order_votes(self) -> tuple[int, int]:
        """Count the rows that are valid only day-first, and those valid only month-first."""
        is_day_first, is_month_first = (~np.isnat(self.dates_by_order[order]) for order in DATE_ORDERS[:2])
        if (is_day_first == is_month_first).all():
            return 0, 0
        counts = count_rows_per_category(self.column)
        day_first_count = int(counts[is_day_first & ~is_month_first].sum())
        month_first_count = int(counts[is_month_first & ~is_day_first].sum())
        return day_first_count, month_first_count

    def find_ambiguous_text(self) -> str | None:
        """Return a text whose date depends on the order, or None."""
        day_first, month_first = (self.dates_by_order[order].view(np.int64) for order in DATE_ORDERS[:2])
        is_ambiguous = day_first != month_first  # Compared as integers, so that NaT equals NaT.
        return str(self.column.categories[int(is_ambiguous.argmax())]) if is_ambiguous.any() else None

    def is_year_first_plausible(self, order: str) -> bool:
        """Return whether year-first gives a much shorter date range than `order`.

        24-01-31 and 24-02-05 are days apart, but would be decades apart with the year last.
        """
        is_valid = ~np.isnat(self.dates_by_order[order])
        ordered_dates = self.dates_by_order[order][is_valid]
        year_first_dates = self.dates_by_order["year-first"][is_valid]
        if not is_valid.any() or np.isnat(year_first_dates).any():
            return False
        span, year_first_span = (
            int(np.ptp(dates.view(np.int64))) for dates in (ordered_dates, year_first_dates)
        )
        return span > max(_MIN_SUSPECT_SPAN_RATIO * year_first_span, _MIN_SUSPECT_SPAN_SECONDS)


def sample_dated_rows(customer_ids: pd.Categorical, dates: DateArray) -> BoolArray:
    """Mark the rows with `dates` of a few hundred `customer_ids`, independently of the row order."""
    customer_count = len(customer_ids.categories)
    stride = customer_count // _SAMPLE_CUSTOMER_COUNT + 1
    is_sampled = np.arange(customer_count) % stride == 0
    return np.asarray(broadcast_category_values(customer_ids, is_sampled, False) & ~np.isnat(dates))


def sample_date_intervals(customer_ids: pd.Categorical, dates: DateArray) -> IntArray:
    """Return the days between consecutive `dates` of each customer in a sample of `customer_ids`."""
    rows = sample_dated_rows(customer_ids, dates)
    days = dates[rows].view(np.int64) // SECONDS_PER_DAY
    keys = customer_ids.codes[rows].astype(np.int64) * DAY_KEY_STRIDE + days
    intervals = np.diff(np.unique(keys[mark_run_starts(keys)]))
    return intervals[intervals < DAY_KEY_STRIDE // 2]  # Larger differences are between customers.


def get_month_end(dates: DateArray) -> DateArray:
    """Return the last day of the month of each of `dates`."""
    return np.asarray((dates.astype("M8[M]") + np.timedelta64(1, "M")).astype("M8[s]") - ONE_DAY)


def is_first_of_month(dates: DateArray) -> BoolArray:
    """Mark the `dates` that are the first day of a month."""
    return np.asarray(dates.astype("M8[M]") == dates)


def parse_time(text: str) -> int | None:
    """Parse `text`, such as `13:30`, `1:30 PM` or `13`, to seconds since midnight, or None."""
    if text.isdecimal() and len(text) <= _SHORT_FIELD_LENGTH:
        text += ":00"
    match = re.fullmatch(_TIME_PATTERN, text.lower())
    if not match:
        return None
    hour, minute, second = (int(digits or 0) for digits in match.group(1, 2, 3))
    if hour > _MAX_HOUR or minute > _MAX_MINUTE:
        return None
    if meridiem := match[4]:
        hour = hour % _HOURS_PER_HALF_DAY + (_HOURS_PER_HALF_DAY if meridiem == "p" else 0)
    return hour * SECONDS_PER_HOUR + minute * SECONDS_PER_MINUTE + second


def parse_dates(column: pd.Categorical) -> DateCandidates:
    """Parse the categories of `column` in each of `DATE_ORDERS`."""
    values = get_category_array(column)
    with suppress(pa.ArrowInvalid):
        dates = values.cast(pa.date32()).to_numpy(zero_copy_only=False).astype("M8[s]")
        return DateCandidates(
            column, dict.fromkeys(DATE_ORDERS, dates), np.zeros(len(dates), bool), np.zeros(len(dates), int)
        )
    dates_and_times = [_split_date_and_time(text) for text in values.to_pylist()]
    parts_by_text = {text: _parse_date_parts(text) for text in {text for text, _ in dates_and_times}}
    parts = np.array([parts_by_text[text] for text, _ in dates_and_times], np.int64).reshape(
        -1, len(DATE_ORDERS), len(_INVALID_DATE_PARTS)
    )
    year, month, day = np.moveaxis(parts, 2, 0)
    months = ((year - EPOCH_YEAR) * MONTHS_PER_YEAR + month - 1).astype("M8[M]")
    all_dates = months.astype("M8[D]") + np.maximum(day - 1, 0).astype("m8[D]")
    is_valid = (
        (year > 0)
        & (month >= 1)
        & (month <= MONTHS_PER_YEAR)
        & (day >= 0)
        & (all_dates.astype("M8[M]") == months)
    )
    all_dates = np.where(is_valid, all_dates.astype("M8[s]"), MISSING_DATE)
    seconds = np.array([second for _, second in dates_and_times], np.int64)
    return DateCandidates(
        column, dict(zip(DATE_ORDERS, all_dates.T.copy(), strict=True)), day[:, 0] == 0, seconds
    )


def parse_utc_timestamps(values: pd.Series) -> pd.Series:
    """Parse `values` as UTC timestamps, with NaT for invalid ones.

    A value is in ISO 8601, except that its date may be day-first with a four-digit year.
    """
    texts = pa.table({"text": values.astype("str").str.strip()})["text"]
    fields = pc.extract_regex(texts, r"(?s)^(?P<date>\d\d?[/.-]\d\d?[/.-]\d{4})(?P<time>.*)$")
    day_first_texts = to_text_categorical(pc.struct_field(fields, "date"))
    dates = parse_dates(day_first_texts).get_row_dates("day-first")
    iso_dates = pa.array(dates, from_pandas=True).cast(pa.date32()).cast(texts.type)
    iso_texts = pc.binary_join_element_wise(
        iso_dates, pc.struct_field(fields, "time"), pa.scalar("", texts.type)
    )
    normalized = pc.coalesce(iso_texts, texts).to_pandas().set_axis(values.index)
    timestamps: pd.Series = pd.to_datetime(normalized, format="ISO8601", errors="coerce", utc=True)
    return timestamps


def _split_date_and_time(text: str) -> tuple[str, int]:
    """Split `text` into its date and its local time in seconds. A UTC offset is ignored."""
    text = normalize_text(text[:_MAX_TIMESTAMP_LENGTH])
    if match := _DATETIME_PATTERN.fullmatch(text):
        return match[1], parse_time(match[2]) or 0
    if match := re.fullmatch(r"(\d{5})[.,](\d+)", text):
        return match[1], round(float(f".{match[2]}") * _MINUTES_PER_DAY) * SECONDS_PER_MINUTE
    return text, 0


def _parse_year(text: str) -> int:
    """Parse `text` as a year of four or two digits, or return 0."""
    if len(text) == _FULL_YEAR_LENGTH:
        return int(text)
    if len(text) == _SHORT_FIELD_LENGTH:
        return int(text) + _TWO_DIGIT_YEAR_CENTURIES[int(text) >= _TWO_DIGIT_YEAR_PIVOT]
    return 0


def _parse_date_parts(text: str) -> list[DateParts]:
    """Return the year, month and day of `text` in each of `DATE_ORDERS`."""
    tokens = re.findall(r"[0-9]+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bdel?\b|\bof\b", " ", text))
    numbers = [token for token in tokens if token.isdecimal()]
    months = [MONTH_NUMBERS_BY_NAME[token] for token in tokens if token in MONTH_NUMBERS_BY_NAME]
    if any(len(number) > _COMPACT_DATE_LENGTH for number in numbers):
        numbers = []
    elif months and len(tokens) - len(numbers) <= _MAX_WORD_COUNT:
        return [_parse_named_month_date(months[-1], numbers)] * len(DATE_ORDERS)
    elif len(numbers) < len(tokens):
        numbers = []
    elif len(numbers) == 1:
        numbers = _split_compact_date(numbers[0])
    match numbers:
        case [year, month, day] if len(year) == _FULL_YEAR_LENGTH:
            return [(int(year), int(month), int(day) or _INVALID_DAY)] * len(DATE_ORDERS)
        case [first, second, last] if int(first) and int(second):
            year_first = (_parse_year(first), int(second), int(last) or _INVALID_DAY)
            return [
                (_parse_year(last), int(second), int(first)),
                (_parse_year(last), int(first), int(second)),
                year_first,
            ]
        case [year, month] | [month, year] if (
            len(year) == _FULL_YEAR_LENGTH and len(month) <= _SHORT_FIELD_LENGTH
        ):
            return [(int(year), int(month), 0)] * len(DATE_ORDERS)
        case [month, year] if "/" in text:
            return [(_parse_year(year), int(month), 0)] * len(DATE_ORDERS)
    return [_INVALID_DATE_PARTS] * len(DATE_ORDERS)


def _parse_named_month_date(month: int, numbers: list[str]) -> DateParts:
    match numbers:
        case [year]:
            return _parse_year(year), month, 0
        case [year, day] if len(year) == _FULL_YEAR_LENGTH:
            return int(year), month, int(day) or _INVALID_DAY
        case [day, year]:
            return _parse_year(year), month, int(day) or _INVALID_DAY
    return _INVALID_DATE_PARTS


def _split_compact_date(digits: str) -> list[str]:
    """Split `digits`, a date without separators or a spreadsheet serial number, into its parts."""
    if len(digits) == _EXCEL_SERIAL_LENGTH and int(digits) in _EXCEL_SERIAL_RANGE:
        return str(_EXCEL_EPOCH + timedelta(int(digits))).split("-")
    if len(digits) == _COMPACT_DATE_LENGTH - 1:  # A numeric cell loses its leading zero.
        digits = "0" + digits
    match = re.fullmatch(r"((?:19|2\d|99)\d\d)(0\d|1[012])(\d\d)?|(\d\d)(\d\d)?((?:19|20)\d\d)", digits)
    return [part for part in match.groups() if part] if match else []
