"""Tests of `among others`: values against the reference interpreter, explanations, and the work done."""

import random
from functools import cache

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.engine.evaluation import neighbor_index, others_aggregates
from midas_es.engine.explanation.examples import run_rule_examples
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.language import nodes
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.analyzer import build_rule_set
from midas_es.engine.semantics.lint import lint_rules
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table
from midas_es.pipeline import group_aggregation, partition_store
from midas_es.pipeline.training import load_training_data
from tests.support.dataset_reader import read_dataset
from tests.support.detector_datasets import assign_as_of_dates, make_irregular_dataset
from tests.support.partitioning import force_small_partitions
from tests.support.random_rules import GROUP_AGGREGATES, RandomRuleGenerator, unparse_statements
from tests.support.reference_interpreter import ReferenceInterpreter

DEGREES_PER_METER = 1 / 111_194.9
FRAUD_RULES = """
let past_fraud = any(inspections where result = "fraud")
let same_holder = any(past_fraud among others with same holder_id)
let nearby = count(past_fraud among others within 100 m)
rule near when nearby >= 1 then add 1 point because "Near {nearby}."
rule many when nearby >= 9 then add 1 point
rule holder when same_holder then add 1 point because "Same holder."
"""


def make_street(offsets_meters, **columns):
    """Return one bill for each of the customers C0, C1..., who live `offsets_meters` north of one point."""
    return pd.DataFrame(
        {
            "customer_id": [f"C{index}" for index in range(len(offsets_meters))],
            "period_start": "2024-12-01",
            "period_end": "2024-12-31",
            "kwh": 300.0,
            "latitude": 40 + np.array(offsets_meters) * DEGREES_PER_METER,
            "longitude": -3.7,
            "holder_id": "H1",
        }
        | columns
    )


def make_frauds(customer_ids, dates="2024-06-01"):
    return pd.DataFrame({"customer_id": customer_ids, "date": dates, "result": "fraud"})


def load_rule_set(text):
    knowledge_base = build_knowledge_base({"a.rules": text}, table_names=TABLE_NAMES)
    return build_rule_set(knowledge_base, build_symbol_table(knowledge_base))


def make_located_tables(seed):
    tables, rng = assign_as_of_dates(make_irregular_dataset(seed, 18), seed, 3), random.Random(seed)
    # The street crosses the antimeridian, and several customers share a point.
    locations = [(-16.8 + rng.uniform(0, 0.002), rng.choice([-1, 1]) * 179.9997) for _ in range(9)]
    locations += [locations[0]] * 4 + [(0, 0), (0, 0), (None, 180), (95, 180), (95, 180)]
    customers = tables["customers"].assign(
        holder_id=rng.choices(["H1", "h1", "H2", "H3", "-", None], k=len(locations))
    )
    customers[["latitude", "longitude"]] = np.array(rng.sample(locations, len(locations)), float)
    return tables | {"customers": customers}


@pytest.mark.parametrize("has_own_as_of", [False, True])
def test_group_aggregates_match_reference_interpreter(monkeypatch, kb, has_own_as_of):
    tables, rng = make_located_tables(2), RandomRuleGenerator(has_own_as_of)
    if not has_own_as_of:
        tables["customers"] = tables["customers"].drop(columns="as_of")
    dataset, default_day = read_dataset(**tables), pd.Timestamp("2023-06-01")
    days = dataset.customers.get("as_of", [default_day] * len(dataset.customers))
    get_region = cache(
        lambda day: [ReferenceInterpreter(dataset, index, day, get_region) for index in range(len(days))]
    )
    lets = [
        nodes.Let(f"fact_{index}", rng.generate_group_aggregate(function, argument_type, 1))
        for index, (function, argument_type, _) in enumerate(GROUP_AGGREGATES * 3)
    ]
    options = tables | {"names": [let.name for let in lets], "kb": kb(unparse_statements(lets))}
    facts = midas_es.facts(**options, as_of=default_day.date())
    varying_count = 0
    for let in lets:
        expected = [get_region(day)[index].evaluate_expression(let.value) for index, day in enumerate(days)]
        actual = [None if pd.isna(value) else value for value in facts[let.name].tolist()]
        is_numeric = facts[let.name].dtype == float
        assert actual == (pytest.approx(expected, abs=1e-6) if is_numeric else expected), unparse_expression(
            let.value
        )
        varying_count += len(set(expected)) > 2
    assert varying_count > len(lets) / 3

    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 9)
    monkeypatch.setattr(others_aggregates, "_MAX_BATCH_ROW_COUNT", 40)
    pd.testing.assert_frame_equal(
        midas_es.facts(**options, as_of=default_day.date()), facts, check_exact=True
    )


