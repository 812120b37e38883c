"""The recent hours of a customer's load curve, for its heat map."""

import datetime
from dataclasses import dataclass, field

import numpy as np

from midas_es.common.dates import HOURS_PER_DAY
from midas_es.engine.evaluation import values as vectors
from midas_es.miners.facts.curve_history import RECENT_DAYS, YEAR_DAYS
from midas_es.miners.facts.fact_source import PointInTimeFacts

_DEFAULT_DAY_COUNT = 112  # More are shown, up to a year, to include a step.
_MIN_MARKED_STEP = 0.3


@dataclass(frozen=True)
class HourlyCurve:
    """Consecutive days of one customer.

    Attributes:
        first_date: The day of the first row of `net_kw`.
        net_kw: Import less export, by day and hour. None for an hour that was estimated or not received.
        step_date: The day on which use stepped down, if it is among these.
    """

    first_date: datetime.date
    net_kw: tuple[tuple[float | None, ...], ...] = field(repr=False)
    step_date: datetime.date | None


def build_hourly_curves(facts: PointInTimeFacts) -> list[HourlyCurve | None]:
    """Return the curve of each subject of `facts`, or None if it has no hours in the year before its day."""
    if (curves := facts.partition.daily_curves) is None:
        return [None] * len(facts.days)
    has_step = facts.get_numeric_fact("curve_step") >= _MIN_MARKED_STEP
    step_days = np.where(has_step, facts.get_numeric_fact("curve_step_date"), np.nan)
    starts, stops = (
        curves.find_first_rows(facts.customer_indices, days) for days in (facts.days - YEAR_DAYS, facts.days)
    )

    def build_curve(start: int, stop: int, as_of_day: float, step_day: float) -> HourlyCurve | None:
        is_shown = np.isfinite(curves.hourly_kw[start:stop]).any(1) & (
            curves.voided_on[start:stop] >= as_of_day
        )
        if not len(rows := start + np.flatnonzero(is_shown)):
            return None
        days = curves.dates[rows]
        step_day = step_day if days[0] < step_day <= days[-1] else np.nan
        first_day = max(days[0], np.fmin(days[-1] + 1 - _DEFAULT_DAY_COUNT, step_day - RECENT_DAYS))
        rows = rows[days >= first_day]
        net_kw = np.full((int(days[-1] - first_day) + 1, HOURS_PER_DAY), np.nan)
        net_kw[(curves.dates[rows] - first_day).astype(int)] = curves.hourly_net_kw[rows]
        cells = net_kw.astype(object)
        cells[np.isnan(net_kw)] = None
        step_date = None if np.isnan(step_day) else vectors.convert_to_date(step_day)
        return HourlyCurve(vectors.convert_to_date(first_day), tuple(map(tuple, cells)), step_date)

    return list(map(build_curve, starts, stops, facts.days, step_days, strict=True))
