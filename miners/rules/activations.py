"""Evaluates mined rules on a table of features, as the engine evaluates them once they are written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray
from midas_es.engine.inference.points import round_graded_points
from midas_es.engine.inference.session import SCORE_DECIMALS
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.miners.rules.binning import Predicate
from midas_es.miners.rules.lookups import apply_lookup
from midas_es.miners.rules.models import FeatureRamp, MiningResult
from midas_es.miners.rules.ramps import compute_ramp_activation
from midas_es.miners.rules.training_set import TrainingSet


class RuleShape(NamedTuple):
    """A rule before its points are fitted. Its finding is the ramp, or else the first predicate."""

    predicates: tuple[Predicate, ...]
    ramp: FeatureRamp | None = None

    @property
    def parts(self) -> Sequence[FeatureRamp | Predicate]:
        """The ramp and the predicates, starting with the finding."""
        return [self.ramp, *self.predicates] if self.ramp else self.predicates


@dataclass(frozen=True)
class FeatureTable:
    """The features of some inspections, and the loss rates of the text features that have a lookup."""

    features: pd.DataFrame
    loss_rates: Mapping[str, FloatArray]

    def get_numbers(self, name: str) -> FloatArray:
        """Return the values of the numeric feature `name`, or the loss rates of the text feature."""
        return self.loss_rates[name] if name in self.loss_rates else self.features[name].to_numpy(float)

    def compute_activation(self, shape: RuleShape) -> Array:
        """Return the share of its points, from 0 to 1, that `shape` gives to each inspection."""
        activation = np.ones(len(self.features))
        if shape.ramp:
            activation = compute_ramp_activation(shape.ramp, self.get_numbers(shape.ramp.feature_name))
        for predicate in shape.predicates:
            name, is_threshold = predicate.feature_name, isinstance(predicate.value, float)
            column = pd.Series(self.get_numbers(name)) if is_threshold else self.features[name]
            activation *= predicate.evaluate_column(column)
        return activation


def compute_scores(
    result: MiningResult, training_set: TrainingSet, knowledge_base: KnowledgeBase
) -> FloatArray:
    """Return the engine's scores of `training_set` with `knowledge_base` and the file of `result`."""
    features, activations = training_set.features, training_set.rule_activations
    scores = np.zeros(len(features))
    for name, rule in knowledge_base.rules.items():
        max_points = (result.weights or {}).get(name, knowledge_base.get_effective_points(rule))
        points = activations[name].to_numpy(float) * max_points
        scores += round_graded_points(points) if rule.ramp else points
    guard_rules = knowledge_base.rules_by_conclusion.get(result.guard_conclusion or "", [])
    is_unguarded = ~activations[guard_rules].to_numpy(bool).any(axis=1)
    table = FeatureTable(
        features, {name: apply_lookup(lookup, features[name]) for name, lookup in result.lookups.items()}
    )
    for mined_rule in result.rules:
        activation = table.compute_activation(RuleShape(mined_rule.predicates, mined_rule.ramp))
        points = round_graded_points(activation * mined_rule.points)
        scores += points * is_unguarded if mined_rule.points < 0 else points
    return np.asarray(scores + result.starting_points * is_unguarded).round(SCORE_DECIMALS)
