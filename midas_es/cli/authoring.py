"""The commands `init`, `facts`, `notes`, `check` and `fmt`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from midas_es.cli.options import (
    BillsArgument,
    ColumnMapOption,
    CommonOptions,
    KnowledgeBaseOption,
    RulesOption,
    add_common_options,
)
from midas_es.common.messages import Message, PluralMessage
lazy from midas_es.api import authoring
lazy from midas_es.api.authoring import load_rule_set
lazy from midas_es.cli.check_arguments import classify_check_arguments
lazy from midas_es.common.files import validate_output_paths
lazy from midas_es.pipeline.run import prepare_run
lazy from midas_es.pipeline.scoring import compute_run_facts
lazy from midas_es.reports.export.tables import TABLE_WRITERS, write_table
lazy from midas_es.reports.terminal.analysis import print_run_metadata
lazy from midas_es.reports.terminal.authoring import print_check_result, print_facts, print_note_categories
lazy from midas_es.reports.terminal.console import create_console, print_paragraph, print_written_paths
lazy from midas_es.results.rule_coverage import RegionCheckResult
lazy from midas_es.workspace.inputs import resolve_inputs

TableOutputOption = Annotated[
    Path | None,
    Option("--out", metavar="FILE"),
    Message("help.table-output-option", "A .csv, .xlsx, .parquet or .jsonl file."),
]


def init(directory: Annotated[Path, Argument(metavar="[DIR]", show_default=False)] = Path()) -> None:
    """Create the starter files in `directory`, and print which already existed."""
    is_written_by_path, console = authoring.init(directory), create_console()
    print_paragraph(
        console,
        PluralMessage(
            "cli.init-wrote-files",
            "Wrote {count:,} file in {directory}.",
            "Wrote {count:,} files in {directory}.",
            count=sum(is_written_by_path.values()),
            directory=directory.absolute(),
        ),
    )
    if existing_names := [path.name for path, is_written in is_written_by_path.items() if not is_written]:
        print_paragraph(
            console, Message("cli.init-kept-files", "Left as they were: {names}.", names=existing_names)
        )
    print_paragraph(
        console,
        Message(
            "cli.init-next-step",
            "In that directory, `midas-es analyze` tries the rules in kb/ on the synthetic region.csv. "
            "To start on your own records, name them in midas.toml.",
        ),
    )


@add_common_options
def facts(
    common_options: CommonOptions,
    bills: BillsArgument,
    output_path: TableOutputOption = None,
) -> None:
    """Print the available facts, or write their values for `bills` to `output_path`."""
    console = create_console()
    with common_options.start_run(
        bills, [output_path] if output_path else [], tuple(TABLE_WRITERS)
    ) as options:
        prepared_run = prepare_run(*resolve_inputs(bills or None, options)) if bills or output_path else None
        rule_set = prepared_run.context.rule_set if prepared_run else load_rule_set(**options)
        if prepared_run:
            common_options.write_rejects(prepared_run.metadata)
            if output_path:
                write_table(compute_run_facts(prepared_run), output_path)
    if prepared_run:
        print_run_metadata(console, prepared_run.metadata)
    if output_path:
        print_written_paths([output_path])
    else:
        print_facts(console, rule_set)


def notes(
    notes_path: Annotated[
        Path, Argument(metavar="FILE"), Message("help.notes-file", "Inspections with a column of notes.")
    ],
    output_path: TableOutputOption = None,
    columns: ColumnMapOption = None,
    kb: KnowledgeBaseOption = None,
    rules: RulesOption = None,
) -> None:
    """Classify the notes in `notes_path`, and print the row count of each category."""
    validate_output_paths([output_path] if output_path else [], TABLE_WRITERS, [notes_path])
    classified_notes = authoring.notes(notes_path, kb=kb, rules=rules or (), columns=columns)
    if output_path:
        write_table(classified_notes, output_path)
    print_note_categories(create_console(), classified_notes["categories"])
    if output_path:
        print_written_paths([output_path])
    else:
        print_paragraph(
            create_console(), Message("cli.notes-output-hint", "Add --out FILE to get each row's categories.")
        )


@add_common_options
def check(
    common_options: CommonOptions,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]..."),
        Message("help.check-paths", "Rule files or their folder; and a region, to count firings."),
    ] = None,
) -> None:
    """Check the rules among `paths`, and exit with 1 if an example fails."""
    kb, rules, bills = classify_check_arguments(paths or [], common_options.kb)
    with replace(common_options, kb=kb, rules=[*rules, *(common_options.rules or ())]).start_run(
        bills
    ) as options:
        result = authoring.check(bills or None, **options)
    if isinstance(result, RegionCheckResult):
        common_options.write_rejects(result.metadata)
        print_run_metadata(create_console(), result.metadata)
        create_console().print()
    print_check_result(create_console(), result)
    raise Exit(1 if result.failed_examples else 0)


def fmt(
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]..."), Message("help.fmt-paths", "Rule files, or folders.")
    ] = None,
    check: Annotated[
        bool, Option("--check"), Message("help.fmt-check", "Change nothing; fail if a file would change.")
    ] = False,
) -> None:
    """Format the rule files in `paths`. With `check`, write nothing, and exit with 1 if any would change."""
    is_changed_by_path, console = authoring.fmt(paths or (), write=not check), create_console()
    for path in filter(is_changed_by_path.get, is_changed_by_path):
        print_paragraph(
            console,
            Message("cli.fmt-would-change", "Would change {path}", path=path)
            if check
            else Message("cli.fmt-changed", "Laid out {path}", path=path),
        )
    print_paragraph(
        console,
        PluralMessage(
            "cli.fmt-unchanged",
            "{count:,} file already in order.",
            "{count:,} files already in order.",
            count=len(is_changed_by_path) - sum(is_changed_by_path.values()),
        ),
    )
    raise Exit(int(check and any(is_changed_by_path.values())))
