"""Writing a recording: one process at a time, a reading in one transaction, and within bounds."""

import fcntl
import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scheduler_core.model import Job
from scheduler_core.model.units import MB, size
from scheduler_core.pools.finished_job import FinishedJob
from scheduler_core.pools.pool import BadRequest, Refused
from scheduler_core.recording.format.database import FILE_NAME, Database
from scheduler_core.recording.moment import Moment

_BYTES_PER_FINISHED_JOB = 150
_LOCK_NAME = "recorder.lock"
# A schedd whose disk is full stops, so a recording leaves the smaller of these free.
_BYTES_LEFT_FREE, _SHARE_LEFT_FREE = 1024 * MB, 0.02


class InUse(Refused):
    """Another process writes the recording."""


@dataclass(kw_only=True)
class Reading:
    """All that is stored of one moment."""

    moment: Moment
    #: Whether `changes` has every row, so that the moments before it can be dropped.
    is_full: bool
    header: dict[str, object]
    changes: bytes
    events: bytes | None = None
    first_event: int | None = None
    history: bytes | None = None
    #: Oldest first.
    finished: Sequence[Job] = ()
    #: New batches of templates by their numbers; and for a full moment, all that are in use.
    templates: dict[int, bytes] = field(default_factory=dict)
    batches_in_use: Collection[int] = ()
    #: By cluster and schedd.
    waits: dict[tuple[int, str], str] = field(default_factory=dict)
    facts: dict[str, object] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """About so many bytes are stored."""
        blobs = (self.changes, self.events, self.history, *self.templates.values())
        return sum(map(len, filter(None, blobs))) + _BYTES_PER_FINISHED_JOB * len(self.finished)


def finished_id(job: Job) -> tuple[int, int, int, int]:
    """A schedd that is set up afresh uses its numbers again, and other schedds use them too."""
    schedd = job.ad.string("GlobalJobId").partition("#")[0].encode(errors="replace")
    return job.id.cluster, job.id.proc, job.ad.integer("QDate"), zlib.crc32(schedd)


class RecordingStore:
    def __init__(self, folder: Path) -> None:
        """Take the folder for this process. Raises InUse, or another PoolError."""
        self.database = Database(folder)
        self._lock = -1
        try:
            _make_private(folder)
            self._lock = os.open(folder / _LOCK_NAME, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.database.create()
        except (OSError, sqlite3.Error) as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise InUse(f"another process is already recording in {folder}") from None
            cause = error.strerror if isinstance(error, OSError) else error
            raise Refused(f"cannot record in {folder}: {cause}") from None

    @property
    def is_in_place(self) -> bool:
        """False once the folder was deleted or moved, so that writing on would be in vain."""
        try:
            lock = os.stat(self.database.folder / _LOCK_NAME)
        except OSError:
            return False
        return os.path.samestat(os.fstat(self._lock), lock) and self.database.exists

    def has_finished(self, job: Job) -> bool:
        where = "cluster_id = ? AND proc_id = ? AND q_date = ? AND origin = ?"
        return bool(self.database.query(f"SELECT 1 FROM finished WHERE {where}", *finished_id(job)))

    def write(self, reading: Reading) -> None:
        """Store all of it, or raise PoolError and store nothing."""
        moment, time = reading.moment, reading.moment.time
        row = (
            time, reading.is_full, moment.is_after_gap, moment.has_silent_feed, moment.interval,
            reading.first_event, json.dumps(moment.figures), json.dumps(reading.header),
            reading.events, reading.history, reading.changes,
        )  # fmt: skip
        finished = [(time, *finished_id(job), *_storable(job)) for job in reading.finished]
        with self.database.using("write") as connection, connection:
            disk = shutil.disk_usage(self.database.folder)
            if disk.free < min(_BYTES_LEFT_FREE, _SHARE_LEFT_FREE * disk.total):
                raise OSError(f"the disk is nearly full, with {size(disk.free)} free")
            _insert(connection, "moments", [row])
            _insert(connection, "finished", finished)
            _insert(connection, "templates", [(n, time, b) for n, b in reading.templates.items()])
            _insert(connection, "waits", [(*key, time, it) for key, it in reading.waits.items()])
            _insert(connection, "facts", [(n, json.dumps(v)) for n, v in reading.facts.items()])
            used = [(time, batch) for batch in reading.batches_in_use]
            connection.executemany("UPDATE templates SET last_used = ? WHERE batch = ?", used)

    def prune(self, oldest: float, max_bytes: int) -> None:
        """Drop what is older than `oldest`, and then the oldest of the rest while it is too large.

        Moments go together up to a full one, since each needs those before it.
        """
        needed = self.database.query("SELECT min(time) FROM moments WHERE time >= ?", oldest)[0][0]
        fulls = [t for (t,) in self.database.query("SELECT time FROM moments WHERE is_full")]
        for first_kept in sorted(fulls)[1:]:
            if needed is not None and first_kept > needed and self.size <= max_bytes:
                return
            self._drop_before(first_kept)

    @property
    def size(self) -> int:
        with self.database.failing_as("read"):
            return (self.database.folder / FILE_NAME).stat().st_size

    @property
    def size_since_full(self) -> int:
        blobs = "length(changes) + ifnull(length(history), 0) + ifnull(length(events), 0)"
        later = "time > (SELECT max(time) FROM moments WHERE is_full)"
        total = f"SELECT total(length(header) + {blobs}) FROM moments WHERE {later}"
        return int(self.database.query(total)[0][0])

    def _drop_before(self, time: int) -> None:
        is_outdated = """reasons = '[]' OR EXISTS (
            SELECT 1 FROM waits AS later WHERE later.cluster_id = waits.cluster_id
            AND later.schedd = waits.schedd AND later.moment > waits.moment AND later.moment <= ?1
        )"""
        with self.database.using("write") as connection, connection:
            connection.execute("DELETE FROM moments WHERE time < ?", [time])
            connection.execute("DELETE FROM finished WHERE moment < ?", [time])
            connection.execute("DELETE FROM templates WHERE last_used < ?", [time])
            connection.execute(f"DELETE FROM waits WHERE moment < ?1 AND ({is_outdated})", [time])
            _insert(connection, "facts", [("dropped_before", time)])

    def close(self) -> None:
        self.database.close()
        if self._lock >= 0:
            os.close(self._lock)
            self._lock = -1


def _make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()}
    if names and names.isdisjoint({FILE_NAME, _LOCK_NAME}):
        raise BadRequest(f"{folder} has other files in it; a recording needs a folder of its own")
    folder.chmod(0o700)


def _storable(job: Job) -> list[object]:
    """SQLite takes neither bytes that are not UTF-8, nor an integer past 64 bits."""
    return [
        each.encode(errors="replace").decode()
        if isinstance(each, str)
        else float(each)
        if each and abs(each) >= 2**63
        else each
        for each in FinishedJob.of(Job(job.id, job.ad.projected(None)))
    ]


def _insert(connection: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        places = ", ".join("?" * len(rows[0]))
        connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({places})", rows)
