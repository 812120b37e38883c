"""Applies a column that gives each row's unit."""

from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.common.categoricals import broadcast_category_values
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import IS_POWER_COLUMN
from midas_es.ingestion.mapping.headers import PRIORITY_MAPPED
from midas_es.ingestion.mapping.synonyms import BLANK_TEXTS, matches_pattern
from midas_es.ingestion.parsing.column_parser import SUM_DECIMALS, ColumnParser
from midas_es.schema.tables import ENERGY_COLUMN_NAMES, UNIT_CONVERSIONS

_MAX_UNIT_COUNT = 12
_MIN_UNIT_LENGTH = 2  # A single letter alone may be any code.


def _find_unit_column(parser: ColumnParser, columns: dict[str, Any]) -> int | None:
    """Return the index of the column of units: the mapped one, or one whose header and cells fit."""
    layout, value_format = parser.layout, parser.value_format
    named_indices = layout.known_columns.get("unit", {})
    if any(match.priority == PRIORITY_MAPPED for match in named_indices.values()):
        return layout.get_column_index("unit")
    if "kwh" in value_format.column_map.units or "unit" in value_format.column_map.get_table_headers("bills"):
        return None
    for column_index, name in sorted(
        layout.extra_columns.items(), key=lambda item: item[0] not in named_indices
    ):
        column = columns.get(name)
        if not isinstance(column, pd.Categorical) or len(column.categories) > _MAX_UNIT_COUNT:
            continue
        texts = [text for text in column.categories if text.lower() not in BLANK_TEXTS]
        units = {
            value_format.translate_code(text, "unit", "unit")
            for text in texts
            if len(text) >= _MIN_UNIT_LENGTH
        }
        if column_index in named_indices and units - {""}:
            return column_index
        is_energy = "" not in units and any(unit.endswith("wh") for unit in units)
        if is_energy and not matches_pattern(layout.header[column_index], "headers", "price"):
            return column_index
    return None


def parse_unit_factors(
    parser: ColumnParser, columns: dict[str, Any], is_sub_daily: bool
) -> tuple[FloatArray, BoolArray] | None:
    """Return each row's factor to kWh or kW, NaN for a blank unit, and a mask of the rows in a power.

    Rows in a unit that is not of active energy are rejected, unless `columns` says that they are of another
    service. A power is accepted only if `is_sub_daily`. None means that the file has no column of units.
    """
    if (column_index := _find_unit_column(parser, columns)) is None:
        return None
    parser.value_format.format_notes.add(
        Message("format.unit-column", "units from `{header}`", header=parser.layout.header[column_index])
    )
    units = parser.parse_coded_column("unit", column_index, reasons.UNKNOWN_UNIT)
    factors = [
        10.0 ** UNIT_CONVERSIONS[unit][1] if unit in UNIT_CONVERSIONS else np.nan for unit in units.categories
    ]
    is_power = np.asarray(units.isin(["w", "kw", "mw"]))
    is_electricity = ~np.asarray(columns["service"].isin(["gas", "water"])) if "service" in columns else True
    is_other_quantity = np.asarray(units == "other") | (is_power & (not is_sub_daily))
    parser.rejection_masks[reasons.NOT_ACTIVE_ENERGY] = is_other_quantity & is_electricity
    return broadcast_category_values(units, factors, np.nan), is_power


def convert_row_units(
    parser: ColumnParser, columns: dict[str, Any], is_sub_daily: bool
) -> dict[str, FloatArray]:
    """Return the energy of `columns` in kWh, by the unit of each row. It overrides that of the header."""
    if (parsed_units := parse_unit_factors(parser, columns, is_sub_daily)) is None:
        return {}
    factors, is_power = parsed_units
    known_columns = parser.layout.known_columns
    header_exponent = next(
        match.unit_exponent
        for name in ("kw", *ENERGY_COLUMN_NAMES)
        for match in known_columns.get(name, {}).values()
    )
    corrections = np.nan_to_num(factors / 10.0**header_exponent, nan=1)
    # Beside an energy, an index is in the meter's own unit.
    names = [name for name in columns if name.startswith("kwh") and name in ENERGY_COLUMN_NAMES] or [
        "index_start",
        "index_end",
    ]
    converted = {
        name: np.round(columns[name] * corrections, SUM_DECIMALS) for name in names if name in columns
    }
    if is_sub_daily and (is_power.any() or IS_POWER_COLUMN in columns):
        converted[IS_POWER_COLUMN] = np.where(np.isnan(factors), IS_POWER_COLUMN in columns, is_power).astype(
            float
        )
    return converted
