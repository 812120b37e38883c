import os
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import midas_es
from midas_es import InputError
from midas_es.workspace import database
from midas_es.workspace.customer_history import read_customer_verdicts
from midas_es.workspace.database import read_history, write_history
from midas_es.workspace.runs import read_latest_rule_files
from midas_es.workspace.visits import read_visits
from tests.support.workspace import (
    HISTORY_PATH,
    dump_history,
    read_stored_rows,
    record_lines,
    store_visits,
    write_list,
)

VERSION_1_PATH = Path(__file__).parents[1] / "released/history_version_1.sql"
VALID_LINE = "A,1,1,2025-10-07,fraud,,"


def execute_script(script):
    with closing(sqlite3.connect(HISTORY_PATH)) as connection:
        connection.executescript(script)


def capture_error_id(function, *arguments):
    with pytest.raises(InputError) as raised:
        function(*arguments)
    return raised.value.message.id


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_history_and_journal_are_readable_by_owner_only():
    with write_history(HISTORY_PATH):
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path().glob("history*")}
    assert modes == {"history.sqlite": 0o600, "history.sqlite-journal": 0o600}


def test_reading_creates_no_history_and_accepts_empty_file():
    assert midas_es.export().empty
    assert not HISTORY_PATH.exists()
    HISTORY_PATH.touch()  # as a command that was killed before its first commit leaves it
    assert midas_es.export().empty
    assert record_lines(VALID_LINE) == ["unplanned"]


def test_version_1_history_is_read_and_extended():
    execute_script(VERSION_1_PATH.read_text("utf-8"))
    assert read_stored_rows("customer_id", "date", "result", "recovered_kwh", "chosen_as") == [
        ("007", "2023-01-04", "fraud", 1300, "suspect"),
        ("steady", "2023-01-01", "pending", None, "random"),
    ]
    assert record_lines("steady,1,2,05/01/2023,clean,,") == ["new"]
    with read_history(HISTORY_PATH) as connection:
        assert list(read_latest_rule_files(connection)) == ["kb/own.rules"]
        assert read_visits(connection, "steady")["result"].tolist() == ["clean"]
        assert [verdict.suspect_score for verdict in read_customer_verdicts(connection, "007")] == [25]
        assert [verdict.suspect_score for verdict in read_customer_verdicts(connection, "steady")] == [None]


def test_schema_changes_only_with_its_version():
    def read_schema():
        with read_history(HISTORY_PATH) as connection:
            return sorted(connection.execute("SELECT name, sql FROM sqlite_schema"))

    current_schema = read_schema()
    execute_script(VERSION_1_PATH.read_text("utf-8"))
    assert (read_schema(), database.SCHEMA_VERSION) == (current_schema, 1)


@pytest.mark.parametrize(
    ("create_file", "expected_id"),
    [
        (lambda: execute_script("PRAGMA user_version = 2"), "history.newer-schema"),
        (lambda: execute_script("CREATE TABLE other (a)"), "history.damaged"),
        (lambda: HISTORY_PATH.write_text("customer_id,result\n" * 50), "history.damaged"),
    ],
)
def test_unusable_history_is_reported_and_left_unchanged(create_file, expected_id):
    create_file()
    content = HISTORY_PATH.read_bytes()
    assert capture_error_id(record_lines, VALID_LINE) == expected_id
    assert capture_error_id(midas_es.performance) == capture_error_id(midas_es.analyze) == expected_id
    assert HISTORY_PATH.read_bytes() == content


def test_full_disk_stores_nothing(monkeypatch):
    store_visits(["A", "B"])
    dump, connect = dump_history(), sqlite3.connect
    lines = VALID_LINE, f"B,1,2,2025-10-07,clean,{'x' * 20_000},"

    def connect_without_free_pages(*arguments, **options):
        (connection := connect(*arguments, **options)).execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_without_free_pages)
        assert capture_error_id(record_lines, *lines) == "history.access-failed"
    assert dump_history() == dump
    assert record_lines(*lines) == ["new", "new"]


def test_locked_history_times_out_with_message(monkeypatch):
    store_visits(["A"])
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.01)
    with write_history(HISTORY_PATH):
        assert capture_error_id(record_lines, VALID_LINE) == "history.locked"
        assert read_stored_rows("result") == [("pending",)]


def test_concurrent_records_store_each_result_once():
    """The commands also race to create the file."""
    lines = [f"C{index},1,{index},2025-10-07,fraud,,10" for index in range(40)]
    paths = [write_list(*lines[start : start + 25], name=f"{start}.csv") for start in (0, 5, 10, 15)]
    record = midas_es.record
    with ThreadPoolExecutor(len(paths)) as executor:
        summaries = list(executor.map(record, paths))
    assert sum(len(summary.select_rows("unplanned")) for summary in summaries) == 40
    assert midas_es.export()["recovered_kwh"].tolist() == [10] * 40
