"""A recording's SQLite file. docs/recording.md describes the format."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scheduler_core.pools.finished_job import FinishedJob
from scheduler_core.pools.pool import BadRequest, Refused

FORMAT_VERSION = 1
FILE_NAME = "recording.db"

_BUSY_SECONDS = 60
# The largest blob is last in its table, since SQLite reads through a row to reach a column.
_SCHEMA = f"""
BEGIN;
PRAGMA auto_vacuum = FULL;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE moments (
    time INTEGER PRIMARY KEY, is_full INTEGER NOT NULL, is_after_gap INTEGER NOT NULL,
    has_silent_feed INTEGER NOT NULL, interval REAL NOT NULL, first_event INTEGER,
    figures TEXT NOT NULL, header TEXT NOT NULL, events BLOB, history BLOB, changes BLOB NOT NULL
);
CREATE INDEX full_moments ON moments (time) WHERE is_full;
CREATE TABLE templates (batch INTEGER PRIMARY KEY, last_used INTEGER NOT NULL, list BLOB NOT NULL);
CREATE TABLE finished (
    moment INTEGER NOT NULL, cluster_id INTEGER NOT NULL, proc_id INTEGER NOT NULL,
    q_date INTEGER NOT NULL, origin INTEGER NOT NULL, {", ".join(FinishedJob._fields)}
);
CREATE UNIQUE INDEX finished_ids ON finished (cluster_id, proc_id, q_date, origin);
CREATE TABLE waits (
    cluster_id INTEGER, schedd TEXT, moment INTEGER, reasons TEXT NOT NULL,
    PRIMARY KEY (cluster_id, schedd, moment)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Database:
    """It has a rollback journal: a write-ahead log needs room even to be read, and fails on NFS."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def using(self, verb: str = "read") -> Iterator[sqlite3.Connection]:
        """The connection, for one thread at a time."""
        with self._lock, self.failing_as(verb):
            yield self._connection or self._connect()

    @contextmanager
    def failing_as(self, verb: str) -> Iterator[None]:
        """Turn a failure of SQLite's, or a damaged blob, into a PoolError."""
        try:
            yield
        except (sqlite3.Error, OSError, EOFError, zlib.error, json.JSONDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            raise Refused(f"cannot {verb} the recording in {self.folder}: {cause}") from None

    def query(self, sql: str, *values: object) -> list[Any]:
        with self.using() as connection:
            return connection.execute(sql, values).fetchall()

    def fact(self, name: str, default: Any = None) -> Any:
        found = self.query("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(found[0][0]) if found else default

    @property
    def exists(self) -> bool:
        """Raises Refused if the folder is another user's."""
        try:
            return bool((self.folder / FILE_NAME).stat().st_size)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise Refused(f"cannot read {self.folder}: {error.strerror}") from None

    def create(self) -> None:
        """Make the tables, unless they are there. Raises sqlite3.Error and OSError."""
        (self.folder / FILE_NAME).touch(0o600)
        connection = self._open()
        try:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                connection.executescript(_SCHEMA)
        finally:
            connection.close()

    def close(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

    def _open(self) -> sqlite3.Connection:
        # A reader too opens it for writing, to roll back what a killed recorder had begun.
        uri = f"{(self.folder / FILE_NAME).absolute().as_uri()}?mode=rw"
        return sqlite3.connect(uri, _BUSY_SECONDS, uri=True, check_same_thread=False)

    def _connect(self) -> sqlite3.Connection:
        if not self.exists:
            raise BadRequest(f"there is no recording in {self.folder}; `record` makes one")
        connection = self._open()
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version != FORMAT_VERSION:
                known = f"has format {version}, and this release reads {FORMAT_VERSION}"
                raise BadRequest(f"the recording in {self.folder} {known}")
            # Overwriting what is deleted would take as much room again in the journal.
            connection.execute("PRAGMA secure_delete = OFF")
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection
