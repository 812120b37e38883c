"""Tests that explanations and examples run the network in experta, and not its truth tables."""

from types import SimpleNamespace

import pytest

import midas_es
from midas_es.engine.explanation.condition_trace import trace_conditions
from midas_es.engine.inference import experta_backend, vectorized_backend
from tests.support.sample_district import DISTRICT_RULES, make_district_bills


@pytest.fixture
def disable_truth_tables(monkeypatch):
    """Return a function that makes truth tables fail, and lists the rule count of each experta run."""

    def apply_patches():
        rule_counts, run_engine = [], experta_backend._GateEngine.run

        def record_run(engine):
            rule_counts.append(len(engine.get_rules()))
            run_engine(engine)

        monkeypatch.setattr(experta_backend._GateEngine, "run", record_run)
        monkeypatch.setattr(
            vectorized_backend, "compute_truth_table_entry", lambda *_: pytest.fail("a truth table was used")
        )
        return rule_counts

    return apply_patches


def test_example_runs_only_its_own_gates_in_experta(kb, disable_truth_tables):
    rule_counts = disable_truth_tables()
    assert not midas_es.check(kb=kb(DISTRICT_RULES)).failed_examples
    assert rule_counts == [1]


def test_why_not_runs_in_experta(kb, disable_truth_tables):
    analysis = midas_es.analyze(make_district_bills(), kb=kb(DISTRICT_RULES))
    rule_counts = disable_truth_tables()
    assert "fall >= 40%" in str(analysis.explain("steady", why_not="lasting_drop"))
    assert rule_counts


def test_trace_conditions_rejects_vectorized_session():
    session = SimpleNamespace(evaluate_gates=vectorized_backend.evaluate_gates_vectorized)
    with pytest.raises(ValueError, match="evaluate_gates_per_subject"):
        trace_conditions(session, None)
