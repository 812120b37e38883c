"""Histograms of daily consumption by peer group and month, mergeable across partitions.

A cell is one group in one month. A hash identifies it, so partitions need no shared list of groups.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray, IntArray
from midas_es.common.text import normalize_text
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import StringVector, Vector
from midas_es.miners.facts.bills import BillTable

DEFAULT_PEER_ATTRIBUTES = ("activity", "tariff", "zone")
MIN_PEER_COUNT = 20  # bills in a cell; with fewer, the last attribute is dropped, and so on
# The first bin holds zero consumption. The others start at _MIN_BINNED_DAILY_KWH, in steps of 6.5%.
_BIN_COUNT = 256
_MIN_BINNED_DAILY_KWH = 0.01
_LOG_BIN_WIDTH = np.log(1.065)
_CELL_HASH_MASK = ~np.uint64(_BIN_COUNT - 1)  # clears the bits of a key that hold the bin
_SENTINEL_HASH = np.uint64(1)  # no cell has this hash, because of the mask
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MISSING_MAGNITUDE = 0.5  # differs from every rounded magnitude


def _combine_hashes(hashes: Array, values: Array) -> Array:
    combined = hashes * _HASH_MULTIPLIER + values.astype(np.uint64)
    return pd.util.hash_array(combined)


def _hash_values(values: Vector) -> Array:
    if isinstance(values, StringVector):
        categories = np.array([*map(normalize_text, values.categories), ""], object)
        category_hashes: Array = pd.util.hash_array(categories)
        return np.asarray(category_hashes[values.codes])
    if values.dtype != np.int8:  # numbers within a factor of two are in the same group
        absolute_values = np.abs(values)
        magnitudes = np.log2(1 + absolute_values)
        signed_magnitudes = np.sign(values) * np.round(magnitudes)
        filled_magnitudes: Array = np.nan_to_num(signed_magnitudes, nan=_MISSING_MAGNITUDE)
        values = filled_magnitudes + 0.0  # -0.0 would have another hash than 0.0
    return pd.util.hash_array(values)


def _compute_bin_indices(daily_kwh: FloatArray) -> IntArray:
    rates = np.nan_to_num(daily_kwh)
    positive_rates = np.maximum(rates, _MIN_BINNED_DAILY_KWH / 2, dtype=np.float32)
    ratios = positive_rates / np.float32(_MIN_BINNED_DAILY_KWH)
    steps = np.log(ratios) / _LOG_BIN_WIDTH
    bins: Array = np.clip(steps + 1, 0, _BIN_COUNT - 1)
    return bins.astype(np.int64)


def _search_sorted_keys(sorted_keys: Array, keys: Array, side: Literal["left", "right"]) -> IntArray:
    """Run `np.searchsorted` on `keys` in ascending order, which keeps `sorted_keys` in the CPU cache."""
    order, indices = np.argsort(keys), np.empty(len(keys), int)
    indices[order] = np.searchsorted(sorted_keys, keys[order], side)
    return indices


# One attribute, as a column of the customers and as a column of the bills. The first takes precedence.
type _AttributeColumns = tuple[Vector | None, Vector | None]


def _find_attribute_runs(bills: BillTable, columns: Sequence[_AttributeColumns]) -> IntArray:
    """Return the first row of each run of one customer's `bills` in which none of `columns` changes."""
    starts_run = np.diff(bills.customer_indices, prepend=-1) != 0
    for customer_column, bill_column in columns:
        if customer_column is None and bill_column is not None:
            values = vectors.get_array(bill_column)
            if values.ndim:
                starts_run[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(starts_run)


def _hash_groups(bills: BillTable, columns: Sequence[_AttributeColumns], rows: IntArray) -> list[Array]:
    """Return the group hashes of `rows` for each prefix of `columns`, the longest prefix first."""
    level_hashes: list[Array] = [np.zeros(len(rows), np.uint64)]
    for customer_column, bill_column in columns:
        if customer_column is not None:
            values = vectors.take_values(customer_column, bills.customer_indices[rows])
        elif bill_column is not None:
            values = vectors.take_values(bill_column, rows)
        else:
            continue
        value_hashes = _hash_values(vectors.broadcast_values(values, len(rows)))
        level_hashes.insert(0, _combine_hashes(level_hashes[0], value_hashes))
    return level_hashes


class PeerCells:
    """The cell of each bill of a partition.

    Attributes:
        bill_cell_indices: Each bill's column in `hashes`.
        hashes: Cell hashes, with a row for each level of grouping, the narrowest first.
    """

    def __init__(self, bills: BillTable, columns: Sequence[_AttributeColumns]) -> None:
        self._cached_distributions: PeerDistributions | None = None
        run_starts = _find_attribute_runs(bills, columns)
        run_lengths = np.diff(run_starts, append=len(bills.dates))
        level_hashes = _hash_groups(bills, columns, run_starts)
        _, first_runs, run_groups = np.unique(level_hashes[0], return_index=True, return_inverse=True)
        first_month = bills.month_indices.min(initial=0)
        month_offsets = bills.month_indices - first_month
        month_count = month_offsets.max(initial=0) + 1
        group_offsets = np.repeat(run_groups * month_count, run_lengths)
        self.bill_cell_indices, cell_keys = pd.factorize(group_offsets + month_offsets)
        cell_runs = first_runs[cell_keys // month_count]
        cell_months = cell_keys % month_count + first_month
        cell_hashes = [_combine_hashes(hashes[cell_runs], cell_months) for hashes in level_hashes]
        self.hashes: Array = np.array(cell_hashes) & _CELL_HASH_MASK

    def get_peer_distributions(self, histograms: PeerHistograms) -> PeerDistributions:
        """Assign each bill the narrowest of its cells that has enough bills in `histograms`."""
        if not self._cached_distributions or self._cached_distributions.histograms is not histograms:
            populated_hashes = histograms.populated_cells.hashes
            populated_indices = np.full(self.hashes.shape[1], -1)
            for level_hashes in self.hashes:
                unassigned = np.flatnonzero(populated_indices < 0)
                hashes = level_hashes[unassigned]
                indices = _search_sorted_keys(populated_hashes[:-1], hashes, "left")
                is_match = populated_hashes[indices] == hashes
                populated_indices[unassigned] = np.where(is_match, indices, -1)
            self._cached_distributions = PeerDistributions(
                histograms, populated_indices[self.bill_cell_indices]
            )
        return self._cached_distributions


@dataclass(frozen=True)
class _PopulatedCells:
    """The cells that have enough bills, sorted by hash. Index -1 is a sentinel for no cell."""

    hashes: Array
    offsets: IntArray  # the number of bills before the cell in the histograms
    bill_counts: FloatArray
    quantile_cache: dict[float, FloatArray] = field(default_factory=dict)


@dataclass(frozen=True)
class PeerHistograms:
    """Sparse histograms of all cells.

    Attributes:
        keys: Sorted cell hashes, with the bin index in the lowest bits.
        counts: The number of bills of each key.
    """

    keys: Array
    counts: IntArray

    @staticmethod
    def from_bills(bills: BillTable, cells: PeerCells) -> PeerHistograms:
        """Count the actual readings of `bills` in `cells`, at the rates that were known on their dates."""
        rate = bills.get_supply_rate("kwh")
        assert rate
        is_counted = bills.is_actual_reading & np.isfinite(rate.as_billed)
        is_counted[1:] &= np.diff(bills.same_day_segments.get_segment_ids()) > 0
        # Cells are numbered in the order of their hashes, so that only small integers are sorted.
        hashes, ranks = np.unique(cells.hashes, return_inverse=True)
        key_type = np.min_scalar_type(len(hashes) * _BIN_COUNT)
        cell_keys: Array = ranks.reshape(cells.hashes.shape) * _BIN_COUNT
        cell_keys = cell_keys.astype(key_type)
        bins = _compute_bin_indices(rate.as_billed[is_counted]).astype(np.uint8)
        cell_indices = cells.bill_cell_indices[is_counted]
        bill_keys = cell_keys[:, cell_indices] + bins
        keys, counts = np.unique(bill_keys, return_counts=True)
        key_ranks = keys // np.uint16(_BIN_COUNT)
        return PeerHistograms(hashes[key_ranks] | keys.astype(np.uint8), counts)

    @cached_property
    def cumulative_counts(self) -> IntArray:
        """The number of bills before each key, followed by the total."""
        running_counts = np.cumsum(self.counts)
        return np.concatenate([[0], running_counts])

    @cached_property
    def populated_cells(self) -> _PopulatedCells:
        """The cells with at least `MIN_PEER_COUNT` bills."""
        changed_bits = self.keys[1:] ^ self.keys[:-1]
        inner_edges = np.flatnonzero(changed_bits >= _BIN_COUNT) + 1
        edges = np.concatenate([[0], inner_edges, [len(self.keys)]])
        bill_counts = np.diff(self.cumulative_counts[edges])
        is_populated = bill_counts >= MIN_PEER_COUNT
        starts = edges[:-1][is_populated]
        hashes = self.keys[starts] & _CELL_HASH_MASK
        return _PopulatedCells(
            np.append(hashes, _SENTINEL_HASH),
            np.append(self.cumulative_counts[starts], 0),
            np.append(bill_counts[is_populated], np.nan),
        )

    def get_quantiles(self, probability: float) -> FloatArray:
        """Return the quantile at `probability` of each populated cell, interpolated within its bin."""
        cells = self.populated_cells
        if probability not in cells.quantile_cache:
            ranks = cells.offsets[:-1] + probability * cells.bill_counts[:-1]
            key_indices = self.cumulative_counts.searchsorted(ranks.astype(int), "right") - 1
            bins = self.keys[key_indices] % np.uint64(_BIN_COUNT)
            ranks_in_bin = ranks - self.cumulative_counts[key_indices]
            fractions = ranks_in_bin / self.counts[key_indices]
            steps = bins.astype(float) - 1 + fractions
            ratios = np.exp(steps * _LOG_BIN_WIDTH)
            quantiles = _MIN_BINNED_DAILY_KWH * ratios * (bins > 0)
            cells.quantile_cache[probability] = np.append(quantiles, np.nan)
        return cells.quantile_cache[probability]

    def count_bills_below(self, keys: Array, side: Literal["left", "right"] = "left") -> IntArray:
        """Count the bills that sort before each of `keys`, including equal ones if `side` is "right"."""
        return self.cumulative_counts[_search_sorted_keys(self.keys, keys, side)]


def merge_histograms(histograms: Iterable[PeerHistograms]) -> PeerHistograms:
    """Sum the counts of `histograms` by key."""
    operands = list(histograms)
    keys: Array = np.concatenate([operand.keys for operand in operands])
    counts = np.concatenate([operand.counts for operand in operands])
    order = np.argsort(keys, kind="stable")  # fast on runs that are already sorted
    keys, counts = keys[order], counts[order]
    key_steps = np.diff(keys, prepend=~keys[:1])
    starts = np.flatnonzero(key_steps)
    return PeerHistograms(keys[starts], np.add.reduceat(counts, starts))


@dataclass(frozen=True)
class PeerDistributions:
    """The distribution of the peers' daily consumption for each bill of a partition."""

    histograms: PeerHistograms
    bill_cell_indices: IntArray  # into `histograms.populated_cells`

    def get_quantile(self, probability: float, rows: IntArray | slice) -> FloatArray:
        """Return the peers' quantile at `probability` for the bills `rows`."""
        cell_indices = self.bill_cell_indices[rows]
        return self.histograms.get_quantiles(probability)[cell_indices]

    def compute_percentile_rank(self, daily_kwh: FloatArray, rows: IntArray | slice) -> FloatArray:
        """Return the share of the peers below `daily_kwh` for the bills `rows`. Ties count as half."""
        histograms, cell_indices = self.histograms, self.bill_cell_indices[rows]
        cells = histograms.populated_cells
        bins = _compute_bin_indices(daily_kwh).astype(np.uint64)
        key_indices, keys = pd.factorize(cells.hashes[cell_indices] | bins)
        rank_sums = histograms.count_bills_below(keys) + histograms.count_bills_below(keys, "right")
        ranks = rank_sums[key_indices] / 2
        ranks_in_cell = ranks - cells.offsets[cell_indices]
        shares = ranks_in_cell / cells.bill_counts[cell_indices]
        return np.where(np.isnan(daily_kwh), np.nan, shares)
