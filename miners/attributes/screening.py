"""Excludes the columns that cannot be attributes: non-numeric ones, identifiers and target leakage."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from midas_es.common.messages import Message
from midas_es.common.text import normalize_text
from midas_es.ingestion.generic_tables import coerce_to_numbers, is_numeric_column

LEAKAGE_CORRELATION_THRESHOLD = 0.98  # from this correlation with the target, a column is excluded
WARNING_CORRELATION_THRESHOLD = 0.9  # from this one, it causes a warning

_MAX_MISSING_FRACTION = 0.5
_MAX_EXPECTED_COLLISION_COUNT = 10  # above this, unique values are no coincidence
_IDENTIFIER_WORDS = {"id", "ide", "cod", "code", "codigo", "cnpj", "cep", "zip", "postcode"}
_CONTINUITY_INDICATOR_WORDS = {"dec", "fec", "saidi", "saifi"}


@dataclass(frozen=True)
class ScreeningResult:
    """The usable columns, the excluded ones, and warnings about possible leakage."""

    usable_columns: tuple[str, ...]
    excluded_columns: dict[str, Message]  # the reason, by column
    notes: tuple[Message, ...]


def filter_attribute_columns(
    table: pd.DataFrame, target: pd.Series, kept_columns: Collection[str] = ()
) -> ScreeningResult:
    """Screen each column of `table` as an attribute for predicting `target`.

    The identifier and leakage heuristics do not apply to `kept_columns`.
    """
    excluded_columns, notes = {}, []
    for name, raw_values in table.items():
        name, values = str(name), coerce_to_numbers(raw_values)
        reason = _find_unusable_reason(raw_values, values)
        correlation = 0.0 if reason else _compute_max_correlation(values, target)
        if not reason and name not in kept_columns:
            reason = _find_leakage_reason(name, values, str(target.name), correlation)
        if reason:
            excluded_columns[name] = reason
        elif correlation >= WARNING_CORRELATION_THRESHOLD:
            notes.append(
                Message(
                    "attributes.possible-leakage",
                    "`{column}` follows {target} closely (r = {correlation:.2f}). "
                    "If it is a near copy, or was computed from it, leave it out with --ignore.",
                    column=name,
                    target=target.name,
                    correlation=correlation,
                )
            )
    return ScreeningResult(
        tuple(name for name in table.columns if name not in excluded_columns), excluded_columns, tuple(notes)
    )


def _find_unusable_reason(raw_values: pd.Series, values: pd.Series) -> Message | None:
    """Return why `raw_values`, parsed as `values`, cannot be an attribute, or None."""
    if raw_values.count() == 0:
        return Message("attributes.excluded-empty", "empty")
    if not is_numeric_column(raw_values):
        return Message("attributes.excluded-non-numeric", "text or dates, which have no distance")
    if values.isna().mean() > _MAX_MISSING_FRACTION:
        return Message("attributes.excluded-mostly-missing", "more gaps than values")
    return Message("attributes.excluded-constant", "constant") if values.nunique() == 1 else None


def _find_leakage_reason(name: str, values: pd.Series, target: str, correlation: float) -> Message | None:
    """Return why column `name` probably leaks `target` or identifies the rows, or None."""
    if correlation >= LEAKAGE_CORRELATION_THRESHOLD:
        return Message(
            "attributes.excluded-target-copy",
            "a near copy of {target} (r = {correlation:.3f}); --keep uses it",
            target=target,
            correlation=correlation,
        )
    if (
        _split_column_name(name) & _CONTINUITY_INDICATOR_WORDS
        and _split_column_name(target) & _CONTINUITY_INDICATOR_WORDS
    ):
        return Message(
            "attributes.excluded-indicator",
            "a continuity indicator, so an outcome and no attribute; --keep uses it",
        )
    if _is_identifier(name, values.dropna()):
        return Message("attributes.excluded-identifier", "looks like an identifier; --keep uses it")
    return None


def _compute_max_correlation(values: pd.Series, target: pd.Series) -> float:
    """Return the larger of the absolute Pearson and Spearman correlations of `values` with `target`.

    Spearman's detects a copy on another scale, such as the target's logarithm.
    """
    pair = pd.concat([values, target], axis=1, ignore_index=True)
    return float(max(abs(pair.corr(method).to_numpy()[0, 1]) for method in ("pearson", "spearman")))


def _is_identifier(name: str, values: pd.Series) -> bool:
    """Return whether `values` are integers that have a code's `name`, or are improbably unique."""
    if (values % 1 != 0).any():
        return False
    if _split_column_name(name) & _IDENTIFIER_WORDS:
        return True
    interquartile_range = float(values.quantile(0.75) - values.quantile(0.25))
    # Birthday problem: half of the values fall in the interquartile range.
    expected_collision_count = (len(values) / 2) ** 2 / 2 / max(interquartile_range, 1)
    return bool(
        values.is_unique
        and (expected_collision_count > _MAX_EXPECTED_COLLISION_COUNT or interquartile_range < len(values))
    )


def _split_column_name(name: str) -> set[str]:
    """Split `name` into lowercase words, so that `ConjuntoID` and `conjunto_id` are equal."""
    return set(re.findall("[a-z]+", normalize_text(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))
