"""Parses the standard columns of events and of the user's own dated tables."""

from typing import Any

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.common.categoricals import broadcast_category_values
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import SECOND_OF_DAY_COLUMN
from midas_es.ingestion.parsing.column_parser import ColumnParser
from midas_es.ingestion.parsing.dates import parse_time


def _parse_times_of_day(parser: ColumnParser) -> FloatArray:
    """Return the column `hour` in seconds from midnight, with NaN where it is unreadable."""
    column = parser.batch.get_text_column(parser.layout.get_column_index("hour"))
    seconds = [parse_time(text) for text in column.categories]
    return broadcast_category_values(column, np.array(seconds, float), np.nan)


def parse_dated_columns(parser: ColumnParser) -> dict[str, Any]:
    """Return the known columns of the batch of `parser` except `customer_id`, and reject undated rows."""
    layout = parser.layout
    timestamps = parser.parse_timestamp_column("date", layout.get_column_index("date"), reasons.INVALID_DATE)
    parser.rejection_masks[reasons.NO_DATE] = np.isnat(timestamps.dates) & ~timestamps.is_invalid
    seconds = np.zeros(len(timestamps.dates)) if timestamps.seconds is None else timestamps.seconds
    if "hour" in layout.known_columns:
        seconds = np.fmax(seconds, _parse_times_of_day(parser))
    return {"date": timestamps.dates, SECOND_OF_DAY_COLUMN: seconds.astype(float)} | {
        name: parser.parse_known_column(name)
        for name in layout.known_columns
        if name not in ("customer_id", "date", "hour")
    }
