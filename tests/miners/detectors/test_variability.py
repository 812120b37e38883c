"""The removal of each zone's season from `variability`."""

import numpy as np
import pandas as pd
import pytest

from midas_es.pipeline import partition_store
from tests.support.detector_datasets import make_monthly_bills
from tests.support.partitioning import force_small_partitions

VARIABILITY_FACTS = ["variability", "variability_outlier"]
SEASONAL_FACTORS = 1 + 0.7 * np.sin(np.arange(30) * np.pi / 6)


def make_zone_bills(zone, customer_count, season, seed):
    """Return the bills of customers of 2 to 200 kWh a day who follow `season` with 5% noise."""
    rng = np.random.default_rng(seed)
    return pd.concat(
        make_monthly_bills(level * season * rng.normal(1, 0.05, 30), f"{zone}{index:03}", zone=zone)
        for index, level in enumerate(np.geomspace(2, 200, customer_count))
    )


@pytest.fixture(scope="module")
def bills():
    return pd.concat(
        [make_zone_bills("inland", 150, 1, 0), make_zone_bills("coast", 30, SEASONAL_FACTORS, 1)]
    )


def test_variability_removes_zone_season_for_every_size(compute_facts, bills):
    without_season = pd.concat([bills.query("zone == 'inland'"), make_zone_bills("coast", 30, 1, 1)])
    actual, expected = (
        compute_facts(region_bills, VARIABILITY_FACTS)["variability"]
        for region_bills in (bills, without_season)
    )
    assert (actual - expected).abs().max() < 0.5
    assert (
        compute_facts(bills.drop(columns="zone"), VARIABILITY_FACTS)["variability"].filter(like="coast").min()
        > 0.95
    )


def test_variability_compares_short_history_with_same_months(compute_facts, bills):
    recent = make_monthly_bills(20 * SEASONAL_FACTORS[-7:], "recent", "2022-12", zone="Coast")
    assert compute_facts(pd.concat([bills, recent]), VARIABILITY_FACTS).loc["recent", "variability"] < 0


def test_large_erratic_customer_is_outlier_and_leaves_zone_profile_unchanged(compute_facts, bills):
    erratic = make_monthly_bills([9000, 10, 10] * 10, "erratic", zone="coast")
    actual = compute_facts(pd.concat([bills, erratic]), VARIABILITY_FACTS)
    assert actual.loc["erratic", "variability_outlier"]
    assert actual["variability"].filter(like="coast").max() < 0.95


def test_variability_of_small_zone_uses_bin_profile(compute_facts):
    region_bills = pd.concat(
        [make_zone_bills("inland", 60, 1, 0), make_zone_bills("village", 9, SEASONAL_FACTORS, 1)]
    )
    unzoned_bills = region_bills.assign(zone=region_bills["zone"].where(region_bills["zone"] == "inland"))
    pd.testing.assert_frame_equal(
        compute_facts(region_bills, VARIABILITY_FACTS), compute_facts(unzoned_bills, VARIABILITY_FACTS)
    )


def test_variability_ignores_later_zone_change(compute_facts, bills):
    is_later = bills["period_end"] >= "2023-01-01"
    rezoned = bills.assign(zone=bills["zone"].mask(is_later, "merged"))
    expected = compute_facts(bills[~is_later], VARIABILITY_FACTS)
    pd.testing.assert_frame_equal(compute_facts(rezoned, VARIABILITY_FACTS, as_of="2023-01-01"), expected)


@pytest.mark.parametrize("on_disk", [False, True])
def test_variability_ignores_row_order_and_partitioning(compute_facts, bills, monkeypatch, on_disk):
    expected = compute_facts(bills, VARIABILITY_FACTS)
    force_small_partitions(monkeypatch, on_disk)
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 25)
    actual = compute_facts(bills.sample(frac=1, random_state=0), VARIABILITY_FACTS)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
