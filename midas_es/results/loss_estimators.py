"""Estimators of unbilled energy. Each counts from a given day, and can describe its calculation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.dates import DAYS_PER_MONTH
from midas_es.miners.detectors.change_points import build_matrix_without_spikes, get_step_drop
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import HISTORY_MONTH_COUNT, compute_monthly_mean

# A bill is short if it is below this share of the metered energy, less the tolerance.
_UNDERBILLING_RATIO = 0.9
_TOLERANCE_KWH = 5
_MAX_PEER_MEDIAN_RATIO = 0.5  # above it, consumption is too ordinary to tell a loss from saving
_MIN_MISSED_BILL_COUNT = 2
MONTHS_PER_YEAR = 12

# Takes a subject's index and its formatted baseline and billed kWh a day. Says where the baseline is from.
BaselineDescriber = Callable[[int, str, str], Message]


@dataclass(frozen=True)
class LossEstimateBatch:
    """An estimate for each subject. `kwh` is NaN, or at most 0, where the estimator does not apply."""

    kwh: FloatArray
    onset: FloatArray
    describe_calculation: Callable[[int], Message]

    def mask_estimates(self, is_kept: BoolArray) -> LossEstimateBatch:
        """Return a copy whose `kwh` is NaN where `is_kept` is false."""
        return LossEstimateBatch(np.where(is_kept, self.kwh, np.nan), self.onset, self.describe_calculation)


def count_billed_days(facts: PointInTimeFacts, since: FloatArray) -> FloatArray:
    """Count the billed days from `since` on, by month and subject of `facts`. A NaN in `since` gives 0."""
    matrix = facts.get_cached(build_matrix_without_spikes, "kwh")
    month_indices = facts.monthly_resampler.month_indices
    month_ends = np.fmin(get_month_start(month_indices + 1), facts.get_table("bills").last_date + 1)
    return np.asarray(np.nan_to_num(np.minimum(matrix.covered_days, (month_ends - since).clip(0))))


def get_daily_consumption(facts: PointInTimeFacts) -> FloatArray:
    """Return the kWh a day without spikes, by month and subject of `facts`."""
    return facts.get_cached(build_matrix_without_spikes, "kwh").daily_kwh


def compute_day_weighted_mean(daily_kwh: FloatArray, days: FloatArray) -> FloatArray:
    """Return each subject's mean of the monthly `daily_kwh`, weighted by `days`."""
    return np.asarray(np.add.reduce(daily_kwh * days, where=days > 0) / days.sum(0))


def estimate_loss_from_baseline(
    facts: PointInTimeFacts,
    baseline_kwh: FloatArray,
    days: FloatArray,
    onset: FloatArray,
    describe_baseline: BaselineDescriber,
) -> LossEstimateBatch:
    """Estimate the daily `baseline_kwh` over the `days` of each month, less the energy billed for them."""
    billed_kwh, day_count = compute_day_weighted_mean(get_daily_consumption(facts), days), days.sum(0)
    first_month_start = get_month_start(facts.monthly_resampler.first_months + (days > 0).argmax(0))
    kwh = (baseline_kwh - billed_kwh) * day_count

    def describe_calculation(index: int) -> Message:
        return MessageSequence(
            describe_baseline(index, format_value(baseline_kwh[index]), format_value(billed_kwh[index])),
            PluralMessage(
                "loss.baseline-difference",
                "Over {count:,} billed day from {month}, the difference is {kwh:,.0f} kWh.",
                "Over {count:,} billed days from {month}, the difference is {kwh:,.0f} kWh.",
                count=round(day_count[index]),
                month=format_value(vectors.convert_to_date(first_month_start[index]), "month"),
                kwh=float(kwh[index]),
            ),
        )

    return LossEstimateBatch(kwh, onset, describe_calculation)


def estimate_loss_from_meter_readings(facts: PointInTimeFacts, since: FloatArray) -> LossEstimateBatch:
    """Sum, from `since` on, the unbilled metered energy and the index steps between two bills."""
    bills, selection = facts.partition.bills, facts.monthly_resampler.selection
    segments, previous_rows = selection.segments, bills.previous_rows[selection.rows]

    def get_column(name: str) -> FloatArray:
        return bills.get_numeric_column(name)[selection.rows]

    def get_previous_column(name: str) -> FloatArray:
        return vectors.get_array(
            vectors.take_values_or_missing(bills.get_numeric_column(name), previous_rows)
        )

    multiplier, billed_kwh = np.nan_to_num(get_column("multiplier"), nan=1), get_column("kwh")
    index_step = np.nan_to_num(
        (get_column("index_start") - get_previous_column("index_end"))
        * (get_column("meter_id") == get_previous_column("meter_id"))
    )
    skipped_kwh = index_step.clip(0) * (get_column("gap_days") <= 0) * multiplier
    # Where a bill starts below the last one's end, one of the two was misread, and neither is believed.
    is_misread = (index_step < 0) | np.isin(
        np.arange(len(bills.dates))[selection.rows], previous_rows[index_step < 0]
    )
    metered_kwh = np.fmax(
        np.where(is_misread, np.nan, get_column("index_advance") * multiplier), get_column("kwh_read")
    )
    metered_kwh = (
        np.where(billed_kwh < metered_kwh * _UNDERBILLING_RATIO - _TOLERANCE_KWH, metered_kwh, billed_kwh)
        + skipped_kwh
    )
    is_actual = (get_column("estimated") <= 0) & ~(
        (get_previous_column("estimated") > 0) & (get_previous_column("kwh") != 0)
    )
    is_underbilled = is_actual & (billed_kwh >= 0) & (metered_kwh > billed_kwh + _TOLERANCE_KWH)
    is_counted = is_underbilled & (get_column("period_end") >= segments.repeat_per_row(since))
    bill_count = segments.count_true_values(is_counted)
    metered_total, billed_total = (
        segments.reduce_values(np.add, np.where(is_counted, energy, 0))
        for energy in (metered_kwh, billed_kwh)
    )

    def describe_calculation(index: int) -> Message:
        return Message(
            "loss.meter-readings",
            "On {bill_count} of its bills the meter shows {metered_kwh:,.0f} kWh, and {billed_kwh:,.0f} were "
            "billed. The difference is {kwh:,.0f} kWh.",
            bill_count=int(bill_count[index]),
            metered_kwh=float(metered_total[index]),
            billed_kwh=float(billed_total[index]),
            kwh=float(metered_total[index] - billed_total[index]),
        )

    onset = segments.reduce_values(np.fmin, np.where(is_underbilled, get_column("period_start"), np.nan))
    return LossEstimateBatch(metered_total - billed_total, onset, describe_calculation)


