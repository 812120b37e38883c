"""Detectors of the length and completeness of a customer's history, and of its totals."""

import numpy as np

from midas_es.common.arrays import Array, BoolArray, FloatArray
from midas_es.common.messages import Message
from midas_es.engine.evaluation import values as vectors
from midas_es.engine.evaluation.aggregates import compute_aggregate
from midas_es.engine.evaluation.dates import DAYS_PER_MONTH
from midas_es.engine.evaluation.protocols import RowSelection
from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.engine.symbols import DataType
from midas_es.miners.facts.fact_source import PointInTimeFacts
from midas_es.miners.facts.monthly_matrix import ANALYSIS_MONTH_COUNT
from midas_es.miners.facts.registry import detector


def _aggregate_bills(
    function: str, selection: RowSelection, values: Array, mask: BoolArray | None = None
) -> FloatArray:
    """Apply the aggregate `function` to `values` over each subject's bills in `selection` and `mask`."""
    condition = None if mask is None else vectors.encode_boolean(mask[selection.rows])
    aggregate = compute_aggregate(
        function, selection.segments, values[selection.rows], condition, lambda: values
    )
    return vectors.get_array(aggregate)


@detector(
    Message("detector.kwh-total", "All the energy in the customer's usable bills."),
    "kWh",
    has_read_variant=True,
    has_zone_variants=True,
)
def kwh_total(facts: PointInTimeFacts, energy: str) -> FloatArray:
    """Sum `energy`. Without a `kwh_read` column, read energy is the `kwh` of the actual readings."""
    bills, selection = facts.partition.bills, select_window_rows(facts.get_table("bills"))
    if energy == "kwh_read" and energy not in bills.frame:
        return _aggregate_bills("sum", selection, bills.get_numeric_column("kwh"), bills.is_actual_reading)
    return _aggregate_bills("sum", selection, bills.get_numeric_column(energy))


@detector(
    Message(
        "detector.valid-readings",
        "Bills of the last 24 months that were really read. Meters read together count once.",
    ),
    "readings",
)
def valid_readings(facts: PointInTimeFacts) -> FloatArray:
    """Count the distinct dates of the recent actual readings."""
    bills = facts.partition.bills
    is_valid = bills.is_actual_reading & np.isfinite(bills.get_numeric_column("kwh"))
    return _aggregate_bills("distinct", facts.recent_bills, bills.dates, is_valid)


@detector(Message("detector.billing-cycle", "The usual length of a bill in the last 24 months."), "months")
def billing_cycle(facts: PointInTimeFacts) -> FloatArray:
    """Return the median period of the recent bills."""
    bills = facts.partition.bills
    period_days = bills.dates - bills.get_numeric_column("period_start") + 1
    return _aggregate_bills("median", facts.recent_bills, period_days) / DAYS_PER_MONTH


@detector(
    Message("detector.months-of-history", "From the start of the first bill to the end of the last."),
    "months",
)
def months_of_history(facts: PointInTimeFacts) -> FloatArray:
    """Return the span of the visible bills, or 0 if there are none."""
    view = facts.get_table("bills")
    first_rows = np.where(view.stop > view.start, view.start, -1)
    period_starts = facts.partition.bills.get_numeric_column("period_start")
    first_days = vectors.get_array(vectors.take_values_or_missing(period_starts, first_rows))
    history_days = view.last_date + 1 - first_days
    months: FloatArray = history_days / DAYS_PER_MONTH
    return np.nan_to_num(months)


@detector(
    Message("detector.expected-readings", "Readings that were due in the history, up to 24 months of it."),
    "readings",
)
def expected_readings(facts: PointInTimeFacts) -> FloatArray:
    """Count the billing cycles of the recent history, less the skipped readings."""
    months = np.minimum(facts.get_numeric_fact("months_of_history"), ANALYSIS_MONTH_COUNT)
    cycle_counts = np.round(months / facts.get_numeric_fact("billing_cycle"))
    bills = facts.partition.bills
    is_skipped = bills.get_numeric_column("reading_skipped") > 0
    skipped_counts = _aggregate_bills("distinct", facts.recent_bills, bills.dates, is_skipped)
    due_counts: FloatArray = cycle_counts - skipped_counts
    return np.maximum(due_counts, 0)


