"""Pass 4 of mining and back-testing: the past inspections, each with the facts as they were before it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language import nodes
from midas_es.engine.symbols import DataType
from midas_es.execution.process_executor import reuse_workers
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.partition import Partition
from midas_es.miners.rules.features import CandidateFeature, build_candidate_features
from midas_es.miners.rules.training_set import TrainingSet, concat_training_sets
from midas_es.pipeline.context import EvaluationContext
from midas_es.pipeline.options import BillSources, RunOptions
from midas_es.pipeline.partition_store import PartitionStore
from midas_es.pipeline.run import PreparedRun, prepare_run
from midas_es.schema.tables import LOSS_RESULTS
lazy from midas_es.miners.rules.screening import find_drifting_features, find_excluded_features
lazy from midas_es.miners.rules.task import MiningTask

_CURRENT_SAMPLE_SIZE = 2000  # customers


@dataclass(frozen=True)
class InspectionSelector:
    """The subject selector for labeled inspections. `no_access` and `pending` are not labels."""

    has_explicit_as_of: bool
    is_uninspected_clean: bool = False

    def build_labels(self, partition: Partition, default_day: float) -> pd.DataFrame:
        """Return `customer`, `day`, `loss` and `dated` for the inspections up to `default_day`."""
        inspections = partition.dataset.inspections
        inspections = inspections[inspections["result"].isin([*LOSS_RESULTS, "clean"])]
        days = vectors.get_array(vectors.from_series(inspections["date"]))
        is_undated = np.isnan(days)
        if is_undated.any() and not self.has_explicit_as_of:
            raise InputError(
                Message(
                    "training.undated-results",
                    "Some results have no date, so bills from after the visit could give them away. "
                    "Add a date column, or say with --as-of DATE when they were found.",
                )
            )
        as_of_days = partition.get_as_of_days(default_day)
        labels = pd.DataFrame(
            {
                "customer": inspections["customer"],
                "day": np.where(is_undated, as_of_days[inspections["customer"]], days),
                "dated": ~is_undated,
                "loss": inspections["result"].isin(LOSS_RESULTS),
            }
        )
        labels = labels[labels["day"] <= default_day]
        if self.is_uninspected_clean:
            uninspected = np.setdiff1d(np.arange(partition.customer_count), labels["customer"])
            clean_labels = pd.DataFrame(
                {"customer": uninspected, "day": as_of_days[uninspected], "loss": False, "dated": False}
            )
            labels = pd.concat([labels, clean_labels])
        return labels.groupby(["customer", "day"]).agg({"loss": "any", "dated": "all"}).reset_index()

    def __call__(self, partition: Partition, default_day: float) -> tuple[IntArray, FloatArray]:
        """Return the customer index and the day of each labeled inspection in `partition`."""
        labels = self.build_labels(partition, default_day)
        return labels["customer"].to_numpy(int), labels["day"].to_numpy(float)


@dataclass(frozen=True)
class TrainingData:
    """A training set, with the run that it came from."""

    run: PreparedRun
    context: EvaluationContext  # with the group aggregates of the inspections
    training_set: TrainingSet
    candidates: list[CandidateFeature]
    # The features of a sample of the inspected customers on the day of the analysis, by customer id.
    current_features: pd.DataFrame
    # Infers the verdicts again from built-in scores that are indexed by customer id and day, in one pass.
    rescore: Callable[[pd.DataFrame], TrainingSet]

    def create_mining_task(
        self,
        method: str,
        max_rule_count: int | None,
        excluded_names: Sequence[str],
        rows: IntArray | None = None,
    ) -> MiningTask:
        """Return the task for `method`, without the features of `excluded_names` and those that drift.

        Drift is judged in the inspections at `rows`, or in all.
        """
        rule_set = self.run.context.rule_set
        candidates = {candidate.name: candidate for candidate in self.candidates}
        column_names = {*rule_set.symbol_table.facts, *rule_set.symbol_table.tables["bills"]}
        for table in rule_set.symbol_table.contextual_tables:
            column_names |= {table, *rule_set.symbol_table.tables[table]}
        if resolve_alias := rule_set.symbol_table.resolve_alias:  # a column may be named by its header
            excluded_names = [
                name if name in column_names else resolve_alias(name) or name for name in excluded_names
            ]
        excluded_features = find_excluded_features(self.candidates, excluded_names, column_names)
        training_set = self.training_set if rows is None else self.training_set.take_rows(rows)
        drifting_features = find_drifting_features(training_set, self.current_features, candidates)
        return MiningTask(method, max_rule_count, rule_set, candidates, drifting_features | excluded_features)


def _sort_features_by_window(candidates: Sequence[CandidateFeature]) -> list[CandidateFeature]:
    """Make the `candidates` with the same window adjacent, so that its rows are gathered once."""

    def get_window_key(candidate: CandidateFeature) -> str:
        windows = [
            (node.service, node.window)
            for node in candidate.expression.walk_tree()
            if isinstance(node, nodes.WindowAggregate)
        ]
        return repr(windows[:1])

    return sorted(candidates, key=get_window_key)


def _convert_to_feature_column(values: vectors.Vector, data_type: DataType, row_count: int) -> object:
    if data_type == DataType.NUMBER:
        return vectors.get_array(vectors.broadcast_values(values, row_count))
    return vectors.to_series(values, data_type, row_count)


def _evaluate_features(evaluator: Evaluator, candidates: Sequence[CandidateFeature]) -> pd.DataFrame:
    row_count = evaluator.subject_count
    features: Mapping[str, object] = {
        candidate.name: _convert_to_feature_column(
            evaluator.evaluate_expression(candidate.expression), candidate.data_type, row_count
        )
        for candidate in _sort_features_by_window(candidates)
    }
    return pd.DataFrame(features, pd.RangeIndex(row_count), copy=False)


def _sample_customer_ids(customer_ids: pd.Index[str] | pd.Series[str]) -> IntArray:
    """Return the indices of the `customer_ids` with the lowest hashes, which no partitioning changes."""
    return np.sort(np.argsort(pd.util.hash_array(customer_ids.to_numpy(object)))[:_CURRENT_SAMPLE_SIZE])


def _evaluate_current_features(
    context: EvaluationContext,
    candidates: Sequence[CandidateFeature],
    partition: Partition,
    facts: PointInTimeFacts,
) -> pd.DataFrame:
    """Return the features on the day of the analysis, for a sample of the subjects in `facts`."""
    as_of_days, customer_ids = (
        partition.get_as_of_days(context.default_as_of_day),
        partition.dataset.customers["customer_id"],
    )
    customer_indices = np.unique(facts.customer_indices[facts.days != as_of_days[facts.customer_indices]])
    if not candidates or not len(customer_indices):
        return pd.DataFrame()
    customer_indices = customer_indices[_sample_customer_ids(customer_ids.take(customer_indices))]
    evaluator = replace(context, group_aggregates={}).create_evaluator(
        partition, customer_indices, as_of_days[customer_indices]
    )
    return _evaluate_features(evaluator, candidates).set_index(pd.Index(customer_ids.take(customer_indices)))


def _build_partition_training_set(
    context: EvaluationContext,
    selector: InspectionSelector,
    candidates: Sequence[CandidateFeature],
    scores: pd.DataFrame | None,
    partition: Partition,
) -> tuple[TrainingSet, pd.DataFrame]:
    """Return the inspections of `partition`, and its share of `TrainingData.current_features`.

    The columns of `scores`, by customer id and day, replace the built-in scores of their names.
    """
    evaluator, facts = context.select_subjects(partition, selector)
    labels = selector.build_labels(partition, context.default_as_of_day)
    visits = pd.DataFrame({"customer": facts.customer_indices, "day": facts.days})
    visits = visits.merge(labels, "left").drop(columns="customer")
    visits.insert(0, "customer_id", facts.customer_ids.reset_index(drop=True))
    replaced_scores = None
    if scores is not None:
        joined_scores = visits[["customer_id", "day"]].join(scores, on=["customer_id", "day"])
        replaced_scores = {str(name): joined_scores[name].to_numpy(float) for name in scores}
    inference = run_inference(evaluator, evaluate_gates_vectorized, replaced_scores)
    visits = visits.assign(
        use=vectors.get_array(vectors.broadcast_values(facts.get_fact("mean_daily_kwh"), len(visits))),
        zone=vectors.to_series(facts.get_fact("zone"), DataType.TEXT, len(visits)).astype("str").array,
        tariff=vectors.to_series(facts.get_fact("tariff"), DataType.TEXT, len(visits)).astype("str").array,
        score=inference.score,
        verdict=inference.verdict,
        probability=inference.probability,
    )
    rule_activations = {
        name: inference.get_activation(name) if rule.ramp else inference.fired_by_rule[name]
        for name, rule in context.rule_set.knowledge_base.rules.items()
    }
    training_set = TrainingSet(
        visits, pd.DataFrame(rule_activations, visits.index), _evaluate_features(evaluator, candidates)
    )
    return training_set, _evaluate_current_features(context, candidates, partition, facts)


@reuse_workers()
def load_training_data(
    bills: BillSources,
    options: RunOptions,
    rules: tuple[KnowledgeBase, Message] | None = None,
    store: PartitionStore | None = None,
    *,
    uninspected_clean: bool = False,
    include_features: bool = False,
) -> TrainingData:
    """Run all four passes, and return the labeled inspections. The first arguments are `prepare_run`'s.

    `uninspected_clean` labels customers without an inspection as clean. `include_features` also evaluates
    the candidate features, for mining.
    """
    selector = InspectionSelector(options.get("as_of") is not None, uninspected_clean)
    run = prepare_run(bills, options, rules, store, selector=selector, include_profile=include_features)
    run.report_progress(Message("progress.training-facts", "Computing the facts before each inspection"))
    context = run.build_context(selector)
    candidates = build_candidate_features(context.rule_set, run.profile) if include_features else []

    def build_training_set(
        features: Sequence[CandidateFeature], scores: pd.DataFrame | None
    ) -> tuple[TrainingSet, pd.DataFrame]:
        task = partial(_build_partition_training_set, context, selector, features, scores)
        training_sets, samples = zip(*run.store.map_partitions(task), strict=True)
        sample = pd.concat([table for table in samples if len(table)] or samples)
        return concat_training_sets(training_sets), sample.take(_sample_customer_ids(sample.index))

    training_set, current_features = build_training_set(candidates, None)
    return TrainingData(
        run,
        context,
        training_set,
        candidates,
        current_features,
        lambda scores: build_training_set([], scores)[0],
    )


def _collect_partition_notes(context: EvaluationContext, partition: Partition) -> pd.DataFrame:
    _, facts = context.select_subjects(partition)
    inspections = partition.dataset.inspections
    is_future = vectors.get_array(vectors.from_series(inspections["date"])) > context.default_as_of_day
    inspections = inspections[inspections["customer"].isin(facts.customer_indices) & ~is_future]
    customer_ids = partition.dataset.customers["customer_id"].take(inspections["customer"].to_numpy())
    notes = inspections.reindex(columns=["note", "result"]).astype("str").fillna("")
    return notes.assign(customer_id=customer_ids.array)


def collect_labeled_notes(run: PreparedRun) -> pd.DataFrame:
    """Return `note`, `result` and `customer_id` for each inspection of the selected customers of `run`."""
    tables = run.store.map_partitions(partial(_collect_partition_notes, run.context))
    return pd.concat(tables).sort_values("customer_id", kind="stable")
