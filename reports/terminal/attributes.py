"""Prints an attribute selection."""

from midas_es.common.text import sanitize_text
from midas_es.miners.attributes.maia import AttributeSelectionResult
from midas_es.reports.attribute_view import build_selection_tables, summarize_selection
from midas_es.reports.terminal.console import build_table, create_console


def print_attribute_selection(result: AttributeSelectionResult) -> None:
    """Print the tables of `result`, then its summary, which stays on screen when the command ends."""
    console = create_console()
    for target, selection in result.targets.items():
        for table in reversed(build_selection_tables(result, selection)):
            console.print(sanitize_text(f"{target}: {table.title}"), style="bold")
            console.print(
                build_table(
                    table.text_headers + table.numeric_headers,
                    table.rows,
                    right_aligned=table.numeric_headers,
                ),
                "",
            )
    for target, selection in result.targets.items():
        console.print(sanitize_text(target), style="bold")
        for paragraph in (*summarize_selection(result, selection), *selection.notes):
            console.print(sanitize_text(str(paragraph)))
        console.print()