def estimate_loss_from_history(facts: PointInTimeFacts, since: FloatArray) -> LossEstimateBatch:
    """Estimate the loss after a step drop, from `since` on, against the subject's own seasonal baseline."""
    drop = get_step_drop(facts)
    days = count_billed_days(facts, np.maximum(since, drop.date))

    def describe_baseline(index: int, baseline_text: str, billed_text: str) -> Message:
        return Message(
            "loss.history-baseline",
            "For these seasons, its own year before {month} gives {baseline} kWh a day, and "
            "{billed} were billed.",
            month=format_value(vectors.convert_to_date(drop.date[index]), "month"),
            baseline=baseline_text,
            billed=billed_text,
        )

    return estimate_loss_from_baseline(
        facts, compute_day_weighted_mean(drop.baseline, days), days, drop.date, describe_baseline
    )


def estimate_loss_from_missing_bills(facts: PointInTimeFacts, since: FloatArray) -> LossEstimateBatch:
    """Estimate the energy after the last bill and `since`, on a live contract that has missed two bills."""
    onset = facts.get_table("bills").last_date + 1
    usual_daily_kwh = compute_monthly_mean(get_daily_consumption(facts)[-MONTHS_PER_YEAR:])
    max_delay_months = _MIN_MISSED_BILL_COUNT * facts.get_numeric_fact("billing_cycle")
    is_overdue = facts.get_numeric_fact("months_behind_region") >= max_delay_months
    days = (facts.days - np.maximum(onset, since)).clip(0, HISTORY_MONTH_COUNT * DAYS_PER_MONTH)
    prepaid_kwh = facts.get_numeric_fact("prepaid_kwh")
    is_live = (facts.get_numeric_fact("contract_live") > 0) | (
        np.isfinite(prepaid_kwh) & np.isnan(facts.get_numeric_fact("contract_end"))
    )
    prepaid_kwh = np.broadcast_to(np.nan_to_num(prepaid_kwh), len(days))
    kwh = np.where(is_overdue & is_live, usual_daily_kwh * days - prepaid_kwh, np.nan)

    def describe_calculation(index: int) -> Message:
        last_bill = Message(
            "loss.last-bill", "There is no bill after {date}.", date=vectors.convert_to_date(onset[index] - 1)
        )
        if prepaid_kwh[index]:
            total = PluralMessage(
                "loss.missing-prepaid-bills",
                "At the {daily_kwh} kWh a day of its last billed year, {count:,} day comes "
                "to {kwh:,.0f} kWh, "
                "after the {prepaid_kwh:,.0f} of the last purchase.",
                "At the {daily_kwh} kWh a day of its last billed year, {count:,} days come "
                "to {kwh:,.0f} kWh, "
                "after the {prepaid_kwh:,.0f} of the last purchase.",
                count=round(days[index]),
                daily_kwh=format_value(usual_daily_kwh[index]),
                kwh=float(kwh[index]),
                prepaid_kwh=float(prepaid_kwh[index]),
            )
        else:
            total = PluralMessage(
                "loss.missing-bills",
                "At the {daily_kwh} kWh a day of its last billed year, {count:,} day comes "
                "to {kwh:,.0f} kWh.",
                "At the {daily_kwh} kWh a day of its last billed year, {count:,} days come "
                "to {kwh:,.0f} kWh.",
                count=round(days[index]),
                daily_kwh=format_value(usual_daily_kwh[index]),
                kwh=float(kwh[index]),
            )
        return MessageSequence(last_bill, total)

    return LossEstimateBatch(kwh, onset, describe_calculation)


def estimate_loss_from_peers(facts: PointInTimeFacts, since: FloatArray) -> LossEstimateBatch:
    """Estimate the loss in the last year, from `since` on, against the peer median. It has no onset."""
    year_start = get_month_start(get_month_index(facts.days) - MONTHS_PER_YEAR)
    days = count_billed_days(facts, np.maximum(since, year_start)) * np.isfinite(facts.peer_median_matrix)
    peer_median = compute_day_weighted_mean(facts.peer_median_matrix, days)
    is_low = (
        compute_day_weighted_mean(get_daily_consumption(facts), days) < peer_median * _MAX_PEER_MEDIAN_RATIO
    )

    def describe_baseline(_: int, baseline_text: str, billed_text: str) -> Message:
        return Message(
            "loss.peer-baseline",
            "Its own past gives no measure, so this is rough. "
            "Its peers' median is {baseline} kWh a day, and {billed} were billed.",
            baseline=baseline_text,
            billed=billed_text,
        )

    return estimate_loss_from_baseline(
        facts, peer_median, days, peer_median * np.nan, describe_baseline
    ).mask_estimates(is_low)
