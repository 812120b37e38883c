"""The `campaign` function, which plans the crews' visits."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from sqlite3 import Connection
from typing import Unpack

import pandas as pd

from midas_es.api.analysis import Analysis, write_html_page
from midas_es.api.case_files import configure_display
from midas_es.api.output_guards import reject_completed_visit_files
from midas_es.api.run_history import store_scored_region
from midas_es.campaigns.config import CampaignConfig
from midas_es.campaigns.planner import CampaignPlan, plan_campaign
from midas_es.common.errors import InputError, UsageError
from midas_es.common.files import PathArgument, validate_output_paths, write_text_atomic
from midas_es.common.messages import Message
from midas_es.engine.evaluation.values import convert_to_date
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.execution.process_executor import reuse_workers
from midas_es.pipeline.options import BillSources, RunOptions, ensure_list, parse_date_option
from midas_es.pipeline.run import PreparedRun, prepare_run
from midas_es.pipeline.scoring import VisitRequest, score_region
from midas_es.reports.export.geojson import serialize_visits_to_geojson
from midas_es.reports.export.tables import write_table
from midas_es.reports.export.visit_form import write_visit_form
from midas_es.reports.html.campaign_pages import render_campaign_plan, render_crew_sheets, render_desk_checks
from midas_es.results.comparison import select_scoring_rules
from midas_es.results.customer_detail import CustomerDetail
from midas_es.results.models import RunMetadata
from midas_es.workspace.config import Workspace
from midas_es.workspace.database import allow_concurrent_reads, read_history, write_history
from midas_es.workspace.inputs import resolve_inputs, select_workspace
from midas_es.workspace.visits import Revision, find_replaceable_campaigns, read_revision, store_campaign

CAMPAIGN_SUFFIXES = (".csv", ".xlsx", ".geojson", ".html")
_MAX_DATE_OFFSET_DAYS = 300  # from the records; the reader rejects a later visit as a mistyped date
_MAX_RECORD_AGE_DAYS = 60
_MAX_PLANNING_ATTEMPTS = 3
_CREW_SUFFIXES = (".xlsx", ".html")
_VISIT_SHEET_NAME = Message("workbook.visits-sheet", "Visits")
_PageRenderer = Callable[[CampaignPlan, Sequence[CustomerDetail], RunMetadata], str]


@dataclass(frozen=True, repr=False)
class Campaign:
    """A plan of visits, and the analysis that it came from."""

    planned: CampaignPlan
    analysis: Analysis
    is_stored: bool = False  # in the workspace's history
    replaced_count: int = 0  # pending visits of an earlier plan for the same date

    @property
    def visits(self) -> pd.DataFrame:
        """A row for each visit, by crew and stop, with its reasons. Filled in, it serves as `inspections`."""
        return self.planned.visits

    @property
    def desk_checks(self) -> pd.DataFrame:
        """A row for each possible billing error, which gets a desk check instead of a visit."""
        return self.planned.desk_checks

    def _write_list(
        self, path: Path, rows: pd.DataFrame, sheet_name: Message, render_pages: _PageRenderer
    ) -> None:
        run = self.analysis.prepared_run
        validate_output_paths([path], CAMPAIGN_SUFFIXES, run.input_paths)
        reject_completed_visit_files([path])
        match path.suffix.lower():
            case ".csv":
                write_table(rows, path)
            case ".xlsx":
                write_visit_form(path, str(sheet_name), rows)
            case ".geojson":
                write_text_atomic(path, serialize_visits_to_geojson(rows))
            case _:
                details = self.analysis.get_customer_details(rows["customer_id"], evaluate_gates_vectorized)
                write_html_page(render_pages(self.planned, details, run.metadata), path)

    def write(self, path: PathArgument) -> None:
        """Write the list to `path`. The crews' `.xlsx` and `.html` give no reasons; the other formats do."""
        rows = self.planned.build_crew_form()
        if Path(path).suffix.lower() not in _CREW_SUFFIXES:
            rows = self.visits.join(rows.drop(columns=self.visits.columns, errors="ignore"))
        self._write_list(Path(path), rows, _VISIT_SHEET_NAME, render_crew_sheets)

    def write_plan(self, path: PathArgument) -> None:
        """Write `visits` to `path` for the planner, with the scores, the reasons and the random visits."""
        self._write_list(Path(path), self.visits, _VISIT_SHEET_NAME, render_campaign_plan)

    def write_desk_checks(self, path: PathArgument) -> None:
        """Write `desk_checks` to `path`, in the format of its suffix."""
        sheet_name = Message("workbook.desk-checks-sheet", "Desk checks")
        self._write_list(Path(path), self.desk_checks, sheet_name, render_desk_checks)


