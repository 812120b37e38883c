"""Prepaid purchases, converted to bills. A purchase is consumed after its date, up to the next purchase."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, Segments, mark_run_starts
from midas_es.common.dates import DAY_KEY_STRIDE, ONE_DAY
from midas_es.common.messages import PluralMessage
from midas_es.ingestion.cleaning.billing_interval import BILLING_MONTH_DAYS
from midas_es.ingestion.cleaning.billing_periods import to_day_numbers
from midas_es.ingestion.import_log import ImportLog
from midas_es.schema.tables import ENERGY_DECIMALS

# A row with one of these describes a metered period, and so is no purchase.
_PERIOD_COLUMNS = ("period_start", "period_days", "period_months", "days", "index_end")
_MIN_GAP_COUNT = 6
_MIN_IRREGULAR_SHARE = 0.4  # of the gaps between a customer's rows
_MIN_LOG_GAP_STD = 0.25
_MAX_FREQUENT_GAP_DAYS = 20
_MAX_PREVIOUS_GAP_CORRELATION = 0.5  # a bill's energy grows with the gap before it; a purchase's does not
_MIN_NEXT_GAP_Z_SCORE = 3
_MONTH_TOLERANCE_DAYS = 4
_MIN_POSITIVE_SHARE = 0.95
_LOG_DECIMALS = 9  # Makes the variance of equal amounts exactly 0.


def find_purchases(rows: pd.DataFrame, row_indices: IntArray) -> BoolArray:
    """Return which of `row_indices` are purchases. A yes/no column `prepaid` overrides the inference."""
    is_purchase = np.zeros(len(row_indices), bool)
    period_columns = rows[rows.columns.intersection(list(_PERIOD_COLUMNS))]
    if "kwh" not in rows or any(not period_columns[name].hasnans for name in period_columns):
        return is_purchase
    customer = rows["customer"].to_numpy()[row_indices]
    metered_customers = np.unique(
        customer[period_columns.notna().any(axis="columns").to_numpy()[row_indices]]
    )
    is_eligible = ~np.isin(customer, metered_customers)
    if is_eligible.any():
        eligible_rows = row_indices[is_eligible]
        days, kwh = to_day_numbers(rows["period_end"])[eligible_rows], rows["kwh"].to_numpy()[eligible_rows]
        is_purchase = np.isin(customer, _infer_prepaid_customers(customer[is_eligible], days, kwh))
    if "prepaid" in rows and pd.api.types.is_bool_dtype(rows["prepaid"]):
        declared_prepaid = rows["prepaid"].astype("boolean").array[row_indices]
        is_purchase = np.where(
            declared_prepaid.isna(), is_purchase, declared_prepaid.to_numpy(bool, na_value=False)
        )
    return is_purchase & is_eligible


def _infer_prepaid_customers(customer: IntArray, days: IntArray, kwh: FloatArray) -> IntArray:
    """Return the customers with irregular intervals between `days`, and `kwh` typical of purchases."""
    order = np.argsort(customer.astype(np.int64) * DAY_KEY_STRIDE + days, kind="stable")
    customer, days = customer[order], days[order]
    day_starts = np.flatnonzero(mark_run_starts(customer, days))
    customer, days = customer[day_starts], days[day_starts]
    amounts = np.add.reduceat(kwh[order], day_starts).round(ENERGY_DECIMALS)
    gap_starts = np.flatnonzero(customer[1:] == customer[:-1])  # the row before each gap
    customers, gap_counts = np.unique(customer[gap_starts], return_counts=True)
    groups, gaps = Segments(gap_counts), days[gap_starts + 1] - days[gap_starts]
    whole_month_days = np.maximum(np.rint(gaps / BILLING_MONTH_DAYS), 1) * BILLING_MONTH_DAYS
    is_off_cycle = abs(gaps - whole_month_days) > _MONTH_TOLERANCE_DAYS
    previous_amount, next_amount = amounts[gap_starts], amounts[gap_starts + 1]
    with np.errstate(all="ignore"):
        log_gaps = groups.subtract_mean(np.log(gaps))
        gap_std = np.sqrt(groups.compute_mean(log_gaps**2))
        is_irregular = (
            (gap_counts >= _MIN_GAP_COUNT)
            & (groups.compute_mean(is_off_cycle) >= _MIN_IRREGULAR_SHARE)
            & (gap_std >= _MIN_LOG_GAP_STD)
            & (groups.compute_mean(next_amount > 0) >= _MIN_POSITIVE_SHARE)
        )
        if not is_irregular.any():
            return customers[:0]

        def compute_gap_correlation(energy: FloatArray) -> FloatArray:
            log_energy = groups.subtract_mean(np.log(np.fmax(energy, 1))).round(_LOG_DECIMALS)
            covariance = groups.compute_mean(log_energy * log_gaps)
            return np.asarray(
                np.nan_to_num(covariance / gap_std / np.sqrt(groups.compute_mean(log_energy**2)))
            )

        previous_gap_correlation = compute_gap_correlation(next_amount)
        next_gap_correlation = compute_gap_correlation(previous_amount)
    distinct_counts = pd.Series(next_amount).groupby(groups.get_segment_ids()).nunique().to_numpy()
    has_purchase_pattern = (
        (distinct_counts <= gap_counts / 2)
        | (groups.compute_mean(gaps) < _MAX_FREQUENT_GAP_DAYS)
        | (next_gap_correlation * np.sqrt(gap_counts) >= _MIN_NEXT_GAP_Z_SCORE)
    )
    return customers[
        is_irregular
        & has_purchase_pattern
        & (previous_gap_correlation < np.maximum(_MAX_PREVIOUS_GAP_CORRELATION, next_gap_correlation))
    ]


def convert_purchases(purchases: pd.DataFrame, import_log: ImportLog) -> pd.DataFrame:
    """Return a bill from each month's first purchase to the next month's first, or to the last purchase.

    `purchases` is sorted by customer and date. A bill's `prepaid_kwh` is what was bought on its last day.
    """
    customer, dates = purchases["customer"].to_numpy(), purchases["period_end"].to_numpy()
    day_starts = np.flatnonzero(mark_run_starts(customer, dates))
    amounts = np.add.reduceat(np.nan_to_num(purchases["kwh"].to_numpy()), day_starts)
    customer, dates = customer[day_starts], dates[day_starts]
    is_last = np.roll(mark_run_starts(customer), -1)
    edges = np.flatnonzero(mark_run_starts(customer, dates.astype("M8[M]").view(np.int64)) | is_last)
    totals, is_closed = np.add.reduceat(amounts, edges), ~is_last[edges]
    first, last = edges[is_closed], np.roll(edges, -1)[is_closed]
    import_log.add_warning(
        PluralMessage(
            "import.prepaid-supplies",
            "{count:,} supply has rows that are prepaid purchases, each counted as used up to the next.",
            "{count:,} supplies have rows that are prepaid purchases, each counted as used up to the next.",
            count=is_last.sum(),
        )
    )
    return purchases.take(day_starts[last]).assign(
        period_start=dates[first] + ONE_DAY,
        kwh=totals[is_closed].round(ENERGY_DECIMALS),
        prepaid_kwh=amounts[last].round(ENERGY_DECIMALS),
    )
