"""Reads a file of several tables, one below the other, whose titles give each its id, service or unit."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from midas_es.common.categoricals import match_category_pattern
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.formats.raw_table import RawBlock, RawTable
from midas_es.ingestion.mapping.headers import format_constant_header
from midas_es.ingestion.parsing.cells import format_cell, to_text_categorical

TitleParser = Callable[[Sequence[Sequence[str]]], Mapping[str, str]]


def apply_later_titles(raw_table: RawTable, parse_title: TitleParser) -> RawTable:
    """Return `raw_table` with constant columns that change at each later title.

    `parse_title` returns the values that some title rows state, by column name.
    """
    first_cells = [
        next(((index, cell) for index, cell in enumerate(row) if cell.strip()), (0, ""))
        for row in raw_table.title_rows
    ]
    labels = {
        (index, match[0])
        for index, cell in first_cells
        if index < len(raw_table.header) and (match := re.search(r"[^\W\d_]+", cell))
    }
    first_values = parse_title(raw_table.title_rows)
    column_indices = {
        name: raw_table.header.index(header)
        for name in first_values
        if (header := format_constant_header(name)) in raw_table.header
    }
    if not (labels and first_values):
        return raw_table
    width = len(raw_table.header) - len(raw_table.constant_values)

    def read_blocks(numeric_indices: Collection[int]) -> Iterator[RawBlock]:
        # The line from which each value holds.
        values_by_line = {
            name: {0: raw_table.constant_values[index - width]} for name, index in column_indices.items()
        }
        for block in raw_table.read_blocks(numeric_indices):
            title_rows: dict[int, Sequence[str]] = {}
            for title in _find_titles(block, labels, width, len(raw_table.title_rows)):
                values = parse_title(list(title.values()))
                if any(
                    values[name] != first_values.get(name) for name in values.keys() - column_indices.keys()
                ):
                    raise InputError(
                        Message(
                            "import.stacked-tables",
                            "Line {line} of {source} starts a table with another id, service or unit. Save "
                            "each table as a file of its own.",
                            line=min(title),
                            source=raw_table.name,
                        )
                    )
                for name in sorted(values.keys() & column_indices.keys()):
                    values_by_line[name][min(title)] = values[name]
                    title_rows |= {line: row for line, row in title.items() if parse_title([row])}
                    if (note := Message("format.stacked", "several tables")) not in raw_table.format_notes:
                        raw_table.format_notes.append(note)
            cells = block.cells
            for name, index in column_indices.items():
                lines, texts = zip(*values_by_line[name].items(), strict=True)
                codes = np.searchsorted(lines, block.line_numbers, "right") - 1
                cells = cells.set_column(index, str(index), pa.array(texts).take(codes).dictionary_encode())
            is_record = ~np.isin(block.line_numbers, list(title_rows))
            malformed_rows = [row for row in block.malformed_rows if row[0] not in title_rows]
            malformed_rows += [(line, reasons.TITLE, row) for line, row in title_rows.items()]
            yield RawBlock(cells.filter(is_record), block.line_numbers[is_record], malformed_rows)

    return replace(raw_table, read_blocks=read_blocks)


def _find_titles(
    block: RawBlock, labels: Collection[tuple[int, str]], width: int, line_count: int
) -> list[dict[int, Sequence[str]]]:
    """Return the rows of `block` that start like the first title, by line, in groups of `line_count` lines.

    `labels` has the column index and the first word of each row of that title. A row has `width` cells.
    """
    is_candidate = np.zeros(len(block.cells), bool)
    for index, word in labels:
        is_candidate |= match_category_pattern(to_text_categorical(block.cells[index]), rf"(?i)^\PL*{word}")
    records = block.cells.filter(is_candidate).select(range(width)).to_pylist()
    rows: dict[int, Sequence[str]] = {
        line: ["" if cell is None else format_cell(cell) for cell in record.values()]
        for line, record in zip(block.line_numbers[is_candidate].tolist(), records, strict=True)
    }
    rows |= {line: cells for line, _, cells in block.malformed_rows}
    titles: list[dict[int, Sequence[str]]] = []
    for line in sorted(rows):
        if not titles or line > min(titles[-1]) + line_count:
            titles.append({})
        titles[-1][line] = rows[line]
    return titles
