"""Marks the anomalies of each bill, and corrects the bills that fall in a region-wide episode."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.common.dates import DAY_KEY_STRIDE, DAYS_PER_COMMON_YEAR
from midas_es.ingestion.cleaning.anomaly_episodes import (
    CONTINUING_BILL_COUNT_COLUMN,
    AnomalyEpisode,
    AnomalyType,
    DailyCounts,
    get_period_days,
    sum_weights_by_day,
)
from midas_es.ingestion.cleaning.meter_sequences import find_previous_rows
from midas_es.ingestion.cleaning.region_anomalies import (
    MAGNITUDE_COLUMN,
    TYPICAL_DAILY_KWH,
    UNIT_SCALE_FACTOR,
    UNIT_STEP_COUNT_COLUMN,
    RegionAnomalies,
    UnitChanges,
)
from midas_es.schema.tables import ENERGY_DECIMALS, TIME_OF_USE_ZONES

_MIN_UNIT_CHANGE_RATIO = 300
_MIN_CUSTOMER_UNIT_STEP = 0.5  # In powers of UNIT_SCALE_FACTOR.
_MIN_WHOLE_KWH = 10  # A step from or to a smaller integer indicates an idle supply, not a unit change.
_MAX_SKIPPED_BILL_COUNT = 5
_ROUND_KWH_STEP = 10
_MIN_BILLED_RATIO, _MISMATCH_TOLERANCE = 0.9, 5
_MAX_REACTIVE_RATIO = 3
_MAX_LOW_PEAK_RATIO = 0.7
_READING_TOLERANCE_DAYS = 15
_MIN_YEAR_LAG_DAYS = 300
# These keep their values, and reach the rules through `region_anomaly`.
_UNCORRECTED_ANOMALIES = (AnomalyType.LOW_PEAK, AnomalyType.ROUNDED)
# A unit change of `kwh` may or may not apply to each of these.
_SECONDARY_ENERGY_COLUMNS = [
    "kwh_read",
    *(f"kwh_{zone}" for zone in TIME_OF_USE_ZONES),
    "kvarh",
    "index_advance",
    "prepaid_kwh",
]


class BillAnomalies:
    """The anomalies of one partition's electricity bills."""

    def __init__(self, bills: pd.DataFrame, is_unread: BoolArray) -> None:
        """Index `bills`. `is_unread` marks the zeros that a customer's own reading cycle explains."""
        self._bills, self._is_unread = bills, is_unread
        self._start_days, self._end_days = get_period_days(bills)
        self._customer_indices, self._kwh = bills["customer"].to_numpy(), bills["kwh"].to_numpy()
        self._previous_rows = find_previous_rows(self._customer_indices, bills["chain"].to_numpy())
        self._daily_kwh = self._kwh / (self._end_days - self._start_days + 1)

    def _get_float_column(self, name: str) -> FloatArray:
        return self._bills[name].to_numpy(float, na_value=np.nan)

    @cached_property
    def _anomaly_masks(self) -> Mapping[AnomalyType, BoolArray]:
        bills, kwh, previous = self._bills, self._kwh, self._previous_rows
        has_previous, is_positive = previous >= 0, kwh > 0
        baseline_rows = previous.copy()  # The previous positive bill, skipping zeros and credits.
        pending_rows = np.flatnonzero(is_positive & has_previous & ~is_positive[previous])
        for _ in range(_MAX_SKIPPED_BILL_COUNT):
            baseline_rows[pending_rows] = previous[baseline_rows[pending_rows]]
            pending_rows = pending_rows[
                (baseline_rows[pending_rows] >= 0) & ~is_positive[baseline_rows[pending_rows]]
            ]
        baseline_kwh = kwh[baseline_rows]
        smaller_kwh = np.minimum(kwh, baseline_kwh)
        is_comparable = is_positive & (baseline_rows >= 0) & is_positive[baseline_rows]
        is_comparable &= (smaller_kwh >= _MIN_WHOLE_KWH) | (smaller_kwh != np.rint(smaller_kwh))
        masks = {
            AnomalyType.ZERO: (kwh == 0) & ~self._is_unread,
            AnomalyType.REPEATED: is_positive & has_previous & (kwh == kwh[previous]),
            AnomalyType.ROUNDED: is_positive & (kwh == np.rint(kwh / _ROUND_KWH_STEP) * _ROUND_KWH_STEP),
            AnomalyType.UNIT_UP: is_comparable & (kwh > baseline_kwh * _MIN_UNIT_CHANGE_RATIO),
            AnomalyType.UNIT_DOWN: is_comparable & (kwh * _MIN_UNIT_CHANGE_RATIO < baseline_kwh),
        }
        if "estimated" in bills:
            masks[AnomalyType.ESTIMATED] = self._get_float_column("estimated") > 0
        if "index_advance" in bills:
            masks[AnomalyType.INDEX_MISMATCH] = self._find_index_mismatches()
        if "kwh_read" in bills:
            masks[AnomalyType.READ_MISMATCH] = (kwh >= 0) & (
                kwh < self._get_float_column("kwh_read") * _MIN_BILLED_RATIO - _MISMATCH_TOLERANCE
            )
        if "kvarh" in bills:
            masks[AnomalyType.REACTIVE_MISMATCH] = is_positive & (
                self._get_float_column("kvarh") >= kwh * _MAX_REACTIVE_RATIO
            )
        if "kwh_peak" in bills:
            masks[AnomalyType.LOW_PEAK] = self._find_low_peaks()
        return masks

    def _find_low_peaks(self) -> BoolArray:
        keys = self._customer_indices.astype(np.int64) * DAY_KEY_STRIDE + self._end_days
        year_ago_rows = keys.searchsorted(keys - DAYS_PER_COMMON_YEAR - _READING_TOLERANCE_DAYS)
        shares = self._get_float_column("kwh_peak") / np.where(self._kwh > 0, self._kwh, np.nan)
        return np.asarray(
            (keys - keys[year_ago_rows] > _MIN_YEAR_LAG_DAYS)
            & (shares < shares[year_ago_rows] * _MAX_LOW_PEAK_RATIO)
        )

    def _find_index_mismatches(self) -> BoolArray:
        bills, previous = self._bills, self._previous_rows
        advance = self._get_float_column("index_advance")
        multiplier = (
            np.nan_to_num(self._get_float_column("multiplier"), nan=1) if "multiplier" in bills else 1
        )
        mismatches: BoolArray = (advance < 0) | (
            (self._kwh >= 0) & (self._kwh < advance * multiplier * _MIN_BILLED_RATIO - _MISMATCH_TOLERANCE)
        )
        if "index_start" in bills:
            is_contiguous = (previous >= 0) & (self._start_days == self._end_days[previous] + 1)
            if "meter_id" in bills:
                meter = bills["meter_id"].cat.codes.to_numpy()
                is_contiguous &= meter == meter[previous]
            step = self._get_float_column("index_start") - self._get_float_column("index_end")[previous]
            mismatches |= is_contiguous & (abs(step) > _MISMATCH_TOLERANCE)
        return mismatches

    def count_anomalies(self) -> DailyCounts:
        """Return this partition's share of the counts that `detect_region_anomalies` needs."""
        unit_steps = self._anomaly_masks[AnomalyType.UNIT_UP] | self._anomaly_masks[AnomalyType.UNIT_DOWN]
        sums = {
            CONTINUING_BILL_COUNT_COLUMN: self._previous_rows >= 0,
            UNIT_STEP_COUNT_COLUMN: unit_steps,
            MAGNITUDE_COLUMN: np.frexp(self._daily_kwh)[1] * unit_steps,
        }
        return sum_weights_by_day(
            self._bills, {str(name): mask for name, mask in self._anomaly_masks.items()} | sums
        )

    def _select_bills(self, episodes: Sequence[AnomalyEpisode], *anomalies: AnomalyType) -> BoolArray:
        """Return the bills that have one of `anomalies` and overlap an episode of it."""
        is_selected = np.zeros(len(self._kwh), bool)
        for anomaly in anomalies:
            matching_episodes = [episode for episode in episodes if episode.anomaly == anomaly]
            if matching_episodes and anomaly in self._anomaly_masks:
                next_episode_indices = np.searchsorted(
                    [episode.last_day for episode in matching_episodes], self._start_days
                )
                first_days = np.array([*(episode.first_day for episode in matching_episodes), np.inf])
                is_selected |= self._anomaly_masks[anomaly] & (
                    first_days[next_episode_indices] <= self._end_days
                )
        return is_selected

    def correct_bills(self, anomalies: RegionAnomalies) -> pd.DataFrame:
        """Return the bills in kWh, with `reading_skipped`, and corrected for `anomalies`."""
        bills, episodes = self._bills.copy(deep=False), anomalies.episodes
        is_repeated = self._select_bills(episodes, AnomalyType.REPEATED)
        is_skipped = (
            self._is_unread
            | is_repeated
            | self._select_bills(episodes, AnomalyType.ESTIMATED, AnomalyType.ZERO)
        )
        is_skipped[self._previous_rows[is_repeated]] = True  # the first of equal bills is an estimate too
        if is_skipped.any():
            bills["reading_skipped"] = is_skipped
        anomaly_masks = [self._select_bills(episodes, anomaly) for anomaly in _UNCORRECTED_ANOMALIES]
        if np.any(anomaly_masks):
            codes = np.select(anomaly_masks, range(len(anomaly_masks)), -1)
            names = pd.Index([anomaly.value for anomaly in _UNCORRECTED_ANOMALIES], dtype="str")
            bills["region_anomaly"] = pd.Categorical.from_codes(codes, names)
        if (mismatches := self._select_bills(episodes, AnomalyType.INDEX_MISMATCH)).any():
            for name in bills.columns.intersection(["index_start", "index_advance"]):
                bills[name] = bills[name].mask(mismatches)
        if (mismatches := self._select_bills(episodes, AnomalyType.REACTIVE_MISMATCH)).any():
            bills["kvarh"] = bills["kvarh"].mask(mismatches)
        if (mismatches := self._select_bills(episodes, AnomalyType.READ_MISMATCH)).any():
            bills["kwh_read"] = bills["kwh_read"].mask(mismatches, bills["kwh"])
        if anomalies.unit_changes.days:
            scale = UNIT_SCALE_FACTOR ** self._find_unit_exponents(anomalies.unit_changes)

            with np.errstate(all="ignore"):
                for name in bills.columns.intersection(_SECONDARY_ENERGY_COLUMNS):
                    ratio = abs(bills[name].to_numpy() / self._kwh)
                    has_same_unit = abs(np.log(ratio)) < abs(np.log(ratio / scale))
                    bills[name] = (bills[name] / np.where(has_same_unit, scale, 1)).round(ENERGY_DECIMALS)
            bills["kwh"] = (self._kwh / scale).round(ENERGY_DECIMALS)
        return bills

    def _find_unit_exponents(self, changes: UnitChanges) -> IntArray:
        """Return each bill's unit exponent: that of `changes`, or 0 if the customer's use has no step."""
        exponents = np.array(changes.exponents)[np.searchsorted(changes.days, self._end_days, "right")]
        magnitudes = pd.Series(
            np.log(np.where(self._kwh > 0, self._daily_kwh, np.nan)) / np.log(UNIT_SCALE_FACTOR)
        )
        kwh_magnitudes = magnitudes.where(exponents == 0).groupby(self._customer_indices).transform("median")
        customer_step = (
            magnitudes.groupby([self._customer_indices, exponents]).transform("median") - kwh_magnitudes
        )
        # With bills on one side only, the unit is the one that puts the use nearer to TYPICAL_DAILY_KWH.
        relative_magnitudes = magnitudes - np.log(TYPICAL_DAILY_KWH) / np.log(UNIT_SCALE_FACTOR)
        customer_step = customer_step.fillna(
            relative_magnitudes.groupby([self._customer_indices, exponents]).transform("median")
        )
        has_no_step = customer_step * np.sign(exponents) < _MIN_CUSTOMER_UNIT_STEP
        return np.asarray(np.where(has_no_step, 0, exponents))
