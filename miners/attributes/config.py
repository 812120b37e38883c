"""Defines the search presets, which set the computational budget of each step."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchConfig:
    """The budget of one attribute search. Each range is (minimum, maximum)."""

    trial_count: int  # of Bayesian tuning
    trial_tree_count_range: tuple[int, int]
    criteria: tuple[str, ...]
    feature_fraction_range: tuple[float, float]  # share of the attributes that a split considers
    ranking_tree_count: int | None  # None keeps the tuned count
    sweep_tree_count: int | None
    forward_tree_count: int
    forward_step_count: int  # beyond these, attributes are added in rank order
    sweep_attribute_counts: tuple[int, ...]  # subset sizes that the sweep evaluates


_FAST_CRITERIA = ("squared_error", "poisson")
_ALL_ATTRIBUTE_COUNTS = tuple(range(1, 31))

SEARCH_PRESETS = {
    "quick": SearchConfig(
        trial_count=8,
        trial_tree_count_range=(40, 40),
        criteria=_FAST_CRITERIA,
        feature_fraction_range=(0.1, 0.35),
        ranking_tree_count=150,
        sweep_tree_count=100,
        forward_tree_count=40,
        forward_step_count=7,
        sweep_attribute_counts=(*range(1, 11), 12, 15, 20),
    ),
    "long": SearchConfig(
        trial_count=30,
        trial_tree_count_range=(80, 80),
        criteria=_FAST_CRITERIA,
        feature_fraction_range=(0.1, 0.6),
        ranking_tree_count=500,
        sweep_tree_count=300,
        forward_tree_count=120,
        forward_step_count=10,
        sweep_attribute_counts=_ALL_ATTRIBUTE_COUNTS,
    ),
    "paper": SearchConfig(
        trial_count=50,
        trial_tree_count_range=(100, 2100),
        criteria=(*_FAST_CRITERIA, "absolute_error"),
        feature_fraction_range=(1.0, 1.0),
        ranking_tree_count=None,
        sweep_tree_count=None,
        forward_tree_count=0,
        forward_step_count=0,
        sweep_attribute_counts=_ALL_ATTRIBUTE_COUNTS,
    ),
}
