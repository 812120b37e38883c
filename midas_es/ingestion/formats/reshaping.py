"""Adds constant columns to a raw table, and numbers the columns of one that has no header."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from midas_es.common.messages import Message
from midas_es.ingestion.formats.raw_table import RawBlock, RawTable, build_arrow_table


def append_constant_columns(raw_table: RawTable, values_by_header: Mapping[str, str]) -> RawTable:
    """Return `raw_table` with a column for each of `values_by_header`, which has that value in every row."""
    if not values_by_header:
        return raw_table

    def read_blocks(numeric_indices: Collection[int]) -> Iterator[RawBlock]:
        for block in raw_table.read_blocks(numeric_indices):
            codes = np.zeros(len(block.cells), np.int32)
            constants = [pa.DictionaryArray.from_arrays(codes, [text]) for text in values_by_header.values()]
            yield replace(block, cells=build_arrow_table([*block.cells.columns, *constants]))

    return replace(
        raw_table,
        header=(*raw_table.header, *values_by_header),
        read_blocks=read_blocks,
        constant_values=(*raw_table.constant_values, *values_by_header.values()),
    )


def number_columns(raw_table: RawTable) -> RawTable:
    """Return `raw_table` with the headers 1, 2, 3..., and with its header and title rows as records."""
    width = len(raw_table.header) - len(raw_table.constant_values)
    title_rows = [
        row if sum(map(bool, row)) > 1 else () for row in raw_table.title_rows
    ]  # Real titles go blank.
    rows = [
        [*[*row, *[""] * width][:width], *raw_table.constant_values]
        for row in (*title_rows, raw_table.header)
    ]

    def read_blocks(numeric_indices: Collection[int]) -> Iterator[RawBlock]:
        blocks = raw_table.read_blocks(numeric_indices)
        first_blocks = list(islice(blocks, 1))
        columns = [
            pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*rows, strict=True)
        ]
        for index, data_type in enumerate(first_blocks[0].cells.schema.types if first_blocks else ()):
            with suppress(pa.ArrowException):  # Equal types keep the whole column from becoming text.
                columns[index] = columns[index].cast(data_type)
        return chain([RawBlock(build_arrow_table(columns), np.arange(len(rows)) + 1)], first_blocks, blocks)

    raw_table.format_notes[:] = [note for note in raw_table.format_notes if note.id != "format.header-line"]
    raw_table.format_notes.append(Message("format.no-header", "no header"))
    header = (*map(str, range(1, width + 1)), *raw_table.header[width:])
    return replace(raw_table, header=header, read_blocks=read_blocks, title_rows=())
