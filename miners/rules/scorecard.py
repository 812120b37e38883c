"""The scorecard search: a few rules, each one graded feature with at most one condition.

Rules are added one at a time by Newton gain. Then each is replaced by the best rule given the others.
A rule adds points only if its customers had more losses than usual, and subtracts only if they had fewer.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from midas_es.common.arrays import Array, FloatArray, IntArray
from midas_es.miners.rules.binning import MIN_COVERED_COUNT, build_row_bin_matrix
from midas_es.miners.rules.logistic import GaussianPrior, compute_gram_matrix, fit_coefficients
from midas_es.miners.rules.ramps import MAX_RAMP_SUPPORT, BasisFunctions

RULE_PRIOR_PRECISION = 4.0  # of the zero-mean prior on a rule's coefficient
INTERCEPT_PRIOR_PRECISION = 1e-3
_MIN_CONDITION_GAIN_RATIO = 1.25  # a rule with a condition must gain this much more than one without
_MAX_RULES_PER_FEATURE = 2
_PARTNER_COUNT = 12  # functions that are paired with all others in one step
_SHORTLIST_LENGTH = 48  # candidates whose gain is computed exactly
_RUNNER_UP_COUNT = 3
_MIN_GAIN = 0.5
_MAX_COSINE_SIMILARITY = 0.9  # between the activations of two rules
_NO_CONDITION = -1


class ScorecardRule(NamedTuple):
    """Two indices into `BasisFunctions`: the graded function, and the condition or -1."""

    graded_index: int
    condition_index: int = _NO_CONDITION


@dataclass(frozen=True)
class ScorecardProblem:
    """The inputs of the search. `rows` selects inspections, to which `target` and `sample_weights` belong."""

    basis: BasisFunctions
    feature_preferences: FloatArray  # a factor of the gain, for each row of `basis.bin_indices`
    prior: GaussianPrior  # on the coefficients of the existing rules
    rows: IntArray
    target: FloatArray
    sample_weights: FloatArray
    existing_rule_activations: Array


def compute_rule_activation(basis: BasisFunctions, bin_indices: Array, rule: ScorecardRule) -> Array:
    """Return the share of its points that `rule` gives to each column of `bin_indices`."""
    activation: Array = basis.bin_values[rule.graded_index].take(
        bin_indices[basis.feature_indices[rule.graded_index]]
    )
    if rule.condition_index != _NO_CONDITION:
        activation *= compute_rule_activation(basis, bin_indices, ScorecardRule(rule.condition_index))
    return activation


class ScorecardSearch:
    """A growing scorecard. `coefficients` lists the existing rules, the intercept, then `rules`."""

    def __init__(self, problem: ScorecardProblem, rng: np.random.Generator) -> None:
        basis, row_count = problem.basis, len(problem.rows)
        self._problem, self._basis, self._rng = problem, basis, rng
        self._bin_indices = np.ascontiguousarray(basis.bin_indices[:, problem.rows])
        feature_count = len(self._bin_indices)
        self._row_bin_matrix = build_row_bin_matrix(self._bin_indices)
        self._function_bin_matrix = basis.bin_matrix
        self._squared_function_bin_matrix = self._function_bin_matrix.power(2)
        self._is_condition = basis.is_condition
        bin_weights = self._row_bin_matrix.T @ problem.sample_weights
        support = self._function_bin_matrix.sign() @ bin_weights / problem.sample_weights.sum()
        self._can_be_graded = support <= MAX_RAMP_SUPPORT
        self._feature_starts = np.searchsorted(basis.feature_indices, np.arange(feature_count + 1))
        self._name_codes = np.unique(basis.feature_names, return_inverse=True)[1][basis.feature_indices]
        mean_target = np.average(problem.target, weights=problem.sample_weights)
        self._excess_losses = problem.sample_weights * (problem.target - mean_target)
        self._signs = np.sign(self._function_bin_matrix @ (self._row_bin_matrix.T @ self._excess_losses))
        mean_log_odds = logit(mean_target)
        self._fixed_prior = problem.prior.append_coefficients(
            np.array([INTERCEPT_PRIOR_PRECISION]), mean_log_odds
        )
        self._activations = np.vstack(
            [problem.existing_rule_activations[:, problem.rows], np.ones(row_count)], dtype=np.float32
        )
        self._runners_up: list[ScorecardRule] = []
        self.rules: list[ScorecardRule] = []
        self.coefficients = self._fixed_prior.mean
        self._refit_coefficients(max_iterations=10)

    def add_best_rule(self, replaced_rule: ScorecardRule | None = None) -> bool:
        """Add the rule with the highest gain, and return whether there was one.

        The search also tries `replaced_rule`, and the rules that share one of its two functions.
        """
        problem = self._problem
        probability = expit(self.coefficients.astype(np.float32) @ self._activations)
        gradient = (problem.sample_weights * (problem.target - probability)).astype(np.float32)
        hessian = (problem.sample_weights * probability * (1 - probability)).astype(np.float32)
        candidates = self._shortlist_candidates(gradient, hessian, self._choose_partners(replaced_rule))
        candidates = list(dict.fromkeys([*filter(None, [replaced_rule]), *candidates]))
        if not candidates:
            return False
        activations = np.array([self._compute_activation(rule) for rule in candidates])
        gains = self._compute_exact_gains(activations, gradient, hessian)
        gains *= [self._get_preference(rule) for rule in candidates]
        gains[np.count_nonzero(activations, axis=1) < MIN_COVERED_COUNT] = 0
        signs = self._get_signs(candidates)
        gains[
            (signs * (activations @ gradient) <= 0) | (signs * (activations @ self._excess_losses) <= 0)
        ] = 0
        best_index, *other_indices = np.argsort(-gains, kind="stable")
        if gains[best_index] < _MIN_GAIN:
            return False
        self._runners_up = [candidates[index] for index in other_indices[:_RUNNER_UP_COUNT]]
        self.rules.append(candidates[best_index])
        self._activations = np.vstack([self._activations, activations[best_index]])
        self.coefficients = np.append(self.coefficients, 0)
        self._refit_coefficients()
        return True

    def replace_rules(self) -> None:
        """Replace each rule in turn by the best one given the others."""
        first_index = len(self._fixed_prior.mean)
        for _ in range(len(self.rules)):
            replaced_rule = self.rules.pop(0)
            self._activations = np.delete(self._activations, first_index, axis=0)
            self.coefficients = np.delete(self.coefficients, first_index)
            self._refit_coefficients()
            self.add_best_rule(replaced_rule)

    def truncate_rules(self, rule_count: int) -> None:
        """Keep the first `rule_count` rules."""
        del self.rules[rule_count:]
        kept_count = len(self._fixed_prior.mean) + len(self.rules)
        self._activations, self.coefficients = self._activations[:kept_count], self.coefficients[:kept_count]
        self._refit_coefficients()

    def iter_log_odds(self, rows: IntArray) -> Iterator[Array]:
        """Yield the current prediction for the inspections at `rows`. Rules may be added between two."""
        bin_indices = self._basis.bin_indices[:, rows]
        activations = [*self._problem.existing_rule_activations[:, rows], np.ones(len(rows), np.float32)]
        while True:
            new_rules = self.rules[len(activations) - len(self._fixed_prior.mean) :]
            activations += [compute_rule_activation(self._basis, bin_indices, rule) for rule in new_rules]
            yield self.coefficients @ np.array(activations)

    def _get_prior(self) -> GaussianPrior:
        is_adding = self._get_signs(self.rules) > 0
        return self._fixed_prior.append_coefficients(
            np.full(len(self.rules), RULE_PRIOR_PRECISION),
            lower_bound=np.where(is_adding, 0, -np.inf),
            upper_bound=np.where(is_adding, np.inf, 0),
        )

    def _get_signs(self, rules: Sequence[ScorecardRule]) -> FloatArray:
        """Return 1 for each of `rules` whose graded function alone goes with more losses, or else -1."""
        return np.asarray(self._signs[[rule.graded_index for rule in rules]])

    def _refit_coefficients(self, max_iterations: int = 2) -> None:
        self.coefficients = fit_coefficients(
            self._activations,
            self._problem.target,
            self._get_prior(),
            sample_weights=self._problem.sample_weights,
            initial_coefficients=self.coefficients,
            max_iterations=max_iterations,
        )

    def _compute_activation(self, rule: ScorecardRule) -> Array:
        return compute_rule_activation(self._basis, self._bin_indices, rule)

    def _get_preference(self, rule: ScorecardRule) -> float:
        preferences, feature_indices = self._problem.feature_preferences, self._basis.feature_indices
        preference = float(preferences[feature_indices[rule.graded_index]])
        if rule.condition_index == _NO_CONDITION:
            return preference
        return (
            preference * float(preferences[feature_indices[rule.condition_index]]) / _MIN_CONDITION_GAIN_RATIO
        )

    def _choose_partners(self, replaced_rule: ScorecardRule | None) -> list[tuple[int, bool]]:
        """Return functions to pair with all others, each with whether it serves as the condition."""

        def generate_partners(rules: Sequence[ScorecardRule]) -> Iterator[tuple[int, bool]]:
            for rule in rules:
                yield rule.graded_index, False
                if rule.condition_index != _NO_CONDITION:
                    yield rule.condition_index, True

        partners = list(generate_partners([*filter(None, [replaced_rule]), *self._runners_up]))
        pool = list(generate_partners(self.rules))
        for rule in self.rules:
            is_same_feature = self._basis.feature_indices == self._basis.feature_indices[rule.graded_index]
            if len(conditions := np.flatnonzero(is_same_feature & self._is_condition)):
                pool.append((int(self._rng.choice(conditions)), True))
        partners += [pool[index] for index in self._rng.permutation(len(pool))]
        return list(dict.fromkeys(partners))[:_PARTNER_COUNT]

    def _shortlist_candidates(
        self, gradient: Array, hessian: Array, partners: Sequence[tuple[int, bool]]
    ) -> list[ScorecardRule]:
        """Return the rules with the highest gain over an intercept, one per feature and partner."""
        factors = np.column_stack(
            [
                np.ones_like(gradient),
                *(self._compute_activation(ScorecardRule(index)) for index, _ in partners),
            ]
        )
        weighted_hessian = factors * hessian[:, None]
        row_values = np.hstack([factors * gradient[:, None], weighted_hessian, weighted_hessian * factors])
        gradient_bins, hessian_bins, squared_bins = np.hsplit(self._row_bin_matrix.T @ row_values, 3)
        gradient_sums = self._function_bin_matrix @ gradient_bins
        hessian_sums = self._function_bin_matrix @ hessian_bins
        variances = self._squared_function_bin_matrix @ squared_bins - hessian_sums**2 / hessian.sum()
        gains = gradient_sums**2 / (np.maximum(variances, 0) + RULE_PRIOR_PRECISION)

        name_codes = self._name_codes
        rule_counts = Counter(name_codes[rule.graded_index] for rule in self.rules)
        full_codes = [code for code, count in rule_counts.items() if count >= _MAX_RULES_PER_FEATURE]
        can_be_graded = self._can_be_graded & ~np.isin(name_codes, full_codes)
        gains[:, 0] *= can_be_graded & (gradient_sums[:, 0] * self._signs > 0)
        for column, (index, is_condition) in enumerate(partners, 1):
            is_allowed = can_be_graded if is_condition else self._is_condition & can_be_graded[index]
            has_right_sign = (
                gradient_sums[:, column] * (self._signs if is_condition else self._signs[index]) > 0
            )
            gains[:, column] *= is_allowed & has_right_sign & (name_codes != name_codes[index])

        best_gains = np.maximum.reduceat(gains, self._feature_starts[:-1])
        best_gains *= self._problem.feature_preferences[:, None]
        # Pairs are far more numerous, so a third of the list is reserved for rules without a condition.
        cells = [(feature, 0) for feature in np.argsort(-best_gains[:, 0])[: _SHORTLIST_LENGTH // 3]]
        pair_order = np.argsort(-best_gains[:, 1:], axis=None)[: _SHORTLIST_LENGTH - len(cells)]
        cells += [
            (position // len(partners), position % len(partners) + 1) for position in pair_order.tolist()
        ]
        candidates = []
        for feature, column in cells:
            if best_gains[feature, column] > 0:
                start, stop = self._feature_starts[feature : feature + 2]
                index = int(start + gains[start:stop, column].argmax())
                partner_index, is_condition = partners[column - 1] if column else (_NO_CONDITION, True)
                candidates.append(
                    ScorecardRule(index, partner_index)
                    if is_condition
                    else ScorecardRule(partner_index, index)
                )
        return candidates

    def _compute_exact_gains(self, activations: Array, gradient: Array, hessian: Array) -> FloatArray:
        """Return the decrease of the deviance from each row of `activations`, with all rules refitted."""
        gram_matrix = compute_gram_matrix(self._activations, hessian) + np.diag(self._get_prior().precision)
        weighted_activations = activations * hessian
        cross_products = self._activations @ weighted_activations.T
        explained = np.einsum("rc,rc->c", cross_products, np.linalg.solve(gram_matrix, cross_products))
        squared_norms = np.einsum("cn,cn->c", weighted_activations, activations)
        variances = np.maximum(squared_norms - explained, 0)
        # A near copy of a rule would gain only by sharing that rule's penalty.
        norm_products = np.outer(np.diag(gram_matrix) - self._get_prior().precision, squared_norms)
        is_copy = (cross_products**2 > _MAX_COSINE_SIMILARITY**2 * norm_products + 1e-9).any(axis=0)
        gains = (activations @ gradient) ** 2 / (variances + RULE_PRIOR_PRECISION)
        return np.asarray(np.where(is_copy, 0, gains))
