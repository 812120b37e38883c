"""Pass 2: the region statistics, and everything else that can be collected without them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.miners.detectors.energy_balance import collect_transformer_ids
from midas_es.miners.facts.column_profile import DatasetProfile, build_dataset_profile, merge_profiles
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.peer_histograms import DEFAULT_PEER_ATTRIBUTES
from midas_es.miners.facts.region_statistics import (
    PartitionStatistics,
    RegionStatistics,
    compute_partition_statistics,
    merge_partition_statistics,
)
from midas_es.pipeline.context import EvaluationContext, SubjectSelector
from midas_es.pipeline.group_aggregation import (
    RequestedKeys,
    collect_partition_keys,
    find_member_tables,
    list_keyed_scopes,
    merge_requested_keys,
)
from midas_es.pipeline.group_members import is_computed_scope
from midas_es.pipeline.partition_store import PartitionStore
from midas_es.pipeline.sampling import concat_datasets, sample_partition
from midas_es.schema.dataset import Dataset


@dataclass(frozen=True)
class DatasetSummary:
    """The output of pass 2 besides the statistics, for one partition or for the region."""

    sample: Dataset
    transformer_ids: set[str]  # normalized; empty without transformer readings
    profile: DatasetProfile  # empty unless requested
    requested_keys: RequestedKeys
    nonempty_tables: set[str]  # among those that an `among others` scope requires


@dataclass(frozen=True)
class _SummaryTask:
    rule_set: RuleSet
    default_as_of_day: float
    peer_attributes: Sequence[str]
    region_customer_count: int
    selector: SubjectSelector | None
    scopes: Sequence[nodes.GroupScope]
    member_tables: set[str]
    include_transformer_ids: bool
    include_profile: bool

    def __call__(self, partition: Partition) -> tuple[PartitionStatistics, DatasetSummary]:
        statistics = compute_partition_statistics(partition, self.peer_attributes, self.region_customer_count)
        requested_keys: RequestedKeys = {}
        if self.selector and self.scopes:
            # An evaluator requires region statistics, but an input column never reads them.
            local_statistics = merge_partition_statistics([statistics], self.peer_attributes)
            context = EvaluationContext(self.rule_set, local_statistics, self.default_as_of_day)
            requested_keys = collect_partition_keys(context, self.scopes, self.selector, partition)
        return statistics, DatasetSummary(
            sample_partition(partition.dataset, self.region_customer_count),
            collect_transformer_ids(partition) if self.include_transformer_ids else set(),
            build_dataset_profile(partition) if self.include_profile else {},
            requested_keys,
            {table for table in self.member_tables if len(partition.get_table(table).dates)},
        )


def summarize_region(
    store: PartitionStore,
    rule_set: RuleSet,
    default_as_of_day: float,
    *,
    sample_filter: nodes.Expression | None,
    transformers: Partition | None,
    selector: SubjectSelector | None,
    include_profile: bool,
) -> tuple[RegionStatistics, DatasetSummary]:
    """Compute the region statistics and the summary in one pass over `store`.

    The summary has the `among` keys that the subjects of `selector` request, unless it is None.
    """
    peer_columns = rule_set.knowledge_base.peer_columns
    peer_attributes = [column.name for column in peer_columns] if peer_columns else DEFAULT_PEER_ATTRIBUTES
    keyed_scopes = list_keyed_scopes(rule_set, sample_filter, store, selector) if selector else []
    scopes = [scope for scope in keyed_scopes if not is_computed_scope(rule_set, scope)]
    tables_by_scope = find_member_tables(rule_set, sample_filter)
    task = _SummaryTask(
        rule_set,
        default_as_of_day,
        peer_attributes,
        store.customer_count,
        selector,
        scopes,
        set().union(*tables_by_scope.values()),
        include_transformer_ids=transformers is not None,
        include_profile=include_profile,
    )
    summaries: list[DatasetSummary] = []
    transformer_ids: set[str] = set()

    def iter_statistics() -> Iterator[PartitionStatistics]:
        """Stream the statistics, because the histograms of all partitions would take too much memory."""
        for statistics, summary in store.map_partitions(task):
            transformer_ids.update(summary.transformer_ids)
            summary.transformer_ids.clear()  # hashed partitions each repeat most of the region's ids
            summaries.append(summary)
            yield statistics

    region_statistics = merge_partition_statistics(iter_statistics(), peer_attributes, transformers)
    nonempty_tables = {table for summary in summaries for table in summary.nonempty_tables}
    memberless_scopes = [scope for scope, tables in tables_by_scope.items() if tables - nonempty_tables]
    requested_keys = merge_requested_keys(scopes, (summary.requested_keys for summary in summaries))
    return region_statistics, DatasetSummary(
        concat_datasets([summary.sample for summary in summaries]),
        transformer_ids,
        merge_profiles(summary.profile for summary in summaries),
        requested_keys | merge_requested_keys(memberless_scopes, []),
        nonempty_tables,
    )
