"""The commands `analyze` and `explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from midas_es.cli.options import (
    BillsArgument,
    CommonOptions,
    PriceOption,
    ShowColumnsOption,
    add_common_options,
    describe_writing_step,
)
from midas_es.common.messages import Message, MessageSequence
lazy from midas_es.api import analysis
lazy from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
lazy from midas_es.reports.customer_view import SCORE_DISCLAIMER
lazy from midas_es.reports.terminal.analysis import print_analysis, print_run_metadata
lazy from midas_es.reports.terminal.comparison import print_comparison
lazy from midas_es.reports.terminal.console import create_console, print_paragraph, print_written_paths
lazy from midas_es.reports.terminal.explanation import print_bills, print_explanation

_MAX_EXPLAINED_SUSPECTS = 3


@add_common_options
def analyze(
    common_options: CommonOptions,
    bills: BillsArgument,
    top: Annotated[
        int, Option(metavar="N", min=0), Message("help.analyze-top", "How many suspects to list.")
    ] = 15,
    output_paths: Annotated[
        list[Path] | None,
        Option("--out", metavar="FILE"),
        Message(
            "help.analyze-out",
            "Write the results: an .html report, .xlsx, .csv, .parquet or .jsonl. Repeatable.",
        ),
    ] = None,
    against: Annotated[
        Path | None,
        Option(metavar="DIR"),
        Message("help.analyze-against", "An earlier knowledge base, to see whom your edits add and drop."),
    ] = None,
    show_columns: ShowColumnsOption = None,
    price: PriceOption = None,
) -> None:
    """Analyze `bills`, write `output_paths`, and print the `top` suspects and what has changed."""
    with common_options.start_run(bills, output_paths, analysis.ANALYSIS_SUFFIXES) as options:
        result = analysis.analyze(
            bills or None, against=against, show_columns=show_columns, price=price, **options
        )
        explained_count = 0 if against else min(top, _MAX_EXPLAINED_SUSPECTS)
        details = result.get_customer_details(
            result.suspects["customer_id"].head(explained_count), evaluate_gates_per_subject
        )
        for path in output_paths or ():
            options["progress"](describe_writing_step(path))
            result.write(path)
        common_options.write_rejects(result.analysis_result.metadata)
    console = create_console()
    print_analysis(console, result.analysis_result, 0 if against else top)
    for detail in details:
        console.print()
        console.rule()
        print_explanation(console, detail)
    if result.comparison:
        if details:
            console.print()
            console.rule()
        print_comparison(console, result.comparison, top)
    console.print()
    print_paragraph(
        console,
        MessageSequence(
            SCORE_DISCLAIMER,
            Message("cli.explain-hint", "`midas-es explain BILLS CUSTOMER` shows any customer.")
            if bills
            else Message("cli.workspace-explain-hint", "`midas-es explain CUSTOMER` shows any customer."),
        ),
    )
    print_written_paths(output_paths or [])


@add_common_options
def explain(
    common_options: CommonOptions,
    bills: BillsArgument,
    customer_id: Annotated[
        str, Argument(metavar="CUSTOMER"), Message("help.explain-customer", "The customer's id.")
    ],
    why_not: Annotated[
        str | None,
        Option(metavar="RULE"),
        Message("help.explain-why-not", "Show how each condition of this rule came out."),
    ] = None,
    output_path: Annotated[
        Path | None,
        Option("--out", metavar="FILE.html"),
        Message("help.explain-out", "Write a page to print."),
    ] = None,
    show_bills: Annotated[
        bool, Option("--bills"), Message("help.explain-bills", "Show the table of all the bills, as billed.")
    ] = False,
    show_columns: ShowColumnsOption = None,
    price: PriceOption = None,
) -> None:
    """Print the explanation of `customer_id`, with the conditions of the rule `why_not`."""
    with common_options.start_run(
        bills, [output_path] if output_path else [], analysis.EXPLANATION_SUFFIXES
    ) as options:
        explanation = analysis.explain(
            bills or None,
            customer_id,
            why_not,
            show_bills=show_bills,
            show_columns=show_columns,
            price=price,
            **options,
        )
        if output_path:
            explanation.write(output_path)
        common_options.write_rejects(explanation.metadata)
    console = create_console()
    print_run_metadata(console, explanation.metadata)
    console.print()
    print_explanation(console, explanation.customer_detail, explanation.why_not)
    if show_bills:
        print_bills(console, explanation.customer_detail)
    if output_path:
        console.print()
        print_written_paths([output_path])
