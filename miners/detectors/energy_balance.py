"""Both sides of a transformer's energy balance, over its metered months in the year before the as-of day."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.common.messages import Message, PluralMessage
from midas_es.common.text import normalize_text
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.dates import DAYS_PER_MONTH
from midas_es.engine.evaluation.values import StringVector
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import HISTORY_MONTH_COUNT, compute_monthly_mean
from midas_es.miners.facts.partition import Partition
from midas_es.miners.facts.registry import detector
from midas_es.schema.tables import DATASET_KEY_COLUMN

BALANCE_MONTH_COUNT = 12
MIN_METERED_MONTH_COUNT = 3
_MAX_BILLING_LAG_MONTHS = 4  # By this much the export of bills may lag behind the as-of day.


@detector(
    Message(
        "fact.transformer-daily-kwh",
        "Energy through the customer's transformer in the year before the day. Needs --transformers.",
    ),
    "kWh a day",
)
def transformer_daily_kwh(facts: PointInTimeFacts) -> FloatArray:
    """Compute the mean daily energy metered at the transformer of each subject of `facts`."""
    metered_kwh = facts.get_cached(_compute_transformer_matrix)
    return np.array(np.nan) if metered_kwh is None else compute_monthly_mean(metered_kwh)


@detector(
    Message(
        "fact.balance-daily-kwh", "The customer's own billed energy in the months of transformer_daily_kwh."
    ),
    "kWh a day",
)
def balance_daily_kwh(facts: PointInTimeFacts) -> FloatArray:
    """Compute the mean daily energy billed to each subject of `facts` in its transformer's metered months."""
    metered_kwh = facts.get_cached(_compute_transformer_matrix)
    if metered_kwh is None or not (matrix := facts.get_monthly_matrix("kwh")):
        return np.array(np.nan)
    first_months = facts.monthly_resampler.first_months
    billed_kwh = _select_balance_months(facts, matrix.daily_kwh, first_months)
    months = _get_balance_months(facts)
    month_starts = get_month_start(months)

    # Months not yet billed, or older than the export, are not losses: they take the nearest known rate.
    last_bill_day = facts.get_table("bills").last_date
    max_billing_lag_days = (
        facts.get_numeric_fact("billing_cycle") + _MAX_BILLING_LAG_MONTHS
    ) * DAYS_PER_MONTH
    is_after_contract = month_starts > facts.get_numeric_fact("contract_end")
    is_within_lag = facts.days - last_bill_day < max_billing_lag_days
    is_pending = (month_starts > last_bill_day) & is_within_lag & ~is_after_contract
    oldest_indices = np.isfinite(matrix.daily_kwh).argmax(0)
    is_before_contract = get_month_start(months + 1) <= facts.get_numeric_fact("contract_start")
    is_before_export = (months < first_months + oldest_indices) & ~is_before_contract
    oldest_kwh = matrix.daily_kwh[oldest_indices, np.arange(len(oldest_indices))]
    billed_kwh = np.select([is_pending, is_before_export], [matrix.daily_kwh[-1], oldest_kwh], billed_kwh)
    # Adding zero times `metered_kwh` propagates NaN to the unmetered months.
    return compute_monthly_mean(np.nan_to_num(billed_kwh) + metered_kwh * 0)


def collect_transformer_ids(partition: Partition) -> set[str]:
    """Return the normalized transformer ids of the customers and bills in `partition`."""
    columns = partition.get_attribute("transformer_id"), partition.bills.get_column("transformer_id")
    return {
        transformer_id
        for column in columns
        if isinstance(column, StringVector)
        for transformer_id in column.codes_by_normalized_text
    }


def describe_unmatched_transformers(
    transformers: Partition, partition_ids: Iterable[set[str]]
) -> tuple[Message, ...]:
    """Return a notice if any of the metered `transformers` is in none of the sets `partition_ids`."""
    referenced_ids = set[str]().union(*partition_ids)
    metered_ids = transformers.dataset.customers[DATASET_KEY_COLUMN]
    unmatched_ids = [
        metered_id for metered_id in metered_ids if normalize_text(metered_id) not in referenced_ids
    ]
    if not unmatched_ids:
        return ()
    notice = PluralMessage(
        "transformers.unmatched",
        "{count:,} metered transformer out of {total:,}, {example}, is no customer's transformer_id, and "
        "has no balance. Check that both files write the ids alike.",
        "{count:,} of the {total:,} metered transformers, such as {example}, are no customer's "
        "transformer_id, and have no balance. Check that both files write the ids alike.",
        count=len(unmatched_ids),
        total=transformers.customer_count,
        example=unmatched_ids[0],
    )
    return (notice,)


def _get_balance_months(facts: PointInTimeFacts) -> IntArray:
    """Return the month indices of the year before each as-of day, as a month by subject matrix."""
    return get_month_index(facts.days) + np.arange(-BALANCE_MONTH_COUNT, 0)[:, None]


def _select_balance_months(
    facts: PointInTimeFacts, daily_kwh: FloatArray, first_months: IntArray
) -> FloatArray:
    """Select the balance months from the matrix `daily_kwh`, whose columns start at `first_months`."""
    row_indices = _get_balance_months(facts) - first_months
    is_in_range = (row_indices >= 0) & (row_indices < HISTORY_MONTH_COUNT)
    selected_kwh = np.take_along_axis(daily_kwh, np.clip(row_indices, 0, HISTORY_MONTH_COUNT - 1), 0)
    return np.where(is_in_range, selected_kwh, np.nan)


def _compute_transformer_matrix(facts: PointInTimeFacts) -> FloatArray | None:
    """Compute the daily energy of each subject's transformer by balance month, or None without readings.

    Transformer readings have the columns of bills, so the same code resamples them to months.
    """
    transformers, subject_ids = facts.region_statistics.transformers, facts.get_fact("transformer_id")
    if transformers is None or not isinstance(subject_ids, StringVector):
        return None
    metered_ids = transformers.get_attribute(DATASET_KEY_COLUMN)
    assert isinstance(metered_ids, StringVector)
    codes = np.broadcast_to(subject_ids.translate_codes(metered_ids), len(facts.days))
    transformer_indices = metered_ids.codes.argsort()[np.maximum(codes, 0)]
    # A complex number packs (transformer, day) into one key, so each distinct pair is resampled once.
    pair_indices, pairs = pd.factorize(transformer_indices + 1j * facts.days)
    transformer_facts = PointInTimeFacts(
        transformers, pairs.real.astype(int), pairs.imag, facts.symbol_table, facts.region_statistics
    )
    matrix = transformer_facts.get_monthly_matrix("kwh")
    assert matrix
    first_months = transformer_facts.monthly_resampler.first_months
    daily_kwh = _select_balance_months(transformer_facts, matrix.daily_kwh, first_months)[:, pair_indices]
    has_balance = (codes >= 0) & (np.isfinite(daily_kwh).sum(0) >= MIN_METERED_MONTH_COUNT)
    return vectors.get_array(vectors.mask_values(daily_kwh, has_balance))
