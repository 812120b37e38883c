"""Groups a customer's points by topic, and decides how much of each rule a page shows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from midas_es.common.messages import Message, PluralMessage
from midas_es.engine.explanation.roles import POINTS_DECIMALS, format_topic
from midas_es.engine.explanation.trace import RuleFiring, Trace
from midas_es.reports.rule_view import get_rule_title

_MAX_MAIN_COUNT_FOR, _MAX_MAIN_COUNT_AGAINST = 6, 3
_MAX_UNNAMED_SHARE = 0.2  # of a suspect's score, for and against separately


def sum_firing_points(firings: Iterable[RuleFiring]) -> float:
    """Return the sum of the points of `firings`, without floating-point error."""
    return round(sum(firing.points for firing in firings), POINTS_DECIMALS) + 0.0


@dataclass(frozen=True)
class TopicBreakdown:
    """The firings of one topic, each group with the rules for a loss first, strongest first."""

    heading: str
    main_firings: Sequence[RuleFiring]  # shown with their sentences
    named_firings: Sequence[RuleFiring]  # shown by title
    unnamed_firings: Sequence[RuleFiring]  # shown as a count

    @property
    def minor_firings(self) -> list[RuleFiring]:
        """The firings whose sentences are not shown."""
        return [*self.named_firings, *self.unnamed_firings]

    @property
    def points(self) -> float:
        """The sum of the points of the topic."""
        return sum_firing_points([*self.main_firings, *self.minor_firings])

    def iter_minor_items(self) -> Iterator[tuple[float, Message | str]]:
        """Yield the points and label of each named firing, then of the remainders for and against."""
        for firing in self.named_firings:
            yield firing.points, get_rule_title(firing.rule).rstrip(".")
        firings_for, firings_against = _split_by_sign(self.unnamed_firings)
        if firings_for:
            label = PluralMessage(
                "breakdown.smaller-rules-for",
                "{count:,} smaller rule for a loss",
                "{count:,} smaller rules for a loss",
                count=len(firings_for),
            )
            yield sum_firing_points(firings_for), label
        if firings_against:
            label = PluralMessage(
                "breakdown.smaller-rules-against",
                "{count:,} smaller rule against a loss",
                "{count:,} smaller rules against a loss",
                count=len(firings_against),
            )
            yield sum_firing_points(firings_against), label


@dataclass(frozen=True)
class ScoreBreakdown:
    """The terms that add up to a score."""

    starting_firings: Sequence[RuleFiring]
    topics: Sequence[TopicBreakdown]  # one with a sustaining sign first, then in descending order of points

    @property
    def starting_points(self) -> float:
        """The constant that precedes the topics."""
        return sum_firing_points(self.starting_firings)

    @property
    def has_group_rate(self) -> bool:
        """Whether the sentence of a firing gives the loss rate of a group."""
        return any(
            firing.has_group_rate
            for topic in self.topics
            for firing in (*topic.main_firings, *topic.minor_firings)
        )


def _split_by_sign(firings: Sequence[RuleFiring]) -> tuple[list[RuleFiring], list[RuleFiring]]:
    """Return those of `firings` that add points, and those that subtract points."""
    return (
        [firing for firing in firings if firing.points > 0],
        [firing for firing in firings if firing.points < 0],
    )


def _select_smallest_firings(firings: Sequence[RuleFiring], max_points: float) -> Sequence[RuleFiring]:
    """Return the longest suffix of `firings` whose absolute points add up to at most `max_points`."""
    start = len(firings)
    while start and (max_points := max_points - abs(firings[start - 1].points)) >= 0:
        start -= 1
    return firings[start:]


def _build_topic(
    heading: str, firings: Sequence[RuleFiring], main_names: set[str], unnamed_names: set[str]
) -> TopicBreakdown:
    minor_firings = [firing for firing in firings if firing.rule.name not in main_names]
    remainders = _split_by_sign([firing for firing in minor_firings if firing.rule.name in unnamed_names])
    # A count of one rule is as long as its title.
    counted_names = {firing.rule.name for group in remainders if len(group) > 1 for firing in group}
    return TopicBreakdown(
        heading,
        [firing for firing in firings if firing.rule.name in main_names],
        [firing for firing in minor_firings if firing.rule.name not in counted_names],
        [firing for firing in minor_firings if firing.rule.name in counted_names],
    )


def build_score_breakdown(trace: Trace) -> ScoreBreakdown:
    """Group the firings of `trace` that have points by topic.

    The strongest rules for and against, and the sustaining signs, keep their sentences. A suspect's other
    rules are named until those that remain hold at most a fifth of its score.
    """
    firings = [firing for firing in trace.firings if firing.is_scored and not firing.is_starting]
    firings_for, firings_against = _split_by_sign(firings)
    main_firings = firings
    if len(firings) > _MAX_MAIN_COUNT_FOR + _MAX_MAIN_COUNT_AGAINST:
        main_firings = [
            *trace.sustaining_signs,
            *firings_for[:_MAX_MAIN_COUNT_FOR],
            *firings_against[:_MAX_MAIN_COUNT_AGAINST],
        ]
    max_unnamed_points = trace.score * _MAX_UNNAMED_SHARE if trace.verdict == "suspect" else float("inf")
    main_names = {firing.rule.name for firing in main_firings}
    unnamed_names = {
        firing.rule.name
        for group in (firings_for, firings_against)
        for firing in _select_smallest_firings(group, max_unnamed_points)
    }
    firings_by_heading = defaultdict(list)
    for firing in sorted(firings, key=lambda firing: firing.points < 0):
        firings_by_heading[format_topic(firing.topic)].append(firing)
    topics = [_build_topic(*item, main_names, unnamed_names) for item in firings_by_heading.items()]
    topics.sort(
        key=lambda topic: (not any(firing.sustaining_points for firing in topic.main_firings), -topic.points)
    )
    return ScoreBreakdown([firing for firing in trace.firings if firing.is_starting], topics)
