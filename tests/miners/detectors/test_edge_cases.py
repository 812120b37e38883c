"""Facts and verdicts of degenerate datasets."""

import pandas as pd
import pytest

import midas_es
from midas_es.miners.facts.registry import DETECTORS
from tests.miners.detectors.test_invariants import FACT_RULES
from tests.support.detector_datasets import make_irregular_dataset, make_monthly_bills

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
VERDICT_RULES = f"""{FACT_RULES}
column meter_status: text in bills
rule low when recent < street or usual_rank < 10% or variability > 1 or step_drop > 30% then add 20 points
rule flag when score >= 20 then suspect
"""
SMALL_DATASET = make_irregular_dataset(0, 8)
EDGE_CASES = {
    "one customer": ({"bills": make_monthly_bills([10] * 30)}, 1),
    "one bill": ({"bills": make_monthly_bills([10])}, 1),
    "only a date and an energy": ({"bills": make_monthly_bills([10]).drop(columns="period_start")}, 1),
    "only zeros": ({"bills": make_monthly_bills([0] * 30)}, 1),
    "only estimates": ({"bills": make_monthly_bills([10] * 30, estimated=True)}, 1),
    "only refunds": ({"bills": make_monthly_bills([-10] * 5)}, 1),
    "customers without bills": (SMALL_DATASET | {"bills": make_monthly_bills([10], "C003")}, 8),
    "an as-of day before all bills": (SMALL_DATASET | {"as_of": "1999-01-01"}, 8),
    "an empty sample": (SMALL_DATASET | {"where": "contracted_kw > 1000"}, 0),
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_degenerate_dataset_gives_every_customer_all_facts_and_a_verdict(compute_facts, kb, case):
    arguments, customer_count = EDGE_CASES[case]
    actual = compute_facts(**arguments, rules=VERDICT_RULES)
    assert len(actual) == customer_count
    assert set(DETECTORS) <= set(actual)
    assert len(midas_es.analyze(**arguments, kb=kb(VERDICT_RULES)).results) == customer_count


def test_consumption_facts_are_missing_without_bills(compute_facts):
    actual = compute_facts(**SMALL_DATASET).loc["C000", list(DETECTORS)].dropna().drop("contract_live")
    assert actual.to_dict() == {"valid_readings": 0, "months_of_history": 0}


def test_empty_knowledge_base_leaves_all_customers_undecided(kb):
    results = midas_es.analyze(**SMALL_DATASET, kb=kb("")).results
    assert (len(results), set(results["verdict"]), set(results["score"])) == (8, {"undecided"}, {0})


def test_absent_columns_take_their_defaults(compute_facts):
    actual = compute_facts(make_monthly_bills([10] * 3)).iloc[0]
    assert (actual["estimated"], actual["multiplier"], actual["solar"]) == (False, 1, False)
    assert pd.isna(actual[["contracted_kw", "activity", "reactive_ratio", "max_kwh_peak"]]).all()
