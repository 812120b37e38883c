"""Newton boosting of rules.

Each round proposes conjunctions by Newton gain on the residuals, adds those that most improve the model,
drops those whose gain has become too small, and refits all coefficients.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from midas_es.common.arrays import Array, FloatArray
from midas_es.miners.rules.binning import (
    MAX_CONDITION_COUNT,
    MIN_COVERED_COUNT,
    BinnedFeatures,
    Conjunction,
    add_predicate,
    remove_predicate,
)
from midas_es.miners.rules.logistic import GaussianPrior, fit_coefficients, sum_fired_coefficients

MINED_RULE_PRIOR_PRECISION = 25.0  # of the zero-mean prior on a mined rule's coefficient
_BEAM_WIDTH = 16
_BRANCHING_FACTOR = 4
_MAX_REVISITED_RULE_COUNT = 60
_MIN_HESSIAN_SUM = 1e-3
_MAX_HESSIAN_SHARE = 0.995  # of the parent rule's; a predicate that keeps more excludes almost nothing
_PROBABILITY_MARGIN = 1e-6
_MIN_ADDITIONS_PER_ROUND = 25
_ROUNDS_TO_RULE_LIMIT = 6
_MIN_DEVIANCE_GAIN = 0.1  # low, because the deviance of soft labels is small
_STRONG_RULE_COEFFICIENT = 0.3  # in log-odds; a larger coefficient is hardly shrunk
_DUPLICATE_COSINE_THRESHOLD = 0.85  # cosine similarity of coverage above which two rules are duplicates


@dataclass(frozen=True)
class BoostingProblem:
    """The inputs of boosting. `offset` is in log-odds, and `prior` describes the existing rules."""

    features: BinnedFeatures
    target: FloatArray
    sample_weights: FloatArray
    offset: float
    existing_rule_activations: Array  # these rules always stay in the model
    prior: GaussianPrior


def compute_penalty(coefficients: FloatArray) -> FloatArray:
    """Return the prior precision of mined rules with `coefficients`.

    A strong rule is shrunk less, because near duplicates would otherwise be added to compensate.
    """
    return np.asarray(MINED_RULE_PRIOR_PRECISION / (1 + (coefficients / _STRONG_RULE_COEFFICIENT) ** 2))


def _compute_newton_gain(gradient_sum: FloatArray, hessian_sum: FloatArray) -> FloatArray:
    return gradient_sum**2 / (hessian_sum + MINED_RULE_PRIOR_PRECISION)


def _search_candidate_rules(
    features: BinnedFeatures, gradient: FloatArray, hessian: FloatArray, parent_rules: Sequence[Conjunction]
) -> dict[Conjunction, float]:
    """Return the gain of each rule found by a beam search, or by extending one of `parent_rules`."""
    derivatives = np.column_stack([gradient, hessian])

    def extend_rule(parent_rule: Conjunction, count: int = _BRANCHING_FACTOR) -> dict[Conjunction, float]:
        covered = features.compute_coverage(parent_rule)
        gradient_sums, hessian_sums = features.sum_per_predicate(covered, derivatives)
        total_gradient, total_hessian = derivatives[covered].sum(0)
        parent_gain = _compute_newton_gain(total_gradient, total_hessian)
        child_gain = _compute_newton_gain(gradient_sums, hessian_sums)
        complement_gain = _compute_newton_gain(total_gradient - gradient_sums, total_hessian - hessian_sums)
        # The gain that the parent rule achieves by itself is not credited to the predicate.
        split_gain = child_gain + complement_gain - parent_gain
        gains = np.minimum(split_gain, 2 * child_gain) + child_gain / 2
        gains[(hessian_sums < _MIN_HESSIAN_SUM) | (hessian_sums > total_hessian * _MAX_HESSIAN_SHARE)] = 0
        return {
            add_predicate(parent_rule, predicate_index): gains[predicate_index]
            for predicate_index in features.select_best_predicates(gains, count)
        }

    level_gains = extend_rule((), 2 * _BEAM_WIDTH)
    candidate_gains = dict(level_gains)
    with ThreadPoolExecutor(2) as pool:
        for length in range(1, MAX_CONDITION_COUNT):
            ranked_rules = sorted(level_gains, key=level_gains.__getitem__, reverse=True)
            best_rules = [rule for rule in ranked_rules if len(rule) == length][:_BEAM_WIDTH]
            beam = sorted({*best_rules, *(rule for rule in parent_rules if len(rule) == length)})
            level_gains = {
                rule: gain
                for child_gains in pool.map(extend_rule, beam)
                for rule, gain in child_gains.items()
            }
            candidate_gains |= level_gains
    return candidate_gains


def _compute_feature_importance(
    features: BinnedFeatures, gain_by_rule: dict[Conjunction, float]
) -> FloatArray:
    """Return the highest gain of a rule that uses each feature, scaled to a maximum of 1."""
    importance = np.zeros(len(features.feature_bins))
    for rule, gain in gain_by_rule.items():
        np.maximum.at(importance, features.predicate_feature_indices[list(rule)], gain)
    return np.asarray(importance / (importance.max() or 1))


def _select_rule_indices(
    design_matrix: Array,
    linear_term: FloatArray,
    precision: FloatArray,
    fixed_count: int,
    active_count: int,
    max_added_count: int,
    max_rule_count: int,
) -> list[int]:
    """Select rules forward, then backward, in the quadratic approximation of the objective.

    The first `active_count` rows of `design_matrix` are in the model, and the first `fixed_count` must
    stay.
    """
    diagonal = np.einsum("rn,rn->r", design_matrix, design_matrix) + precision
    selected, is_excluded = list(range(active_count)), np.arange(len(design_matrix)) < active_count
    norm = np.sqrt(diagonal - precision)
    gram_rows = (design_matrix[:active_count] @ design_matrix.T).astype(float)
    gram_rows[selected, selected] += precision[:active_count]
    cholesky_factor = np.linalg.cholesky(gram_rows[:, :active_count])
    # A duplicate of an existing rule is excluded, because that rule's weight is refitted instead.
    is_excluded |= (
        gram_rows[:fixed_count] > _DUPLICATE_COSINE_THRESHOLD * np.outer(norm[:fixed_count], norm)
    ).any(0)
    basis = np.linalg.solve(cholesky_factor, gram_rows)
    residual_term = linear_term - basis.T @ np.linalg.solve(cholesky_factor, linear_term[:active_count])
    residual_variance = diagonal - (basis**2).sum(0)
    for _ in range(max_added_count):
        gain = residual_term**2 / np.maximum(residual_variance, precision)
        gain[is_excluded] = 0
        if gain[best_index := int(gain.argmax())] < _MIN_DEVIANCE_GAIN:
            break
        gram_row = (design_matrix @ design_matrix[best_index]).astype(float)
        # Duplicates of the added rule are excluded until the next round recomputes the residuals.
        is_excluded |= gram_row >= _DUPLICATE_COSINE_THRESHOLD * norm * norm[best_index]
        gram_row[best_index] += precision[best_index]
        pivot = np.sqrt(residual_variance[best_index])
        basis_row = (gram_row - basis[:, best_index] @ basis) / pivot
        residual_term = residual_term - basis_row * residual_term[best_index] / pivot
        residual_variance = residual_variance - basis_row**2
        basis = np.vstack([basis, basis_row])
        gram_rows = np.vstack([gram_rows, gram_row])
        selected.append(best_index)
    inverse = np.linalg.inv(gram_rows[:, selected])
    while len(selected) > fixed_count:
        removal_cost = ((inverse @ linear_term[selected]) ** 2 / inverse.diagonal())[fixed_count:]
        if len(selected) - fixed_count <= max_rule_count and removal_cost.min() >= _MIN_DEVIANCE_GAIN:
            break
        worst_index = fixed_count + int(removal_cost.argmin())
        inverse = (
            inverse - np.outer(inverse[worst_index], inverse[worst_index]) / inverse[worst_index, worst_index]
        )
        inverse = np.delete(np.delete(inverse, worst_index, 0), worst_index, 1)
        del selected[worst_index]
    return selected


def fit_boosted_rules(
    problem: BoostingProblem, max_rule_count: int, round_count: int, rng: np.random.Generator
) -> tuple[list[Conjunction], FloatArray]:
    """Return up to `max_rule_count` rules after `round_count` rounds, and each feature's importance."""
    features, fixed_count = problem.features, len(problem.existing_rule_activations)
    rules: list[Conjunction] = []
    firings, coefficients = problem.existing_rule_activations, problem.prior.mean
    importance = np.zeros(len(features.feature_bins))
    for _ in range(round_count):
        prior = problem.prior.append_coefficients(compute_penalty(coefficients[fixed_count:]))
        coefficients = fit_coefficients(
            firings,
            problem.target,
            prior,
            problem.offset,
            problem.sample_weights,
            initial_coefficients=coefficients,
            max_iterations=2,
        )
        log_odds = sum_fired_coefficients(firings, coefficients)
        probability = expit(problem.offset + log_odds).clip(_PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)
        gradient = problem.sample_weights * (problem.target - probability)  # of the log-likelihood
        hessian = problem.sample_weights * probability * (1 - probability)
        revisited = [rules[index] for index in rng.permutation(len(rules))[:_MAX_REVISITED_RULE_COUNT]]
        parent_rules = [
            remove_predicate(rule, rule[rng.integers(MAX_CONDITION_COUNT)])
            if len(rule) == MAX_CONDITION_COUNT
            else rule
            for rule in revisited
        ]
        candidate_gains = _search_candidate_rules(features, gradient, hessian, parent_rules)
        importance += _compute_feature_importance(features, candidate_gains)
        shortened_rules = [
            remove_predicate(rule, predicate_index)
            for rule in rules
            if len(rule) > 1
            for predicate_index in rule
        ]
        candidates = list(dict.fromkeys([*rules, *shortened_rules, *candidate_gains]))
        coverage = np.vstack([problem.existing_rule_activations, *map(features.compute_coverage, candidates)])
        usable_indices = np.flatnonzero(
            (np.count_nonzero(coverage, axis=1) >= MIN_COVERED_COUNT)
            | (np.arange(len(coverage)) < len(firings))
        )
        prior = prior.append_coefficients(compute_penalty(np.zeros(len(usable_indices) - len(firings))))
        sqrt_hessian = np.sqrt(hessian).astype(np.float32)
        design_matrix = coverage[usable_indices] * sqrt_hessian
        linear_term = (
            design_matrix @ (sqrt_hessian * log_odds + gradient / sqrt_hessian).astype(np.float32)
            + prior.precision * prior.mean
        )
        selected = _select_rule_indices(
            design_matrix,
            linear_term,
            prior.precision,
            fixed_count,
            len(firings),
            max(_MIN_ADDITIONS_PER_ROUND, max_rule_count // _ROUNDS_TO_RULE_LIMIT),
            max_rule_count,
        )
        previous_rules = rules
        rules = [candidates[usable_indices[index] - fixed_count] for index in selected[fixed_count:]]
        if rules == previous_rules:
            break
        firings, design_matrix = coverage[usable_indices[selected]], design_matrix[selected]
        coefficients = np.linalg.solve(
            design_matrix @ design_matrix.T + np.diag(prior.precision[selected]), linear_term[selected]
        )
    return rules, importance + _compute_feature_importance(features, dict.fromkeys(rules, 1.0))
