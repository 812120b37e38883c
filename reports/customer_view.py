"""The presentation of a customer that the terminal and the HTML pages share."""

from collections.abc import Callable
from functools import reduce

from midas_es.common.formatting import format_identifier, format_value
from midas_es.common.messages import Message, MessageSequence, render_messages
from midas_es.engine.explanation.trace import RuleFiring, Trace
from midas_es.engine.language.unparser import unparse_ramp
from midas_es.reports.rule_view import describe_full_points, get_finding_title, get_rule_title
from midas_es.results.customer_detail import CustomerDetail, VisitRecord

SCORE_DISCLAIMER = Message(
    "customer.score-disclaimer", "A score is a reason to visit, never evidence against a person."
)
DEFAULT_INSTRUCTION = Message(
    "customer.default-instruction",
    "The seals and the service cable, whether the meter counts under a known load, "
    "and whether its number and reading match the last bill.",
)
STARTING_POINT_NOTE = Message("customer.starting-point", "It comes before any finding about this customer.")
VERDICT_LABELS = {
    "suspect": Message("verdict.suspect", "suspect"),
    "undecided": Message("verdict.undecided", "undecided"),
    "clear": Message("verdict.clear", "clear"),
}
_ATTRIBUTE_LABELS: dict[str, Callable[[str], Message | str]] = {
    "activity": str,
    "tariff": lambda value: Message("customer.tariff", "tariff {value}", value=value),
    "zone": lambda value: Message("customer.zone", "zone {value}", value=value),
    "contracted_kw": lambda value: Message("customer.contracted-power", "{value} kW", value=value),
    "meter_id": lambda value: Message("customer.meter", "meter {value}", value=value),
    "transformer_id": lambda value: Message("customer.transformer", "transformer {value}", value=value),
}
_MIN_STRONG_SIGN_POINTS = 5
_MIN_STRONG_SIGN_SHARE = 0.1  # of the points for a loss; a scorecard has few rules of 5 points
_MAX_WEAK_INSTRUCTION_COUNT = 4
_MAX_BILL_AGE_DAYS = 185


def format_headline(detail: CustomerDetail) -> str:
    """Format the score, probability and loss kind of `detail` on one line."""
    trace = detail.trace
    labels = [Message("customer.score", "score {score:g}", score=trace.score)]
    if trace.probability is not None:
        labels.append(
            Message(
                "customer.probability",
                "{share} chance of a loss",
                share=format_value(trace.probability, "%"),
            )
        )
    if detail.loss_kind:
        labels.append(
            Message("customer.loss-kind", "possible {kind}", kind=format_identifier(detail.loss_kind))
        )
    return ", ".join(render_messages(labels))


def format_customer_attributes(detail: CustomerDetail) -> str:
    """Format the known attributes and the as-of date of `detail` on one line."""
    labels = [
        build_label(format_value(detail.attributes[name]))
        for name, build_label in _ATTRIBUTE_LABELS.items()
        if name in detail.attributes
    ]
    labels.append(Message("customer.as-of", "as of {date}", date=detail.as_of_date))
    # Windows count back from the last bill, so a rule's "last year" may be long before the as-of date.
    if detail.months and (detail.as_of_date - detail.months[-1].start).days > _MAX_BILL_AGE_DAYS:
        labels.append(
            Message(
                "customer.last-billed",
                "last billed for {month}",
                month=format_value(detail.months[-1].start, "month"),
            )
        )
    return ", ".join(map(str, labels))


def describe_verdicts(firing: RuleFiring, trace: Trace) -> Message:
    """Return a label with the verdicts of `firing`, and whether another rule of `trace` overruled them."""
    verdicts = reduce(
        lambda first, second: Message(
            "customer.two-verdicts", "{first} and {second}", first=first, second=second
        ),
        (VERDICT_LABELS[verdict] for verdict in firing.rule.verdicts),
    )
    if trace.is_overruled(firing):
        return Message("customer.overruled-verdicts", "says {verdicts}, overruled", verdicts=verdicts)
    return Message("customer.rule-verdicts", "says {verdicts}", verdicts=verdicts)


def format_firing_title(firing: RuleFiring) -> str:
    """Return the sentence that precedes the reason of `firing`. A default reason already starts with it."""
    title = get_finding_title(firing.rule)
    sentence = f"{title.rstrip('.')}." if title and firing.rule.because else ""
    return "" if firing.reason.startswith(sentence) else sentence


