"""Details and explanations of selected customers, read from only the partitions that contain them."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message
from midas_es.engine.explanation.condition_trace import ConditionTrace, trace_conditions
from midas_es.engine.inference.network import GateEvaluator
from midas_es.engine.inference.session import run_inference
from midas_es.engine.language import nodes
from midas_es.miners.facts.partition import Partition
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.pipeline.context import EvaluationContext, SubjectSelector, select_customers_by_id
from midas_es.pipeline.group_aggregation import compute_group_aggregates
from midas_es.pipeline.partition_store import MemoryPartitionStore, PartitionStore
from midas_es.pipeline.run import PreparedRun
from midas_es.pipeline.sampling import extract_customers
from midas_es.pipeline.scoring import ScoredRegion
from midas_es.results.customer_detail import CustomerDetail, build_details_from_inference
from midas_es.results.models import DisplayOptions


def _explain_partition(
    context: EvaluationContext,
    display: DisplayOptions,
    selector: SubjectSelector,
    backend: GateEvaluator,
    traced_rule: nodes.Rule | None,
    partition: Partition,
) -> list[tuple[CustomerDetail, ConditionTrace | None]]:
    """Return each subject's detail. `traced_rule` requires a `selector` of one subject."""
    evaluator, facts = context.select_subjects(partition, selector)
    if not evaluator.subject_count:
        return []
    inference = run_inference(evaluator, backend)
    details = build_details_from_inference(inference, facts, context.back_billing_method, display)
    condition_trace = trace_conditions(inference.session, traced_rule) if traced_rule else None
    return [(detail, condition_trace) for detail in details]


def _select_store(region: ScoredRegion, customer_ids: list[str]) -> PartitionStore:
    """Return the smallest store that has `customer_ids`: the retained top customers, if they include all."""
    if region.top_dataset is not None:
        dataset = extract_customers(region.top_dataset, customer_ids)
        if len(dataset.customers) == len(set(customer_ids)):
            return MemoryPartitionStore(dataset, NoteClassifier(region.run.metadata.knowledge_base.lexicon))
    return region.run.store.filter_by_customer_ids(customer_ids)


def build_customer_details(
    region: ScoredRegion, customer_ids: Iterable[str], backend: GateEvaluator
) -> list[CustomerDetail]:
    """Return the details of those `customer_ids` that `region` scored, in order, inferred by `backend`."""
    if not (requested_ids := list(customer_ids)):
        return []
    selector = partial(select_customers_by_id, requested_ids)
    task = partial(
        _explain_partition, region.run.context, region.run.metadata.display, selector, backend, None
    )
    explanations = chain.from_iterable(_select_store(region, requested_ids).map_partitions(task))
    details_by_id = {detail.customer_id: detail for detail, _ in explanations}
    return [details_by_id[customer_id] for customer_id in requested_ids if customer_id in details_by_id]


def explain_customer(
    run: PreparedRun, customer_id: str, rule_name: str | None, backend: GateEvaluator
) -> tuple[CustomerDetail, ConditionTrace | None]:
    """Return the detail of `customer_id` and the condition trace of `rule_name`, inferred by `backend`."""
    rules = run.metadata.knowledge_base.rules
    if rule_name is not None and rule_name not in rules:
        raise InputError(
            Message("explain.unknown-rule", "There is no rule named `{name}`.", name=rule_name),
            suggest_name(rule_name, rules)
            or Message("explain.list-rules-hint", "`midas-es check` lists the rule files in use."),
        )
    customer_ids = [customer_id.strip()]
    selector = partial(select_customers_by_id, customer_ids)
    subject_store = run.store.filter_by_customer_ids(customer_ids)
    context = run.context
    if not context.group_aggregates:  # a scored run already has those of every customer
        context = compute_group_aggregates(context, run.store, selector, subject_store=subject_store)
    traced_rule = rules[rule_name] if rule_name else None
    task = partial(_explain_partition, context, run.metadata.display, selector, backend, traced_rule)
    if explanations := list(chain.from_iterable(subject_store.map_partitions(task))):
        return explanations[0]
    hint = Message("explain.customer-id-hint", "Write the id as in the file, zeros and all.")
    if context.sample_filter:
        raise InputError(
            Message(
                "explain.customer-not-selected",
                "There is no customer {customer_id} in the sample that --where selects.",
                customer_id=customer_id,
            ),
            hint,
        )
    raise InputError(
        Message(
            "explain.unknown-customer",
            "There is no customer {customer_id} in the input.",
            customer_id=customer_id,
        ),
        hint,
    )
