"""Runs the cleaning steps for the bills of one service."""

from dataclasses import replace

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, IntArray, mark_run_starts
from midas_es.common.categoricals import concat_batches
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning import duplicates
from midas_es.ingestion.cleaning.billed_intervals import mark_billed_intervals
from midas_es.ingestion.cleaning.billing_interval import BillingIntervalEstimator
from midas_es.ingestion.cleaning.billing_periods import (
    IS_EXACT_LENGTH_COLUMN,
    STATED_DAYS_COLUMN,
    add_period_starts,
    compute_stated_days,
    to_day_numbers,
)
from midas_es.ingestion.cleaning.channels import IS_SUPPLEMENTARY_COLUMN
from midas_es.ingestion.cleaning.duplicates import (
    OCCURRENCE_INDEX_COLUMN,
    DuplicatePolicy,
    mark_cancelled_bills,
    resolve_same_day_bills,
)
from midas_es.ingestion.cleaning.failed_readings import drop_failed_readings
from midas_es.ingestion.cleaning.interval_table import build_interval_table
from midas_es.ingestion.cleaning.intervals import TIME_LABEL_COLUMNS, build_intervals
from midas_es.ingestion.cleaning.meter_indexes import add_index_advance, drop_opening_readings
from midas_es.ingestion.cleaning.meter_sequences import compute_chain_numbers, find_previous_rows
from midas_es.ingestion.cleaning.prepaid_purchases import convert_purchases, find_purchases
from midas_es.ingestion.cleaning.resampling import resample_intervals_to_months
from midas_es.ingestion.cleaning.supplementary_bills import merge_supplementary_bills
from midas_es.ingestion.import_log import ROW_ID_COLUMN, SECOND_OF_DAY_COLUMN, SOURCE_ID_STRIDE, ImportLog
from midas_es.schema.tables import BILL_COLUMNS

_CUSTOMER_KEY_STRIDE = 2**38  # more than the time keys of any two dates differ
_MIN_MERGED_RUN_LENGTH = 500  # Merging sorted runs of this length is faster than a quicksort.
_DAY_STRETCH = 16  # Leaves room for 300 slots, each labelled as an hour, before the next day.


