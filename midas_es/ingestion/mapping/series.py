"""Finds a series of numbered columns: the months of a year, months counted back, or a day's intervals."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from midas_es.common.dates import MONTHS_PER_YEAR, SECONDS_PER_DAY
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion.mapping.config import (
    NUMBER_PLACEHOLDER,
    ColumnMap,
    format_column_map_hint,
    format_toml_value,
)
from midas_es.ingestion.mapping.headers import find_header_unit, has_power_unit
from midas_es.ingestion.mapping.labels import NON_CONSUMPTION_KINDS, classify_label
from midas_es.ingestion.mapping.synonyms import MONTH_NUMBERS_BY_NAME, matches_pattern, split_words
from midas_es.ingestion.parsing.dates import parse_time
from midas_es.schema.tables import UNIT_CONVERSIONS

# The columns that date each kind of series, in order of preference.
REFERENCE_COLUMNS = {
    "months": ("year",),
    "months_back": ("period_end", "month", "inspection_date", "as_of", "issue_date"),
    "intervals": ("period_start", "period_end"),
}
_CLOCK = r"\d\d?[:h]\d\d(?::\d\d)?(?:\s*[ap]m)?"
_CLOCK_PATTERN = rf"(?<!\d)({_CLOCK})(?:\s*[-a]\s*{_CLOCK})?"
_SUBTRACTION_PATTERN = r"(?<![a-z])(t|m|mes|month) ?- ?\{"
_SLOTS_PER_DAY = (24, 48, 96, 144, 288)
_MIN_SERIES_LENGTH = 7  # P1 to P6 are tariff periods.
_MAX_SYMBOL_LENGTH = 2  # A longer unknown word may name another quantity.
_MIN_MONTH_NAME_COUNT = 6
_MIN_MONTH_DAYS = 28


@dataclass(frozen=True)
class NumberedColumns:
    """The columns that share a header template. `numbers` has seconds if `is_clock`, by column index."""

    numbers: dict[int, int]
    is_clock: bool = False


@dataclass(frozen=True)
class ColumnSeries:
    """The energy columns of a wide file whose headers are not dates.

    Attributes:
        kind: One of `SERIES_KINDS`.
        positions: By column index: the month, the number of months back, or the interval's index from 0.
            Columns with the same position are added.
        template: The first header template.
        unit_exponent: The decimal exponent from the header's unit to kWh, or to kW if `is_power`.
        interval_seconds: The length of an interval.
        requires_daily_rows: Whether only consecutive days would show that the columns are intervals.
    """

    kind: str
    positions: dict[int, int]
    template: str
    unit_exponent: int
    is_power: bool
    interval_seconds: int = 0
    requires_daily_rows: bool = False


def _split_header(text: str) -> tuple[str, int, bool] | None:
    """Return the template of the header `text`, its number, and whether that is a time in seconds."""
    text = normalize_text(text)
    if (clock := re.search(_CLOCK_PATTERN, text)) and (seconds := parse_time(clock[1])) is not None:
        match, number = clock, seconds
    elif numbers := re.fullmatch(r"\D*(([0-9]{1,3})(?:h?\s*-\s*([0-9]{1,3}))?)\D*", text):
        if numbers[3] and int(numbers[3]) not in (0, int(numbers[2]) + 1):  # Not a range such as 0-1.
            return None
        return text[: numbers.start(1)] + NUMBER_PLACEHOLDER + text[numbers.end(1) :], int(numbers[2]), False
    else:
        months = [word for word in re.finditer(r"[a-z]+", text) if word[0] in MONTH_NUMBERS_BY_NAME]
        if len(months) != 1:
            return None
        match, number = months[0], MONTH_NUMBERS_BY_NAME[months[0][0]]
    template = text[: match.start()] + NUMBER_PLACEHOLDER + text[match.end() :]
    return None if re.search(r"\d", template) else (template, number, match is clock)


def group_numbered_columns(header: Sequence[str]) -> dict[str, NumberedColumns]:
    """Group the columns of `header` that differ only in a number, a time or a month's name, by template."""
    groups: dict[str, NumberedColumns] = {}
    for column_index, text in enumerate(header):
        if parts := _split_header(text):
            template, number, is_clock = parts
            groups.setdefault(template, NumberedColumns({}, is_clock)).numbers[column_index] = number
    return groups


