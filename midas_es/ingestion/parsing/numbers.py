"""Parses numbers with either decimal separator and any thousands separator."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.common.categoricals import broadcast_category_values, get_category_array
from midas_es.ingestion.parsing.cells import (
    is_numeric_column,
    mark_blank_texts,
    to_numpy_array,
    to_text_categorical,
)

OPPOSITE_SEPARATOR = {".": ",", ",": "."}
AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234
_SAMPLE_SIZE = 1000
_MIN_CONCLUSIVE_COUNT = 3  # Values that must favor one separator for a sample to decide.
_SCALED_DECIMALS = 9


def _build_number_pattern(decimal: str) -> str:
    thousands = OPPOSITE_SEPARATOR[decimal]
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}})"
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


def _normalize_number_texts(values: pa.Array) -> pa.Array:
    """Remove units and grouping spaces from `values`, and move the minus sign to the front."""
    if not pc.any(pc.match_substring_regex(values, r"[^\d.,-]|-$")).as_py():
        return values
    values = pc.replace_substring_regex(values, r"(?i)\s*(kwh|kvarh|kw)$", "")
    values = pc.replace_substring_regex(values, "[ \xa0\u202f\u2009'’](\\d{3})", r"\1")
    return pc.replace_substring_regex(values, r"^(?:\((.+)\)|(.+)-|[−–](.+))$", r"-\1\2\3")


def _count_matches(values: pa.Array, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(values, pattern), min_count=0).as_py())


def _contains_character(column: pa.ChunkedArray, character: str) -> bool:
    """Search the buffers of `column` for `character`, which is much faster than searching each cell."""
    if is_numeric_column(column):
        return False
    arrays = [chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk for chunk in column.chunks]
    if not all(array.type in (pa.string(), pa.large_string()) for array in arrays):
        return True
    return any(character.encode() in bytes(array.buffers()[2] or b"") for array in arrays)


def _iter_samples(column: pa.ChunkedArray) -> Iterator[pa.Array]:
    """Yield a sample of `column`, which is usually conclusive, and then all its distinct values."""
    if len(column) > _SAMPLE_SIZE:
        yield _normalize_number_texts(
            pc.utf8_trim_whitespace(column[:_SAMPLE_SIZE].cast(pa.string()).unique().drop_null())
        )
    yield _normalize_number_texts(get_category_array(to_text_categorical(column)))


def detect_decimal_separator(column: pa.ChunkedArray) -> str | None:
    """Return the decimal separator of `column`: "" if it is irrelevant, and None if it is ambiguous."""
    if not (_contains_character(column, ".") or _contains_character(column, ",")):
        return ""
    if (
        not _contains_character(column, ",")
        and _count_matches(column[:_SAMPLE_SIZE].cast(pa.string()), r"^\d+\.(\d\d?|\d{4,})$")
        >= _MIN_CONCLUSIVE_COUNT
    ):
        return "."  # Fast path for the usual case.
    for values in _iter_samples(column):
        point_count, comma_count = (
            _count_matches(values, _build_number_pattern(character)) for character in ".,"
        )
        if abs(point_count - comma_count) >= _MIN_CONCLUSIVE_COUNT:
            break
    if point_count != comma_count:
        return "." if point_count > comma_count else ","
    return None if _count_matches(values, AMBIGUOUS_NUMBER_PATTERN) else ""


def infer_decimal_separator(column: pa.ChunkedArray, separator: str) -> str | None:
    """Infer the decimal separator of an ambiguous `column` from its integers and the field `separator`."""
    values = _normalize_number_texts(get_category_array(to_text_categorical(column)))
    characters = [
        character
        for character in ".,"
        if _count_matches(values, AMBIGUOUS_NUMBER_PATTERN.replace(".,", character))
    ]
    if len(characters) > 1:
        return None
    character = characters[0]
    if _count_matches(values, r"^-?\d{4,}$"):
        return character  # The column has no thousands separator.
    # An export that writes 980 without decimals does not write 1.1 as 1.100.
    is_zero_padded = _count_matches(values, r"^-?[1-9]\d*$") and _count_matches(values, r"[.,]\d\d0$")
    if separator == "," and character == ".":
        return None if is_zero_padded else character
    # Values such as 980 suggest that 1.234 is over a thousand.
    has_hundreds = _count_matches(values, r"^-?\d{3}$") and not _count_matches(values, r"^-?\d{2,}[.,]")
    if is_zero_padded or has_hundreds:
        return OPPOSITE_SEPARATOR[character]
    return character if separator == ";" and character == "," else None  # Semicolons imply decimal commas.


def find_ambiguous_number(column: pa.ChunkedArray) -> str:
    """Return a value of `column` whose separator may mark either decimals or thousands."""
    values = _normalize_number_texts(get_category_array(to_text_categorical(column)))
    return str(values.filter(pc.match_substring_regex(values, AMBIGUOUS_NUMBER_PATTERN))[0])


def try_cast_to_integers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast `column` to integers if possible, and else return it unchanged."""
    if (
        column.type == pa.string()
        and not _contains_character(column, ".")
        and not _contains_character(column, ",")
    ):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int32())
    return column


