"""The presentation of changed suspects that the terminal and the workbook share."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from midas_es.common.messages import Message, MessageSequence
from midas_es.results.comparison import RunComparison

DROP_CAUSE_LABELS = {
    "loss_found": Message("drop-cause.loss-found", "after a visit found a loss"),
    "found_clean": Message("drop-cause.found-clean", "after a clean visit"),
    "absent": Message("drop-cause.absent", "no longer among the customers"),
    "undecided": Message("drop-cause.undecided", "now undecided"),
    "lower_score": Message("drop-cause.lower-score", "with a lower score"),
    "verdict_rule": Message("drop-cause.verdict-rule", "cleared by a verdict rule"),
}


def describe_drop(change: Mapping[Hashable, Any]) -> Message | str:
    """Return why the customer of `change`, a row of `RunComparison.changes`, is no longer a suspect."""
    match change["drop_cause"]:
        case "loss_found":
            date = change["visit_date"].date()
            return Message("drop.loss-found", "The visit of {date} found a loss.", date=date)
        case "found_clean":
            date = change["visit_date"].date()
            return Message("drop.found-clean", "The visit of {date} found all in order.", date=date)
        case "absent":
            return Message("drop.absent", "The customer is not among those analysed.")
    reason = Message("drop.current-reason", "{reason}", reason=change["reason"])
    if not change["ceased_rules"]:
        return reason
    ceased_rules = Message(
        "drop.ceased-rules", "No longer firing: {rules}.", rules=change["ceased_rules"].split()
    )
    return MessageSequence(ceased_rules, reason)


def build_change_table(comparison: RunComparison) -> pd.DataFrame:
    """Return the new suspects of `comparison`, then the dropped ones, each with its reason."""
    dropped = comparison.select_changes("dropped")
    drop_reasons = [str(describe_drop(change)) for change in dropped.to_dict("records")]
    table = pd.concat([comparison.select_changes("new"), dropped.assign(reason=drop_reasons)])
    return table[["customer_id", "change", "drop_cause", "previous_score", "score", "reason"]]
