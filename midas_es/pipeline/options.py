"""The options that every command that reads bills shares."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from midas_es.common.errors import UsageError
from midas_es.common.files import PathArgument
from midas_es.common.messages import Message
from midas_es.engine.evaluation.values import EPOCH
from midas_es.ingestion.formats.discovery import TableSource

BillSources = TableSource | Sequence[TableSource]
ProgressCallback = Callable[[Message], None]
_NON_PATH_OPTIONS = ("as_of", "where", "format", "back_billing", "scheduler")


class RunOptions(TypedDict, total=False):
    """The options that commands share. A table is a path or a DataFrame."""

    customers: TableSource | None
    inspections: TableSource | Sequence[TableSource] | None
    events: TableSource | Sequence[TableSource] | None
    tables: Mapping[str, TableSource | Sequence[TableSource]] | None
    transformers: TableSource | None
    columns: PathArgument | None
    format: str | None
    as_of: str | datetime.date | None
    where: str | None
    kb: PathArgument | None
    rules: PathArgument | Sequence[PathArgument] | None
    back_billing: str
    scheduler: str | None
    progress: ProgressCallback


def ensure_list(value: object) -> list[Any]:
    """Return the items of a sequence, no items for None, and any other `value` as the only item."""
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def list_input_paths(bills: BillSources, options: RunOptions) -> tuple[Path, ...]:
    """List the paths in `bills` and `options`."""
    values: Iterable[object] = [
        bills,
        *(value for name, value in options.items() if name not in _NON_PATH_OPTIONS),
        *(options.get("tables") or {}).values(),
    ]
    return tuple(
        Path(item) for value in values for item in ensure_list(value) if isinstance(item, str | PathLike)
    )


def parse_date_option(value: str | datetime.date, option: str = "--as-of") -> float:
    """Convert the `value` of `option` to a day number, or raise `UsageError`."""
    try:
        date = datetime.date.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        raise UsageError(
            Message(
                "options.invalid-date",
                "{option} {value} is not a date. Write year-month-day, as in 2024-01-31.",
                option=option,
                value=value,
            )
        ) from None
    return float(date.toordinal() - EPOCH.toordinal())


def get_column_map_path(options: RunOptions) -> Path | None:
    """Return the path of the --columns file in `options`, if there is one."""
    return None if (columns := options.get("columns")) is None else Path(columns)


def get_progress_callback(options: RunOptions) -> ProgressCallback:
    """Return the `progress` callback of `options`, or one that does nothing."""
    return options.get("progress", lambda _: None)
