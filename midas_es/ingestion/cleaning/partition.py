"""Builds a `Dataset` from typed rows: the second stage of ingestion."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from midas_es.common.categoricals import concat_batches
from midas_es.common.messages import PluralMessage
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.bill_anomalies import BillAnomalies
from midas_es.ingestion.cleaning.billing_interval import BillingIntervalEstimator
from midas_es.ingestion.cleaning.bills import clean_bills
from midas_es.ingestion.cleaning.channels import select_consumption_rows
from midas_es.ingestion.cleaning.customers import (
    add_customer_index,
    build_customer_table,
    collect_customer_ids,
)
from midas_es.ingestion.cleaning.date_outliers import count_dates_per_day
from midas_es.ingestion.cleaning.dated_tables import clean_dated_tables
from midas_es.ingestion.cleaning.duplicates import DuplicatePolicy
from midas_es.ingestion.cleaning.identifiers import find_respelled_ids, unify_id_spellings
from midas_es.ingestion.cleaning.inferred_ids import check_inferred_ids
from midas_es.ingestion.cleaning.inspections import clean_inspections, extract_embedded_inspections
from midas_es.ingestion.cleaning.resetting_totals import convert_resetting_totals
from midas_es.ingestion.cleaning.statistics import CleaningStatistics
from midas_es.ingestion.cleaning.unread_months import find_unread_months
from midas_es.ingestion.context import IngestionContext
from midas_es.schema.dataset import Dataset
from midas_es.schema.intervals import INTERVALS_TABLE
from midas_es.schema.tables import ABSENT_COLUMN_DEFAULTS, SERVICES, TABLE_SCHEMAS


def clean_partition(
    bills: pd.DataFrame,
    customers: pd.DataFrame | None,
    inspections: pd.DataFrame | None,
    context: IngestionContext,
    merged_statistics: CleaningStatistics | None = None,
    table: str = "bills",
    dated_rows: Mapping[str, pd.DataFrame] = frozendict(),
) -> tuple[Dataset, CleaningStatistics]:
    """Clean a partition, which must hold all the rows of its customers, and return its statistics too.

    Region-wide decisions use `merged_statistics`, or else the partition's own. `table` names the schema of
    `bills`. `dated_rows` has the events and the user's own tables, by name.
    """
    import_log, statistics = context.import_log, CleaningStatistics()
    region_statistics = merged_statistics or statistics
    id_setting = context.column_map.format.get("ids")
    if id_setting == "normalized":
        unify_id_spellings(
            [rows for rows in (bills, customers, inspections, *dated_rows.values()) if rows is not None]
        )
    elif id_setting is None:
        statistics.respelled_ids, statistics.same_file_similar_ids = find_respelled_ids(bills)
    ids = collect_customer_ids(
        bills, {"customers": customers, "inspections": inspections, **dated_rows}, import_log, statistics
    )
    bills, bill_inspections = extract_embedded_inspections(add_customer_index(bills, ids))
    inspection_frames = [bill_inspections]
    if customers is not None:
        customers, customer_inspections = extract_embedded_inspections(add_customer_index(customers, ids))
        inspection_frames.append(customer_inspections)
    if inspections is not None:
        inspection_frames.append(add_customer_index(inspections, ids))
    inspection_rows = concat_batches(
        [rows for rows in inspection_frames if len(rows)] or inspection_frames[:1], ABSENT_COLUMN_DEFAULTS
    )
    customer_table, moved_columns = build_customer_table(
        ids, customers, bills, import_log, statistics, region_statistics
    )

    selected_columns, has_registers = tuple(context.selection_columns.values()), "register" in bills
    bills = select_consumption_rows(
        bills, selected_columns, import_log, statistics.labels, region_statistics.labels
    )
    check_inferred_ids(bills, has_registers, import_log)
    bills = convert_resetting_totals(bills, context.column_map.format.get("energy"))

    bill_dates = bills["period_end"].to_numpy()
    inspection_dates = (
        inspection_rows["date"].dropna().to_numpy() if "date" in inspection_rows else bill_dates[:0]
    )
    statistics.bill_counts_by_day = count_dates_per_day(bill_dates)
    statistics.inspection_counts_by_day = count_dates_per_day(inspection_dates)
    (first, last), inspection_range = region_statistics.plausible_date_ranges
    is_plausible = (bill_dates >= first) & (bill_dates <= last)
    if len(outlier_rows := np.flatnonzero(~is_plausible & ~np.isnat(bill_dates))):
        import_log.reject_rows(bills.take(outlier_rows), reasons.DATE_OUTLIER)
    masks_by_service = {"electricity": is_plausible}
    if "service" in bills:
        service = bills["service"].astype(pd.CategoricalDtype(list(SERVICES))).fillna("electricity")
        masks_by_service |= {name: is_plausible & (service == name).to_numpy() for name in SERVICES}
        masks_by_service = {
            name: rows for name, rows in masks_by_service.items() if name == "electricity" or rows.any()
        }
        bills["service"] = service
    bills = bills.drop(columns=moved_columns)
    policy = DuplicatePolicy(
        context.column_map.format.get("same_period"), TABLE_SCHEMAS[table].superseded_reason, selected_columns
    )
    bills_by_service, interval_tables = {}, {}
    for name, rows in masks_by_service.items():
        interval_estimator = BillingIntervalEstimator(
            merged_statistics.compute_typical_interval(name) if merged_statistics else None
        )
        service_bills, intervals = clean_bills(
            bills, np.flatnonzero(rows), import_log, policy, interval_estimator
        )
        if name == "electricity" and intervals is not None:
            interval_tables[INTERVALS_TABLE] = intervals
        statistics.billing_interval_counts.update(
            {(name, days): count for days, count in interval_estimator.interval_counts.items()}
        )
        if interval_estimator.is_used:
            statistics.services_using_default_interval.append(name)
        statistics.reading_counts_by_service[name] = (
            int(service_bills["kwh_read"].count()) if "kwh_read" in service_bills else 0
        )
        # An empty column would say that no meter was ever read.
        bills_by_service[name] = (
            service_bills
            if region_statistics.reading_counts_by_service[name]
            else service_bills.drop(columns="kwh_read", errors="ignore")
        )
    electricity = bills_by_service.pop("electricity")
    is_unread, period_starts = find_unread_months(electricity)
    electricity["period_start"] = period_starts
    import_log.add_warning(
        PluralMessage(
            "import.unread-months",
            "{count:,} zero stands for a month between a meter's readings.",
            "{count:,} zeros stand for the months between a meter's readings.",
            count=is_unread.sum(),
        )
    )
    anomalies = BillAnomalies(electricity, is_unread)
    statistics.anomaly_counts = anomalies.count_anomalies()
    inspection_rows = clean_inspections(inspection_rows, inspection_range, import_log)
    dated_tables = clean_dated_tables(dated_rows, customer_table, import_log, statistics, region_statistics)
    return Dataset(
        customer_table,
        anomalies.correct_bills(region_statistics.anomalies),
        inspection_rows,
        bills_by_service,
        dated_tables=dated_tables | interval_tables,
    ), statistics
