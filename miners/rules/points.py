"""Fits the points of the written and the mined rules together, within the limits that keep verdicts safe."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.engine.inference.session import POINTS_PER_LOGIT
from midas_es.miners.rules.logistic import EMPTY_PRIOR, fit_coefficients, sum_fired_coefficients
from midas_es.miners.rules.written_rules import WrittenRules

_MAX_GROUP_SHARE = 0.75  # of the suspect threshold, for all rules about groups together
_GROUP_SHRINKAGE_MARGIN = 0.97  # so that the cap is reached in few refits
_MIN_STARTING_POINTS = 3  # a smaller offset is not worth a rule
_ROWS_PER_INTERCEPT_PRECISION = 100
_FLAT_PRIOR_PRECISION = np.array([1e-3])
_BASE_RATE_BOUNDS = (1e-4, 0.999)
_REFIT_COUNT = 2


@dataclass(frozen=True)
class PointsProblem:
    """The mined rules whose points are fitted beside the written ones.

    Attributes:
        activations: Mined rules by inspections.
        is_group_rule: Whether a mined rule's finding is no reason from the customer's own records.
        compute_precision: Gives the prior precision of the mined rules from their coefficients.
        has_starting_points: Whether a constant may be subtracted, instead of shrinking the intercept.
    """

    written_rules: WrittenRules
    activations: Array
    is_group_rule: BoolArray
    target: FloatArray
    compute_precision: Callable[[FloatArray], FloatArray]
    has_starting_points: bool


@dataclass(frozen=True)
class FittedPoints:
    """The points of each rule, and the scores that they give to all inspections."""

    written_points: FloatArray
    mined_points: FloatArray
    starting_points: float
    scores: FloatArray


def fit_points(problem: PointsProblem, rows: IntArray) -> FittedPoints:
    """Fit the points on the inspections at `rows`.

    Rules about groups stay below the suspect threshold, even if all fire. A subtracting rule is silent in
    the guarded inspections.
    """
    written, target = problem.written_rules, problem.target[rows]
    written_count, mined_count = len(written.names), len(problem.activations)
    intercept_precision = (
        _FLAT_PRIOR_PRECISION
        if problem.has_starting_points
        else np.array([len(rows) / _ROWS_PER_INTERCEPT_PRECISION])
    )
    activations = np.vstack(
        [written.activations, problem.activations, np.ones(len(problem.target))], dtype="f4"
    )
    coefficients = np.concatenate([written.prior.mean, np.zeros(mined_count), [written.neutral_log_odds]])
    row_activations = activations.take(rows, axis=1)
    for _ in range(_REFIT_COUNT):
        prior = written.prior.append_coefficients(problem.compute_precision(coefficients[written_count:-1]))
        prior = prior.append_coefficients(intercept_precision, written.neutral_log_odds)
        coefficients = fit_coefficients(row_activations, target, prior, initial_coefficients=coefficients)

    # The guard depends on each mined rule's sign, which is therefore fixed from here on.
    is_mined = np.pad(np.ones(mined_count, bool), (written_count, 1))
    is_subtracting = is_mined & (coefficients < 0)
    activations[is_subtracting] *= ~written.is_guarded
    row_activations[is_subtracting] *= ~written.is_guarded[rows]
    prior = replace(
        prior,
        lower_bound=np.where(is_mined & ~is_subtracting, 0, prior.lower_bound),
        upper_bound=np.where(is_subtracting, 0, prior.upper_bound),
    )
    is_group_rule = np.concatenate([written.is_group_rule, problem.is_group_rule, [False]])
    written_group_points = np.where(is_group_rule, np.maximum(prior.mean, 0), 0)  # an inspector chose these
    while True:
        coefficients = fit_coefficients(row_activations, target, prior, initial_coefficients=coefficients)
        starting_points = float(round((coefficients[-1] - written.neutral_log_odds) * POINTS_PER_LOGIT))
        if not problem.has_starting_points or starting_points > -_MIN_STARTING_POINTS:
            starting_points = 0
        max_group_points = written.threshold * _MAX_GROUP_SHARE - starting_points * (
            not written.guard_conclusion
        )
        group_coefficients = np.where(is_group_rule, np.maximum(coefficients, 0), 0)
        excess = np.maximum(group_coefficients - written_group_points, 0)
        allowance = max(max_group_points / POINTS_PER_LOGIT - (group_coefficients - excess).sum(), 0)
        if excess.sum() <= allowance:
            break
        group_bounds = written_group_points + excess * _GROUP_SHRINKAGE_MARGIN * allowance / excess.sum()
        upper_bound = np.where(is_group_rule, np.minimum(prior.upper_bound, group_bounds), prior.upper_bound)
        prior = replace(prior, upper_bound=upper_bound)
    points = (coefficients[:-1] * POINTS_PER_LOGIT).round(1) + 0.0
    scores = sum_fired_coefficients(activations[:-1], points) + starting_points * ~written.is_guarded
    return FittedPoints(points[:written_count], points[written_count:], starting_points, scores)


def fit_base_rate(scores: FloatArray, labels: BoolArray) -> float:
    """Return the probability of a loss at a score of 0, to three significant digits."""
    prior = EMPTY_PRIOR.append_coefficients(_FLAT_PRIOR_PRECISION, logit(labels.mean()))
    intercept = fit_coefficients(np.ones((1, len(labels)), bool), labels, prior, scores / POINTS_PER_LOGIT)[0]
    return float(f"{np.clip(expit(intercept), *_BASE_RATE_BOUNDS):.3g}")
