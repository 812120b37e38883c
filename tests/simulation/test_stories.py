"""Tests that each story has its documented effect on the bills."""

from pathlib import Path

import pandas as pd
import pytest

from midas_es.simulation.generator import STORIES, simulate


@pytest.fixture(scope="module")
def labeled_rows():
    simulation = simulate(10_000, 36, seed=5)
    labeled_rows = simulation.bills.merge(simulation.truth, on="customer_id")
    return labeled_rows.assign(
        daily=labeled_rows.kwh / ((labeled_rows.period_end - labeled_rows.period_start).dt.days + 1)
    )


def select_electricity_bills(labeled_rows, story):
    return labeled_rows[
        (labeled_rows.story == story)
        & (labeled_rows.service == "electricity")
        & (labeled_rows.bill_status == "valid")
    ]


def compute_remaining_consumption_ratio(bills, column="daily"):
    """Return the median ratio of `column` in the last quarter to the same quarter two years before."""

    def compute_last_quarter_mean(year):
        quarter_bills = bills[bills.period_end.between(f"{year}-10-01", f"{year}-12-31")]
        return quarter_bills.groupby("customer_id")[column].mean()

    return (compute_last_quarter_mean(2025) / compute_last_quarter_mean(2023)).median()


@pytest.mark.parametrize(
    ("story", "min_ratio", "max_ratio"),
    [
        ("ordinary", 0.9, 1.1),
        ("hotel_off_season", 0.9, 1.1),
        ("fraud_mended", 0.9, 1.15),
        ("dip_and_recovery", 0.7, 1.2),
        ("bypass", 0.2, 0.5),
        ("bypass_at_a_hotel", 0.25, 0.35),
        ("steady_decline", 0.1, 0.45),
        ("lost_phase", 0.58, 0.75),
        ("reversed_transformer", 0.27, 0.4),
        ("stuck_meter", 0, 0),
        ("gas_without_power", 0, 0),
        ("use_after_contract_end", 0, 0),
        ("vacancy", 0, 0.06),
        ("irrigator_in_a_wet_year", 0.3, 0.55),
        ("everybody_fell", 0.45, 0.65),
        ("new_holder", 0.35, 0.6),
        ("solar_panels", 0.5, 0.8),
    ],
)
def test_story_ends_at_expected_consumption_ratio(labeled_rows, story, min_ratio, max_ratio):
    assert (
        min_ratio
        <= compute_remaining_consumption_ratio(select_electricity_bills(labeled_rows, story))
        <= max_ratio
    )


@pytest.mark.parametrize(
    ("story", "register"),
    [
        ("demand_without_energy", "max_kw"),
        ("reactive_without_active", "kvarh"),
        ("bypass_in_dear_hours", "kwh_cheap"),
    ],
)
def test_story_keeps_one_register_constant_while_energy_drops(labeled_rows, story, register):
    assert compute_remaining_consumption_ratio(select_electricity_bills(labeled_rows, story)) < 0.6
    assert compute_remaining_consumption_ratio(
        select_electricity_bills(labeled_rows, story), register
    ) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("story", "condition"),
    [
        ("rollover", "index_end < index_start and kwh > 0"),
        ("index_wound_back", "index_end < index_start and kwh == 0"),
        ("new_meter", "index_start == 0 and meter_id.str.startswith('N')"),
        ("new_meter_miswired", "index_start == 0 and period_start == onset"),
        ("reissued_bill", "bill_status == 'cancelled'"),
        ("wrong_multiplier", "kwh <= 0.5 * (index_end - index_start) * multiplier"),
        ("billed_below_read", "kwh < 0.75 * kwh_read"),
        ("use_after_contract_end", "period_start > contract_end and index_end > index_start"),
        ("limiter_bridged", "daily > 24 * contracted_kw"),
        ("gas_without_power", "service == 'gas' and period_start > onset and kwh > 100"),
        ("never_billed", "period_end.isna() and contract_end.isna()"),
        ("vacancy", "note.notna() and inspection_date >= '2025-08-01'"),
        ("offends_again", "inspection_result == 'fraud' and inspection_date < onset"),
        ("bypass_after_a_clean_visit", "inspection_result == 'clean' and inspection_date < onset"),
        ("pending_case", "inspection_result == 'pending'"),
        ("new_holder", "holder_since > contract_start and period_start == holder_since"),
    ],
)
def test_story_condition_holds_for_every_customer(labeled_rows, story, condition):
    story_rows = labeled_rows[labeled_rows.story == story]
    assert set(story_rows.query(condition).customer_id) == set(story_rows.customer_id) != set()


def test_index_gaps_occur_only_in_gap_stories(labeled_rows):
    bills = labeled_rows.query("service == 'electricity' and bill_status == 'valid'")
    previous_index = bills.groupby("meter_id").index_end.shift()
    stories_with_gaps = bills.story[previous_index.notna() & (previous_index != bills.index_start)]
    assert set(stories_with_gaps) == {"broken_index_chain", "gap_in_the_file"}


def test_round_numbers_bills_are_multiples_of_100(labeled_rows):
    assert set(select_electricity_bills(labeled_rows, "round_numbers").kwh % 100) == {0}


def test_new_customer_has_one_or_two_bills(labeled_rows):
    assert set(select_electricity_bills(labeled_rows, "new_customer").groupby("customer_id").size()) == {1, 2}


def test_most_tampered_mills_match_second_gri_rule(labeled_rows):
    mills = (
        select_electricity_bills(labeled_rows, "mill_stopped_in_dear_hours")
        .query("period_end >= '2024'")
        .groupby("customer_id")
    )
    assert ((mills.kwh_normal.max() > 63_400) & (mills.kwh_peak.min() < 2400)).mean() > 0.7


def test_lost_kwh_equals_read_minus_billed_energy(labeled_rows):
    bills = select_electricity_bills(labeled_rows, "use_after_contract_end")
    unbilled_kwh = (bills.kwh_read - bills.kwh).groupby(bills.customer_id).sum()
    lost_kwh = bills.groupby("customer_id").lost_kwh.first()
    pd.testing.assert_series_equal(lost_kwh, unbilled_kwh, check_names=False, atol=2)


def test_docs_list_every_story():
    page = (Path(__file__).parents[2] / "docs/simulator.md").read_text(encoding="utf-8")
    assert [story.name for story in STORIES if f"`{story.name}`" not in page] == []
