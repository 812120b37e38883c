"""The `attributes` and `limits` functions: attribute selection, and continuity limits for consumer sets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from midas_es.common.errors import InputError, UsageError
from midas_es.common.messages import Message
from midas_es.continuity.config import LimitConfig
from midas_es.continuity.consumer_sets import (
    aggregate_rows_per_set,
    parse_boolean_column,
    parse_non_negative_column,
)
from midas_es.continuity.indicators import INDICATOR_NAMES, compute_indicators
from midas_es.continuity.limits import LimitsResult, compute_limits
from midas_es.ingestion.formats.discovery import TableSource
from midas_es.ingestion.generic_tables import find_column, parse_numeric_column, read_table, require_column
from midas_es.miners.attributes.config import SEARCH_PRESETS
lazy from midas_es.miners.attributes.maia import AttributeSelectionResult, select_attributes
lazy from midas_es.miners.attributes.preprocessing import prepare_train_test_split

ColumnNames = str | Sequence[str]
_MAX_SEED = 2**32 - 1
_INDICATOR_COLUMN_INDEX = 3  # where the computed indicators are inserted in the table of limits


def _report_target_step(report: Callable[[Message], None], target: str, step: Message) -> None:
    report(Message("progress.target-step", "{target}: {step}", target=target, step=step))


def attributes(
    table: TableSource,
    target: ColumnNames,
    *,
    id: str | None = None,
    ignore: ColumnNames = (),
    keep: ColumnNames = (),
    groups: str | None = None,
    categories: TableSource | None = None,
    search: str = "quick",
    trials: int | None = None,
    at_least: int = 4,
    at_most: int | None = None,
    seed: int = 0,
    report: Callable[[Message], None] = lambda _: None,
) -> AttributeSelectionResult:
    """Select the columns of `table` that predict each `target`, by MAIA.

    `report` receives the progress. The other arguments are the options of `midas-es attributes`.
    """
    if search not in SEARCH_PRESETS:
        raise UsageError(
            Message(
                "attributes.unknown-search",
                "There is no --search `{search}`. Choose from {presets}.",
                search=search,
                presets=list(SEARCH_PRESETS),
            )
        )
    for option, count in {"--trials": trials, "--at-least": at_least, "--at-most": at_most}.items():
        if count is not None and count < 1:
            raise UsageError(
                Message(
                    "attributes.count-too-small",
                    "{option} is {value}. Give 1 or more.",
                    option=option,
                    value=count,
                )
            )
    if not 0 <= seed <= _MAX_SEED:
        raise UsageError(
            Message(
                "attributes.seed-range",
                "--seed is {value}. Give a seed from 0 to {maximum}.",
                value=seed,
                maximum=_MAX_SEED,
            )
        )
    search_config = replace(SEARCH_PRESETS[search], trial_count=trials or SEARCH_PRESETS[search].trial_count)
    rows = _read_input_table(table)
    targets = _resolve_column_names(rows, target, "--target")
    if not targets:
        raise UsageError(Message("attributes.no-target", "Name a column to predict with --target."))
    groups = groups and require_column(rows, groups, "--groups")
    if groups in targets:
        raise InputError(
            Message(
                "attributes.target-is-group",
                "`{column}` is given as both --target and --groups. Name another column for one.",
                column=groups,
            )
        )
    excluded_columns = {
        *_resolve_column_names(rows, id or (), "--id"),
        *_resolve_column_names(rows, ignore, "--ignore"),
        *targets,
    } - {groups}
    kept_columns = _resolve_column_names(rows, keep, "--keep")
    categories_by_attribute = None if categories is None else _read_attribute_categories(categories, rows)

    # Every target is checked before the first long search starts.
    splits = [
        prepare_train_test_split(
            rows.drop(columns=list(excluded_columns - {name})),
            name,
            group_column=groups,
            kept_columns=kept_columns,
            seed=seed,
        )
        for name in targets
    ]
    selections = {}
    for split in splits:
        selections[split.target_name] = select_attributes(
            split,
            search_config,
            min_attribute_count=at_least,
            max_attribute_count=at_most,
            seed=seed,
            report_progress=partial(_report_target_step, report, split.target_name),
        )
    return AttributeSelectionResult(selections, search, seed, groups, categories_by_attribute)


_run_attribute_selection = attributes  # in `limits`, the name is a parameter


def limits(
    table: TableSource,
    target: str,
    id: str,
    *,
    attributes: ColumnNames = (),
    ignore: ColumnNames = (),
    year: str | None = None,
    current_limit: str | None = None,
    isolated: str | None = None,
    interruptions: TableSource | None = None,
    consumers: str | None = None,
    method: LimitConfig | None = None,
    seed: int = 0,
    report: Callable[[Message], None] = lambda _: None,
) -> LimitsResult:
    """Compute the limit of `target` for each consumer set in `table`, by the dynamic method.

    `report` receives the progress. The other arguments are the options of `midas-es limits`.
    """
    method = method or LimitConfig()
    rows = _read_input_table(table, text_columns=[id])
    id = require_column(rows, id, "--id")
    year = year and require_column(rows, year, "--year")
    if year == id:
        raise InputError(
            Message(
                "limits.id-is-year",
                "`{column}` is given as both --id and --year. Name another column for one.",
                column=id,
            )
        )
    target_column = require_column(rows, target, "--target") if interruptions is None else None
    if target_column and target_column in (id, year):
        raise InputError(
            Message(
                "limits.target-is-key",
                "`{column}` is the --id or --year, and cannot be the target as well. Name a "
                "column such as DEC or FEC.",
                column=target_column,
            )
        )
    sets = aggregate_rows_per_set(rows, id, target_column, year, method.years)

    indicators, notes = pd.DataFrame(index=sets.index), list[Message]()
    if interruptions is not None:
        if target.upper() not in INDICATOR_NAMES or consumers is None:
            raise InputError(
                Message(
                    "limits.interruptions-options",
                    "With --interruptions, give --target DEC or FEC, and name the table's column "
                    "of consumer units with --consumers.",
                )
            )
        consumer_counts = parse_non_negative_column(sets, require_column(sets, consumers, "--consumers"))
        indicators, notes = compute_indicators(
            _read_input_table(interruptions, text_columns=[id, "set_id"]), id, consumer_counts, method
        )
        sets = sets.assign(**{name: indicators[name] for name in INDICATOR_NAMES})
    target = target_column or target.upper()

    current_limit = current_limit and require_column(sets, current_limit, "--current-limit")
    isolated = isolated and require_column(sets, isolated, "--isolated")
    current_limits = parse_non_negative_column(sets, current_limit) if current_limit else None
    is_isolated = parse_boolean_column(sets, isolated) if isolated else None
    names = _resolve_column_names(sets, attributes, "--attributes")
    if target in names:
        raise InputError(
            Message(
                "limits.target-is-attribute",
                "{column} cannot be an attribute: sets would be compared with those that do "
                "as badly. Remove it from --attributes.",
                column=target,
            )
        )
    if not names:
        ignored_columns = [name for name in _resolve_column_names(rows, ignore, "--ignore") if name in sets]
        ignored_columns += [name for name in (current_limit, isolated) if name]
        selection = _run_attribute_selection(
            sets.sort_index(), target, ignore=ignored_columns, seed=seed, report=report
        ).targets[target]
        names = list(selection.selected)
        notes += [
            Message(
                "limits.maia-selection",
                "MAIA chose the attributes, with a test R² of {test_r2:.2f}.",
                test_r2=selection.chosen.test_r2,
            ),
            *selection.notes,
        ]

    report(Message("progress.finding-similar-sets", "finding the similar sets"))
    values = pd.DataFrame({name: parse_numeric_column(sets, name) for name in names})
    result = compute_limits(
        values, sets[target], method, is_isolated=is_isolated, current_limits=current_limits, notes=notes
    )
    if id in result.table:
        raise InputError(
            Message(
                "limits.reserved-id-column",
                "The results have a column `{column}` of their own. Rename the --id column.",
                column=id,
            )
        )
    return replace(
        result,
        table=pd.concat(
            [
                result.table.iloc[:, :_INDICATOR_COLUMN_INDEX],
                indicators,
                result.table.iloc[:, _INDICATOR_COLUMN_INDEX:],
            ],
            axis=1,
        ),
    )


def _read_input_table(source: TableSource, text_columns: Sequence[str] = ()) -> pd.DataFrame:
    rows = read_table(source, text_columns=text_columns).rename(columns=str).reset_index(drop=True)
    if rows.columns.has_duplicates:
        raise InputError(
            Message(
                "attributes.duplicate-column",
                "Two columns are named `{column}`. Rename one.",
                column=rows.columns[rows.columns.duplicated()][0],
            )
        )
    return rows


def _resolve_column_names(rows: pd.DataFrame, names: ColumnNames, option: str) -> list[str]:
    """Return the headers in `rows` for the `names` of `option`, which may be joined by commas."""
    arguments = [names] if isinstance(names, str) else names
    split_names = [
        split_name
        for name in arguments
        for split_name in ([name] if find_column(rows, name) else name.split(","))
    ]
    return list(
        dict.fromkeys(
            require_column(rows, split_name, option) for split_name in split_names if split_name.strip()
        )
    )


def _read_attribute_categories(source: TableSource, rows: pd.DataFrame) -> dict[str, str]:
    category_table = _read_input_table(source)
    name, category_column = find_column(category_table, "attribute"), find_column(category_table, "category")
    if name is None or category_column is None:
        raise InputError(
            Message(
                "attributes.categories-columns",
                "The --categories file needs the columns `attribute` and `category`. Name them so.",
            )
        )
    pairs = category_table[[name, category_column]].dropna().astype("str").to_numpy()
    categories_by_attribute = {
        header: category for attribute, category in pairs if (header := find_column(rows, attribute))
    }
    if not categories_by_attribute:
        raise InputError(
            Message(
                "attributes.categories-unmatched",
                "The --categories file names no column of the table. Check its `attribute` column.",
            )
        )
    return categories_by_attribute
