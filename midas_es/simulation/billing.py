"""Simulates meter readings and the electricity bills that follow from them."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.simulation.supplies import Supplies
from midas_es.simulation.timeline import WARMUP_MONTH_COUNT

_INITIAL_READING_RANGE = (5_000, 60_000)
_MULTIPLIER_BY_THRESHOLD_KW = {150: 80, 45: 20}  # the first threshold that is exceeded applies


@dataclass(frozen=True)
class SimulatedBills:
    """Bills sorted by customer and date. Only those with `is_exported` are written to the file."""

    customer_index: IntArray
    closing_month: IntArray  # index in the timeline
    start_day: IntArray
    end_day: IntArray
    is_exported: BoolArray
    is_estimated: BoolArray
    is_reissued: BoolArray
    is_on_new_meter: BoolArray
    multiplier: IntArray
    index_start: IntArray
    index_end: IntArray
    kwh_read: IntArray
    kwh: IntArray
    consumed_kwh: FloatArray  # drawn from the network
    metered_kwh: FloatArray  # registered by the meter, whether or not it was read
    gas_kwh: FloatArray


class _ReadingSchedule:
    """The scheduled readings of `supplies`, a row each, sorted by customer and date."""

    def __init__(self, supplies: Supplies) -> None:
        self.cells = np.flatnonzero(supplies.reading_day)  # in the flattened customer-by-month arrays
        self.customers, self.months = np.divmod(self.cells, len(supplies.timeline))
        day_of_month = supplies.reading_day.take(self.cells)
        self.days = supplies.timeline.first_day[self.months] + day_of_month - 1
        self._remaining_month_fraction = 1 - day_of_month / supplies.timeline.day_counts[self.months]

    def compute_cumulative_kwh(self, monthly_kwh: FloatArray) -> FloatArray:
        """Sum `monthly_kwh` up to the day of each reading."""
        after_reading_kwh = monthly_kwh.take(self.cells) * self._remaining_month_fraction
        cumulative_kwh: FloatArray = monthly_kwh.cumsum(axis=1).take(self.cells) - after_reading_kwh
        return cumulative_kwh

    def mark_first_bill_from(self, event_month: IntArray) -> BoolArray:
        """Mark each customer's first bill in or after its `event_month`."""
        bill_event_month = event_month.take(self.customers)
        return (self.months >= bill_event_month) & (np.roll(self.months, 1) < bill_event_month)


def generate_bills(supplies: Supplies) -> SimulatedBills:
    """Generate one bill for each reading of `supplies`."""
    # A bill is the difference from the previous reading. Each customer's first bill is therefore invalid,
    # as that reading belongs to another customer; it is in the warm-up months, and is never exported.
    schedule = _ReadingSchedule(supplies)
    cells, customers = schedule.cells, schedule.customers
    multiplier = _select_multipliers(supplies).take(customers)
    is_estimated = _mark_estimated_bills(supplies, schedule)
    true_reading = (
        schedule.compute_cumulative_kwh(supplies.consumed_kwh * supplies.metered_fraction) / multiplier
    )
    reported_reading = _apply_estimates(
        true_reading, schedule.days, is_estimated, supplies.estimate_bias.take(customers)
    )
    relative_reading = _round_reading(reported_reading, supplies.index_step.take(customers))
    advance = relative_reading - np.roll(relative_reading, 1)
    is_on_new_meter = schedule.months >= supplies.meter_change_month.take(customers)
    replacement_readings = _find_replacement_readings(supplies, schedule, relative_reading - advance)
    initial_readings = _draw_initial_readings(supplies, schedule, relative_reading, advance)
    offsets = np.where(is_on_new_meter, -replacement_readings[customers], initial_readings[customers])
    reading = relative_reading + offsets

    # A negative advance is refunded after an estimate, and billed as zero after an actual reading.
    kwh_read = np.where(np.roll(is_estimated, 1), advance, advance.clip(0)) * multiplier
    kwh = np.rint(kwh_read * supplies.billed_fraction.take(cells)).astype(np.int64)
    has_index_gaps = supplies.has_index_gaps.take(customers)
    register_modulus = supplies.register_modulus.take(customers)
    return SimulatedBills(
        customer_index=customers,
        closing_month=schedule.months,
        start_day=np.roll(schedule.days, 1) + 1,
        end_day=schedule.days,
        is_exported=supplies.is_exported.take(cells),
        is_estimated=is_estimated,
        is_reissued=schedule.mark_first_bill_from(supplies.reissue_month),
        is_on_new_meter=is_on_new_meter,
        multiplier=multiplier,
        index_start=(reading - np.where(has_index_gaps, kwh, advance)) % register_modulus,
        index_end=reading % register_modulus,
        kwh_read=np.where(has_index_gaps, kwh, kwh_read),
        kwh=kwh,
        consumed_kwh=np.diff(schedule.compute_cumulative_kwh(supplies.consumed_kwh), prepend=0),
        metered_kwh=np.diff(true_reading, prepend=0) * multiplier,
        gas_kwh=np.diff(schedule.compute_cumulative_kwh(supplies.gas_kwh), prepend=0),
    )


