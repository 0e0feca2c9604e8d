"""Our copy of one schedd's queue, kept current with as little work for the schedd as possible."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress

from scheduler_core.classad import Expr
from scheduler_core.condor_cli.schedd import Schedd, Totals
from scheduler_core.model import Factory, Job, JobId, JobStatus
from scheduler_core.pools.condor.cache.feed_reader import FeedReader
from scheduler_core.pools.condor.cache.job_projection import Projection
from scheduler_core.support.cancel import yielding
from scheduler_core.support.throttle import Throttle
from scheduler_core.transport.runner import ToolError

#: A queue of up to so many jobs is listed each time. Of a longer queue, so many show first.
SMALL_QUEUE = 300

_REST_SECONDS = 2
# A listing keeps a core busy throughout, but others' edits show only then.
_REST_PER_LISTING, _LONGEST_REST_FOR_LISTING = 100, 300
_SLOWEST_JOBS_PER_SECOND = 1000
_FACTORIES_POLLED = 20
_HISTORY_READ, _MOST_HISTORY_READ = 200, 2000
_JOBS_PER_PART, _MOST_PARTS = 10_000, 8
# A change is stamped a moment before it can be seen.
_OVERLAP_SECONDS = 2
# The schedd's clock comes in whole seconds, and late.
_SMALLEST_CLOCK_SKEW = 3
# A poll misses departures. The groups below are counted and reconciled apart, since most leave from
# the last, which is small.
_GROUPS = {
    JobStatus.IDLE: "JobStatus == 1",
    JobStatus.HELD: "JobStatus == 5",
    JobStatus.SUSPENDED: "JobStatus == 7",
    None: "JobStatus != 1 && JobStatus != 5 && JobStatus != 7",
}


class QueueCache:
    def __init__(
        self, schedd: Schedd, label: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.schedd, self.label = schedd, label
        self.reader = FeedReader(self._refresh, _REST_SECONDS, clock)
        #: How far the schedd's clock is ahead of ours.
        self.skew = 0.0
        self.factories: tuple[Factory, ...] = ()
        self._projection = Projection()
        self._lock = threading.Lock()
        #: In the order of their ids.
        self._jobs: dict[JobId, Job] = {}
        self._counts = Counter[int | None]()
        self._in_order: tuple[Job, ...] | None = ()
        #: What our own actions changed during the present refresh, which may have read it before.
        self._corrections: dict[JobId, Job | None] = {}
        self._polled_at = 0
        self._listings = Throttle(
            _REST_PER_LISTING, shortest=60, longest=_LONGEST_REST_FOR_LISTING, clock=clock
        )
        self._expected = self._listed = 0

    @property
    def jobs(self) -> tuple[Job, ...]:
        with self._lock:
            if self._in_order is None:
                self._in_order = tuple(self._jobs.values())
            return self._in_order

    @property
    def warnings(self) -> list[str]:
        read, expected = max(len(self._jobs), self._listed), self._expected
        if self.reader.read_at is not None or not 0 < read < expected:
            return []
        share = f"{read:,} of {expected:,} jobs are read so far ({read * 100 // expected}%)"
        return [f"{self.schedd.name}: {share}"]

    def reread(self, ids: Collection[JobId]) -> None:
        """Show at once what an action did. An edit would otherwise wait for the next listing."""
        try:
            found = self._read([each for each in ids if not each.is_factory])
            with self._lock:
                self._corrections.update(found)
                self._apply(found)
            if any(each.is_factory for each in ids):
                self._read_factories()
        except ToolError:
            self._listings.due_in(0)

    def _refresh(self, fresh: bool) -> None:
        with self._lock:
            self._corrections = {}
        lists_all = fresh or self._listings.is_due
        # Starting a tool costs more than its query, so one asks both for counts and for changes.
        totals = self.schedd.totals(None if lists_all else self._new_or_changed(), quickly=True)
        skew = totals.time - time.time()
        self.skew = skew if totals.time and abs(skew) > _SMALLEST_CLOCK_SKEW else 0
        self._expected = totals.jobs
        self.reader.expect_delay(max(totals.jobs, len(self._jobs)) / _SLOWEST_JOBS_PER_SECOND)
        lists_all |= totals.jobs <= SMALL_QUEUE
        if lists_all:
            with self._listings.round():
                self._list_afresh(in_parts=not fresh and totals.jobs > SMALL_QUEUE)
        else:
            self._poll(totals)
        # A new factory makes jobs at once. One that does not is found by the next full listing.
        if lists_all or self.factories or totals.has_match:
            self._read_factories()
        self._polled_at = totals.time
        self.reader.expect_delay(0)

    def _list_afresh(self, *, in_parts: bool) -> None:
        if in_parts and not self._jobs:
            self._store(self._list(limit=SMALL_QUEUE))
        found = self._list_in_parts() if in_parts else self._list()
        with self._lock:
            known = list(self._jobs)
        found.update(dict.fromkeys([each for each in yielding(known, 1000) if each not in found]))
        self._store(found)

    def _list_in_parts(self) -> dict[JobId, Job | None]:
        """List in several queries, since one would show no progress, and take far more memory."""
        parts = min(_MOST_PARTS, self._expected // _JOBS_PER_PART + 1)
        found: dict[JobId, Job | None] = {}
        for part in range(parts):
            choice = Expr(f"(ClusterId + ProcId / 1000) % {parts} == {part}")
            found |= self._list(choice if parts > 1 else None)
            self._listed = len(found)
        return found

    def _poll(self, before: Totals) -> None:
        """Read what changed, taking each costlier step only if the counts still differ."""
        if before.has_match:
            self._store(self._list(self._new_or_changed()))
        # Suspending or continuing a job leaves its EnteredCurrentStatus as it was.
        if self._counts[JobStatus.SUSPENDED] != before.suspended:
            self._reconcile([JobStatus.SUSPENDED])
        earlier = _sizes(before)
        if any(self._counts[group] > count > SMALL_QUEUE for group, count in earlier.items()):
            self._drop_departed(before)
        if not self._differing(before):
            return
        totals = self.schedd.totals()
        sizes = _sizes(totals)
        # While a queue moves, its counts and its jobs are never of the same moment.
        moved = sum(abs(sizes[group] - earlier[group]) for group in _GROUPS)
        is_moving = moved and _sizes(self.schedd.totals(quickly=True)) != earlier
        if groups := self._differing(totals, moved if is_moving else 0):
            self._reconcile(groups)

    def _differing(self, totals: Totals, leeway: int = 0) -> list[JobStatus | None]:
        """The groups whose counts differ. Only those that are costly to reconcile get `leeway`."""
        return [
            group
            for group, count in _sizes(totals).items()
            if abs(self._counts[group] - count) > (leeway if count > SMALL_QUEUE else 0)
        ]

    def _drop_departed(self, totals: Totals) -> None:
        """Drop the jobs that the history names and the queue confirms, to spare listing all ids."""
        surplus = max(0, len(self._jobs) - totals.jobs)
        with suppress(ToolError):
            keys = self.schedd.last_to_leave(min(_HISTORY_READ + surplus, _MOST_HISTORY_READ))
            ids = (JobId(*key, self.label) for key in keys)
            left = {job.id: _group(job.status) for job in filter(None, map(self._jobs.get, ids))}
            is_confirmed = self._counts - Counter(left.values()) == Counter(_sizes(totals))
            self._store(dict.fromkeys(left) if is_confirmed else self._read(left))

    def _new_or_changed(self) -> Expr:
        """Select jobs that changed since the last poll, or are new.

        A new job may bear an old time: its submitter's, or its factory's.
        """
        tests = [f"EnteredCurrentStatus >= {self._polled_at - _OVERLAP_SECONDS}"]
        tests += [f"ClusterId > {job.id.cluster}" for job in self.jobs[-1:]]
        for factory in [each for each in self.factories if each.unmade][:_FACTORIES_POLLED]:
            made = factory.ad.integer("JobMaterializeNextProcId")
            tests.append(f"ClusterId == {factory.id.cluster} && ProcId >= {made}")
        return Expr(" || ".join(tests))

    def _reconcile(self, groups: list[JobStatus | None]) -> None:
        statuses = {job.id[:2]: job.ad.integer("JobStatus") for job in yielding(self.jobs)}
        theirs = self.schedd.statuses(Expr(" || ".join(_GROUPS[group] for group in groups)))
        ours = {key: status for key, status in statuses.items() if _group(status) in groups}
        differing = {key for key, _ in ours.items() ^ theirs.items()}
        self._store(self._read([JobId(*key, self.label) for key in differing]))

    def _list(
        self, constraint: Expr | None = None, limit: int | None = None
    ) -> dict[JobId, Job | None]:
        jobs = self._projection.jobs(self.schedd, self.label, None, constraint, limit=limit)
        return {job.id: job for job in yielding(jobs, 1000)}

    def _read(self, ids: Collection[JobId]) -> dict[JobId, Job | None]:
        """Read these jobs, and give None for each that has left."""
        jobs = self._projection.jobs(self.schedd, self.label, [each[:2] for each in ids])
        return dict.fromkeys(ids) | {job.id: job for job in jobs}

    def _read_factories(self) -> None:
        ads = (ad.without("ServerTime") for ad in self.schedd.factories())
        factories = tuple(Factory.of(ad, self.label) for ad in ads)
        if factories != self.factories:
            self.factories = factories

    def _store(self, found: dict[JobId, Job | None]) -> None:
        # Comparing a long queue takes a while, and `jobs` must not wait for it.
        pairs, names = yielding(found.items(), 20), self._projection.lasting_names
        changes = {each: job for each, job in pairs if _differ(self._jobs.get(each), job, names)}
        with self._lock:
            self._apply({key: job for key, job in changes.items() if key not in self._corrections})

    def _apply(self, changes: dict[JobId, Job | None]) -> None:
        last = next(reversed(self._jobs), None)
        is_in_order = True
        for each in yielding(sorted(changes)):
            job = changes[each]
            if job and last and each < last and each not in self._jobs:
                is_in_order = False
            if old := self._jobs.get(each):
                self._counts[_group(old.status)] -= 1
            if job is None:
                self._jobs.pop(each, None)
            else:
                self._jobs[each] = job
                self._counts[_group(job.status)] += 1
        if not is_in_order:
            self._jobs = {each: self._jobs[each] for each in yielding(sorted(self._jobs), 1000)}
        if changes:
            self._in_order = None


def _sizes(totals: Totals) -> dict[JobStatus | None, int]:
    counts = totals.idle, totals.held, totals.suspended
    return dict(zip(_GROUPS, (*counts, totals.jobs - sum(counts)), strict=True))


def _group(status: int) -> int | None:
    return status if status in _GROUPS else None


def _differ(old: Job | None, new: Job | None, listed: tuple[str, ...]) -> bool:
    if old is None or new is None:
        return old is not new
    if old.is_whole or new.is_whole:
        return old.ad.without("ServerTime") != new.ad.without("ServerTime")
    return old.ad.lookup_all(listed) != new.ad.lookup_all(listed)
