import datetime

import numpy as np
import pandas as pd
import pytest

import midas_es
from tests.support.monthly_bills import (
    MONTH_END_DATES,
    SUSPECT_ALL_RULE,
    make_inspections,
    make_monthly_bills,
)

DAILY_KWH_WITH_DROP = [10] * 24 + [4] * 12
METER_FAULT_RULE = 'rule fault when customer_id != "" then conclude possible_meter_fault'
DROP_ONSET_DATE = datetime.date(2025, 1, 1)


@pytest.fixture
def estimate_loss(kb):
    """Return a function that gives suspect A's loss estimate, after checking it against the results."""

    def get_estimate(*bills, rules="", **options):
        analysis = midas_es.analyze(pd.concat(bills), kb=kb(SUSPECT_ALL_RULE + rules), **options)
        estimate = analysis.explain("A").customer_detail.loss_estimate
        row = analysis.results.set_index("customer_id").loc["A"]
        assert row["unbilled_kwh"] == estimate.kwh if estimate else np.isnan(row["unbilled_kwh"])
        assert row["onset"].date() == estimate.onset if estimate and estimate.onset else pd.isna(row["onset"])
        assert not estimate or f"{estimate.kwh:,.0f} kWh" in str(estimate.calculation_text)
        return estimate

    return get_estimate


def test_estimate_measures_drop_against_own_history(estimate_loss):
    estimate = estimate_loss(make_monthly_bills("A", DAILY_KWH_WITH_DROP))
    assert (estimate.onset, estimate.kwh) == (DROP_ONSET_DATE, 6 * 365)
    assert "10 kWh a day, and 4 were billed. Over 365 billed days" in str(estimate.calculation_text)


def test_estimate_uses_seasonal_baseline(estimate_loss):
    seasonal_profile = [10] * 6 + [20] * 6
    assert estimate_loss(make_monthly_bills("A", seasonal_profile * 2 + [10] * 6 + [2] * 6)).kwh == 18 * 184


def test_estimate_starts_after_conclusive_inspection(estimate_loss):
    seasonal_profile = [10] * 6 + [20] * 6
    bills = make_monthly_bills("A", seasonal_profile * 2 + [1] * 6 + [0] * 6)
    estimate = estimate_loss(bills, inspections=make_inspections(("A", "2025-06-30", "fraud")))
    assert estimate.kwh == 20 * 184
    assert "before the visit of 2025-06-30" in str(estimate.calculation_text)
    assert (
        estimate_loss(bills, inspections=make_inspections(("A", "2025-06-30", "no_access"))).kwh
        == 9 * 181 + 20 * 184
    )


def test_estimate_is_exact_for_metered_unbilled_energy(estimate_loss):
    bills = make_monthly_bills(
        "A", DAILY_KWH_WITH_DROP, kwh_read=MONTH_END_DATES.day * ([10] * 24 + [12] * 12)
    )
    assert (estimate_loss(bills).onset, estimate_loss(bills).kwh) == (DROP_ONSET_DATE, 8 * 365)


def test_estimate_prefers_drop_to_single_underbilled_period(estimate_loss):
    bills = make_monthly_bills(
        "A", DAILY_KWH_WITH_DROP, kwh_read=MONTH_END_DATES.day * ([13, *DAILY_KWH_WITH_DROP[1:]])
    )
    assert estimate_loss(bills).kwh == 6 * 365


def test_estimate_ignores_reverted_meter_index(estimate_loss):
    bills = make_monthly_bills("A", [10] * 36)
    bills["index_end"] = bills["kwh"].cumsum()
    bills["index_start"] = bills["index_end"] - bills["kwh"]
    bills.loc[30, "index_end"] += 50_000
    assert estimate_loss(bills.assign(meter_id="M")) is None
    bills.loc[31:, ["index_start", "index_end"]] += 50_000
    assert estimate_loss(bills.assign(meter_id="M")).kwh == 50_000


def test_baseline_ignores_outlier_bill(estimate_loss):
    bills = make_monthly_bills("A", [10] * 8 + [9000] + [10] * 3 + [4] * 12)
    assert estimate_loss(bills).kwh <= 6 * 366


