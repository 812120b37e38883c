"""The utility's billing practices cause no false positives, and hide no theft."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from tests.support.monthly_customers import (
    add_meter_indexes,
    analyze_customers,
    make_customer_bills,
    make_normal_customers,
    update_last_bills,
)

THEFT_MONTH_COUNT = 10


def make_customers_with_theft(customer_count=40, noise=0.1, **columns):
    theft_bills = make_customer_bills(
        noise=noise, daily_kwh=20, drop=0.7, drop_month_count=THEFT_MONTH_COUNT, **columns
    )
    return make_normal_customers(customer_count, noise=noise, **columns) | {"thief": theft_bills}


def list_flagged_customers(results):
    return results["verdict"][results["verdict"] != "clear"].astype(str).to_dict()


def list_notices(customers):
    bills = pd.concat(customers, names=["customer_id"]).reset_index(0)
    return midas_es.analyze(bills).analysis_result.metadata.notices


def skip_readings(bills, is_read):
    """Return `bills` with 0 on the bills without a reading, whose energy moves to the next reading."""
    total = bills["kwh"].cumsum().where(is_read).ffill().fillna(0)
    return bills.assign(kwh=total.diff().fillna(total))


@pytest.mark.parametrize("cycle_months", [2, 3, 4])
@pytest.mark.parametrize("staggered", [False, True])
def test_zeros_between_readings_flag_only_real_losses(cycle_months, staggered):
    customers = make_customers_with_theft() | {"stopped": make_customer_bills(drop=1, drop_month_count=13)}
    for index, name in enumerate(customers):
        customers[name] = skip_readings(
            customers[name], (np.arange(36) + index * staggered) % cycle_months == 1
        )
    results = analyze_customers(customers)
    assert list_flagged_customers(results) == {"thief": "suspect", "stopped": "suspect"}
    assert results["kind"]["stopped"] == "meter_fault"
    assert list_notices(customers) == ()


def test_single_customer_read_bimonthly_is_clear():
    assert (
        list_flagged_customers(
            analyze_customers({"A": skip_readings(make_customer_bills(), np.arange(36) % 2 == 0)})
        )
        == {}
    )


def test_export_starting_inside_cycle_has_no_high_first_bill():
    bills = skip_readings(make_customer_bills("flat", 37, 0.02, customer_id="A"), np.arange(37) % 2 == 1)[1:]
    assert midas_es.facts(bills, ["highest_use"])["highest_use"][0] == pytest.approx(12, rel=0.1)


def test_compensated_zeros_flag_only_theft():
    rng = np.random.default_rng(0)
    customers = make_customers_with_theft()
    for name, bills in customers.items():
        customers[name] = skip_readings(bills, (rng.random(36) > 0.3) | (np.arange(36) % 3 == 2))
    assert list_flagged_customers(analyze_customers(customers)) == {"thief": "suspect"}


def test_uncompensated_zeros_are_suspect():
    bills = make_customer_bills()
    bills.loc[24::2, "kwh"] = 0
    assert list_flagged_customers(analyze_customers({"A": bills} | make_normal_customers(5))) == {
        "A": "suspect"
    }


def make_purchases(seed, draw_amount, daily_kwh=9, later_share=1.0, theft_day=800):
    """Return three years of purchases, each made when the credit of the previous one runs out."""
    rng, day, rows = np.random.default_rng(seed), 0.0, []
    while day < 1095:
        rows.append((pd.Timestamp("2022-01-01") + pd.Timedelta(days=int(day)), amount := draw_amount(rng)))
        day += amount / daily_kwh / (later_share if day > theft_day else 1) * rng.uniform(0.8, 1.2)
    return pd.DataFrame(rows, columns=["period_end", "kwh"])


@pytest.mark.parametrize(
    "draw_amount",
    [
        lambda rng: rng.choice([20, 50, 100, 200]),
        lambda rng: rng.choice([100, 300, 600]),
        lambda rng: round(rng.uniform(5, 150), 1),
        lambda rng: round(rng.uniform(100, 800), 1),
    ],
)
def test_prepaid_purchases_flag_only_reduced_or_stopped_buying(draw_amount):
    customers = {
        f"prepaid {seed}": make_purchases(seed, draw_amount) for seed in range(40)
    } | make_normal_customers(20)
    customers["thief"] = make_purchases(50, draw_amount, 25, later_share=0.25)
    customers["stopped"] = make_purchases(51, draw_amount, later_share=1e-3)
    results = analyze_customers(customers)
    assert list_flagged_customers(results) == {"thief": "suspect", "stopped": "suspect"}
    assert "purchases_stopped" in results["rules"]["stopped"]
    assert results["unbilled_kwh"]["thief"] == pytest.approx(25 * 0.75 * 295, rel=0.25)


def test_same_day_purchases_are_summed():
    dates = pd.to_datetime(["2024-01-05", "2024-01-05", "2024-01-20", "2024-02-04"])
    rows = pd.DataFrame({"customer_id": "A", "date": dates, "kwh": [50, 100, 150, 70], "prepaid": True})
    facts = midas_es.facts(rows, ["daily_kwh", "prepaid_kwh"]).iloc[0]
    assert (facts["daily_kwh"], facts["prepaid_kwh"]) == (10, 70)


def test_irregular_readings_are_not_detected_as_prepaid():
    rng = np.random.default_rng(0)
    gaps = rng.integers(8, 50, (60, 30))
    dates = np.datetime64("2022-01-01") + gaps.cumsum(1).ravel().astype("m8[D]")
    kwh = (gaps * 10 * rng.normal(1, 0.15, gaps.shape)).round().ravel()
    rows = pd.DataFrame({"customer_id": np.arange(60).repeat(30), "date": dates, "kwh": kwh})
    assert midas_es.facts(rows, ["prepaid_kwh"])["prepaid_kwh"].isna().all()


@pytest.mark.parametrize(("columns", "verdict"), [({"solar": True}, "clear"), ({}, "undecided")])
@pytest.mark.parametrize("has_indexes", [False, True])
def test_net_metering_is_not_suspect(columns, verdict, has_indexes):
    net_kwh = [150, 90, -40, -130, -210, -260, -240, -170, -60, 40, 130, 160]
    bills = update_last_bills(make_customer_bills(**columns), 12, kwh=net_kwh)
    result = analyze_customers(
        {"A": add_meter_indexes(bills) if has_indexes else bills} | make_normal_customers(5)
    ).loc["A"]
    assert result["verdict"] == verdict
    assert result["score"] < 10


def estimate_bills(bills, rows):
    bills = bills.assign(estimated=False)
    bills.loc[rows, ["kwh", "estimated"]] = bills["kwh"][:12].mean().round(), True
    return bills


READING_STRIKE_CASES = {
    "estimates": estimate_bills,
    "unmarked estimates": lambda bills, rows: estimate_bills(bills, rows).drop(columns="estimated"),
    "minimum bills": lambda bills, rows: bills.assign(kwh=bills["kwh"].mask(bills.index.isin(rows), 30)),
    "zeros, billed later": lambda bills, rows: skip_readings(bills, ~bills.index.isin(rows)),
    "zeros, never billed": lambda bills, rows: bills.assign(kwh=bills["kwh"].mask(bills.index.isin(rows), 0)),
}


@pytest.mark.parametrize("strike", READING_STRIKE_CASES)
@pytest.mark.parametrize(("first_row", "affected_count"), [(14, 41), (30, 41), (30, 30)])
def test_reading_strike_flags_only_theft(strike, first_row, affected_count):
    customers = make_customers_with_theft()
    for name in list(customers)[-affected_count:]:
        customers[name] = READING_STRIKE_CASES[strike](customers[name], range(first_row, first_row + 6))
    assert list_flagged_customers(analyze_customers(customers)) == {"thief": "suspect"}
    assert ("2023" if first_row == 14 else "2024") in " ".join(map(str, list_notices(customers)))


def test_two_strikes_a_year_apart_flag_only_theft():
    is_read = ~np.isin(np.arange(36), [20, 21, 32, 33, 34, 35])
    customers = {name: skip_readings(bills, is_read) for name, bills in make_customers_with_theft().items()}
    assert list_flagged_customers(analyze_customers(customers)) == {"thief": "suspect"}


def test_unit_change_of_large_minority_flags_only_theft():
    customers = make_customers_with_theft() | {"new": make_customer_bills(months=5)}
    for bills in list(customers.values())[:16]:
        bills.loc[28:, "kwh"] /= 1000
    results = analyze_customers(customers)
    assert list_flagged_customers(results) == {"thief": "suspect"}
    assert (
        results["score"].to_dict()
        == analyze_customers(make_customers_with_theft() | {"new": make_customer_bills(months=5)})[
            "score"
        ].to_dict()
    )


def test_purchases_on_one_weekday_are_clear():
    def move_to_fridays(bills):
        return bills.assign(period_end=bills["period_end"].dt.to_period("W-FRI").dt.end_time.dt.normalize())

    purchase_tables = (
        make_purchases(seed, lambda rng: rng.choice([70, 100, 200, 300])) for seed in range(30)
    )
    assert (
        list_flagged_customers(
            analyze_customers(
                {f"P{index}": move_to_fridays(bills) for index, bills in enumerate(purchase_tables)}
            )
        )
        == {}
    )


def test_estimates_outside_strike_are_suspect():
    customers = make_normal_customers(40) | {"unread": make_customer_bills()}
    customers = {name: estimate_bills(bills, range(30, 36)) for name, bills in customers.items()}
    customers["unread"] = estimate_bills(make_customer_bills(), range(24, 36))
    assert list_flagged_customers(analyze_customers(customers)) == {"unread": "suspect"}


@pytest.mark.parametrize("factor", [0.001, 0.01, 0.1, 0.25, 0.5, 10, 1000])
@pytest.mark.parametrize(("first_row", "affected_count"), [(8, 41), (20, 32), (27, 41)])
def test_region_wide_step_flags_only_theft(factor, first_row, affected_count):
    customers = make_customers_with_theft(contracted_kw=4.6, activity="home")
    old_scale = max(1 / factor, 1)
    for name in list(customers)[-affected_count:]:
        customers[name]["kwh"] *= old_scale * np.where(np.arange(36) >= first_row, factor, 1)
    results = analyze_customers(customers)
    assert list_flagged_customers(results) == {"thief": "suspect"}
    assert results["onset"]["thief"] == pd.Timestamp("2024-03-01")
    if factor in (0.001, 1000):
        assert (
            results["unbilled_kwh"]["thief"]
            == analyze_customers(make_customers_with_theft())["unbilled_kwh"]["thief"]
        )
        [notice] = list_notices(customers)
        assert f"{customers['thief']['period_end'][first_row]:%B %Y}" in str(notice)


def test_lockdown_flags_only_theft():
    customers = make_customers_with_theft()
    for bills in customers.values():
        bills.loc[15:19, "kwh"] *= 0.2
    assert list_flagged_customers(results := analyze_customers(customers)) == {"thief": "suspect"}
    assert "region_moved" in results["rules"]["ordinary 0"]
    notice = list_notices(customers)[0]
    assert (notice.id, str(notice.parameters["month"])) == ("region-level.fell", "April 2023")


def reset_index(bills):
    bills = add_meter_indexes(bills)
    bills.loc[30:, ["index_start", "index_end"]] -= bills["index_start"][30]
    return bills


@pytest.mark.parametrize(
    "corrupt_bills",
    [
        reset_index,
        lambda bills: add_meter_indexes(bills.assign(kwh=bills["kwh"] * 10)).assign(kwh=bills["kwh"]),
        lambda bills: bills.assign(kwh_read=bills["kwh"] * 1000),
        lambda bills: bills.assign(kvarh=bills["kwh"] * 300),
        lambda bills: update_last_bills(bills, 8, kwh=bills["kwh"][-8:].round(-1)),
        lambda bills: bills.assign(kwh_peak=bills["kwh"] * np.where(bills.index < 28, 0.4, 0.15)),
    ],
)
def test_region_wide_column_error_flags_only_theft(corrupt_bills):
    customers = {name: corrupt_bills(bills) for name, bills in make_customers_with_theft().items()}
    assert list_flagged_customers(analyze_customers(customers)) == {"thief": "suspect"}
    assert len(list_notices(customers)) == 1


def test_late_inspection_does_not_mark_bills_as_stopped():
    customers = make_normal_customers(5, contract_end=pd.NaT) | {
        "stopped": make_customer_bills(contract_end=pd.NaT)[:-8]
    }
    assert list_flagged_customers(analyze_customers(customers, [("ordinary 0", -6, "clean", None)])) == {
        "stopped": "suspect"
    }


def test_constant_bills_produce_no_notice():
    customers = {f"flat {kwh}": make_customer_bills().assign(kwh=kwh) for kwh in range(301, 331)}
    customers["thief"] = update_last_bills(make_customer_bills().assign(kwh=600), 8, kwh=150)
    assert list_notices(customers) == ()
    assert list_flagged_customers(analyze_customers(customers)) == {"thief": "suspect"}
