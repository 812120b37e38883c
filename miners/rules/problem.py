"""A training set as the searches see it: split, binned, and reduced to the most promising features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from midas_es.common.arrays import Array, BoolArray, FloatArray, IntArray
from midas_es.miners.rules.activations import FeatureTable
from midas_es.miners.rules.binning import BinnedColumn, BinnedFeatures
from midas_es.miners.rules.boosting import BoostingProblem, fit_boosted_rules
from midas_es.miners.rules.distillation import FOLD_COUNT, downsample_negatives
from midas_es.miners.rules.folds import assign_folds
from midas_es.miners.rules.lookups import encode_out_of_fold, fit_lookup
from midas_es.miners.rules.models import RateLookup
from midas_es.miners.rules.task import MiningTask
from midas_es.miners.rules.training_set import TrainingSet
from midas_es.miners.rules.written_rules import WrittenRules, collect_written_rules

# The holdout is one fold: about this many rows, or a tenth of the customers if that is fewer.
_TARGET_HOLDOUT_SIZE = 2500
_MIN_HOLDOUT_FOLD_COUNT = 10
_MAX_FEATURE_COUNT = 140  # that enter the full search
_PRESELECTION_ROUND_COUNT = 3
_PRESELECTION_NEGATIVE_COUNT = 8000


@dataclass(frozen=True)
class MiningProblem:
    """The inputs of a search.

    Attributes:
        folds: Each inspection's cross-validation fold, or -1 if it is held out of the search.
        training_features: The selected features in the inspections that are not held out.
        all_features: The same features in all inspections.
        table: Their values. The loss rates are out of fold.
    """

    task: MiningTask
    labels: BoolArray
    folds: IntArray
    written_rules: WrittenRules
    training_features: BinnedFeatures
    all_features: BinnedFeatures
    lookups: dict[str, RateLookup]
    table: FeatureTable

    @property
    def training_rows(self) -> IntArray:
        """The indices of the inspections that are not held out."""
        return np.flatnonzero(self.folds >= 0)


def prepare_problem(
    training_set: TrainingSet, task: MiningTask, columns: Mapping[str, BinnedColumn]
) -> MiningProblem:
    """Split `training_set`, and select among its binned `columns`."""
    labels, visits, features = training_set.labels, training_set.visits, training_set.features
    holdout_fold_count = max(_MIN_HOLDOUT_FOLD_COUNT, len(labels) // _TARGET_HOLDOUT_SIZE)
    is_holdout = assign_folds(visits, holdout_fold_count) == 0
    folds, rows = (
        np.where(is_holdout, -1, assign_folds(visits, FOLD_COUNT, seed=1)),
        np.flatnonzero(~is_holdout),
    )
    written_rules = collect_written_rules(training_set, task)
    selected_columns = _preselect_features(columns, labels, rows, written_rules, task)
    feature_bins = [column.bins for column in selected_columns]
    bin_indices = np.array([column.bin_indices for column in selected_columns], np.uint8).reshape(
        -1, len(labels)
    )
    training_features = BinnedFeatures.from_bins(
        feature_bins, np.ascontiguousarray(bin_indices[:, rows]), labels[rows]
    )
    lookups = {
        bins.feature_name: lookup
        for bins in feature_bins
        if bins.edges is None and (lookup := fit_lookup(features[bins.feature_name].iloc[rows], labels[rows]))
    }
    loss_rates = {
        name: encode_out_of_fold(features[name], labels, folds, lookup) for name, lookup in lookups.items()
    }
    return MiningProblem(
        task,
        labels,
        folds,
        written_rules,
        training_features,
        training_features.replace_rows(bin_indices),
        lookups,
        FeatureTable(features, loss_rates),
    )


def _preselect_features(
    columns: Mapping[str, BinnedColumn],
    labels: BoolArray,
    rows: IntArray,
    written_rules: WrittenRules,
    task: MiningTask,
) -> list[BinnedColumn]:
    """Return the `columns` that are most important in a short boosting run on a sample of `rows`."""
    rng = np.random.default_rng(0)
    sample_rows = rows[downsample_negatives(labels[rows], rng, _PRESELECTION_NEGATIVE_COUNT)[0]]
    # Of features with the same bin indices, the plainest is kept.
    column_by_content: dict[bytes, BinnedColumn] = {}
    for name in sorted(columns, key=lambda name: -task.candidates[name].plainness):
        column_by_content.setdefault(columns[name].bin_indices[sample_rows].tobytes(), columns[name])
    distinct_columns = list(column_by_content.values())
    if len(distinct_columns) <= _MAX_FEATURE_COUNT:
        return distinct_columns
    bin_indices = np.array([np.frombuffer(content, np.uint8) for content in column_by_content])
    sample_labels = labels[sample_rows]
    boosting_problem = BoostingProblem(
        features=BinnedFeatures.from_bins(
            [column.bins for column in distinct_columns], bin_indices, sample_labels
        ),
        target=sample_labels.astype(float),
        sample_weights=np.ones(len(sample_rows)),
        offset=logit(sample_labels.mean()),
        existing_rule_activations=written_rules.activations[:, sample_rows],
        prior=written_rules.prior,
    )
    _, importance = fit_boosted_rules(boosting_problem, _MAX_FEATURE_COUNT, _PRESELECTION_ROUND_COUNT, rng)
    best_indices = np.argsort(-importance, kind="stable")[:_MAX_FEATURE_COUNT]
    return [distinct_columns[index] for index in np.sort(best_indices)]


def draw_importance_sample(
    rows: IntArray, target: Array, max_row_count: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Return about `max_row_count` of `rows`, and their weights.

    Rows with a low `target` carry little information, so each is drawn in proportion to its square root and
    weighted by the inverse of that probability.
    """
    if len(rows) <= max_row_count:
        return rows, np.ones(len(rows))
    sqrt_target = np.sqrt(target[rows])
    probability = np.minimum(1, sqrt_target * max_row_count / sqrt_target.sum())
    is_sampled = rng.random(len(rows)) < probability
    return rows[is_sampled], 1 / probability[is_sampled]
