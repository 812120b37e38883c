"""Lays out a customer's day-by-hour heat map as SVG paths, one for each color."""

import datetime
from dataclasses import dataclass

import numpy as np

from midas_es.common.arrays import BoolArray
from midas_es.common.dates import DAYS_PER_WEEK
from midas_es.common.messages import Message
from midas_es.reports.heat_map_view import FIRST_LEVEL, classify_cells
from midas_es.results.hourly_curve import HourlyCurve

# By class: missing, export, zero, and then the levels.
_COLORS = ("#cfd3d8", "#3f9c6b", "#f2a65a", "#eef5fc", "#c6dbef", "#8fbfe0", "#4a90c6", "#0f4a8a")
_MAX_TICK_COUNT = 5


@dataclass(frozen=True)
class HeatMapGeometry:
    """A heat map with one unit for each day and hour. Positions are percentages of its width."""

    day_count: int
    layers: list[tuple[str, str, Message]]  # color, SVG path and label
    date_ticks: list[tuple[float, datetime.date]]
    step_position: float | None


def _build_path(mask: BoolArray) -> str:
    """Return a horizontal stroke for each run of true cells in the hour by day matrix `mask`."""
    commands = []
    for hour in np.flatnonzero(mask.any(1)):
        edges = np.flatnonzero(np.diff(mask[hour], prepend=False, append=False))
        runs = np.diff(edges, prepend=0).reshape(-1, 2).tolist()
        commands += [f"M0 {hour}.5", *(f"m{gap} 0h{length}" for gap, length in runs)]
    return "".join(commands)


def compute_heat_map_geometry(curve: HourlyCurve) -> HeatMapGeometry:
    """Lay out `curve`, with the days from left to right and the hours from top to bottom."""
    cells = classify_cells(np.array(curve.net_kw, float).T, len(_COLORS) - FIRST_LEVEL)
    day_count = len(curve.net_kw)
    tick_step = -(-day_count // (DAYS_PER_WEEK * _MAX_TICK_COUNT)) * DAYS_PER_WEEK

    def compute_position(day_index: float) -> float:
        return round(100 * day_index / day_count, 2)

    return HeatMapGeometry(
        day_count,
        [
            (_COLORS[index], _build_path(cells.classes == index), label)
            for index, label in cells.labels.items()
        ],
        [
            (compute_position(index + 0.5), curve.first_date + datetime.timedelta(index))
            for index in range(min(tick_step, day_count) // 2, day_count - day_count // 20, tick_step)
        ],
        None if curve.step_date is None else compute_position((curve.step_date - curve.first_date).days),
    )
