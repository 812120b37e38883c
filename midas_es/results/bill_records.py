"""A customer's bills as they were billed, before estimates are averaged or months resampled."""

import datetime
from dataclasses import dataclass
from itertools import pairwise

from midas_es.engine.evaluation.windows import select_window_rows
from midas_es.miners.facts.fact_source import PointInTimeFacts


@dataclass(frozen=True)
class BillRecord:
    """One electricity bill of one meter. The fields are columns of the bills, and a missing cell is None."""

    period_start: datetime.date
    period_end: datetime.date
    kwh: float
    estimated: bool | None = None
    reading_skipped: bool | None = None
    meter_id: str | None = None
    register: str | None = None
    index_start: float | None = None
    index_end: float | None = None
    multiplier: float | None = None
    kwh_read: float | None = None
    max_kw: float | None = None
    prepaid_kwh: float | None = None

    @property
    def day_count(self) -> int:
        """The length of the period, which includes both its days."""
        return (self.period_end - self.period_start).days + 1


def build_bill_records(facts: PointInTimeFacts) -> list[tuple[BillRecord, ...]]:
    """Return the bills that each subject of `facts` can see, oldest first."""
    selection = select_window_rows(facts.get_table("bills"))
    bills = facts.partition.bills.frame.iloc[selection.rows].reindex(columns=BillRecord.__match_args__)
    bills = bills.assign(period_start=bills["period_start"].dt.date, period_end=bills["period_end"].dt.date)
    rows = bills.astype(object).where(bills.notna(), None).to_numpy().tolist()
    offsets = [0, *selection.segments.counts.cumsum().tolist()]
    return [tuple(BillRecord(*row) for row in rows[start:stop]) for start, stop in pairwise(offsets)]
