"""Infers the type of a column that has no declaration."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.categoricals import count_rows_per_category, get_category_array
from midas_es.engine.symbols import DataType
from midas_es.ingestion.formats.batching import RawBatch
from midas_es.ingestion.mapping.synonyms import get_value_synonyms, normalize_header
from midas_es.ingestion.parsing.cells import is_date_column, is_numeric_column, mark_blank_texts
from midas_es.ingestion.parsing.dates import parse_dates
from midas_es.ingestion.parsing.numbers import parse_numbers

_BOOLEAN_LETTER_PAIRS = ({"y", "n"}, {"s", "n"})  # other single letters are likelier to be codes
_DATE_PATTERN = r"^(.*\D)?(19|20)\d\d(\D.*)?$|^\d\d?[-/.]\w+[-/.]\d\d$"
_WORD_PATTERN = r"^\pL\D*$|^\pL+_?\d+$"
_NUMBER_PREFIX_PATTERN = r"^[^\pL]*\d"
_NUMERIC_CODE_PATTERN = r"^0\d+$|^\d{16}"  # A float would lose the leading zeros or the last digits.
_BOOLEAN_SAMPLE_SIZE = 12
_MAX_DISTINCT_DATE_COUNT = 10**6


def infer_column_type(batch: RawBatch, column_index: int, min_share: float) -> DataType | None:
    """Return the type of at least `min_share` of the column at `column_index`, or None if it is empty."""
    column = batch.cells[column_index]
    if is_numeric_column(column) or is_date_column(column):
        return DataType.NUMBER if is_numeric_column(column) else DataType.DATE
    return _infer_text_column_type(batch.get_text_column(column_index), min_share)


def _infer_text_column_type(column: pd.Categorical, min_share: float) -> DataType | None:
    values = get_category_array(column)
    is_blank = mark_blank_texts(values)
    if is_blank.all():
        return None
    words = {normalize_header(text) for text in values.filter(~is_blank)[:_BOOLEAN_SAMPLE_SIZE].to_pylist()}
    if words <= get_value_synonyms("yes_no").keys() and (
        max(map(len, words)) > 1 or words in _BOOLEAN_LETTER_PAIRS
    ):
        return DataType.YES_NO
    if pc.all(pc.match_substring_regex(values, _WORD_PATTERN)).as_py():
        return DataType.TEXT
    row_counts = np.where(is_blank, 0, count_rows_per_category(column))
    min_row_count = min_share * row_counts.sum()

    def count_matching_rows(pattern: str) -> int:
        return int(row_counts[np.asarray(pc.match_substring_regex(values, pattern))].sum())

    may_be_numeric = count_matching_rows(_NUMBER_PREFIX_PATTERN) >= min_row_count
    if may_be_numeric and not count_matching_rows(_NUMERIC_CODE_PATTERN):
        numbers, _ = parse_numbers(pa.chunked_array([values]), ".")
        if row_counts[~np.isnan(numbers)].sum() >= min_row_count:
            return DataType.NUMBER
    if count_matching_rows(_DATE_PATTERN) >= min_row_count and len(values) < _MAX_DISTINCT_DATE_COUNT:
        dates = parse_dates(column).dates_by_order
        if row_counts[~np.isnat(dates["day-first"]) | ~np.isnat(dates["month-first"])].sum() >= min_row_count:
            return DataType.DATE
    return DataType.TEXT
