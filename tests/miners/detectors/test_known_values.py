"""Detectors on small inputs whose results are known."""

from itertools import cycle, islice

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.detector_datasets import make_monthly_bills

HOTEL_DAILY_KWH = [10, 10, 10, 40, 80, 100, 100, 100, 80, 40, 10, 10]


@pytest.fixture
def compute_customer_facts(compute_facts):
    """Return a function that computes the facts of a single customer."""
    return lambda bills, **options: compute_facts(bills, **options).iloc[0]


def add_noise(daily_kwh, seed):
    return np.array(daily_kwh) * np.random.default_rng(seed).uniform(0.9, 1.1, len(daily_kwh))


def test_streak_of_runs_5_8_5_5_is_2_947(compute_customer_facts):
    daily_kwh = [100]
    for sign, run_length in zip([1, -1, 1, -1], [5, 8, 5, 5], strict=True):
        for _ in range(run_length):
            daily_kwh.append(np.mean(daily_kwh[-5:]) + sign * 10)
    assert compute_customer_facts(make_monthly_bills(daily_kwh))["streak"] == approx(2.947, abs=5e-4)


def test_hours_at_max_power_divides_daily_kwh_by_contracted_kw(compute_customer_facts):
    bills = make_monthly_bills([150] * 12, contracted_kw=15)
    actual = compute_customer_facts(bills.assign(kwh_cheap=bills["kwh"] * 0.2, kwh_normal=bills["kwh"] * 0.8))
    assert actual["hours_at_max_power"] == actual["hours_at_max_power_read"] == 10
    assert (actual["hours_at_max_power_cheap"], actual["hours_at_max_power_normal"]) == (2, 8)
    assert pd.isna(actual["hours_at_max_power_peak"])


def test_levels_use_last_24_months_and_total_uses_all(compute_customer_facts):
    bills = make_monthly_bills([1000] * 12 + [10] * 24)
    actual = compute_customer_facts(bills)
    assert (actual["max_kwh"], actual["min_kwh"], actual["valid_readings"]) == (310, 280, 24)
    assert actual["kwh_total"] == bills["kwh"].sum()


def test_month_without_bill_is_missing_not_zero(compute_customer_facts):
    actual = compute_customer_facts(make_monthly_bills([10] * 12 + [None] * 5 + [10] * 7))
    assert (actual["min_kwh"], actual["mean_daily_kwh"], actual["step_drop"], actual["trend"]) == (
        280,
        10,
        0,
        0,
    )


def test_trend_of_linear_decline_is_minus_one(compute_customer_facts):
    actual = compute_customer_facts(make_monthly_bills(range(100, 52, -2)))
    assert (actual["trend"], actual["trend_slope"]) == approx((-1, -2 * 365.25 / 12))


def test_settled_estimates_cause_no_drop_or_spike(compute_customer_facts):
    bills = make_monthly_bills([10] * 20 + [1, 1, 1, 37], estimated=[False] * 20 + [True] * 3 + [False])
    actual = compute_customer_facts(bills)
    assert (actual["valid_readings"], actual["step_drop"]) == (21, approx(0, abs=0.01))
    assert actual["max_kwh"] == approx(310, rel=0.02) == actual["max_kwh_read"]


def test_read_billed_gap_is_unbilled_share_of_read_energy(compute_customer_facts):
    bills = make_monthly_bills([8] * 12)
    assert compute_customer_facts(bills.assign(kwh_read=bills["kwh"] / 0.8))["read_billed_gap"] == 0.2


def test_meters_read_together_are_summed(compute_customer_facts):
    actual = compute_customer_facts(
        pd.concat([make_monthly_bills([10] * 12, meter_id="a"), make_monthly_bills([5] * 12, meter_id="b")])
    )
    assert (actual["mean_daily_kwh"], actual["daily_kwh"], actual["valid_readings"]) == (15, 15, 12)


