"""The columns of the `intervals` table: those that rules use, and those in which times are stored."""

from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType, Symbol

INTERVALS_TABLE = "intervals"
# Both are int32 seconds. The start counts from the midnight of `date`, so it is negative on an earlier day.
START_SECOND_COLUMN, LENGTH_SECONDS_COLUMN = "#start", "#length"

INTERVAL_COLUMNS = {
    "date": Symbol(DataType.DATE, Message("column.interval-date", "The last day that the interval covers.")),
    "period_start": Symbol(
        DataType.DATE, Message("column.interval-start", "When the interval starts, in local time.")
    ),
    "period_end": Symbol(
        DataType.DATE, Message("column.interval-end", "When the interval ends, in local time.")
    ),
    "minutes": Symbol(
        DataType.NUMBER, Message("column.interval-minutes", "Length of the interval."), "minutes"
    ),
    "hour": Symbol(
        DataType.NUMBER,
        Message("column.interval-hour", "The hour of the start, 0 to 23. Missing for a whole day."),
    ),
    "weekday": Symbol(
        DataType.NUMBER, Message("column.interval-weekday", "The day of the week of the start. 1 is Monday.")
    ),
    "kwh": Symbol(DataType.NUMBER, Message("column.interval-kwh", "Energy imported."), "kWh"),
    "kw": Symbol(DataType.NUMBER, Message("column.interval-kw", "Mean power imported."), "kW"),
    "kwh_export": Symbol(DataType.NUMBER, Message("column.interval-kwh-export", "Energy exported."), "kWh"),
    "estimated": Symbol(
        DataType.YES_NO, Message("column.interval-estimated", "The value is estimated or profiled.")
    ),
}
# These have a computed or default value, so no input lacks them.
DERIVED_INTERVAL_COLUMNS = frozenset(INTERVAL_COLUMNS.keys() - {"kwh", "kwh_export"})