_Outputs = Sequence[tuple[Path, Callable[[Campaign, Path], None]]]  # each path with its writer


def _validate_outputs(outputs: _Outputs) -> None:
    """Raise `InputError` unless each path of `outputs` can be written, and has a single writer."""
    paths = [path for path, _ in outputs]
    validate_output_paths(paths, CAMPAIGN_SUFFIXES)
    reject_completed_visit_files(paths)
    writers_by_path = {path.resolve(): writer for path, writer in outputs}
    for path, writer in outputs:
        if writers_by_path[path.resolve()] is not writer:
            raise UsageError(
                Message(
                    "campaign.shared-output",
                    "Two of --out, --plan-out and --desk-out name {path}. Give each a file of its own.",
                    path=path,
                )
            )


def _validate_schedule(plan: CampaignPlan, per_day: int | None, run: PreparedRun) -> None:
    """Raise `InputError` if `per_day` moves the last visits of `plan` too far from the records of `run`."""
    last_date = max(plan.visits["date"].dt.date, default=plan.date)
    if last_date > max(
        plan.date, convert_to_date(run.context.region_statistics.last_day + _MAX_DATE_OFFSET_DAYS)
    ):
        raise InputError(
            Message(
                "campaign.schedule-too-long",
                "With --per-day {per_day}, the last visit is on {date}, too long after the records. "
                "Raise --per-day or --crews, or lower --visits.",
                per_day=per_day,
                date=last_date,
            )
        )


def _validate_campaign_date(day: float, run: PreparedRun) -> tuple[Message, ...]:
    """Return the warnings about `day`, or raise `InputError` if it is too far from the records of `run`.

    The visit list will be read back as inspections, and its date then counts among the records.
    """
    as_of_day, last_day = run.context.default_as_of_day, run.context.region_statistics.last_day
    if not as_of_day - _MAX_DATE_OFFSET_DAYS <= day <= max(last_day + _MAX_DATE_OFFSET_DAYS, as_of_day):
        raise InputError(
            Message(
                "campaign.date-out-of-range",
                "--date {date} is too far from the day of the analysis, {as_of_date}. "
                "Check the year, export newer bills, or leave --date out.",
                date=convert_to_date(day),
                as_of_date=convert_to_date(as_of_day),
            )
        )
    if day - max(last_day, as_of_day) <= _MAX_RECORD_AGE_DAYS:
        return ()
    return (
        Message(
            "campaign.stale-records",
            "The records end on {date}, long before the visits. Export newer bills if you can.",
            date=convert_to_date(last_day),
        ),
    )


def _plan_visits(run: PreparedRun, config: CampaignConfig, requested_day: float | None) -> Campaign:
    """Plan the visits of `config` for `requested_day`, or else for the day of `run`."""
    day = run.context.default_as_of_day if requested_day is None else requested_day
    date_warnings = _validate_campaign_date(day, run)
    region = score_region(run, visit_request=VisitRequest(config, day))
    assert region.visit_candidates is not None
    run.report_progress(Message("progress.planning-visits", "Planning the visits"))
    planned = plan_campaign(
        region.analysis_result.results,
        region.visit_candidates,
        config,
        convert_to_date(day),
        run.metadata.display.show_columns,
    )
    _validate_schedule(planned, config.per_day, run)
    return Campaign(replace(planned, warnings=planned.warnings + date_warnings), Analysis(region))


def _prepare_workspace_run(
    workspace: Workspace, options: RunOptions, requested_day: float | None
) -> PreparedRun:
    """Read `workspace` without the pending visits that a campaign on `requested_day` replaces."""

    def prepare_without_campaign(date: datetime.date | None) -> PreparedRun:
        return prepare_run(*resolve_inputs(None, options, date), will_score_region=True)

    if requested_day is not None:
        return prepare_without_campaign(convert_to_date(requested_day))
    # The default date is known only once the records have been read. Pending visits do not affect it.
    run = prepare_without_campaign(None)
    default_date = convert_to_date(run.context.default_as_of_day)
    with read_history(workspace.history_path) as connection:
        is_replanned = bool(find_replaceable_campaigns(connection, default_date))
    if not is_replanned:
        return run
    del run  # frees the region before it is read again
    return prepare_without_campaign(default_date)


