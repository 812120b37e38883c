"""The name, title and sentences of a mined rule. Each states only what the rule's conditions guarantee."""

import math
from collections.abc import Iterator, Sequence

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType
from midas_es.miners.rules.export.conditions import FeatureCondition, LetTable, capitalize_initial
from midas_es.miners.rules.features.wording import Unit, escape_user_text
from midas_es.miners.rules.models import MiningResult

_MAX_TITLE_VALUE_COUNT = 3  # a title summarizes a longer list of values
_MAX_NAME_VALUE_LENGTH = 20
_MONTH_DECIMALS = 1


def _describe_number(value: float, unit: Unit, is_exact: bool = True) -> Message | str:
    style = "full" * is_exact + "%" * (unit == Unit.SHARE)
    if unit == Unit.MONTHS and not is_exact:
        value = round(value, _MONTH_DECIMALS)
    number = format_value(value + 0.0, style)
    return unit.describe_quantity(number, is_singular=number == "1")


def _describe_bounds(condition: FeatureCondition) -> Message | str:
    """Return the range of a numeric `condition`, such as "over 3 kWh a day"."""
    lower, upper, unit = condition.lower_bound, condition.upper_bound, condition.feature.wording.unit
    if lower is not None and upper is not None:
        return Message(
            "mined-rule.between",
            "between {lower} and {upper}",
            lower=_describe_number(lower, unit),
            upper=_describe_number(upper, unit),
        )
    if lower is not None:
        if unit == Unit.COUNT:
            return Message(
                "mined-rule.at-least", "at least {bound}", bound=_describe_number(math.floor(lower) + 1, unit)
            )
        return Message("mined-rule.over", "over {bound}", bound=_describe_number(lower, unit))
    assert upper is not None
    if condition.is_upper_bound_exclusive:
        return Message("mined-rule.under", "under {bound}", bound=_describe_number(upper, unit))
    if upper == 0 and (unit == Unit.COUNT or condition.feature.name.startswith("share_")):
        return _describe_number(0, unit)
    return Message("mined-rule.at-most", "at most {bound}", bound=_describe_number(upper, unit))


def _describe_values(is_listed: bool, values: Sequence[str | bool]) -> Message | str:
    """Return the alternatives in `values`, or their complement unless `is_listed`."""
    if len(values) > _MAX_TITLE_VALUE_COUNT:
        if is_listed:
            return Message(
                "mined-rule.one-of-many", "one of the {count} that this rule lists", count=len(values)
            )
        return Message(
            "mined-rule.none-of-many", "none of the {count} that this rule lists", count=len(values)
        )
    *others, last = (escape_user_text(str(value)) for value in values)
    choices = (
        Message("mined-rule.alternatives", "{others} or {last}", others=others, last=last) if others else last
    )
    return choices if is_listed else Message("mined-rule.not-values", "other than {values}", values=choices)


def _get_required_truth(condition: FeatureCondition) -> bool | None:
    """Return the value that `condition` requires of a yes/no feature, or None."""
    if condition.feature.data_type != DataType.YES_NO or not condition.membership:
        return None
    is_listed, values = condition.membership
    return is_listed == (True in values)


def _describe_truth(condition: FeatureCondition, is_true: bool) -> Message:
    wording = condition.feature.wording
    if wording.negation:
        return wording.get_clause() if is_true else wording.negation
    if is_true:
        return Message("mined-rule.flag-set", "it is marked as {label}", label=wording.label)
    return Message("mined-rule.flag-unset", "it is not marked as {label}", label=wording.label)


def _describe_presence(condition: FeatureCondition) -> Message:
    """Return the clause for a `condition` that tests only whether the value is missing."""
    feature = condition.feature
    label, event = feature.wording.label, feature.wording.event
    if not condition.is_missing:
        if event:
            return Message("mined-rule.event-known", "there has been at least one {event}", event=event)
        return Message("mined-rule.value-known", "its {label} is known", label=label)
    if feature.wording.absence:
        return feature.wording.absence
    return Message("mined-rule.value-missing", "its records do not give its {label}", label=label)


def build_rule_name(condition: FeatureCondition) -> str:
    """Return the text from which to name a rule whose main condition is `condition`."""
    name, rule_names = condition.feature.name, condition.feature.wording.rule_names
    if condition.uses_lookup:
        return f"risky_{name}" if condition.is_ascending else f"low_risk_{name}"
    if condition.is_bounded:
        high_name, low_name = rule_names or (f"high_{name}", f"low_{name}")
        return high_name if condition.is_ascending else low_name
    if (is_true := _get_required_truth(condition)) is not None:
        true_name, false_name = rule_names or (f"is_{name}", f"not_{name}")
        return true_name if is_true else false_name
    if condition.membership:
        is_listed, values = condition.membership
        if len(values) > 1:
            return f"listed_{name}" if is_listed else f"other_{name}"
        value = str(values[0])[:_MAX_NAME_VALUE_LENGTH]
        return f"{name}_{value}" if is_listed else f"{name}_not_{value}"
    if name.startswith("months_since_"):
        name = name.removeprefix("months_since_").removeprefix("first_")
    return f"no_{name}" if condition.is_missing else f"has_{name}"


