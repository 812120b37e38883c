"""Classifies rules by their role in an explanation: starting point, topic or sustaining sign."""

import re
from collections import defaultdict

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.formatting import format_identifier
from midas_es.engine.inference.points import compute_points
from midas_es.engine.inference.session import InferenceResult
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language import nodes
from midas_es.engine.language.templates import find_placeholders
from midas_es.engine.semantics.analyzer import RuleSet

HARD_EVIDENCE = "hard_evidence"  # the conclusion that mined points must not outweigh
THRESHOLD_NAME = "suspect_from"
POINTS_DECIMALS = 6  # removes floating-point error from a sum of points
_ALWAYS, _HARD_EVIDENCE_NAME = nodes.BooleanLiteral(True), nodes.Name(HARD_EVIDENCE)
_STARTING_CONDITIONS = (
    _ALWAYS,
    nodes.Not(_HARD_EVIDENCE_NAME),
    nodes.And((_ALWAYS, nodes.Not(_HARD_EVIDENCE_NAME))),
    nodes.And((_ALWAYS, nodes.Unless(_HARD_EVIDENCE_NAME))),
)
# Version 1 of `mine` gave every rule a title of this form, which states a rate instead of a finding.
_RATE_TITLE_PATTERN = re.compile(r"Of [\d,]+ past visits like this, [\d.]+% found a loss; of all, [\d.]+%")
_MIN_SIGN_POINTS = 0.01  # ranks hard evidence that carries no points


def get_current_threshold(knowledge_base: KnowledgeBase) -> float | None:
    """Return `suspect_from` of `knowledge_base`, or None unless it is defined as a plain number."""
    let = knowledge_base.lets.get(THRESHOLD_NAME)
    return float(let.value.value) if let and isinstance(let.value, nodes.NumberLiteral) else None


def is_starting_rule(rule: nodes.Rule) -> bool:
    """Return whether `rule` only gives a constant to every subject, or to all without hard evidence."""
    return rule.condition in _STARTING_CONDITIONS and all(
        isinstance(action, nodes.PointsAction) and action.ramp is None for action in rule.actions
    )


def has_rate_title(rule: nodes.Rule) -> bool:
    """Return whether the title of `rule` is the loss rate that version 1 of `mine` wrote there."""
    return _RATE_TITLE_PATTERN.fullmatch(rule.title) is not None


def has_group_rate(rule_set: RuleSet, rule: nodes.Rule) -> bool:
    """Return whether the `because` text of `rule` shows a percentage that `rule_set` takes from a lookup."""
    names = [
        placeholder.name for placeholder in find_placeholders(rule.because) if placeholder.format_spec == "%"
    ]
    return any(
        isinstance(node, nodes.Lookup) for root in rule_set.expand_lets(*names) for node in root.walk_tree()
    )


def format_topic(topic: str) -> str:
    """Return `topic` as a heading. The default topic is a file name, such as `weak_signs`."""
    phrase = format_identifier(topic)
    return phrase[:1].upper() + phrase[1:]


def sum_points_by_topic(
    inference: InferenceResult, subject_indices: IntArray, default_topic: str = ""
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Return the starting points of `subject_indices`, and their other points by topic heading.

    Together they equal the score of `inference`. Every topic that can give points has an entry.
    `default_topic` replaces the file name as the topic of the rules that have none.
    """
    knowledge_base = inference.session.evaluator.rule_set.knowledge_base
    starting_points = np.zeros(len(subject_indices))
    points_by_topic = defaultdict[str, FloatArray](lambda: np.zeros(len(subject_indices)))
    for name, rule in knowledge_base.rules.items():
        if knowledge_base.get_effective_points(rule):
            topic = format_topic(rule.topic.strip() or default_topic or knowledge_base.get_topic(rule))
            total = starting_points if is_starting_rule(rule) else points_by_topic[topic]
            if inference.fired_by_rule[name][subject_indices].any():
                total += inference.get_points(name)[subject_indices]
    return starting_points.round(POINTS_DECIMALS), {
        topic: points_by_topic[topic].round(POINTS_DECIMALS) + 0.0 for topic in sorted(points_by_topic)
    }


def _find_sustained_suspects(inference: InferenceResult) -> BoolArray:
    """Return the subjects that are suspects only by rules whose own condition reads a written score."""
    rule_set = inference.session.evaluator.rule_set
    is_sustained, is_suspect_otherwise = np.zeros((2, len(inference.score)), bool)
    for rule in rule_set.rules:
        if "suspect" in rule.verdicts:
            reads_written_score = rule_set.find_referenced_names(rule.condition, rule_set.partial_score_names)
            is_flagged = is_sustained if reads_written_score else is_suspect_otherwise
            is_flagged |= inference.fired_by_rule[rule.name]
    return np.asarray(is_sustained & ~is_suspect_otherwise)


def find_sustaining_signs(inference: InferenceResult) -> dict[str, FloatArray]:
    """Return, by rule name, the written points with which a rule keeps a subject of `inference` a suspect.

    Such a rule is hard evidence, or mining did not lower it. Its entry is 0 for every other subject.
    """
    evaluator = inference.session.evaluator
    knowledge_base = evaluator.rule_set.knowledge_base
    if not knowledge_base.mined_paths or not (is_sustained := _find_sustained_suspects(inference)).any():
        return {}
    signs = {}
    for name, rule in knowledge_base.rules.items():
        written_points = knowledge_base.get_written_points(rule)
        is_upheld = knowledge_base.get_upheld_points(rule) > 0 and not is_starting_rule(rule)
        has_fired = inference.fired_by_rule[name] & is_sustained
        if (is_upheld or HARD_EVIDENCE in rule.conclusions) and has_fired.any():
            points = compute_points(evaluator, rule, has_fired, written_points)
            signs[name] = np.maximum(points, _MIN_SIGN_POINTS) * has_fired
    return signs
