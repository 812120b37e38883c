"""Finds the features that predict past inspections but not future ones: by drift, or by label leakage."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, IntArray
from midas_es.common.dates import get_month_index
from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message
from midas_es.miners.rules.binning import (
    BIN_COUNT,
    MISSING_BIN,
    RARE_VALUES_BIN,
    BinnedColumn,
    FeatureBins,
    bin_columns,
)
from midas_es.miners.rules.features import CandidateFeature
from midas_es.miners.rules.training_set import TrainingSet

_MAX_DRIFT_DISTANCE = 0.4  # between the day of the visit and the day of the analysis
_MAX_MONTHLY_DISTANCE = 0.3  # between one month of visits and all
_MIN_GROUP_SIZE = 20  # for which sampling error alone stays below both distances
_MAX_SAMPLE_SIZE = 10_000
_MIN_LEAKAGE_HIT_COUNT = 30
_MIN_LEAKAGE_PRECISION = 0.98
_MIN_LEAKAGE_SURPRISE = 20  # negative log-probability of so many hits at the mean loss rate
# An undated column may have been filled in after the visit, so it need not be as exact to give it away.
_MIN_UNDATED_LEAKAGE_PRECISION = 0.9
_MIN_UNDATED_LEAKAGE_RECALL = 0.8
_MAX_CHANGED_SHARE = 0.01  # of the customers, for a column of the bills to count as undated
_MAX_DROPPED_LOSS_SHARE = 0.5

DRIFT_REASON = Message(
    "screening.drift",
    "Such a fact changes with the date, so what it meant at the visits no longer holds.",
)
LEAKAGE_REASON = Message(
    "screening.leakage",
    "Such a fact gives the result away: nearly every visit with some value of it found a loss. "
    "It may have been recorded because of the visit, or be a quirk of the export.",
)
EXCLUSION_REASON = Message("screening.excluded", "--exclude bars a column and all facts made from it.")


def find_excluded_features(
    candidates: Collection[CandidateFeature], excluded_names: Collection[str], column_names: Collection[str]
) -> dict[str, Message]:
    """Return the `candidates` that `excluded_names` bars, as a feature's name or as one of its columns."""
    known_names = {*column_names, *(candidate.name for candidate in candidates)}
    for name in sorted(set(excluded_names) - known_names):
        raise InputError(
            Message("screening.unknown-column", "--exclude names `{name}`, which is no column.", name=name),
            suggest_name(name, known_names)
            or Message("screening.list-columns", "`midas-es facts BILLS --out F.csv` lists the names."),
        )
    return {
        candidate.name: EXCLUSION_REASON
        for candidate in candidates
        if not {candidate.name, *candidate.columns}.isdisjoint(excluded_names)
    }


def _compute_mean_distance(column: BinnedColumn, rows: IntArray, groups: IntArray) -> float:
    """Return how far the distribution of `column` in a group of `rows` is, on average, from that in all.

    It is the Kolmogorov-Smirnov distance for a number, and the total variation distance for a text.
    """
    cells = groups * BIN_COUNT + column.bin_indices[rows]
    counts = np.bincount(cells, minlength=(groups.max() + 1) * BIN_COUNT).reshape(-1, BIN_COUNT)
    group_sizes = counts.sum(axis=1)
    differences = counts / group_sizes[:, None] - counts.sum(axis=0) / len(rows)
    if column.bins.edges is None:
        distances = np.abs(differences).sum(axis=1) / 2
    else:
        distances = np.abs(differences.cumsum(axis=1)).max(axis=1)
    return float(np.average(distances, weights=group_sizes))


