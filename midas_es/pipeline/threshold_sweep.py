"""A further pass of a back-test, which infers the verdicts again for other values of `suspect_from`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.explanation.roles import THRESHOLD_NAME, get_current_threshold
from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.semantics.name_resolution import SCORE_NAME
from midas_es.miners.backtest.operating_points import (
    build_threshold_table,
    choose_thresholds,
)
from midas_es.miners.facts.partition import Partition
from midas_es.pipeline.context import EvaluationContext, SubjectSelector
from midas_es.pipeline.training import TrainingData

_VISIT_KEY = ["customer_id", "day"]


def _find_threshold_dependent_names(rule_set: RuleSet) -> set[str]:
    """Return the threshold, the scores, and every `let` of `rule_set` that depends on one of them."""
    root_names = {THRESHOLD_NAME, SCORE_NAME, *rule_set.partial_score_names}
    return root_names | {
        name
        for name, let in rule_set.knowledge_base.lets.items()
        if any(rule_set.find_referenced_names(node, root_names) for node in rule_set.expand_lets(let.value))
    }


def _flag_partition_visits(
    context: EvaluationContext,
    selector: SubjectSelector,
    thresholds: Sequence[float],
    dependent_names: set[str],
    scores: pd.DataFrame | None,
    partition: Partition,
) -> pd.DataFrame:
    """Return whether each inspection of `partition` is a suspect, in a column for each of `thresholds`."""
    evaluator, facts = context.select_subjects(partition, selector)
    index = pd.MultiIndex.from_arrays([facts.customer_ids, facts.days], names=_VISIT_KEY)
    replaced_scores = None
    if scores is not None:
        replaced_scores = {
            str(name): column.to_numpy(float) for name, column in scores.reindex(index).items()
        }
    run_inference(evaluator, evaluate_gates_vectorized, replaced_scores)  # fills the cache
    shared_values = {
        node: values
        for node, values in evaluator.value_cache.items()
        if isinstance(node, nodes.GroupAggregate)
        or not context.rule_set.find_referenced_names(node, dependent_names)
    }
    is_flagged = np.zeros((len(index), len(thresholds)), bool)
    for column_index, threshold in enumerate(thresholds):
        shared_values[nodes.Name(THRESHOLD_NAME)] = vectors.from_literal(nodes.NumberLiteral(threshold))
        threshold_evaluator = Evaluator(context.rule_set, facts, shared_values)
        inference = run_inference(threshold_evaluator, evaluate_gates_vectorized, replaced_scores)
        is_flagged[:, column_index] = inference.verdict == SUSPECT_INDEX
    return pd.DataFrame(is_flagged, index)


def sweep_thresholds(data: TrainingData, visits: pd.DataFrame, scores: pd.DataFrame | None) -> pd.DataFrame:
    """Return the table of `build_threshold_table` for `visits`, the tested inspections of `data`.

    Each row counts the suspects that the verdict rules give with that `suspect_from`. If that is not a plain
    number, a row counts the scores that reach its threshold. `scores` are those of `TrainingData.rescore`.
    """
    run, rule_set = data.run, data.context.rule_set
    current_threshold = get_current_threshold(rule_set.knowledge_base)
    visit_scores = visits["score"].to_numpy(float)
    thresholds = choose_thresholds(visit_scores, current_threshold)
    if current_threshold is None:
        is_flagged = visit_scores[:, None] >= np.array(thresholds)
    else:
        assert run.selector
        run.report_progress(Message("progress.thresholds", "Trying other suspect thresholds"))
        dependent_names = _find_threshold_dependent_names(rule_set)
        task = partial(
            _flag_partition_visits, data.context, run.selector, thresholds, dependent_names, scores
        )
        flags = pd.concat(run.store.map_partitions(task))
        is_flagged = flags.reindex(pd.MultiIndex.from_frame(visits[_VISIT_KEY])).to_numpy(bool)
    return build_threshold_table(thresholds, is_flagged, visits["loss"].to_numpy(bool), current_threshold)
