"""Writes tables as the sheets of an Excel workbook."""

import datetime
import math
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError

from midas_es.common.errors import InputError
from midas_es.common.files import open_atomic
from midas_es.common.messages import Message

MAX_SHEET_ROWS = 1_048_575  # excluding the header
_MAX_SHEET_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
_MAX_SHEET_NAME_LENGTH = 31
_WIDTH_SAMPLE_ROW_COUNT = 200
_TRUNCATION_MARKER = Message("workbook.truncated-cell", "[cut: a cell holds no more]")
_MIN_EXCEL_DATE = datetime.date(1900, 3, 1)  # Excel's calendar is wrong before it
_EXACT_INTEGER_LIMIT = 10**15  # Excel rounds whole numbers from here on
_BATCH_ROW_COUNT = 20_000
_MAX_COLUMN_WIDTH = 70
_ENTRY_CELL_FORMAT = {"bg_color": "#FFF9E5", "border": 1, "border_color": "#DBE1E7"}


@dataclass(frozen=True)
class EntryColumn:
    """A column that the user fills in."""

    min_width: int
    number_format: str
    validation: Mapping[str, Any] | None = None  # XlsxWriter's `data_validation` options


def _split_into_sheets(tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame]]:
    for name, frame in tables.items():
        sheet_count = max(math.ceil(len(frame) / MAX_SHEET_ROWS), 1)
        for sheet_index in range(sheet_count):
            page_label = Message(
                "workbook.sheet-number", "({number} of {count})", number=sheet_index + 1, count=sheet_count
            )
            suffix = f" {page_label}" if sheet_count > 1 else ""
            yield (
                name[: _MAX_SHEET_NAME_LENGTH - len(suffix)] + suffix,
                frame.iloc[sheet_index * MAX_SHEET_ROWS : (sheet_index + 1) * MAX_SHEET_ROWS],
            )


def _iter_rows(frame: pd.DataFrame) -> Iterator[list[Any]]:
    for start in range(0, len(frame), _BATCH_ROW_COUNT):
        batch = frame.iloc[start : start + _BATCH_ROW_COUNT].astype(object)
        yield from batch.where(batch.notna(), None).to_numpy().tolist()


def _truncate_cell_text(text: str) -> str:
    if len(text) <= _MAX_CELL_LENGTH // 2 or len(encoded := text.encode("utf-16-le")) <= 2 * _MAX_CELL_LENGTH:
        return text
    suffix = f" {_TRUNCATION_MARKER}"
    return encoded[: 2 * (_MAX_CELL_LENGTH - len(suffix))].decode("utf-16-le", "ignore") + suffix


def _write_cell(sheet: Any, row: int, column: int, value: Any, text_format: Any, date_format: Any) -> None:
    """Write `value` by its type, because `sheet.write` converts some strings to formulas or links."""
    if isinstance(value, str):
        sheet.write_string(row, column, _truncate_cell_text(value), text_format)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif (isinstance(value, int) and abs(value) < _EXACT_INTEGER_LIMIT) or (
        isinstance(value, float) and math.isfinite(value)
    ):
        sheet.write_number(row, column, value)
    elif isinstance(value, datetime.date) and value.toordinal() >= _MIN_EXCEL_DATE.toordinal():
        sheet.write_datetime(row, column, value, date_format)
    else:
        sheet.write_string(row, column, _truncate_cell_text(str(value)))


def _write_sheet(
    workbook: Any, name: str, frame: pd.DataFrame, entry_columns: Mapping[str, EntryColumn]
) -> None:
    sheet = workbook.add_worksheet(name)
    header_format = workbook.add_format({"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3A56"})
    date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
    text_format = workbook.add_format({"num_format": "@"})  # so that an id typed in later keeps its zeros
    entry_formats = {}
    for column, (header, cells) in enumerate(frame.head(_WIDTH_SAMPLE_ROW_COUNT).items()):
        max_length = max([len(str(header)) + 2, *(len(str(cell)) for cell in cells.dropna())])
        width = min(max_length + 2, _MAX_COLUMN_WIDTH)
        if entry_column := entry_columns.get(str(header)):
            width = max(width, entry_column.min_width)
            entry_formats[column] = workbook.add_format(
                {**_ENTRY_CELL_FORMAT, "num_format": entry_column.number_format}
            )
            if entry_column.validation:
                sheet.data_validation(1, column, len(frame), column, dict(entry_column.validation))
        sheet.set_column(column, column, width, text_format if header == "customer_id" else None)
        sheet.write_string(0, column, _truncate_cell_text(str(header)), header_format)
    for row, values in enumerate(_iter_rows(frame), 1):
        for column, value in enumerate(values):
            if value is not None and value != "":
                cell_format = entry_formats.get(column)
                _write_cell(sheet, row, column, value, cell_format, cell_format or date_format)
            elif column in entry_formats:
                sheet.write_blank(row, column, None, entry_formats[column])
    sheet.autofilter(0, 0, len(frame), max(frame.shape[1] - 1, 0))
    sheet.freeze_panes(1, 1 if entry_columns else 0)
    sheet.repeat_rows(0)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})


def write_workbook(
    path: Path, tables: Mapping[str, pd.DataFrame], entry_columns: Mapping[str, EntryColumn] | None = None
) -> None:
    """Write a sheet for each of `tables` to `path`. A long table continues in `Name (2 of 3)`.

    The columns whose headers are in `entry_columns` are shaded and validated.
    """
    if any(frame.shape[1] > _MAX_SHEET_COLUMNS for frame in tables.values()):
        raise InputError(
            Message(
                "workbook.too-many-columns",
                "A sheet holds {max_count:,} columns, and this table has more. Write a .csv file.",
                max_count=_MAX_SHEET_COLUMNS,
            )
        )
    # XlsxWriter spools rows to disk. They are customer data, so the directory is private and always removed.
    with tempfile.TemporaryDirectory(prefix=".sheets.", dir=path.parent) as spool_directory:
        options = {
            "constant_memory": True,
            "tmpdir": spool_directory,
            "remove_timezone": True,
            "use_zip64": True,
        }
        workbook = Workbook(path, options)
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})  # for reproducible output
        for name, frame in _split_into_sheets(tables):
            _write_sheet(workbook, name, frame, entry_columns or {})
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None


def write_workbook_atomic(path: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write `tables` like `write_workbook`, leaving `path` unchanged on failure."""
    with open_atomic(path) as temporary_path:
        write_workbook(temporary_path, tables)
