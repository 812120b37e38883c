"""Implements the dynamic method: a set's limit is a percentile of its neighbors' performance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from midas_es.common.errors import InputError, suggest_name
from midas_es.common.messages import Message, render_messages
from midas_es.continuity.config import LimitConfig
from midas_es.continuity.neighbors import NeighborGroup, find_nearest_sets

_DECIMALS = 9  # rounding to this removes floating-point error before comparisons


@dataclass(frozen=True)
class LimitsResult:
    """The limit of every consumer set, with the inputs and neighbor groups that explain it."""

    target: str
    attributes: pd.DataFrame  # indexed by set id, like `table`
    table: pd.DataFrame
    neighbor_groups: dict[str, NeighborGroup]
    config: LimitConfig
    notes: tuple[Message, ...]

    def get_neighbors(self, set_id: str) -> pd.DataFrame:
        """Return the performance and heterogeneity of the neighbors of `set_id`, the nearest first."""
        if set_id not in self.table.index:
            raise InputError(
                Message("limits.unknown-set-id", "No set has the id `{set_id}`.", set_id=set_id),
                suggest_name(set_id, self.table.index),
            )
        group = self.neighbor_groups.get(set_id, NeighborGroup([], np.empty(0)))
        return self.table.loc[group.member_ids, ["performance"]].assign(heterogeneity=group.heterogeneities)


def compute_limits(
    attributes: pd.DataFrame,
    performance: pd.Series,
    config: LimitConfig,
    *,
    is_isolated: pd.Series | None = None,
    current_limits: pd.Series | None = None,
    notes: Sequence[Message] = (),
) -> LimitsResult:
    """Compute a limit for every set. All pandas arguments are indexed by set id.

    Args:
        attributes: Numeric columns that define similarity. A set with a missing value gets no limit.
        performance: Each set's indicator; its name is the target.
        config: Percentiles, group sizes and trajectory parameters.
        is_isolated: Marks the sets that use `config.isolated_percentile`.
        current_limits: Limits in force, from which the yearly trajectory starts.
        notes: Messages that precede this function's own in the result.
    """
    target = str(performance.name)
    complete_attributes = attributes.dropna()
    if performance[complete_attributes.index].count() < 2:
        raise InputError(
            Message(
                "limits.too-few-sets",
                "Fewer than two sets have {target} and every attribute. "
                "Fill in the missing values, or add sets.",
                target=target,
            )
        )
    for name in complete_attributes.columns[complete_attributes.nunique() == 1]:
        raise InputError(
            Message(
                "limits.constant-attribute",
                "`{column}` is the same for every set, so it cannot distinguish them. Leave it out.",
                column=name,
            )
        )
    neighbor_groups = find_nearest_sets(complete_attributes, performance.notna(), config)

    percentile = pd.Series(float(config.percentile), attributes.index)
    if is_isolated is not None:
        percentile[is_isolated] = config.isolated_percentile
    performance_by_id, percentile_by_id = performance.to_dict(), percentile.to_dict()
    table = pd.DataFrame.from_dict(
        {
            set_id: {
                "limit": round(
                    np.percentile(
                        [performance_by_id[member_id] for member_id in group.member_ids],
                        percentile_by_id[set_id],
                    ),
                    _DECIMALS,
                ),
                "similar_sets": len(group.member_ids),
                "heterogeneity": group.heterogeneity,
                "look_alikes": "; ".join(group.member_ids),
            }
            for set_id, group in neighbor_groups.items()
        },
        orient="index",
    ).reindex(attributes.index)
    table = table.astype({"similar_sets": "Int64"})
    table.insert(1, "performance", performance)
    table.insert(2, "complies", _is_within_limit(performance, table["limit"]))
    table.insert(3, "percentile", percentile)
    if current_limits is not None:
        table["current_limit"] = current_limits
        table["complies_with_current"] = _is_within_limit(performance, current_limits)
        table = table.join(compute_limit_trajectory(current_limits, table["limit"], config))

    warning_masks = _build_warning_masks(table, target, config)
    warning_texts = render_messages(warning_masks)
    flags = pd.concat(list(warning_masks.values()), axis=1).fillna(False).astype(bool)
    table["attributes"] = ", ".join(attributes.columns)
    table["note"] = ["; ".join(compress(warning_texts, row)) for row in flags.to_numpy()]
    table["look_alikes"] = table.pop("look_alikes")  # the widest column goes last
    warning_counts = [
        Message("limits.warning-count", "{count:,} of the sets: {warning}.", count=count, warning=warning)
        for warning, count in zip(warning_masks, flags.sum().tolist(), strict=True)
        if count
    ]
    return LimitsResult(target, attributes, table, neighbor_groups, config, (*notes, *warning_counts))


def _build_warning_masks(table: pd.DataFrame, target: str, config: LimitConfig) -> dict[Message, pd.Series]:
    """Map each label of the `note` column to the mask of the rows of `table` that it applies to."""
    no_limit = Message("limits.warning-no-limit", "no limit, for a gap in the attributes")
    no_target = Message("limits.warning-missing-target", "{target} is unknown", target=target)
    small_group = Message(
        "limits.warning-small-group", "fewer than {minimum} sets to compare with", minimum=config.min_similar
    )
    heterogeneous_group = Message(
        "limits.warning-heterogeneity", "heterogeneity above {maximum:g}%", maximum=config.heterogeneity
    )
    return {
        no_limit: table["limit"].isna(),
        no_target: table["performance"].isna(),
        small_group: table["similar_sets"].lt(config.min_similar),
        heterogeneous_group: table["heterogeneity"] > config.heterogeneity,
    }


def compute_limit_trajectory(
    current_limits: pd.Series, new_limits: pd.Series, config: LimitConfig
) -> pd.DataFrame:
    """Interpolate yearly limits linearly from `current_limits` to `new_limits`, rounded up, never rising."""
    yearly_limits = {}
    for year in range(1, config.path_years + 1):
        interpolated = current_limits + (new_limits - current_limits) * year / config.path_years
        if config.round_to:
            interpolated = np.ceil((interpolated / config.round_to).round(_DECIMALS)) * config.round_to
        yearly_limits[f"limit_year_{year}"] = np.minimum(interpolated, current_limits).round(_DECIMALS)
    return pd.DataFrame(yearly_limits)


def _is_within_limit(performance: pd.Series, limit: pd.Series) -> pd.Series:
    """Return whether `performance` is at most `limit`, or NA where either is missing."""
    return performance.round(_DECIMALS).astype("Float64") <= limit.astype("Float64")
