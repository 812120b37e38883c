"""Reads a region in two stages: sources to typed batches, and batches to a `Dataset`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import pandas as pd

from midas_es.common.categoricals import concat_batches
from midas_es.engine.symbols import DataType
from midas_es.ingestion.cleaning.partition import clean_partition
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.errors import create_no_bills_error
from midas_es.ingestion.formats.discovery import TableSource, ensure_source_list
from midas_es.ingestion.import_log import ImportLog
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.meter_assignments import MeterAssignments, build_meter_spans
from midas_es.ingestion.parsing.batch_parser import parse_batches
from midas_es.schema.dataset import Dataset
from midas_es.schema.tables import ABSENT_COLUMN_DEFAULTS, METER_ASSIGNMENT_TABLE
lazy from midas_es.ingestion.mapping.event_codes import EventCodeTable
lazy from midas_es.ingestion.parsing.event_categories import classify_events

TABLE_NAMES = ("bills", "customers", "inspections")
TableBatch = tuple[str, pd.DataFrame]  # (table name, rows)


@dataclass(frozen=True)
class DatedInputs:
    """The sources and declared column types of the dated tables, by name, and the codes for `events`."""

    sources: Mapping[str, Sequence[TableSource]] = field(default_factory=dict)
    declared_types: Mapping[str, Mapping[str, DataType]] = field(default_factory=dict)
    event_codes: EventCodeTable | None = None


def build_dataset(
    bills: pd.DataFrame,
    customers: pd.DataFrame | None,
    inspections: pd.DataFrame | None,
    context: IngestionContext,
    table: str = "bills",
    dated_rows: Mapping[str, pd.DataFrame] = frozendict(),
) -> Dataset:
    """Clean and validate a whole region. `bills` follows the schema `table`; the log stays in `context`."""
    dataset, statistics = clean_partition(
        bills, customers, inspections, context, table=table, dated_rows=dated_rows
    )
    statistics.validate_region(context.import_log)
    return dataset


def _parse_sources(
    sources: Sequence[TableSource], table: str, context: IngestionContext
) -> Iterator[pd.DataFrame]:
    """Parse `sources`. A frame with a `source_name` is in standard form, so the column map does not apply."""
    mapped_sources: list[TableSource] = []
    standard_sources: list[TableSource] = []
    for source in sources:
        is_standard = isinstance(source, pd.DataFrame) and "source_name" in source.attrs
        (standard_sources if is_standard else mapped_sources).append(source)
    yield from parse_batches(mapped_sources, table, context)
    standard_context = replace(
        context, column_map=ColumnMap(), format_name=None, headers_by_table={}, selection_columns={}
    )
    yield from parse_batches(standard_sources, table, standard_context)


def _read_meter_spans(
    bills: Sequence[TableSource], customers: Sequence[TableSource], context: IngestionContext
) -> pd.DataFrame:
    """Read `bills` and `customers` again for their meters, without recording any row in `context`."""
    unlogged_context = replace(context, import_log=ImportLog(), headers_by_table={}, selection_columns={})
    return build_meter_spans(
        parse_batches(bills, "bills", unlogged_context, skip_prime_reports=True),
        parse_batches(customers, METER_ASSIGNMENT_TABLE, unlogged_context),
    )


def _parse_dated_table(table: str, inputs: DatedInputs, context: IngestionContext) -> Iterator[pd.DataFrame]:
    table_context = replace(context, declared_types=inputs.declared_types.get(table, {}))
    batches = parse_batches(inputs.sources[table], table, table_context)
    if table == "events" and inputs.event_codes:
        return classify_events(batches, inputs.event_codes, context.column_map, context.import_log)
    return batches


def read_batches(
    bills: TableSource | Sequence[TableSource],
    customers: TableSource | None,
    inspections: TableSource | Sequence[TableSource],
    context: IngestionContext,
    dated_inputs: DatedInputs | None = None,
) -> Iterator[TableBatch]:
    """Yield the non-empty typed batches of `bills`, `customers`, `inspections`, then `dated_inputs`."""
    sources = dict(zip(TABLE_NAMES, map(ensure_source_list, (bills, customers, inspections)), strict=True))
    dated_inputs = dated_inputs or DatedInputs()
    meter_assignments = MeterAssignments(
        lambda: _read_meter_spans(sources["bills"], sources["customers"], context), context.import_log
    )
    has_rows = False
    for table in (*sources, *sorted(dated_inputs.sources)):
        batches = (
            _parse_sources(sources[table], table, context)
            if table in sources
            else _parse_dated_table(table, dated_inputs, context)
        )
        for rows in batches:
            if len(rows := meter_assignments.fill_customer_ids(rows, table)):
                has_rows = True
                yield table, rows
            del rows  # Frees the batch before the next one is read.
        if not has_rows:
            raise create_no_bills_error(context.import_log.build_report(), {}, has_indexes=False)
    context.validate_column_map()


def build_dataset_from_batches(batches: Iterable[TableBatch], context: IngestionContext) -> Dataset:
    """Build a `Dataset` in memory from `batches`, with the import report of `context`."""
    tables = {
        table: concat_batches([rows for _, rows in table_batches], ABSENT_COLUMN_DEFAULTS)
        for table, table_batches in groupby(batches, lambda batch: batch[0])
    }
    bills, customers, inspections = (
        tables.pop("bills"),
        tables.pop("customers", None),
        tables.pop("inspections", None),
    )
    dataset = build_dataset(bills, customers, inspections, context, dated_rows=tables)
    return replace(dataset, import_report=context.import_log.build_report())
