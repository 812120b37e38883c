"""Prints what `mine` learned."""

from collections.abc import Iterator

from rich.console import Console

from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.miners.rules.models import MiningResult
from midas_es.reports.terminal.console import print_paragraph
from midas_es.results.mining import MiningSummary, PeerMiningSummary, RuleMiningSummary, TermMiningSummary

_MAX_LISTED_NAME_COUNT = 4


def _iter_rule_messages(summary: RuleMiningSummary) -> Iterator[Message]:
    result, metrics = summary.result, summary.holdout_metrics
    if metrics is None:
        yield PluralMessage(
            "mining-summary.no-rules",
            "There was nothing to learn from {count:,} inspection, of which {loss_count:,} "
            "found a loss. {reason}",
            "There was nothing to learn from {count:,} inspections, of which {loss_count:,} "
            "found a loss. {reason}",
            count=summary.inspection_count,
            loss_count=summary.loss_count,
            reason=result.no_rules_reason,
        )
        return
    yield MessageSequence(
        PluralMessage(
            "mining-summary.mined-rules",
            "Mined {count:,} rule by {method} from {inspection_count:,} inspections, of "
            "which {loss_count:,} found a loss.",
            "Mined {count:,} rules by {method} from {inspection_count:,} inspections, of "
            "which {loss_count:,} found a loss.",
            count=result.rule_count,
            method=result.method,
            inspection_count=summary.inspection_count,
            loss_count=summary.loss_count,
        ),
        PluralMessage(
            "mining-summary.refitted-rules",
            "Refitted the points of {count:,} written rule.",
            "Refitted the points of {count:,} written rules.",
            count=len(result.weights or ()),
        ),
    )
    top = metrics.tops[-1]
    yield Message(
        "mining-summary.holdout-metrics",
        "On {inspection_count:,} held-out inspections: AUC {auc:.3f} ({auc_low:.3f} to {auc_high:.3f}); "
        "{hit_rate:.0%} of the top {top_count:,} found a loss, against {base_rate:.0%} of all.",
        inspection_count=metrics.inspections,
        auc=metrics.auc.value,
        auc_low=metrics.auc.low,
        auc_high=metrics.auc.high,
        hit_rate=top.hit_rate.value,
        top_count=top.visits,
        base_rate=metrics.losses / metrics.inspections,
    )
    if changes := summary.suspect_changes:
        yield Message(
            "mining-summary.suspect-changes",
            "Suspects among the {customer_count:,} customers: {before_count:,} by the written rules alone, "
            "{after_count:,} with this file. It keeps {kept_count:,}, adds {added_count:,} "
            "and drops {dropped_count:,}.",
            before_count=changes.kept_count + changes.dropped_count,
            after_count=changes.kept_count + changes.added_count,
            **vars(changes),
        )


def _iter_exclusion_messages(result: MiningResult) -> Iterator[Message]:
    for reason, names in result.excluded_names_by_reason.items():
        yield PluralMessage(
            "mining-summary.excluded-facts",
            "Left out {count:,} fact ({names}). {reason}",
            "Left out {count:,} facts, such as {names}. {reason}",
            count=len(names),
            names=sorted(names, key=len)[:_MAX_LISTED_NAME_COUNT],
            reason=reason,
        )
    if result.dropped_row_count:
        yield PluralMessage(
            "mining-summary.dropped-inspections",
            "Left out {count:,} inspection whose bills give its result away.",
            "Left out {count:,} inspections whose bills give their results away.",
            count=result.dropped_row_count,
        )


def _iter_term_messages(summary: TermMiningSummary) -> Iterator[Message | str]:
    result = summary.result
    if result.terms:
        yield PluralMessage(
            "mining-summary.proposed-terms",
            "Proposed {count:,} term: read it before you use it.",
            "Proposed {count:,} terms: read them before you use them.",
            count=len(result.terms),
        )
    else:
        yield Message(
            "mining-summary.no-terms", "There was nothing to learn. {reason}", reason=result.empty_reason
        )
    if result.model_comparison:
        yield str(result.model_comparison)


def print_mining_summary(console: Console, summary: MiningSummary) -> None:
    """Print `summary` to `console`, a paragraph for each finding."""
    messages: list[Message | str]
    match summary:
        case RuleMiningSummary():
            messages = [*_iter_rule_messages(summary), *_iter_exclusion_messages(summary.result)]
        case TermMiningSummary():
            messages = list(_iter_term_messages(summary))
        case PeerMiningSummary():
            messages = [summary.description]
    for message in messages:
        print_paragraph(console, message)
