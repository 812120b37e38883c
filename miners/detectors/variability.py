"""The MIDAS paper's control chart of how erratic a customer is, among customers of similar consumption.

The monthly profile of the customer's zone is removed first, or that of its bin for a small or unknown zone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, FloatArray, IntArray
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.values import StringVector
from midas_es.engine.symbols import DataType
from midas_es.miners.detectors.consumption import get_recent_daily_kwh
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import (
    ANALYSIS_MONTH_COUNT,
    compute_monthly_mean,
    compute_monthly_std,
)
from midas_es.miners.facts.registry import detector

MAX_BIN_COUNT = 10
MIN_CUSTOMERS_PER_MEAN = 5  # a small region therefore gets fewer bins
MIN_ZONE_CUSTOMERS = 10  # in the panel, for a zone to have its own profile in a month
_MIN_READING_COUNT = 3  # for a customer of the panel to be fitted
_CONTROL_LIMIT_Z_SCORE = 1.645
_DECIMAL_COUNT = 9


@dataclass(frozen=True)
class _ConsumptionBins:
    """Quantile bins of mean daily consumption, and the monthly profiles of the bins and the zones."""

    edges: FloatArray
    first_month: int
    month_effects: FloatArray  # month mean - bin mean, by bin and month, padded with 0 at either end
    zones: StringVector  # of the panel; their codes index `zone_profiles`
    zone_profiles: FloatArray  # by zone and month; NaN at either end and in the last row

    def find_bin_indices(self, daily_kwh: FloatArray) -> IntArray:
        """Return the bin of each column of `daily_kwh`."""
        return np.searchsorted(self.edges, compute_monthly_mean(daily_kwh), "right")

    def compute_residual_std(
        self, daily_kwh: FloatArray, month_indices: IntArray, zone_codes: IntArray
    ) -> FloatArray:
        """Return the paper's STDΔ: the standard deviation of `daily_kwh` around its monthly profile.

        A negative value in `zone_codes` is a zone that is unknown or absent from the panel.
        """
        last_offset = self.month_effects.shape[1] - 1
        month_offsets = np.clip(month_indices - self.first_month, 0, last_offset)
        zone_rows = np.maximum(zone_codes, -1)
        # Adding 0 times a matrix copies its NaN, so that both means cover the same months.
        profiles = self.zone_profiles[zone_rows, month_offsets] + daily_kwh * 0
        profiled_means = compute_monthly_mean(daily_kwh + profiles * 0)
        # A season is proportional to consumption, so the zone's profile is scaled to the customer's mean.
        zone_expected = profiles * profiled_means / compute_monthly_mean(profiles)
        month_effects = self.month_effects[self.find_bin_indices(daily_kwh), month_offsets]
        bin_expected = compute_monthly_mean(daily_kwh) + month_effects
        has_zone_profile = np.isfinite(zone_expected)
        expected = np.where(has_zone_profile, zone_expected, bin_expected)
        return compute_monthly_std(daily_kwh - expected)


@dataclass(frozen=True)
class _ControlLimits:
    """The center line and the upper control limit of STDΔ in each of `bins`."""

    bins: _ConsumptionBins
    center_lines: FloatArray
    upper_limits: FloatArray


def _get_zones(facts: PointInTimeFacts) -> StringVector:
    zones = vectors.broadcast_values(facts.get_fact("zone"), len(facts.days))
    assert isinstance(zones, StringVector)
    return zones


def _compute_zone_profiles(
    zones: StringVector, month_offsets: IntArray, ratios: FloatArray, month_count: int
) -> FloatArray:
    """Return the median of `ratios`, a month's consumption over the customer's mean, by zone and month.

    With ratios and a median, neither a large customer nor an erratic one sets its zone's profile.
    """
    is_present = np.isfinite(ratios) & (zones.codes >= 0)
    zone_offsets = zones.codes.astype(np.int64) * month_count
    cells = zone_offsets + month_offsets
    groups = pd.Series(ratios[is_present]).groupby(cells[is_present])
    medians = groups.median()[groups.size() >= MIN_ZONE_CUSTOMERS]
    cell_count = (len(zones.categories) + 1) * month_count
    profiles = np.asarray(medians.reindex(range(cell_count)), np.float64)
    return profiles.reshape(-1, month_count)


def _compute_cell_means(cells: IntArray, values: FloatArray, cell_count: int) -> FloatArray:
    """Return the mean of `values` by `cells`, or NaN for a cell with too few values."""
    is_present = np.isfinite(values)
    counts = np.bincount(cells[is_present], minlength=cell_count)
    totals = np.bincount(cells[is_present], values[is_present], cell_count)
    means = totals / counts
    return np.where(counts >= MIN_CUSTOMERS_PER_MEAN, means, np.nan)


def _fit_bins(
    daily_kwh: FloatArray, month_indices: IntArray, zones: StringVector, bin_count: int
) -> _ConsumptionBins:
    means = compute_monthly_mean(daily_kwh)
    probabilities = np.arange(1, bin_count) / bin_count
    edges = np.quantile(means, probabilities)
    bin_indices = np.searchsorted(edges, means, "right")
    first_month = int(month_indices.min()) - 1  # one month of padding at either end
    month_count = int(month_indices.max()) - first_month + 2
    month_offsets = month_indices - first_month
    cells = bin_indices * month_count + month_offsets
    effects = _compute_cell_means(cells, daily_kwh - means, bin_count * month_count)
    month_effects = np.nan_to_num(effects).reshape(bin_count, month_count)
    zone_profiles = _compute_zone_profiles(zones, month_offsets, daily_kwh / means, month_count)
    return _ConsumptionBins(edges, first_month, month_effects, zones, zone_profiles)


def _fit_control_limits(panel_facts: PointInTimeFacts, energy: str) -> _ControlLimits | None:
    """Fit the limits of `energy` to `panel_facts`. Return None if too few customers have enough readings."""
    daily_kwh = get_recent_daily_kwh(panel_facts, energy)
    has_readings = panel_facts.get_numeric_fact("valid_readings") >= _MIN_READING_COUNT
    is_fitted = has_readings & np.isfinite(compute_monthly_std(daily_kwh))
    daily_kwh = daily_kwh[:, is_fitted]
    month_indices = panel_facts.monthly_resampler.month_indices[-ANALYSIS_MONTH_COUNT:, is_fitted]
    if not (bin_count := min(MAX_BIN_COUNT, daily_kwh.shape[1] // MIN_CUSTOMERS_PER_MEAN)):
        return None
    zones = _get_zones(panel_facts)
    zones = zones.replace_codes(zones.codes[is_fitted])
    bins = _fit_bins(daily_kwh, month_indices, zones, bin_count)
    bin_indices = bins.find_bin_indices(daily_kwh)
    residual_std = bins.compute_residual_std(daily_kwh, month_indices, zones.codes)
    center_lines = _compute_cell_means(bin_indices, residual_std, bin_count)
    deviations = residual_std - center_lines[bin_indices]
    variances = _compute_cell_means(bin_indices, deviations**2, bin_count)
    margins = _CONTROL_LIMIT_Z_SCORE * np.sqrt(variances)
    return _ControlLimits(bins, center_lines, center_lines + margins)


def _get_control_limits(facts: PointInTimeFacts, energy: str, month: int) -> _ControlLimits | None:
    """Return the limits of `energy` at the start of `month`, which are fitted once for the region."""
    statistics = facts.region_statistics
    if (month, energy) not in statistics.panel_cache:
        panel = statistics.panel
        customer_indices = np.arange(panel.customer_count)
        month_start = get_month_start(np.array(month))
        days = np.full(panel.customer_count, month_start)
        panel_facts = PointInTimeFacts(panel, customer_indices, days, facts.symbol_table, statistics)
        statistics.panel_cache[month, energy] = _fit_control_limits(panel_facts, energy)
    limits: _ControlLimits | None = statistics.panel_cache[month, energy]
    return limits


def _compute_control_chart(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return three rows: each subject's STDΔ, and the center line and upper limit of its as-of month."""
    as_of_months = get_month_index(facts.days)
    chart = np.full((3, len(as_of_months)), np.nan)
    daily_kwh = get_recent_daily_kwh(facts, energy)
    month_indices = facts.monthly_resampler.month_indices[-ANALYSIS_MONTH_COUNT:]
    for month in np.unique(as_of_months).tolist():
        if limits := _get_control_limits(facts, energy, month):
            is_in_month = as_of_months == month
            columns = slice(None) if is_in_month.all() else is_in_month  # a slice copies nothing
            bins = limits.bins
            bin_indices = bins.find_bin_indices(daily_kwh[:, columns])
            zone_codes = facts.get_cached(_get_zones).translate_codes(bins.zones)[columns]
            residual_std = bins.compute_residual_std(
                daily_kwh[:, columns], month_indices[:, columns], zone_codes
            )
            chart[:, columns] = (
                residual_std,
                limits.center_lines[bin_indices],
                limits.upper_limits[bin_indices],
            )
    return chart.round(_DECIMAL_COUNT)


@detector(
    Message(
        "detector.variability",
        "How much more erratic than customers of like size, with the season of its zone removed: "
        "0 as they are, 1 twice as much.",
    ),
    has_read_variant=True,
)
def variability(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Return the excess of the STDΔ of `energy` over the center line, relative to that line."""
    residual_std, center_lines, _ = facts.get_cached(_compute_control_chart, energy)
    excess: FloatArray = (residual_std - center_lines) / center_lines
    return excess


@detector(
    Message(
        "detector.variability-outlier",
        "More erratic than the upper control limit for customers of like size.",
    ),
    data_type=DataType.YES_NO,
    has_read_variant=True,
)
def variability_outlier(facts: PointInTimeFacts, energy: str) -> Array:
    """Return whether the STDΔ of `energy` exceeds the upper control limit."""
    residual_std, _, upper_limits = facts.get_cached(_compute_control_chart, energy)
    is_present = np.isfinite(residual_std + upper_limits)
    return vectors.encode_boolean(residual_std > upper_limits, is_present)
