"""Ranking metrics. Inspections with equal scores count as if they were in random order.

The values equal scikit-learn's and SciPy's, and the tests check that. Those libraries are not used here
because importing them takes longer than importing all the rest of `evaluate`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, IntArray
from midas_es.engine.explanation.summaries import SUSPECT_INDEX

_BOOTSTRAP_SAMPLE_COUNT = 200
_INTERVAL_QUANTILES = (0.025, 0.975)
_CALIBRATION_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99)
_Z_SCORE_95 = 1.959964
_GAIN_CURVE_FRACTIONS = np.array([1, 2, 5, 10, 20, 30, 40, 50, 75, 100]) / 100


@dataclass(frozen=True)
class IntervalEstimate:
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class TopKMetrics:
    """The precision and lift of the `visits` highest scores."""

    visits: int
    hit_rate: IntervalEstimate
    lift: IntervalEstimate


@dataclass(frozen=True)
class CalibrationBin:
    """The mean predicted probability and the observed loss rate of one quantile bin."""

    visits: int
    predicted: float
    found: float


@dataclass(frozen=True)
class RankingMetrics:
    """The metrics of one ranking. The field names are keys of the backtest's JSON."""

    inspections: int
    losses: int
    auc: IntervalEstimate
    average_precision: IntervalEstimate
    tops: tuple[TopKMetrics, ...]
    tp: int  # suspects with a loss
    fp: int
    tn: int
    fn: int
    gains: tuple[tuple[float, float], ...]  # fraction of the visits, fraction of the losses found
    calibration: tuple[CalibrationBin, ...]  # empty without probabilities


def compute_ranking_metrics(visits: pd.DataFrame, top_counts: Sequence[int] = ()) -> RankingMetrics:
    """Measure how well the scores of `visits` rank the losses first.

    Args:
        visits: Has the columns customer_id, loss, score, verdict and probability, and both classes.
        top_counts: Values of k for the top-k metrics, in addition to 1% and 5% of `visits`.
    """
    visit_count, labels = len(visits), visits["loss"].to_numpy(bool)
    _, score_ranks = np.unique(-visits["score"].to_numpy(), return_inverse=True)
    auc, average_precision = _estimate_auc_and_average_precision(score_ranks, labels, visits["customer_id"])

    # Interpolating between distinct scores gives the expected count when ties are in random order.
    cumulative_visits = np.append(0, np.bincount(score_ranks).cumsum())
    cumulative_losses = np.append(0, np.bincount(score_ranks, labels).cumsum())
    requested_counts = [round(visit_count / 100), round(visit_count / 20), *top_counts]
    k_values = np.unique(np.clip(requested_counts, 1, visit_count))
    hit_rates = np.interp(k_values, cumulative_visits, cumulative_losses) / k_values
    gain_counts = np.interp(_GAIN_CURVE_FRACTIONS * visit_count, cumulative_visits, cumulative_losses)
    gains = gain_counts / cumulative_losses[-1]
    is_suspect = visits["verdict"].to_numpy() == SUSPECT_INDEX
    return RankingMetrics(
        inspections=visit_count,
        losses=int(labels.sum()),
        auc=auc,
        average_precision=average_precision,
        tops=tuple(
            _compute_top_k_metrics(k, hit_rate, float(labels.mean()))
            for k, hit_rate in zip(k_values.tolist(), hit_rates.tolist(), strict=True)
        ),
        tp=int((is_suspect & labels).sum()),
        fp=int((is_suspect & ~labels).sum()),
        tn=int((~is_suspect & ~labels).sum()),
        fn=int((~is_suspect & labels).sum()),
        gains=tuple(zip(_GAIN_CURVE_FRACTIONS.tolist(), gains.tolist(), strict=True)),
        calibration=_compute_calibration_bins(visits),
    )


def _estimate_auc_and_average_precision(
    score_ranks: IntArray, labels: BoolArray, customer_ids: pd.Series[str]
) -> tuple[IntervalEstimate, IntervalEstimate]:
    """Return both metrics with percentile intervals from a bootstrap of customers, not of visits."""
    customer_indices, unique_ids = pd.factorize(customer_ids)
    rng, customer_count = np.random.default_rng(0), len(unique_ids)
    replicates = []
    with np.errstate(all="ignore"):  # a resample with one class gives NaN
        for _ in range(_BOOTSTRAP_SAMPLE_COUNT):
            resample = rng.integers(customer_count, size=customer_count)
            weights = np.bincount(resample, minlength=customer_count)[customer_indices]
            replicates.append(_compute_auc_and_average_precision(score_ranks, labels, weights))
        auc_bounds, precision_bounds = np.nanquantile(replicates, _INTERVAL_QUANTILES, axis=0).T.tolist()
    auc, average_precision = _compute_auc_and_average_precision(score_ranks, labels, np.ones(len(labels)))
    return IntervalEstimate(auc, *auc_bounds), IntervalEstimate(average_precision, *precision_bounds)


def _compute_auc_and_average_precision(
    score_ranks: IntArray, labels: BoolArray, weights: Array
) -> tuple[float, float]:
    """Return the weighted AUC and average precision. `score_ranks` is 0 for the highest distinct score."""
    visit_counts = np.bincount(score_ranks, weights)
    loss_counts = np.bincount(score_ranks, weights * labels)
    cumulative_visits, cumulative_losses = np.cumsum(visit_counts), np.cumsum(loss_counts)
    positive_count = cumulative_losses[-1]
    negative_count = cumulative_visits[-1] - positive_count
    concordant_pairs = (visit_counts - loss_counts) @ (cumulative_losses - loss_counts / 2)
    precisions = cumulative_losses / np.maximum(cumulative_visits, 1)
    auc = concordant_pairs / (positive_count * negative_count)
    return float(auc), float(loss_counts @ precisions / positive_count)


def _compute_top_k_metrics(visit_count: int, hit_rate: float, base_rate: float) -> TopKMetrics:
    """Return the metrics with Wilson's interval, which has a nonzero width even if `hit_rate` is 1.

    Ties make the number of hits fractional, which `scipy.stats.binomtest` does not accept.
    """
    shrinkage = _Z_SCORE_95**2 / visit_count
    center = (hit_rate + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(max(shrinkage * hit_rate * (1 - hit_rate), 0) + shrinkage**2 / 4) / (1 + shrinkage)
    rates = hit_rate, max(center - margin, 0), min(center + margin, 1)
    lifts = [rate / base_rate for rate in rates]
    return TopKMetrics(visit_count, IntervalEstimate(*rates), IntervalEstimate(*lifts))


def _compute_calibration_bins(visits: pd.DataFrame) -> tuple[CalibrationBin, ...]:
    predicted = visits.dropna(subset="probability")
    bin_indices = np.searchsorted(_CALIBRATION_QUANTILES, predicted["probability"].rank(pct=True))
    return tuple(
        CalibrationBin(len(rows), rows["probability"].mean(), rows["loss"].mean())
        for _, rows in predicted.groupby(bin_indices)
    )
