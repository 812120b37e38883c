"""The functions that work on a workspace's history alone: `record`, `performance` and `export`."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from midas_es.api.case_files import validate_price
from midas_es.api.output_guards import reject_completed_visit_files
from midas_es.common.files import PathArgument, open_atomic, validate_output_paths, write_text_atomic
from midas_es.ingestion.mapping.config import load_column_map
from midas_es.miners.rules.provenance import TrainingProvenance
from midas_es.pipeline.options import ensure_list
from midas_es.pipeline.rule_loading import read_rule_text, scan_rule_directory
from midas_es.reports.export.performance import build_performance_sheets, serialize_performance
from midas_es.reports.export.tables import TABLE_WRITERS, write_table
from midas_es.reports.export.xlsx import write_workbook_atomic
from midas_es.reports.html.performance_report import render_performance_report
from midas_es.results.performance import PerformanceResult, compute_performance
from midas_es.results.recording import RecordingSummary
from midas_es.workspace.config import load_workspace
from midas_es.workspace.database import read_history, write_history
from midas_es.workspace.recording import record_visit_lists
from midas_es.workspace.runs import read_latest_rule_files
from midas_es.workspace.visit_lists import read_visit_lists
from midas_es.workspace.visits import count_pending_visits, read_visits

PERFORMANCE_SUFFIXES = (".html", ".json", ".xlsx")


def record(files: PathArgument | Sequence[PathArgument], *, force: bool = False) -> RecordingSummary:
    """Store the results in the filled-in visit lists `files` in the current directory's workspace.

    If any row is invalid, nothing is stored. With `force`, a row that repeats a result which another file
    has since corrected replaces that correction, a date may be far from the planned one, and a stop may have
    another customer than planned.
    """
    workspace = load_workspace()
    column_map = load_column_map(next(iter(workspace.inputs.get("columns", ())), None))
    visit_lists = [
        visit_list
        for path in ensure_list(files)
        for visit_list in read_visit_lists(Path(path), column_map.values.get("result", {}))
    ]
    with write_history(workspace.history_path) as connection:
        rows, warnings = record_visit_lists(connection, visit_lists, datetime.date.today(), force=force)
        return RecordingSummary(rows, warnings, count_pending_visits(connection))


@dataclass(frozen=True, repr=False)
class Performance:
    """What a workspace's campaigns found."""

    result: PerformanceResult
    input_paths: tuple[Path, ...] = ()  # no output may replace one of them

    @property
    def campaigns(self) -> pd.DataFrame:
        """A row for each campaign, oldest first. `result.tables` has the other groupings."""
        return self.result.tables["campaigns"]

    def validate_paths(self, paths: Sequence[Path]) -> None:
        """Raise `InputError` unless the report may be written to each of `paths`."""
        validate_output_paths(paths, PERFORMANCE_SUFFIXES, self.input_paths)
        reject_completed_visit_files(paths)

    def write(self, path: PathArgument) -> None:
        """Write the report to `path`, in the format of its suffix."""
        self.validate_paths([path := Path(path)])
        match path.suffix.lower():
            case ".json":
                write_text_atomic(path, serialize_performance(self.result))
            case ".xlsx":
                write_workbook_atomic(path, build_performance_sheets(self.result))
            case _:
                with open_atomic(path) as temporary_path:  # as bytes, to keep the hash of the page's script
                    temporary_path.write_bytes(render_performance_report(self.result).encode())


def _find_last_mined_date(rule_texts: Iterable[str]) -> datetime.date | None:
    """Return the day of the last inspection from which any of `rule_texts` was mined."""
    provenances = filter(None, map(TrainingProvenance.parse_header, rule_texts))
    date_texts = [provenance.last_inspection_date for provenance in provenances]
    dates = pd.to_datetime(date_texts, format="ISO8601", errors="coerce").dropna()
    return dates.max().date() if len(dates) else None


def performance(*, price: float | None = None) -> Performance:
    """Summarize the visits of the current directory's workspace. `price` overrides that of `midas.toml`."""
    validate_price(price)
    workspace = load_workspace()
    with read_history(workspace.history_path) as connection:
        visits, rule_files = read_visits(connection), read_latest_rule_files(connection)
    # A file that was just mined is in kb/, but in no run yet. One given with --rules is only in the run.
    rule_texts = [*rule_files.values(), *map(read_rule_text, scan_rule_directory(workspace.directory / "kb"))]
    result = compute_performance(
        visits, _find_last_mined_date(rule_texts), price or workspace.price, workspace.currency
    )
    return Performance(result, workspace.input_paths)


def export(out: PathArgument | None = None) -> pd.DataFrame:
    """Return the visits of the current directory's workspace as inspections, and write them to `out`."""
    workspace = load_workspace()
    output_paths = [] if out is None else [Path(out)]
    validate_output_paths(output_paths, TABLE_WRITERS, workspace.input_paths)
    reject_completed_visit_files(output_paths, allow_exports=True)
    with read_history(workspace.history_path) as connection:
        visits = read_visits(connection)
    for path in output_paths:
        write_table(visits, path)
    return visits
