"""Finds rules that can never fire, by testing boundary values on the disjunctive normal form."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, pairwise, product
from math import prod

import numpy as np

from midas_es.common.arrays import Array
from midas_es.common.messages import Message
from midas_es.engine.diagnostics import Diagnostic, create_warning
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.operators import compare_values, evaluate_between, evaluate_in_list
from midas_es.engine.language import nodes
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.analyzer import RuleSet

_MAX_CONJUNCTION_COUNT = 256  # per condition; a larger disjunctive normal form is assumed satisfiable
_UNBOUNDED_VALUE = 1e18  # beyond any literal in a rule
TruthValues = frozenset[int]  # a subset of 1 (true), -1 (false) and 0 (unknown)
Conjunction = list[tuple[nodes.Expression, TruthValues]]  # predicates with their allowed truth values
_TRUE, _FALSE_OR_UNKNOWN = frozenset({1}), frozenset({0, -1})


def _convert_to_dnf(rule_set: RuleSet, condition: nodes.Expression) -> list[Conjunction]:
    """Return the disjunctive normal form of `condition`, with its lets expanded."""

    @cache
    def convert_node(node: nodes.Expression, truth_values: TruthValues) -> list[Conjunction]:
        match node:
            case nodes.Not(negated):
                return convert_node(negated, frozenset(-truth_value for truth_value in truth_values))
            case nodes.Unless(exception):
                return convert_node(exception, _FALSE_OR_UNKNOWN if 1 in truth_values else _TRUE)
            case nodes.Name(name) if name in rule_set.knowledge_base.lets:
                return convert_node(rule_set.knowledge_base.lets[name].value, truth_values)
            case nodes.And(operands) | nodes.Or(operands):
                operand_forms = [convert_node(operand, truth_values) for operand in operands]
                is_disjunction = isinstance(node, nodes.Or) == (1 in truth_values)
                if (sum if is_disjunction else prod)(map(len, operand_forms)) <= _MAX_CONJUNCTION_COUNT:
                    return (
                        [*chain(*operand_forms)]
                        if is_disjunction
                        else [_merge_conjunctions(combination) for combination in product(*operand_forms)]
                    )
        return [[(node, truth_values)]]

    return convert_node(condition, _TRUE)


def _merge_conjunctions(conjunctions: Iterable[Conjunction]) -> Conjunction:
    return list(dict.fromkeys(chain(*conjunctions)))


def _split_operand_and_literals(
    predicate: nodes.Expression,
) -> tuple[nodes.Expression, list[nodes.LiteralExpression]]:
    """Return the operand of `predicate`, and the literals that it is compared with."""
    if isinstance(predicate, nodes.Comparison | nodes.Between | nodes.InList | nodes.IsMissing):
        operand, *others = predicate.iter_children()
        literals = [other for other in others if isinstance(other, nodes.LiteralExpression)]
        if isinstance(operand, nodes.Expression) and len(literals) == len(others):
            return operand, literals
    return predicate, [nodes.BooleanLiteral(True)]


def _generate_boundary_values(
    operand: nodes.Expression, literals: list[nodes.LiteralExpression]
) -> vectors.Vector:
    """Return a value of `operand` from each class that `literals` distinguish, and a missing value."""
    if texts := [literal.value for literal in literals if isinstance(literal, nodes.StringLiteral)]:
        return vectors.StringVector.from_codes(np.arange(-1, len(texts) + 1), [*texts, "\0another"])
    if any(isinstance(literal, nodes.BooleanLiteral) for literal in literals):
        return np.array([-1, 0, 1], np.int8)
    boundaries = [
        -_UNBOUNDED_VALUE,
        *sorted(float(vectors.get_array(vectors.from_literal(literal))) for literal in literals),
        _UNBOUNDED_VALUE,
    ]
    values = np.array([*boundaries, *((low + high) / 2 for low, high in pairwise(boundaries))])
    match operand:
        case nodes.WindowAggregate("share"):
            values = np.clip(values, 0, 1)
        case nodes.WindowAggregate("count" | "in_a_row" | "latest_run", window=window):
            last = window and window.last
            values = np.clip(values, 0, last.count if last and last.unit not in nodes.TIME_UNITS else None)
    return np.append(values, np.nan)


def _evaluate_condition(predicate: nodes.Expression, test_values: vectors.Vector) -> Array:
    operand, literals = _split_operand_and_literals(predicate)
    literal_values = [vectors.from_literal(literal) for literal in literals]
    match None if operand is predicate else predicate:
        case nodes.Comparison(operator):
            return compare_values(operator, test_values, *literal_values)
        case nodes.Between():
            return evaluate_between(test_values, *literal_values)
        case nodes.InList():
            return evaluate_in_list(test_values, literal_values)
        case nodes.IsMissing():
            return vectors.encode_boolean(~vectors.is_present(test_values))
    return vectors.get_array(test_values)


def _find_contradiction(
    rule_name: str, conjunction: Conjunction, unreachable_conclusions: set[str]
) -> Message | None:
    predicates_by_operand: dict[nodes.Expression, Conjunction] = {}
    for predicate, truth_values in conjunction:
        if (
            isinstance(predicate, nodes.Name)
            and truth_values == _TRUE
            and predicate.name in unreachable_conclusions
        ):
            return Message(
                "lint.unreachable-conclusion",
                "`{rule}` can never fire: no rule that concludes `{name}` can fire.",
                rule=rule_name,
                name=predicate.name,
            )
        predicates_by_operand.setdefault(_split_operand_and_literals(predicate)[0], []).append(
            (predicate, truth_values)
        )
    for operand, predicates in predicates_by_operand.items():
        test_values = _generate_boundary_values(
            operand,
            [literal for predicate, _ in predicates for literal in _split_operand_and_literals(predicate)[1]],
        )
        is_satisfied = [
            np.isin(_evaluate_condition(predicate, test_values), [*truth_values])
            for predicate, truth_values in predicates
        ]
        if not np.all(is_satisfied, axis=0).any():
            condition_text = " and ".join(
                unparse_expression(predicate if 1 in truth_values else nodes.Not(predicate))
                for predicate, truth_values in predicates
            )
            return Message(
                "lint.contradiction",
                "`{rule}` can never fire: `{condition}` cannot be true.",
                rule=rule_name,
                condition=condition_text,
            )
    return None


def find_unsatisfiable_rules(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Yield a warning for each rule of `rule_set` whose condition cannot be true."""
    unreachable_conclusions = set(rule_set.knowledge_base.rules_by_conclusion)
    for rule in rule_set.rules:
        contradictions = (
            _find_contradiction(rule.name, conjunction, unreachable_conclusions)
            for conjunction in _convert_to_dnf(rule_set, rule.firing_condition)
        )
        if (message := next(contradictions)) and all(contradictions):
            yield create_warning("unsatisfiable-rule", rule.location, message)
        else:
            unreachable_conclusions -= set(rule.conclusions)
