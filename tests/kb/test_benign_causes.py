"""A benign cause clears only the symptoms that it explains, and only for a limited time."""

import numpy as np
import pytest

import midas_es
from tests.support.monthly_customers import (
    analyze_customers,
    get_date_months_ago,
    make_customer_bills,
    make_normal_customers,
    update_last_bills,
)

ACTIVITY_BY_PROFILE = {"home": "home", "hotel": "hotel", "shut hotel": "Hostal", "irrigation": "riego"}


@pytest.mark.parametrize("season", ACTIVITY_BY_PROFILE)
@pytest.mark.parametrize("has_activity", [True, False])
def test_lasting_drop_of_70_percent_is_never_cleared_as_seasonal(season, has_activity):
    rng = np.random.default_rng(1)
    columns = {"activity": ACTIVITY_BY_PROFILE[season]} if has_activity else {}

    def draw_customer_bills(**drop_options):
        months, noise, daily_kwh = rng.integers(24, 37), rng.uniform(0.03, 0.15), rng.uniform(10, 200)
        return make_customer_bills(
            season, months, noise, daily_kwh, seed=rng.integers(1e9), **drop_options, **columns
        )

    dropped_customers = {
        f"dropped {index}": draw_customer_bills(
            drop=rng.uniform(0.7, 0.9), drop_month_count=rng.integers(7, 13)
        )
        for index in range(40)
    }
    normal_customers = {f"normal {index}": draw_customer_bills() for index in range(200)}
    results = analyze_customers(dropped_customers | normal_customers)
    assert results["rules"][results["verdict"] != "suspect"].filter(like="dropped").to_dict() == {}
    assert results["rules"][results["verdict"] != "clear"].filter(like="normal").to_dict() == {}


VACANT_NOTE, BROKEN_SEAL_NOTE = "Premises empty, boarded up", "Seal broken"


@pytest.mark.parametrize(
    ("drop_month_count", "visits", "verdict"),
    [
        (8, [], "suspect"),
        (8, [(6, None, VACANT_NOTE)], "clear"),
        (8, [(6, None, "Not vacant")], "suspect"),
        (8, [(6, None, f"{VACANT_NOTE}. {BROKEN_SEAL_NOTE}.")], "suspect"),
        (8, [(7, None, BROKEN_SEAL_NOTE), (3, None, VACANT_NOTE)], "suspect"),
        (18, [(16, None, VACANT_NOTE)], "suspect"),  # expired
        (4, [(11, None, VACANT_NOTE)], "suspect"),  # from before the drop
        (8, [(4, "clean", None)], "clear"),
        (8, [(11, "clean", None)], "suspect"),
        (8, [(4, "no_access", None)], "suspect"),
        (8, [(6, "clean", None), (2, None, BROKEN_SEAL_NOTE)], "suspect"),
        (0, [(6, None, BROKEN_SEAL_NOTE)], "suspect"),
        (0, [(6, None, BROKEN_SEAL_NOTE), (2, "clean", None)], "clear"),
    ],
)
def test_notes_and_inspections_determine_verdict_of_drop(drop_month_count, visits, verdict):
    customers = {
        "A": make_customer_bills(drop=0.8, drop_month_count=drop_month_count)
    } | make_normal_customers(3)
    assert analyze_customers(customers, [("A", *visit) for visit in visits])["verdict"]["A"] == verdict


@pytest.mark.parametrize(
    ("holder_months_ago", "verdict"), [(15, "suspect"), (12, "clear"), (8, "clear"), (4, "suspect")]
)
def test_new_holder_clears_only_drop_near_holder_change(holder_months_ago, verdict):
    bills = make_customer_bills(
        drop=0.7, drop_month_count=9, holder_since=get_date_months_ago(holder_months_ago)
    )
    assert analyze_customers({"A": bills})["verdict"]["A"] == verdict


def test_new_holder_is_suspect_after_later_drop():
    bills = make_customer_bills(
        "flat",
        noise=0.05,
        daily_kwh=40,
        drop=0.7,
        drop_month_count=22,
        holder_since=get_date_months_ago(22, 1),
    )
    bills.loc[30:, "kwh"] *= 0.3
    result = analyze_customers({"A": bills}).loc["A"]
    assert (result["verdict"], result["onset"]) == ("suspect", get_date_months_ago(6, 1))
    assert result["unbilled_kwh"] == pytest.approx(12 * 0.7 * 184, rel=0.1)


@pytest.mark.parametrize(
    ("drop", "columns", "note", "verdict"),
    [
        (0.7, {"solar": True}, None, "clear"),
        (0.95, {"solar": True}, None, "suspect"),
        (0.95, {"solar": True, "net_metering": True}, None, "clear"),
        (0.7, {"solar": np.arange(36) >= 27}, None, "clear"),
        (0.7, {"solar": np.arange(36) >= 34}, None, "suspect"),  # installed long after the drop
        (0.7, {}, "tiene placas solares", "clear"),
        (0.95, {}, "tiene placas solares", "suspect"),
    ],
)
def test_solar_panels_clear_drop_within_bounds(drop, columns, note, verdict):
    visits = [("A", 3, None, note)] if note else []
    assert (
        analyze_customers({"A": make_customer_bills(drop=drop, drop_month_count=10, **columns)}, visits)[
            "verdict"
        ]["A"]
        == verdict
    )


