"""The output of rule mining: what the searches produce, and the export writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from midas_es.common.messages import Message
from midas_es.miners.rules.binning import Predicate


@dataclass(frozen=True)
class CoverageCounts:
    """A number of inspections, and the number of them that found a loss."""

    covered_count: int
    hit_count: int


@dataclass(frozen=True)
class FeatureRamp:
    """The range of a feature over which a rule's points go from none, at `start`, to all, at `end`.

    For a text feature the ends are loss rates, and the graded value is the feature's `RateLookup`.
    """

    feature_name: str
    start: float
    end: float


@dataclass(frozen=True)
class RateLookup:
    """The smoothed share of past visits with a loss, by value. `default` is that of any other value."""

    rates: Mapping[str, float]
    default: float


@dataclass(frozen=True)
class MinedRule:
    """A conjunction of predicates and an optional ramp, with the rule's points and coverage.

    A `>` or `<=` predicate on a text feature tests the feature's `RateLookup`.
    """

    predicates: tuple[Predicate, ...]
    points: float
    training_counts: CoverageCounts
    holdout_counts: CoverageCounts
    ramp: FeatureRamp | None = None


@dataclass(frozen=True)
class MiningResult:
    """The output of `mine_rules`.

    Attributes:
        weights: Refitted points of the existing rules, by rule name.
        base_rate: Probability of a loss at a score of 0.
        holdout_scores: The holdout inspections, scored with points fitted on the training rows only.
        no_rules_reason: Why nothing was mined, or None if the search found a pattern.
        lookups: Loss rates of the text features, by feature name.
        usual_values: Median among the inspected of each numeric feature and lookup, by feature name.
        excluded_features: Why a feature was left out of the search, by feature name.
        guard_conclusion: A conclusion that silences every mined rule that subtracts points.
        starting_points: A constant in every score, 0 or negative.
        dropped_row_count: The inspections that were left out because their records give the result away.
    """

    method: str
    training_counts: CoverageCounts
    holdout_counts: CoverageCounts = CoverageCounts(0, 0)
    rules: tuple[MinedRule, ...] = ()
    weights: Mapping[str, float] | None = None
    base_rate: float | None = None
    holdout_scores: pd.DataFrame | None = None
    no_rules_reason: Message | None = None
    lookups: Mapping[str, RateLookup] = field(default_factory=dict)
    usual_values: Mapping[str, float] = field(default_factory=dict)
    excluded_features: Mapping[str, Message] = field(default_factory=dict)
    guard_conclusion: str | None = None
    starting_points: float = 0
    dropped_row_count: int = 0

    @property
    def rule_count(self) -> int:
        """The number of rules in the mined file."""
        return len(self.rules) + bool(self.starting_points)

    @property
    def excluded_names_by_reason(self) -> Mapping[Message, list[str]]:
        """The names of `excluded_features` in alphabetical order, grouped by their reason."""
        names_by_reason: dict[Message, list[str]] = {}
        for name, reason in sorted(self.excluded_features.items()):
            names_by_reason.setdefault(reason, []).append(name)
        return names_by_reason
