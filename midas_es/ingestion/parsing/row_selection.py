"""Selects the rows that `[rows]` of the column map names."""

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.common.categoricals import broadcast_category_values
from midas_es.common.text import normalize_text
from midas_es.ingestion.formats.batching import RawBatch
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.mapping.layout import TableLayout


def find_selection_columns(layout: TableLayout, column_map: ColumnMap) -> dict[str, int]:
    """Return the index in `layout` of each key of `[rows]`, which is a header or the name of a column."""
    if not (column_map.rows and layout.schema.has_periods):
        return {}
    indices = {
        normalize_text(text): index
        for texts in (layout.column_names, layout.header)
        for index, text in enumerate(texts)
    }
    return {key: indices[normalize_text(key)] for key in column_map.rows if normalize_text(key) in indices}


def mark_unselected_rows(batch: RawBatch, layout: TableLayout, column_map: ColumnMap) -> BoolArray:
    """Mark the rows of `batch` with a value that `column_map` does not list. "" selects the empty cells."""
    is_selected = np.ones(len(batch.row_ids), bool)
    for key, column_index in find_selection_columns(layout, column_map).items():
        column, values = batch.get_text_column(column_index), set(map(normalize_text, column_map.rows[key]))
        is_selected &= broadcast_category_values(
            column, [normalize_text(text) in values for text in column.categories], "" in values
        )
    return ~is_selected
