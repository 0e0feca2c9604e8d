"""One unbroken run of readings of a pool, each told against the one before."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import islice
from typing import NamedTuple

from scheduler_core.classad.references import names_in_text
from scheduler_core.classad.secrets import without_inline_secrets
from scheduler_core.diagnosis.analysis import slot_needs
from scheduler_core.diagnosis.negotiation import limit_use
from scheduler_core.files.recording_options import RecordingOptions
from scheduler_core.model import Ability, Feed, Job, JobId, Snapshot
from scheduler_core.model.needs import EVERY_SLOT, EXTRA_PARTS, Needs
from scheduler_core.model.units import MB, size
from scheduler_core.operations.analysis import analysed
from scheduler_core.operations.problems import Problem, compare_problems
from scheduler_core.pools.for_diagnosis import RECENT_JOBS, filled_from_like_jobs
from scheduler_core.pools.pool import BadRequest, Pool, PoolError, PoolId, Refused
from scheduler_core.recording.format.rows import file_rows
from scheduler_core.recording.moment import Event, Figures, Moment, local_time
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.waits import NO_REASONS
from scheduler_core.recording.writing.changes import JobChanges, PoolChanges
from scheduler_core.recording.writing.examination import Examined, examine
from scheduler_core.recording.writing.file_reader import FileReader
from scheduler_core.recording.writing.job_reader import FEW_JOBS, HistoryReader, QueueReader
from scheduler_core.recording.writing.store import Reading, RecordingStore
from scheduler_core.recording.writing.writer import RowWriter
from scheduler_core.support.throttle import Throttle

_log = logging.getLogger(__name__)
#: A pool of up to so many slots has them recorded whole.
FEW_SLOTS = 300
_PATIENCE_SECONDS = 30
# Moments are dropped a part at a time, so up to one part more than was asked for is kept.
_PARTS_OF_A_RECORDING = 10
_MOST_CLOCK_STEP = 60
_LONGEST_REST = 300
#: Losing more than this share of the slots at once suggests that the collector has restarted.
_USUAL_LOSS = 0.1


class _Effort(NamedTuple):
    #: The bounds of a recording that was given none, in seconds and bytes.
    keep: float
    max_bytes: int
    #: Each rest is so many times as long as the work before it.
    rest_after_small_reading: float
    rest_after_reading: float
    rest_after_diagnoses: float
    #: The least seconds between two readings afresh, and before a large pool's first diagnoses.
    least_rest: float


_DELIBERATE = _Effort(7 * 86400, 4096 * MB, 2, 2, 40, 0)
_INCIDENTAL = _Effort(12 * 3600, 500 * MB, 40, 200, 150, 300)


class Session:
    def __init__(
        self,
        pool: Pool,
        store: RecordingStore,
        options: RecordingOptions,
        is_incidental: bool,
        clock: Callable[[], float],
    ) -> None:
        self.store, self.recording = store, Recording(store.database.folder)
        self._pool, self._every = pool, options.every
        self._is_incidental = is_incidental
        fact, own = store.database.fact, pool.info.id
        if not (recorded := PoolId(*fact("pool", own))).is_same(own):
            folder = self.recording.folder
            raise BadRequest(f"{folder} is the recording of {recorded}, and this is {own}")
        asked = options.keep or fact("keep"), options.max_bytes or fact("max_bytes")
        effort = self._effort = _INCIDENTAL if is_incidental else _DELIBERATE
        self.keep, self.max_bytes = asked[0] or effort.keep, asked[1] or effort.max_bytes
        self._facts: dict[str, object] = {"pool": recorded}
        if not is_incidental:
            self._facts |= {"keep": self.keep, "max_bytes": self.max_bytes}
        (last_batch,) = store.database.query("SELECT max(batch) FROM templates")[0]
        self._writer = RowWriter((last_batch or 0) + 1)
        self._queue, self._files = QueueReader(pool), FileReader(pool)
        self._history = HistoryReader(pool, fact("history_marks", {}), store.has_finished)
        self._history_since: float = fact("history_since", 0)
        self._problems = [Problem(**each) for each in fact("problems", [])]
        newest = "SELECT cluster_id, schedd, reasons, max(moment) FROM waits GROUP BY 1, 2"
        self._waits = {r[:2]: r[2] for r in store.database.query(newest) if r[2] != NO_REASONS}
        self._jobs, self._others = JobChanges(), PoolChanges()
        self._queued: set[JobId] = set()
        self._needs = (slot_needs.for_jobs() | slot_needs.SHOWN | limit_use.NEEDS).also(
            *EXTRA_PARTS
        )
        self._names_needed: set[str] = set()
        self._has_few_slots = self._is_small = False
        self._slot_count = 0
        #: When the next reading is due.
        self.pace = Throttle(
            effort.rest_after_reading, longest=_LONGEST_REST, last_round=0, clock=clock
        )
        self._fresh_readings = Throttle(10, shortest=effort.least_rest, last_round=0, clock=clock)
        self._diagnoses = Throttle(effort.rest_after_diagnoses, clock=clock)
        self._diagnoses.due_in(effort.least_rest)
        self._pending: Reading | None = None
        self._last = self.recording.last_moment()
        self._is_first, self._is_overfull = True, False
        self._began = self.recording.span[0]

    def write_pending(self) -> None:
        """Store the last reading. After a failure it is kept, and the pool is left in peace."""
        if reading := self._pending:
            oldest = reading.moment.time - self.keep
            self.store.prune(oldest, self.max_bytes - reading.size)
            self.store.write(reading)
            self._pending = None
            self.store.prune(oldest, self.max_bytes)
            if self.store.size > self.max_bytes and reading.is_full and not self._is_overfull:
                _log.warning(f"one moment is larger than {size(self.max_bytes)}, so none is older")
                self._is_overfull = True

    def read(self) -> None:
        last = self._last
        self.pace.begin()
        if last and self._is_first:
            self._recall(last)
        snapshot = self._snapshot()
        if any(feed.read_at is None and not feed.problem for feed in snapshot.feeds):
            self.pace.due_in(1)
            return
        since, now = last.time if last else 0, self._time_of(snapshot)
        self._began = self._began or now
        self._jobs.follow_schedds(snapshot.feeds)
        events = self._read_queue(snapshot, since, now)
        snapshot = _with_feeds(snapshot, self._queue.failures)
        if not self._is_small or any(feed.schedd is not None for feed in self._queue.failures):
            snapshot = self._with_newer_parts(snapshot)
        snapshot = self._with_daemons_after_a_loss(snapshot)
        finished = self._read_history(snapshot)
        now = self._time_of(snapshot)
        events += self._jobs.seen(
            (job for job in reversed(finished) if self._is_news(job)), since, now
        )
        files = self._files_of(finished)
        self._drop_departed(snapshot, finished)
        for job, copies in self._files.of_queue({feed.schedd for feed in self._queue.failures}):
            self._writer.set_files(job, copies)
        events += self._jobs.departed(snapshot, now)
        waits: dict[tuple[int, str], str] = {}
        if examined := self._examine(snapshot, finished, now):
            snapshot = replace(snapshot, slots=examined.snapshot.slots)
            events += self._problem_events(examined, now)
            waits = dict.fromkeys(self._waits, NO_REASONS) | examined.waits
            waits = {key: why for key, why in waits.items() if self._waits.get(key) != why}
            self._waits = examined.waits
        events += self._others.seen(snapshot, now)

        took = self.pace.seconds_busy
        self.pace.shortest, effort = self._every - took, self._effort
        self.pace.factor = (
            effort.rest_after_small_reading if self._is_small else effort.rest_after_reading
        )
        self.pace.finish()
        # A reading that is slow is no gap, but a recorder that was stopped for as long is one.
        slack = 0 if self._is_first else _PATIENCE_SECONDS
        moment = self._last = Moment(
            now,
            Figures.of(snapshot),
            is_after_gap=bool(last and now > last.holds_until + slack),
            has_silent_feed=any(not feed.is_only_old for feed in snapshot.failures),
            interval=round(took + self.pace.seconds_left, 1),
        )
        is_full = now - self._writer.last_full >= self.keep / _PARTS_OF_A_RECORDING
        is_full |= self.store.size > self.max_bytes
        is_full |= self.store.size_since_full > self.max_bytes / _PARTS_OF_A_RECORDING
        reading = self._pending = self._writer.reading(
            moment, snapshot, finished, files, events, is_full=is_full
        )
        reading.first_event = min((event.time for event in events), default=None)
        reading.waits = waits
        reading.facts = self._facts | {
            "history_marks": self._history.marks,
            "history_since": self._history_since,
            "problems": list(map(asdict, self._problems)),
        }
        self._is_first = False

    def _recall(self, last: Moment) -> None:
        """Learn how the pool last was, so that what happened since then gives events too."""
        recording = Recording(self.recording.folder)
        try:
            snapshot = recording.load(last)
        finally:
            recording.close()
        self._jobs.follow_schedds(snapshot.feeds)
        self._jobs.seen(snapshot.jobs, 0, last.time)
        self._others.seen(snapshot, last.time)

    def _snapshot(self) -> Snapshot:
        """A small pool is read afresh when it can bear that, and another as its cache sees fit."""
        needs = self._needs.reading_whole() if self._has_few_slots else self._needs
        if self._is_small and self._fresh_readings.is_due:
            with self._fresh_readings.round():
                snapshot = self._pool.snapshot_for(needs)
        else:
            snapshot = self._pool.snapshot_for(needs, wait=_PATIENCE_SECONDS)
        had_few_slots = self._has_few_slots
        is_read = all(feed.read_at or feed.problem for feed in snapshot.feeds)
        self._has_few_slots = is_read and len(snapshot.slots) <= FEW_SLOTS
        self._is_small = self._has_few_slots and len(snapshot.jobs) <= FEW_JOBS
        return self._snapshot() if self._has_few_slots and not had_few_slots else snapshot

    def _time_of(self, snapshot: Snapshot) -> int:
        last = self._last.time if self._last else 0
        if snapshot.now < last - _MOST_CLOCK_STEP:
            raise Refused(f"the pool's clock is before the last moment, {local_time(last)}")
        return max(math.ceil(snapshot.now), last + 1)

    def _read_queue(self, snapshot: Snapshot, since: int, now: int) -> list[Event]:
        events = []
        for jobs in self._queue.changed(snapshot):
            self._writer.set_jobs(jobs)
            self._files.seen(jobs)
            self._queued.update(job.id for job in jobs)
            events += self._jobs.seen(jobs, since, now)
            # Jobs may differ in countless constants, so only a text with a new name is kept.
            for text in slot_needs.for_rivals([j.ad for j in jobs if j.is_whole]).slots.values():
                new = [each for each in text if not names_in_text(each) <= self._names_needed]
                self._names_needed.update(*map(names_in_text, new))
                self._needs = self._needs.reading(new, EVERY_SLOT)
        return events

    def _with_newer_parts(self, snapshot: Snapshot) -> Snapshot:
        """The jobs may need more of the slots, and reading them may have taken long."""
        needs = self._needs.reading_whole() if self._has_few_slots else self._needs
        # Only a call with no limit waits for every part, and at first none is in the cache.
        wait = None if self._is_first or self._is_small else _PATIENCE_SECONDS
        newer = self._pool.snapshot_for(replace(needs, has_jobs=False), wait=wait)
        merged = replace(newer, jobs=snapshot.jobs, factories=snapshot.factories)
        merged = _with_feeds(merged, [feed for feed in snapshot.feeds if feed.schedd is not None])
        merged.take_indexes(snapshot)
        return merged

    def _with_daemons_after_a_loss(self, snapshot: Snapshot) -> Snapshot:
        """A collector that restarts forgets the slots, and its cached ad may be from before."""
        before, self._slot_count = self._slot_count, len(snapshot.slots)
        if self._slot_count >= before * (1 - _USUAL_LOSS):
            return snapshot
        fresh = self._pool.snapshot_for(Needs(has_jobs=False).only("daemons"))
        newer = replace(snapshot, daemons=fresh.daemons)
        newer.take_indexes(snapshot)
        return newer

    def _read_history(self, snapshot: Snapshot) -> list[Job]:
        # A schedd that hangs would hold up every reading. Its records will keep.
        is_silent = [
            feed.problem and not feed.is_only_old
            for feed in snapshot.feeds
            if feed.schedd is not None
        ]
        if Ability.HISTORY not in self._pool.info.abilities or all(is_silent):
            return []
        oldest = None if self._is_incidental else snapshot.now - self.keep
        finished, complete_since = self._history.read(oldest)
        self._history_since = max(self._history_since, complete_since) or snapshot.now
        return finished

    def _files_of(self, finished: list[Job]) -> dict[str, str]:
        rows: dict[str, str] = {}
        wanted = (job for job in finished if not self._is_incidental or self._is_news(job))
        for job, copies in self._files.of_finished(wanted):
            rows |= file_rows(job, copies)
        return rows

    def _is_news(self, job: Job) -> bool:
        """False for a record from before the recording, as a schedd that was silent may give."""
        return job.id in self._queued or job.ad.integer("EnteredCurrentStatus") >= self._began

    def _drop_departed(self, snapshot: Snapshot, finished: list[Job]) -> None:
        listed = snapshot.job_by_id
        gone = self._queued - listed.keys() | self._queue.left
        gone |= {job.id for job in finished if _is_same_job(job, listed.get(job.id))}
        self._writer.drop_jobs(gone)
        self._files.forget(gone)
        self._queued -= gone

    def _examine(self, snapshot: Snapshot, finished: list[Job], now: int) -> Examined | None:
        if not (self._is_small or self._diagnoses.is_due):
            return None
        with self._diagnoses.round():
            earlier = self.recording.history(now)
            history = [*finished, *islice(earlier, max(0, RECENT_JOBS - len(finished)))]
            try:
                jobs = filled_from_like_jobs(self._writer.jobs(now))
                whole = replace(snapshot, jobs=jobs, history=tuple(history[:RECENT_JOBS]))
                return analysed(self._pool, whole, examine)
            except PoolError as error:
                _log.info("the pool was recorded, but not examined: %s", error)
            except Exception:
                # One odd ad must not stop the recording.
                _log.exception("the pool was recorded, but not examined")
        return None

    def _problem_events(self, examined: Examined, now: int) -> list[Event]:
        changes = compare_problems(self._problems, examined.findings, examined.snapshot)
        self._problems = [
            replace(each, headline=without_inline_secrets(each.headline))
            for each in changes.current
        ]
        return [
            Event(now, str(problem.rule), kind, f"{lead}{without_inline_secrets(problem.headline)}")
            for kind, lead, problems in (
                ("cleared", "no longer so: ", changes.cleared),
                ("raised", "", changes.appeared),
            )
            for problem in problems
        ]


def _with_feeds(snapshot: Snapshot, newer: Sequence[Feed]) -> Snapshot:
    feeds = {(feed.name, feed.schedd): feed for feed in (*newer, *snapshot.feeds, *newer)}
    return replace(snapshot, feeds=tuple(feeds.values())) if newer else snapshot


def _is_same_job(one: Job, other: Job | None) -> bool:
    """A schedd that is set up afresh uses its numbers again."""
    return other is not None and one.ad.integer("QDate") == other.ad.integer("QDate")
