"""Proposes rules that describe k-means clusters with a high loss rate."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import scale

from midas_es.common.arrays import BoolArray
from midas_es.miners.rules.binning import MIN_COVERED_COUNT, BinnedFeatures, Conjunction, FeatureBins
from midas_es.miners.rules.gri import compute_j_measure, search_informative_rules

_MAX_FEATURE_COUNT = 6
_MAX_CLUSTER_COUNT = 16
_MAX_DESCRIBED_CLUSTER_COUNT = 4
_MIN_ROWS_PER_CLUSTER = 4 * MIN_COVERED_COUNT


def propose_cluster_rules(
    features: BinnedFeatures, labels: BoolArray, active_rows: BoolArray, rng: np.random.Generator
) -> Iterator[Conjunction]:
    """Yield the rules that best identify the clusters of `active_rows` with the most losses.

    The axes are the features with the highest individual J-measure, each encoded as the loss rate of its
    bins.
    """
    rows, base_rate = np.flatnonzero(active_rows), float(labels[active_rows].mean())
    covered_counts, hit_counts = features.sum_per_predicate(
        active_rows, np.column_stack([np.ones(features.row_count), labels])
    )
    j_measures = compute_j_measure(
        covered_counts / len(rows), np.minimum(hit_counts / np.maximum(covered_counts, 1), 1), base_rate
    )
    if not (predicate_indices := features.select_best_predicates(j_measures, _MAX_FEATURE_COUNT)):
        return
    axes = []
    for predicate_index in predicate_indices:
        bin_indices = features.bin_indices[features.predicate_feature_indices[predicate_index], rows]
        loss_rates = FeatureBins.compute_loss_rates(bin_indices, labels[rows])
        axes.append(scale(loss_rates[bin_indices]) * np.sqrt(j_measures[predicate_index]))
    coordinates = np.transpose(axes)
    cluster_count = min(
        _MAX_CLUSTER_COUNT, len(np.unique(coordinates, axis=0)), max(len(rows) // _MIN_ROWS_PER_CLUSTER, 2)
    )
    cluster_ids = MiniBatchKMeans(cluster_count, n_init=3, random_state=int(rng.integers(2**31))).fit_predict(
        coordinates
    )
    cluster_sizes = np.bincount(cluster_ids)
    cluster_j_measures = compute_j_measure(
        cluster_sizes / len(rows),
        np.bincount(cluster_ids, labels[rows]) / np.maximum(cluster_sizes, 1),
        base_rate,
    )
    for cluster_id in np.argsort(-cluster_j_measures, kind="stable")[
        : min(_MAX_DESCRIBED_CLUSTER_COUNT, np.count_nonzero(cluster_j_measures))
    ]:
        is_member = np.zeros(features.row_count, bool)
        is_member[rows[cluster_ids == cluster_id]] = True
        yield from search_informative_rules(features, is_member, active_rows)
