"""Reading the jobs to record: whole ads of those that changed, and what is new in the history."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from scheduler_core.classad import Expr
from scheduler_core.classad.syntax.strings import quote
from scheduler_core.model import Feed, Job, JobId, Listing, Snapshot
from scheduler_core.pools import finished_job
from scheduler_core.pools.condor.cache.job_projection import LISTED, as_listed
from scheduler_core.pools.for_diagnosis import RECENT_JOBS, like_jobs_key
from scheduler_core.pools.history_scan import ended_before
from scheduler_core.pools.pool import Pool
from scheduler_core.support.cancel import yielding

#: A queue of up to so many jobs is read whole each time. Of a longer one, so many are, in turn.
FEW_JOBS = 2000
_BATCH = 1000
_WHOLE_RECORDS, _MOST_RECORDS = 5000, 100_000
# Of older records, only what `history`, `usage`, `events`, `timeline` and `doctor` read is kept.
_RECORD_ATTRIBUTES = sorted({
    *LISTED, *finished_job.ATTRIBUTES, "DAGParentNodeNames", "ExitSignal", "JobLastStartDate",
    "JobMaterializeDate", "LastHoldReason", "ReleaseReason",
    "RemoveReason", "VacateReason", "VacateReasonCode", "DiskProvisioned", "LastMatchTime",
    "VacateReasonSubCode", "CurrentTime", "MY", "TARGET", "TransferInputSizeMB", "ExecutableSize",
    "GlobalJobId",
})  # fmt: skip
_RECORD_KEYS = frozenset(map(str.lower, _RECORD_ATTRIBUTES))


class QueueReader:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        #: The last listing, without the jobs whose change could not be read.
        self._listed: dict[JobId, Job] = {}
        #: The jobs that are recorded only as listed, each with the key of those like it.
        self._unread: dict[JobId, object] = {}
        self._next_in_turn = 0
        self._rejections_since = 0
        #: Of the last reading: the jobs that left after the listing, and the schedds that failed.
        self.left: set[JobId] = set()
        self.failures: list[Feed] = []

    def changed(self, snapshot: Snapshot) -> Iterator[list[Job]]:
        """The jobs that may differ from the last reading, in batches to bound the memory.

        A job whose ad is projected was not read whole. Each such job is idle, and one like it is
        read whole each time, so that it can be diagnosed.
        """
        known, self._listed = self._listed, dict(snapshot.job_by_id)
        self.left, self.failures = set(), [f for f in snapshot.failures if not f.is_only_old]
        changed = [job for job in yielding(snapshot.jobs, 1000) if known.get(job.id) is not job]
        unread = self._unread = {j: key for j, key in self._unread.items() if j in self._listed}
        wanted = {job.id for job in self._in_turn(snapshot) if not job.is_whole}
        at_hand, keys = list[Job](), dict[object, object]()
        for job in yielding(changed, 50):
            unread.pop(job.id, None)
            if job.is_whole and len(snapshot.jobs) > FEW_JOBS:
                at_hand.append(job)
            elif len(changed) > FEW_JOBS and (key := like_jobs_key(job)):
                unread[job.id] = keys.setdefault(key, key)
            else:
                wanted.add(job.id)
        wanted.update({key: each for each, key in unread.items()}.values())
        covered = set[object]()
        # If a job has changed since the listing, it stands for no other, and they are all read.
        uncovered = (each for each, key in list(unread.items()) if key not in covered)
        for jobs in chain(self._read(wanted), self._read(uncovered), self._rejected(snapshot)):
            for job in jobs:
                unread.pop(job.id, None)
                covered.add(like_jobs_key(job))
            yield jobs
        at_hand += [as_listed(job) for job in yielding(changed, 1000) if job.id in unread]
        yield from (at_hand[at : at + _BATCH] for at in range(0, len(at_hand), _BATCH))

    def _read(self, wanted: Iterable[JobId]) -> Iterator[list[Job]]:
        ids = sorted(each for each in wanted if each in self._listed)
        for at in range(0, len(ids), _BATCH):
            silent = {feed.schedd for feed in self.failures}
            batch = [each for each in ids[at : at + _BATCH] if each.schedd not in silent]
            listing = self._pool.jobs(batch) if batch else Listing()
            self.failures += [feed for feed in listing.failures if feed.schedd is not None]
            silent.update(feed.schedd for feed in listing.failures)
            for each in set(ids[at : at + _BATCH]) - listing.job_by_id.keys():
                # It will count as changed at the next reading, if it is listed then.
                del self._listed[each]
                self._unread.pop(each, None)
                self.left.update([each] * (each.schedd not in silent))
            yield list(listing.jobs)

    def _in_turn(self, snapshot: Snapshot) -> tuple[Job, ...]:
        """A listing does not show every change, such as an edit of a policy."""
        start = self._next_in_turn if self._next_in_turn < len(snapshot.jobs) else 0
        self._next_in_turn = start + FEW_JOBS
        return snapshot.jobs[start : self._next_in_turn]

    def _rejected(self, snapshot: Snapshot) -> Iterator[list[Job]]:
        """The negotiator tells one job of each group why it got no slot."""
        since, self._rejections_since = self._rejections_since, int(snapshot.now)
        is_listed = len(snapshot.jobs) > FEW_JOBS and not snapshot.jobs[0].is_whole
        if since and is_listed and not self.failures:
            rejected = self._pool.jobs(constraint=Expr(f"LastRejMatchTime >= {since}"))
            yield [job for job in rejected.jobs if job.id in self._listed]


class HistoryReader:
    """Reads each schedd's history back to the last record but one that it had read.

    The last is thus read again. If it is not, the schedd has dropped records that we never saw.
    """

    def __init__(
        self, pool: Pool, marks: dict[str, list[list[Any]]], is_known: Callable[[Job], bool]
    ) -> None:
        self._pool, self._is_known = pool, is_known
        #: By schedd, the `_mark` of its last two records, the last first.
        self.marks = marks

    def read(self, oldest: float | None) -> tuple[list[Job], float]:
        """The new records, the last first; and if some are missing, from when on none is.

        A first reading goes back to `oldest`, or with None takes only the newest records.
        """
        tests = [
            f"ClusterId == {cluster:d} && ProcId == {proc:d} && QDate == {at:d}"
            f' && (GlobalJobId ?: "") == {quote(name)}'
            for marks in self.marks.values()
            for cluster, proc, at, name in marks[1:]
        ]
        takes_all = self.marks or oldest is not None
        limit = _WHOLE_RECORDS if takes_all else RECENT_JOBS
        listing = self._pool.scan_history(_any_of(tests), limit=limit)
        jobs = listing.jobs
        if len(jobs) >= limit and takes_all:
            tests += [] if self.marks else [f"({ended_before(oldest or 0)})"]
            more = self._pool.scan_history(_any_of(tests), _RECORD_ATTRIBUTES, limit=_MOST_RECORDS)
            if more.failures:
                return [], 0
            whole = {(job.id, _mark(job)): job for job in jobs}
            listed = [whole.pop((job.id, _mark(job)), _as_scanned(job)) for job in more.jobs]
            jobs = (*listed, *whole.values())
        answered = (feed.schedd for feed in listing.feeds if not feed.problem)
        by_schedd = {schedd: list[Job]() for schedd in answered if schedd is not None}
        for job in jobs:
            by_schedd.setdefault(job.id.schedd, []).append(job)
        new, complete_since = list[Job](), 0.0
        for schedd, records in by_schedd.items():
            # The last record may have been dropped from the recording since, for its age.
            last = tuple(next(iter(self.marks.get(schedd, ())), ()))
            unknown = [j for j in yielding(records) if _mark(j) != last and not self._is_known(j)]
            was_empty = self.marks.get(schedd) == [] and len(records) < _MOST_RECORDS
            if records and len(unknown) == len(records) and not was_empty:
                ends = (job.ad.integer("EnteredCurrentStatus") for job in records[-100:])
                complete_since = max(complete_since, min(ends))
            marks = [list(_mark(job)) for job in records[:2]]
            self.marks[schedd] = marks and [*marks, *self.marks.get(schedd, [])[1:]][:2]
            new += {_mark(job): job for job in unknown}.values()
        return new, complete_since


def _mark(job: Job) -> tuple[int, int, int, str]:
    """Two schedds may have jobs with the same numbers and the same date."""
    return job.id.cluster, job.id.proc, job.ad.integer("QDate"), job.ad.string("GlobalJobId")


def _any_of(tests: list[str]) -> Expr | None:
    return Expr(" || ".join(tests)) if tests else None


def _as_scanned(job: Job) -> Job:
    return job if job.is_whole else Job(job.id, job.ad.projected(_RECORD_KEYS), is_whole=False)
