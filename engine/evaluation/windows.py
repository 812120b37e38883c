"""Selects the rows of a table that fall in each subject's window."""

import numpy as np

from midas_es.common.arrays import Array, Segments
from midas_es.engine.evaluation.dates import shift_days
from midas_es.engine.evaluation.protocols import RowSelection, TableView
from midas_es.engine.evaluation.values import get_array, take_values_or_missing
from midas_es.engine.language.nodes import TIME_UNITS, WindowLength


def select_window_rows(
    table: TableView,
    last: WindowLength | None = None,
    since: Array | None = None,
    before: WindowLength | Array | None = None,
) -> RowSelection:
    """Return the rows of `table` within `last`, from the days `since`, and earlier than `before`."""
    start, stop, anchor = table.start, table.stop, table.anchor_days

    def find_first_rows(days: Array) -> Array:
        return np.asarray(np.clip(table.find_first_rows(days), start, stop))

    if isinstance(before, WindowLength) and before.unit not in TIME_UNITS:
        stop = np.maximum(stop - before.count, start)
        anchor = get_array(take_values_or_missing(table.dates, np.where(stop > start, stop - 1, -1))) + 1
    elif before is not None:
        anchor = (
            shift_days(anchor, -before.count, before.unit) if isinstance(before, WindowLength) else before
        )
        stop = find_first_rows(anchor)
    if last and last.unit in TIME_UNITS:
        start = find_first_rows(shift_days(anchor, -last.count, last.unit))
    elif last:
        start = np.maximum(stop - last.count, start)
    if since is not None:
        start = np.where(np.isnan(since), stop, find_first_rows(since))
    segments = Segments(stop - start)
    if len(start) and np.array_equal(start[1:], stop[:-1]):
        return RowSelection(slice(start[0], stop[-1]), segments)
    return RowSelection(segments.build_row_indices(start), segments)
