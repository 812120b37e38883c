"""Decides which customers may be visited, and collects their locations."""

import numpy as np
import pandas as pd

from midas_es.campaigns.config import CampaignConfig
from midas_es.campaigns.exclusions import ExclusionReason
from midas_es.common.arrays import Array, BoolArray, FloatArray
from midas_es.engine.evaluation import values as vectors
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.partition import Partition
from midas_es.results.displayed_columns import read_contact_columns
from midas_es.schema.tables import LOSS_RESULTS

SUPPLY_COLUMNS = ("meter_id", "transformer_id", "latitude", "longitude")
_MAX_MONTHS_WITHOUT_BILL = 24


def _find_latest_visit_days(partition: Partition, results: list[str]) -> tuple[FloatArray, BoolArray]:
    """Return each customer's last day with one of `results`, and whether such a visit is undated."""
    visits = partition.dataset.inspections
    visits = visits[visits["result"].isin(results)]
    customer_indices = visits["customer"].to_numpy(np.int64)
    days = vectors.get_array(vectors.from_series(visits["date"]))
    latest_days = np.full(partition.customer_count, -np.inf)
    np.fmax.at(latest_days, customer_indices, days)
    return latest_days, np.bincount(customer_indices, np.isnan(days), partition.customer_count) > 0


def compute_visit_eligibility(partition: Partition, config: CampaignConfig, day: float) -> pd.DataFrame:
    """Return the `ExclusionReason` of each customer of `partition` for a visit on `day`.

    Unlike a fact, this reads visits of any date, including planned ones. A pending visit without a later
    result expires after `config.pending_days`. An undated one has no age that could reach that limit, so it
    counts as expired, unless the customer has a result.
    """
    last_finding_day, undated_finding = _find_latest_visit_days(partition, [*LOSS_RESULTS, "clean"])
    last_no_access_day, undated_no_access = _find_latest_visit_days(partition, ["no_access"])
    last_pending_day, undated_pending = _find_latest_visit_days(partition, ["pending"])
    last_result_day = np.maximum(last_finding_day, last_no_access_day)
    has_result = np.isfinite(last_result_day) | undated_finding | undated_no_access
    is_open = (last_pending_day > last_result_day) | (undated_pending & ~has_result)
    is_expired = is_open & (day - last_pending_day >= config.pending_days)
    masks = {
        ExclusionReason.PENDING_VISIT: is_open & ~is_expired,
        ExclusionReason.RECENT_VISIT: day - last_finding_day < config.revisit_days,
        ExclusionReason.RECENT_NO_ACCESS: day - last_no_access_day < config.retry_days,
    }
    exclusion_reason = np.select(list(masks.values()), list(masks), ExclusionReason.NONE)
    return pd.DataFrame(
        {
            "exclusion_reason": exclusion_reason,
            "has_undated_visit": undated_finding,
            "pending_expired": is_expired,
        }
    )


def _compute_sampling_keys(customer_ids: pd.Series[str], seed: int, day: float) -> Array:
    """Return a random key per customer that depends on `seed` and `day`, but not on the partition."""
    hashes = pd.util.hash_array(customer_ids.to_numpy(object), categorize=False)
    salt = np.random.SeedSequence([seed, abs(int(day))]).generate_state(1, np.uint64)
    return pd.util.hash_array(hashes ^ salt)


def build_visit_candidates(
    facts: PointInTimeFacts, suspect_ids: pd.Series[str], config: CampaignConfig, day: float
) -> pd.DataFrame:
    """Return a row for each of `suspect_ids`, each random sample candidate and each expired pending visit."""
    customer_ids = facts.customer_ids.reset_index(drop=True)
    candidates = (
        compute_visit_eligibility(facts.partition, config, day)
        .take(facts.customer_indices)
        .reset_index(drop=True)
    )
    candidates = candidates.assign(
        customer_id=customer_ids, sampling_key=_compute_sampling_keys(customer_ids, config.seed, day)
    )
    for name in SUPPLY_COLUMNS:
        if symbol := facts.symbol_table.facts.get(name):
            candidates[name] = vectors.to_series(facts.get_fact(name), symbol.data_type, len(customer_ids))
    candidates = candidates.join(read_contact_columns(facts, ()))
    is_supplied = (facts.get_numeric_fact("contract_live") >= 0) & (
        facts.get_numeric_fact("months_behind_region") <= _MAX_MONTHS_WITHOUT_BILL
    )
    is_suspect = customer_ids.isin(suspect_ids)
    sampling_pool = candidates[
        ~is_suspect & is_supplied & (candidates["exclusion_reason"] == ExclusionReason.NONE)
    ]
    candidates["is_sample_candidate"] = candidates.index.isin(
        sampling_pool.sort_values("sampling_key").head(config.count_random_visits()).index
    )
    return candidates[is_suspect | candidates["is_sample_candidate"] | candidates["pending_expired"]]
