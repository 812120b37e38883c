"""Property tests: seeded random rules against the reference interpreter, and round trips."""

import re

import pandas as pd
import pytest

from midas_es.api.analysis import run_analysis
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.explanation.condition_trace import trace_conditions
from midas_es.engine.explanation.examples import run_rule_examples
from midas_es.engine.explanation.summaries import build_rules_column
from midas_es.engine.explanation.trace import build_traces
from midas_es.engine.inference.experta_backend import evaluate_gates_per_subject
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.language import nodes
from midas_es.engine.language.formatter import format_source
from midas_es.engine.language.parser import parse_rules, parse_with_recovery
from midas_es.engine.language.unparser import unparse_expression
from midas_es.engine.semantics.lint import lint_rules
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.partition_store import MemoryPartitionStore
from midas_es.pipeline.run import prepare_run
from tests.support import reference_interpreter
from tests.support.dataset_reader import read_dataset
from tests.support.detector_datasets import assign_as_of_dates, make_irregular_dataset
from tests.support.random_rules import AGGREGATES_BY_RESULT_TYPE, RandomRuleGenerator, unparse_statements
from tests.support.reference_interpreter import call_or_none

TOKEN_PATTERN = re.compile(r'"(?:\\.|[^"\\])*"|[\w.%-]+|[<>!]=|\S')


@pytest.fixture(scope="module")
def dataset():
    return read_dataset(**assign_as_of_dates(make_irregular_dataset(1, 16), 1))


@pytest.fixture(scope="module")
def interpreters(dataset):
    return [
        reference_interpreter.ReferenceInterpreter(dataset, customer_index, day)
        for customer_index, day in enumerate(dataset.customers["as_of"])
    ]


@pytest.fixture(scope="module")
def prepare_rules(dataset):
    store = MemoryPartitionStore(dataset, NoteClassifier({}))
    return lambda *texts: prepare_run(
        [],
        {},
        (
            build_knowledge_base(
                {f"{index}": text for index, text in enumerate(texts)}, table_names=TABLE_NAMES
            ),
            "",
        ),
        store,
    )


def create_evaluator(run):
    [(evaluator, _)] = run.store.map_partitions(run.context.select_subjects)
    return evaluator


@pytest.mark.parametrize("data_type", AGGREGATES_BY_RESULT_TYPE)
def test_evaluator_matches_reference_interpreter(prepare_rules, interpreters, data_type):
    lets = [
        nodes.Let(f"fact_{seed}", RandomRuleGenerator(f"{data_type}{seed}").generate_expression(data_type, 3))
        for seed in range(120)
    ]
    evaluator, varying_count = create_evaluator(prepare_rules(unparse_statements(lets))), 0
    for let in lets:
        actual = [
            vectors.get_scalar(evaluator.evaluate_expression(let.value), data_type, item)
            for item in range(len(interpreters))
        ]
        normalize_value = {"text": str.lower, "date": pd.Timestamp}.get(data_type, float)
        actual = [None if item is None else normalize_value(item) for item in actual]
        expected = [
            call_or_none(normalize_value, interpreter.evaluate_expression(let.value))
            for interpreter in interpreters
        ]
        assert actual == (pytest.approx(expected, abs=1e-6) if data_type == "number" else expected), (
            unparse_expression(let.value)
        )
        varying_count += len(set(expected)) > 2
    assert varying_count > 10


