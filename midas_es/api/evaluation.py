"""The `evaluate` function: a back-test on past inspections."""

import datetime
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from midas_es.common.errors import InputError, UsageError
from midas_es.common.files import PathArgument
from midas_es.common.messages import Message, MessageSequence
from midas_es.miners.backtest.metrics import compute_ranking_metrics
from midas_es.miners.backtest.operating_points import build_group_tables
from midas_es.miners.backtest.runner import (
    build_rule_metrics_table,
    check_holdout_status,
    compute_out_of_fold_scores,
    find_verdict_changes,
)
from midas_es.miners.rules.folds import assign_folds
from midas_es.pipeline.options import BillSources, RunOptions, ensure_list, parse_date_option
from midas_es.pipeline.rule_loading import (
    load_knowledge_base,
    load_knowledge_base_from_paths,
    load_unmined_knowledge_base,
)
from midas_es.pipeline.threshold_sweep import sweep_thresholds
from midas_es.pipeline.training import load_training_data
from midas_es.results.backtest import BacktestResult, BaselineComparison
from midas_es.workspace.inputs import resolve_inputs
lazy from midas_es.api.mining import validate_mining_options
lazy from midas_es.miners.rules.task import MINING_METHODS

_MIN_FOLD_COUNT = 2
_FOLD_SEED = 2  # not one of the seeds of the folds inside `mine_rules`

SplitDate = str | datetime.date | None


def _require_both_classes(visits: pd.DataFrame, *, since: SplitDate = None, before: SplitDate = None) -> None:
    """Raise `InputError` unless `visits`, the inspections `since` or `before` a date, have both labels."""
    loss_count = int(visits["loss"].sum())
    clean_count = len(visits) - loss_count
    if loss_count and clean_count:
        return
    if since:
        message = Message(
            "evaluate.one-class-since",
            "A back-test needs inspections from {date} on that found a loss, and some that were clean; "
            "there are {loss_count:,} and {clean_count:,}.",
            date=since,
            loss_count=loss_count,
            clean_count=clean_count,
        )
    elif before:
        message = Message(
            "evaluate.one-class-before",
            "A back-test needs inspections before {date} that found a loss, and some that were clean; "
            "there are {loss_count:,} and {clean_count:,}.",
            date=before,
            loss_count=loss_count,
            clean_count=clean_count,
        )
    else:
        message = Message(
            "evaluate.one-class",
            "A back-test needs inspections that found a loss, and some that were clean; "
            "there are {loss_count:,} and {clean_count:,}.",
            loss_count=loss_count,
            clean_count=clean_count,
        )
    raise InputError(
        message,
        Message(
            "evaluate.inspections-hint",
            "Give them with --inspections FILE. No access and pending are not results.",
        ),
    )


def _describe_cross_validation(method: str, fold_count: int, split: SplitDate, unmined_count: int) -> Message:
    if split:
        description = Message(
            "evaluate.held-out-by-split",
            "Held out: each inspection was scored by rules that {method} mined from the "
            "inspections before {date}.",
            method=method,
            date=split,
        )
    else:
        description = Message(
            "evaluate.held-out-by-folds",
            "Held out: each inspection was scored by rules that {method} mined from the other "
            "{training_fold_count} of {fold_count} folds of customers.",
            method=method,
            training_fold_count=fold_count - 1,
            fold_count=fold_count,
        )
    if not unmined_count:
        return description
    return MessageSequence(
        description,
        Message(
            "evaluate.unmined-inspections",
            "For {count:,} of them there was nothing to learn, so the written rules scored alone.",
            count=unmined_count,
        ),
    )


def evaluate(
    bills: BillSources | None = None,
    *,
    method: str | None = None,
    max_rules: int | None = None,
    exclude: str | Sequence[str] = (),
    folds: int = 10,
    split: str | datetime.date | None = None,
    visits: Sequence[int] = (),
    against: PathArgument | None = None,
    uninspected_clean: bool = False,
    **options: Unpack[RunOptions],
) -> BacktestResult:
    """Back-test the rules on the past inspections of the customers in `bills`.

    With a `method`, rules are mined inside cross-validation over `folds`, or from the inspections before
    `split`. The other arguments are the options of `midas-es evaluate`.
    """
    if method:
        validate_mining_options(method, max_rules, MINING_METHODS)
    elif exclude:
        raise UsageError(
            Message("evaluate.exclude-without-method", "--exclude applies to mining. Add --method scorecard.")
        )
    if folds < _MIN_FOLD_COUNT:
        raise UsageError(
            Message(
                "evaluate.too-few-folds",
                "--folds must be {minimum} or more, not {value}.",
                minimum=_MIN_FOLD_COUNT,
                value=folds,
            )
        )
    bills, options = resolve_inputs(bills, options)
    first_test_day = -np.inf if split is None else parse_date_option(split, "--split")
    baseline_rules = None if against is None else load_knowledge_base_from_paths(against)
    rules = load_unmined_knowledge_base(options)[0] if method else load_knowledge_base(options)
    data = load_training_data(
        bills, options, rules, uninspected_clean=uninspected_clean, include_features=bool(method)
    )
    run, knowledge_base, all_visits = data.run, rules[0], data.training_set.visits
    is_tested = all_visits["day"] >= first_test_day
    test_rows = np.flatnonzero(is_tested)
    _require_both_classes(all_visits[is_tested], since=split)
    if method:
        if split:
            _require_both_classes(all_visits[~is_tested], before=split)
        fold_indices = (
            np.where(is_tested, 0, -1) if split else assign_folds(all_visits, folds, seed=_FOLD_SEED)
        )
        task = data.create_mining_task(
            method, max_rules, ensure_list(exclude), np.flatnonzero(~is_tested) if split else None
        )
        scores = compute_out_of_fold_scores(data.training_set, task, fold_indices, run.report_progress)
        replaced_scores = scores[["score", "upheld_score"]]
        test_set = data.rescore(replaced_scores).take_rows(test_rows)
        test_set.visits["probability"] = scores["probability"].sort_index().to_numpy()
        is_held_out = True
        holdout_description = _describe_cross_validation(method, folds, split, int((~scores["mined"]).sum()))
    else:
        replaced_scores, test_set = None, data.training_set.take_rows(test_rows)
        is_held_out, holdout_description = check_holdout_status(knowledge_base, test_set.visits)

    comparison = None
    if baseline_rules:
        baseline, baseline_source = baseline_rules
        can_share_store = (baseline.lexicon, baseline.columns, baseline.contextual_tables) == (
            knowledge_base.lexicon,
            knowledge_base.columns,
            knowledge_base.contextual_tables,
        )
        baseline_visits = load_training_data(
            bills,
            options,
            baseline_rules,
            run.store if can_share_store else None,
            uninspected_clean=uninspected_clean,
        ).training_set.visits
        baseline_visits = baseline_visits[baseline_visits["day"] >= first_test_day]
        _require_both_classes(baseline_visits)
        comparison = BaselineComparison(
            baseline_source,
            check_holdout_status(baseline, baseline_visits)[1],
            compute_ranking_metrics(baseline_visits, visits),
            find_verdict_changes(test_set.visits, baseline_visits),
        )
    return BacktestResult(
        run.metadata,
        is_held_out,
        holdout_description,
        compute_ranking_metrics(test_set.visits, visits),
        build_rule_metrics_table(test_set, knowledge_base),
        test_set.visits,
        sweep_thresholds(data, test_set.visits, replaced_scores),
        build_group_tables(test_set.visits),
        comparison,
    )
