"""Measures how well a subset of attributes separates the rows into clusters."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from midas_es.common.arrays import FloatArray

MAX_CLUSTER_COUNT = 12
MAX_ROW_COUNT = 3_000  # the silhouette is quadratic in the row count
_KMEANS_INIT_COUNT = 3


@dataclass(frozen=True)
class ClusteringResult:
    """The number of K-means clusters at the elbow, and their silhouette score."""

    cluster_count: int
    silhouette: float


def cluster_rows(values: FloatArray, seed: int) -> ClusteringResult:
    """Cluster a sample of the rows of `values` by K-means, with the cluster count at the elbow."""
    values = np.random.default_rng(seed).permutation(values)[:MAX_ROW_COUNT]
    max_cluster_count = min(MAX_CLUSTER_COUNT, len(np.unique(values.round(6), axis=0)), len(values) - 1)
    if max_cluster_count < 2:
        return ClusteringResult(1, 0.0)
    with threadpool_limits(1):  # faster at this size, and the summation order is deterministic
        models = [
            KMeans(k, n_init=_KMEANS_INIT_COUNT, random_state=seed).fit(values)
            for k in range(1, max_cluster_count + 1)
        ]
        cluster_count = find_elbow(np.array([model.inertia_ for model in models]))
        return ClusteringResult(
            cluster_count, float(silhouette_score(values, models[cluster_count - 1].labels_))
        )


def find_elbow(inertias: FloatArray) -> int:
    """Return the cluster count, at least 2, whose inertia is farthest below the chord.

    `inertias` has the inertia of 1, 2, ... clusters.
    """
    chord = np.linspace(inertias[0], inertias[-1], len(inertias))
    return max(2, int(np.argmax(chord - inertias)) + 1)
