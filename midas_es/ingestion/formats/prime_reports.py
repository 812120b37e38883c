"""Reads the XML reports of PRIME concentrators as a stream: S02 (hourly curve) and S09 (events)."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.formats.decompression import create_unreadable_file_error
from midas_es.ingestion.formats.raw_table import (
    MIN_CONCLUSIVE_HEADER_SCORE,
    HeaderScorer,
    RawBlock,
    RawTable,
    build_arrow_table,
)

_Attributes = Mapping[str, str]
_Cells = tuple[str | float | None, ...]
_REPORT_ID_PATTERN = re.compile(r"""<(?:\w+:)?Report\s[^>]*?IdRpt\s*=\s*["'](\w{1,8})["']""")
_PROLOG_BYTE_COUNT = 2**13
_WH_PER_KWH = 1000
_INVALID_STATUS_PATTERN = re.compile(r"[89a-fA-F][0-9a-fA-F]")  # `Bc` with its top bit set
_TIMESTAMP_PATTERN = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)\w*")
_SEASONS = {"S": "summer", "W": "winter"}


def find_report_id(first_chunk: bytes) -> str | None:
    """Return the id, such as S02, of the PRIME report that starts with `first_chunk`, or None."""
    prolog = first_chunk[:_PROLOG_BYTE_COUNT].replace(b"\0", b"").decode("ascii", "ignore")  # UTF-8 or UTF-16
    return match[1] if (match := _REPORT_ID_PATTERN.search(prolog)) else None


def _format_timestamp(text: str) -> str:
    """Convert `Fh` to ISO 8601. Any other `text` is kept, and later rejected as an unreadable date."""
    match = _TIMESTAMP_PATTERN.fullmatch(text)
    return "{}-{}-{} {}:{}:{}".format(*match.groups()) if match else text


def _convert_energy(attributes: _Attributes, name: str) -> float | None:
    """Return the attribute `name` in kWh or kvarh. `Magn` is its unit in Wh or varh."""
    try:
        return float(attributes[name]) * int(attributes["Magn"]) / _WH_PER_KWH
    except KeyError, ValueError, OverflowError:
        return None


def _convert_interval(attributes: _Attributes) -> _Cells:
    meter_id, timestamp = attributes.get("Id"), attributes.get("Fh", "")
    energies = (_convert_energy(attributes, name) for name in ("AI", "AE", "R1"))
    return meter_id, meter_id, _format_timestamp(timestamp), _SEASONS.get(timestamp[-1:]), *energies


def _convert_event(attributes: _Attributes) -> _Cells:
    code = f"prime:{attributes.get('Et', '')}:{attributes['C']}" if attributes.get("C") else None
    return attributes.get("Id"), _format_timestamp(attributes.get("Fh", "")), code


@dataclass(frozen=True)
class _ReportLayout:
    """The columns of a report, and the conversion of a record's attributes and its meter's to cells."""

    column_types: Mapping[str, pa.DataType]
    convert_record: Callable[[_Attributes], _Cells]


_LAYOUTS = {
    # The meter stands in for the customer while the rows are parsed. The season marks a repeated hour.
    "S02": _ReportLayout(
        dict.fromkeys(("customer_id", "meter_id", "period_end", "season"), pa.string())
        | dict.fromkeys(("kwh", "kwh_export", "kvarh"), pa.float64()),
        _convert_interval,
    ),
    "S09": _ReportLayout(dict.fromkeys(("meter_id", "date", "code"), pa.string()), _convert_event),
}


def _iter_record_groups(chunks: Iterator[bytes], report_id: str, source: str) -> Iterator[list[_Attributes]]:
    """Yield the attributes of the `report_id` elements in each of `chunks`, with those of their meters."""
    records: list[_Attributes] = []
    meter_attributes: dict[str, str] = {}

    def handle_start_tag(name: str, attributes: dict[str, str]) -> None:
        if (local_name := name.rpartition(":")[2]) == "Cnt":
            meter_attributes.update(attributes)
        elif local_name == report_id and attributes:
            records.append(meter_attributes | attributes)

    def handle_end_tag(name: str) -> None:
        if name.rpartition(":")[2] == "Cnt":
            meter_attributes.clear()

    def reject_doctype(*_: object) -> None:
        # Entities can be declared only in a document type, so none is ever expanded or fetched.
        raise InputError(
            Message(
                "import.xml-doctype",
                "{source} has a DOCTYPE declaration, which a PRIME report never has. Export it again.",
                source=source,
            )
        )

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = handle_start_tag, handle_end_tag
    parser.StartDoctypeDeclHandler = reject_doctype
    for chunk in chain(chunks, [b""]):
        try:
            parser.Parse(chunk, not chunk)
        except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for an encoding.
            raise create_unreadable_file_error(source, error) from error
        if records:
            yield records.copy()
            records.clear()


def _build_block(records: list[_Attributes], layout: _ReportLayout, first_number: int) -> RawBlock:
    """Convert `records`. They are numbered from `first_number`, since a report may be a single line."""
    rows, malformed_rows = {}, []
    for number, record in enumerate(records, first_number):
        cells = layout.convert_record(record)
        if _INVALID_STATUS_PATTERN.fullmatch(record.get("Bc", "")):
            texts = ["" if cell is None else str(cell) for cell in cells]
            malformed_rows.append((number, reasons.FAILED_READING, texts))
        else:
            rows[number] = cells
    columns = [
        pa.array([cells[index] for cells in rows.values()], data_type)
        for index, data_type in enumerate(layout.column_types.values())
    ]
    return RawBlock(build_arrow_table(columns), np.fromiter(rows, np.int64), malformed_rows)


def open_prime_report(
    read_chunks: Callable[[], Iterator[bytes]], report_id: str, source: str, score_header: HeaderScorer
) -> RawTable:
    """Open the report `report_id` in `source`, whose bytes come from `read_chunks`.

    Raises:
        InputError: The report is not supported, or `score_header` expects another table.
    """
    layout = _LAYOUTS.get(report_id)
    if layout is None or score_header(tuple(layout.column_types)) < MIN_CONCLUSIVE_HEADER_SCORE:
        raise InputError(
            Message(
                "import.unexpected-prime-report",
                "{source} is a PRIME report {report}, which cannot be read here. "
                "Give S02 reports as bills, and S09 reports to --events.",
                source=source,
                report=report_id,
            )
        )

    def read_blocks(_: Collection[int]) -> Iterator[RawBlock]:
        first_number = 1
        for records in _iter_record_groups(read_chunks(), report_id, source):
            yield _build_block(records, layout, first_number)
            first_number += len(records)

    notes = [Message("format.prime-report", "PRIME report {report}", report=report_id)]
    return RawTable(
        source, tuple(layout.column_types), read_blocks, notes, sample_rows=(), is_prime_report=True
    )
