"""Prints a back-test's tables by suspect threshold, zone and tariff."""

import pandas as pd
from rich.console import Console

from midas_es.common.messages import Message, PluralMessage
from midas_es.miners.backtest.operating_points import MIN_RELIABLE_VISIT_COUNT, add_group_rates
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph
from midas_es.results.backtest import BacktestResult

_MAX_GROUP_ROW_COUNT = 12
_GROUP_LABELS = {
    "zone": (Message("operating-points.by-zone", "By zone"), Message("operating-points.zone", "Zone")),
    "tariff": (
        Message("operating-points.by-tariff", "By tariff"),
        Message("operating-points.tariff", "Tariff"),
    ),
}
_HIT_RATE_HEADER = Message("operating-points.hit-rate", "Hit rate")
_CURRENT_LABEL = Message("operating-points.current", "<- now")


def _format_rate(rate: float, has_few_visits: bool) -> str:
    """Format `rate` with a marker if it `has_few_visits`. A rate of no visits is a dash."""
    return "-" if pd.isna(rate) else f"{'*' * bool(has_few_visits)}{rate:.1%}"


def _print_thresholds(console: Console, table: pd.DataFrame) -> None:
    print_heading(console, Message("operating-points.thresholds", "Choosing the threshold"))
    if table["current"].any():
        caption = Message(
            "operating-points.verdict-caption",
            "The suspects among these inspections, for each value of `suspect_from`.",
        )
    else:
        caption = Message(
            "operating-points.score-caption",
            "The inspections whose score reaches each threshold, whatever their verdict. "
            "The rules do not define `suspect_from` as a plain number.",
        )
    print_paragraph(console, caption)
    headers = (
        Message("operating-points.threshold", "Threshold"),
        Message("operating-points.visits", "Visits"),
        Message("operating-points.hits", "Hits"),
        _HIT_RATE_HEADER,
        Message("operating-points.share-of-losses", "Losses found"),
    )
    rows = [
        (
            f"{row['threshold']:g}",
            f"{row['visits']:,}",
            f"{row['hits']:,}",
            _format_rate(row["hit_rate"], row["few_visits"]),
            f"{row['share_of_losses']:.1%}",
            _CURRENT_LABEL if row["current"] else "",
        )
        for row in table.to_dict("records")
    ]
    console.print(build_table((*headers, ""), rows, right_aligned=headers))


def _merge_smallest_groups(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its last rows summed into one, so that it has `_MAX_GROUP_ROW_COUNT` at most."""
    if len(table) <= _MAX_GROUP_ROW_COUNT:
        return table
    listed_groups, other_groups = table[: _MAX_GROUP_ROW_COUNT - 1], table[_MAX_GROUP_ROW_COUNT - 1 :]
    label = PluralMessage(
        "operating-points.other-groups",
        "{count:,} other (see --out)",
        "{count:,} others (see --out)",
        count=len(other_groups),
    )
    counts = other_groups[["inspections", "suspects", "hits"]].sum().to_frame().T
    return pd.concat([listed_groups, add_group_rates(counts).assign(group=str(label))])


def _print_groups(console: Console, column: str, table: pd.DataFrame) -> None:
    heading, group_header = _GROUP_LABELS[column]
    print_heading(console, heading)
    headers = (
        Message("operating-points.inspections", "Inspections"),
        Message("operating-points.suspects", "Suspects"),
        Message("operating-points.flag-rate", "Flag rate"),
        _HIT_RATE_HEADER,
    )
    rows = [
        (
            Message("operating-points.missing-group", "(not recorded)")
            if pd.isna(row["group"])
            else row["group"],
            f"{row['inspections']:,}",
            f"{row['suspects']:,}",
            _format_rate(row["flag_rate"], row["few_inspections"]),
            _format_rate(row["hit_rate"], row["few_suspects"]),
        )
        for row in table.to_dict("records")
    ]
    console.print(build_table((group_header, *headers), rows, right_aligned=headers))


def print_operating_points(console: Console, backtest: BacktestResult) -> None:
    """Print the rates of `backtest` by threshold and by group, with a note on those of few visits."""
    _print_thresholds(console, backtest.thresholds)
    for column, table in backtest.groups.items():
        _print_groups(console, column, _merge_smallest_groups(table))
    console.print()
    print_paragraph(
        console,
        Message(
            "operating-points.few-visits",
            "A rate with * rests on fewer than {count} visits, and may be far from the true one.",
            count=MIN_RELIABLE_VISIT_COUNT,
        ),
    )
