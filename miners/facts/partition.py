"""One partition's dataset, with the arrays that the detectors derive from it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import Vector
from midas_es.miners.facts.bills import BillTable
from midas_es.miners.facts.daily_curves import DailyCurves
from midas_es.miners.facts.interval_table import IntervalTable
from midas_es.miners.facts.peer_histograms import PeerCells
from midas_es.miners.facts.time_index import InspectionTable, TimeIndexedTable
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.schema.dataset import Dataset
from midas_es.schema.intervals import INTERVALS_TABLE


class Partition:
    """A `Dataset` with cached tables and columns, none of which depends on the as-of day."""

    def __init__(self, dataset: Dataset, note_classifier: NoteClassifier) -> None:
        self.dataset = dataset
        self.note_classifier = note_classifier
        self.customer_count = len(dataset.customers)
        self._table_cache: dict[tuple[str, str | None], TimeIndexedTable] = {}
        self._attribute_cache: dict[str, Vector] = {}
        self._peer_cell_cache: dict[tuple[str, ...], PeerCells] = {}

    @cached_property
    def bills(self) -> BillTable:
        """The electricity bills."""
        return BillTable(self.dataset.bills)

    @cached_property
    def daily_curves(self) -> DailyCurves | None:
        """The intervals by customer and day, or None if the region has none."""
        intervals = self.dataset.dated_tables.get(INTERVALS_TABLE)
        return None if intervals is None else DailyCurves(intervals)

    def get_table(self, name: str, service: str | None = None) -> TimeIndexedTable:
        """Return the table `name`. For bills, `service` defaults to electricity."""
        if name == "bills" and service in (None, "electricity"):
            return self.bills
        if (name, service) not in self._table_cache:
            self._table_cache[name, service] = (
                self._build_service_bills(service) if service else self._build_dated_table(name)
            )
        return self._table_cache[name, service]

    def _build_service_bills(self, service: str) -> BillTable:
        return BillTable(self.dataset.other_bills.get(service, self.dataset.bills.iloc[:0]))

    def _build_dated_table(self, name: str) -> TimeIndexedTable:
        if name in ("inspections", "notes"):
            return self._build_inspection_table(name)
        if name == INTERVALS_TABLE:
            return IntervalTable(self.dataset.dated_tables[name])
        return TimeIndexedTable(self.dataset.dated_tables[name], "date")

    def _build_inspection_table(self, name: str) -> InspectionTable:
        """Select the dated rows that have a result (inspections) or a text (notes)."""
        frame = self.dataset.inspections
        required_column = frame.get("result" if name == "inspections" else "note")
        has_value = required_column is not None and required_column.notna()
        return InspectionTable(frame[frame["date"].notna() & has_value], self.note_classifier)

    def get_attribute(self, name: str) -> Vector | None:
        """Return the customers' column `name`, or None if it is absent."""
        if name not in self._attribute_cache and name in self.dataset.customers:
            self._attribute_cache[name] = vectors.from_series(self.dataset.customers[name])
        return self._attribute_cache.get(name)

    def get_peer_cells(self, attributes: Sequence[str]) -> PeerCells:
        """Return each bill's peer group and month, where peers share the columns `attributes`."""
        if (key := tuple(attributes)) not in self._peer_cell_cache:
            columns = [(self.get_attribute(name), self.bills.get_column(name)) for name in key]
            self._peer_cell_cache[key] = PeerCells(self.bills, columns)
        return self._peer_cell_cache[key]

    def find_last_day(self) -> float:
        """Return the day number of the latest row of any table. Pending inspections do not count."""
        inspections = self.dataset.inspections
        columns = [inspections["date"][inspections["result"] != "pending"], self.dataset.bills["period_end"]]
        columns += [bills["period_end"] for bills in self.dataset.other_bills.values()]
        columns += [rows["date"] for rows in self.dataset.dated_tables.values()]
        last_dates = pd.Series([column.max() for column in columns], dtype="datetime64[s]")
        last_days = vectors.get_array(vectors.from_series(last_dates))
        return float(np.fmax.reduce(last_days))

    def get_as_of_days(self, default: float) -> FloatArray:
        """Return each customer's `as_of` day, or `default` for a customer without one."""
        if (as_of := self.get_attribute("as_of")) is None:
            return np.full(self.customer_count, default)
        return np.nan_to_num(vectors.get_array(as_of), nan=default)
