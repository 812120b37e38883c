"""The `analyze` and `explain` functions, and the objects that they return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from midas_es.api.case_files import add_history, configure_display, validate_price
from midas_es.api.run_history import compare_with_previous_run, compare_with_rules, store_scored_region
from midas_es.common.files import PathArgument, open_atomic, validate_output_paths
from midas_es.common.messages import Message
from midas_es.engine.explanation.condition_trace import ConditionTrace
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.engine.inference.network import GateEvaluator
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.execution.process_executor import reuse_workers
from midas_es.pipeline.details import build_customer_details, explain_customer
from midas_es.pipeline.options import BillSources, RunOptions
from midas_es.pipeline.rule_loading import load_knowledge_base_from_paths
from midas_es.pipeline.run import PreparedRun, prepare_run
from midas_es.pipeline.scoring import ScoredRegion, score_region
from midas_es.reports.comparison_view import build_change_table
from midas_es.reports.export.analysis_workbook import build_analysis_sheets
from midas_es.reports.export.tables import TABLE_WRITERS, write_table
from midas_es.reports.export.xlsx import write_workbook_atomic
from midas_es.reports.html.customer_pages import render_customer_pages
from midas_es.reports.html.region_report import MAX_DETAILED_CUSTOMERS, render_region_report
from midas_es.reports.terminal.explanation import format_explanation
from midas_es.results.comparison import RunComparison
from midas_es.results.customer_detail import CustomerDetail
from midas_es.results.models import AnalysisResult, RunMetadata
from midas_es.workspace.config import Workspace
from midas_es.workspace.database import read_history, write_history
from midas_es.workspace.inputs import resolve_inputs, select_workspace
from midas_es.workspace.visits import read_revision

ANALYSIS_SUFFIXES = (*TABLE_WRITERS, ".html")
EXPLANATION_SUFFIXES = (".html",)


def write_html_page(html: str, output_path: Path) -> None:
    """Write `html` to `output_path` as bytes, because newline translation would break its script's hash."""
    with open_atomic(output_path) as temporary_path:
        temporary_path.write_bytes(html.encode())


@dataclass(frozen=True)
class Explanation:
    """The full explanation of one customer's verdict. `str()` gives it as the terminal shows it."""

    customer_detail: CustomerDetail
    metadata: RunMetadata
    why_not: ConditionTrace | None = None
    input_paths: tuple[Path, ...] = ()  # no output may replace one of them
    show_bills: bool = False  # whether the text and the printed page list every bill

    def __str__(self) -> str:
        return format_explanation(self.customer_detail, self.why_not, show_bills=self.show_bills)

    def write(self, path: PathArgument) -> None:
        """Write an .html page to `path`. It prints on one sheet, unless it shows every bill."""
        validate_output_paths([path := Path(path)], EXPLANATION_SUFFIXES, self.input_paths)
        write_html_page(
            render_customer_pages(
                [self.customer_detail], self.metadata, why_not=self.why_not, prints_all_bills=self.show_bills
            ),
            path,
        )


def _build_explanation(
    run: PreparedRun, workspace: Workspace | None, customer_id: str, rule_name: str | None, show_bills: bool
) -> Explanation:
    detail, condition_trace = explain_customer(run, customer_id, rule_name, evaluate_gates_per_subject)
    [detail] = add_history([detail], workspace)
    return Explanation(detail, run.metadata, condition_trace, run.input_paths, show_bills)


