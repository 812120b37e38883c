"""Verdicts of hand-built customers with a known loss or a benign cause."""

import numpy as np
import pytest

from tests.support.monthly_customers import (
    add_meter_indexes,
    analyze_customers,
    get_date_months_ago,
    make_customer_bills,
    make_normal_customers,
    update_last_bills,
)


def make_loss_cases(**bill_options):
    """Return the bills and the expected kind of each loss, by customer id."""
    base_bills, months = make_customer_bills(**bill_options), bill_options["months"]
    dip_factors = np.r_[np.ones(months - 12), [0.15] * 6, [1] * 6]
    return {
        "bypass": (make_customer_bills(drop=0.7, drop_month_count=6, **bill_options), "tampering"),
        "halved": (make_customer_bills(drop=0.5, drop_month_count=12, **bill_options), "tampering"),
        "decline": (
            base_bills.assign(kwh=(base_bills["kwh"] * np.linspace(1, 0.2, months)).round()),
            "tampering",
        ),
        "dip": (base_bills.assign(kwh=(base_bills["kwh"] * dip_factors).round()), "tampering"),
        "parked": (update_last_bills(base_bills, 5, kwh=30), "tampering"),
        "stuck": (make_customer_bills(drop=1, drop_month_count=4, **bill_options), "meter_fault"),
        "hotel bypass": (
            make_customer_bills("hotel", drop=0.7, drop_month_count=12, **bill_options),
            "tampering",
        ),
        "hotel stuck": (
            make_customer_bills("hotel", drop=1, drop_month_count=8, **bill_options),
            "meter_fault",
        ),
    }


@pytest.mark.parametrize("months", [24, 36])
@pytest.mark.parametrize(("noise", "normal_count"), [(0.05, 5), (0.15, 60), (0.25, 1000)])
def test_losses_are_detected_from_required_columns(months, noise, normal_count):
    bill_options = {"months": months, "noise": noise}
    loss_cases = make_loss_cases(**bill_options)
    seasonal = {
        season: make_customer_bills(season, **bill_options)
        for season in ("hotel", "shut hotel", "irrigation")
    }
    customers = {name: bills for name, (bills, _) in loss_cases.items()} | seasonal
    results = analyze_customers(customers | make_normal_customers(normal_count, **bill_options))
    assert results["kind"][list(loss_cases)].to_dict() == {
        name: kind for name, (_, kind) in loss_cases.items()
    }
    assert set(results["verdict"][list(seasonal)]) == {"clear"}
    assert (results["verdict"].filter(like="ordinary") != "clear").mean() < 0.01


def make_benign_cases(**bill_options):
    base_bills, dropped_bills = (
        make_customer_bills(**bill_options),
        make_customer_bills(drop=0.6, drop_month_count=8, **bill_options),
    )
    rollover = add_meter_indexes(base_bills, 100_000 - base_bills["kwh"][:-5].sum() - 50)
    rollover[["index_start", "index_end"]] %= 100_000
    new_meter = add_meter_indexes(base_bills)
    new_meter.loc[base_bills.index[-6:], ["index_start", "index_end"]] -= new_meter["index_start"].iloc[-6]
    corrected, actual_kwh = base_bills.assign(estimated=False), base_bills["kwh"][-3:].sum()
    corrected = update_last_bills(
        corrected, 3, kwh=[700, 700, actual_kwh - 1400], estimated=[True, True, False]
    )
    return {
        "rollover": rollover,
        "new meter": update_last_bills(new_meter, 6, meter_id="B"),
        "corrected estimates": add_meter_indexes(corrected),
        "vacancy": make_customer_bills(drop=1, drop_month_count=6, **bill_options),
        "second home": dropped_bills,
        "clean visit": dropped_bills,
        "new holder": dropped_bills.assign(holder_since=get_date_months_ago(8, 1)),
        "new contract": dropped_bills.assign(contract_start=get_date_months_ago(8, 1)),
        "solar": dropped_bills.assign(solar=True),
        "ended": make_customer_bills(
            drop=1, drop_month_count=6, contract_end=get_date_months_ago(6, 1), **bill_options
        ),
        "lowered": update_last_bills(dropped_bills.assign(contracted_kw=9.2), 8, contracted_kw=4.6),
        "shut last winter too": make_customer_bills("shut hotel", 18),
        "antenna": make_customer_bills("flat", bill_options["months"], 0.002, activity="Antena de telefonía"),
        **{
            activity: make_customer_bills("shut hotel", activity=activity, **bill_options)
            for activity in ("HOTEL", "Hostal rural", "pousada", "seasonal_hotel")
        },
        **{
            activity: make_customer_bills(
                "irrigation", drop=0.5, drop_month_count=12, activity=activity, **bill_options
            )
            for activity in ("irrigation", "Riego agrícola", "IRRIGAÇÃO", "agriculture")
        },
    }


@pytest.mark.parametrize(("months", "noise"), [(24, 0.05), (30, 0.15), (36, 0.25)])
def test_benign_causes_are_clear(months, noise):
    benign_cases = make_benign_cases(months=months, noise=noise)
    visits = [
        ("vacancy", 4, None, "VIVIENDA DESHABITADA"),
        ("second home", 4, None, "casa de veraneio"),
        ("clean visit", 3, "clean", None),
    ]
    results = analyze_customers(
        benign_cases | make_normal_customers(40, months, noise, activity="residential"), visits
    ).loc[list(benign_cases)]
    assert results["rules"][results["verdict"] != "clear"].to_dict() == {}


def test_losses_are_detected_from_optional_columns():
    base_bills = make_customer_bills()
    skipped, wound_back = add_meter_indexes(base_bills), base_bills.copy()
    skipped.loc[31:, ["index_start", "index_end"]] += 1500
    wound_back.loc[32, "kwh"] = -900
    loss_cases = {
        "multiplier": (add_meter_indexes(base_bills).assign(multiplier=40), "billing_error"),
        "below read": (base_bills.assign(kwh_read=base_bills["kwh"] * 2), "billing_error"),
        "skipped": (skipped, "billing_error"),
        "estimates": (
            update_last_bills(base_bills.assign(estimated=False), 4, estimated=True),
            "billing_error",
        ),
        "wound back": (add_meter_indexes(wound_back).assign(kwh=wound_back["kwh"].clip(0)), "tampering"),
        "hundreds": (base_bills.assign(kwh=base_bills["kwh"].round(-2)), "tampering"),
        "one size": (base_bills.assign(kwh=np.resize([300, 302, 299], 36), activity="home"), "tampering"),
        "lost phase": (
            make_customer_bills(daily_kwh=90, noise=0.05, drop=1 / 3, drop_month_count=8, phases=3),
            "meter_fault",
        ),
        "reactive": (make_customer_bills(drop=0.98, drop_month_count=5, kvarh=150), "meter_fault"),
        "after the end": (base_bills.assign(contract_end=get_date_months_ago(6, 1)), "unbilled_supply"),
    }
    results = analyze_customers(
        {name: bills for name, (bills, _) in loss_cases.items()} | make_normal_customers(40)
    )
    assert results["kind"][list(loss_cases)].to_dict() == {
        name: kind for name, (_, kind) in loss_cases.items()
    }


def test_steady_customer_with_seasonal_peers_has_no_drop():
    peers = {f"peer {seed}": make_customer_bills("irrigation", 12, seed=seed) for seed in range(30)}
    for bills in peers.values():
        bills["kwh"] += 100
    assert (
        "drop"
        not in analyze_customers(peers | {"steady": make_customer_bills("flat", 12, 0.04)})["rules"]["steady"]
    )
