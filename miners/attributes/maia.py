"""Runs MAIA's attribute selection for one target, and defines its results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from midas_es.common.messages import Message
from midas_es.miners.attributes.clustering import cluster_rows
from midas_es.miners.attributes.config import SearchConfig
from midas_es.miners.attributes.forest import ForestConfig, map_in_processes
from midas_es.miners.attributes.preprocessing import TrainTestSplit
from midas_es.miners.attributes.selection import (
    AttributeImportance,
    AttributeSubset,
    CorrelatedAttribute,
    drop_correlated_attributes,
    find_plateau_counts,
    rank_attributes,
    run_forward_selection,
)
from midas_es.miners.attributes.stepwise import REGULATOR_ATTRIBUTE_COUNT, run_stepwise_selection
from midas_es.miners.attributes.tuning import tune_forest

PLATEAU_TOLERANCE = 0.05  # on the plateau, the squared error is within this share of the minimum
MIN_USEFUL_R2 = 0.1  # below this, the attributes have almost no predictive value
MIN_STEPWISE_SWEEP_COUNT = 10  # stepwise runs to this count, or to the selected one if larger


@dataclass(frozen=True)
class SubsetEvaluation:
    """The scores of one attribute subset. Only `test_r2` uses the test set, and no decision uses it."""

    attributes: AttributeSubset
    validation_r2: float
    test_r2: float
    clusters: int
    silhouette: float

    @property
    def attribute_count(self) -> int:
        """The size of the subset."""
        return len(self.attributes)


@dataclass(frozen=True)
class TargetSelection:
    """The selection for one target. The field names are the keys of the JSON output."""

    target: str
    chosen: SubsetEvaluation
    baseline: SubsetEvaluation  # stepwise, at the regulator's count
    sweep: tuple[SubsetEvaluation, ...]
    stepwise: tuple[SubsetEvaluation, ...]
    ranking: tuple[AttributeImportance, ...]
    twins: tuple[CorrelatedAttribute, ...]
    forest: ForestConfig
    tuned_r2: float  # the validation R² on all attributes
    training_rows: int
    test_rows: int
    set_aside: dict[str, Message]  # the reason for each excluded column
    notes: tuple[Message, ...]

    @property
    def selected(self) -> AttributeSubset:
        """The names of the selected attributes."""
        return self.chosen.attributes

    def compute_category_shares(self, categories: Mapping[str, str]) -> dict[str, dict[str, float]]:
        """Compute each category's share of MAIA's subset, the stepwise subset and all attributes.

        `categories` maps attribute names to categories.
        """
        subsets = {
            "maia": self.selected,
            "stepwise": self.baseline.attributes,
            "all": tuple(attribute.name for attribute in self.ranking),
        }
        shares = {
            method: pd.Series([categories.get(name, "uncategorised") for name in names]).value_counts(True)
            for method, names in subsets.items()
        }
        return {
            str(name): dict(zip(subsets, row, strict=True))
            for name, row in pd.DataFrame(shares).fillna(0).sort_index().iterrows()
        }


@dataclass(frozen=True)
class AttributeSelectionResult:
    """The selection for each target, with the options of the run."""

    targets: dict[str, TargetSelection]
    search_preset: str
    seed: int
    group_column: str | None  # the column whose groups were held out whole
    categories: dict[str, str] | None  # by attribute name

    @property
    def selected(self) -> list[str]:
        """The attributes selected for any of the targets."""
        return list(dict.fromkeys(name for selection in self.targets.values() for name in selection.selected))


def select_attributes(
    split: TrainTestSplit,
    search: SearchConfig,
    *,
    min_attribute_count: int = 4,
    max_attribute_count: int | None = None,
    seed: int = 0,
    report_progress: Callable[[Message], None] = lambda _: None,
) -> TargetSelection:
    """Tune a forest, rank the attributes of `split`, and select a subset on the plateau of R².

    Args:
        split: Training and test sets. The test set is only scored.
        search: Budget of each step.
        min_attribute_count: Minimum size of the subset, if there are that many candidates.
        max_attribute_count: Maximum size of the subset, or None for no limit.
        seed: Seed of the tuning, the forests and the clustering.
        report_progress: Called at the start of each step.

    Returns:
        The subset on the plateau with the highest silhouette score, and the stepwise baseline.
    """
    training = split.training
    forest, tuned_r2 = tune_forest(training, search, seed, report_progress)

    report_progress(Message("attributes.progress-ranking", "ranking the attributes"))
    ranking = rank_attributes(
        training, replace(forest, n_estimators=search.ranking_tree_count or forest.n_estimators)
    )
    candidates, correlated_attributes = drop_correlated_attributes(training, ranking)
    forward_forest = ForestConfig(search.forward_tree_count, random_state=seed)
    subsets = run_forward_selection(
        training, candidates, forward_forest, search.forward_step_count, report_progress
    )

    report_progress(Message("attributes.progress-sweep", "evaluating the subset sizes"))
    upper_count = min(max_attribute_count or len(candidates), len(candidates))
    lower_count = min(min_attribute_count, upper_count)
    sweep_counts = {*search.sweep_attribute_counts, lower_count, upper_count}
    forest = replace(forest, n_estimators=search.sweep_tree_count or forest.n_estimators)
    evaluate_subset = partial(_evaluate_subset, split, forest)
    sweep = map_in_processes(evaluate_subset, (subset for subset in subsets if len(subset) in sweep_counts))
    plateau_counts = find_plateau_counts(
        {
            evaluation.attribute_count: evaluation.validation_r2
            for evaluation in sweep
            if lower_count <= evaluation.attribute_count <= upper_count
        },
        PLATEAU_TOLERANCE,
    )
    best_evaluation = max(
        (evaluation for evaluation in sweep if evaluation.attribute_count in plateau_counts),
        key=lambda evaluation: evaluation.silhouette,
    )

    report_progress(Message("attributes.progress-stepwise", "evaluating the stepwise baseline"))
    stepwise_evaluations = map_in_processes(
        evaluate_subset,
        run_stepwise_selection(training, max(MIN_STEPWISE_SWEEP_COUNT, best_evaluation.attribute_count)),
    )
    return TargetSelection(
        target=split.target_name,
        chosen=best_evaluation,
        baseline=stepwise_evaluations[:REGULATOR_ATTRIBUTE_COUNT][-1],
        sweep=tuple(sweep),
        stepwise=tuple(stepwise_evaluations),
        ranking=ranking,
        twins=correlated_attributes,
        forest=forest,
        tuned_r2=tuned_r2,
        training_rows=len(training.target),
        test_rows=len(split.test.target),
        set_aside=split.excluded_columns,
        notes=(*split.notes, *_build_warnings(split.target_name, best_evaluation, sweep)),
    )


def _evaluate_subset(
    split: TrainTestSplit, forest: ForestConfig, subset: AttributeSubset
) -> SubsetEvaluation:
    """Compute the R² and clustering scores of the attributes of `split` in `subset`."""
    training = split.training.select_columns(subset)
    clustering = cluster_rows(training.attributes.to_numpy(), forest.random_state)
    validation_r2, test_r2 = forest.compute_validation_and_test_r2(
        training, split.test.select_columns(subset)
    )
    return SubsetEvaluation(subset, validation_r2, test_r2, clustering.cluster_count, clustering.silhouette)


def _build_warnings(
    target: str, best_evaluation: SubsetEvaluation, sweep: list[SubsetEvaluation]
) -> list[Message]:
    """Warn if `best_evaluation` barely predicts `target`, or a smaller subset in `sweep` does as well."""
    if min(best_evaluation.validation_r2, best_evaluation.test_r2) < MIN_USEFUL_R2:
        return [
            Message(
                "attributes.weak-prediction",
                "These attributes hardly predict {target}, so rows that share them "
                "are not shown to be alike.",
                target=target,
            )
        ]
    smallest_equivalent = next(
        evaluation for evaluation in sweep if evaluation.validation_r2 >= best_evaluation.validation_r2
    )
    if smallest_equivalent.attribute_count < best_evaluation.attribute_count:
        return [
            Message(
                "attributes.redundant-attributes",
                "{target} is predicted as well from {attributes} alone. "
                "The rest only make up the number that --at-least asks for.",
                target=target,
                attributes=smallest_equivalent.attributes,
            )
        ]
    return []
