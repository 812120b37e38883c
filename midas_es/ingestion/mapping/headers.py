"""Matches headers to the input columns of a table schema."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import normalize_text
from midas_es.ingestion.formats.raw_table import MIN_CONCLUSIVE_HEADER_SCORE
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.mapping.config import ColumnMap, format_column_map_hint, format_toml_value
from midas_es.ingestion.mapping.synonyms import SYNONYMS, build_synonym_index, normalize_header
from midas_es.schema.tables import (
    COMPUTED_COLUMN_NAMES,
    CUSTOMER_COLUMNS,
    EMBEDDED_INSPECTION_COLUMN_NAMES,
    TIME_OF_USE_ZONES,
    UNIT_CONVERSIONS,
    get_table_schema,
)

PRIORITY_MAPPED, PRIORITY_CANONICAL_NAME, PRIORITY_SYNONYM, PRIORITY_GENERIC = range(4)
TIME_OF_USE_COLUMNS = ("kwh", "kvarh", "max_kw", "contracted_kw")
_ZONE_HEADER_PATTERN = re.compile(r"(.*?)(?:periodo?|p)([1-6])(\D*)")
ZONE_COLUMNS = tuple(f"kwh_{zone}" for zone in TIME_OF_USE_ZONES)
DATE_COLUMNS = frozenset({"period_start", "period_end", "month", "hour", "issue_date"})
# These describe the row's other cells, so an unclear match is dropped rather than refused.
OPTIONAL_COLUMNS = ("unit", "bill_type", "kwh_export")
_MAP_ONLY_COLUMNS = ("kw", "kw_export", "revision")
_ENERGY_WORDS = "(?:consumo|consumption|energia|energy|usage|activa|ativa|active|kwh|periodo|horas|en|em)*"
_MIN_INTERVAL_COLUMN_COUNT = 12
_MAX_HEADER_LENGTH = 100
_MAX_LISTED_HEADER_COUNT = 40


@dataclass(frozen=True)
class HeaderMatch:
    """The column that a header denotes, with the match's priority and the header's unit and zone."""

    name: str
    priority: int  # From PRIORITY_MAPPED (best) to PRIORITY_GENERIC.
    unit_exponent: int = 0  # Decimal exponent from the header's unit to the column's.
    zone: int = 0  # 1 to 6, for P1 to P6
    is_component: bool = False  # The header is added to another one of the same column.


@cache
def _build_header_index(table: str) -> dict[str, HeaderMatch]:
    aliases = get_table_schema(table).column_aliases
    synonyms_by_priority = {
        PRIORITY_GENERIC: SYNONYMS["vague_headers"],
        PRIORITY_SYNONYM: SYNONYMS["headers"]
        | {name: [name, *SYNONYMS["headers"][name]] for name in EMBEDDED_INSPECTION_COLUMN_NAMES},
        PRIORITY_CANONICAL_NAME: {
            name: [name] for name in get_table_schema(table).input_columns if name not in _MAP_ONLY_COLUMNS
        },
    }
    return {
        spelling: HeaderMatch(aliases.get(name, name), priority)
        for priority, groups in synonyms_by_priority.items()
        for spelling, name in build_synonym_index(
            {
                name: words
                for name, words in groups.items()
                if aliases.get(name, name) in get_table_schema(table).input_columns
            }
        ).items()
    }


def _iter_unit_variants(spelling: str) -> Iterator[tuple[str, str]]:
    """Yield `spelling` unchanged, and then without each unit that it contains, with that unit."""
    yield spelling, ""
    for unit, (base_unit, _) in UNIT_CONVERSIONS.items():
        before, separator, after = spelling.rpartition(unit)
        if separator:
            yield before + base_unit + after, unit
            yield before + after, unit
            yield re.sub("(en|em|in)$", "", before) + after, unit


@lru_cache(maxsize=4096)
def match_header(header: str, table: str) -> HeaderMatch | None:
    """Return the input column of `table` that `header` denotes by name or synonym, or None."""
    spelling = normalize_header(header[:_MAX_HEADER_LENGTH])
    zone_match = _ZONE_HEADER_PATTERN.fullmatch(spelling)
    for stem, unit in _iter_unit_variants(zone_match[1] + zone_match[3] or "kwh" if zone_match else spelling):
        match = _build_header_index(table).get(stem)
        if match is None or (zone_match and match.name not in TIME_OF_USE_COLUMNS):
            continue
        base_unit, exponent = UNIT_CONVERSIONS.get(unit, ("", 0))
        expected_unit = (
            "kwh"
            if match.name.startswith("index")
            else get_table_schema(table).input_columns[match.name].unit.lower()
        )
        if base_unit in ("", expected_unit):
            priority = max(match.priority, PRIORITY_SYNONYM) if unit or zone_match else match.priority
            return HeaderMatch(match.name, priority, exponent, int(zone_match[2]) if zone_match else 0)
    if not get_table_schema(table).has_periods:
        return None
    return _match_named_zone(zone_match[1] + zone_match[3] if zone_match else spelling)


@cache
def _build_zone_index() -> dict[str, HeaderMatch]:
    groups = {
        False: {name: SYNONYMS["headers"][name] for name in ZONE_COLUMNS},
        True: SYNONYMS["component_headers"],
    }
    return {
        spelling: HeaderMatch(name, PRIORITY_SYNONYM, is_component=is_component)
        for is_component, synonyms in groups.items()
        for spelling, name in build_synonym_index(synonyms).items()
    }


def _match_named_zone(spelling: str) -> HeaderMatch | None:
    """Match a time zone's name between any words for energy, as in `Energia ativa em vazio (Wh)`."""
    parts = re.fullmatch(f"{_ENERGY_WORDS}(mwh|wh)?(.*?){_ENERGY_WORDS}(mwh|wh)?", spelling)
    if parts is None or (match := _build_zone_index().get(parts[2])) is None:
        return None
    return replace(match, unit_exponent=UNIT_CONVERSIONS[parts[1] or parts[3] or "kwh"][1])


