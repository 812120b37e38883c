"""The options that several commands share. A `Message` in an annotation is the parameter's help."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal
lazy import logging

from typer import Argument, Option

from midas_es.common.messages import Message
lazy from midas_es.common.errors import UsageError
lazy from midas_es.common.files import validate_output_paths
lazy from midas_es.pipeline.options import RunOptions, list_input_paths
lazy from midas_es.reports.export.tables import TABLE_WRITERS, write_table
lazy from midas_es.reports.terminal.console import show_progress
lazy from midas_es.results.models import RunMetadata
lazy from midas_es.workspace.inputs import list_workspace_input_paths

BILLS_ARGUMENT = Argument(metavar="[BILLS]", default_factory=list, show_default=False)
BILLS_HELP = Message(
    "help.bills",
    "The billing export: csv, xlsx or parquet; several files, or a folder. By default, that of midas.toml.",
)
BillsArgument = Annotated[list[Path], BILLS_ARGUMENT, BILLS_HELP]
ColumnMapOption = Annotated[
    Path | None,
    Option(metavar="MAP.toml"),
    Message("help.column-map-option", "Says what your own columns and codes mean."),
]
KnowledgeBaseOption = Annotated[
    Path | None,
    Option(metavar="DIR"),
    Message("help.knowledge-base-option", "The knowledge base. By default ./kb, or else the shipped one."),
]
ShowColumnsOption = Annotated[
    list[str] | None,
    Option("--show-column", metavar="COLUMN"),
    Message(
        "help.show-column", "An input column to show beside each customer, such as the holder. Repeatable."
    ),
]
PriceOption = Annotated[
    float | None,
    Option(metavar="MONEY"),
    Message("help.price-option", "What a kWh is worth, to value the stake."),
]
RulesOption = Annotated[
    list[Path] | None, Option(metavar="FILE"), Message("help.rules-option", "Rules to add to it. Repeatable.")
]


@dataclass(frozen=True)
class CommonOptions:
    """The options of every command that reads a region."""

    customers: Annotated[
        Path | None, Option(metavar="FILE"), Message("help.customers", "A row for each customer.")
    ] = None
    inspections: Annotated[
        list[Path] | None,
        Option(metavar="FILE"),
        Message("help.inspections", "Visits and notes. Repeatable."),
    ] = None
    events: Annotated[
        list[Path] | None,
        Option(metavar="FILE"),
        Message("help.events", "The meters' alarms and events, by customer or meter. Repeatable."),
    ] = None
    tables: Annotated[
        list[str] | None,
        Option("--table", metavar="NAME=FILE"),
        Message("help.tables", "A dated table of your own, such as orders=orders.csv. Repeatable."),
    ] = None
    transformers: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message("help.transformers", "The energy metered at each transformer."),
    ] = None
    columns: ColumnMapOption = None
    format: Annotated[
        str | None,
        Option(metavar="NAME"),
        Message(
            "help.format", "Read the bills in this known format, such as sips or f5d. Detected by default."
        ),
    ] = None
    as_of: Annotated[
        str | None,
        Option(metavar="DATE"),
        Message("help.as-of", "Use only records dated before this day, such as 2024-01-31."),
    ] = None
    where: Annotated[
        str | None,
        Option(metavar="CONDITION"),
        Message("help.where", 'Only some customers, such as "contracted_kw > 15".'),
    ] = None
    kb: KnowledgeBaseOption = None
    rules: RulesOption = None
    back_billing: Annotated[
        Literal["history", "spain", "brazil"],
        Option(),
        Message("help.back-billing", "How to estimate the energy at stake."),
    ] = "history"
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS"),
        Message("help.scheduler", "Send the records to this Dask cluster, and work there."),
    ] = None
    rejects: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message("help.rejects", "Write the rows that were set aside, with the reasons."),
    ] = None

    @contextmanager
    def start_run(
        self, bills: list[Path], output_paths: list[Path] | None = None, suffixes: tuple[str, ...] = ()
    ) -> Iterator[RunOptions]:
        """Validate `output_paths` against `suffixes` and the inputs, then yield the options for `bills`.

        Progress is shown until the block ends.
        """
        options: Any = {name: value for name, value in vars(self).items() if name != "rejects"}
        options["tables"] = _parse_table_options(self.tables) if self.tables else None
        reject_paths = [self.rejects] if self.rejects else []
        input_paths = list_input_paths(bills or list_workspace_input_paths(), options)
        validate_output_paths(output_paths or [], suffixes, input_paths)
        validate_output_paths(reject_paths, TABLE_WRITERS, input_paths)
        if self.rejects and self.rejects.resolve() in [path.resolve() for path in output_paths or []]:
            raise UsageError(
                Message(
                    "cli.same-output-and-rejects",
                    "--out and --rejects both name {path}. Give each a file of its own.",
                    path=self.rejects,
                )
            )
        with show_progress() as report_progress, _disable_logging():
            yield options | {"progress": report_progress}

    def write_rejects(self, metadata: RunMetadata) -> None:
        """Write the rejected rows of `metadata` to the path of `--rejects`, if it was given."""
        if self.rejects:
            rejected_rows = metadata.import_report.rejected_rows
            write_table(
                rejected_rows.reindex(columns=["source", "line", "reason"])
                if rejected_rows.empty
                else rejected_rows,
                self.rejects,
            )


def _parse_table_options(values: list[str]) -> dict[str, list[Path]]:
    """Return the paths in the `values` of --table, by table name."""
    paths_by_name: dict[str, list[Path]] = {}
    for value in values:
        name, _, path = value.partition("=")
        if not path:
            raise UsageError(
                Message(
                    "cli.invalid-table-option",
                    "--table {value} lacks a name or a file. Write it as in --table orders=orders.csv.",
                    value=value,
                )
            )
        paths_by_name.setdefault(name.strip(), []).append(Path(path))
    return paths_by_name


def describe_writing_step(output_path: Path) -> Message:
    """Return the progress step for writing `output_path`."""
    return Message("progress.writing-file", "Writing {path}", path=output_path)


@contextmanager
def _disable_logging() -> Iterator[None]:
    """Disable logging, because Dask logs a traceback for failures that the run retries or reports."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def add_common_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `common_options` parameter of `command` with the fields of `CommonOptions`."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        common_options = CommonOptions(
            **{field.name: arguments.pop(field.name) for field in fields(CommonOptions)}
        )
        command(common_options=common_options, **arguments)

    own_parameters = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != "common_options"
    ]
    signature = inspect.Signature([*own_parameters, *inspect.signature(CommonOptions).parameters.values()])
    run_command.__signature__ = signature  # type: ignore[attr-defined]
    run_command.__annotations__ = command.__annotations__ | CommonOptions.__annotations__
    return run_command
