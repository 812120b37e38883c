"""What `record` did with each row of the visit lists."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from midas_es.common.messages import Message

CANCELLED_RESULT = "cancelled"  # withdraws a planned visit, or a result that was recorded by mistake


class RowOutcome(StrEnum):
    """The effect of a row on the history."""

    NEW = auto()  # the first result of a planned visit or a desk check
    UNPLANNED = auto()  # the result of a visit that is in no campaign
    CORRECTED = auto()
    UNCHANGED = auto()
    OUTDATED = auto()  # it repeats a result that was later corrected, so it was not stored
    PENDING = auto()


@dataclass(frozen=True)
class RowLocation:
    """The file or sheet of a row, and its line number."""

    source: str
    line: int

    def describe_line(self) -> Message:
        """Return the location as the prefix of a message."""
        return Message("record.location", "{source}, line {line}", source=self.source, line=self.line)


@dataclass(frozen=True)
class VisitResult:
    """What a crew reported about one visit. A blank cell is None."""

    date: datetime.date
    result: str
    note: str | None
    recovered_kwh: float | None
    reading_found: float | None
    crew: str | None
    stop: str | None


@dataclass(frozen=True)
class RecordedRow:
    """One row of a visit list, with the result that it gives and the one that its visit had."""

    location: RowLocation
    customer_id: str
    outcome: RowOutcome
    result: VisitResult | None = None
    previous_result: VisitResult | None = None


@dataclass(frozen=True)
class RecordingSummary:
    """The outcome of every row that `record` read, and the number of visits that are still pending."""

    rows: Sequence[RecordedRow]
    warnings: Sequence[Message]
    pending_count: int

    def select_rows(self, *outcomes: RowOutcome) -> list[RecordedRow]:
        """Return the rows with one of `outcomes`."""
        return [row for row in self.rows if row.outcome in outcomes]