def find_mapped_series(header: Sequence[str], column_map: ColumnMap, source: str) -> ColumnSeries | None:
    """Return the series in `header` of `source` that `[series]` of `column_map` describes, if any."""
    groups = group_numbered_columns(header) if column_map.series else {}
    for kind, templates in column_map.series.items():
        if selected := {text: groups[text] for text in map(normalize_text, templates) if text in groups}:
            return _build_series(kind, selected, column_map, source)
    return None


def find_series_candidates(header: Sequence[str]) -> dict[str, NumberedColumns]:
    """Return the groups of `header` that are numbered consecutively from 0 or 1, or by the clock."""
    candidates = {}
    for template, group in group_numbered_columns(header).items():
        numbers = sorted(group.numbers.values())
        is_consecutive = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[-1] + 1))
        has_names = not any(map(str.isdigit, header[next(iter(group.numbers))]))
        if has_names and numbers != list(group.numbers.values()):  # July to June spans two years.
            continue
        min_length = 2 if has_names or _counts_back(template) else _MIN_SERIES_LENGTH
        if len(numbers) >= min_length and (is_consecutive or group.is_clock):
            candidates[template] = group
    # Headers from `jan-01` to `dec-12` are months with a year.
    month_names = {
        word for template in candidates for word in split_words(template)
    } & MONTH_NUMBERS_BY_NAME.keys()
    has_years = len(month_names) >= _MIN_MONTH_NAME_COUNT and all(
        len(group.numbers) < _MIN_MONTH_DAYS for group in candidates.values()
    )
    return {} if has_years else candidates


def _get_stem(template: str) -> str:
    return " ".join(split_words(template.replace(NUMBER_PLACEHOLDER, " ")))


def _matches_template(template: str, name: str) -> bool:
    return matches_pattern(_get_stem(template), "headers", name)


def _counts_back(template: str) -> bool:
    return _matches_template(template, "series_back") or bool(re.search(_SUBTRACTION_PATTERN, template))


def infer_series(
    candidates: Mapping[str, NumberedColumns],
    known_names: Collection[str],
    column_map: ColumnMap,
    source: str,
) -> ColumnSeries:
    """Choose the energy among `candidates`, and its kind by the headers and the `known_names` of `source`."""
    templates = [
        template
        for template in candidates
        if classify_label(_get_stem(template).removesuffix("kw")) not in NON_CONSUMPTION_KINDS
        and not _matches_template(template, "not_energy_series")
    ]
    selected = [template for template in templates if _matches_template(template, "energy")] or [
        template
        for template in templates
        if len(_get_stem(template)) <= _MAX_SYMBOL_LENGTH
        or classify_label(_get_stem(template)) == "period"
        or any(_matches_template(template, f"series_{name}") for name in ("interval", "month", "back"))
    ]
    template = (selected or templates or list(candidates))[0]
    kind = _infer_series_kind(template, candidates[template], set(known_names))
    are_tariff_periods = all(classify_label(_get_stem(text)) == "period" for text in selected)
    if not kind or not selected or (len(selected) > 1) != are_tariff_periods:
        raise create_unclear_series_error(source, list(candidates), kind)
    is_labelled = candidates[template].is_clock or _matches_template(template, "series_interval")
    groups = {text: candidates[text] for text in selected}
    return _build_series(kind, groups, column_map, source, kind == "intervals" and not is_labelled)


def _infer_series_kind(template: str, group: NumberedColumns, known_names: set[str]) -> str:
    if _matches_template(template, "series_back") or (_counts_back(template) and "year" not in known_names):
        return "months_back"
    if sorted(group.numbers.values())[-1] <= MONTHS_PER_YEAR and min(group.numbers.values()) == 1:
        return "months"
    is_day = group.is_clock or _count_slots_per_day(len(group.numbers))
    return "intervals" if is_day and not _matches_template(template, "series_month") else ""


