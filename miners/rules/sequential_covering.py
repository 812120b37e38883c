"""Sequential covering, with the significance test and the pruning that the methods share."""

from collections.abc import Callable, Iterable

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.miners.rules.binning import MIN_COVERED_COUNT, BinnedFeatures, Conjunction, remove_predicate
from midas_es.miners.rules.gri import compute_j_measure

RuleProposer = Callable[[BinnedFeatures, BoolArray, BoolArray, np.random.Generator], Iterable[Conjunction]]
_MIN_LOG_LIKELIHOOD_RATIO = np.log(20)
_MIN_EXCLUDED_SHARE = 0.15  # rows that a condition must exclude, relative to the rule's coverage


def compute_penalized_likelihood_ratio(
    features: BinnedFeatures, rule: Conjunction, labels: BoolArray, active_rows: BoolArray
) -> float:
    """Return the log-likelihood ratio of `rule` in `active_rows`, minus its multiple-testing penalty."""
    covered = features.compute_coverage(rule) & active_rows
    if not rule or covered.sum() < MIN_COVERED_COUNT:
        return -np.inf
    active_count, base_rate = active_rows.sum(), labels[active_rows].mean()
    uncovered = active_rows & ~covered
    covered_j_measure = compute_j_measure(covered.sum() / active_count, labels[covered].mean(), base_rate)
    uncovered_j_measure = (
        compute_j_measure(uncovered.sum() / active_count, 1 - labels[uncovered].mean(), 1 - base_rate)
        if uncovered.any()
        else 0
    )
    return float(
        (covered_j_measure + uncovered_j_measure) * active_count * np.log(2)
        - features.multiple_testing_penalties[list(rule)].sum()
    )


def prune_rule(
    features: BinnedFeatures, rule: Conjunction, labels: BoolArray, active_rows: BoolArray
) -> tuple[float, Conjunction]:
    """Return the highest penalized likelihood ratio of any subset of `rule`, and that subset."""
    pruned_rules = (
        prune_rule(features, remove_predicate(rule, predicate_index), labels, active_rows)
        for predicate_index in rule
        if len(rule) > 1
    )
    return max(
        [(compute_penalized_likelihood_ratio(features, rule, labels, active_rows), rule), *pruned_rules]
    )


def remove_redundant_conditions_and_rules(
    features: BinnedFeatures, rules: Iterable[Conjunction]
) -> list[Conjunction]:
    """Drop conditions that exclude almost no rows, and `rules` with the same coverage as an earlier one."""
    rule_by_coverage: dict[bytes, Conjunction] = {}
    for rule in rules:
        for predicate_index in rule:
            covered_count, relaxed_count = (
                features.compute_coverage(rule).sum(),
                features.compute_coverage(remove_predicate(rule, predicate_index)).sum(),
            )
            if len(rule) > 1 and relaxed_count - covered_count < min(
                MIN_COVERED_COUNT, _MIN_EXCLUDED_SHARE * covered_count
            ):
                rule = remove_predicate(rule, predicate_index)
        rule_by_coverage.setdefault(np.packbits(features.compute_coverage(rule)).tobytes(), rule)
    return list(rule_by_coverage.values())


def run_sequential_covering(
    propose_rules: RuleProposer,
    features: BinnedFeatures,
    labels: BoolArray,
    max_rule_count: int,
    rng: np.random.Generator,
) -> list[Conjunction]:
    """Accept the best proposal and remove the rows it covers, for as long as a proposal is significant."""
    rules: list[Conjunction] = []
    active_rows = np.ones(features.row_count, bool)
    while len(rules) < max_rule_count and 0 < labels[active_rows].sum() < active_rows.sum():
        scored_rules = [
            prune_rule(features, rule, labels, active_rows)
            for rule in propose_rules(features, labels, active_rows, rng)
        ]
        likelihood_ratio, rule = max(scored_rules, default=(0, ()))
        if likelihood_ratio < _MIN_LOG_LIKELIHOOD_RATIO:
            break
        rules.append(rule)
        active_rows &= ~features.compute_coverage(rule)
    return rules
