"""Facts do not depend on later records, on row order or on the partitioning."""

import pandas as pd
import pytest

from midas_es.pipeline import partition_store
from tests.support.detector_datasets import (
    TERMS_SOURCE,
    assign_as_of_dates,
    make_irregular_dataset,
    make_monthly_bills,
)

FACT_RULES = f"""{TERMS_SOURCE}
let recent = mean(daily_kwh, last 6 months)
let recent_read = mean(daily_kwh_read, last 6 months)
let usual_rank = mean(peer_rank)
let peers_use = mean(peer_daily_kwh, last 3 bills)
let street = median(recent among same transformer_id)
let statuses = distinct(meter_status among same activity)
let tampered = latest(notes where tamper)
let cleared = count(inspections where result = "clean", since drop_date)
"""
DROPPED_COLUMNS_BY_CASE = {
    "estimated": ["kwh_read"],
    "read energy": ["estimated"],
    "both": [],
    "neither": ["estimated", "kwh_read"],
}


def assert_facts_equal(left, right):
    right = right[left.columns]
    differing_columns = left.compare(right).columns.get_level_values(0).unique()
    assert not len(differing_columns), left.compare(right)[differing_columns[:4]].dropna(how="all").head()


def make_dataset_variant(case, seed, customer_count=40):
    dataset = make_irregular_dataset(seed, customer_count)
    return dataset | {"bills": dataset["bills"].drop(columns=DROPPED_COLUMNS_BY_CASE[case])}


def truncate_dataset(dataset, day):
    customers = dataset["customers"]
    return {
        "bills": dataset["bills"][dataset["bills"]["period_end"] < day],
        "inspections": dataset["inspections"][dataset["inspections"]["date"] < day],
        "customers": customers.assign(
            contract_end=customers["contract_end"].mask(customers["contract_end"] >= day)
        ),
    }


@pytest.mark.parametrize(("seed", "case"), list(enumerate(DROPPED_COLUMNS_BY_CASE)))
def test_facts_ignore_records_from_as_of_day(compute_facts, seed, case):
    dataset = make_dataset_variant(case, seed, 70)
    day = dataset["bills"]["period_end"].quantile(0.8, "lower")
    expected = compute_facts(**dataset, rules=FACT_RULES, as_of=day)
    assert expected[["usual_rank", "variability", "street", "tampered"]].notna().any().all()
    assert_facts_equal(expected, compute_facts(**truncate_dataset(dataset, day), rules=FACT_RULES, as_of=day))


def test_per_customer_as_of_day_equals_shared_as_of_day(compute_facts):
    dataset = make_irregular_dataset(5, 60)
    actual = compute_facts(**assign_as_of_dates(dataset, 5, 3), rules=FACT_RULES)
    for day, day_facts in actual.groupby("as_of"):
        assert_facts_equal(
            day_facts, compute_facts(**dataset, rules=FACT_RULES, as_of=day).loc[day_facts.index]
        )


def test_facts_ignore_later_correction_of_settled_estimate(compute_facts):
    bills = make_monthly_bills([10, 10, 2, 18, -3], estimated=[False, False, True, False, False])
    assert_facts_equal(
        compute_facts(bills, as_of="2021-05-15"), compute_facts(bills[:-1], as_of="2021-05-15")
    )


def test_read_facts_ignore_estimates_of_other_customers(compute_facts):
    corrected_bills, names = (
        make_monthly_bills([10, 10, 30, -10, 10, 10], estimated=False),
        ["max_kwh_read", "trend_read"],
    )
    all_bills = pd.concat([corrected_bills, make_monthly_bills([5, 5], "B", estimated=True)])
    assert_facts_equal(compute_facts(corrected_bills, names), compute_facts(all_bills, names).loc[["A"]])


def test_valid_readings_of_unread_customer_ignore_partitioning(compute_facts, monkeypatch):
    bills = pd.concat([make_monthly_bills([10] * 6, "A"), make_monthly_bills([10] * 6, "B", kwh_read=300)])
    expected = compute_facts(bills, ["valid_readings"])
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 1)
    assert_facts_equal(expected, compute_facts(bills, ["valid_readings"]))


def test_facts_ignore_row_order(compute_facts):
    dataset = assign_as_of_dates(make_irregular_dataset(6), 6)
    shuffled = {name: table.sample(frac=1, random_state=1) for name, table in dataset.items()}
    assert_facts_equal(
        compute_facts(**dataset, rules=FACT_RULES), compute_facts(**shuffled, rules=FACT_RULES)
    )


@pytest.mark.parametrize(("partition_size", "case"), [(25, "both"), (1, "estimated")])
def test_facts_ignore_partitioning(compute_facts, monkeypatch, partition_size, case):
    dataset = assign_as_of_dates(make_dataset_variant(case, 7, min(partition_size * 4, 60)), 7, 2)
    expected = compute_facts(**dataset, rules=FACT_RULES)
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", partition_size)
    assert_facts_equal(expected, compute_facts(**dataset, rules=FACT_RULES))


def test_sampled_customers_are_compared_with_whole_region(compute_facts):
    dataset = make_irregular_dataset(8, 60)
    sample = compute_facts(**dataset, rules=FACT_RULES, where='activity = "bar"')
    assert_facts_equal(sample, compute_facts(**dataset, rules=FACT_RULES).query("activity == 'bar'"))


def test_default_as_of_day_ignores_mistyped_year(compute_facts):
    bills = pd.concat(
        [make_monthly_bills([10] * 24, f"C{index}") for index in range(20)]
        + [make_monthly_bills([10], "C0", "2202-01")]
    )
    assert set(compute_facts(bills, ["as_of"])["as_of"]) == {pd.Timestamp("2023-01-01")}
