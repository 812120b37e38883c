"""Soft labels from black-box teacher models, whose out-of-fold predictions are less noisy than labels."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.common.messages import Message
from midas_es.miners.rules.binning import BIN_COUNT, MISSING_BIN, BinnedFeatures
from midas_es.miners.rules.written_rules import WrittenRules

FOLD_COUNT = 4
_MIN_VALIDATION_LOSS_COUNT = 1000  # if half of the folds have this many losses, the others are not predicted
_HARD_LABEL_WEIGHT = 0.15  # in the target; the teachers' probability has the rest
_MIN_DISTILLED_FIRING_COUNT = 100  # the teachers cannot learn a written rule that fires less often
_NEGATIVES_PER_POSITIVE = 2
_MIN_NEGATIVE_COUNT = 16_000
_PREDICTION_BATCH_SIZE = 2000  # rows that stay in the processor cache from one tree to the next
_INDICATOR_SCALE = 3  # of a rule firing or a one-hot category, relative to a rank in [-1, 1]
_MISSING_INDICATOR_SCALE = 0.7
_NETWORK_PROBABILITY_BOUNDS = (0.001, 0.999)


def downsample_negatives(
    labels: BoolArray, rng: np.random.Generator, min_negative_count: int = _MIN_NEGATIVE_COUNT
) -> tuple[IntArray, float]:
    """Return the indices of all positive `labels` and a sample of the negatives, and the sampling rate."""
    positive_count = int(labels.sum())
    sample_size = max(_NEGATIVES_PER_POSITIVE * positive_count, min_negative_count)
    sampling_rate = min(1.0, sample_size / max(len(labels) - positive_count, 1))
    return np.flatnonzero(labels | (rng.random(len(labels)) < sampling_rate)), sampling_rate


def _encode_tree_inputs(
    features: BinnedFeatures, rule_activations: Array, rows: IntArray, labels: BoolArray
) -> Array:
    """Encode numbers as bin indices, and categories as their loss rate in the training `rows`."""
    inputs = np.vstack([features.bin_indices, rule_activations]).astype(np.float32)
    for feature_index, feature_bins in enumerate(features.feature_bins):
        if feature_bins.edges is None:
            bin_indices = features.bin_indices[feature_index]
            loss_rates = feature_bins.compute_loss_rates(bin_indices[rows], labels[rows])
            inputs[feature_index] = loss_rates[bin_indices]
    return np.ascontiguousarray(inputs.T)


def _create_network_encoder(features: BinnedFeatures, rule_activations: Array) -> Callable[[IntArray], Array]:
    """Return a function that encodes some rows, so that all of them are never in memory at once.

    A number becomes its centered rank, absolute rank and a missing flag, and a category becomes one-hot.
    """
    encodings, bin_range = [], np.arange(BIN_COUNT)
    for feature_bins, bin_indices in zip(features.feature_bins, features.bin_indices, strict=True):
        if feature_bins.edges is None:
            encoding = np.eye(BIN_COUNT) * _INDICATOR_SCALE
        else:
            is_missing = bin_range == MISSING_BIN
            rank = np.where(is_missing, 0, 2 * (bin_range + 0.5) / (len(feature_bins.edges) + 1) - 1)
            encoding = np.column_stack([rank, np.abs(rank), is_missing * _MISSING_INDICATOR_SCALE])
        bin_shares = np.bincount(bin_indices, minlength=BIN_COUNT) / len(bin_indices)
        is_varying = np.ptp(encoding[bin_shares > 0], axis=0) > 0
        encodings.append((encoding - bin_shares @ encoding)[:, is_varying].astype(np.float32))
    scaled_activations = (
        rule_activations - rule_activations.mean(axis=1, keepdims=True)
    ).T * _INDICATOR_SCALE

    def encode_rows(rows: IntArray) -> Array:
        pairs = zip(encodings, features.bin_indices[:, rows], strict=True)
        blocks = [encoding.take(bin_indices, axis=0) for encoding, bin_indices in pairs]
        return np.ascontiguousarray(np.hstack([scaled_activations[rows], *blocks]), np.float32)

    return encode_rows


def _create_teacher_models(row_count: int, seed: int) -> tuple[Any, Any]:
    """Return boosted trees and a network. With more rows, each takes fewer and larger steps."""
    tree_count = int(np.clip(1_500_000 // row_count, 70, 100))
    boosting = HistGradientBoostingClassifier(
        learning_rate=float(np.clip(row_count / 1500, 6, 12)) / tree_count,
        max_iter=tree_count,
        max_leaf_nodes=int(np.clip(row_count // 800, 6, 24)),
        min_samples_leaf=int(np.clip(row_count // 200, 10, 50)),
        l2_regularization=20,
        max_features=0.15,
        max_bins=BIN_COUNT,
        early_stopping=False,
        random_state=seed,
    )
    network = MLPClassifier(
        (64,),
        alpha=1,
        batch_size=min(200, row_count // 10),
        max_iter=int(np.clip(200_000 // row_count, 8, 15)),
        random_state=seed,
    )
    return boosting, network


def compute_soft_targets(
    features: BinnedFeatures,
    written_rules: WrittenRules,
    labels: BoolArray,
    folds: IntArray,
    report_progress: Callable[[Message], None],
) -> tuple[FloatArray, FloatArray]:
    """Blend `labels` with the teachers' probabilities, except in rows where a rare written rule fires.

    Return the target for all inspections, and for each validation fold a target from the teachers that never
    saw that fold. Rows whose `folds` value is -1 are never trained on.
    """
    rule_activations, fold_count = written_rules.activations, FOLD_COUNT
    if labels[folds >= FOLD_COUNT // 2].sum() >= _MIN_VALIDATION_LOSS_COUNT:
        fold_count //= 2
    encode_network_inputs = _create_network_encoder(features, rule_activations)

    def predict_fold(fold_index: int) -> FloatArray:
        report_progress(
            Message(
                "rule-mining.smoothing-labels",
                "Smoothing the labels, fold {fold_number} of {fold_count}",
                fold_number=fold_index + 1,
                fold_count=fold_count,
            )
        )
        other_fold_rows = np.flatnonzero((folds != fold_index) & (folds >= 0))
        sample_indices, sampling_rate = downsample_negatives(
            labels[other_fold_rows], np.random.default_rng(fold_index)
        )
        rows = other_fold_rows[sample_indices]
        tree_inputs = _encode_tree_inputs(features, rule_activations, rows, labels)
        boosting, network = _create_teacher_models(len(rows), fold_index)
        with threadpool_limits(1, "openmp"):
            boosting.fit(tree_inputs[rows], labels[rows])
            batches = np.array_split(np.arange(len(labels)), len(labels) // _PREDICTION_BATCH_SIZE + 1)
            boosting_log_odds = np.concatenate(
                [boosting.decision_function(tree_inputs[batch]) for batch in batches]
            )
        network.fit(encode_network_inputs(rows), labels[rows])
        network_probability = np.concatenate(
            [network.predict_proba(encode_network_inputs(batch))[:, 1] for batch in batches]
        )
        log_odds = [
            boosting_log_odds,
            logit(network_probability.clip(*_NETWORK_PROBABILITY_BOUNDS)),
        ]
        return np.asarray(np.column_stack(log_odds) + np.log(sampling_rate))  # corrects for the downsampling

    # The network's low iteration limit is deliberate.
    ignore_convergence_warnings = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with ignore_convergence_warnings, threadpool_limits(1, "blas"), ThreadPoolExecutor(2) as pool:
        log_odds = np.array(list(pool.map(predict_fold, range(fold_count))))  # folds by rows by teachers
    validation_rows = np.flatnonzero((folds >= 0) & (folds < fold_count))
    unseen_log_odds = log_odds[folds[validation_rows], validation_rows]
    # Stacking: each teacher is weighted by its out-of-fold performance.
    stacking_model = LogisticRegression(alpha=10).fit(unseen_log_odds, labels[validation_rows])
    is_rare_rule = np.count_nonzero(rule_activations, axis=1) < _MIN_DISTILLED_FIRING_COUNT
    soft_label_weights = np.where(rule_activations[is_rare_rule].any(axis=0), 0, 1 - _HARD_LABEL_WEIGHT)

    def blend_labels(teacher_log_odds: FloatArray) -> FloatArray:
        probability = expit(stacking_model.decision_function(teacher_log_odds))
        return np.asarray(labels + soft_label_weights * (probability - labels))

    mean_log_odds = log_odds.mean(axis=0)
    if fold_count == FOLD_COUNT:  # with few losses, the teachers memorize their own rows
        mean_log_odds[validation_rows] = unseen_log_odds
    return blend_labels(mean_log_odds), np.array(list(map(blend_labels, log_odds)))
