"""Prints what the campaigns found."""

from rich.console import Console

from midas_es.common.messages import Message, PluralMessage
from midas_es.reports import performance_view
from midas_es.reports.terminal.console import build_table, print_heading, print_paragraph
from midas_es.results.performance import PerformanceResult

_MAX_ROW_COUNT = 12
_CHRONOLOGICAL_TABLES = ("campaigns", "months")  # of which the last rows are shown
# The other columns would not fit in 80 characters. The files have them.
_COLUMN_NAMES = ("visits", "pending", "no_access", "losses", "hit_rate", "recovered_kwh", "recovered_money")
_RULE_COLUMN_NAMES = ("visits", "losses", "hit_rate", "recovered_kwh")


def _print_metric_table(console: Console, table: performance_view.MetricTable) -> None:
    column_names = _RULE_COLUMN_NAMES if table.name == "rules" else _COLUMN_NAMES
    headers = {name: header for name, header in table.headers.items() if name in column_names}
    rows = [
        [label, *(cells[name] for name in headers)]
        for label, cells in zip(table.labels, table.cells, strict=True)
    ]
    listed_rows = rows[-_MAX_ROW_COUNT:] if table.name in _CHRONOLOGICAL_TABLES else rows[:_MAX_ROW_COUNT]
    print_heading(console, performance_view.TABLE_TITLES[table.name])
    numeric_headers = list(headers.values())
    rich_table = build_table([table.key_header, *numeric_headers], listed_rows, right_aligned=numeric_headers)
    for column in rich_table.columns[1:]:  # so that a header wraps, rather than a figure
        column.width = max(len(str(text)) for text in [*column.cells, *str(column.header).split()])
    console.print(rich_table)
    if unlisted_count := len(rows) - len(listed_rows):
        print_paragraph(
            console,
            PluralMessage(
                "performance.unlisted-rows",
                "--out writes {count:,} more row.",
                "--out writes {count:,} more rows.",
                count=unlisted_count,
            ),
        )
    if note := performance_view.TABLE_NOTES.get(table.name):
        print_paragraph(console, note)


def print_performance(console: Console, result: PerformanceResult) -> None:
    """Print the summary of `result`, its tables, and what to do next."""
    for paragraph in performance_view.iter_performance_summary(result):
        print_paragraph(console, paragraph)
    if result.total.empty:
        return
    print_paragraph(console, performance_view.HIT_RATE_DEFINITION)
    for table in performance_view.build_metric_tables(result):
        _print_metric_table(console, table)
    print_heading(console, Message("performance.next-steps", "What to do"))
    for warning in performance_view.iter_rule_declines(result):
        print_paragraph(console, warning, style="yellow")
    print_paragraph(console, performance_view.describe_mining_readiness(result.mining))
