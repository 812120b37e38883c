import numpy as np
import pandas as pd
import pytest

from midas_es.miners.attributes.peer_attributes import PeerAttributeSelection, select_peer_attributes


def make_customers(customer_count, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "activity": pd.Categorical(rng.choice(["home", "bar", "bakery", None], customer_count)),
            "contracted_kw": np.where(
                rng.random(customer_count) < 0.1, np.nan, rng.uniform(2, 30, customer_count)
            ),
            "zone": rng.choice(list("ABCDEFGH"), customer_count),
            "meter_id": [f"M{number}" for number in range(customer_count)],
            "since": pd.Timestamp("2000") + pd.to_timedelta(rng.integers(0, 5000, customer_count), "D"),
        }
    )
    return table, rng.lognormal(2, 0.3, customer_count)


def test_select_peer_attributes_selects_only_predictive_columns():
    table, consumption = make_customers(2000)
    consumption *= (
        np.where(table["activity"] == "bakery", 6, 1) * table["contracted_kw"].fillna(9).to_numpy() ** 0.6
    )
    consumption[:50] = np.nan
    selection = select_peer_attributes(table, consumption)
    assert selection.selected == ("activity", "contracted_kw")
    assert sum(selection.importance.values()) == pytest.approx(1)
    assert 0.8 < selection.r2 < 0.95


@pytest.mark.parametrize(("customer_count", "seed"), [(150, 0), (400, 1), (2000, 2)])
def test_select_peer_attributes_is_empty_without_predictive_columns(customer_count, seed):
    assert select_peer_attributes(*make_customers(customer_count, seed), seed) == PeerAttributeSelection()


def test_select_peer_attributes_is_empty_with_insufficient_data():
    table, consumption = make_customers(200)
    assert select_peer_attributes(table.head(20), consumption[:20]) == PeerAttributeSelection()
    assert select_peer_attributes(table[[]], consumption) == PeerAttributeSelection()
    assert select_peer_attributes(table, np.ones(200)) == PeerAttributeSelection()
