"""Reads the energy metered at transformers, with the schema `transformers`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from midas_es.common.categoricals import concat_batches
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.formats.discovery import TableSource, iter_raw_tables
from midas_es.ingestion.formats.raw_table import RawTable
from midas_es.ingestion.mapping.config import ColumnMap, load_column_map
from midas_es.ingestion.mapping.headers import (
    PRIORITY_GENERIC,
    create_missing_columns_error,
    match_header,
    score_header_row,
)
from midas_es.ingestion.parsing.batch_parser import parse_batches
from midas_es.ingestion.reader import build_dataset
from midas_es.schema.dataset import Dataset
from midas_es.schema.tables import ABSENT_COLUMN_DEFAULTS, TABLE_SCHEMAS

_SCHEMA = TABLE_SCHEMAS["transformers"]


def _find_id_headers(header: Sequence[str], column_map: ColumnMap) -> list[str]:
    """Return the id columns in `header`: those of `column_map`, else the synonyms, else a bare `id`."""
    mapped_headers = {
        normalize_text(text)
        for text in column_map.get_table_headers(_SCHEMA.name).get(_SCHEMA.key_column, ())
    }
    matches = {text: match for text in header if (match := match_header(text, _SCHEMA.name))}
    return (
        [text for text in header if text and normalize_text(text) in mapped_headers]
        or [text for text, match in matches.items() if match.name == _SCHEMA.key_column]
        or [text for text in header if normalize_text(text).strip() in ("id", "codigo")]
    )


def _require_id_header(raw_table: RawTable, column_map: ColumnMap) -> str:
    if not (id_headers := _find_id_headers(raw_table.header, column_map)):
        raise create_missing_columns_error(raw_table.name, "columns", raw_table.header, [_SCHEMA.key_column])
    mapped_headers = {
        normalize_text(text) for text in column_map.get_table_headers("bills").get("customer_id", ())
    }
    for text in (text for text in raw_table.header if text not in id_headers):
        match = match_header(text, "bills")
        if normalize_text(text) in mapped_headers or (
            match and match.name == "customer_id" and match.priority < PRIORITY_GENERIC
        ):
            raise InputError(
                Message(
                    "import.transformers-are-bills",
                    "{source} has the column `{header}`, so it seems to hold the bills. --transformers "
                    "takes what the transformers' own meters measured: transformer_id, period_end and "
                    "kwh.",
                    source=raw_table.name,
                    header=text,
                )
            )
    return id_headers[0]


def _build_transformer_column_map(id_headers: Sequence[str], column_map: ColumnMap) -> ColumnMap:
    """Map the key to `id_headers`, and drop `[units]`, which describe the billing system only."""
    headers = column_map.get_table_headers(_SCHEMA.name) | {_SCHEMA.key_column: tuple(id_headers)}
    return replace(column_map, headers={_SCHEMA.map_section: headers}, units={}, constants={})


def _add_file_context(message: Message) -> Message:
    return Message("import.in-transformer-file", "In the file of transformers: {message}", message=message)


def read_transformer_readings(source: TableSource, columns: str | Path | None = None) -> Dataset:
    """Read `source` with the column map at `columns`.

    In the result, `customers` lists the transformers and `bills` holds their readings.
    """
    column_map = load_column_map(columns)

    def score_header(row: Sequence[str]) -> int:
        return score_header_row(
            row, _SCHEMA.name, _build_transformer_column_map(_find_id_headers(row, column_map), column_map)
        )

    id_headers = {
        _require_id_header(raw_table, column_map)
        for raw_table in iter_raw_tables(source, score_header, column_map, include_continuation_sheets=True)
    }
    context = IngestionContext(_build_transformer_column_map(sorted(id_headers), column_map))
    try:
        if not (batches := [rows for rows in parse_batches([source], _SCHEMA.name, context) if len(rows)]):
            raise InputError(
                Message("import.no-transformer-rows", "it has no usable rows. Check the export.")
            )
        dataset = build_dataset(
            concat_batches(batches, ABSENT_COLUMN_DEFAULTS), None, None, context, _SCHEMA.name
        )
    except InputError as error:
        raise InputError(_add_file_context(error.message)) from error
    report = context.import_log.build_report()
    warnings = tuple(map(_add_file_context, report.warnings))
    return replace(dataset, import_report=replace(report, warnings=warnings))
