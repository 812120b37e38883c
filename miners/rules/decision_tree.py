"""Proposes the branches of a decision tree as rules."""

from collections.abc import Iterator

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from midas_es.common.arrays import BoolArray
from midas_es.miners.rules.binning import (
    BIN_COUNT,
    MAX_CONDITION_COUNT,
    MIN_COVERED_COUNT,
    BinnedFeatures,
    Conjunction,
    add_predicate,
)

_SPLIT_OPERATORS = (">", "in", "missing")  # the other operators are their complements
_MAX_CANDIDATE_SPLIT_COUNT = 600  # predicates that the tree may split on


def _find_complement_predicate(features: BinnedFeatures, predicate_index: int) -> int:
    """Return the predicate on the same feature that is closest to the complement of `predicate_index`."""
    sibling_indices = np.flatnonzero(
        features.predicate_feature_indices
        == (feature_index := features.predicate_feature_indices[predicate_index])
    )
    agreement_counts = (
        features.predicate_bin_masks[sibling_indices] == features.predicate_bin_masks[predicate_index]
    ) @ np.bincount(features.bin_indices[feature_index], minlength=BIN_COUNT)
    return int(sibling_indices[agreement_counts.argmin()])


def propose_tree_rules(
    features: BinnedFeatures, labels: BoolArray, active_rows: BoolArray, rng: np.random.Generator
) -> Iterator[Conjunction]:
    """Yield the path to each node of a tree fitted to `labels` in `active_rows`. `rng` is unused."""
    covered_counts, hit_counts = features.sum_per_predicate(
        active_rows, np.column_stack([np.ones(features.row_count), labels])
    )
    variance = np.maximum(covered_counts * (1 - covered_counts / active_rows.sum()), 1)
    gains = (
        (hit_counts - covered_counts * labels[active_rows].mean()) ** 2
        / variance
        * [predicate.operator in _SPLIT_OPERATORS for predicate in features.predicates]
    )
    splits: list[int] = []
    while len(splits) < _MAX_CANDIDATE_SPLIT_COUNT and (
        best_indices := features.select_best_predicates(gains, _MAX_CANDIDATE_SPLIT_COUNT - len(splits))
    ):
        splits += best_indices
        gains[best_indices] = 0
    if not splits:
        return
    inputs = np.array(
        [features.compute_coverage((predicate_index,))[active_rows] for predicate_index in splits], np.float32
    ).T
    model = DecisionTreeClassifier(
        criterion="entropy", max_depth=MAX_CONDITION_COUNT, min_samples_leaf=MIN_COVERED_COUNT, random_state=0
    )
    tree = model.fit(inputs, labels[active_rows]).tree_
    pending: list[tuple[int, Conjunction]] = [(0, ())]
    for node, rule in pending:  # breadth-first: the loop appends to this list
        yield rule
        if (split := tree.feature[node]) >= 0:
            pending.append((tree.children_right[node], add_predicate(rule, splits[split])))
            pending.append(
                (
                    tree.children_left[node],
                    add_predicate(rule, _find_complement_predicate(features, splits[split])),
                )
            )
