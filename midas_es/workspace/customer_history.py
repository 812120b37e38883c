"""Adds what only the history knows to customers' details: past verdicts, readings and planned visits."""

import datetime
from dataclasses import replace
from sqlite3 import Connection

from midas_es.results.customer_detail import CustomerDetail, PastVerdict, VisitRecord

# A run with a filter says nothing about a customer who was no suspect in it.
_VERDICT_QUERY = (
    "SELECT as_of_date, max(score) FROM runs LEFT JOIN suspects ON run_id = id AND customer_id = ? "
    "WHERE sample_filter = '' OR score IS NOT NULL GROUP BY as_of_date ORDER BY as_of_date"
)
# The first term selects the index `visits_by_customer`.
_VISIT_QUERY = (
    "SELECT date, result, reading_found FROM current_visits "
    "WHERE upper(ltrim(customer_id, '0')) = upper(ltrim(:id, '0')) AND customer_id = :id ORDER BY date"
)


def read_customer_verdicts(connection: Connection, customer_id: str) -> list[PastVerdict]:
    """Return the outcome of `customer_id` in each run of the history at `connection`, oldest first."""
    rows = connection.execute(_VERDICT_QUERY, [customer_id])
    return [PastVerdict(datetime.date.fromisoformat(date), score) for date, score in rows]


def add_customer_history(connection: Connection, detail: CustomerDetail) -> CustomerDetail:
    """Return `detail` with its earlier verdicts, the readings found, and its planned visits."""
    readings_by_visit = {
        (datetime.date.fromisoformat(date), result): reading
        for date, result, reading in connection.execute(_VISIT_QUERY, {"id": detail.customer_id})
    }
    past_visits = [
        replace(visit, reading_found=readings_by_visit.get((visit.date, visit.result), visit.reading_found))
        for visit in detail.visits
    ]
    planned_visits = [
        VisitRecord(date, result, "", ())
        for date, result in readings_by_visit
        if result == "pending" and date >= detail.as_of_date
    ]
    verdicts = read_customer_verdicts(connection, detail.customer_id)
    return replace(
        detail,
        visits=(*past_visits, *planned_visits),
        past_verdicts=tuple(verdict for verdict in verdicts if verdict.date < detail.as_of_date),
    )
