"""Reading a recording, which another process may be writing."""

import json
import math
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from scheduler_core.model import Job, JobId, Snapshot
from scheduler_core.model.units import LAST_DATE
from scheduler_core.pools.file_copy import FileCopy
from scheduler_core.pools.pool import PoolId, Refused
from scheduler_core.recording.format.database import Database
from scheduler_core.recording.format.rows import (
    FILES,
    changed,
    copies_in,
    job_id,
    job_key,
    lines_in,
)
from scheduler_core.recording.moment import Event, Figures, Moment, local_time
from scheduler_core.recording.replay import Replay, stored_unpacker
from scheduler_core.recording.waits import Wait, stretches
from scheduler_core.support.cancel import cancellable

_MOMENTS = "SELECT time, figures, is_after_gap, has_silent_feed, interval FROM moments"
# A change in anything else, such as a time stamp or a load, is not worth going to.
_NOTABLE = {
    "jobs": (
        "jobstatus", "enteredcurrentstatus", "remotehost", "holdreason", "jobprio", "requestcpus",
        "requestmemory", "requestdisk", "requestgpus",
    ),
    "slots": ("state", "activity", "jobid", "draining", "cpus", "memory", "daemonstarttime"),
}  # fmt: skip


class Recording:
    """Every call may block, may come from several threads at once, and raises only PoolError."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.database = Database(self.folder)
        self._replay = Replay(self.database)

    @property
    def pool(self) -> PoolId:
        """The pool that was recorded."""
        return PoolId(*self.database.fact("pool", ("", "")))

    def moments(self, since: float = 0, until: float = math.inf) -> list[Moment]:
        """Oldest first."""
        if not self.database.exists:
            return []
        return self._moments("WHERE time BETWEEN ? AND ? ORDER BY time", since, until)

    def _moments(self, choice: str, *values: float) -> list[Moment]:
        return [
            Moment(time, Figures(*json.loads(figures)), bool(is_after_gap), bool(is_silent), rest)
            for time, figures, is_after_gap, is_silent, rest in self.database.query(
                f"{_MOMENTS} {choice}", *values
            )
        ]

    def last_moment(self, until: float = math.inf) -> Moment | None:
        return next(iter(self._moments("WHERE time <= ? ORDER BY time DESC LIMIT 1", until)), None)

    def moment_at(self, time: float | None) -> Moment:
        """The reading that answers for this time, or with None the newest."""
        if (newest := self.last_moment()) is None:
            raise Refused(f"nothing has been recorded in {self.folder} yet")
        if time is None:
            return newest
        # A reading's time is rounded up, which must not put the first one in the future.
        moment = self.last_moment(time) or self.last_moment(math.ceil(time))
        later = self._moments("WHERE time > ? ORDER BY time LIMIT 1", time)
        if moment and (time <= moment.holds_until or (later and not later[0].is_after_gap)):
            return moment
        if moment and later:
            span = f"between {local_time(moment.time)} and {local_time(later[0].time)}"
            raise Refused(f"{local_time(time)} is in a gap: nothing was recorded {span}")
        span = self.span_in_words
        raise Refused(f"{local_time(time)} is outside the recording, which runs {span}")

    @property
    def span(self) -> tuple[int, int]:
        """The times of the first reading and the last; zeros if there is none."""
        ends = "SELECT (SELECT min(time) FROM moments), (SELECT max(time) FROM moments)"
        first, last = self.database.query(ends)[0]
        return first or 0, last or 0

    @property
    def span_in_words(self) -> str:
        return "from {} to {}".format(*map(local_time, self.span))

    def gaps(self, since: float, until: float) -> list[tuple[int, int]]:
        """The times of the readings on either side of each gap that reaches into this period."""
        before = "SELECT max(time) FROM moments AS earlier WHERE earlier.time < moments.time"
        found = self.database.query(
            f"SELECT ({before}), time FROM moments WHERE is_after_gap AND time > ?", since
        )
        return [(start, end) for start, end in found if start is not None and start < until]

    def load(self, moment: Moment, parts: Collection[str] = ("jobs", "slots")) -> Snapshot:
        """As `Replay.load`."""
        return self._replay.load(moment.time, parts)

    def history(
        self, until: float, clusters: Collection[int] | None = None, since: float = 0
    ) -> Iterator[Job]:
        """The jobs that had left the queue, the last first.

        At least those of these clusters, or else those that left after `since`.
        """
        times = self.database.query(
            "SELECT time FROM moments WHERE time BETWEEN ? AND ? AND length(history) > 0",
            since, until,
        ) if clusters is None else self.database.query(
            "SELECT DISTINCT moment FROM finished WHERE moment <= ?"
            " AND cluster_id IN (SELECT value FROM json_each(?))", until, json.dumps([*clusters]),
        )  # fmt: skip
        unpacker = stored_unpacker(self.database)
        for (time,) in cancellable(sorted(times, reverse=True), 1):
            for rows in (rows for part, rows in self._lines("history", time) if part != FILES):
                ads = unpacker.unpack(rows.values())
                ids = (job_id(key.rpartition(" ")[0]) for key in rows)
                yield from map(Job, ids, ads, [ad.fetched is None for ad in ads])

    def files(self, moment: Moment, job: Job) -> dict[str, FileCopy]:
        """By path. Those of a job that had left are as they were when its record was read."""
        copies = self._replay.files(moment.time, job.id)
        if copies or not job.status.is_finished:
            return copies
        choice = "SELECT moment FROM finished WHERE cluster_id = ? AND proc_id = ? AND q_date = ?"
        times = self.database.query(choice, job.id.cluster, job.id.proc, job.ad.integer("QDate"))
        lines = (line for (time,) in times for line in self._lines("history", time, FILES))
        stored = {key: row for part, rows in lines if part == FILES for key, row in rows.items()}
        return copies_in(stored, job.id)

    def events(self, since: float = 0, until: float = math.inf, naming: str = "") -> list[Event]:
        """Oldest first. An event has its own time, which is before that of its reading."""
        times = self.database.query(
            "SELECT time FROM moments WHERE time >= ? AND first_event <= ?", since, until
        )
        lines = (
            line
            for (time,) in cancellable(times, 1)
            for line in self._lines("events", time, naming)
        )
        found = [Event(*each) for line in lines for each in line if since <= each[0] <= until]
        return sorted(found, key=lambda event: event.time)

    def events_of_job(self, job: Job, until: float) -> list[Event]:
        """As `events`, but far quicker, since only the lines that name the job are parsed."""
        since, name = job.ad.integer("QDate"), str(job.id)
        if job.status.is_finished:
            until = min(until, job.ad.integer("EnteredCurrentStatus"))
        return [each for each in self.events(since, until, name) if each.subject == name]

    def waits(self, job: Job, until: float) -> list[Wait]:
        """Why the job was idle, oldest first. What was not recorded is left out."""
        rounds = self.database.query(
            "SELECT moment, reasons FROM waits WHERE cluster_id = ? AND schedd = ? AND moment <= ?"
            " ORDER BY moment", job.id.cluster, job.id.schedd, until,
        )  # fmt: skip
        first, last = self.span
        if not rounds:
            return []
        since, until = max(first, job.ad.integer("QDate")), min(until, last)
        return stretches(job.id.proc, rounds, [(0, since), *self.gaps(since, until)], until)

    def next_change(self, subject: JobId | str, time: float, backwards: bool = False) -> int | None:
        """The nearest moment after this time, or before it, at which a job or a slot changed."""
        fulls = sorted(t for (t,) in self.database.query("SELECT time FROM moments WHERE is_full"))
        # Each span ends with the next one's full moment, where a change may have come too.
        spans = list(zip(fulls, [*fulls[1:], LAST_DATE], strict=False))
        for first, last in reversed(spans) if backwards else spans:
            if first < time if backwards else last > time:
                changes = self._changes(subject, first, last)
                if backwards:
                    changes = reversed([each for each in changes if each < time])
                if found := next((each for each in changes if backwards or each > time), None):
                    return found
        return None

    def _changes(self, subject: JobId | str, first: int, last: int) -> Iterator[int]:
        part, key = ("slots", subject) if isinstance(subject, str) else ("jobs", job_key(subject))
        unpacker, row = stored_unpacker(self.database), None
        state: object = None
        choice = "SELECT time, is_full FROM moments WHERE time BETWEEN ? AND ? ORDER BY time"
        for time, is_full in cancellable(self.database.query(choice, first, last), 1):
            found = [
                r[key] for name, r in self._lines("changes", time, key) if name == part and key in r
            ]
            if found or is_full:
                row, before = changed(row, found[0] if found else None), state
                state = row and unpacker.unpack([row])[0].projected(None).texts(_NOTABLE[part])
                if state != before and time != first:
                    yield time

    def _lines(self, column: str, time: int, naming: str = "") -> list[Any]:
        with self.database.using() as connection:
            found = connection.execute(f"SELECT {column} FROM moments WHERE time = ?", [time])
            return [line for (stored,) in found.fetchall() for line in lines_in(stored, naming)]

    def close(self) -> None:
        self.database.close()
