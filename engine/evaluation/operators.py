"""Comparison and arithmetic operators on vectors. A missing operand gives a missing result."""

import re
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from midas_es.common.arrays import Array, FloatArray
from midas_es.common.text import normalize_text
from midas_es.engine.evaluation.values import (
    StringVector,
    Vector,
    encode_boolean,
    get_array,
    is_missing_scalar,
    is_present,
    round_finite,
)
from midas_es.engine.language import nodes

_COMPARISON_OPERATORS: dict[str, Callable[..., Array]] = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_ARITHMETIC_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "abs": np.abs,
    "log": np.log,
    "round": lambda number: np.sign(number) * np.floor(np.abs(number) + 0.5),
    "sqrt": np.sqrt,
    "min": lambda *numbers: reduce(np.minimum, numbers),
    "max": lambda *numbers: reduce(np.maximum, numbers),
}


def _align_right_operand(left: Vector, right: Vector) -> Array:
    return (
        right.translate_codes(left)
        if isinstance(left, StringVector) and isinstance(right, StringVector)
        else get_array(right)
    )


def compare_values(operator: str, left: Vector, right: Vector) -> Array:
    """Return the truth values of `left operator right`."""
    if is_missing_scalar(left) or is_missing_scalar(right):
        return np.array(0, np.int8)
    is_true = _COMPARISON_OPERATORS[operator](get_array(left), _align_right_operand(left, right))
    return encode_boolean(
        is_true, is_present(left) & is_present(right) if get_array(right).ndim else is_present(left)
    )


def evaluate_in_list(values: Vector, choices: Sequence[Vector]) -> Array:
    """Return the truth values of `values in [choices]`."""
    return encode_boolean(
        np.isin(get_array(values), [_align_right_operand(values, choice) for choice in choices]),
        is_present(values),
    )


def evaluate_lookup(keys: Vector, entries: Sequence[nodes.LookupEntry]) -> FloatArray:
    """Return the value of the first of `entries` that matches each of `keys`, or NaN if none does."""
    if isinstance(keys, StringVector):
        values_by_code = np.full(len(keys.categories) + 1, np.nan)  # the last element is for code -1
        for entry in reversed(entries):
            if (code := keys.codes_by_normalized_text.get(normalize_text(str(entry.key.value)))) is not None:
                values_by_code[code] = entry.value.value
        return np.asarray(values_by_code[keys.codes])
    entry_keys = np.array([entry.key.value for entry in entries], float)
    entry_values = np.array([entry.value.value for entry in entries], float)
    sorted_keys, first_indices = np.unique(entry_keys, return_index=True)
    indices = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[indices] == keys, entry_values[first_indices[indices]], np.nan)


def evaluate_contains(texts: Vector, prefixes: Sequence[str]) -> Array:
    """Return whether a word in each of `texts` starts with one of `prefixes`, as truth values."""
    assert isinstance(texts, StringVector)
    pattern = re.compile(
        rf"(?<![^\W_])(?:{'|'.join(re.escape(normalize_text(prefix)) for prefix in prefixes)})"
    )
    matching_codes = [code for text, code in texts.codes_by_normalized_text.items() if pattern.search(text)]
    return encode_boolean(np.isin(texts.codes, matching_codes), is_present(texts))


def evaluate_between(values: Vector, low: Vector, high: Vector) -> Array:
    """Return the truth values of `low <= values <= high`."""
    return np.asarray(np.minimum(compare_values(">=", values, low), compare_values("<=", values, high)))


def evaluate_arithmetic(function: str, *numbers: Vector) -> Array:
    """Apply the operator or scalar `function` to `numbers`, and round the result."""
    if any(map(is_missing_scalar, numbers)):
        return np.array(np.nan)
    with np.errstate(all="ignore"):
        return round_finite(_ARITHMETIC_FUNCTIONS[function](*numbers))


def evaluate_coalesce(values: Vector, fallback: Vector) -> Vector:
    """Return `values`, with `fallback` wherever they are missing."""
    if is_missing_scalar(values):
        return fallback
    if isinstance(values, StringVector) and isinstance(fallback, StringVector):
        fallback_codes = np.where(
            fallback.codes < 0, -1, fallback.codes.astype(np.int64) + len(values.categories)
        )
        return StringVector.from_codes(
            np.where(values.codes < 0, fallback_codes, values.codes), values.categories + fallback.categories
        )
    return np.where(is_present(values), get_array(values), get_array(fallback))
