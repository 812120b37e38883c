"""The building blocks of a scorecard: ramps and conditions, each a function of one binned feature."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.miners.rules.binning import (
    BIN_COUNT,
    COARSE_GRID,
    MISSING_BIN,
    BinnedColumn,
    Predicate,
    bin_columns,
)
from midas_es.miners.rules.models import FeatureRamp

_MAX_CONDITION_VALUE_COUNT = 3  # in a list that is not the rule's finding
# If nearly all customers past its start get all the points, a threshold is plainer than a ramp.
_MIN_GRADED_SHARE = 0.2
_MAX_GRADED_VALUE = 0.95
MAX_RAMP_SUPPORT = 0.8  # a finding that nearly every customer has is no reason for a visit


def compute_ramp_activation(ramp: FeatureRamp, values: FloatArray) -> FloatArray:
    """Return the share of its points, from 0 to 1, that `ramp` gives to each of `values`."""
    return np.nan_to_num(np.clip((values - ramp.start) / (ramp.end - ramp.start), 0, 1))


@dataclass(frozen=True)
class BasisFunctions:
    """Every ramp and condition that the search may use, with its value in each bin of its feature.

    A text feature has two rows in `bin_indices`: its categories, and its loss rate.
    """

    feature_names: Sequence[str]  # of the rows of `bin_indices`
    definitions: Sequence[FeatureRamp | Predicate]
    feature_indices: IntArray  # each function's row in `bin_indices`
    bin_values: Array  # functions by bins
    bin_indices: Array  # features by inspections

    @cached_property
    def is_condition(self) -> BoolArray:
        """Whether each function can be a rule's condition: a predicate without a long list."""
        return np.array(
            [
                isinstance(definition, Predicate)
                and not (
                    isinstance(definition.value, tuple) and len(definition.value) > _MAX_CONDITION_VALUE_COUNT
                )
                for definition in self.definitions
            ]
        )

    @cached_property
    def bin_matrix(self) -> sparse.csr_array:
        """`bin_values`, with one column per bin of every feature."""
        function_indices, bins = np.nonzero(self.bin_values)
        columns = self.feature_indices[function_indices] * BIN_COUNT + bins
        shape = len(self.definitions), len(self.bin_indices) * BIN_COUNT
        return sparse.csr_array((self.bin_values[function_indices, bins], (function_indices, columns)), shape)


def _generate_ramps(column: BinnedColumn, values: FloatArray) -> Iterator[tuple[FeatureRamp, FloatArray]]:
    """Yield each ramp between two edges of `column`, with its value at the mean of each bin."""
    edges = column.bins.edges
    assert edges is not None
    counts = np.bincount(column.bin_indices, minlength=BIN_COUNT)
    bin_sums = np.bincount(column.bin_indices, np.nan_to_num(values), BIN_COUNT)
    bin_means = bin_sums / np.where(counts, counts, np.nan)
    bin_means[MISSING_BIN] = np.nan
    starts, ends = (edges[indices, None] for indices in np.nonzero(~np.eye(len(edges), dtype=bool)))
    bin_values = np.nan_to_num(np.clip((bin_means - starts) / (ends - starts), 0, 1))
    covered_counts = (bin_values > 0) @ counts
    graded_counts = ((bin_values > 0) & (bin_values < _MAX_GRADED_VALUE)) @ counts
    is_usable = covered_counts <= MAX_RAMP_SUPPORT * len(values)
    is_usable &= graded_counts > _MIN_GRADED_SHARE * covered_counts
    for index in np.flatnonzero(is_usable):
        yield (
            FeatureRamp(column.bins.feature_name, starts[index].item(), ends[index].item()),
            bin_values[index],
        )


def build_basis_functions(
    features: pd.DataFrame,
    loss_rates: Mapping[str, FloatArray],
    feature_names: Sequence[str],
    labels: BoolArray,
    training_rows: IntArray,
    get_min_threshold: Callable[[str], float],
) -> BasisFunctions:
    """Derive the functions of `feature_names`. The `labels` of the `training_rows` order the categories.

    `loss_rates` holds the target encoding of the text features that have a lookup.
    """
    rate_table = pd.DataFrame(loss_rates)
    columns = [
        (column, table[name])
        for table, names in ((features, feature_names), (rate_table, rate_table.columns))
        for name, column in bin_columns(table, names, COARSE_GRID, get_min_threshold).items()
    ]
    entries: list[tuple[int, FeatureRamp | Predicate, Array]] = []
    for feature_index, (column, values) in enumerate(columns):
        predicates = column.bins.generate_predicates(column.bin_indices[training_rows], labels[training_rows])
        entries += [(feature_index, *entry) for entry in predicates]
        if column.bins.edges is not None:
            entries += [(feature_index, *entry) for entry in _generate_ramps(column, values.to_numpy(float))]
    feature_indices, definitions, bin_values = zip(*entries, strict=True)
    return BasisFunctions(
        [column.bins.feature_name for column, _ in columns],
        definitions,
        np.array(feature_indices),
        np.array(bin_values, np.float32),
        np.array([column.bin_indices for column, _ in columns]),
    )
