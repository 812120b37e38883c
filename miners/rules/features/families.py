"""Families of candidate features that apply to any event, quantity or ratio."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from midas_es.common.messages import Message
from midas_es.miners.rules.features.wording import (
    DERIVED,
    PLAIN,
    TECHNICAL,
    UNBOUND_VALUE,
    FeatureSpec,
    Topic,
    Unit,
    Wording,
    escape_user_text,
)

MAIN_SERVICE = "electricity"
WINDOWS_BY_SUFFIX = {
    "": "",
    "_last_year": ", last 12 months",
    "_last_3_years": ", last 36 months",
    "_earlier": ", before last 36 months",
}


@dataclass(frozen=True)
class BillEvent:
    """The bills of `service` that satisfy `condition`.

    Attributes:
        name: Singular, for feature and rule names.
        qualifier: A phrase that can follow both "bill" and "bills".
        label: A singular noun phrase, if not "bill `qualifier`".
    """

    name: str
    condition: str
    qualifier: Message
    topic: Topic
    inspection: Message | None = None
    label: Message | None = None
    service: str = MAIN_SERVICE
    has_recency: bool = True
    plainness: float = PLAIN


def get_bill_table(service: str) -> str:
    """Return the name in the rule language of the bills of `service`."""
    return "bills" if service == MAIN_SERVICE else f"{service} bills"


def describe_service(service: str) -> Message | str:
    """Return the name of `service` in prose."""
    return {
        "gas": Message("feature.gas", "gas"),
        "water": Message("feature.water", "water"),
    }.get(service, escape_user_text(service))


def describe_bills(service: str) -> tuple[Message, Message]:
    """Return the singular and the plural noun for the bills of `service`."""
    if service == MAIN_SERVICE:
        return Message("feature.bill", "bill"), Message("feature.bills", "bills")
    service_label = describe_service(service)
    return (
        Message("feature.service-bill", "{service} bill", service=service_label),
        Message("feature.service-bills", "{service} bills", service=service_label),
    )


def describe_window(label: Message, suffix: str) -> Message:
    """Return `label`, restricted to the window that `suffix` names in `WINDOWS_BY_SUFFIX`."""
    return {
        "": label,
        "_last_year": Message("feature.in-last-year", "{label} in the last year", label=label),
        "_last_3_years": Message("feature.in-last-3-years", "{label} in the last 3 years", label=label),
        "_earlier": Message("feature.before-last-3-years", "{label} before the last 3 years", label=label),
    }[suffix]


def build_count_wording(items: Message, topic: Topic, name: str) -> Wording:
    """Return the wording of the number of `items`. `name` is their plural in rule names."""
    return Wording(
        Message("feature.count-label", "number of {items}", items=items),
        topic,
        Unit.COUNT,
        Message("feature.count-clause", "the number of {items} is {value}", items=items, value=UNBOUND_VALUE),
        rule_names=(f"many_{name}", f"few_{name}"),
    )


def build_impersonal_wording(label: Message, topic: Topic, unit: Unit) -> Wording:
    """Return the wording of a `label` that reads better after "the" than after "its"."""
    clause = Message("feature.impersonal-clause", "the {label} is {value}", label=label, value=UNBOUND_VALUE)
    return Wording(label, topic, unit, clause)


def build_ratio_wording(numerator: Message, denominator: Message, topic: Topic) -> Wording:
    """Return the wording of `numerator` as a percentage of `denominator`."""
    terms = {"numerator": numerator, "denominator": denominator}
    return Wording(
        Message("feature.ratio-label", "{numerator} as a share of its {denominator}", **terms),
        topic,
        Unit.SHARE,
        Message(
            "feature.ratio-clause",
            "its {numerator} is {value} of its {denominator}",
            **terms,
            value=UNBOUND_VALUE,
        ),
    )


def build_recency_wording(event: Message, topic: Topic, name: str, is_first: bool = False) -> Wording:
    """Return the wording of the months since the last `event`, or the first. `name` is for rule names."""
    if is_first:
        occurrence = Message("feature.first-event", "first {event}", event=event)
        rule_names = f"old_first_{name}", f"recent_first_{name}"
    else:
        occurrence = Message("feature.last-event", "last {event}", event=event)
        rule_names = f"long_since_{name}", f"recent_{name}"
    absence = Message("feature.event-absence", "there has never been any {event} in its records", event=event)
    wording = build_elapsed_wording(occurrence, topic, name)
    return replace(wording, event=event, absence=absence, rule_names=rule_names)


def build_elapsed_wording(occurrence: Message, topic: Topic, name: str) -> Wording:
    """Return the wording of the months since `occurrence`. `name` is for rule names."""
    return Wording(
        Message("feature.elapsed-label", "time since its {occurrence}", occurrence=occurrence),
        topic,
        Unit.MONTHS,
        Message(
            "feature.elapsed-clause",
            "its {occurrence} was {value} ago",
            occurrence=occurrence,
            value=UNBOUND_VALUE,
        ),
        absence=Message("feature.elapsed-absence", "its records give no {occurrence}", occurrence=occurrence),
        rule_names=(f"long_since_{name}", f"recent_{name}"),
    )


def generate_event_features(event: BillEvent) -> Iterator[FeatureSpec]:
    """Yield the frequency and the recency of `event`."""
    name, rows = event.name, f"{get_bill_table(event.service)} where {event.condition}"
    bill, bills = describe_bills(event.service)
    items = Message("feature.qualified-bills", "{bills} {qualifier}", bills=bills, qualifier=event.qualifier)
    label = event.label or Message(
        "feature.qualified-bill", "{bill} {qualifier}", bill=bill, qualifier=event.qualifier
    )

    def build_spec(feature_name: str, source: str, wording: Wording, plainness: float) -> FeatureSpec:
        wording = replace(wording, inspection=event.inspection)
        return FeatureSpec(feature_name, source, wording, min(plainness, event.plainness))

    def build_share_spec(suffix: str) -> FeatureSpec:
        wording = Wording(
            describe_window(Message("feature.share-label", "share of {items}", items=items), suffix),
            event.topic,
            Unit.SHARE,
            Message(
                "feature.share-clause",
                "{items} make up {value} of its {bills}",
                items=items,
                bills=describe_window(bills, suffix),
                value=UNBOUND_VALUE,
            ),
            rule_names=(f"frequent_{name}{suffix}", f"rare_{name}{suffix}"),
        )
        source = f"share({rows}{WINDOWS_BY_SUFFIX[suffix]})"
        return build_spec(f"share_{name}{suffix}", source, wording, DERIVED if suffix else PLAIN)

    yield build_share_spec("")
    count_wording = replace(
        build_count_wording(items, event.topic, name), rule_names=(f"high_{name}_count", f"low_{name}_count")
    )
    yield build_spec(f"count_{name}", f"count({rows})", count_wording, PLAIN)
    if event.has_recency:
        last_wording = build_recency_wording(label, event.topic, name)
        first_wording = build_recency_wording(label, event.topic, name, is_first=True)
        yield build_spec(f"months_since_{name}", f"months since latest({rows})", last_wording, PLAIN)
        yield build_spec(
            f"months_since_first_{name}", f"months since earliest({rows})", first_wording, DERIVED
        )
        yield build_share_spec("_last_3_years")


def generate_aggregate_features(
    name: str, value: str, wording: Wording, suffixes: tuple[str, ...] = ("",), plainness: float = PLAIN
) -> Iterator[FeatureSpec]:
    """Yield the mean, extremes and standard deviation of the expression `value`, which `wording` words.

    `suffixes` are keys of `WINDOWS_BY_SUFFIX`.
    """
    label = wording.label
    min_label = Message("feature.min", "lowest {label}", label=label)
    max_label = Message("feature.max", "highest {label}", label=label)
    if wording.unit in (Unit.DAYS, Unit.MONTHS):
        min_label = Message("feature.min-duration", "shortest {label}", label=label)
        max_label = Message("feature.max-duration", "longest {label}", label=label)
    aggregates = (
        ("mean", "average", Message("feature.mean", "average {label}", label=label), PLAIN),
        ("min", "lowest", min_label, PLAIN),
        ("max", "highest", max_label, PLAIN),
        ("std", "spread", Message("feature.std", "typical swing in {label}", label=label), TECHNICAL),
    )
    for suffix in suffixes:
        for function, prefix, aggregate_label, aggregate_plainness in aggregates:
            yield FeatureSpec(
                f"{prefix}_{name}{suffix}",
                f"{function}({value}{WINDOWS_BY_SUFFIX[suffix]})",
                replace(wording, label=describe_window(aggregate_label, suffix)),
                min(plainness, aggregate_plainness, DERIVED if suffix == "_earlier" else PLAIN),
            )


def generate_before_after_features(name: str, event: Message, day: str) -> Iterator[FeatureSpec]:
    """Yield the use before the last `event`, whose date is the expression `day`, and its change since."""
    before, after = f"mean(daily_kwh, last 24 months before {day})", f"mean(daily_kwh, since {day})"
    before_label = Message(
        "feature.use-before-event", "use in the 2 years before the last {event}", event=event
    )
    yield FeatureSpec(
        f"use_before_{name}", before, Wording(before_label, Topic.LEVEL, Unit.KWH_A_DAY), DERIVED
    )
    ratio_wording = build_ratio_wording(
        Message("feature.use-since-event", "daily use since the last {event}", event=event),
        Message("feature.use-before-that", "use before that"),
        Topic.METER,
    )
    yield FeatureSpec(f"use_after_{name}", f"{after} / {before}", ratio_wording)
