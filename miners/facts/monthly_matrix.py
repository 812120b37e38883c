"""Resamples bills to calendar months. A matrix has a row for each month and a column for each subject."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from midas_es.common.arrays import Array, FloatArray, IntArray, Segments
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.engine.evaluation.protocols import RowSelection
from midas_es.miners.facts.bills import BillTable

HISTORY_MONTH_COUNT = 36  # up to the month of the subject's last bill
ANALYSIS_MONTH_COUNT = 24
_MIN_STD_MONTH_COUNT = 3


@dataclass(frozen=True)
class MonthlyMatrix:
    """Consumption by month and subject. `daily_kwh` is NaN where `covered_days` is 0."""

    daily_kwh: FloatArray
    covered_days: FloatArray


class MonthlyResampler:
    """The overlap of each bill of `selection` with the months from its subject's item of `first_months`."""

    def __init__(self, bills: BillTable, selection: RowSelection, first_months: IntArray) -> None:
        self.selection = selection
        self.first_months = first_months
        rows, subject_segments = selection.rows, selection.segments
        subject_count = len(first_months)
        origin_months = subject_segments.repeat_per_row(first_months)
        start_days = bills.get_numeric_column("period_start")[rows]
        stop_days = bills.dates[rows] + 1
        start_months = np.maximum(get_month_index(start_days), origin_months)
        month_counts = bills.month_indices[rows] - start_months + 1
        self._bill_month_segments = segments = Segments(month_counts)
        months = segments.build_row_indices(start_months)
        self._overlap_days = np.minimum(get_month_start(months + 1), segments.repeat_per_row(stop_days))
        self._overlap_days -= np.maximum(get_month_start(months), segments.repeat_per_row(start_days))
        cell_offsets = subject_segments.get_segment_ids() - origin_months * subject_count
        self._cell_indices = months * subject_count + segments.repeat_per_row(cell_offsets)
        # Days without a smart meter reading are not covered. Meters that are read together cover a day once.
        self._coverage_ratios = bills.get_numeric_column("days")[rows] / (stop_days - start_days)
        self._meter_counts = bills.meter_counts[rows]

    @cached_property
    def month_indices(self) -> IntArray:
        """The month index of each cell of a matrix."""
        offsets = np.arange(HISTORY_MONTH_COUNT)[:, None]
        return self.first_months + offsets

    @cached_property
    def month_lengths(self) -> FloatArray:
        """The number of days in each cell's month."""
        offsets = np.arange(HISTORY_MONTH_COUNT + 1)[:, None]
        month_starts = get_month_start(self.first_months + offsets)
        return np.diff(month_starts, axis=0)

    def _sum_monthly_amounts(self, daily_amounts: Array) -> FloatArray:
        covered_amounts = self._bill_month_segments.repeat_per_row(daily_amounts * self._coverage_ratios)
        cell_count = HISTORY_MONTH_COUNT * len(self.first_months)
        totals = np.bincount(self._cell_indices, covered_amounts * self._overlap_days, cell_count)
        return totals.reshape(HISTORY_MONTH_COUNT, -1).astype(float, copy=False)

    def _count_covered_days(self, bill_weights: Array | int) -> FloatArray:
        days = self._sum_monthly_amounts(bill_weights / self._meter_counts)
        return np.minimum(days, self.month_lengths)

    @cached_property
    def _covered_days(self) -> FloatArray:
        return self._count_covered_days(1)

    def build_matrix(self, daily_kwh: FloatArray, *, per_meter: bool = True) -> MonthlyMatrix:
        """Resample `daily_kwh`, which has a rate or NaN for each selected bill.

        The rates of meters that are read together are summed if `per_meter`, and averaged otherwise.
        """
        is_present = np.isfinite(daily_kwh)
        covered_days = self._covered_days if is_present.all() else self._count_covered_days(is_present)
        rates = daily_kwh if per_meter else daily_kwh / self._meter_counts
        monthly_kwh = self._sum_monthly_amounts(np.where(is_present, rates, 0))
        with np.errstate(invalid="ignore"):
            return MonthlyMatrix(monthly_kwh / covered_days, covered_days)


def fill_missing_with_zero(matrix: Array) -> FloatArray:
    """Return `matrix` with 0 for NaN. This is several times as fast as `np.nan_to_num`."""
    positive_part: FloatArray = np.fmax(matrix, 0)
    negative_part: FloatArray = np.fmin(matrix, 0)
    return positive_part + negative_part


def count_present_months(matrix: Array) -> IntArray:
    """Count the values that are not NaN in each column of `matrix`."""
    is_present = (matrix == matrix).view(np.int8)
    counts: IntArray = np.add.reduce(is_present, dtype=np.int8)
    return np.asarray(counts)


def compute_monthly_mean(matrix: Array) -> FloatArray:
    """Return the mean of each column of `matrix`, ignoring NaN."""
    totals = fill_missing_with_zero(matrix).sum(0)
    return np.asarray(totals / count_present_months(matrix))


def compute_monthly_std(matrix: Array) -> FloatArray:
    """Return the sample standard deviation of each column of `matrix`, or NaN with fewer than 3 values."""
    month_counts = count_present_months(matrix)
    deviations = fill_missing_with_zero(matrix - compute_monthly_mean(matrix))
    squared_sums = np.einsum("ms,ms->s", deviations, deviations)
    variances = squared_sums / (month_counts - 1)
    std: FloatArray = np.sqrt(variances)
    return np.where(month_counts >= _MIN_STD_MONTH_COUNT, std, np.nan)
