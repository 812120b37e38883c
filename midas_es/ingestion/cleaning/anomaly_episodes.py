"""Periods in which most of a region's bills share an anomaly, which is then the utility's doing.

Each day counts the bills whose period covers it, so staggered reading cycles need no special case.
The counts of a region's partitions add up.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.dates import DAYS_PER_COMMON_YEAR
from midas_es.ingestion.cleaning.billing_periods import to_day_numbers

_MIN_BILL_COUNT, _MIN_SHARE = 20, 0.5
_MIN_UNIT_BILL_COUNT, _MIN_UNIT_SHARE = 5, 0.3  # Lower, since a 1,000-fold step is rarely chance.
# Within this many days, a sudden anomaly's share rises this far above its baseline.
_MAX_ONSET_DAYS, _MIN_ONSET_RISE = 125, 0.4
_MIN_PATTERN_DAYS = 80  # Shorter runs of repeated or rounded values trigger no rule.
_BILL_COUNT_COLUMN = "bills"
CONTINUING_BILL_COUNT_COLUMN = "continuing"  # Counts the bills with a predecessor in their chain.


class AnomalyType(StrEnum):
    """A property of a bill that most of a region's bills can share."""

    ESTIMATED = "estimated"
    ZERO = "zero"
    REPEATED = "repeated"
    INDEX_MISMATCH = "index_mismatch"
    READ_MISMATCH = "read_mismatch"
    REACTIVE_MISMATCH = "reactive_mismatch"
    ROUNDED = "rounded"
    LOW_PEAK = "low_peak"
    UNIT_UP = "unit_up"
    UNIT_DOWN = "unit_down"


UNIT_EXPONENTS = {AnomalyType.UNIT_UP: 1, AnomalyType.UNIT_DOWN: -1}  # Base 1,000.
# These are frequent in normal data, so an episode needs a sudden onset.
_COMMON_ANOMALIES = (AnomalyType.ZERO, AnomalyType.REPEATED, AnomalyType.ROUNDED)


@dataclass(frozen=True, order=True)
class AnomalyEpisode:
    """A period with an anomaly, in days since 1970. `peak_day` is the last day with the highest share."""

    first_day: int
    last_day: int
    peak_day: int
    anomaly: AnomalyType


@dataclass(frozen=True)
class DailyCounts:
    """A row for each day, and a column for the bills that cover it and for each sum over those."""

    table: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __add__(self, other: DailyCounts) -> DailyCounts:
        return DailyCounts(self.table.add(other.table, fill_value=0).fillna(0))


def get_period_days(bills: pd.DataFrame) -> tuple[IntArray, IntArray]:
    """Return the first and last day of each bill."""
    return to_day_numbers(bills["period_start"]), to_day_numbers(bills["period_end"])


def sum_weights_by_day(bills: pd.DataFrame, weights: Mapping[str, BoolArray | FloatArray]) -> DailyCounts:
    """Sum each of `weights` over the bills that cover each day."""
    if bills.empty:
        return DailyCounts()
    starts, ends = get_period_days(bills)
    origin, size = int(starts.min()), int(ends.max() - starts.min()) + 2

    def sum_weights(weight: BoolArray | FloatArray | None) -> FloatArray:
        rows = slice(None) if weight is None else np.flatnonzero(weight)
        values = None if weight is None else weight[rows]
        start_sums = np.bincount(starts[rows] - origin, values, size)
        return np.cumsum(start_sums - np.bincount(ends[rows] + 1 - origin, values, size), dtype=float)

    columns = {
        str(name): sum_weights(weight) for name, weight in {_BILL_COUNT_COLUMN: None, **weights}.items()
    }
    return DailyCounts(pd.DataFrame(columns, pd.RangeIndex(origin, origin + size)))


def find_episodes(counts: DailyCounts) -> list[AnomalyEpisode]:
    """Return the episodes of every anomaly, in order of their first day."""
    if counts.table.empty:
        return []
    table = counts.table.reindex(range(counts.table.index.min(), counts.table.index.max() + 1), fill_value=0)
    # A lower bound on the denominator, since the sparse ends of an export are not representative.
    bill_counts = table[_BILL_COUNT_COLUMN]
    min_bill_counts = bill_counts.rolling(DAYS_PER_COMMON_YEAR, min_periods=1, center=True).max() / 2
    episodes: list[AnomalyEpisode] = []
    for anomaly in filter(table.columns.__contains__, AnomalyType):
        shares = table[anomaly] / np.maximum(bill_counts, min_bill_counts)
        if anomaly in UNIT_EXPONENTS:
            shares = shares.where((shares > _MIN_UNIT_SHARE) & (table[anomaly] >= _MIN_UNIT_BILL_COUNT))
        else:  # Estimates are flagged explicitly, so half the sample size suffices.
            min_count = _MIN_BILL_COUNT // 2 if anomaly == AnomalyType.ESTIMATED else _MIN_BILL_COUNT
            shares = shares.where((shares > _MIN_SHARE) & (bill_counts >= min_count))
        anomaly_episodes = list(_find_majority_runs(anomaly, shares))
        if anomaly in _COMMON_ANOMALIES:
            continuing_shares = (table[anomaly] / table[CONTINUING_BILL_COUNT_COLUMN]).where(
                table[CONTINUING_BILL_COUNT_COLUMN] >= _MIN_BILL_COUNT
            )
            anomaly_episodes = [
                episode for episode in anomaly_episodes if _is_sudden_episode(episode, continuing_shares)
            ]
        episodes += anomaly_episodes
    return sorted(episodes)


def _find_majority_runs(anomaly: AnomalyType, shares: pd.Series[float]) -> Iterator[AnomalyEpisode]:
    edges = np.flatnonzero(np.diff(shares.notna().to_numpy(), prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        if anomaly not in (AnomalyType.REPEATED, AnomalyType.ROUNDED) or stop - start >= _MIN_PATTERN_DAYS:
            run = shares.iloc[start:stop]
            peak_day = run.index[-1 - int(run[::-1].argmax())]
            yield AnomalyEpisode(int(run.index[0]), int(run.index[-1]), int(peak_day), anomaly)


def _is_sudden_episode(episode: AnomalyEpisode, shares: pd.Series[float]) -> bool:
    """Return whether `shares` rise sharply at the start of `episode`, relative to the previous year."""
    first_day = episode.first_day
    baseline_share = shares.loc[first_day - DAYS_PER_COMMON_YEAR : first_day - 1].dropna().median()
    onset_share = shares.loc[first_day : first_day + _MAX_ONSET_DAYS].max()
    return bool(onset_share - baseline_share >= _MIN_ONSET_RISE)
