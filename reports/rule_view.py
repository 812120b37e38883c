"""The presentation of a rule's title and points that all reports share."""

from midas_es.common.formatting import format_identifier, format_signed_number
from midas_es.common.messages import Message
from midas_es.engine.explanation.roles import POINTS_DECIMALS, has_rate_title
from midas_es.engine.language.nodes import Rule

STARTING_POINT_LABEL = Message("rule.starting-point", "Starting point")


def format_plain_points(points: float) -> str:
    """Format `points` with an ASCII sign."""
    return format_signed_number(round(points, POINTS_DECIMALS) + 0.0)


def format_points(points: float) -> str:
    """Format `points` with a plus or a typographic minus sign."""
    return format_plain_points(points).replace("-", "−")


def format_score(score: float) -> str:
    """Format `score` like `format_points`, without a plus sign."""
    return format_points(score).removeprefix("+")


def describe_full_points(rule: Rule, points_text: str) -> Message | str:
    """Return `points_text`, the full amount of `rule`, marked as a maximum if `rule` is graded."""
    return Message("rule.graded-points", "up to {points}", points=points_text) if rule.ramp else points_text


def get_finding_title(rule: Rule) -> str:
    """Return the title of `rule`, or nothing if it states a rate, which would rival a customer's own."""
    return "" if has_rate_title(rule) else rule.title


def get_rule_title(rule: Rule) -> str:
    """Return the finding that the title of `rule` states, or else its name as a phrase."""
    return get_finding_title(rule) or format_identifier(rule.name).capitalize()
