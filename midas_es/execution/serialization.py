"""Serializes tables as compressed Arrow IPC streams, for spill files and for workers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.categoricals import get_category_array, remove_unused_categories

_IPC_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def convert_to_arrow_column(values: Any) -> pa.Array:
    """Convert `values` to Arrow. NaN and NaT do not become nulls, so numbers and dates are not copied."""
    if isinstance(values, pd.Categorical):
        codes = pa.array(values.codes, mask=values.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, get_category_array(values), safe=False)
    if not isinstance(values.dtype, np.dtype | pd.core.dtypes.dtypes.NumpyEADtype):  # type: ignore[attr-defined]
        return pa.array(values)
    values = np.asarray(values)
    if values.dtype.kind == "M":
        return pa.array(values.view(np.int64)).view(pa.from_numpy_dtype(values.dtype))
    return pa.array(values)


def _convert_to_pandas_column(column: pa.ChunkedArray) -> Any:
    """Convert `column` to a pandas array. Strings become a categorical with sorted categories."""
    if pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        order = pc.sort_indices(values.dictionary).to_numpy()
        sorted_codes = np.full(len(order) + 1, -1, np.min_scalar_type(-len(order) - 2))
        sorted_codes[order] = np.arange(len(order))
        dtype = pd.CategoricalDtype(pd.Index(values.dictionary.take(order), dtype="str"))
        codes = sorted_codes.take(values.indices.fill_null(-1).to_numpy())
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    if values.null_count:
        return pd.BooleanDtype().__from_arrow__(values)  # type: ignore[attr-defined]
    return values.to_numpy(zero_copy_only=False)


def convert_to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert `table` to a DataFrame whose string columns are categorical."""
    return pd.DataFrame(
        {name: _convert_to_pandas_column(table[name]) for name in table.column_names}, copy=False
    )


def serialize_tables(tables: Iterable[pa.Table]) -> pa.Buffer:
    """Serialize `tables` as consecutive IPC streams."""
    sink = pa.BufferOutputStream()
    for table in tables:
        with pa.ipc.new_stream(sink, table.schema, options=_IPC_WRITE_OPTIONS) as stream:
            stream.write_table(table)
    return sink.getvalue()


def deserialize_tables(payload: bytes) -> Iterator[pa.Table]:
    """Yield the tables of `payload`, which may be several payloads concatenated."""
    source = pa.BufferReader(payload)
    while source.tell() < len(payload):
        yield pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def add_missing_columns(frame: pd.DataFrame, template: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with the columns that only `template` has, filled with missing values."""
    missing_columns = template.drop(columns=frame.columns, errors="ignore")
    missing_columns = missing_columns.astype(dict.fromkeys(missing_columns.select_dtypes(bool), "boolean"))
    return (
        frame.join(missing_columns.reindex(frame.index))
        if len(missing_columns.columns)
        else frame.copy(deep=False)
    )


def create_empty_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `frame` without rows, and without the categories, which may be many."""
    empty_frame = frame.iloc[:0].copy()
    return empty_frame.assign(
        **{
            str(name): remove_unused_categories(empty_frame[name])
            for name in empty_frame.select_dtypes("category")
        }
    )
