"""Evaluates `among others`: an aggregate over a subject's neighbors on its as-of day, without the subject.

Each partition contributes its subjects and members, and the merge computes one value per subject. Subjects
at the same point share one search and then leave their own value out, so a crowded point costs linear time.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import aggregate_truth_counts, compute_aggregate
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.evaluation.group_aggregates import (
    encode_partition_independent_values,
    find_key_indices,
    hash_texts,
)
from midas_es.engine.evaluation.leave_one_out import LeaveOneOutAggregator
from midas_es.engine.evaluation.neighbor_index import (
    POINT_SIZE,
    build_neighbor_index,
    compute_points,
    compute_search_radius,
    find_distinct_points,
    sort_points,
)
from midas_es.engine.language import nodes

# A subject or a member. Its key is `hash of the id + day * 1j`.
RECORD_DTYPE = np.dtype([("point", float, POINT_SIZE), ("key", complex)])
_COUNTING_FUNCTIONS = ("count", "any", "all", "share")
_MAX_BATCH_ROW_COUNT = 1_000_000  # neighbors that are held at once


def _compute_subject_points(evaluator: Evaluator, scope: nodes.OthersScope) -> FloatArray:
    columns = [evaluator.evaluate_expression(column) for column in nodes.list_scope_columns(scope)]
    return compute_points(scope, columns, evaluator.source.days)


def _build_records(points: FloatArray, ids: pd.Series[str]) -> Array:
    records = np.empty(len(points), RECORD_DTYPE)
    records["point"], records["key"] = points, hash_texts(ids.to_numpy(object)) + 1j * points[:, -1]
    return records


def concat_records(record_arrays: Iterable[Array]) -> Array:
    """Concatenate `record_arrays`, which may be none."""
    return np.concatenate([np.zeros(0, RECORD_DTYPE), *record_arrays])


def collect_subjects(evaluator: Evaluator, scope: nodes.OthersScope, ids: pd.Series[str]) -> Array:
    """Return a record for each subject of `evaluator` that has a site in `scope`. `ids` are the subjects'."""
    points = _compute_subject_points(evaluator, scope)
    has_site = ~np.isnan(points[:, 0])
    return _build_records(points[has_site], ids[has_site])


@dataclass(frozen=True)
class Members:
    """The members that take part in one aggregate, with one row per member and day."""

    records: Array
    ids: pd.Series[str]
    values: Array  # truth values for a counting function, and otherwise numbers without NaN

    def take_rows(self, rows: Array) -> Members:
        """Return the members at the indices `rows`."""
        return Members(self.records[rows], self.ids.take(rows).reset_index(drop=True), self.values[rows])


def _concat_members(batches: Sequence[Members]) -> Members:
    """Concatenate `batches` in the order of their keys, which no partitioning changes."""
    if not batches:
        return Members(concat_records([]), pd.Series([], dtype="str"), np.zeros(0))
    members = Members(
        concat_records(batch.records for batch in batches),
        pd.concat([batch.ids for batch in batches], ignore_index=True),
        np.concatenate([batch.values for batch in batches]),
    )
    return members.take_rows(np.argsort(members.records["key"]))


def collect_members(
    evaluator: Evaluator,
    scope: nodes.OthersScope,
    aggregate_nodes: Sequence[nodes.GroupAggregate],
    ids: pd.Series[str],
) -> dict[nodes.GroupAggregate, Members]:
    """Return the subjects of `evaluator`, with their `ids`, as members of `aggregate_nodes` over `scope`."""
    points, size = _compute_subject_points(evaluator, scope), evaluator.subject_count

    def select_members(node: nodes.GroupAggregate) -> Members:
        vector = vectors.broadcast_values(evaluator.evaluate_expression(node.value), size)
        values = encode_partition_independent_values(vector, size)
        is_member = ~np.isnan(points[:, 0])
        if node.where:
            is_member &= evaluator.evaluate_condition(node.where)
        if node.function not in _COUNTING_FUNCTIONS or values.dtype != np.int8:
            is_member &= vectors.is_present(vector)
            values = np.ones(size, np.int8) if node.function == "count" else values.astype(float)
        rows = np.flatnonzero(is_member)
        member_ids = ids.take(rows).reset_index(drop=True)
        return Members(_build_records(points[rows], member_ids), member_ids, values[rows])

    return {node: select_members(node) for node in aggregate_nodes}


@dataclass(frozen=True)
class _Queries:
    """The subjects, sorted by `point_indices`: their indices into the distinct `points`."""

    keys: Array
    points: FloatArray
    point_indices: IntArray


def _aggregate_counts(node: nodes.GroupAggregate, members: Members, queries: _Queries) -> Array:
    own_rows = find_key_indices(queries.keys, members.records["key"])

    def count_others(truth_value: int) -> Array:
        is_counted = members.values == truth_value
        index = build_neighbor_index(node.scope, members.records["point"][is_counted])
        is_own_counted = is_counted[own_rows] & (own_rows >= 0)
        return np.asarray(index.count_neighbors(queries.points)[queries.point_indices] - is_own_counted)

    true_counts = count_others(1)
    known_counts = true_counts + count_others(-1)
    return aggregate_truth_counts(node.function, true_counts, known_counts, known_counts + count_others(0))


def _iter_batch_bounds(row_counts: IntArray) -> Iterator[tuple[int, int]]:
    """Split the indices of `row_counts` into ranges of about `_MAX_BATCH_ROW_COUNT` rows."""
    batch_numbers = Segments(row_counts).starts // _MAX_BATCH_ROW_COUNT
    starts = np.flatnonzero(np.diff(batch_numbers, prepend=-1))
    return pairwise([*starts.tolist(), len(row_counts)])


