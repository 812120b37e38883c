"""Converts cells to dictionary-encoded text, so that each distinct value is parsed only once."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from midas_es.common.arrays import BoolArray
from midas_es.common.categoricals import broadcast_category_values, build_categorical, get_category_array
from midas_es.ingestion.mapping.synonyms import BLANK_TEXTS

_BLANK_TEXTS = pa.array(["", *BLANK_TEXTS])
_TRIMMED_CHARACTERS = " \t\r\n\xa0\u202f\u200b\ufeff\x1a\0"
# Escapes that protect a cell from a spreadsheet: ="007", '007, or our own apostrophe before a formula.
_SPREADSHEET_ESCAPE_PATTERN = r"""(?s)^(?:="(.*)"|'('*[=+\-@\t\r].*|\d+))$"""
_MIN_INEXACT_FLOAT = 1e15  # Spreadsheets keep 15 significant digits.


def format_cell(cell: object) -> str:
    """Format a spreadsheet or data frame `cell` as it would appear in a CSV file."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < _MIN_INEXACT_FLOAT else _format_float(cell)
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    if isinstance(cell, timedelta):
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def _format_float(number: float) -> str:
    """Format `number`, adding a fourth decimal so that the point is not read as a thousands separator."""
    if abs(number) >= _MIN_INEXACT_FLOAT:
        return f"{number:.14E}"  # digits were lost, which matters in an id
    text = str(number)
    return text + "0" if text[-4:-3] == "." else text


def build_arrow_column(cells: Sequence[object]) -> pa.Array:
    """Return `cells` as floats if all non-empty ones are floats, and else as text."""
    if {type(cell) for cell in cells if cell != ""} == {float}:
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array([format_cell(cell) for cell in cells], pa.string())


def is_numeric_column(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has an integer, floating-point or decimal type."""
    return bool(
        pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
        or pa.types.is_decimal(column.type)
    )


def is_date_column(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has a date or timestamp type."""
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def to_numpy_array(column: pa.ChunkedArray, dtype: str) -> NDArray[Any]:
    """Copy `column` to a new array of `dtype`, chunk by chunk to avoid an intermediate copy."""
    values, start = np.empty(len(column), dtype), 0
    for chunk in column.chunks:
        values[start : start + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
        start += len(chunk)
    return values


def _cast_to_strings(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        with suppress(pa.ArrowInvalid):
            if not pc.any(pc.greater_equal(pc.abs(values), _MIN_INEXACT_FLOAT)).as_py():
                return values.cast(pa.int64()).cast(pa.string())
        cells = values.to_pylist()
        return pa.array(
            [None if cell is None or cell != cell else format_cell(cell) for cell in cells], pa.string()
        )
    return values.cast(pa.string())


def _clean_strings(values: pa.Array, trim: bool) -> pa.Array:
    if pc.any(pc.or_(pc.starts_with(values, "'"), pc.starts_with(values, '="'))).as_py():
        values = pc.replace_substring_regex(values, _SPREADSHEET_ESCAPE_PATTERN, r"\1\2")
    return pc.utf8_trim(values, _TRIMMED_CHARACTERS) if trim else values


def to_text_categorical(column: pa.ChunkedArray, trim: bool = True) -> pd.Categorical:
    """Convert `column` to sorted text categories, stripped if `trim`. Empty cells become missing."""
    if pa.types.is_null(column.type):
        column = pa.chunked_array([_cast_to_strings(column.combine_chunks())])
    encoded = (column if pa.types.is_dictionary(column.type) else column.dictionary_encode()).combine_chunks()
    values = _cast_to_strings(encoded.dictionary)
    indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return build_categorical(indices.to_numpy().astype(np.intp), _clean_strings(values, trim))


def concat_arrow_columns(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Concatenate `columns`, as text if their types differ."""
    if len({column.type for column in columns}) > 1:
        arrays = [column.combine_chunks() for column in columns]
        return pa.chunked_array([_cast_to_strings(column) for column in arrays], pa.string())
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def mark_blank_texts(values: pa.Array) -> BoolArray:
    """Mark the `values` that denote a missing value, such as `n/a`."""
    return np.asarray(pc.is_in(pc.utf8_lower(values), _BLANK_TEXTS))


def mark_non_blank_cells(column: pd.Categorical) -> BoolArray:
    """Mark the rows of `column` that are neither missing nor a text such as `n/a`."""
    return np.asarray(
        (column.codes >= 0)
        & ~broadcast_category_values(column, mark_blank_texts(get_category_array(column)), False)
    )
