"""Making the snapshot of a recorded moment, from a full moment and the changes since."""

import json
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import Any

from scheduler_core.classad import ClassAd
from scheduler_core.classad.bulk_lookup import strings_across
from scheduler_core.model import Feed, Job, JobId, Slot, Snapshot
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.pools.file_copy import FileCopy
from scheduler_core.pools.pool import Refused
from scheduler_core.recording.format.database import Database
from scheduler_core.recording.format.packing import BATCH_SIZE, SEPARATOR, Template, Unpacker
from scheduler_core.recording.format.rows import (
    FILES,
    ORDER,
    Change,
    Changes,
    Rows,
    apply,
    copies_in,
    job_id,
    lines_in,
)

#: The parts of a snapshot that are stored as ads under their names, besides jobs and slots.
OTHER_PARTS = tuple(name for name in PARTS if name not in ("jobs", "slots", "history", "feeds"))
_LAST_FULL = "SELECT max(time) FROM moments WHERE is_full AND time <= ?"


def stored_unpacker(database: Database) -> Unpacker:
    batches: dict[int, list[Any]] = {}

    def template(number: int) -> Template:
        batch, place = divmod(number, BATCH_SIZE)
        if batch not in batches:
            found = database.query("SELECT list FROM templates WHERE batch = ?", batch)
            if not found:
                raise Refused("that moment has just been dropped from the recording")
            with database.failing_as("read"):
                batches[batch] = list(lines_in(found[0][0]))
        return Template(*json.loads(batches[batch][place]))

    return Unpacker(template)


def queued_job(key: str, ad: ClassAd) -> Job:
    """As on a live pool, a job that was only listed says so itself, and its ad does not."""
    return (
        Job(job_id(key), ad) if ad.fetched is None else Job(job_id(key), ad.projected(None), False)
    )


_MAKERS: dict[str, Callable[[str, ClassAd], object]] = {
    "jobs": queued_job,
    "slots": lambda _, ad: Slot.of(ad),
}


class Replay:
    """A position in a recording. Moving it a little is cheap, in either direction."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._rows: Rows = {}
        #: The moments that were applied, from a full one on, each with the changes that undo it.
        self._applied: list[tuple[int, Changes]] = []
        self._unpacker = stored_unpacker(database)
        #: By part and key, what the last snapshot had.
        self._made: dict[str, dict[str, Any]] = {}
        #: The rows that those were made from, where they have been touched since.
        self._made_from: Changes = {}

    def load(self, time: int, parts: Collection[str]) -> Snapshot:
        """The snapshot of exactly this moment.

        It has jobs and slots only if they are among the `parts`, since they take long to make.
        """
        with self._moving():
            return self._snapshot(time, parts)

    def files(self, time: int, job: JobId) -> dict[str, FileCopy]:
        """Those of a job that was in the queue at exactly this moment."""
        with self._moving():
            self._move_to(time)
            return copies_in(self._rows.get(FILES, {}), job)

    @contextmanager
    def _moving(self) -> Iterator[None]:
        """A move that fails leaves the rows between two moments, so the next starts afresh."""
        with self._lock:
            try:
                yield
                self._made_from.pop(FILES, None)
            except BaseException:
                self._rows, self._applied, self._made, self._made_from = {}, [], {}, {}
                raise

    def _snapshot(self, time: int, parts: Collection[str]) -> Snapshot:
        header, self._unpacker.now = json.loads(self._move_to(time)), time
        made: dict[str, Any] = {
            name: self._other_part(name) for name in OTHER_PARTS if name not in header["unread"]
        }
        for name in parts:
            made[name] = self._items(name, self._keys(name), _MAKERS[name])
        return Snapshot(
            now=header["now"],
            feeds=tuple(Feed(**feed) for feed in header["feeds"]),
            warnings=tuple(header["warnings"]),
            stopped_machines=tuple(header["stopped_machines"]),
            **made,
        )

    def _move_to(self, time: int) -> str:
        """Gives the moment's header."""
        with self._database.using() as connection, connection:
            connection.execute("BEGIN")
            (full,) = connection.execute(_LAST_FULL, [time]).fetchone()
            header = connection.execute("SELECT header FROM moments WHERE time = ?", [time])
            if (found := header.fetchone()) is None:
                raise Refused("that moment has just been dropped from the recording")
            if self._applied and self._applied[0][0] != full:
                self._applied = []
            first = self._applied[-1][0] + 1 if self._applied else full
            wanted = "SELECT time, changes FROM moments WHERE time BETWEEN ? AND ? ORDER BY time"
            later = connection.execute(wanted, [first, time]).fetchall()
        if not self._applied:
            self._note(self._rows)
            self._rows = {}
        for each, changes in later:
            with self._database.failing_as("read"):
                undo = apply(self._rows, lines_in(changes))
            self._note(undo)
            self._applied.append((each, undo if self._applied else {}))
        while self._applied[-1][0] > time:
            self._note(apply(self._rows, self._applied.pop()[1].items()))
        return str(found[0])

    def _note(self, old_rows: Mapping[str, Mapping[str, Change]]) -> None:
        for part, rows in old_rows.items():
            known = self._made_from.setdefault(part, {})
            known |= {key: rows[key] for key in rows if key not in known}

    def _keys(self, part: str) -> list[str]:
        order = self._rows.get(ORDER, {}).get(part)
        return order.split(SEPARATOR) if order else sorted(self._rows.get(part, ()))

    def _items(
        self, part: str, keys: Sequence[str], make: Callable[[str, ClassAd], Any]
    ) -> tuple[Any, ...]:
        """What is unchanged is the same object as before, so that callers can tell."""
        rows, made = self._rows.get(part, {}), self._made.setdefault(part, {})
        touched = self._made_from.pop(part, {})
        stale = [key for key, row in touched.items() if row != rows.get(key)]
        for key in stale:
            made.pop(key, None)
        new = [key for key in stale if key in rows]
        ads = self._unpacker.unpack(map(rows.__getitem__, new))
        made.update(zip(new, map(make, new, ads), strict=True))
        return tuple(map(made.__getitem__, keys))

    def _other_part(self, name: str) -> object:
        ads = list(self._items(name, self._keys(name), lambda _, ad: ad))
        schedds: Iterable[str] = repeat("")
        if name == "factories":
            schedds = strings_across(ads, "ScheddName")
        return PARTS[name].from_ads(ads, schedds)