@dataclass(frozen=True, repr=False)
class Analysis:
    """A scored region, from which explanations and reports are made."""

    scored_region: ScoredRegion
    comparison: RunComparison | None = None  # with the workspace's previous run, or with other rules
    workspace: Workspace | None = None  # None if the bills were given

    @property
    def analysis_result(self) -> AnalysisResult:
        """The results with their firing counts and metadata."""
        return self.scored_region.analysis_result

    @property
    def prepared_run(self) -> PreparedRun:
        """The cleaned partitions and the rules that were scored."""
        return self.scored_region.run

    @property
    def results(self) -> pd.DataFrame:
        """A row for each customer, in order of rank."""
        return self.analysis_result.results

    @property
    def suspects(self) -> pd.DataFrame:
        """The rows of `results` whose verdict is `suspect`."""
        return self.results[self.results["verdict"] == "suspect"]

    def add_comparison(self, comparison: RunComparison) -> Analysis:
        """Return a copy with `comparison`, whose `results` have the columns `change` and `drop_cause`."""
        analysis_result = replace(self.analysis_result, results=comparison.add_change_columns(self.results))
        region = replace(self.scored_region, analysis_result=analysis_result)
        return replace(self, scored_region=region, comparison=comparison)

    def get_customer_details(
        self, customer_ids: Iterable[str], backend: GateEvaluator = evaluate_gates_per_subject
    ) -> list[CustomerDetail]:
        """Return the details of `customer_ids`, in order, skipping unknown ids.

        The default `backend` runs the whole network in experta for each customer.
        """
        return add_history(build_customer_details(self.scored_region, customer_ids, backend), self.workspace)

    def explain(self, customer: str, why_not: str | None = None, *, show_bills: bool = False) -> Explanation:
        """Explain `customer`, the conditions of the rule named `why_not`, and every bill if `show_bills`."""
        return _build_explanation(self.prepared_run, self.workspace, str(customer), why_not, show_bills)

    def write(self, path: PathArgument) -> None:
        """Write the results to `path`, in the format of its suffix."""
        validate_output_paths([path := Path(path)], ANALYSIS_SUFFIXES, self.prepared_run.input_paths)
        match path.suffix.lower():
            case ".html":
                top_ids = self.results["customer_id"].head(MAX_DETAILED_CUSTOMERS)
                details = self.get_customer_details(top_ids, evaluate_gates_vectorized)
                write_html_page(render_region_report(self.analysis_result, details), path)
            case ".xlsx":
                sheets = build_analysis_sheets(self.analysis_result)
                if self.comparison:
                    sheets[str(Message("workbook.changes-sheet", "Changes"))] = build_change_table(
                        self.comparison
                    )
                write_workbook_atomic(path, sheets)
            case _:
                write_table(self.results, path)


def run_analysis(run: PreparedRun) -> Analysis:
    """Score every customer of `run`, retaining the records of those that the HTML report shows in detail."""
    return Analysis(score_region(run, MAX_DETAILED_CUSTOMERS))


@reuse_workers()
def analyze(
    bills: BillSources | None = None,
    *,
    against: PathArgument | None = None,
    show_columns: Sequence[str] | None = None,
    price: float | None = None,
    **options: Unpack[RunOptions],
) -> Analysis:
    """Score and rank every customer in `bills`. `options` are those of `midas-es analyze`.

    Without `bills`, it reads the current directory's workspace, stores the run there, and compares it with
    the last run on an earlier day. With `against`, it compares with that knowledge base instead.
    `show_columns` are input columns to pass through, and `price` is that of a kWh.
    """
    validate_price(price)
    baseline_rules = None if against is None else load_knowledge_base_from_paths(against)
    if workspace := select_workspace(bills):
        with read_history(workspace.history_path) as connection:
            revision = read_revision(connection)
    bills, options = resolve_inputs(bills, options)
    run = configure_display(
        prepare_run(bills, options, will_score_region=True), workspace, show_columns, price
    )
    analysis = replace(run_analysis(run), workspace=workspace)
    region = analysis.scored_region
    comparison = compare_with_rules(region, baseline_rules, bills, options) if baseline_rules else None
    if workspace:
        with write_history(workspace.history_path) as connection:
            stored_run = store_scored_region(connection, region, revision)
            comparison = comparison or compare_with_previous_run(connection, region, stored_run)
    return analysis.add_comparison(comparison) if comparison else analysis


@reuse_workers()
def explain(
    bills: BillSources | None,
    customer: str,
    why_not: str | None = None,
    *,
    show_bills: bool = False,
    show_columns: Sequence[str] | None = None,
    price: float | None = None,
    **options: Unpack[RunOptions],
) -> Explanation:
    """Explain one `customer` in `bills` and, for the rule named `why_not`, the outcome of each condition.

    If `bills` is None, it reads the current directory's workspace. `show_bills` adds the table of all the
    bills. `show_columns` and `price` are as in `analyze`.
    """
    validate_price(price)
    workspace = select_workspace(bills)
    run = prepare_run(*resolve_inputs(bills, options), selector=None)
    run = configure_display(run, workspace, show_columns, price)
    return _build_explanation(run, workspace, str(customer), why_not, show_bills)
