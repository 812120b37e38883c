"""The geometry of the charts in an attribute report."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from midas_es.common.messages import Message
from midas_es.miners.attributes.maia import SubsetEvaluation, TargetSelection

PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, PLOT_BOTTOM = 44, 428, 12, 222  # in a view box of 440 by 264


@dataclass(frozen=True)
class ChartPoint:
    """A point in view box coordinates, with its tooltip."""

    x: float
    y: float
    label: Message
    is_selected: bool


@dataclass(frozen=True)
class LineChart:
    """A metric against the number of attributes. The ticks map labels to coordinates."""

    title: Message
    lines: dict[str, list[ChartPoint]]  # by method
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]


def build_selection_charts(selection: TargetSelection) -> list[LineChart]:
    """Build the test R² and silhouette charts of `selection`."""
    return [
        _build_line_chart(
            Message("selection-chart.test-r2", "Test R²"), selection, lambda subset: subset.test_r2
        ),
        _build_line_chart(
            Message("selection-chart.silhouette", "Silhouette"), selection, lambda subset: subset.silhouette
        ),
    ]


def _build_line_chart(
    title: Message, selection: TargetSelection, get_metric: Callable[[SubsetEvaluation], float]
) -> LineChart:
    sweeps = {"maia": selection.sweep, "stepwise": selection.stepwise}
    subsets = selection.sweep + selection.stepwise
    max_count = max(2, *(subset.attribute_count for subset in subsets))
    # In tenths. An R² can be any negative number, and below -1 it is drawn at the edge.
    min_tenths = max(-10, min(0, math.floor(min(map(get_metric, subsets)) * 10)))
    max_tenths = max(1, math.ceil(max(map(get_metric, subsets)) * 10))

    def scale_x(count: int) -> float:
        return round(PLOT_LEFT + 8 + (PLOT_RIGHT - PLOT_LEFT - 16) * (count - 1) / (max_count - 1), 1)

    def scale_y(value: float) -> float:
        return round(
            PLOT_BOTTOM
            - (PLOT_BOTTOM - PLOT_TOP) * max(0, value * 10 - min_tenths) / (max_tenths - min_tenths),
            1,
        )

    def build_point(subset: SubsetEvaluation) -> ChartPoint:
        label = Message(
            "selection-chart.point",
            "{value:.3f} with {attributes}",
            value=get_metric(subset),
            attributes=subset.attributes,
        )
        return ChartPoint(
            scale_x(subset.attribute_count), scale_y(get_metric(subset)), label, subset is selection.chosen
        )

    return LineChart(
        title,
        {method: [build_point(subset) for subset in sweep] for method, sweep in sweeps.items()},
        {
            str(count): scale_x(count)
            for count in range(1, max_count + 1)
            if max_count <= 12 or count % 2 == 0
        },
        {
            f"{tenth / 10:.1f}": scale_y(tenth / 10)
            for tenth in range(min_tenths, max_tenths + 1)
            if max_tenths - min_tenths <= 10 or tenth % 2 == 0
        },
    )
