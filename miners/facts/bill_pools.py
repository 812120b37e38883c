"""Groups bills whose energy is known only as a total: estimates, unread months and corrections."""

import numpy as np

from midas_es.common.arrays import BoolArray, FloatArray, IntArray, Segments

_REFERENCE_BILL_COUNT = 12
_MAX_MISSED_DAYS = 95  # a longer run of zeros may be a closed season
# Bounds of the pooled rate, as a multiple of the reference rate.
_MIN_CATCH_UP_RATIO = 0.7
_MAX_CATCH_UP_RATIO = 1.5


def find_bill_pools(
    kwh: FloatArray,
    days: FloatArray,
    is_estimated: BoolArray,
    is_skipped: BoolArray,
    continues_chain: BoolArray,
    is_contiguous: BoolArray,
) -> Segments:
    """Group estimates with the reading that ends them, and a negative bill with the one that it corrects.

    All arrays are in chain order. Whether a bill joins a pool depends on no bill after the pool.

    Args:
        kwh: Energy of each bill.
        days: Days that each bill covers.
        is_estimated: Bills without an actual reading.
        is_skipped: Bills whose reading was skipped.
        continues_chain: Bills of the same chain as the previous row.
        is_contiguous: Those of `continues_chain` that start where the previous row ends.
    """
    is_negative = kwh < 0
    joins_previous = is_contiguous & np.roll(is_estimated, 1)
    _join_missed_readings(joins_previous, kwh, days, is_skipped, continues_chain, is_contiguous)
    # A bill that settled others is not reopened, or a later bill would change earlier facts.
    follows_settled = np.roll(joins_previous | is_negative, 1)
    is_correction = is_contiguous & is_negative
    joins_previous |= is_correction & ~follows_settled
    pool_starts = np.flatnonzero(~joins_previous)
    return Segments(np.diff(pool_starts, append=len(kwh)))


def _sum_ranges(values: FloatArray, starts: IntArray, stops: IntArray) -> FloatArray:
    ranges = Segments(stops - starts)
    rows = ranges.build_row_indices(starts)
    return ranges.reduce_values(np.add, values[rows])


def _compute_range_rates(kwh: FloatArray, days: FloatArray, starts: IntArray, stops: IntArray) -> FloatArray:
    return _sum_ranges(kwh, starts, stops) / _sum_ranges(days, starts, stops)


def _join_missed_readings(
    joins_previous: BoolArray,
    kwh: FloatArray,
    days: FloatArray,
    is_skipped: BoolArray,
    continues_chain: BoolArray,
    is_contiguous: BoolArray,
) -> None:
    """Set `joins_previous` for each run of zero or skipped bills, by whether the next bill compensates it."""
    is_missed = (kwh == 0) | is_skipped
    follows_missed = is_contiguous & np.roll(is_missed, 1)
    has_reading = ~is_missed & (kwh > 0)
    closing_rows = np.flatnonzero(follows_missed & has_reading)
    if not len(closing_rows):
        return
    run_starts = np.flatnonzero(~follows_missed)
    run_indices = run_starts.searchsorted(closing_rows) - 1
    first_rows = run_starts[run_indices]
    chain_starts = np.flatnonzero(~continues_chain)
    chain_indices = chain_starts.searchsorted(first_rows, "right") - 1
    chain_first_rows = chain_starts[chain_indices]

    reference_starts = np.maximum(first_rows - _REFERENCE_BILL_COUNT, chain_first_rows)
    stops = closing_rows + 1
    with np.errstate(all="ignore"):
        reference_rates = _compute_range_rates(kwh, days, reference_starts, first_rows)
        closing_ratios = _compute_range_rates(kwh, days, closing_rows, stops) / reference_rates
        pooled_ratios = _compute_range_rates(kwh, days, first_rows, stops) / reference_rates
        closing_log_ratios, pooled_log_ratios = np.log(closing_ratios), np.log(pooled_ratios)
        is_pooled_nearer = abs(pooled_log_ratios) < abs(closing_log_ratios)

    follows_skipped = is_skipped[closing_rows - 1]
    earlier_rows = first_rows - 2  # the bill before the previous reading
    was_skipped_earlier = (earlier_rows < chain_first_rows) | is_skipped[earlier_rows]
    is_short = _sum_ranges(days, first_rows, closing_rows) <= _MAX_MISSED_DAYS
    is_in_range = (pooled_ratios >= _MIN_CATCH_UP_RATIO) & (pooled_ratios <= _MAX_CATCH_UP_RATIO)
    starts_pool = ~joins_previous[first_rows]
    is_plausible = is_short & is_in_range & starts_pool
    catches_up = is_pooled_nearer & (follows_skipped | is_plausible)
    is_outside_cycle = follows_skipped & ~was_skipped_earlier
    joins_previous[closing_rows[is_outside_cycle]] = False
    run_lengths = closing_rows - first_rows
    joined_rows = Segments(run_lengths[catches_up]).build_row_indices(first_rows[catches_up] + 1)
    joins_previous[joined_rows] = True
