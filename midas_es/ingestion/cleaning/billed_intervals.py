"""Finds the intervals whose energy a bill already counts, so that their monthly sums do not repeat it."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray
from midas_es.ingestion.cleaning.billing_periods import to_day_numbers

_CUSTOMER_KEY_STRIDE = 2**20  # more than the day numbers of any two dates differ
_DEFAULT_BILL_DAYS = 31  # of a customer's first bill, if it states no start


def mark_billed_intervals(intervals: pd.DataFrame, bills: pd.DataFrame) -> BoolArray:
    """Mark the `intervals` that start within one of their customer's `bills`, which are sorted by date.

    The intervals of a meter that those bills never name are left unmarked, unless the bills name no meter.
    """
    offsets = bills["customer"].to_numpy(np.int64) * _CUSTOMER_KEY_STRIDE
    end_keys = offsets + to_day_numbers(bills["period_end"])
    previous_ends = bills.groupby("customer")["period_end"].shift()
    starts = (previous_ends + pd.Timedelta(days=1)).fillna(
        bills["period_end"] - pd.Timedelta(days=_DEFAULT_BILL_DAYS - 1)
    )
    if "period_start" in bills:
        starts = bills["period_start"].fillna(starts)
    start_keys = offsets + to_day_numbers(starts.astype("M8[s]"))
    earliest_start_keys = np.minimum.accumulate(start_keys[::-1])[::-1]  # of this bill and the later ones
    keys = intervals["customer"].to_numpy(np.int64) * _CUSTOMER_KEY_STRIDE
    keys += to_day_numbers(intervals["period_start"].dt.floor("D"))
    next_bills = np.searchsorted(end_keys, keys)
    is_billed: BoolArray = keys >= np.append(earliest_start_keys, np.iinfo(np.int64).max)[next_bills]
    if "meter_id" in bills:
        billed_meters = bills[["customer", "meter_id"]].dropna()
        meters = pd.MultiIndex.from_frame(intervals[["customer", "meter_id"]])
        is_other_meter = intervals["meter_id"].notna() & intervals["customer"].isin(billed_meters["customer"])
        is_billed &= ~is_other_meter.to_numpy() | meters.isin(pd.MultiIndex.from_frame(billed_meters))
    return is_billed
