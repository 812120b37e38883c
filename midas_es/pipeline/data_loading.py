"""Pass 1: reads and cleans the input. A region too large for memory is shuffled and stored on disk."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain

import numpy as np
import pandas as pd

from midas_es.common.concurrency import map_bounded
from midas_es.common.messages import Message, PluralMessage
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.execution.dask_executor import create_dask_executor
from midas_es.execution.executor import Executor
from midas_es.execution.process_executor import map_in_processes
from midas_es.execution.serialization import add_missing_columns, create_empty_frame
from midas_es.execution.shuffle import ShuffleWriter, deserialize_buckets
from midas_es.execution.spill_file import ByteRange, SpillFile
from midas_es.ingestion.cleaning.identifiers import normalize_ids
from midas_es.ingestion.cleaning.partition import clean_partition
from midas_es.ingestion.cleaning.statistics import CleaningStatistics, merge_cleaning_statistics
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.errors import create_no_bills_error
from midas_es.ingestion.import_log import ROW_ID_COLUMN, SECOND_OF_DAY_COLUMN, ImportLog
from midas_es.ingestion.mapping.config import load_column_map
from midas_es.ingestion.mapping.format_profiles import validate_format_name
from midas_es.ingestion.reader import TableBatch, build_dataset_from_batches, read_batches
from midas_es.miners.facts.partition import Partition
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.symbols import get_column_types
from midas_es.pipeline.dated_inputs import collect_dated_inputs
from midas_es.pipeline.options import (
    BillSources,
    ProgressCallback,
    RunOptions,
    ensure_list,
    get_column_map_path,
    get_progress_callback,
)
from midas_es.pipeline.partition_store import (
    DiskPartitionStore,
    MemoryPartitionStore,
    PartitionStore,
    build_dataset_from_tables,
    get_dataset_tables,
    serialize_dataset,
)
from midas_es.schema.dataset import Dataset
from midas_es.schema.tables import ABSENT_COLUMN_DEFAULTS, DATASET_KEY_COLUMN

MAX_IN_MEMORY_ROW_COUNT = 8_000_000
# Hours make many rows for few customers, so a partition's fixed cost of inference would dominate.
_CURVE_PARTITION_SIZE_FACTOR = 5


def read_input_partitions(
    bills: BillSources, options: RunOptions, knowledge_base: KnowledgeBase
) -> PartitionStore:
    """Read and clean `bills` and the tables in `options`, with the column types of `knowledge_base`."""
    declared_types = {name: column.data_type for name, column in knowledge_base.columns.items()}
    context = IngestionContext(
        load_column_map(get_column_map_path(options)),
        declared_types,
        format_name=validate_format_name(options.get("format")),
    )
    batches = read_batches(
        bills,
        options.get("customers"),
        ensure_list(options.get("inspections")),
        context,
        collect_dated_inputs(options, knowledge_base),
    )
    report_progress = get_progress_callback(options)
    return load_partition_store(
        batches, context, NoteClassifier(knowledge_base.lexicon), options.get("scheduler"), report_progress
    )


@dataclass(frozen=True)
class _CleanedPartitionMetadata:
    empty_tables: Mapping[str, pd.DataFrame]
    import_log: ImportLog
    cleaning_statistics: CleaningStatistics
    bill_counts: Counter[str]  # by service
    last_day: float


def _clean_serialized_partition(
    empty_tables: Mapping[str, pd.DataFrame],
    context: IngestionContext,
    region_statistics: CleaningStatistics | None,
    payloads: Mapping[str, bytes],
) -> tuple[bytes, _CleanedPartitionMetadata]:
    raw_tables = deserialize_buckets(payloads, empty_tables, ROW_ID_COLUMN, ABSENT_COLUMN_DEFAULTS)
    partition_context = replace(context, import_log=ImportLog(context.import_log.entries))
    dataset, statistics = clean_partition(
        raw_tables.pop("bills"),
        raw_tables.pop("customers", None),
        raw_tables.pop("inspections", None),
        partition_context,
        region_statistics,
        dated_rows=raw_tables,
    )
    tables = {name: create_empty_frame(table) for name, table in get_dataset_tables(dataset).items()}
    last_day = Partition(dataset, NoteClassifier({})).find_last_day()
    metadata = _CleanedPartitionMetadata(
        tables, partition_context.import_log, statistics, _count_bills(dataset), last_day
    )
    return serialize_dataset(dataset), metadata


def build_disk_store(
    batches: Iterable[TableBatch],
    context: IngestionContext,
    note_classifier: NoteClassifier,
    executor: Executor,
    report_progress: ProgressCallback,
) -> DiskPartitionStore:
    """Shuffle `batches` by customer, clean each partition on `executor`, and store it in a spill file."""
    shuffle_writer = ShuffleWriter(DATASET_KEY_COLUMN, ROW_ID_COLUMN, normalize_ids)
    with closing(shuffle_writer.spill_file):
        row_count = 0
        # One thread shuffles a batch while the next is read.
        for batch_row_count in map_bounded(
            lambda batch: shuffle_writer.add_batch(*batch), batches, max_workers=1
        ):
            row_count += batch_row_count
            report_progress(
                PluralMessage(
                    "progress.read-rows",
                    "Reading the records: {count:,} row",
                    "Reading the records: {count:,} rows",
                    count=row_count,
                )
            )
        spill_file, byte_ranges, partitions, region_statistics = _clean_and_store_partitions(
            shuffle_writer, context, executor, report_progress
        )
    region_statistics.validate_region(context.import_log)
    for metadata in partitions:
        context.import_log.merge_log(metadata.import_log)
    empty_dataset = _create_empty_dataset([metadata.empty_tables for metadata in partitions])
    store = DiskPartitionStore(
        context.import_log.build_report(),
        get_column_types(empty_dataset),
        region_statistics.customer_count,
        float(np.fmax.reduce([metadata.last_day for metadata in partitions])),
        spill_file,
        byte_ranges,
        empty_dataset,
        note_classifier,
        executor,
    )
    _require_electricity_bills(store, sum((metadata.bill_counts for metadata in partitions), Counter[str]()))
    return store


def _clean_and_store_partitions(
    shuffle_writer: ShuffleWriter,
    context: IngestionContext,
    executor: Executor,
    report_progress: ProgressCallback,
) -> tuple[SpillFile, dict[range, ByteRange], list[_CleanedPartitionMetadata], CleaningStatistics]:
    """Clean each partition by its own statistics, and again if those of the region decide otherwise.

    This ends within a few rounds, since the statistics depend on one another without a cycle: labels, channel
    columns, date spans, gaps and readings, and anomalies.
    """
    spill_file, byte_ranges, partitions, decisions = SpillFile(), {}, {}, {}
    worker_context = replace(context, import_log=ImportLog(context.import_log.entries))
    empty_tables = shuffle_writer.create_empty_tables(ABSENT_COLUMN_DEFAULTS)
    size_factor = _CURVE_PARTITION_SIZE_FACTOR if SECOND_OF_DAY_COLUMN in empty_tables["bills"] else 1
    region_statistics, pending_buckets = None, shuffle_writer.plan_partitions(size_factor)
    while pending_buckets:
        outputs = executor(
            partial(
                _clean_serialized_partition,
                empty_tables,
                worker_context,
                region_statistics,
            ),
            map(shuffle_writer.read_buckets, pending_buckets),
        )
        for number, (buckets, (payload, metadata)) in enumerate(
            zip(pending_buckets, outputs, strict=True), 1
        ):
            byte_ranges[buckets], partitions[buckets] = spill_file.append_payload(payload), metadata
            decisions[buckets] = metadata.cleaning_statistics.derive_cleaning_decisions(
                region_statistics or metadata.cleaning_statistics
            )
            report_progress(
                Message(
                    "progress.cleaning-partition",
                    "Cleaning the records: partition {number} of {total}",
                    number=number,
                    total=len(pending_buckets),
                )
            )
        region_statistics = merge_cleaning_statistics(
            [metadata.cleaning_statistics for metadata in partitions.values()]
        )
        pending_buckets = [
            buckets
            for buckets, metadata in partitions.items()
            if metadata.cleaning_statistics.derive_cleaning_decisions(region_statistics) != decisions[buckets]
        ]
    assert region_statistics
    return spill_file, byte_ranges, list(partitions.values()), region_statistics


def _create_empty_dataset(partition_tables: Sequence[Mapping[str, pd.DataFrame]]) -> Dataset:
    return build_dataset_from_tables(
        {
            name: reduce(add_missing_columns, (tables[name] for tables in partition_tables if name in tables))
            for name in dict.fromkeys(chain(*partition_tables))
        }
    )


def load_partition_store(
    batches: Iterator[TableBatch],
    context: IngestionContext,
    note_classifier: NoteClassifier,
    scheduler: str | None,
    report_progress: ProgressCallback,
) -> PartitionStore:
    """Clean `batches` in memory if they fit, otherwise in worker processes, or on the Dask `scheduler`.

    Raises:
        InputError: No partition has an electricity bill.
    """
    buffer: deque[TableBatch] = deque()
    if scheduler is not None:
        return build_disk_store(
            batches, context, note_classifier, create_dask_executor(scheduler), report_progress
        )
    if not _try_buffer_batches(batches, buffer):
        all_batches = chain(_iter_and_release_batches(buffer), batches)
        return build_disk_store(all_batches, context, note_classifier, map_in_processes, report_progress)
    dataset = build_dataset_from_batches(_iter_and_release_batches(buffer), context)
    store = MemoryPartitionStore(dataset, note_classifier)
    _require_electricity_bills(store, _count_bills(dataset))
    return store


def _require_electricity_bills(store: PartitionStore, bill_counts: Counter[str]) -> None:
    if not bill_counts["electricity"]:
        has_indexes = "index_end" in store.column_types["bills"]
        raise create_no_bills_error(store.import_report, bill_counts, has_indexes)


def _count_bills(dataset: Dataset) -> Counter[str]:
    tables = {"electricity": dataset.bills, **dataset.other_bills}
    return Counter({service: len(bills) for service, bills in tables.items()})


def _try_buffer_batches(batches: Iterator[TableBatch], buffer: deque[TableBatch]) -> bool:
    """Move `batches` to `buffer` until the row limit is exceeded. Return whether all of them fit."""
    row_count = 0
    for batch in batches:
        buffer.append(batch)
        if (row_count := row_count + len(batch[1])) > MAX_IN_MEMORY_ROW_COUNT:
            return False
    return True


def _iter_and_release_batches(buffer: deque[TableBatch]) -> Iterator[TableBatch]:
    while buffer:
        yield buffer.popleft()
