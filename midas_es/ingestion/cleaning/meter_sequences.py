"""Assigns bills to chains. Parallel meters have a chain each; a new meter continues the old one's.

A bill's chain depends only on the bills up to its own day.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from math import inf, isnan

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, mark_run_starts

METER_KEY_STRIDE = 2**32  # register key = meter * METER_KEY_STRIDE + register
VACANT_REGISTER_KEY = -3 * METER_KEY_STRIDE
IdleKey = tuple[int, int]  # (last_day, -chain): the maximum is the latest chain, and the lowest on a tie


def _find_latest_idle_key(keys: Sequence[IdleKey], max_day: float = inf) -> list[IdleKey]:
    """Return the last of the sorted `keys` with `last_day <= max_day`, as a list of at most one."""
    index = bisect_right(keys, (max_day, inf))
    return [keys[index - 1]] if index else []


class _ChainTracker:
    """The chains of one customer, updated day by day. Each bill costs a few binary searches."""

    def __init__(self, register_keys: list[int], day: int) -> None:
        self.register_key_by_chain = register_keys.copy()  # chain -> register key, or VACANT_REGISTER_KEY
        self.chain_by_register_key = {register_key: chain for chain, register_key in enumerate(register_keys)}
        self.active_chains = list(range(len(register_keys)))  # the chain of each register of the current day
        # The chains that have only one bill so far.
        self.first_day_by_new_chain = dict.fromkeys(self.active_chains[1:], day)
        self.seen_meters = {register_key // METER_KEY_STRIDE for register_key in register_keys}
        # Chains without a bill on the current day. The lists are sorted.
        self.idle_keys: dict[int, IdleKey] = {}
        self.vacant_idle_keys: list[IdleKey] = []
        self.owned_idle_keys: list[IdleKey] = []
        self.owned_idle_keys_by_meter: defaultdict[int, list[IdleKey]] = defaultdict(list)

    def assign_chains(
        self, register_keys: list[int], midpoints: list[float], day: int, previous_day: int
    ) -> None:
        """Set `active_chains` for `day`. `midpoints` has each stated period's midpoint, or NaN."""
        billed_chains = {
            self.chain_by_register_key[register_key]
            for register_key in register_keys
            if register_key in self.chain_by_register_key
        }
        for chain in self.active_chains:
            if chain not in billed_chains:
                self._add_idle_chain(chain, previous_day)
        for chain in billed_chains:
            if chain in self.idle_keys:
                self._remove_idle_chain(chain)
        self.active_chains = [
            self._assign_chain(*bill, day) for bill in zip(register_keys, midpoints, strict=True)
        ]
        self.seen_meters.update(register_key // METER_KEY_STRIDE for register_key in register_keys)

    def _assign_chain(self, register_key: int, midpoint: float, day: int) -> int:
        chain = self.chain_by_register_key.get(register_key)
        if chain is not None:
            first_day = self.first_day_by_new_chain.pop(chain, None)
            if first_day is None or not (candidates := self._find_replaced_chain(chain, first_day)):
                return chain
            self.register_key_by_chain[chain] = VACANT_REGISTER_KEY
            self._add_idle_chain(chain, first_day)
        elif (meter := register_key // METER_KEY_STRIDE) in self.seen_meters:
            candidates = _find_latest_idle_key(self.owned_idle_keys_by_meter[meter]) + _find_latest_idle_key(
                self.vacant_idle_keys
            )
        else:
            max_day = inf if isnan(midpoint) else midpoint
            candidates = _find_latest_idle_key(self.owned_idle_keys, max_day) + _find_latest_idle_key(
                self.vacant_idle_keys, max_day
            )
        if candidates:
            chain = -max(candidates)[1]
            self._remove_idle_chain(chain)
            self.chain_by_register_key.pop(self.register_key_by_chain[chain], None)
            self.first_day_by_new_chain.pop(chain, None)
            self.register_key_by_chain[chain] = register_key
        else:
            chain = len(self.register_key_by_chain)
            self.register_key_by_chain.append(register_key)
            self.first_day_by_new_chain[chain] = day
        self.chain_by_register_key[register_key] = chain
        return chain

    def _find_replaced_chain(self, chain: int, first_day: int) -> list[IdleKey]:
        """Find a lower chain with no later bill, whose register the one that opened `chain` replaces."""
        candidates = _find_latest_idle_key(self.owned_idle_keys, first_day)
        if candidates and -candidates[0][1] > chain:  # higher chains were opened on `first_day` or later
            return _find_latest_idle_key(self.owned_idle_keys, first_day - 1)
        return candidates

    def _get_idle_lists(self, chain: int) -> list[list[IdleKey]]:
        register_key = self.register_key_by_chain[chain]
        return (
            [self.vacant_idle_keys]
            if register_key == VACANT_REGISTER_KEY
            else [self.owned_idle_keys, self.owned_idle_keys_by_meter[register_key // METER_KEY_STRIDE]]
        )

    def _add_idle_chain(self, chain: int, last_day: int) -> None:
        key = self.idle_keys[chain] = (last_day, -chain)
        for keys in self._get_idle_lists(chain):
            insort(keys, key)

    def _remove_idle_chain(self, chain: int) -> None:
        key = self.idle_keys.pop(chain)
        for keys in self._get_idle_lists(chain):
            del keys[bisect_left(keys, key)]


def compute_chain_numbers(
    customer: IntArray, day: IntArray, meter: IntArray, registers: list[IntArray], stated_days: FloatArray
) -> IntArray:
    """Return the chain of each row. Rows are sorted by `customer`, `day`, `meter` and `registers`.

    `stated_days` is the period length that each bill states, or NaN.
    """
    is_first_row, is_new_day = mark_run_starts(customer), mark_run_starts(customer, day)
    meter_changes = np.flatnonzero(mark_run_starts(meter) & ~is_first_row)
    is_parallel = day[meter_changes - 1] > day[meter_changes] - stated_days[meter_changes] / 2
    is_repeated_change = np.diff(customer[meter_changes], prepend=-1) == 0
    rows = _find_customer_rows(
        np.append(customer[~is_new_day], customer[meter_changes[is_parallel | is_repeated_change]]), customer
    )
    chains = np.zeros(len(customer), np.int64)
    if len(rows):
        register_codes = [register[rows] + np.int64(1) for register in registers]
        register_key = meter[rows] * np.int64(METER_KEY_STRIDE) + np.ravel_multi_index(
            register_codes, [codes.max() + 1 for codes in register_codes]
        )
        register_key = _deduplicate_register_keys(register_key, np.cumsum(is_new_day[rows]))
        chains[rows] = _track_chains(
            is_first_row[rows], is_new_day[rows], day[rows], register_key, day[rows] - stated_days[rows] / 2
        )
    return chains


def _deduplicate_register_keys(register_key: IntArray, day_index: IntArray) -> IntArray:
    """Restore the missing meter (-1) where an inherited meter also has its own bill on that day.

    A bill without `meter_id` inherits the previous meter, and is the first row of its day.
    """
    first_rows = np.flatnonzero(mark_run_starts(day_index))
    is_duplicate = np.add.reduceat(register_key == register_key[first_rows][day_index - 1], first_rows) > 1
    rows = first_rows[is_duplicate]
    register_key[rows] = register_key[rows] % METER_KEY_STRIDE - METER_KEY_STRIDE
    return register_key


def _find_customer_rows(selected_customers: IntArray, customer: IntArray) -> IntArray:
    return np.flatnonzero(
        np.bincount(selected_customers, minlength=customer.max(initial=0) + 1).astype(bool)[customer]
    )


def _track_chains(
    is_first_row: BoolArray,
    is_new_day: BoolArray,
    day: IntArray,
    register_key: IntArray,
    midpoint: FloatArray,
) -> IntArray:
    """Assign chains, tracking only the days whose registers changed and the days after those."""
    day_starts = np.flatnonzero(is_new_day)
    sizes = np.diff(day_starts, append=len(day))
    has_different_keys = np.logical_or.reduceat(
        register_key != register_key[np.arange(len(day)) - np.repeat(sizes, sizes)], day_starts
    )
    is_changed = is_first_row[day_starts] | has_different_keys | (sizes != np.roll(sizes, 1))
    is_tracked = is_changed | np.roll(is_changed & ~(is_first_row[day_starts] & (sizes == 1)), 1)
    rows, tracked_starts = np.repeat(is_tracked, sizes), day_starts[is_tracked]
    register_keys, midpoints = register_key[rows].tolist(), midpoint[rows].tolist()
    tracked_chains: list[int] = []
    days = np.array(
        [is_first_row[tracked_starts], sizes[is_tracked], day[tracked_starts], day[tracked_starts - 1]]
    ).tolist()
    for is_new_customer, size, current_day, previous_day in zip(*days, strict=True):
        offset = len(tracked_chains)
        current_keys = register_keys[offset : offset + size]
        if is_new_customer:
            tracker = _ChainTracker(current_keys, current_day)
        else:
            tracker.assign_chains(current_keys, midpoints[offset : offset + size], current_day, previous_day)
        tracked_chains += tracker.active_chains
    starts = np.cumsum(sizes[is_tracked]) - sizes[is_tracked]
    shifts = np.repeat(starts[np.cumsum(is_tracked) - 1] - day_starts, sizes)
    return np.asarray(np.take(tracked_chains, shifts + np.arange(len(day))))


def find_previous_rows(customer: IntArray, chain: IntArray) -> IntArray:
    """Return the index of the previous row with the same `customer` and `chain`, or -1."""
    previous = np.arange(-1, len(chain) - 1)
    previous[mark_run_starts(customer)] = -1
    rows = _find_customer_rows(customer[chain > 0], customer)
    order = rows[np.argsort(chain[rows], kind="stable")]
    previous[order] = np.where(mark_run_starts(customer[order], chain[order]), -1, np.roll(order, 1))
    return previous
