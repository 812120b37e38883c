"""Groups the rows of raw tables into batches, and finds blank, header, total and title rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.arrays import BoolArray, IntArray
from midas_es.common.categoricals import match_category_pattern
from midas_es.common.messages import Message
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.formats.raw_table import RawTable, build_arrow_table
from midas_es.ingestion.import_log import ROW_ID_COLUMN, ImportLog, InferredId, SourceEntry
from midas_es.ingestion.mapping.synonyms import SYNONYMS
from midas_es.ingestion.parsing.cells import concat_arrow_columns, to_text_categorical
from midas_es.schema.tables import get_table_schema

MAX_BATCH_CELL_COUNT = 36_000_000
TOTAL_ROW_PATTERN = rf"^[^\pL\d]*({'|'.join(SYNONYMS['totals'])})($|[\s:(*])"
_MAX_WORDED_KEY_COUNT = 10_000  # With more, the ids themselves contain spaces or colons.


@dataclass(frozen=True)
class RawBatch:
    """Unparsed cells, with the row id of each row."""

    cells: pa.Table
    row_ids: IntArray  # See ROW_ID_COLUMN.
    _text_column_cache: dict[int, pd.Categorical] = field(default_factory=dict)

    def get_text_column(self, column_index: int) -> pd.Categorical:
        """Return the column at `column_index` as trimmed text. The result is cached."""
        if column_index not in self._text_column_cache:
            self._text_column_cache[column_index] = to_text_categorical(self.cells[column_index])
        return self._text_column_cache[column_index]

    def filter_rows(self, is_kept: BoolArray) -> RawBatch:
        """Return the rows where `is_kept` is true."""
        row_count = int(is_kept.sum())
        cells = self.cells.slice(0, row_count) if is_kept[:row_count].all() else self.cells.filter(is_kept)
        return RawBatch(cells, self.row_ids[is_kept])

    def select_first_columns(self, column_count: int) -> RawBatch:
        """Return the first `column_count` columns."""
        if column_count == self.cells.num_columns:
            return self
        return RawBatch(self.cells.select(range(column_count)), self.row_ids, self._text_column_cache)

    def to_text_frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Return the cells as text columns called `names`, with the row ids."""
        cells = dict(zip(names, map(to_text_categorical, self.cells.columns), strict=True))
        return pd.DataFrame({**cells, ROW_ID_COLUMN: self.row_ids})


def iter_raw_batches(
    raw_tables: Iterable[RawTable],
    table: str,
    names: Sequence[str],
    numeric_indices: Collection[int],
    import_log: ImportLog,
    inferred_id: InferredId | None = None,
) -> Iterator[RawBatch]:
    """Yield batches of `raw_tables`, which share a header, and record their rows in `import_log`.

    Files share batches, so that the date intervals are visible even with one file per month. `names` has a
    name for each column, and `numeric_indices` lists the numeric ones. `inferred_id` is given if each
    file's name stands in for its id column.
    """
    pending_batches: list[RawBatch] = []
    cell_count = 0
    for raw_table in raw_tables:
        entry = SourceEntry(
            get_table_schema(table).report_name,
            raw_table.name,
            raw_table.format_notes,
            inferred_id=inferred_id,
        )
        row_id_offset = import_log.register_source(entry)
        for block in raw_table.read_blocks(numeric_indices):
            entry.read_count += len(block.line_numbers) + len(block.malformed_rows)
            for rejection_reason in sorted(
                {rejection_reason for _, rejection_reason, _ in block.malformed_rows}, key=repr
            ):
                malformed_rows = [
                    _label_cells(cells, names, raw_table.separator) | {ROW_ID_COLUMN: row_id_offset + line}
                    for line, reason, cells in block.malformed_rows
                    if reason == rejection_reason
                ]
                import_log.reject_rows(pd.DataFrame(malformed_rows), rejection_reason)
            if cell_count >= MAX_BATCH_CELL_COUNT:
                cell_count = 0
                yield _flush_pending_batches(pending_batches)
            pending_batches.append(RawBatch(block.cells, block.line_numbers + row_id_offset))
            cell_count += len(block.line_numbers) * len(names)
    if pending_batches:
        yield _flush_pending_batches(pending_batches)


def _label_cells(cells: Sequence[str], names: Sequence[str], separator: str) -> dict[str, object]:
    """Map `names` to `cells`, joining any excess cells to the last one with `separator`."""
    last_index = len(names) - 1
    return dict(zip(names, [*cells[:last_index], separator.join(cells[last_index:])], strict=False))


def _flush_pending_batches(pending_batches: list[RawBatch]) -> RawBatch:
    columns = zip(*(pending_batch.cells.columns for pending_batch in pending_batches), strict=True)
    rows = np.concatenate([pending_batch.row_ids for pending_batch in pending_batches])
    batch = RawBatch(build_arrow_table([concat_arrow_columns(chunks) for chunks in columns]), rows)
    pending_batches.clear()
    return batch


def find_non_record_rows(
    batch: RawBatch, header: Sequence[str], key_index: int, date_indices: Collection[int] = ()
) -> dict[Message, BoolArray]:
    """Return disjoint masks of the rows of `batch` that are not records, by rejection reason.

    Every record has a value at `key_index`. A row with a digit at one of `date_indices` is not a total.
    """
    key_header = header[key_index].strip()
    keys = batch.get_text_column(key_index)
    is_candidate = (keys.codes < 0) | match_category_pattern(
        keys, rf"{TOTAL_ROW_PATTERN}|^[-=_*+`#]|^{re.escape(key_header)}$"
    )
    has_words = match_category_pattern(keys, r"[\s:]")
    if has_words.sum() < _MAX_WORDED_KEY_COUNT:
        is_candidate |= has_words
    if not is_candidate.any():
        return {}
    columns = [to_text_categorical(column) for column in batch.filter_rows(is_candidate).cells.columns]
    filled_counts = np.sum([column.codes >= 0 for column in columns], axis=0)
    divider_counts = np.sum(
        [match_category_pattern(column, r"^[-=_*+`]{2,}\pL*$") for column in columns], axis=0
    )
    header_cell_counts = np.sum(
        [
            match_category_pattern(column, f"^{re.escape(text.strip())}$")
            for column, text in zip(columns, header, strict=True)
        ],
        axis=0,
    )
    is_total = match_category_pattern(columns[key_index], TOTAL_ROW_PATTERN)
    for column_index in date_indices:
        is_total &= ~match_category_pattern(columns[column_index], r"\d")  # a customer may be called Total
    is_total |= (columns[key_index].codes < 0) & np.any(
        [match_category_pattern(column, TOTAL_ROW_PATTERN) for column in columns], axis=0
    )
    candidate_masks = {
        reasons.BLANK: filled_counts == divider_counts,
        reasons.REPEATED_HEADER: 2 * header_cell_counts > filled_counts,
        reasons.TOTAL: is_total,
        reasons.TITLE: (filled_counts == 1)
        & (len(header) > 1)
        & match_category_pattern(columns[0], r"\pL{3}.*\s|:|^#"),
    }
    masks_by_reason = {}
    is_unclassified = is_candidate.copy()
    for reason, candidate_mask in candidate_masks.items():
        mask = is_candidate.copy()
        mask[is_candidate] = candidate_mask
        if (mask := mask & is_unclassified).any():
            masks_by_reason[reason] = mask
            is_unclassified &= ~mask
    return masks_by_reason
