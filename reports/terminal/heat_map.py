"""Draws a customer's last weeks as a heat map of characters, with a column for each day."""

import datetime
from itertools import batched

import numpy as np

from midas_es.common.dates import HOURS_PER_DAY
from midas_es.common.messages import Message
from midas_es.reports.heat_map_view import FIRST_LEVEL, classify_cells
from midas_es.results.hourly_curve import HourlyCurve

_MAX_DAY_COUNT = 70
_HOURS_PER_LINE = 3
_CHARACTERS, _ASCII_CHARACTERS = "?-0░▒▓█", "?-0.:*#"  # by class: missing, export, zero, and the levels
_AXIS_LABEL_WIDTH = 7
_LEGEND_ENTRIES_PER_LINE = 3


def render_heat_map(curve: HourlyCurve | None, ascii_only: bool = False) -> list[str]:
    """Return the lines for the last ten weeks of `curve`, without block characters if `ascii_only`."""
    if curve is None:
        return []
    hourly_kw = np.array(curve.net_kw[-_MAX_DAY_COUNT:], float)
    day_count = len(hourly_kw)
    spans = hourly_kw.reshape(day_count, HOURS_PER_DAY // _HOURS_PER_LINE, _HOURS_PER_LINE)
    hour_counts = np.isfinite(spans).sum(2)
    mean_kw = np.nansum(spans, 2) / np.where(hour_counts > 0, hour_counts, np.nan)
    characters = _ASCII_CHARACTERS if ascii_only else _CHARACTERS
    cells = classify_cells(mean_kw.T, len(characters) - FIRST_LEVEL)
    lines = ["", str(Message("heat-map.text-heading", "Load by day and hour"))]
    for index, classes in enumerate(cells.classes):
        label = f"{index * _HOURS_PER_LINE}:00"
        lines.append(f"{label:>{_AXIS_LABEL_WIDTH}}|{''.join(characters[cell] for cell in classes)}")
    first_date = curve.first_date + datetime.timedelta(len(curve.net_kw) - day_count)
    last_date, indent = first_date + datetime.timedelta(day_count - 1), " " * (_AXIS_LABEL_WIDTH + 1)
    legend = [f"{characters[index]} {label}" for index, label in cells.labels.items()]
    if curve.step_date and curve.step_date >= first_date:
        lines.append(indent + " " * (curve.step_date - first_date).days + "^")
        legend.append(f"^ {Message('heat-map.text-step', 'step on {date}', date=curve.step_date)}")
    lines.append(f"{indent}{first_date} " + str(last_date).rjust(day_count - len(f"{first_date} ")))
    return lines + [
        indent + "   ".join(entries) for entries in batched(legend, _LEGEND_ENTRIES_PER_LINE, strict=False)
    ]
