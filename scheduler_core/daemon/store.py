"""The queue's database. A commit that has returned survives a crash and a loss of power."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from scheduler_core.model import Job, JobRef
from scheduler_core.scheduler.step import RecordKey, Step
from scheduler_core.support.safe_files import sync_folder
from scheduler_core.wire.messages import AdText, write_ad

FORMAT_VERSION = 1
DATABASE_NAME = "queue.db"
_APPLICATION_ID = int.from_bytes(b"CTUI")
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE records (
        kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
    );
    CREATE TABLE history (
        position INTEGER PRIMARY KEY, cluster INTEGER NOT NULL, proc INTEGER NOT NULL,
        ad TEXT NOT NULL
    );
    CREATE INDEX history_by_job ON history (cluster, proc);
    CREATE TABLE unwritten_logs (
        number INTEGER PRIMARY KEY, uid INTEGER NOT NULL, path BLOB NOT NULL, text BLOB NOT NULL
    );
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    PRAGMA journal_mode = WAL;
"""
_TRIAL_BYTES = 64 * 1024


class StoreError(Exception):
    """The database cannot be read or written. The text is a sentence for the admin."""


class LogEntry(NamedTuple):
    """Text for a job event log. It is saved with the change that it tells of, until written."""

    number: int
    uid: int
    path: str
    text: str


class Store:
    """The database. It only reads until `begin_writing`, so one that is refused stays as it was."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / DATABASE_NAME
        has_journal = Path(f"{self.path}-wal").exists()
        if not self.path.exists() and not has_journal:
            self._create()
        for path in (self.path, *state_dir.glob(f"{DATABASE_NAME}-*")):
            if not path.exists():
                raise StoreError(
                    f"{path} is missing, but its journal is still there: put the database back, or"
                    f" move {DATABASE_NAME}-wal away too"
                )
            if not path.is_file():
                raise StoreError(f"{path} is not a regular file")
        mode = "mode=ro" if has_journal else "immutable=1"
        with self._reading():
            self._db = sqlite3.connect(f"{self.path.as_uri()}?{mode}", uri=True)
            self._check()

    def _create(self) -> None:
        # Build it under another name, so that a database which exists is always whole.
        temporary = self.path.with_suffix(".new")
        with self._writing():
            for leftover in self.path.parent.glob(f"{temporary.name}*"):
                leftover.unlink()
            temporary.touch(0o600)
            with closing(sqlite3.connect(temporary)) as db:
                db.executescript(_SCHEMA)
            temporary.replace(self.path)
            sync_folder(self.path.parent)

    def _check(self) -> None:
        application, version = map(self._pragma, ("application_id", "user_version"))
        if application != _APPLICATION_ID:
            raise self.damaged("it is not a queue database")
        if version != FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has format {version}, from a newer condor-tui; this one reads format"
                f" {FORMAT_VERSION}. It was left untouched: upgrade condor-tui to open it"
            )
        if (result := self._pragma("quick_check(1)")) != "ok":
            raise self.damaged(" ".join(str(result).split()))
        self._db.execute("SELECT 1 FROM records, history, unwritten_logs, facts LIMIT 0")

    def _pragma(self, name: str) -> object:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def damaged(self, cause: object) -> StoreError:
        return StoreError(
            f"{self.path} is damaged ({cause}). It was left untouched: restore a copy, or move it"
            " away to begin with an empty queue. Runs that the new queue does not list are ended"
        )

    def begin_writing(self) -> None:
        self._db.close()
        with self._writing():
            self._db = sqlite3.connect(self.path, timeout=1)
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute(f"PRAGMA journal_size_limit = {8 * 1024**2}")

    def close(self) -> None:
        self._db.close()

    def records(self) -> Iterator[tuple[RecordKey, str]]:
        with self._reading():
            for kind, name, value in self._db.execute("SELECT kind, name, value FROM records"):
                yield RecordKey(kind, name), value

    def unwritten_logs(self) -> list[LogEntry]:
        with self._reading():
            rows = self._db.execute("SELECT * FROM unwritten_logs ORDER BY number").fetchall()
        return [LogEntry(number, uid, *map(os.fsdecode, texts)) for number, uid, *texts in rows]

    def fact(self, name: str) -> str:
        with self._reading():
            row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return os.fsdecode(row[0]) if row else ""

    def set_fact(self, name: str, value: str) -> None:
        if self.fact(name) != value:
            with self._writing(), self._db:
                self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, os.fsencode(value)])

    def history(
        self, refs: Collection[JobRef] | None, before: int | None, limit: int
    ) -> list[tuple[int, AdText]]:
        """Finished jobs with their positions, newest first."""
        query, values = "SELECT position, cluster, proc, ad FROM history WHERE position < ?", []
        if refs is not None:
            query += " AND cluster IN (SELECT value FROM json_each(?))"
            values.append(json.dumps([ref.cluster for ref in refs]))
        wanted = None if refs is None else set(refs)
        found: list[tuple[int, AdText]] = []
        with self._reading():
            rows = self._db.execute(f"{query} ORDER BY position DESC", [before or 2**62, *values])
            for position, cluster, proc, ad in rows:
                if len(found) == limit:
                    break
                if wanted is None or wanted & {JobRef(cluster), JobRef(cluster, proc)}:
                    found.append((position, json.loads(ad)))
            rows.close()
        return found

    def commit(
        self, step: Step, history_limit: int, new_logs: list[LogEntry], written_logs: list[int]
    ) -> None:
        """Save the step and the logs' entries in one transaction. Raises StoreError."""
        with self._writing(), self._db as db:
            db.executemany(
                "REPLACE INTO records VALUES (?, ?, ?)",
                ((*key, value) for key, value in step.changes.items() if value is not None),
            )
            db.executemany(
                "DELETE FROM records WHERE kind = ? AND name = ?",
                (key for key, value in step.changes.items() if value is None),
            )
            if step.finished:
                self._add_history(step.finished, history_limit)
            db.executemany("DELETE FROM unwritten_logs WHERE number = ?", zip(written_logs))
            db.executemany(
                "REPLACE INTO unwritten_logs VALUES (?, ?, ?, ?)",
                ((n, uid, os.fsencode(path), os.fsencode(text)) for n, uid, path, text in new_logs),
            )

    def _add_history(self, jobs: Sequence[Job], limit: int) -> None:
        kept = jobs[max(0, len(jobs) - limit) :]
        self._db.executemany(
            "INSERT INTO history (cluster, proc, ad) VALUES (?, ?, ?)",
            ((job.id.cluster, job.id.proc, json.dumps(write_ad(job.ad))) for job in kept),
        )
        self._db.execute(
            "DELETE FROM history WHERE position <= (SELECT max(position) FROM history) - ?", [limit]
        )

    def try_writing(self) -> None:
        """Raises StoreError unless there is room for an ordinary commit."""
        with self._writing():
            # A checkpoint lets the journal's space be used again.
            self._db.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()
            with self._db as db:
                db.execute("REPLACE INTO facts VALUES ('trial', randomblob(?))", [_TRIAL_BYTES])
            with self._db as db:
                db.execute("DELETE FROM facts WHERE name = 'trial'")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self.damaged(error) from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            cause = "the disk is full" if is_full else f"{error}; is the disk full?"
            raise StoreError(f"cannot write to {self.path}: {cause}") from None
