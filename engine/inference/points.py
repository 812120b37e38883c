"""Computes the points of a rule for each subject, whether they are fixed or graded."""

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.language import nodes

_STEPS_PER_POINT = 10  # graded points are rounded to 0.1


def compute_activation(evaluator: Evaluator, rule: nodes.Rule, has_fired: BoolArray) -> FloatArray:
    """Return the fraction of the full points of `rule` for each subject, or 0 where not `has_fired`."""
    ramp = rule.ramp
    if ramp is None or ramp.start == ramp.end:
        return has_fired.astype(float)
    values = vectors.get_array(evaluator.evaluate_expression(ramp.value))
    fractions = (values - ramp.start.value) / (ramp.end.value - ramp.start.value)
    return np.asarray(np.where(has_fired, np.clip(fractions, 0, 1), 0.0))


def round_graded_points(points: FloatArray) -> FloatArray:
    """Round `points` to 0.1, half away from zero."""
    step_counts = np.floor(vectors.round_finite(np.abs(points) * _STEPS_PER_POINT) + 0.5)
    return np.asarray(np.copysign(step_counts / _STEPS_PER_POINT, points))


def compute_points(
    evaluator: Evaluator, rule: nodes.Rule, has_fired: BoolArray, max_points: float
) -> FloatArray:
    """Return each subject's share of `max_points`, rounded if `rule` is graded."""
    points = compute_activation(evaluator, rule, has_fired) * max_points
    if rule.ramp:
        points = round_graded_points(points)
    return points + 0.0  # converts -0.0 to 0.0
