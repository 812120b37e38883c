"""Words a customer's meter events, for the terminal and for the HTML page."""

import datetime
from collections.abc import Sequence

from midas_es.common.messages import Message, PluralMessage
from midas_es.results.event_records import EventRecord
from midas_es.schema.events import EVENT_LABELS

EVENTS_HEADING = Message("event-view.heading", "Meter events")
_MAX_LISTED_COUNT = 3  # of each category, so that frequent events do not hide rare ones
_MAX_CODE_LENGTH = 40


def _describe_occurrence(event: EventRecord) -> Message | datetime.date:
    remarks: list[Message | str] = [event.code[:_MAX_CODE_LENGTH]] if event.code != event.category else []
    if event.count > 1:
        remarks.append(
            PluralMessage("event-view.repeats", "{count:,} time", "{count:,} times", count=event.count)
        )
    if event.is_shared is not None:
        remarks.append(
            Message("event-view.shared-outage", "neighbours too")
            if event.is_shared
            else Message("event-view.lone-outage", "no neighbour")
        )
    if not remarks:
        return event.date
    return Message("event-view.occurrence", "{date} ({remarks})", date=event.date, remarks=remarks)


def describe_events(events: Sequence[EventRecord]) -> list[tuple[str, Message]]:
    """Return the label of each category in `events` and its latest dates, with the tamper alarms first."""
    records_by_category: dict[str, list[EventRecord]] = {category: [] for category in EVENT_LABELS}
    for event in reversed(events):
        records_by_category[event.category].append(event)
    lines = []
    for category, records in records_by_category.items():
        if not records:
            continue
        occurrences = list(map(_describe_occurrence, records[:_MAX_LISTED_COUNT]))
        if earlier_count := sum(record.count for record in records[_MAX_LISTED_COUNT:]):
            occurrences.append(
                PluralMessage(
                    "event-view.earlier",
                    "and {count:,} more on {date}",
                    "and {count:,} more since {date}",
                    count=earlier_count,
                    date=records[-1].date,
                )
            )
        label = str(EVENT_LABELS[category])
        lines.append(
            (label[:1].upper() + label[1:], Message("event-view.dates", "{dates}", dates=occurrences))
        )
    return lines
