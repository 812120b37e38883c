"""The sheets of an analysis workbook."""

from collections.abc import Iterator

import pandas as pd

from midas_es.common.messages import Message, render_messages
from midas_es.reports.aggregates import (
    aggregate_by_column,
    aggregate_by_rule,
    select_suspects,
    select_topic_points,
)
from midas_es.reports.checksums import compute_file_checksums, compute_knowledge_base_checksum
from midas_es.reports.customer_view import DEFAULT_INSTRUCTION, SCORE_DISCLAIMER
from midas_es.results.displayed_columns import get_output_name
from midas_es.results.models import AnalysisResult


def _iter_metadata_rows(
    analysis: AnalysisResult,
) -> Iterator[tuple[Message, Message | str, Message | str, int | None]]:
    """Yield the item, source, detail and count of each row of the metadata sheet."""
    metadata, customers_label = analysis.metadata, Message("workbook.customers", "Customers")
    as_of = metadata.as_of_date or Message("workbook.own-as-of", "each customer’s as_of")
    yield Message("workbook.caution", "Caution"), "", SCORE_DISCLAIMER, None
    yield (
        Message("workbook.day", "Day"),
        "",
        Message("workbook.as-of", "Records dated before {date} count.", date=as_of),
        None,
    )
    yield customers_label, "", Message("workbook.in-input", "in the input"), metadata.customer_count
    yield customers_label, "", Message("workbook.judged", "judged"), len(analysis.results)
    for counts in metadata.import_report.source_counts:
        format_notes = f" ({', '.join(render_messages(counts.format_notes))})" if counts.format_notes else ""
        yield (
            Message("workbook.rows-read", "Rows read"),
            counts.source,
            counts.table + format_notes,
            counts.read_count,
        )
        yield Message("workbook.rows-used", "Rows used"), counts.source, counts.table, counts.used_count
        for reason, count in counts.rejected_counts.items():
            yield Message("workbook.rows-rejected", "Rows set aside"), counts.source, reason, count
    for warning in (*metadata.import_report.warnings, *metadata.notices):
        yield Message("workbook.remark", "Remark"), "", warning, None
    knowledge_base = metadata.knowledge_base
    checksum = compute_knowledge_base_checksum(knowledge_base)
    yield (
        Message("workbook.rules", "Rules"),
        metadata.rules_origin,
        _describe_checksum(checksum),
        len(knowledge_base.rules),
    )
    for path, checksum in compute_file_checksums(knowledge_base).items():
        yield Message("workbook.rule-file", "Rule file"), path, _describe_checksum(checksum), None


def _describe_checksum(checksum: str) -> Message:
    return Message("workbook.checksum", "checksum {checksum}", checksum=checksum)


def _reorder_columns(analysis: AnalysisResult) -> pd.DataFrame:
    """Return the results of `analysis` with the zone and the shown columns before the long texts."""
    moved_names = ["zone", *map(get_output_name, analysis.metadata.display.show_columns)]
    names = list(analysis.results.columns.drop(moved_names))
    text_index = names.index("rules")
    return analysis.results[[*names[:text_index], *moved_names, *names[text_index:]]]


def _build_suspect_sheet(analysis: AnalysisResult, suspects: pd.DataFrame) -> pd.DataFrame:
    """Return the `suspects` of `analysis` with what to check, and the terms that add up to each score."""
    instructions = analysis.suspect_summary["check"].reindex(suspects["customer_id"])
    suspects = suspects.assign(check=instructions.fillna(str(DEFAULT_INSTRUCTION)).array)
    return suspects.join(select_topic_points(analysis, suspects["customer_id"]), suffixes=("", "_points"))


def build_analysis_sheets(analysis: AnalysisResult) -> dict[str, pd.DataFrame]:
    """Build the sheets of `analysis` by name."""
    results = _reorder_columns(analysis)
    metadata_rows = [
        (str(item), str(source), str(detail), count)
        for item, source, detail, count in _iter_metadata_rows(analysis)
    ]
    sheets = {
        Message("workbook.suspects-sheet", "Suspects"): _build_suspect_sheet(
            analysis, select_suspects(results)
        ),
        Message("workbook.customers-sheet", "All customers"): results,
    }
    if results["zone"].notna().any():
        sheets[Message("workbook.zones-sheet", "Zones")] = aggregate_by_column(results, "zone")
    sheets[Message("workbook.rules-sheet", "Rules")] = aggregate_by_rule(analysis)
    sheets[Message("workbook.metadata-sheet", "Account of the data")] = pd.DataFrame(
        metadata_rows, columns=["item", "source", "detail", "count"]
    )
    return {str(name): table for name, table in sheets.items()}
