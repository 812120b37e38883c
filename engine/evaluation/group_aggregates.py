"""Evaluates `among same`: an aggregate over the customers of a group, on each subject's as-of day.

A group can span partitions, so there are three steps: collect the requested keys, compute partial
aggregates per partition, and merge them. A key is the complex number `group + day * 1j`, which numpy sorts
and searches as a pair.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, Segments
from midas_es.common.concurrency import map_bounded
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import compute_aggregate
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.evaluation.values import StringVector, Vector
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.symbols import DataType

_DISCARDED_HASH_BITS = np.uint64(11)  # the other 53 fit a float64 exactly
_MERGE_THREAD_COUNT = 2


def collect_group_aggregate_nodes(
    root_nodes: Iterable[nodes.Node],
) -> dict[nodes.GroupScope, list[nodes.GroupAggregate]]:
    """Return the distinct group aggregates in `root_nodes`, by scope."""
    nodes_by_scope: dict[nodes.GroupScope, list[nodes.GroupAggregate]] = {}
    for descendant in dict.fromkeys(
        descendant
        for node in root_nodes
        for descendant in node.walk_tree()
        if isinstance(descendant, nodes.GroupAggregate)
    ):
        nodes_by_scope.setdefault(descendant.scope, []).append(descendant)
    return nodes_by_scope


def hash_texts(texts: Array) -> Array:
    """Return a hash of each of `texts`, which is exact as a float64."""
    return np.asarray(pd.util.hash_array(texts, categorize=False) >> _DISCARDED_HASH_BITS)


def encode_partition_independent_values(values: Vector, size: int) -> Array:
    """Return `size` entries of `values`, with texts hashed to numbers that all partitions share."""
    if isinstance(values, StringVector):
        numbers = np.full(len(values.categories) + 1, np.nan)
        hashes = hash_texts(np.array(list(values.codes_by_normalized_text), object))
        numbers[list(values.codes_by_normalized_text.values())] = hashes
        values = numbers[values.codes]
    return np.broadcast_to(values, size)


def _compute_group_keys(evaluator: Evaluator, group_column: nodes.Name) -> Array:
    """Return the key of each subject, which is NaN if `group_column` is missing."""
    group = evaluator.evaluate_expression(group_column)
    numbers = np.where(
        vectors.is_present(group), encode_partition_independent_values(group, evaluator.subject_count), np.nan
    )
    return np.asarray(numbers + 1j * evaluator.source.days)


def find_key_indices(requested_keys: Array, group_keys: Array) -> Array:
    """Return the index of each of `requested_keys` in the sorted `group_keys`, or -1."""
    if not len(group_keys):
        return np.full(len(requested_keys), -1)
    indices = group_keys.searchsorted(requested_keys)
    return np.where(group_keys.take(indices, mode="clip") == requested_keys, indices, -1)


def merge_group_keys(key_arrays: Iterable[Array]) -> Array:
    """Return the distinct keys of `key_arrays`, sorted and without NaN."""
    distinct_keys = pd.unique(np.concatenate([np.zeros(0, complex), *key_arrays]))
    return np.sort(distinct_keys[~np.isnan(distinct_keys)])


def collect_requested_keys(evaluator: Evaluator, group_column: nodes.Name) -> Array:
    """Return the sorted keys of the subjects of `evaluator` under `group_column`."""
    return merge_group_keys([_compute_group_keys(evaluator, group_column)])


@dataclass(frozen=True)
class PartialAggregates:
    """The aggregates' inputs from one partition, with one row per group member and day."""

    group_keys: Array
    values: Mapping[nodes.GroupAggregate, Array]
    filter_masks: Mapping[nodes.GroupAggregate, Array]  # false where a member does not meet the `where`


def compute_partial_aggregates(
    evaluator: Evaluator,
    group_column: nodes.Name,
    aggregate_nodes: Sequence[nodes.GroupAggregate],
    requested_keys: Array | None = None,
) -> PartialAggregates:
    """Evaluate the arguments of `aggregate_nodes` by `group_column`, only for `requested_keys` if given."""
    group_keys = _compute_group_keys(evaluator, group_column)
    is_selected = (
        ~np.isnan(group_keys) if requested_keys is None else find_key_indices(group_keys, requested_keys) >= 0
    )
    return PartialAggregates(
        group_keys[is_selected],
        {
            node: encode_partition_independent_values(
                evaluator.evaluate_expression(node.value), evaluator.subject_count
            )[is_selected]
            for node in aggregate_nodes
        },
        {
            node: evaluator.evaluate_condition(node.where)[is_selected]
            for node in aggregate_nodes
            if node.where
        },
    )


@dataclass(frozen=True)
class GroupAggregates:
    """The value of each aggregate for each key of one grouping column."""

    group_column: nodes.Name
    group_keys: Array  # sorted
    values: Mapping[nodes.GroupAggregate, Array]

    def lookup_values(self, evaluator: Evaluator) -> dict[nodes.Expression, Vector]:
        """Return each aggregate's value for the subjects of `evaluator`."""
        indices = find_key_indices(_compute_group_keys(evaluator, self.group_column), self.group_keys)
        return {
            node: vectors.take_values_or_missing(aggregates, indices)
            for node, aggregates in self.values.items()
        }


def merge_partial_aggregates(
    rule_set: RuleSet,
    group_column: nodes.Name,
    aggregate_nodes: Sequence[nodes.GroupAggregate],
    partials: Sequence[PartialAggregates],
) -> GroupAggregates:
    """Compute `aggregate_nodes` for each key of `group_column`, from the `partials` of all partitions."""
    if not any(len(partial.group_keys) for partial in partials):
        missing_values = {
            node: vectors.get_array(
                vectors.create_missing_vector(rule_set.type_checker.infer_type(node) or DataType.NUMBER)
            )
            for node in aggregate_nodes
        }
        return GroupAggregates(group_column, np.zeros(0, complex), missing_values)
    codes, group_keys = pd.factorize(np.concatenate([partial.group_keys for partial in partials]))
    key_order, segments = group_keys.argsort(), Segments(np.bincount(codes))

    def compute_node(node: nodes.GroupAggregate) -> Array:
        values = np.concatenate([partial.values[node] for partial in partials])
        value_order, row_count = values.argsort(), len(values)  # so that sums ignore partitioning
        order = value_order[np.sort(codes[value_order] * row_count + np.arange(row_count)) % row_count]
        where = (
            np.concatenate([partial.filter_masks[node] for partial in partials])[order]
            if node.where
            else None
        )
        aggregates = compute_aggregate(node.function, segments, values[order], where, lambda: values)
        return np.asarray(vectors.get_array(aggregates)[key_order])

    return GroupAggregates(
        group_column,
        group_keys[key_order],
        dict(
            zip(
                aggregate_nodes,
                map_bounded(compute_node, aggregate_nodes, max_workers=_MERGE_THREAD_COUNT),
                strict=True,
            )
        ),
    )
