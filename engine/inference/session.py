"""Runs a rule set: first the rules that give the score, then those that depend on it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.inference.network import ConditionNode, Gate, GateEvaluator, GateNetwork
from midas_es.engine.inference.points import compute_activation, compute_points
from midas_es.engine.language import nodes
from midas_es.engine.semantics.name_resolution import SCORE_NAME, UPHELD_SCORE_NAME, WRITTEN_SCORE_NAME

POINTS_TO_DOUBLE_ODDS = 10
POINTS_PER_LOGIT = POINTS_TO_DOUBLE_ODDS / float(np.log(2))
UNDECIDED_INDEX = nodes.VERDICTS.index("undecided")
SCORE_DECIMALS = 6  # removes floating-point error before rules compare the score


class InferenceSession:
    """A gate network and the values of its nodes. Each query extends both.

    `evaluate_gates` is the backend. `opaque_conditions` are taken from `evaluator` without being expanded.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        evaluate_gates: GateEvaluator,
        opaque_conditions: frozenset[nodes.Expression] = frozenset(),
    ) -> None:
        self.evaluator = evaluator
        self.opaque_conditions = opaque_conditions
        self._network = GateNetwork(evaluator.rule_set, opaque_conditions)
        self.evaluate_gates = evaluate_gates
        self._node_values: dict[int, BoolArray] = {}

    def fire_rules(self, rules: Iterable[nodes.Rule]) -> dict[str, BoolArray]:
        """Evaluate `rules`, given in dependency order, and return where each rule added so far fires."""
        for rule in rules:
            self._network.add_rule(rule)
        self._evaluate_pending_nodes()
        return {
            name: self._node_values[node_index]
            for name, node_index in self._network.node_index_by_rule.items()
        }

    def evaluate_condition(self, condition: nodes.Expression, expected: bool = True) -> BoolArray:
        """Return where `condition` is known to have the truth value `expected`."""
        node_index, polarity = self._network.add_condition(condition, expected)
        self._evaluate_pending_nodes()
        return self._node_values[node_index] if polarity else ~self._node_values[node_index]

    def _evaluate_pending_nodes(self) -> None:
        pending_nodes = list(enumerate(self._network.nodes[len(self._node_values) :], len(self._node_values)))
        for node_index, node in pending_nodes:
            if isinstance(node, ConditionNode):
                self._node_values[node_index] = self.evaluator.evaluate_condition(
                    node.condition, node.expected
                )
        if gates := {node_index: node for node_index, node in pending_nodes if isinstance(node, Gate)}:
            self.evaluate_gates(gates, self._node_values, self.evaluator.subject_count)


@dataclass(frozen=True)
class InferenceResult:
    """The firings, score, verdict and loss probability of each subject."""

    session: InferenceSession
    fired_by_rule: dict[str, BoolArray]
    score: FloatArray
    verdict: IntArray  # indices into VERDICTS
    probability: FloatArray
    written_score: FloatArray  # the score without the mined files

    def get_activation(self, rule_name: str) -> FloatArray:
        """Return each subject's fraction of the full points of `rule_name`, or 0 where it did not fire."""
        evaluator = self.session.evaluator
        rule = evaluator.rule_set.knowledge_base.rules[rule_name]
        return compute_activation(evaluator, rule, self.fired_by_rule[rule_name])

    def get_points(self, rule_name: str) -> FloatArray:
        """Return the points that `rule_name` adds to each subject's score, with any fitted weight."""
        evaluator = self.session.evaluator
        knowledge_base = evaluator.rule_set.knowledge_base
        rule = knowledge_base.rules[rule_name]
        max_points = knowledge_base.get_effective_points(rule)
        return compute_points(evaluator, rule, self.fired_by_rule[rule_name], max_points)


def compute_probability(score: FloatArray, base_rate: float | None) -> FloatArray:
    """Return the loss probability for `score`, or NaN if `base_rate` is None."""
    if base_rate is None:
        return np.full(len(score), np.nan)
    logit = np.log(base_rate / (1 - base_rate)) + score / POINTS_PER_LOGIT
    return np.asarray(np.exp(-np.logaddexp(0, -logit)))


def run_inference(
    evaluator: Evaluator,
    evaluate_gates: GateEvaluator,
    replaced_scores: Mapping[str, FloatArray] | None = None,
) -> InferenceResult:
    """Fire all rules for the subjects of `evaluator`, with `evaluate_gates` as the backend.

    `replaced_scores`, such as cross-validated ones, take the place of the built-in scores of those names.
    """
    rule_set, knowledge_base = evaluator.rule_set, evaluator.rule_set.knowledge_base
    session = InferenceSession(evaluator, evaluate_gates)
    fired_by_rule = session.fire_rules(
        rule for rule in rule_set.rules if rule.name not in rule_set.score_dependent_rules
    )

    def sum_points(get_max_points: Callable[[nodes.Rule], float]) -> FloatArray:
        total = np.zeros(evaluator.subject_count)
        for name, rule in knowledge_base.rules.items():
            if max_points := get_max_points(rule):
                total += compute_points(evaluator, rule, fired_by_rule[name], max_points)
        return total.round(SCORE_DECIMALS) + 0.0

    written_score = own_score = sum_points(knowledge_base.get_effective_points)
    if knowledge_base.mined_paths:
        written_score = sum_points(knowledge_base.get_written_points)
    upheld_score = sum_points(knowledge_base.get_upheld_points) if knowledge_base.mined_paths else own_score
    scores = {SCORE_NAME: own_score, WRITTEN_SCORE_NAME: written_score, UPHELD_SCORE_NAME: upheld_score}
    scores |= replaced_scores or {}
    for name in (SCORE_NAME, *rule_set.partial_score_names):
        evaluator.value_cache[nodes.Name(name)] = scores[name]
    fired_by_rule = session.fire_rules(
        rule for rule in rule_set.rules if rule.name in rule_set.score_dependent_rules
    )
    verdict = np.full(evaluator.subject_count, UNDECIDED_INDEX, np.int8)
    for verdict_index, verdict_name in reversed(list(enumerate(nodes.VERDICTS))):
        for rule in rule_set.rules:
            if verdict_name in rule.verdicts:
                verdict[fired_by_rule[rule.name]] = verdict_index
    probability = compute_probability(scores[SCORE_NAME], knowledge_base.base_rate)
    return InferenceResult(session, fired_by_rule, scores[SCORE_NAME], verdict, probability, written_score)
