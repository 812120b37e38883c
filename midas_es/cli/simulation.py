"""The command `simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from midas_es.common.messages import Message, PluralMessage
lazy from midas_es.api.simulation import write_simulation
lazy from midas_es.common.text import sanitize_text
lazy from midas_es.reports.terminal.console import show_progress


def simulate(
    customers: Annotated[int, Option(metavar="N"), Message("help.simulate-customers", "How many customers.")],
    output_path: Annotated[
        Path,
        Option("--out", metavar="FILE"),
        Message("help.simulate-out", "The bills and visits: .csv or .parquet."),
    ],
    months: Annotated[
        int, Option(metavar="M"), Message("help.simulate-months", "Months of bills, up to 2025-12-31.")
    ] = 36,
    seed: Annotated[
        int, Option(metavar="S"), Message("help.simulate-seed", "The same seed gives the same region.")
    ] = 0,
    truth: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message("help.simulate-truth", "Also write what really happened to each customer."),
    ] = None,
    transformers: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message("help.simulate-transformers", "Also write the energy metered at each transformer."),
    ] = None,
    events: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message("help.simulate-events", "Also write the meters' events."),
    ] = None,
    curves: Annotated[
        bool,
        Option("--curves"),
        Message(
            "help.simulate-curves", "Write the hourly curves of homes and transformers instead of bills."
        ),
    ] = False,
) -> None:
    """Write a synthetic region of `customers` over `months` to `output_path`."""
    with show_progress() as report_progress:
        row_count = write_simulation(
            output_path,
            customers,
            months,
            seed,
            truth,
            transformers,
            events=events,
            curves=curves,
            step=report_progress,
        )
    summary = Message(
        "cli.simulation-summary",
        "Wrote {path}: {rows} for {customers} over {months}.",
        path=output_path,
        rows=PluralMessage("cli.simulated-rows", "{count:,} row", "{count:,} rows", count=row_count),
        customers=PluralMessage(
            "cli.simulated-customers",
            "{count:,} synthetic customer",
            "{count:,} synthetic customers",
            count=customers,
        ),
        months=PluralMessage("cli.simulated-months", "{count} month", "{count} months", count=months),
    )
    print(sanitize_text(str(summary)))
