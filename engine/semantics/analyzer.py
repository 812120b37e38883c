"""Finds every error in a knowledge base, in one pass and before any rule is evaluated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from midas_es.common.messages import Message
from midas_es.engine.diagnostics import Diagnostic, RulesError, sort_diagnostics
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language import nodes
from midas_es.engine.language.templates import find_placeholders
from midas_es.engine.semantics.declared_tables import add_contextual_tables
from midas_es.engine.semantics.dependencies import sort_statements
from midas_es.engine.semantics.name_resolution import (
    SCORE_NAME,
    UPHELD_SCORE_NAME,
    WRITTEN_SCORE_NAME,
    list_fact_names,
)
from midas_es.engine.semantics.type_checker import TypeChecker
from midas_es.engine.symbols import DataType, Symbol, SymbolTable

MAX_EXPANDED_NESTING_DEPTH = 120
_SCORE_SYMBOL = Symbol(
    DataType.NUMBER, Message("fact.score", "The sum of the points of the rules that fired."), "points"
)
_PARTIAL_SCORE_SYMBOLS = {
    WRITTEN_SCORE_NAME: Symbol(
        DataType.NUMBER, Message("fact.written-score", "The score without the mined file."), "points"
    ),
    UPHELD_SCORE_NAME: Symbol(
        DataType.NUMBER,
        Message("fact.upheld-score", "The points of the written rules that the mined file does not lower."),
        "points",
    ),
}


@dataclass
class RuleSet:
    """A knowledge base with its symbols resolved and its rules in dependency order."""

    knowledge_base: KnowledgeBase
    symbol_table: SymbolTable
    type_checker: TypeChecker
    rules: list[nodes.Rule] = field(default_factory=list)  # in dependency order
    score_dependent_rules: set[str] = field(default_factory=set)  # evaluated after the score
    # The names that are, or depend on: a conclusion; the score; a group aggregate.
    conclusion_dependent_names: set[str] = field(default_factory=set)
    score_dependent_names: set[str] = field(default_factory=set)
    group_dependent_names: set[str] = field(default_factory=set)
    partial_score_names: set[str] = field(default_factory=set)  # the built-in ones that nothing shadows

    def find_referenced_names(self, node: nodes.Node, names: set[str]) -> list[str]:
        """Return those of `names` that `node` references directly."""
        return [name for name in list_fact_names(node, self.symbol_table) if name in names]

    def expand_lets(self, *roots: nodes.Node) -> Iterator[nodes.Node]:
        """Yield `roots`, and the value of every `let` that they depend on."""
        pending, visited_names = list(roots), set()
        while pending:
            yield (node := pending.pop())
            for name in list_fact_names(node, self.symbol_table):
                if name in self.knowledge_base.lets and name not in visited_names:
                    visited_names.add(name)
                    pending.append(self.knowledge_base.lets[name].value)


def iter_atomic_conditions(node: nodes.Expression) -> Iterator[nodes.Expression]:
    """Yield the conditions in `node` that `and`, `or`, `not` and `unless` combine."""
    if isinstance(node, nodes.And | nodes.Or | nodes.Not | nodes.Unless):
        for operand in node.operands if isinstance(node, nodes.And | nodes.Or) else [node.value]:
            yield from iter_atomic_conditions(operand)
    else:
        yield node


def extract_example_binding(
    binding: nodes.Expression,
) -> tuple[nodes.Expression, nodes.LiteralExpression | None]:
    """Return the expression that an example's `binding` sets, and its value. None means missing."""
    match binding:
        case nodes.Comparison(
            "=",
            target,
            nodes.NumberLiteral()
            | nodes.StringLiteral()
            | nodes.DateLiteral()
            | nodes.BooleanLiteral() as value,
        ):
            return target, value
        case nodes.IsMissing(target):
            return target, None
        case nodes.Not(target):
            return target, nodes.BooleanLiteral(False)
    return binding, nodes.BooleanLiteral(True)


def _check_evaluation_stages(rule_set: RuleSet, node: nodes.Expression) -> None:
    """Report where `node` uses a value that is computed only in a later stage."""
    for leaf in iter_atomic_conditions(node):
        if isinstance(leaf, nodes.Name):
            continue
        for name in rule_set.find_referenced_names(leaf, rule_set.conclusion_dependent_names):
            rule_set.type_checker.add_diagnostic(
                "misplaced-conclusion",
                leaf,
                Message(
                    "rules.misplaced-conclusion",
                    "`{name}` is concluded by rules, so only `and`, `or`, `not` and `unless` can use it.",
                    name=name,
                ),
            )
    for aggregate in (
        descendant for descendant in node.walk_tree() if isinstance(descendant, nodes.GroupAggregate)
    ):
        is_nested = any(
            isinstance(descendant, nodes.GroupAggregate)
            for child in aggregate.iter_children()
            for descendant in child.walk_tree()
        )
        if is_nested or rule_set.find_referenced_names(
            aggregate, rule_set.score_dependent_names | rule_set.group_dependent_names
        ):
            rule_set.type_checker.add_diagnostic(
                "invalid-group-aggregate",
                aggregate,
                Message(
                    "rules.nested-group-aggregate",
                    "`among` cannot use the score, or another `among`.",
                ),
            )
        column = (
            aggregate.scope.column if isinstance(aggregate.scope, nodes.OthersWithSame) else aggregate.scope
        )
        if isinstance(column, nodes.Name) and column.name in rule_set.knowledge_base.lets:
            rule_set.type_checker.add_diagnostic(
                "column-required",
                column,
                Message("rules.group-column-required", "`same` needs a column, such as `transformer_id`."),
            )


