"""Tests the invariants of every simulated region."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from midas_es.common.errors import InputError
from midas_es.schema.tables import BILL_COLUMNS, CUSTOMER_COLUMNS, INSPECTION_RESULTS
from midas_es.simulation.generator import CUSTOMERS_PER_BLOCK, PARAMETER_RANGES, STORIES, simulate


@pytest.fixture(scope="module")
def region():
    return simulate(CUSTOMERS_PER_BLOCK + 2000, 24, seed=3)


@settings(max_examples=25)
@given(st.integers(1, 1200), st.integers(6, 60), st.integers(0, 2**32))
@example(1, 6, 0)
@example(2000, 6, 0)
@example(200, 240, 0)
def test_simulate_returns_every_customer_with_ordered_bills(customers, months, seed):
    simulation = simulate(customers, months, seed)
    assert simulation.truth.customer_id.tolist() == simulation.bills.customer_id.unique().tolist()
    assert len(simulation.truth) == customers
    assert (simulation.truth.loss == (simulation.truth.kind != "")).all()
    assert (simulation.truth.loss == simulation.truth.onset.notna()).all()
    assert (simulation.truth.lost_kwh[~simulation.truth.loss] == 0).all()

    bills = simulation.bills.query("bill_status == 'valid'")
    start = pd.Timestamp("2026-01-01") - pd.DateOffset(months=months)
    assert bills.period_end.between(start, "2025-12-31").all()
    assert (bills.period_end - bills.period_start).dt.days.between(0, 155).all()
    assert not (bills.period_start <= bills.groupby(["customer_id", "service"]).period_end.shift()).any()
    assert (simulation.bills.inspection_date.dropna() <= "2025-12-31").all()

    story = bills.customer_id.map(simulation.truth.set_index("customer_id").story)
    assert set(story[bills.kwh < 0]) <= {"corrected_estimate"}
    assert not (bills[["kwh_cheap", "kwh_normal", "kwh_peak", "kvarh", "max_kw"]] < 0).any(axis=None)


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_simulate_includes_every_story_in_3000_customers(seed):
    truth = simulate(3000, 24, seed).truth
    assert set(truth.story) == {story.name for story in STORIES}
    assert truth.loss.mean() == pytest.approx(0.04, abs=0.005)
    assert (~truth.loss & (truth.story != "ordinary")).mean() == pytest.approx(0.15, abs=0.01)
    assert (truth.lost_kwh[truth.loss] > 0).all()


def test_simulate_is_determined_by_seed():
    assert simulate(50, seed=1).bills.equals(simulate(50, seed=1).bills)
    assert not simulate(50, seed=1).bills.equals(simulate(50, seed=2).bills)


def test_simulated_columns_match_schema(region):
    assert set(region.bills) - {*BILL_COLUMNS, *CUSTOMER_COLUMNS} == {
        "inspection_date",
        "inspection_result",
        "note",
    }
    assert set(region.bills.inspection_result.dropna()) == set(INSPECTION_RESULTS)


def test_customer_id_is_independent_of_loss(region):
    assert np.flatnonzero(region.truth.loss[:CUSTOMERS_PER_BLOCK]).mean() == pytest.approx(
        CUSTOMERS_PER_BLOCK / 2, rel=0.1
    )


def test_ordinary_bills_match_continuous_meter_indexes(region):
    ordinary_ids = region.truth.customer_id[region.truth.story == "ordinary"]
    bills = region.bills[
        region.bills.customer_id.isin(ordinary_ids) & (region.bills.service == "electricity")
    ]
    assert (bills.kwh == (bills.index_end - bills.index_start) * bills.multiplier).all()
    previous_index = bills.groupby("customer_id").index_end.shift().dropna()
    assert (bills.index_start[previous_index.index] == previous_index).all()
    assert (bills.kwh_read.isna() == bills.estimated).all()
    assert 0.01 < bills.estimated.mean() < 0.05


def test_time_of_use_columns_sum_to_kwh_for_large_supplies_only(region):
    bills = region.bills.query("bill_status == 'valid'")
    time_of_use_bills = bills.dropna(subset="kwh_peak")
    assert time_of_use_bills.index.equals(bills.index[bills.tariff == "three_zone"])
    assert (
        time_of_use_bills.kwh_cheap + time_of_use_bills.kwh_normal + time_of_use_bills.kwh_peak
        == time_of_use_bills.kwh
    ).all()


def test_transformer_customers_share_location_across_blocks(region):
    by_transformer = region.bills.drop_duplicates("customer_id").groupby("transformer_id")
    assert by_transformer.size().max() == 25
    assert (by_transformer.zone.nunique() == 1).all()
    assert (by_transformer.latitude.max() - by_transformer.latitude.min()).max() < 0.01


def test_transformer_readings_equal_billed_plus_lost_energy(region):
    """Compare over 2024, which the bills cover in full."""
    bills = region.bills.query("bill_status == 'valid' and service == 'electricity'")
    first_day, last_day = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-12-31")
    overlap_days = (
        (bills.period_end.clip(upper=last_day) - bills.period_start.clip(first_day)).dt.days + 1
    ).clip(0)
    billed_kwh = bills.kwh * overlap_days / ((bills.period_end - bills.period_start).dt.days + 1)
    metered_kwh = region.transformers.query("period_end <= @last_day").groupby("transformer_id").kwh.sum()
    loss_fraction = 1 - billed_kwh.groupby(bills.transformer_id).sum() / metered_kwh

    story = bills.customer_id.map(region.truth.set_index("customer_id").story)
    is_mostly_ordinary = (story == "ordinary").groupby(bills.transformer_id).mean() > 0.9
    assert loss_fraction[is_mostly_ordinary].median() == pytest.approx(0.045, abs=0.01)
    assert loss_fraction[bills.transformer_id[story == "few_hours_of_use"].unique()].median() > 0.1
    assert 0.01 < (loss_fraction < -0.2).mean() < 0.04


def test_inspections_oversample_losses_and_suffice_for_mining(region):
    results = region.bills.inspection_result.value_counts()
    loss_count = results[["fraud", "fault", "ntl"]].sum()
    assert loss_count > 200
    assert 0.15 < loss_count / (loss_count + results["clean"]) < 0.4


@pytest.mark.parametrize(
    ("name", "value"), [("customers", 0), ("customers", 2.5), ("months", 5), ("seed", -1)]
)
def test_simulate_rejects_out_of_range_parameter(name, value):
    with pytest.raises(InputError) as error:
        simulate(**{"customers": 10, name: value})
    minimum, maximum = PARAMETER_RANGES[name]
    assert error.value.message.id == "simulation.parameter-out-of-range"
    assert error.value.message.parameters == {
        "name": name,
        "value": value,
        "minimum": minimum,
        "maximum": maximum,
    }
