"""What the campaigns found: counts, hit rates and recovered energy, by several groupings."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from scipy import stats

from midas_es.schema.tables import LOSS_RESULTS

SELECTIONS = ("suspect", "random", "desk", "unplanned")
MIN_NEW_CLASS_COUNT = 20  # of losses, and of clean visits: `mine` learns no rule from fewer
_SIGNIFICANCE_LEVEL = 0.05
_RECENT_MONTH_COUNTS = (1, 3, 6, 12)  # the periods that are compared with the time before them
_MIN_COMPARED_VISIT_COUNT = 10  # of a rule, in each of the two periods
_ENERGY_DECIMALS, _MONEY_DECIMALS, _RATE_DECIMALS = 3, 2, 6
_METRIC_NAMES = [
    "visits",
    "pending",
    "no_access",
    "clean",
    "losses",
    "hit_rate",
    "hit_rate_low",
    "hit_rate_high",
    "recovered_kwh",
    "recovered_money",
    "losses_without_kwh",
    "compared_losses",
    "compared_estimated_kwh",
    "compared_recovered_kwh",
]


@dataclass(frozen=True)
class RuleDecline:
    """A rule whose hit rate from `start_date` on is significantly below its earlier one."""

    rule: str
    start_date: datetime.date
    earlier_losses: int
    earlier_visits: int
    recent_losses: int
    recent_visits: int


@dataclass(frozen=True)
class MiningReadiness:
    """The recorded results that are later than the last inspection of the mined rules."""

    last_mined_date: datetime.date | None  # None if no mined rules are in use
    new_losses: int
    new_clean: int

    @property
    def is_ready(self) -> bool:
        """Whether there are enough new results to mine from."""
        return min(self.new_losses, self.new_clean) >= MIN_NEW_CLASS_COUNT


@dataclass(frozen=True)
class PerformanceResult:
    """The metrics of a history's visits.

    Attributes:
        total: The metrics of all visits, as one row.
        tables: `campaigns`, `months`, `crews`, `zones`, `rules` and `selections`. The first column of each
            is its key, and the others are the metrics.
        are_suspects_better: Whether suspects have a significantly higher hit rate than random visits.
        declines: The rules whose hit rate has fallen.
        mining: Whether to mine again.
        price: The price of a kWh, if it is known.
        currency: The label of amounts of money, or an empty string.
    """

    total: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    are_suspects_better: bool
    declines: Sequence[RuleDecline]
    mining: MiningReadiness
    price: float | None
    currency: str


def _compute_hit_rate(loss_count: int, clean_count: int) -> tuple[float, float, float]:
    """Return the share of losses, and the bounds of Wilson's 95% interval."""
    if not (visit_count := loss_count + clean_count):
        return np.nan, np.nan, np.nan
    interval = stats.binomtest(loss_count, visit_count).proportion_ci(method="wilson")
    return loss_count / visit_count, interval.low, interval.high


def _aggregate_visits(visits: pd.DataFrame, keys: pd.Series, price: float | None) -> pd.DataFrame:
    """Return the metrics of `visits` for each value of `keys`. Unknown energy is missing, not zero."""
    result, recovered_kwh = visits["result"], visits["recovered_kwh"]
    is_loss = result.isin(LOSS_RESULTS)
    is_compared = is_loss & recovered_kwh.notna() & visits["estimated_kwh"].notna()
    terms = {
        "visits": result.notna(),
        **{name: result == name for name in ("pending", "no_access", "clean")},
        "losses": is_loss,
        "recovered_kwh": recovered_kwh,
        "losses_without_kwh": is_loss & recovered_kwh.isna(),
        "compared_losses": is_compared,
        "compared_estimated_kwh": visits["estimated_kwh"].where(is_compared),
        "compared_recovered_kwh": recovered_kwh.where(is_compared),
    }
    table = pd.DataFrame(terms).groupby(keys).sum(min_count=1).round(_ENERGY_DECIMALS)
    table["recovered_kwh"] = table["recovered_kwh"].where(table["losses"] > 0, 0)
    table["recovered_money"] = (table["recovered_kwh"] * (price or np.nan)).round(_MONEY_DECIMALS)
    rate_rows = list(map(_compute_hit_rate, table["losses"], table["clean"], strict=True))
    rates = np.array(rate_rows).reshape(-1, 3)
    table[["hit_rate", "hit_rate_low", "hit_rate_high"]] = rates.round(_RATE_DECIMALS)
    return table[_METRIC_NAMES].reset_index()


