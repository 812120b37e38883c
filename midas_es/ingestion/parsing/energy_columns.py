"""Parses the energy of a file with one row per bill or reading: totals, tariff periods, power and export."""

from collections.abc import Collection

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import IS_POWER_COLUMN
from midas_es.ingestion.mapping.config import format_column_map_hint, format_toml_value
from midas_es.ingestion.mapping.headers import PRIORITY_MAPPED, ZONE_COLUMNS, has_power_unit
from midas_es.ingestion.mapping.labels import NON_CONSUMPTION_KINDS, classify_label
from midas_es.ingestion.mapping.synonyms import matches_pattern
from midas_es.ingestion.parsing.column_parser import ColumnParser, sum_present_values
from midas_es.ingestion.parsing.tariff_periods import map_spanish_tariff_periods
from midas_es.ingestion.parsing.type_inference import infer_column_type
from midas_es.schema.tables import ENERGY_COLUMN_NAMES

_MIN_NUMERIC_SHARE = 0.5
_TOTAL_TOLERANCE = 0.01  # Relative, for a column that repeats the sum of the periods.


def parse_energy_columns(
    parser: ColumnParser, is_sub_daily: bool, declared_names: Collection[str]
) -> dict[str, FloatArray]:
    """Parse the energy columns of `parser`, filling `kwh` from the zones or from `kwh_read`.

    Power is valid only if `is_sub_daily`. The columns in `declared_names` are not suspected to be energy.
    """
    known_columns = parser.layout.known_columns
    if "kw" in known_columns:
        return _parse_power_columns(parser, is_sub_daily)
    energy_columns: dict[str, FloatArray] = {}
    zones: dict[int, FloatArray] = {}
    energy_names = [name for name in ENERGY_COLUMN_NAMES if name in known_columns]
    for name in energy_names:
        is_required = name == energy_names[0] or (name in ZONE_COLUMNS and "kwh" not in known_columns)
        components = parser.parse_component_columns(name, reasons.INVALID_ENERGY if is_required else None)
        zones |= {
            known_columns[name][column_index].zone: components.pop(column_index)
            for column_index in list(components)
            if known_columns[name][column_index].zone
        }
        energy_columns |= {name: sum_present_values(list(components.values()))} if components else {}
    if zones and "kwh" not in energy_columns and energy_columns.keys() & set(ZONE_COLUMNS):
        # Some periods have numbers and others names, so only their sum is certain.
        named_zones = [energy_columns.pop(name) for name in ZONE_COLUMNS if name in energy_columns]
        energy_columns["kwh"], zones = sum_present_values([*zones.values(), *named_zones]), {}
    energy_columns = map_spanish_tariff_periods(zones) | energy_columns
    zone_components = [energy_columns[name] for name in ZONE_COLUMNS if name in energy_columns]
    # One zone alone is only a part of the energy, unless the file has nothing else.
    zones_are_complete = len(zone_components) > 1 or (
        zone_components and not energy_columns.keys() & {"kwh", "kwh_read", "index_end"}
    )
    if zones_are_complete and "kwh" not in energy_columns:
        _check_no_unknown_period(parser, sum_present_values(zone_components), declared_names)
    fallbacks = [zone_components] if zones_are_complete else []
    if "kwh_read" in energy_columns and "kwh" not in energy_columns:
        fallbacks.append([energy_columns["kwh_read"]])
    for fallback_components in fallbacks:
        kwh = energy_columns.setdefault("kwh", np.full(len(parser.customer_ids), np.nan))
        missing_rows = np.flatnonzero(np.isnan(kwh))
        kwh[missing_rows] = sum_present_values([component[missing_rows] for component in fallback_components])
    if is_sub_daily:
        _warn_of_power_headers(parser)
    return energy_columns


