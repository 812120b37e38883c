"""The statistics that a customer's facts take from the rest of the region, merged from all partitions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, BoolArray, FloatArray
from midas_es.miners.facts.curve_peers import CurvePeers, merge_curve_sums, sum_curves_by_week
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.peer_histograms import PeerDistributions, PeerHistograms, merge_histograms
from midas_es.miners.notes.classifier import NoteClassifier
from midas_es.schema.dataset import Dataset

# The panel is a sample of about this many customers. It gives the control limits and the region levels.
PANEL_CUSTOMER_COUNT = 10_000
_PANEL_COLUMNS = (
    "customer",
    "period_start",
    "period_end",
    "chain",
    "kwh",
    "kwh_read",
    "estimated",
    "days",
    "reading_skipped",
    "zone",
)
_MAX_PENDING_KEY_RATIO = 4  # histogram keys that await merging, for each key that is already merged


@dataclass(frozen=True)
class PartitionStatistics:
    """One partition's contribution to `RegionStatistics`."""

    histograms: PeerHistograms
    panel_bills: pd.DataFrame  # `customer` holds the hash of the customer id
    panel_customers: pd.DataFrame  # indexed by that hash; has `zone` if that is a column of the customers
    last_day: float
    billing_days: FloatArray
    curve_sums: pd.DataFrame | None  # None without intervals


@dataclass
class RegionStatistics:
    """The statistics of all partitions, small enough to send to every worker."""

    peer_attributes: tuple[str, ...]  # the columns that define a peer group
    histograms: PeerHistograms
    panel_bills: pd.DataFrame
    panel_customers: pd.DataFrame
    last_day: float
    billing_days: FloatArray  # every day on which some bill ends, sorted
    transformers: Partition | None = None
    curve_peers: CurvePeers | None = None
    meter_fits: pd.DataFrame | None = None  # of the transformer regression, by customer id and as-of day
    panel_cache: dict[Any, Any] = field(default_factory=dict)  # results computed from `panel` on demand

    def get_peer_distributions(self, partition: Partition) -> PeerDistributions:
        """Return the peers' distribution for each bill of `partition`."""
        return partition.get_peer_cells(self.peer_attributes).get_peer_distributions(self.histograms)

    @cached_property
    def panel(self) -> Partition:
        """The sampled customers as a partition, sorted by the hash of their id."""
        bills = self.panel_bills.sort_values("customer", kind="stable", ignore_index=True)
        bills["customer"], customer_hashes = pd.factorize(bills["customer"])
        customers = self.panel_customers.loc[customer_hashes].reset_index(drop=True)
        return Partition(Dataset(customers, bills, pd.DataFrame()), NoteClassifier({}))


def draw_customer_sample(dataset: Dataset, sample_size: int, customer_count: int) -> tuple[Array, BoolArray]:
    """Return the hash of each customer id of `dataset`, and a mask that selects about `sample_size` in all.

    `customer_count` is the total of all partitions, so the mask does not depend on the partitioning.
    """
    hashes = pd.util.hash_array(dataset.customers["customer_id"].to_numpy(object), categorize=False)
    uniform_values = hashes / 2.0**64
    return hashes, uniform_values * customer_count < sample_size


def compute_partition_statistics(
    partition: Partition, peer_attributes: Sequence[str], customer_count: int
) -> PartitionStatistics:
    """Summarize `partition`, grouping by `peer_attributes`. `customer_count` is that of the whole region."""
    dataset = partition.dataset
    hashes, is_sampled = draw_customer_sample(dataset, PANEL_CUSTOMER_COUNT, customer_count)
    sampled_rows = np.flatnonzero(is_sampled[partition.bills.customer_indices])
    panel_bills = dataset.bills[dataset.bills.columns.intersection(list(_PANEL_COLUMNS))].take(sampled_rows)
    panel_bills["customer"] = hashes[panel_bills["customer"]]
    return PartitionStatistics(
        PeerHistograms.from_bills(partition.bills, partition.get_peer_cells(peer_attributes)),
        panel_bills,
        dataset.customers.filter(["zone"]).set_axis(hashes)[is_sampled],
        partition.find_last_day(),
        pd.unique(partition.bills.dates),
        sum_curves_by_week(partition),
    )


def merge_partition_statistics(
    partition_statistics: Iterable[PartitionStatistics],
    peer_attributes: Sequence[str],
    transformers: Partition | None = None,
) -> RegionStatistics:
    """Merge `partition_statistics`, which were grouped by `peer_attributes`, and attach `transformers`."""
    histograms, panel_bills, panel_customers = [], [], []
    last_day, billing_days = np.nan, np.zeros(0)
    curve_sums = None
    for statistics in partition_statistics:
        curve_sums = merge_curve_sums(curve_sums, statistics.curve_sums)
        histograms.append(statistics.histograms)
        panel_bills.append(statistics.panel_bills)
        panel_customers.append(statistics.panel_customers)
        last_day = np.fmax(last_day, statistics.last_day)
        billing_days = np.union1d(billing_days, statistics.billing_days)
        pending_key_count = sum(len(pending.keys) for pending in histograms[1:])
        if pending_key_count > _MAX_PENDING_KEY_RATIO * len(histograms[0].keys):
            histograms = [merge_histograms(histograms)]
    return RegionStatistics(
        tuple(peer_attributes),
        merge_histograms(histograms),
        pd.concat(panel_bills),
        pd.concat(panel_customers),
        float(last_day),
        billing_days,
        transformers,
        None if curve_sums is None else CurvePeers(curve_sums),
    )
