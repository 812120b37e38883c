"""What the user asked `mine` to do, and the rule set and features that it works with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from midas_es.common.messages import Message
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.miners.rules.features import CandidateFeature
from midas_es.miners.rules.features.wording import Unit

DEFAULT_METHOD = "scorecard"
MINING_METHODS = (DEFAULT_METHOD, "boost", "gri", "tree", "clusters")
_DEFAULT_SCORECARD_RULE_COUNT = 30
_DEFAULT_RULE_COUNT = 150
_MIN_ELAPSED_MONTHS = 2.5


@dataclass(frozen=True)
class MiningTask:
    """The inputs of `mine_rules` that do not depend on the training rows.

    Attributes:
        method: One of `MINING_METHODS`.
        max_rule_count: None for the method's default.
        rule_set: The written rules.
        candidates: The definition of each feature, by name.
        excluded_features: The features that no rule may test, with the reason.
    """

    method: str
    max_rule_count: int | None
    rule_set: RuleSet
    candidates: Mapping[str, CandidateFeature]
    excluded_features: Mapping[str, Message]

    @property
    def rule_limit(self) -> int:
        """The most rules that the mined file may have."""
        is_scorecard = self.method == DEFAULT_METHOD
        return self.max_rule_count or (_DEFAULT_SCORECARD_RULE_COUNT if is_scorecard else _DEFAULT_RULE_COUNT)

    def get_min_threshold(self, feature_name: str) -> float:
        """Return the lowest value with which a rule may compare `feature_name`.

        A shorter time since a bill only tells on which day of the billing cycle the visit fell.
        """
        return _MIN_ELAPSED_MONTHS if self.candidates[feature_name].wording.unit == Unit.MONTHS else -math.inf