def clean_bills(
    rows: pd.DataFrame,
    row_indices: IntArray,
    import_log: ImportLog,
    policy: DuplicatePolicy,
    interval_estimator: BillingIntervalEstimator,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Clean the `rows` at `row_indices`, and return them sorted and with periods, as `Dataset` specifies.

    Also return the `intervals` table, if some rows are daily or shorter.
    The rows are copied only once, when their order is known.
    """
    additive_policy = replace(policy, same_period="add")
    is_purchase = find_purchases(rows, row_indices)
    bills = _sort_and_deduplicate_bills(rows, row_indices[~is_purchase], import_log, policy)
    if IS_SUPPLEMENTARY_COLUMN in bills:
        bills = merge_supplementary_bills(bills, import_log)
    if is_purchase.any():
        prepaid = convert_purchases(
            _sort_and_deduplicate_bills(rows, row_indices[is_purchase], import_log, additive_policy),
            import_log,
        )
        bills = concat_batches([frame.drop(columns=OCCURRENCE_INDEX_COLUMN) for frame in (bills, prepaid)])
        bills = _sort_and_deduplicate_bills(bills, np.arange(len(bills)), import_log, additive_policy)
    interval_table = None
    if "days" in bills:
        is_interval_reading = bills["days"].notna() & (
            bills["period_start"].isna() if "period_start" in bills else True
        )
        if is_interval_reading.any():
            has_other_bills = not is_interval_reading.all()
            intervals = build_intervals(bills[is_interval_reading] if has_other_bills else bills, import_log)
            interval_table, frames = build_interval_table(intervals), []
            if has_other_bills:
                frames.append(bills[~is_interval_reading].drop(columns=TIME_LABEL_COLUMNS, errors="ignore"))
                intervals = intervals[~mark_billed_intervals(intervals, frames[0])].reset_index(drop=True)
            if len(intervals) or not frames:
                frames.insert(0, resample_intervals_to_months(intervals))
            bills = concat_batches(frames)
        bills = _sort_and_deduplicate_bills(
            bills.drop(columns=OCCURRENCE_INDEX_COLUMN), np.arange(len(bills)), import_log, additive_policy
        )
    bills[STATED_DAYS_COLUMN], bills[IS_EXACT_LENGTH_COLUMN] = compute_stated_days(bills)
    bills = _add_chain_column(bills)
    if "index_end" in bills and ("kwh" not in bills or bills["kwh"].hasnans):
        bills = drop_failed_readings(bills, _get_filled_meter_codes(bills), import_log)
        bills[STATED_DAYS_COLUMN], bills[IS_EXACT_LENGTH_COLUMN] = compute_stated_days(bills)
    previous_rows = find_previous_rows(bills["customer"].to_numpy(), bills["chain"].to_numpy())
    bills, has_continuous_index = add_index_advance(
        bills, previous_rows, _get_filled_meter_codes(bills), import_log
    )
    bills = add_period_starts(bills, previous_rows, has_continuous_index, import_log, interval_estimator)
    bills = drop_opening_readings(bills, import_log)
    wide_sources = [source_index for source_index, entry in enumerate(import_log.entries) if entry.is_wide]
    if wide_sources:
        import_log.mark_rows_used(
            bills[ROW_ID_COLUMN][(bills[ROW_ID_COLUMN] // SOURCE_ID_STRIDE).isin(wide_sources)].unique()
        )
    standard_columns = ["customer", "chain", *(name for name in BILL_COLUMNS if name in bills)]
    extra_columns = [
        name
        for name in bills.columns
        if name not in (*standard_columns, "customer_id", "cancelled") and name[0] != "#"
    ]
    return bills[standard_columns + sorted(extra_columns)], interval_table


def _sort_and_deduplicate_bills(
    rows: pd.DataFrame, row_indices: IntArray, import_log: ImportLog, policy: DuplicatePolicy
) -> pd.DataFrame:
    """Return the selected `rows` by customer, time and register, without duplicate and cancelled bills."""
    row_indices, sort_keys = _sort_by_customer_and_time(rows, row_indices)
    same_time_rows = np.flatnonzero(_mark_duplicate_keys(sort_keys))
    register_codes = [
        rows[name].array.codes[row_indices[same_time_rows]]
        for name in duplicates.REGISTER_KEY_COLUMNS
        if name in rows
    ]
    order = np.lexsort([*reversed(register_codes), sort_keys[same_time_rows]])
    row_indices[same_time_rows] = row_indices[same_time_rows[order]]
    conflicting_rows = same_time_rows[
        _mark_duplicate_keys(sort_keys[same_time_rows], *(codes[order] for codes in register_codes))
    ]
    is_cancelled = mark_cancelled_bills(rows).to_numpy()[row_indices]
    is_cancelled[conflicting_rows] = False
    if is_cancelled.any():
        import_log.reject_rows(rows.take(row_indices[is_cancelled]), reasons.CANCELLED)
    is_kept, occurrence_indices = ~is_cancelled, np.zeros(len(row_indices), np.int32)
    if len(conflicting_rows):
        conflicting_bills = rows.take(row_indices[conflicting_rows]).set_axis(conflicting_rows)
        customer = conflicting_bills["customer"].to_numpy()
        conflicting_bills[duplicates.BILLED_DAY_COUNT_COLUMN] = np.diff(
            sort_keys[mark_run_starts(sort_keys)].searchsorted(
                np.add.outer(customer, [-0.5, 0.5]) * _CUSTOMER_KEY_STRIDE
            )
        )
        kept_bills = resolve_same_day_bills(conflicting_bills, import_log, policy)
        positions = np.sort(kept_bills.index)  # both are in order of customer, time and register
        is_kept[conflicting_rows] = False
        row_indices[positions] = row_indices[kept_bills.index]
        occurrence_indices[positions] = kept_bills[OCCURRENCE_INDEX_COLUMN]
        is_kept[positions] = True
    row_indices = row_indices[is_kept]
    columns = {name: rows[name].array.take(row_indices) for name in rows.columns}
    return pd.DataFrame({**columns, OCCURRENCE_INDEX_COLUMN: occurrence_indices[is_kept]}, copy=False)


def _sort_by_customer_and_time(rows: pd.DataFrame, row_indices: IntArray) -> tuple[IntArray, IntArray]:
    """Return `row_indices` sorted by customer and time, and their sort keys."""
    sort_keys = rows["customer"].to_numpy()[row_indices] * _CUSTOMER_KEY_STRIDE
    times = rows["period_end"].to_numpy().view(np.int64)[row_indices]
    if SECOND_OF_DAY_COLUMN in rows:
        times = times * _DAY_STRETCH + rows[SECOND_OF_DAY_COLUMN].fillna(0).to_numpy(np.int64)[row_indices]
    sort_keys += times
    if not (descent_count := np.count_nonzero(sort_keys[1:] < sort_keys[:-1])):
        return row_indices.copy(), sort_keys
    has_long_runs = descent_count * _MIN_MERGED_RUN_LENGTH < len(sort_keys)
    order = np.argsort(sort_keys, kind="stable" if has_long_runs else None)
    return row_indices[order], sort_keys[order]


def _mark_duplicate_keys(*keys: IntArray) -> BoolArray:
    is_run_start = mark_run_starts(*keys)
    return ~(is_run_start & np.roll(is_run_start, -1))


def _get_filled_meter_codes(bills: pd.DataFrame) -> IntArray:
    """Return a code for each bill's meter. A bill without `meter_id` inherits that of the previous bill."""
    if "meter_id" not in bills:
        return np.zeros(len(bills), np.int64)
    meter: IntArray = bills["meter_id"].array.codes
    if meter.min(initial=0) < 0:
        starts_meter = (
            (meter >= 0)
            | mark_run_starts(bills["customer"].to_numpy())
            | ~mark_run_starts(bills["period_end"].to_numpy())
        )
        meter = meter[np.maximum.accumulate(np.where(starts_meter, np.arange(len(meter)), 0))]
    return meter


def _add_chain_column(bills: pd.DataFrame) -> pd.DataFrame:
    customer, day = bills["customer"].to_numpy(), to_day_numbers(bills["period_end"])
    registers = [
        bills[OCCURRENCE_INDEX_COLUMN].to_numpy(),
        *(bills[name].array.codes for name in duplicates.REGISTER_KEY_COLUMNS[1:] if name in bills),
    ]
    chain = compute_chain_numbers(
        customer, day, _get_filled_meter_codes(bills), registers, bills[STATED_DAYS_COLUMN].to_numpy()
    )
    bills["chain"] = chain
    same_time_rows = np.flatnonzero(_mark_duplicate_keys(customer, day))
    order = same_time_rows[np.lexsort((chain[same_time_rows], day[same_time_rows], customer[same_time_rows]))]
    is_moved = order != same_time_rows
    if is_moved.any():
        target_rows, source_rows = same_time_rows[is_moved], order[is_moved]
        for name in bills.columns:
            column = bills[name].array
            column[target_rows] = column[source_rows]  # In place, since few rows move.
    return bills
