"""Stores of cleaned partitions: in memory for threads, or in a spill file for worker processes."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.concurrency import map_bounded
from midas_es.execution.executor import Executor
from midas_es.execution.serialization import (
    add_missing_columns,
    convert_to_arrow_column,
    convert_to_frame,
    deserialize_tables,
    serialize_tables,
)
from midas_es.execution.shuffle import compute_bucket_indices
from midas_es.execution.spill_file import ByteRange, SpillFile
from midas_es.ingestion.cleaning.identifiers import normalize_ids
from midas_es.miners.facts.partition import Partition
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.symbols import ColumnTypes, get_column_types
from midas_es.schema.dataset import Dataset
from midas_es.schema.import_report import ImportReport
from midas_es.schema.tables import SERVICES

MAX_CUSTOMERS_PER_PARTITION = 16_000


class PartitionStore(Protocol):
    """The cleaned partitions of a region. Each customer's records are all in one partition."""

    import_report: ImportReport
    column_types: ColumnTypes
    customer_count: int
    last_day: float  # of any bill, visit or note

    def map_partitions[T](self, task: Callable[[Partition], T]) -> Iterator[T]:
        """Yield the result of `task` for each partition, in order. It may run in another process."""

    def filter_by_customer_ids(self, customer_ids: Collection[str]) -> PartitionStore:
        """Return a store without the partitions that cannot contain any of `customer_ids`."""


def slice_dataset(dataset: Dataset, start: int, stop: int) -> Dataset:
    """Return the customers of `dataset` with indices from `start` to before `stop`, and their rows."""

    def slice_table(table: pd.DataFrame) -> pd.DataFrame:
        sliced = table.iloc[slice(*np.searchsorted(table["customer"].to_numpy(), [start, stop]))]
        return sliced.assign(customer=sliced["customer"] - start).reset_index(drop=True)

    other_bills = {service: slice_table(bills) for service, bills in dataset.other_bills.items()}
    customers = dataset.customers.iloc[start:stop].reset_index(drop=True)
    dated_tables = {name: slice_table(rows) for name, rows in dataset.dated_tables.items()}
    bills, inspections = slice_table(dataset.bills), slice_table(dataset.inspections)
    return Dataset(customers, bills, inspections, other_bills, dated_tables=dated_tables)


def split_dataset(dataset: Dataset) -> Iterator[Dataset]:
    """Split `dataset` evenly, into at most `MAX_CUSTOMERS_PER_PARTITION` customers each."""
    customer_count = len(dataset.customers)
    boundaries = np.linspace(0, customer_count, customer_count // MAX_CUSTOMERS_PER_PARTITION + 2, dtype=int)
    return (slice_dataset(dataset, *bounds) for bounds in pairwise(boundaries.tolist()))


class MemoryPartitionStore:
    """A region that fits in memory, whose partitions are processed by threads."""

    def __init__(self, dataset: Dataset, note_classifier: NoteClassifier) -> None:
        self.import_report = dataset.import_report
        self.column_types = get_column_types(dataset)
        self.customer_count = len(dataset.customers)
        self._partitions = [Partition(subset, note_classifier) for subset in split_dataset(dataset)]
        self.last_day = Partition(dataset, note_classifier).find_last_day()

    def map_partitions[T](self, task: Callable[[Partition], T]) -> Iterator[T]:
        """Yield the result of `task` for each partition, in order. It may run in another process."""
        return (
            map(task, self._partitions) if len(self._partitions) == 1 else map_bounded(task, self._partitions)
        )

    def filter_by_customer_ids(self, customer_ids: Collection[str]) -> MemoryPartitionStore:
        """Return a store without the partitions that cannot contain any of `customer_ids`."""
        filtered_store = copy(self)
        filtered_store._partitions = [
            partition
            for partition in self._partitions
            if partition.dataset.customers["customer_id"].isin(customer_ids).any()
        ]
        return filtered_store


@dataclass
class DiskPartitionStore:
    """A region in a spill file, whose partitions are loaded again for each pass."""

    import_report: ImportReport
    column_types: ColumnTypes
    customer_count: int
    last_day: float  # of any bill, visit or note
    spill_file: SpillFile
    byte_ranges: Mapping[range, ByteRange]  # by the partition's buckets
    empty_dataset: Dataset
    note_classifier: NoteClassifier
    executor: Executor

    def map_partitions[T](self, task: Callable[[Partition], T]) -> Iterator[T]:
        """Yield the result of `task` for each partition, in order. It may run in another process."""
        payloads = (self.spill_file.read_ranges([byte_range]) for byte_range in self.byte_ranges.values())
        for results in self.executor(
            partial(_run_task_on_payload, task, self.empty_dataset, self.note_classifier), payloads
        ):
            yield from results

    def filter_by_customer_ids(self, customer_ids: Collection[str]) -> DiskPartitionStore:
        """Return a store without the partitions that cannot contain any of `customer_ids`."""
        requested_buckets = set(
            compute_bucket_indices(pd.Index(list(customer_ids), dtype="str"), normalize_ids).tolist()
        )
        return replace(
            self,
            byte_ranges={
                buckets: byte_range
                for buckets, byte_range in self.byte_ranges.items()
                if requested_buckets.intersection(buckets)
            },
        )


def _run_task_on_payload[T](
    task: Callable[[Partition], T], empty_dataset: Dataset, note_classifier: NoteClassifier, payload: bytes
) -> list[T]:
    return [
        task(Partition(subset, note_classifier))
        for subset in split_dataset(deserialize_dataset(payload, empty_dataset))
    ]


def get_dataset_tables(dataset: Dataset) -> dict[str, pd.DataFrame]:
    """Return the tables of `dataset` by name. A table of bills is named after its service."""
    tables = {"customers": dataset.customers, "inspections": dataset.inspections}
    return tables | {"electricity": dataset.bills, **dataset.other_bills, **dataset.dated_tables}


def build_dataset_from_tables(tables: dict[str, pd.DataFrame]) -> Dataset:
    """Build a dataset from the output of `get_dataset_tables`, consuming `tables`."""
    customers = tables.pop("customers")
    customers["customer_id"] = customers["customer_id"].astype("str")
    bills, inspections = tables.pop("electricity"), tables.pop("inspections")
    other_bills = {name: tables.pop(name) for name in list(tables) if name in SERVICES}
    return Dataset(customers, bills, inspections, other_bills, dated_tables=tables)


def serialize_dataset(dataset: Dataset) -> bytes:
    """Serialize the tables of `dataset` as Arrow IPC."""

    def convert_table(name: str, frame: pd.DataFrame) -> pa.Table:
        return pa.table(
            {column: convert_to_arrow_column(frame[column].array) for column in frame},
            metadata={"table": name},
        )

    return bytes(
        serialize_tables(convert_table(name, frame) for name, frame in get_dataset_tables(dataset).items())
    )


def deserialize_dataset(payload: bytes, empty_dataset: Dataset) -> Dataset:
    """Deserialize `payload`, with every table and column of `empty_dataset`.

    An empty column does not mean the same as an absent one.
    """
    tables = {
        table.schema.metadata[b"table"].decode(): convert_to_frame(table)
        for table in deserialize_tables(payload)
    }
    return build_dataset_from_tables(
        {
            name: add_missing_columns(tables.get(name, empty_table), empty_table)
            for name, empty_table in get_dataset_tables(empty_dataset).items()
        }
    )
