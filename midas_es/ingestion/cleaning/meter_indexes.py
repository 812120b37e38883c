"""Computes the advance of meter indexes, and from it the energy of bills that state none."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, mark_run_starts
from midas_es.common.messages import PluralMessage
from midas_es.ingestion.cleaning.meter_sequences import find_previous_rows
from midas_es.ingestion.import_log import ImportLog
from midas_es.schema.tables import ENERGY_DECIMALS

MIN_REGISTER_CAPACITY = 10_000
# The largest advance across a rollover, as a fraction of the capacity, unless the energy confirms it.
MAX_ROLLOVER_ADVANCE_FRACTION = 0.2
_MIN_INFERRED_CAPACITY = 1000
_ROUND_CAPACITY_STEP = 1000
_MAX_ADVANCE_GROWTH = 2  # Relative to the previous bill's advance.
_ADVANCE_TOLERANCE = 1
_MAX_UNBILLED_ADVANCE_RATIO = 5  # To the typical advance, for a rollover that no billed energy confirms.
_NEGLIGIBLE_DIAL_FRACTION = 0.002
_MIN_JUMP = 2000
_MIN_JUMP_RATIO = 15  # To the highest rate of the bills around it.
_JUMP_WINDOW_BILL_COUNT = 12  # On each side, so that a yearly peak is compared with the last one.
_MIN_JUMP_NEIGHBOUR_COUNT = 3
# Binary counters of kWh, tenths, hundredths or Wh, and dials whose first wheel has fewer than ten figures.
_OTHER_CAPACITIES = np.unique(
    [
        2.0**bits / 10**decimals
        for bits in (15, 16, 20, 23, 24, 31, 32)
        for decimals in range(4)
        if 2**bits / 10**decimals >= MIN_REGISTER_CAPACITY
    ]
    + [digit * 10.0**exponent for digit in range(2, 10) for exponent in range(4, 9)]
)


def add_index_advance(
    bills: pd.DataFrame, previous_rows: IntArray, meter_codes: IntArray, import_log: ImportLog
) -> tuple[pd.DataFrame, BoolArray]:
    """Add `index_advance` and missing `kwh` to `bills`, and mark those that continue the previous index."""
    if "multiplier" in bills and (bills["multiplier"] <= 0).any():
        bills["multiplier"] = bills["multiplier"].where(bills["multiplier"] > 0)
    if "index_end" not in bills:
        return bills, np.zeros(len(bills), bool)
    end, start, kwh = (_get_column_or_nan(bills, name) for name in ("index_end", "index_start", "kwh"))
    lacks_energy = np.isnan(kwh)
    if (lacks_energy & np.isnan(start)).any():
        # The last reading is used only where nothing else gives the energy: bills may be missing between.
        previous_readings = find_previous_readings(bills, meter_codes)
        start = np.where(
            lacks_energy & np.isnan(start) & (previous_readings >= 0), end[previous_readings], start
        )
        bills["index_start"] = start
    multiplier = np.nan_to_num(_get_column_or_nan(bills, "multiplier"), nan=1)
    is_continuous = (previous_rows >= 0) & (start == end[previous_rows])
    is_same_meter = meter_codes == meter_codes[previous_rows]
    advance = end - start
    negative_rows = np.flatnonzero(advance < 0)
    if "index_advance" in bills:  # Months that were summed from readings have theirs already.
        negative_rows = negative_rows[bills["index_advance"].isna().to_numpy()[negative_rows]]
        advance = np.where(bills["index_advance"].isna(), advance, bills["index_advance"])
    rollover_advance = _compute_rollover_advance(
        start[negative_rows],
        end[negative_rows],
        kwh[negative_rows] / multiplier[negative_rows],
        advance[previous_rows[negative_rows]] * is_continuous[negative_rows],
    )
    if (is_unbilled := lacks_energy[negative_rows]).any():
        rows = negative_rows[is_unbilled]
        typical_advance = _estimate_typical_advance(bills, advance, previous_rows, rows)
        rollover_advance[is_unbilled] = _revise_unbilled_rollovers(
            start[rows], end[rows], rollover_advance[is_unbilled], typical_advance
        )
        import_log.add_warning(
            PluralMessage(
                "import.index-restarts",
                "In {count:,} period the index starts again, as on a new meter, so its energy is unknown.",
                "In {count:,} periods the index starts again, as on a new meter, so their energy is unknown.",
                count=np.isnan(rollover_advance).sum(),
            )
        )
    import_log.add_warning(
        PluralMessage(
            "import.index-rollovers",
            "In {count:,} period the meter's dial wrapped past its last figure.",
            "In {count:,} periods the meter's dial wrapped past its last figure.",
            count=np.sum(rollover_advance >= 0),
        )
    )
    # The row of a meter change may run from the old meter's index to the new one's.
    is_meter_change = is_continuous[negative_rows] & ~is_same_meter[negative_rows]
    advance[negative_rows] = np.where(
        is_meter_change, np.nan, np.where(rollover_advance < 0, advance[negative_rows], rollover_advance)
    )
    if len(jump_rows := _find_index_jumps(bills, advance, previous_rows, lacks_energy)):
        advance[jump_rows] = np.nan
        import_log.add_warning(
            PluralMessage(
                "import.index-jumps",
                "In {count:,} period the index jumps far beyond the meter's use, as on a replacement meter, "
                "so its energy is unknown.",
                "In {count:,} periods the index jumps far beyond the meter's use, as on a replacement meter, "
                "so their energy is unknown.",
                count=len(jump_rows),
            )
        )
    bills["index_advance"] = advance.round(ENERGY_DECIMALS, out=advance)
    if lacks_energy.any() or "kwh" not in bills:
        bills["kwh"] = np.where(lacks_energy, np.round(advance * multiplier, ENERGY_DECIMALS), kwh)
    return bills, is_continuous & is_same_meter & ((advance != 0) | lacks_energy)


def _find_index_jumps(
    bills: pd.DataFrame, advance: FloatArray, previous_rows: IntArray, lacks_energy: BoolArray
) -> IntArray:
    """Return the rows with `lacks_energy` whose `advance` is far above that of all the bills around them.

    A rise after a standstill or an estimate may be the energy of the earlier periods, so it is no jump.
    """
    rows = np.flatnonzero(lacks_energy & (advance >= _MIN_JUMP) & (previous_rows >= 0))
    rows = rows[advance[previous_rows[rows]] != 0]
    if "estimated" in bills:
        rows = rows[~bills["estimated"].fillna(False).to_numpy(bool)[previous_rows[rows]]]
    if not len(rows):
        return rows
    times = bills["period_end"].to_numpy().view(np.int64)
    durations = (times - times[previous_rows]).clip(1)
    elapsed = np.where(previous_rows >= 0, durations, np.nan)
    rates = np.append(advance / elapsed, np.nan)  # Row -1 stands for no bill.
    max_rates, neighbour_counts = np.zeros(len(rows)), np.zeros(len(rows), int)
    for links in (previous_rows, _find_next_rows(previous_rows)):
        neighbours = rows
        for _ in range(_JUMP_WINDOW_BILL_COUNT):
            neighbours = np.where(neighbours >= 0, links[neighbours], -1)
            max_rates = np.fmax(max_rates, rates[neighbours])
            neighbour_counts += rates[neighbours] > 0
    return rows[(rates[rows] > _MIN_JUMP_RATIO * max_rates) & (neighbour_counts >= _MIN_JUMP_NEIGHBOUR_COUNT)]


def _find_next_rows(previous_rows: IntArray) -> IntArray:
    """Return the inverse of `previous_rows`, with -1 for the last row of a chain."""
    next_rows = np.full(len(previous_rows) + 1, -1)
    next_rows[previous_rows] = np.arange(len(previous_rows))
    return next_rows[:-1]


def _get_column_or_nan(bills: pd.DataFrame, name: str) -> FloatArray:
    return bills[name].to_numpy() if name in bills else np.full(len(bills), np.nan)


def drop_opening_readings(bills: pd.DataFrame, import_log: ImportLog) -> pd.DataFrame:
    """Return `bills` without the readings that give no energy, and report their number in `import_log`."""
    is_opening_reading = bills["kwh"].isna()
    if not is_opening_reading.any():
        return bills
    import_log.add_warning(
        PluralMessage(
            "import.opening-readings",
            "{count:,} reading only opens a meter's count, and gives no energy.",
            "{count:,} readings only open a meter's count, and give no energy.",
            count=is_opening_reading.sum(),
        )
    )
    return bills[~is_opening_reading].reset_index(drop=True)


def find_previous_readings(bills: pd.DataFrame, meter_codes: IntArray) -> IntArray:
    """Return the previous row of `bills` with the same one of `meter_codes`, even in another chain, or -1."""
    customer, chain = bills["customer"].to_numpy(), bills["chain"].to_numpy()
    order = np.lexsort((meter_codes, customer))
    meter_groups = np.cumsum(mark_run_starts(customer[order], meter_codes[order]), dtype=np.int64)
    has_parallel_registers = np.isin(
        meter_groups, meter_groups[~mark_run_starts(meter_groups, bills["period_end"].to_numpy()[order])]
    )
    previous_rows = find_previous_rows(meter_groups, np.where(has_parallel_registers, chain[order], 0))
    previous_readings = np.empty(len(order), np.intp)
    previous_readings[order] = np.where(previous_rows >= 0, order[previous_rows], -1)
    return previous_readings


def _estimate_typical_advance(
    bills: pd.DataFrame, advance: FloatArray, previous_rows: IntArray, rows: IntArray
) -> FloatArray:
    """Return the advance of `rows` at the rate of the previous bill, or else of the next. NaN if unknown."""
    times = bills["period_end"].to_numpy().view(np.int64)
    elapsed = np.where(previous_rows >= 0, times - times[previous_rows], np.nan)
    next_rows = _find_next_rows(previous_rows)
    typical_advance = np.full(len(rows), np.nan)
    for neighbours in (next_rows[rows], previous_rows[rows]):
        scale = np.nan_to_num(elapsed[rows] / np.maximum(elapsed[neighbours], 1), nan=1)
        is_usable = (neighbours >= 0) & (advance[neighbours] > 0)
        typical_advance = np.where(is_usable, advance[neighbours] * scale, typical_advance)
    return typical_advance


def _revise_unbilled_rollovers(
    start: FloatArray, end: FloatArray, rollover_advance: FloatArray, typical_advance: FloatArray
) -> FloatArray:
    """Return `rollover_advance` where only `typical_advance` can confirm it, with NaN for a new meter."""
    max_advance = np.maximum(_MAX_UNBILLED_ADVANCE_RATIO * typical_advance, _NEGLIGIBLE_DIAL_FRACTION * start)
    is_rollover = (rollover_advance >= 0) & ~(rollover_advance > max_advance)
    capacity_indices = np.searchsorted(_OTHER_CAPACITIES, start, "right").clip(max=len(_OTHER_CAPACITIES) - 1)
    other_advance = _OTHER_CAPACITIES[capacity_indices] - start + end
    is_other_rollover = (
        (end > 0)
        & (end < start / 2)
        & (other_advance <= _MAX_ADVANCE_GROWTH * typical_advance)
        & (_MAX_ADVANCE_GROWTH * other_advance >= typical_advance)
    )
    is_new_meter = (end < start / 2) & (
        (end == 0) | (start >= _MIN_INFERRED_CAPACITY) | ~np.isnan(typical_advance)
    )
    return np.select(
        [is_rollover, is_other_rollover, is_new_meter], [rollover_advance, other_advance, np.nan], -1
    )


def _compute_rollover_advance(
    start: FloatArray, end: FloatArray, billed_advance: FloatArray, previous_advance: FloatArray
) -> FloatArray:
    """Return the advance from `start` to `end` across a rollover, or -1 where the index really decreased."""
    capacity = 10 ** np.ceil(np.log10(np.maximum(start, _MIN_INFERRED_CAPACITY - 1) + 1))
    rollover_advance = capacity - start + end
    # Some registers roll over at another round number, which the billed energy implies.
    implied_capacity = np.round(start + billed_advance - end)
    is_power_of_two = np.log2(np.maximum(implied_capacity, 1)) % 1 == 0
    is_round = (implied_capacity % _ROUND_CAPACITY_STEP == 0) | is_power_of_two
    is_confirmed = (billed_advance > end) & is_round & (implied_capacity >= MIN_REGISTER_CAPACITY)
    is_near_capacity = (capacity >= MIN_REGISTER_CAPACITY) & (
        rollover_advance <= MAX_ROLLOVER_ADVANCE_FRACTION * capacity
    )
    is_typical = rollover_advance <= np.minimum(_MAX_ADVANCE_GROWTH * previous_advance, capacity / 2)
    is_plausible = (
        (abs(rollover_advance - billed_advance) <= _ADVANCE_TOLERANCE) | is_near_capacity | is_typical
    )
    return np.where(is_confirmed, billed_advance, np.where(is_plausible & (end >= 0), rollover_advance, -1))
