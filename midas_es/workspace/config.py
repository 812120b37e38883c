"""Reads and validates `midas.toml`."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from midas_es.common.errors import InputError, UsageError, suggest_name
from midas_es.common.messages import Message
from midas_es.ingestion.formats.decoding import decode_file

CONFIG_FILENAME = "midas.toml"
HISTORY_FILENAME = "history.sqlite"
_LANGUAGES = ("en", "es", "pt")
_KEYS_BY_SECTION = {
    "inputs": ("bills", "customers", "inspections", "events", "tables", "transformers", "columns"),
    "options": ("language", "price", "currency", "show_columns"),
}
CONFIG_TEMPLATE = Message(
    "workspace.config-template",
    """\
# A command that is given no bills reads this file, and keeps its history in history.sqlite.
# After trying the synthetic region.csv, delete history.sqlite before you name your own bills.

[inputs]
bills = "region.csv"  # a file, a directory such as "bills/", or a list of them
# customers = "customers.csv"
# inspections = "inspections.csv"  # those that `midas-es record` has not stored
# events = "events.csv"  # the meters' alarms; this sample goes with region.csv
# tables = {{ orders = "orders.csv" }}  # dated tables of your own, by name
# transformers = "transformers.csv"
# columns = "map.toml"

[options]
# price = 0.18  # of a kWh
# currency = "EUR"
# show_columns = ["holder", "address"]  # of the bills or customers, to show beside each customer
""",
)


@dataclass(frozen=True)
class Workspace:
    """The settings of a directory with a `midas.toml`.

    Attributes:
        directory: The directory, to which the paths in the file are relative.
        inputs: The paths of each input, by option name.
        language: The language code, if the file sets one.
        price: The price of a kWh, if the file sets one.
        currency: The label of amounts of money, or an empty string.
        show_columns: The input columns to show beside a customer.
        tables: The paths of each dated table of the user's own, by name.
    """

    directory: Path
    inputs: Mapping[str, tuple[Path, ...]]
    language: str | None = None
    price: float | None = None
    currency: str = ""
    show_columns: tuple[str, ...] = ()
    tables: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)

    @property
    def history_path(self) -> Path:
        """The path of the SQLite database, which exists once something has been stored."""
        return self.directory / HISTORY_FILENAME

    @property
    def input_paths(self) -> tuple[Path, ...]:
        """The paths of all the inputs."""
        return tuple(path for paths in (*self.inputs.values(), *self.tables.values()) for path in paths)


def is_valid_price(value: object) -> bool:
    """Return whether `value` is a finite number above 0."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


def _is_text_list(value: object) -> bool:
    """Return whether `value` lists texts without control characters, which a Windows backslash produces."""
    return isinstance(value, list) and all(
        isinstance(item, str) and item.strip() and min(item) >= " " for item in value
    )


def _parse_document(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_file(path.read_bytes()).text)
    except OSError as error:
        raise InputError(
            Message(
                "workspace.config-unreadable",
                "Cannot read {path}: {reason}. Check that you may open it.",
                path=path,
                reason=error.strerror,
            )
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            Message(
                "workspace.config-syntax",
                "{path} is not valid TOML: {reason}. Put texts in quotes, write paths with /, as in "
                'bills = "C:/exports/bills.csv", and numbers with a decimal point, as in price = 0.18.',
                path=path,
                reason=str(error),
            )
        ) from error


def _validate_keys(path: Path, table: Mapping[str, Any], keys: Collection[str], prefix: str = "") -> None:
    for key in table:
        if key not in keys:
            raise InputError(
                Message(
                    "workspace.unknown-key",
                    "{path} has the unknown key `{key}`. In that position, write one of {keys}.",
                    path=path,
                    key=prefix + key,
                    keys=tuple(keys),
                ),
                suggest_name(key, keys),
            )


def _create_value_error(path: Path, key: str, value: object, example: str) -> InputError:
    return InputError(
        Message(
            "workspace.invalid-value",
            "In {path}, `{key}` cannot be {value}. Write it as in {example}.",
            path=path,
            key=key,
            value=repr(value),
            example=example,
        )
    )


def _parse_input_paths(path: Path, key: str, value: Any) -> tuple[Path, ...]:
    names = value if isinstance(value, list) else [value]
    if not _is_text_list(names) or (key == "columns" and len(names) > 1):
        suffix = "toml" if key == "columns" else "csv"
        raise _create_value_error(path, key, value, f'{key} = "exports/{key}.{suffix}"')
    return tuple(path.parent / name for name in names)


def _validate_options(path: Path, options: Mapping[str, Any]) -> None:
    checks = {
        "language": (options.get("language") in _LANGUAGES, " | ".join(f'"{code}"' for code in _LANGUAGES)),
        "price": (is_valid_price(options.get("price")), "0.18"),
        "currency": (isinstance(options.get("currency"), str), '"EUR"'),
        "show_columns": (_is_text_list(options.get("show_columns")), '["holder", "address"]'),
    }
    for key, value in options.items():
        is_valid, example = checks[key]
        if not is_valid:
            raise _create_value_error(path, key, value, f"{key} = {example}")


def find_workspace(directory: Path = Path()) -> Workspace | None:
    """Return the workspace in `directory`, or None if it has no `midas.toml`.

    Raises:
        InputError: The file is unreadable or invalid.
    """
    if not (path := directory / CONFIG_FILENAME).exists():
        return None
    document = _parse_document(path)
    _validate_keys(path, document, _KEYS_BY_SECTION)
    for section, table in document.items():
        if not isinstance(table, dict):
            raise _create_value_error(path, section, table, f"[{section}]")
        _validate_keys(path, table, _KEYS_BY_SECTION[section], f"{section}.")
    table_paths = document.get("inputs", {}).pop("tables", {})
    if not isinstance(table_paths, dict):
        raise _create_value_error(path, "tables", table_paths, 'tables = { orders = "orders.csv" }')
    tables = {name: _parse_input_paths(path, name, value) for name, value in table_paths.items()}
    inputs = {key: _parse_input_paths(path, key, value) for key, value in document.get("inputs", {}).items()}
    _validate_options(path, options := document.get("options", {}))
    return Workspace(
        directory, inputs, tables=tables, **options | {"show_columns": tuple(options.get("show_columns", ()))}
    )


def load_workspace(directory: Path = Path()) -> Workspace:
    """Return the workspace in `directory`, or raise `UsageError` if it has no `midas.toml`."""
    if workspace := find_workspace(directory):
        return workspace
    raise UsageError(
        Message(
            "workspace.not-found",
            "There is no midas.toml in {directory}. Change to your workspace's directory, or create one "
            "with `midas-es init`.",
            directory=directory.absolute(),
        )
    )