def test_estimate_counts_missing_bills_only_for_active_contract(estimate_loss):
    stopped, other = make_monthly_bills("A", [10] * 30), make_monthly_bills("B", [10] * 36)
    estimate = estimate_loss(
        stopped.assign(contract_end=pd.NaT), other.assign(contract_end=pd.Timestamp("2030"))
    )
    assert (estimate.onset, estimate.kwh) == (datetime.date(2025, 7, 1), 10 * 184)
    assert estimate_loss(stopped.assign(contract_end=pd.Timestamp("2025-06-30")), other) is None
    assert estimate_loss(stopped, other) is None


def test_estimate_uses_peers_without_onset(estimate_loss):
    peers = [make_monthly_bills(f"P{number}", [10] * 36) for number in range(40)]
    estimate = estimate_loss(make_monthly_bills("A", [1] * 36), *peers)
    assert estimate.onset is None
    assert estimate.kwh == pytest.approx(9 * 365, rel=0.1)
    assert estimate_loss(make_monthly_bills("A", [8] * 36), *peers) is None


def test_estimate_excludes_explained_drop(estimate_loss):
    assert (
        estimate_loss(
            make_monthly_bills("A", DAILY_KWH_WITH_DROP),
            rules="rule empty when kwh > 0 then conclude drop_explained",
        )
        is None
    )


def test_only_suspects_have_estimate(kb):
    bills = pd.concat(
        [make_monthly_bills("A", DAILY_KWH_WITH_DROP), make_monthly_bills("B", DAILY_KWH_WITH_DROP)]
    )
    analysis = midas_es.analyze(bills, kb=kb('rule b when customer_id = "B" then suspect'))
    assert analysis.results.set_index("customer_id")["unbilled_kwh"].dropna().to_dict() == {"B": 2190}
    assert "Energy at stake\n  About 2,190 kWh, since January 2025" in str(analysis.explain("B"))
    assert "at stake" not in str(analysis.explain("A"))


def test_spain_uses_six_hours_only_as_fallback(estimate_loss):
    assert (
        estimate_loss(make_monthly_bills("A", [10] * 36, contracted_kw=5), back_billing="spain").kwh
        == 5 * 2190
    )
    assert (
        estimate_loss(make_monthly_bills("A", DAILY_KWH_WITH_DROP, contracted_kw=5), back_billing="spain").kwh
        == 6 * 365
    )
    assert estimate_loss(make_monthly_bills("A", [10] * 36), back_billing="spain") is None


@pytest.mark.parametrize(("method", "days"), [("history", 549), ("spain", 306), ("brazil", 92)])
def test_method_limits_fault_period(estimate_loss, method, days):
    bills = make_monthly_bills("A", [10] * 18 + [0] * 18)
    assert estimate_loss(bills, rules=METER_FAULT_RULE, back_billing=method).kwh == 10 * days


def test_brazil_uses_three_highest_months(estimate_loss):
    seasonal_profile = [10] * 9 + [11, 12, 13]
    assert (
        estimate_loss(make_monthly_bills("A", seasonal_profile * 2 + [4] * 12), back_billing="brazil").kwh
        == 8 * 365
    )
    undated = estimate_loss(
        make_monthly_bills("A", [10] * 21 + [11, 12, 13] + [10] * 12), back_billing="brazil"
    )
    assert (undated.onset, undated.kwh) == (None, 2 * 184)


@pytest.mark.parametrize(("rates", "estimated"), [([25, 25, 25], True), ([10, 300, 10], False)])
def test_brazil_ignores_estimated_and_outlier_bills(estimate_loss, rates, estimated):
    bills = make_monthly_bills("A", [10] * 14 + rates + [10] * 7 + [4] * 12)
    bills["estimated"] = [False] * 14 + [estimated] * 3 + [False] * 19
    assert estimate_loss(bills, back_billing="brazil").kwh == 6 * 365


def test_unknown_method_error_lists_choices():
    with pytest.raises(midas_es.InputError, match="history, spain, brazil"):
        midas_es.analyze(make_monthly_bills("A", DAILY_KWH_WITH_DROP), back_billing="Spain ")
