"""Holds the mergeable counts from which region-wide cleaning decisions are derived."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from operator import iadd

import pandas as pd

from midas_es.ingestion.cleaning.anomaly_episodes import DailyCounts
from midas_es.ingestion.cleaning.billing_interval import compute_median_interval
from midas_es.ingestion.cleaning.date_outliers import (
    DateRange,
    check_history_length,
    compute_plausible_ranges,
    find_days_outside_range,
)
from midas_es.ingestion.cleaning.identifiers import (
    check_id_consistency,
    create_respelled_ids_error,
    create_similar_ids_warning,
)
from midas_es.ingestion.cleaning.label_statistics import LabelStatistics
from midas_es.ingestion.cleaning.region_anomalies import RegionAnomalies, detect_region_anomalies
from midas_es.ingestion.import_log import ImportLog


@dataclass
class CleaningStatistics:
    """The counts of one partition, or the sum over a region's partitions."""

    customer_count: int = 0
    # Customers in each table besides the bills.
    customer_counts_by_table: Counter[str] = field(default_factory=Counter)
    # Ids that differ only in zeros and case: (table, ids in the bills, ids in the table).
    similar_ids: list[tuple[str, pd.Index[str], pd.Index[str]]] = field(default_factory=list)
    bill_counts_by_day: Counter[int] = field(default_factory=Counter)  # See count_dates_per_day.
    inspection_counts_by_day: Counter[int] = field(default_factory=Counter)
    # Customers' columns that change among their bills.
    varying_column_counts: Counter[str] = field(default_factory=Counter)
    # Bills with a kwh_read, by service.
    reading_counts_by_service: Counter[str] = field(default_factory=Counter)
    # Intervals between bills, by service and days.
    billing_interval_counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    anomaly_counts: DailyCounts = field(default_factory=DailyCounts)  # of the electricity bills
    # Services in which the region's interval was needed.
    services_using_default_interval: list[str] = field(default_factory=list)
    labels: LabelStatistics = field(default_factory=LabelStatistics)
    # Pairs of ids that different files of bills spell differently.
    respelled_ids: list[tuple[str, str]] = field(default_factory=list)
    same_file_similar_ids: list[tuple[str, str]] = field(default_factory=list)
    dated_row_counts_by_day: Counter[int] = field(default_factory=Counter)  # of events and the user's tables
    # Customers with a power outage, by transformer and day number.
    outage_counts: Counter[tuple[str, int]] = field(default_factory=Counter)

    @cached_property
    def plausible_date_ranges(self) -> tuple[DateRange, DateRange]:
        """The plausible date ranges of bills and of inspections."""
        return compute_plausible_ranges(
            self.bill_counts_by_day, self.inspection_counts_by_day, self.customer_count
        )

    @cached_property
    def dated_row_range(self) -> DateRange:
        """The plausible date range of events and of the user's tables, judged as that of inspections is."""
        return compute_plausible_ranges(
            self.bill_counts_by_day, self.dated_row_counts_by_day, self.customer_count
        )[1]

    @cached_property
    def anomalies(self) -> RegionAnomalies:
        """The anomaly episodes and unit changes of the electricity bills."""
        return detect_region_anomalies(self.anomaly_counts)

    def compute_typical_interval(self, service: str) -> float:
        """Return the median billing interval of `service`, in days."""
        return compute_median_interval(
            {days: count for (key, days), count in self.billing_interval_counts.items() if key == service}
        )

    def derive_cleaning_decisions(self, region_statistics: CleaningStatistics) -> object:
        """Return the effect of `region_statistics` on these rows, as a value to compare for equality."""
        return (
            find_days_outside_range(self.bill_counts_by_day, region_statistics.plausible_date_ranges[0]),
            find_days_outside_range(
                self.inspection_counts_by_day, region_statistics.plausible_date_ranges[1]
            ),
            self.dated_row_counts_by_day
            and find_days_outside_range(self.dated_row_counts_by_day, region_statistics.dated_row_range),
            {key for key in self.outage_counts if region_statistics.outage_counts[key] > 1},
            set(region_statistics.varying_column_counts),
            {
                service: region_statistics.reading_counts_by_service[service] > 0
                for service in self.reading_counts_by_service
            },
            {
                service: region_statistics.compute_typical_interval(service)
                for service in self.services_using_default_interval
            },
            region_statistics.anomalies,
            region_statistics.labels.classify_values(),
            region_statistics.labels.find_channel_columns(),
        )

    def validate_region(self, import_log: ImportLog) -> None:
        """Run the checks that need the whole region, and add its notices to `import_log`."""
        self.labels.validate_labels()
        if self.respelled_ids:
            raise create_respelled_ids_error(*min(self.respelled_ids))
        if self.same_file_similar_ids:
            import_log.add_warning(create_similar_ids_warning(self.same_file_similar_ids))
        import_log.notices += self.anomalies.describe_episodes()
        for table, count in sorted(self.customer_counts_by_table.items()):
            if pairs := [pair for key, *pair in self.similar_ids if key == table]:
                billed_ids, unbilled_ids = (ids[0].append(list(ids[1:])) for ids in zip(*pairs, strict=True))
                check_id_consistency(billed_ids.sort_values(), unbilled_ids.sort_values(), count, import_log)
        if self.bill_counts_by_day.keys() - {0}:
            check_history_length(self.plausible_date_ranges[0])


def merge_cleaning_statistics(partition_statistics: Sequence[CleaningStatistics]) -> CleaningStatistics:
    """Sum `partition_statistics` field by field."""
    return CleaningStatistics(
        **{
            statistic.name: reduce(
                iadd,
                (getattr(statistics, statistic.name) for statistics in partition_statistics),
                getattr(CleaningStatistics(), statistic.name),
            )
            for statistic in fields(CleaningStatistics)
        }
    )