def _count_slots_per_day(column_count: int) -> int:
    """Return the intervals in a day of `column_count` columns, which may include a 25th hour, or 0."""
    return next((count for count in _SLOTS_PER_DAY if column_count in (count, count + count // 24)), 0)


def _build_series(
    kind: str,
    groups: Mapping[str, NumberedColumns],
    column_map: ColumnMap,
    source: str,
    requires_daily_rows: bool = False,
) -> ColumnSeries:
    template, first_group = next(iter(groups.items()))
    positions = {index: number for group in groups.values() for index, number in group.numbers.items()}
    interval_seconds = 0
    if kind == "intervals":
        slot_count = _count_slots_per_day(len(first_group.numbers))
        interval_seconds = column_map.interval_seconds or (slot_count and SECONDS_PER_DAY // slot_count)
        positions = {index: slot for group in groups.values() for index, slot in _rank_slots(group).items()}
    is_valid = {
        "intervals": interval_seconds,
        "months": {*positions.values()} <= {*range(1, MONTHS_PER_YEAR + 1)},
    }
    if not is_valid.get(kind, True) or len(set(map(find_header_unit, groups))) > 1:
        raise create_unclear_series_error(source, list(groups), "")
    unit = column_map.units.get("kwh") or column_map.units.get("kw") or find_header_unit(template) or "kwh"
    is_power = "kwh" not in column_map.units and ("kw" in column_map.units or has_power_unit(template))
    if is_power and kind != "intervals":
        raise InputError(
            Message(
                "import.power-series",
                "In {source}, the columns `{template}` name a power, but each stands for a month.",
                source=source,
                template=template,
            ),
            format_column_map_hint("units", 'kwh = "kWh"  # if they hold energy'),
        )
    return ColumnSeries(
        kind, positions, template, UNIT_CONVERSIONS[unit][1], is_power, interval_seconds, requires_daily_rows
    )


def _rank_slots(group: NumberedColumns) -> dict[int, int]:
    """Return each column's interval index. Midnight after the first column ends the day."""
    first_index = min(group.numbers)
    indices_by_label = defaultdict(list)
    for index, number in group.numbers.items():
        indices_by_label[
            SECONDS_PER_DAY if group.is_clock and not number and index > first_index else number
        ].append(index)
    return {
        index: slot
        for slot, label in enumerate(sorted(indices_by_label))
        for index in indices_by_label[label]
    }


def create_unclear_series_error(source: str, templates: Sequence[str], kind: str) -> InputError:
    """Return the error for the numbered columns `templates` of `source`. `kind` is empty if it is unknown."""
    value = format_toml_value(templates[0] if len(templates) == 1 else "...")
    lines = (
        [f"{kind} = {value}"]
        if kind
        else [
            "# keep one of these lines",
            f"months_back = {value}  # months before the row's date",
            f"intervals = {value}  # intervals of the row's day",
        ]
    )
    return InputError(
        Message(
            "import.unclear-series",
            "{source} has the numbered columns {templates}, and nothing shows which hold the energy of "
            "what period. Say which.",
            source=source,
            templates=[f"`{template}`" for template in templates],
        ),
        format_column_map_hint("series", *lines),
    )


def create_undated_series_error(source: str, series: ColumnSeries) -> InputError:
    """Return the error for a `series` of `source` that lacks all of its `REFERENCE_COLUMNS`."""
    if series.kind != "months":
        return InputError(
            Message(
                "import.series-without-date",
                "In {source}, no column gives the date to which the columns `{template}` refer. Name it.",
                source=source,
                template=series.template,
            ),
            format_column_map_hint("bills", 'period_end = "..."  # the header of that column'),
        )
    return InputError(
        Message(
            "import.months-without-year",
            "In {source}, the month columns `{template}` have no year. Give the year, if they run from "
            "January to December.",
            source=source,
            template=series.template,
        ),
        format_column_map_hint(
            "constants",
            'year = "..."  # such as 2024',
            "# or, if they count months back from the row's date:",
            "# [series]",
            f"# months_back = {format_toml_value(series.template)}",
        ),
    )
