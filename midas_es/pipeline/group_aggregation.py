"""Pass 3: the `among same` and `among others` aggregates, whose members can span partitions.

Each member is evaluated on every day on which a subject requests it, so the requested keys must be known
before this pass. Pass 2 collects them. A key of `among same` is a group and an as-of day, and one of
`among others` is the subject's record.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from midas_es.common.arrays import Array
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.evaluation.group_aggregates import (
    GroupAggregates,
    PartialAggregates,
    collect_group_aggregate_nodes,
    collect_requested_keys,
    compute_partial_aggregates,
    merge_group_keys,
    merge_partial_aggregates,
)
from midas_es.engine.evaluation.others_aggregates import (
    Members,
    OthersAggregates,
    collect_members,
    collect_subjects,
    concat_records,
    merge_members,
)
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.engine.semantics.required_tables import find_required_tables
from midas_es.miners.facts.fact_source import DATASET_TABLES, PointInTimeFacts
from midas_es.miners.facts.partition import Partition
from midas_es.pipeline.context import EvaluationContext, SubjectSelector, select_all_customers
from midas_es.pipeline.group_members import MemberSelector, is_computed_scope
from midas_es.pipeline.partition_store import PartitionStore
from midas_es.schema.tables import BILL_COLUMNS

_COLUMNS_WITH_DEFAULTS = {*BILL_COLUMNS, "solar", "as_of"}  # may have a value though the input lacks them

RequestedKeys = Mapping[nodes.GroupScope, Array]
_AggregateNodes = Mapping[nodes.GroupScope, list[nodes.GroupAggregate]]


def _collect_aggregate_nodes(rule_set: RuleSet, sample_filter: nodes.Expression | None) -> _AggregateNodes:
    expressions = [let.value for let in rule_set.knowledge_base.lets.values()]
    expressions += [rule.firing_condition for rule in rule_set.rules]
    return collect_group_aggregate_nodes([*expressions, sample_filter] if sample_filter else expressions)


def _is_absent_scope(rule_set: RuleSet, store: PartitionStore, scope: nodes.GroupScope) -> bool:
    """Return whether `store` lacks a column of `scope`, so that no subject has a value for it."""
    available_columns = _COLUMNS_WITH_DEFAULTS.union(
        store.column_types["bills"], store.column_types["customers"]
    )
    return any(
        column.name not in available_columns and not is_computed_scope(rule_set, column)
        for column in nodes.list_scope_columns(scope)
    )


def list_keyed_scopes(
    rule_set: RuleSet,
    sample_filter: nodes.Expression | None,
    store: PartitionStore,
    selector: SubjectSelector,
) -> list[nodes.GroupScope]:
    """List the scopes whose requested keys must be collected for the subjects of `selector`.

    If all customers of `store` are evaluated on one day, the subjects are the members and no keys are needed.
    """
    if selector is select_all_customers and "as_of" not in store.column_types["customers"]:
        return []
    scopes = _collect_aggregate_nodes(rule_set, sample_filter)
    return [scope for scope in scopes if not _is_absent_scope(rule_set, store, scope)]


def find_member_tables(
    rule_set: RuleSet, sample_filter: nodes.Expression | None
) -> dict[nodes.GroupScope, set[str]]:
    """Return, for each `among others` scope of `rule_set` and `sample_filter`, the tables that it requires.

    If one of them is empty, no `where` of the scope is true, so the scope has no members and needs no pass.
    """
    return {
        scope: set(DATASET_TABLES).intersection(
            *(find_required_tables(rule_set, node.where) if node.where else () for node in scope_nodes)
        )
        for scope, scope_nodes in _collect_aggregate_nodes(rule_set, sample_filter).items()
        if not isinstance(scope, nodes.Name)
    }


def _get_facts(evaluator: Evaluator) -> PointInTimeFacts:
    assert isinstance(evaluator.source, PointInTimeFacts)
    return evaluator.source


def collect_partition_keys(
    context: EvaluationContext,
    scopes: Sequence[nodes.GroupScope],
    selector: SubjectSelector,
    partition: Partition,
) -> RequestedKeys:
    """Return the keys of `scopes` that the subjects of `selector` in `partition` request."""
    evaluator = context.create_evaluator(partition, *selector(partition, context.default_as_of_day))
    return {
        scope: collect_requested_keys(evaluator, scope)
        if isinstance(scope, nodes.Name)
        else collect_subjects(evaluator, scope, _get_facts(evaluator).customer_ids)
        for scope in scopes
    }


def merge_requested_keys(
    scopes: Iterable[nodes.GroupScope], partition_keys: Iterable[RequestedKeys]
) -> dict[nodes.GroupScope, Array]:
    """Return the union of `partition_keys` for each of `scopes`."""
    all_keys = list(partition_keys)
    return {
        scope: (merge_group_keys if isinstance(scope, nodes.Name) else concat_records)(
            keys[scope] for keys in all_keys
        )
        for scope in scopes
    }


@dataclass
class _ScopeInputs:
    """The inputs of one scope's aggregates: `partials` for `among same`, the rest for `among others`."""

    partials: list[PartialAggregates] = field(default_factory=list)
    subjects: list[Array] = field(default_factory=list)  # only of a scope without requested keys
    members: list[Mapping[nodes.GroupAggregate, Members]] = field(default_factory=list)


