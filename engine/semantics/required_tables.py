"""Finds the tables without whose rows a condition cannot be true."""

from functools import cache

from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.semantics.name_resolution import resolve_table


def find_required_tables(rule_set: RuleSet, condition: nodes.Expression) -> frozenset[str]:
    """Return tables in which a subject needs a row to satisfy `condition`. The set may be incomplete."""
    lets = rule_set.knowledge_base.lets

    @cache
    def visit_node(node: nodes.Expression) -> frozenset[str]:
        match node:
            case nodes.Name(name) if name in lets:
                return visit_node(lets[name].value)
            case nodes.And(operands):
                return frozenset.union(*map(visit_node, operands))
            case nodes.Or(operands):
                return frozenset.intersection(*map(visit_node, operands))
            case nodes.WindowAggregate("any", service=None):
                return frozenset({resolve_table(node, rule_set.symbol_table)})
        return frozenset()

    return visit_node(condition)
