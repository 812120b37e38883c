"""Hash-partitions tables by a key column into buckets on disk, so that the input may be in any order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.arrays import BoolArray, IntArray, Segments, combine_masks
from midas_es.common.categoricals import concat_batches
from midas_es.execution.serialization import (
    convert_to_arrow_column,
    convert_to_frame,
    create_empty_frame,
    deserialize_tables,
    serialize_tables,
)
from midas_es.execution.spill_file import ByteRange, SpillFile

BUCKET_COUNT = 256
MIN_ROWS_PER_PARTITION = 500_000  # smaller buckets are merged
# A column with more categories is stored as plain strings, or every bucket would hold its whole dictionary.
_MAX_DICTIONARY_SIZE = 1000
_DICTIONARY_TYPE = pa.dictionary(pa.int16(), pa.large_string())
# A column is run-length encoded if it changes within a key on at most this fraction of the rows.
_MAX_RUN_CHANGE_RATE = 1 / 30
_RUN_LENGTH_COLUMN = "#run"

type KeyNormalizer = Callable[[pd.Index[str]], pd.Index[str]]


def compute_bucket_indices(keys: pd.Index[str], normalize_keys: KeyNormalizer) -> IntArray:
    """Return the bucket of each of `keys`.

    Keys that `normalize_keys` makes equal, such as 007 and 7, share a bucket, where they can be compared.
    """
    hashes = pd.util.hash_array(normalize_keys(keys).to_numpy(object), categorize=False)
    return (hashes % BUCKET_COUNT).astype(np.uint16)


class ShuffleWriter:
    """A writer that distributes the rows of named tables over the buckets of a spill file.

    Args:
        key_column: Categorical column whose hash selects the bucket.
        order_column: Column that holds the position of each row in the input.
        normalize_keys: Applied to the keys before they are hashed.
    """

    def __init__(self, key_column: str, order_column: str, normalize_keys: KeyNormalizer) -> None:
        self._key_column = key_column
        self._order_column = order_column
        self._normalize_keys = normalize_keys
        self.spill_file = SpillFile()
        self._byte_ranges: dict[tuple[str, int], list[ByteRange]] = defaultdict(list)
        self._example_rows: dict[str, list[pd.DataFrame]] = defaultdict(list)
        self._bucket_row_counts = np.zeros(BUCKET_COUNT, np.int64)
        self._is_run_length_encoded: dict[tuple[str, Hashable], bool] = {}
        self._high_cardinality_columns: set[Hashable] = set()

    def add_batch(self, table: str, rows: pd.DataFrame) -> int:
        """Append `rows` to the buckets of `table`, and return their number.

        A bucket receives two Arrow tables: the run-length encoded columns with one row per run, and the
        other columns in full.
        """
        changes = {name: _find_value_changes(rows[name].array) for name in rows}
        for name, is_changed in changes.items():
            if (table, name) not in self._is_run_length_encoded:
                change_count = np.count_nonzero(is_changed & ~changes[self._key_column])
                changes_often = change_count > len(rows) * _MAX_RUN_CHANGE_RATE
                self._is_run_length_encoded[table, name] = not changes_often and name != self._order_column
        encoded_columns = [name for name in changes if self._is_run_length_encoded[table, name]]
        run_starts = np.flatnonzero(combine_masks((changes[name] for name in encoded_columns), len(rows)))
        keys = rows[self._key_column].array
        buckets = compute_bucket_indices(keys.categories, self._normalize_keys).take(keys.codes[run_starts])
        order = np.argsort(buckets, kind="stable")
        runs, run_starts = Segments(np.diff(run_starts, append=len(rows))[order]), run_starts[order]
        run_table = self._take_arrow_rows(rows[encoded_columns], run_starts).append_column(
            _RUN_LENGTH_COLUMN, pa.array(runs.counts)
        )
        row_table = self._take_arrow_rows(
            rows.drop(columns=encoded_columns), runs.build_row_indices(run_starts)
        )
        for bucket, (start, stop) in enumerate(
            pairwise(buckets[order].searchsorted(np.arange(BUCKET_COUNT + 1)))
        ):
            if start < stop:
                bucket_rows = row_table[runs.starts[start] : runs.stops[stop - 1]]
                self._byte_ranges[table, bucket].append(
                    self.spill_file.append_payload(serialize_tables([run_table[start:stop], bucket_rows]))
                )
                self._bucket_row_counts[bucket] += len(bucket_rows)
        self._example_rows[table].append(_select_example_rows(rows))
        return len(rows)

    def _take_arrow_rows(self, rows: pd.DataFrame, row_indices: IntArray) -> pa.Table:
        """Convert the `rows` at `row_indices`, keeping one schema if possible: it concatenates fastest."""
        columns = {name: convert_to_arrow_column(rows[name].array.take(row_indices)) for name in rows}
        for name, column in columns.items():
            if pa.types.is_dictionary(column.type):
                if len(column.dictionary) > _MAX_DICTIONARY_SIZE:
                    self._high_cardinality_columns.add(name)
                columns[name] = column.cast(
                    pa.large_string() if name in self._high_cardinality_columns else _DICTIONARY_TYPE
                )
        return pa.table(columns)

    def create_empty_tables(self, defaults: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        """Return each table without rows, with the dtypes that it would have if it were read into memory."""
        return {
            table: create_empty_frame(concat_batches(examples, defaults))
            for table, examples in self._example_rows.items()
        }

    def plan_partitions(self, size_factor: int = 1) -> list[range]:
        """Group consecutive buckets into partitions of `size_factor` times `MIN_ROWS_PER_PARTITION` rows."""
        boundaries = [0]
        for stop in range(1, BUCKET_COUNT):
            if (
                min(
                    self._bucket_row_counts[boundaries[-1] : stop].sum(), self._bucket_row_counts[stop:].sum()
                )
                >= MIN_ROWS_PER_PARTITION * size_factor
            ):
                boundaries.append(stop)
        return [range(*bounds) for bounds in pairwise([*boundaries, BUCKET_COUNT])]

    def read_buckets(self, buckets: range) -> dict[str, bytes]:
        """Return the serialized rows of `buckets`, by table name."""
        return {
            table: self.spill_file.read_ranges(
                byte_range for bucket in buckets for byte_range in self._byte_ranges[table, bucket]
            )
            for table in self._example_rows
        }


def _find_value_changes(values: Any) -> BoolArray:
    """Mark the `values` that differ from their predecessor. Bits are compared, so NaN equals NaN."""
    if isinstance(values, pd.arrays.BooleanArray):
        values = values.to_numpy(np.int8, na_value=-1)
    bits = values.codes if isinstance(values, pd.Categorical) else np.asarray(values)
    bits = bits.view(f"i{bits.itemsize}")
    return np.append(True, bits[1:] != bits[:-1])


def _select_example_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a few of `rows` that include a non-missing value of each column that has one."""
    examples = rows.take(np.unique([rows[name].notna().argmax() for name in rows]))
    categoricals = {
        str(name): examples[name].cat.remove_unused_categories()
        for name in examples.select_dtypes("category")
    }
    return examples.assign(**categoricals)


