"""A mined rule's conditions, grouped by feature, and the `let`s through which the file names them."""

from collections.abc import Mapping
from dataclasses import dataclass

from midas_es.common.messages import Message
from midas_es.engine.language import nodes
from midas_es.engine.symbols import DataType
from midas_es.miners.rules.binning import Predicate
from midas_es.miners.rules.features import CandidateFeature
from midas_es.miners.rules.features.wording import reserve_name
from midas_es.miners.rules.models import FeatureRamp, MinedRule, RateLookup


@dataclass(frozen=True)
class FeatureCondition:
    """All that one rule requires of one feature."""

    feature: CandidateFeature
    predicates: tuple[Predicate, ...]
    ramp: FeatureRamp | None

    def _list_thresholds(self, operator: str) -> list[float]:
        return [
            predicate.value
            for predicate in self.predicates
            if predicate.operator == operator and isinstance(predicate.value, int | float)
        ]

    @property
    def lower_bound(self) -> float | None:
        """The number that the value exceeds, if any."""
        starts = [self.ramp.start] if self.ramp and self.ramp.end >= self.ramp.start else []
        return max([*starts, *self._list_thresholds(">")], default=None)

    @property
    def upper_bound(self) -> float | None:
        """The number that the value does not exceed, if any."""
        starts = [self.ramp.start] if self.ramp and self.ramp.end < self.ramp.start else []
        return min([*starts, *self._list_thresholds("<=")], default=None)

    @property
    def is_upper_bound_exclusive(self) -> bool:
        """Whether `upper_bound` is the start of a descending ramp, at which the rule does not fire."""
        return self.ramp is not None and self.ramp.end < self.ramp.start == self.upper_bound

    @property
    def is_bounded(self) -> bool:
        """Whether the value, or its lookup, is compared with a number."""
        return self.lower_bound is not None or self.upper_bound is not None

    @property
    def is_ascending(self) -> bool:
        """Whether the rule responds to high values rather than to low ones."""
        return self.ramp.end >= self.ramp.start if self.ramp else self.lower_bound is not None

    @property
    def uses_lookup(self) -> bool:
        """Whether the feature is a text whose loss rate is tested."""
        return self.is_bounded and self.feature.data_type == DataType.TEXT

    @property
    def is_missing(self) -> bool:
        """Whether the value must be missing."""
        return any(predicate.operator == "missing" for predicate in self.predicates)

    @property
    def membership(self) -> tuple[bool, tuple[str | bool, ...]] | None:
        """Whether the value must be in a list rather than outside it, and that list."""
        for predicate in self.predicates:
            if isinstance(predicate.value, tuple):
                return predicate.operator == "in", predicate.value
        return None

    def is_within_bounds(self, value: float) -> bool:
        """Return whether `value` satisfies `lower_bound` and `upper_bound`."""
        lower, upper = self.lower_bound, self.upper_bound
        if lower is not None and value <= lower:
            return False
        return upper is None or value < upper or (value == upper and not self.is_upper_bound_exclusive)


def group_conditions(rule: MinedRule, features: Mapping[str, CandidateFeature]) -> list[FeatureCondition]:
    """Return the conditions of `rule`, the graded one first. `features` maps names to definitions."""
    names = [rule.ramp.feature_name] if rule.ramp else []
    names += [predicate.feature_name for predicate in rule.predicates]
    return [
        FeatureCondition(
            features[name],
            tuple(predicate for predicate in rule.predicates if predicate.feature_name == name),
            rule.ramp if rule.ramp and rule.ramp.feature_name == name else None,
        )
        for name in dict.fromkeys(names)
    ]


def capitalize_initial(message: Message) -> str:
    """Render `message` with its first letter in upper case."""
    text = str(message)
    return text[:1].upper() + text[1:]


class LetTable:
    """The `let`s of a mined file. Each is defined when a rule first asks for its name."""

    def __init__(self, lookups: Mapping[str, RateLookup], used_names: set[str]) -> None:
        self.lookups = lookups
        self.lets: dict[nodes.Expression, nodes.Let] = {}
        self._used_names = used_names

    def _define_auxiliary(self, base_name: str, value: nodes.Expression, description: Message) -> str:
        if value not in self.lets:
            name = reserve_name(base_name, self._used_names)
            self.lets[value] = nodes.Let(name, value, capitalize_initial(description))
        return self.lets[value].name

    def define_feature(self, feature: CandidateFeature) -> str:
        """Return the name of `feature`, defining it unless it is a fact."""
        if feature.expression != nodes.Name(feature.name):
            description = capitalize_initial(feature.wording.label)
            self.lets[feature.expression] = nodes.Let(feature.name, feature.expression, description)
        return feature.name

    def define_operand(self, condition: FeatureCondition) -> str:
        """Return the name of the number that the bounds of `condition` apply to."""
        feature = condition.feature
        name = self.define_feature(feature)
        if not condition.uses_lookup:
            return name
        lookup = self.lookups[name]
        entries = tuple(
            nodes.LookupEntry(nodes.StringLiteral(key), nodes.NumberLiteral(rate, True))
            for key, rate in sorted(lookup.rates.items(), key=lambda item: (-item[1], item[0]))
        )
        value = nodes.Coalesce(
            nodes.Lookup(nodes.Name(name), entries), nodes.NumberLiteral(lookup.default, True)
        )
        description = Message(
            "mined-file.lookup-description",
            "share of past visits that found a loss, by {label}",
            label=feature.wording.label,
        )
        return self._define_auxiliary(f"{name}_loss_rate", value, description)

    def define_display_text(self, condition: FeatureCondition) -> str:
        """Return the name of a text that shows the lookup key of `condition` whenever the rule fires."""
        feature = condition.feature
        name = self.define_feature(feature)
        if not condition.is_within_bounds(self.lookups[name].default):
            return name
        # A missing key takes the lookup's default, so the rule fires on it too.
        fallback = nodes.StringLiteral(str(Message("mined-file.not-recorded", "not recorded")))
        description = Message(
            "mined-file.display-description", "{label}, as the sentences show it", label=feature.wording.label
        )
        return self._define_auxiliary(f"{name}_text", nodes.Coalesce(nodes.Name(name), fallback), description)
