"""The command `campaign`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from midas_es.cli.options import BillsArgument, CommonOptions, ShowColumnsOption, add_common_options
from midas_es.common.messages import Message, MessageSequence, PluralMessage
lazy from midas_es.api import campaign as campaign_api
lazy from midas_es.reports.customer_view import SCORE_DISCLAIMER
lazy from midas_es.reports.terminal.analysis import print_run_metadata
lazy from midas_es.reports.terminal.campaign import print_campaign
lazy from midas_es.reports.terminal.console import create_console, print_paragraph, print_written_paths


def _iter_next_steps(result: campaign_api.Campaign) -> Iterator[Message]:
    """Yield what became of the visits of `result`, and how their results come back."""
    if result.analysis.workspace is None:
        yield Message(
            "cli.campaign-next-step",
            "Fill in `result` and `note`, and give the list back with --inspections.",
        )
    elif not result.is_stored:
        yield Message(
            "cli.campaign-dry-run", "Nothing was stored. Run it without --dry-run before you send the crews."
        )
    elif len(result.visits):
        yield Message(
            "cli.campaign-stored",
            "The visits are stored as pending. Fill in `result`, `date` and `note`, and run "
            "`midas-es record` on the list.",
        )
    if result.replaced_count:
        yield PluralMessage(
            "cli.campaign-replaced",
            "This plan replaces the earlier one for {date}, which had {count:,} visit: discard that list.",
            "This plan replaces the earlier one for {date}, which had {count:,} visits: discard that list.",
            count=result.replaced_count,
            date=result.planned.date,
        )


@add_common_options
def campaign(
    common_options: CommonOptions,
    bills: BillsArgument,
    visits: Annotated[
        int,
        Option(metavar="N", min=1),
        Message("help.campaign-visits", "How many visits the crews can make in all."),
    ],
    output_paths: Annotated[
        list[Path],
        Option("--out", metavar="FILE"),
        Message(
            "help.campaign-out",
            "For the crews, .xlsx to fill in or .html to print; for programs, .csv or .geojson, "
            "with the reasons. Repeatable.",
        ),
    ],
    plan_paths: Annotated[
        list[Path] | None,
        Option("--plan-out", metavar="FILE"),
        Message("help.campaign-plan-out", "For the office: the visits with their reasons. Repeatable."),
    ] = None,
    desk_paths: Annotated[
        list[Path] | None,
        Option("--desk-out", metavar="FILE"),
        Message("help.campaign-desk-out", "The possible billing errors, for a desk check. Repeatable."),
    ] = None,
    crews: Annotated[
        int, Option(metavar="K", min=1), Message("help.campaign-crews", "How many crews share them.")
    ] = 1,
    date: Annotated[
        str | None,
        Option("--date", metavar="DATE"),
        Message("help.campaign-date", "The planned day. By default, that of the analysis."),
    ] = None,
    per_day: Annotated[
        int | None,
        Option(metavar="N", min=1),
        Message("help.campaign-per-day", "How many stops a crew makes a day, Monday to Friday."),
    ] = None,
    skip_desk_check: Annotated[
        bool,
        Option("--no-desk-check"),
        Message("help.campaign-no-desk-check", "Send crews to the possible billing errors too."),
    ] = False,
    show_columns: ShowColumnsOption = None,
    price: Annotated[
        float | None,
        Option(metavar="MONEY"),
        Message("help.campaign-price", "What a kWh is worth. Needs --cost."),
    ] = None,
    cost: Annotated[
        float | None,
        Option(metavar="MONEY"),
        Message("help.campaign-cost", "What a visit costs. One that would not pay is left out."),
    ] = None,
    revisit_days: Annotated[
        int, Option(metavar="DAYS", min=1), Message("help.campaign-revisit-days", "The wait after a result.")
    ] = 180,
    retry_days: Annotated[
        int, Option(metavar="DAYS", min=1), Message("help.campaign-retry-days", "The wait after no access.")
    ] = 30,
    pending_days: Annotated[
        int,
        Option(metavar="DAYS", min=1),
        Message("help.campaign-pending-days", "The age at which a pending visit expires."),
    ] = 90,
    random_share: Annotated[
        float,
        Option(metavar="SHARE", min=0, max=0.5),
        Message("help.campaign-random-share", "Of the visits, for customers drawn at random."),
    ] = 0.05,
    seed: Annotated[
        int, Option(metavar="S", min=0), Message("help.campaign-seed", "Another seed gives another draw.")
    ] = 0,
    dry_run: Annotated[
        bool,
        Option("--dry-run"),
        Message("help.campaign-dry-run", "Write the files, but store no visit in the workspace."),
    ] = False,
) -> None:
    """Plan `visits` for `crews` from `bills`, write `output_paths`, and print a summary."""
    all_paths = [*output_paths, *(plan_paths or ()), *(desk_paths or ())]
    with common_options.start_run(bills, all_paths, campaign_api.CAMPAIGN_SUFFIXES) as options:
        result = campaign_api.campaign(
            bills or None,
            visits,
            crews,
            out=output_paths,
            plan_out=plan_paths,
            desk_out=desk_paths,
            per_day=per_day,
            desk_check=not skip_desk_check,
            show_columns=show_columns,
            dry_run=dry_run,
            date=date,
            price=price,
            cost=cost,
            revisit_days=revisit_days,
            retry_days=retry_days,
            pending_days=pending_days,
            random_share=random_share,
            seed=seed,
            **options,
        )
        common_options.write_rejects(result.analysis.prepared_run.metadata)
    console = create_console()
    print_run_metadata(console, result.analysis.prepared_run.metadata)
    print_campaign(console, result.planned)
    console.print()
    print_paragraph(
        console,
        MessageSequence(SCORE_DISCLAIMER, *_iter_next_steps(result)),
    )
    print_written_paths(all_paths)
