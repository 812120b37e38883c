"""The written rules as terms of the model that mining fits, and what protects their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from midas_es.common.arrays import Array, BoolArray
from midas_es.engine.explanation.roles import HARD_EVIDENCE, get_current_threshold
from midas_es.engine.inference.session import POINTS_PER_LOGIT
from midas_es.engine.language import nodes
from midas_es.engine.semantics.name_resolution import WRITTEN_SCORE_NAME
from midas_es.miners.rules.logistic import GaussianPrior
from midas_es.miners.rules.task import MiningTask
from midas_es.miners.rules.training_set import TrainingSet

_DEFAULT_THRESHOLD = 20.0
_PRIOR_PRECISION = 6.0
_MIN_STRONG_SHARE = 0.5  # of the threshold
_MIN_TESTED_FIRING_COUNT = 10  # with fewer firings, a rule keeps its written points


@dataclass(frozen=True)
class WrittenRules:
    """The written rules that score in a training set.

    Attributes:
        activations: Rules by inspections.
        prior: Centered on the written points. No coefficient changes sign.
        is_refitted: Whether the rule gets a `weight`. Otherwise `prior` fixes its coefficient.
        is_group_rule: Whether the rule tests only attributes of a group.
        guard_conclusion: The conclusion that must silence subtracting rules, if the verdicts need that.
        is_guarded: The inspections in which `guard_conclusion` holds.
        threshold: The score that makes a suspect.
        neutral_log_odds: What a score of 0 should mean.
    """

    names: Sequence[str]
    activations: Array
    prior: GaussianPrior
    is_refitted: BoolArray
    is_group_rule: BoolArray
    guard_conclusion: str | None
    is_guarded: BoolArray
    threshold: float
    neutral_log_odds: float


def get_suspect_threshold(task: MiningTask) -> float:
    """Return the score that makes a suspect in the rule set of `task`."""
    threshold = get_current_threshold(task.rule_set.knowledge_base)
    return _DEFAULT_THRESHOLD if threshold is None else threshold


def _is_group_rule(rule: nodes.Rule, task: MiningTask) -> bool:
    expressions = list(task.rule_set.expand_lets(rule.firing_condition))
    names = {name for expression in expressions for name in nodes.list_referenced_names(expression)}
    names -= task.rule_set.knowledge_base.lets.keys()
    return bool(names) and all(
        name in task.candidates and task.candidates[name].is_group_attribute for name in names
    )


def collect_written_rules(training_set: TrainingSet, task: MiningTask) -> WrittenRules:
    """Return the rules of `task` that give points in `training_set`."""
    knowledge_base, all_activations = task.rule_set.knowledge_base, training_set.rule_activations
    rules = [
        rule
        for rule in knowledge_base.rules.values()
        if knowledge_base.get_effective_points(rule) and all_activations[rule.name].any()
    ]
    names = [rule.name for rule in rules]
    activations = all_activations[names].to_numpy(np.float32).T
    mean = np.array([knowledge_base.get_effective_points(rule) for rule in rules], float) / POINTS_PER_LOGIT
    is_refitted = np.count_nonzero(activations, axis=1) >= _MIN_TESTED_FIRING_COUNT
    is_refitted &= ~np.isin(names, list(knowledge_base.weights))
    lower_bound, upper_bound = np.where(mean > 0, 0, -np.inf), np.where(mean > 0, np.inf, 0)

    # Crews visit the suspicious, so the reference is the loss rate of those whom no written rule suspects.
    labels, threshold = training_set.labels, get_suspect_threshold(task)
    is_unsuspected = training_set.visits["score"].to_numpy() < threshold
    neutral_log_odds = logit((labels[is_unsuspected].sum() + labels.mean()) / (is_unsuspected.sum() + 1))
    # A strong rule that the visits bear out keeps its points, and does not cede them to a mined look-alike.
    hit_rates = (activations @ labels + labels.mean()) / (activations.sum(axis=1) + 1)
    is_strong = mean * POINTS_PER_LOGIT >= threshold * _MIN_STRONG_SHARE
    lower_bound = np.where(is_strong & (logit(hit_rates) - neutral_log_odds >= mean), mean, lower_bound)

    # Verdict rules that read the written score protect hard evidence themselves. Otherwise the points must.
    evidence_rules = knowledge_base.rules_by_conclusion.get(HARD_EVIDENCE, [])
    needs_guard = bool(evidence_rules) and not any(
        task.rule_set.find_referenced_names(rule.condition, {WRITTEN_SCORE_NAME})
        for rule in knowledge_base.rules.values()
    )
    if needs_guard:
        lower_bound = np.where(np.isin(names, evidence_rules) | (mean < 0), mean, lower_bound)
    return WrittenRules(
        names=names,
        activations=activations,
        prior=GaussianPrior(
            mean,
            np.full(len(mean), _PRIOR_PRECISION),
            np.where(is_refitted, lower_bound, mean),
            np.where(is_refitted, upper_bound, mean),
        ),
        is_refitted=is_refitted,
        is_group_rule=np.array([_is_group_rule(rule, task) for rule in rules], bool),
        guard_conclusion=HARD_EVIDENCE if needs_guard else None,
        is_guarded=all_activations[evidence_rules].to_numpy(bool).any(axis=1) & needs_guard,
        threshold=threshold,
        neutral_log_odds=float(neutral_log_odds),
    )
