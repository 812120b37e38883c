"""Builds, transforms and concatenates categorical columns, and the batches that contain them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from midas_es.common.arrays import BoolArray


def build_categorical(codes: NDArray[Any], values: pa.Array) -> pd.Categorical:
    """Build a categorical with sorted categories from `codes` into `values`. Empty strings become missing."""
    is_used = np.zeros(len(values) + 1, bool)
    is_used[codes] = True
    new_codes, dtype = _rank_categories(
        values, is_used[:-1] & (pc.binary_length(values).fill_null(0).to_numpy() > 0)
    )
    return pd.Categorical.from_codes(new_codes.take(codes), dtype=dtype, validate=False)


def _rank_categories(values: pa.Array, is_selected: BoolArray) -> tuple[NDArray[Any], pd.CategoricalDtype]:
    """Return each value's code among the sorted, distinct selected `values`, and their dtype.

    One extra code, -1, is appended for missing values.
    """
    order, values = np.flatnonzero(is_selected), values.filter(is_selected)
    is_distinct = np.ones(len(order), bool)
    if pc.less(values[:-1], values[1:]).false_count:
        ranks = pc.array_sort_indices(values).to_numpy()
        order, values = order[ranks], values.take(ranks)
        is_distinct[1:] = pc.not_equal(values[:-1], values[1:])
    new_codes = np.full(len(is_selected) + 1, -1, np.min_scalar_type(-int(is_distinct.sum()) - 2))
    new_codes[order] = is_distinct.cumsum() - 1
    return new_codes, pd.CategoricalDtype(pd.Index(values.filter(is_distinct), dtype="str"))


def concat_categoricals(columns: Sequence[pd.Categorical]) -> pd.Categorical:
    """Concatenate `columns`, with the union of their categories."""
    values = pa.concat_arrays([get_category_array(column) for column in columns])
    new_codes, dtype = _rank_categories(values, np.ones(len(values), bool))
    codes_by_column = np.split(new_codes, np.cumsum([len(column.categories) for column in columns]))
    codes = [
        np.append(codes_by_column[index], new_codes[-1]).take(column.codes)
        for index, column in enumerate(columns)
    ]
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype, validate=False)


def get_category_array(column: pd.Categorical) -> pa.Array:
    """Return the categories of `column` as an Arrow string array."""
    values = pa.array(column.categories.astype("str").array, pa.large_string())
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks() if values.num_chunks else pa.array([], pa.large_string())
    return values


def broadcast_category_values(column: pd.Categorical, values: Any, missing: Any) -> NDArray[Any]:
    """Expand `values`, one per category of `column`, to one per row. Missing rows get `missing`."""
    lookup = np.append(np.asarray(values, np.asarray(missing).dtype), missing)
    return lookup.take(column.codes) if lookup.dtype != bool or lookup.any() else np.zeros(len(column), bool)


def map_categories(column: pd.Categorical, transform: Callable[[str], str]) -> pd.Categorical:
    """Apply `transform` to each category of `column`. An empty result becomes missing."""
    return build_categorical(
        column.codes, pa.array([transform(text) for text in column.categories], pa.string())
    )


def remove_unused_categories(column: pd.Series[Any]) -> pd.Series[Any]:
    """Drop the unused categories of `column`, without sorting the rows as pandas' method does."""
    codes = column.cat.codes.to_numpy()
    is_used = np.zeros(len(column.cat.categories) + 1, bool)
    is_used[codes] = True
    if is_used[:-1].all():
        return column
    new_codes = np.append(is_used[:-1].cumsum() - 1, -1).astype(codes.dtype)
    compacted = pd.Categorical.from_codes(
        new_codes[codes], column.cat.categories[is_used[:-1]], validate=False
    )
    return pd.Series(compacted, column.index, copy=False)


def match_category_pattern(column: pd.Categorical, pattern: str) -> BoolArray:
    """Mark the rows of `column` that contain the regular expression `pattern`, ignoring case."""
    return broadcast_category_values(
        column, pc.match_substring_regex(get_category_array(column), pattern, ignore_case=True), False
    )


def count_rows_per_category(column: pd.Categorical) -> NDArray[np.intp]:
    """Count the rows of `column` in each category."""
    return np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:]


def concat_batches(
    batches: Sequence[pd.DataFrame], defaults: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Concatenate `batches`, which may have different columns.

    A batch that lacks a column gets the value in `defaults` for that column, or else missing values.
    """
    if len(batches) == 1:
        return batches[0]
    for name, default in (defaults or {}).items():
        if any(name in batch for batch in batches):
            batches = [batch if name in batch else batch.assign(**{name: default}) for batch in batches]
    names = dict.fromkeys(name for batch in batches for name in batch.columns)
    return pd.DataFrame({name: _concat_batch_column(batches, name) for name in names}, copy=False)


def _concat_batch_column(batches: Sequence[pd.DataFrame], name: str) -> pd.Series[Any]:
    """Concatenate the column `name` of `batches`. An all-missing column does not affect the dtype."""
    columns_by_batch = {index: batch[name] for index, batch in enumerate(batches) if name in batch}
    if len({column.dtype.name for column in columns_by_batch.values()}) > 1:
        columns_by_batch = {
            index: column for index, column in columns_by_batch.items() if column.notna().any()
        } or columns_by_batch
    dtype: Any = next(iter(columns_by_batch.values())).dtype
    if dtype.name == "category":
        dtype = "category"
    elif dtype.kind == "b" and (
        len(columns_by_batch) < len(batches) or any(column.hasnans for column in columns_by_batch.values())
    ):
        dtype = "boolean"
    elif dtype.kind == "b":
        dtype = "bool"
    chunks: list[pd.Series[Any]] = [
        columns_by_batch[index].astype(dtype)
        if index in columns_by_batch
        else pd.Series(index=batch.index, dtype=dtype)
        for index, batch in enumerate(batches)
    ]
    if dtype == "category":
        return pd.Series(
            concat_categoricals([pd.Categorical(chunk, copy=False) for chunk in chunks]), copy=False
        )
    return pd.concat(chunks, ignore_index=True)