def _aggregate_numbers(node: nodes.GroupAggregate, members: Members, queries: _Queries) -> Array:
    order = np.argsort(members.values, kind="stable")  # so that ascending indices give sorted segments
    member_count, sorted_values = len(order), members.values[order]
    ranks = np.append(np.argsort(order), -1)
    own_ranks = ranks[find_key_indices(queries.keys, members.records["key"])]
    index = build_neighbor_index(node.scope, members.records["point"][order])
    aggregates = np.empty(len(own_ranks))
    for start, stop in _iter_batch_bounds(index.count_neighbors(queries.points)):
        segments, neighbor_ranks = index.find_neighbors(queries.points[start:stop])
        batch = slice(*queries.point_indices.searchsorted([start, stop]))
        segment_ids = queries.point_indices[batch] - start
        row_keys = segments.get_segment_ids() * member_count + neighbor_ranks
        own_rows = row_keys.searchsorted(segment_ids * member_count + own_ranks[batch])
        own_rows[own_ranks[batch] < 0] = -1
        aggregator = LeaveOneOutAggregator(segments, sorted_values[neighbor_ranks], segment_ids, own_rows)
        aggregates[batch] = aggregator.compute_aggregate(node.function)
    return aggregates


@dataclass(frozen=True)
class _AggregateResult:
    """The values of one aggregate. Only those that differ from `default_value` are stored."""

    default_value: Array  # of a subject without other members
    keys: Array  # sorted
    values: Array
    named_members: Members  # those that an explanation names, sorted by `sort_points`


def _compute_result(
    node: nodes.GroupAggregate, members: Members, get_queries: Callable[[], _Queries]
) -> _AggregateResult:
    is_counting = node.function in _COUNTING_FUNCTIONS
    no_values = np.zeros(0, np.int8 if is_counting else float)
    empty_aggregate = compute_aggregate(
        node.function, Segments(np.zeros(1, int)), no_values, None, lambda: no_values
    )
    default_value = vectors.get_array(empty_aggregate).reshape(())
    if not len(members.values):
        return _AggregateResult(default_value, np.zeros(0, complex), no_values, members)
    queries = get_queries()
    values = (_aggregate_counts if is_counting else _aggregate_numbers)(node, members, queries)
    is_default = (values == default_value) | (np.isnan(values) & np.isnan(default_value))
    keys, values = queries.keys[~is_default], values[~is_default]
    key_order = np.argsort(keys)
    named_rows = np.flatnonzero(members.values > 0) if is_counting else np.arange(len(members.values))
    named_rows = named_rows[sort_points(members.records["point"][named_rows])]
    return _AggregateResult(default_value, keys[key_order], values[key_order], members.take_rows(named_rows))


def _find_member_ids(
    members: Members, radius: float, points: FloatArray, ids: pd.Series[str], index: int, max_count: int
) -> tuple[list[str], int]:
    """Return the ids of the `max_count` other `members` nearest to the subject at `index`, and their total.

    `points` and `ids` are those of the subjects. Members at the same distance are sorted by id.
    """
    point, member_points = points[index], members.records["point"]
    if np.isnan(point[0]):
        return [], 0
    rows = range(len(member_points))
    start, stop = (
        search(rows, (point[-1], bound), key=lambda row: (member_points[row, -1], member_points[row, 0]))
        for search, bound in ((bisect_left, point[0] - radius), (bisect_right, point[0] + radius))
    )
    candidates = pd.DataFrame(
        {
            "distance": np.linalg.norm(member_points[start:stop] - point, axis=1),
            "id": members.ids.array[start:stop],
        }
    )
    others = candidates[(candidates["distance"] <= radius) & (candidates["id"] != ids.iloc[index])]
    return others.sort_values(["distance", "id"])["id"].head(max_count).tolist(), len(others)


@dataclass(frozen=True)
class OthersAggregates:
    """The value of each aggregate over `scope`, for every subject that was requested."""

    scope: nodes.OthersScope
    results: Mapping[nodes.GroupAggregate, _AggregateResult]

    def bind_evaluator(self, evaluator: Evaluator, ids: pd.Series[str]) -> None:
        """Give `evaluator` the values and the member finders for its subjects, whose ids are `ids`."""
        points = _compute_subject_points(evaluator, self.scope)
        has_site, radius = ~np.isnan(points[:, 0]), compute_search_radius(self.scope)
        get_keys = cache(lambda: _build_records(points, ids)["key"])
        for node, result in self.results.items():
            values = result.default_value
            if len(result.keys):
                indices = find_key_indices(get_keys(), result.keys)
                values = np.where(indices >= 0, result.values[indices], values)
            evaluator.value_cache[node] = vectors.mask_values(values, has_site)
            if len(result.named_members.values):
                evaluator.member_finders[node] = partial(
                    _find_member_ids, result.named_members, radius, points, ids
                )


def merge_members(
    scope: nodes.OthersScope,
    subjects: Array,
    member_batches: Mapping[nodes.GroupAggregate, Sequence[Members]],
) -> OthersAggregates:
    """Compute each aggregate over `scope` for the records `subjects`, from all its `member_batches`."""

    @cache
    def get_queries() -> _Queries:
        points, point_indices = find_distinct_points(subjects["point"])
        order = np.argsort(point_indices)
        return _Queries(subjects["key"][order], points, point_indices[order])

    return OthersAggregates(
        scope,
        {
            node: _compute_result(node, _concat_members(batches), get_queries)
            for node, batches in member_batches.items()
        },
    )
