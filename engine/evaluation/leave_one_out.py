"""Aggregates a sorted segment without one of its rows, in constant time for each subject that shares it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments, mark_run_starts
from midas_es.engine.evaluation import values as vectors


def _take_or_zero(values: Array, rows: Array) -> Array:
    """Return `values` at `rows`, where -1 gives 0."""
    return np.asarray(np.append(values, 0)[rows])


@dataclass(frozen=True)
class LeaveOneOutAggregator:
    """The values of each subject's segment, without the subject's own.

    Attributes:
        values: Finite numbers, ascending within each of `segments`.
        segment_ids: The segment of each subject.
        own_rows: The row of `values` that each subject leaves out, or -1.
    """

    segments: Segments
    values: Array
    segment_ids: IntArray
    own_rows: IntArray

    @cached_property
    def _counts(self) -> Array:
        return np.asarray(self.segments.counts[self.segment_ids] - (self.own_rows >= 0))

    def compute_aggregate(self, function: str) -> FloatArray:
        """Return the numeric aggregate `function` for each subject."""
        counts = self._counts
        with np.errstate(all="ignore"):
            match function:
                case "min":
                    aggregates = self._take_ranks(np.zeros_like(counts))
                case "max":
                    aggregates = self._take_ranks(counts - 1)
                case "median":
                    aggregates = (self._take_ranks((counts - 1) // 2) + self._take_ranks(counts // 2)) / 2
                case "sum":
                    aggregates = self._sum_terms(self.values)
                case "mean":
                    aggregates = self._sum_terms(self.values) / counts
                case "std":
                    aggregates = self._compute_standard_deviation()
                case _:
                    assert function == "distinct", function
                    aggregates = self._count_distinct_values()
        return vectors.round_finite(aggregates)

    def _take_ranks(self, ranks: Array) -> Array:
        rows = self.segments.starts[self.segment_ids] + ranks
        rows += (self.own_rows >= 0) & (rows >= self.own_rows)
        rows[self._counts == 0] = -1
        return vectors.get_array(vectors.take_values_or_missing(self.values, rows))

    def _sum_terms(self, terms: Array) -> Array:
        """Sum `terms`, one per row. The extremes are added apart, so subtracting one loses no precision."""
        segments = self.segments
        first_rows = np.where(segments.counts > 0, segments.starts, -1)
        last_rows = np.where(segments.counts > 1, segments.stops - 1, -1)
        interior_terms = np.append(terms, 0.0)
        interior_terms[first_rows] = interior_terms[last_rows] = 0
        sums = segments.reduce_values(np.add, interior_terms[:-1])[self.segment_ids]
        sums -= interior_terms[self.own_rows]
        for rows in first_rows[self.segment_ids], last_rows[self.segment_ids]:
            sums += _take_or_zero(terms, np.where(rows == self.own_rows, -1, rows))
        return np.where(self._counts > 0, sums, np.nan)

    def _compute_standard_deviation(self) -> Array:
        middle_rows = self.segments.repeat_per_row(self.segments.starts + self.segments.counts // 2)
        deviations = self.values - self.values[middle_rows]
        squared_error = self._sum_terms(deviations**2) - self._sum_terms(deviations) ** 2 / self._counts
        variance = np.maximum(squared_error, 0) / (self._counts - 1)
        return np.asarray(np.where(self._counts > 1, np.sqrt(variance), np.nan))

    def _count_distinct_values(self) -> Array:
        is_first = mark_run_starts(self.segments.get_segment_ids(), self.values)
        is_unique = is_first & np.roll(is_first, -1)
        distinct_counts = self.segments.count_true_values(is_first)[self.segment_ids]
        return np.asarray(distinct_counts - _take_or_zero(is_unique, self.own_rows))
