"""Finds the columns that hold only a time of day or a slot number, under a header that could mean more."""

import re

from midas_es.common.text import normalize_text
from midas_es.ingestion.formats.raw_table import RawTable
from midas_es.ingestion.mapping.config import ColumnMap
from midas_es.ingestion.mapping.synonyms import matches_pattern
from midas_es.ingestion.parsing.dates import MAX_SLOT_NUMBER, parse_time

_PATTERN_NAMES = {"start": "start_clock", "end": "end_clock", "slot": "slot"}
_MIN_SLOT_COUNT = 13  # Fewer numbers may be tariff periods or months.


def find_clock_columns(raw_table: RawTable, column_map: ColumnMap) -> dict[str, int]:
    """Return the indices of the `start`, `end` and `slot` columns of `raw_table`, in that order.

    The columns that `column_map` names are left to it.
    """
    mapped_headers = column_map.get_table_headers("bills")
    mapped_texts = {normalize_text(text) for texts in mapped_headers.values() for text in texts}
    clock_columns = {}
    for role, pattern_name in _PATTERN_NAMES.items():
        for column_index, text in enumerate(raw_table.header):
            if normalize_text(text) not in mapped_texts and matches_pattern(text, "headers", pattern_name):
                cells = set(raw_table.read_sample_cells(column_index))
                time_count = sum(map(_is_time_of_day, cells))
                if time_count > len(cells) / 2 and (role != "slot" or time_count >= _MIN_SLOT_COUNT):
                    clock_columns[role] = column_index
    return clock_columns


def _is_time_of_day(text: str) -> bool:
    if re.fullmatch(r"[0-9]{1,3}", text):
        return int(text) <= MAX_SLOT_NUMBER
    return parse_time(text.partition("-")[0].strip()) is not None
