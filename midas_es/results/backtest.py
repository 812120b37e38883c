"""The result of a back-test on past inspections."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from midas_es.common.messages import Message
from midas_es.miners.backtest.metrics import RankingMetrics
from midas_es.results.models import RunMetadata


@dataclass(frozen=True)
class BaselineComparison:
    """A comparison with an earlier knowledge base on the same inspections."""

    baseline_source: Message
    holdout_description: Message
    metrics: RankingMetrics
    verdict_changes: pd.DataFrame  # customer_id, date, loss, change (added or dropped), score, score_before


@dataclass(frozen=True)
class BacktestResult:
    """The metrics of a back-test, and whether its inspections were held out."""

    metadata: RunMetadata
    is_held_out: bool  # none of these inspections was used to fit the rules
    holdout_description: Message
    metrics: RankingMetrics
    rules: pd.DataFrame  # rule, points, fired, hits, hit_rate, lift
    visits: pd.DataFrame  # customer_id, day, loss, score, verdict, probability, zone, tariff
    thresholds: pd.DataFrame  # threshold, visits, hits, hit_rate, share_of_losses, few_visits, current
    # By `zone` and `tariff`, if the input has them: group, inspections, losses, suspects, hits, flag_rate,
    # hit_rate, few_inspections, few_suspects.
    groups: Mapping[str, pd.DataFrame]
    baseline_comparison: BaselineComparison | None = None
