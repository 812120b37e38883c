"""Finds the local times that clocks repeat or skip. A file does not name its time zone, so any may apply."""

from datetime import datetime, timedelta
from functools import cache
lazy from zoneinfo import ZoneInfo, available_timezones

_SECOND = timedelta(seconds=1)


@cache
def _load_time_zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones() if "/" in name]


@cache
def _compute_offset_changes(local_time: datetime) -> set[timedelta]:
    """Return the changes of UTC offset that make `local_time` ambiguous or absent in some time zone."""
    later_time = local_time.replace(fold=1)
    return {
        (zone.utcoffset(later_time) or timedelta()) - (zone.utcoffset(local_time) or timedelta())
        for zone in _load_time_zones()
    }


def is_repeated_time(label: datetime) -> bool:
    """Return whether `label` starts or ends an interval of an hour that some time zone has twice."""
    return any(
        change < timedelta() for time in (label, label - _SECOND) for change in _compute_offset_changes(time)
    )


def is_skipped_time(local_time: datetime) -> bool:
    """Return whether some time zone skips `local_time`."""
    return any(change > timedelta() for change in _compute_offset_changes(local_time))