def find_header_unit(header: str) -> str:
    """Return the key of `UNIT_CONVERSIONS` that is a word of `header`, or an empty string."""
    unit = re.search(r"(?<![a-z])(k[ _-]?|m)?(wh|varh|w)(?![a-z])", normalize_text(header))
    return (unit[1] or "")[:1] + unit[2] if unit else ""


def has_power_unit(header: str) -> bool:
    """Return whether `header` names W, kW or MW. `kW h` and `kW/h` stand for energy."""
    return find_header_unit(header).endswith("w") and not re.search(r"(?i)w\W?h\b", header)


@lru_cache(maxsize=4096)
def match_power_header(header: str) -> HeaderMatch | None:
    """Return the match of `header` as a mean power, such as `Load (kW)` or `Consumo (W)`, or None."""
    if not has_power_unit(header):
        return None
    unit = find_header_unit(header)
    stem = normalize_header(
        re.sub(rf"((?<![a-z])(en|em|in)\W+)?(?<![a-z]){unit}(?![a-z])", " ", normalize_text(header))
    )
    match = _build_header_index("bills").get(stem)
    if (
        not stem
        or stem in build_synonym_index(SYNONYMS["power_headers"])
        or (match and match.name in ("kwh", "kwh_read"))
    ):
        return HeaderMatch("kw", PRIORITY_SYNONYM, UNIT_CONVERSIONS[unit][1])
    return None


def format_constant_header(name: str) -> str:
    """Return the header of a column `name` whose value comes from the title, the file name or the map."""
    return f"{{{name}}}"


