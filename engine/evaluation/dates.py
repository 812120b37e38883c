"""The time units of the rule language."""

from midas_es.common.arrays import Array
from midas_es.common.dates import shift_months

DAYS_PER_MONTH = 365.25 / 12
DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": DAYS_PER_MONTH, "years": 365.25}


def shift_days(days: Array, count: int, unit: str) -> Array:
    """Add `count` times `unit` to the day numbers `days`. Months and years follow the calendar."""
    if unit in ("days", "weeks"):
        return days + count * DAYS_PER_UNIT[unit]
    return shift_months(days, count * (12 if unit == "years" else 1))
