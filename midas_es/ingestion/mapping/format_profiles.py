"""Loads the format profiles, which are column maps with a signature, and applies them to a file's header."""

import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from midas_es.common.errors import UsageError, suggest_name
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion.mapping.config import ColumnMap, parse_column_map
from midas_es.ingestion.mapping.headers import convert_to_identifier
from midas_es.ingestion.mapping.synonyms import normalize_header
from midas_es.schema.tables import ENERGY_COLUMN_NAMES, TABLE_SCHEMAS

NO_PROFILE = "none"
_RECORD_PATTERN = r"\d:\d\d|\d{12}"  # A time or a supply's code.
_FRACTION_PATTERN = r"\d{1,4}[.,]\d*[1-9]\d*"
_SAMPLE_ROW_COUNT = 3
_ENERGY_SOURCE_NAMES = {"kw", *ENERGY_COLUMN_NAMES}


@dataclass(frozen=True)
class FormatProfile:
    """A known export format.

    Attributes:
        name: The value of --format, and the stem of the profile's file.
        title: The format's proper name, for the import report.
        signatures: Sets of normalized headers. A file that has all of one set is in this format.
        first_row: For a format without a header, a regular expression for the cells joined by semicolons.
        added_header: Likewise, for a header that someone added to such a file.
        column_map: How to read the format.
    """

    name: str
    title: str
    signatures: tuple[frozenset[str], ...]
    first_row: str
    added_header: str
    column_map: ColumnMap


@cache
def load_profiles() -> dict[str, FormatProfile]:
    """Load the files of the `profiles` directory, by name."""
    profiles = {}
    for file in sorted(files(__package__).joinpath("profiles").iterdir(), key=lambda file: file.name):
        document = tomllib.loads(file.read_text("utf-8"))
        section, name = document.pop("profile"), file.name.removesuffix(".toml")
        signatures = tuple(frozenset(map(normalize_header, texts)) for texts in section.get("headers", ()))
        profiles[name] = FormatProfile(
            name,
            section["title"],
            signatures,
            section.get("first_row", ""),
            section.get("added_header", ""),
            parse_column_map(document),
        )
    return profiles


def validate_format_name(name: str | None) -> str | None:
    """Return `name`, the value of --format, as the name of a profile, or raise `UsageError`."""
    if name is None:
        return None
    names = [*load_profiles(), NO_PROFILE]
    for known_name in names:
        if normalize_header(known_name) == normalize_header(name):
            return known_name
    raise UsageError(
        Message(
            "options.unknown-format",
            "--format {name} is no known format. Write one of: {names}.",
            name=name,
            names=names,
        ),
        suggest_name(name, names),
    )


def detect_profile(header: Sequence[str], sample_rows: Sequence[Sequence[str]]) -> FormatProfile | None:
    """Return the profile with the longest signature in `header`, or else by the shape of the first rows.

    `sample_rows` follow `header`, and count only if that is itself a record.
    """
    if "customer_id" in header and "kwh" in header:  # The standard names need no profile.
        return None
    profiles, spellings = load_profiles().values(), set(map(normalize_header, header))
    matches = [
        (len(signature), profile)
        for profile in profiles
        for signature in profile.signatures
        if signature <= spellings
    ]
    if matches:
        return max(matches, key=lambda match: match[0])[1]
    if not any(re.search(_RECORD_PATTERN, cell) for cell in header):
        return None
    return _match_row_shape(profiles, (header, *sample_rows[:_SAMPLE_ROW_COUNT]))


def detect_profile_below_header(
    header: Sequence[str], sample_rows: Sequence[Sequence[str]]
) -> FormatProfile | None:
    """Return the profile of a format without a header, if `header` was added above its `sample_rows`."""
    profiles = [
        profile
        for profile in load_profiles().values()
        if profile.added_header and re.fullmatch(profile.added_header, ";".join(header))
    ]
    # These formats have whole Wh, so fractions show that the energy was converted.
    if not profiles or any(re.fullmatch(_FRACTION_PATTERN, cell) for row in sample_rows for cell in row):
        return None
    return _match_row_shape(profiles, sample_rows[:_SAMPLE_ROW_COUNT])


def _match_row_shape(
    profiles: Collection[FormatProfile], rows: Sequence[Sequence[str]]
) -> FormatProfile | None:
    lines = [";".join(cell.strip() for cell in row).rstrip(";") for row in rows]
    shaped_profiles = [profile for profile in profiles if profile.first_row]
    return next(
        (profile for line in lines for profile in shaped_profiles if re.fullmatch(profile.first_row, line)),
        None,
    )


def apply_profile(
    profile: FormatProfile,
    column_map: ColumnMap,
    header: Sequence[str],
    table: str,
    declared_names: Collection[str],
) -> ColumnMap:
    """Return `column_map`, completed by what `profile` says about `header` as a file of `table`.

    The user's `column_map` has priority, and a header in `declared_names` keeps its own name.
    """
    schema, defaults = TABLE_SCHEMAS[table], profile.column_map
    user_headers, present_texts = column_map.get_table_headers(table), {"", *map(normalize_text, header)}
    user_texts = {normalize_text(text) for texts in user_headers.values() for text in texts}
    user_names = {
        name
        for name, texts in user_headers.items()
        if not texts or present_texts & set(map(normalize_text, texts))
    }
    free_texts = {
        normalize_header(text): text
        for text in header
        if normalize_text(text) not in user_texts and convert_to_identifier(text) not in declared_names
    } | {"": ""}
    headers = dict(user_headers)
    for name, texts in defaults.get_table_headers(table).items():
        matched_texts = tuple(
            free_texts[spelling] for spelling in map(normalize_header, texts) if spelling in free_texts
        )
        if matched_texts and name not in user_names:
            # Quantities are added. For any other column, the headers are alternatives.
            headers[name] = matched_texts if schema.input_columns[name].unit else matched_texts[:1]
    user_constants = {*column_map.title, *column_map.file_name, *column_map.constants}

    def merge_constants(section: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        return {name: texts for name, texts in section.items() if name not in user_constants}

    return replace(
        column_map,
        headers={schema.map_section: headers},
        units={name: unit for name, unit in defaults.units.items() if name not in user_names}
        | dict(column_map.units),
        values={
            name: {**defaults.values.get(name, {}), **column_map.values.get(name, {})}
            for name in {*defaults.values, *column_map.values}
        },
        default_values={**defaults.default_values, **column_map.default_values},
        format={**defaults.format, **column_map.format},
        series=column_map.series or ({} if user_names & _ENERGY_SOURCE_NAMES else defaults.series),
        title={**merge_constants(defaults.title), **column_map.title},
        file_name={**merge_constants(defaults.file_name), **column_map.file_name},
        constants={**merge_constants(defaults.constants), **column_map.constants},
    )
