"""Mines scored rules from a training set. All methods share the steps, and differ only in the search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.common.messages import Message
from midas_es.miners.rules.activations import RuleShape
from midas_es.miners.rules.binning import FINE_GRID, Conjunction, Predicate, bin_columns, merge_predicates
from midas_es.miners.rules.boosting import BoostingProblem, compute_penalty, fit_boosted_rules
from midas_es.miners.rules.clustering import propose_cluster_rules
from midas_es.miners.rules.decision_tree import propose_tree_rules
from midas_es.miners.rules.distillation import compute_soft_targets
from midas_es.miners.rules.gri import propose_gri_rules
from midas_es.miners.rules.models import CoverageCounts, MinedRule, MiningResult
from midas_es.miners.rules.points import FittedPoints, PointsProblem, fit_base_rate, fit_points
from midas_es.miners.rules.problem import MiningProblem, draw_importance_sample, prepare_problem
from midas_es.miners.rules.scorecard import RULE_PRIOR_PRECISION
from midas_es.miners.rules.scorecard_selection import find_scorecard_rules
from midas_es.miners.rules.screening import find_leakage, list_undated_features
from midas_es.miners.rules.sequential_covering import (
    RuleProposer,
    remove_redundant_conditions_and_rules,
    run_sequential_covering,
)
from midas_es.miners.rules.task import MiningTask
from midas_es.miners.rules.training_set import TrainingSet
from midas_es.miners.rules.written_rules import get_suspect_threshold

_COVERING_PROPOSERS: Mapping[str, RuleProposer] = {
    "gri": propose_gri_rules,
    "tree": propose_tree_rules,
    "clusters": propose_cluster_rules,
}
_PRECISION_FUNCTIONS: Mapping[str, Callable[[FloatArray], FloatArray]] = {
    "scorecard": lambda coefficients: np.full(len(coefficients), RULE_PRIOR_PRECISION),
    "boost": compute_penalty,
}
_MIN_CLASS_COUNT = 20  # of losses, and of clean inspections
_BOOSTING_ROUND_COUNT = 12
_BOOSTING_ROW_COUNT = 30_000
_MINORITY_ROWS_PER_BOOSTED_RULE = 10
_MIN_BOOSTED_RULE_LIMIT = 3
_MIN_RULE_POINTS = 0.5
_MIN_SCORECARD_RULE_POINTS = 1.5

ProgressReporter = Callable[[Message], None]


def mine_rules(
    training_set: TrainingSet, task: MiningTask, report_progress: ProgressReporter = lambda _: None
) -> MiningResult:
    """Mine rules from `training_set`, and refit the points of the written ones. It is deterministic."""
    report_progress(Message("rule-mining.selecting-features", "Choosing among the facts"))
    is_written_suspect = training_set.visits["score"].to_numpy() >= get_suspect_threshold(task)
    feature_names = [name for name in task.candidates if name not in task.excluded_features]
    columns = bin_columns(training_set.features, feature_names, FINE_GRID, task.get_min_threshold)
    undated_names = list_undated_features(training_set.features, task.candidates)
    leaking_features, is_dropped = find_leakage(
        columns, training_set.labels, task.candidates, undated_names, is_written_suspect
    )
    columns = {name: column for name, column in columns.items() if name not in leaking_features}
    if is_dropped.any():
        training_set = training_set.take_rows(np.flatnonzero(~is_dropped))
        columns = bin_columns(training_set.features, columns, FINE_GRID, task.get_min_threshold)
    labels, excluded_features = training_set.labels, {**leaking_features, **task.excluded_features}
    empty_result = MiningResult(
        task.method,
        _count_coverage(np.ones(len(labels), bool), labels),
        excluded_features=excluded_features,
        dropped_row_count=int(is_dropped.sum()),
    )
    if _count_minority_class(labels) < _MIN_CLASS_COUNT:
        reason = Message(
            "rule-mining.too-few-labels",
            "It takes at least {min_count} visits that found a loss and as many that were clean.",
            min_count=_MIN_CLASS_COUNT,
        )
        return replace(empty_result, no_rules_reason=reason)
    problem = prepare_problem(training_set, task, columns)

    report_progress(Message("rule-mining.searching", "Searching for rules"))
    shapes, target = _search_rules(problem, report_progress)
    if shapes is None:
        reason = Message("rule-mining.no-pattern", "No pattern in these visits stands out from chance.")
        return replace(empty_result, no_rules_reason=reason)

    report_progress(Message("rule-mining.fitting-points", "Fitting the points"))
    shapes, points_problem, holdout_fit = _prune_rules(problem, shapes, target)
    fitted = fit_points(points_problem, np.arange(len(labels)))
    is_holdout = problem.folds < 0
    return replace(
        _add_fitted_rules(empty_result, problem, shapes, fitted),
        holdout_scores=training_set.visits.assign(score=holdout_fit.scores)[is_holdout],
    )


def _search_rules(
    problem: MiningProblem, report_progress: ProgressReporter
) -> tuple[Sequence[RuleShape] | None, FloatArray]:
    """Return the rules that the task's method finds (None if no pattern is significant), and their target."""
    method, rule_limit, features = problem.task.method, problem.task.rule_limit, problem.training_features
    target = problem.labels.astype(float)
    if not features.feature_bins:
        return None, target
    # The methods that fit soft labels have no significance test, so they run only if GRI finds one rule.
    rules = run_sequential_covering(
        _COVERING_PROPOSERS.get(method, propose_gri_rules),
        features,
        problem.labels[problem.training_rows],
        rule_limit if method in _COVERING_PROPOSERS else 1,
        np.random.default_rng(0),
    )
    if not rules:
        return None, target
    if method not in _COVERING_PROPOSERS:
        target, fold_targets = compute_soft_targets(
            problem.all_features, problem.written_rules, problem.labels, problem.folds, report_progress
        )
        report_progress(Message("rule-mining.searching", "Searching for rules"))
        if method == "scorecard":
            # One rule is reserved for the starting points.
            return find_scorecard_rules(problem, target, fold_targets, max(rule_limit - 1, 1)), target
        rules = _boost_rules(problem, target)
    shapes = []
    for rule in remove_redundant_conditions_and_rules(features, rules):
        indices = sorted(rule, key=lambda index: features.compute_coverage((index,)).sum())
        shapes.append(RuleShape(merge_predicates([features.predicates[index] for index in indices])))
    return shapes, target


