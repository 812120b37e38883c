"""Logistic regression on rule activations, with a bounded Gaussian prior on each rule's coefficient."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from midas_es.common.arrays import Array, FloatArray

_DENSE_BLOCK_ROW_COUNT = 8192  # inspections converted to float at a time
_MIN_STEP_SIZE = 1e-6
_CONVERGENCE_TOLERANCE = 0.01  # decrease of the objective per iteration


@dataclass(frozen=True)
class GaussianPrior:
    """Independent truncated Gaussian priors on the logistic regression coefficients.

    `mean` and the bounds are in log-odds. `precision` is the inverse variance, or L2 penalty weight.
    """

    mean: FloatArray
    precision: FloatArray
    lower_bound: FloatArray
    upper_bound: FloatArray

    def append_coefficients(
        self,
        precision: FloatArray,
        mean: FloatArray | float = 0,
        lower_bound: FloatArray | float = -np.inf,
        upper_bound: FloatArray | float = np.inf,
    ) -> GaussianPrior:
        """Return this prior with one more coefficient per element of `precision`."""
        appended = np.broadcast_arrays(mean, precision, lower_bound, upper_bound)
        return GaussianPrior(*map(np.append, vars(self).values(), appended, strict=True))


EMPTY_PRIOR = GaussianPrior(np.empty(0), np.empty(0), np.empty(0), np.empty(0))


def sum_fired_coefficients(activations: Array, coefficients: FloatArray) -> FloatArray:
    """Return for each column of `activations` the sum of the `coefficients`, weighted by that column."""
    return np.einsum("rn,r->n", activations, coefficients, dtype=float)  # type: ignore[no-any-return]


def compute_log_loss(log_odds: Array, target: Array) -> FloatArray:
    """Return each row's cross-entropy between `target` and the prediction `log_odds`."""
    return np.asarray(np.logaddexp(0, log_odds) - target * log_odds)


def compute_gram_matrix(activations: Array, row_weights: FloatArray) -> FloatArray:
    """Return the inner products of the rows of `activations`, weighted by `row_weights`."""
    gram_matrix, sqrt_weights = np.zeros((len(activations),) * 2), np.sqrt(row_weights).astype(np.float32)
    for start in range(0, len(row_weights), _DENSE_BLOCK_ROW_COUNT):
        rows = slice(start, start + _DENSE_BLOCK_ROW_COUNT)
        block = activations[:, rows] * sqrt_weights[rows]
        gram_matrix += block @ block.T
    return gram_matrix


def fit_coefficients(
    activations: Array,
    target: Array,
    prior: GaussianPrior,
    offset: Array | float = 0.0,
    sample_weights: FloatArray | float = 1.0,
    *,
    initial_coefficients: Array | None = None,
    max_iterations: int = 30,
) -> FloatArray:
    """Return the maximum a posteriori coefficients, by the projected Newton method with step halving.

    `activations` has one row per rule and one column per inspection, with values from 0 to 1. `target` holds
    labels or probabilities, and `offset` is added to the log-odds.
    """

    def project_coefficients(coefficients: FloatArray) -> FloatArray:
        return np.clip(coefficients, prior.lower_bound, prior.upper_bound)

    def compute_objective(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_odds = offset + sum_fired_coefficients(activations, coefficients)
        log_loss = np.sum(sample_weights * compute_log_loss(log_odds, target))
        return log_loss + prior.precision @ (coefficients - prior.mean) ** 2 / 2, expit(log_odds)

    coefficients = project_coefficients(prior.mean if initial_coefficients is None else initial_coefficients)
    objective, probability = compute_objective(coefficients)
    for _ in range(max_iterations):
        residuals = sample_weights * (probability - target)
        gradient = np.einsum("rn,n->r", activations, residuals, dtype=float)
        gradient += prior.precision * (coefficients - prior.mean)
        hessian = compute_gram_matrix(activations, sample_weights * probability * (1 - probability))
        hessian += np.diag(prior.precision)
        # A coefficient stays on a bound while the gradient pushes it outwards.
        is_free = np.where(gradient > 0, coefficients > prior.lower_bound, coefficients < prior.upper_bound)
        step = np.zeros(len(coefficients))
        step[is_free] = np.linalg.solve(hessian[is_free][:, is_free], gradient[is_free])
        while True:
            trial_coefficients = project_coefficients(coefficients - step)
            trial_objective, probability = compute_objective(trial_coefficients)
            if trial_objective <= objective or np.abs(step).max() <= _MIN_STEP_SIZE:
                break
            step /= 2
        coefficients, improvement = trial_coefficients, objective - trial_objective
        objective = trial_objective
        if improvement < _CONVERGENCE_TOLERANCE:
            break
    return coefficients
