"""Stores and reads each run's suspects, and the text of its rules."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from sqlite3 import Connection

import pandas as pd


@dataclass(frozen=True)
class StoredRun:
    """One analysis of the workspace's region.

    Attributes:
        as_of_date: The day of the analysis.
        sample_filter: The --where condition, or an empty string.
        rules_checksum: The checksum of the knowledge base.
        customer_count: The number of customers that were scored.
        last_result_id: The id of the last recorded result when the run began.
        suspects: `customer_id`, `score` and `rules` of each suspect.
    """

    as_of_date: datetime.date
    sample_filter: str
    rules_checksum: str
    customer_count: int
    last_result_id: int
    suspects: pd.DataFrame


def store_rule_files(connection: Connection, rules_checksum: str, texts_by_path: Mapping[str, str]) -> None:
    """Store `texts_by_path` under `rules_checksum`. Each distinct text is kept once."""
    if connection.execute("SELECT 1 FROM rule_files WHERE rules_checksum = ?", [rules_checksum]).fetchone():
        return
    for path, text in texts_by_path.items():
        digest = sha256(text.encode()).hexdigest()
        connection.execute("INSERT OR IGNORE INTO rule_texts (sha256, text) VALUES (?, ?)", [digest, text])
        connection.execute(
            "INSERT INTO rule_files SELECT ?, ?, id FROM rule_texts WHERE sha256 = ?",
            [rules_checksum, path.encode(errors="backslashreplace").decode(), digest],
        )


def read_rule_files(connection: Connection, rules_checksum: str) -> dict[str, str]:
    """Return the text of each rule file that was stored under `rules_checksum`, by path."""
    query = "SELECT path, text FROM rule_files JOIN rule_texts ON id = text_id WHERE rules_checksum = ?"
    return dict(connection.execute(query, [rules_checksum]))


def read_latest_rule_files(connection: Connection) -> dict[str, str]:
    """Return the rule files of the run that was stored last, by path."""
    row = connection.execute("SELECT rules_checksum FROM runs ORDER BY id DESC").fetchone()
    return read_rule_files(connection, row[0]) if row else {}


def store_run(connection: Connection, run: StoredRun) -> None:
    """Store `run`, replacing the one with the same day and filter."""
    key = [run.as_of_date.isoformat(), run.sample_filter]
    connection.execute("DELETE FROM runs WHERE as_of_date = ? AND sample_filter = ?", key)
    run_id = connection.execute(
        "INSERT INTO runs (as_of_date, sample_filter, rules_checksum, customer_count, last_result_id) "
        "VALUES (?, ?, ?, ?, ?)",
        [*key, run.rules_checksum, run.customer_count, run.last_result_id],
    ).lastrowid
    # Inserting in key order fills the pages.
    rows = run.suspects[["customer_id", "score", "rules"]].sort_values("customer_id").to_numpy().tolist()
    connection.executemany("INSERT INTO suspects VALUES (?, ?, ?, ?)", ([run_id, *row] for row in rows))


def read_previous_run(
    connection: Connection, as_of_date: datetime.date, sample_filter: str
) -> StoredRun | None:
    """Return the last run before `as_of_date` that had `sample_filter` or no filter, if there is one."""
    row = connection.execute(
        "SELECT id, as_of_date, sample_filter, rules_checksum, customer_count, last_result_id FROM runs "
        "WHERE as_of_date < ? AND sample_filter IN (?, '') ORDER BY as_of_date DESC, sample_filter DESC",
        [as_of_date.isoformat(), sample_filter],
    ).fetchone()
    if row is None:
        return None
    run_id, date, stored_filter, rules_checksum, customer_count, last_result_id = row
    suspects = pd.read_sql_query(
        "SELECT customer_id, score, rules FROM suspects WHERE run_id = ?", connection, params=[run_id]
    ).astype({"customer_id": "str", "score": float, "rules": "str"})
    as_of_date = datetime.date.fromisoformat(date)
    return StoredRun(as_of_date, stored_filter, rules_checksum, customer_count, last_result_id, suspects)
