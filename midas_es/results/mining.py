"""What each mining method learned, for the summary that `mine` prints."""

from dataclasses import dataclass

from midas_es.common.messages import Message
from midas_es.miners.backtest.metrics import RankingMetrics
from midas_es.miners.rules.models import MiningResult
from midas_es.miners.terms.export import TermMiningResult


@dataclass(frozen=True)
class SuspectChanges:
    """How a mined file changes the suspects of the written rules, on the day of the analysis."""

    customer_count: int
    kept_count: int
    added_count: int
    dropped_count: int


@dataclass(frozen=True)
class RuleMiningSummary:
    """The rules that were mined from inspections, and their metrics on the held-out ones."""

    result: MiningResult
    inspection_count: int
    loss_count: int
    holdout_metrics: RankingMetrics | None  # None if nothing was learned
    suspect_changes: SuspectChanges | None


@dataclass(frozen=True)
class TermMiningSummary:
    """The terms that were proposed from notes."""

    result: TermMiningResult


@dataclass(frozen=True)
class PeerMiningSummary:
    """The outcome of selecting peer attributes."""

    description: Message | str


MiningSummary = RuleMiningSummary | TermMiningSummary | PeerMiningSummary
