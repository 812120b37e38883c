"""Evaluates expressions lazily, for all subjects at once, and caches their values."""

from collections.abc import Callable, Mapping
from functools import reduce
from weakref import proxy

import numpy as np

from midas_es.common.arrays import Array, BoolArray
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import compute_aggregate
from midas_es.engine.evaluation.dates import DAYS_PER_UNIT, shift_days
from midas_es.engine.evaluation.operators import (
    compare_values,
    evaluate_arithmetic,
    evaluate_between,
    evaluate_coalesce,
    evaluate_contains,
    evaluate_in_list,
    evaluate_lookup,
)
from midas_es.engine.evaluation.protocols import FactSource, MemberFinder, RowSelection
from midas_es.engine.evaluation.values import Vector
from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.semantics.name_resolution import resolve_aggregate, resolve_table
from midas_es.engine.symbols import DataType

WindowKey = tuple[str, str | None, nodes.Window | None]  # table, qualifier, window
_MAX_CACHED_ROW_COUNT = 12_000_000  # above this, the least recently used windows are evicted


def _evaluate_operator(
    node: nodes.Expression, evaluate: Callable[[nodes.Expression], Vector], get_days: Callable[[], Array]
) -> Vector:
    """Evaluate a `node` that has the same meaning per subject and per row, with `evaluate` for operands."""
    match node:
        case nodes.NumberLiteral() | nodes.StringLiteral() | nodes.DateLiteral() | nodes.BooleanLiteral():
            return vectors.from_literal(node)
        case nodes.Comparison(operator, left, right):
            return compare_values(operator, evaluate(left), evaluate(right))
        case nodes.And(operands) | nodes.Or(operands):
            combine = np.minimum if isinstance(node, nodes.And) else np.maximum
            return np.asarray(reduce(combine, (vectors.get_array(evaluate(operand)) for operand in operands)))
        case nodes.Not(negated):
            return np.asarray(-vectors.get_array(evaluate(negated)))
        case nodes.Unless(exception):
            return vectors.encode_boolean(vectors.get_array(evaluate(exception)) <= 0)
        case nodes.Arithmetic(operator, left, right):
            return evaluate_arithmetic(operator, evaluate(left), evaluate(right))
        case nodes.Call(function, arguments):
            return evaluate_arithmetic(function, *map(evaluate, arguments))
        case nodes.Coalesce(first, fallback):
            return evaluate_coalesce(evaluate(first), evaluate(fallback))
        case nodes.InList(operand, choices):
            return evaluate_in_list(evaluate(operand), [vectors.from_literal(choice) for choice in choices])
        case nodes.Lookup(key, entries):
            return evaluate_lookup(evaluate(key), entries)
        case nodes.Contains(operand, prefixes):
            return evaluate_contains(evaluate(operand), prefixes)
        case nodes.Between(operand, low, high):
            return evaluate_between(evaluate(operand), evaluate(low), evaluate(high))
        case nodes.IsMissing(operand):
            return vectors.encode_boolean(~vectors.is_present(evaluate(operand)))
        case nodes.Within(operand, tolerance, reference_date):
            bounds = (
                shift_days(
                    vectors.get_array(evaluate(reference_date)), sign * tolerance.count, tolerance.unit
                )
                for sign in (-1, 1)
            )
            return evaluate_between(evaluate(operand), *bounds)
        case nodes.Changed(column):
            return compare_values("!=", evaluate(column), evaluate(nodes.Previous(column)))
    assert isinstance(node, nodes.Elapsed), node
    return vectors.round_finite(
        (get_days() - vectors.get_array(evaluate(node.since))) / DAYS_PER_UNIT[node.unit]
    )


