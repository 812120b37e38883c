"""The steps of a back-test: holdout status, out-of-fold scores, and metrics by rule."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from midas_es.common.arrays import IntArray
from midas_es.common.messages import Message, MessageSequence
from midas_es.engine.evaluation.values import convert_to_date
from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.engine.inference.session import compute_probability
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.miners.rules.provenance import TrainingProvenance
from midas_es.miners.rules.training_set import TrainingSet
lazy from midas_es.miners.rules.activations import compute_scores
lazy from midas_es.miners.rules.task import MiningTask
lazy from midas_es.miners.rules.training import mine_rules


def check_holdout_status(knowledge_base: KnowledgeBase, visits: pd.DataFrame) -> tuple[bool, Message]:
    """Return whether `visits` are known not to have fitted `knowledge_base`, and a message that says so."""
    provenances = [
        provenance
        for text in knowledge_base.sources.values()
        if (provenance := TrainingProvenance.parse_header(text))
    ]
    if knowledge_base.base_rate is None and not knowledge_base.fitted_points and not provenances:
        return True, Message(
            "backtest.no-mined-rules",
            "The rules have no mined part. The figures are fair unless someone wrote the rules to "
            "fit these inspections.",
        )
    hint = Message(
        "backtest.holdout-hint", "For held-out figures, add --method scorecard or use later inspections."
    )
    if any(
        provenance.checksum == TrainingProvenance.from_visits(visits).checksum for provenance in provenances
    ):
        message = Message(
            "backtest.training-inspections",
            "NOT held out: these are the training inspections of the mined rules, so the "
            "figures flatter them.",
        )
        return False, MessageSequence(message, hint)
    # An undated result takes its day from --as-of, so it may be an old one however late that is.
    first_date = convert_to_date(visits["day"].min()).isoformat() if visits["dated"].all() else ""
    if provenances and all(provenance.last_inspection_date < first_date for provenance in provenances):
        return True, Message(
            "backtest.later-inspections",
            "Held out: all these inspections are later than those that the rules were mined from.",
        )
    message = Message(
        "backtest.holdout-unknown",
        "NOT known to be held out: the rules were fitted to training inspections that may include "
        "these, which would flatter them.",
    )
    return False, MessageSequence(message, hint)


def build_rule_metrics_table(training_set: TrainingSet, knowledge_base: KnowledgeBase) -> pd.DataFrame:
    """Return the firings, hit rate and lift of each rule of `knowledge_base` on `training_set`."""
    rule_names = list(knowledge_base.rules)
    fired = training_set.rule_activations[rule_names].to_numpy(bool)
    table = pd.DataFrame(
        {
            "rule": pd.array(rule_names, "str"),
            "points": [knowledge_base.get_effective_points(rule) for rule in knowledge_base.rules.values()],
            "fired": fired.sum(0),
            "hits": fired[training_set.labels].sum(0),
        }
    )
    table["hit_rate"] = table["hits"] / table["fired"]
    table["lift"] = table["hit_rate"] / training_set.labels.mean()
    return table.sort_values(["fired", "rule"], ascending=[False, True], ignore_index=True)


def compute_out_of_fold_scores(
    training_set: TrainingSet,
    task: MiningTask,
    fold_indices: IntArray,
    report_progress: Callable[[Message], None],
) -> pd.DataFrame:
    """Score each fold of `training_set` with rules that `task` mines from the other folds.

    Rows whose entry in `fold_indices` is -1 are only used for training.
    """
    fold_scores, knowledge_base = [], task.rule_set.knowledge_base
    for fold_index in (folds := np.unique(fold_indices[fold_indices >= 0])):
        report_progress(
            Message(
                "progress.mining-fold",
                "Mining for fold {number} of {total}",
                number=int(fold_index) + 1,
                total=len(folds),
            )
        )
        mining_result = mine_rules(training_set.take_rows(np.flatnonzero(fold_indices != fold_index)), task)
        holdout_set = training_set.take_rows(np.flatnonzero(fold_indices == fold_index))
        score = compute_scores(mining_result, holdout_set, knowledge_base)
        written_points = {
            name: knowledge_base.get_effective_points(rule) for name, rule in knowledge_base.rules.items()
        }
        upheld_points = {
            name: points
            for name, points in written_points.items()
            if 0 < points <= (mining_result.weights or {}).get(name, points)
        }
        upheld_score = holdout_set.rule_activations[list(upheld_points)] @ list(upheld_points.values())
        probability = compute_probability(score, mining_result.base_rate)
        fold_scores.append(
            holdout_set.visits.assign(
                score=score,
                upheld_score=upheld_score,
                probability=probability,
                mined=not mining_result.no_rules_reason,
            )
        )
    return pd.concat(fold_scores).set_index(["customer_id", "day"])


def find_verdict_changes(visits: pd.DataFrame, baseline_visits: pd.DataFrame) -> pd.DataFrame:
    """Return the inspections that are suspects in only one of `visits` and `baseline_visits`."""
    paired = visits.merge(baseline_visits, on=["customer_id", "day", "loss"], suffixes=("", "_before"))
    paired = paired[(paired["verdict"] == SUSPECT_INDEX) != (paired["verdict_before"] == SUSPECT_INDEX)]
    paired = paired.assign(
        date=pd.to_datetime(paired["day"], unit="D"),
        change=np.where(paired["verdict"] == SUSPECT_INDEX, "added", "dropped"),
    )
    return paired[["customer_id", "date", "loss", "change", "score", "score_before"]].reset_index(drop=True)
