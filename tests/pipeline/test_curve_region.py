"""A simulated region of hourly curves with metered transformers, through every pass."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.miners.detectors import DETECTORS
from midas_es.miners.rules.features.candidates import build_candidate_features
from midas_es.pipeline import meter_fitting
from midas_es.pipeline.run import prepare_run
from midas_es.pipeline.training import InspectionSelector
from midas_es.reports.terminal.explanation import format_explanation
from tests.support.partitioning import force_small_partitions

CURVE_FACTS = [name for name, detector in DETECTORS.items() if "intervals" in detector.required_columns]
RULES = "let night_load = mean(kw of intervals where hour < 6 and not estimated, last 30 days)\n"
AS_OF = pd.Timestamp("2025-12-21")


@pytest.fixture(scope="module")
def region():
    simulation = midas_es.simulate(48, 2, seed=3, curves=True)
    simulation.bills.loc[simulation.bills["customer_id"] == "H00020", "transformer_id"] = "T00002"
    return simulation


@pytest.fixture(scope="module")
def rules_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("kb")
    (directory / "night.rules").write_text(RULES, "utf-8")
    return directory


@pytest.fixture(scope="module")
def compute_curve_facts(rules_directory):
    def compute_facts(bills, transformers, **options):
        names = [*CURVE_FACTS, "night_load"]
        return midas_es.facts(bills, names, transformers=transformers, kb=rules_directory, **options)

    return compute_facts


@pytest.fixture(scope="module")
def expected_facts(region, compute_curve_facts):
    return compute_curve_facts(region.bills, region.transformers, as_of=AS_OF)


@pytest.fixture(scope="module")
def analysis(region):
    return midas_es.analyze(region.bills, transformers=region.transformers)


def test_analyze_finds_planted_losses_in_two_months_of_curves(region, analysis):
    results = analysis.results.merge(region.truth, on="customer_id").set_index("customer_id")
    assert ((results["verdict"] == "suspect") == results["loss"]).all()
    assert set(results["verdict"][results["story"] == "ordinary"]) == {"clear"}
    assert "wrong_transformer" in results.loc["H00020", "rules"]
    under_recorded = results.loc[["H00001", "H00025", "H00026"]]  # The last one only since a step.
    assert under_recorded["rules"].str.contains("records_a_share").all()
    assert under_recorded["unbilled_kwh"].tolist() == pytest.approx(
        under_recorded["lost_kwh"].tolist(), rel=0.1
    )


def test_customer_page_and_text_show_heat_map(region, analysis, tmp_path):
    explanation = analysis.explain("H00002")
    curve = explanation.customer_detail.curve
    assert np.ravel(curve.net_kw).tolist() == region.bills.query("customer_id == 'H00002'")["kwh"].tolist()
    assert curve.step_date == region.truth["onset"][1].date()
    explanation.write(path := tmp_path / "page.html")
    assert f"Step on {curve.step_date}" in path.read_text("utf-8")
    assert f"^ step on {curve.step_date}" in format_explanation(explanation.customer_detail)


def test_interval_aggregate_matches_pandas(region, expected_facts):
    starts = region.bills["period_start"]
    is_selected = starts.between(AS_OF - pd.Timedelta(days=30), AS_OF, "left") & (starts.dt.hour < 6)
    expected = region.bills[is_selected & ~region.bills["estimated"]].groupby("customer_id")["kwh"].mean()
    assert expected_facts["night_load"].tolist() == pytest.approx(expected.tolist())


def test_curve_facts_ignore_intervals_from_as_of_day(region, expected_facts, compute_curve_facts):
    assert expected_facts[["recorded_share", "shape_against_peers", "peer_step"]].notna().any().all()
    tables = (table[table["period_start"] < AS_OF] for table in (region.bills, region.transformers))
    pd.testing.assert_frame_equal(compute_curve_facts(*tables), expected_facts, check_exact=True)


def test_training_facts_ignore_intervals_from_inspection_day(region, expected_facts, rules_directory):
    inspections = pd.DataFrame({"customer_id": ["H00025"], "date": AS_OF, "result": "fraud"})
    options = {"inspections": inspections, "transformers": region.transformers, "kb": rules_directory}
    run = prepare_run(region.bills, options, selector=(selector := InspectionSelector(False)))
    [facts] = run.store.map_partitions(lambda partition: run.context.select_subjects(partition, selector)[1])
    names = ["recorded_share", "curve_days", "shape_against_peers"]
    expected = expected_facts.set_index("customer_id").loc["H00025", names].tolist()
    assert [facts.get_numeric_fact(name).item() for name in names] == expected


def test_curve_facts_ignore_row_order_and_partitioning(
    region, expected_facts, compute_curve_facts, monkeypatch
):
    force_small_partitions(monkeypatch)
    monkeypatch.setattr(meter_fitting, "MAX_CUSTOMER_DAYS_PER_PASS", 1)
    actual = compute_curve_facts(
        region.bills.sample(frac=1, random_state=0), region.transformers, as_of=AS_OF
    )
    pd.testing.assert_frame_equal(actual, expected_facts, check_exact=True)


def test_curve_facts_are_mining_candidates_only_with_intervals(region, rules_directory):
    def list_candidates(bills):
        run = prepare_run(bills, {"kb": rules_directory}, include_profile=True)
        return {feature.name for feature in build_candidate_features(run.context.rule_set, run.profile)}

    assert set(CURVE_FACTS) - list_candidates(region.bills[:3000]) == {"curve_step_date"}
    assert list_candidates(midas_es.simulate(5, 12).bills).isdisjoint(CURVE_FACTS)


def test_daily_intervals_give_step_but_no_hourly_facts(region, compute_curve_facts):
    days = region.bills["period_start"].dt.normalize()
    bills = region.bills.groupby(["customer_id", "transformer_id", days], as_index=False)["kwh"].sum()
    customers = pd.DataFrame({"customer_id": ["H00003", "unbilled"], "as_of": ["2020-01-01", "2026-01-01"]})
    facts = compute_curve_facts(bills, region.transformers, customers=customers).set_index("customer_id")
    assert facts.loc["H00002", "curve_step_date"] == region.truth["onset"][1]
    assert facts.loc[["H00002", "H00003", "unbilled"], "curve_days"].tolist() == [61, 0, 0]
    assert facts[["base_load", "shape_change", "recorded_share", "night_load"]].isna().all().all()