def _parse_power_columns(parser: ColumnParser, is_sub_daily: bool) -> dict[str, FloatArray]:
    """Return the mean power under the names of the energy, to which cleaning converts it."""
    if not is_sub_daily and len(parser.customer_ids):
        header = parser.layout.header[parser.layout.get_column_index("kw")]
        raise InputError(
            Message(
                "import.power-without-intervals",
                "In {source}, `{header}` names a power, which gives the energy only for intervals "
                "shorter than a day. Name the column of the energy.",
                source=parser.value_format.source,
                header=header,
            ),
            format_column_map_hint(
                "bills", f'kwh = "..."  # {format_toml_value(header)}, if it really holds kWh'
            ),
        )
    parser.value_format.format_notes.add(
        Message("format.mean-power", "mean power times the length of the interval")
    )
    power = sum_present_values(list(parser.parse_component_columns("kw", reasons.INVALID_ENERGY).values()))
    columns = {"kwh": power, IS_POWER_COLUMN: np.ones(len(power))}
    if "kw_export" in parser.layout.known_columns:
        columns["kwh_export"] = sum_present_values(list(parser.parse_component_columns("kw_export").values()))
    return columns


def _warn_of_power_headers(parser: ColumnParser) -> None:
    for column_index in parser.layout.known_columns.get("kwh", ()):
        if has_power_unit(header := parser.layout.header[column_index]):
            parser.import_log.add_warning(
                Message(
                    "import.power-mapped-as-energy",
                    "The map reads `{header}` as energy, although it names a power. If it holds the "
                    "mean power of each interval, write `kw` for `kwh` in the map.",
                    header=header,
                )
            )


def _check_no_unknown_period(
    parser: ColumnParser, total: FloatArray, declared_names: Collection[str]
) -> None:
    """Raise `InputError` for an unknown column that may be a tariff period which `total` lacks."""
    layout = parser.layout
    matches = {
        index: match
        for name in ("kwh", *ZONE_COLUMNS)
        for index, match in layout.known_columns.get(name, {}).items()
    }
    if any(match.priority == PRIORITY_MAPPED for match in matches.values()):
        return
    known_headers = [layout.header[index] for index in sorted(matches)]
    has_bare_header = not all(matches_pattern(text, "headers", "energy") for text in known_headers)
    values_by_index = {
        index: np.nan_to_num(parser.value_format.parse_numbers(parser.batch.cells, index)[0])
        for index in _find_period_candidates(parser, matches.keys(), has_bare_header, declared_names)
    }
    grand_total = np.nan_to_num(total) + sum(values_by_index.values())
    unknown_indices = [
        index
        for index, values in values_by_index.items()
        # A column that repeats the sum of the others is their total, unless it is named as a period.
        if classify_label(layout.header[index]) == "period"
        or not any(
            np.allclose(values, other_total, rtol=_TOTAL_TOLERANCE)
            for other_total in (np.nan_to_num(total), grand_total - values)
        )
    ]
    if used_indices := [index for index in unknown_indices if values_by_index[index].any()]:
        headers = [layout.header[index] for index in sorted([*matches, *unknown_indices])]
        raise InputError(
            Message(
                "import.unknown-energy-column",
                "In {source}, `{header}` may be a tariff period besides {known_headers}. List the "
                "columns that add up to the energy.",
                source=parser.value_format.source,
                header=layout.header[used_indices[0]],
                known_headers=[f"`{text}`" for text in known_headers],
            ),
            format_column_map_hint("bills", f"kwh = {format_toml_value(headers)}  # omit any non-period"),
        )


def _find_period_candidates(
    parser: ColumnParser,
    known_indices: Collection[int],
    has_bare_header: bool,
    declared_names: Collection[str],
) -> list[int]:
    """Return the unknown numeric columns that are named as energy, or lie among `known_indices`.

    If `has_bare_header`, a known period has no word for energy, so the columns beside them count too.
    """
    layout = parser.layout
    headers = {
        index: header
        for index, name in layout.extra_columns.items()
        if (header := layout.header[index]).strip()
        and name not in declared_names
        and index not in layout.known_columns.get("kwh_export", ())
        and not matches_pattern(header, "headers", "not_energy")
        and classify_label(header) not in NON_CONSUMPTION_KINDS
        and infer_column_type(parser.batch, index, _MIN_NUMERIC_SHARE) is DataType.NUMBER
    }
    first, last = min(known_indices), max(known_indices)
    while has_bare_header and first - 1 in headers:
        first -= 1
    while has_bare_header and last + 1 in headers:
        last += 1
    return [
        index
        for index, header in headers.items()
        if first <= index <= last
        or matches_pattern(header, "headers", "energy")
        or classify_label(header) == "period"
    ]
