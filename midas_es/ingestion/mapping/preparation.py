"""Completes a raw table with its format profile, and with the columns that hold for the whole file."""

import re
from dataclasses import dataclass, replace
from functools import partial

from midas_es.common.messages import Message
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.formats.raw_table import MIN_CONCLUSIVE_HEADER_SCORE, RawTable
from midas_es.ingestion.formats.reshaping import append_constant_columns, number_columns
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.mapping.format_profiles import (
    NO_PROFILE,
    FormatProfile,
    apply_profile,
    detect_profile,
    detect_profile_below_header,
    load_profiles,
)
from midas_es.ingestion.mapping.headers import find_column_names, format_constant_header, score_header_row
from midas_es.schema.tables import get_table_schema
lazy from midas_es.ingestion.mapping.constant_columns import find_constant_values, find_title_values
lazy from midas_es.ingestion.mapping.stacked_tables import apply_later_titles

# The whole name of a file of another service, such as `gas_2024` or `facturas-agua`.
_FILLER_PATTERN = (
    r"(?:[\W\d_]|bills?|fac?turas?|consumos?|consumption|usage|readings|lecturas|leituras|natural|de)*"
)
_SERVICE_FILE_PATTERN = re.compile(rf"(?i){_FILLER_PATTERN}(g[aá][sz]|water|[aá]gua){_FILLER_PATTERN}")


@dataclass(frozen=True)
class PreparedTable:
    """A raw table and the map that applies to it. `is_id_inferred` if its file name stands in for an id."""

    raw_table: RawTable
    column_map: ColumnMap
    is_id_inferred: bool = False

    def get_batch_key(self) -> object:
        """Return a value that is equal for the tables whose rows can be parsed together."""
        return self.raw_table.header, self.raw_table.separator, self.column_map, self.is_id_inferred


def prepare_table(raw_table: RawTable, table: str, context: IngestionContext) -> PreparedTable:
    """Apply to `raw_table`, a file of the schema `table`, its profile and the column map of `context`."""
    if raw_table.is_prime_report:
        prime_map = ColumnMap(format={"time_label": "end", "interval_minutes": "60"})
        return PreparedTable(raw_table, prime_map)
    column_map, profile = context.column_map, _select_profile(raw_table, table, context)
    has_added_header = False
    if not (profile or context.format_name) and table == "bills" and not _names_columns(column_map):
        profile = detect_profile_below_header(raw_table.header, raw_table.sample_rows or ())
        has_added_header = profile is not None
    if profile:
        raw_table.format_notes.insert(0, Message("format.profile", "{title} format", title=profile.title))
    if has_added_header:
        width = len(raw_table.header) - len(raw_table.constant_values)
        raw_table = replace(raw_table, header=(*map(str, range(1, width + 1)), *raw_table.header[width:]))
    elif table == "bills" and ("header" in column_map.format or (profile and profile.first_row)):
        raw_table = number_columns(raw_table)
    if profile:
        column_map = apply_profile(profile, column_map, raw_table.header, table, context.declared_types)
    service_match = _SERVICE_FILE_PATTERN.fullmatch(raw_table.file_stem)
    has_constants = service_match or raw_table.title_rows or column_map.file_name or column_map.constants
    if table != "bills" or ("customer_id" in raw_table.header and not has_constants):
        return PreparedTable(raw_table, column_map)
    names = find_column_names(raw_table.header, table, column_map)
    values = find_constant_values(raw_table, column_map, names) if has_constants else {}
    # In a file without an id, the name is the customer's.
    if service_match and "service" not in names and "customer_id" in {*names, *values}:
        values.setdefault("service", service_match[1])
    raw_table.format_notes.extend(
        Message("format.constant", "{name} is {value}", name=name, value=value)
        for name, value in values.items()
        if name != "revision"
    )
    is_id_mapped = any(column_map.get_table_headers(table).get("customer_id", ()))
    is_id_inferred = bool(
        raw_table.file_stem
        and "customer_id" not in {*names, *values, *context.column_map.title, *column_map.file_name}
        and not is_id_mapped
        and score_header_row(raw_table.header, table, column_map) >= MIN_CONCLUSIVE_HEADER_SCORE
    )
    if is_id_inferred:
        values["customer_id"] = raw_table.file_stem
        raw_table.format_notes.append(Message("format.file-name-id", "one customer, named after the file"))
    constants = {format_constant_header(name): value for name, value in values.items()}
    parse_title = partial(
        find_title_values,
        raw_table=raw_table,
        column_map=column_map,
        present_names={*names, *column_map.constants, *column_map.file_name},
    )
    raw_table = append_constant_columns(raw_table, constants)
    if raw_table.title_rows:
        raw_table = apply_later_titles(raw_table, parse_title)
    return PreparedTable(raw_table, column_map, is_id_inferred)


def _names_columns(column_map: ColumnMap) -> bool:
    """Return whether `column_map` refers to the columns of the bills, so that their header must stay."""
    has_headers = any(map(any, column_map.get_table_headers("bills").values()))
    return has_headers or bool(column_map.rows) or "header" in column_map.format


def _select_profile(raw_table: RawTable, table: str, context: IngestionContext) -> FormatProfile | None:
    """Return the profile that --format forces on the bills, or else the one that the header shows."""
    if context.format_name == NO_PROFILE or table == "transformers" or get_table_schema(table).is_dated_table:
        return None
    if context.format_name and table == "bills":
        return load_profiles()[context.format_name]
    width = len(raw_table.header) - len(raw_table.constant_values)
    profile = detect_profile(raw_table.header[:width], raw_table.sample_rows or ())
    return None if profile and profile.first_row and table != "bills" else profile
