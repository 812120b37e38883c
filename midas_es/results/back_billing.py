"""Back-billing methods: the energy that a suspect has not been billed, if a loss is confirmed."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray
from midas_es.common.dates import get_month_start
from midas_es.common.errors import UsageError
from midas_es.common.formatting import format_value
from midas_es.common.messages import Message, MessageSequence
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.dates import shift_days
from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.engine.inference.session import InferenceResult
from midas_es.miners.detectors.change_points import get_step_drop
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import compute_monthly_mean
from midas_es.results.curve_estimators import (
    estimate_loss_from_curve_step,
    estimate_losses_from_recorded_share,
)
from midas_es.results.loss_estimators import (
    MONTHS_PER_YEAR,
    LossEstimateBatch,
    count_billed_days,
    estimate_loss_from_baseline,
    estimate_loss_from_history,
    estimate_loss_from_meter_readings,
    estimate_loss_from_missing_bills,
    estimate_loss_from_peers,
)
from midas_es.schema.intervals import INTERVALS_TABLE
from midas_es.schema.tables import LOSS_RESULTS

# The conclusions that this module reads by name. `check` reports those that a knowledge base lacks.
REQUIRED_CONCLUSIONS = ("drop_explained", "low_use_explained")

_FAULT_LOSS_KINDS = ("meter_fault", "billing_error")  # kinds of loss that the customer did not cause
_MIN_ESTIMATE_KWH = 1
_MAX_ESTIMATE_RATIO = 2  # a less exact estimate is preferred if it is over this many times larger
_SPAIN_FLAT_RATE_HOURS = 6 * 365
_SPAIN_FAULT_MONTH_COUNT = 10
_BRAZIL_FAULT_MONTH_COUNT = 3
_BRAZIL_UNDATED_MONTH_COUNT = 6
_BRAZIL_HIGHEST_MONTH_COUNT = 3


@dataclass(frozen=True)
class LossEstimate:
    """One suspect's unbilled energy, and how it was calculated."""

    onset: datetime.date | None  # None when the records do not date the loss
    kwh: float
    calculation_text: Message


@dataclass(frozen=True)
class SuspectBatch:
    """The suspects of one partition. Each array has an item for each of them."""

    facts: PointInTimeFacts
    first_countable_day: FloatArray  # the day after the last visit with a result
    is_fault: BoolArray
    is_drop_explained: BoolArray
    is_low_use_explained: BoolArray

    def compute_lookback_start(self, month_count: int) -> FloatArray:
        """Return the first day of each suspect's last `month_count` billed months."""
        return shift_days(self.facts.get_table("bills").last_date + 1, -month_count, "months")


def _select_first_usable_estimate(
    estimates: Sequence[LossEstimateBatch], min_kwh: FloatArray | float = 0
) -> LossEstimateBatch:
    """Select, for each subject, the first of `estimates` that reaches `min_kwh`."""
    kwh, onsets = (
        np.array([estimate.kwh for estimate in estimates]),
        np.array([estimate.onset for estimate in estimates]),
    )
    is_usable = (kwh >= _MIN_ESTIMATE_KWH) & (kwh >= min_kwh)
    selected = is_usable.argmax(0)
    one_or_nan = np.where(is_usable.any(0), 1, np.nan)
    return LossEstimateBatch(
        selected.choose(kwh) * one_or_nan,
        selected.choose(onsets) * one_or_nan,
        lambda index: estimates[selected[index]].describe_calculation(index),
    )


def _estimate_from_own_records(
    suspects: SuspectBatch, since: FloatArray, drop_estimate: LossEstimateBatch | None = None
) -> LossEstimateBatch:
    """Select the most exact estimate from `since` on, unless a less exact one is much larger."""
    facts = suspects.facts
    estimates = [
        estimate_loss_from_meter_readings(facts, since),
        (drop_estimate or estimate_loss_from_history(facts, since)).mask_estimates(
            ~suspects.is_drop_explained
        ),
        estimate_loss_from_missing_bills(facts, since),
    ]
    bill_estimate = _select_first_usable_estimate(
        estimates, np.fmax.reduce([estimate.kwh for estimate in estimates]) / _MAX_ESTIMATE_RATIO
    )
    if not facts.has_table(INTERVALS_TABLE):
        return bill_estimate
    # The regression measures the loss, whereas the others infer it. Bills allow for the season best.
    step_estimate = estimate_loss_from_curve_step(facts, since).mask_estimates(~suspects.is_drop_explained)
    return _select_first_usable_estimate(
        [*estimate_losses_from_recorded_share(facts, since), bill_estimate, step_estimate]
    )