def _compute_superiority_p_value(higher: pd.Series[bool], lower: pd.Series[bool]) -> float:
    """Return the p-value of Fisher's one-sided test that `higher` has more losses than `lower`."""
    counts = [[int(is_loss.sum()), int((~is_loss).sum())] for is_loss in (higher, lower)]
    return float(stats.fisher_exact(counts, alternative="greater").pvalue)


def find_rule_declines(findings: pd.DataFrame) -> list[RuleDecline]:
    """Return the rules whose hit rate fell in the last months of `findings`: `rule`, `date` and `is_loss`.

    Many rules and periods are tested, so the false discovery rate is controlled (Benjamini-Hochberg).
    """
    candidates, p_values = [], []
    last_month = findings["date"].max().to_period("M") if len(findings) else None
    for rule, rows in findings.groupby("rule"):
        assert last_month is not None
        for month_count in _RECENT_MONTH_COUNTS:
            start = (last_month - (month_count - 1)).start_time
            earlier, recent = rows["is_loss"][rows["date"] < start], rows["is_loss"][rows["date"] >= start]
            if min(len(earlier), len(recent)) >= _MIN_COMPARED_VISIT_COUNT:
                counts = int(earlier.sum()), len(earlier), int(recent.sum()), len(recent)
                candidates.append(RuleDecline(str(rule), start.date(), *counts))
                p_values.append(_compute_superiority_p_value(earlier, recent))
    if not candidates:
        return []
    is_significant = stats.false_discovery_control(p_values) <= _SIGNIFICANCE_LEVEL
    declines: dict[str, RuleDecline] = {}
    for index in np.argsort(p_values, kind="stable"):
        if is_significant[index]:
            declines.setdefault(candidates[index].rule, candidates[index])
    return list(declines.values())


def _select_findings(visits: pd.DataFrame) -> pd.DataFrame:
    """Return the `visits` that found a loss or were clean, with `is_loss`."""
    findings = visits[visits["result"].isin([*LOSS_RESULTS, "clean"])]
    return findings.assign(is_loss=findings["result"] != "clean")


def assess_mining_readiness(visits: pd.DataFrame, last_mined_date: datetime.date | None) -> MiningReadiness:
    """Count the losses and clean `visits` after `last_mined_date`."""
    findings = _select_findings(visits)
    if last_mined_date:
        findings = findings[findings["date"] > pd.Timestamp(last_mined_date)]
    return MiningReadiness(last_mined_date, int(findings["is_loss"].sum()), int((~findings["is_loss"]).sum()))


def compute_performance(
    visits: pd.DataFrame, last_mined_date: datetime.date | None, price: float | None, currency: str
) -> PerformanceResult:
    """Summarize the history's `visits`, valuing a kWh at `price` in `currency`.

    `last_mined_date` is the day of the last inspection from which the rules in use were mined.
    """
    # A desk check is no visit, and is mostly recorded only when it confirms an error.
    all_checks, visits = visits, visits[visits["chosen_as"] != "desk"]
    suspects = visits[visits["chosen_as"] == "suspect"]
    firings = suspects.assign(rule=suspects["rules"].str.split()).explode("rule", ignore_index=True)
    keys = {
        "campaigns": visits["campaign_date"].dt.strftime("%Y-%m-%d").rename("date"),
        "months": visits["date"].dt.strftime("%Y-%m").rename("month"),
        "crews": visits["crew"],
        "zones": visits["zone"],
    }
    tables = {name: _aggregate_visits(visits, key, price) for name, key in keys.items()}
    tables["selections"] = _aggregate_visits(all_checks, all_checks["chosen_as"], price)
    tables["rules"] = _aggregate_visits(firings, firings["rule"], price)
    tables["crews"] = tables["crews"].sort_values("crew", key=lambda crews: crews.str.len(), kind="stable")
    tables["selections"] = tables["selections"].sort_values(
        "chosen_as", key=lambda names: names.map(SELECTIONS.index)
    )
    for name in ("zones", "rules"):
        tables[name] = tables[name].sort_values("visits", ascending=False, kind="stable")
    findings = _select_findings(visits)
    suspect_losses, random_losses = (
        findings["is_loss"][findings["chosen_as"] == name] for name in ("suspect", "random")
    )
    return PerformanceResult(
        _aggregate_visits(visits, pd.Series(0, visits.index, name="key"), price).drop(columns="key"),
        {name: table.reset_index(drop=True) for name, table in tables.items()},
        _compute_superiority_p_value(suspect_losses, random_losses) <= _SIGNIFICANCE_LEVEL,
        find_rule_declines(_select_findings(firings)),
        assess_mining_readiness(all_checks, last_mined_date),
        price,
        currency,
    )
