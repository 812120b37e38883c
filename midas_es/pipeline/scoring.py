"""Pass 4: the results with their zones and visit candidates, or a table of facts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from midas_es.campaigns.config import CampaignConfig
from midas_es.campaigns.eligibility import build_visit_candidates
from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.language import nodes
from midas_es.engine.semantics.name_resolution import SCORE_NAME
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.partition import Partition
from midas_es.pipeline.context import EvaluationContext
from midas_es.pipeline.run import PreparedRun
from midas_es.pipeline.sampling import concat_datasets, extract_customers
from midas_es.results.displayed_columns import read_displayed_columns
from midas_es.results.models import AnalysisResult
from midas_es.results.suspect_summary import build_suspect_summary
from midas_es.results.table import RANK_COLUMNS, build_result_table, count_rule_firings, rank_results
from midas_es.schema.dataset import Dataset

_MAX_BUFFERED_PARTITION_COUNT = 16  # whose top customers are held before they are merged


@dataclass(frozen=True)
class VisitRequest:
    """The campaign for which the scoring pass collects visit candidates."""

    config: CampaignConfig
    day: float


@dataclass(frozen=True)
class TopCustomers:
    """The highest-ranked customers of one or more partitions, with all their records."""

    ranking: pd.DataFrame  # RANK_COLUMNS
    dataset: Dataset


@dataclass(frozen=True)
class PartitionScores:
    """The output of the scoring pass for one partition."""

    results: pd.DataFrame
    suspect_summary: pd.DataFrame
    firing_counts: Counter[str]
    top_customers: TopCustomers | None
    visit_candidates: pd.DataFrame | None


@dataclass(frozen=True)
class ScoredRegion:
    """The output of the scoring pass for the region."""

    run: PreparedRun  # its context has the group aggregates of every customer
    analysis_result: AnalysisResult
    top_dataset: Dataset | None  # the records of the highest-ranked customers
    visit_candidates: pd.DataFrame | None


def _evaluate_fact_column(evaluator: Evaluator, name: str) -> pd.Series:
    node = nodes.Name(name)
    data_type = evaluator.rule_set.type_checker.infer_type(node) or DataType.NUMBER
    return vectors.to_series(evaluator.evaluate_expression(node), data_type, evaluator.subject_count)


def _rank_top_customers(tables: Sequence[pd.DataFrame], count: int) -> pd.DataFrame:
    return rank_results(table[RANK_COLUMNS] for table in tables).head(count)


def _merge_top_customers(candidates: Sequence[TopCustomers], count: int) -> TopCustomers:
    """Keep the `count` highest-ranked customers of `candidates`."""
    if len(candidates) == 1:
        return candidates[0]
    ranking = _rank_top_customers([candidate.ranking for candidate in candidates], count)
    customer_ids = ranking["customer_id"]
    datasets = [extract_customers(candidate.dataset, customer_ids) for candidate in candidates]
    return TopCustomers(ranking, concat_datasets(datasets))


def score_partition(
    context: EvaluationContext,
    show_columns: Sequence[str],
    top_count: int,
    visit_request: VisitRequest | None,
    partition: Partition,
) -> PartitionScores:
    """Score `partition`, and collect its `top_count` customers and its candidates for `visit_request`.

    The results end with `zone` and the input's `show_columns`.
    """
    evaluator, facts = context.select_subjects(partition)
    inference = run_inference(evaluator, evaluate_gates_vectorized)
    results = build_result_table(inference, facts, context.back_billing_method)
    results["zone"] = _evaluate_fact_column(evaluator, "zone").astype("str").array
    results = results.join(read_displayed_columns(facts, show_columns))
    top_customers = visit_candidates = None
    if top_count:
        ranking = _rank_top_customers([results], top_count)
        top_customers = TopCustomers(ranking, extract_customers(partition.dataset, ranking["customer_id"]))
    if visit_request:
        suspect_ids = results["customer_id"][results["verdict"] == "suspect"]
        visit_candidates = build_visit_candidates(facts, suspect_ids, visit_request.config, visit_request.day)
    suspect_summary = build_suspect_summary(inference, facts.customer_ids)
    return PartitionScores(
        results, suspect_summary, count_rule_firings(inference), top_customers, visit_candidates
    )


def score_region(
    run: PreparedRun, top_count: int = 0, visit_request: VisitRequest | None = None
) -> ScoredRegion:
    """Run passes 3 and 4, and rank every customer of `run`.

    Args:
        run: The prepared region.
        top_count: How many of the highest-ranked customers keep their records, so that their details need
            no further pass.
        visit_request: The campaign for which to collect visit candidates.
    """
    run.report_progress(Message("progress.firing-rules", "Firing the rules"))
    context = run.build_context()
    firing_counts = Counter[str]()
    top_customers: list[TopCustomers] = []
    candidate_tables: list[pd.DataFrame] = []
    suspect_summaries: list[pd.DataFrame] = []

    def iter_result_tables() -> Iterator[pd.DataFrame]:
        """Stream the tables, because a list of them would stay in memory beside the ranked table."""
        scored_count = 0
        task = partial(score_partition, context, run.metadata.display.show_columns, top_count, visit_request)
        for scores in run.store.map_partitions(task):
            firing_counts.update(scores.firing_counts)
            suspect_summaries.append(scores.suspect_summary)
            if scores.top_customers:
                top_customers.append(scores.top_customers)
            if len(top_customers) > _MAX_BUFFERED_PARTITION_COUNT:
                top_customers[:] = [_merge_top_customers(top_customers, top_count)]
            if scores.visit_candidates is not None:
                candidate_tables.append(scores.visit_candidates)
            scored_count += len(scores.results)
            run.report_progress(
                PluralMessage(
                    "progress.scored-customers",
                    "Firing the rules: {count:,} customer",
                    "Firing the rules: {count:,} customers",
                    count=scored_count,
                )
            )
            yield scores.results

    results = rank_results(iter_result_tables())
    scored_run = replace(run, context=context)
    if run.has_deferred_notices:
        scored_run = scored_run.add_firing_notices(firing_counts, len(results))
    return ScoredRegion(
        scored_run,
        AnalysisResult(results, dict(firing_counts), scored_run.metadata, pd.concat(suspect_summaries)),
        _merge_top_customers(top_customers, top_count).dataset if top_customers else None,
        pd.concat(candidate_tables) if candidate_tables else None,
    )


def compute_fact_table(
    context: EvaluationContext, names: Sequence[str], partition: Partition
) -> pd.DataFrame:
    """Return the facts and `let`s in `names` for each selected customer of `partition`."""
    evaluator, facts = context.select_subjects(partition)
    columns = {name: _evaluate_fact_column(evaluator, name) for name in names}
    return pd.DataFrame({"customer_id": facts.customer_ids.reset_index(drop=True), **columns})


def compute_run_facts(run: PreparedRun, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Run passes 3 and 4, and return the facts and `let`s in `names`, or all, for each customer of `run`."""
    rule_set = run.context.rule_set
    excluded_names = rule_set.conclusion_dependent_names | rule_set.score_dependent_names
    excluded_names = excluded_names | {SCORE_NAME, "customer_id"}
    defined_names = dict.fromkeys([*rule_set.symbol_table.facts, *rule_set.knowledge_base.lets])
    available_names = [name for name in defined_names if name not in excluded_names]
    if unknown_names := set(names or ()) - set(available_names):
        raise InputError(
            Message(
                "facts.unknown-name",
                "There is no fact `{name}`. `midas-es facts` lists them.",
                name=min(unknown_names),
            )
        )
    run.report_progress(Message("progress.computing-facts", "Computing the facts"))
    task = partial(compute_fact_table, run.build_context(), names or available_names)
    return pd.concat(run.store.map_partitions(task)).sort_values("customer_id", ignore_index=True)
