"""The result of `check`, and the checks for columns and conclusions that are required but absent."""

from collections.abc import Mapping
from dataclasses import dataclass

from midas_es.common.messages import Message
from midas_es.engine.diagnostics import Diagnostic, SourceRange, create_warning
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.semantics.name_resolution import iter_references, resolve_table
from midas_es.miners.facts.registry import DETECTORS
from midas_es.miners.symbols import ColumnTypes
from midas_es.results.back_billing import REQUIRED_CONCLUSIONS
from midas_es.results.models import RunMetadata
from midas_es.schema import tables
from midas_es.schema.intervals import DERIVED_INTERVAL_COLUMNS, INTERVALS_TABLE

# These have a default or a computed value if the input lacks them.
_ALWAYS_AVAILABLE_COLUMNS = {
    "multiplier",
    "bill_status",
    "service",
    "days",
    "as_of",
    "date",
    "reading_skipped",
    "region_anomaly",
}
# The input column without which a table has no rows.
_REQUIRED_COLUMN_BY_TABLE = {"notes": "note", "inspections": "result"}


@dataclass(frozen=True)
class CheckResult:
    """The diagnostics of a knowledge base. Without a region, the last two fields are None."""

    knowledge_base: KnowledgeBase
    rules_origin: Message
    failed_examples: list[Diagnostic]
    warnings: list[Diagnostic]
    customer_count: int
    firing_counts: Mapping[str, int] | None  # by rule
    missing_columns: Mapping[str, list[str]] | None  # by rule


@dataclass(frozen=True)
class RegionCheckResult(CheckResult):
    """The result of checking a knowledge base against a region."""

    metadata: RunMetadata


def find_missing_columns(rule_set: RuleSet, column_types: ColumnTypes) -> dict[str, list[str]]:
    """Return, by rule of `rule_set`, the columns and tables that it needs and `column_types` lacks."""
    knowledge_base = rule_set.knowledge_base
    input_columns = {
        *tables.BILL_COLUMNS,
        *tables.CUSTOMER_COLUMNS,
        *tables.INSPECTION_COLUMNS,
        *knowledge_base.columns,
        *tables.SERVICES,
    }
    dated_tables = rule_set.symbol_table.contextual_tables
    absent_columns = (
        input_columns
        - _ALWAYS_AVAILABLE_COLUMNS
        - {name for table in column_types.keys() - dated_tables for name in column_types[table]}
    ) | ({INTERVALS_TABLE} - column_types.keys())

    def collect_required_columns(node: nodes.Node) -> set[str]:
        names = {
            name
            for table, name in iter_references(node, rule_set.symbol_table)
            if (table or name not in knowledge_base.lets) and table not in dated_tables
        }
        names |= {column for name in names & DETECTORS.keys() for column in DETECTORS[name].required_columns}
        for aggregate in (
            descendant for descendant in node.walk_tree() if isinstance(descendant, nodes.WindowAggregate)
        ):
            table = resolve_table(aggregate, rule_set.symbol_table)
            names.add(_REQUIRED_COLUMN_BY_TABLE.get(table, aggregate.service or ""))
        return names - {"index_advance"} | ({"index_end"} if "index_advance" in names else set())

    def collect_absent_names(node: nodes.Node) -> set[str]:
        symbol_table = rule_set.symbol_table
        used_tables = dated_tables & {
            resolve_table(descendant, symbol_table)
            for descendant in node.walk_tree()
            if isinstance(descendant, nodes.WindowAggregate)
        }
        absent_table_columns = {
            name
            for table, name in iter_references(node, symbol_table)
            if table and table in used_tables & column_types.keys() and name not in column_types[table]
        }
        absent_names = absent_columns & collect_required_columns(node)
        if INTERVALS_TABLE in used_tables:
            absent_table_columns -= DERIVED_INTERVAL_COLUMNS
        return absent_names.union(used_tables - column_types.keys(), absent_table_columns)

    return {
        rule.name: sorted(
            set().union(*map(collect_absent_names, rule_set.expand_lets(rule.firing_condition)))
        )
        for rule in rule_set.rules
    }


def find_missing_conclusions(knowledge_base: KnowledgeBase) -> list[Diagnostic]:
    """Return a warning for each conclusion that Python code reads, but no rule of `knowledge_base` draws."""
    return [
        create_warning(
            "missing-conclusion",
            SourceRange(),
            Message(
                "lint.missing-conclusion",
                "No rule concludes `{name}`, which the estimate of unbilled energy reads. "
                "Add a rule with `conclude {name}`, or restore the conclusion's name.",
                name=name,
            ),
        )
        for name in REQUIRED_CONCLUSIONS
        if name not in knowledge_base.rules_by_conclusion
    ]
