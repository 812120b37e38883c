"""Properties of the mined rule file that hold for every method."""

import re
from types import SimpleNamespace

import pytest
from sklearn.metrics import roc_auc_score

import midas_es
from midas_es.engine.language import nodes
from midas_es.engine.language.unparser import unparse_expression
from midas_es.miners.rules.task import MINING_METHODS
from midas_es.pipeline.rule_loading import load_knowledge_base_from_paths
from tests.support.planted_region import HANDWRITTEN_RULES, INSPECTION_DATE, make_planted_dataset

RULE_STATISTICS_PATTERN = re.compile(
    r"# support ([\d.]+)% \(([\d,]+)\), confidence ([\d.]+)%, lift ([\d.]+); held-out hits (\d+) of (\d+)\n"
    r"rule (\w+)"
)


@pytest.fixture(scope="module", params=MINING_METHODS)
def mined(request, tmp_path_factory):
    kb_directory, (tables, _) = tmp_path_factory.mktemp("kb"), make_planted_dataset()
    (kb_directory / "handwritten.rules").write_text(HANDWRITTEN_RULES)
    mined_file = midas_es.mine(
        **tables, out=(path := kb_directory / "mined.rules"), kb=kb_directory, method=request.param
    )
    rules = {
        name: rule
        for name, rule in load_knowledge_base_from_paths(kb_directory)[0].rules.items()
        if rule.location.path == str(path) and name != "starting_points"
    }
    assert rules
    return SimpleNamespace(
        method=request.param,
        kb=kb_directory,
        path=path,
        text=mined_file.text,
        result=mined_file.summary.result,
        tables=tables,
        rules=rules,
    )


def get_conditions(rule):
    return rule.condition.operands if isinstance(rule.condition, nodes.And) else (rule.condition,)


def test_check_passes_and_fmt_changes_nothing(mined):
    check_result = midas_es.check(kb=mined.kb)
    assert not check_result.failed_examples
    assert {warning.code for warning in check_result.warnings} == {"missing-conclusion"}
    assert midas_es.fmt([mined.path], write=False) == {mined.path: False}


def test_mined_rules_have_few_conditions_round_thresholds_and_no_ids(mined):
    for rule in mined.rules.values():
        assert len(get_conditions(rule)) <= 3
        for number in re.findall(r"(?<!\w)[\d.]+", unparse_expression(rule.condition)):
            assert len(number.replace(".", "").strip("0")) <= 3
    assert not re.search(
        r"customer_id|\dC\d{4}|\b7\d{6}\b|\w\(meter_id\)(?<!distinct\(meter_id\))", mined.text
    )


def test_mined_rules_have_no_redundant_condition(mined, tmp_path):
    shortened_rules = {
        f"{name}_less_{index}": (
            name,
            " and ".join(
                unparse_expression(condition) for condition in conditions if condition is not dropped
            ),
        )
        for name, rule in mined.rules.items()
        if len(conditions := get_conditions(rule)) > 1
        for index, dropped in enumerate(conditions)
    }
    probes = "".join(
        f"rule {name} when {condition_source} then conclude probe\n"
        for name, (_, condition_source) in shortened_rules.items()
    )
    (path := tmp_path / "probes.rules").write_text(probes)
    firing_counts = midas_es.evaluate(**mined.tables, kb=mined.kb, rules=path).rules.set_index("rule")[
        "fired"
    ]
    assert shortened_rules
    assert all(firing_counts[probe] > firing_counts[name] for probe, (name, _) in shortened_rules.items())


def test_printed_statistics_match_loaded_rules(mined):
    rule_metrics = midas_es.evaluate(**mined.tables, kb=mined.kb).rules.set_index("rule")
    training_count, loss_count = map(
        int, re.search(r"from (\d+) inspections with (\d+)", mined.text.replace(",", "")).groups()
    )
    printed_statistics = RULE_STATISTICS_PATTERN.findall(mined.text)
    assert len(printed_statistics) == len(mined.rules)
    for (
        support,
        printed_count,
        confidence,
        lift,
        holdout_hit_count,
        holdout_count,
        name,
    ) in printed_statistics:
        covered_count, hit_count = (
            rule_metrics.at[name, "fired"] - int(holdout_count),
            rule_metrics.at[name, "hits"] - int(holdout_hit_count),
        )
        assert printed_count == f"{covered_count:,}"
        assert (support, confidence) == (
            f"{100 * covered_count / training_count:.1f}",
            f"{100 * hit_count / covered_count:.1f}",
        )
        assert float(lift) == pytest.approx(
            hit_count / covered_count * training_count / loss_count, abs=0.0051
        )


def test_mine_ignores_row_order(mined):
    shuffled = {name: table.sample(frac=1, random_state=1) for name, table in mined.tables.items()}
    assert midas_es.mine(**shuffled, kb=mined.kb, method=mined.method).text == mined.text


def test_mine_ranks_planted_group_first_without_accusing_it(mined):
    tables, matches_rule = make_planted_dataset(seed=1)
    del tables["inspections"]
    results = midas_es.analyze(**tables, kb=mined.kb, as_of=INSPECTION_DATE.date()).results
    assert roc_auc_score(matches_rule[results["customer_id"]], results["score"]) > 0.9
    group_rules = [rule for rule in mined.rules.values() if rule.topic in ("Kind of customer", "Meter")]
    assert group_rules
    assert sum(max(rule.points, 0) for rule in group_rules) + mined.result.starting_points <= 15.1


def test_mine_refits_points_only_of_rules_that_fire(mined):
    knowledge_base = load_knowledge_base_from_paths(mined.kb)[0]
    points = {name: knowledge_base.get_effective_points(rule) for name, rule in knowledge_base.rules.items()}
    assert 0 <= points["rural"] < 10
    assert 'zone = "rural"' not in [unparse_expression(rule.condition) for rule in mined.rules.values()]
    assert points["three_phase"] > 1
    assert (points["never_seen"], points["noted"]) == (30, 7)
