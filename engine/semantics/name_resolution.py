"""Resolves names by scope. Inside a window, a column of its table shadows any other symbol."""

from collections.abc import Iterator
from dataclasses import replace

from midas_es.engine.language import nodes
from midas_es.engine.symbols import SymbolTable

SCORE_NAME = "score"
WRITTEN_SCORE_NAME = "written_score"
UPHELD_SCORE_NAME = "upheld_score"


def _iter_names_outside_aggregates(node: nodes.Node) -> Iterator[str]:
    if isinstance(node, nodes.Name):
        yield node.name
    elif not isinstance(node, nodes.WindowAggregate | nodes.GroupAggregate):
        for child in node.iter_children():
            yield from _iter_names_outside_aggregates(child)


def _is_value_name(name: str, symbol_table: SymbolTable) -> bool:
    """Return whether `name` has a meaning that does not depend on the contextual tables."""
    return (
        name in symbol_table.facts
        or name in symbol_table.defined_names
        or any(
            name in columns
            for table, columns in symbol_table.tables.items()
            if table not in symbol_table.contextual_tables
        )
    )


def _is_table_argument(name: str, aggregate: nodes.WindowAggregate, symbol_table: SymbolTable) -> bool:
    """Return whether `name`, the argument of `aggregate`, denotes a contextual table.

    A column or `let` of that name takes precedence, unless the rest of `aggregate` fits only the table.
    """
    if name not in symbol_table.contextual_tables:
        return False
    filter_names = _iter_names_outside_aggregates(aggregate.where) if aggregate.where else ()
    bounds = aggregate.window.iter_children() if aggregate.window else ()
    return (
        not _is_value_name(name, symbol_table)
        or any(isinstance(bound, nodes.WindowLength) and bound.counts_rows_of(name) for bound in bounds)
        or any(
            column in symbol_table.tables[name] and not _is_value_name(column, symbol_table)
            for column in filter_names
        )
    )


def resolve_aggregate(aggregate: nodes.WindowAggregate, symbol_table: SymbolTable) -> nodes.WindowAggregate:
    """Return `aggregate` with `table` in place of `value`, if that is the name of a contextual table."""
    match aggregate:
        case nodes.WindowAggregate(value=nodes.Name(name), table=None):
            if _is_table_argument(name, aggregate, symbol_table):
                return replace(aggregate, value=None, table=name)
    return aggregate


def resolve_table(aggregate: nodes.WindowAggregate, symbol_table: SymbolTable) -> str:
    """Return the table that `aggregate` names, or else the reserved one that has most of its columns."""
    if named_table := resolve_aggregate(aggregate, symbol_table).table:
        return named_table
    names = {
        name
        for expression in (aggregate.value, aggregate.where)
        if expression
        for name in _iter_names_outside_aggregates(expression)
    }
    tables = [table for table in symbol_table.tables if table not in symbol_table.contextual_tables]
    return max(tables, key=lambda table: len(names & symbol_table.tables[table].keys()))


def iter_references(
    node: nodes.Node, symbol_table: SymbolTable, table: str | None = None
) -> Iterator[tuple[str | None, str]]:
    """Yield each name in `node` with the table whose column it is, or None for any other name.

    `table` is that of the enclosing window, if any.
    """
    if isinstance(node, nodes.Name):
        yield (table if table and node.name in symbol_table.tables.get(table, ()) else None), node.name
    elif isinstance(node, nodes.WindowAggregate):
        node = resolve_aggregate(node, symbol_table)
        table = resolve_table(node, symbol_table)
    elif isinstance(node, nodes.GroupAggregate):
        table = None
    for child in node.iter_children():
        yield from iter_references(child, symbol_table, None if isinstance(child, nodes.Window) else table)


def list_fact_names(node: nodes.Node, symbol_table: SymbolTable) -> list[str]:
    """Return the distinct facts, lets and conclusions that `node` references, in source order."""
    return list(dict.fromkeys(name for table, name in iter_references(node, symbol_table) if not table))
