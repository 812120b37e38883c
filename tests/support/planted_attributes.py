"""Provides a table whose predictive attributes are known, and a search that is small enough for tests."""

from dataclasses import replace

import numpy as np
import pandas as pd

from midas_es.miners.attributes.config import SEARCH_PRESETS

FAST_SEARCH_CONFIG = replace(
    SEARCH_PRESETS["quick"],
    trial_count=2,
    trial_tree_count_range=(30, 30),
    ranking_tree_count=30,
    sweep_tree_count=30,
    forward_tree_count=30,
    forward_step_count=2,
    sweep_attribute_counts=(1, 2, 3, 4, 5, 6),
)


def make_planted_table(row_count=600, noise=8, seed=0):
    """Make `row_count` rows with four predictive attributes, a correlated copy and `noise` random columns.

    DEC is linear in `line`, quadratic in `bowl`, periodic in `wave` and a step function of `step`.
    """
    rng = np.random.default_rng(seed)
    names = ["line", "bowl", "wave", "step", *(f"noise{number}" for number in range(noise))]
    table = pd.DataFrame(rng.uniform(-1, 1, (row_count, len(names))), columns=names)
    table["line_twin"] = 100 * table["line"] + rng.normal(0, 3, row_count)
    effects = (
        2 * table["line"] + 4 * table["bowl"] ** 2 + 1.5 * np.cos(6 * table["wave"]) + 2 * (table["step"] > 0)
    )
    return table.assign(DEC=10 + effects + rng.normal(0, 0.3, row_count))