def parse_numbers(column: pa.ChunkedArray, decimal: str) -> tuple[FloatArray, BoolArray]:
    """Parse `column` with the separator `decimal`. Return the values and a mask of the invalid cells."""
    if is_numeric_column(column):
        is_decimal = pa.types.is_decimal(column.type)
        values = to_numpy_array(column.cast(pa.float64(), safe=False) if is_decimal else column, "f8")
        is_infinite = np.isinf(values)
        values[is_infinite] = np.nan
        return values, is_infinite
    if not _contains_character(column, OPPOSITE_SEPARATOR[decimal]):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.string())
            with_points = (
                pa.chunked_array(map(_replace_decimal_commas, column.chunks), column.type)
                if decimal == ","
                else column
            )
            values = to_numpy_array(with_points.cast(pa.float64()), "f8")
            if not np.isinf(values).any():
                return values, np.zeros(len(values), bool)
    categorical = to_text_categorical(column)
    texts = get_category_array(categorical)
    normalized_texts = _normalize_number_texts(texts)
    values = _parse_number_texts(normalized_texts, decimal)
    if np.isnan(values).any():
        # A cell may use the other separator, such as 1,5 in a column with 2.5.
        fallback_values = _parse_number_texts(normalized_texts, OPPOSITE_SEPARATOR[decimal])
        values = np.where(np.isnan(values), fallback_values, values)
    is_invalid = broadcast_category_values(categorical, np.isnan(values) & ~mark_blank_texts(texts), False)
    return broadcast_category_values(categorical, values, np.nan), is_invalid


def _replace_decimal_commas(chunk: pa.Array) -> pa.Array:
    """Replace commas with points in the whole buffer of `chunk`."""
    validity, offsets, data = chunk.buffers()
    data = pa.py_buffer(bytes(data or b"").replace(b",", b"."))
    return pa.Array.from_buffers(chunk.type, len(chunk), [validity, offsets, data], offset=chunk.offset)


def _parse_number_texts(values: pa.Array, decimal: str) -> FloatArray:
    valid_texts = pc.if_else(pc.match_substring_regex(values, _build_number_pattern(decimal)), values, None)
    plain_texts = pc.replace_substring(
        pc.replace_substring(valid_texts, OPPOSITE_SEPARATOR[decimal], ""), ",", "."
    )
    numbers: FloatArray = plain_texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isinf(numbers), np.nan, numbers)


def scale_by_power_of_ten(values: FloatArray, exponent: int) -> FloatArray:
    """Multiply `values` by 10 ** `exponent`, rounding away the floating-point error."""
    return np.round(values * 10.0**exponent, _SCALED_DECIMALS) if exponent else values