@pytest.mark.parametrize("seed", range(12))
def test_both_backends_match_reference_interpreter(prepare_rules, interpreters, seed):
    statements = RandomRuleGenerator(seed).generate_statements()
    run = prepare_rules(unparse_statements(statements))
    expected = [subject.run_inference(statements) for subject in interpreters]
    assert len({score for _, score, _ in expected}) > 1
    for evaluate_gates in evaluate_gates_vectorized, evaluate_gates_per_subject:
        result = run_inference(create_evaluator(run), evaluate_gates)
        assert expected == [
            (
                {name for name in result.fired_by_rule if result.fired_by_rule[name][subject]},
                result.score[subject],
                nodes.VERDICTS[verdict],
            )
            for subject, verdict in enumerate(result.verdict)
        ]
    rule_set = run.context.rule_set
    for trace, rule_names, interpreter in zip(
        build_traces(result), build_rules_column(result).to_pylist(), interpreters, strict=True
    ):
        points = [firing.points for firing in trace.firings]
        assert points == [float(interpreter.compute_points(firing.rule)) for firing in trace.firings]
        sort_keys = [(firing.is_starting, -abs(firing.points)) for firing in trace.firings]
        assert sort_keys == sorted(sort_keys)
        assert rule_names.split() == [firing.rule.name for firing in trace.firings]
    for rule in rule_set.rules:
        assert result.get_activation(rule.name) == pytest.approx(
            [
                interpreter.evaluate_rule(rule) * interpreter.compute_activation(rule.ramp)
                for interpreter in interpreters
            ]
        )
    assert {
        rule.name for rule in rule_set.rules if trace_conditions(result.session, rule, 3).is_met
    } == expected[3][0]
    unsatisfiable_rules = {
        diagnostic.message.parameters["rule"]
        for diagnostic in lint_rules(rule_set)
        if diagnostic.code == "unsatisfiable-rule"
    }
    assert not unsatisfiable_rules & set().union(*(fired for fired, _, _ in expected))
    assert {diagnostic.code for diagnostic in run_rule_examples(rule_set)} <= {
        "example-not-fired",
        "example-points",
    }


@pytest.mark.parametrize("seed", range(3))
def test_results_ignore_statement_and_file_order(prepare_rules, seed):
    statements = RandomRuleGenerator(seed).generate_statements()
    shuffled = RandomRuleGenerator(seed).sample(statements, len(statements))
    runs = (
        prepare_rules(unparse_statements(statements)),
        prepare_rules(unparse_statements(shuffled[7:]), unparse_statements(shuffled[:7])),
    )
    pd.testing.assert_frame_equal(*(run_analysis(run).results for run in runs))


def generate_all_statement_types(seed):
    other_statements = parse_rules(
        'terms a: "x", "y # z", "w"  column b: yes/no in customers  base_rate 4.7%  peers by zone, tariff '
        'weight c = -1.5 was 2 for "9f2c"  weight d = 3  let e = -f * -2 + sum(kwh of gas bills) '
        'rule g when median(h among same i where j) > 1 then clear inspect "k" because "l" example silent '
        "let m = count(others among others within 12.5 m where m) + sum(with among others with same within)",
        table_names=TABLE_NAMES,
    )
    statements = [*RandomRuleGenerator(seed).generate_statements(3, 2), *other_statements]
    return RandomRuleGenerator(seed).sample(statements, len(statements))


def test_unparsed_statements_parse_to_same_ast():
    for statements in map(generate_all_statement_types, range(30)):
        assert parse_rules(unparse_statements(statements), table_names=TABLE_NAMES) == statements


def test_format_source_preserves_ast_and_comments_and_is_idempotent():
    for seed in range(25):
        statements, rng = generate_all_statement_types(seed), RandomRuleGenerator(seed)
        separators = [" "] * 60 + ["\n", "\t", "\n\n\n", ' # "{} \n', "\n  #{}\n", "\n\n# {}\n\n"]
        tokens = TOKEN_PATTERN.findall(unparse_statements(statements))
        text = "".join(
            rng.choice(separators).format(f"<{index}>") + token for index, token in enumerate([*tokens, ""])
        )
        formatted_text = format_source(text, table_names=TABLE_NAMES)
        assert parse_rules(formatted_text, table_names=TABLE_NAMES) == statements
        assert sorted(re.findall(r"<\d+>", formatted_text)) == sorted(re.findall(r"<\d+>", text))
        assert format_source(formatted_text, table_names=TABLE_NAMES) == formatted_text


def test_parse_with_recovery_locates_errors_in_mutated_source():
    tokens = TOKEN_PATTERN.findall(unparse_statements(generate_all_statement_types(0)))
    for rng in map(RandomRuleGenerator, range(150)):
        start = rng.choice(
            [index for index, token in enumerate(tokens) if token in ("rule", "let", "terms", "weight")]
        )
        mutated_tokens = tokens[start : start + rng.randint(2, 60)]
        mutated_tokens[rng.randrange(len(mutated_tokens))] = rng.choice(
            [rng.choice(tokens), "", "\n", "§", "“", "\x00", "½"]
        )
        for diagnostic in parse_with_recovery(" ".join(mutated_tokens), "a.rules", table_names=TABLE_NAMES)[
            1
        ]:
            assert re.fullmatch(r"a\.rules:\d:\d+: error\[[a-z-]+\]: .+\n.*\n +\^", str(diagnostic))
