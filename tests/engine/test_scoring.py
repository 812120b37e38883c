"""Tests of points, weights, evaluation stages, verdicts and declarations."""

import pandas as pd
import pytest

import midas_es
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from tests.support.detector_datasets import make_monthly_bills

BILLS = pd.concat(
    [
        make_monthly_bills([daily_kwh] * 3, name, code="07")
        for name, daily_kwh in {"B": 1, "A": 1, "C": 10}.items()
    ]
)
LOW_CONSUMPTION_RULES = "let use = mean(daily_kwh)\nrule low when use < 5 then add 25 points\n"


@pytest.fixture
def analyze_source(kb):
    return lambda rules: midas_es.analyze(BILLS, kb=kb(rules))


def make_weight_source(rules):
    knowledge_base = build_knowledge_base({"": rules}, table_names=TABLE_NAMES)
    fingerprint = knowledge_base.compute_fingerprint(knowledge_base.rules["low"])
    return f'weight low = 10 was 25 for "{fingerprint}"\nbase_rate 20%\n'


def test_score_sums_points_and_rank_orders_by_verdict_score_and_id(analyze_source):
    results = analyze_source(
        f"""{LOW_CONSUMPTION_RULES}
        rule all when kwh > 0 or use > 0 then subtract 2.5 points
        rule late when score < 0 then conclude odd
        rule later when odd then suspect"""
    ).results
    assert results[["customer_id", "rank", "verdict", "score"]].to_numpy().tolist() == [
        ["C", 1, "suspect", -2.5],
        ["A", 2, "undecided", 22.5],
        ["B", 3, "undecided", 22.5],
    ]
    assert results["probability"].isna().all()
    assert results["rules"][0].split() == ["all", "late", "later"]


@pytest.mark.parametrize(
    ("given_verdicts", "verdict"),
    [
        ("", "undecided"),
        ("clear", "clear"),
        ("clear undecided", "undecided"),
        ("clear suspect undecided", "suspect"),
    ],
)
def test_verdict_follows_priority_and_explanation_marks_overruled_rules(
    analyze_source, given_verdicts, verdict
):
    analysis = analyze_source(
        "".join(f"rule say_{word} when kwh > 0 then {word}\n" for word in given_verdicts.split())
    )
    assert set(analysis.results["verdict"]) == {verdict}
    assert str(analysis.explain("A")).count("overruled") == len(set(given_verdicts.split()) - {verdict})


def test_weight_replaces_points_and_ten_points_double_odds(analyze_source):
    analysis = analyze_source(LOW_CONSUMPTION_RULES + make_weight_source(LOW_CONSUMPTION_RULES))
    assert analysis.results["score"].tolist() == [10, 10, 0]
    assert analysis.results["probability"].tolist() == pytest.approx([1 / 3, 1 / 3, 0.2], abs=1e-6)
    assert "written +25" in str(analysis.explain("A"))


@pytest.mark.parametrize("edit", [("< 5", "< 6"), ("25", "30"), ("mean", "max")])
def test_edited_rule_ignores_weight_with_notice(analyze_source, edit):
    analysis = analyze_source(
        LOW_CONSUMPTION_RULES.replace(*edit) + make_weight_source(LOW_CONSUMPTION_RULES)
    )
    assert analysis.results["score"][0] in (25, 30)
    assert "`low` was edited" in str(analysis.analysis_result.metadata.notices[0])


def test_fingerprint_ignores_wording_and_layout():
    assert make_weight_source(
        LOW_CONSUMPTION_RULES.replace("low when", 'low "Low"  # why\n when') + 'because "Little."'
    ) == make_weight_source(LOW_CONSUMPTION_RULES)


def test_declared_column_has_its_type_and_is_missing_when_absent(analyze_source):
    rules = """column code: text in bills  column floors: number in customers
        rule it when code = "07" and floors is missing then suspect"""
    assert len(analyze_source(rules).suspects) == 3


def test_peers_by_defines_peer_groups(kb):
    bills = pd.concat(
        make_monthly_bills([daily_kwh] * 2, f"{daily_kwh} {index}", street=f"S{daily_kwh}")
        for daily_kwh in (1, 50)
        for index in range(20)
    )
    street_ranks, region_ranks = (
        midas_es.facts(bills, ["peer_rank"], kb=kb(rules))["peer_rank"] for rules in ("peers by street", "")
    )
    assert (set(street_ranks), set(region_ranks)) == ({0.5}, {0.25, 0.75})


def test_inference_follows_long_conclusion_chain(analyze_source):
    chain = "".join(f"rule r{index} when not c{index} then conclude c{index + 1}\n" for index in range(400))
    analysis = analyze_source(
        f"{chain}rule facts when kwh > 99 then conclude c0\nrule agenda when c400 then suspect"
    )
    assert analysis.suspects["customer_id"].tolist() == ["C"]
    assert "C: SUSPECT" in str(analysis.explain("C", why_not="agenda"))