def _compute_nesting_depth(node: nodes.Node, depths_by_let: dict[str, int]) -> int:
    let_depth = depths_by_let.get(node.name, 0) if isinstance(node, nodes.Name) else 0
    return 1 + max(
        (_compute_nesting_depth(child, depths_by_let) for child in node.iter_children()), default=let_depth
    )


def _check_let(rule_set: RuleSet, let: nodes.Let, depths_by_let: dict[str, int]) -> None:
    data_type = rule_set.type_checker.infer_type(let.value)
    rule_set.type_checker.defined_symbols[let.name] = (
        Symbol(data_type, let.description) if data_type else None
    )
    _check_evaluation_stages(rule_set, let.value)
    for names in (
        rule_set.conclusion_dependent_names,
        rule_set.score_dependent_names,
        rule_set.group_dependent_names,
    ):
        if rule_set.find_referenced_names(let.value, names):
            names.add(let.name)
    if any(isinstance(descendant, nodes.GroupAggregate) for descendant in let.value.walk_tree()):
        rule_set.group_dependent_names.add(let.name)
    depths_by_let[let.name] = _compute_nesting_depth(let.value, depths_by_let)
    if depths_by_let[let.name] > MAX_EXPANDED_NESTING_DEPTH:
        rule_set.type_checker.add_diagnostic(
            "nesting-too-deep",
            let,
            Message(
                "rules.expanded-nesting-too-deep",
                "With the lets that it uses, `{name}` is nested over {max_depth} deep.",
                name=let.name,
                max_depth=MAX_EXPANDED_NESTING_DEPTH,
            ),
        )
        depths_by_let[let.name] = 0
    if let.name in rule_set.knowledge_base.rules_by_conclusion or let.name == SCORE_NAME:
        rule_set.type_checker.add_diagnostic(
            "name-conflict",
            let,
            Message(
                "rules.name-conflict",
                "`{name}` is already the score or a conclusion. Choose another name.",
                name=let.name,
            ),
        )


def _check_ramp(rule_set: RuleSet, ramp: nodes.Ramp) -> None:
    """Report a value of `ramp` that is not a number, or that depends on the score or a conclusion."""
    late_names = rule_set.conclusion_dependent_names | rule_set.score_dependent_names
    if names := rule_set.find_referenced_names(ramp.value, late_names):
        message = Message(
            "rules.invalid-graded-value",
            "`{name}` is known only after rules fire, so it cannot grade points. Use a fact or a column.",
            name=names[0],
        )
        rule_set.type_checker.add_diagnostic("invalid-graded-value", ramp.value, message)
    else:
        rule_set.type_checker.require_type(ramp.value, None, DataType.NUMBER)
        _check_evaluation_stages(rule_set, ramp.value)


def _check_rule(rule_set: RuleSet, rule: nodes.Rule) -> None:
    rule_set.type_checker.require_type(rule.condition, None, DataType.YES_NO)
    _check_evaluation_stages(rule_set, rule.condition)
    if rule.ramp:
        _check_ramp(rule_set, rule.ramp)
    rule_set.rules.append(rule)
    if SCORE_NAME in rule.conclusions:
        rule_set.type_checker.add_diagnostic(
            "name-conflict",
            rule.actions[0],
            Message("rules.score-concluded", "`score` cannot be concluded. Write `add N points`."),
        )
    if rule_set.find_referenced_names(rule.condition, rule_set.score_dependent_names):
        rule_set.score_dependent_rules.add(rule.name)
        rule_set.score_dependent_names.update(rule.conclusions)
        if rule.points or rule_set.knowledge_base.get_effective_points(rule):
            rule_set.type_checker.add_diagnostic(
                "points-after-score",
                rule.actions[0],
                Message(
                    "rules.points-after-score", "This rule depends on `score`, so it cannot carry points."
                ),
            )


