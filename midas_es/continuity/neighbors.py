"""Finds the nearest neighbors of each consumer set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray
from midas_es.continuity.config import LimitConfig

# A distance of this many standard deviations on every attribute is a heterogeneity of 100%.
FULL_HETEROGENEITY_Z_DISTANCE = 3
_DISTANCE_DECIMALS = 9  # so that floating-point error cannot break a tie


@dataclass(frozen=True)
class NeighborGroup:
    """The sets that are most similar to one set."""

    member_ids: list[str]  # the nearest first
    # In percent: each member's distance / (FULL_HETEROGENEITY_Z_DISTANCE · √attribute count).
    heterogeneities: FloatArray

    @property
    def heterogeneity(self) -> float:
        """The heterogeneity of the farthest member, in percent."""
        return float(self.heterogeneities[-1])


def find_nearest_sets(
    attributes: pd.DataFrame, is_comparable: pd.Series, config: LimitConfig
) -> dict[str, NeighborGroup]:
    """Find each set's neighbors by Euclidean distance on the z-scores of `attributes`.

    Only sets for which `is_comparable` is true can be neighbors, and no set is its own neighbor. A group has
    the sets within `config.heterogeneity`, bounded by `config.min_similar` and `config.max_similar`.
    """
    attributes = attributes.sort_index()  # ties are broken by id, so the row order has no effect
    z_scores = ((attributes - attributes.mean()) / attributes.std()).to_numpy()
    is_candidate = is_comparable[attributes.index].to_numpy()
    candidate_scores, candidate_ids = (
        np.asfortranarray(z_scores[is_candidate]),
        attributes.index[is_candidate].to_numpy(object),
    )
    candidate_indices = np.cumsum(is_candidate) - 1
    percent_per_distance = 100 / (FULL_HETEROGENEITY_Z_DISTANCE * np.sqrt(z_scores.shape[1]))

    groups = {}
    for row_index, set_id in enumerate(attributes.index):
        heterogeneities = (
            np.sqrt(((candidate_scores - z_scores[row_index]) ** 2).sum(axis=1)) * percent_per_distance
        ).round(_DISTANCE_DECIMALS)
        if is_candidate[row_index]:
            heterogeneities[candidate_indices[row_index]] = np.inf
        group_size = max(int((heterogeneities <= config.heterogeneity).sum()), config.min_similar)
        group_size = min(group_size, config.max_similar, len(heterogeneities) - is_candidate[row_index])
        nearest_indices = np.flatnonzero(
            heterogeneities <= np.partition(heterogeneities, group_size - 1)[group_size - 1]
        )
        nearest_indices = nearest_indices[
            np.argsort(heterogeneities[nearest_indices], kind="stable")[:group_size]
        ]
        groups[set_id] = NeighborGroup(
            candidate_ids[nearest_indices].tolist(), heterogeneities[nearest_indices]
        )
    return groups
