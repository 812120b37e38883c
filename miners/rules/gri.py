"""Generalized rule induction: a beam search for the rule with Smyth and Goodman's highest J-measure."""

from collections.abc import Iterator

import numpy as np
from scipy.special import rel_entr

from midas_es.common.arrays import Array, BoolArray, FloatArray
from midas_es.miners.rules.binning import (
    MAX_CONDITION_COUNT,
    MIN_COVERED_COUNT,
    BinnedFeatures,
    Conjunction,
    add_predicate,
)

_BEAM_WIDTH = 6
_PENALTY_DIVISOR = 4  # the search applies only this fraction of the multiple-testing penalty
_MIN_J_MEASURE = 1e-12  # keeps a penalized predicate eligible


def compute_j_measure(support: Array | float, confidence: Array | float, base_rate: float) -> FloatArray:
    """Return the J-measure in bits, or 0 where `confidence` does not exceed `base_rate`."""
    divergence = rel_entr(confidence, base_rate) + rel_entr(1 - confidence, 1 - base_rate)
    return np.where(confidence > base_rate, support * divergence / np.log(2), 0)


def compute_j_upper_bound(support: float, confidence: float, base_rate: float) -> float:
    """Return the highest J-measure of any specialization of a rule with `support` and `confidence`."""
    return float(support * max(-confidence * np.log2(base_rate), -(1 - confidence) * np.log2(1 - base_rate)))


def search_informative_rules(
    features: BinnedFeatures, target: Array, active_rows: BoolArray
) -> list[Conjunction]:
    """Return the rule of each length that best predicts `target` in `active_rows`."""
    active_count, base_rate = int(active_rows.sum()), float(target[active_rows].mean())
    row_values = np.column_stack([np.ones(features.row_count), target])
    best_j_measure, best_rules = 0.0, []
    beam: list[Conjunction] = [()]
    for _ in range(MAX_CONDITION_COUNT):
        j_measure_by_rule: dict[Conjunction, float] = {}
        for parent_rule in beam:
            covered = features.compute_coverage(parent_rule) & active_rows
            if (
                parent_rule
                and compute_j_upper_bound(covered.sum() / active_count, target[covered].mean(), base_rate)
                <= best_j_measure
            ):
                continue
            covered_counts, hit_counts = features.sum_per_predicate(covered, row_values)
            j_measures = compute_j_measure(
                covered_counts / active_count,
                np.minimum(hit_counts / np.maximum(covered_counts, 1), 1),
                base_rate,
            )
            j_measures[(covered_counts < MIN_COVERED_COUNT) | (covered_counts == covered.sum())] = 0
            j_measures = np.where(
                j_measures > 0,
                np.maximum(
                    j_measures - features.multiple_testing_penalties / active_count / _PENALTY_DIVISOR,
                    _MIN_J_MEASURE,
                ),
                0,
            )
            j_measure_by_rule |= {
                add_predicate(parent_rule, predicate_index): j_measures[predicate_index]
                for predicate_index in features.select_best_predicates(j_measures, _BEAM_WIDTH)
            }
        beam = sorted(j_measure_by_rule, key=j_measure_by_rule.__getitem__, reverse=True)[:_BEAM_WIDTH]
        best_j_measure = max([best_j_measure, *j_measure_by_rule.values()])
        best_rules += beam[:1]
    return best_rules


def propose_gri_rules(
    features: BinnedFeatures, labels: BoolArray, active_rows: BoolArray, rng: np.random.Generator
) -> Iterator[Conjunction]:
    """Yield the most informative rules for `labels` in `active_rows`. `rng` is unused."""
    yield from search_informative_rules(features, labels, active_rows)
