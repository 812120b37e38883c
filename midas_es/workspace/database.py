"""Opens `history.sqlite`. Each use of it is one transaction.

The rollback journal is used rather than a write-ahead log, so that the history is a single file to copy,
and works on a network drive.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from midas_es.common.errors import InputError
from midas_es.common.messages import Message

SCHEMA_VERSION = 1  # stored as `PRAGMA user_version`
LOCK_TIMEOUT_SECONDS = 60
_MAX_CACHED_PAGE_COUNT = 2**31 - 1
_OWNER_ONLY_MODE = 0o600  # SQLite gives its journal the same mode
_PRIMARY_CODE_MASK = 0xFF  # of an extended result code


def _describe_failure(path: Path, error: sqlite3.Error | OSError) -> Message:
    match getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK:
        case sqlite3.SQLITE_BUSY:
            return Message(
                "history.locked",
                "Another program has held {path} for over {seconds} seconds, so nothing was stored. "
                "Let it finish or close it, and run the command again.",
                path=path,
                seconds=LOCK_TIMEOUT_SECONDS,
            )
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
            return _describe_damage(path, str(error))
    return Message(
        "history.access-failed",
        "Cannot use {path}: {reason}. The history is unchanged. Check that there is room on the disk "
        "and that you may read and write the file, and run the command again.",
        path=path,
        reason=getattr(error, "strerror", None) or str(error),
    )


def _describe_damage(path: Path, reason: Message | str) -> Message:
    return Message(
        "history.damaged",
        "{path} is damaged, or is not a history ({reason}). Restore it from a backup, or move it away to "
        "start a new history.",
        path=path,
        reason=reason,
    )


def _has_schema(connection: sqlite3.Connection, path: Path) -> bool:
    """Return whether `connection` has the tables. Raise `InputError` for a schema that is not ours."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise InputError(
            Message(
                "history.newer-schema",
                "{path} has schema version {version}, and this midas-es reads up to version "
                "{supported_version}. The file is unchanged. Upgrade midas-es.",
                path=path,
                version=version,
                supported_version=SCHEMA_VERSION,
            )
        )
    if version < 1 and connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
        raise InputError(_describe_damage(path, Message("history.no-version", "it has no schema version")))
    return bool(version > 0)


def _create_schema(connection: sqlite3.Connection) -> None:
    connection.executescript(files(__package__).joinpath("schema.sql").read_text("utf-8"))
    connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


@contextmanager
def _connect_database(path: Path | str) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `path`. Closing it rolls back a transaction that was not committed."""
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True)) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = EXTRA")  # a commit survives a power cut
            yield connection
    except sqlite3.DatabaseError as error:
        raise InputError(_describe_failure(Path(path), error)) from error


@contextmanager
def read_history(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a consistent snapshot of the history at `path`. An absent one is empty, and is not created.

    Raises:
        InputError: The file is locked, damaged, unreadable or from a newer version.
    """
    if path.exists():
        with _connect_database(path) as connection:
            connection.execute("BEGIN")
            if _has_schema(connection, path):
                yield connection
                return
    with _connect_database(":memory:") as connection:
        _create_schema(connection)
        yield connection


@contextmanager
def write_history(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield the history at `path` under its write lock, and commit if the block raises no exception.

    Raises:
        InputError: The file is locked, damaged, unwritable or from a newer version, or the disk is full.
    """
    try:
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, _OWNER_ONLY_MODE))
    except OSError as error:
        raise InputError(_describe_failure(path, error)) from error
    with _connect_database(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        if not _has_schema(connection, path):
            _create_schema(connection)
        yield connection
        connection.execute("COMMIT")


def allow_concurrent_reads(connection: sqlite3.Connection) -> None:
    """Keep the changes of `connection` in memory until the commit: spilling them would lock out readers."""
    connection.execute(f"PRAGMA cache_spill = {_MAX_CACHED_PAGE_COUNT}")
