"""Selects the suspects with the highest expected energy, and a random sample of other customers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.campaigns.config import CampaignConfig
from midas_es.campaigns.exclusions import EXCLUSION_LABELS, ExclusionReason
from midas_es.common.messages import Message
from midas_es.engine.inference.session import compute_probability

_ASSUMED_BASE_RATE = 0.05  # of losses among visits, until points have been fitted to inspections
_DESK_CHECK_KIND = "billing_error"
# A value of the visit list's `reason` column, so it is not translated.
_RANDOM_SAMPLE_REASON = "Drawn at random, to check the rules. Not a suspect."


@dataclass(frozen=True)
class VisitSelection:
    """The customers to visit, and the number of suspects left out for each reason."""

    selected_visits: pd.DataFrame  # suspects by descending expected energy, then the random sample
    desk_checks: pd.DataFrame  # possible billing errors, by descending expected energy
    exclusion_counts: Mapping[Message, int]  # by the label of the reason


def rank_by_expected_energy(suspects: pd.DataFrame) -> pd.DataFrame:
    """Sort `suspects` by likelihood times unbilled energy. An unknown energy counts as the median."""
    assumed_probability = pd.Series(
        compute_probability(suspects["score"].to_numpy(), _ASSUMED_BASE_RATE), suspects.index
    )
    likelihood, unbilled_kwh = suspects["probability"].fillna(assumed_probability), suspects["unbilled_kwh"]
    expected_kwh = likelihood * (
        unbilled_kwh.fillna(unbilled_kwh.median()) if unbilled_kwh.notna().any() else unbilled_kwh
    )
    ranked = suspects.assign(likelihood=likelihood.round(3), expected_kwh=expected_kwh.round(1))
    return ranked.sort_values(["expected_kwh", "rank"], ascending=[False, True])


def select_visits(results: pd.DataFrame, candidates: pd.DataFrame, config: CampaignConfig) -> VisitSelection:
    """Select at most `config.visits` of `candidates`, by their scores and energies in `results`."""
    candidate_names = ["customer_id", *candidates.columns.difference(results.columns, sort=False)]
    rows = results.merge(candidates[candidate_names], on="customer_id")
    is_suspect = rows["verdict"] == "suspect"
    suspects = rank_by_expected_energy(rows[is_suspect])
    exclusion = suspects["exclusion_reason"]
    if config.desk_check:
        exclusion = exclusion.mask(
            (exclusion == ExclusionReason.NONE) & (suspects["kind"] == _DESK_CHECK_KIND),
            ExclusionReason.DESK_CHECK.value,
        )
    if config.price is not None and config.cost is not None:
        # The median that replaces an unknown energy only orders the list; it never excludes a suspect.
        is_unprofitable = suspects["unbilled_kwh"].notna() & (
            suspects["expected_kwh"] * config.price < config.cost
        )
        exclusion = exclusion.mask(
            (exclusion == ExclusionReason.NONE) & is_unprofitable, ExclusionReason.UNPROFITABLE.value
        )
    is_eligible = exclusion == ExclusionReason.NONE
    sampling_pool = rows[rows["is_sample_candidate"]].sort_values(["sampling_key", "customer_id"])
    random_sample = sampling_pool.head(config.count_random_visits(int(is_eligible.sum())))
    exclusion = exclusion.mask(
        is_eligible & (is_eligible.cumsum() > config.visits - len(random_sample)),
        ExclusionReason.OVER_CAPACITY.value,
    )
    selected_suspects = suspects[exclusion == ExclusionReason.NONE]
    selected = [
        selected_suspects.assign(chosen_as="suspect", priority=np.arange(1, len(selected_suspects) + 1)),
        random_sample.assign(chosen_as="random", reason=_RANDOM_SAMPLE_REASON),
    ]
    exclusion_counts = {
        label: count for code, label in EXCLUSION_LABELS.items() if (count := int((exclusion == code).sum()))
    }
    return VisitSelection(
        pd.concat(selected, ignore_index=True).astype({"priority": "Int64"}),
        suspects[exclusion == ExclusionReason.DESK_CHECK].reset_index(drop=True),
        exclusion_counts,
    )
