"""Loads the column map: a utility's own headers, units, codes and format settings."""

import json
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from midas_es.common.dates import SECONDS_PER_MINUTE
from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message, MessageSequence
from midas_es.common.text import normalize_text
from midas_es.ingestion import limits
from midas_es.ingestion.formats.decoding import decode_file
from midas_es.ingestion.mapping.synonyms import SYNONYMS
from midas_es.schema.events import EVENT_LABELS, EVENT_STANDARDS
from midas_es.schema.tables import TABLE_SCHEMAS, UNIT_CONVERSIONS, get_table_schema

# The columns that each table section of a map may name.
_COLUMNS_BY_SECTION = {
    name: schema.input_columns for name, schema in TABLE_SCHEMAS.items() if schema.map_section == name
}
# The keys of [format], with their allowed values. An empty tuple allows any value.
FORMAT_CHOICES = {
    "decimal": (".", ","),
    "dates": ("day-first", "month-first", "year-first"),
    "shared_day": ("earlier", "later"),
    "same_period": ("add", "replace"),
    "separator": (),
    "encoding": (),
    "sheet": (),
    "header": ("none",),
    "interval_minutes": tuple(map(str, (1, 5, 10, 15, 20, 30, 60, 120, 180, 240))),
    "time_label": ("start", "end"),
    "energy": ("per-period", "cumulative", "day-to-date", "month-to-date", "year-to-date"),
    "ids": ("exact", "normalized"),
    "event_codes": EVENT_STANDARDS,
}
SERIES_KINDS = ("months", "months_back", "intervals")
NUMBER_PLACEHOLDER = "{n}"  # In a header template of [series].
VALUE_PLACEHOLDER = "{}"  # In a pattern of [file_name].
_CONSTANT_SECTIONS = ("title", "file_name", "constants")
CODED_COLUMN_VALUES = {name: tuple(meanings) for name, meanings in SYNONYMS["values"].items()}
CODED_COLUMN_VALUES |= dict.fromkeys(("solar", "cancelled"), CODED_COLUMN_VALUES.pop("yes_no"))
_VALUES_BY_SECTION = CODED_COLUMN_VALUES | {"event": tuple(EVENT_LABELS)}


@dataclass(frozen=True)
class ColumnMap:
    """The content of a --columns file.

    `headers` maps section -> column -> headers, and `values` maps column -> normalized code -> value.
    `default_values` has the value of a column's other codes. `rows` maps a header to the values of the rows
    to read, and `series` maps each of `SERIES_KINDS` to header templates. For a column that a file lacks,
    `title` has labels above the header, `file_name` has patterns, and `constants` has a value.
    """

    headers: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    format: Mapping[str, str] = field(default_factory=dict)
    default_values: Mapping[str, str] = field(default_factory=dict)
    rows: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    series: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    title: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    file_name: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    constants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def interval_seconds(self) -> int:
        """The length of an interval that the map states, or 0."""
        return int(self.format.get("interval_minutes", 0)) * SECONDS_PER_MINUTE

    def get_table_headers(self, table: str) -> dict[str, tuple[str, ...]]:
        """Return the mapped headers of each input column of `table`. Its section overrides `[columns]`."""
        schema = get_table_schema(table)
        headers = {**self.headers.get("columns", {}), **self.headers.get(schema.map_section, {})}
        return {name: headers[name] for name in headers if name in schema.input_columns}


def format_column_map_hint(section: str, *lines: str) -> Message:
    """Return a hint that shows `lines` under `section` of a column map."""
    return Message(
        "import.column-map-hint",
        "Put this in a file MAP.toml, and add --columns MAP.toml:\n  {snippet}",
        snippet="\n  ".join([f"[{section}]", *lines]),
    )


def format_toml_value(value: str | list[str]) -> str:
    """Format `value` as a TOML string or array."""
    return json.dumps(value, ensure_ascii=False)


def load_column_map(path: str | Path | None) -> ColumnMap:
    """Load and validate the column map at `path`. None gives an empty map."""
    if path is None:
        return ColumnMap()
    try:
        with Path(path).open("rb") as file:
            content = file.read(limits.MAX_COLUMN_MAP_BYTES + 1)
        if len(content) > limits.MAX_COLUMN_MAP_BYTES:
            raise ValueError(
                Message(
                    "import.map-too-large",
                    "it is larger than the limit of {limit:,} bytes.",
                    limit=limits.MAX_COLUMN_MAP_BYTES,
                )
            )
        return parse_column_map(tomllib.loads(decode_file(content).text))
    except OSError as error:
        raise InputError(
            Message(
                "import.map-unreadable",
                "Cannot read the map {path}: {cause}. Check its name.",
                path=str(path),
                cause=error.strerror,
            )
        ) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            Message(
                "import.map-syntax",
                'The map {path} is not valid TOML: {cause}. Headers need quotes: kwh = "Consumo"',
                path=str(path),
                cause=str(error),
            )
        ) from error
    except (ValueError, LookupError) as error:
        cause = error.args[0] if isinstance(error.args[0], Message) else str(error)
        raise InputError(
            Message("import.map-invalid", "In the map {path}, {cause}", path=str(path), cause=cause)
        ) from error


