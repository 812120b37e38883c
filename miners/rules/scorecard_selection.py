"""Chooses the number of scorecard rules by cross-validation, and searches for that many."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.miners.rules.activations import RuleShape
from midas_es.miners.rules.binning import Predicate
from midas_es.miners.rules.logistic import compute_log_loss
from midas_es.miners.rules.models import FeatureRamp
from midas_es.miners.rules.problem import MiningProblem, draw_importance_sample
from midas_es.miners.rules.ramps import BasisFunctions, build_basis_functions
from midas_es.miners.rules.scorecard import ScorecardProblem, ScorecardRule, ScorecardSearch

_SEARCH_ROW_COUNT = 20_000
_VALIDATION_SEARCH_ROW_COUNT = 12_000
_REPLACEMENT_CYCLE_COUNT = 2
_MIN_LOG_LIKELIHOOD_PER_RULE = 1.0  # that a rule must add in the validation folds
_PLAINNESS_EXPONENT = 0.5
_THREAD_COUNT = 2


def _start_search(
    problem: MiningProblem, basis: BasisFunctions, target: FloatArray, rows: IntArray, max_row_count: int
) -> ScorecardSearch:
    rng, written_rules = np.random.default_rng(0), problem.written_rules
    rows, sample_weights = draw_importance_sample(rows, target, max_row_count, rng)
    plainness = np.array([problem.task.candidates[name].plainness for name in basis.feature_names])
    scorecard_problem = ScorecardProblem(
        basis,
        plainness**_PLAINNESS_EXPONENT,
        written_rules.prior,
        rows,
        target[rows],
        sample_weights,
        written_rules.activations,
    )
    return ScorecardSearch(scorecard_problem, rng)


def _iter_validation_losses(
    problem: MiningProblem, basis: BasisFunctions, target: FloatArray, fold_index: int, max_rule_count: int
) -> Iterator[float]:
    """Search on the other folds, and yield the log loss in `fold_index` with 0, 1, 2 and more rules."""
    training_rows = np.flatnonzero((problem.folds >= 0) & (problem.folds != fold_index))
    validation_rows = np.flatnonzero(problem.folds == fold_index)
    search = _start_search(problem, basis, target, training_rows, _VALIDATION_SEARCH_ROW_COUNT)
    is_exhausted, log_odds_by_count = False, search.iter_log_odds(validation_rows)
    for rule_count in range(max_rule_count + 1):
        is_exhausted = is_exhausted or (rule_count > 0 and not search.add_best_rule())
        yield compute_log_loss(next(log_odds_by_count), problem.labels[validation_rows]).sum()


def _convert_to_shape(basis: BasisFunctions, rule: ScorecardRule) -> RuleShape:
    parts = [basis.definitions[index] for index in rule if index >= 0]
    return RuleShape(
        tuple(part for part in parts if isinstance(part, Predicate)),
        next((part for part in parts if isinstance(part, FeatureRamp)), None),
    )


def find_scorecard_rules(
    problem: MiningProblem, target: FloatArray, fold_targets: FloatArray, max_rule_count: int
) -> list[RuleShape]:
    """Return up to `max_rule_count` rules that fit `target`.

    Row k of `fold_targets` is a target that owes nothing to the labels of fold k.
    """
    table, rows = problem.table, problem.training_rows
    feature_names = [bins.feature_name for bins in problem.all_features.feature_bins]
    basis = build_basis_functions(
        table.features, table.loss_rates, feature_names, problem.labels, rows, problem.task.get_min_threshold
    )

    def search_all_rows() -> ScorecardSearch:
        search = _start_search(problem, basis, target, rows, _SEARCH_ROW_COUNT)
        while len(search.rules) < max_rule_count and search.add_best_rule():
            pass
        return search

    def validate_fold(fold_index: int) -> list[float]:
        return list(
            _iter_validation_losses(problem, basis, fold_targets[fold_index], fold_index, max_rule_count)
        )

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(_THREAD_COUNT) as pool:
        pending_search = pool.submit(search_all_rows)
        losses = np.sum(list(pool.map(validate_fold, range(len(fold_targets)))), axis=0)
        search = pending_search.result()
        search.truncate_rules(int(np.argmin(losses + _MIN_LOG_LIKELIHOOD_PER_RULE * np.arange(len(losses)))))
        for _ in range(_REPLACEMENT_CYCLE_COUNT):
            search.replace_rules()
    return [_convert_to_shape(basis, rule) for rule in search.rules]
