"""The commands `mine` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from midas_es.cli.options import BillsArgument, CommonOptions, add_common_options
from midas_es.common.messages import Message
lazy from midas_es.api import evaluation, mining
lazy from midas_es.common.files import write_text_atomic
lazy from midas_es.reports.export.json_documents import serialize_backtest
lazy from midas_es.reports.terminal.analysis import print_run_metadata
lazy from midas_es.reports.terminal.backtest import print_backtest
lazy from midas_es.reports.terminal.console import create_console, print_paragraph, print_written_paths
lazy from midas_es.reports.terminal.mining import print_mining_summary

MaxRulesOption = Annotated[
    int | None,
    Option(metavar="N", min=1, max=1000),
    Message("help.max-rules-option", "The most rules to mine: 30 for `scorecard`, or else 150."),
]
ExcludeOption = Annotated[
    list[str] | None,
    Option(metavar="COLUMN"),
    Message("help.exclude-option", "Mine no rule on this column, or on a fact made from it. Repeatable."),
]
UninspectedCleanOption = Annotated[
    bool,
    Option("--uninspected-clean"),
    Message(
        "help.uninspected-clean-option",
        "Count customers who were never inspected as clean, as the paper does.",
    ),
]


@add_common_options
def mine(
    common_options: CommonOptions,
    bills: BillsArgument,
    output_path: Annotated[
        Path, Option("--out", metavar="FILE"), Message("help.mine-out", "The .rules file to write.")
    ],
    method: Annotated[
        Literal["scorecard", "boost", "gri", "tree", "clusters", "terms", "peers"],
        Option(),
        Message(
            "help.mine-method",
            "The first five learn rules; `terms` learns words from notes; `peers`, who is alike.",
        ),
    ] = "scorecard",
    max_rules: MaxRulesOption = None,
    exclude: ExcludeOption = None,
    force: Annotated[
        bool, Option("--force"), Message("help.mine-force", "Replace the file, and any edits made to it.")
    ] = False,
    uninspected_clean: UninspectedCleanOption = False,
) -> None:
    """Mine `bills` by `method`, write the rule file `output_path`, and print a summary."""
    with common_options.start_run(bills) as options:
        mined_file = mining.mine(
            bills or None,
            output_path,
            method=method,
            max_rules=max_rules,
            exclude=exclude or (),
            force=force,
            uninspected_clean=uninspected_clean,
            **options,
        )
        common_options.write_rejects(mined_file.metadata)
    console = create_console()
    print_run_metadata(console, mined_file.metadata, include_date=False)
    console.print()
    print_mining_summary(console, mined_file.summary)
    print_paragraph(
        console,
        Message(
            "cli.mine-wrote-file",
            "Wrote {path}. To use it, add --rules {path}, or keep it in the folder of your other rules.",
            path=output_path,
        ),
    )


@add_common_options
def evaluate(
    common_options: CommonOptions,
    bills: BillsArgument,
    method: Annotated[
        Literal["scorecard", "boost", "gri", "tree", "clusters"] | None,
        Option(),
        Message("help.evaluate-method", "Mine by this method inside the test, for held-out figures."),
    ] = None,
    folds: Annotated[
        int, Option(metavar="K", min=2, max=100), Message("help.evaluate-folds", "Folds of cross-validation.")
    ] = 10,
    split: Annotated[
        str | None,
        Option(metavar="DATE"),
        Message("help.evaluate-split", "Test from this day on, and mine only from earlier inspections."),
    ] = None,
    visits: Annotated[
        list[int] | None,
        Option(metavar="N", min=1),
        Message("help.evaluate-visits", "Also give the hit rate of this many visits. Repeatable."),
    ] = None,
    against: Annotated[
        Path | None,
        Option(metavar="DIR"),
        Message("help.evaluate-against", "An earlier knowledge base, to see what your edits change."),
    ] = None,
    max_rules: MaxRulesOption = None,
    exclude: ExcludeOption = None,
    uninspected_clean: UninspectedCleanOption = False,
    output_path: Annotated[
        Path | None,
        Option("--out", metavar="FILE"),
        Message("help.evaluate-out", "Write the figures as .json."),
    ] = None,
) -> None:
    """Back-test the rules on `bills`, print the metrics, and write them to `output_path`."""
    with common_options.start_run(bills, [output_path] if output_path else [], (".json",)) as options:
        backtest = evaluation.evaluate(
            bills or None,
            method=method,
            max_rules=max_rules,
            exclude=exclude or (),
            folds=folds,
            split=split,
            visits=visits or (),
            against=against,
            uninspected_clean=uninspected_clean,
            **options,
        )
        common_options.write_rejects(backtest.metadata)
        if output_path:
            write_text_atomic(output_path, serialize_backtest(backtest))
    print_backtest(create_console(), backtest)
    if output_path:
        print_written_paths([output_path])