def _check_templates_and_examples(rule_set: RuleSet, rule: nodes.Rule) -> None:
    for placeholder in find_placeholders(rule.because, rule.inspect):
        data_type = rule_set.type_checker.infer_type(placeholder.name)
        format_pattern = {DataType.NUMBER: r"%?|\d", DataType.DATE: "(month)?"}.get(
            data_type or DataType.TEXT, ""
        )
        if data_type and not re.fullmatch(format_pattern, placeholder.format_spec):
            message = Message(
                "rules.invalid-format-spec",
                "The format `:{format_spec}` does not suit `{name}`. "
                "A number takes `:%` or its decimals, as in `:1`; a date takes `:month`.",
                format_spec=placeholder.format_spec,
                name=placeholder.name.name,
            )
            rule_set.type_checker.add_diagnostic("invalid-format-spec", placeholder.name, message)
        if placeholder.name.name in rule_set.conclusion_dependent_names:
            rule_set.type_checker.add_diagnostic(
                "misplaced-conclusion",
                placeholder.name,
                Message("rules.conclusion-in-template", "A sentence can show facts, but not conclusions."),
            )
    for binding in (binding for example in rule.examples for binding in example.bindings):
        rule_set.type_checker.require_type(binding, None, DataType.YES_NO)


def _check_declarations(rule_set: RuleSet) -> None:
    for name in rule_set.knowledge_base.peer_columns or ():
        if rule_set.type_checker.infer_type(name) and name.name in rule_set.type_checker.defined_symbols:
            rule_set.type_checker.add_diagnostic(
                "column-required",
                name,
                Message("rules.peer-column-required", "`peers by` needs a column, such as `activity`."),
            )
    namespaces = [rule_set.knowledge_base.columns, *rule_set.knowledge_base.contextual_tables.values()]
    for column in (column for columns in namespaces for column in columns.values()):
        symbol = rule_set.symbol_table.tables.get(column.table, rule_set.symbol_table.facts).get(column.name)
        if symbol and symbol.data_type != column.data_type:
            rule_set.type_checker.add_diagnostic(
                "column-type-conflict",
                column,
                Message(
                    "rules.column-type-conflict",
                    "`{name}` is always read as {data_type}. Remove this line.",
                    name=column.name,
                    data_type=symbol.data_type,
                ),
            )


def analyze_rules(
    knowledge_base: KnowledgeBase, symbol_table: SymbolTable
) -> tuple[RuleSet, list[Diagnostic]]:
    """Check `knowledge_base` against `symbol_table`, and return the rule set and all errors, sorted.

    The rule set can be evaluated only if there are no errors. `lint_rules` gives its warnings.
    """
    symbol_table = add_contextual_tables(symbol_table, knowledge_base)
    defined_symbols: dict[str, Symbol | None] = dict.fromkeys(
        [*(knowledge_base.unparsed_names - symbol_table.facts.keys()), *knowledge_base.lets]
    )
    defined_symbols |= {name: Symbol(DataType.YES_NO) for name in knowledge_base.rules_by_conclusion} | {
        SCORE_NAME: _SCORE_SYMBOL
    }
    # A column or a definition of the user's may have one of these names.
    partial_score_names = _PARTIAL_SCORE_SYMBOLS.keys() - defined_symbols.keys() - symbol_table.facts.keys()
    defined_symbols |= {name: _PARTIAL_SCORE_SYMBOLS[name] for name in partial_score_names}
    rule_set = RuleSet(
        knowledge_base,
        symbol_table,
        TypeChecker(symbol_table, defined_symbols),
        conclusion_dependent_names={*knowledge_base.rules_by_conclusion},
        score_dependent_names={SCORE_NAME, *partial_score_names},
        partial_score_names=partial_score_names,
    )
    statements, cycle_errors = sort_statements(knowledge_base, symbol_table)
    depths_by_let: dict[str, int] = {}
    for statement in statements:
        if isinstance(statement, nodes.Let):
            _check_let(rule_set, statement, depths_by_let)
        else:
            _check_rule(rule_set, statement)
    for rule in rule_set.rules:
        _check_templates_and_examples(rule_set, rule)
    _check_declarations(rule_set)
    return rule_set, sort_diagnostics(
        [*knowledge_base.diagnostics, *cycle_errors, *rule_set.type_checker.diagnostics]
    )


def build_rule_set(knowledge_base: KnowledgeBase, symbol_table: SymbolTable) -> RuleSet:
    """Return the rule set from `analyze_rules`, or raise a `RulesError` with all its errors."""
    rule_set, diagnostics = analyze_rules(knowledge_base, symbol_table)
    if diagnostics:
        raise RulesError(diagnostics)
    return rule_set


def check_filter_condition(rule_set: RuleSet, condition: nodes.Expression) -> None:
    """Raise `RulesError` unless `condition` can select customers before any rule has fired."""
    rule_set.type_checker.require_type(condition, None, DataType.YES_NO)
    _check_evaluation_stages(rule_set, condition)
    for name in rule_set.find_referenced_names(
        condition, rule_set.conclusion_dependent_names | rule_set.score_dependent_names
    ):
        rule_set.type_checker.add_diagnostic(
            "invalid-filter",
            condition,
            Message(
                "rules.invalid-filter",
                "`{name}` is known only after the rules fire, so it cannot select customers.",
                name=name,
            ),
        )
    if rule_set.type_checker.diagnostics:
        raise RulesError(rule_set.type_checker.diagnostics)
