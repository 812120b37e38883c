"""Draws a customer's monthly consumption with block characters."""

import math
from collections.abc import Sequence
from itertools import batched

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message
from midas_es.results.customer_detail import CustomerDetail, MonthlyConsumption

_CHART_WIDTH, _CHART_HEIGHT = 80, 5
_BLOCK_CHARACTERS = " ▁▂▃▄▅▆▇█"
_AXIS_LABEL_WIDTH = 7
_LEGEND_ENTRIES_PER_LINE = 5
_BASELINE_LABEL = Message("text-chart.expected", "expected")
_MARKER_LABELS = {
    "^": Message("text-chart.onset", "onset"),
    "V": Message("text-chart.visit", "visit"),
    "M": Message("text-chart.new-meter", "new meter"),
    "!": Message("text-chart.misread", "misread"),
    "~": Message("text-chart.averaged", "averaged"),
    "e": Message("text-chart.estimate", "estimate"),
    "?": Message("text-chart.no-bill", "no bill"),
}


def _format_month_markers(detail: CustomerDetail, month: MonthlyConsumption) -> str:
    has_visit = any(
        visit.result not in ("", "pending") and visit.date.replace(day=1) == month.start
        for visit in detail.visits
    )
    is_onset = detail.onset is not None and detail.onset.replace(day=1) == month.start
    flags = (
        is_onset,
        has_visit,
        month.has_new_meter,
        month.is_spike,
        month.is_averaged,
        month.is_estimated and not month.is_averaged,
        month.daily_kwh is None,
    )
    return "".join(marker for marker, is_present in zip(_MARKER_LABELS, flags, strict=True) if is_present)[
        :2
    ].ljust(2)


def _format_month_axis(months: Sequence[MonthlyConsumption]) -> str:
    """Label the first of `months`, January and July, omitting labels that would overlap or be truncated."""
    axis = ""
    for index in reversed(range(len(months))):
        label, free_width = (
            f"{months[index].start:%b %Y} ",
            len(axis) - len(axis.lstrip()) or _CHART_WIDTH - _AXIS_LABEL_WIDTH,
        )
        if (months[index].start.month in (1, 7) or not index) and 2 * index + len(label) <= free_width:
            axis = (" " * 2 * index + label).ljust(free_width) + axis.lstrip()
    return axis


def render_consumption_chart(detail: CustomerDetail, ascii_only: bool = False) -> list[str]:
    """Return the lines of the chart of `detail`, without block characters if `ascii_only`."""
    if not detail.months:
        return [str(Message("text-chart.no-bills", "No bills before this day."))]
    blocks = " ...::::#" if ascii_only else _BLOCK_CHARACTERS
    peak_kwh = detail.peak_kwh
    # Nonzero consumption has a minimum height, to distinguish it from a stopped meter.
    heights_in_eighths = [
        max(1, round(daily_kwh / peak_kwh * 8 * _CHART_HEIGHT))
        if peak_kwh and (daily_kwh := month.daily_kwh)
        else 0
        for month in detail.months
    ]
    baseline_rows = [
        math.ceil(month.expected_kwh / peak_kwh * _CHART_HEIGHT) - 1 if month.expected_kwh else None
        for month in detail.months
    ]
    lines, peak_label = (
        [str(Message("text-chart.unit", "kWh a day"))],
        format_value(peak_kwh) if round(peak_kwh) < 1e6 else f"{format_value(peak_kwh / 1e6)}M",
    )
    has_baseline = False
    for row in reversed(range(_CHART_HEIGHT)):
        label = peak_label if row == _CHART_HEIGHT - 1 else "" if row else "0"
        bars = "".join(
            "--"
            if row == baseline_row and height <= 8 * row
            else blocks[min(max(height - 8 * row, 0), 8)] * 2
            for height, baseline_row in zip(heights_in_eighths, baseline_rows, strict=True)
        )
        has_baseline |= "--" in bars
        lines.append(f"{label:>{_AXIS_LABEL_WIDTH}}|{bars}")
    markers = "".join(_format_month_markers(detail, month) for month in detail.months)
    indent = " " * (_AXIS_LABEL_WIDTH + 1)
    lines += [indent + markers] * bool(markers.strip())
    lines.append(indent + _format_month_axis(detail.months))
    legend = [
        f"{marker} {description}" for marker, description in _MARKER_LABELS.items() if marker in markers
    ]
    if has_baseline:
        legend.append(f"-- {_BASELINE_LABEL}")
    lines += [
        indent + "   ".join(entries) for entries in batched(legend, _LEGEND_ENTRIES_PER_LINE, strict=False)
    ]
    return [line.rstrip() for line in lines]
