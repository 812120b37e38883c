"""Estimators of unbilled energy that need a load curve. Each counts from a given day."""

from collections.abc import Callable

import numpy as np

from midas_es.common.arrays import FloatArray
from midas_es.common.dates import MONTHS_PER_YEAR, get_month_index, get_month_start
from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.engine.evaluation import values as vectors
from midas_es.miners.detectors.curve_steps import compute_seasonal_baseline, find_curve_steps
from midas_es.miners.detectors.meter_accuracy import get_first_fitted_days
from midas_es.miners.facts.curve_history import CurveHistory
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.results.loss_estimators import (
    BaselineDescriber,
    LossEstimateBatch,
    compute_day_weighted_mean,
    count_billed_days,
    estimate_loss_from_baseline,
    get_daily_consumption,
)

_MIN_CURVE_STEP = 0.3
_MAX_RECORDED_SHARE_LIMIT = 0.9


def _estimate_from_measured_days(
    facts: PointInTimeFacts,
    start_days: FloatArray,
    onset: FloatArray,
    compute_baseline: Callable[[FloatArray], FloatArray],
    describe_baseline: BaselineDescriber,
) -> LossEstimateBatch:
    """Sum the shortfall from `start_days` on. `compute_baseline` takes the recorded kWh a day."""
    history = facts.get_cached(CurveHistory)
    rows, segments = history.select_days((start_days, history.end_days))
    recorded_kwh = segments.compute_mean(history.curves.kwh[rows])
    baseline_kwh = compute_baseline(recorded_kwh)
    kwh = (baseline_kwh - recorded_kwh) * segments.counts

    def describe_calculation(index: int) -> Message:
        return MessageSequence(
            describe_baseline(index, format_value(baseline_kwh[index]), format_value(recorded_kwh[index])),
            PluralMessage(
                "loss.measured-difference",
                "Over {count:,} measured day from {date}, the difference is {kwh:,.0f} kWh.",
                "Over {count:,} measured days from {date}, the difference is {kwh:,.0f} kWh.",
                count=segments.counts[index],
                date=vectors.convert_to_date(start_days[index]),
                kwh=float(kwh[index]),
            ),
        )

    return LossEstimateBatch(kwh, onset, describe_calculation)


def estimate_losses_from_recorded_share(
    facts: PointInTimeFacts, since: FloatArray
) -> list[LossEstimateBatch]:
    """Scale the energy of `facts` by the transformer regression, from `since` on.

    The first estimate is for a share that began on a step or within the fitted days. The second is for
    the others, and covers the last year's bills.
    """
    shares = np.broadcast_to(facts.get_numeric_fact("recorded_share"), len(since))
    is_significant = facts.get_numeric_fact("recorded_share_limit") <= _MAX_RECORDED_SHARE_LIMIT
    has_step = facts.get_numeric_fact("curve_step") >= (1 - shares) / 2
    onset = np.where(has_step, facts.get_numeric_fact("curve_step_date"), np.nan)
    start_days = np.maximum(since, np.where(has_step, onset, get_first_fitted_days(facts)))

    def describe_baseline(index: int, baseline_text: str, billed_text: str) -> Message:
        return Message(
            "loss.recorded-share-baseline",
            "By the transformer's recent curve, the meter records {share:.0%} of the load. At that share "
            "it used {baseline} kWh a day, and {billed} were billed.",
            share=float(shares[index]),
            baseline=baseline_text,
            billed=billed_text,
        )

    year_start = get_month_start(get_month_index(facts.days) - MONTHS_PER_YEAR)
    days = count_billed_days(facts, np.maximum(since, year_start))
    baseline_kwh = compute_day_weighted_mean(get_daily_consumption(facts), days) / shares
    dated = _estimate_from_measured_days(
        facts, start_days, onset, lambda kwh: kwh / shares, describe_baseline
    )
    undated = estimate_loss_from_baseline(facts, baseline_kwh, days, onset, describe_baseline)
    return [
        dated.mask_estimates(is_significant),
        undated.mask_estimates(is_significant & np.isnan(start_days)),
    ]


def estimate_loss_from_curve_step(facts: PointInTimeFacts, since: FloatArray) -> LossEstimateBatch:
    """Estimate the loss of `facts` after a step in the daily readings, from `since` on."""
    step = facts.get_cached(find_curve_steps)
    _, same_season_kwh = facts.get_cached(compute_seasonal_baseline)
    baseline_kwh = np.where(np.isnan(same_season_kwh), step.kwh_before, same_season_kwh)

    def describe_baseline(index: int, baseline_text: str, billed_text: str) -> Message:
        return Message(
            "loss.curve-step-baseline",
            "Its daily readings before {date} give {baseline} kWh a day, and {billed} were billed.",
            date=vectors.convert_to_date(step.day[index]),
            baseline=baseline_text,
            billed=billed_text,
        )

    estimate = _estimate_from_measured_days(
        facts, np.maximum(since, step.day), step.day, lambda _: baseline_kwh, describe_baseline
    )
    return estimate.mask_estimates(facts.get_numeric_fact("curve_step") >= _MIN_CURVE_STEP)
