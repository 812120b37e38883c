"""Builds the simulated export: one row per bill, with the customer's columns and any visit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from midas_es.common.arrays import BoolArray, FloatArray, IntArray
from midas_es.simulation.arrow_arrays import (
    build_date_array,
    build_dictionary_array,
    build_int_array,
    format_ids,
)
from midas_es.simulation.billing import SimulatedBills
from midas_es.simulation.inspection_notes import LANGUAGES, generate_results_and_notes
from midas_es.simulation.load_profiles import LARGE_SUPPLY_THRESHOLD_KW, LOAD_PROFILES
from midas_es.simulation.network import DistributionNetwork, format_transformer_ids
from midas_es.simulation.supplies import NEVER_MONTH, Supplies

ArrowColumns = dict[str, pa.Array]

_CANCELLED_ROW, _VALID_ROW, _GAS_ROW, _NO_BILL_ROW = range(4)  # row types
_READING_ERROR = 1000  # one wrong digit in the index of a cancelled bill
_THREE_PHASE_THRESHOLD_KW = 10
_TAN_PHI_RANGE = (0.25, 0.55)  # kvarh per kWh
_TAN_PHI_NOISE_RANGE = (0.94, 1.06)  # each noise range bounds a uniform factor
_CUSTOMER_NOISE_RANGE = (0.92, 1.08)
_BILL_NOISE_RANGE = (0.95, 1.05)
_DEMAND_SCALE = 1.2
_MIN_PEAK_TO_MEAN_RATIO = 1.15
_CONTRACT_AGE_RANGE_DAYS = (30, 9000)  # at the start of the timeline


def build_bills_table(
    supplies: Supplies,
    bills: SimulatedBills,
    network: DistributionNetwork,
    customer_numbers: IntArray,
    customer_ids: pa.Array,
) -> pa.Table:
    """Build the export of `bills`, with the customer columns and visits of `supplies` and `network`.

    `customer_numbers` and `customer_ids` have one item per customer; meter ids derive from the numbers.
    """
    bill_index, row_type = _expand_bill_rows(supplies, bills)
    customer_index, month = bills.customer_index[bill_index], bills.closing_month[bill_index]
    available_rows = np.flatnonzero((row_type == _VALID_ROW) | (row_type == _NO_BILL_ROW))
    return pa.table(
        {
            "customer_id": build_dictionary_array(customer_ids, customer_index),
            **_build_bill_columns(supplies, bills, bill_index, row_type, customer_numbers),
            **_build_customer_columns(supplies, network, customer_index, month),
            **_build_visit_columns(supplies, network, customer_index, month, available_rows),
        }
    )


def _expand_bill_rows(supplies: Supplies, bills: SimulatedBills) -> tuple[IntArray, IntArray]:
    """Return each row's index in `bills` and its row type. A customer without bills still gets one row."""
    is_never_billed = np.bincount(bills.customer_index, bills.is_exported)[bills.customer_index] == 0
    row_type_masks = [
        bills.is_exported & bills.is_reissued,
        bills.is_exported,
        bills.is_exported & supplies.has_gas.take(bills.customer_index),
        is_never_billed & (np.diff(bills.customer_index, append=len(supplies)) > 0),
    ]
    cell_index = np.flatnonzero(np.column_stack(row_type_masks))
    return cell_index >> 2, cell_index & 3  # divmod by the four row types


def _build_bill_columns(
    supplies: Supplies,
    bills: SimulatedBills,
    bill_index: IntArray,
    row_type: IntArray,
    customer_numbers: IntArray,
) -> ArrowColumns:
    """Build the period, energy and meter columns for the rows of `bill_index` and `row_type`."""
    customer_index, is_gas = bills.customer_index[bill_index], row_type == _GAS_ROW
    has_bill, is_electricity = row_type != _NO_BILL_ROW, row_type <= _VALID_ROW
    is_estimated = bills.is_estimated[bill_index] & is_electricity
    reading_error = (row_type == _CANCELLED_ROW) * _READING_ERROR
    multiplier = bills.multiplier[bill_index]
    kwh = np.where(
        is_gas, np.rint(bills.gas_kwh[bill_index]), bills.kwh[bill_index] + reading_error * multiplier
    )
    # The prefixes denote the original meter, its replacement and the gas meter.
    meter_ids = [format_ids(prefix, customer_numbers, 6) for prefix in "MNG"]
    meter_id_index = np.where(is_gas, 2, bills.is_on_new_meter[bill_index]) * len(supplies) + customer_index
    large_supply_rows = np.flatnonzero(
        (supplies.initial_contracted_kw > LARGE_SUPPLY_THRESHOLD_KW).take(customer_index)
        & (row_type == _VALID_ROW)
    )
    return {
        "period_start": build_date_array(bills.start_day[bill_index], has_bill),
        "period_end": build_date_array(bills.end_day[bill_index], has_bill),
        "kwh": build_int_array(kwh, has_bill),
        "kwh_read": build_int_array(
            bills.kwh_read[bill_index] + reading_error * multiplier, is_electricity & ~is_estimated
        ),
        **_expand_sparse_columns(
            _build_large_supply_columns(supplies, bills, bill_index[large_supply_rows]),
            large_supply_rows,
            len(bill_index),
        ),
        "estimated": pa.array(is_estimated),
        "index_start": build_int_array(bills.index_start[bill_index], is_electricity),
        "index_end": build_int_array(bills.index_end[bill_index] + reading_error, is_electricity),
        "multiplier": build_int_array(multiplier, is_electricity),
        "meter_id": build_dictionary_array(pa.concat_arrays(meter_ids), meter_id_index, has_bill),
        "service": build_dictionary_array(["electricity", "gas"], is_gas),
        "bill_status": build_dictionary_array(["valid", "cancelled"], row_type == _CANCELLED_ROW, has_bill),
    }


