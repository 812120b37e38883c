"""Assigns visits to crews and orders each crew's stops, by straight-line distance."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray, IntArray

_EARTH_RADIUS_KM = 6371
_MAX_STOPS_PER_SEGMENT = 500  # a longer route is split first, because 2-opt takes quadratic time
_MAX_TWO_OPT_ITERATIONS = 30
_MIN_TWO_OPT_GAIN_KM = 1e-9
_TWO_MEANS_START_COUNT = 8
_TWO_MEANS_ITERATIONS = 5


def has_valid_coordinates(visits: pd.DataFrame) -> pd.Series[bool]:
    """Mark the `visits` whose coordinates are in range. Exports write 0, 0 for an unknown location."""
    latitude, longitude = visits["latitude"].abs(), visits["longitude"].abs()
    return (latitude <= 90) & (longitude <= 180) & (latitude + longitude > 0)


def compute_cartesian_positions(visits: pd.DataFrame) -> FloatArray:
    """Return Earth-centred positions of `visits` in km, or NaN. They are continuous at the antimeridian."""
    latitude, longitude = (
        np.radians(visits[name].where(has_valid_coordinates(visits))) for name in ("latitude", "longitude")
    )
    axes = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    return np.asarray(_EARTH_RADIUS_KM * np.column_stack(axes))


def _compute_distances(points: FloatArray, other_points: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.norm(points - other_points, axis=-1))


def compute_route_length_km(visits: pd.DataFrame) -> float:
    """Return the length of the path through those of `visits` that have valid coordinates."""
    points = compute_cartesian_positions(visits[has_valid_coordinates(visits)])
    return float(_compute_distances(points[1:], points[:-1]).sum())


def _split_points(points: FloatArray, size: int) -> tuple[IntArray, IntArray]:
    """Split `points` by two-means, with `size` points in the first cluster; the best start is kept."""
    centred = points - points.mean(0)
    major_axis, minor_axis = np.linalg.eigh(centred.T @ centred).eigenvectors.T[[2, 1]]

    def refine_order(angle: float) -> IntArray:
        direction = np.cos(angle) * major_axis + np.sin(angle) * minor_axis
        for _ in range(_TWO_MEANS_ITERATIONS):
            order = np.argsort(centred @ direction, kind="stable")
            direction = -centred[order[:size]].sum(0)
        return order

    start_angles = np.linspace(0, 2 * np.pi, _TWO_MEANS_START_COUNT, endpoint=False)
    best_order = max(
        map(refine_order, start_angles),
        key=lambda order: np.linalg.norm(centred[order[:size]].sum(0)).round(6),
    )
    return best_order[:size], best_order[size:]


def _cluster_points(points: FloatArray, sizes: IntArray) -> list[IntArray]:
    """Return the indices of `points` in clusters of `sizes`, by recursive bisection."""
    if len(sizes) == 1 or not len(points):
        return [np.arange(len(points))] * len(sizes)
    halves = np.array_split(sizes, 2)
    sides = zip(_split_points(points, int(halves[0].sum())), halves, strict=True)
    return [side[group] for side, side_sizes in sides for group in _cluster_points(points[side], side_sizes)]


def _order_stops(points: FloatArray) -> IntArray:
    """Return a short open path through `points`: nearest neighbour, improved by 2-opt."""
    stop_count = len(points)
    if stop_count > _MAX_STOPS_PER_SEGMENT:
        return np.concatenate(
            [half[_order_stops(points[half])] for half in _split_points(points, stop_count // 2)]
        )
    if stop_count < 3:
        return np.arange(stop_count)
    # A depot at zero distance from every stop leaves both ends of the path free.
    distances = np.pad(_compute_distances(points[:, None], points), (0, 1))
    greedy_path, is_unvisited = [int(distances.sum(0).argmax())], np.ones(stop_count, bool)
    for _ in range(stop_count - 1):
        is_unvisited[greedy_path[-1]] = False
        greedy_path.append(
            int(np.where(is_unvisited, distances[greedy_path[-1], :stop_count], np.inf).argmin())
        )
    path = np.array([stop_count, *greedy_path, stop_count])
    for _ in range(_MAX_TWO_OPT_ITERATIONS):
        previous_path = path.copy()
        for start in range(1, stop_count):
            # Reversing the segment from b to c replaces the edges a-b and c-d with a-c and b-d.
            a, b, c, d = path[start - 1], path[start], path[start:-1], path[start + 1 :]
            gains = distances[a, b] + distances[c, d] - distances[a, c] - distances[b, d]
            if gains.max() > _MIN_TWO_OPT_GAIN_KM:
                segment = slice(start, start + gains.argmax() + 1)
                path[segment] = path[segment][::-1]
        if (path == previous_path).all():
            break
    return path[1:-1]


def _assign_crews_by_zone(visits: pd.DataFrame, capacities: IntArray) -> list[list[int]]:
    """Assign zones, largest first, to the crew with most capacity. A zone is split only to fill a crew."""
    crews: list[list[int]] = [[] for _ in capacities]
    capacities, sorted_visits = (
        capacities.copy(),
        visits.sort_values(["zone", "transformer_id", "customer_id"]),
    )
    zones = [zone.index.tolist() for _, zone in sorted_visits.groupby("zone", dropna=False)]
    for zone in sorted(zones, key=len, reverse=True):
        while zone:
            crew = capacities.argmax()
            assigned_indices, zone = zone[: capacities[crew]], zone[capacities[crew] :]
            crews[crew] += assigned_indices
            capacities[crew] -= len(assigned_indices)
    return crews


def _compute_balanced_sizes(stop_count: int, crew_count: int) -> IntArray:
    return np.asarray(stop_count // crew_count + (np.arange(crew_count) < stop_count % crew_count))


def assign_routes(visits: pd.DataFrame, crew_count: int) -> pd.DataFrame:
    """Return `visits` with, and sorted by, `crew` and `stop`. Route sizes differ by at most one stop."""
    # Ties follow the row order, which must not reveal a visit's priority or that it is a random one.
    visits = visits.sort_values("customer_id", ignore_index=True)
    crew_count = max(min(crew_count, len(visits)), 1)
    points = compute_cartesian_positions(visits)
    zone_centroids = pd.DataFrame(points).groupby(visits["zone"]).mean()  # for visits without coordinates
    points = np.where(np.isnan(points), zone_centroids.reindex(visits["zone"]), points)
    located_indices = np.flatnonzero(np.isfinite(points[:, 0]))
    sizes, located_sizes = (
        _compute_balanced_sizes(len(visits), crew_count),
        _compute_balanced_sizes(len(located_indices), crew_count),
    )
    groups = [located_indices[group] for group in _cluster_points(points[located_indices], located_sizes)]
    unlocated_groups = _assign_crews_by_zone(visits[np.isnan(points[:, 0])], sizes - located_sizes)
    routes = [
        [*group[_order_stops(points[group])], *unlocated_group]
        for group, unlocated_group in zip(groups, unlocated_groups, strict=True)
    ]
    routed = visits.take([visit_index for route in routes for visit_index in route]).reset_index(drop=True)
    routed["crew"] = np.repeat(np.arange(1, crew_count + 1), sizes)
    return routed.assign(stop=routed.groupby("crew").cumcount() + 1)
