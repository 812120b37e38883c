"""Tests of the shipped rules about confirmed frauds at other supplies."""

import pandas as pd
import pytest

from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.rule_loading import read_shipped_rule_files
from tests.support.monthly_customers import analyze_customers, make_customer_bills, make_normal_customers

FALL = {"drop": 0.7, "drop_month_count": 8}
SOURCE = read_shipped_rule_files()["other_supplies.rules"]
RULE_NAMES = build_knowledge_base({"a.rules": SOURCE}, table_names=TABLE_NAMES).rules.keys()
EXPECTED_RULES = {
    "holder": {"holder_fraud_elsewhere"},
    "tenant": {"holder_not_the_user"},
    "unknown holder": {"holder_not_the_user"},
    "later holder": set(),
    "checked since": set(),
    "old fraud": set(),
    "fault only": set(),
    "near with fall": {"near_confirmed_fraud"},
    "near with weak signs": set(),
    "far with fall": set(),
    "crowded": {"crowded_location"},
    "no location": set(),
    "holder fraud": set(),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    customers, visits = make_normal_customers(30), []

    def add_supply(customer_id, result=None, months_ago=6, **columns):
        customers[customer_id] = make_customer_bills(**columns)
        if result:
            visits.append((customer_id, months_ago, result, None))

    add_supply("holder", holder_id="H1")
    add_supply("holder fraud", "fraud", holder_id="H1")
    add_supply("checked since", "clean", 2, holder_id="H1")
    add_supply("tenant", holder_id="H2")
    for index in range(5):
        add_supply(f"flat {index}", None if index else "fraud", holder_id="H2")
    add_supply("unknown holder", holder_id="00000000T")
    add_supply("unknown holder fraud", "fraud", holder_id="00000000T")
    add_supply("later holder", holder_id="H3")
    add_supply("earlier fraud", "fraud", holder_id="H3", holder_since=pd.Timestamp("2024-10-01"))
    add_supply("old fraud", holder_id="H4")
    add_supply("old fraud 2", "fraud", 40, holder_id="H4")
    add_supply("fault only", holder_id="H5")
    add_supply("fault", "fault", holder_id="H5")

    add_supply("street fraud", "fraud", latitude=40, longitude=-3)
    add_supply("near with fall", **FALL, latitude=40.0005, longitude=-3)
    add_supply("near with weak signs", noise=0.35, daily_kwh=3, latitude=40.0005, longitude=-3)
    add_supply("far with fall", **FALL, latitude=40.002, longitude=-3)
    add_supply("crowded", **FALL, latitude=41, longitude=-3)
    for index in range(5):
        add_supply(f"tower {index}", "clean" if index else "fraud", latitude=41, longitude=-3)
    add_supply("no location", **FALL, latitude=0, longitude=0)
    add_supply("no location fraud", "fraud", latitude=0, longitude=0)
    # Even a fitted weight above the threshold must not make a suspect of nearness.
    (weight_path := tmp_path_factory.mktemp("rules") / "weight.rules").write_text(
        "weight near_confirmed_fraud = 50"
    )
    return analyze_customers(customers, visits, rules=weight_path)


def test_rules_fire_only_on_expected_supplies(results):
    actual = {name: RULE_NAMES & set(results["rules"][name].split()) for name in EXPECTED_RULES}
    assert actual == EXPECTED_RULES
    assert set().union(*actual.values()) == RULE_NAMES


def test_fraud_at_other_supply_makes_no_suspect(results):
    assert results["score"]["near with weak signs"] > 0
    assert results["verdict"][["holder", "near with weak signs"]].tolist() == ["clear", "clear"]
