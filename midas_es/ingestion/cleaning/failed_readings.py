"""Sets aside the meter indexes that the readings around them contradict, such as a failed read of 0."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import IntArray
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.meter_indexes import find_previous_readings
from midas_es.ingestion.import_log import ImportLog

_MIN_AGE_IN_ADVANCES = 3  # A new meter soon passes the index of a younger one.
_MIN_SPIKE_RATIO = 10  # To the advance across the spike.
_MIN_OPENING_JUMP_RATIO = 5  # To the next advance, over a period as long.
_MIN_OPENING_JUMP = 1000


def drop_failed_readings(bills: pd.DataFrame, meter_codes: IntArray, import_log: ImportLog) -> pd.DataFrame:
    """Return `bills` without the failed readings among those that state no energy.

    `bills` are sorted by customer and time. The next bill of the same meter then covers the failed period.
    """
    if "index_end" not in bills or ("kwh" in bills and not bills["kwh"].hasnans):
        return bills
    previous_rows = find_previous_readings(bills, meter_codes)
    indexes = bills["index_end"]
    previous_indexes = np.where(previous_rows >= 0, indexes.to_numpy()[previous_rows], 0)
    if not ((indexes == 0) | (indexes < previous_indexes / 2)).any():
        return bills
    first_rows = np.where(previous_rows >= 0, previous_rows, np.arange(len(bills)))
    while (first_rows != (earlier_rows := first_rows[first_rows])).any():
        first_rows = earlier_rows

    def find_previous_values[T: pd.Series](values: T) -> T:
        return values.groupby(first_rows).shift().groupby(first_rows).ffill()  # type: ignore[return-value]

    def find_next_values[T: pd.Series](values: T) -> T:
        return values.groupby(first_rows).shift(-1).groupby(first_rows).bfill()  # type: ignore[return-value]

    positive_indexes = indexes.where(indexes > 0)
    before, after = find_previous_values(positive_indexes), find_next_values(positive_indexes)
    if "index_start" in bills:
        before = before.fillna(bills["index_start"].where(bills["index_start"] > 0))
    advances = positive_indexes - before
    next_advances = find_next_values(advances)
    is_young = before <= _MIN_AGE_IN_ADVANCES * find_previous_values(advances)
    is_dip = (indexes < before / 2) & (after >= before) & ~is_young
    is_spike = (after >= before) & (after < indexes / 2) & (advances > _MIN_SPIKE_RATIO * (after - before))
    is_trailing_zero = (indexes == 0) & before.notna() & after.isna()
    days = bills["period_end"].where(indexes > 0)
    opening_length = find_next_values(days) - bills["period_end"]
    length_ratio = (
        (opening_length / find_next_values(days - find_previous_values(days))).fillna(1).clip(lower=1)
    )
    is_leading_zero = (
        (indexes == 0)
        & before.isna()
        & (after > _MIN_OPENING_JUMP)
        & (next_advances > 0)
        & (after > _MIN_OPENING_JUMP_RATIO * length_ratio * next_advances)
    )
    is_failed = (is_dip | is_spike | is_trailing_zero | is_leading_zero) & (
        bills["kwh"].isna() if "kwh" in bills else True
    )
    import_log.reject_rows(bills[is_failed], reasons.FAILED_READING)
    follows_failure = (previous_rows >= 0) & is_failed.to_numpy()[previous_rows]
    # Without these, the energy and the period run from the last valid reading.
    for name in bills.columns.intersection(["index_start", "period_start", "period_days", "period_months"]):
        bills[name] = bills[name].mask(follows_failure)
    return bills[~is_failed].reset_index(drop=True)
