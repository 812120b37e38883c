import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midas_es.campaigns.routing import assign_routes, compute_route_length_km


def make_visit_candidates(coordinates, zones=None):
    frame = pd.DataFrame(coordinates, columns=["latitude", "longitude"], dtype=float)
    zones = pd.Series(zones, frame.index, "str")
    return frame.assign(customer_id=frame.index.astype("str"), zone=zones, transformer_id="T")


COORDINATE_STRATEGY = st.sampled_from([(np.nan, np.nan), (0, 0), (4e6, 5e5), (40, -3)]) | st.tuples(
    st.floats(-90, 90), st.floats(-180, 180)
)


@given(
    st.lists(st.tuples(COORDINATE_STRATEGY, st.sampled_from([None, "a", "b", "c"])), max_size=25),
    st.integers(1, 7),
)
def test_assign_routes_visits_each_customer_once_with_balanced_crews(rows, crew_count):
    candidates = make_visit_candidates([location for location, _ in rows], [zone for _, zone in rows])
    visits = assign_routes(candidates, crew_count)
    assert sorted(visits["customer_id"]) == sorted(candidates["customer_id"])
    routes = [stops.tolist() for _, stops in visits.groupby("crew")["stop"]]
    pd.testing.assert_frame_equal(assign_routes(candidates[::-1], crew_count), visits)
    assert len(routes) == min(crew_count, len(rows))
    assert all(stops == list(range(1, len(stops) + 1)) for stops in routes)
    assert {len(stops) for stops in routes} <= {len(rows) // crew_count, len(rows) // crew_count + 1}


@pytest.mark.parametrize("longitude", [-3, 179.9])
def test_assign_routes_keeps_each_crew_in_one_town(longitude):
    towns = np.array(
        [
            (40, longitude),
            (40.3, longitude),
            (40, longitude + 0.3),
            (40.3, longitude + 0.4),
            (40.15, longitude + 0.9),
        ]
    )
    town_index = np.arange(60) % 5
    coordinates = towns[town_index] + np.random.default_rng(0).normal(0, 0.005, (60, 2))
    coordinates[:, 1] = (coordinates[:, 1] + 180) % 360 - 180
    visits = assign_routes(make_visit_candidates(coordinates).assign(town_index=town_index), 5)
    assert visits.groupby("crew")["town_index"].nunique().tolist() == [1] * 5


def test_assign_routes_is_nearly_optimal_on_grid():
    grid = [(1 + row / 111.2, 1 + column / 111.2) for row in range(7) for column in range(7)]
    shuffled = np.random.default_rng(0).permutation(grid)
    assert 47.9 < compute_route_length_km(assign_routes(make_visit_candidates(shuffled), 1)) < 48 * 1.1


def test_assign_routes_keeps_zones_whole_without_coordinates():
    visits = assign_routes(make_visit_candidates([(np.nan, np.nan)] * 10, list("abcdabcbcb")), 2)
    assert visits.groupby("zone")["crew"].nunique().max() == 1


def test_assign_routes_puts_unlocated_visit_with_its_zone():
    coordinates = [(40, 1), (41, 1), (0, 0), (np.nan, np.nan), (40, 1.01), (41, 1.01)]
    assert assign_routes(make_visit_candidates(coordinates, list("abbaab")), 2).groupby("crew")[
        "zone"
    ].nunique().tolist() == [1, 1]
