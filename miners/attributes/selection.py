"""Ranks attributes, drops correlated ones, runs forward selection and finds the plateau of R²."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from midas_es.common.messages import Message
from midas_es.miners.attributes.forest import WORKER_COUNT, ForestConfig, map_in_processes
from midas_es.miners.attributes.preprocessing import RegressionData

MAX_CANDIDATE_COUNT = 30
REDUNDANCY_CORRELATION_THRESHOLD = 0.9

AttributeSubset = tuple[str, ...]


@dataclass(frozen=True)
class AttributeImportance:
    """An attribute's mean importance over the trees of a forest."""

    name: str
    importance: float
    error: float  # the standard error of the importance, over the trees


@dataclass(frozen=True)
class CorrelatedAttribute:
    """An attribute that was dropped for its `correlation` with the higher-ranked attribute `kept`."""

    name: str
    kept: str
    correlation: float


def rank_attributes(data: RegressionData, forest: ForestConfig) -> tuple[AttributeImportance, ...]:
    """Rank the attributes of `data` by their share of the impurity decrease in `forest`."""
    tree_importances = np.array(
        [tree.feature_importances_ for tree in forest.fit_model(data, WORKER_COUNT).estimators_]
    )
    standard_errors = tree_importances.std(axis=0, ddof=1) / np.sqrt(len(tree_importances))
    importances = map(
        AttributeImportance,
        data.attributes.columns,
        tree_importances.mean(axis=0).tolist(),
        standard_errors.tolist(),
        strict=True,
    )
    return tuple(sorted(importances, key=lambda attribute: -attribute.importance))


def drop_correlated_attributes(
    data: RegressionData, ranking: Sequence[AttributeImportance]
) -> tuple[AttributeSubset, tuple[CorrelatedAttribute, ...]]:
    """Split the top of `ranking` into kept attributes and those correlated in `data` with a kept one."""
    top_names = [attribute.name for attribute in ranking[:MAX_CANDIDATE_COUNT]]
    correlations = data.attributes[top_names].corr().fillna(0)
    kept_names: list[str] = []
    dropped = []
    for name in top_names:
        kept_correlations = correlations[name][kept_names]
        if (kept_correlations.abs() >= REDUNDANCY_CORRELATION_THRESHOLD).any():
            closest_name = str(kept_correlations.abs().idxmax())
            dropped.append(CorrelatedAttribute(name, closest_name, float(kept_correlations[closest_name])))
        else:
            kept_names.append(name)
    return tuple(kept_names), tuple(dropped)


def run_forward_selection(
    data: RegressionData,
    candidates: AttributeSubset,
    forest: ForestConfig,
    step_count: int,
    report_progress: Callable[[Message], None] = lambda _: None,
) -> list[AttributeSubset]:
    """Return one subset of each size, from one attribute to all of `candidates`, which are in rank order.

    Importance rewards redundant attributes, so each of the first `step_count` steps adds the attribute that
    raises the validation R² of `forest` on `data` most. The top of the ranking competes too: it contains
    pairs that only help together. Later steps add attributes in rank order.
    """
    subsets: list[AttributeSubset] = []
    subset: AttributeSubset = ()
    for count in range(1, len(candidates) + 1):
        trial_subsets = [(*subset, name) for name in candidates if name not in subset]
        if count <= step_count:
            report_progress(
                Message(
                    "attributes.progress-forward-selection", "searching for attribute {number}", number=count
                )
            )
            if set(candidates[:count]) not in map(set, trial_subsets):
                trial_subsets.append(candidates[:count])
            scores = map_in_processes(forest.compute_validation_r2, map(data.select_columns, trial_subsets))
            subset = trial_subsets[int(np.argmax(scores))]
        else:
            subset = trial_subsets[0]
        subsets.append(subset)
    return subsets


def find_plateau_counts(r2_by_count: Mapping[int, float], tolerance: float) -> list[int]:
    """Return the counts in `r2_by_count` whose squared error is within `tolerance` of the minimum.

    A count that is barely better than a smaller one is omitted: its extra attributes are noise, which can
    still raise the silhouette score.
    """
    min_error = 1 - max(r2_by_count.values())
    counts: list[int] = []
    for count in sorted(r2_by_count):
        is_on_plateau = 1 - r2_by_count[count] <= min_error * (1 + tolerance)
        if is_on_plateau and (
            not counts or r2_by_count[count] - r2_by_count[counts[-1]] > min_error * tolerance / 2
        ):
            counts.append(count)
    return counts
