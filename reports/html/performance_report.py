"""Renders what the campaigns found as HTML, and computes the geometry of its charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from midas_es.common.formatting import format_value
from midas_es.reports import performance_view
from midas_es.reports.html.environment import get_template_environment
from midas_es.results.performance import PerformanceResult

_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP, _PLOT_BOTTOM = 88, 492, 12, 200  # in a view box of 500 by 226
_MAX_MONTH_COUNT = 24
_MAX_MONTH_LABEL_COUNT = 5
_MAX_BAR_WIDTH = 28
_BAR_WIDTH_SHARE = 0.38  # of a month's width, which has two bars
_MAX_TICK_INTERVAL_COUNT = 5
_TICK_MANTISSAS = (1, 2, 5, 10)


@dataclass(frozen=True)
class MonthlyChart:
    """The scales of a chart with a column for each month, in view box coordinates."""

    months: Sequence[performance_view.MetricRow]  # consecutive; one without visits has missing metrics
    ticks: dict[str, float]  # values by label, ascending from 0
    left: int = _PLOT_LEFT
    right: int = _PLOT_RIGHT
    bottom: int = _PLOT_BOTTOM

    @property
    def bar_width(self) -> float:
        """The width of each of a month's two bars."""
        return round(min((self.right - self.left) / len(self.months) * _BAR_WIDTH_SHARE, _MAX_BAR_WIDTH), 1)

    @property
    def label_stride(self) -> int:
        """The number of months from one label to the next."""
        return math.ceil(len(self.months) / _MAX_MONTH_LABEL_COUNT)

    def scale_x(self, month_index: int) -> float:
        """Return the center of the column at `month_index`."""
        return round(self.left + (self.right - self.left) * (month_index + 0.5) / len(self.months), 1)

    def scale_y(self, value: float) -> float:
        """Return the vertical coordinate of `value`."""
        return round(self.bottom - (self.bottom - _PLOT_TOP) * value / max(self.ticks.values()), 1)


def _compute_ticks(max_value: float, style: str) -> dict[str, float]:
    """Return round values from 0 to `max_value` or above, by their label in `style`."""
    min_step = max_value / _MAX_TICK_INTERVAL_COUNT
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    step = next(mantissa * magnitude for mantissa in _TICK_MANTISSAS if mantissa * magnitude >= min_step)
    values = (np.arange(math.ceil(max_value / step) + 1) * step).tolist()
    return {format_value(value, style): value for value in values}


def build_monthly_charts(months: pd.DataFrame) -> dict[str, MonthlyChart]:
    """Build the `hit_rate` and `energy` charts of the last `months`, omitting one that has no data."""
    if months.empty:
        return {}
    calendar = pd.period_range(months["month"].min(), months["month"].max(), freq="M")[-_MAX_MONTH_COUNT:]
    table = months.set_index("month").reindex(calendar.strftime("%Y-%m")).reset_index(names="month")
    rows, charts = table.to_dict("records"), {}
    if table["hit_rate"].notna().any():
        charts["hit_rate"] = MonthlyChart(rows, _compute_ticks(table["hit_rate_high"].max(), "%"))
    if table["recovered_kwh"].max() > 0:
        max_kwh = table[["recovered_kwh", "compared_estimated_kwh"]].max().max()
        charts["energy"] = MonthlyChart(rows, _compute_ticks(max(max_kwh, _MAX_TICK_INTERVAL_COUNT), "0"))
    return charts


def render_performance_report(result: PerformanceResult) -> str:
    """Render `result` as a self-contained page."""
    template = get_template_environment().get_template("performance.html")
    return template.render(
        result=result, view=performance_view, charts=build_monthly_charts(result.tables["months"])
    )
