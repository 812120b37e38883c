"""Reads xlsx, xls and ods workbooks."""

import re
import zipfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion import limits
from midas_es.ingestion.formats.decompression import create_unreadable_file_error
from midas_es.ingestion.formats.input_file import InputFile
from midas_es.ingestion.formats.raw_table import (
    HeaderScorer,
    RawBlock,
    RawTable,
    build_arrow_table,
    describe_header_position,
    find_header_row,
)
from midas_es.ingestion.limits import check_compression_ratio
from midas_es.ingestion.parsing.cells import build_arrow_column, format_cell

_DIMENSION_PATTERN = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_SHEET_PREFIX_BYTES = 4096  # The dimension element precedes the cells.
_BYTES_PER_GIB = 2**30


def read_workbook_tables(
    file: InputFile, score_header: HeaderScorer, sheet_name: str | None, include_continuation_sheets: bool
) -> list[RawTable]:
    """Read the sheet `sheet_name` of `file`, or else the sheet with the best `score_header`.

    With `include_continuation_sheets`, also read the other sheets that have the same header.
    """
    content = file.load_seekable()
    _check_workbook_size(content, file)
    try:
        with (
            content.open("rb") if isinstance(content, Path) else BytesIO(content.getvalue()) as stream,
            CalamineWorkbook.from_filelike(stream) as workbook,
        ):
            names = [
                metadata.name
                for metadata in workbook.sheets_metadata
                if metadata.visible == SheetVisibleEnum.Visible
            ]
            if sheet_name in workbook.sheet_names:
                names = [sheet_name]
            elif sheet_name and len(names) > 1:
                raise InputError(
                    Message(
                        "import.sheet-not-found",
                        "{source} has no sheet `{sheet}`. Name one of: {sheets}.",
                        source=file.name,
                        sheet=sheet_name,
                        sheets=names,
                    )
                )
            sheets_by_name = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names
            }
            grids = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets_by_name.items()}
    except CalamineError as error:
        raise create_unreadable_file_error(file.name, error) from error
    grids = {name: grid for name, grid in grids.items() if grid} or {"": []}
    raw_tables = [
        _build_raw_table(f"{file.name} [{name}]" if len(grids) > 1 else file.name, grid, score_header)
        for name, grid in grids.items()
    ]
    best_table = max(raw_tables, key=lambda sheet: score_header(sheet.header))
    selected_tables = [
        sheet
        for sheet in raw_tables
        if sheet is best_table or (include_continuation_sheets and sheet.header == best_table.header)
    ]
    if len(selected_tables) < len(raw_tables):
        best_table.format_notes.append(
            PluralMessage(
                "format.skipped-sheets",
                "{skipped_count} of {count} sheet not read",
                "{skipped_count} of {count} sheets not read",
                count=len(raw_tables),
                skipped_count=len(raw_tables) - len(selected_tables),
            )
        )
    return selected_tables


def _parse_column_number(letters: str) -> int:
    """Convert the column reference `letters` to a number: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = number * len(ascii_uppercase) + ascii_uppercase.index(letter) + 1
    return number


def _check_workbook_size(content: Path | BytesIO, file: InputFile) -> None:
    if not zipfile.is_zipfile(content):
        return
    with zipfile.ZipFile(content) as archive:
        decompressed_bytes = sum(member.file_size for member in archive.infolist())
        check_compression_ratio(decompressed_bytes, file.disk_size, file.name)
        cell_count = 0
        for name in archive.namelist():
            with archive.open(name) as member:
                if dimension := _DIMENSION_PATTERN.search(member.read(_SHEET_PREFIX_BYTES)):
                    cell_count += _parse_column_number(dimension[1].decode()) * int(dimension[2])
    if decompressed_bytes > limits.MAX_WORKBOOK_BYTES or cell_count > limits.MAX_WORKBOOK_CELL_COUNT:
        raise InputError(
            Message(
                "import.workbook-too-large",
                "{source} is past the limit for a workbook: {max_cells:,} cells, or {max_gib} GiB "
                "unpacked. Save the sheet as CSV.",
                source=file.name,
                max_cells=limits.MAX_WORKBOOK_CELL_COUNT,
                max_gib=limits.MAX_WORKBOOK_BYTES // _BYTES_PER_GIB,
            )
        )


def _build_raw_table(name: str, grid: Sequence[Sequence[Any]], score_header: HeaderScorer) -> RawTable:
    top_rows = [[format_cell(cell) for cell in row] for row in grid[: limits.MAX_TITLE_ROW_COUNT + 1]]
    header_index = find_header_row(top_rows, score_header, name)
    body = grid[header_index + 1 :]

    def read_block() -> RawBlock:
        columns = [build_arrow_column(cells) for cells in zip(*body, strict=True)]
        empty_columns = [pa.array([], pa.string())] * len(top_rows[header_index])
        line_numbers = np.arange(header_index + 1, len(grid)) + 1
        return RawBlock(build_arrow_table(columns or empty_columns), line_numbers)

    return RawTable(
        name,
        tuple(top_rows[header_index]),
        lambda _: iter([read_block()]),
        [Message("format.workbook", "workbook"), *describe_header_position(header_index)],
        title_rows=top_rows[:header_index],
        sample_rows=top_rows[header_index + 1 :],
    )
