"""Notices about rules that fire implausibly often."""

from collections.abc import Mapping

from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.engine.explanation.roles import is_starting_rule
from midas_es.engine.knowledge_base import KnowledgeBase

_MIN_STRONG_RULE_POINTS = 20
_MAX_FIRING_SHARE = 0.25  # of the customers
_MIN_FIRING_COUNT_LIMIT = 40  # so many firings are plausible in a region of any size


def _describe_firing_rate(rule_name: str, share: float, sample_size: int | None) -> Message:
    if sample_size is None:
        rate = Message(
            "notice.firing-rate",
            "`{rule}` fired on {share:.0%} of the customers.",
            rule=rule_name,
            share=share,
        )
    else:
        rate = PluralMessage(
            "notice.sample-firing-rate",
            "`{rule}` fired on {share:.0%} of a sample of {count:,} customer.",
            "`{rule}` fired on {share:.0%} of a sample of {count:,} customers.",
            count=sample_size,
            rule=rule_name,
            share=share,
        )
    advice = Message(
        "notice.firing-rate-advice",
        "That is more likely a quirk of the export, such as a unit, or of the rule than a loss. "
        "Check it before sending anyone.",
    )
    return MessageSequence(rate, advice)


def build_firing_rate_notices(
    knowledge_base: KnowledgeBase,
    firing_counts: Mapping[str, int],
    customer_count: int,
    *,
    is_sample: bool = False,
) -> tuple[Message, ...]:
    """Return a notice for each strong rule that fires on more of `customer_count` than losses explain."""
    return tuple(
        _describe_firing_rate(name, count / customer_count, customer_count if is_sample else None)
        for name, count in sorted(firing_counts.items())
        if knowledge_base.rules[name].points >= _MIN_STRONG_RULE_POINTS
        and not is_starting_rule(knowledge_base.rules[name])
        and not knowledge_base.rules[name].ramp  # most of its firings give few points
        and count > max(customer_count * _MAX_FIRING_SHARE, _MIN_FIRING_COUNT_LIMIT)
    )