CLAIMED_VACANT_NOTE = "el titular dice que la casa está vacía"


@pytest.mark.parametrize(
    ("drop", "visits", "verdict"),
    [
        (0.8, [(3, None, CLAIMED_VACANT_NOTE)], "undecided"),
        (1, [(3, None, "cliente afirma que viaja muito, casa de veraneio")], "undecided"),
        (0, [(3, None, CLAIMED_VACANT_NOTE)], "clear"),
        (0.8, [(16, None, CLAIMED_VACANT_NOTE)], "suspect"),
        (0.8, [(3, None, CLAIMED_VACANT_NOTE), (2, None, BROKEN_SEAL_NOTE)], "suspect"),
        (0.8, [(3, None, CLAIMED_VACANT_NOTE), (2, None, VACANT_NOTE)], "clear"),
        (0.8, [(3, None, CLAIMED_VACANT_NOTE), (2, "clean", None)], "clear"),
    ],
)
def test_unverified_claim_leaves_drop_undecided(drop, visits, verdict):
    result = analyze_customers(
        {"A": make_customer_bills(drop=drop, drop_month_count=8)}, [("A", *visit) for visit in visits]
    ).loc["A"]
    assert result["verdict"] == verdict
    assert ("Verify that claim" in result["reason"]) == (verdict == "undecided")


def test_activity_codes_give_same_verdicts_as_names():
    farm_activities = [
        "riego",
        "Rural",
        "Agropecuária",
        "cultivo de cereales",
        "0113",
        "01.26",
        "0111-3/01",
        "113",
        "A01",
    ]
    farm_activities += ["Agricultura y servicios relacionados", "Granja de Barros"]
    other_activities = ["bakery", "Residencial rural", "4711-3/01", "1071", "01", "Industria agroalimentaria"]
    wet_year = make_customer_bills("irrigation", drop=0.55, drop_month_count=12)
    verdicts = analyze_customers(
        {activity: wet_year.assign(activity=activity) for activity in farm_activities + other_activities}
    )["verdict"]
    assert verdicts.to_dict() == dict.fromkeys(farm_activities, "clear") | dict.fromkeys(
        other_activities, "suspect"
    )


@pytest.mark.parametrize(
    ("code", "fact"), [("5510", "seasonal_trade"), ("8513-9/00", "seasonal_trade"), ("61.20", "fixed_load")]
)
def test_activity_code_sets_customer_category(code, fact):
    assert midas_es.facts(make_customer_bills(activity=code, customer_id="A"), [fact])[fact].tolist() == [
        True
    ]


@pytest.mark.parametrize(
    ("visit_months_ago", "recovered_count", "verdict"),
    [(3, 0, "clear"), (8, 0, "suspect"), (14, 0, "suspect"), (8, 7, "clear")],
)
@pytest.mark.parametrize("result", ["fraud", "fault"])
def test_confirmed_loss_is_suspect_again_without_recovery(visit_months_ago, recovered_count, verdict, result):
    bills = make_customer_bills(drop=0.6, drop_month_count=27)
    bills.loc[36 - recovered_count :, "kwh"] /= 0.4
    assert analyze_customers({"A": bills}, [("A", visit_months_ago, result, None)])["verdict"]["A"] == verdict


@pytest.mark.parametrize(
    ("new_meter_kwh", "verdict"), [(0, "undecided"), (make_customer_bills()["kwh"][-7:], "clear")]
)
def test_zero_on_replacement_meter_is_not_a_fault(new_meter_kwh, verdict):
    stopped = make_customer_bills(drop=1, drop_month_count=14, meter_id="old")
    results = analyze_customers(
        {"A": update_last_bills(stopped, 7, meter_id="new", kwh=new_meter_kwh), "B": stopped}
    )
    assert results["verdict"].to_dict() == {"A": verdict, "B": "suspect"}


def test_customer_unbilled_for_over_a_year_is_undecided():
    assert (
        analyze_customers({"A": make_customer_bills()[:-15]} | make_normal_customers(3))["verdict"]["A"]
        == "undecided"
    )


@pytest.mark.parametrize(
    "bills",
    [
        make_customer_bills(drop=0.7, drop_month_count=16, solar=True),
        make_customer_bills(drop=0.9, drop_month_count=16, net_metering=True),
        make_customer_bills(drop=0.7, drop_month_count=16, holder_since=get_date_months_ago(16)),
        make_customer_bills(months=60, drop=0.7, drop_month_count=38),
    ],
)
def test_earlier_benign_cause_does_not_clear_confirmed_loss(bills):
    assert analyze_customers({"A": bills}, [("A", 10, "fraud", None)])["verdict"]["A"] == "suspect"
