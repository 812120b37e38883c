"""The J-measure, binning, logistic regression and boosting steps of rule mining."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import midas_es
from midas_es.miners.rules import binning, boosting, logistic
from midas_es.miners.rules.binning import BinnedFeatures, FeatureBins, merge_predicates
from midas_es.miners.rules.boosting import fit_boosted_rules
from midas_es.miners.rules.gri import compute_j_measure, compute_j_upper_bound
from midas_es.miners.rules.logistic import fit_coefficients
from tests.support.planted_region import (
    HANDWRITTEN_RULES,
    INSPECTION_DATE,
    get_bill_loss_mask,
    make_planted_dataset,
)


def test_j_measure_matches_published_value():
    assert compute_j_measure(102 / 10279, 24 / 102, 188 / 10279) == pytest.approx(0.005870, abs=5e-7)
    assert compute_j_measure(0.25, 1.0, 0.5) == pytest.approx(0.25)
    assert compute_j_measure(0.5, 0.01, 0.02) == 0


@given(st.integers(1, 40), st.integers(0, 40), st.integers(1, 200), st.integers(1, 200))
def test_j_upper_bound_holds_for_every_specialization(
    hit_count, miss_count, uncovered_loss_count, uncovered_clean_count
):
    row_count = hit_count + miss_count + uncovered_loss_count + uncovered_clean_count
    base_rate = (hit_count + uncovered_loss_count) / row_count
    hit_counts, miss_counts = np.meshgrid(np.arange(1, hit_count + 1), np.arange(miss_count + 1))
    max_j_measure = compute_j_measure(
        (hit_counts + miss_counts) / row_count, hit_counts / (hit_counts + miss_counts), base_rate
    ).max()
    assert (
        max_j_measure
        <= compute_j_upper_bound(
            (hit_count + miss_count) / row_count, hit_count / (hit_count + miss_count), base_rate
        )
        + 1e-12
    )


@pytest.mark.parametrize(
    ("values", "expected_edges"),
    [
        ([0, 1, 2], [0, 1]),
        ([1 / 12, 2 / 12], [0.1]),
        ([3.45, 9.2, 63400.5], [5, 50000]),
        ([7.0], []),
        ([None], []),
    ],
)
def test_feature_bins_use_roundest_thresholds(values, expected_edges):
    assert FeatureBins.from_column(pd.Series(values * 50, dtype=float)).edges.tolist() == expected_edges


@given(st.lists(st.none() | st.floats(-1e6, 1e6), min_size=1, max_size=80), st.booleans())
def test_predicate_selects_same_rows_on_bins_and_values(values, as_text):
    column = pd.Series(values * 10, dtype=float)
    column = (column % 4 // 1).astype("str") if as_text else column
    bin_indices = (bins := FeatureBins.from_column(column)).assign_bins(column)
    for predicate, bin_mask in bins.generate_predicates(bin_indices, np.arange(len(column)) % 3 == 0):
        assert (bin_mask[bin_indices] == predicate.evaluate_column(column)).all()


def test_merge_predicates_combines_value_lists_of_one_feature():
    def make_zone_predicate(operator, categories):
        return binning.Predicate("zone", operator, tuple(categories))

    numeric_predicate = binning.Predicate("kwh", ">", 1.0)
    assert merge_predicates(
        [make_zone_predicate("not in", "a"), numeric_predicate, make_zone_predicate("not in", "bc")]
    ) == (
        make_zone_predicate("not in", "abc"),
        numeric_predicate,
    )
    assert merge_predicates([make_zone_predicate("not in", "ad"), make_zone_predicate("in", "abc")]) == (
        make_zone_predicate("in", "bc"),
    )
    assert merge_predicates([make_zone_predicate("in", "ab"), make_zone_predicate("in", "bc")]) == (
        make_zone_predicate("in", "b"),
    )


def test_fit_coefficients_matches_ridge_logistic_regression():
    rng = np.random.default_rng(0)
    firings = rng.random((4, 600)) < 0.3
    labels = rng.random(600) < 0.2 + 0.5 * firings[0]
    expected = LogisticRegression(alpha=5, fit_intercept=False, tol=1e-8).fit(firings.T, labels).coef_[0]
    assert fit_coefficients(
        firings, labels, logistic.EMPTY_PRIOR.append_coefficients(np.full(4, 5.0))
    ) == pytest.approx(expected, abs=1e-3)


def test_fit_coefficients_moves_further_from_prior_with_more_rows():
    def fit_coefficient(row_count):
        prior = logistic.EMPTY_PRIOR.append_coefficients(np.array([6.0]), 2.0)
        return fit_coefficients(np.ones((1, row_count), bool), np.arange(row_count) % 2, prior)[0]

    assert 2 > fit_coefficient(4) > fit_coefficient(40) > fit_coefficient(400) > 0


def test_mine_learns_custom_code_from_bills_of_another_service(kb):
    tables, _ = make_planted_dataset(500, signal=False)
    gas = tables["bills"].assign(service="gas")
    # A few clean customers have the code too, or it would give the result away.
    has_code = get_bill_loss_mask(tables) | gas["customer_id"].str.endswith("33")
    gas.loc[has_code & gas["period_end"].dt.month.isin([6, 7, 8]), "meter_status"] = "S7"
    tables["bills"] = pd.concat([tables["bills"].assign(service="electricity"), gas])
    path = kb(
        midas_es.mine(**tables, kb=(kb_path := kb(HANDWRITTEN_RULES)), method="gri").text, "mined.rules"
    )
    assert "column meter_status: text in bills" in path.read_text()
    assert "gas bills" in path.read_text()
    midas_es.check(kb=kb_path, rules=path)
    suspect_ids = midas_es.analyze(**tables, kb=kb_path, rules=path, as_of=INSPECTION_DATE.date()).suspects[
        "customer_id"
    ]
    assert set(suspect_ids) == set(gas["customer_id"][has_code])


def test_boosting_skips_duplicate_of_existing_rule_and_tolerates_unfired_rule():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.integers(2, size=(2000, 2)), columns=["known", "new"], dtype=float)
    target = 0.1 + 0.3 * features.sum(axis=1).to_numpy()
    feature_bins = [FeatureBins.from_column(features[name]) for name in features]
    binned_features = BinnedFeatures.from_bins(
        feature_bins,
        np.array([bins.assign_bins(features[bins.feature_name]) for bins in feature_bins]),
        target,
    )
    existing_rule_firings = np.array([features["known"] > 0, np.zeros(2000, bool)])
    problem = boosting.BoostingProblem(
        binned_features,
        target,
        np.ones(2000),
        -2.0,
        existing_rule_firings,
        logistic.EMPTY_PRIOR.append_coefficients(np.full(2, 99.0)),
    )
    rules = [
        [binned_features.predicates[index] for index in rule]
        for rule in fit_boosted_rules(problem, 10, 5, rng)[0]
    ]
    assert [binning.Predicate("new", ">", 0)] in rules
    assert [binning.Predicate("known", ">", 0)] not in rules
