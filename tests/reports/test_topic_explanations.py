"""Tests that every output explains a score by topic."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import midas_es
from midas_es.engine.explanation.roles import is_starting_rule
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.reports.aggregates import aggregate_by_rule, find_main_rules
from midas_es.reports.customer_view import DEFAULT_INSTRUCTION, list_inspection_instructions
from midas_es.reports.html import region_report
from midas_es.reports.html.table_payload import serialize_customer_table
from midas_es.reports.score_breakdown import build_score_breakdown, sum_firing_points
from tests.support.detector_datasets import make_monthly_bills

WRITTEN_RULES = """
rule broken_seal "A seal is broken" topic "Notes and visits"
  when contracted_kw = 1 then add 40 points and conclude hard_evidence
  because "The reader saw it." inspect "The seal."
rule large "The contract is large" topic "Load"
  when contracted_kw > 10 then add 25 points because "It is {contracted_kw} kW."
rule worth_a_visit when score >= 20 then suspect
rule stands when score < 20 and written_score >= 20 and hard_evidence then suspect because "The sign stands."
rule ordinary when score < 20 then clear because "Low score."
"""
MINED_RULES = """
base_rate 5%
weight broken_seal = 0
let zone_rate = lookup zone in ["north": 9%] otherwise 3%
rule offset when yes then subtract 30 points because "Everybody starts low."
rule graded "The contract is very large" topic "Load"
  then add up to 40 points as contracted_kw goes from 10 to 50 because "Graded."
rule risky_zone "Its zone is risky" topic "Kind of customer"
  when zone = "north" then add 18 points because "Its zone has {zone_rate:%}."
rule steady "Of 1,234 past visits like this, 3.9% found a loss; of all, 5.6%"
  when kwh > 0 then subtract 2.5 points because "Use is steady."
