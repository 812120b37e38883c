"""Finds the values that hold for a whole file: in its title rows, its name or the column map."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion.formats.raw_table import RawTable
from midas_es.ingestion.mapping.config import VALUE_PLACEHOLDER, ColumnMap, format_column_map_hint
from midas_es.ingestion.mapping.headers import PRIORITY_GENERIC, find_header_unit, match_header
from midas_es.ingestion.mapping.synonyms import get_value_synonyms, normalize_header

_YEAR_PATTERN = r"(?<!\d)((?:19|20)\d\d)(?:(?!\d)|[01]\d[0-3]\d(?!\d))"
# A unit of energy that is not part of an amount or a price, or a power that is said to be that of the values.
_TITLE_UNIT_PATTERN = (
    r"(?<![\w/])(?<![\d/] )(?<!per )(?<!por )([km]?wh)\b(?!\W*\d)"
    r"|\b(?:valores|values|datos|dados|data) (?:en|in|em) ([km]?w)\b(?!\W?h\b)"
    r"|\b(?:en|in|em) ([km]?wh)\b"
)


def find_year(text: str) -> str:
    """Return the only year in `text`, or else the only one followed by 31 December, or else ""."""
    years = set(re.findall(_YEAR_PATTERN, text))
    if len(years) > 1:
        years = set(re.findall(r"(?<!\d)(\d{4})\D?12\D?31", text))
    return years.pop() if len(years) == 1 else ""


def find_constant_values(
    raw_table: RawTable, column_map: ColumnMap, present_names: Collection[str]
) -> dict[str, str]:
    """Return a value for each bill column outside `present_names` that `raw_table` or `column_map` states."""
    values = find_title_values(raw_table.title_rows, raw_table, column_map, present_names)
    if values.get("unit") == "kwh" and not column_map.title:
        del values["unit"]  # It is the default, and would hide a column of units.
    mapped_values = {name: values[name] for name in column_map.title if name in values}
    values |= {name: texts[0] for name, texts in column_map.constants.items() if texts}
    for name, patterns in column_map.file_name.items():
        texts = [_match_file_name(pattern, raw_table.file_stem) for pattern in patterns]
        if value := next(filter(None, map(find_year, texts) if name == "year" else texts), ""):
            values[name] = value
    return {name: value for name, value in (values | mapped_values).items() if name not in present_names}


def find_title_values(
    title_rows: Sequence[Sequence[str]],
    raw_table: RawTable,
    column_map: ColumnMap,
    present_names: Collection[str],
) -> dict[str, str]:
    """Return the values in `title_rows` of `raw_table`, by `column_map` or outside `present_names`."""
    fields = list(_iter_title_fields(title_rows))
    values = (
        _infer_title_values(fields, present_names, raw_table.name) if fields and not column_map.title else {}
    )
    for name, labels in column_map.title.items():
        spellings = set(map(normalize_header, labels))
        if value := next((value for label, value in fields if normalize_header(label) in spellings), ""):
            values[name] = value
    has_unit = (
        "kwh" in column_map.units
        or "unit" in {*values, *present_names}
        or any(find_header_unit(text).endswith("wh") for text in raw_table.header)
    )
    if (
        not has_unit
        and "kw" not in column_map.get_table_headers("bills")
        and (unit := _find_title_unit(title_rows, raw_table.name))
    ):
        values["unit"] = unit
    return values


def _find_title_unit(title_rows: Sequence[Sequence[str]], source: str) -> str:
    """Return the unit that `title_rows` of `source` name, as in `Valores en Wh`, or ""."""
    texts = [normalize_text(" ".join(row)) for row in title_rows]
    units = {
        match[1] or match[2] or match[3] for text in texts for match in re.finditer(_TITLE_UNIT_PATTERN, text)
    }
    if len(units) > 1:
        raise InputError(
            Message(
                "import.ambiguous-title-unit",
                "{source} names several units above its header. Say which is that of the energy.",
                source=source,
            ),
            format_column_map_hint("units", 'kwh = "..."  # "Wh", "kWh" or "MWh"'),
        )
    return min(units, default="")


def _match_file_name(pattern: str, file_stem: str) -> str:
    """Return the part of `file_stem` at the placeholder of `pattern`, in which `*` is any text, or ""."""
    before, after = (".*?".join(map(re.escape, part.split("*"))) for part in pattern.split(VALUE_PLACEHOLDER))
    match = re.fullmatch(f"{before}(.+?){after}", file_stem, re.IGNORECASE)
    return match[1] if match else ""


def _iter_title_fields(title_rows: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Yield each label of `title_rows` with its value, which follows a colon or is in the next cell."""
    for row in title_rows:
        texts = [part.strip() for cell in row for part in re.split(r"[:=]|\s[-|]\s", cell) if part.strip()]
        yield from pairwise(texts)
        for text in texts:  # As in `CUPS ES0021`.
            if match := re.fullmatch(r"(\D+)\s(\S*\d\S*)", text):
                yield match[1], match[2]


def _infer_title_values(
    fields: Sequence[tuple[str, str]], present_names: Collection[str], source: str
) -> dict[str, str]:
    """Return the id, service, unit and year among the title `fields` of `source`."""
    values: dict[str, str] = {}
    ids_by_priority: dict[int, dict[str, str]] = {}
    for label, value in fields:
        match = match_header(label, "bills")
        if match is None or match.name in present_names:
            continue
        # A vague label, such as `Customer`, may be followed by the holder's name.
        if (
            match.name == "customer_id"
            and re.search(r"\d", value)
            and (match.priority < PRIORITY_GENERIC or " " not in value)
        ):
            ids_by_priority.setdefault(match.priority, {})[value] = label
        elif normalize_header(value) in get_value_synonyms(match.name) and match.name in ("service", "unit"):
            values[match.name] = value
        elif match.name == "year":
            values |= {"year": value} if find_year(value) == value else {}
    labels_by_id = ids_by_priority[min(ids_by_priority)] if ids_by_priority else {}
    if len(labels_by_id) > 1:
        raise InputError(
            Message(
                "import.ambiguous-title-id",
                "{source} has no id column, and several ids above its header: {fields}. Say which.",
                source=source,
                fields=[f"`{label}` {value}" for value, label in labels_by_id.items()],
            ),
            format_column_map_hint("title", 'customer_id = "..."  # the label of the id'),
        )
    return values | dict(zip(["customer_id"], labels_by_id, strict=False))