def _boost_rules(problem: MiningProblem, target: FloatArray) -> list[Conjunction]:
    rng, features = np.random.default_rng(0), problem.all_features
    rows, sample_weights = draw_importance_sample(problem.training_rows, target, _BOOSTING_ROW_COUNT, rng)
    boosting_problem = BoostingProblem(
        features=features.replace_rows(features.bin_indices[:, rows]),
        target=target[rows],
        sample_weights=sample_weights,
        offset=logit(target[problem.training_rows].mean()),
        existing_rule_activations=problem.written_rules.activations[:, rows],
        prior=problem.written_rules.prior,
    )
    supported_count = _count_minority_class(problem.labels) // _MINORITY_ROWS_PER_BOOSTED_RULE
    rule_limit = min(problem.task.rule_limit, max(supported_count, _MIN_BOOSTED_RULE_LIMIT))
    return fit_boosted_rules(boosting_problem, rule_limit, _BOOSTING_ROUND_COUNT, rng)[0]


def _lacks_own_reason(shape: RuleShape, task: MiningTask) -> bool:
    """Return whether the finding of `shape` is an attribute of a group, or only that a value is missing."""
    finding = shape.parts[0]
    is_missing = isinstance(finding, Predicate) and finding.operator == "missing"
    return is_missing or task.candidates[finding.feature_name].is_group_attribute


def _prune_rules(
    problem: MiningProblem, shapes: Sequence[RuleShape], target: FloatArray
) -> tuple[Sequence[RuleShape], PointsProblem, FittedPoints]:
    """Return the `shapes` whose points are not negligible, and their fit on the training rows."""
    task = problem.task
    min_points = _MIN_SCORECARD_RULE_POINTS if task.method == "scorecard" else _MIN_RULE_POINTS
    while True:
        activations = [problem.table.compute_activation(shape) for shape in shapes]
        points_problem = PointsProblem(
            problem.written_rules,
            np.array(activations, np.float32).reshape(-1, len(target)),
            np.array([_lacks_own_reason(shape, task) for shape in shapes], bool),
            target,
            _PRECISION_FUNCTIONS.get(task.method, np.ones_like),
            has_starting_points=task.method == "scorecard" and len(shapes) < task.rule_limit,
        )
        fitted = fit_points(points_problem, problem.training_rows)
        # A covering rule describes inspections with many losses, so it may not subtract.
        points = fitted.mined_points if task.method in _COVERING_PROPOSERS else np.abs(fitted.mined_points)
        if (is_useful := points >= min_points).all():
            return shapes, points_problem, fitted
        shapes = [shape for shape, is_kept in zip(shapes, is_useful, strict=True) if is_kept]


def _add_fitted_rules(
    result: MiningResult, problem: MiningProblem, shapes: Sequence[RuleShape], fitted: FittedPoints
) -> MiningResult:
    """Return `result` with the rules, in descending order of absolute points, and all that they need."""
    labels, is_holdout, table, written = (
        problem.labels,
        problem.folds < 0,
        problem.table,
        problem.written_rules,
    )
    rules = []
    for shape, points in zip(shapes, fitted.mined_points.tolist(), strict=True):
        is_covered = table.compute_activation(shape) > 0
        counts = [_count_coverage(is_covered & mask, labels) for mask in (~is_holdout, is_holdout)]
        if points:
            rules.append(MinedRule(shape.predicates, points, counts[0], counts[1], shape.ramp))
    numeric_names = {
        part.feature_name
        for shape in shapes
        for part in shape.parts
        if not isinstance(part, Predicate) or isinstance(part.value, float)
    }
    weights = zip(written.names, fitted.written_points.tolist(), written.is_refitted, strict=True)
    return replace(
        result,
        training_counts=_count_coverage(~is_holdout, labels),
        holdout_counts=_count_coverage(is_holdout, labels),
        rules=tuple(sorted(rules, key=lambda rule: -abs(rule.points))),
        starting_points=fitted.starting_points,
        weights={name: points for name, points, is_refitted in weights if is_refitted},
        base_rate=fit_base_rate(fitted.scores, labels),
        lookups={name: lookup for name, lookup in problem.lookups.items() if name in numeric_names},
        usual_values={name: float(np.nanmedian(table.get_numbers(name))) for name in numeric_names},
        guard_conclusion=written.guard_conclusion,
    )


def _count_coverage(covered: BoolArray, labels: BoolArray) -> CoverageCounts:
    return CoverageCounts(int(covered.sum()), int((covered & labels).sum()))


def _count_minority_class(labels: BoolArray) -> int:
    return int(min(labels.sum(), (~labels).sum()))