def _apply_history_method(suspects: SuspectBatch, since: FloatArray | None = None) -> LossEstimateBatch:
    since = suspects.first_countable_day if since is None else np.fmax(since, suspects.first_countable_day)
    peer_estimate = estimate_loss_from_peers(suspects.facts, since)
    is_explained = suspects.is_low_use_explained | suspects.is_drop_explained
    return _select_first_usable_estimate(
        [_estimate_from_own_records(suspects, since), peer_estimate.mask_estimates(~is_explained)]
    )


def _append_legal_citation(citation: Message, estimate: LossEstimateBatch) -> LossEstimateBatch:
    return LossEstimateBatch(
        estimate.kwh,
        estimate.onset,
        lambda index: MessageSequence(estimate.describe_calculation(index), citation),
    )


def _apply_spain_method(suspects: SuspectBatch) -> LossEstimateBatch:
    contracted_kw = vectors.get_array(
        vectors.broadcast_values(suspects.facts.get_fact("contracted_kw"), len(suspects.is_fault))
    )
    flat_rate_estimate = LossEstimateBatch(
        contracted_kw * _SPAIN_FLAT_RATE_HOURS,
        contracted_kw * np.nan,
        lambda index: Message(
            "back-billing.spain-flat-rate",
            "Its records give no objective measure. {power} kW for 6 hours a day for a year "
            "is {kwh:,.0f} kWh (RD 1955/2000, art. 87).",
            power=format_value(contracted_kw[index]),
            kwh=float(contracted_kw[index] * _SPAIN_FLAT_RATE_HOURS),
        ),
    )
    fault_estimate = _apply_history_method(
        suspects, suspects.compute_lookback_start(_SPAIN_FAULT_MONTH_COUNT)
    ).mask_estimates(suspects.is_fault)
    return _select_first_usable_estimate(
        [
            _append_legal_citation(
                Message(
                    "back-billing.spain-fault-limit",
                    "A fault counts for ten months at most (RD 88/2026, art. 44.4.a).",
                ),
                fault_estimate,
            ),
            _select_first_usable_estimate(
                [_estimate_from_own_records(suspects, suspects.first_countable_day), flat_rate_estimate]
            ).mask_estimates(~suspects.is_fault),
        ]
    )


def _estimate_from_three_highest_months(
    suspects: SuspectBatch, start: FloatArray, onset: FloatArray
) -> LossEstimateBatch:
    """Use the three highest regularly metered of the 12 months before `start` as the baseline since then."""
    facts = suspects.facts
    bills, rows = facts.partition.bills, facts.monthly_resampler.selection.rows
    month_ends = get_month_start(facts.monthly_resampler.month_indices + 1)
    is_in_prior_year = (month_ends <= start) & (month_ends > shift_days(start, -MONTHS_PER_YEAR, "months"))

    def select_highest(is_excluded: BoolArray) -> FloatArray:
        daily_kwh = np.where(
            is_in_prior_year, facts.build_filtered_matrix("kwh", is_excluded).daily_kwh, np.nan
        )
        return np.asarray(-np.sort(-daily_kwh, 0)[:_BRAZIL_HIGHEST_MONTH_COUNT])

    is_irregular = ~bills.is_actual_reading[rows] | facts.outliers.is_outlier
    highest = select_highest(is_irregular | bills.is_settling_bill[rows])
    # Where every reading follows an estimate, its average since the reading before is all that was metered.
    highest = np.where(np.isfinite(highest).all(0), highest, select_highest(is_irregular))
    days = count_billed_days(facts, np.maximum(start, suspects.first_countable_day))

    def describe_baseline(_: int, baseline_text: str, billed_text: str) -> Message:
        return Message(
            "back-billing.brazil-baseline",
            "By REN 1000/2021, art. 595 and 596, its three highest metered months in the year before give "
            "{baseline} kWh a day, and {billed} were billed.",
            baseline=baseline_text,
            billed=billed_text,
        )

    return estimate_loss_from_baseline(facts, compute_monthly_mean(highest), days, onset, describe_baseline)