def parse_column_map(document: dict[str, Any]) -> ColumnMap:
    """Convert the TOML `document`, or raise `ValueError` with a `Message`."""
    all_columns = {name for names in _COLUMNS_BY_SECTION.values() for name in names}
    top_level_headers = {key: document.pop(key) for key in list(document) if key in all_columns}
    validate_section(
        document,
        Message("import.map-top-level", "the file"),
        [
            "columns",
            *_COLUMNS_BY_SECTION,
            "tables",
            "units",
            "values",
            "format",
            "rows",
            "series",
            *_CONSTANT_SECTIONS,
        ],
    )
    document["columns"] = top_level_headers | validate_section(
        document.get("columns", {}), "[columns]", all_columns
    )
    columns_by_section: dict[str, Collection[str]] = {"columns": all_columns, **_COLUMNS_BY_SECTION}
    for name, section in validate_section(document.get("tables", {}), "[tables]", None).items():
        schema = get_table_schema(name)
        document[schema.map_section], columns_by_section[schema.map_section] = section, schema.input_columns
    headers = {
        table: {
            name: convert_to_strings(entry)
            for name, entry in validate_section(document.get(table, {}), f"[{table}]", names).items()
        }
        for table, names in columns_by_section.items()
    }
    units_by_column = {
        name: [unit for unit, (base, _) in UNIT_CONVERSIONS.items() if base == symbol.unit.lower()]
        for name, symbol in _COLUMNS_BY_SECTION["bills"].items()
    }
    units = validate_section(
        document.get("units", {}), "[units]", [name for name in units_by_column if units_by_column[name]]
    )
    values: dict[str, dict[str, str]] = {}
    default_values = {}
    for column, section in validate_section(
        document.get("values", {}), "[values]", _VALUES_BY_SECTION
    ).items():
        choices = _VALUES_BY_SECTION[column]
        meanings = dict(validate_section(section, f"[values.{column}]", [*choices, "otherwise"]))
        if "otherwise" in meanings:
            default_values[column] = _validate_choice("otherwise", str(meanings.pop("otherwise")), choices)
        values[column] = {
            normalize_text(code): meaning
            for meaning, entry in meanings.items()
            for code in convert_to_strings(entry)
        }
    format_settings = {
        key: _validate_choice(key, str(value), FORMAT_CHOICES[key])
        for key, value in validate_section(document.get("format", {}), "[format]", FORMAT_CHOICES).items()
    }
    separator = format_settings.get("separator", ",")
    if len(separator.encode()) != 1 or separator in '\n\r"':
        raise ValueError(
            Message("import.map-separator", '`separator` must be one plain character, such as ";" or "\\t".')
        )
    "".encode(format_settings.get("encoding", "utf-8"))  # Raises LookupError for an unknown encoding.
    units = {
        name: _validate_choice(name, str(unit).lower(), units_by_column[name]) for name, unit in units.items()
    }
    return ColumnMap(
        headers,
        units,
        values,
        format_settings,
        default_values,
        rows=_parse_list_section(document, "rows", None),
        series=_parse_list_section(document, "series", SERIES_KINDS, NUMBER_PLACEHOLDER),
        title=_parse_list_section(document, "title", _COLUMNS_BY_SECTION["bills"]),
        file_name=_parse_list_section(document, "file_name", _COLUMNS_BY_SECTION["bills"], VALUE_PLACEHOLDER),
        constants=_parse_list_section(document, "constants", _COLUMNS_BY_SECTION["bills"]),
    )


def _parse_list_section(
    document: Mapping[str, Any], name: str, keys: Collection[str] | None, placeholder: str = ""
) -> dict[str, tuple[str, ...]]:
    """Return the section `name`, whose entries have one of `keys` (None: any) and one `placeholder` each."""
    section = validate_section(document.get(name, {}), f"[{name}]", keys)
    entries = {key: convert_to_strings(entry) for key, entry in section.items()}
    for key, texts in entries.items():
        if placeholder and any(text.count(placeholder) != 1 for text in texts):
            raise ValueError(
                Message(
                    "import.map-placeholder",
                    "`{key}` of [{section}] must contain {placeholder} once. Put it at the varying part.",
                    key=key,
                    section=name,
                    placeholder=placeholder,
                )
            )
    return entries


def validate_section(
    section: object, section_name: str | Message, keys: Collection[str] | None
) -> dict[str, Any]:
    """Return `section` if it is a table of `keys` (None: any), or raise `ValueError` for `section_name`."""
    if not isinstance(section, dict):
        raise ValueError(
            Message(
                "import.map-section-expected",
                "{section} must be a heading on a line of its own, with its keys below it.",
                section=section_name,
            )
        )
    for key in section:
        if keys is not None and key not in keys:
            hint = suggest_name(key, keys) or Message(
                "import.map-keys-hint", "It takes: {keys}.", keys=sorted(keys)
            )
            raise ValueError(
                MessageSequence(
                    Message(
                        "import.map-unknown-key",
                        "{section} has no key `{key}`.",
                        section=section_name,
                        key=key,
                    ),
                    hint,
                )
            )
    return section


def convert_to_strings(entry: object) -> tuple[str, ...]:
    """Convert the TOML `entry`, a scalar or an array, to strings."""
    return tuple(str(item) for item in (entry if isinstance(entry, list) else [entry]))


def _validate_choice(key: str, value: str, choices: Collection[str]) -> str:
    if choices and value not in choices:
        quoted_choices = [f'"{choice}"' for choice in choices]
        raise ValueError(
            Message(
                "import.map-invalid-choice",
                '`{key}` cannot be "{value}". Write one of {choices}.',
                key=key,
                value=value,
                choices=quoted_choices,
            )
        )
    return value
