"""Defines the unparsed table that every file format produces."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from midas_es.common.arrays import IntArray
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import limits
from midas_es.ingestion.limits import check_column_count
from midas_es.ingestion.parsing.cells import format_cell

HeaderScorer = Callable[[Sequence[str]], int]  # Scores a row as the expected header.
MIN_CONCLUSIVE_HEADER_SCORE = 10  # A title such as `Account;123` scores less.
SAMPLE_ROW_COUNT = 50
_MIN_REGULAR_ROW_SHARE = 0.8


@dataclass(frozen=True)
class RawBlock:
    """Consecutive rows of a file, and the malformed rows among them."""

    cells: pa.Table
    line_numbers: IntArray
    malformed_rows: Sequence[tuple[int, Message, Sequence[str]]] = ()  # (line, reason, cells)


@dataclass(frozen=True)
class RawTable:
    """The header of one file or sheet, and a reader for its rows.

    Attributes:
        title_rows: The rows above the header.
        sample_rows: The first rows below the header, or None if `read_blocks` can be called repeatedly.
        file_stem: The file's name without its suffixes. Empty for a data frame.
        constant_values: The values of the last columns, which come from outside the rows.
        is_prime_report: Whether the rows are keyed by meter, and have standard headers and units.
    """

    name: str
    header: tuple[str, ...]
    # Takes the indices of the numeric columns, which have too many values for dictionary encoding.
    read_blocks: Callable[[Collection[int]], Iterator[RawBlock]]
    format_notes: list[Message]  # grows as the blocks are read
    separator: str = ""
    title_rows: Sequence[Sequence[str]] = ()
    sample_rows: Sequence[Sequence[str]] | None = None
    file_stem: str = ""
    constant_values: tuple[str, ...] = ()
    is_prime_report: bool = False

    def read_sample_cells(self, column_index: int) -> list[str]:
        """Return the non-empty cells at `column_index` of the first rows."""
        if self.sample_rows is not None:
            cells = [row[column_index] for row in self.sample_rows if column_index < len(row)]
        else:
            block = next(self.read_blocks(()), None)
            values = block.cells[column_index][:SAMPLE_ROW_COUNT].drop_null().to_pylist() if block else []
            cells = list(map(format_cell, values))
        return [cell.strip() for cell in cells if cell.strip()]

    def has_regular_rows(self) -> bool:
        """Return whether the header has several cells, and most of `sample_rows` have as many."""
        widths = [len(row) for row in self.sample_rows or () if row]
        return len(self.header) > 1 and widths.count(len(self.header)) > _MIN_REGULAR_ROW_SHARE * len(widths)


def create_not_a_table_error(source: str) -> InputError:
    """Return the error for a `source` whose content is no table."""
    return InputError(
        Message(
            "import.not-a-table",
            "{source} is not a table that can be read. Save it as CSV, xlsx or Parquet.",
            source=source,
        )
    )


def build_arrow_table(columns: Sequence[pa.Array]) -> pa.Table:
    """Build a table of `columns` named by index, since headers may repeat or be empty."""
    return pa.table(list(columns), names=[str(column_index) for column_index in range(len(columns))])


def find_header_row(rows: Sequence[Sequence[str]], score_header: HeaderScorer, source: str) -> int:
    """Return the index in `rows` with the best `score_header`, or else of the first mostly filled row."""
    filled_counts = [sum(1 for cell in row if cell.strip()) for row in rows[: limits.MAX_TITLE_ROW_COUNT + 1]]
    if not any(filled_counts):
        raise InputError(
            Message(
                "import.empty-file",
                "{source} is empty. Export it again, with a header and its rows.",
                source=source,
            )
        )
    check_column_count(max(map(len, rows)), source)
    full_rows = [
        row_index
        for row_index, filled_count in enumerate(filled_counts)
        if 2 * filled_count > max(filled_counts)
    ]
    best_index, best_score = full_rows[0], 1
    for row_index, filled_count in enumerate(filled_counts):
        score = score_header(rows[row_index]) if filled_count > 1 or row_index == full_rows[0] else 0
        if score > best_score:
            best_index, best_score = row_index, score
        if (
            best_index in full_rows
            and best_score >= MIN_CONCLUSIVE_HEADER_SCORE
            and row_index >= best_index + 2
        ):
            break
    return best_index


def describe_header_position(row_index: int) -> list[Message]:
    """Return a format note for a header at `row_index`, unless that is the first row."""
    return [Message("format.header-line", "header on line {line}", line=row_index + 1)] if row_index else []