def test_meters_read_on_different_days_are_summed(compute_customer_facts):
    second_meter = make_monthly_bills([5] * 24, meter_id="b")
    second_meter[["period_start", "period_end"]] += pd.Timedelta(days=10)
    actual = compute_customer_facts(pd.concat([make_monthly_bills([10] * 24, meter_id="a"), second_meter]))
    assert actual["mean_daily_kwh"] == approx(15, rel=0.03)
    assert actual["step_drop"] < 0.1


def test_read_facts_ignore_estimates_on_one_of_two_meters(compute_customer_facts):
    second_meter = make_monthly_bills([10] * 24, meter_id="b", estimated=[False] * 18 + [True] * 6)
    actual = compute_customer_facts(
        pd.concat([make_monthly_bills([10] * 24, meter_id="a", estimated=False), second_meter])
    )
    assert (actual["mean_daily_kwh_read"], actual["step_drop_read"]) == approx((20, 0))


def test_step_drop_reports_size_date_and_levels(compute_customer_facts):
    actual = compute_customer_facts(make_monthly_bills([20] * 26 + [6] * 10))
    assert (actual["step_drop"], actual["drop_date"]) == (0.7, pd.Timestamp("2023-03-01"))
    assert (actual["use_before_drop"], actual["use_after_drop"], actual["drop_season_checked"]) == (20, 6, 1)
    assert actual["months_since_drop"] == approx(10, abs=0.1)


def test_step_drop_ignores_recovered_dip(compute_customer_facts):
    assert compute_customer_facts(make_monthly_bills([20] * 20 + [4] * 6 + [20] * 10))["step_drop"] == 0


def test_lasting_drop_is_detected_and_not_seasonal(compute_facts):
    shapes = [
        (month_count, low_month_count)
        for month_count in (14, 24, 36)
        for low_month_count in range(4, month_count - 4, 3)
    ]
    bills = [
        make_monthly_bills(
            add_noise([20] * (month_count - low_month_count) + [6] * low_month_count, low_month_count),
            f"{month_count} {low_month_count}",
        )
        for month_count, low_month_count in shapes
    ]
    actual = compute_facts(pd.concat(bills), ["step_drop", "seasonality"])
    assert actual["step_drop"].between(0.6, 0.8).all()
    assert not (actual["seasonality"] > 0.2).any()


def test_hotel_is_seasonal_without_drop_for_any_start_month(compute_facts):
    bills = [
        make_monthly_bills(
            add_noise(
                list(islice(cycle(HOTEL_DAILY_KWH), first_month, first_month + month_count)), first_month
            ),
            f"{month_count} {first_month}",
        )
        for month_count in (24, 36)
        for first_month in range(12)
    ]
    actual = compute_facts(pd.concat(bills), ["step_drop", "seasonality"])
    assert (actual["seasonality"] > 0.8).all()
    assert (actual["step_drop"] < 0.2).all()


def test_step_drop_is_measured_on_seasonal_customer(compute_customer_facts):
    actual = compute_customer_facts(
        make_monthly_bills(HOTEL_DAILY_KWH * 2 + [rate * 0.3 for rate in HOTEL_DAILY_KWH])
    )
    assert actual["step_drop"] == approx(0.7)


def test_seasonality_is_missing_with_one_year(compute_customer_facts):
    assert pd.isna(compute_customer_facts(make_monthly_bills(HOTEL_DAILY_KWH))["seasonality"])


def test_peer_drop_measures_drop_of_peer_group(compute_facts):
    def compute_peer_drop(peer_daily_kwh):
        peers = [make_monthly_bills([20] * 24 + [peer_daily_kwh] * 12, f"P{index}") for index in range(25)]
        shops = pd.concat([make_monthly_bills([20] * 24 + [10] * 12), *peers]).assign(activity="shop")
        homes = [make_monthly_bills([20] * 36, f"H{index}").assign(activity="home") for index in range(30)]
        return compute_facts(pd.concat([shops, *homes]), ["peer_drop"]).loc["A", "peer_drop"]

    assert (compute_peer_drop(10), compute_peer_drop(20)) == approx((0.5, 0), abs=0.04)
