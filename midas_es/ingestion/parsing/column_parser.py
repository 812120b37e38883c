"""Parses each column of a batch by its type, and handles invalid cells."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray, FloatArray, combine_masks
from midas_es.common.categoricals import (
    broadcast_category_values,
    get_category_array,
    map_categories,
    match_category_pattern,
)
from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import normalize_text
from midas_es.engine.symbols import DataType
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.identifiers import SCIENTIFIC_NOTATION_PATTERN
from midas_es.ingestion.formats.batching import RawBatch
from midas_es.ingestion.import_log import ImportLog
from midas_es.ingestion.limits import MAX_QUOTED_LENGTH
from midas_es.ingestion.mapping.config import CODED_COLUMN_VALUES, format_column_map_hint
from midas_es.ingestion.mapping.headers import PRIORITY_MAPPED, PRIORITY_SYNONYM
from midas_es.ingestion.mapping.layout import TableLayout
from midas_es.ingestion.parsing.cells import mark_non_blank_cells
from midas_es.ingestion.parsing.dates import MISSING_DATE
from midas_es.ingestion.parsing.numbers import scale_by_power_of_ten
from midas_es.ingestion.parsing.type_inference import infer_column_type
from midas_es.ingestion.parsing.value_format import (
    AmbiguousFormatError,
    ParsedTimestamps,
    ValueFormat,
    format_unknown_codes,
)
from midas_es.schema.addresses import get_address_label

_NULL_TEXTS = pa.array(["NULL", "null", "\\N", "#N/A", "#N/D", "nan", "NaN"])
_MIN_DATE, _MAX_DATE = np.array(["1901", "2200"], "M8[s]")
_EXPECTED_NUMBERS = Message("import.expected-numbers", "numbers")
_EXPECTED_DATES = Message("import.expected-dates", "dates")
_EXPECTED_CODES = Message("import.expected-codes", "known codes")
_EXPECTED_BOOLEANS = Message("import.expected-booleans", "yes or no")
_COORDINATE_COLUMNS = ("latitude", "longitude")
_OPTIONAL_NUMBER_COLUMNS = (
    "max_kw",
    "kvarh",
    "contracted_kw",
    "kwh_export",
    "kw_export",
    *_COORDINATE_COLUMNS,
)
_MIN_TYPE_SHARE = 0.9  # Of an extra column's values, to infer its type.
SUM_DECIMALS = 9  # Sums are rounded to remove floating-point error.


@dataclass
class ColumnParser:
    """A parser for the columns of one batch, which collects the rows to reject."""

    batch: RawBatch
    layout: TableLayout
    value_format: ValueFormat
    import_log: ImportLog
    customer_ids: pd.Categorical
    rejection_masks: dict[Message, BoolArray] = field(default_factory=dict)

    def get_rejected_mask(self) -> BoolArray:
        """Mark the rows that are rejected for any reason so far."""
        return combine_masks(self.rejection_masks.values(), len(self.customer_ids))

    def handle_invalid_cells(
        self,
        name: str,
        column_index: int,
        is_invalid: BoolArray,
        expected: Message,
        rejection_reason: Message | None = None,
    ) -> None:
        """Reject the rows `is_invalid` for `rejection_reason`, or without one warn that the cells are empty.

        Raises `InputError` if most of the column `name` at `column_index` is not of the `expected` type.
        """
        if not is_invalid.any():
            return
        column = self.batch.get_text_column(column_index)
        header, first_row = self.layout.header[column_index], int(is_invalid.argmax())
        source, line = self.import_log.get_row_location(self.batch.row_ids[first_row])
        details = {
            "header": header,
            "expected": expected,
            "value": str(column[first_row])[:MAX_QUOTED_LENGTH],
            "line": line,
            "source": source,
        }
        code_list = name.removeprefix("inspection_")
        if code_list in CODED_COLUMN_VALUES:
            lines = [f"{meaning} = []" for meaning in CODED_COLUMN_VALUES[code_list]]
            hint = format_column_map_hint(
                f"values.{code_list}", f"# assign each of {format_unknown_codes(column, is_invalid)}", *lines
            )
        elif name in self.layout.known_columns:
            hint = format_column_map_hint(
                self.layout.schema.map_section, f'{name} = "..."  # the right header, or "" for none'
            )
        else:
            hint = Message(
                "import.declare-column-hint",
                "Declare it in a rule file: column {name}: text in {table}",
                name=name,
                table=self.layout.schema.map_section.removeprefix("tables."),
            )
        invalid_count = int(is_invalid.sum())
        is_mostly_invalid = 2 * invalid_count > mark_non_blank_cells(column).sum()
        # One word in place of an optional figure, such as `unmetered`, stands for a blank.
        is_placeholder = (
            name in _OPTIONAL_NUMBER_COLUMNS
            and len(column[is_invalid].unique()) == 1
            and not any(map(str.isdigit, str(column[first_row])))
        )
        if is_mostly_invalid and not is_placeholder and (invalid_count > 1 or len(column) == 1):
            raise InputError(
                Message(
                    "import.invalid-column",
                    "Most of the column `{header}` cannot be read as {expected}, such as `{value}` on "
                    "line {line} of {source}.",
                    **details,
                ),
                hint,
            )
        if rejection_reason:
            self.rejection_masks[rejection_reason] = (
                self.rejection_masks.get(rejection_reason, False) | is_invalid
            )
        elif invalid_count := int((is_invalid & ~self.get_rejected_mask()).sum()):
            if code_list in CODED_COLUMN_VALUES:
                warning = PluralMessage(
                    "import.unknown-codes",
                    "{count:,} cell of `{header}` was left empty because of the unknown code {codes}, "
                    "which a map can explain.",
                    "{count:,} cells of `{header}` were left empty because of unknown codes, such as "
                    "{codes}, which a map can explain.",
                    count=invalid_count,
                    header=header,
                    codes=format_unknown_codes(column, is_invalid),
                )
            else:
                warning = PluralMessage(
                    "import.invalid-cells",
                    "{count:,} cell of `{header}` was left empty because the column takes {expected}: "
                    "`{value}` on line {line} of {source}.",
                    "{count:,} cells of `{header}` were left empty because they are not {expected}, such "
                    "as `{value}` on line {line} of {source}.",
                    count=invalid_count,
                    **details,
                )
            self.import_log.add_warning(warning)

    def parse_number_column(
        self, name: str, column_index: int, exponent: int = 0, rejection_reason: Message | None = None
    ) -> FloatArray:
        """Parse the column `name` at `column_index` as numbers, multiplied by 10 ** `exponent`."""
        values, is_invalid = self.value_format.parse_numbers(
            self.batch.cells, column_index, name in _COORDINATE_COLUMNS, exponent < 0
        )
        self.handle_invalid_cells(name, column_index, is_invalid, _EXPECTED_NUMBERS, rejection_reason)
        if exponent:
            self.value_format.format_notes.add(
                Message("format.divided", "{name} divided by 1,000", name=name)
                if exponent < 0
                else Message("format.multiplied", "{name} multiplied by 1,000", name=name)
            )
        return scale_by_power_of_ten(values, exponent)

    def parse_component_columns(
        self, name: str, rejection_reason: Message | None = None
    ) -> dict[int, FloatArray]:
        """Parse each file column that matches `name` as numbers, keyed by column index."""
        return {
            column_index: self.parse_number_column(name, column_index, match.unit_exponent, rejection_reason)
            for column_index, match in self.layout.known_columns[name].items()
        }

    def parse_timestamp_column(
        self, name: str, column_index: int, rejection_reason: Message | None = None
    ) -> ParsedTimestamps:
        """Parse the column `name` at `column_index` as dates with optional times."""
        is_period_column = name in ("period_start", "period_end", "month")
        timestamps = self.value_format.parse_timestamps(
            self.batch,
            column_index,
            name in ("period_end", "month"),
            self.customer_ids if is_period_column else None,
        )
        self.handle_invalid_cells(
            name, column_index, timestamps.is_invalid, _EXPECTED_DATES, rejection_reason
        )
        return timestamps

    def parse_text_column(self, column_index: int) -> pd.Categorical:
        """Return the column at `column_index` as text, with database null markers as missing values."""
        column = self.batch.get_text_column(column_index)
        null_texts = (
            get_category_array(column).filter(pc.is_in(get_category_array(column), _NULL_TEXTS)).to_pylist()
        )
        return column.remove_categories(null_texts) if null_texts else column

    def parse_coded_column(
        self, name: str, column_index: int, rejection_reason: Message | None = None
    ) -> pd.Categorical:
        """Translate the codes of the column `name` at `column_index` to standard values."""
        column, code_list = self.batch.get_text_column(column_index), name.removeprefix("inspection_")
        decoded = self.value_format.translate_codes(column, code_list, code_list)
        self.handle_invalid_cells(
            name,
            column_index,
            mark_non_blank_cells(column) & (decoded.codes < 0),
            _EXPECTED_CODES,
            rejection_reason,
        )
        return decoded

    def parse_boolean_column(self, name: str, column_index: int, *synonym_lists: str) -> pd.Series[bool]:
        """Parse the column `name` at `column_index` as yes/no, with the words of `synonym_lists`."""
        values, is_unknown = self.value_format.parse_booleans(
            self.batch.get_text_column(column_index), name, *synonym_lists
        )
        self.handle_invalid_cells(name, column_index, is_unknown, _EXPECTED_BOOLEANS)
        return values

    def parse_known_column(self, name: str) -> Any:
        """Parse the schema column `name`, which must not be a period or energy column."""
        column_index = self.layout.get_column_index(name)
        data_type = self.layout.schema.input_columns[name].data_type
        match name:
            case "result" | "inspection_result":
                return self.parse_coded_column(name, column_index)
            case "service":
                return self.parse_coded_column(name, column_index, reasons.UNKNOWN_SERVICE)
            case "phases":
                phases = self.parse_coded_column(name, column_index)
                return broadcast_category_values(phases, phases.categories.astype(float), np.nan)
            case "estimated":
                # Under a header such as `reading type`, a 1 or an S does not mean yes.
                is_yes_no_header = (
                    "estim" in normalize_text(self.layout.header[column_index])
                    or self.layout.known_columns[name][column_index].priority == PRIORITY_MAPPED
                )
                return self.parse_boolean_column(name, column_index, name, *["yes_no"] * is_yes_no_header)
            case "bill_status" | "bill_type":
                return map_categories(
                    self.parse_text_column(column_index),
                    lambda text: self.value_format.translate_code(text, "bill_status", "bill_status") or text,
                )
            case "kwh_export" if (
                self.layout.known_columns[name][column_index].priority == PRIORITY_SYNONYM
                and infer_column_type(self.batch, column_index, _MIN_TYPE_SHARE) is not DataType.NUMBER
            ):  # `Export` may also head a column of yes and no.
                return np.full(len(self.customer_ids), np.nan)
            case "meter_id":
                return self._parse_meter_ids(column_index)
            case _ if data_type is DataType.NUMBER:
                components = list(self.parse_component_columns(name).values())
                return (
                    np.fmax.reduce(components)
                    if name.endswith("_kw") and len(components) > 1
                    else sum_present_values(components)
                )
        return self.parse_typed_column(name, column_index, data_type)

    def _parse_meter_ids(self, column_index: int) -> pd.Categorical:
        column = self.parse_text_column(column_index)
        if (is_rounded := match_category_pattern(column, SCIENTIFIC_NOTATION_PATTERN)).any():
            self.import_log.add_warning(
                PluralMessage(
                    "import.rounded-meter-ids",
                    "{count:,} meter number was left empty because a spreadsheet rounded it.",
                    "{count:,} meter numbers were left empty because a spreadsheet rounded them.",
                    count=is_rounded.sum(),
                )
            )
            column[is_rounded] = None
        return column

    def parse_typed_column(self, name: str, column_index: int, data_type: DataType) -> Any:
        """Parse the column `name` at `column_index` as `data_type`."""
        match data_type:
            case DataType.NUMBER:
                return self.parse_number_column(name, column_index)
            case DataType.DATE:
                dates = self.parse_timestamp_column(name, column_index).dates
                dates[(dates < _MIN_DATE) | (dates > _MAX_DATE)] = MISSING_DATE  # as in 9999-12-31
                return dates
            case DataType.YES_NO:
                values = self.parse_boolean_column(name, column_index, "yes_no")
                is_blank = ~mark_non_blank_cells(self.batch.get_text_column(column_index))
                return values.astype("boolean").mask(is_blank) if is_blank.any() else values
        return self.parse_text_column(column_index)

    def parse_extra_columns(self, column_types: dict[str, DataType]) -> dict[str, Any]:
        """Parse the columns outside the schema, adding inferred types to `column_types` for later files."""
        columns = {}
        for column_index, name in self.layout.extra_columns.items():
            min_share = 1 if get_address_label(name) else _MIN_TYPE_SHARE  # a house number may be 12B
            data_type = column_types.get(name) or infer_column_type(self.batch, column_index, min_share)
            if data_type is None and not self.layout.header[column_index].strip():
                continue
            try:
                columns[name] = self.parse_typed_column(name, column_index, data_type or DataType.TEXT)
            except AmbiguousFormatError as error:
                if name in column_types:
                    raise
                data_type, columns[name] = DataType.TEXT, self.parse_text_column(column_index)
                self.import_log.add_warning(
                    Message(
                        "import.kept-as-text",
                        "`{name}` is kept as text. {problem}",
                        name=name,
                        problem=error.problem,
                    )
                )
            column_types |= {name: data_type} if data_type else {}
        return columns


def sum_present_values(components: list[FloatArray]) -> FloatArray:
    """Sum `components` element-wise, skipping NaN. The sum is NaN only where all of them are."""
    if len(components) == 1:
        return components[0]
    total = components[0].copy()
    for component in components[1:]:
        np.copyto(total, np.where(np.isnan(total), component, total + component), where=~np.isnan(component))
    return total.round(SUM_DECIMALS, out=total)