def deserialize_buckets(
    payloads: Mapping[str, bytes],
    empty_tables: Mapping[str, pd.DataFrame],
    order_column: str,
    defaults: Mapping[str, Any],
) -> dict[str, pd.DataFrame]:
    """Decode `payloads` from `read_buckets`, with the dtypes of `empty_tables`, in input order per key."""
    return {
        table: _deserialize_bucket_table(payload, empty_tables[table], order_column, defaults)
        for table, payload in payloads.items()
    }


def _deserialize_bucket_table(
    payload: bytes, empty_table: pd.DataFrame, order_column: str, defaults: Mapping[str, Any]
) -> pd.DataFrame:
    pairs_by_schema: dict[tuple[pa.Schema, pa.Schema], list[tuple[pa.Table, pa.Table]]] = defaultdict(list)
    tables = deserialize_tables(payload)
    for run_table, row_table in zip(tables, tables, strict=True):
        pairs_by_schema[run_table.schema, row_table.schema].append((run_table, row_table))
    frames = [
        _decode_runs(*map(pa.concat_tables, zip(*pairs, strict=True))) for pairs in pairs_by_schema.values()
    ]
    if len(frames) == 1 and dict(frames[0].dtypes.astype(str)) == dict(empty_table.dtypes.astype(str)):
        return frames[0][empty_table.columns]
    # Deduplication keeps the first of two equal rows, so the input order is restored.
    return concat_batches([empty_table, *frames], defaults).sort_values(
        order_column, kind="stable", ignore_index=True
    )


def _decode_runs(run_table: pa.Table, row_table: pa.Table) -> pd.DataFrame:
    runs = convert_to_frame(run_table)
    lengths = runs.pop(_RUN_LENGTH_COLUMN).to_numpy()
    return pd.DataFrame(
        {**{name: runs[name].array.repeat(lengths) for name in runs}, **convert_to_frame(row_table)},
        copy=False,
    )
