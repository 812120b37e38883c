"""Calendar arithmetic on day numbers, which count the days since 1970-01-01."""

import numpy as np

from midas_es.common.arrays import Array, DateArray, FloatArray, IntArray

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400
HOURS_PER_DAY = 24
DAYS_PER_WEEK = 7
DAYS_PER_COMMON_YEAR = 365
DAYS_PER_LEAP_YEAR = 366
MONTHS_PER_YEAR = 12
EPOCH_YEAR = 1970
DAY_KEY_STRIDE = 2**32  # A key `customer * DAY_KEY_STRIDE + day` sorts by customer and day.
ONE_DAY = np.timedelta64(SECONDS_PER_DAY, "s")

_EPOCH = np.datetime64(0, "s")
_EPOCH_WEEKDAY = 3  # a Thursday

_MIN_LOOKUP_SIZE = 1000  # Above this size, a lookup table is much faster than numpy's calendar conversion.


def get_month_index(days: Array) -> IntArray:
    """Return the months since January 1970 for `days`, none of which may be missing."""
    days = np.asarray(days).astype(np.int64)
    if days.size > _MIN_LOOKUP_SIZE and (last := days.max()) - (first := days.min()) < days.size // 2:
        return np.asarray(get_month_index(np.arange(first, last + 1))[days - first])
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def get_week_index(days: Array) -> IntArray:
    """Return the weeks, which start on a Monday, since that of 1970-01-01 for `days`."""
    return np.asarray((days + _EPOCH_WEEKDAY) // DAYS_PER_WEEK, np.int64)


def get_weekday(days: Array) -> IntArray:
    """Return the day of the week of `days`, from 0 for Monday."""
    return np.asarray((days + _EPOCH_WEEKDAY) % DAYS_PER_WEEK, np.int64)


def get_month_start(months: Array) -> FloatArray:
    """Return the day number of the first day of each month index in `months`."""
    months = np.asarray(months)
    if months.size > _MIN_LOOKUP_SIZE and (last := months.max()) - (first := months.min()) < months.size // 2:
        return np.asarray(get_month_start(np.arange(first, last + 1))[months - first])
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(float)


def shift_months(days: Array, month_counts: int | IntArray) -> FloatArray:
    """Shift the period boundaries `days` (first days, or exclusive ends) by `month_counts` months.

    A day that the target month lacks rolls forward: a month before 31 March is 1 March. NaN stays NaN.
    """
    placeholder_day = np.fmax.reduce(days, None, initial=0)  # A missing day may have any month.
    months = get_month_index(np.fmin(days, placeholder_day))
    target_months = months + month_counts
    same_days = get_month_start(target_months) + days - get_month_start(months)
    return np.asarray(np.minimum(same_days, get_month_start(target_months + 1)))


def shift_period_ends(last_dates: DateArray, month_counts: int | IntArray) -> DateArray:
    """Shift the inclusive period ends `last_dates` by `month_counts` months.

    The boundary is the following day, so a month's last day stays the last: a month before 31 March
    is the last day of February. NaT stays NaT.
    """
    exclusive_ends = (last_dates - _EPOCH) / ONE_DAY + 1
    last_days = shift_months(exclusive_ends, month_counts) - 1
    return np.asarray(_EPOCH + last_days * ONE_DAY)
