"""Array type aliases, and operations on the contiguous segments of an array."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
IntArray = NDArray[np.signedinteger[Any]]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
DateArray = NDArray[np.datetime64]
Scalar = float | str | bool | datetime.date | None


@dataclass(frozen=True)
class Segments:
    """Consecutive segments of an array, with `counts` rows each."""

    counts: Array

    @cached_property
    def stops(self) -> Array:
        """The index after the last row of each segment."""
        return np.cumsum(self.counts)

    @cached_property
    def starts(self) -> Array:
        """The index of the first row of each segment."""
        return np.asarray(self.stops - self.counts)

    @cached_property
    def is_nonempty(self) -> BoolArray:
        """Whether each segment has a row."""
        return self.counts > 0

    @property
    def row_count(self) -> int:
        """The number of rows in all segments."""
        return int(self.stops[-1]) if len(self.counts) else 0

    def repeat_per_row(self, values: Array) -> Array:
        """Repeat each segment's element of `values` for each of its rows. A scalar is returned unchanged."""
        return np.repeat(values, self.counts) if values.ndim else values

    def get_segment_ids(self) -> IntArray:
        """Return the segment index of each row."""
        return self.repeat_per_row(np.arange(len(self.counts)))

    def build_row_indices(self, first_indices: Array) -> Array:
        """Return consecutive indices for each segment, starting at its element of `first_indices`."""
        return np.asarray(self.repeat_per_row(first_indices - self.starts) + np.arange(self.row_count))

    def reduce_values(self, ufunc: np.ufunc, values: Array, empty_value: Any = np.nan) -> Array:
        """Reduce each segment of `values` with `ufunc`. An empty segment gives `empty_value`.

        Segments are reduced separately, so a customer's rounding does not depend on the other customers.
        """
        reduced = np.full(len(self.counts), empty_value)
        reduced[self.is_nonempty] = ufunc.reduceat(
            values.astype(reduced.dtype, copy=False), self.starts[self.is_nonempty]
        )
        return reduced

    def count_true_values(self, mask: Array) -> Array:
        """Count the true elements of `mask` in each segment."""
        cumulative_counts = np.zeros(len(mask) + 1, np.int32)
        np.cumsum(mask, dtype=np.int32, out=cumulative_counts[1:])
        return np.asarray(cumulative_counts[self.stops] - cumulative_counts[self.starts])

    def compute_mean(self, values: Array) -> Array:
        """Return the mean of `values` in each segment, or NaN for an empty one."""
        return np.asarray(self.reduce_values(np.add, values) / self.counts)

    def subtract_mean(self, values: Array) -> Array:
        """Subtract its segment's mean from each of `values`."""
        return np.asarray(values - self.repeat_per_row(self.compute_mean(values)))


def mark_run_starts(*keys: IntArray) -> BoolArray:
    """Mark the first row, and each row where one of `keys` differs from the previous row."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def combine_masks(masks: Iterable[BoolArray], row_count: int) -> BoolArray:
    """Return the logical OR of `masks`, which have `row_count` elements each."""
    return reduce(np.logical_or, masks, np.zeros(row_count, bool))