def _iter_header_matches(
    header: Sequence[str], table: str, column_map: ColumnMap, declared_names: Collection[str]
) -> Iterator[tuple[int, HeaderMatch]]:
    mapped = column_map.get_table_headers(table)
    mapped_pairs = [(normalize_text(text), name) for name, texts in mapped.items() for text in texts]
    for column_index, text in enumerate(header):
        match = match_header(text, table)
        names = [name for mapped_header, name in mapped_pairs if mapped_header == normalize_text(text)]
        if text[:1] + text[-1:] == "{}" and text[1:-1] in get_table_schema(table).input_columns:
            names = [text[1:-1]]
        for name in names:
            unit = find_header_unit(text)
            exponent = match.unit_exponent if match else UNIT_CONVERSIONS[unit][1] if unit else 0
            yield column_index, HeaderMatch(name, PRIORITY_MAPPED, exponent)
        if match and not names and mapped.get(match.name) not in ((), ("",)):
            identifier = convert_to_identifier(text)
            if identifier == match.name or identifier not in declared_names:
                yield column_index, match


def find_column_names(header: Sequence[str], table: str, column_map: ColumnMap) -> set[str]:
    """Return the input columns of `table` that `header` has, by `column_map` or by a synonym."""
    return {match.name for _, match in _iter_header_matches(header, table, column_map, ())}


def score_header_row(header: Sequence[str], table: str, column_map: ColumnMap) -> int:
    """Score the row `header` as the header of `table`: its known columns, with a bonus for required ones.

    The dates and energy of one customer, without an id, have half the bonus.
    """
    names, schema = find_column_names(header, table, column_map), get_table_schema(table)
    has_key = schema.key_column in names or (schema.is_dated_table and "meter_id" in names)
    if not (has_key or (schema.has_periods and names & DATE_COLUMNS)):
        return len(names)
    has_content = not schema.content_columns or not names.isdisjoint(("kw", *schema.content_columns))
    if schema.has_periods and not has_content:
        numbered_count = sum(bool(re.search(r"\d\d", text)) for text in header)
        has_content = numbered_count > (2 if has_key else _MIN_INTERVAL_COLUMN_COUNT) or any(
            map(match_power_header, header)
        )
    return len(names) + has_key + MIN_CONCLUSIVE_HEADER_SCORE * has_content * (1 + has_key)


def match_headers(
    header: Sequence[str],
    table: str,
    column_map: ColumnMap,
    declared_names: Collection[str],
    source: str,
    only_column: str = "",
) -> dict[str, dict[int, HeaderMatch]]:
    """Return the matches in `header` for each input column of `table`, by column index.

    Time-of-use zones and mapped lists give several matches. A header in `declared_names` keeps its own
    name. A non-empty `only_column` restricts the result to that column. Ambiguous headers raise an
    `InputError` that names `source`.
    """
    candidates: dict[tuple[str, int, bool], dict[int, HeaderMatch]] = defaultdict(dict)
    for column_index, match in _iter_header_matches(header, table, column_map, declared_names):
        if match.name in column_map.units:
            match = replace(match, unit_exponent=UNIT_CONVERSIONS[column_map.units[match.name]][1])
        if only_column in ("", match.name):
            candidates[match.name, match.zone, match.is_component][column_index] = match
    matches_by_name: dict[str, dict[int, HeaderMatch]] = defaultdict(dict)
    for (name, _, _), matches in candidates.items():
        best_priority = min(match.priority for match in matches.values())
        best_matches = {
            column_index: match for column_index, match in matches.items() if match.priority == best_priority
        }
        texts = [header[column_index] for column_index in best_matches]
        is_summed = (
            best_priority == PRIORITY_MAPPED
            and get_table_schema(table).input_columns[name].unit
            and len(set(texts)) == len(texts)
        )
        if len(best_matches) == 1 or is_summed:
            matches_by_name[name] |= best_matches
        elif name in ("estimated", "unit") and (
            adjacent_indices := [
                index + 1
                for energy_name in ("kwh", "kw")
                for index in candidates.get((energy_name, 0, False), ())
                if index + 1 in best_matches
            ]
        ):  # Each channel is followed by its own state or unit.
            matches_by_name[name][adjacent_indices[0]] = best_matches[adjacent_indices[0]]
        elif name in OPTIONAL_COLUMNS and best_priority > PRIORITY_MAPPED:
            continue
        elif (
            best_priority < PRIORITY_GENERIC
            or name not in CUSTOMER_COLUMNS
            or name == get_table_schema(table).key_column
        ):
            raise create_ambiguous_headers_error(source, table, name, texts)
    return dict(matches_by_name)


