"""Prints the metadata of a run, and the summary of an analysis."""

from collections.abc import Iterable, Iterator

from rich.console import Console

from midas_es.common.formatting import format_identifier, format_value
from midas_es.common.messages import Message, PluralMessage, render_messages
from midas_es.engine.language.nodes import VERDICTS
from midas_es.reports.aggregates import find_main_rules
from midas_es.reports.customer_view import VERDICT_LABELS
from midas_es.reports.terminal.console import build_table, format_label_column, print_heading, print_paragraph
from midas_es.reports.terminal.explanation import VERDICT_STYLES
from midas_es.results.models import AnalysisResult, RunMetadata
from midas_es.schema.import_report import ImportReport, SourceRowCounts

_MAX_LISTED_FILES = 6
_LABEL_WIDTH = 7


def _describe_source(counts: SourceRowCounts) -> Message:
    format_notes = f" ({', '.join(render_messages(counts.format_notes))})" if counts.format_notes else ""
    parameters = {
        "source": counts.source + format_notes,
        "count": counts.read_count,
        "table": counts.table,
        "used_count": counts.used_count,
    }
    if not counts.rejected_counts:
        return PluralMessage(
            "run-summary.source",
            "{source}: {count:,} row of {table}, {used_count:,} used, 0 set aside.",
            "{source}: {count:,} rows of {table}, {used_count:,} used, 0 set aside.",
            **parameters,
        )
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in counts.rejected_counts.items())
    return PluralMessage(
        "run-summary.source-with-rejects",
        "{source}: {count:,} row of {table}, {used_count:,} used, {rejected_count:,} set aside: {reasons}.",
        "{source}: {count:,} rows of {table}, {used_count:,} used, {rejected_count:,} set aside: {reasons}.",
        rejected_count=counts.read_count - counts.used_count,
        reasons=reasons,
        **parameters,
    )


def iter_import_report_lines(import_report: ImportReport) -> Iterator[Message]:
    """Yield the row counts of each file of `import_report`, then its warnings."""
    yield from map(_describe_source, import_report.source_counts[:_MAX_LISTED_FILES])
    if unlisted := import_report.source_counts[_MAX_LISTED_FILES:]:
        read_count = sum(counts.read_count for counts in unlisted)
        used_count = sum(counts.used_count for counts in unlisted)
        yield PluralMessage(
            "run-summary.more-sources",
            "{count:,} more file: {rows}, {used_count:,} used, {rejected_count:,} set aside.",
            "{count:,} more files: {rows}, {used_count:,} used, {rejected_count:,} set aside.",
            count=len(unlisted),
            rows=PluralMessage("run-summary.rows", "{count:,} row", "{count:,} rows", count=read_count),
            used_count=used_count,
            rejected_count=read_count - used_count,
        )
    yield from import_report.warnings


def print_run_metadata(console: Console, metadata: RunMetadata, *, include_date: bool = True) -> None:
    """Print the rules, input files and notices of `metadata`, and its as-of date if `include_date`."""
    rules_summary = PluralMessage(
        "run-summary.rules",
        "{count:,} rule from {origin}.",
        "{count:,} rules from {origin}.",
        count=len(metadata.knowledge_base.rules),
        origin=metadata.rules_origin,
    )
    print_paragraph(
        console, rules_summary, format_label_column(Message("run-summary.rules-label", "Rules"), _LABEL_WIDTH)
    )
    data_prefix = format_label_column(Message("run-summary.data-label", "Data"), _LABEL_WIDTH)
    for index, line in enumerate(iter_import_report_lines(metadata.import_report)):
        print_paragraph(console, line, " " * len(data_prefix) if index else data_prefix)
    if include_date:
        as_of = metadata.as_of_date or Message("run-summary.own-as-of", "each customer's as_of")
        print_paragraph(
            console,
            Message("run-summary.as-of", "Records dated before {date} count.", date=as_of),
            format_label_column(Message("run-summary.date-label", "Day"), _LABEL_WIDTH),
        )
    notice_prefix = format_label_column(Message("run-summary.notice-label", "Note"), _LABEL_WIDTH)
    for notice in metadata.notices:
        print_paragraph(console, notice, notice_prefix, "yellow")


def print_analysis(console: Console, analysis: AnalysisResult, top: int) -> None:
    """Print the metadata and verdict counts of `analysis`, and its first `top` suspects."""
    results, total_count = analysis.results, analysis.metadata.customer_count
    print_run_metadata(console, analysis.metadata)
    if len(results) < total_count:
        heading = PluralMessage(
            "run-summary.selected-customers",
            "{count:,} customer selected of {total_count:,}",
            "{count:,} customers selected of {total_count:,}",
            count=len(results),
            total_count=total_count,
        )
    else:
        heading = PluralMessage(
            "run-summary.customers", "{count:,} customer", "{count:,} customers", count=len(results)
        )
    print_heading(console, heading)
    counts = results["verdict"].value_counts()
    for verdict in VERDICTS:
        share = counts[verdict] / max(len(results), 1)
        console.print(
            f"  {VERDICT_LABELS[verdict]:<10}{counts[verdict]:>11,}{share:>8.1%}",
            style=VERDICT_STYLES[verdict],
        )
    top_suspects = results.head(min(top, counts["suspect"]))
    if top_suspects.empty:
        return
    print_heading(
        console,
        PluralMessage(
            "run-summary.first-suspects",
            "The first {count:,} suspect",
            "The first {count:,} suspects",
            count=len(top_suspects),
        )
        if len(top_suspects) < counts["suspect"]
        else Message("run-summary.suspects", "The suspects"),
    )
    rank_header, score_header = Message("run-summary.rank", "Rank"), Message("run-summary.score", "Score")
    probability_header = Message("run-summary.probability", "Chance")
    columns: dict[Message, Iterable[str]] = {
        rank_header: top_suspects["rank"].astype(str),
        Message("run-summary.customer", "Customer"): top_suspects["customer_id"],
        score_header: [f"{score:g}" for score in top_suspects["score"]],
        probability_header: [
            format_value(probability, "%") for probability in top_suspects["probability"].dropna()
        ],
        Message("run-summary.loss-kind", "Possible"): [
            format_identifier(kind) for kind in top_suspects["kind"].astype("str").fillna("")
        ],
        Message("run-summary.top-rule", "Weightiest rule"): find_main_rules(
            analysis, len(top_suspects)
        ).fillna(""),
    }
    columns = {header: cells for header, cells in columns.items() if any(cells)}
    console.print(
        build_table(
            list(columns),
            zip(*columns.values(), strict=True),
            right_aligned=(rank_header, score_header, probability_header),
        )
    )
