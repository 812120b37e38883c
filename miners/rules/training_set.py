"""Past inspections, each with the facts as they stood before it."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from midas_es.common.arrays import BoolArray, IntArray


@dataclass(frozen=True)
class TrainingSet:
    """Three tables with one row per inspection, sorted by customer and day.

    Customers that were never inspected have no row.
    """

    visits: (
        pd.DataFrame
    )  # customer_id, day, dated, loss, use, zone, tariff; the rules' score, verdict and probability
    rule_activations: pd.DataFrame  # one column per rule: the share of its points, or 0 where it is silent
    features: pd.DataFrame  # one column per candidate feature

    @property
    def labels(self) -> BoolArray:
        """Whether each inspection found a loss."""
        return self.visits["loss"].to_numpy(bool)

    def take_rows(self, row_indices: IntArray) -> TrainingSet:
        """Return the inspections at `row_indices`."""
        return TrainingSet(*(table.take(row_indices).reset_index(drop=True) for table in vars(self).values()))


def concat_training_sets(training_sets: Iterable[TrainingSet]) -> TrainingSet:
    """Concatenate `training_sets`, and sort the rows by customer and day."""
    tables = zip(*(vars(training_set).values() for training_set in training_sets), strict=True)
    combined = TrainingSet(*(pd.concat(partition_tables, ignore_index=True) for partition_tables in tables))
    if combined.visits["customer_id"].is_monotonic_increasing:
        return combined
    return combined.take_rows(combined.visits.sort_values(["customer_id", "day"]).index.to_numpy())