def _build_large_supply_columns(
    supplies: Supplies, bills: SimulatedBills, bill_index: IntArray
) -> ArrowColumns:
    """Build the time-of-use, reactive energy and demand columns for the bills at `bill_index`."""
    customer_index = bills.customer_index[bill_index]
    kwh, consumed_kwh = bills.kwh[bill_index], bills.consumed_kwh[bill_index]
    hours = 24 * (bills.end_day[bill_index] - bills.start_day[bill_index] + 1)
    profile_fractions = [(profile.off_peak_fraction, profile.peak_fraction) for profile in LOAD_PROFILES]
    period_fractions = np.array(profile_fractions)[supplies.activity_index[:, 0]]
    period_fractions *= supplies.rng.uniform(*_CUSTOMER_NOISE_RANGE, period_fractions.shape)
    bill_noise = supplies.rng.uniform(*_BILL_NOISE_RANGE, (len(bill_index), 2))
    off_peak_fraction, peak_fraction = (period_fractions[customer_index] * bill_noise).T

    def get_registered_kwh(is_fully_metered: BoolArray) -> FloatArray:
        return np.where(is_fully_metered.take(customer_index), consumed_kwh, bills.metered_kwh[bill_index])

    off_peak_base_kwh = np.where(supplies.is_off_peak_fully_metered.take(customer_index), consumed_kwh, kwh)
    off_peak_kwh = np.rint(np.minimum(off_peak_base_kwh * off_peak_fraction, kwh))
    peak_kwh = np.rint((kwh - off_peak_kwh) * peak_fraction / (1 - off_peak_fraction))
    tan_phi = supplies.draw_uniform(*_TAN_PHI_RANGE).take(customer_index)
    tan_phi *= supplies.rng.uniform(*_TAN_PHI_NOISE_RANGE, len(bill_index))
    # Maximum demand varies less than energy: it is proportional to the square root of the mean load.
    mean_kw = consumed_kwh / hours
    contracted_kw = supplies.initial_contracted_kw.take(customer_index)
    max_kw = np.maximum(_DEMAND_SCALE * np.sqrt(mean_kw * contracted_kw), _MIN_PEAK_TO_MEAN_RATIO * mean_kw)
    max_kw *= (
        supplies.rng.uniform(*_BILL_NOISE_RANGE, len(bill_index))
        * get_registered_kwh(supplies.is_demand_fully_metered)
        / np.maximum(consumed_kwh, 1)
    )
    return {
        "kwh_cheap": build_int_array(off_peak_kwh),
        "kwh_normal": build_int_array(kwh - off_peak_kwh - peak_kwh),
        "kwh_peak": build_int_array(peak_kwh),
        "kvarh": build_int_array(
            np.rint(get_registered_kwh(supplies.is_kvarh_fully_metered) * tan_phi),
            ~bills.is_estimated[bill_index],
        ),
        "max_kw": pa.array(max_kw.round(1), mask=bills.is_estimated[bill_index]),
    }