class RuleProse:
    """Writes the titles and `because` templates of the rules in one mining result."""

    def __init__(self, result: MiningResult, lets: LetTable) -> None:
        training, holdout = result.training_counts, result.holdout_counts
        self._loss_rate = (training.hit_count + holdout.hit_count) / (
            training.covered_count + holdout.covered_count
        )
        self._usual_values = result.usual_values
        self._lets = lets

    def _describe_group(self, condition: FeatureCondition) -> Message:
        """Return how the loss rate of every group that passes `condition` compares with the overall rate."""
        lower, upper, label = condition.lower_bound, condition.upper_bound, condition.feature.wording.label
        if lower is not None and lower >= self._loss_rate:
            return Message(
                "mined-rule.group-above",
                "its {label} is one where past visits found more losses than usual",
                label=label,
            )
        if upper is not None and upper < self._loss_rate:
            return Message(
                "mined-rule.group-below",
                "its {label} is one where past visits found fewer losses than usual",
                label=label,
            )
        if condition.is_ascending:
            return Message(
                "mined-rule.group-not-lowest",
                "its {label} is not among those with the fewest past losses",
                label=label,
            )
        return Message(
            "mined-rule.group-not-highest",
            "its {label} is not among those with the most past losses",
            label=label,
        )

    def _describe_finding(self, condition: FeatureCondition) -> Message:
        """Return a clause that is true of every customer who satisfies `condition`."""
        wording = condition.feature.wording
        if condition.uses_lookup:
            return self._describe_group(condition)
        if condition.is_bounded:
            return wording.describe_value(_describe_bounds(condition))
        if (is_true := _get_required_truth(condition)) is not None:
            return _describe_truth(condition, is_true)
        if condition.membership:
            return wording.describe_value(_describe_values(*condition.membership))
        return _describe_presence(condition)

    def format_title(self, conditions: Sequence[FeatureCondition]) -> str:
        """Return the title of the rule with `conditions`."""
        *others, title = map(self._describe_finding, conditions)
        if others:
            title = Message("mined-rule.conjunction", "{others}, and {last}", others=others, last=title)
        return capitalize_initial(title)

    def _describe_placeholder(self, condition: FeatureCondition) -> Message | str:
        feature = condition.feature
        name = self._lets.define_feature(feature)
        unit = feature.wording.unit
        format_spec = {Unit.SHARE: ":%", Unit.MONTHS: f":{_MONTH_DECIMALS}"}.get(unit, "")
        return unit.describe_quantity("{" + name + format_spec + "}")

    def _describe_lookup(self, condition: FeatureCondition) -> Message:
        key, rate = self._lets.define_display_text(condition), self._lets.define_operand(condition)
        return Message(
            "mined-rule.lookup",
            "{clause}. Past visits put the loss rate of that group at about {rate}, "
            "against {loss_rate} overall. "
            "That is a figure for the group, not a finding about this customer.",
            clause=condition.feature.wording.describe_value("{" + key + "}"),
            rate="{" + rate + ":%}",
            loss_rate=format_value(self._loss_rate, "%"),
        )

    def _describe_main_figure(self, condition: FeatureCondition, points: float) -> Iterator[Message]:
        """Yield the customer's figure beside the usual one, and the range that counts if that is unclear."""
        wording = condition.feature.wording
        clause = wording.describe_value(self._describe_placeholder(condition))
        median = None if wording.unit == Unit.CODE else self._usual_values.get(condition.feature.name)
        if median is None or math.isnan(median):
            median = None
            yield Message("mined-rule.statement", "{clause}.", clause=clause)
        else:
            usual = _describe_number(median, wording.unit, is_exact=False)
            if wording.event:
                yield Message(
                    "mined-rule.usual-since-event",
                    "{clause}; {usual} is usual among those inspected that had one.",
                    clause=clause,
                    usual=usual,
                )
            else:
                yield Message(
                    "mined-rule.usual",
                    "{clause}; {usual} is usual among those inspected.",
                    clause=clause,
                    usual=usual,
                )
        if condition.is_bounded and (median is None or condition.is_within_bounds(median)):
            bounds = _describe_bounds(condition)
            if points > 0:
                yield Message(
                    "mined-rule.counts-for",
                    "any figure that is {bounds} counts towards a visit.",
                    bounds=bounds,
                )
            else:
                yield Message(
                    "mined-rule.counts-against",
                    "any figure that is {bounds} counts against a visit.",
                    bounds=bounds,
                )

    def _describe_condition(self, condition: FeatureCondition) -> Message:
        """Return the customer's value for `condition`. The title has the range that counts."""
        feature = condition.feature
        if condition.uses_lookup:
            key = self._lets.define_display_text(condition)
            clause = feature.wording.describe_value("{" + key + "}")
        elif condition.is_missing or feature.data_type == DataType.YES_NO:
            clause = self._describe_finding(condition)
        else:
            clause = feature.wording.describe_value(self._describe_placeholder(condition))
        return Message("mined-rule.condition", "{clause}.", clause=clause)

    def format_reason(self, conditions: Sequence[FeatureCondition], points: float) -> str:
        """Return the `because` template of the rule with `conditions` and `points`."""
        main, *others = conditions
        if main.feature.data_type == DataType.NUMBER and not main.is_missing:
            sentences = list(self._describe_main_figure(main, points))
        else:
            sentences = [self._describe_lookup(main) if main.uses_lookup else self._describe_condition(main)]
        sentences += [
            Message("mined-rule.also", "also, {sentence}", sentence=self._describe_condition(condition))
            for condition in others
        ]
        return " ".join(map(capitalize_initial, sentences))
