"""A drop has one rule, one baseline and one score."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from tests.support.monthly_customers import (
    analyze_customers,
    make_customer_bills,
    make_normal_customers,
    update_last_bills,
)

DROP_RULES = {
    "meter_at_rest",
    "lost_phase",
    "lasting_drop",
    "steady_decline",
    "settled_decline",
    "season_vanished",
    "unclear_drop",
    "recent_fall",
}
DROP_FACTS = ["step_drop", "drop_date", "use_before_drop", "use_after_drop"]


def concat_customers(customers):
    return pd.concat(customers, names=["customer_id"]).reset_index(0)


@pytest.fixture(scope="module")
def bills_with_drops():
    rng, customers = np.random.default_rng(0), {}
    for seed in range(400):
        month_count = rng.integers(9, 48)
        season = rng.choice(["home", "flat", "hotel"])
        bills = make_customer_bills(
            season, month_count, rng.uniform(0, 0.4), seed=seed, phases=rng.choice([1, 3])
        )
        edges = np.sort(rng.uniform(0, month_count, 3))
        scale = np.interp(np.arange(month_count), edges, [1, *rng.choice([0, 0.1, 0.3, 0.66, 0.8], 2)])
        customers[f"C{seed}"] = bills.assign(kwh=(bills["kwh"] * scale).round())
    return concat_customers(customers)


def test_step_drop_equals_relative_difference_of_its_levels(bills_with_drops):
    facts = midas_es.facts(bills_with_drops, DROP_FACTS)
    dated_facts = facts.dropna()
    assert len(dated_facts) > 200
    np.testing.assert_allclose(
        dated_facts["step_drop"],
        1 - dated_facts["use_after_drop"] / dated_facts["use_before_drop"],
        atol=1e-6,
    )
    assert facts["step_drop"].drop(dated_facts.index).max() < 0.2


def test_at_most_one_drop_rule_fires(bills_with_drops):
    rules = midas_es.analyze(bills_with_drops).results["rules"]
    assert {len(DROP_RULES.intersection(names.split())) for names in rules} == {0, 1}


def test_facts_chart_and_loss_estimate_share_baseline(bills_with_drops):
    analysis = midas_es.analyze(bills_with_drops)
    facts = midas_es.facts(bills_with_drops, DROP_FACTS).set_index("customer_id")
    details = [
        detail
        for detail in analysis.get_customer_details(
            analysis.suspects["customer_id"], evaluate_gates_vectorized
        )
        if detail.loss_estimate and detail.loss_estimate.onset
    ]
    assert len(details) > 100
    for detail in details:
        months = [month for month in detail.months if month.expected_kwh is not None]
        days = [pd.Timestamp(month.start).days_in_month for month in months]
        drop = facts.loc[detail.customer_id]
        assert np.average([month.expected_kwh for month in months], weights=days) == pytest.approx(
            drop["use_before_drop"]
        )
        assert detail.loss_estimate.kwh == pytest.approx(
            (drop["use_before_drop"] - drop["use_after_drop"]) * sum(days), abs=1
        )


@pytest.mark.parametrize("factors", [[50], [4], [0], [0.1], [0.1, 1.9], [1.9, 0.1]])
@pytest.mark.parametrize("month_count", [20, 36])
def test_misread_bill_changes_neither_baseline_nor_onset(factors, month_count):
    customers = make_normal_customers(100, month_count)
    for row in range(1, month_count - 3):
        for name, drop in ("steady", 0), ("dropped", 0.65):
            bills = make_customer_bills("flat", month_count, 0.04, drop=drop, drop_month_count=7, seed=row)
            bills.loc[row : row + len(factors) - 1, "kwh"] *= factors
            if abs(row - (month_count - 7.5)) > 2:  # beside the onset, a low bill is part of the drop
                customers[f"{name} {row}"] = bills
    facts = midas_es.facts(concat_customers(customers), DROP_FACTS).set_index("customer_id")
    drop_facts, verdicts = facts.filter(like="dropped", axis=0), analyze_customers(customers)["verdict"]
    assert facts["drop_date"].filter(like="steady").isna().all()
    assert set(drop_facts["drop_date"]) == {pd.Timestamp("2024-06-01")}
    np.testing.assert_allclose(drop_facts["use_before_drop"], 12, rtol=0.1)
    assert set(verdicts.filter(like="steady")) == {"clear"}
    assert set(verdicts.filter(like="dropped")) == {"suspect"}


@pytest.mark.parametrize("cycle_months", [1, 2, 4])
def test_zero_on_last_bill_gives_no_drop_date(cycle_months):
    bills = update_last_bills(make_customer_bills("flat", noise=0.02)[::cycle_months], 1, kwh=0).assign(
        customer_id="A"
    )
    bills["period_end"] += pd.Timedelta(days=9)
    assert midas_es.facts(bills, ["drop_date"])["drop_date"].isna().all()


def test_catch_up_bill_is_not_excluded_as_spike():
    bills = update_last_bills(make_customer_bills("flat", noise=0.03), 7, kwh=[31, 28, 33, 29, 32, 2030, 365])
    assert analyze_customers({"A": bills})["verdict"]["A"] == "clear"


def test_settled_decline_is_suspect():
    bills = make_customer_bills("flat", 24, 0.03)
    bills["kwh"] = (bills["kwh"] * np.interp(np.arange(24), [0, 11], [1, 0.6])).round()
    result = analyze_customers({"A": bills}).loc["A"]
    assert result["verdict"] == "suspect"
    assert "settled_decline" in result["rules"]
