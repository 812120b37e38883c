"""Prints continuity limits."""

import math
from collections.abc import Iterator

import pandas as pd

from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import sanitize_text
from midas_es.continuity.limits import LimitsResult
from midas_es.reports.terminal.console import build_table, create_console

MAX_LISTED_SETS = 10
UNOFFICIAL_DISCLAIMER = Message(
    "limit-summary.disclaimer",
    "This follows ANEEL's dynamic method, but is not the regulator's official calculation.",
)


def print_limits(limits: LimitsResult) -> None:
    """Print a summary of `limits`, and the sets that exceed theirs the most."""
    sets, target = limits.table, limits.target
    _print_lines(
        PluralMessage(
            "limit-summary.title",
            "{target} limits for {limit_count:,} of {count:,} set, from those most alike in {attributes}.",
            "{target} limits for {limit_count:,} of {count:,} sets, from those most alike in {attributes}.",
            target=target,
            limit_count=sets["limit"].count(),
            count=len(sets),
            attributes=list(limits.attributes.columns),
        ),
        Message(
            "limit-summary.compliance-counts",
            "Within their limit: {within_count:,}. Over it: {over_count:,}. A limit is percentile"
            " {percentile:g} of a set's look-alikes: a goal to work towards, not a finding of "
            "fault.",
            within_count=sets["complies"].sum(),
            over_count=(~sets["complies"]).sum(),
            percentile=limits.config.percentile,
        ),
        *limits.notes,
    )
    excess = (sets["performance"] - sets["limit"])[~sets["complies"].fillna(True)]
    if len(excess):
        numeric_headers = (
            target,
            Message("limit-summary.limit", "Limit"),
            Message("limit-summary.neighbor-count", "Look-alikes"),
            Message("limit-summary.heterogeneity", "Heterogeneity"),
        )
        rows = [
            (
                str(set_id),
                f"{row.performance:.2f}",
                f"{row.limit:.2f}",
                str(row.similar_sets),
                f"{row.heterogeneity:.1f}%",
            )
            for set_id, row in sets.loc[excess.nlargest(MAX_LISTED_SETS).index].iterrows()
        ]
        _print_lines(
            "", Message("limit-summary.largest-excess", "Farthest over their limit (--explain ID shows why):")
        )
        create_console().print(
            build_table((str(sets.index.name), *numeric_headers), rows, right_aligned=numeric_headers)
        )
    _print_lines("", UNOFFICIAL_DISCLAIMER)


def print_set_explanation(limits: LimitsResult, set_id: str) -> None:
    """Print the neighbors of `set_id` in `limits`, and how its limit follows from them."""
    neighbors = limits.get_neighbors(set_id)
    set_row, target = limits.table.loc[[set_id]].iloc[0], limits.target
    if neighbors.empty:
        missing_attributes = [
            name for name in limits.attributes.columns if pd.isna(limits.attributes.at[set_id, name])
        ]
        _print_lines(
            Message(
                "limit-summary.no-limit",
                "Set {id} has no limit, because it lacks {attributes}.",
                id=set_id,
                attributes=missing_attributes,
            )
        )
        return

    def format_attributes(member_id: str) -> list[str]:
        values = limits.attributes.loc[member_id].to_numpy()
        return [f"{value:.4g}" if abs(value) < 1e3 else f"{value:,.0f}" for value in values]

    # Ascending order lets the reader verify the percentile's rank.
    neighbors = neighbors.sort_values("performance", kind="stable")
    performance_text = f"{set_row['performance']:.2f}" if pd.notna(set_row["performance"]) else ""
    rows: list[tuple[Message | str, ...]] = [
        (set_id, Message("limit-summary.itself", "itself"), performance_text, "", *format_attributes(set_id))
    ]
    for rank, (member_id, row) in enumerate(neighbors.iterrows(), 1):
        rows.append(
            (
                str(member_id),
                str(rank),
                f"{row.performance:.2f}",
                f"{row.heterogeneity:.1f}%",
                *format_attributes(str(member_id)),
            )
        )
    numeric_headers: tuple[Message | str, ...] = (
        Message("limit-summary.rank", "Place"),
        target,
        Message("limit-summary.distance", "Unlike by"),
        *limits.attributes.columns,
    )
    create_console().print(
        build_table((str(limits.table.index.name), *numeric_headers), rows, right_aligned=numeric_headers), ""
    )
    _print_lines(
        Message(
            "limit-summary.set-limit",
            "Set {id} has a {target} limit of {limit:.2f}.",
            id=set_id,
            target=target,
            limit=set_row["limit"],
        ),
        PluralMessage(
            "limit-summary.neighbors",
            "Its {count} look-alike is the set nearest to it in {attributes}. The least alike "
            "gives a heterogeneity of {heterogeneity:.1f}%.",
            "Its {count} look-alikes are the sets nearest to it in {attributes}. The least alike "
            "gives a heterogeneity of {heterogeneity:.1f}%.",
            count=len(neighbors),
            attributes=list(limits.attributes.columns),
            heterogeneity=set_row["heterogeneity"],
        ),
        _describe_percentile_position(neighbors["performance"], set_row["percentile"]),
        *_iter_compliance_messages(set_row, target),
        UNOFFICIAL_DISCLAIMER,
    )


def _describe_percentile_position(performance: pd.Series, percentile: float) -> Message:
    position = round((len(performance) - 1) * percentile / 100, 9)
    lower, upper = (
        Message(
            "limit-summary.set-value",
            "set {id} ({value:.2f})",
            id=performance.index[index],
            value=performance.iloc[index],
        )
        for index in (math.floor(position), math.ceil(position))
    )
    if position % 1:
        return Message(
            "limit-summary.percentile-between",
            "From the best down, percentile {percentile:g} is at place {rank:g}, between {lower} "
            "and {upper}.",
            percentile=percentile,
            rank=position + 1,
            lower=lower,
            upper=upper,
        )
    return Message(
        "limit-summary.percentile-on",
        "From the best down, percentile {percentile:g} is at place {rank:g}, on {set}.",
        percentile=percentile,
        rank=position + 1,
        set=lower,
    )


def _iter_compliance_messages(set_row: pd.Series, target: str) -> Iterator[Message]:
    if pd.notna(set_row["complies"]):
        if set_row["complies"]:
            yield Message(
                "limit-summary.within-limit",
                "Its own {target} is {value:.2f}, within the limit.",
                target=target,
                value=set_row["performance"],
            )
        else:
            yield Message(
                "limit-summary.over-limit",
                "Its own {target} is {value:.2f}, over the limit.",
                target=target,
                value=set_row["performance"],
            )
    if pd.notna(set_row.get("current_limit")):
        yearly_limits = [f"{limit:g}" for limit in set_row.filter(like="limit_year_")]
        yield Message(
            "limit-summary.yearly-limits",
            "From today's limit of {limit:g}, year by year: {yearly_limits}.",
            limit=set_row["current_limit"],
            yearly_limits=yearly_limits,
        )
    if set_row["note"]:
        yield Message("limit-summary.warning", "Take care: {note}.", note=set_row["note"])


def _print_lines(*lines: object) -> None:
    create_console().print(sanitize_text("\n".join(map(str, lines))))