class Evaluator:
    """A memoizing evaluator over the subjects of `source`.

    `provided_values` are computed elsewhere: an example's bindings, or group aggregates.
    `member_finders` name the members behind each `among others` in them.
    """

    def __init__(
        self,
        rule_set: RuleSet,
        source: FactSource,
        provided_values: Mapping[nodes.Expression, Vector] | None = None,
    ) -> None:
        self.rule_set = rule_set
        self.source = source
        self.subject_count = len(source.days)
        self.value_cache: dict[nodes.Expression, Vector] = dict(provided_values or {})
        self.member_finders: dict[nodes.GroupAggregate, MemberFinder] = {}
        self._window_cache: dict[WindowKey, _WindowEvaluator] = {}

    def evaluate_expression(self, node: nodes.Expression) -> Vector:
        """Return the value of `node` for each subject."""
        if (values := self.value_cache.get(node)) is None:
            values = self.value_cache[node] = self._compute_value(node)
        return values

    def evaluate_condition(self, node: nodes.Expression, expected: bool = True) -> BoolArray:
        """Return where `node` is known to have the truth value `expected`."""
        return np.broadcast_to(
            vectors.get_array(self.evaluate_expression(node)) == (1 if expected else -1), self.subject_count
        )

    def _compute_value(self, node: nodes.Expression) -> Vector:
        if isinstance(node, nodes.Name):
            let = self.rule_set.knowledge_base.lets.get(node.name)
            return self.evaluate_expression(let.value) if let else self.source.get_fact(node.name)
        if isinstance(node, nodes.WindowAggregate):
            return self._evaluate_window_aggregate(node)
        return _evaluate_operator(node, self.evaluate_expression, lambda: self.source.days)

    def get_window_evaluator(self, node: nodes.WindowAggregate) -> _WindowEvaluator:
        """Return the evaluator over the rows in the window of `node`."""
        window_key = resolve_table(node, self.rule_set.symbol_table), node.service, node.window
        if (window_evaluator := self._window_cache.pop(window_key, None)) is None:
            window = node.window or nodes.Window()
            since = vectors.get_array(self.evaluate_expression(window.since)) if window.since else None
            before = (
                vectors.get_array(self.evaluate_expression(window.before))
                if isinstance(window.before, nodes.Expression)
                else window.before
            )
            selection = select_window_rows(self.source.get_table(*window_key[:2]), window.last, since, before)
            # The proxy avoids a reference cycle, so the arrays are freed at once.
            window_evaluator = _WindowEvaluator(proxy(self), window_key, selection)
            while (
                sum(cached.selection.segments.row_count for cached in self._window_cache.values())
                > _MAX_CACHED_ROW_COUNT
            ):
                del self._window_cache[next(iter(self._window_cache))]
        self._window_cache[window_key] = window_evaluator
        return window_evaluator

    def _evaluate_window_aggregate(self, node: nodes.WindowAggregate) -> Vector:
        node = resolve_aggregate(node, self.rule_set.symbol_table)
        table = node.table or ""
        if table in self.rule_set.symbol_table.contextual_tables and not self.source.has_table(table):
            # A table that was not supplied is unknown, not empty: `not any(...)` must not be true.
            return vectors.create_missing_vector(
                self.rule_set.type_checker.infer_type(node) or DataType.NUMBER
            )
        window_evaluator = self.get_window_evaluator(node)
        values = window_evaluator.evaluate_expression(node.value) if node.value else None
        where = vectors.get_array(window_evaluator.evaluate_expression(node.where)) if node.where else None
        aggregates = compute_aggregate(
            node.function, window_evaluator.selection.segments, values, where, window_evaluator.get_dates
        )
        for bound in node.window.iter_children() if node.window else ():
            if isinstance(bound, nodes.Expression):  # a window from an unknown day is unknown, not empty
                aggregates = vectors.mask_values(
                    aggregates, vectors.is_present(self.evaluate_expression(bound))
                )
        return aggregates


class _WindowEvaluator:
    """An evaluator with one value per row of `selection`."""

    def __init__(self, subject_evaluator: Evaluator, window_key: WindowKey, selection: RowSelection) -> None:
        self.selection = selection
        self._subject_evaluator = subject_evaluator
        self._window_key = window_key
        self._table = subject_evaluator.source.get_table(*window_key[:2])
        self._column_cache: dict[str, Vector] = {}

    def get_dates(self) -> Array:
        return self._table.dates[self.selection.rows]

    def evaluate_expression(self, node: nodes.Expression) -> Vector:
        subject_evaluator, segments = self._subject_evaluator, self.selection.segments
        match node:
            case nodes.Name(name) if (
                name in subject_evaluator.rule_set.symbol_table.tables[self._window_key[0]]
            ):
                if name not in self._column_cache:
                    self._column_cache[name] = self._table.get_column(name, self.selection)
                return self._column_cache[name]
            case nodes.Name() | nodes.WindowAggregate() | nodes.GroupAggregate():
                values = subject_evaluator.evaluate_expression(node)
                return vectors.replace_array(values, segments.repeat_per_row(vectors.get_array(values)))
            case nodes.Previous(column):
                previous_rows = self._table.previous_rows[self.selection.rows]
                values = _WindowEvaluator(
                    subject_evaluator, self._window_key, RowSelection(previous_rows, segments)
                ).evaluate_expression(column)
                return vectors.mask_values(values, previous_rows >= 0)
        return _evaluate_operator(
            node, self.evaluate_expression, lambda: segments.repeat_per_row(subject_evaluator.source.days)
        )
