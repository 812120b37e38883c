"""Converts sources to batches of typed rows with standard column names: the first stage of ingestion.

All file-level decisions are made here, so the rows can then be partitioned by customer.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, combine_masks
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.engine.symbols import DataType
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.identifiers import mark_rounded_ids
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.formats.batching import RawBatch, find_non_record_rows, iter_raw_batches
from midas_es.ingestion.formats.discovery import TableSource, iter_raw_tables
from midas_es.ingestion.import_log import (
    BILL_TYPE_COLUMN,
    REVISION_COLUMN,
    ROW_ID_COLUMN,
    SECOND_OF_DAY_COLUMN,
    SOURCE_ID_STRIDE,
    ImportLog,
    InferredId,
)
from midas_es.ingestion.mapping.config import format_column_map_hint
from midas_es.ingestion.mapping.headers import convert_to_identifier, score_header_row
from midas_es.ingestion.mapping.layout import TableLayout, detect_layout
from midas_es.ingestion.mapping.preparation import PreparedTable, prepare_table
from midas_es.ingestion.mapping.synonyms import matches_pattern
from midas_es.ingestion.parsing.cells import mark_non_blank_cells
from midas_es.ingestion.parsing.column_parser import ColumnParser
from midas_es.ingestion.parsing.dated_rows import parse_dated_columns
from midas_es.ingestion.parsing.dates import DATE_ORDERS, MISSING_DATE
from midas_es.ingestion.parsing.energy_columns import parse_energy_columns
from midas_es.ingestion.parsing.long_format import parse_period_columns
from midas_es.ingestion.parsing.row_selection import find_selection_columns, mark_unselected_rows
from midas_es.ingestion.parsing.running_totals import convert_running_total
from midas_es.ingestion.parsing.unit_column import convert_row_units
from midas_es.ingestion.parsing.value_format import ValueFormat
from midas_es.ingestion.parsing.visit_dates import parse_visit_dates
from midas_es.ingestion.parsing.wide_format import convert_wide_to_long
from midas_es.schema.tables import (
    DATASET_KEY_COLUMN,
    ENERGY_COLUMN_NAMES,
    REDECLARABLE_COLUMN_NAMES,
    UNIT_CONVERSIONS,
    get_table_schema,
)

_SEPARATELY_PARSED_COLUMNS = {
    *ENERGY_COLUMN_NAMES,
    "kw",
    "kw_export",
    "unit",
    "period_start",
    "period_end",
    "month",
    "year",
    "hour",
}
_WORKING_COLUMN_NAMES = {"revision": REVISION_COLUMN, "bill_type": BILL_TYPE_COLUMN}
_MAX_UNDATED_SHARE = 0.5
_MAX_MISSING_ENERGY_SHARE = 0.95


def parse_batches(
    sources: Iterable[TableSource], table: str, context: IngestionContext, *, skip_prime_reports: bool = False
) -> Iterator[pd.DataFrame]:
    """Yield typed batches of `sources` for the schema `table`, recording rejected rows in `context`.

    Each batch has `DATASET_KEY_COLUMN` and `ROW_ID_COLUMN`. In a table of periods, a row without
    `period_end` only carries customer or inspection data. A row that names only its meter has a missing key.
    `skip_prime_reports` leaves those files unread.
    """
    import_log = context.import_log
    score_header = partial(score_header_row, table=table, column_map=context.column_map)
    prepared_tables = (
        prepare_table(raw_table, table, context)
        for source in sources
        for raw_table in iter_raw_tables(
            source,
            score_header,
            context.column_map,
            get_table_schema(table).has_periods,
            import_log.skipped_files.append,
        )
        if not (skip_prime_reports and raw_table.is_prime_report)
    )
    column_types = dict(context.declared_types)
    for _, similar_tables in groupby(prepared_tables, PreparedTable.get_batch_key):
        prepared_table = next(similar_tables)
        first_table, column_map = prepared_table.raw_table, prepared_table.column_map
        layout = detect_layout(first_table, table, column_map, context.declared_types)
        _record_layout(layout, context)
        value_format = ValueFormat(
            first_table.name,
            layout.header,
            first_table.separator,
            column_map,
            layout.column_types,
            context.date_order,
        )
        numeric_indices = {
            column_index
            for column_index, data_type in layout.column_types.items()
            if data_type is DataType.NUMBER
        } | set(layout.period_columns)
        for batch in iter_raw_batches(
            chain([first_table], (similar_table.raw_table for similar_table in similar_tables)),
            table,
            layout.column_names,
            numeric_indices,
            import_log,
            _describe_inferred_id(layout) if prepared_table.is_id_inferred else None,
        ):
            parser = _create_column_parser(batch, layout, value_format, import_log)
            if layout.schema.is_dated_table:
                rows = _parse_dated_batch(parser, column_types)
            else:
                rows = _parse_batch(parser, column_types, context.declared_types)
            if first_table.is_prime_report or layout.schema.key_column == "meter_id":
                rows[DATASET_KEY_COLUMN] = pd.Series(index=rows.index, dtype="str").astype("category")
            import_log.add_format_notes(
                batch.row_ids,
                *sorted(value_format.format_notes, key=repr),
                is_wide=bool(layout.period_columns),
            )
            del batch, parser
            yield rows
        context.date_order = next(
            (order for order in value_format.resolved_formats.values() if order in DATE_ORDERS),
            context.date_order,
        )


def _record_layout(layout: TableLayout, context: IngestionContext) -> None:
    """Record in `context` the headers of `layout`, their standard names, and its columns that select rows."""
    context.headers_by_table.setdefault(layout.schema.map_section, set()).update(
        map(normalize_text, layout.header)
    )
    if layout.schema.is_dated_table:  # Its columns are in a namespace of their own.
        return
    for name, matches in layout.known_columns.items():
        headers = [layout.header[column_index] for column_index in matches]
        context.import_log.column_aliases |= {
            convert_to_identifier(text): name for text in headers if text != name
        }
    for key, column_index in find_selection_columns(layout, context.column_map).items():
        context.selection_columns[key] = layout.column_names[column_index]


def _describe_inferred_id(layout: TableLayout) -> InferredId:
    candidate_names = [
        name
        for column_index, name in layout.extra_columns.items()
        if layout.header[column_index].strip()
        and (not column_index or matches_pattern(name, "headers", "identifier"))
    ]
    return InferredId(tuple(layout.header), ("meter_id", *candidate_names))


def _create_column_parser(
    batch: RawBatch, layout: TableLayout, value_format: ValueFormat, import_log: ImportLog
) -> ColumnParser:
    """Reject the rows of `batch` that are not records with a valid id, and return a parser for the rest."""
    column_index = layout.get_column_index(layout.schema.key_column)
    ids = batch.get_text_column(column_index)
    date_indices = [
        layout.get_column_index(name)
        for name in ("period_end", "month", "date")
        if name in layout.known_columns
    ]
    # A constant column has a value even on a blank line, so another column must tell the records apart.
    width = len(layout.header) - layout.constant_count
    key_index = next((index for index in (column_index, *date_indices) if index < width), 0)
    rejection_masks = find_non_record_rows(
        batch.select_first_columns(width),
        layout.header[:width],
        key_index,
        [index for index in date_indices if index < width],
    )
    is_rejected = combine_masks(rejection_masks.values(), len(ids))
    record_count = len(ids) - int(is_rejected.sum())
    lacks_id = (ids.codes < 0) & ~is_rejected
    if layout.schema.is_dated_table and "meter_id" in layout.known_columns:
        lacks_id &= batch.get_text_column(layout.get_column_index("meter_id")).codes < 0
    is_rounded = mark_rounded_ids(ids, value_format.source, layout.header[column_index])
    if (batch.get_text_column(key_index).codes[:1] < 0).any() and not value_format.column_map.units:
        _check_no_unit_row(batch, layout, value_format.source)
    if lacks_id.sum() > max(1, record_count / 2):
        raise InputError(
            Message(
                "import.mostly-missing-ids",
                "Most rows of {source} have nothing under `{header}`.",
                source=value_format.source,
                header=layout.header[column_index],
            ),
            layout.schema.missing_key_hint,
        )
    rejection_masks |= {layout.schema.missing_key_reason: lacks_id, reasons.ROUNDED_ID: is_rounded}
    is_rejected |= lacks_id | is_rounded
    if value_format.column_map.rows:
        is_unselected = mark_unselected_rows(batch, layout, value_format.column_map) & ~is_rejected
        rejection_masks[reasons.NOT_SELECTED] = is_unselected
        is_rejected |= is_unselected
    for source_index in batch.row_ids[rejection_masks.pop(reasons.BLANK, slice(0))] // SOURCE_ID_STRIDE:
        import_log.entries[source_index].read_count -= 1  # Blank lines are not counted as rows.
    if is_rejected.any():
        _reject_batch_rows(batch, layout.column_names, rejection_masks, import_log)
        batch = batch.filter_rows(~is_rejected)
    return ColumnParser(batch, layout, value_format, import_log, batch.get_text_column(column_index))


def _check_no_unit_row(batch: RawBatch, layout: TableLayout, source: str) -> None:
    """Raise `InputError` for a row of units below the header, which would otherwise be ignored."""
    for name in layout.known_columns:
        unit = str(batch.cells[layout.get_column_index(name)][0]).strip("([ ])")
        if UNIT_CONVERSIONS.get(unit.lower(), ("", 0))[1]:
            raise InputError(
                Message("import.unit-row", "{source} gives a unit below its header.", source=source),
                format_column_map_hint("units", f'{name} = "{unit}"'),
            )


def _reject_batch_rows(
    batch: RawBatch, names: Sequence[str], masks_by_reason: Mapping[Message, BoolArray], import_log: ImportLog
) -> None:
    for reason, mask in masks_by_reason.items():
        if mask.any():
            import_log.reject_rows(batch.filter_rows(mask).to_text_frame(names), reason)


def _parse_dated_batch(parser: ColumnParser, column_types: dict[str, DataType]) -> pd.DataFrame:
    columns = {DATASET_KEY_COLUMN: parser.customer_ids, ROW_ID_COLUMN: parser.batch.row_ids}
    rows = pd.DataFrame(columns | parse_dated_columns(parser) | parser.parse_extra_columns(column_types))
    _reject_batch_rows(parser.batch, parser.layout.column_names, parser.rejection_masks, parser.import_log)
    return rows[~parser.get_rejected_mask()]


def _parse_batch(
    parser: ColumnParser, column_types: dict[str, DataType], declared_names: Collection[str]
) -> pd.DataFrame:
    layout = parser.layout
    is_long_format = layout.schema.has_periods and not layout.period_columns
    columns: dict[str, Any] = {DATASET_KEY_COLUMN: parser.customer_ids, ROW_ID_COLUMN: parser.batch.row_ids}
    if is_long_format:
        columns |= {
            name: parser.parse_known_column(name)
            for name in ("period_months", "period_days")
            if name in layout.known_columns
        }
        columns |= parse_period_columns(parser, columns)
        columns |= parse_energy_columns(parser, SECOND_OF_DAY_COLUMN in columns, declared_names)
    elif "date" in layout.known_columns:
        columns["date"] = parse_visit_dates(parser)
    for name in REDECLARABLE_COLUMN_NAMES & layout.known_columns.keys() & set(declared_names):
        columns[name] = parser.parse_typed_column(name, layout.get_column_index(name), column_types[name])
    for name in layout.schema.input_columns:
        if (
            name in layout.known_columns
            and name != layout.schema.key_column
            and name not in columns
            and name not in _SEPARATELY_PARSED_COLUMNS
        ):
            columns[_WORKING_COLUMN_NAMES.get(name, name)] = parser.parse_known_column(name)
    columns |= parser.parse_extra_columns(column_types)
    if "inspection_date" in columns:
        # An inspection with an invalid date is dropped, since it would otherwise count as undated.
        has_invalid_date = mark_non_blank_cells(
            parser.batch.get_text_column(layout.get_column_index("inspection_date"))
        ) & np.isnat(columns["inspection_date"])
        for name in {"inspection_result", "note"} & columns.keys():
            columns[name][has_invalid_date] = None
    if is_long_format:
        columns |= convert_row_units(parser, columns, SECOND_OF_DAY_COLUMN in columns)
        convert_running_total(parser, columns)
        _mark_incomplete_bills(parser, columns)
    rows = pd.DataFrame(columns, copy=False)
    wide_bills = convert_wide_to_long(parser, columns) if layout.period_columns else None
    _reject_batch_rows(parser.batch, layout.column_names, parser.rejection_masks, parser.import_log)
    is_rejected = parser.get_rejected_mask()
    if wide_bills:
        row_indices, bills = wide_bills
        rows, is_rejected = (
            rows.take(row_indices).reset_index(drop=True).assign(**bills),
            is_rejected[row_indices],
        )
    if not is_rejected.any():
        return rows
    if not layout.schema.has_periods:
        return rows[~is_rejected]
    # A rejected bill loses its date but stays in the batch, so that its customer is still listed.
    return rows.assign(period_end=np.where(is_rejected, MISSING_DATE, rows["period_end"]))


def _mark_incomplete_bills(parser: ColumnParser, columns: Mapping[str, Any]) -> None:
    """Reject the rows that lack either a date or energy. A row with neither carries other data."""
    is_undated = np.isnat(columns["period_end"])
    is_empty = np.logical_and.reduce(
        [np.isnan(columns[name]) for name in ("kwh", "index_end") if name in columns]
    )
    source = parser.value_format.source
    parser.rejection_masks[reasons.NO_DATE] = lacks_date = is_undated & ~is_empty
    if lacks_date.sum() > max(1, np.sum(~is_empty) * _MAX_UNDATED_SHARE):
        raise InputError(
            Message(
                "import.mostly-missing-dates",
                "Most rows of {source} have no date. Check that it was exported whole.",
                source=source,
            )
        )
    parser.rejection_masks[reasons.NO_ENERGY] = lacks_energy = is_empty & ~is_undated
    if lacks_energy.sum() > max(1, np.sum(~is_undated) * _MAX_MISSING_ENERGY_SHARE):
        raise InputError(
            Message(
                "import.mostly-missing-energy",
                "Most rows of {source} have no energy. Check that it was exported whole.",
                source=source,
            )
        )
