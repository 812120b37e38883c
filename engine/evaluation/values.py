"""Vectors with missing values, one entry per subject or row. A 0-dimensional array applies to all.

Numbers are float64 and dates are days since 1970, both NaN if missing. A yes/no is int8: 1 yes, -1 no and 0
unknown, so that `and` is the minimum, `or` the maximum and `not` the negative.
"""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray, Scalar
from midas_es.common.text import normalize_texts
from midas_es.engine.language import nodes
from midas_es.engine.symbols import DataType

EPOCH = datetime.date(1970, 1, 1)
_SECONDS_PER_DAY = 86_400
_ROUNDING_DECIMALS = 9
_MAX_UNCOMPACTED_CATEGORY_COUNT = 1000


@dataclass(frozen=True)
class StringVector:
    """Dictionary-encoded texts, which compare without regard to case or accents."""

    codes: Array  # -1 when missing
    categories: list[str]
    codes_by_normalized_text: dict[str, int]  # without case or accents

    @staticmethod
    def from_codes(codes: Array, categories: list[str]) -> StringVector:
        """Build a vector from `codes`. `categories` that differ only in case or accents share a code."""
        normalized_texts = normalize_texts(categories)
        codes_by_text = dict(
            zip(reversed(normalized_texts), range(len(normalized_texts) - 1, -1, -1), strict=True)
        )  # the first one wins
        if len(codes_by_text) < len(categories):
            codes = np.array([*map(codes_by_text.get, normalized_texts), -1])[codes]
        return StringVector(codes, categories, codes_by_text)

    def replace_codes(self, codes: Array) -> StringVector:
        """Return a vector with the same categories and new `codes`."""
        return StringVector(codes, self.categories, self.codes_by_normalized_text)

    def translate_codes(self, other: StringVector) -> Array:
        """Return these texts in the codes of `other`, with -2 for a text that it lacks."""
        if self.categories is other.categories:
            return self.codes
        codes = np.full(len(self.categories) + 1, -1, np.int32)
        codes[list(self.codes_by_normalized_text.values())] = [
            other.codes_by_normalized_text.get(key, -2) for key in self.codes_by_normalized_text
        ]
        return np.asarray(codes[self.codes])


Vector = Array | StringVector


def get_array(values: Vector) -> Array:
    """Return the array behind `values`: for texts, their codes."""
    return values.codes if isinstance(values, StringVector) else values


def replace_array(values: Vector, array: Array) -> Vector:
    """Return `array` as a vector of the same type as `values`."""
    return values.replace_codes(array) if isinstance(values, StringVector) else array


def encode_boolean(is_true: Array, is_known: Array | None = None) -> Array:
    """Encode `is_true` as 1 and -1, with 0 wherever `is_known` is false."""
    truth_values = np.asarray(is_true, bool).view(np.int8) * np.int8(2) - np.int8(1)
    return np.asarray(truth_values if is_known is None else truth_values * np.asarray(is_known).view(np.int8))


def create_missing_vector(data_type: DataType) -> Vector:
    """Return a vector of `data_type` that is missing everywhere."""
    if data_type == DataType.TEXT:
        return StringVector(np.array(-1), [], {})
    return np.array(0, np.int8) if data_type == DataType.YES_NO else np.array(np.nan)


def from_literal(node: nodes.LiteralExpression) -> Vector:
    """Return the constant vector for the literal `node`."""
    match node:
        case nodes.StringLiteral(text):
            return StringVector.from_codes(np.array(0), [text])
        case nodes.BooleanLiteral(is_true):
            return encode_boolean(np.array(is_true))
        case nodes.DateLiteral(day):
            return np.array(float((day - EPOCH).days))
    return np.array(float(node.value))


def is_present(values: Vector) -> BoolArray:
    """Return where `values` are not missing."""
    if isinstance(values, StringVector):
        return np.asarray(values.codes >= 0)
    return np.asarray(values != 0 if values.dtype == np.int8 else values == values)