def _store_visits(connection: Connection, result: Campaign, revision: Revision) -> Campaign:
    """Store the run and the visits of `result`, which was planned from the visits of `revision`."""
    analysis = result.analysis
    run = store_scored_region(connection, analysis.scored_region, revision)
    visits = result.visits.merge(analysis.results[["customer_id", "rules"]], "left", "customer_id")
    rules = select_scoring_rules(visits["rules"], analysis.prepared_run.metadata.knowledge_base)
    replaced_count = store_campaign(
        connection, result.planned.date, run.rules_checksum, visits.assign(rules=rules)
    )
    return replace(result, is_stored=True, replaced_count=replaced_count)


def _write_outputs(result: Campaign, outputs: _Outputs) -> Campaign:
    for path, write in outputs:
        result.analysis.prepared_run.report_progress(
            Message("progress.writing-file", "Writing {path}", path=path)
        )
        write(result, path)
    return result


@reuse_workers()
def campaign(
    bills: BillSources | None,
    visits: int,
    crews: int = CampaignConfig.crews,
    *,
    out: PathArgument | Sequence[PathArgument] = (),
    plan_out: PathArgument | Sequence[PathArgument] | None = None,
    desk_out: PathArgument | Sequence[PathArgument] | None = None,
    dry_run: bool = False,
    date: str | datetime.date | None = None,
    price: float | None = None,
    cost: float | None = None,
    revisit_days: int = CampaignConfig.revisit_days,
    retry_days: int = CampaignConfig.retry_days,
    pending_days: int = CampaignConfig.pending_days,
    random_share: float = CampaignConfig.random_share,
    seed: int = CampaignConfig.seed,
    per_day: int | None = None,
    desk_check: bool = True,
    show_columns: Sequence[str] | None = None,
    **options: Unpack[RunOptions],
) -> Campaign:
    """Select up to `visits` customers from `bills`, assign them to `crews` as routes, and write `out`.

    If `bills` is None, it reads the current directory's workspace, and stores the visits there as pending,
    unless `dry_run` is set or a file of `out` cannot be written. The other arguments are the options of
    `midas-es campaign`.
    """
    workspace = select_workspace(bills)
    if workspace and price is None and cost is not None:
        price = workspace.price
    config = CampaignConfig(
        visits,
        crews,
        price,
        cost,
        revisit_days,
        retry_days,
        random_share,
        seed,
        pending_days,
        per_day,
        desk_check,
    )
    requested_day = None if date is None else parse_date_option(date, "--date")
    paths_by_writer = {
        Campaign.write: out,
        Campaign.write_plan: plan_out,
        Campaign.write_desk_checks: desk_out,
    }
    outputs = [
        (Path(path), writer) for writer, paths in paths_by_writer.items() for path in ensure_list(paths)
    ]
    _validate_outputs(outputs)
    if workspace is None:
        run = prepare_run(*resolve_inputs(bills, options), will_score_region=True)
        run = configure_display(run, None, show_columns, price)
        return _write_outputs(_plan_visits(run, config, requested_day), outputs)
    # Planning holds no lock, so it is repeated if another command stored visits or results meanwhile.
    for _ in range(_MAX_PLANNING_ATTEMPTS):
        with read_history(workspace.history_path) as connection:
            revision = read_revision(connection)
        run = _prepare_workspace_run(workspace, options, requested_day)
        result = _plan_visits(configure_display(run, workspace, show_columns, price), config, requested_day)
        result = replace(result, analysis=replace(result.analysis, workspace=workspace))
        if dry_run:
            return _write_outputs(result, outputs)
        with write_history(workspace.history_path) as connection:
            if read_revision(connection) == revision:
                allow_concurrent_reads(connection)  # the case files read the history
                return _write_outputs(_store_visits(connection, result, revision), outputs)
    raise InputError(
        Message(
            "campaign.history-changed",
            "Other commands kept changing {path} while the visits were planned, so nothing was stored. "
            "Let them finish, and run this one again.",
            path=workspace.history_path,
        )
    )