def _build_customer_columns(
    supplies: Supplies, network: DistributionNetwork, customer_index: IntArray, month: IntArray
) -> ArrowColumns:
    """Build the contract and location columns for the rows of `customer_index` and `month`."""

    def get_event_day(event_month: IntArray, default_day: IntArray) -> IntArray:
        return np.where(
            event_month < NEVER_MONTH, supplies.timeline.first_day.take(event_month, mode="clip"), default_day
        )

    timeline_start_day = supplies.timeline.first_day[:1]
    contract_start_day = get_event_day(
        supplies.contract_start_month,
        timeline_start_day - supplies.rng.integers(*_CONTRACT_AGE_RANGE_DAYS, (len(supplies), 1)),
    )
    transformer_indices, transformer_codes = np.unique(network.transformer_index, return_inverse=True)
    zone_indices, zone_codes = np.unique(network.zone_index, return_inverse=True)
    tariff_codes = np.select(
        [supplies.initial_contracted_kw > LARGE_SUPPLY_THRESHOLD_KW, supplies.activity_index > 0], [2, 1], 0
    )
    is_after_kw_change = month >= supplies.kw_change_month.take(customer_index)
    return {
        "contracted_kw": pa.array(
            np.where(
                is_after_kw_change,
                supplies.contracted_kw.take(customer_index),
                supplies.initial_contracted_kw.take(customer_index),
            )
        ),
        "tariff": build_dictionary_array(
            ["domestic", "business", "three_zone"], tariff_codes.take(customer_index)
        ),
        "activity": build_dictionary_array(
            [profile.name for profile in LOAD_PROFILES], supplies.activity_index.take(customer_index)
        ),
        "zone": build_dictionary_array(format_ids("Z", zone_indices + 1, 2), zone_codes[customer_index]),
        "phases": build_int_array(
            np.where(supplies.initial_contracted_kw > _THREE_PHASE_THRESHOLD_KW, 3, 1).take(customer_index)
        ),
        "solar": pa.array(supplies.has_solar.take(customer_index)),
        "contract_start": build_date_array(contract_start_day.take(customer_index)),
        "contract_end": build_date_array(
            (get_event_day(supplies.contract_end_month, contract_start_day) - 1).take(customer_index),
            (supplies.contract_end_month < NEVER_MONTH).take(customer_index),
        ),
        "holder_since": build_date_array(
            get_event_day(supplies.holder_change_month, contract_start_day).take(customer_index)
        ),
        "transformer_id": build_dictionary_array(
            format_transformer_ids(transformer_indices), transformer_codes[customer_index]
        ),
        "latitude": pa.array(network.coordinates[customer_index, 0]),
        "longitude": pa.array(network.coordinates[customer_index, 1]),
    }


def _build_visit_columns(
    supplies: Supplies,
    network: DistributionNetwork,
    customer_index: IntArray,
    month: IntArray,
    available_rows: IntArray,
) -> ArrowColumns:
    """Build the inspection columns.

    A visit goes on the one of `available_rows` that covers its month or, if that row already has a visit,
    on an earlier row of the same customer.
    """
    visit_customers, visit_months = np.nonzero(supplies.visit_findings)
    row_index = np.searchsorted(
        customer_index[available_rows] * NEVER_MONTH + month[available_rows],
        visit_customers * NEVER_MONTH + visit_months,
    )
    start_index, stop_index = (
        np.searchsorted(customer_index[available_rows], visit_customers + offset) for offset in (0, 1)
    )
    visit_index = np.arange(len(visit_customers))
    earlier_visit_count = visit_index - np.searchsorted(visit_customers, visit_customers)
    # A row holds one visit, so a very short history loses some.
    has_row = earlier_visit_count < stop_index - start_index
    visit_customers, visit_months, visit_index = (
        visit_customers[has_row],
        visit_months[has_row],
        visit_index[: has_row.sum()],
    )
    row_index = np.clip(row_index, start_index + earlier_visit_count, stop_index - 1)[has_row]
    # Make the row indices strictly increasing, by moving visits to earlier rows.
    row_index = np.minimum.accumulate((row_index - visit_index)[::-1])[::-1] + visit_index
    results, notes = generate_results_and_notes(
        supplies.visit_findings[visit_customers, visit_months].astype(int),
        network.zone_index[visit_customers] % len(LANGUAGES),
        supplies.rng,
    )
    visit_days = supplies.timeline.first_day[visit_months] + supplies.rng.integers(0, 28, len(visit_months))
    columns = {
        "inspection_date": build_date_array(visit_days),
        "inspection_result": pc.dictionary_encode(results),
        "note": pc.dictionary_encode(notes),
    }
    return _expand_sparse_columns(columns, available_rows[row_index], len(customer_index))


def _expand_sparse_columns(columns: ArrowColumns, row_indices: IntArray, row_count: int) -> ArrowColumns:
    """Expand `columns` to `row_count` rows that are null except at `row_indices`."""
    value_index = np.full(row_count, -1)
    value_index[row_indices] = np.arange(len(row_indices))
    take_indices = build_int_array(value_index, value_index >= 0)
    return {name: column.take(take_indices) for name, column in columns.items()}
