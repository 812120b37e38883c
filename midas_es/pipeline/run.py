"""Prepares a run: the rules and passes 1 and 2, with which every command that reads bills starts."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from midas_es.common.messages import Message
from midas_es.engine.evaluation.values import convert_to_date
from midas_es.engine.inference.session import run_inference
from midas_es.engine.inference.vectorized_backend import evaluate_gates_vectorized
from midas_es.engine.knowledge_base import KnowledgeBase
from midas_es.engine.language.parser import parse_expression
from midas_es.engine.semantics.analyzer import build_rule_set, check_filter_condition
from midas_es.engine.semantics.lint import find_stale_weights
from midas_es.execution.process_executor import reuse_workers
from midas_es.ingestion.cleaning.transformer_readings import read_transformer_readings
from midas_es.miners.detectors.energy_balance import describe_unmatched_transformers
from midas_es.miners.facts.column_profile import DatasetProfile
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.region_levels import get_region_levels
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.miners.symbols import TABLE_NAMES, build_symbol_table
from midas_es.pipeline.aggregation import summarize_region
from midas_es.pipeline.context import EvaluationContext, SubjectSelector, select_all_customers
from midas_es.pipeline.data_loading import read_input_partitions
from midas_es.pipeline.group_aggregation import RequestedKeys, compute_group_aggregates
from midas_es.pipeline.meter_fitting import fit_region_meters
from midas_es.pipeline.options import (
    BillSources,
    ProgressCallback,
    RunOptions,
    get_column_map_path,
    get_progress_callback,
    list_input_paths,
    parse_date_option,
)
from midas_es.pipeline.partition_store import MemoryPartitionStore, PartitionStore
from midas_es.pipeline.rule_loading import load_knowledge_base
from midas_es.results.back_billing import validate_back_billing_method
from midas_es.results.models import RunMetadata
from midas_es.results.notices import build_firing_rate_notices
from midas_es.results.table import count_rule_firings
from midas_es.schema.dataset import Dataset
from midas_es.schema.import_report import ImportReport
from midas_es.schema.intervals import INTERVALS_TABLE


@dataclass(frozen=True)
class PreparedRun:
    """A cleaned region with its checked rules and region statistics."""

    store: PartitionStore
    context: EvaluationContext
    metadata: RunMetadata
    input_paths: tuple[Path, ...]  # no output may replace one of them
    report_progress: ProgressCallback
    profile: DatasetProfile  # empty unless requested
    selector: SubjectSelector | None
    requested_keys: RequestedKeys  # of the subjects of `selector`
    has_deferred_notices: bool = False  # the scoring pass must add the firing rate notices

    def build_context(self, selector: SubjectSelector = select_all_customers) -> EvaluationContext:
        """Run pass 3, and return `context` with the group aggregates for the subjects of `selector`."""
        collected_keys = self.requested_keys if selector == self.selector else None
        return compute_group_aggregates(self.context, self.store, selector, collected_keys)

    def add_firing_notices(self, firing_counts: Counter[str], customer_count: int) -> PreparedRun:
        """Return a copy with the notices for `firing_counts` among `customer_count` customers."""
        notices = build_firing_rate_notices(
            self.metadata.knowledge_base,
            firing_counts,
            customer_count,
            is_sample=customer_count < self.store.customer_count,
        )
        metadata = replace(self.metadata, notices=self.metadata.notices + notices)
        return replace(self, metadata=metadata, has_deferred_notices=False)


def _count_sample_firings(context: EvaluationContext, sample: Dataset) -> Counter[str]:
    """Count each rule's firings in `sample`, which is also all that `among same` sees.

    The notices describe the whole region, so --where is ignored.
    """
    store = MemoryPartitionStore(sample, NoteClassifier(context.rule_set.knowledge_base.lexicon))
    sample_context = compute_group_aggregates(replace(context, sample_filter=None), store)

    def count_firings(partition: Partition) -> Counter[str]:
        evaluator, _ = sample_context.select_subjects(partition)
        return count_rule_firings(run_inference(evaluator, evaluate_gates_vectorized))

    return sum(store.map_partitions(count_firings), Counter[str]())


def _concat_import_reports(first: ImportReport, second: ImportReport) -> ImportReport:
    rejected_rows = pd.concat([first.rejected_rows, second.rejected_rows])
    return ImportReport(
        first.source_counts + second.source_counts, first.warnings + second.warnings, rejected_rows
    )


@reuse_workers()
def prepare_run(
    bills: BillSources,
    options: RunOptions,
    rules: tuple[KnowledgeBase, Message] | None = None,
    store: PartitionStore | None = None,
    *,
    selector: SubjectSelector | None = select_all_customers,
    include_profile: bool = False,
    will_score_region: bool = False,
) -> PreparedRun:
    """Load the rules, clean `bills` (pass 1) and compute the region statistics (pass 2).

    Args:
        bills: The billing export.
        options: The options that the commands share.
        rules: A knowledge base and its origin, instead of the one that `options` names.
        store: Cleaned partitions, instead of `bills`.
        selector: The subjects that will be evaluated. Pass 2 collects their `among same` keys.
        include_profile: Whether pass 2 also profiles the columns, for mining.
        will_score_region: Whether `score_region` follows. If the sample is the whole region, the firing rate
            notices are then deferred to it, so that no customer is scored twice.
    """
    report_progress = get_progress_callback(options)
    as_of, where = options.get("as_of"), options.get("where")
    as_of_day = None if as_of is None else parse_date_option(as_of)
    sample_filter = None if where is None else parse_expression(where, "--where", table_names=TABLE_NAMES)
    validate_back_billing_method(back_billing_method := options.get("back_billing", "history"))
    report_progress(Message("progress.reading-rules", "Reading the rules"))
    knowledge_base, rules_origin = rules or load_knowledge_base(options)
    report_progress(Message("progress.reading-records", "Reading the records"))
    store = store or read_input_partitions(bills, options, knowledge_base)
    symbol_table = build_symbol_table(knowledge_base, store.column_types, store.import_report.column_aliases)
    rule_set = build_rule_set(knowledge_base, symbol_table)
    if sample_filter:
        check_filter_condition(rule_set, sample_filter)
    if as_of_day is None:
        as_of_day = store.last_day + 1

    report_progress(Message("progress.comparing-peers", "Comparing peers"))
    import_report, transformers = store.import_report, None
    if (transformer_source := options.get("transformers")) is not None:
        readings = read_transformer_readings(transformer_source, get_column_map_path(options))
        transformers = Partition(readings, NoteClassifier({}))
        import_report = _concat_import_reports(import_report, readings.import_report)
    region_statistics, summary = summarize_region(
        store,
        rule_set,
        as_of_day,
        sample_filter=sample_filter,
        transformers=transformers,
        selector=selector,
        include_profile=include_profile,
    )
    notices = (
        *(diagnostic.message for diagnostic in find_stale_weights(rule_set)),
        *store.import_report.notices,
        *(describe_unmatched_transformers(transformers, [summary.transformer_ids]) if transformers else ()),
        *get_region_levels(region_statistics).describe_changes(as_of_day),
    )
    as_of_date = None if "as_of" in store.column_types["customers"] else convert_to_date(as_of_day)
    if transformers and transformers.daily_curves and INTERVALS_TABLE in store.column_types:
        report_progress(Message("progress.fitting-transformers", "Fitting the transformers' curves"))
        selectors = [select_all_customers, *filter(None, [selector])]
        region_statistics.meter_fits = fit_region_meters(store, transformers, selectors, as_of_day)
    run = PreparedRun(
        store,
        EvaluationContext(rule_set, region_statistics, as_of_day, sample_filter, back_billing_method),
        RunMetadata(knowledge_base, rules_origin, import_report, as_of_date, store.customer_count, notices),
        list_input_paths(bills, options),
        report_progress,
        summary.profile,
        selector,
        summary.requested_keys,
    )
    sample_size = len(summary.sample.customers)
    if will_score_region and sample_size == store.customer_count and not sample_filter:
        return replace(run, has_deferred_notices=True)
    return run.add_firing_notices(_count_sample_firings(run.context, summary.sample), sample_size)
