"""Compares a run's suspects with those of an earlier run, or of other rules."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.results.models import AnalysisResult
from midas_es.schema.tables import LOSS_RESULTS

CHANGES = ("new", "persisting", "dropped")
# In order of precedence. They are values of the `drop_cause` column, so they are not translated.
DROP_CAUSES = ("loss_found", "found_clean", "absent", "undecided", "lower_score", "verdict_rule")
_MAX_SUMMARY_RULE_COUNT = 5  # for each suspect, which bounds the size of a stored run


@dataclass(frozen=True)
class RunComparison:
    """The differences between the suspects of a run and those of its baseline.

    Attributes:
        changes: A row for each suspect of either run: `customer_id`, `change`, `drop_cause`,
            `previous_score`, `score`, `visit_date`, `ceased_rules`, `rules` and `reason`.
        baseline_date: The day of the earlier run, if that is the baseline.
        baseline_rules: The origin of the other rules, if they are the baseline.
        have_rules_changed: Whether the earlier run had other rules.
    """

    changes: pd.DataFrame
    baseline_date: datetime.date | None = None
    baseline_rules: Message | None = None
    have_rules_changed: bool = False

    def select_changes(self, change: str) -> pd.DataFrame:
        """Return the rows of `changes` whose `change` is the given one."""
        return self.changes[self.changes["change"] == change]

    def add_change_columns(self, results: pd.DataFrame) -> pd.DataFrame:
        """Return `results` with `change` and `drop_cause`, which are missing for other customers."""
        changes = self.changes.set_index("customer_id")[["change", "drop_cause"]]
        return results.join(changes, on="customer_id")


def select_scoring_rules(
    rule_lists: Iterable[str], knowledge_base: KnowledgeBase, max_count: int | None = None
) -> list[str]:
    """Keep, in each of `rule_lists`, the first `max_count` rules of `knowledge_base` that add points."""
    scoring_names = {
        name for name, rule in knowledge_base.rules.items() if knowledge_base.get_effective_points(rule) > 0
    }
    return [
        " ".join([name for name in rules.split() if name in scoring_names][:max_count])
        for rules in rule_lists
    ]


def summarize_suspects(analysis: AnalysisResult) -> pd.DataFrame:
    """Return `customer_id`, `score` and the `rules` with the most points, for each suspect of `analysis`."""
    suspects = analysis.results[analysis.results["verdict"] == "suspect"]
    rules = select_scoring_rules(
        suspects["rules"].tolist(), analysis.metadata.knowledge_base, _MAX_SUMMARY_RULE_COUNT
    )
    return suspects[["customer_id", "score"]].assign(rules=pd.array(rules, "str"))


def _list_ceased_rules(previous_rules: str, current_rules: str) -> str:
    current_names = set(current_rules.split())
    return " ".join(name for name in previous_rules.split() if name not in current_names)


def compare_suspects(
    previous_suspects: pd.DataFrame, results: pd.DataFrame, findings: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Build `RunComparison.changes`: the suspects of `results` by rank, then the dropped ones by score.

    Args:
        previous_suspects: The baseline, as `summarize_suspects` returns it.
        results: The current result table.
        findings: `customer_id`, `date` and `result` of the losses and clean visits since the baseline,
            oldest first.
    """
    is_compared = (results["verdict"] == "suspect") | results["customer_id"].isin(
        previous_suspects["customer_id"]
    )
    previous = previous_suspects.rename(columns={"score": "previous_score", "rules": "previous_rules"})
    rows = results[is_compared].merge(previous, "outer", "customer_id")
    if findings is None:
        findings = pd.DataFrame(columns=["customer_id", "date", "result"])
    last_findings = findings.drop_duplicates("customer_id", keep="last").set_index("customer_id")
    finding = last_findings.reindex(rows["customer_id"]).set_axis(rows.index)
    is_dropped = rows["verdict"] != "suspect"
    cause_masks = [
        finding["result"].isin(LOSS_RESULTS),
        finding["result"] == "clean",
        rows["verdict"].isna(),
        rows["verdict"] == "undecided",
        rows["score"] < rows["previous_score"],
    ]
    cause_codes = np.select(cause_masks, list(range(len(cause_masks))), len(cause_masks))
    change = np.select([is_dropped, rows["previous_score"].isna()], ["dropped", "new"], "persisting")
    scored_rows = rows[is_dropped & rows["verdict"].notna()]
    ceased_rules = map(_list_ceased_rules, scored_rows["previous_rules"], scored_rows["rules"], strict=True)
    rows = rows.assign(
        change=pd.Categorical(change, CHANGES),
        drop_cause=pd.Categorical.from_codes(np.where(is_dropped, cause_codes, -1), pd.Index(DROP_CAUSES)),
        visit_date=finding["date"].astype("M8[s]").where(is_dropped),
        ceased_rules=pd.Series(list(ceased_rules), scored_rows.index, "str"),
        rank=rows["rank"].where(~is_dropped),
    )
    rows = rows.sort_values(["rank", "previous_score", "customer_id"], ascending=[True, False, True])
    names = [
        "change",
        "drop_cause",
        "previous_score",
        "score",
        "visit_date",
        "ceased_rules",
        "rules",
        "reason",
    ]
    return rows[["customer_id", *names]].reset_index(drop=True)
