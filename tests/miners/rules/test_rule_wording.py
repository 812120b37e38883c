"""The candidate features' metadata, and the wording of the mined rules that test them."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.explanation.rendering import build_reason_template, render_template
from midas_es.engine.symbols import DataType
from midas_es.miners.detectors import DETECTORS
from midas_es.miners.rules.binning import Predicate
from midas_es.miners.rules.export import format_rule_file
from midas_es.miners.rules.features.detectors import generate_detector_features
from midas_es.miners.rules.models import CoverageCounts, FeatureRamp, MinedRule, MiningResult, RateLookup
from midas_es.miners.rules.provenance import TrainingProvenance
from midas_es.pipeline.rule_loading import load_knowledge_base_from_paths
from midas_es.pipeline.training import load_training_data
from midas_es.simulation.generator import simulate

WRITTEN_RULES = """\
let jumpiness = 1
let zone_loss_rate = 2

rule risky_zone
  when jumpiness > zone_loss_rate + kwh
  then conclude hard_evidence and conclude low_use_explained and conclude drop_explained

rule worth_a_visit
  when score >= 20 or hard_evidence unless low_use_explained or drop_explained
  then suspect
"""
SPECIAL_VALUE = 'a {kwh} "b" \\'
COUNTS = CoverageCounts(100, 20)
PROVENANCE = TrainingProvenance("0123456789ab", "2025-01-01")
LOSS_RATE = 0.1


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    """Return a simulated region with gas bills and custom columns, and its candidate features."""
    bills = simulate(150, months=40, seed=2).bills
    rng = np.random.default_rng(0)
    customer_indices = pd.factorize(bills["customer_id"])[0]
    bills = bills.assign(
        service="electricity",
        meter_status=rng.choice(["S0", "S1", SPECIAL_VALUE], len(bills), p=[0.9, 0.05, 0.05]),
        meter_model=np.array(["M1", "M2", None])[customer_indices % 3],
        sealed=customer_indices % 2 == 0,
    )
    gas_bills = bills[customer_indices % 4 == 0].assign(service="gas")
    bills = pd.concat([bills, gas_bills], ignore_index=True)
    kb_directory = tmp_path_factory.mktemp("kb")
    (kb_directory / "written.rules").write_text(WRITTEN_RULES)
    data = load_training_data(bills, {"kb": kb_directory}, uninspected_clean=True, include_features=True)
    features = {candidate.name: candidate for candidate in data.candidates}
    columns = data.training_set.features
    lookups, usual_values = {}, {}
    for name, feature in features.items():
        if feature.data_type == DataType.TEXT:
            keys = sorted(columns[name].dropna().unique())
            lookups[name] = RateLookup(
                {key: (0.2, 0.04)[index % 2] for index, key in enumerate(keys)}, LOSS_RATE
            )
        elif feature.data_type == DataType.NUMBER and columns[name].notna().any():
            usual_values[name] = float(columns[name].median())
    result = MiningResult(
        "scorecard",
        CoverageCounts(900, 90),
        CoverageCounts(100, 10),
        lookups=lookups,
        usual_values=usual_values,
        guard_conclusion="hard_evidence",
    )
    rule_set = data.run.context.rule_set
    return SimpleNamespace(bills=bills, kb=kb_directory, features=features, result=result, rule_set=rule_set)


def make_rule(*predicates, ramp=None, points=5.0):
    return MinedRule(predicates, points, COUNTS, COUNTS, ramp)


def write_rules(region, directory, rules, **changes):
    result = replace(region.result, rules=tuple(rules), **changes)
    path = directory / "mined.rules"
    path.write_text(format_rule_file(result, region.features, region.rule_set, PROVENANCE))
    (directory / "written.rules").write_text(WRITTEN_RULES)
    return path


def load_mined_rules(path):
    rules = load_knowledge_base_from_paths(path.parent)[0].rules.values()
    return [rule for rule in rules if rule.location.path == str(path)]


def assert_checks_clean(path):
    check_result = midas_es.check(kb=path.parent)
    assert not check_result.failed_examples
    assert not check_result.warnings
    assert midas_es.fmt([path], write=False) == {path: False}


def render_reasons(region, path):
    """Return the distinct reasons of each rule in `path`, over the customers for whom it fires."""
    run = load_training_data(region.bills, {"kb": path.parent}, uninspected_clean=True).run
    rules = load_mined_rules(path)

    def render_partition(partition):
        evaluator, _ = run.context.select_subjects(partition)
        reasons = {}
        for rule in rules:
            # The guard is false for every customer, and needs an inference session.
            operands = getattr(rule.firing_condition, "operands", (rule.firing_condition,))
            is_firing = np.ones(partition.customer_count, bool)
            for operand in operands:
                if "hard_evidence" not in repr(operand):
                    is_firing &= vectors.get_array(evaluator.evaluate_expression(operand)) == 1
            template = build_reason_template(run.context.rule_set, rule)
            reasons[rule.name] = set(
                render_template(evaluator, template, np.flatnonzero(is_firing)).to_pylist()
            )
        return reasons

    (reasons,) = run.store.map_partitions(render_partition)
    return reasons


def generate_rules(region, direction, points):
    """Yield a rule for every candidate, graded in `direction` where its type allows that."""
    for name, feature in region.features.items():
        if feature.data_type == DataType.YES_NO:
            yield make_rule(Predicate(name, "in", (direction > 0,)), points=points)
        elif feature.data_type == DataType.TEXT:
            yield make_rule(ramp=FeatureRamp(name, 0.08, round(0.08 + 0.05 * direction, 2)), points=points)
        else:
            start = float(f"{region.result.usual_values.get(name, 1):.2g}")
            yield make_rule(ramp=FeatureRamp(name, start, round(start + direction, 6)), points=points)


def assert_plain_wording(region, path):
    rules, reasons = load_mined_rules(path), render_reasons(region, path)
    # A utility's own values are shown as they are, such as the tariff `three_zone`.
    values = {value for lookup in region.result.lookups.values() for value in lookup.rates}
    value_pattern = "|".join(re.escape(value) for value in values if re.search("[_{]", value))
    assert sum(map(bool, reasons.values())) > len(rules) / 3
    for rule in rules:
        assert rule.topic
        assert (rule.inspect is not None) == (rule.points > 0)
        assert len(rule.examples) == (rule.ramp is not None)
        for text in rule.title, *reasons[rule.name], rule.inspect.value if rule.inspect else "None":
            assert not re.search(r"_|unknown|\.\.\.|[{}]|^[a-z]", re.sub(value_pattern, "X", text)), rule.name


@pytest.mark.parametrize(("direction", "points"), [(1, 5.0), (-1, -5.0)])
def test_format_rule_file_words_every_candidate(region, tmp_path, direction, points):
    path = write_rules(region, tmp_path, generate_rules(region, direction, points))
    assert len(load_mined_rules(path)) == len(region.features)
    assert_checks_clean(path)
    assert_plain_wording(region, path)


def test_format_rule_file_words_random_conjunctions(region, tmp_path):
    rng = np.random.default_rng(0)

    def draw_predicate(name):
        data_type = region.features[name].data_type
        if data_type == DataType.YES_NO:
            return Predicate(name, "in", (bool(rng.integers(2)),))
        operators = [">", "<=", "known", *(["in", "not in"] if data_type == DataType.TEXT else [">", "<="])]
        operator = str(rng.choice(operators))
        if operator == "known":
            return Predicate(name, operator)
        if operator.endswith("in"):
            return Predicate(name, operator, tuple(region.result.lookups[name].rates)[: rng.integers(1, 6)])
        return Predicate(name, operator, float(f"{region.result.usual_values.get(name, LOSS_RATE):.2g}"))

    names = sorted(region.features)
    categorical_names = [name for name in names if region.features[name].data_type != DataType.NUMBER]
    graded_rules = [rule for rule in generate_rules(region, 1, 5.0) if rule.ramp]
    rules = []
    for name in categorical_names * 3:
        graded_rule = graded_rules.pop(rng.integers(len(graded_rules)))
        if (other_name := graded_rule.ramp.feature_name) != name:
            rules.append(replace(graded_rule, predicates=(draw_predicate(name),)))
            rules.append(make_rule(draw_predicate(name), draw_predicate(other_name), points=-2.0))
    rules += [make_rule(Predicate(name, "missing")) for name in names if name.startswith("months_since")]
    path = write_rules(region, tmp_path, rules)
    assert_checks_clean(path)
    assert_plain_wording(region, path)


@pytest.mark.parametrize(
    ("rule", "expected_name", "expected_title"),
    [
        (
            make_rule(ramp=FeatureRamp("lowest_to_average", 0.6, 0.1)),
            "low_lowest_bill",
            "Its lowest daily use is under 60% of its average use",
        ),
        (
            make_rule(ramp=FeatureRamp("months_since_meter_change", 12, 1)),
            "recent_meter_change",
            "Its last change of meter was under 12 months ago",
        ),
        (
            make_rule(Predicate("months_since_meter_change", "missing")),
            "no_meter_change",
            "There has never been any change of meter in its records",
        ),
        (
            make_rule(Predicate("count_meter_status_s1", ">", 0.0)),
            "high_meter_status_s1_count",
            "The number of bills with meter status S1 is at least 1",
        ),
        (
            make_rule(ramp=FeatureRamp("zone", 0.12, 0.2)),
            "risky_zone_2",
            "Its zone is one where past visits found more losses than usual",
        ),
        (
            make_rule(ramp=FeatureRamp("zone", 0.05, 0.2)),
            "risky_zone_2",
            "Its zone is not among those with the fewest past losses",
        ),
        (
            make_rule(Predicate("last_daily_use", "<=", 5.0), ramp=FeatureRamp("last_daily_use", 2, 9)),
            "high_last_daily_use",
            "Its use on the last bill is between 2 kWh a day and 5 kWh a day",
        ),
    ],
)
def test_format_rule_file_title_claims_only_the_bound(region, tmp_path, rule, expected_name, expected_title):
    path = write_rules(region, tmp_path, [rule])
    (statement,) = load_mined_rules(path)
    assert (statement.name, statement.title) == (expected_name, expected_title)
    assert_checks_clean(path)


@pytest.mark.parametrize(
    ("start", "expected_suffix"), [(0.4, ""), (0.6, " Any figure that is under 60% counts towards a visit.")]
)
def test_format_rule_file_states_the_bound_if_the_usual_value_fires(region, tmp_path, start, expected_suffix):
    rule = make_rule(ramp=FeatureRamp("lowest_to_average", start, 0.1))
    (statement,) = load_mined_rules(
        write_rules(region, tmp_path, [rule], usual_values={"lowest_to_average": 0.45})
    )
    assert statement.because.value == (
        "Its lowest daily use is {lowest_to_average:%} of its average use; "
        "45% is usual among those inspected." + expected_suffix
    )


def test_format_rule_file_guards_only_rules_that_subtract(region, tmp_path):
    rules = [
        make_rule(ramp=FeatureRamp("unevenness", 0.2, 0.5), points=3.0),
        make_rule(ramp=FeatureRamp("kwh_total", 100, 900), points=-9.0),
        make_rule(Predicate("kwh_total", ">", 5.0), points=-1.0),
    ]
    text = write_rules(region, tmp_path, rules).read_text()
    assert re.findall(r"^  (?:when|topic) .*", text, re.MULTILINE) == [
        '  topic "Level of use"',
        "  when not hard_evidence",
        '  topic "Level of use"',
        "  when kwh_total > 5 unless hard_evidence",
        '  topic "Consumption pattern"',
    ]
    assert TrainingProvenance.parse_header(text) == PROVENANCE


def test_format_rule_file_groups_and_bounds_exclusions(region, tmp_path):
    excluded_features = dict.fromkeys(region.features, Message("test.drift", "It drifts."))
    text = write_rules(region, tmp_path, [], excluded_features=excluded_features).read_text()
    text = text.replace("\n# ", " ")
    assert text.count("It drifts.") == 1
    assert f"and {len(region.features) - 12} more" in text


@pytest.mark.parametrize(
    ("name", "column", "is_group_attribute"),
    [
        ("zone", "zone", True),
        ("meter_model", "meter_model", True),
        ("average_peer_rank", "activity", False),
        ("variability", "zone", False),
        ("hours_at_max_power", "contracted_kw", False),
        ("months_since_meter_change", "meter_id", False),
        ("share_meter_status_s1", "meter_status", False),
        ("count_index_reversal", "index_start", False),
        ("gas_to_power", "service", False),
    ],
)
def test_build_candidate_features_traces_columns_and_groups(region, name, column, is_group_attribute):
    feature = region.features[name]
    assert column in feature.columns
    assert feature.is_group_attribute == is_group_attribute


def test_build_candidate_features_bounds_plainness_and_skips_bookkeeping_columns(region):
    for feature in region.features.values():
        assert 0.7 <= feature.plainness <= 1
        assert not feature.columns & {"reading_skipped", "region_anomaly", "prepaid_kwh"}
    assert region.features["lowest_to_average"].plainness > region.features["streak"].plainness


def test_generate_detector_features_has_declared_wording_for_every_detector():
    columns = {column for detector in DETECTORS.values() for column in detector.required_columns}
    specs = list(generate_detector_features(columns))
    assert [spec.name for spec in specs if spec.wording.label.id == "feature.detector"] == []
    assert len(specs) == sum(detector.symbol.data_type != DataType.DATE for detector in DETECTORS.values())
