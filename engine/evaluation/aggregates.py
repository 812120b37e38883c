"""Aggregate functions over contiguous segments of rows, one segment per subject."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray, Segments
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import Vector

_MIN_TREND_ROW_COUNT = 3


def _compute_run_lengths(segments: Segments, is_true: BoolArray) -> Array:
    """Return the length of the run of true values that ends at each row."""
    row_indices = np.arange(segments.row_count, dtype=np.int32)
    break_indices = np.where(is_true, -1, row_indices)
    first_rows = segments.starts[segments.is_nonempty]
    break_indices[first_rows] = np.maximum(break_indices[first_rows], first_rows - 1)
    return np.asarray(row_indices - np.maximum.accumulate(break_indices))


def _take_last_values(segments: Segments, values: Vector) -> Vector:
    return vectors.take_values_or_missing(values, np.where(segments.is_nonempty, segments.stops - 1, -1))


def aggregate_truth_counts(
    function: str, true_counts: Array, known_counts: Array, row_counts: Array
) -> Array:
    """Return `any`, `all`, `share` or `count`, as `function` says, from the counts of a condition's values.

    The result is unknown where `row_counts` is positive and `known_counts` is 0.
    """
    is_known = (known_counts > 0) | (row_counts == 0)
    match function:
        case "any":
            return vectors.encode_boolean(true_counts > 0, is_known)
        case "all":
            return vectors.encode_boolean(true_counts == known_counts, known_counts > 0)
        case "share":
            return vectors.round_finite(true_counts / np.where(known_counts > 0, known_counts, np.nan))
    return np.where(is_known, true_counts, np.nan)


def _aggregate_conditions(function: str, segments: Segments, truth_values: Array) -> Array:
    """Aggregate `truth_values`. The result is unknown if a segment has rows, but all are unknown."""
    is_true = truth_values > 0
    known_counts = segments.counts if truth_values.all() else segments.count_true_values(truth_values != 0)
    match function:
        case "in_a_row":
            true_counts = segments.reduce_values(np.maximum, _compute_run_lengths(segments, is_true), 0)
        case "latest_run":
            true_counts = np.nan_to_num(
                vectors.get_array(
                    _take_last_values(segments, _compute_run_lengths(segments, is_true).astype(float))
                )
            )
        case _:
            true_counts = segments.count_true_values(is_true)
    return aggregate_truth_counts(function, true_counts, known_counts, segments.counts)


def _compute_standard_deviation(segments: Segments, values: Array) -> Array:
    return np.asarray(
        np.sqrt(segments.reduce_values(np.add, segments.subtract_mean(values) ** 2) / (segments.counts - 1))
    )


def _compute_median(segments: Segments, values: Array) -> Array:
    segment_ids = pd.Categorical.from_codes(
        segments.get_segment_ids(), pd.RangeIndex(len(segments.counts)), validate=False
    )
    return pd.Series(values, copy=False).groupby(pd.Series(segment_ids), observed=False).median().to_numpy()


def _count_distinct_values(segments: Segments, values: Array) -> Array:
    row_mask = np.ones(len(values), bool)
    row_mask[1:] = values[1:] != values[:-1]
    row_mask[segments.starts[segments.is_nonempty]] = True
    run_counts = segments.count_true_values(row_mask)
    row_mask[1:] &= values[1:] < values[:-1]
    row_mask[segments.starts[segments.is_nonempty]] = False
    # The run count is the distinct count, unless a value recurs. That needs a decrease and three runs.
    may_recur = (run_counts > 2) & (segments.count_true_values(row_mask) > 0)
    codes, uniques = pd.factorize(values[segments.repeat_per_row(may_recur)])
    pairs = pd.unique(Segments(segments.counts * may_recur).get_segment_ids() * len(uniques) + codes)
    distinct_counts = np.bincount(pairs // max(len(uniques), 1), minlength=len(may_recur))
    return np.where(may_recur, distinct_counts, run_counts).astype(float)


def _compute_trend(segments: Segments, values: Array, dates: FloatArray) -> FloatArray:
    """Return the Pearson correlation of `values` with `dates` in each segment."""
    centered_dates = segments.subtract_mean(dates)
    centered_values = vectors.round_finite(segments.subtract_mean(values))
    correlation = segments.compute_mean(centered_dates * centered_values) / np.sqrt(
        segments.compute_mean(centered_dates * centered_dates)
        * segments.compute_mean(centered_values * centered_values)
    )
    return np.asarray(np.where(segments.counts >= _MIN_TREND_ROW_COUNT, correlation, np.nan))


_NUMERIC_AGGREGATES: dict[str, Callable[[Segments, Array], Array]] = {
    "count": lambda segments, _: segments.counts.astype(float),
    "sum": lambda segments, values: segments.reduce_values(np.add, values),
    "mean": Segments.compute_mean,
    "median": _compute_median,
    "std": _compute_standard_deviation,
    "min": lambda segments, values: segments.reduce_values(np.minimum, values),
    "max": lambda segments, values: segments.reduce_values(np.maximum, values),
    "distinct": _count_distinct_values,
}
_CONDITION_AGGREGATES = ("count", "any", "all", "share", "in_a_row", "latest_run")


def compute_aggregate(
    function: str,
    segments: Segments,
    values: Vector | None,
    where: Array | None,
    get_dates: Callable[[], Array],
) -> Vector:
    """Apply the aggregate `function` to the `values` that satisfy `where`, in each of `segments`.

    If `values` is None, the argument is `where` itself or the rows' dates from `get_dates`.
    """
    if values is None and function in _CONDITION_AGGREGATES:
        values, where = np.array(1, np.int8) if where is None else where, None
    values = get_dates() if values is None else values
    is_condition = (
        function in _CONDITION_AGGREGATES
        and not isinstance(values, vectors.StringVector)
        and values.dtype == np.int8
    )
    is_selected = np.array(True) if is_condition else vectors.is_present(values)
    is_selected = is_selected if where is None else is_selected & (where > 0)
    selected_rows: Array | slice = slice(None)
    if not is_selected.any():
        selected_rows, segments = slice(0), Segments(np.zeros_like(segments.counts))
    elif not is_selected.all():
        selected_rows, segments = (
            np.flatnonzero(is_selected),
            Segments(segments.count_true_values(is_selected)),
        )
    values = vectors.broadcast_values(vectors.take_values(values, selected_rows), segments.row_count)
    with np.errstate(all="ignore"):
        if is_condition:
            return _aggregate_conditions(function, segments, vectors.get_array(values))
        if function == "latest":
            return _take_last_values(segments, values)
        if function == "earliest":
            return vectors.take_values_or_missing(values, np.where(segments.is_nonempty, segments.starts, -1))
        if function == "trend":
            return vectors.round_finite(
                _compute_trend(segments, vectors.get_array(values), get_dates()[selected_rows])
            )
        return vectors.round_finite(_NUMERIC_AGGREGATES[function](segments, vectors.get_array(values)))
