"""Binned features, and the predicates that mined rules consist of.

Thresholds are rounded before the search, so a rule is scored exactly as it is printed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb, log

import numpy as np
import pandas as pd
from scipy import sparse

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.common.concurrency import map_bounded
from midas_es.common.text import normalize_text

BIN_COUNT = 64  # per feature; the last holds missing values
MISSING_BIN = BIN_COUNT - 1
RARE_VALUES_BIN = BIN_COUNT - 2  # of a categorical feature
MAX_CONDITION_COUNT = 3  # conditions in a rule
MAX_VALUE_LIST_LENGTH = 12
MIN_COVERED_COUNT = 15  # inspections that a rule must cover
# A threshold is a multiple of one of these steps.
_ROUNDING_STEPS = np.outer(10.0 ** np.arange(-4, 10), [1, 5]).ravel()
_MIN_CATEGORY_ROW_COUNT = 10
_QUANTILE_SAMPLE_SIZE = 20_000
_PRIOR_ROW_COUNT = 100  # pseudo-count that shrinks a bin's loss rate towards the mean


@dataclass(frozen=True)
class ThresholdGrid:
    """Where thresholds lie: near each of `percentiles`, within `tolerance` of the distance to the next."""

    percentiles: tuple[float, ...]
    tolerance: float
    significant_digits: int


FINE_GRID = ThresholdGrid((0.2, 0.5, 1, 2, 3.5, *np.linspace(5, 95, 25), 96.5, 98, 99, 99.5, 99.8), 0.3, 3)
COARSE_GRID = ThresholdGrid((0.7, 2, 5, 10, 17, 24, 32, 41, 50, 59, 68, 76, 83, 90, 95, 98, 99.3), 0.45, 2)


@dataclass(frozen=True)
class Predicate:
    """A condition on one feature. `operator` is >, <=, in, not in, missing or known."""

    feature_name: str
    operator: str
    value: float | tuple[str | bool, ...] | None = None

    def evaluate_column(self, column: pd.Series) -> BoolArray:
        """Return whether each value of `column` satisfies the predicate."""
        is_present = column.notna().to_numpy()
        if isinstance(self.value, tuple):
            is_listed = FeatureBins(self.feature_name, None, self.value).assign_bins(column) < len(self.value)
            return np.asarray(is_listed if self.operator == "in" else is_present & ~is_listed)
        if self.value is None:
            return is_present if self.operator == "known" else ~is_present
        return (column > self.value if self.operator == ">" else column <= self.value).to_numpy()


Conjunction = tuple[int, ...]  # sorted indices into `BinnedFeatures.predicates`


def merge_predicates(predicates: Sequence[Predicate]) -> tuple[Predicate, ...]:
    """Merge those of `predicates` that list values of the same feature."""
    merged: dict[str | Predicate, Predicate] = {}
    for predicate in predicates:
        first = merged.setdefault(
            predicate.feature_name if isinstance(predicate.value, tuple) else predicate, predicate
        )
        if first != predicate and isinstance(first.value, tuple) and isinstance(predicate.value, tuple):
            operator = "in" if "in" in (first.operator, predicate.operator) else "not in"
            categories = pd.Series(sorted({*first.value, *predicate.value}))
            selection = (
                first.evaluate_column(categories) & predicate.evaluate_column(categories)
                if operator == "in"
                else slice(None)
            )
            merged[predicate.feature_name] = Predicate(
                predicate.feature_name, operator, tuple(categories[selection])
            )
    return tuple(merged.values())


def _compute_thresholds(values: Array, grid: ThresholdGrid) -> FloatArray:
    """Return, for each quantile of the sorted `values`, the roundest number that splits them near it."""
    low = middle = high = distinct = np.unique(values)
    digits = 15
    if len(distinct) >= RARE_VALUES_BIN or (distinct % 1).any():
        centers = np.array(grid.percentiles) / 100
        quantiles = centers + np.outer([-grid.tolerance, 0, grid.tolerance], np.gradient(centers))
        low, middle, high = values[(quantiles * len(values)).astype(int)]
        digits = grid.significant_digits  # a feature with few integer values, such as a year, keeps all
    next_value = np.append(distinct, np.inf)[np.searchsorted(distinct, high, "right")]
    next_value = np.minimum(next_value, distinct.max(initial=-np.inf))
    # The candidates are the multiples of each step on both sides of the quantile, from finest to roundest.
    steps = np.repeat(_ROUNDING_STEPS, 2)[:, None]
    multiples = np.floor(middle / steps + 1e-9) + np.tile([1, 0], len(_ROUNDING_STEPS))[:, None]
    candidates = (multiples * steps).round(4)
    is_short = np.abs(candidates) <= 10 ** (digits + np.floor(np.log10(steps)))
    is_valid = (low <= candidates) & (candidates < next_value) & is_short
    roundest_indices = len(steps) - 1 - is_valid[::-1].argmax(axis=0)
    thresholds = candidates[roundest_indices, np.arange(len(low))][is_valid.any(axis=0)]
    return np.asarray(np.unique(thresholds) + 0.0)


@dataclass(frozen=True)
class FeatureBins:
    """The mapping from one feature's values to bins."""

    feature_name: str
    edges: FloatArray | None  # of a numeric feature
    categories: tuple[str | bool, ...] = ()  # of a text or Boolean feature

    @staticmethod
    def from_column(column: pd.Series[float], grid: ThresholdGrid = FINE_GRID) -> FeatureBins:
        """Derive quantile bins from a numeric `column`, or one bin per frequent category."""
        name = str(column.name)
        if pd.api.types.is_float_dtype(column):
            sample = column.to_numpy()[:: len(column) // _QUANTILE_SAMPLE_SIZE + 1]
            return FeatureBins(name, _compute_thresholds(np.sort(sample[sample == sample]), grid))
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        spellings = {
            _normalize_category(category): category
            for category in reversed(
                counts.index[counts >= _MIN_CATEGORY_ROW_COUNT][:RARE_VALUES_BIN].tolist()
            )
        }
        return FeatureBins(name, None, tuple(reversed(spellings.values())))

    def assign_bins(self, column: pd.Series[float]) -> Array:
        """Return the bin index of each value of `column`."""
        if self.edges is not None:
            values = column.to_numpy(float)
            # With so few edges, comparing with each is faster than a binary search.
            bin_indices = (values > self.edges[:, None]).sum(axis=0, dtype=np.uint8)
            return np.where(values == values, bin_indices, np.uint8(MISSING_BIN))
        codes, categories = pd.factorize(column)
        index_by_category = {
            _normalize_category(category): index for index, category in enumerate(self.categories)
        }
        return np.array(
            [
                *(
                    index_by_category.get(_normalize_category(category), RARE_VALUES_BIN)
                    for category in categories
                ),
                MISSING_BIN,
            ],
            np.uint8,
        )[codes]

    @staticmethod
    def compute_loss_rates(bin_indices: Array, labels: BoolArray) -> FloatArray:
        """Return the smoothed mean of `labels` in each bin."""
        smoothed_loss_counts = np.bincount(bin_indices, labels, BIN_COUNT) + _PRIOR_ROW_COUNT * labels.mean()
        return np.asarray(
            smoothed_loss_counts / (np.bincount(bin_indices, minlength=BIN_COUNT) + _PRIOR_ROW_COUNT)
        )

    def generate_predicates(
        self, bin_indices: Array, labels: BoolArray
    ) -> Iterator[tuple[Predicate, BoolArray]]:
        """Yield each candidate predicate with the mask of the bins that satisfy it."""
        bin_range, counts = np.arange(BIN_COUNT), np.bincount(bin_indices, minlength=BIN_COUNT)
        if counts[MISSING_BIN]:
            yield Predicate(self.feature_name, "missing"), bin_range == MISSING_BIN
            yield Predicate(self.feature_name, "known"), bin_range != MISSING_BIN
        if self.edges is not None:
            for index, edge in enumerate(self.edges.tolist()):
                yield (
                    Predicate(self.feature_name, ">", edge),
                    (bin_range > index) & (bin_range != MISSING_BIN),
                )
                yield Predicate(self.feature_name, "<=", edge), bin_range <= index
            return
        order = np.argsort(
            self.compute_loss_rates(bin_indices, labels)[: len(self.categories)], kind="stable"
        ).tolist()
        extreme_subsets = [
            ordering[:length]
            for ordering in (order, order[::-1])
            for length in range(2, min(len(order), MAX_VALUE_LIST_LENGTH + 1))
        ]
        for category_indices in dict.fromkeys(
            tuple(sorted(subset)) for subset in [*([index] for index in order), *extreme_subsets]
        ):
            categories, bin_mask = (
                tuple(sorted(self.categories[index] for index in category_indices)),
                np.isin(bin_range, category_indices),
            )
            yield Predicate(self.feature_name, "in", categories), bin_mask
            if len(self.categories) >= 2 * len(category_indices) and not isinstance(categories[0], bool):
                yield (
                    Predicate(self.feature_name, "not in", categories),
                    ~bin_mask & (bin_range != MISSING_BIN),
                )


@dataclass(frozen=True)
class BinnedColumn:
    """A feature's bins, and the bin index of each inspection."""

    bins: FeatureBins
    bin_indices: Array


def bin_columns(
    features: pd.DataFrame,
    names: Iterable[str],
    grid: ThresholdGrid = FINE_GRID,
    get_min_threshold: Callable[[str], float] = lambda _: -np.inf,
) -> dict[str, BinnedColumn]:
    """Bin the columns `names` of `features`, and return those that fill more than one bin.

    `get_min_threshold` gives the lowest edge that the feature of a name may have.
    """

    def bin_column(name: str) -> BinnedColumn:
        bins = FeatureBins.from_column(features[name], grid)
        if bins.edges is not None:
            bins = FeatureBins(name, bins.edges[bins.edges >= get_min_threshold(name)])
        return BinnedColumn(bins, bins.assign_bins(features[name]))

    columns = map_bounded(bin_column, names) if len(features) else ()
    return {column.bins.feature_name: column for column in columns if np.ptp(column.bin_indices)}


def build_row_bin_matrix(bin_indices: Array) -> sparse.csr_array:
    """One-hot encode `bin_indices`, which is features by inspections, with a row per inspection."""
    feature_count, row_count = bin_indices.shape
    column_indices = (bin_indices.T + np.arange(feature_count, dtype=np.int32) * BIN_COUNT).ravel()
    row_starts = np.arange(row_count + 1) * feature_count
    return sparse.csr_array(
        (np.ones(len(column_indices), np.float32), column_indices, row_starts),
        (row_count, feature_count * BIN_COUNT),
    )


def _normalize_category(category: str | bool) -> str:
    return normalize_text(str(category))


@dataclass(frozen=True)
class BinnedFeatures:
    """A features-by-inspections matrix of bin indices, with every candidate predicate."""

    feature_bins: Sequence[FeatureBins]
    bin_indices: Array
    predicates: Sequence[Predicate]
    predicate_feature_indices: IntArray  # each predicate's row in `bin_indices`
    predicate_bin_masks: BoolArray  # the bins that satisfy each predicate

    @staticmethod
    def from_bins(
        feature_bins: Sequence[FeatureBins], bin_indices: Array, labels: BoolArray
    ) -> BinnedFeatures:
        """Generate the predicates of `feature_bins`. `labels` order the categories by loss rate."""
        entries = [
            (feature_index, *predicate)
            for feature_index, bins in enumerate(feature_bins)
            for predicate in bins.generate_predicates(bin_indices[feature_index], labels)
        ]
        bin_masks = np.array([mask for _, _, mask in entries], bool).reshape(-1, BIN_COUNT)
        return BinnedFeatures(
            feature_bins,
            bin_indices,
            [predicate for _, predicate, _ in entries],
            np.array([feature_index for feature_index, *_ in entries], int),
            bin_masks,
        )

    @property
    def row_count(self) -> int:
        """The number of inspections."""
        return int(self.bin_indices.shape[1])

    @cached_property
    def multiple_testing_penalties(self) -> FloatArray:
        """The log of the number of comparable predicates, which each predicate's evidence must exceed."""
        subset_penalties = [
            log(comb(len(self.feature_bins[feature_index].categories), len(predicate.value)))
            if isinstance(predicate.value, tuple)
            else 0
            for predicate, feature_index in zip(self.predicates, self.predicate_feature_indices, strict=True)
        ]
        return np.asarray(np.array(subset_penalties) + log(max(len(self.predicates), 1)))

    def replace_rows(self, bin_indices: Array) -> BinnedFeatures:
        """Return the same predicates on the inspections of `bin_indices`."""
        return BinnedFeatures(
            self.feature_bins,
            np.ascontiguousarray(bin_indices),
            self.predicates,
            self.predicate_feature_indices,
            self.predicate_bin_masks,
        )

    def compute_coverage(self, rule: Conjunction) -> BoolArray:
        """Return whether each inspection satisfies all predicates of `rule`."""
        covered = np.ones(self.row_count, bool)
        for predicate_index in rule:
            covered &= self.predicate_bin_masks[predicate_index].take(
                self.bin_indices[self.predicate_feature_indices[predicate_index]]
            )
        return covered

    @cached_property
    def _row_bin_matrix(self) -> sparse.csr_array:
        return build_row_bin_matrix(self.bin_indices)

    @cached_property
    def _predicate_bin_matrix(self) -> sparse.csr_array:
        predicate_index, bin_index = np.nonzero(self.predicate_bin_masks)
        shape = len(self.predicates), len(self.feature_bins) * BIN_COUNT
        return sparse.csr_array(
            (
                np.ones(len(predicate_index), np.float32),
                (predicate_index, self.predicate_feature_indices[predicate_index] * BIN_COUNT + bin_index),
            ),
            shape,
        )

    def sum_per_predicate(self, covered: BoolArray, row_values: Array) -> FloatArray:
        """Sum each column of `row_values` over the `covered` rows that satisfy each predicate."""
        rows = np.flatnonzero(covered)
        matrix = self._row_bin_matrix if len(rows) == self.row_count else self._row_bin_matrix[rows]
        histograms = [matrix.T @ column for column in np.ascontiguousarray(row_values[rows].T, np.float32)]
        return np.array([self._predicate_bin_matrix @ histogram for histogram in histograms], float)

    def select_best_predicates(self, gains: FloatArray, count: int) -> list[int]:
        """Return up to `count` predicate indices with the highest `gains`, at most one per feature."""
        order = np.flatnonzero(gains > 0)
        order = order[np.argsort(-gains[order], kind="stable")]
        _, first_indices = np.unique(self.predicate_feature_indices[order], return_index=True)
        return order[np.sort(first_indices)[:count]].tolist()


def add_predicate(rule: Conjunction, predicate_index: int) -> Conjunction:
    """Return `rule` with `predicate_index`."""
    return tuple(sorted({*rule, predicate_index}))


def remove_predicate(rule: Conjunction, predicate_index: int) -> Conjunction:
    """Return `rule` without `predicate_index`."""
    return tuple(index for index in rule if index != predicate_index)
