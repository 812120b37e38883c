"""The data that an inspector is shown about one customer."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from midas_es.common.arrays import Array, Scalar
from midas_es.common.dates import get_month_index, get_month_start
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.engine.explanation.trace import Trace, build_traces
from midas_es.engine.inference.session import InferenceResult
from midas_es.miners.detectors.change_points import get_step_drop
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import HISTORY_MONTH_COUNT
from midas_es.miners.notes.classifier import HighlightSpan
from midas_es.results.back_billing import BackBillingEstimates, LossEstimate
from midas_es.results.bill_records import BillRecord, build_bill_records
from midas_es.results.displayed_columns import format_cell, read_contact_columns
from midas_es.results.event_records import EventRecord, build_event_records
from midas_es.results.hourly_curve import HourlyCurve, build_hourly_curves
from midas_es.results.models import DisplayOptions, EnergyPrice
from midas_es.results.table import classify_loss_kinds

DISPLAYED_ATTRIBUTES = (
    "activity",
    "tariff",
    "zone",
    "contracted_kw",
    "meter_id",
    "transformer_id",
    "latitude",
    "longitude",
)


@dataclass(frozen=True)
class VisitRecord:
    """An inspection, a note, or both."""

    date: datetime.date
    result: str
    note: str
    highlight_spans: tuple[HighlightSpan, ...]
    recovered_kwh: float | None = None
    reading_found: float | None = None


@dataclass(frozen=True)
class PastVerdict:
    """A customer's outcome in an earlier run. The history keeps only the suspects' scores."""

    date: datetime.date
    suspect_score: float | None  # None if the customer was no suspect


@dataclass(frozen=True)
class MonthlyConsumption:
    """One month of a customer's consumption chart."""

    start: datetime.date
    daily_kwh: float | None  # None when no bill covers it
    peer_quartiles: tuple[float, float, float] | None  # lower quartile, median, upper quartile
    is_estimated: bool
    has_new_meter: bool
    expected_kwh: float | None = None  # the daily baseline, from the onset of a drop on
    is_spike: bool = False  # a single bill far above the adjacent ones, which the facts exclude
    is_averaged: bool = False  # `daily_kwh` is the mean between two readings, and differs from the bills


@dataclass(frozen=True)
class CustomerDetail:
    """A customer's attributes, fired rules, consumption, bills, visits and loss estimate."""

    customer_id: str
    as_of_date: datetime.date
    attributes: Mapping[str, Scalar]  # those of DISPLAYED_ATTRIBUTES that have a value
    trace: Trace
    loss_kind: str  # empty unless a suspect
    onset: datetime.date | None  # of `loss_estimate`, or else of a step drop
    months: tuple[MonthlyConsumption, ...]  # up to 36, from the first that a bill covers to the last
    visits: tuple[VisitRecord, ...]  # oldest first
    loss_estimate: LossEstimate | None = None  # None unless a suspect whose records give a measure
    bills: tuple[BillRecord, ...] = ()  # oldest first
    contact_fields: Mapping[str, str] = field(default_factory=dict)  # the `show_columns`, then the address
    price: EnergyPrice | None = None
    past_verdicts: tuple[PastVerdict, ...] = ()  # oldest first
    events: tuple[EventRecord, ...] = ()  # oldest first
    curve: HourlyCurve | None = None

    @property
    def peak_kwh(self) -> float:
        """The highest daily consumption or baseline, without spikes, which would flatten a chart."""
        daily_values = (month.daily_kwh for month in self.months if not month.is_spike)
        return max(filter(None, [*daily_values, *(month.expected_kwh for month in self.months)]), default=0)


