"""Times inference in midas-es, CLIPS and plain experta, on the same random rules and facts.

python -m benchmarks.inference PYTHON
"""

import argparse
import json
import random
import subprocess
from dataclasses import astuple, dataclass
from pathlib import Path
from time import perf_counter

import numpy as np
lazy from experta import P  # experta can be imported only after experta_compat

from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.inference.experta_backend import _get_gate_engine, compute_truth_table_entry
from midas_es.engine.inference.experta_compat import NOT, Fact, KnowledgeEngine, Rule
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.engine.semantics.analyzer import build_rule_set
from midas_es.engine.symbols import DataType, Symbol, SymbolTable, TableNames

FACT_NAMES = [f"f{rule_index}" for rule_index in range(30)]
MISSING_VALUE_SHARE = 0.05
CONCLUSION_COUNT = 10  # each is drawn by any of three rules
EXPERTA_SAMPLE_SIZE = 1000  # customers for plain experta, whose time is scaled up


@dataclass(frozen=True)
class RandomRule:
    """A rule that all three engines can be given."""

    comparisons: list[tuple[str, str, float]]  # fact, < or >, threshold
    required_conclusions: list[tuple[str, bool]]  # conclusion, and whether it must have been drawn
    conclusion: str | None


@dataclass(frozen=True)
class ArrayFactSource:
    """A fact source over a matrix with one row per fact."""

    days: np.ndarray
    values: np.ndarray

    def get_fact(self, name):
        """Return the values of the fact `name`."""
        return self.values[FACT_NAMES.index(name)]


def generate_random_rules(rule_count, rng):
    """Yield `rule_count` rules from `rng`. A rule uses only the conclusions of earlier rules."""
    for rule_index in range(rule_count):
        facts = rng.sample(FACT_NAMES, rng.choice([2, 3, 3]))
        comparisons = [(fact, rng.choice("<>"), round(rng.uniform(0.2, 0.8), 2)) for fact in facts]
        available_count = min(rule_index // 3, CONCLUSION_COUNT)
        required_conclusions = (
            [(f"c{rng.randrange(available_count)}", rng.random() < 0.5)]
            if available_count and rng.random() < 0.4
            else []
        )
        yield RandomRule(
            comparisons,
            required_conclusions,
            f"c{available_count}" if available_count < CONCLUSION_COUNT else None,
        )


def time_midas(rules, values):
    """Return the seconds that midas-es takes to run `rules` on `values`, and the firing matrix."""

    def format_rule(rule_index, rule):
        conditions = [" ".join(map(str, comparison)) for comparison in rule.comparisons]
        conditions += [name if expected else f"not {name}" for name, expected in rule.required_conclusions]
        action = f"conclude {rule.conclusion}" if rule.conclusion else "add 5 points"
        return f"rule r{rule_index} when {' and '.join(conditions)} then {action}"

    knowledge_base = build_knowledge_base(
        {"drawn": "\n".join(format_rule(*pair) for pair in enumerate(rules))}, table_names=TableNames()
    )
    rule_set = build_rule_set(
        knowledge_base, SymbolTable(dict.fromkeys(FACT_NAMES, Symbol(DataType.NUMBER)), {})
    )
    source = ArrayFactSource(np.zeros(len(values)), values.T.copy())
    compute_truth_table_entry.cache_clear()  # so that experta's work is timed
    _get_gate_engine.cache_clear()
    start = perf_counter()
    fired_by_rule = run_inference(Evaluator(rule_set, source), evaluate_gates_vectorized).fired_by_rule
    return perf_counter() - start, np.array(
        [fired_by_rule[f"r{rule_index}"] for rule_index in range(len(rules))]
    ).T


def time_clips(rules, values, python_path):
    """Return the seconds that CLIPS takes in the interpreter at `python_path`, and the firing matrix."""
    payload = json.dumps([FACT_NAMES, list(map(astuple, rules)), values.tolist()])
    script = Path(__file__).with_name("clips_engine.py")
    seconds, firings = json.loads(subprocess.check_output([python_path, script], input=payload, text=True))
    return seconds, _build_firing_matrix(firings, len(rules))


def time_plain_experta(rules, values):
    """Return the seconds and firing matrix of experta used as in its manual, with one fact per customer."""
    customer_fact, conclusion_fact = type("Customer", (Fact,), {}), type("Conclusion", (Fact,), {})

    def compile_rule(rule_index, rule):
        def fire_rule(engine):
            engine.fired.append(rule_index)
            if rule.conclusion:
                engine.declare(conclusion_fact(name=rule.conclusion))

        comparisons = {
            fact: P(_make_threshold_predicate(operator, threshold))
            for fact, operator, threshold in rule.comparisons
        }
        required_conclusions = [
            conclusion_fact(name=name) if expected else NOT(conclusion_fact(name=name))
            for name, expected in rule.required_conclusions
        ]
        return Rule(customer_fact(**comparisons), *required_conclusions, salience=-rule_index)(fire_rule)

    engine = type(
        "Plain",
        (KnowledgeEngine,),
        {f"r{rule_index}": compile_rule(rule_index, rule) for rule_index, rule in enumerate(rules)},
    )()

    def evaluate_row(row):
        engine.reset()
        engine.fired = []
        engine.declare(customer_fact(**row))
        engine.run()
        return engine.fired

    rows = [dict(zip(FACT_NAMES, row, strict=True)) for row in values.tolist()]
    start = perf_counter()
    firings = [evaluate_row(row) for row in rows]
    return perf_counter() - start, _build_firing_matrix(firings, len(rules))


def _make_threshold_predicate(operator, threshold):
    return (lambda value: value > threshold) if operator == ">" else (lambda value: value < threshold)


def _build_firing_matrix(firings, rule_count):
    fired = np.zeros((len(firings), rule_count), bool)
    for customer_index, rule_indices in enumerate(firings):
        fired[customer_index, rule_indices] = True
    return fired


def measure_engines(python_path, customer_count=81_385, rule_count=100, seed=0):
    """Return the seconds that each engine takes, once its rules are loaded and its facts are in memory."""
    rules, rng = list(generate_random_rules(rule_count, random.Random(seed))), np.random.default_rng(seed)
    values = rng.random((customer_count, len(FACT_NAMES)))
    values[rng.random(values.shape) < MISSING_VALUE_SHARE] = np.nan
    midas_seconds, fired = time_midas(rules, values)
    clips_seconds, fired_in_clips = time_clips(rules, values, python_path)
    experta_seconds, fired_in_experta = time_plain_experta(rules, values[:EXPERTA_SAMPLE_SIZE])
    assert fired.any(0).all()
    assert np.array_equal(fired, fired_in_clips)
    assert np.array_equal(fired[:EXPERTA_SAMPLE_SIZE], fired_in_experta)
    return {
        "midas-es": midas_seconds,
        "CLIPS": clips_seconds,
        "plain experta": experta_seconds * customer_count / len(fired_in_experta),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has clipspy")
    seconds = measure_engines(parser.parse_args().python)
    for engine, elapsed in seconds.items():
        print(f"{engine:<14}{elapsed:9.3f} s{elapsed / seconds['midas-es']:9,.0f} times")
    print(
        f"The firings are the same. Plain experta ran on {EXPERTA_SAMPLE_SIZE:,} customers, "
        "and its time is scaled."
    )
