"""Reads delimited text. Arrow parses each chunk; only an irregular chunk falls back to the csv module."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from midas_es.common.concurrency import map_bounded
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import limits
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.formats.decompression import (
    StreamOpener,
    create_unreadable_file_error,
    iter_utf8_chunks,
)
from midas_es.ingestion.formats.raw_table import (
    HeaderScorer,
    RawBlock,
    RawTable,
    build_arrow_table,
    create_not_a_table_error,
    describe_header_position,
    find_header_row,
)
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.parsing.numbers import try_cast_to_integers

SEPARATOR_NAMES = {
    "\t": Message("format.tabs", "tabs"),
    ";": Message("format.semicolons", "semicolons"),
    "|": Message("format.bars", "bars"),
    ",": Message("format.commas", "commas"),
}
DICTIONARY_STRING_TYPE = pa.dictionary(pa.int32(), pa.string())
_NON_TABLE_PREFIXES = (b"%PDF", b"<")  # PDF, and XML or HTML.
_JSON_START_PATTERN = r'\s*(\[\s*[{\]]|\{\s*["}])'
_NEM_START_PATTERN = r"\W*100\W+(NEM1[23])\b"
_GREEN_BUTTON_NAMESPACE = b"naesb.org/espi"
_BINARY_SAMPLE_LINE_COUNT = 9
_MAX_NULL_BYTE_COUNT = 2  # More than this in the sample indicates a binary file.
_PADDING_SAMPLE_BYTES = 1000
_ROWS_PER_TRUNCATED_ROW = 100
_QUOTE_LOOKAHEAD_LINE_COUNT = 3


class JsonContentError(Exception):
    """The text is JSON, which has a reader of its own."""


@dataclass(frozen=True)
class _HeaderCandidate:
    """The header of a file as one separator splits it."""

    separator: str
    header: list[str]
    title_line_count: int
    header_end_line: int  # The number of the header's last line.
    score: tuple[int, bool, int]
    title_rows: list[list[str]]
    sample_rows: list[list[str]]


def open_delimited_table(
    opener: StreamOpener, file_size: int, source: str, score_header: HeaderScorer, column_map: ColumnMap
) -> RawTable:
    """Open the stream of `opener`, choosing the separator and header row by `score_header`."""
    encoding = column_map.format.get("encoding")
    format_notes: list[Message] = []
    chunks = iter_utf8_chunks(opener, file_size, source, encoding, format_notes)
    first_chunk = next(chunks, b"")
    lines = first_chunk[: limits.MAX_LINE_BYTES].splitlines(keepends=True)[: 2 * limits.MAX_TITLE_ROW_COUNT]
    texts = [line.decode(errors="replace") for line in lines]
    _check_delimited_content("".join(texts[:_BINARY_SAMPLE_LINE_COUNT]), first_chunk, source)
    mapped_separator = column_map.format.get("separator")
    present_separators = [
        separator for separator in SEPARATOR_NAMES if any(separator in text for text in texts)
    ]
    try:
        candidates = [
            _build_header_candidate(texts, separator, score_header, source)
            for separator in ([mapped_separator] if mapped_separator else present_separators or [","])
        ]
    except csv.Error as error:
        raise create_unreadable_file_error(source, error) from error
    candidate = max(candidates, key=lambda candidate: candidate.score)
    format_notes += [
        SEPARATOR_NAMES.get(
            candidate.separator,
            Message("format.separator", "separator {separator}", separator=candidate.separator),
        ),
        *describe_header_position(candidate.title_line_count),
    ]
    body = first_chunk[sum(map(len, lines[: candidate.header_end_line])) :]

    def read_blocks(numeric_indices: Collection[int]) -> Iterator[RawBlock]:
        types = [
            pa.string() if index in numeric_indices else DICTIONARY_STRING_TYPE
            for index in range(len(candidate.header))
        ]
        line = candidate.header_end_line + 1
        try:
            for block, line_count in _parse_chunks(chain([body], chunks), candidate.separator, types):
                malformed_rows = [
                    (line + index, rejection_reason, cells)
                    for index, rejection_reason, cells in block.malformed_rows
                ]
                yield replace(block, line_numbers=block.line_numbers + line, malformed_rows=malformed_rows)
                line += line_count
        except csv.Error as error:
            raise create_unreadable_file_error(source, error) from error

    return RawTable(
        source,
        tuple(candidate.header),
        read_blocks,
        format_notes,
        candidate.separator,
        candidate.title_rows,
        candidate.sample_rows,
    )


def _check_delimited_content(first_lines: str, first_chunk: bytes, source: str) -> None:
    """Raise `JsonContentError` or `InputError` if the start of `source` shows another format."""
    if first_lines.lstrip().startswith(("[", "{")) and re.match(_JSON_START_PATTERN, first_lines):
        raise JsonContentError
    nem_match = re.match(_NEM_START_PATTERN, first_lines) if "NEM1" in first_lines else None
    is_markup = first_chunk.lstrip().startswith(_NON_TABLE_PREFIXES)
    if nem_match or (is_markup and _GREEN_BUTTON_NAMESPACE in first_chunk):
        raise InputError(
            Message(
                "import.unsupported-format",
                "{source} is in the {format} format, which is not supported. Export it as a table with "
                "the customer, the time and the kWh of each interval.",
                source=source,
                format=nem_match[1] if nem_match else "Green Button",
            )
        )
    if is_markup or first_lines.rstrip("\0").count("\0") > _MAX_NULL_BYTE_COUNT:
        raise create_not_a_table_error(source)


def _build_header_candidate(
    lines: Sequence[str], separator: str, score_header: HeaderScorer, source: str
) -> _HeaderCandidate:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, end_lines = [], [0]
    for row in reader:
        rows.append(row)
        end_lines.append(reader.line_num)
    header_index = find_header_row(rows, score_header, source)
    header = rows[header_index]
    widths = Counter(len(row) for row in rows[header_index + 1 :] if row)
    if (
        widths
        and widths.most_common(1)[0][0] == len(header) + 1
        and not any(row[len(header) :] > [""] for row in rows)
    ):
        header = [*header, ""]  # every row ends in a separator
    score = (score_header(header), len(header) > 1, widths[len(header)] - header_index)
    return _HeaderCandidate(
        separator,
        header,
        end_lines[header_index],
        end_lines[header_index + 1],
        score,
        rows[:header_index],
        rows[header_index + 1 :],
    )


def _parse_chunks(
    chunks: Iterator[bytes], separator: str, types: Sequence[pa.DataType]
) -> Iterator[tuple[RawBlock, int]]:
    """Yield the rows and line count of each of `chunks` in order, with a bounded number in memory."""
    expected_types = types
    # The generator is lazy, so each task gets the types of the latest block: integers parse faster as such.
    tasks = (partial(_parse_chunk, chunk, separator, expected_types, types) for chunk in chunks)
    for block, line_count in map_bounded(lambda task: task(), tasks, max_workers=pa.cpu_count()):
        expected_types = block.cells.schema.types
        yield block, line_count


def _parse_chunk(
    chunk: bytes, separator: str, expected_types: Sequence[pa.DataType], types: Sequence[pa.DataType]
) -> tuple[RawBlock, int]:
    names = [str(column_index) for column_index in range(len(types))]
    has_quotes = b'"' in chunk
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=has_quotes and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, expected_types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        if expected_types != types:
            return _parse_chunk(chunk, separator, types, types)
        return _parse_irregular_chunk(chunk, separator, types)
    if has_quotes:
        line_count = chunk.count(b"\n") + (not chunk.endswith(b"\n"))
        has_padded_quotes = f'{separator} "'.encode() in chunk[:_PADDING_SAMPLE_BYTES]
        if line_count != len(cells) or has_padded_quotes:
            return _parse_irregular_chunk(chunk, separator, types)
    cells = build_arrow_table([try_cast_to_integers(column) for column in cells.columns])
    return RawBlock(cells, np.arange(len(cells))), len(cells)


def _parse_irregular_chunk(
    chunk: bytes, separator: str, types: Sequence[pa.DataType]
) -> tuple[RawBlock, int]:
    column_count = len(types)
    lines = io.StringIO(chunk.decode(), newline="").readlines()
    _drop_unclosed_quotes(lines, separator, column_count)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = {}, 0
    for row in reader:
        rows[line] = row
        line = reader.line_num
    irregular_rows = {line: row for line, row in rows.items() if len(row) != column_count}
    short_row_count = sum(1 < len(row) < column_count for row in irregular_rows.values())
    # Some programs omit trailing empty cells. If short rows are rare, they are truncated instead.
    omits_trailing_cells = short_row_count > max(1, len(rows) / _ROWS_PER_TRUNCATED_ROW)
    min_length = min(
        (_get_trimmed_length(row) for row in rows.values() if len(row) == column_count and any(row)),
        default=0,
    )
    malformed_rows = []
    for line, row in irregular_rows.items():
        if _get_trimmed_length(row) > column_count or (
            1 < len(row) < min_length and not omits_trailing_cells
        ):
            malformed_rows.append(
                (line, reasons.EXCESS_CELLS if len(row) > column_count else reasons.MISSING_CELLS, row)
            )
            del rows[line]
        else:
            rows[line] = (row + [""] * column_count)[:column_count]
    columns = list(zip(*rows.values(), strict=True)) or [()] * column_count
    cells = [
        pa.array([cell or None for cell in column], pa.string()).cast(data_type)
        for column, data_type in zip(columns, types, strict=True)
    ]
    cells = [try_cast_to_integers(pa.chunked_array([column])) for column in cells]
    return RawBlock(build_arrow_table(cells), np.fromiter(rows, np.int64), malformed_rows), len(lines)


def _get_trimmed_length(row: Sequence[str]) -> int:
    """Return the length of `row` without its trailing empty cells."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length


def _drop_unclosed_quotes(lines: list[str], separator: str, column_count: int) -> None:
    """Remove from `lines` each opening quote that is never closed, which would merge the following rows."""

    def is_complete_row(line: str) -> bool:
        return line.count(separator) >= column_count - 1 > 0 and line.count('"') % 2 == 0

    is_inside_quotes = False
    for line_index, line in enumerate(lines):
        if line.count('"') % 2 == 0:
            continue
        opens_quote = line.startswith('"') or f'{separator}"' in line
        if (
            opens_quote
            and not is_inside_quotes
            and all(
                map(is_complete_row, lines[line_index + 1 : line_index + 1 + _QUOTE_LOOKAHEAD_LINE_COUNT])
            )
        ):
            lines[line_index] = "".join(line.rsplit('"', 1))
        else:
            is_inside_quotes = opens_quote and not is_inside_quotes
