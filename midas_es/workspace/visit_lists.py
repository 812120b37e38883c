"""Reads filled-in visit lists, however a spreadsheet saved them."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.engine.symbols import DataType
from midas_es.ingestion.formats.raw_table import RawTable
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.parsing.cells import mark_non_blank_cells, to_text_categorical
from midas_es.ingestion.parsing.value_format import ValueFormat
from midas_es.results.recording import CANCELLED_RESULT, RowLocation
from midas_es.schema.tables import INSPECTION_RESULTS
from midas_es.workspace.visit_cells import get_cell_texts, parse_date_candidates, parse_quantities
from midas_es.workspace.visit_tables import find_columns, open_tables

_REQUIRED_COLUMNS = {"customer_id", "result"}
_NUMERIC_COLUMNS = ("recovered_kwh", "reading_found")


@dataclass(frozen=True)
class VisitRow:
    """One row of a visit list. A blank cell is None."""

    location: RowLocation
    customer_id: str
    result: str  # `pending` if it is blank
    date_text: str | None
    dates_by_order: Mapping[str, datetime.date]  # for the date orders in which `date_text` is valid
    planned_dates: frozenset[datetime.date]  # the possible dates of the `planned_date` cell
    note: str | None
    recovered_kwh: float | None
    reading_found: float | None
    crew: str | None
    stop: str | None
    zone: str | None
    chosen_as: str | None

    @property
    def planned_date(self) -> datetime.date | None:
        """The date in the `planned_date` cell, or None if it is blank or ambiguous."""
        return min(self.planned_dates) if len(self.planned_dates) == 1 else None


@dataclass(frozen=True)
class VisitList:
    """The rows of one file or sheet, and the errors in the rows that could not be read."""

    source_path: str  # absolute, with the name of the sheet if the workbook has several
    rows: Sequence[VisitRow]
    errors: Sequence[Message]
    warnings: Sequence[Message] = ()


def _iter_row_errors(row: VisitRow, texts: Mapping[str, str | None]) -> Iterator[Message]:
    """Yield what keeps `row`, whose cells are `texts`, from being recorded."""
    if not row.result:
        yield Message(
            "record.unknown-result",
            "{location}: `{value}` is not a result. Write one of {results}.",
            location=row.location.describe_line(),
            value=str(texts["result"])[:MAX_QUOTED_LENGTH],
            results=(*INSPECTION_RESULTS, CANCELLED_RESULT),
        )
    if row.result == "pending":
        return
    if not row.customer_id:
        yield Message(
            "record.missing-customer",
            "{location}: the result has no `customer_id`. Fill it in.",
            location=row.location.describe_line(),
        )
    for name in _NUMERIC_COLUMNS:
        if np.isnan(getattr(row, name) or 0):
            yield Message(
                "record.invalid-quantity",
                "{location}: `{column}` cannot be `{value}`. Write a number, 0 or more, or leave it blank.",
                location=row.location.describe_line(),
                column=name,
                value=str(texts[name])[:MAX_QUOTED_LENGTH],
            )


def _iter_rows(
    table: RawTable, cells: pa.Table, line_numbers: Sequence[int], result_codes: Mapping[str, str]
) -> Iterator[tuple[VisitRow, dict[str, str | None]]]:
    """Yield each row of `cells`, which belong to `table`, with the texts of its known columns."""
    columns = find_columns(table)
    numeric_columns = {name: columns[name] for name in _NUMERIC_COLUMNS if name in columns}
    value_format = ValueFormat(
        table.name,
        table.header,
        table.separator,
        ColumnMap(values={"result": {CANCELLED_RESULT: CANCELLED_RESULT, **result_codes}}),
        {column_index: DataType.NUMBER for column_index, _ in numeric_columns.values()},
    )
    categoricals = {name: to_text_categorical(cells[index]) for name, (index, _) in columns.items()}
    for name in categoricals.keys() - {"customer_id", "note"}:
        categoricals[name][~mark_non_blank_cells(categoricals[name])] = None
    texts_by_name = {name: get_cell_texts(column) for name, column in categoricals.items()}
    parsed_by_name: dict[str, list[Any]] = {
        name: parse_quantities(value_format, cells, *column) for name, column in numeric_columns.items()
    }
    for name in categoricals.keys() & {"date", "planned_date"}:
        parsed_by_name[name] = parse_date_candidates(categoricals[name])
    for row_index, line in enumerate(line_numbers):
        texts = {name: column[row_index] for name, column in texts_by_name.items()}
        parsed = {name: column[row_index] for name, column in parsed_by_name.items()}
        row = VisitRow(
            RowLocation(table.name, line),
            texts["customer_id"] or "",
            value_format.translate_code(texts["result"] or "pending", "result", "result"),
            texts.get("date"),
            parsed.get("date", {}),
            frozenset(parsed.get("planned_date", {}).values()),
            texts.get("note"),
            parsed.get("recovered_kwh"),
            parsed.get("reading_found"),
            texts.get("crew"),
            texts.get("stop"),
            texts.get("zone"),
            texts.get("chosen_as"),
        )
        is_header = normalize_text(texts["result"] or "") == normalize_text(
            table.header[columns["result"][0]]
        )
        if not is_header:
            yield row, texts


def _read_table(table: RawTable, directory: Path, result_codes: Mapping[str, str]) -> VisitList:
    source_path = str(directory / table.name).encode(errors="backslashreplace").decode()
    if missing_names := _REQUIRED_COLUMNS - find_columns(table).keys():
        warning = Message(
            "record.skipped-sheet",
            "{source} was not read, because it has no column `{name}`. If it holds results, add that header.",
            source=table.name,
            name=min(missing_names),
        )
        return VisitList(source_path, (), (), [warning])
    blocks = list(table.read_blocks(()))
    errors = [
        Message(
            "record.malformed-row",
            "{location}: the row has {reason}. Put quotes around a cell that holds the separator.",
            location=RowLocation(table.name, line).describe_line(),
            reason=reason,
        )
        for block in blocks
        for line, reason, _ in block.malformed_rows
    ]
    rows = []
    if line_numbers := [line for block in blocks for line in block.line_numbers.tolist()]:
        cells = pa.concat_tables(block.cells for block in blocks)
        for row, texts in _iter_rows(table, cells, line_numbers, result_codes):
            errors += (row_errors := list(_iter_row_errors(row, texts)))
            if row.customer_id and not row_errors:
                rows.append(row)
    return VisitList(source_path, rows, errors)


def read_visit_lists(path: Path, result_codes: Mapping[str, str]) -> list[VisitList]:
    """Read each table of the file at `path` that has a customer id and a result.

    `result_codes` maps the utility's own normalized codes to results.

    Raises:
        InputError: The file is unreadable, or has no such table.
    """
    if path.is_dir():
        raise InputError(
            Message("record.directory", "{path} is a directory. Name the visit lists in it.", path=path)
        )
    tables = open_tables(path)
    if any(find_columns(table).keys() >= _REQUIRED_COLUMNS for table in tables):
        return [
            _read_table(table, path.parent.resolve(), result_codes)
            for table in tables
            if find_columns(table).keys() & _REQUIRED_COLUMNS
        ]
    raise InputError(
        Message(
            "record.not-a-visit-list",
            "{path} is not a visit list: it needs the columns `customer_id` and `result`, and has "
            "{headers}. Give a list that `midas-es campaign` wrote, or rename the columns.",
            path=path,
            headers=[header[:MAX_QUOTED_LENGTH] for header in tables[0].header],
        )
    )
