"""Looks up a customer's visits with all their results, and appends to them."""

import datetime
import re
from dataclasses import astuple, dataclass
from decimal import Decimal
from sqlite3 import Connection

from midas_es.ingestion.cleaning.identifiers import SCIENTIFIC_NOTATION_PATTERN
from midas_es.results.recording import VisitResult
from midas_es.workspace.visit_lists import VisitRow

_RESULT_COLUMNS = "date, result, note, recovered_kwh, reading_found, crew, stop"  # the fields of VisitResult
_COPIED_COLUMNS = (
    "customer_id, chosen_as, campaign_id, planned_date, crew, stop, zone, score, estimated_kwh, rules"
)


@dataclass(frozen=True)
class StoredVisit:
    """A visit of the history, with every result that it has had."""

    id: int
    customer_id: str
    campaign_id: int | None
    planned_date: datetime.date | None  # outside a campaign, as its row gave it
    crew: str | None
    stop: str | None
    is_replaced: bool  # its campaign was planned again
    results: tuple[VisitResult, ...]  # the current one is last
    source_path: str | None  # of the current result


def _read_visits(connection: Connection, condition: str, *parameters: str | None) -> list[StoredVisit]:
    visits = []
    for visit_id, customer_id, campaign_id, planned_date, crew, stop, is_replaced in connection.execute(
        "SELECT visits.id, customer_id, campaign_id, planned_date, crew, stop, is_replaced "
        f"FROM visits LEFT JOIN campaigns ON campaigns.id = campaign_id WHERE {condition}",
        parameters,
    ).fetchall():
        rows = connection.execute(
            f"SELECT {_RESULT_COLUMNS}, source_path FROM results WHERE visit_id = ? ORDER BY id", [visit_id]
        ).fetchall()
        visits.append(
            StoredVisit(
                visit_id,
                customer_id,
                campaign_id,
                datetime.date.fromisoformat(planned_date) if planned_date else None,
                crew,
                stop,
                bool(is_replaced),
                tuple(VisitResult(datetime.date.fromisoformat(date), *cells) for date, *cells, _ in rows),
                rows[-1][-1] if rows else None,
            )
        )
    return visits


def is_rounded_id(customer_id: str) -> bool:
    """Return whether a spreadsheet wrote `customer_id` in scientific notation, such as 4,10377E+13."""
    return re.match(SCIENTIFIC_NOTATION_PATTERN, customer_id) is not None


def find_similar_visits(connection: Connection, row: VisitRow) -> list[StoredVisit]:
    """Return the visits of the customers whose id a spreadsheet may have changed to that of `row`."""
    condition = "upper(ltrim(customer_id, '0')) = upper(ltrim(?, '0'))"
    visits = [
        visit
        for visit in _read_visits(connection, condition, row.customer_id)
        # The id of an unplanned visit did not come from the bills, so it may be the altered one.
        if visit.campaign_id
        or visit.customer_id == row.customer_id
        or len(visit.customer_id) > len(row.customer_id)
    ]
    if visits or not is_rounded_id(row.customer_id):
        return visits
    number = Decimal(row.customer_id.replace(",", "."))
    tolerance = Decimal("0.5").scaleb(int(number.as_tuple().exponent))
    return [
        visit
        for visit in _read_visits(connection, "crew = ? AND stop = ?", row.crew, row.stop)
        if visit.customer_id.isdecimal() and abs(Decimal(visit.customer_id) - number) <= tolerance
    ]


def find_stop_customers(connection: Connection, row: VisitRow) -> set[str]:
    """Return the ids of the customers that were planned for the `planned_date`, crew and stop of `row`."""
    if row.planned_date is None:
        return set()
    condition = "planned_date = ? AND crew = ? AND stop = ?"
    visits = _read_visits(connection, condition, row.planned_date.isoformat(), row.crew, row.stop)
    return {visit.customer_id for visit in visits}


def is_desk_check(connection: Connection, customer_id: str, row: VisitRow) -> bool:
    """Return whether `row` has a campaign's date but no stop, and `customer_id` has been a suspect."""
    if row.planned_date is None or row.stop is not None:
        return False
    query = (
        "SELECT EXISTS (SELECT 1 FROM campaigns WHERE date = ?) AND EXISTS "
        "(SELECT 1 FROM suspects WHERE run_id IN (SELECT id FROM runs) AND customer_id = ?)"
    )
    return bool(connection.execute(query, [row.planned_date.isoformat(), customer_id]).fetchone()[0])


def insert_unplanned_visit(connection: Connection, customer_id: str, row: VisitRow) -> int:
    """Insert a visit to `customer_id` that belongs to no campaign, as `row` describes it. Return its id."""
    chosen_as = row.chosen_as if row.chosen_as in ("suspect", "random") else "unplanned"
    if is_desk_check(connection, customer_id, row):
        chosen_as = "desk"
    planned_date = row.planned_date.isoformat() if row.planned_date else None
    query = "INSERT INTO visits (customer_id, chosen_as, zone, planned_date) VALUES (?, ?, ?, ?) RETURNING id"
    return int(connection.execute(query, [customer_id, chosen_as, row.zone, planned_date]).fetchone()[0])


def insert_repeat_visit(connection: Connection, visit: StoredVisit) -> int:
    """Insert another visit with the campaign and the reasons of `visit`, and return its id."""
    query = f"INSERT INTO visits ({_COPIED_COLUMNS}) SELECT {_COPIED_COLUMNS} FROM visits WHERE id = ?"
    return int(connection.execute(f"{query} RETURNING id", [visit.id]).fetchone()[0])


def append_result(connection: Connection, visit_id: int, result: VisitResult, source_path: str) -> None:
    """Make `result`, from the file `source_path`, the current result of `visit_id`."""
    date, *cells = astuple(result)
    connection.execute(
        f"INSERT INTO results (visit_id, {_RESULT_COLUMNS}, source_path) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [visit_id, date.isoformat(), *cells, source_path],
    )
