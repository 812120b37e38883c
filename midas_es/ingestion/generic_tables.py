"""Reads tables that have no schema, and finds and converts their columns by name."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.engine.symbols import DataType
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.formats.batching import RawBatch, find_non_record_rows
from midas_es.ingestion.formats.discovery import TableSource, iter_raw_tables
from midas_es.ingestion.formats.raw_table import HeaderScorer, RawTable
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.mapping.config import ColumnMap, load_column_map
from midas_es.ingestion.mapping.headers import create_missing_columns_error, match_headers, score_header_row
from midas_es.ingestion.parsing.cells import mark_non_blank_cells, to_text_categorical
from midas_es.ingestion.parsing.numbers import detect_decimal_separator, parse_numbers
from midas_es.ingestion.parsing.type_inference import infer_column_type
from midas_es.ingestion.parsing.value_format import ValueFormat

_NO_DATA_THRESHOLD = 1e30  # GIS software writes a larger number for a missing value.
_MAX_LISTED_COLUMN_COUNT = 12
_MIN_NUMERIC_SHARE = 0.9
_MAX_EXACT_INTEGER = 2**53  # In a float64.


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """Return the header of `table` that matches the first possible of `names`, or None.

    An exact match is preferred to one that ignores case and accents.
    """
    for name in names:
        if name in table.columns:
            return name
        for header in table.columns:
            if normalize_text(header) == normalize_text(name):
                return header
    return None


def require_column(table: pd.DataFrame, name: str, option: str) -> str:
    """Return the header of `table` that matches `name`, or raise an `InputError` that names `option`."""
    header = find_column(table, name)
    if header is None:
        listed_headers = ", ".join(table.columns[:_MAX_LISTED_COLUMN_COUNT]) + (
            ", ..." if table.shape[1] > _MAX_LISTED_COLUMN_COUNT else ""
        )
        hint = suggest_name(name, map(normalize_text, table.columns)) or Message(
            "import.table-columns-hint", "Its columns are {columns}.", columns=listed_headers
        )
        raise InputError(
            Message(
                "import.option-column-absent",
                "The table has no column `{name}`, given as {option}.",
                name=name,
                option=option,
            ),
            hint,
        )
    return header


def coerce_to_numbers(values: pd.Series) -> pd.Series:
    """Convert `values` to floats, with NaN for anything but a finite number."""
    if values.dtype.kind in "mM":
        return pd.Series(np.nan, index=values.index)
    if values.dtype.kind not in "biuf":
        # One non-numeric cell makes the reader keep a whole column as text.
        cells = pa.chunked_array([pa.array(values.astype("str"), pa.string())])
        values = pd.Series(parse_numbers(cells, detect_decimal_separator(cells) or ".")[0], values.index)
    values = values.astype(float)
    return values.where(values.abs() < _NO_DATA_THRESHOLD)


def is_numeric_column(values: pd.Series) -> bool:
    """Return whether nearly all the non-missing `values` are numbers."""
    return bool(coerce_to_numbers(values).count() >= max(1, _MIN_NUMERIC_SHARE * values.count()))


def parse_numeric_column(table: pd.DataFrame, header: str) -> pd.Series:
    """Return the column `header` of `table` as floats, or raise `InputError` if it is not numeric."""
    if not is_numeric_column(table[header]):
        invalid_values = table[header][coerce_to_numbers(table[header]).isna()].dropna()
        if invalid_values.empty:
            raise InputError(
                Message(
                    "import.numeric-column-empty",
                    "The column `{header}` must hold numbers, but is empty. Correct it, or name another.",
                    header=header,
                )
            )
        raise InputError(
            Message(
                "import.column-not-numeric",
                "The column `{header}` must hold numbers, but holds `{value}`. Correct it, or name another.",
                header=header,
                value=str(invalid_values.iloc[0])[:MAX_QUOTED_LENGTH],
            )
        )
    return coerce_to_numbers(table[header])


def read_table(
    source: TableSource, *, text_columns: Collection[str] = (), columns: str | Path | None = None
) -> pd.DataFrame:
    """Read `source` with its own headers, using the column map at `columns`.

    A column is text if it is in `text_columns`, or unless all its values are numbers, dates or yes/no.
    """
    column_map = load_column_map(columns)
    text_headers = {normalize_text(name) for name in text_columns}

    def score_header(row: Sequence[str]) -> int:
        return 2 * len(text_headers.intersection(map(normalize_text, row)))

    frames = []
    for raw_table, batch in _read_raw_tables(source, score_header, column_map, kept_reasons=()):
        column_types = {
            column_index: DataType.TEXT
            if normalize_text(name) in text_headers
            else infer_column_type(batch, column_index, 1.0) or DataType.NUMBER
            for column_index, name in enumerate(raw_table.header)
        }
        value_format = ValueFormat(
            raw_table.name, raw_table.header, raw_table.separator, column_map, column_types
        )
        frames.append(
            _build_data_frame(
                raw_table,
                [
                    _parse_column(value_format, batch, column_index, data_type)
                    for column_index, data_type in column_types.items()
                ],
            )
        )
    return pd.concat(frames, ignore_index=True)


def read_notes(source: TableSource, *, columns: str | Path | None = None) -> tuple[pd.DataFrame, str]:
    """Return the inspections file `source` as text, in its original order, and the header of its notes."""
    column_map = load_column_map(columns)
    score_header = partial(score_header_row, table="inspections", column_map=column_map)
    frames, note_headers = [], set()
    for raw_table, batch in _read_raw_tables(
        source, score_header, column_map, kept_reasons=(reasons.REPEATED_HEADER, reasons.TOTAL, reasons.TITLE)
    ):
        matches = match_headers(
            raw_table.header, "inspections", column_map, (), raw_table.name, only_column="note"
        )
        if "note" not in matches:
            raise create_missing_columns_error(raw_table.name, "inspections", raw_table.header, ["note"])
        note_headers.add(raw_table.header[next(iter(matches["note"]))].strip())
        frames.append(
            _build_data_frame(
                raw_table,
                [
                    _to_string_series(to_text_categorical(column, trim=False))
                    for column in batch.cells.columns
                ],
            )
        )
    if len(note_headers) > 1:
        raise InputError(
            Message(
                "import.note-headers-differ",
                "The files have different headers for their notes: {headers}. Give one at a time.",
                headers=sorted(note_headers),
            )
        )
    return pd.concat(frames, ignore_index=True).fillna(""), note_headers.pop()


def _read_raw_tables(
    source: TableSource, score_header: HeaderScorer, column_map: ColumnMap, kept_reasons: Collection[Message]
) -> Iterator[tuple[RawTable, RawBatch]]:
    """Yield each table of `source` as one batch, without non-record rows except those of `kept_reasons`.

    A malformed row raises `InputError`, since there is no import report to list it in.
    """
    for raw_table in iter_raw_tables(source, score_header, column_map):
        blocks = list(raw_table.read_blocks(()))
        for block in blocks:
            for line, rejection_reason, _ in block.malformed_rows:
                raise InputError(
                    Message(
                        "import.malformed-row",
                        "Line {line} of {source} has {reason}. A cell that holds the separator needs quotes.",
                        line=line,
                        source=raw_table.name,
                        reason=rejection_reason,
                    )
                )
        if not blocks:
            raise InputError(
                Message("import.no-rows", "{source} has no rows. Export it again.", source=raw_table.name)
            )
        batch = RawBatch(
            pa.concat_tables(block.cells for block in blocks),
            np.concatenate([block.line_numbers for block in blocks]),
        )
        non_record_masks = find_non_record_rows(batch, raw_table.header, 0)
        dropped_masks = [
            rows
            for reason, rows in non_record_masks.items()
            if reason not in kept_reasons and len(raw_table.header) > 1
        ]
        yield raw_table, batch.filter_rows(~np.logical_or.reduce(dropped_masks)) if dropped_masks else batch


def _to_string_series(column: pd.Categorical) -> pd.Series[str]:
    return pd.Series(column.categories.array.take(column.codes, allow_fill=True))


def _parse_column(
    value_format: ValueFormat, batch: RawBatch, column_index: int, data_type: DataType
) -> pd.Series[Any]:
    cells = batch.cells
    if data_type is DataType.NUMBER:
        values, _ = value_format.parse_numbers(cells, column_index)
        is_integer = not pa.types.is_floating(cells[column_index].type) and np.all(
            (values == values.round()) & (abs(values) < _MAX_EXACT_INTEGER)
        )
        return pd.Series(values.astype(np.int64) if is_integer else values)
    if data_type is DataType.DATE:
        with suppress(InputError):  # Ambiguous dates stay text.
            timestamps = value_format.parse_timestamps(
                batch, column_index, customers=batch.get_text_column(0 if column_index else -1)
            )
            seconds = np.asarray(0 if timestamps.seconds is None else timestamps.seconds, "m8[s]")
            times = timestamps.dates + seconds
            return pd.Series(times)
    column = batch.get_text_column(column_index)
    if data_type is DataType.YES_NO:
        booleans, _ = value_format.parse_booleans(column, "", "yes_no")
        return (
            booleans
            if mark_non_blank_cells(column).all()
            else booleans.astype("boolean").where(mark_non_blank_cells(column))
        )
    return _to_string_series(column)


def _build_data_frame(raw_table: RawTable, columns: Sequence[pd.Series[Any]]) -> pd.DataFrame:
    columns_by_header: dict[str, pd.Series[Any]] = {}
    for column_index, (header, column) in enumerate(zip(raw_table.header, columns, strict=True)):
        if header.strip() in columns_by_header:
            raise InputError(
                Message(
                    "import.repeated-column",
                    "{source} has two columns headed `{header}`. Rename or remove one.",
                    source=raw_table.name,
                    header=header,
                )
            )
        if header.strip() or column.notna().any():
            columns_by_header[header.strip() or f"column_{column_index + 1}"] = column
    return pd.DataFrame(columns_by_header)
