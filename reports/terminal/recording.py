"""Prints what `record` stored."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Console

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, PluralMessage
from midas_es.reports.campaign_view import MAX_LISTED_ITEMS, truncate_list
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph
from midas_es.results.recording import RecordedRow, RecordingSummary, RowOutcome

_NEW_OUTCOMES = (RowOutcome.NEW, RowOutcome.UNPLANNED)


def _describe_new_results(rows: Sequence[RecordedRow]) -> Iterator[Message]:
    results = [row.result for row in rows if row.result]
    counts = Counter(result.result for result in results)
    yield PluralMessage(
        "recording.new-results",
        "Recorded {count:,} new result: {counts}.",
        "Recorded {count:,} new results: {counts}.",
        count=len(results),
        counts=[f"{count:,} {name}" for name, count in counts.most_common()],
    )
    if energies := [result.recovered_kwh for result in results if result.recovered_kwh is not None]:
        yield Message("recording.energy", "Energy recovered: {kwh:,.0f} kWh.", kwh=sum(energies))
    yield Message(
        "recording.date-range",
        "First visit: {first}. Last visit: {last}.",
        first=min(result.date for result in results),
        last=max(result.date for result in results),
    )


def _format_field(value: object) -> Message | str:
    if value is None:
        return Message("recording.blank", "(blank)")
    return format_value(value, "full") if isinstance(value, float) else str(value)


def _print_differences(console: Console, rows: Sequence[RecordedRow]) -> None:
    """Print each field in which `rows` differ from the results that their visits had."""
    table_rows = []
    for row in rows:
        labels = [row.customer_id, f"{row.location.source}:{row.location.line}"]
        for name, value in vars(row.result).items():
            if (previous_value := getattr(row.previous_result, name)) != value:
                table_rows.append([*labels, name, _format_field(previous_value), _format_field(value)])
                labels = ["", ""]
    headers = [
        Message("recording.customer", "Customer"),
        Message("recording.line", "Line"),
        Message("recording.column", "Column"),
        Message("recording.stored-value", "On record"),
        Message("recording.file-value", "In the file"),
    ]
    console.print(build_table(headers, table_rows))


def print_recording_summary(console: Console, summary: RecordingSummary) -> None:
    """Print the new results of `summary`, every correction, and the rows that were not stored."""
    if new_rows := summary.select_rows(*_NEW_OUTCOMES):
        print_paragraph(console, " ".join(map(str, _describe_new_results(new_rows))))
    else:
        print_paragraph(console, Message("recording.no-new-results", "No new results."))
    if unchanged_rows := summary.select_rows(RowOutcome.UNCHANGED):
        print_paragraph(
            console,
            PluralMessage(
                "recording.unchanged",
                "{count:,} result was already on record.",
                "{count:,} results were already on record.",
                count=len(unchanged_rows),
            ),
        )
    if unplanned_rows := summary.select_rows(RowOutcome.UNPLANNED):
        notice = PluralMessage(
            "recording.unplanned",
            "{count:,} new result is for a visit that no campaign here planned: {ids}. Check the id.",
            "{count:,} new results are for visits that no campaign here planned: {ids}. Check the ids.",
            count=len(unplanned_rows),
            ids=truncate_list([row.customer_id for row in unplanned_rows], MAX_LISTED_ITEMS),
        )
        print_paragraph(console, notice, style="yellow")
    for warning in summary.warnings:
        print_paragraph(console, warning, style="yellow")
    print_paragraph(
        console,
        PluralMessage(
            "recording.pending",
            "{count:,} planned visit is still pending.",
            "{count:,} planned visits are still pending.",
            count=summary.pending_count,
        )
        if summary.pending_count
        else Message("recording.none-pending", "No planned visit is pending."),
    )
    if corrected_rows := summary.select_rows(RowOutcome.CORRECTED):
        heading = PluralMessage(
            "recording.corrections",
            "{count:,} correction replaced the result on record",
            "{count:,} corrections replaced the results on record",
            count=len(corrected_rows),
        )
        print_heading(console, heading)
        _print_differences(console, corrected_rows)
    if outdated_rows := summary.select_rows(RowOutcome.OUTDATED):
        heading = PluralMessage(
            "recording.outdated",
            "{count:,} row was not stored, because another file has since corrected it",
            "{count:,} rows were not stored, because another file has since corrected them",
            count=len(outdated_rows),
        )
        print_heading(console, heading)
        _print_differences(console, outdated_rows)
        print_paragraph(
            console, Message("recording.force-hint", "If this file is right, record it with --force.")
        )
