"""Renders a campaign: the crews' sheets, and the planner's lists with their case files."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from midas_es.campaigns.planner import CampaignPlan
from midas_es.common.messages import Message
from midas_es.reports import campaign_view
from midas_es.reports.customer_view import find_main_firing
from midas_es.reports.html.customer_pages import render_customer_pages
from midas_es.reports.html.environment import get_template_environment
from midas_es.reports.rule_view import get_rule_title
from midas_es.results.customer_detail import CustomerDetail
from midas_es.results.models import RunMetadata

_MAX_LISTED_SIGN_COUNT = 6
_MIN_SIGN_POINTS = 10  # as written


def _convert_to_records(table: pd.DataFrame) -> list[dict[Hashable, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _list_frequent_signs(details: Sequence[CustomerDetail]) -> list[tuple[str, str]]:
    """Return the title and `inspect` line of the strong rules that fired most often in `details`.

    A line that has placeholders is left out, because their values would identify a stop.
    """
    firings = [
        firing
        for detail in details
        for firing in detail.trace.firings
        if firing.rule.points >= _MIN_SIGN_POINTS
        and firing.rule.inspect
        and firing.rule.inspect.value == firing.inspection_advice != ""
    ]
    counts = Counter((get_rule_title(firing.rule), firing.inspection_advice) for firing in firings)
    return sorted(counts, key=lambda sign: (-counts[sign], sign))[:_MAX_LISTED_SIGN_COUNT]


def render_crew_sheets(plan: CampaignPlan, details: Sequence[CustomerDetail], metadata: RunMetadata) -> str:
    """Render a list for each crew of `plan`, then a form for each stop, from the records in `details`.

    No stop shows a verdict, a score or a reason, so a random visit looks like any other.
    """
    return (
        get_template_environment()
        .get_template("crew_sheets.html")
        .render(
            title=campaign_view.describe_campaign(plan),
            stops=_convert_to_records(plan.crew_visits),
            details_by_id={detail.customer_id: detail for detail in details},
            checklist=campaign_view.CREW_CHECKLIST,
            signs=_list_frequent_signs(details),
            notices=metadata.notices,
        )
    )


def _describe_stop(stop: Mapping[Hashable, Any]) -> Message:
    if stop["chosen_as"] == "random":
        return Message(
            "crew-sheet.random-stop-heading",
            "Crew {crew}, stop {stop}, drawn at random",
            crew=stop["crew"],
            stop=stop["stop"],
        )
    return Message(
        "crew-sheet.stop-heading", "Crew {crew}, stop {stop}", crew=stop["crew"], stop=stop["stop"]
    )


def _render_case_files(
    title: Message,
    paragraphs: Sequence[Message],
    headings: Mapping[str, Message | str],
    details: Sequence[CustomerDetail],
    metadata: RunMetadata,
) -> str:
    """Render `title`, `paragraphs` and an index of `details`, then their pages under `headings`."""
    template = get_template_environment().get_template("case_index.html")
    index = template.render(
        title=title,
        paragraphs=paragraphs,
        headings=headings,
        details=details,
        find_main_firing=find_main_firing,
    )
    return render_customer_pages(details, metadata, headings=headings, front_matter=index)


def render_campaign_plan(plan: CampaignPlan, details: Sequence[CustomerDetail], metadata: RunMetadata) -> str:
    """Render the planner's copy of `plan`: its summary, and the case file of each of `details`."""
    caution = Message(
        "campaign-plan.office-only", "For the office only: the crews must not see these reasons."
    )
    paragraphs = [caution, *campaign_view.iter_campaign_summary(plan)]
    headings = {stop["customer_id"]: _describe_stop(stop) for stop in _convert_to_records(plan.visits)}
    return _render_case_files(campaign_view.describe_campaign(plan), paragraphs, headings, details, metadata)


def render_desk_checks(plan: CampaignPlan, details: Sequence[CustomerDetail], metadata: RunMetadata) -> str:
    """Render the desk checks of `plan`, and the case file of each of `details`."""
    title = campaign_view.describe_desk_checks(plan)
    return _render_case_files(title, [campaign_view.DESK_CHECK_INSTRUCTION], {}, details, metadata)
