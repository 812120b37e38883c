"""Counts the labels that tell apart a customer's meters or registers, whose energy is added."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from midas_es.ingestion.cleaning.label_statistics import MAX_LABEL_COUNT, LabelStatistics
from midas_es.ingestion.import_log import SECOND_OF_DAY_COLUMN
from midas_es.ingestion.mapping.synonyms import matches_pattern

_REGISTER_COLUMNS = ("meter_id", "register", "tariff", "index_start")
_MIN_SHARED_TIME_COUNT = 2  # The old and the new meter of a replacement share one.
_MIN_SHARED_TIME_SHARE = 0.5
_TIME_BITS = 34  # Seconds, for over five centuries.


def count_parallel_labels(rows: pd.DataFrame, names: Collection[str], statistics: LabelStatistics) -> None:
    """Add to `statistics` the customers of `rows` with parallel registers, and their labels under `names`."""
    names = [name for name in names if not matches_pattern(name, "headers", "descriptive")]
    register_names = [name for name in _REGISTER_COLUMNS if name in rows]
    if not (names and register_names):
        return
    customers = rows["customer"].to_numpy()
    statistics.customer_count += int(np.count_nonzero(np.bincount(customers)))
    keys = [name for name in ("customer", "period_end", SECOND_OF_DAY_COLUMN) if name in rows]
    is_electricity = rows["period_end"].notna()
    if "service" in rows:
        is_electricity &= ~rows["service"].isin(["gas", "water"])
    # Few customers repeat enough times to qualify, and sorting one integer key finds them quickly.
    seconds = rows["period_end"].to_numpy("datetime64[s]").view(np.int64)
    if SECOND_OF_DAY_COLUMN in rows:
        seconds = seconds + rows[SECOND_OF_DAY_COLUMN].fillna(0).to_numpy(np.int64)
    time_keys = np.sort(
        ((customers.astype(np.int64) << _TIME_BITS) + seconds % 2**_TIME_BITS)[is_electricity]
    )
    is_repeated, sorted_customers = np.diff(time_keys, prepend=-1) == 0, time_keys >> _TIME_BITS
    repeat_counts, time_counts = (
        np.bincount(sorted_customers[mask], minlength=customers.max(initial=0) + 1)
        for mask in (is_repeated, ~is_repeated)
    )
    is_candidate = (repeat_counts >= _MIN_SHARED_TIME_COUNT) & (
        repeat_counts > _MIN_SHARED_TIME_SHARE * time_counts
    )
    if not is_candidate.any():
        return
    rows = rows.loc[
        is_electricity & is_candidate[customers], list(dict.fromkeys([*keys, *register_names, *names]))
    ]
    rows = rows[rows.duplicated(keys, keep=False)].drop_duplicates([*keys, *register_names])

    def select_parallel_rows(distinct_rows: pd.DataFrame) -> pd.DataFrame:
        shared_rows = distinct_rows[distinct_rows.duplicated(keys, keep=False)]
        counts = shared_rows.drop_duplicates(keys)["customer"].value_counts()
        is_parallel = (counts >= _MIN_SHARED_TIME_COUNT) & (
            counts > _MIN_SHARED_TIME_SHARE * time_counts[counts.index]
        )
        return shared_rows[shared_rows["customer"].isin(counts.index[is_parallel])]

    rows = select_parallel_rows(rows)
    statistics.parallel_customer_count += rows["customer"].nunique()
    for name in names:
        split_rows = select_parallel_rows(rows.dropna(subset=name).drop_duplicates([*keys, name]))
        statistics.split_customer_counts[name] += split_rows["customer"].nunique()
        labels = split_rows[name].unique()[: MAX_LABEL_COUNT + 1]
        statistics.parallel_values.update((name, label) for label in labels)
