"""The region-wide state with which a partition evaluates its customers as if it held the whole region."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.engine.evaluation.evaluator import Evaluator
from midas_es.engine.evaluation.group_aggregates import GroupAggregates
from midas_es.engine.evaluation.others_aggregates import OthersAggregates
from midas_es.engine.language import nodes
from midas_es.engine.semantics.analyzer import RuleSet
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.region_statistics import RegionStatistics

# Takes a partition and the default as-of day. Returns customer indices, and an as-of day for each.
SubjectSelector = Callable[[Partition, float], tuple[IntArray, FloatArray]]


def select_all_customers(partition: Partition, default_day: float) -> tuple[IntArray, FloatArray]:
    """Select every customer of `partition`, on its `as_of` or else on `default_day`."""
    return np.arange(partition.customer_count), partition.get_as_of_days(default_day)


def select_customers_by_id(
    customer_ids: list[str], partition: Partition, default_day: float
) -> tuple[IntArray, FloatArray]:
    """Select the `customer_ids` that are in `partition`, each on its `as_of` or else on `default_day`."""
    customer_indices = np.flatnonzero(partition.dataset.customers["customer_id"].isin(customer_ids))
    return customer_indices, partition.get_as_of_days(default_day)[customer_indices]


@dataclass(frozen=True)
class EvaluationContext:
    """The rules, options and region-wide aggregates that are sent to every partition."""

    rule_set: RuleSet
    region_statistics: RegionStatistics
    default_as_of_day: float  # for customers without an `as_of`
    sample_filter: nodes.Expression | None = None  # the --where condition
    back_billing_method: str = "history"
    group_aggregates: Mapping[nodes.GroupScope, GroupAggregates | OthersAggregates] = field(
        default_factory=dict
    )

    def create_evaluator(
        self, partition: Partition, customer_indices: IntArray, days: FloatArray
    ) -> Evaluator:
        """Create an evaluator for the `customer_indices` of `partition`, each as of its entry in `days`."""
        facts = PointInTimeFacts(
            partition, customer_indices, days, self.rule_set.symbol_table, self.region_statistics
        )
        evaluator = Evaluator(self.rule_set, facts)
        for aggregates in self.group_aggregates.values():
            if isinstance(aggregates, OthersAggregates):
                aggregates.bind_evaluator(evaluator, facts.customer_ids)
            else:
                evaluator.value_cache |= aggregates.lookup_values(evaluator)
        return evaluator

    def select_subjects(
        self, partition: Partition, selector: SubjectSelector = select_all_customers
    ) -> tuple[Evaluator, PointInTimeFacts]:
        """Return the evaluator and facts of the subjects from `selector` that satisfy `sample_filter`."""
        customer_indices, days = selector(partition, self.default_as_of_day)
        evaluator = self.create_evaluator(partition, customer_indices, days)
        if self.sample_filter and not (is_selected := evaluator.evaluate_condition(self.sample_filter)).all():
            evaluator = self.create_evaluator(partition, customer_indices[is_selected], days[is_selected])
        assert isinstance(evaluator.source, PointInTimeFacts)
        return evaluator, evaluator.source