def _apply_brazil_method(suspects: SuspectBatch) -> LossEstimateBatch:
    drop_day = get_step_drop(suspects.facts).date
    dated_estimate = _estimate_from_own_records(
        suspects,
        suspects.first_countable_day,
        _estimate_from_three_highest_months(suspects, drop_day, drop_day),
    )
    undated_start = suspects.compute_lookback_start(_BRAZIL_UNDATED_MONTH_COUNT)
    undated_estimate = _estimate_from_three_highest_months(suspects, undated_start, drop_day * np.nan)
    if suspects.facts.has_table(INTERVALS_TABLE):
        # The regression may measure a loss that nothing dates.
        since = np.fmax(undated_start, suspects.first_countable_day)
        undated_estimate = _select_first_usable_estimate(
            [*estimate_losses_from_recorded_share(suspects.facts, since), undated_estimate]
        )
        dated_estimate = dated_estimate.mask_estimates(np.isfinite(dated_estimate.onset))
    fault_estimate = _apply_history_method(
        suspects, suspects.compute_lookback_start(_BRAZIL_FAULT_MONTH_COUNT)
    ).mask_estimates(suspects.is_fault)
    return _select_first_usable_estimate(
        [
            _append_legal_citation(
                Message(
                    "back-billing.brazil-fault-limit",
                    "A fault counts for 3 months at most (REN 1000/2021, art. 256).",
                ),
                fault_estimate,
            ),
            dated_estimate.mask_estimates(~suspects.is_fault),
            _append_legal_citation(
                Message("back-billing.brazil-undated-limit", "With no known onset, 6 months count."),
                undated_estimate,
            ).mask_estimates(~suspects.is_fault & ~suspects.is_drop_explained),
        ]
    )


_BACK_BILLING_METHODS: dict[str, Callable[[SuspectBatch], LossEstimateBatch]] = {
    "history": _apply_history_method,
    "spain": _apply_spain_method,
    "brazil": _apply_brazil_method,
}


def validate_back_billing_method(method: str) -> None:
    """Raise `UsageError` if `method` is not a back-billing method."""
    if method not in _BACK_BILLING_METHODS:
        raise UsageError(
            Message(
                "back-billing.unknown-method",
                "There is no --back-billing method `{method}`. Choose among {methods}.",
                method=method,
                methods=list(_BACK_BILLING_METHODS),
            )
        )


def _find_first_countable_days(facts: PointInTimeFacts) -> FloatArray:
    inspections = facts.get_table("inspections")
    selection = select_window_rows(inspections)
    results = facts.partition.get_table("inspections").frame["result"].iloc[selection.rows]
    days = np.where(results.isin([*LOSS_RESULTS, "clean"]), inspections.dates[selection.rows] + 1, -np.inf)
    return selection.segments.reduce_values(np.maximum, days, -np.inf)


class BackBillingEstimates:
    """The `kwh` and `onset` of each subject. They are computed for suspects only, and otherwise NaN."""

    def __init__(
        self,
        inference: InferenceResult,
        facts: PointInTimeFacts,
        loss_kinds: pd.Categorical[str],
        method: str,
    ) -> None:
        validate_back_billing_method(method)
        self._suspect_indices = suspect_indices = np.flatnonzero(inference.verdict == SUSPECT_INDEX)
        self.kwh, self.onset = np.full((2, len(facts.days)), np.nan)
        if not len(suspect_indices):
            return

        def evaluate_conclusion(name: str) -> BoolArray:
            rules = inference.session.evaluator.rule_set.knowledge_base.rules_by_conclusion.get(name, ())
            return np.asarray(
                sum((inference.fired_by_rule[rule][suspect_indices] for rule in rules), suspect_indices * 0)
                > 0
            )

        customer_indices, days = facts.customer_indices[suspect_indices], facts.days[suspect_indices]
        suspect_facts = PointInTimeFacts(
            facts.partition, customer_indices, days, facts.symbol_table, facts.region_statistics
        )
        is_fault = np.asarray(loss_kinds.isin(_FAULT_LOSS_KINDS))[suspect_indices]
        is_drop_explained, is_low_use_explained = map(evaluate_conclusion, REQUIRED_CONCLUSIONS)
        suspects = SuspectBatch(
            suspect_facts,
            _find_first_countable_days(suspect_facts),
            is_fault,
            is_drop_explained,
            is_low_use_explained,
        )
        with np.errstate(all="ignore"):
            self._estimates = _BACK_BILLING_METHODS[method](suspects)
        self._first_countable_day = suspects.first_countable_day
        self.kwh[suspect_indices], self.onset[suspect_indices] = (
            self._estimates.kwh.round(),
            self._estimates.onset,
        )

    def get_estimate(self, index: int) -> LossEstimate | None:
        """Return the estimate for the subject at `index`, or None if there is none."""
        if np.isnan(self.kwh[index]):
            return None
        suspect_index, onset = int(self._suspect_indices.searchsorted(index)), self.onset[index]
        calculation_text = self._estimates.describe_calculation(suspect_index)
        if onset < self._first_countable_day[suspect_index]:
            visit_date = vectors.convert_to_date(self._first_countable_day[suspect_index] - 1)
            cutoff = Message(
                "back-billing.last-visit", "Nothing before the visit of {date} is counted.", date=visit_date
            )
            calculation_text = MessageSequence(calculation_text, cutoff)
        return LossEstimate(
            None if np.isnan(onset) else vectors.convert_to_date(onset),
            float(self.kwh[index]),
            calculation_text,
        )
