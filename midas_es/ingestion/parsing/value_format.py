"""Converts columns to numbers, dates and codes, detecting each column's format once per file."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray, DateArray, FloatArray, IntArray
from midas_es.common.categoricals import broadcast_category_values, map_categories
from midas_es.common.dates import SECONDS_PER_DAY
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.engine.symbols import DataType
from midas_es.ingestion.formats.batching import RawBatch
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.mapping.config import ColumnMap, format_column_map_hint
from midas_es.ingestion.mapping.synonyms import BLANK_TEXTS, get_value_synonyms, normalize_header
from midas_es.ingestion.parsing import dates
from midas_es.ingestion.parsing.cells import (
    is_date_column,
    mark_non_blank_cells,
    to_numpy_array,
    to_text_categorical,
)
from midas_es.ingestion.parsing.dates import parse_dates, sample_date_intervals
from midas_es.ingestion.parsing.numbers import (
    detect_decimal_separator,
    find_ambiguous_number,
    infer_decimal_separator,
    parse_numbers,
)

_MIN_ORDER_SCORE = 0.6  # The share of intervals that fit a date order.
_MIN_ORDER_SCORE_MARGIN = 0.3
_MIN_BILL_INTERVAL_DAYS = 25
_VOTES_PER_TOLERATED_CONFLICT = 20
_MIN_DISTINCT_TIME_COUNT = 24  # In a column of interval readings.
_READING_STEP_SECONDS = 300
_MAX_LISTED_CODE_COUNT = 8


class AmbiguousFormatError(InputError):
    """A column that can be read in two ways. `problem` is the message without its hint."""

    def __init__(self, problem: Message, hint: Message | None = None) -> None:
        super().__init__(problem, hint)
        self.problem = problem


@dataclass(frozen=True)
class ParsedTimestamps:
    """The dates, times of day and invalid cells of one column."""

    dates: DateArray
    seconds: IntArray | None  # None if no value has a time of day
    is_invalid: BoolArray


@dataclass
class ValueFormat:
    """The number, date and code formats of one file, or of several with the same header."""

    source: str
    header: Sequence[str | Message]
    separator: str
    column_map: ColumnMap
    column_types: Mapping[int, DataType]  # The columns whose format is evidence for the whole file.
    previous_date_order: str | None = None  # Detected in earlier files.
    is_hourly: bool = False
    is_cumulative: bool | None = None  # Whether the energy is a running total. None until it is known.
    has_sub_daily_rows: bool = False
    resolved_formats: dict[int, str] = field(default_factory=dict)
    format_notes: set[Message] = field(default_factory=set)

    def _iter_columns_of_type(self, cells: pa.Table, data_type: DataType) -> Iterator[pa.ChunkedArray]:
        return (
            cells[column_index]
            for column_index, candidate in self.column_types.items()
            if candidate is data_type
        )

    def parse_numbers(
        self, cells: pa.Table, column_index: int, is_small: bool = False, is_integer: bool = False
    ) -> tuple[FloatArray, BoolArray]:
        """Parse the column at `column_index` of `cells`. Return the values and a mask of the invalid cells.

        `is_small` means that values are below 1,000, and `is_integer` that they rarely have three decimals,
        as with Wh. Either resolves an ambiguous separator.
        """
        column = cells[column_index]
        decimal = self.resolved_formats.get(column_index) or detect_decimal_separator(column)
        if decimal is None and (is_small or is_integer):
            decimal = "," if ("," in find_ambiguous_number(column)) == is_small else "."
        if decimal != "" and not is_small:
            decimal = (
                self.column_map.format.get("decimal")
                or decimal
                or self._infer_file_decimal_separator(cells, column, column_index)
            )
        if decimal:
            self.resolved_formats[column_index] = decimal
            if decimal == ",":
                self.format_notes.add(Message("format.decimal-commas", "decimal commas"))
        return parse_numbers(column, decimal or ".")

    def _infer_file_decimal_separator(
        self, cells: pa.Table, column: pa.ChunkedArray, column_index: int
    ) -> str:
        other_columns = [
            (other, detect_decimal_separator(other))
            for other in self._iter_columns_of_type(cells, DataType.NUMBER)
        ]
        strategies: list[Callable[[], set[str | None]]] = [
            lambda: {decimal for _, decimal in other_columns},
            # Amounts of money and the like. There a point alone may be part of a code.
            lambda: {detect_decimal_separator(other) for other in cells.columns} & {","},
            lambda: {infer_decimal_separator(column, self.separator)},
            lambda: {
                infer_decimal_separator(other, self.separator)
                for other, decimal in other_columns
                if decimal is None
            },
        ]
        for strategy in strategies:
            if len(decimals := [decimal for decimal in strategy() if decimal]) == 1:
                return decimals[0]
        example = find_ambiguous_number(column)
        raise AmbiguousFormatError(
            Message(
                "import.ambiguous-number",
                "In {source}, {value} under `{header}` may have a decimal mark or a thousands mark, "
                "and nothing else shows which.",
                source=self.source,
                value=example,
                header=self.header[column_index],
            ),
            format_column_map_hint("format", 'decimal = ","  # or "."'),
        )

    def parse_timestamps(
        self,
        batch: RawBatch,
        column_index: int,
        month_end: bool = False,
        customers: pd.Categorical | None = None,
    ) -> ParsedTimestamps:
        """Parse the column at `column_index` of `batch`. With `month_end`, a month gives its last day.

        With `customers`, the intervals between each customer's dates may resolve the date order.
        """
        if is_date_column(batch.cells[column_index]):
            return _convert_arrow_timestamps(batch.cells[column_index])
        candidates = parse_dates(batch.get_text_column(column_index))
        order = "day-first"
        if self.column_map.format.get("dates") or candidates.find_ambiguous_text():
            order = self.resolved_formats.get(column_index) or self._detect_date_order(
                batch.cells, candidates, column_index, customers
            )
            self.resolved_formats[column_index] = order
            if candidates.find_ambiguous_text():
                self.format_notes.add(Message("format.date-order", "dates {order}", order=order))
        seconds = (
            broadcast_category_values(candidates.column, candidates.seconds, 0)
            if candidates.seconds.any()
            else None
        )
        return ParsedTimestamps(
            candidates.get_row_dates(order, month_end), seconds, candidates.mark_invalid_rows(order)
        )

    def _detect_date_order(
        self,
        cells: pa.Table,
        candidates: dates.DateCandidates,
        column_index: int,
        customers: pd.Categorical | None,
    ) -> str:
        if mapped_order := self.column_map.format.get("dates"):
            return mapped_order
        hint = format_column_map_hint("format", 'dates = "day-first"  # or "month-first", or "year-first"')
        votes = candidates.count_order_votes()
        if min(votes) > max(1, max(votes) / _VOTES_PER_TOLERATED_CONFLICT) or min(votes) == max(votes) > 0:
            raise AmbiguousFormatError(
                Message(
                    "import.mixed-date-order",
                    "In {source}, `{header}` has the day first in some dates and the month first in "
                    "others. A spreadsheet may have swapped them, so export the file again if you can. Or"
                    " name the right order.",
                    source=self.source,
                    header=self.header[column_index],
                ),
                hint,
            )
        if not any(votes):
            other_votes = [
                parse_dates(to_text_categorical(other)).count_order_votes()
                for other in self._iter_columns_of_type(cells, DataType.DATE)
            ]
            votes = (sum(day for day, _ in other_votes), sum(month for _, month in other_votes))
        order = None if votes[0] == votes[1] else dates.DATE_ORDERS[votes[1] > votes[0]]
        order = order or self._infer_order_from_intervals(candidates, customers)
        order = order or next(
            (candidate for candidate in self.resolved_formats.values() if candidate in dates.DATE_ORDERS),
            self.previous_date_order,
        )
        if order is None or candidates.is_year_first_plausible(order):
            raise AmbiguousFormatError(
                Message(
                    "import.ambiguous-date-order",
                    "In {source}, `{header}` has dates such as {value}, and nothing shows which part is "
                    "the day.",
                    source=self.source,
                    header=self.header[column_index],
                    value=candidates.find_ambiguous_text(),
                ),
                hint,
            )
        return order

    def _infer_order_from_intervals(
        self, candidates: dates.DateCandidates, customers: pd.Categorical | None
    ) -> str | None:
        """Return the order that gives monthly or longer intervals (daily ones for hourly readings)."""
        if customers is None:
            return None
        is_hourly = self.is_hourly or (
            len(set(candidates.seconds)) >= _MIN_DISTINCT_TIME_COUNT
            and np.all(candidates.seconds % _READING_STEP_SECONDS == 0)
        )
        scores = {}
        for order in dates.DATE_ORDERS[:2]:
            intervals = sample_date_intervals(customers, candidates.get_row_dates(order))
            scores[order] = np.sum(
                intervals == 1 if is_hourly else intervals >= _MIN_BILL_INTERVAL_DAYS
            ) / max(len(intervals), 1)
        worse, better = sorted(scores, key=scores.__getitem__)
        if scores[better] < _MIN_ORDER_SCORE or scores[better] - scores[worse] < _MIN_ORDER_SCORE_MARGIN:
            return None
        self.format_notes.add(
            Message("format.inferred-date-order", "day and month inferred from the intervals")
        )
        return better

    def translate_code(self, text: str, name: str, *synonym_lists: str) -> str:
        """Translate `text` by the codes mapped for `name`, then `synonym_lists`. Empty if unknown."""
        spelling = normalize_header(text.removesuffix(".0").removesuffix(",0"))
        builtin_values = (
            get_value_synonyms(list_name)[spelling]
            for list_name in synonym_lists
            if spelling in get_value_synonyms(list_name)
        )
        mapped_values = self.column_map.values.get(name, {})
        return (
            mapped_values.get(normalize_text(text))
            or mapped_values.get(text.removesuffix(".0").removesuffix(",0"))
            or next(builtin_values, "")
            or ("" if text.lower() in BLANK_TEXTS else self.column_map.default_values.get(name, ""))
        )

    def translate_codes(self, column: pd.Categorical, name: str, *synonym_lists: str) -> pd.Categorical:
        """Apply `translate_code` to `column`. Unknown codes become missing."""
        return map_categories(column, lambda text: self.translate_code(text, name, *synonym_lists))

    def parse_booleans(
        self, column: pd.Categorical, name: str, *synonym_lists: str
    ) -> tuple[pd.Series[bool], BoolArray]:
        """Parse `column` as yes/no, and mark its unknown codes, which become missing. Blanks are no."""
        decoded = self.translate_codes(column, name, *synonym_lists)
        is_unknown = mark_non_blank_cells(column) & (decoded.codes < 0)
        is_yes = np.asarray(decoded == "yes")
        values = pd.Series(pd.arrays.BooleanArray(is_yes, is_unknown) if is_unknown.any() else is_yes)
        return values, is_unknown


def _convert_arrow_timestamps(column: pa.ChunkedArray) -> ParsedTimestamps:
    is_invalid = np.zeros(len(column), bool)
    if pa.types.is_date(column.type):
        return ParsedTimestamps(
            to_numpy_array(column.cast(pa.timestamp("s"), safe=False), "M8[s]"), None, is_invalid
        )
    local_dates = to_numpy_array(pc.local_timestamp(column) if column.type.tz else column, "M8[s]")
    seconds = np.where(np.isnat(local_dates), 0, local_dates.view(np.int64) % SECONDS_PER_DAY)
    local_dates -= seconds.view("m8[s]")
    return ParsedTimestamps(local_dates, seconds if seconds.any() else None, is_invalid)


def format_unknown_codes(column: pd.Categorical, is_unknown: BoolArray) -> str:
    """Format the most frequent values of `column` where `is_unknown` as a TOML list."""
    counts = (
        pd.Series(column[is_unknown]).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    )
    return json.dumps(
        [str(text)[:MAX_QUOTED_LENGTH] for text in counts[counts > 0].index[:_MAX_LISTED_CODE_COUNT]],
        ensure_ascii=False,
    )
