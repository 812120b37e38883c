"""Finds the members of an `among others` scope: by binary search for a group, in a KD-tree for a distance.

A point is a row of four numbers: a site and then a day. The site of a group is its hash and two zeros, and
that of a location is its Earth-centered position in meters. Points of different days are never neighbors.
"""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Protocol

import numpy as np
lazy from scipy.spatial import KDTree

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments, mark_run_starts
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.group_aggregates import encode_partition_independent_values
from midas_es.engine.evaluation.values import StringVector, Vector
from midas_es.engine.language import nodes

POINT_SIZE = 4
_EARTH_RADIUS_METERS = 6_371_000
_DISTANCE_TOLERANCE_METERS = 1e-6  # so that rounding cannot exclude a member at exactly the distance
_BLANK_TEXT_PATTERN = re.compile(r"[\W_]*")


def _encode_groups(column: Vector, size: int) -> FloatArray:
    """Return a number for each of `size` values of `column`, or NaN without a letter or a digit."""
    is_valid = vectors.is_present(column)
    if isinstance(column, StringVector):
        blank_texts = filter(_BLANK_TEXT_PATTERN.fullmatch, column.codes_by_normalized_text)
        is_valid = is_valid & ~np.isin(
            column.codes, [column.codes_by_normalized_text[text] for text in blank_texts]
        )
    return np.where(is_valid, encode_partition_independent_values(column, size), np.nan)


def _compute_positions(latitude: Array, longitude: Array) -> list[Array]:
    """Return the three Cartesian coordinates, or NaN if out of range or at 0, 0, which means unknown."""
    is_valid = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180) & ((latitude != 0) | (longitude != 0))
    latitude_radians = np.radians(np.where(is_valid, latitude, np.nan))
    longitude_radians = np.radians(np.where(is_valid, longitude, np.nan))
    axial_distance = _EARTH_RADIUS_METERS * np.cos(latitude_radians)
    return [
        axial_distance * np.cos(longitude_radians),
        axial_distance * np.sin(longitude_radians),
        _EARTH_RADIUS_METERS * np.sin(latitude_radians),
    ]


def compute_points(scope: nodes.GroupScope, columns: Sequence[Vector], days: Array) -> FloatArray:
    """Return a point for each of `days`, from the values of the `columns` of `scope`.

    The first number of a point is NaN if it has no valid site.
    """
    points = np.zeros((len(days), POINT_SIZE))
    if isinstance(scope, nodes.OthersWithin):
        for axis, coordinates in enumerate(_compute_positions(*map(vectors.get_array, columns))):
            points[:, axis] = coordinates
    else:
        points[:, 0] = _encode_groups(columns[0], len(days))
    points[:, -1] = days
    return points


def compute_search_radius(scope: nodes.GroupScope) -> float:
    """Return the greatest straight-line distance between the sites of two neighbors in `scope`."""
    if not isinstance(scope, nodes.OthersWithin):
        return 0
    diameter = 2 * _EARTH_RADIUS_METERS
    return float(diameter * np.sin(scope.distance.value / diameter)) + _DISTANCE_TOLERANCE_METERS


def sort_points(points: FloatArray) -> IntArray:
    """Return the indices that sort `points` by day, and then by site."""
    return np.lexsort(points.T[[2, 1, 0, 3]])


def find_distinct_points(points: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the distinct `points`, and the index among them of each of `points`."""
    order = sort_points(points)
    is_first = mark_run_starts(*points[order].T)
    inverse = np.empty(len(points), int)
    inverse[order] = np.cumsum(is_first) - 1
    return points[order[is_first]], inverse


class NeighborIndex(Protocol):
    """An index of points."""

    def count_neighbors(self, queries: FloatArray) -> IntArray:
        """Return the number of indexed points that are neighbors of each of `queries`."""

    def find_neighbors(self, queries: FloatArray) -> tuple[Segments, IntArray]:
        """Return a segment for each of `queries`, and its neighbors' indices in ascending order."""


class _GroupIndex:
    """An index in which only equal points are neighbors."""

    def __init__(self, points: FloatArray) -> None:
        keys = self._build_keys(points)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    @staticmethod
    def _build_keys(points: FloatArray) -> Array:
        return np.asarray(points[:, 0] + 1j * points[:, -1])

    def count_neighbors(self, queries: FloatArray) -> IntArray:
        keys = self._build_keys(queries)
        counts: IntArray = self._keys.searchsorted(keys, "right") - self._keys.searchsorted(keys)
        return counts

    def find_neighbors(self, queries: FloatArray) -> tuple[Segments, IntArray]:
        segments = Segments(self.count_neighbors(queries))
        starts = self._keys.searchsorted(self._build_keys(queries))
        return segments, self._order[segments.build_row_indices(starts)]


class _SpatialIndex:
    """One KD-tree for all days: the day axis is scaled so that a day is longer than `radius`."""

    def __init__(self, points: FloatArray, radius: float) -> None:
        self._radius = radius
        self._scale = np.array([1, 1, 1, 2 * radius + 1])
        self._tree = KDTree(points * self._scale)

    def count_neighbors(self, queries: FloatArray) -> IntArray:
        return np.asarray(
            self._tree.query_ball_point(queries * self._scale, self._radius, return_length=True)
        )

    def find_neighbors(self, queries: FloatArray) -> tuple[Segments, IntArray]:
        index_lists = self._tree.query_ball_point(queries * self._scale, self._radius, return_sorted=True)
        segments = Segments(np.fromiter(map(len, index_lists), int, len(queries)))
        return segments, np.fromiter(chain.from_iterable(index_lists), int, segments.row_count)


def build_neighbor_index(scope: nodes.GroupScope, points: FloatArray) -> NeighborIndex:
    """Index the valid `points` for `scope`. Without points, SciPy is not imported."""
    if isinstance(scope, nodes.OthersWithin) and len(points):
        return _SpatialIndex(points, compute_search_radius(scope))
    return _GroupIndex(points)
