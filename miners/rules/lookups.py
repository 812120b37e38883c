"""Target encoding: the smoothed loss rate of each value of a text feature."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.text import normalize_text
from midas_es.miners.rules.models import RateLookup

_PRIOR_ROW_COUNT = 200  # pseudo-inspections at the mean rate
_MIN_VALUE_ROW_COUNT = 10
_MAX_ENTRY_COUNT = 40
_RATE_DECIMALS = 3
_MIN_VALUE_COUNT = 4  # with fewer values, a list of them says the same more plainly


def _factorize_text(column: pd.Series[str]) -> tuple[IntArray, list[str]]:
    """Return a code per row (-1 if missing) and each code's spelling. Equal texts in rules share a code."""
    row_codes, spellings = pd.factorize(column.astype("str"), sort=True)
    spelling_codes, _ = pd.factorize(spellings.map(normalize_text))
    first_indices = np.unique(spelling_codes, return_index=True)[1]
    return np.append(spelling_codes, -1)[row_codes], spellings[first_indices].tolist()


def fit_lookup(column: pd.Series[str], labels: BoolArray) -> RateLookup | None:
    """Return the rates of the values of `column` that differ most from the mean, or None if it has few."""
    codes, values = _factorize_text(column)
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    loss_counts = np.bincount(codes + 1, labels, len(values) + 1)[1:]
    is_frequent, mean_rate = counts >= _MIN_VALUE_ROW_COUNT, float(labels.mean())
    if is_frequent.sum() < _MIN_VALUE_COUNT:
        return None
    rates = (loss_counts + _PRIOR_ROW_COUNT * mean_rate) / (counts + _PRIOR_ROW_COUNT)
    information = counts * (rates - mean_rate) ** 2
    indices = np.flatnonzero(is_frequent)
    indices = indices[np.argsort(-information[indices], kind="stable")[:_MAX_ENTRY_COUNT]]
    indices = indices[np.argsort(-rates[indices], kind="stable")]
    return RateLookup(
        {values[index]: round(float(rates[index]), _RATE_DECIMALS) for index in indices},
        round(mean_rate, _RATE_DECIMALS),
    )


def apply_lookup(lookup: RateLookup, column: pd.Series[str]) -> FloatArray:
    """Return the rate of each value of `column`, as the `lookup` expression of a rule gives it."""
    codes, values = _factorize_text(column)
    rate_by_text = {normalize_text(value): rate for value, rate in lookup.rates.items()}
    rates = [rate_by_text.get(normalize_text(value), lookup.default) for value in values]
    return np.array([*rates, lookup.default])[codes]


def encode_out_of_fold(
    column: pd.Series[str], labels: BoolArray, folds: IntArray, lookup: RateLookup
) -> FloatArray:
    """Return each row's rate from the other `folds`, so that no row's own label raises it.

    Rows in fold -1 are never trained on, and take their rate from `lookup`.
    """
    rates = apply_lookup(lookup, column)
    for fold_index in np.unique(folds[folds >= 0]):
        is_in_fold = folds == fold_index
        is_training = ~is_in_fold & (folds >= 0)
        fold_lookup = fit_lookup(column[is_training], labels[is_training])
        rates[is_in_fold] = apply_lookup(fold_lookup, column[is_in_fold]) if fold_lookup else lookup.default
    return rates
