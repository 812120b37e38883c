import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.miners.backtest.metrics import compute_ranking_metrics


def make_scored_visits(score, loss, probability=np.nan):
    verdict = np.where(np.array(score) >= 5, SUSPECT_INDEX, SUSPECT_INDEX + 1)
    columns = {"score": score, "loss": np.array(loss, bool), "verdict": verdict, "probability": probability}
    return pd.DataFrame(columns).rename_axis("customer_id").reset_index()


@given(st.lists(st.tuples(st.integers(-3, 9), st.booleans()), max_size=60))
def test_ranking_metrics_match_scikit_learn(rows):
    score, loss = zip(*rows, (2, True), (2, False), strict=True)
    metrics = compute_ranking_metrics(make_scored_visits(score, loss))
    assert metrics.auc.value == pytest.approx(roc_auc_score(loss, score))
    assert metrics.average_precision.value == pytest.approx(average_precision_score(loss, score))
    expected_counts = confusion_matrix(loss, np.array(score) >= 5).ravel().tolist()
    assert [metrics.tn, metrics.fp, metrics.fn, metrics.tp] == expected_counts


def test_top_k_metrics_average_over_ties():
    metrics = compute_ranking_metrics(
        make_scored_visits([9, 5, 5, 5, 5, 0, 0, 0], [1, 1, 0, 0, 0, 0, 0, 0]), [3, 99]
    )
    assert [(top.visits, top.hit_rate.value, top.lift.value) for top in metrics.tops] == [
        (1, 1, 4),
        (3, 0.5, 2),
        (8, 0.25, 1),
    ]
    assert dict(metrics.gains)[0.5] == (1 + 3 / 4) / 2


def test_hit_rate_interval_matches_scipy_wilson_interval():
    rate = compute_ranking_metrics(make_scored_visits(range(400), np.arange(400) % 4 == 0)).tops[-1].hit_rate
    assert (rate.low, rate.high) == pytest.approx(binomtest(5, 20).proportion_ci(method="wilson"))


def test_auc_interval_ignores_repeated_visits():
    rng = np.random.default_rng(0)
    loss = rng.random(300) < 0.3
    visits = make_scored_visits(loss + rng.normal(size=300), loss)
    auc, repeated = compute_ranking_metrics(visits).auc, compute_ranking_metrics(pd.concat([visits] * 4)).auc
    assert auc.low < auc.value < auc.high
    assert (repeated.low, repeated.high) == pytest.approx((auc.low, auc.high))


def test_calibration_bins_compare_predicted_and_observed_rates():
    visits = make_scored_visits([0] * 8 + [9] * 2, [1, 1, 0, 0, 0, 0, 0, 0, 1, 0], [0.1] * 8 + [0.9] * 2)
    bins = [
        tuple(vars(calibration_bin).values())
        for calibration_bin in compute_ranking_metrics(visits).calibration
    ]
    assert bins == [pytest.approx((8, 0.1, 0.25)), pytest.approx((2, 0.9, 0.5))]
    assert compute_ranking_metrics(visits.assign(probability=np.nan)).calibration == ()
