"""Mergeable summaries of a dataset's columns, from which candidate features are generated."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from midas_es.miners.facts.partition import Partition
from midas_es.schema.intervals import INTERVALS_TABLE

_MAX_TRACKED_VALUE_COUNT = 300  # a column with more values is a quantity or an id, not a code
_MIN_COMMON_VALUE_ROW_COUNT = 30
_MIN_IDENTIFIER_DISTINCT_SHARE = 0.98
_MIN_IDENTIFIER_DISTINCT_COUNT = 50
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(^|_)(id|cups|serial|serie|nif|dni|cpf|cnpj|phone|iban|latitude|longitude)($|_)"
)


@dataclass
class ColumnProfile:
    """A summary of the values of one column.

    Attributes:
        row_count: Rows that have a value.
        value_counts: Rows by value, or None if the column has too many distinct values.
        is_integer: Whether no customer's last value is a fraction.
        customer_count: Customers whose last row has a value.
        distinct_count: Distinct last values, summed over the partitions.
    """

    row_count: int = 0
    value_counts: Counter[str | float] | None = field(default_factory=Counter)
    is_integer: bool = True
    customer_count: int = 0
    distinct_count: int = 0

    def is_identifier(self, name: str) -> bool:
        """Return whether the column is an id, by its `name` or by differing for nearly every customer."""
        threshold = _MIN_IDENTIFIER_DISTINCT_SHARE * self.customer_count
        is_unique = self.is_integer and self.distinct_count > threshold > _MIN_IDENTIFIER_DISTINCT_COUNT
        return bool(_IDENTIFIER_NAME_PATTERN.search(name)) or is_unique

    def get_most_common_values(self, max_count: int) -> list[str | float]:
        """Return up to `max_count` values by descending frequency, without the rare ones."""
        ranked = sorted((self.value_counts or {}).items(), key=lambda item: (-item[1], item[0]))
        return [value for value, count in ranked[:max_count] if count >= _MIN_COMMON_VALUE_ROW_COUNT]


# Keyed by table and column. The bills of each service are a separate table.
DatasetProfile = dict[tuple[str, str], ColumnProfile]


def _build_column_profile(column: pd.Series[float], customer_indices: pd.Series[int] | None) -> ColumnProfile:
    counts = column.value_counts(sort=False)
    counts = counts[counts > 0]
    last_values = (column if customer_indices is None else column[customer_indices.diff(-1) != 0]).dropna()
    is_integer = not pd.api.types.is_float_dtype(column) or bool((last_values % 1 == 0).all())
    value_counts = (
        Counter[str | float](dict(zip(counts.index, counts, strict=True)))
        if len(counts) <= _MAX_TRACKED_VALUE_COUNT
        else None
    )
    return ColumnProfile(int(counts.sum()), value_counts, is_integer, len(last_values), last_values.nunique())


def build_dataset_profile(partition: Partition) -> DatasetProfile:
    """Profile every column of the customers, bills and dated tables of `partition`."""
    dataset = partition.dataset
    tables = {"customers": dataset.customers, "electricity": dataset.bills, **dataset.other_bills}
    # Intervals are mined through their detectors.
    tables |= {name: rows for name, rows in dataset.dated_tables.items() if name != INTERVALS_TABLE}
    if INTERVALS_TABLE in dataset.dated_tables:
        tables[INTERVALS_TABLE] = pd.DataFrame(
            {"customer": dataset.dated_tables[INTERVALS_TABLE]["customer"].unique()}
        )
    return {
        (table, name): _build_column_profile(frame[name], frame.get("customer"))
        for table, frame in tables.items()
        for name in frame.columns
    }


def _merge_column_profiles(left: ColumnProfile, right: ColumnProfile) -> ColumnProfile:
    value_counts = None
    if left.value_counts is not None and right.value_counts is not None:
        summed_counts = left.value_counts + right.value_counts
        value_counts = summed_counts if len(summed_counts) <= _MAX_TRACKED_VALUE_COUNT else None
    return ColumnProfile(
        left.row_count + right.row_count,
        value_counts,
        left.is_integer and right.is_integer,
        left.customer_count + right.customer_count,
        left.distinct_count + right.distinct_count,
    )


def merge_profiles(profiles: Iterable[DatasetProfile]) -> DatasetProfile:
    """Merge the `profiles` of the partitions into that of the region."""
    merged: DatasetProfile = {}
    for profile in profiles:
        for key, column_profile in profile.items():
            merged[key] = _merge_column_profiles(merged.get(key, ColumnProfile()), column_profile)
    return merged
