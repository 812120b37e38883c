"""The geometry of a customer's SVG chart. Paths are in view box units, and positions in percent."""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from midas_es.common.formatting import format_value
from midas_es.common.messages import Message
from midas_es.results.customer_detail import CustomerDetail, MonthlyConsumption

MONTH_WIDTH, CHART_HEIGHT = 10, 200
_MIN_MONTH_COUNT = 12


@dataclass(frozen=True)
class ChartGeometry:
    """The paths, ticks, markers and accessible description of a consumption chart."""

    width: int
    svg_paths: dict[str, str]  # the non-empty paths, by CSS class
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, str]]
    visit_positions: list[float]
    meter_change_positions: list[float]
    onset_position: float | None
    description: Message


def _compute_tick_step(max_kwh: float) -> float:
    """Return the smallest 1, 2 or 5 times a power of ten that covers `max_kwh` in four steps."""
    power = 10.0 ** math.floor(math.log10(max_kwh / 4))
    return next(power * multiplier for multiplier in (1, 2, 5, 10, 20) if power * multiplier * 4 >= max_kwh)


def _build_bar_path(heights: Iterable[tuple[int, int]]) -> str:
    return "".join(
        f"M{index * MONTH_WIDTH + MONTH_WIDTH // 2} {CHART_HEIGHT}v{-height}" for index, height in heights
    )


def _classify_bar(month: MonthlyConsumption) -> str:
    """Return the CSS class of the bar of `month`. Only `read` and `estimate` bars show what was billed."""
    if month.is_spike:
        return "spike"
    if month.is_averaged:
        return "averaged"
    return "estimate" if month.is_estimated else "read"


def _build_peer_band_paths(months: Sequence[MonthlyConsumption], scale: float) -> tuple[str, str]:
    """Return the paths of the peers' interquartile band and median, with gaps where they are unknown."""
    band = median = ""
    for _, run in groupby(enumerate(months), lambda pair: pair[1].peer_quartiles is None):
        if not (
            quartiles_by_index := [
                (index, month.peer_quartiles) for index, month in run if month.peer_quartiles
            ]
        ):
            continue
        points = [
            (index * MONTH_WIDTH + MONTH_WIDTH // 2, quartiles) for index, quartiles in quartiles_by_index
        ]
        points = [(points[0][0] - MONTH_WIDTH // 2, points[0][1]), *points]
        points.append((points[-1][0] + MONTH_WIDTH // 2, points[-1][1]))
        low, middle, high = (
            [f"{x} {round(CHART_HEIGHT - max(quartiles[level], 0) * scale)}" for x, quartiles in points]
            for level in range(3)
        )
        band += f"M{' '.join([*high, *reversed(low)])}z"
        median += f"M{' '.join(middle)}"
    return band, median


def compute_chart_geometry(detail: CustomerDetail) -> ChartGeometry | None:
    """Compute the chart of `detail`, or return None if it has no billed month."""
    if not (daily_values := [month.daily_kwh for month in detail.months if month.daily_kwh is not None]):
        return None
    months, first_month = detail.months, detail.months[0].start
    month_count = max(len(months), _MIN_MONTH_COUNT)
    max_kwh = max(
        detail.peak_kwh, *(month.peer_quartiles[2] for month in months if month.peer_quartiles), 0.01
    )
    step = _compute_tick_step(max_kwh if max(daily_values) or max_kwh > 0.01 else 1)
    step_count = math.ceil(max_kwh / step)
    scale = CHART_HEIGHT / (step_count * step)

    def compute_x_positions(days: Iterable[datetime.date], month_fraction: float = 0.5) -> list[float]:
        indices = sorted({(day.year - first_month.year) * 12 + day.month - first_month.month for day in days})
        return [
            round(100 * (index + month_fraction) / month_count, 1)
            for index in indices
            if 0 <= index < len(months)
        ]

    def build_bill_path(css_class: str) -> str:
        return _build_bar_path(
            # A minimum height distinguishes zero consumption from a missing bill.
            (index, max(round(month.daily_kwh * scale), 2))
            for index, month in enumerate(months)
            if month.daily_kwh is not None and _classify_bar(month) == css_class
        )

    band, median = _build_peer_band_paths(months, scale)
    gaps = _build_bar_path(
        (index, CHART_HEIGHT) for index, month in enumerate(months) if month.daily_kwh is None
    )
    paths = {
        "gap": gaps,
        "band": band,
        "read": build_bill_path("read"),
        "estimate": build_bill_path("estimate"),
        "averaged": build_bill_path("averaged"),
        "median": median,
    }
    paths["spike"] = _build_bar_path(
        (index, CHART_HEIGHT) for index, month in enumerate(months) if month.is_spike
    )
    paths["expected"] = "".join(
        f"M{index * MONTH_WIDTH} {round(CHART_HEIGHT - month.expected_kwh * scale)}h{MONTH_WIDTH}"
        for index, month in enumerate(months)
        if month.expected_kwh is not None
    )
    tick_interval = 6 if month_count > 18 else 3
    ticks = [month.start for month in months if (month.start.month - 1) % tick_interval == 0] or [first_month]
    return ChartGeometry(
        month_count * MONTH_WIDTH,
        {css_class: path for css_class, path in paths.items() if path},
        [
            (round(100 - 100 * level / step_count, 1), format_value(level * step))
            for level in range(step_count + 1)
        ],
        list(zip(compute_x_positions(ticks), [f"{day:%b %Y}" for day in ticks], strict=True)),
        compute_x_positions(visit.date for visit in detail.visits if visit.result not in ("", "pending")),
        compute_x_positions(month.start for month in months if month.has_new_meter),
        next(iter(compute_x_positions([detail.onset] if detail.onset else [], month_fraction=0)), None),
        Message(
            "consumption-chart.description",
            "Daily use from {start:%B %Y} to {end:%B %Y}: {first_kwh} kWh at first, {max_kwh} at "
            "most and {last_kwh} at last.",
            start=first_month,
            end=months[-1].start,
            first_kwh=format_value(daily_values[0]),
            max_kwh=format_value(max(daily_values)),
            last_kwh=format_value(daily_values[-1]),
        ),
    )
