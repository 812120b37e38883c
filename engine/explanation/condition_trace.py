"""Builds the `--why-not` tree: the truth value of each condition of a rule, through lets and conclusions."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.explanation.other_members import describe_other_members
from midas_es.engine.explanation.rendering import build_operand_template, render_template
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.engine.inference.session import InferenceSession
from midas_es.engine.language import nodes
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.name_resolution import list_fact_names

MAX_TRACE_DEPTH = 40


@dataclass(frozen=True)
class ConditionTrace:
    """A condition, its truth value for one subject, and the conditions that determined it."""

    text: str
    is_met: bool | None  # None if a missing value leaves it unknown
    formatted_values: Message | str = ""  # the operands' values, or why they are missing
    children: tuple[ConditionTrace, ...] = ()
    rule: nodes.Rule | None = None  # set if this node stands for a whole rule


class _ConditionTracer:
    """Builds one trace. It expands each name once, and only the conditions that determined the outcome."""

    def __init__(self, session: InferenceSession, subject_index: int) -> None:
        self._session = session
        self._evaluator = session.evaluator
        self._rule_set = session.evaluator.rule_set
        self._subject_index = subject_index
        self._expanded_names: set[str] = set()

    def trace_rule(self, rule: nodes.Rule, depth: int) -> ConditionTrace:
        condition = rule.firing_condition
        operands = condition.operands if isinstance(condition, nodes.And) else (condition,)
        is_met = bool(self._get_truth_value(condition))
        children = tuple(self._trace_condition(operand, depth, is_met) for operand in operands)
        return ConditionTrace(rule.name, is_met, "", children, rule)

    def _trace_condition(self, node: nodes.Expression, depth: int, is_parent_met: bool) -> ConditionTrace:
        is_met = self._get_truth_value(node)
        children = self._trace_children(node, depth + 1) if bool(is_met) == is_parent_met else ()
        if is_met is None and not children:
            return ConditionTrace(unparse_expression(node), is_met, self._describe_missing_values(node))
        operands: Message | str = self._format_operands(node)
        if not children and (members := describe_other_members(self._evaluator, node, self._subject_index)):
            with_members = Message(
                "trace.values-and-members", "{values}. {members}", values=operands, members=members
            )
            operands = with_members if operands else members
        return ConditionTrace(unparse_expression(node), is_met, operands, children)

    def _trace_children(self, node: nodes.Expression, depth: int) -> tuple[ConditionTrace, ...]:
        match None if node in self._session.opaque_conditions else node:
            case nodes.And(operands) | nodes.Or(operands):
                is_met = bool(self._get_truth_value(node))
                return tuple(self._trace_condition(operand, depth, is_met) for operand in operands)
            case nodes.Not(negated) | nodes.Unless(negated):
                return self._trace_children(negated, depth)
            case nodes.Name(name) if name not in self._expanded_names and depth < MAX_TRACE_DEPTH:
                self._expanded_names.add(name)
                return self._trace_definition(name, depth)
        return ()

    def _trace_definition(self, name: str, depth: int) -> tuple[ConditionTrace, ...]:
        knowledge_base = self._rule_set.knowledge_base
        if name in knowledge_base.lets:
            value = knowledge_base.lets[name].value
            if isinstance(value, nodes.And):
                return self._trace_children(value, depth)
            return (self._trace_condition(value, depth, bool(self._get_truth_value(value))),)
        rule_names = knowledge_base.rules_by_conclusion.get(name, [])
        rules = [knowledge_base.rules[rule_name] for rule_name in rule_names]
        fired_rules = [rule for rule in rules if self._get_truth_value(rule.firing_condition)]
        return tuple(self.trace_rule(rule, depth) for rule in fired_rules or rules)

    def _get_truth_value(self, node: nodes.Expression) -> bool | None:
        for expected in True, False:
            if self._session.evaluate_condition(node, expected)[self._subject_index]:
                return expected
        return None

    def _is_missing(self, name: str) -> bool:
        values = self._evaluator.evaluate_expression(nodes.Name(name))
        return not vectors.is_present(vectors.take_values(values, np.array(self._subject_index)))

    def _describe_missing_values(self, node: nodes.Expression) -> Message:
        missing_names = [
            name
            for name in list_fact_names(node, self._rule_set.symbol_table)
            if name not in self._rule_set.conclusion_dependent_names and self._is_missing(name)
        ]
        if missing_names:
            return Message("trace.missing-values", "no value for {names}", names=missing_names)
        return Message("trace.missing-records", "the records do not say")

    def _format_operands(self, node: nodes.Expression) -> str:
        """Format the operands, in full if they round to a threshold: 39.6% must not fail `>= 40%` as 40%."""
        template = build_operand_template(self._rule_set, node)
        subject_indices = np.array([self._subject_index])
        rounded_text: str = render_template(self._evaluator, template, subject_indices)[0].as_py()
        threshold_texts = {
            format_value(literal.value, format_spec)
            for literal in node.walk_tree()
            if isinstance(literal, nodes.NumberLiteral)
            for format_spec in ("", "%")
        }
        if rounded_text not in threshold_texts:
            return rounded_text
        full_template = [item if isinstance(item, str) else (item[0], f"full{item[1]}") for item in template]
        return str(render_template(self._evaluator, full_template, subject_indices)[0].as_py())


def trace_conditions(session: InferenceSession, rule: nodes.Rule, subject_index: int = 0) -> ConditionTrace:
    """Return the condition tree of `rule` for the subject at `subject_index`.

    Raises:
        ValueError: `session` applies truth tables. An explanation must run the network in experta.
    """
    if session.evaluate_gates is not evaluate_gates_per_subject:
        raise ValueError("session must use evaluate_gates_per_subject as its backend")
    return _ConditionTracer(session, subject_index).trace_rule(rule, 0)
