"""Builds the engine's symbols from the table schemas, detectors, note categories and custom columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language.nodes import ColumnDeclaration, Node, TableDeclaration
from midas_es.engine.language.parser import is_identifier
from midas_es.engine.semantics.name_resolution import iter_references
from midas_es.engine.symbols import DataType, Symbol, SymbolTable, TableNames
from midas_es.miners.detectors import DETECTORS
from midas_es.miners.facts.bills import DERIVED_BILL_COLUMNS
from midas_es.miners.notes.classifier import build_note_symbols
from midas_es.schema.dataset import Dataset
from midas_es.schema.intervals import INTERVAL_COLUMNS, INTERVALS_TABLE
from midas_es.schema.tables import (
    BILL_COLUMNS,
    CUSTOMER_COLUMNS,
    EMBEDDED_INSPECTION_COLUMN_NAMES,
    INSPECTION_COLUMNS,
    REDECLARABLE_COLUMN_NAMES,
    TABLE_SCHEMAS,
)
lazy from midas_es.ingestion.mapping.headers import match_header

# The type of each column, by table. The extra key "services" lists the services that are billed.
# A dated table, such as `events`, is a key only if it was supplied.
ColumnTypes = Mapping[str, Mapping[str, DataType]]
TABLE_NAMES = TableNames(
    windowed=tuple(name for name, schema in TABLE_SCHEMAS.items() if schema.is_windowed),
    declarable=tuple(name for name, schema in TABLE_SCHEMAS.items() if schema.accepts_declarations),
    contextual=("events", "intervals", "orders"),
)
_LOSS_SYMBOL = Symbol(
    DataType.YES_NO,
    Message("column.derived-loss", "The visit found a loss: its result is ntl, fraud or fault."),
)
_HOLDER_TEXT_SYMBOL = Symbol(
    DataType.TEXT,
    Message("column.holder-id-text", "`holder_id` as a text, even if it is declared as a number."),
)
_CUSTOM_COLUMN_DESCRIPTION = Message("column.custom-description", "A column of your own.")


def _infer_data_type(column: pd.Series[float]) -> DataType:
    if pd.api.types.is_bool_dtype(column):
        return DataType.YES_NO
    if pd.api.types.is_datetime64_dtype(column):
        return DataType.DATE
    return DataType.NUMBER if pd.api.types.is_numeric_dtype(column) else DataType.TEXT


def get_column_types(dataset: Dataset) -> ColumnTypes:
    """Return the type of each column of `dataset` whose name a rule can use."""
    frames_by_table = {
        "bills": [*dataset.other_bills.values(), dataset.bills],
        "customers": [dataset.customers],
        "inspections": [dataset.inspections],
        **{name: [rows] for name, rows in dataset.dated_tables.items()},
    }
    services = {"services": dict.fromkeys(["electricity", *dataset.other_bills], DataType.TEXT)}
    return services | {
        table: {
            name: _infer_data_type(frame[name])
            for frame in frames
            for name in frame.columns
            if is_identifier(name, table_names=TABLE_NAMES) and name not in ("customer", "chain")
        }
        for table, frames in frames_by_table.items()
    }


def list_dated_tables(column_types: ColumnTypes) -> list[str]:
    """List the tables of `column_types` that come from `Dataset.dated_tables`."""
    return sorted(column_types.keys() - {"services", *TABLE_NAMES.declarable})


def _build_dated_table_symbols(table: str, data_types: Mapping[str, DataType]) -> dict[str, Symbol]:
    """Return the standard columns of `table`, if it has a schema, and the others among `data_types`."""
    custom_symbols = {
        name: Symbol(data_type, _CUSTOM_COLUMN_DESCRIPTION, is_custom=True)
        for name, data_type in data_types.items()
        if name != "date"
    }
    if table == INTERVALS_TABLE:
        return custom_symbols | INTERVAL_COLUMNS
    return custom_symbols | dict(TABLE_SCHEMAS[table].columns if table in TABLE_SCHEMAS else {})


def _resolve_column_alias(column_aliases: Mapping[str, str], name: str) -> str | None:
    """Return the standard column that the header `name` denotes, by `column_aliases` or as a synonym."""
    matches = (match_header(name, table) for table in ("bills", "inspections"))
    names = [column_aliases.get(name, ""), *(match.name for match in matches if match)]
    rule_names = (EMBEDDED_INSPECTION_COLUMN_NAMES.get(candidate, candidate) for candidate in names)
    standard_names = {*BILL_COLUMNS, *CUSTOMER_COLUMNS, *INSPECTION_COLUMNS} - {name}
    return next((candidate for candidate in rule_names if candidate in standard_names), None)


def build_symbol_table(
    knowledge_base: KnowledgeBase,
    column_types: ColumnTypes | None = None,
    column_aliases: Mapping[str, str] | None = None,
) -> SymbolTable:
    """Return the symbols that `knowledge_base` may use. The data's `column_types` override declarations.

    `column_aliases` has the standard names of the headers that the input renamed.
    """

    customer_symbols = CUSTOMER_COLUMNS | {
        name: replace(CUSTOMER_COLUMNS[name], data_type=knowledge_base.columns[name].data_type)
        for name in REDECLARABLE_COLUMN_NAMES & knowledge_base.columns.keys()
    }

    def build_custom_symbols(table: str) -> dict[str, Symbol]:
        data_types = {
            name: column.data_type for name, column in knowledge_base.columns.items() if column.table == table
        }
        data_types |= column_types.get(table, {}) if column_types else {}
        return {
            name: customer_symbols.get(name) or Symbol(data_type, _CUSTOM_COLUMN_DESCRIPTION, is_custom=True)
            for name, data_type in data_types.items()
        }

    bill_symbols = {**build_custom_symbols("bills"), **BILL_COLUMNS, **DERIVED_BILL_COLUMNS}
    inspection_symbols = {
        **build_custom_symbols("inspections"),
        **build_note_symbols(knowledge_base.lexicon),
        **INSPECTION_COLUMNS,
        "loss": _LOSS_SYMBOL,
    }
    detector_symbols = {name: detector.symbol for name, detector in DETECTORS.items()}
    facts = {**bill_symbols, **build_custom_symbols("customers"), **customer_symbols, **detector_symbols}
    facts["holder_id_text"] = _HOLDER_TEXT_SYMBOL
    # These tables have derived columns. Their order decides which one an aggregate without a table reads.
    tables = {"bills": bill_symbols, "inspections": inspection_symbols, "notes": inspection_symbols}
    for name in TABLE_NAMES.windowed:
        tables.setdefault(name, {**build_custom_symbols(name), **TABLE_SCHEMAS[name].columns})
    supplied_types = column_types or {}
    dated_tables = sorted({*knowledge_base.contextual_tables, *list_dated_tables(supplied_types)})
    tables |= {name: _build_dated_table_symbols(name, supplied_types.get(name, {})) for name in dated_tables}
    return SymbolTable(
        facts,
        tables,
        {name: TABLE_SCHEMAS[name].qualifiers for name in TABLE_NAMES.windowed},
        partial(_resolve_column_alias, column_aliases or {}),
        frozenset(dated_tables),
    )


def list_dated_declarations(
    statements: Iterable[Node], symbol_table: SymbolTable
) -> list[TableDeclaration | ColumnDeclaration]:
    """Return the declarations of the dated tables and their custom columns that `statements` use."""
    references = {
        (table, name)
        for statement in statements
        for table, name in iter_references(statement, symbol_table)
        if table and table in symbol_table.contextual_tables
    }
    tables = sorted({table for table, _ in references}.difference(TABLE_NAMES.contextual))
    columns = [
        ColumnDeclaration(name, symbol.data_type, table)
        for table, name in sorted(references)
        if (symbol := symbol_table.tables[table][name]).is_custom
    ]
    return [*map(TableDeclaration, tables), *columns]


def list_custom_columns(symbol_table: SymbolTable) -> list[ColumnDeclaration]:
    """Return a declaration for each custom bill or customer column in `symbol_table`, sorted by name."""
    bill_symbols = symbol_table.tables["bills"]
    return [
        ColumnDeclaration(name, symbol.data_type, "bills" if name in bill_symbols else "customers")
        for name, symbol in sorted(symbol_table.facts.items())
        if symbol.is_custom
    ]
