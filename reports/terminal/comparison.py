"""Prints the new and the dropped suspects."""

import pandas as pd
from rich.console import Console

from midas_es.common.messages import Message, PluralMessage
from midas_es.reports.comparison_view import DROP_CAUSE_LABELS, describe_drop
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph
from midas_es.results.comparison import RunComparison

_CUSTOMER_HEADER, _SCORE_HEADER = Message("changes.customer", "Customer"), Message("changes.score", "Score")


def _print_new_suspects(console: Console, new: pd.DataFrame, top: int) -> None:
    print_heading(
        console,
        Message("changes.new", "New")
        if len(new) <= top
        else Message("changes.first-new", "New: the first {top:,} of {total:,}", top=top, total=len(new)),
    )
    rows = [
        (row["customer_id"], f"{row['score']:g}", row["rules"].partition(" ")[0])
        for row in new.head(top).to_dict("records")
    ]
    headers = [_CUSTOMER_HEADER, _SCORE_HEADER, Message("run-summary.top-rule", "Weightiest rule")]
    console.print(build_table(headers, rows, right_aligned=[_SCORE_HEADER]))


def _print_dropped_suspects(console: Console, dropped: pd.DataFrame, top: int) -> None:
    """Print the first `top` of `dropped`. Those that no visit explains come first."""
    print_heading(
        console,
        Message("changes.dropped", "Dropped")
        if len(dropped) <= top
        else Message(
            "changes.first-dropped", "Dropped: the first {top:,} of {total:,}", top=top, total=len(dropped)
        ),
    )
    listed = dropped.sort_values("visit_date", key=pd.Series.notna, kind="stable").head(top)
    previous_header = Message("changes.previous-score", "Was")
    rows = [
        (
            row["customer_id"],
            f"{row['previous_score']:g}",
            "" if pd.isna(row["score"]) else f"{row['score']:g}",
            describe_drop(row),
        )
        for row in listed.to_dict("records")
    ]
    headers = [_CUSTOMER_HEADER, previous_header, _SCORE_HEADER, Message("changes.reason", "Why")]
    console.print(build_table(headers, rows, right_aligned=[previous_header, _SCORE_HEADER]))


def print_comparison(console: Console, comparison: RunComparison, top: int) -> None:
    """Print the counts of `comparison`, and its first `top` new and dropped suspects."""
    if comparison.baseline_rules:
        heading = Message("changes.against-rules", "Changes against {rules}", rules=comparison.baseline_rules)
    elif comparison.baseline_date:
        heading = Message(
            "changes.since-run", "Changes since the run of {date}", date=comparison.baseline_date
        )
    else:
        console.print()
        print_paragraph(
            console,
            Message(
                "changes.first-run", "The history has no run on an earlier day, so every suspect is new."
            ),
        )
        return
    new, dropped = comparison.select_changes("new"), comparison.select_changes("dropped")
    print_heading(console, heading)
    counts = Message(
        "changes.counts",
        "Suspects: {new:,} new, {persisting:,} persisting, {dropped:,} dropped.",
        new=len(new),
        persisting=len(comparison.select_changes("persisting")),
        dropped=len(dropped),
    )
    print_paragraph(console, counts)
    if len(dropped):
        cause_counts = dropped["drop_cause"].value_counts()
        causes = [
            f"{cause_counts[cause]:,} {label}"
            for cause, label in DROP_CAUSE_LABELS.items()
            if cause_counts[cause]
        ]
        print_paragraph(
            console, Message("changes.drop-causes", "Dropped: {causes}.", causes="; ".join(causes))
        )
    if comparison.have_rules_changed:
        print_paragraph(
            console,
            Message(
                "changes.rules-changed", "The rules have changed since then, which may explain some of these."
            ),
            style="yellow",
        )
    if top and len(new):
        _print_new_suspects(console, new, top)
    if top and len(dropped):
        _print_dropped_suspects(console, dropped, top)
    if top and (unlisted_count := max(len(new) - top, 0) + max(len(dropped) - top, 0)):
        print_paragraph(
            console,
            PluralMessage(
                "changes.unlisted",
                "{count:,} more change is in the sheet Changes of --out FILE.xlsx.",
                "{count:,} more changes are in the sheet Changes of --out FILE.xlsx.",
                count=unlisted_count,
            ),
        )
