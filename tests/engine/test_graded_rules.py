"""Tests of graded points, topics and lookups."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.engine.diagnostics import RulesError
from midas_es.engine.explanation.condition_trace import trace_conditions
from midas_es.engine.explanation.examples import run_rule_examples
from midas_es.engine.explanation.trace import build_traces
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.engine.inference.session import run_inference
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.language import nodes
from midas_es.engine.language.formatter import format_source
from midas_es.engine.language.parser import parse_rules, parse_with_recovery
from midas_es.engine.language.unparser import MAX_LINE_WIDTH, unparse_statement
from midas_es.engine.semantics.lint import lint_rules
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.partition_store import MemoryPartitionStore
from midas_es.pipeline.run import prepare_run
from midas_es.results.rule_coverage import find_missing_columns
from tests.support.dataset_reader import read_dataset
from tests.support.detector_datasets import make_monthly_bills

CUSTOMERS = pd.DataFrame(
    {
        "customer_id": list("ABCDEF"),
        "contracted_kw": [1, 10, 10.01, 15, 30, np.nan],
        "zone": ["Cádiz", "CADIZ", "north", "north", "south", None],
    }
)
BILLS = pd.concat([make_monthly_bills([5] * 3, name) for name in CUSTOMERS["customer_id"]])
GRADED_RULE = "rule large then add up to 12 points as contracted_kw goes from 10 to 20\n"


def parse_knowledge_base(source):
    return build_knowledge_base({"kb/ours.rules": source}, table_names=TABLE_NAMES)


@pytest.fixture(scope="module")
def prepare_source():
    store = MemoryPartitionStore(read_dataset(bills=BILLS, customers=CUSTOMERS), NoteClassifier({}))
    return lambda source: prepare_run([], {}, (parse_knowledge_base(source), ""), store)


@pytest.fixture
def infer_source(prepare_source):
    def infer_source(source):
        run = prepare_source(source)
        [(evaluator, _)] = run.store.map_partitions(run.context.select_subjects)
        return run_inference(evaluator, evaluate_gates_per_subject)

    return infer_source


@pytest.fixture
def analyze_source(kb):
    def analyze_source(source):
        results = midas_es.analyze(BILLS, customers=CUSTOMERS, kb=kb(source)).results
        return results.set_index("customer_id").sort_index()

    return analyze_source


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("add up to 12 points as contracted_kw goes from 10 to 20", [0, 0, 0, 6, 12, 0]),
        ("subtract up to 1 point as contracted_kw goes from 15 to -5", [-0.7, -0.3, -0.2, 0, 0, 0]),
        ("add up to 2 points as contracted_kw goes from 10 to 10", [0, 0, 2, 2, 2, 0]),
        (
            'add up to 9 points as lookup zone in ["cadiz": 1, "North": 4] goes from 0 to 9',
            [1, 1, 4, 4, 0, 0],
        ),
        (
            'add up to 9 points as lookup zone in ["south": 1] otherwise 2 goes from 0 to 9',
            [2, 2, 2, 2, 1, 2],
        ),
        (
            "add up to 9 points as lookup contracted_kw in [15: 3, 1: 2, 1: 7] goes from 0 to 9",
            [2, 0, 0, 3, 0, 0],
        ),
        (
            "add up to 9 points as count(kwh among same zone where contracted_kw > 12) goes from 0 to 9",
            [0, 0, 1, 1, 1, 0],
        ),
    ],
)
def test_score_follows_ramp(analyze_source, action, expected):
    assert analyze_source(f"rule graded then {action}")["score"].tolist() == expected


def test_weight_replaces_full_amount(infer_source):
    inference = infer_source(f"{GRADED_RULE} weight large = -5")
    [firing] = build_traces(inference)[3].firings
    assert (firing.points, firing.max_points, firing.topic) == (-2.5, -5, "ours")
    assert inference.get_activation("large") == pytest.approx([0, 0, 0.001, 0.5, 1, 0])


def test_result_columns_follow_each_subjects_points(analyze_source):
    results = analyze_source(
        f"""{GRADED_RULE} and conclude possible_tampering
        rule fixed when kwh > 0 then add 8 points and conclude possible_meter_fault because "Fixed."
        rule accuse when score > 0 then suspect"""
    )
    assert results["rules"]["D"] == "fixed large accuse"
    assert results["rules"]["E"] == "large fixed accuse"
    assert results["reason"]["C":"E"].tolist() == [
        "Fixed.",
        "Fixed. large: contracted_kw > 10 (it is 15).",
        "large: contracted_kw > 10 (it is 30). Fixed.",
    ]
    assert results["kind"]["D":"E"].tolist() == ["meter_fault", "tampering"]


def test_trace_conditions_reports_unmet_ramp(infer_source):
    session = infer_source(GRADED_RULE).session
    rule = session.evaluator.rule_set.knowledge_base.rules["large"]
    traces = [trace_conditions(session, rule, index).children for index in (0, 3, 5)]
    assert [(child.text, child.is_met) for [child] in traces] == [
        ("contracted_kw > 10", is_met) for is_met in (False, True, None)
    ]


def test_find_missing_columns_includes_graded_value(prepare_source):
    run = prepare_source("rule peak then add up to 2 points as max_kw goes from 1 to 2")
    assert find_missing_columns(run.context.rule_set, run.store.column_types) == {"peak": ["max_kw"]}


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [("to 20", "to 21", True), ("from 10", "from 9", True), ("* 2", "* 3", True), ("Meter", "Load", False)],
)
def test_fingerprint_covers_ramp_and_lets_but_not_topic(old, new, is_changed):
    source = 'let size = kwh * 2 rule a topic "Meter" then add up to 5 points as size goes from 10 to 20'
    first, second = (
        knowledge_base.compute_fingerprint(knowledge_base.rules["a"])
        for knowledge_base in map(parse_knowledge_base, (source, source.replace(old, new)))
    )
    assert (first != second) == is_changed


@pytest.mark.parametrize(("points", "expected_codes"), [(6, []), (6.1, ["example-points"])])
def test_example_checks_written_points(prepare_source, points, expected_codes):
    source = f"{GRADED_RULE} example fires with contracted_kw = 15 giving {points} points weight large = 1"
    diagnostics = run_rule_examples(prepare_source(source).context.rule_set)
    assert [diagnostic.code for diagnostic in diagnostics] == expected_codes


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("rule a then add 2 points", "missing-condition"),
        (f"{GRADED_RULE} and add 2 points", "mixed-graded-points"),
        (f"{GRADED_RULE} example silent giving 2 points", "unexpected-token"),
        ("rule a then add 2 points as kwh goes from 1 to 2", "invalid-graded-points"),
        ("rule a then add up to 2 points as kwh from 1 to 2", "invalid-graded-points"),
        ("rule a then add up to 2 points as kwh goes from 1 to kvarh", "invalid-graded-points"),
        ("rule a then add up to 2 points as kwh goes from 0,5 to 2", "decimal-comma"),
        ('let a = lookup zone in ["a": 1,5]', "decimal-comma"),
        ('let a = lookup zone in ["a" = 1]', "invalid-lookup"),
        ("rule a\n topic Meter when yes then clear", "invalid-topic"),
        ('rule a topic "A" when yes then clear topic "B"', "duplicate-clause"),
    ],
)
def test_parser_reports_invalid_syntax(source, code):
    assert [error.code for error in parse_with_recovery(source, table_names=TABLE_NAMES).diagnostics] == [
        code
    ]


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("score", "invalid-graded-value"),
        ("doubled", "invalid-graded-value"),
        ("found", "invalid-graded-value"),
        ("zone", "type-mismatch"),
        ("lookup zone in [1: 2]", "type-mismatch"),
        ("lookup estimated in [yes: 2]", "type-mismatch"),
    ],
)
def test_analyzer_rejects_invalid_graded_value(prepare_source, value, code):
    with pytest.raises(RulesError) as error:
        prepare_source(
            "let doubled = score * 2 rule b when kwh > 0 then conclude found "
            f"rule a then add up to 2 points as {value} goes from 1 to 2"
        )
    assert [diagnostic.code for diagnostic in error.value.diagnostics] == [code]


@pytest.mark.parametrize(
    ("ramp", "expected_codes"),
    [
        ("size goes from 1 to 2", []),
        ("size goes from 2 to 2", ["equal-ramp-ends"]),
        ("size goes from 10% to 40", ["unit-mismatch"]),
        ("size goes from 1 to 2.000", ["thousands-separator"]),
        ("step_drop goes from 0 to 40", ["unused-let", "unit-mismatch"]),
        ('size * lookup zone in ["Cádiz": 1, "CADIZ": 2] goes from 1 to 2', ["duplicate-lookup-key"]),
    ],
)
def test_lint_checks_ramps_and_lookups(prepare_source, ramp, expected_codes):
    run = prepare_source(f"{GRADED_RULE} let size = kwh rule a then add up to 2 points as {ramp}")
    assert [warning.code for warning in lint_rules(run.context.rule_set)] == expected_codes


@pytest.mark.parametrize("name", ["topic", "lookup", "up", "to", "as", "goes", "from", "giving", "weight"])
def test_new_keywords_remain_valid_names(name):
    source = f"""column {name}: number in bills
        let {name} = {name}
        let other = lookup {name} in [1: 2] + sum({name} of bills where {name} not in [1]) * {name} - 1
        rule {name} when {name} in [1] and {name} is missing or {name}
        then add up to 2 points as {name} goes from 1 to 2 and conclude {name}
        example fires with {name} giving 2 points"""
    statements = parse_rules(source, table_names=TABLE_NAMES)
    assert statements[1].value == statements[3].ramp.value == nodes.Name(name)
    assert parse_rules("".join(map(unparse_statement, statements)), table_names=TABLE_NAMES) == statements


def test_format_source_wraps_long_lookup_and_keeps_comment_with_entry():
    entries = ", ".join(f'"Z: {index}": {index}%' for index in range(300))
    source = f'let rate = lookup zone in [{entries},\n"last": 1, # comment\n"end": 2] otherwise 1%'
    formatted = format_source(source, table_names=TABLE_NAMES)
    assert max(map(len, formatted.splitlines())) <= MAX_LINE_WIDTH
    assert '"last": 1,  # comment\n' in formatted
    assert parse_rules(formatted, table_names=TABLE_NAMES) == parse_rules(source, table_names=TABLE_NAMES)
    assert format_source(formatted, table_names=TABLE_NAMES) == formatted
