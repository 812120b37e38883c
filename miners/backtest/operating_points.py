"""The visits and hit rates of a backtest at other suspect thresholds, and within groups of customers."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.engine.explanation.summaries import SUSPECT_INDEX

GROUP_COLUMNS = ("zone", "tariff")
MIN_RELIABLE_VISIT_COUNT = 30  # below this, a rate's 95% interval can be over 35 percentage points wide
_MAX_STEP_COUNT = 12
_STEP_MANTISSAS = (1, 2, 5)
# A threshold below the median flags most visits, and a few extreme scores must not widen the step.
_STEPPED_QUANTILES = (0.5, 0.999)


def choose_thresholds(scores: FloatArray, current_threshold: float | None) -> list[float]:
    """Return ascending round values over the range of `scores`, with `current_threshold` among them."""
    low, high = np.quantile(scores, _STEPPED_QUANTILES, method="higher").tolist()
    steps = (mantissa * 10**exponent for exponent in itertools.count() for mantissa in _STEP_MANTISSAS)
    step = next(step for step in steps if high - low <= step * _MAX_STEP_COUNT)
    outer_multiples = math.floor(scores.min() / step), math.floor(scores.max() / step)
    multiples = {*outer_multiples, *range(math.floor(low / step), math.floor(high / step) + 1)}
    thresholds = {float(multiple * step) for multiple in multiples}
    return sorted(thresholds if current_threshold is None else thresholds | {current_threshold})


def build_threshold_table(
    thresholds: Sequence[float], is_flagged: BoolArray, labels: BoolArray, current_threshold: float | None
) -> pd.DataFrame:
    """Return the visits, hit rate and share of the losses found at each of `thresholds`.

    Args:
        thresholds: The values of the suspect threshold.
        is_flagged: Inspections by thresholds: whether the customer would have been visited.
        labels: Whether each inspection found a loss.
        current_threshold: The value to mark as `current`.
    """
    table = pd.DataFrame(
        {"threshold": thresholds, "visits": is_flagged.sum(0), "hits": is_flagged[labels].sum(0)}
    )
    return table.assign(
        hit_rate=table["hits"] / table["visits"],
        share_of_losses=table["hits"] / labels.sum(),
        few_visits=table["visits"] < MIN_RELIABLE_VISIT_COUNT,
        current=table["threshold"] == current_threshold,
    )


def add_group_rates(counts: pd.DataFrame) -> pd.DataFrame:
    """Return `counts` of inspections, suspects and hits, with their rates and which rest on few visits."""
    return counts.assign(
        flag_rate=counts["suspects"] / counts["inspections"],
        hit_rate=counts["hits"] / counts["suspects"],
        few_inspections=counts["inspections"] < MIN_RELIABLE_VISIT_COUNT,
        few_suspects=counts["suspects"] < MIN_RELIABLE_VISIT_COUNT,
    )


def build_group_tables(visits: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the flag and hit rates by each of `GROUP_COLUMNS` that has a value in `visits`.

    Groups descend by suspects, then by inspections. Inspections without a value form a missing `group`.
    """
    is_suspect, has_loss = visits["verdict"] == SUSPECT_INDEX, visits["loss"].astype(bool)
    counts = pd.DataFrame(
        {"inspections": 1, "losses": has_loss, "suspects": is_suspect, "hits": is_suspect & has_loss}
    )
    return {
        column: add_group_rates(counts.groupby(visits[column].rename("group"), dropna=False).sum())
        .reset_index()
        .sort_values(["suspects", "inspections", "group"], ascending=[False, False, True], ignore_index=True)
        for column in GROUP_COLUMNS
        if visits[column].notna().any()
    }