def list_firing_remarks(
    firing: RuleFiring, trace: Trace, format_points: Callable[[float], str]
) -> list[Message]:
    """Return the ramp, written points and verdicts of `firing` in `trace`, using `format_points`."""
    rule, remarks = firing.rule, []
    if rule.ramp:
        points, ramp = format_points(firing.max_points), unparse_ramp(rule.ramp)
        remarks.append(Message("customer.ramp", "up to {points} {ramp}", points=points, ramp=ramp))
    if firing.max_points != rule.points:
        written_points = describe_full_points(rule, format_points(rule.points))
        remarks.append(Message("customer.fitted-points", "fitted; written {points}", points=written_points))
    if rule.verdicts:
        remarks.append(describe_verdicts(firing, trace))
    return remarks


def describe_sustaining_signs(trace: Trace) -> Message | None:
    """Return a sentence that names the written signs that keep the subject of `trace` a suspect, if any."""
    if not (signs := trace.sustaining_signs):
        return None
    titles = "; ".join(get_rule_title(firing.rule).rstrip(".") for firing in signs)
    return Message(
        "customer.sustaining-signs", "What keeps this customer a suspect: {titles}.", titles=titles
    )


def describe_probability(trace: Trace, has_group_rate: bool) -> Message | None:
    """Return what the probability of `trace` means, set apart from the reasons' rates if `has_group_rate`."""
    if trace.probability is None:
        return None
    meaning = Message(
        "customer.probability-meaning",
        "Among customers like those inspected before, the chance of a loss at this score is {share}.",
        share=format_value(trace.probability, "%"),
    )
    distinction = Message(
        "customer.probability-and-group-rate",
        "That chance counts all the points. A group's rate counts one fact alone, so the two differ.",
    )
    return MessageSequence(meaning, distinction if has_group_rate else None)


def find_main_firing(trace: Trace) -> RuleFiring | None:
    """Return the strongest reason for a loss in `trace`."""
    positive_firings = (firing for firing in trace.firings if firing.points > 0 and not firing.is_starting)
    return next(iter(trace.sustaining_signs or positive_firings), None)


def list_inspection_instructions(trace: Trace) -> list[Message | str]:
    """Return the distinct inspection advice of `trace`, without that of weak rules if there is other.

    A suspect whose strongest reason gives no advice also gets `DEFAULT_INSTRUCTION`.
    """
    firings = [firing for firing in trace.firings if not firing.is_starting]
    positive_points = sum(firing.points for firing in firings if firing.points > 0)
    min_points = min(_MIN_STRONG_SIGN_POINTS, positive_points * _MIN_STRONG_SIGN_SHARE)
    supporting_firings = [firing for firing in firings if firing.points > 0 or not firing.is_scored]
    strong_firings = [
        firing for firing in supporting_firings if firing.points >= min_points or not firing.is_scored
    ]

    def list_advice(selected_firings: list[RuleFiring]) -> list[Message | str]:
        return list(dict.fromkeys(filter(None, (firing.inspection_advice for firing in selected_firings))))

    instructions = list_advice([*trace.sustaining_signs, *strong_firings])
    instructions = instructions or list_advice(supporting_firings)[:_MAX_WEAK_INSTRUCTION_COUNT]
    main_firing = find_main_firing(trace)
    is_covered = main_firing.inspection_advice if main_firing else instructions
    return (
        [*instructions, DEFAULT_INSTRUCTION]
        if trace.verdict == "suspect" and not is_covered
        else instructions
    )


def split_note_by_highlights(visit: VisitRecord) -> list[tuple[str, bool]]:
    """Split the note of `visit` into `(text, is_highlighted)` segments."""
    segments, offset = [], 0
    for span in sorted(visit.highlight_spans, key=lambda span: span.start):
        if span.end > offset:
            start = max(span.start, offset)
            segments += [(visit.note[offset:start], False), (visit.note[start : span.end], True)]
            offset = span.end
    return [segment for segment in [*segments, (visit.note[offset:], False)] if segment[0]]


def format_note_categories(visit: VisitRecord) -> str:
    """Join the distinct categories of the highlighted spans of `visit`."""
    return ", ".join(dict.fromkeys(span.category for span in visit.highlight_spans))
