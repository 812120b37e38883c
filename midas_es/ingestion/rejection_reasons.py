"""Reasons for rejecting a row. Those that depend on the table are in its `TableSchema`.

The English template is the value in the `reason` column of --rejects, so it must not change.
"""

from midas_es.common.messages import Message
from midas_es.schema.tables import TABLE_SCHEMAS

BLANK = Message("rejection.blank", "blank")
REPEATED_HEADER = Message("rejection.repeated-header", "repeated header")
TOTAL = Message("rejection.total", "total")
TITLE = Message("rejection.title", "title or footnote")
EXCESS_CELLS = Message("rejection.excess-cells", "more cells than the header")
MISSING_CELLS = Message("rejection.missing-cells", "fewer cells than the header")
ROUNDED_ID = Message("rejection.rounded-id", "id rounded by a spreadsheet")
NO_DATE = Message("rejection.no-date", "no date")
NO_ENERGY = Message("rejection.no-energy", "no energy")
INVALID_DATE = Message("rejection.invalid-date", "unreadable date")
INVALID_HOUR = Message("rejection.invalid-hour", "unreadable hour")
INVALID_ENERGY = Message("rejection.invalid-energy", "unreadable energy")
UNKNOWN_SERVICE = Message("rejection.unknown-service", "unknown service")
UNKNOWN_UNIT = Message("rejection.unknown-unit", "unknown unit")
NOT_SELECTED = Message("rejection.not-selected", "not selected by the map")
EXPORTED_ENERGY = Message("rejection.exported-energy", "exported energy")
NOT_ACTIVE_ENERGY = Message("rejection.not-active-energy", "not active electrical energy")
INCLUDED_IN_TOTAL = Message("rejection.included-in-total", "included in the total of another row")
FAILED_READING = Message("rejection.failed-reading", "failed reading")
NEGATIVE_PERIOD = Message("rejection.negative-period", "ends before it starts")
DATE_OUTLIER = Message("rejection.date-outlier", "stray date")
DUPLICATE = Message("rejection.duplicate", "duplicate")
CANCELLED = Message("rejection.cancelled", "cancelled")
SUPERSEDED_CUSTOMER = Message("rejection.superseded-customer", "another row for the same customer")
NO_RESULT = Message("rejection.no-result", "no known result and no note")
NO_EVENT = Message("rejection.no-event", "no event")
UNASSIGNED_METER = Message("rejection.unassigned-meter", "meter of no single customer on that date")
RESOLVED_PENDING = Message("rejection.resolved-pending", "pending, and since given a result")

# --rejects has one set of reasons for all tables, so it lists transformer readings under those of bills.
_EXPORTED_REASONS = {
    TABLE_SCHEMAS["transformers"].missing_key_reason: TABLE_SCHEMAS["bills"].missing_key_reason,
    TABLE_SCHEMAS["transformers"].superseded_reason: TABLE_SCHEMAS["bills"].superseded_reason,
}


def get_export_text(reason: Message) -> str:
    """Return the value of `reason` in the `reason` column of --rejects, which is never translated."""
    return _EXPORTED_REASONS.get(reason, reason).template