def create_ambiguous_headers_error(source: str, table: str, name: str, texts: Sequence[str]) -> InputError:
    """Return the error for `texts` of `source`, each of which could be the column `name` of `table`."""
    if len({normalize_text(text) for text in texts}) == 1:
        return InputError(
            PluralMessage(
                "import.repeated-header",
                "{source} has {count} column headed `{header}`. Rename or remove all but one.",
                "{source} has {count} columns headed `{header}`. Rename or remove all but one.",
                count=len(texts),
                source=source,
                header=texts[0],
            )
        )
    quoted_headers = [f"`{text}`" for text in texts]
    line = f"{name} = {format_toml_value(texts[0])}  # or the other"
    return InputError(
        Message(
            "import.ambiguous-headers",
            "In {source}, {headers} and {last_header} could each be `{name}`. Say which.",
            source=source,
            headers=quoted_headers[:-1],
            last_header=quoted_headers[-1],
            name=name,
        ),
        format_column_map_hint(get_table_schema(table).map_section, line),
    )


def format_header_list(header: Sequence[str]) -> str:
    """Format the start of `header` for a message, without the constant columns."""
    texts = [text[:MAX_QUOTED_LENGTH] for text in header if text[:1] + text[-1:] != "{}"]
    return ", ".join(texts[:_MAX_LISTED_HEADER_COUNT]) + ", ..." * (len(texts) > _MAX_LISTED_HEADER_COUNT)


def create_missing_columns_error(
    source: str, section: str, header: Sequence[str], missing_names: Sequence[str]
) -> InputError:
    """Return the error for `missing_names` in `header` of `source`, with a draft of the map `section`."""
    listed_headers = format_header_list(header)
    lines = [f'{name} = "..."  # the header of that column' for name in missing_names]
    if "kwh" in missing_names and any(map(has_power_unit, header)):
        lines[missing_names.index("kwh")] = (
            'kw = "..."  # the mean power of each interval; or kwh, for energy'
        )
    if len(header) == 1 and len(missing_names) > 1:
        return InputError(
            Message(
                "import.single-column",
                "{source} has a single column, `{header}`. Export it with a separator between the "
                "cells. If it has an unusual one, name it.",
                source=source,
                header=listed_headers,
            ),
            format_column_map_hint("format", 'separator = "~"'),
        )
    return InputError(
        PluralMessage(
            "import.missing-columns",
            "{source} has no column that reads as {names}. Its columns are: {headers}.\n{hint}",
            "{source} has no columns that read as {names}. Its columns are: {headers}.\n{hint}",
            count=len(missing_names),
            source=source,
            names=[f"`{name}`" for name in missing_names],
            headers=listed_headers,
            hint=format_column_map_hint(section, *lines),
        )
    )


def convert_to_identifier(header: str) -> str:
    """Convert `header` to a rule identifier: `Meter Status` gives `meter_status`."""
    name = "_".join(re.findall(r"[a-z0-9]+", normalize_text(header)))
    return name if name[:1].isalpha() else f"column_{name}".rstrip("_")


def assign_extra_column_names(
    header: Sequence[str],
    column_indices: Sequence[int],
    reserved_names: Collection[str],
    computed_names: Collection[str] = COMPUTED_COLUMN_NAMES,
) -> dict[int, str]:
    """Name each of `column_indices` in `header` uniquely, avoiding `reserved_names` and `computed_names`."""
    names: dict[int, str] = {}
    used_names = {*reserved_names, *computed_names}
    for column_index in column_indices:
        name = stem = convert_to_identifier(header[column_index])
        suffix = 1
        while name in used_names:
            suffix += 1
            name = f"{stem}_{suffix}"
        used_names.add(name)
        names[column_index] = name
    return names
