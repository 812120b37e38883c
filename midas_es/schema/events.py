"""The categories and columns of the table `events`."""

from midas_es.common.messages import Message
from midas_es.engine.symbols import DataType, Symbol

UNKNOWN_EVENT = "unknown"
# The label of each category, as a noun phrase that can follow "its last".
EVENT_LABELS = {
    "cover_opened": Message("event.cover-opened", "opening of the meter's cover"),
    "terminal_cover_opened": Message("event.terminal-cover-opened", "opening of the terminal cover"),
    "magnetic_field": Message("event.magnetic-field", "magnetic field alarm"),
    "bypass": Message("event.bypass", "bypass alarm"),
    "current_without_voltage": Message("event.current-without-voltage", "alarm of current without voltage"),
    "tamper": Message("event.tamper", "unspecified tamper alarm"),
    "reverse_flow": Message("event.reverse-flow", "reverse flow alarm"),
    "phase_loss": Message("event.phase-loss", "loss of a phase"),
    "current_circuit_open": Message("event.current-circuit-open", "open current circuit alarm"),
    "neutral_disturbed": Message("event.neutral-disturbed", "disturbed neutral alarm"),
    "meter_fault": Message("event.meter-fault", "meter fault alarm"),
    "power_outage": Message("event.power-outage", "power outage"),
    "power_restored": Message("event.power-restored", "return of power"),
    "disconnect": Message("event.disconnect", "disconnection"),
    "power_limit_trip": Message("event.power-limit-trip", "trip of the power limiter"),
    "reconnect": Message("event.reconnect", "reconnection"),
    "voltage_while_disconnected": Message(
        "event.voltage-while-disconnected", "alarm of voltage while disconnected"
    ),
    "clock_changed": Message("event.clock-changed", "change of the meter's clock"),
    "wrong_password": Message("event.wrong-password", "access with a wrong password"),
    "local_port_used": Message("event.local-port-used", "use of the local port"),
    "settings_changed": Message("event.settings-changed", "change of the meter's settings"),
    "log_cleared": Message("event.log-cleared", "clearing of the meter's data or log"),
    "work_order": Message("event.work-order", "work order"),
    "alarm_cleared": Message("event.alarm-cleared", "end of an alarm"),
    "routine": Message("event.routine", "routine event"),
    UNKNOWN_EVENT: Message("event.unknown", "event with an unknown code"),
}
EVENT_STANDARDS = ("prime", "dlms", "is15959", "iec61968")

EVENT_COLUMNS = {
    "date": Symbol(DataType.DATE, Message("column.event-date", "The day of the event.")),
    "hour": Symbol(DataType.NUMBER, Message("column.event-hour", "The hour of the event, from 0 to 23.")),
    "event": Symbol(
        DataType.TEXT, Message("column.event", "The event's category."), allowed_values=tuple(EVENT_LABELS)
    ),
    "code": Symbol(
        DataType.TEXT, Message("column.event-code", "The event's code or text, such as prime:4:1.")
    ),
    "meter_id": Symbol(DataType.TEXT, Message("column.event-meter-id", "The meter that logged the event.")),
    "shared_outage": Symbol(
        DataType.YES_NO,
        Message(
            "column.shared-outage",
            "For a power outage, whether another customer of the transformer had one on that day.",
        ),
    ),
}