def test_among_others_spans_disk_partitions(monkeypatch, kb):
    bills = pd.concat(
        make_street(np.arange(300) * 30, period_start=month.start_time, period_end=month.end_time.normalize())
        for month in pd.period_range("2024-01", periods=12, freq="M")
    )
    force_small_partitions(monkeypatch)
    analysis = midas_es.analyze(bills, inspections=make_frauds(["C50", "C52"]), kb=kb(FRAUD_RULES))
    near_ids = analysis.results.query("rules.str.contains('near')")["customer_id"]
    assert sorted(near_ids) == [f"C{index}" for index in range(47, 56)]
    assert "Other supplies within 100 m: C52, C50." in str(analysis.explain("C53"))


def test_within_includes_distance_and_excludes_subject(kb):
    facts = midas_es.facts(
        make_street([0, 99.9, 100.1, 0]), ["nearby"], inspections=make_frauds(["C0"]), kb=kb(FRAUD_RULES)
    )
    assert facts["nearby"].tolist() == [0, 1, 0, 1]


def test_placeholder_sites_give_missing_values(kb):
    bills = make_street([0] * 6, holder_id=["", " ", "-", "-", None, "H1"], latitude=0.0, longitude=0.0)
    frauds = make_frauds(bills["customer_id"])
    facts = midas_es.facts(bills, ["nearby", "same_holder"], inspections=frauds, kb=kb(FRAUD_RULES))
    assert facts["nearby"].isna().all()
    assert facts["same_holder"].tolist() == [pd.NA] * 5 + [False]


def test_sum_of_others_is_exact_beside_huge_own_value(kb):
    rules = "let total = sum(power among others within 9 m) let spread = std(power among others within 9 m)"
    facts = midas_es.facts(
        make_street([0] * 4, power=[1e15, 0.1, 0.1, 0.1]), ["total", "spread"], kb=kb(rules)
    )
    assert facts.loc[0, ["total", "spread"]].tolist() == [0.3, 0]


def test_training_set_sees_only_frauds_before_each_visit(kb):
    frauds = make_frauds(["C0", "C1", "C2", "C0"], ["2024-03-01", "2024-03-01", "2024-03-02", "2024-09-01"])
    data = load_training_data(make_street([0, 10, 20]), {"inspections": frauds, "kb": kb(FRAUD_RULES)})
    visits = data.training_set.visits.join(data.training_set.rule_activations)
    visits = visits.sort_values(["day", "customer_id"])
    assert visits["near"].tolist() == visits["holder"].tolist() == [False, False, True, True]


def test_holder_id_is_missing_before_handover(kb):
    customers = pd.DataFrame(
        {"customer_id": ["C0", "C1", "C2"], "holder_since": ["2020-01-01"] * 2 + ["2025-01-01"]}
    )
    facts = midas_es.facts(
        make_street([0] * 3),
        ["same_holder"],
        customers=customers,
        inspections=make_frauds(["C2"]),
        kb=kb(FRAUD_RULES),
    )
    assert facts["same_holder"].tolist() == [False, False, pd.NA]


def test_site_in_bills_follows_as_of_day(kb):
    old_bills = make_street(
        [0, 5000], period_start="2024-11-01", period_end="2024-11-30", holder_id=["H1", "H2"]
    )
    bills, frauds = pd.concat([old_bills, make_street([0, 10])]), make_frauds(["C1"])
    for as_of, expected in ("2024-12-15", [0, False]), ("2025-01-15", [1, True]):
        customers = pd.DataFrame({"customer_id": ["C0", "C1"], "as_of": [as_of, "2024-12-01"]})
        options = {"customers": customers, "inspections": frauds, "kb": kb(FRAUD_RULES)}
        facts = midas_es.facts(bills, ["nearby", "same_holder"], **options)
        assert facts.loc[0, ["nearby", "same_holder"]].tolist() == expected