"""


def make_bills(contracted_kw_by_id):
    return pd.concat(
        make_monthly_bills([10] * 3, customer_id, contracted_kw=contracted_kw, zone="north")
        for customer_id, contracted_kw in contracted_kw_by_id.items()
    )


def analyze_rules(directory, bills, **sources):
    for name, text in sources.items():
        (directory / f"{name}.rules").write_text(text, "utf-8")
    return midas_es.analyze(bills, kb=directory)


@pytest.fixture(scope="module")
def scorecard(tmp_path_factory):
    bills = make_bills({"partial": 20, "full": 50, "sealed": 1, "ordinary": 5})
    return analyze_rules(tmp_path_factory.mktemp("kb"), bills, written=WRITTEN_RULES, mined=MINED_RULES)


def get_explanation_text(analysis, customer_id):
    return " ".join(str(analysis.explain(customer_id)).split())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("when yes then subtract 18 points", True),
        ("when not hard_evidence then subtract 18 points", True),
        ("when not drop_explained then subtract 18 points", False),
        ("when yes then subtract 18 points and conclude low", False),
        ("then subtract up to 5 points as kwh goes from 1 to 9", False),
    ],
)
def test_is_starting_rule_accepts_only_unconditional_constant(body, expected):
    knowledge_base = build_knowledge_base({"": f"rule any_name {body}"}, table_names=TABLE_NAMES)
    assert is_starting_rule(knowledge_base.rules["any_name"]) == expected


def test_terminal_explanation_adds_starting_point_and_topics_to_score(scorecard):
    text = str(scorecard.explain("partial"))
    assert re.findall(r"^ {0,3}([-+=] ?[\d.]+)  (\w[\w ]*)", text, re.MULTILINE) == [
        ("-30", "Starting point"),
        ("+35", "Load"),
        ("+18", "Kind of customer"),
        ("-2.5", "Mined"),
        ("= 20.5", "Score"),
    ]


def test_graded_firing_shows_own_points_and_ramp_and_is_not_called_fitted(scorecard):
    text = get_explanation_text(scorecard, "partial")
    assert re.search(r"\+10 graded \(\S+ ?\S*, up to \+40 as contracted_kw goes from 10 to 50\)", text)
    assert "fitted" not in text


def test_explanation_omits_rate_title_and_labels_group_rate(scorecard):
    text = get_explanation_text(scorecard, "partial")
    assert "Use is steady." in text and "past visits like this" not in text
    assert "Its zone has 9%." in text and "A group's rate counts one fact alone" in text


def test_reason_column_gives_reasons_for_and_against_and_topics(scorecard):
    reasons = scorecard.results.set_index("customer_id")["reason"]
    assert reasons["partial"] == (
        "It is 20 kW. Its zone has 9%. Graded. Against a loss: Use is steady. Points by topic, counted from "
        "where every customer starts: Load +35; Kind of customer +18; Rules without a topic -2.5."
    )
    assert reasons["sealed"].startswith("The reader saw it. The sign stands. Against")
    assert reasons["ordinary"] == "Low score."


def test_sustained_suspect_shows_sign_with_zero_weight(scorecard, tmp_path):
    (explanation := scorecard.explain("sealed")).write(path := tmp_path / "sealed.html")
    for text in get_explanation_text(scorecard, "sealed"), path.read_text("utf-8"):
        assert "What keeps this customer a suspect: A seal is broken." in text
        assert "The reader saw it." in text and "fitted; written +40" in text
    assert list_inspection_instructions(explanation.customer_detail.trace) == ["The seal."]


def test_suspect_without_advice_gets_default_instruction(scorecard):
    suspect, clear = scorecard.get_customer_details(["partial", "ordinary"])
    assert list_inspection_instructions(suspect.trace) == [DEFAULT_INSTRUCTION]
    assert list_inspection_instructions(clear.trace) == []
    strongest, second, *others = suspect.trace.firings
    trace = replace(suspect.trace, firings=(strongest, replace(second, inspection_advice="Ask."), *others))
    assert list_inspection_instructions(trace) == ["Ask.", DEFAULT_INSTRUCTION]


def test_main_rules_follow_own_points_and_skip_starting_rule(scorecard):
    names = find_main_rules(scorecard.analysis_result, 4)
    assert dict(zip(scorecard.results["customer_id"], names, strict=True)) == {
        "full": "graded",
        "partial": "large",
        "sealed": "broken_seal",
        "ordinary": "risky_zone",
    }
    assert all(rules.endswith(" offset") for rules in scorecard.results["rules"])


def test_rule_lists_mark_graded_rule_and_put_starting_rule_last(scorecard):
    table = aggregate_by_rule(scorecard.analysis_result).set_index("rule")
    assert table.index[-1] == "offset"
    assert table["graded"]["graded"] == "as contracted_kw goes from 10 to 50"
    payload = json.loads(serialize_customer_table(scorecard.analysis_result, 4))
    assert {rule["name"]: rule["points"] for rule in payload["rules"]}["graded"] == "up to +40"


def test_workbook_topics_add_up_to_score(scorecard, tmp_path):
    scorecard.write(path := tmp_path / "results.xlsx")
    header, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_name("Suspects", load_merged_cells=False).to_python()
    )
    sheet = pd.DataFrame(rows, columns=header)
    terms = sheet.loc[:, "starting_points":]
    assert list(terms) == ["starting_points", "Kind of customer", "Load", "Mined"]
    assert terms.sum(axis=1).tolist() == sheet["score"].tolist() == [50.5, 20.5, -14.5]
    assert sheet["check"].tolist() == [str(DEFAULT_INSTRUCTION)] * 2 + ["The seal."]


def test_full_and_summary_pages_show_same_topic_totals(browser, scorecard, tmp_path, monkeypatch):
    for page_count in 4, 1:
        monkeypatch.setattr(region_report, "MAX_DETAILED_CUSTOMERS", page_count)
        scorecard.write(path := tmp_path / f"{page_count}.html")
        browser.open_page(path, "#rank-2")
        totals = [text for text in browser.get_visible_texts(".points th") if text]
        assert totals == ["−30", "+35", "+18", "−2.5", "20.5"]
        assert "past visits like this" not in browser.find_by_selector(".case").text


def test_breakdown_of_150_rules_leaves_at_most_a_fifth_unnamed(tmp_path):
    rng = np.random.default_rng(0)
    rules = "".join(
        f'rule r{index} topic "T{rng.integers(5)}" when contracted_kw {rng.choice([">", "<"])} '
        f"{rng.integers(40)} then {rng.choice(['add', 'add', 'subtract'])} "
        f"{rng.integers(1, 20) / 10} points\n"
        for index in range(150)
    )
    bills = make_bills({f"C{index}": index for index in range(1, 40)})
    analysis = analyze_rules(tmp_path, bills, boost=f"{rules}rule accuse when score >= 5 then suspect")
    details = analysis.get_customer_details(analysis.suspects["customer_id"], evaluate_gates_vectorized)
    assert len(details) > 20
    for trace in (detail.trace for detail in details):
        topics = build_score_breakdown(trace).topics
        assert sum(topic.points for topic in topics) == pytest.approx(trace.score)
        for topic in topics:
            minor_points = sum(points for points, _ in topic.iter_minor_items())
            assert sum_firing_points(topic.main_firings) + minor_points == pytest.approx(topic.points)
        unnamed_points = np.array([firing.points for topic in topics for firing in topic.unnamed_firings])
        assert max(unnamed_points.clip(0).sum(), (-unnamed_points).clip(0).sum()) <= trace.score / 5 + 1e-9
        main_points = [firing.points for topic in topics for firing in topic.main_firings]
        assert len(main_points) == 9 and min(main_points) < 0 < max(main_points)
