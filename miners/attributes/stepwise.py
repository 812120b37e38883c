"""Implements the baseline: stepwise linear regression, by which the regulator selects attributes."""

import numpy as np

from midas_es.miners.attributes.preprocessing import RegressionData
from midas_es.miners.attributes.selection import AttributeSubset

REGULATOR_ATTRIBUTE_COUNT = 6
MIN_F_STATISTIC = 4.0  # about the 5% significance level
_MIN_RELATIVE_ERROR = 1e-9  # keeps the F statistic finite for a perfect fit


def run_stepwise_selection(data: RegressionData, max_attribute_count: int) -> list[AttributeSubset]:
    """Return the last subset of each size up to `max_attribute_count` that stepwise regression visits.

    Each step adds the attribute of `data` that reduces the squared error most, and removes one that this
    makes redundant. Steps continue past significance, so that every size has a subset to compare.
    """
    names = list(data.attributes.columns)
    centered = np.column_stack([data.attributes, data.target])
    centered = centered - centered.mean(axis=0)
    gram_matrix = centered.T @ centered

    def compute_squared_error(indices: list[int]) -> float:
        target_products = gram_matrix[indices, -1]
        coefficients = np.linalg.lstsq(gram_matrix[np.ix_(indices, indices)], target_products)[0]
        total_error = gram_matrix[-1, -1]
        return float(max(total_error - coefficients @ target_products, _MIN_RELATIVE_ERROR * total_error))

    def is_significant(reduced_model: list[int], full_model: list[int]) -> bool:
        error_ratio = compute_squared_error(reduced_model) / compute_squared_error(full_model)
        degrees_of_freedom = len(centered) - len(full_model) - 1
        return (error_ratio - 1) * degrees_of_freedom >= MIN_F_STATISTIC

    indices: list[int] = []
    indices_by_size: dict[int, list[int]] = {}
    while len(indices) < min(max_attribute_count, len(names)):
        previous_indices = indices
        indices = min(
            ([*previous_indices, added] for added in range(len(names)) if added not in previous_indices),
            key=compute_squared_error,
        )
        if previous_indices and is_significant(previous_indices, indices):
            reduced_indices = min(
                ([index for index in indices if index != removed] for removed in previous_indices),
                key=compute_squared_error,
            )
            if not is_significant(reduced_indices, indices):
                indices = reduced_indices
        indices_by_size[len(indices)] = indices
    return [tuple(names[index] for index in indices_by_size[size]) for size in sorted(indices_by_size)]