def _select_multipliers(supplies: Supplies) -> IntArray:
    """Return the meter multiplier of each of `supplies`, by its contracted power."""
    return np.select(
        [supplies.initial_contracted_kw > threshold_kw for threshold_kw in _MULTIPLIER_BY_THRESHOLD_KW],
        list(_MULTIPLIER_BY_THRESHOLD_KW.values()),
        1,
    )


def _mark_estimated_bills(supplies: Supplies, schedule: _ReadingSchedule) -> BoolArray:
    """Mark the rows of `schedule` that `supplies` estimates, and that follow two readings."""
    has_two_previous_readings = np.roll(schedule.customers, 2) == schedule.customers
    is_estimated: BoolArray = (
        supplies.is_estimated.take(schedule.cells)
        & (schedule.months >= WARMUP_MONTH_COUNT)
        & has_two_previous_readings
        & (np.arange(len(schedule.cells)) > 1)
    )
    return is_estimated


def _draw_initial_readings(
    supplies: Supplies, schedule: _ReadingSchedule, relative_reading: IntArray, advance: IntArray
) -> IntArray:
    """Draw each customer's initial reading, or place it so that the dial wraps in its `rollover_month`."""
    initial_readings = _round_reading(supplies.draw_uniform(*_INITIAL_READING_RANGE), supplies.index_step)[
        :, 0
    ]
    is_rollover = schedule.mark_first_bill_from(supplies.rollover_month)
    customers = schedule.customers[is_rollover]
    initial_readings[customers] = (
        supplies.register_modulus.take(customers) - relative_reading[is_rollover] + advance[is_rollover] // 2
    )
    return initial_readings


def _find_replacement_readings(
    supplies: Supplies, schedule: _ReadingSchedule, previous_reading: IntArray
) -> IntArray:
    """Return the `previous_reading` of each customer's first bill on a new meter, or 0."""
    is_first_on_new_meter = schedule.mark_first_bill_from(supplies.meter_change_month)
    readings = np.zeros(len(supplies), np.int64)
    readings[schedule.customers[is_first_on_new_meter]] = previous_reading[is_first_on_new_meter]
    return readings


def _round_reading(reading: FloatArray, step: IntArray) -> IntArray:
    """Round `reading` to a multiple of `step`."""
    rounded: IntArray = np.rint(reading / step).astype(np.int64) * step
    return rounded


def _apply_estimates(
    true_reading: FloatArray, end_day: IntArray, is_estimated: BoolArray, bias: FloatArray
) -> FloatArray:
    """Return `true_reading` with an estimate where `is_estimated` is true.

    An estimate extrapolates from the last actual reading, at `bias` times the rate between the last two.
    """
    actual_rows, estimated_rows = np.flatnonzero(~is_estimated), np.flatnonzero(is_estimated)
    insertion_points = np.searchsorted(actual_rows, estimated_rows)
    last_rows, second_last_rows = actual_rows[insertion_points - 1], actual_rows[insertion_points - 2]
    last_period_days = end_day[last_rows] - end_day[second_last_rows]
    daily_rate = (true_reading[last_rows] - true_reading[second_last_rows]) / last_period_days
    elapsed_days = end_day[estimated_rows] - end_day[last_rows]
    estimates = true_reading[last_rows] + daily_rate * bias[estimated_rows] * elapsed_days
    # Only a story with `bias` above 1 may cause a refund: other estimates are capped at the next reading.
    next_rows = (estimated_rows + 1) % len(end_day)
    is_capped = (end_day[next_rows] > end_day[estimated_rows]) & (bias[estimated_rows] <= 1)
    reported_reading = true_reading.copy()
    reported_reading[estimated_rows] = np.where(
        is_capped, np.minimum(estimates, true_reading[next_rows]), estimates
    )
    return reported_reading


def compute_lost_kwh(supplies: Supplies, bills: SimulatedBills) -> FloatArray:
    """Compute each customer's consumed but unbilled energy, from the onset to the last scheduled reading."""
    onset_month = supplies.onset_month.clip(WARMUP_MONTH_COUNT).take(bills.customer_index)
    unbilled_kwh = (bills.consumed_kwh - bills.kwh) * (bills.closing_month >= onset_month)
    return np.bincount(bills.customer_index, unbilled_kwh, len(supplies)).round().clip(0)
