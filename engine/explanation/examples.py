"""Tests each rule on its examples. A value that an example does not bind is missing, and tables are empty."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import Array
from midas_es.common.messages import Message
from midas_es.engine.diagnostics import Diagnostic, create_error
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.evaluation.protocols import RowSelection
from midas_es.engine.evaluation.values import Vector
from midas_es.engine.explanation.condition_trace import trace_conditions
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.engine.inference.points import compute_points
from midas_es.engine.inference.session import InferenceSession
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet, extract_example_binding
from midas_es.engine.symbols import DataType


@dataclass(frozen=True)
class _EmptyFactSource:
    """One subject without data. It implements both `FactSource` and `TableView`."""

    rule_set: RuleSet
    days: Array
    table_name: str | None = None
    start = stop = np.zeros(1, int)
    anchor_days = np.full(1, np.nan)
    dates, previous_rows = np.zeros(0), np.zeros(0, int)

    def get_fact(self, name: str) -> Vector:
        symbol = self.rule_set.type_checker.lookup_symbol(name, self.table_name)
        assert symbol
        return vectors.create_missing_vector(symbol.data_type)

    def has_table(self, name: str) -> bool:
        return True

    def get_table(self, name: str, service: str | None = None) -> _EmptyFactSource:
        return _EmptyFactSource(self.rule_set, self.days, name)

    def find_first_rows(self, days: Array) -> Array:
        return self.start

    def get_column(self, name: str, selection: RowSelection) -> Vector:
        return self.get_fact(name)


def _create_example_session(rule_set: RuleSet, rule: nodes.Rule, example: nodes.Example) -> InferenceSession:
    """Return a session for `example`. Conclusions are opaque, so only the gates of `rule` are built."""

    def create_missing_value(node: nodes.Expression) -> Vector:
        return vectors.create_missing_vector(rule_set.type_checker.infer_type(node) or DataType.NUMBER)

    bound_values: dict[nodes.Expression, Vector] = {
        nodes.Name(name): vectors.encode_boolean(np.array(False))
        for name in rule_set.knowledge_base.rules_by_conclusion
    }
    for target, value in map(extract_example_binding, example.bindings):
        bound_values[target] = create_missing_value(target) if value is None else vectors.from_literal(value)
    descendants = (
        descendant for node in rule_set.expand_lets(rule.firing_condition) for descendant in node.walk_tree()
    )
    group_values: dict[nodes.Expression, Vector] = {
        descendant: create_missing_value(descendant)
        for descendant in descendants
        if isinstance(descendant, nodes.GroupAggregate)
    }
    days = vectors.get_array(bound_values.get(nodes.Name("as_of"), np.array(np.nan))).reshape(1)
    return InferenceSession(
        Evaluator(rule_set, _EmptyFactSource(rule_set, days), group_values | bound_values),
        evaluate_gates_per_subject,
        opaque_conditions=frozenset(bound_values),
    )


def _describe_unmet_condition(session: InferenceSession, rule: nodes.Rule) -> Message:
    trace = next(child for child in trace_conditions(session, rule).children if not child.is_met)
    parameters = {"rule": rule.name, "condition": trace.text, "values": trace.formatted_values}
    if not trace.formatted_values and trace.is_met is None:
        return Message(
            "example.unknown",
            "`{rule}` should fire on this example, but `{condition}` is unknown.",
            **parameters,
        )
    if not trace.formatted_values:
        return Message(
            "example.unmet",
            "`{rule}` should fire on this example, but `{condition}` is not met.",
            **parameters,
        )
    if trace.is_met is None:
        return Message(
            "example.unknown-with-values",
            "`{rule}` should fire on this example, but `{condition}` is unknown ({values}).",
            **parameters,
        )
    return Message(
        "example.unmet-with-values",
        "`{rule}` should fire on this example, but `{condition}` is not met ({values}).",
        **parameters,
    )


def _check_expected_points(
    session: InferenceSession, rule: nodes.Rule, example: nodes.Example
) -> Iterator[Diagnostic]:
    """Yield an error if the written points of `rule`, which fired, are not those that `example` expects."""
    if (expected := example.expected_points) is None:
        return
    if rule.points < 0:  # the sign is optional after `subtract`
        expected = -abs(expected)
    actual = float(compute_points(session.evaluator, rule, np.ones(1, bool), rule.points)[0])
    if not math.isclose(actual, expected):
        message = Message(
            "example.unexpected-points",
            "The points of `{rule}` on this example should be {expected:g}, but are {actual:g}.",
            rule=rule.name,
            expected=expected,
            actual=actual,
        )
        yield create_error("example-points", example.location, message)


def run_rule_examples(rule_set: RuleSet) -> Iterator[Diagnostic]:
    """Run every example of `rule_set` in experta, and yield an error for each that fails."""
    for rule in rule_set.rules:
        for example in rule.examples:
            session = _create_example_session(rule_set, rule, example)
            has_fired = session.evaluate_condition(rule.firing_condition)[0]
            if has_fired and not example.should_fire:
                message = Message(
                    "example.unexpected-firing",
                    "`{rule}` should stay silent on this example, but it fires.",
                    rule=rule.name,
                )
                yield create_error("example-fired", example.location, message)
            elif example.should_fire and not has_fired:
                yield create_error(
                    "example-not-fired", example.location, _describe_unmet_condition(session, rule)
                )
            elif has_fired:
                yield from _check_expected_points(session, rule, example)
