"""A recorded moment, as a Pool."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, holds
from scheduler_core.classad.ad import NotFetched
from scheduler_core.classad.references import names_in
from scheduler_core.diagnosis.analysis.resource_usage import PEAK_USE_ATTRIBUTES
from scheduler_core.model import Ability, Feed, Job, JobId, JobRef, Listing, Snapshot
from scheduler_core.model.job import select
from scheduler_core.pools.condor.cache.job_projection import LISTED_KEYS, as_listed
from scheduler_core.pools.finished_job import FinishedJob, FinishedJobs
from scheduler_core.pools.for_diagnosis import filled_from_like_jobs
from scheduler_core.pools.pool import BadRequest, FilePart, Pool, PoolInfo, Refs, Refused, Stream
from scheduler_core.pools.schedd_names import check_schedds
from scheduler_core.pools.widening import not_recorded
from scheduler_core.recording.reader import Recording

#: What a job that was only listed has itself, or is sure to share with the jobs like it.
_ALIKE = LISTED_KEYS.union(
    map(str.lower, (*PEAK_USE_ATTRIBUTES, "CpusUsage", "ConcurrencyLimits", "GridResource"))
)
_MOST_JOBS_STAMPED = 2000
_ROWS_PER_PAGE = 5000


class RecordedPool(Pool):
    """The pool at `time`, or at the recording's newest moment. Raises Refused if there is none."""

    def __init__(
        self, recording: Recording, time: float | None = None, *, lazily: bool = False
    ) -> None:
        """With `lazily`, the moment is loaded only for a question about its jobs or slots."""
        self.recording, self.moment = recording, recording.moment_at(time)
        self._info = PoolInfo(
            name=recording.pool.name,
            kind="recording",
            abilities=frozenset([Ability.HISTORY]),
            is_live=False,
            is_read_only=True,
            as_of=self.moment.time,
        )
        self._snapshot: Snapshot | None = None
        if not lazily:
            self.snapshot()

    @property
    def info(self) -> PoolInfo:
        return self._info

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        if self._snapshot is None:
            loaded = self.recording.load(self.moment)
            # A long queue's jobs must stay the same objects from one moment to the next.
            is_short = len(loaded.jobs) <= _MOST_JOBS_STAMPED
            self._snapshot = (
                replace(loaded, jobs=_stamped(loaded, loaded.jobs)) if is_short else loaded
            )
        return self._snapshot

    def _loaded(self, *parts: str) -> Snapshot:
        """A snapshot that may lack the jobs and the slots, but for those in `parts`."""
        return self._snapshot or self.recording.load(self.moment, parts)

    def slots(self) -> Snapshot:
        snapshot = self._loaded("slots")
        of_slots = tuple(feed for feed in snapshot.feeds if feed.schedd is None)
        return replace(snapshot, feeds=of_slots) if of_slots else snapshot

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        """A job that was recorded only as listed raises NotFetched for any other attribute."""
        snapshot, refs = self._loaded("jobs"), self._as_recorded(refs)
        feeds = _queue_feeds(snapshot, refs)
        silent = {feed.schedd for feed in feeds if feed.problem}
        clusters = None if refs is None else {ref.cluster for ref in refs}
        jobs = [
            job if job.is_whole or not (whole or constraint) else as_listed(job)
            for job in snapshot.jobs
            if (clusters is None or job.id.cluster in clusters) and job.id.schedd not in silent
        ]
        with _evaluating():
            chosen = select(_stamped(snapshot, jobs), refs, constraint, snapshot.context)
            factories = select(snapshot.factories, refs, constraint, snapshot.context)
        if constraint and not whole:
            chosen = tuple(replace(job, ad=job.ad.projected(None)) for job in chosen)
        return Listing(jobs=chosen, factories=factories, feeds=feeds)

    def jobs_for(self, expressions: Collection[Expr]) -> Listing:
        if not all(names_in(expr) <= _ALIKE for expr in expressions):
            return self.jobs()
        listing = self.jobs(whole=False)
        return replace(listing, jobs=filled_from_like_jobs(listing.jobs))

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        snapshot, refs = self._loaded(), self._as_recorded(refs)
        clusters = None if refs is None else {ref.cluster for ref in refs}
        found = (
            job
            for job in self.recording.history(self.moment.time, clusters)
            if refs is None or any(JobRef(*ref).covers(job.id) for ref in refs)
            if constraint is None or holds(constraint, job.ad, None, snapshot.context)
        )
        with _evaluating():
            jobs = list(islice(found, max(0, limit)))
        jobs.sort(key=lambda job: -job.ad.integer("EnteredCurrentStatus"))
        return Listing(jobs=tuple(jobs), feeds=_queue_feeds(snapshot, refs))

    def finished_jobs(
        self, since: float, fields: Sequence[str] = FinishedJob._fields
    ) -> FinishedJobs:
        database = self.recording.database
        choice = f"SELECT {', '.join(fields)} FROM finished WHERE moment <= ? AND ended >= ?"
        complete = max(database.fact("history_since", 0), database.fact("dropped_before", 0))
        ends = (f"SELECT {end}(rowid) FROM finished" for end in ("min", "max"))
        first, last = (database.query(each)[0][0] or 0 for each in ends)
        # In pages, so that the recorder is not locked out, and the rows are not all in memory.
        page = f"{choice} AND rowid >= ? AND rowid < ?"
        pages = (
            database.query(page, self.moment.time, since, at, at + _ROWS_PER_PAGE)
            for at in range(first, last + 1, _ROWS_PER_PAGE)
        )
        return FinishedJobs(rows=chain.from_iterable(pages), complete_since=complete or None)

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        copies = self.recording.files(self.moment, job)
        # A DAG's files are asked for under the name of its job's log.
        path = job.ad.string("UserLog") if copies else ""
        if stream is not Stream.LOG or path not in copies:
            is_log = stream is Stream.LOG and not job.is_dagman
            raise Refused(f"{'its event log' if is_log else 'that file'} was not recorded")
        return copies[path].part(path, start, limit)

    def _as_recorded(self, refs: Refs) -> Collection[JobId | JobRef] | None:
        """Job ids name a schedd only in a pool of several, but a person may name it anyway."""
        if refs is None or not any(ref.schedd for ref in refs):
            return refs
        labels = {f.name: f.schedd for f in self._loaded().feeds if f.schedd is not None}
        check_schedds(refs, labels)
        return [ref._replace(schedd=labels.get(ref.schedd, "")) for ref in refs]

    def close(self) -> None:
        self.recording.close()


def _queue_feeds(snapshot: Snapshot, refs: Refs) -> tuple[Feed, ...]:
    """How the schedds that `refs` can mean would have answered a query."""
    # `Listing.time` falls back on when a feed was read, which is by the recorder's clock.
    return tuple(
        replace(feed, read_at=snapshot.now, problem="", is_only_old=False)
        if feed.is_only_old or not feed.problem
        else feed
        for feed in snapshot.feeds
        if feed.schedd is not None
        if not refs or any(ref.schedd in ("", feed.schedd) for ref in refs)
    )


@contextmanager
def _evaluating() -> Iterator[None]:
    try:
        yield
    except BudgetExceeded as error:
        raise BadRequest(f"the constraint was stopped: {error}") from None
    except NotFetched as missing:
        raise not_recorded(missing) from None


def _stamped(snapshot: Snapshot, jobs: Iterable[Job]) -> tuple[Job, ...]:
    stamp = ClassAd({"ServerTime": int(snapshot.now)})
    return tuple(Job(job.id, job.ad.overlaid(stamp), job.is_whole) for job in jobs)