def test_explanation_names_nearest_others_and_counts_rest(cli, kb):
    make_street([0, 50, 40, 30, 20, 10, 5, 500]).to_csv("bills.csv", index=False)
    make_frauds(["C0", "C1", "C2", "C3", "C4", "C5", "C7"]).to_csv("visits.csv", index=False)
    arguments = ["explain", "bills.csv", "C0", "--inspections", "visits.csv", "--kb", kb(FRAUD_RULES)]
    explanation = " ".join(cli(*arguments).stdout.split())
    assert "Near 5. Other supplies within 100 m: C5, C4, C3 and 2 more." in explanation
    assert "Other supplies with the same holder_id: C1, C2, C3 and 3 more." in explanation
    assert (
        "5. Other supplies within 100 m: C5, C4, C3 and 2 more."
        in " ".join(cli(*arguments, "--why-not", "many").stdout.split()).partition("nearby >= 9")[2]
    )


def test_shared_site_is_searched_once(monkeypatch, kb):
    row_counts, build_aggregator = [], others_aggregates.LeaveOneOutAggregator

    def record_rows(segments, *arguments):
        row_counts.append(segments.row_count)
        return build_aggregator(segments, *arguments)

    monkeypatch.setattr(others_aggregates, "LeaveOneOutAggregator", record_rows)
    rules = "let a = median(kwh among others within 9 m) let b = max(kwh among others with same holder_id)"
    facts = midas_es.facts(make_street([0] * 1001, kwh=np.arange(1001.0)), ["a", "b"], kb=kb(rules))
    assert facts.set_index("customer_id").loc[["C0", "C1000"]].to_numpy().tolist() == [
        [500.5, 1000],
        [499.5, 999],
    ]
    assert set(row_counts) == {1001}


@pytest.mark.parametrize(
    ("absent_columns", "inspections"),
    [(["holder_id", "latitude"], make_frauds(["C0"])), (["holder_id"], None)],
    ids=["no-columns", "no-inspections"],
)
def test_region_without_members_needs_no_pass_and_no_index(monkeypatch, kb, absent_columns, inspections):
    def fail_test(*_):
        pytest.fail("members were searched")

    rules = FRAUD_RULES.replace("100 m)", "100 m where past_fraud)")
    monkeypatch.setattr(group_aggregation, "_aggregate_partition", fail_test)
    monkeypatch.setattr(neighbor_index, "_SpatialIndex", fail_test)
    options = {} if inspections is None else {"inspections": inspections}
    analysis = midas_es.analyze(make_street([0, 1]).drop(columns=absent_columns), kb=kb(rules), **options)
    assert not any(analysis.analysis_result.firing_counts.values())


def test_keywords_remain_usable_as_names(kb):
    rules = """let others = m + with  let within = sum(others among others with same with where m > 1)
    let table = sum(m among others within 5 m where m > 1)  let total = sum(m among same with)"""
    bills = make_street([0, 0, 0], m=[1, 2, 3]).assign(**{"with": 10})
    facts = midas_es.facts(bills, ["within", "table", "total"], kb=kb(rules))
    assert facts.iloc[0, 1:].tolist() == [25, 5, 6]


def test_example_binds_aggregate_and_lint_checks_distance():
    rule_set = load_rule_set(
        """rule a when count(solar among others within 1.000 m) > 1 then add 1 point
        example fires with count(solar among others within 1 m) = 2
        example silent with count(solar among others within 2 m) = 2"""
    )
    assert not list(run_rule_examples(rule_set))
    assert [diagnostic.code for diagnostic in lint_rules(rule_set)] == ["thousands-separator"]


def test_fingerprint_depends_on_scope():
    def compute_fingerprint(scope):
        knowledge_base = load_rule_set(
            f"rule a when any(solar among {scope}) then add 1 point"
        ).knowledge_base
        return knowledge_base.compute_fingerprint(knowledge_base.rules["a"])

    scopes = ["same zone", "others with same zone", "others within 50 m", "others within 100 m"]
    assert len(set(map(compute_fingerprint, scopes))) == len(scopes)
    assert compute_fingerprint("others within 100.0m") == compute_fingerprint(scopes[-1])
