"""A customer's meter events, as an inspector is shown them."""

import datetime
from collections import Counter
from dataclasses import dataclass

from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.miners.facts.fact_source import PointInTimeFacts


@dataclass(frozen=True)
class EventRecord:
    """The events of one day that share a category and a code. `is_shared` is known only for an outage."""

    date: datetime.date
    category: str
    code: str
    is_shared: bool | None
    count: int


def build_event_records(facts: PointInTimeFacts) -> list[tuple[EventRecord, ...]]:
    """Return the events that each subject of `facts` can see, oldest first."""
    counts_by_subject = [Counter[tuple[datetime.date, str, str, bool | None]]() for _ in facts.days]
    if facts.has_table("events"):
        selection = select_window_rows(facts.get_table("events"))
        events = facts.partition.get_table("events").frame.iloc[selection.rows]
        events = events.reindex(columns=["date", "event", "code", "shared_outage"])
        rows = events.astype(object).where(events.notna(), None).to_numpy().tolist()
        for index, (date, category, code, is_shared) in zip(
            selection.segments.get_segment_ids(), rows, strict=True
        ):
            counts_by_subject[index][date.date(), category, code, is_shared] += 1
    return [tuple(EventRecord(*key, count) for key, count in counts.items()) for counts in counts_by_subject]