def _list_differing_features(features: pd.DataFrame, group_keys: Array, max_distance: float) -> list[str]:
    """Return the columns of `features` whose distribution differs between the rows' `group_keys`."""
    _, groups, group_sizes = np.unique(group_keys, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(group_sizes[groups] >= _MIN_GROUP_SIZE)
    groups = np.unique(groups[rows], return_inverse=True)[1]
    if not groups.any():
        return []
    return [
        name
        for name, column in bin_columns(features, features.columns).items()
        if _compute_mean_distance(column, rows, groups) > max_distance
    ]


def find_drifting_features(
    training_set: TrainingSet, current_features: pd.DataFrame, candidates: Mapping[str, CandidateFeature]
) -> dict[str, Message]:
    """Return the features whose distribution depends on the date.

    Only clean inspections are compared, since repairing a loss changes a customer's records for good reason.
    They are compared with `current_features`, indexed by customer id, which some of the same customers have
    on the day of the analysis. They are also compared from one month of visits to another.
    """
    visits, features = training_set.visits[~training_set.labels], training_set.features
    paired_visits = visits[visits["customer_id"].isin(current_features.index)]
    names = []
    if len(paired_visits):
        pairs = pd.concat(
            [features.loc[paired_visits.index], current_features.loc[paired_visits["customer_id"]]]
        )
        # Each of two equal groups is half as far from both together as from the other.
        names += _list_differing_features(
            pairs, np.repeat([0, 1], len(paired_visits)), _MAX_DRIFT_DISTANCE / 2
        )
    if visits["day"].nunique() > 1:
        visits = visits.iloc[:: len(visits) // _MAX_SAMPLE_SIZE + 1]
        months = get_month_index(visits["day"].to_numpy())
        # Crews move from one zone or trade to the next, which is no change in what a zone means.
        names += [
            name
            for name in _list_differing_features(features.loc[visits.index], months, _MAX_MONTHLY_DISTANCE)
            if pd.api.types.is_float_dtype(features[name]) or not candidates[name].is_group_attribute
        ]
    return dict.fromkeys(names, DRIFT_REASON)


def _find_leaking_rows(
    bins: FeatureBins, bin_indices: Array, labels: BoolArray, is_undated: bool
) -> BoolArray | None:
    """Return the rows of the largest range or set of values in which nearly all `labels` are true, if any."""
    counts = np.bincount(bin_indices, minlength=BIN_COUNT)
    hit_counts = np.bincount(bin_indices[labels], minlength=BIN_COUNT)
    bin_range = np.arange(BIN_COUNT)
    if bins.edges is None:
        is_rare_or_missing = bin_range >= RARE_VALUES_BIN
        masks = np.vstack([np.eye(BIN_COUNT, dtype=bool), ~np.eye(BIN_COUNT, dtype=bool), is_rare_or_missing])
    else:
        at_most = bin_range <= bin_range[:MISSING_BIN, None]
        masks = np.vstack([at_most, ~at_most & (bin_range != MISSING_BIN), bin_range == MISSING_BIN])
    covered_counts, covered_hit_counts = masks @ counts, masks @ hit_counts
    precision, loss_rate = covered_hit_counts / np.maximum(covered_counts, 1), labels.mean()
    is_leak = precision >= _MIN_LEAKAGE_PRECISION
    if is_undated:
        has_most_losses = covered_hit_counts >= _MIN_UNDATED_LEAKAGE_RECALL * labels.sum()
        is_leak |= has_most_losses & (precision >= _MIN_UNDATED_LEAKAGE_PRECISION)
    surprise = covered_hit_counts * np.log(np.maximum(precision / loss_rate, 1))
    is_leak &= (covered_hit_counts >= _MIN_LEAKAGE_HIT_COUNT) & (surprise >= _MIN_LEAKAGE_SURPRISE)
    best_index = np.argmax(covered_hit_counts * is_leak)
    return np.asarray(masks[best_index][bin_indices]) if is_leak[best_index] else None


def list_undated_features(features: pd.DataFrame, candidates: Mapping[str, CandidateFeature]) -> set[str]:
    """Return the features of the customer's columns, also of those that an export repeats on every bill."""
    repeated_columns = {
        name
        for name in features
        if (first_values := features.get(f"first_{name}")) is not None
        and (first_values.astype(object) != features[name].astype(object))[first_values.notna()].mean()
        < _MAX_CHANGED_SHARE
    }
    return {
        name
        for name, candidate in candidates.items()
        if candidate.is_group_attribute or candidate.columns & repeated_columns
    }


def find_leakage(
    columns: Mapping[str, BinnedColumn],
    labels: BoolArray,
    candidates: Mapping[str, CandidateFeature],
    undated_names: Collection[str],
    is_explained: BoolArray,
) -> tuple[dict[str, Message], BoolArray]:
    """Return the features that give the labels away, and the inspections that must not be learned from.

    If the bills give some losses away, as when only their histories were cut short, then many other features
    do so in part. Those inspections are dropped, which leaves the other features usable.

    Args:
        columns: The features of the inspections.
        labels: Whether each inspection found a loss.
        candidates: The definition of each feature.
        undated_names: The features that may have been recorded after the inspection.
        is_explained: The inspections in which a strong written rule fired. They are rightly all losses.
    """
    is_dropped = np.zeros(len(labels), bool)
    leaking_features: dict[str, Message] = {}
    while labels[rows := np.flatnonzero(~is_explained & ~is_dropped)].any():
        row_labels = labels[rows]
        leaks = {
            name: is_leaking
            for name, column in columns.items()
            if (
                is_leaking := _find_leaking_rows(
                    column.bins, column.bin_indices[rows], row_labels, name in undated_names
                )
            )
            is not None
        }
        if not leaks:
            break
        name = max(leaks, key=lambda name: (row_labels[leaks[name]].sum(), candidates[name].plainness))
        leaking_features[name] = LEAKAGE_REASON
        columns = {other_name: columns[other_name] for other_name in leaks if other_name != name}
        dropped_count = is_dropped.sum() + leaks[name].sum()
        if name not in undated_names and dropped_count < _MAX_DROPPED_LOSS_SHARE * labels.sum():
            is_dropped[rows[leaks[name]]] = True
    return leaking_features, is_dropped
