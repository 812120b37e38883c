"""The vectorized detectors against their reference implementations."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.support import reference_detectors
from tests.support.dataset_reader import read_dataset
from tests.support.detector_datasets import assign_as_of_dates, make_irregular_dataset


def assert_facts_close(actual, expected, tolerance=1e-6):
    expected = pd.DataFrame(expected, actual.index).astype(float)
    pd.testing.assert_frame_equal(
        actual[expected.columns].astype(float), expected, atol=tolerance, rtol=tolerance
    )


def align_parallel_meters(tables):
    """Give parallel meters equal energies and estimates, so that a day is known for both or for neither."""
    bills = tables["bills"]
    first_meter = bills.groupby(["customer_id", "period_end"]).transform("first")
    energies = {name: first_meter[name] for name in ("kwh", "kwh_peak", "kwh_read", "estimated")}
    return tables | {"bills": bills.assign(**energies)}


@pytest.mark.parametrize("seed", range(2))
def test_totals_levels_and_trends_match_reference(compute_facts, seed):
    tables = assign_as_of_dates(align_parallel_meters(make_irregular_dataset(seed)), seed)
    dataset = read_dataset(**tables)
    expected = [
        reference_detectors.compute_facts(
            reference_detectors.ReferenceCustomer(dataset, index, customer.as_of),
            None if pd.isna(customer.contracted_kw) else customer.contracted_kw,
        )
        for index, customer in enumerate(dataset.customers.itertuples())
    ]
    assert_facts_close(compute_facts(**tables), expected)


@pytest.mark.parametrize(("seed", "zone_cycle"), [(0, [None]), (1, [*"AAAAAABBBC", None])])
def test_variability_matches_reference_control_chart(compute_facts, seed, zone_cycle):
    tables, day = align_parallel_meters(make_irregular_dataset(seed, 70)), pd.Timestamp("2023-10-01")
    tables["customers"]["zone"] = zones = (zone_cycle * 70)[:70]
    dataset = read_dataset(**tables)
    customers = [
        reference_detectors.ReferenceCustomer(dataset, index, day) for index in dataset.customers.index
    ]
    chart = reference_detectors.compute_control_chart(customers, zones)
    names = ["variability", "variability_outlier"]
    expected = pd.DataFrame(chart, columns=names)
    assert expected["variability_outlier"].nunique() == 2
    assert_facts_close(compute_facts(**tables, names=names, as_of=day), expected.to_dict("list"))


def test_read_variants_equal_base_facts_of_read_energy(compute_facts):
    bills = align_parallel_meters(make_irregular_dataset(3, 12))["bills"].query("kwh >= 0")
    bills = bills.assign(kwh=bills["kwh"] + 5, kwh_read=bills["kwh"], estimated=False)
    base_names = [
        "kwh_total",
        "mean_daily_kwh",
        "max_kwh",
        "min_kwh",
        "kwh_std",
        "streak",
        "trend",
        "trend_slope",
        "trend_first_window",
        "trend_second_window",
        "trend_slope_first_window",
        "trend_slope_second_window",
        "season_match",
    ]
    base_names += ["seasonality", "step_drop", "drop_date", "variability", "variability_outlier"]
    read_facts = compute_facts(bills, [f"{name}_read" for name in base_names]).set_axis(base_names, axis=1)
    pd.testing.assert_frame_equal(read_facts, compute_facts(bills.assign(kwh=bills["kwh_read"]), base_names))


def test_peer_group_is_narrowest_with_twenty_readings(compute_facts):
    tables = make_irregular_dataset(4, 150)
    bills = tables["bills"].query("kwh > 0 and meter_id.str.endswith('a')").assign(estimated=False)
    rules = "".join(
        f"let last_{name} = latest({name}, last 1 bill)\n" for name in ("peer_daily_kwh", "peer_rank")
    )
    actual = compute_facts(
        bills,
        ["last_peer_daily_kwh", "last_peer_rank"],
        rules,
        customers=tables["customers"],
        as_of="2023-07-01",
    )
    visible_bills = bills.merge(tables["customers"]).query("period_end < '2023-07-01'")
    visible_bills["daily"] = visible_bills["kwh"] / (
        (visible_bills["period_end"] - visible_bills["period_start"]).dt.days + 1
    )
    visible_bills["month"] = visible_bills["period_end"].dt.to_period("M")
    fallback_flags = set()
    for last_bill in visible_bills.groupby("customer_id").tail(1).itertuples():
        month_bills = visible_bills[visible_bills["month"] == last_bill.month]
        group_bills = month_bills[month_bills["activity"] == last_bill.activity]
        peers = (group_bills if len(group_bills) >= 20 else month_bills)["daily"]
        fallback_flags.add(len(group_bills) < 20)
        median, rank = actual.loc[last_bill.customer_id]
        bin_ratio = 1.07  # the histograms' precision
        assert peers.quantile(0.5, "lower") / bin_ratio <= median <= peers.quantile(0.5, "higher") * bin_ratio
        assert (
            np.mean(peers < last_bill.daily / bin_ratio)
            <= rank
            <= np.mean(peers <= last_bill.daily * bin_ratio)
        )
    assert fallback_flags == {True, False}


@pytest.mark.parametrize("function", ["median", "mean", "count", "std"])
def test_group_aggregate_uses_as_of_day_of_each_subject(compute_facts, function):
    tables = assign_as_of_dates(make_irregular_dataset(5, 25), 5, 3)
    rules = f"let group_value = {function}(kwh_total among same transformer_id where valid_readings > 5)"
    undated_tables = tables | {"customers": tables["customers"].drop(columns="as_of")}
    compute_facts_on = cache(
        lambda day: compute_facts(
            **undated_tables, names=["kwh_total", "valid_readings", "transformer_id"], as_of=day
        )
    )
    expected = [
        compute_facts_on(customer.as_of)
        .query(f"transformer_id == '{customer.transformer_id}' and valid_readings > 5")["kwh_total"]
        .agg(function)
        if pd.notna(customer.transformer_id)
        else None
        for customer in tables["customers"].itertuples()
    ]
    assert_facts_close(compute_facts(**tables, names=["group_value"], rules=rules), {"group_value": expected})
