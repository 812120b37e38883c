"""Detects the role of each column of a file, and whether the file is in long or wide format."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType
from midas_es.ingestion.formats.raw_table import RawTable
from midas_es.ingestion.mapping.config import ColumnMap, format_column_map_hint
from midas_es.ingestion.mapping.headers import (
    DATE_COLUMNS,
    OPTIONAL_COLUMNS,
    PRIORITY_GENERIC,
    PRIORITY_MAPPED,
    HeaderMatch,
    assign_extra_column_names,
    convert_to_identifier,
    create_ambiguous_headers_error,
    create_missing_columns_error,
    match_header,
    match_headers,
    match_power_header,
)
from midas_es.ingestion.mapping.synonyms import matches_pattern, normalize_header, split_words
from midas_es.ingestion.parsing.cells import to_text_categorical
from midas_es.ingestion.parsing.dates import parse_dates
from midas_es.schema.tables import (
    DATASET_KEY_COLUMN,
    TABLE_SCHEMAS,
    UNIT_CONVERSIONS,
    TableSchema,
    get_table_schema,
)
lazy from midas_es.ingestion.mapping.clock_columns import find_clock_columns
lazy from midas_es.ingestion.mapping.labels import NON_CONSUMPTION_KINDS, classify_label
lazy from midas_es.ingestion.mapping.series import (
    REFERENCE_COLUMNS,
    ColumnSeries,
    create_undated_series_error,
    find_mapped_series,
    find_series_candidates,
    infer_series,
)

KnownColumns = dict[str, dict[int, HeaderMatch]]
_WIDE_FORMAT_COLUMNS = {
    *TABLE_SCHEMAS["customers"].input_columns,
    "meter_id",
    "register",
    "service",
    "multiplier",
    "unit",
    "revision",
}
# These names stay free for other columns, unless a file has the standard column.
_UNRESERVED_NAMES = {"year", "month", "hour", "kw", "kw_export", "revision"}
_DATE_WORDS = {"date", "fecha", "data"}
_MIN_RECORD_CELL_SHARE = 0.5  # Of a first row that is a record rather than a header.


@dataclass(frozen=True)
class TableLayout:
    """The known, extra and period columns of one file, by column index."""

    schema: TableSchema
    header: Sequence[str]
    known_columns: KnownColumns
    extra_columns: dict[int, str]
    period_columns: dict[int, str]  # In wide format, the date in each header, or the header of a `series`.
    unit_exponent: int = 0  # Decimal exponent from the unit of `period_columns` to kWh.
    series: ColumnSeries | None = None
    time_label: str = ""  # "start" or "end", if the header of the time column says so.
    constant_count: int = 0  # The last columns do not come from the rows of the file.

    def get_column_index(self, name: str) -> int:
        """Return the index of the first column that matches `name`."""
        return next(iter(self.known_columns[name]))

    @cached_property
    def column_names(self) -> list[str]:
        """A unique name for each column, used for the cells of rejected rows."""
        known_names = {
            self.get_column_index(name): DATASET_KEY_COLUMN
            if name == self.schema.key_column != "meter_id"
            else name
            for name in self.known_columns
            if len(self.known_columns[name]) == 1
        }
        other_indices = [
            column_index
            for column_index in range(len(self.header))
            if column_index not in known_names | self.extra_columns
        ]
        names = (
            assign_extra_column_names(
                self.header, other_indices, {*known_names.values(), *self.extra_columns.values()}
            )
            | self.extra_columns
            | known_names
        )
        return [names[column_index] for column_index in range(len(self.header))]

    @cached_property
    def column_types(self) -> dict[int, DataType]:
        """The types of the known columns, except coordinates, which keep their point among decimal commas."""
        names = self.known_columns.keys() - {"latitude", "longitude"}
        return {
            column_index: self.schema.input_columns[name].data_type
            for name in names
            for column_index in self.known_columns[name]
        }


def detect_layout(
    raw_table: RawTable, table: str, column_map: ColumnMap, declared_names: Collection[str]
) -> TableLayout:
    """Detect the layout of `raw_table` for the schema `table`, or raise `InputError` if it lacks a column."""
    header, schema = raw_table.header, get_table_schema(table)
    may_have_clock = schema.has_periods and "period_end" not in header
    clock_columns = find_clock_columns(raw_table, column_map) if may_have_clock else {}
    known_columns = match_headers(
        _blank_columns(header, clock_columns.values()), table, column_map, declared_names, raw_table.name
    )
    time_label = ""
    if clock_columns and ("hour" not in known_columns or "slot" not in clock_columns):
        time_label, column_index = next(iter(clock_columns.items()))
        known_columns["hour"] = {column_index: HeaderMatch("hour", PRIORITY_GENERIC)}
        _add_clock_date_column(known_columns, header)
    layout = TableLayout(
        schema,
        header,
        known_columns,
        {},
        {},
        time_label=time_label.removesuffix("slot"),
        constant_count=len(raw_table.constant_values),
    )
    if (
        schema.key_column not in known_columns
        and len(known_columns) <= 1
        and "header" not in column_map.format
    ):
        _check_header_present(raw_table)
    if schema.has_periods:
        layout = _detect_period_layout(layout, column_map, raw_table.name)
    if schema.is_dated_table:
        layout = _detect_dated_layout(layout)
    if missing_names := _find_missing_names(layout):
        raise create_missing_columns_error(raw_table.name, schema.map_section, header, missing_names)
    return replace(layout, extra_columns=_name_extra_columns(layout))


def _add_clock_date_column(known_columns: KnownColumns, header: Sequence[str]) -> None:
    """Add to `known_columns`, if they have a time of day but no date, the only date in `header`."""
    known_indices = {index for matches in known_columns.values() for index in matches}
    date_indices = [
        index
        for index, text in enumerate(header)
        if index not in known_indices and matches_pattern(text, "headers", "date")
    ]
    if known_columns.keys() & DATE_COLUMNS == {"hour"} and len(date_indices) == 1:
        known_columns["period_end"] = {date_indices[0]: HeaderMatch("period_end", PRIORITY_GENERIC)}


def _blank_columns(header: Sequence[str], column_indices: Collection[int]) -> Sequence[str]:
    return (
        ["" if index in column_indices else text for index, text in enumerate(header)]
        if column_indices
        else header
    )


def _check_header_present(raw_table: RawTable) -> None:
    """Raise `InputError` if the first row of `raw_table` has the digits and the shape of the rows below."""
    cells = {index: text for index, text in enumerate(raw_table.header) if text.strip()}

    def get_shape(text: str) -> str:
        return re.sub(r"[^\W\d]+", "a", re.sub(r"[\d.,\s]+", "0", text.strip()))

    record_cell_count = sum(
        bool(re.search(r"\d", text)) and get_shape(text) in map(get_shape, raw_table.read_sample_cells(index))
        for index, text in cells.items()
        if raw_table.sample_rows is not None
    )
    are_numbered = {"1", "2", "3"} <= set(raw_table.header)
    if record_cell_count >= _MIN_RECORD_CELL_SHARE * len(cells) and not are_numbered:
        raise InputError(
            Message(
                "import.no-header",
                "{source} has no header row: its first line is a record. Export a file of fixed-width "
                "fields again with a separator. Then add a header row, or give the columns by number.",
                source=raw_table.name,
            ),
            format_column_map_hint(
                "format",
                'header = "none"',
                "[bills]",
                *(f'{name} = "..."  # counted from 1' for name in ("customer_id", "period_end", "kwh")),
            ),
        )


def _find_missing_names(layout: TableLayout) -> list[str]:
    schema, names = layout.schema, layout.known_columns.keys()
    missing_names = [] if schema.key_column in names else [schema.key_column]
    if layout.period_columns:
        return missing_names
    if schema.has_periods and names.isdisjoint(("period_end", "month", "period_start")):
        missing_names.append("period_end")
    if schema.is_dated_table and "date" not in names:
        missing_names.append("date")
    if schema.content_columns and names.isdisjoint(("kw", *schema.content_columns)):
        missing_names.append(schema.content_columns[0])
    return missing_names


def _name_extra_columns(layout: TableLayout) -> dict[int, str]:
    """Return a name for each column that rules can use besides the standard ones."""
    known_columns = layout.known_columns
    # A bare `status` may be anything, so it also stays under its own name, as do the optional columns.
    used_indices = {
        column_index
        for name in known_columns
        for column_index, match in known_columns[name].items()
        if (name, match.priority) not in (("bill_status", PRIORITY_GENERIC), ("hour", PRIORITY_GENERIC))
        and (
            name not in OPTIONAL_COLUMNS
            or convert_to_identifier(layout.header[column_index]) == name == "kwh_export"
        )
    }
    other_indices = [
        column_index
        for column_index, text in enumerate(layout.header)
        if column_index not in used_indices
        and column_index not in layout.period_columns
        and text[:1] + text[-1:] != "{}"
    ]
    if layout.schema.is_dated_table:
        standard_names = {DATASET_KEY_COLUMN, *layout.schema.input_columns, *layout.schema.columns}
        return assign_extra_column_names(layout.header, other_indices, standard_names, ("customer", "chain"))
    reserved_names = {DATASET_KEY_COLUMN, *layout.schema.input_columns, *known_columns} - (
        (_UNRESERVED_NAMES | {"kwh_export"}) - known_columns.keys() | {"unit", "bill_type"}
    )
    return assign_extra_column_names(layout.header, other_indices, reserved_names)


def _detect_dated_layout(layout: TableLayout) -> TableLayout:
    """Return `layout` with the only column that could be its date, and keyed by meter if need be."""
    known_columns = layout.known_columns
    date_indices = [
        index for index, text in enumerate(layout.header) if not _DATE_WORDS.isdisjoint(split_words(text))
    ]
    if "date" not in known_columns and len(date_indices) == 1:
        known_columns["date"] = {date_indices[0]: HeaderMatch("date", PRIORITY_GENERIC)}
    elif "date" not in known_columns and not date_indices and "hour" in known_columns:
        known_columns["date"] = known_columns.pop("hour")
    if "meter_id" not in known_columns:
        return layout
    for index, match in list(known_columns.get("customer_id", {}).items()):
        # Beside a meter, these headers are likelier to number the row than the customer.
        if match.priority == PRIORITY_GENERIC and normalize_header(layout.header[index]) in ("id", "codigo"):
            del known_columns["customer_id"]
    if "customer_id" in known_columns:
        return layout
    return replace(layout, schema=replace(layout.schema, key_column="meter_id"))


def _detect_period_layout(layout: TableLayout, column_map: ColumnMap, source: str) -> TableLayout:
    """Return `layout` with its period columns if it is wide, and else with one date and one energy source."""
    header, known_columns = layout.header, layout.known_columns
    content_matches = [
        match for name in layout.schema.content_columns for match in known_columns.get(name, {}).values()
    ]
    has_date = not known_columns.keys().isdisjoint(("period_end", "month"))
    series = find_mapped_series(header, column_map, source) if column_map.series else None
    # P1 to P6 are tariff periods, unless the series goes on.
    if series is None and not (has_date and any(not match.zone for match in content_matches)):
        candidates = {} if "header" in column_map.format else find_series_candidates(header)
        numbered_indices = {index for group in candidates.values() for index in group.numbers}
        has_other_content = any(
            known_columns.get(name, {}).keys() - numbered_indices
            for name in ("kw", *layout.schema.content_columns)
        )
        if not (has_date and has_other_content):
            period_columns, exponent = _find_period_columns(
                _blank_columns(header, numbered_indices), column_map, source
            )
            if period_columns:
                known_columns = {
                    name: known_columns[name] for name in known_columns if name in _WIDE_FORMAT_COLUMNS
                }
                return replace(
                    layout, known_columns=known_columns, period_columns=period_columns, unit_exponent=exponent
                )
            if candidates and not (has_other_content and "period_start" in known_columns):
                series = infer_series(candidates, known_columns, column_map, source)
    if series:
        return _build_series_layout(layout, series, source)
    _choose_date_column(known_columns)
    if content_matches:
        known_columns.pop("kw", None)
    elif "kw" not in known_columns:
        _choose_power_column(layout, column_map, source)
    return layout


def _build_series_layout(layout: TableLayout, series: ColumnSeries, source: str) -> TableLayout:
    reference_name = next(
        (name for name in REFERENCE_COLUMNS[series.kind] if name in layout.known_columns), None
    )
    if reference_name is None:
        raise create_undated_series_error(source, series)
    kept_names = {*_WIDE_FORMAT_COLUMNS, reference_name, *["estimated"] * (series.kind == "intervals")}
    return replace(
        layout,
        known_columns={name: matches for name, matches in layout.known_columns.items() if name in kept_names},
        period_columns={index: layout.header[index] for index in series.positions},
        unit_exponent=series.unit_exponent,
        series=series,
    )


def _choose_power_column(layout: TableLayout, column_map: ColumnMap, source: str) -> None:
    """Add to the known columns of `layout` the one that holds a mean power, if there is one."""
    known_columns = layout.known_columns
    matches = {
        index: match for index, text in enumerate(layout.header) if (match := match_power_header(text))
    }
    if len(matches) > 1:
        raise create_ambiguous_headers_error(
            source, layout.schema.name, "kw", [layout.header[index] for index in matches]
        )
    if matches and "kw" not in column_map.get_table_headers(layout.schema.name):
        for name in [name for name in known_columns if known_columns[name].keys() == matches.keys()]:
            del known_columns[name]  # `Demand (kW)` is otherwise the highest demand.
        known_columns["kw"] = matches


def _choose_date_column(known_columns: KnownColumns) -> None:
    """Remove from `known_columns` all but the most precise of the columns that could date a bill."""
    mapped = {
        name
        for name in known_columns
        for match in known_columns[name].values()
        if match.priority == PRIORITY_MAPPED
    }
    if "month" in mapped and "period_end" not in mapped:
        known_columns.pop("period_end", None)
    is_clock_of_start = {"period_start", "hour"} <= known_columns.keys() and "month" not in known_columns
    for fallback_name in () if is_clock_of_start else ("hour", "issue_date"):
        if fallback_name in known_columns and not known_columns.keys() & {"period_end", "month"}:
            known_columns["period_end"] = known_columns.pop(fallback_name)
    for name in ("month", "year") if "period_end" in known_columns or is_clock_of_start else ("hour",):
        known_columns.pop(name, None)


def _find_period_columns(
    header: Sequence[str], column_map: ColumnMap, source: str
) -> tuple[dict[int, str], int]:
    """Return the dates in `header`, as in `Consumo ene-24 (kWh)`, by index, and their unit's exponent."""
    exponents: dict[int, int] = {}
    stems = {}
    for column_index, text in enumerate(header):
        words = {word: match_header(word, "bills") for word in re.findall(r"[^\W\d_]+", text)}
        energy_exponents = {
            word: match.unit_exponent for word, match in words.items() if match and match.name == "kwh"
        }
        exponents[column_index] = sum(energy_exponents.values())
        stem = "".join(
            token for token in re.split(r"([^\W\d_]+)", text) if token not in energy_exponents
        ).strip(" _-()[]")
        is_numbered = re.search(r"\d\d", stem) and not re.fullmatch(r"\d{1,4}", stem)
        if is_numbered and classify_label(" ".join(words)) not in NON_CONSUMPTION_KINDS:
            stems[column_index] = stem
    candidates = parse_dates(to_text_categorical(pa.chunked_array([list(stems.values())], pa.string())))
    is_valid = ~np.isnat(candidates.get_row_dates("day-first")) | ~np.isnat(
        candidates.get_row_dates("month-first")
    )
    period_columns = {
        column_index: stem
        for (column_index, stem), is_date in zip(stems.items(), is_valid, strict=True)
        if is_date
    }
    distinct_exponents = {exponents[column_index] for column_index in period_columns}
    if len(set(period_columns.values())) < len(period_columns) or len(distinct_exponents) > 1:
        raise InputError(
            Message(
                "import.conflicting-period-columns",
                "{source} has two columns for the same date, or columns in different units. Keep one set.",
                source=source,
            )
        )
    mapped_unit = column_map.units.get("kwh")
    exponent = UNIT_CONVERSIONS[mapped_unit][1] if mapped_unit else max(distinct_exponents, default=0)
    return period_columns, exponent
