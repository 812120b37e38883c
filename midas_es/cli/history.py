"""The commands `record`, `performance` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from midas_es.common.messages import Message, PluralMessage
lazy from midas_es.api import history
lazy from midas_es.reports.terminal.console import create_console, print_paragraph, print_written_paths
lazy from midas_es.reports.terminal.performance import print_performance
lazy from midas_es.reports.terminal.recording import print_recording_summary


def record(
    paths: Annotated[
        list[Path],
        Argument(metavar="FILE..."),
        Message("help.record-files", "Filled-in visit lists: csv or xlsx."),
    ],
    force: Annotated[
        bool,
        Option("--force"),
        Message(
            "help.record-force",
            "Accept a date or a customer that differs from the plan, or a result that was corrected later.",
        ),
    ] = False,
) -> None:
    """Store the results in `paths`, and print what changed."""
    print_recording_summary(create_console(), history.record(paths, force=force))


def performance(
    output_paths: Annotated[
        list[Path] | None,
        Option("--out", metavar="FILE"),
        Message("help.performance-out", "Write an .html report, .xlsx or .json. Repeatable."),
    ] = None,
    price: Annotated[
        float | None,
        Option(metavar="MONEY"),
        Message("help.performance-price", "What a kWh is worth. By default, the price in midas.toml."),
    ] = None,
) -> None:
    """Print what the campaigns found, with a kWh at `price`, and write `output_paths`."""
    report = history.performance(price=price)
    report.validate_paths(output_paths or [])
    for path in output_paths or ():
        report.write(path)
    print_performance(console := create_console(), report.result)
    if output_paths:
        console.print()
        print_written_paths(output_paths)


def export(
    output_path: Annotated[
        Path,
        Option("--out", metavar="FILE"),
        Message("help.table-output-option", "A .csv, .xlsx, .parquet or .jsonl file."),
    ],
) -> None:
    """Write the history's visits to `output_path`."""
    visits = history.export(output_path)
    print_paragraph(
        create_console(),
        PluralMessage(
            "cli.exported-visits",
            "Wrote {count:,} visit to {path} ({pending_count:,} pending). It is valid as --inspections.",
            "Wrote {count:,} visits to {path} ({pending_count:,} pending). It is valid as --inspections.",
            count=len(visits),
            pending_count=int((visits["result"] == "pending").sum()),
            path=output_path,
        ),
    )
