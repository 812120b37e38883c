"""Sorts rules and lets topologically, and detects dependency cycles."""

from graphlib import CycleError, TopologicalSorter

from midas_es.common.messages import Message
from midas_es.engine.diagnostics import Diagnostic, create_error
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language import nodes
from midas_es.engine.semantics.name_resolution import list_fact_names
from midas_es.engine.symbols import SymbolTable

DependencyNode = tuple[str, str]  # rule, let or conclusion; and its name


def sort_statements(
    knowledge_base: KnowledgeBase, symbol_table: SymbolTable
) -> tuple[list[nodes.Rule | nodes.Let], list[Diagnostic]]:
    """Return the rules and lets of `knowledge_base` in dependency order, and an error for each cycle."""

    def list_dependencies(node: nodes.Expression) -> list[DependencyNode]:
        names = list_fact_names(node, symbol_table)
        return [("let", name) for name in names if name in knowledge_base.lets] + [
            ("conclusion", name)
            for name in names
            if name in knowledge_base.rules_by_conclusion and name not in knowledge_base.lets
        ]

    statements: dict[DependencyNode, nodes.Rule | nodes.Let] = {
        ("let", name): let for name, let in knowledge_base.lets.items()
    }
    statements |= {("rule", name): rule for name, rule in knowledge_base.rules.items()}
    graph = {
        key: list_dependencies(
            statement.firing_condition if isinstance(statement, nodes.Rule) else statement.value
        )
        for key, statement in statements.items()
    }
    graph |= {
        ("conclusion", name): [("rule", rule) for rule in rule_names]
        for name, rule_names in knowledge_base.rules_by_conclusion.items()
    }
    diagnostics: list[Diagnostic] = []
    while True:
        try:
            order = list(TopologicalSorter(graph).static_order())
            return [statements[key] for key in order if key in statements], diagnostics
        except CycleError as error:
            cycle: list[DependencyNode] = error.args[1][::-1]
            cycle_text = " -> ".join(f"{category} {name}" for category, name in cycle)
            location = next(statements[key].location for key in cycle if key in statements)
            message = Message(
                "rules.dependency-cycle",
                "Circular dependency: {cycle}. Remove one of these references.",
                cycle=cycle_text,
            )
            diagnostics.append(create_error("dependency-cycle", location, message))
            graph |= {key: [] for key in cycle}
