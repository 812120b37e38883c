"""Names the other supplies behind the `among others` aggregates of a condition."""

from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.language import nodes

MAX_NAMED_MEMBER_COUNT = 3


def _describe_members(scope: nodes.GroupScope, ids: list[str], total_count: int) -> Message:
    members: list[str] | Message = ids
    if total_count > len(ids):
        members = PluralMessage(
            "others.truncated-list",
            "{ids} and {count:,} more",
            "{ids} and {count:,} more",
            count=total_count - len(ids),
            ids=ids,
        )
    if isinstance(scope, nodes.OthersWithin):
        return PluralMessage(
            "others.within-distance",
            "Other supply within {distance:g} m: {members}.",
            "Other supplies within {distance:g} m: {members}.",
            count=total_count,
            distance=scope.distance.value,
            members=members,
        )
    return PluralMessage(
        "others.with-same-column",
        "Other supply with the same {column}: {members}.",
        "Other supplies with the same {column}: {members}.",
        count=total_count,
        column=nodes.list_scope_columns(scope)[0].name,
        members=members,
    )


def describe_other_members(
    evaluator: Evaluator, condition: nodes.Expression, subject_index: int
) -> Message | None:
    """Return sentences that name the members behind `condition` for the subject at `subject_index`, or None.

    They are the members for which an aggregate's condition is true, or whose number went into it.
    """
    if not evaluator.member_finders:
        return None
    sentences: dict[Message, None] = {}
    for root in evaluator.rule_set.expand_lets(condition):
        for node in root.walk_tree():
            if isinstance(node, nodes.GroupAggregate) and node in evaluator.member_finders:
                ids, total_count = evaluator.member_finders[node](subject_index, MAX_NAMED_MEMBER_COUNT)
                if ids:
                    sentences[_describe_members(node.scope, ids, total_count)] = None
    return MessageSequence(*sentences) if sentences else None