def _build_monthly_consumption(facts: PointInTimeFacts) -> list[tuple[MonthlyConsumption, ...]]:
    resampler, bills = facts.monthly_resampler, facts.get_table("bills")
    selection, bill_table = resampler.selection, facts.partition.bills

    def get_column(name: str) -> Array:
        return vectors.get_array(
            vectors.broadcast_values(bills.get_column(name, selection), selection.segments.row_count)
        )

    def resample_column(name: str) -> Array:
        return resampler.build_matrix(get_column(name).astype(float), per_meter=False).daily_kwh

    matrix = facts.get_monthly_matrix("kwh")
    assert matrix
    peer_quartiles = np.stack(
        [resample_column(name) for name in ("peer_low", "peer_daily_kwh", "peer_high")], -1
    )
    is_estimated, has_new_meter = resample_column("estimated") > 0, np.zeros(matrix.daily_kwh.shape, bool)
    if isinstance(meter_ids := bill_table.get_column("meter_id"), vectors.StringVector):
        previous_meter_codes = vectors.get_array(
            vectors.take_values_or_missing(meter_ids, bill_table.previous_rows[selection.rows])
        )
        is_meter_changed = (
            (previous_meter_codes >= 0)
            & (get_column("meter_id") >= 0)
            & (previous_meter_codes != get_column("meter_id"))
        )
        subject_indices = selection.segments.get_segment_ids()[is_meter_changed]
        has_new_meter[
            np.maximum(
                get_month_index(get_column("period_start")[is_meter_changed])
                - resampler.first_months[subject_indices],
                0,
            ),
            subject_indices,
        ] = True
    baseline = get_step_drop(facts).baseline
    is_spike = resampler.build_matrix(facts.outliers.is_spike.astype(float), per_meter=False).daily_kwh > 0
    rate = bill_table.get_meter_rate("kwh")
    assert rate
    billed_daily_kwh = get_column("kwh") / get_column("days")
    differs_from_bill = ~np.isclose(bills.get_daily_rates(rate, selection), billed_daily_kwh)
    is_averaged = resampler.build_matrix(differs_from_bill.astype(float), per_meter=False).daily_kwh > 0
    month_starts = get_month_start(resampler.month_indices)
    is_covered, has_quartiles = np.isfinite(matrix.daily_kwh), np.isfinite(peer_quartiles).all(-1)
    return [
        tuple(
            MonthlyConsumption(
                vectors.convert_to_date(month_starts[month, index]),
                float(matrix.daily_kwh[month, index]) if is_covered[month, index] else None,
                tuple(peer_quartiles[month, index].tolist()) if has_quartiles[month, index] else None,
                bool(is_estimated[month, index]),
                bool(has_new_meter[month, index]),
                None if np.isnan(baseline[month, index]) else float(baseline[month, index]),
                bool(is_spike[month, index]),
                bool(is_averaged[month, index] and is_covered[month, index]),
            )
            for month in range(
                is_covered[:, index].argmax() if is_covered[:, index].any() else HISTORY_MONTH_COUNT,
                HISTORY_MONTH_COUNT,
            )
        )
        for index in range(len(facts.days))
    ]


def _build_visit_records(facts: PointInTimeFacts) -> list[tuple[VisitRecord, ...]]:
    visits_by_subject: list[set[VisitRecord]] = [set() for _ in facts.days]
    for name in "inspections", "notes":
        table = facts.get_table(name)
        selection = select_window_rows(table)
        frame = facts.partition.get_table(name).frame.iloc[selection.rows]
        texts = frame.reindex(columns=["result", "note"]).astype("str").fillna("").to_numpy()
        figures = frame.reindex(columns=["recovered_kwh", "reading_found"]).astype(object).to_numpy().tolist()
        for index, day, (result, note), visit_figures in zip(
            selection.segments.get_segment_ids(), table.dates[selection.rows], texts, figures, strict=True
        ):
            visits_by_subject[index].add(
                VisitRecord(
                    vectors.convert_to_date(day),
                    result,
                    note,
                    tuple(facts.partition.note_classifier.find_highlights(note)),
                    *(value if isinstance(value, float) and value >= 0 else None for value in visit_figures),
                )
            )
    return [
        tuple(
            sorted(visits, key=lambda visit: (visit.date, visit.result, visit.note, visit.recovered_kwh or 0))
        )
        for visits in visits_by_subject
    ]


def build_details_from_inference(
    inference: InferenceResult, facts: PointInTimeFacts, back_billing_method: str, display: DisplayOptions
) -> list[CustomerDetail]:
    """Build the detail of each subject of `inference` and `facts`, estimating by `back_billing_method`.

    `display` gives the input columns to show, and the price.
    """

    def get_fact_value(name: str, index: int) -> Scalar:
        return vectors.get_scalar(facts.get_fact(name), facts.symbol_table.facts[name].data_type, index)

    customer_ids = facts.customer_ids
    loss_kinds = classify_loss_kinds(inference)
    estimates = BackBillingEstimates(inference, facts, loss_kinds, back_billing_method)
    onsets = np.where(np.isnan(estimates.onset), facts.get_numeric_fact("drop_date"), estimates.onset)
    events, curves = build_event_records(facts), build_hourly_curves(facts)
    rows = zip(
        customer_ids,
        build_traces(inference),
        loss_kinds,
        _build_monthly_consumption(facts),
        _build_visit_records(facts),
        build_bill_records(facts),
        read_contact_columns(facts, display.show_columns).to_dict("index").values(),
        strict=True,
    )
    return [
        CustomerDetail(
            customer_id,
            vectors.convert_to_date(facts.days[index]),
            {
                name: value
                for name in DISPLAYED_ATTRIBUTES
                if (value := get_fact_value(name, index)) is not None
            },
            trace,
            loss_kind if isinstance(loss_kind, str) else "",
            None if np.isnan(onsets[index]) else vectors.convert_to_date(onsets[index]),
            months,
            visits,
            estimates.get_estimate(index),
            bills,
            {str(name): format_cell(value) for name, value in contact.items() if pd.notna(value)},
            display.price,
            events=events[index],
            curve=curves[index],
        )
        for index, (customer_id, trace, loss_kind, months, visits, bills, contact) in enumerate(rows)
    ]
