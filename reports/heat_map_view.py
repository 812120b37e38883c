"""Classifies the cells of a day-by-hour heat map, for the page and for the terminal."""

from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import FloatArray, IntArray
from midas_es.common.formatting import format_value
from midas_es.common.messages import Message

# The classes of a cell. Those from FIRST_LEVEL on are ranges of imported power.
MISSING, EXPORT, ZERO, FIRST_LEVEL = range(4)
_SCALE_QUANTILE = 0.95  # A few peaks must not flatten the rest.
_LEVEL_RATIO = 2  # between consecutive limits, so that a halved load is one level lower everywhere


@dataclass(frozen=True)
class HeatMapCells:
    """The class of each cell, and the label of each class that occurs."""

    classes: IntArray
    labels: dict[int, Message]


def classify_cells(net_kw: FloatArray, level_count: int) -> HeatMapCells:
    """Classify `net_kw`, with `level_count` ranges for the imported power."""
    imported_kw = net_kw[net_kw > 0]
    top_kw = float(f"{np.quantile(imported_kw, _SCALE_QUANTILE):.2g}") if len(imported_kw) else 1
    limits = top_kw / _LEVEL_RATIO ** np.arange(level_count - 1, 0, -1)
    classes = np.select(
        [np.isnan(net_kw), net_kw < 0, net_kw == 0],
        [MISSING, EXPORT, ZERO],
        FIRST_LEVEL + limits.searchsorted(net_kw),
    )
    labels = [
        Message("heat-map.missing", "not measured"),
        Message("heat-map.export", "export"),
        Message("heat-map.zero", "zero"),
        *(Message("heat-map.up-to", "up to {power} kW", power=format_value(limit)) for limit in limits),
        Message("heat-map.over", "over {power} kW", power=format_value(limits[-1])),
    ]
    return HeatMapCells(classes, {index: labels[index] for index in np.unique(classes).tolist()})
