"""Selects the customers of a partition, and the days, on which an `among` aggregate needs them as members."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments
from midas_es.engine.evaluation.group_aggregates import encode_partition_independent_values
from midas_es.engine.evaluation.neighbor_index import (
    build_neighbor_index,
    compute_points,
    find_distinct_points,
)
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.bills import DERIVED_BILL_COLUMNS
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.registry import DETECTORS

_MAX_SUBJECTS_PER_BATCH = 50_000


def is_computed_scope(rule_set: RuleSet, scope: nodes.GroupScope) -> bool:
    """Return whether a column of `scope` is no input column, and so may depend on the region statistics."""
    return any(
        name in rule_set.knowledge_base.lets or name in DETECTORS or name in DERIVED_BILL_COLUMNS
        for name in nodes.list_referenced_names(scope)
    )


def _list_possible_values(partition: Partition, name: str) -> pd.DataFrame | None:
    """Return each `customer` with each value that the column `name` has on some day, or None if absent."""
    values = partition.get_attribute(name)
    customer_indices: IntArray = np.arange(partition.customer_count)
    if values is None:
        values, customer_indices = partition.bills.get_column(name), partition.bills.customer_indices
    if values is None:
        return None
    numbers = encode_partition_independent_values(values, len(customer_indices))
    return pd.DataFrame({"customer": customer_indices, f"#{name}": numbers}).dropna().drop_duplicates()


class MemberSelector:
    """The requests for one scope, indexed by site. It may select a member that no request needs."""

    def __init__(self, rule_set: RuleSet, scope: nodes.GroupScope, requested_keys: Array) -> None:
        """Index `requested_keys`: group keys for `among same`, and subject records for `among others`."""
        if isinstance(scope, nodes.Name):
            points = compute_points(scope, [requested_keys.real], requested_keys.imag)
        else:
            points, _ = find_distinct_points(requested_keys["point"])
        self._scope = scope
        self._days, self._day_indices = np.unique(points[:, -1], return_inverse=True)
        points[:, -1] = 0
        self._index = build_neighbor_index(scope, points)
        # A date or a yes/no can have a value as a fact that its column does not have.
        self._has_stored_sites = not is_computed_scope(rule_set, scope) and all(
            rule_set.type_checker.infer_type(column) in (DataType.TEXT, DataType.NUMBER)
            for column in nodes.list_scope_columns(scope)
        )

    def iter_batches(self, partition: Partition) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield the indices of the customers of `partition` that may be members, and the day of each."""
        codes = self._select_member_codes(partition)
        for start in range(0, len(codes), _MAX_SUBJECTS_PER_BATCH):
            batch = codes[start : start + _MAX_SUBJECTS_PER_BATCH]
            yield batch // len(self._days), self._days[batch % len(self._days)]

    def _select_member_codes(self, partition: Partition) -> IntArray:
        """Return `customer index * day count + day index` for each possible member, without repeats."""
        day_count, names = len(self._days), nodes.list_referenced_names(self._scope)
        frames = [_list_possible_values(partition, name) for name in names] if self._has_stored_sites else []
        if len(stored_frames := [frame for frame in frames if frame is not None]) < len(names):
            return np.arange(partition.customer_count * day_count)
        sites = reduce(pd.merge, stored_frames)
        columns = [sites[f"#{name}"].to_numpy() for name in names]
        points = compute_points(self._scope, columns, np.zeros(len(sites)))
        has_site = ~np.isnan(points[:, 0])
        points, first_codes = points[has_site], sites["customer"].to_numpy()[has_site] * day_count
        # With as many requests nearby as there are days, taking every day is cheaper than listing them.
        is_dense = self._index.count_neighbors(points) >= day_count
        dense_codes = Segments(np.full(is_dense.sum(), day_count)).build_row_indices(first_codes[is_dense])
        segments, request_indices = self._index.find_neighbors(points[~is_dense])
        sparse_codes = segments.repeat_per_row(first_codes[~is_dense]) + self._day_indices[request_indices]
        return np.unique(np.concatenate([dense_codes, sparse_codes]))