@detector(
    Message("detector.months-since-last-bill", "How long before the day the last bill ended."), "months"
)
def months_since_last_bill(facts: PointInTimeFacts) -> FloatArray:
    """Return the months between the last visible bill and the as-of day."""
    elapsed_days: FloatArray = facts.days - facts.get_table("bills").last_date - 1
    return elapsed_days / DAYS_PER_MONTH


@detector(
    Message(
        "detector.months-behind-region",
        "How long before the region's latest bill the customer's last one ended.",
    ),
    "months",
)
def months_behind_region(facts: PointInTimeFacts) -> FloatArray:
    """Return the months from the subject's last bill to the region's last before the as-of day."""
    billing_days = facts.region_statistics.billing_days
    latest_indices = np.searchsorted(billing_days, facts.days) - 1
    latest_days = vectors.get_array(vectors.take_values_or_missing(billing_days, latest_indices))
    lag_days: FloatArray = latest_days - facts.get_table("bills").last_date
    return lag_days / DAYS_PER_MONTH


@detector(
    Message("detector.contract-live", "The contract has begun and not ended."),
    data_type=DataType.YES_NO,
    required_columns=("contract_end",),
)
def contract_live(facts: PointInTimeFacts) -> Array:
    """Compare the contract's dates with the as-of day. Without a `contract_end` column it is missing."""
    dataset = facts.partition.dataset
    if "contract_end" not in dataset.customers and "contract_end" not in dataset.bills:
        return vectors.get_array(vectors.create_missing_vector(DataType.YES_NO))
    is_live = np.isnan(facts.get_numeric_fact("contract_end"))
    if (contract_start := facts.partition.get_attribute("contract_start")) is not None:
        start_days = vectors.get_array(vectors.take_values(contract_start, facts.customer_indices))
        starts_later = start_days >= facts.days
        is_live = is_live & ~starts_later
    return vectors.encode_boolean(is_live)


@detector(
    Message("detector.reactive-ratio", "Reactive energy for each kWh, in the last 24 months."),
    required_columns=("kvarh",),
)
def reactive_ratio(facts: PointInTimeFacts) -> FloatArray:
    """Divide total `kvarh` by total `kwh`, over the recent bills that have both."""
    bills = facts.partition.bills
    kvarh, kwh = bills.get_numeric_column("kvarh"), bills.get_numeric_column("kwh")
    has_both = np.isfinite(kvarh + kwh)
    total_kvarh = _aggregate_bills("sum", facts.recent_bills, kvarh, has_both)
    total_kwh = _aggregate_bills("sum", facts.recent_bills, kwh, has_both)
    return np.asarray(total_kvarh / total_kwh)


@detector(
    Message(
        "detector.read-billed-gap", "Share of the energy read in the last 24 months that was not billed."
    ),
    "share",
    required_columns=("kwh_read",),
)
def read_billed_gap(facts: PointInTimeFacts) -> FloatArray:
    """Compare total `kwh` with total `kwh_read`, over the recent actual readings that close no pool."""
    bills = facts.partition.bills
    read_kwh, billed_kwh = bills.get_numeric_column("kwh_read"), bills.get_numeric_column("kwh")
    has_both = np.isfinite(read_kwh + billed_kwh)
    is_comparable = bills.is_actual_reading & ~bills.is_settling_bill & has_both
    billed_total = _aggregate_bills("sum", facts.recent_bills, billed_kwh, is_comparable)
    read_total = _aggregate_bills("sum", facts.recent_bills, read_kwh, is_comparable)
    billed_shares = billed_total / read_total
    return np.asarray(1 - billed_shares)
