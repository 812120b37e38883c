"""Writes a table as CSV, xlsx, Parquet or JSON Lines."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.files import open_atomic
from midas_es.common.messages import Message
from midas_es.common.table_writer import open_table_writer
from midas_es.reports.export.xlsx import write_workbook


def _convert_to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Convert `frame` to an Arrow table whose timestamps are dates."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    columns = [column.cast(pa.date32()) if pa.types.is_timestamp(column.type) else column for column in table]
    return pa.table(columns, names=table.column_names)


def _escape_formulas(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Prefix an apostrophe to cells of `column` that a spreadsheet would evaluate. The reader strips it."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return pc.replace_substring_regex(column, r"^('*[=+\-@\t\r])", r"'\1", max_replacements=1)
    return column


def _write_arrow_table(table: pa.Table, path: Path, suffix: str) -> None:
    with open_table_writer(path, suffix, table.schema) as writer:
        writer.write_table(table)


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    table = _convert_to_arrow(frame)
    names = _escape_formulas(pa.chunked_array([table.column_names])).to_pylist()
    _write_arrow_table(pa.table([_escape_formulas(column) for column in table], names=names), path, ".csv")


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    write_workbook(path, {str(Message("workbook.table-sheet", "Table")): frame})


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    _write_arrow_table(pa.Table.from_pandas(frame, preserve_index=False), path, ".parquet")


def _write_jsonl(frame: pd.DataFrame, path: Path) -> None:
    date_columns = {
        str(name): frame[name].dt.strftime("%Y-%m-%d") for name in frame.select_dtypes("datetime")
    }
    frame.assign(**date_columns).to_json(path, orient="records", lines=True, force_ascii=False)


TABLE_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
}


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` atomically, in the format that the suffix of `path` names."""
    with open_atomic(path) as temporary_path:
        TABLE_WRITERS[path.suffix.lower()](frame, temporary_path)
