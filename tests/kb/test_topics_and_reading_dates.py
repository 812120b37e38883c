"""Tests of the shipped rules' topics and graded points, and of meters that are read together."""

from importlib.resources import files

import pandas as pd
import pytest

import midas_es
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from tests.support.monthly_customers import analyze_customers, make_customer_bills, update_last_bills

TOPICS = {
    "Fall in use",
    "Consumption pattern",
    "Level of use",
    "Meter",
    "Readings and billing",
    "Load and demand",
    "Notes and visits",
    "Network",
    "Kind of customer",
    "Innocent causes",
    "Verdict",
}


def repeat_for_three_meters(bills):
    return pd.concat([bills.assign(meter_id=meter_id) for meter_id in "ABC"]).assign(customer_id="A")


def test_every_shipped_rule_has_listed_topic():
    paths = [path for path in files("midas_es.kb").iterdir() if path.name.endswith(".rules")]
    sources = {path.name: path.read_text("utf-8") for path in paths}
    assert {
        rule.topic for rule in build_knowledge_base(sources, table_names=TABLE_NAMES).rules.values()
    } == TOPICS


def test_added_file_with_graded_rule_and_orphaned_weight_loads(tmp_path):
    path = tmp_path / "added.rules"
    path.write_text(
        """rule uneven_use when not swings_explained
        then add up to 12 points as lowest_share goes from 60% to 10%
        let zone_loss_rate = lookup zone in ["Z01": 9%, "Z02": 3%] otherwise 4.7%
        weight sudden_fall = 1.9 was 1 for "a84de1"
        """
    )
    bills = make_customer_bills("flat", drop=0.7, drop_month_count=8)
    assert {"uneven_use", "lasting_drop", "deep_drop"} <= set(
        analyze_customers({"A": bills}, rules=[path])["rules"]["A"].split()
    )


def test_too_flat_ignores_three_meters_read_on_two_dates():
    bills = make_customer_bills("flat", 2, 0, activity="home").assign(kwh=[300, 310])
    results = midas_es.analyze(repeat_for_three_meters(bills)).results
    assert not {"too_flat", "round_numbers"} & set(results["rules"][0].split())


@pytest.mark.parametrize(
    ("name", "last_bill_columns", "expected"),
    [
        ("readings_last_year", {}, 12),
        ("zero_readings", {"kwh": 0}, 2),
        ("estimates_running", {"estimated": True}, 2),
        ("same_bills", {"kwh": 333}, 2),
        ("round_bills", {"kwh": [340, 350]}, 2),
        ("impossible_bills", {"kwh": 9001}, 2),
    ],
)
def test_reading_counts_use_distinct_dates(name, last_bill_columns, expected):
    bills = make_customer_bills("flat", 24, estimated=False, contracted_kw=5)
    bills = update_last_bills(bills.assign(kwh=301 + 10 * bills.index), 2, **last_bill_columns)
    assert midas_es.facts(repeat_for_three_meters(bills), [name])[name].tolist() == [expected]
