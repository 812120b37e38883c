"""Adds the tables that `table` statements declare, and their columns, to a symbol table."""

from dataclasses import replace

from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.symbols import DataType, Symbol, SymbolTable

_DATE_SYMBOL = Symbol(DataType.DATE, Message("column.row-date", "The day of the row."))
_DECLARED_COLUMN_DESCRIPTION = Message("column.declared-description", "A column that a rule file declares.")


def add_contextual_tables(symbol_table: SymbolTable, knowledge_base: KnowledgeBase) -> SymbolTable:
    """Return `symbol_table` with the contextual tables of `knowledge_base`, each with a `date` column.

    A column that `symbol_table` already has keeps its symbol, and a table that it has needs no declaration.
    """
    tables = dict(symbol_table.tables)
    contextual_tables = symbol_table.contextual_tables.union(knowledge_base.contextual_tables)
    for table in sorted(contextual_tables):
        declared_symbols = {
            name: Symbol(column.data_type, _DECLARED_COLUMN_DESCRIPTION, is_custom=True)
            for name, column in knowledge_base.contextual_tables.get(table, {}).items()
        }
        tables[table] = {**declared_symbols, "date": _DATE_SYMBOL, **tables.get(table, {})}
    return replace(
        symbol_table,
        tables=tables,
        contextual_tables=contextual_tables,
        defined_names=frozenset(
            {*knowledge_base.lets, *knowledge_base.rules_by_conclusion, *knowledge_base.unparsed_names}
        ),
    )
