"""The commands `attributes` and `limits`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from midas_es.common.messages import Message
lazy from midas_es.api import maia
lazy from midas_es.common.files import validate_output_paths
lazy from midas_es.continuity.config import LimitConfig
lazy from midas_es.reports.export.attribute_selection import (
    ATTRIBUTE_SELECTION_RENDERERS,
    write_attribute_selection,
)
lazy from midas_es.reports.export.tables import TABLE_WRITERS, write_table
lazy from midas_es.reports.terminal.attributes import print_attribute_selection
lazy from midas_es.reports.terminal.console import print_written_paths, show_progress
lazy from midas_es.reports.terminal.limits import print_limits, print_set_explanation


class SearchPreset(StrEnum):
    """The values of `--search`."""

    QUICK = "quick"
    LONG = "long"
    PAPER = "paper"


TableArgument = Annotated[
    Path,
    Argument(metavar="TABLE"),
    Message("help.table-argument", "A row for each consumer set, or other unit."),
]
IgnoreOption = Annotated[
    list[str] | None,
    Option(metavar="COL"),
    Message("help.ignore-option", "A column that is no attribute. Repeatable."),
]
SeedOption = Annotated[int, Option(), Message("help.seed-option", "The same seed gives the same choice.")]


def attributes(
    table: TableArgument,
    target: Annotated[
        list[str],
        Option(metavar="COL"),
        Message("help.attributes-target", "The column to predict, such as DEC. Repeatable."),
    ],
    id_column: Annotated[
        str | None,
        Option("--id", metavar="COL"),
        Message("help.attributes-id", "The column that names the rows."),
    ] = None,
    ignore: IgnoreOption = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL"),
        Message("help.attributes-keep", "Use this though it looks like an id or a copy of the target."),
    ] = None,
    groups: Annotated[
        str | None,
        Option(metavar="COL"),
        Message("help.attributes-groups", "Hold out whole groups of this column, such as utilities."),
    ] = None,
    categories: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message(
            "help.attributes-categories", "A table of `attribute` and `category`, for shares by category."
        ),
    ] = None,
    search: Annotated[
        SearchPreset,
        Option(),
        Message(
            "help.attributes-search",
            "`long` takes minutes; `paper`, the paper's full search, can take hours.",
        ),
    ] = SearchPreset.QUICK,
    trials: Annotated[
        int | None,
        Option(min=1),
        Message("help.attributes-trials", "Tuning trials, in place of the search's own number."),
    ] = None,
    at_least: Annotated[
        int, Option(min=1), Message("help.attributes-at-least", "The fewest attributes to choose.")
    ] = 4,
    at_most: Annotated[
        int | None, Option(min=1), Message("help.attributes-at-most", "The most attributes to choose.")
    ] = None,
    seed: SeedOption = 0,
    output_paths: Annotated[
        list[Path] | None,
        Option("--out", metavar="FILE"),
        Message("help.attributes-out", "A .json or .html file. Repeatable."),
    ] = None,
) -> None:
    """Select the attributes of `table` for each `target`, write `output_paths`, and print the result."""
    validate_output_paths(
        output_paths or [], ATTRIBUTE_SELECTION_RENDERERS, filter(None, [table, categories])
    )
    with show_progress() as report_progress:
        result = maia.attributes(
            table,
            target,
            id=id_column,
            ignore=ignore or (),
            keep=keep or (),
            groups=groups,
            categories=categories,
            search=search.value,
            trials=trials,
            at_least=at_least,
            at_most=at_most,
            seed=seed,
            report=report_progress,
        )
    for path in output_paths or []:
        write_attribute_selection(result, path)
    print_attribute_selection(result)
    print_written_paths(output_paths or [])


def limits(
    table: TableArgument,
    target: Annotated[
        str,
        Option(metavar="COL"),
        Message("help.limits-target", "The indicator to limit, such as DEC or FEC."),
    ],
    id_column: Annotated[
        str, Option("--id", metavar="COL"), Message("help.limits-id", "The column that names the sets.")
    ],
    attributes: Annotated[
        list[str] | None,
        Option(metavar="A,B,..."),
        Message("help.limits-attributes", "What makes sets alike. Without it, MAIA chooses."),
    ] = None,
    output_paths: Annotated[
        list[Path] | None,
        Option("--out", metavar="FILE"),
        Message("help.limits-out", "A .csv, .xlsx, .parquet or .jsonl file. Repeatable."),
    ] = None,
    explain: Annotated[
        str | None,
        Option(metavar="ID"),
        Message("help.limits-explain", "Show this set's look-alikes and where its limit comes from."),
    ] = None,
    current_limit: Annotated[
        str | None,
        Option(metavar="COL"),
        Message("help.limits-current-limit", "Today's limits, from which a yearly path starts."),
    ] = None,
    year: Annotated[
        str | None,
        Option(metavar="COL"),
        Message("help.limits-year", "The year, when a set has a row for each."),
    ] = None,
    isolated: Annotated[
        str | None,
        Option(metavar="COL"),
        Message("help.limits-isolated", "Yes for sets in isolated systems."),
    ] = None,
    interruptions: Annotated[
        Path | None,
        Option(metavar="FILE"),
        Message("help.limits-interruptions", "Interruption records, to compute DEC and FEC from."),
    ] = None,
    consumers: Annotated[
        str | None,
        Option(metavar="COL"),
        Message("help.limits-consumers", "Each set's number of consumer units, for --interruptions."),
    ] = None,
    percentile: Annotated[
        float,
        Option(),
        Message("help.limits-percentile", "The percentile of the look-alikes that is the limit."),
    ] = 20,
    isolated_percentile: Annotated[
        float, Option(), Message("help.limits-isolated-percentile", "The same, for isolated systems.")
    ] = 50,
    min_similar: Annotated[int, Option(), Message("help.limits-min-similar", "The fewest look-alikes.")] = 50,
    max_similar: Annotated[int, Option(), Message("help.limits-max-similar", "The most look-alikes.")] = 100,
    heterogeneity: Annotated[
        float, Option(), Message("help.limits-heterogeneity", "How unlike a look-alike may be, in per cent.")
    ] = 20,
    years: Annotated[
        int, Option(), Message("help.limits-years", "The latest years that performance is averaged over.")
    ] = 3,
    path_years: Annotated[
        int, Option(), Message("help.limits-path-years", "The years from the current limit to the new one.")
    ] = 8,
    round_to: Annotated[
        float,
        Option(),
        Message("help.limits-round-to", "Round the path up to a multiple of this; 0 for none."),
    ] = 1,
    min_minutes: Annotated[
        float, Option(), Message("help.limits-min-minutes", "Shorter interruptions do not count.")
    ] = 3,
    ignore: IgnoreOption = None,
    seed: SeedOption = 0,
) -> None:
    """Compute the limits of `target` in `table`, and print a summary or the set `explain`."""
    validate_output_paths(output_paths or [], TABLE_WRITERS, filter(None, [table, interruptions]))
    config = LimitConfig(
        percentile=percentile,
        isolated_percentile=isolated_percentile,
        min_similar=min_similar,
        max_similar=max_similar,
        heterogeneity=heterogeneity,
        years=years,
        path_years=path_years,
        round_to=round_to,
        min_minutes=min_minutes,
    )
    with show_progress() as report_progress:
        result = maia.limits(
            table,
            target,
            id_column,
            attributes=attributes or (),
            ignore=ignore or (),
            year=year,
            current_limit=current_limit,
            isolated=isolated,
            interruptions=interruptions,
            consumers=consumers,
            method=config,
            seed=seed,
            report=report_progress,
        )
    for path in output_paths or []:
        write_table(result.table.reset_index(), path)
    if explain is None:
        print_limits(result)
    else:
        print_set_explanation(result, explain)
    print_written_paths(output_paths or [])
