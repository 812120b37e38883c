"""Prints a campaign."""

import pandas as pd
from rich.console import Console

from midas_es.campaigns.planner import CampaignPlan
from midas_es.campaigns.routing import compute_route_length_km
from midas_es.common.formatting import format_identifier, format_value
from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.reports.campaign_view import (
    DESK_CHECK_INSTRUCTION,
    MAX_LISTED_ITEMS,
    describe_campaign,
    describe_desk_checks,
    iter_campaign_summary,
    truncate_list,
)
from midas_es.reports.rule_view import format_score
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph

_MAX_LISTED_ZONES = 4
_STAKE_HEADER = Message("campaign-table.kwh-at-stake", "kWh at stake")


def _format_route_zones(route: pd.DataFrame) -> Message | str:
    return truncate_list(route["zone"].dropna().unique().tolist(), _MAX_LISTED_ZONES)


def _format_kwh(kwh: float) -> str:
    return format_value(float(kwh), "0")


def print_campaign(console: Console, plan: CampaignPlan) -> None:
    """Print the summary of `plan`, its crews, its visits of highest priority, and its desk checks."""
    print_heading(console, describe_campaign(plan))
    for paragraph in iter_campaign_summary(plan):
        print_paragraph(console, paragraph)
    if len(visits := plan.visits):
        _print_crews(console, visits)
        _print_top_visits(console, visits)
        _print_random_visits(console, visits)
    if len(plan.desk_checks):
        _print_desk_checks(console, plan)


def _print_random_visits(console: Console, visits: pd.DataFrame) -> None:
    if customer_ids := visits["customer_id"][visits["chosen_as"] == "random"].tolist():
        console.print()
        print_paragraph(
            console,
            Message(
                "campaign-table.random-visits",
                "Drawn at random, which the crews' files do not show: {ids}.",
                ids=truncate_list(customer_ids, MAX_LISTED_ITEMS),
            ),
        )


def _print_desk_checks(console: Console, plan: CampaignPlan) -> None:
    print_heading(console, describe_desk_checks(plan))
    print_paragraph(console, truncate_list(plan.desk_checks["customer_id"].tolist(), MAX_LISTED_ITEMS))
    output_hint = Message(
        "campaign-table.desk-out-hint", "`--desk-out FILE` writes the list, with the reasons."
    )
    print_paragraph(console, MessageSequence(output_hint, DESK_CHECK_INSTRUCTION))


def _print_crews(console: Console, visits: pd.DataFrame) -> None:
    has_coordinates, crew_count = {"latitude", "longitude"} <= set(visits), visits["crew"].max()
    has_zones = "zone" in visits
    energy_name, energy_header = (
        ("expected_kwh", Message("campaign-table.expected-kwh", "Expected kWh"))
        if visits["expected_kwh"].notna().any()
        else ("unbilled_kwh", _STAKE_HEADER)
    )
    print_heading(
        console,
        Message("campaign-table.crews", "Crews")
        if crew_count <= MAX_LISTED_ITEMS
        else PluralMessage(
            "campaign-table.first-crews",
            "The first {listed_count} of {count:,} crew",
            "The first {listed_count} of {count:,} crews",
            listed_count=MAX_LISTED_ITEMS,
            count=crew_count,
        ),
    )
    numeric_headers = [
        Message("campaign-table.crew", "Crew"),
        Message("campaign-table.stops", "Stops"),
        energy_header,
        *[Message("campaign-table.straight-km", "Straight km")] * has_coordinates,
    ]
    route_rows = [
        (
            str(crew),
            f"{len(route):,}",
            _format_kwh(route[energy_name].sum(min_count=1)),
            *([f"{compute_route_length_km(route):,.1f}"] if has_coordinates else []),
            *([_format_route_zones(route)] if has_zones else []),
        )
        for crew, route in visits[visits["crew"] <= MAX_LISTED_ITEMS].groupby("crew")
    ]
    console.print(
        build_table(
            numeric_headers + [Message("campaign-table.zones", "Zones")] * has_zones,
            route_rows,
            right_aligned=numeric_headers,
        )
    )


def _print_top_visits(console: Console, visits: pd.DataFrame) -> None:
    print_heading(console, Message("campaign-table.top-visits", "The most promising"))
    is_calibrated = visits["likelihood"].notna().any()
    numeric_headers = [
        Message("campaign-table.crew", "Crew"),
        Message("campaign-table.stop", "Stop"),
        Message("campaign-table.likelihood", "Likelihood")
        if is_calibrated
        else Message("campaign-table.score", "Score"),
        _STAKE_HEADER,
    ]
    top_visits = visits.dropna(subset="priority").sort_values("priority").head(MAX_LISTED_ITEMS)
    rows = [
        (
            visit["customer_id"],
            str(visit["crew"]),
            str(visit["stop"]),
            format_value(visit["likelihood"], "%") if is_calibrated else format_score(visit["score"]),
            _format_kwh(visit["unbilled_kwh"]),
            format_identifier(visit["kind"]),
        )
        for visit in top_visits.astype({"kind": "str"}).fillna({"kind": ""}).to_dict("records")
    ]
    console.print(
        build_table(
            [
                Message("campaign-table.customer", "Customer"),
                *numeric_headers,
                Message("campaign-table.loss-kind", "Possible"),
            ],
            rows,
            right_aligned=numeric_headers,
        )
    )
