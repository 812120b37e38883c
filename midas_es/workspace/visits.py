"""Stores campaigns, and reads their visits with the current result of each."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

import pandas as pd

INSPECTION_COLUMN_NAMES = ("customer_id", "date", "result", "note", "recovered_kwh")
_VISIT_DTYPES = {
    "customer_id": "str",
    "date": "M8[s]",  # of the visit, or the planned one while it is pending
    "result": "str",
    "note": "str",
    "recovered_kwh": "float",
    "reading_found": "float",
    "campaign_date": "M8[s]",
    "planned_date": "M8[s]",
    "crew": "str",
    "stop": "str",
    "zone": "str",
    "chosen_as": "str",
    "score": "float",
    "estimated_kwh": "float",
    "rules": "str",
    "recorded_at": "str",  # in UTC
}
_PLANNED_COLUMN_NAMES = [
    "customer_id",
    "chosen_as",
    "date",
    "crew",
    "stop",
    "zone",
    "score",
    "unbilled_kwh",
    "rules",
]
_REPLACEABLE_CAMPAIGNS_QUERY = (
    "SELECT id FROM campaigns WHERE date = :date AND NOT is_replaced AND NOT EXISTS "
    "(SELECT 1 FROM current_visits WHERE campaign_id = campaigns.id AND result != 'pending')"
)


@dataclass(frozen=True)
class Revision:
    """The state of the visits. Storing a campaign or a result changes it."""

    last_campaign_id: int
    last_result_id: int


def read_revision(connection: Connection) -> Revision:
    """Return the current revision of the history at `connection`."""
    query = "SELECT (SELECT coalesce(max(id), 0) FROM campaigns), (SELECT coalesce(max(id), 0) FROM results)"
    return Revision(*connection.execute(query).fetchone())


def count_pending_visits(connection: Connection) -> int:
    """Return the number of planned visits that have no result in the history at `connection`."""
    return int(
        connection.execute("SELECT count(*) FROM current_visits WHERE result = 'pending'").fetchone()[0]
    )


def _query_visits(
    connection: Connection, names: Sequence[str], condition: str, **parameters: str | int | None
) -> pd.DataFrame:
    query = f"SELECT {', '.join(names)} FROM current_visits WHERE {condition} ORDER BY visit_id"
    visits = pd.DataFrame(connection.execute(query, parameters).fetchall(), columns=list(names))
    visits = visits.astype({name: _VISIT_DTYPES[name] for name in names})
    return visits.sort_values("date", kind="stable", ignore_index=True)


def read_visits(connection: Connection, customer_id: str | None = None) -> pd.DataFrame:
    """Return the visits of `customer_id`, or of every customer, oldest first. Pending ones are included."""
    condition = "upper(ltrim(customer_id, '0')) = upper(ltrim(:id, '0')) AND customer_id = :id"
    return _query_visits(
        connection, list(_VISIT_DTYPES), "TRUE" if customer_id is None else condition, id=customer_id
    )


def read_inspections(connection: Connection, replaced_date: datetime.date | None = None) -> pd.DataFrame:
    """Return the visits as inspections, without those that a campaign on `replaced_date` would replace."""
    return _query_visits(
        connection,
        INSPECTION_COLUMN_NAMES,
        f"campaign_id IS NULL OR campaign_id NOT IN ({_REPLACEABLE_CAMPAIGNS_QUERY})",
        date=replaced_date.isoformat() if replaced_date else None,
    )


def read_new_findings(
    connection: Connection, last_result_id: int, start_date: datetime.date, end_date: datetime.date
) -> pd.DataFrame:
    """Return the losses and clean visits that a run on `end_date` sees, and one on `start_date` did not.

    The earlier run saw the results up to `last_result_id`.
    """
    return _query_visits(
        connection,
        ("customer_id", "date", "result"),
        # The first term only spares a scan of every visit.
        "visit_id IN (SELECT visit_id FROM results WHERE date >= :start OR id > :id) "
        "AND result NOT IN ('pending', 'no_access') AND date < :end AND (date >= :start OR result_id > :id)",
        id=last_result_id,
        start=start_date.isoformat(),
        end=end_date.isoformat(),
    )


def find_replaceable_campaigns(connection: Connection, date: datetime.date) -> list[int]:
    """Return the ids of the campaigns on `date` that have no result yet."""
    rows = connection.execute(_REPLACEABLE_CAMPAIGNS_QUERY, {"date": date.isoformat()})
    return [campaign_id for (campaign_id,) in rows]


def store_campaign(
    connection: Connection, date: datetime.date, rules_checksum: str, visits: pd.DataFrame
) -> int:
    """Store `visits` as pending, and return the number of pending visits on `date` that they replace.

    `visits` is a campaign's list, with the `rules` that added points. `rules_checksum` identifies their text.
    """
    replaced_count = 0
    for campaign_id in find_replaceable_campaigns(connection, date):
        count_query = "SELECT count(*) FROM current_visits WHERE campaign_id = ?"
        replaced_count += connection.execute(count_query, [campaign_id]).fetchone()[0]
        connection.execute("UPDATE campaigns SET is_replaced = 1 WHERE id = ?", [campaign_id])
    new_campaign_id = connection.execute(
        "INSERT INTO campaigns (date, rules_checksum) VALUES (?, ?)", [date.isoformat(), rules_checksum]
    ).lastrowid
    rows = visits.assign(date=visits["date"].dt.strftime("%Y-%m-%d")).reindex(columns=_PLANNED_COLUMN_NAMES)
    connection.executemany(
        "INSERT INTO visits (campaign_id, customer_id, chosen_as, planned_date, crew, stop, zone, score, "
        "estimated_kwh, rules) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ([new_campaign_id, *row] for row in rows.astype(object).to_numpy().tolist()),  # NaN is NULL
    )
    # A customer who is on the old list and on the new one has a single visit, whichever list comes back.
    connection.execute(
        "DELETE FROM visits WHERE campaign_id IN (SELECT id FROM campaigns WHERE date = ? AND is_replaced) "
        "AND customer_id IN (SELECT customer_id FROM visits WHERE campaign_id = ?) "
        "AND id NOT IN (SELECT visit_id FROM results)",
        [date.isoformat(), new_campaign_id],
    )
    return replaced_count
