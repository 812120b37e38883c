"""Finds the zeros that fill the months between readings, where a meter is read every few months."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, DateArray, FloatArray, IntArray, mark_run_starts
from midas_es.ingestion.cleaning.billing_periods import to_day_numbers

_MAX_CYCLE_DAYS = 190  # a longer cycle is a season


@dataclass(frozen=True)
class _ReadingCycles:
    """The reading cycles of the customers who have at least two zero bills."""

    rows: IntArray  # Row indices of their bills, sorted by customer and chain.
    chain_ids: IntArray  # For each of `rows`.
    readings: IntArray  # Indices into `rows` of the non-zero bills.
    reading_days: IntArray
    interval_lengths: IntArray  # For each reading, the number of bills since the previous one.
    cycle_lengths: IntArray  # For each reading, the number of bills in the cycle then in force.
    initial_readings: IntArray  # Indices into `readings` of those that open a chain with a cycle.


def find_unread_months(bills: pd.DataFrame) -> tuple[BoolArray, DateArray]:
    """Return a mask of the zero `bills` between the readings of a regular cycle, and corrected period starts.

    Two cycles of equal length establish a cycle, or three of two bills each. Consecutive readings end it.
    A zero on the bill where a reading is due is a real reading. Where the export starts inside a cycle,
    the first bill's start moves back to the start of that cycle.
    """
    kwh, period_starts = bills["kwh"].to_numpy(), bills["period_start"].to_numpy()
    if (cycles := _detect_reading_cycles(bills)) is None:
        return np.zeros(len(bills), bool), period_starts
    return _mark_unread_bills(kwh, cycles), _extend_first_periods(period_starts, kwh, cycles)


def _detect_reading_cycles(bills: pd.DataFrame) -> _ReadingCycles | None:
    kwh, customer = bills["kwh"].to_numpy(), bills["customer"].to_numpy()
    rows = np.flatnonzero((np.bincount(customer, kwh == 0) >= 2)[customer])
    rows = rows[np.lexsort((bills["chain"].to_numpy()[rows], customer[rows]))]
    if not len(readings := np.flatnonzero(kwh[rows] != 0)):
        return None
    chain_starts = mark_run_starts(customer[rows], bills["chain"].to_numpy()[rows])
    chain = np.cumsum(chain_starts) - 1
    is_first = mark_run_starts(chain[readings])
    # In bills since the previous reading, or since the chain's first bill.
    previous_readings: IntArray = np.roll(readings, 1)
    previous_readings[is_first] = np.flatnonzero(chain_starts)[chain[readings[is_first]]] - 1
    lengths: IntArray = readings - previous_readings
    days = to_day_numbers(bills["period_end"])[rows[readings]]
    has_two_lengths: BoolArray = ~(is_first | np.roll(is_first, 1))
    is_repeated_length: BoolArray = has_two_lengths & (lengths == np.roll(lengths, 1))
    is_short: BoolArray = days - np.roll(days, 1) <= _MAX_CYCLE_DAYS
    starts_chain: BoolArray = np.roll(is_first, 2) & (np.roll(lengths, 2) <= lengths)
    is_confirmed: BoolArray = np.roll(is_repeated_length, 1) | (lengths > 2)
    is_initial: BoolArray = is_repeated_length & is_short & starts_chain
    is_established: BoolArray = is_initial | (is_repeated_length & is_short & is_confirmed)
    ends_cycle: BoolArray = is_repeated_length & (lengths == 1)
    cycles: IntArray = np.where(is_established | ends_cycle, lengths, is_first)
    initial_readings = np.flatnonzero(is_initial) - 2
    for shift in 1, 0:  # a chain's first readings have no past, so they take the cycle that follows
        cycles[initial_readings + shift] = lengths[is_initial]
    known_indices: IntArray = np.where(cycles > 0, np.arange(len(cycles)), 0)
    cycles = cycles[np.maximum.accumulate(known_indices)]
    return _ReadingCycles(rows, chain, readings, days, lengths, cycles, initial_readings)


def _extend_first_periods(period_starts: DateArray, kwh: FloatArray, cycles: _ReadingCycles) -> DateArray:
    """Return `period_starts`, moved back where a chain's first reading holds a whole cycle's energy."""
    first, reading_kwh = cycles.initial_readings, kwh[cycles.rows[cycles.readings]]
    cycle_fraction = cycles.interval_lengths[first] / cycles.cycle_lengths[first]
    min_whole_cycle_kwh: FloatArray = reading_kwh[first + 1] * np.sqrt(cycle_fraction)
    is_whole_cycle: BoolArray = reading_kwh[first] > min_whole_cycle_kwh
    first = first[is_whole_cycle & (cycle_fraction < 1)]
    cycle_days = cycles.reading_days[first + 1] - cycles.reading_days[first]
    cycle_starts = (cycles.reading_days[first] - cycle_days + 1).astype("M8[D]")
    first_rows = cycles.rows[cycles.readings[first] - cycles.interval_lengths[first] + 1]
    extended_starts = period_starts.copy()
    extended_starts[first_rows] = np.minimum(period_starts[first_rows], cycle_starts)
    return extended_starts


def _mark_unread_bills(kwh: FloatArray, cycles: _ReadingCycles) -> BoolArray:
    readings, chain_ids = cycles.readings, cycles.chain_ids
    zeros = np.flatnonzero(kwh[cycles.rows] == 0)
    nearest_readings = np.maximum(readings.searchsorted(zeros) - 1, 0)
    is_in_earlier_chain = chain_ids[readings[nearest_readings]] < chain_ids[zeros]
    nearest_readings = (nearest_readings + is_in_earlier_chain).clip(max=len(readings) - 1)
    is_between = (zeros - readings[nearest_readings]) % cycles.cycle_lengths[nearest_readings] != 0
    is_unread = np.zeros(len(kwh), bool)
    is_unread[cycles.rows[zeros]] = is_between & (chain_ids[readings[nearest_readings]] == chain_ids[zeros])
    return is_unread