def is_missing_scalar(values: Vector) -> bool:
    """Return whether `values` is one missing value for all, as for a column that the input lacks."""
    return not get_array(values).ndim and not is_present(values)


def _get_missing_sentinel(values: Vector) -> Any:
    return -1 if isinstance(values, StringVector) else np.int8(0) if values.dtype == np.int8 else np.nan


def mask_values(values: Vector, mask: Array) -> Vector:
    """Return `values`, set to missing wherever `mask` is false."""
    if np.ndim(mask) <= get_array(values).ndim and np.all(mask):
        return values
    return replace_array(values, np.where(mask, get_array(values), _get_missing_sentinel(values)))


def take_values(values: Vector, index: Array | slice) -> Vector:
    """Return `values` at `index`. A constant vector is returned unchanged."""
    return replace_array(values, get_array(values)[index]) if get_array(values).ndim else values


def take_values_or_missing(values: Vector, index: Array) -> Vector:
    """Return `values` at `index`, where -1 gives a missing value."""
    if not get_array(values).size:
        return replace_array(values, np.full(index.shape, _get_missing_sentinel(values)))
    return mask_values(take_values(values, index), index >= 0)


def broadcast_values(values: Vector, size: int) -> Vector:
    """Return a read-only view of `values` with `size` entries."""
    return replace_array(values, np.broadcast_to(get_array(values), size))


def round_finite(numbers: Array) -> FloatArray:
    """Round `numbers`, so that 1 - 0.9 equals 10%, and replace infinities with NaN."""
    with np.errstate(all="ignore"):
        rounded = np.asarray(np.round(numbers, _ROUNDING_DECIMALS), float)
    rounded[np.isinf(rounded)] = np.nan
    return rounded


def from_series(column: pd.Series[Any]) -> Vector:
    """Convert the pandas `column` to a vector."""
    if pd.api.types.is_bool_dtype(column):
        return encode_boolean(column.to_numpy(bool, na_value=False), column.notna().to_numpy())
    if pd.api.types.is_datetime64_dtype(column):
        seconds = column.to_numpy("datetime64[s]")
        return np.where(np.isnat(seconds), np.nan, seconds.view(np.int64) // _SECONDS_PER_DAY)
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    texts = pd.Categorical(column)
    codes, categories = texts.codes, texts.categories
    if len(categories) > _MAX_UNCOMPACTED_CATEGORY_COUNT:  # a partition uses few of the region's meter ids
        codes, used_codes = pd.factorize(np.append(np.int32(-1), codes))
        codes, categories = codes[1:].astype(np.int32) - 1, categories[used_codes[1:]]
    return StringVector.from_codes(codes, categories.astype(str).to_numpy(object).tolist())


def to_series(values: Vector, data_type: DataType, size: int) -> pd.Series[Any]:
    """Convert `values` to a pandas series of `data_type` with `size` entries."""
    array = get_array(broadcast_values(values, size))
    if isinstance(values, StringVector):
        return pd.Series(pd.array(values.categories, "str").take(array, allow_fill=True))
    if data_type == DataType.YES_NO:
        return pd.Series(pd.arrays.BooleanArray(array > 0, array == 0))
    return pd.Series(
        array.astype("datetime64[D]").astype("datetime64[s]") if data_type == DataType.DATE else array
    )


def get_scalar(values: Vector, data_type: DataType, index: int) -> Scalar:
    """Return the entry of `values` at `index` as a Python value of `data_type`, or None."""
    value = take_values(values, np.array(index))
    if not is_present(value):
        return None
    if isinstance(value, StringVector):
        return value.categories[int(value.codes)]
    if data_type == DataType.DATE:
        return convert_to_date(float(value))
    return bool(value > 0) if data_type == DataType.YES_NO else float(value)


def convert_to_date(days: float) -> datetime.date:
    """Convert the day number `days` to a date, clamped to the range of `datetime.date`."""
    return datetime.date.fromordinal(
        min(max(int(days) + EPOCH.toordinal(), 1), datetime.date.max.toordinal())
    )