def _aggregate_partition(
    context: EvaluationContext,
    aggregate_nodes: _AggregateNodes,
    group_keys: RequestedKeys,
    selectors: Mapping[nodes.GroupScope, MemberSelector],
    partition: Partition,
) -> dict[nodes.GroupScope, _ScopeInputs]:
    """Evaluate the members in `partition`. A scope without `selectors` is evaluated on the default day."""
    inputs = {scope: _ScopeInputs() for scope in aggregate_nodes}

    def add_members(scope: nodes.GroupScope, evaluator: Evaluator) -> None:
        scope_nodes = aggregate_nodes[scope]
        if isinstance(scope, nodes.Name):
            keys = group_keys.get(scope)
            inputs[scope].partials.append(compute_partial_aggregates(evaluator, scope, scope_nodes, keys))
            return
        ids = _get_facts(evaluator).customer_ids
        inputs[scope].members.append(collect_members(evaluator, scope, scope_nodes, ids))
        if scope not in selectors:
            inputs[scope].subjects.append(collect_subjects(evaluator, scope, ids))

    if same_day_scopes := aggregate_nodes.keys() - selectors.keys():
        subjects = select_all_customers(partition, context.default_as_of_day)
        same_day_evaluator = context.create_evaluator(partition, *subjects)
        for scope in same_day_scopes:
            add_members(scope, same_day_evaluator)
    for scope, selector in selectors.items():
        for batch in selector.iter_batches(partition):
            add_members(scope, context.create_evaluator(partition, *batch))
    return inputs


def _merge_scope_inputs(
    rule_set: RuleSet,
    scope: nodes.GroupScope,
    scope_nodes: Sequence[nodes.GroupAggregate],
    inputs: Sequence[_ScopeInputs],
    requested_keys: Array | None,
) -> GroupAggregates | OthersAggregates:
    if isinstance(scope, nodes.Name):
        partials = [batch for item in inputs for batch in item.partials]
        return merge_partial_aggregates(rule_set, scope, scope_nodes, partials)
    if (subjects := requested_keys) is None:
        subjects = concat_records(records for item in inputs for records in item.subjects)
    batches = {node: [batch[node] for item in inputs for batch in item.members] for node in scope_nodes}
    return merge_members(scope, subjects, batches)


def compute_group_aggregates(
    context: EvaluationContext,
    store: PartitionStore,
    selector: SubjectSelector = select_all_customers,
    collected_keys: RequestedKeys | None = None,
    subject_store: PartitionStore | None = None,
) -> EvaluationContext:
    """Return `context` with every `among` aggregate that the subjects of `selector` need.

    Args:
        context: Rule set and region statistics with which the expressions are evaluated.
        store: All partitions.
        selector: Returns the subjects of one partition.
        collected_keys: The keys that pass 2 collected for `selector`. Others cost a further pass.
        subject_store: The partitions that contain the subjects. Defaults to `store`.
    """
    rule_set, context = context.rule_set, replace(context, group_aggregates={})
    aggregate_nodes = _collect_aggregate_nodes(rule_set, context.sample_filter)
    absent_scopes = [scope for scope in aggregate_nodes if _is_absent_scope(rule_set, store, scope)]
    requested_keys = merge_requested_keys(absent_scopes, []) | dict(collected_keys or {})
    keyed_scopes = list_keyed_scopes(rule_set, context.sample_filter, store, selector)
    if missing_scopes := [scope for scope in keyed_scopes if scope not in requested_keys]:
        key_task = partial(collect_partition_keys, context, missing_scopes, selector)
        partition_keys = (subject_store or store).map_partitions(key_task)
        requested_keys |= merge_requested_keys(missing_scopes, partition_keys)

    selectors = {
        scope: MemberSelector(rule_set, scope, keys) for scope, keys in requested_keys.items() if len(keys)
    }
    inputs = defaultdict[nodes.GroupScope, list[_ScopeInputs]](list)
    if requested_nodes := {
        scope: scope_nodes
        for scope, scope_nodes in aggregate_nodes.items()
        if scope in selectors or scope not in requested_keys
    }:
        group_keys: RequestedKeys = {
            scope: keys for scope, keys in requested_keys.items() if isinstance(scope, nodes.Name)
        }
        task = partial(_aggregate_partition, context, requested_nodes, group_keys, selectors)
        for partition_inputs in store.map_partitions(task):
            for scope, scope_inputs in partition_inputs.items():
                inputs[scope].append(scope_inputs)
    aggregates = {
        scope: _merge_scope_inputs(rule_set, scope, scope_nodes, inputs[scope], requested_keys.get(scope))
        for scope, scope_nodes in aggregate_nodes.items()
    }
    return replace(context, group_aggregates=aggregates)
