"""Reads Parquet files and data frames, whose columns may have any Arrow type."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet

from midas_es.common.messages import Message
from midas_es.ingestion.formats.decompression import create_unreadable_file_error
from midas_es.ingestion.formats.input_file import InputFile
from midas_es.ingestion.formats.raw_table import RawBlock, RawTable, build_arrow_table
from midas_es.ingestion.limits import check_column_count
from midas_es.ingestion.parsing.cells import build_arrow_column, format_cell

_STRING_TYPES = (pa.string(), pa.large_string())
_PARSEABLE_TYPE_PREDICATES = (
    pa.types.is_integer,
    pa.types.is_float64,
    pa.types.is_float32,
    pa.types.is_date,
    pa.types.is_timestamp,
    pa.types.is_boolean,
    pa.types.is_decimal128,
    pa.types.is_null,
)


def _convert_to_parseable_type(column: pa.Array) -> pa.Array:
    """Return `column` if the parsers support its type, and else its cells as text or floats."""
    if pa.types.is_dictionary(column.type) and column.type.value_type not in _STRING_TYPES:
        column = column.dictionary_decode()
    data_type = column.type
    if (
        data_type in _STRING_TYPES
        or pa.types.is_dictionary(data_type)
        or any(is_type(data_type) for is_type in _PARSEABLE_TYPE_PREDICATES)
    ):
        return column
    if pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        return column.cast(pa.float64())
    if pa.types.is_time(data_type) or pa.types.is_string_view(data_type):
        return column.cast(pa.string())
    return pa.array([None if cell is None else format_cell(cell) for cell in column.to_pylist()], pa.string())


def open_parquet_table(file: InputFile, batch_row_count: int) -> RawTable:
    """Open the Parquet `file`, to be read in blocks of `batch_row_count` rows."""
    content = file.load_seekable()
    try:
        schema = pyarrow.parquet.read_schema(content)
    except pa.ArrowException as error:
        raise create_unreadable_file_error(file.name, error) from error
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    check_column_count(len(names), file.name)
    text_columns = [field.name for field in schema if field.type in _STRING_TYPES]

    def read_blocks(_: Collection[int]) -> Iterator[RawBlock]:
        line = 1
        try:
            with pyarrow.parquet.ParquetFile(
                content, read_dictionary=text_columns, pre_buffer=False
            ) as reader:
                for batch in reader.iter_batches(batch_row_count, columns=names):
                    cells = build_arrow_table(list(map(_convert_to_parseable_type, batch.columns)))
                    yield RawBlock(cells, np.arange(line, line + len(batch)))
                    line += len(batch)
        except MemoryError:  # Arrow's is also an ArrowException
            raise
        except (pa.ArrowException, OSError) as error:
            raise create_unreadable_file_error(file.name, error) from error

    return RawTable(file.name, tuple(names), read_blocks, [Message("format.parquet", "Parquet")])


def _convert_series(values: pd.Series[Any]) -> pa.Array:
    if values.dtype != object and not isinstance(values.dtype, pd.PeriodDtype):
        with suppress(pa.ArrowException, TypeError):  # Such as complex and sparse columns.
            return _convert_to_parseable_type(pa.array(values, from_pandas=True))
    return build_arrow_column(values.astype(object).where(values.notna(), "").tolist())


def wrap_data_frame(frame: pd.DataFrame) -> RawTable:
    """Return `frame` as a table of one block, with its named index levels as columns."""
    check_column_count(frame.shape[1], "data frame")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    block = RawBlock(
        build_arrow_table([_convert_series(values) for _, values in frame.items()]), np.arange(len(frame)) + 1
    )
    name = frame.attrs.get("source_name", "data frame")
    return RawTable(name, tuple(map(format_cell, frame.columns)), lambda _: iter([block]), [])
