"""Tables as the engine's arrays, searchable by customer and date. Nothing here depends on the as-of day."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray, IntArray
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import Vector
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.schema.tables import LOSS_RESULTS

_KEY_STRIDE_DAYS = 2**22  # more than the days between any two dates
_MAX_SEARCH_DAY = _KEY_STRIDE_DAYS / 2 - 1


def build_search_keys(group_indices: IntArray, days: Array) -> FloatArray:
    """Return one number for each row that sorts by `group_indices`, and then by `days`."""
    offsets = group_indices * _KEY_STRIDE_DAYS
    keys: FloatArray = offsets + days
    return keys


class TimeIndexedTable:
    """The rows of `frame`, which are sorted by customer and by `date_column`."""

    def __init__(self, frame: pd.DataFrame, date_column: str) -> None:
        self.frame = frame
        self.customer_indices: IntArray = frame["customer"].to_numpy(np.int64)
        self.dates: FloatArray = vectors.get_array(vectors.from_series(frame[date_column]))
        self._column_cache: dict[str, Vector | None] = {date_column: self.dates}
        self._search_keys = build_search_keys(self.customer_indices, self.dates)

    def find_first_rows(self, customer_indices: IntArray, days: Array | float) -> IntArray:
        """Return the first row on or after `days` of each of `customer_indices`, or the end of its rows."""
        finite_days = np.nan_to_num(days)
        search_days = np.clip(finite_days, -_MAX_SEARCH_DAY, _MAX_SEARCH_DAY)
        return np.searchsorted(self._search_keys, build_search_keys(customer_indices, search_days))

    @cached_property
    def previous_rows(self) -> IntArray:
        """The same customer's previous row for each row, or -1."""
        is_same_customer = np.diff(self.customer_indices, prepend=-1) == 0
        preceding_rows = np.arange(len(self.customer_indices)) - 1
        return np.where(is_same_customer, preceding_rows, -1)

    def get_column(self, name: str) -> Vector | None:
        """Return the input or derived column `name`, or None if it is absent."""
        if name not in self._column_cache:
            self._column_cache[name] = self._build_column(name)
        return self._column_cache[name]

    def _build_column(self, name: str) -> Vector | None:
        return vectors.from_series(self.frame[name]) if name in self.frame else None


class InspectionTable(TimeIndexedTable):
    """Inspections or notes, with a column for each category that `note_classifier` detects."""

    def __init__(self, frame: pd.DataFrame, note_classifier: NoteClassifier) -> None:
        super().__init__(frame, "date")
        self._note_classifier = note_classifier

    @cached_property
    def _note_facts(self) -> Mapping[str, Array]:
        notes = self.frame["note"].astype("str").fillna("").tolist() if "note" in self.frame else []
        return self._note_classifier.classify_notes(notes or [""] * len(self.frame))

    def _build_column(self, name: str) -> Vector | None:
        if name == "loss":
            return vectors.encode_boolean(self.frame["result"].isin(LOSS_RESULTS).to_numpy())
        if name in self._note_classifier.fact_names:
            return vectors.encode_boolean(self._note_facts[name])
        return super()._build_column(name)
