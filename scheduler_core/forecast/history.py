"""The jobs that have left the queue, with enough of their ads to match them again."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.classad.bulk_lookup import texts_across
from scheduler_core.classad.references import (
    ANYTHING,
    SCOPES,
    reachable_through,
    without_targets_names,
)
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.model import Ability, Feed, Job, JobId, JobStatus, Listing, Snapshot
from scheduler_core.model.units import LAST_DATE
from scheduler_core.negotiator.requests import ORDER_ATTRIBUTES
from scheduler_core.pools import Pool
from scheduler_core.pools.finished_job import ATTRIBUTES, FinishedJob, fixed_request
from scheduler_core.pools.for_diagnosis import RECENT_JOBS
from scheduler_core.pools.history_scan import ended_before
from scheduler_core.recording.reader import Recording
from scheduler_core.support.cancel import cancellable

#: What tells kinds of job apart, besides all that a match reads.
KIND_ATTRIBUTES = (*ORDER_ATTRIBUTES, "DeferralTime", "DeferralWindow", "DeferralPrepTime")
_ALSO_READ = (
    *KIND_ATTRIBUTES, "DAGManJobId", "JobMaterializeDate", "NumHolds", "ScheddInterval",
    # condor_submit's own clauses read these, and asking now spares a second scan.
    "DiskUsage", "FileSystemDomain", "ImageSize", "TransferInputSizeMB",
)  # fmt: skip
#: What a run leaves in a job's ad, with what it had before.
_BEFORE_A_RUN: dict[str, Storable] = {
    "JobStatus": JobStatus.IDLE.value, "NumJobStarts": 0, "NumShadowStarts": 0,
    "DiskUsage": 1, "ImageSize": 1, "RemoteWallClockTime": 0,
}  # fmt: skip
_LEFT_BY_A_RUN = (
    "MemoryUsage", "ResidentSetSize", "CpusUsage", "RemoteHost", "LastRemoteHost", "JobStartDate",
    "JobCurrentStartDate", "CompletionDate", "RemoteUserCpu", "RemoteSysCpu",
    "JobCoolDownExpiration", "ServerTime", "ProcId", "GlobalJobId",
)  # fmt: skip
_CHANGED_BY_A_RUN = frozenset(map(str.lower, (*_BEFORE_A_RUN, *_LEFT_BY_A_RUN)))
_SIZES = ("Cpus", "Memory", "GPUs")
_MOST_SCANS = 3


class PastJob(NamedTuple):
    job: Job
    record: FinishedJob


class PoolHistory:
    """It reads only what is new. Keep one for as long as the pool is open."""

    def __init__(self, pool: Pool, recording: Recording | None, since: float, limit: int) -> None:
        """`limit` is for each schedd, and for what the recording adds."""
        self._pool, self._recording, self._since, self._limit = pool, recording, since, limit
        self._names = frozenset(map(str.lower, (*ATTRIBUTES, *_ALSO_READ)))
        #: The last to end comes first.
        self.jobs: list[PastJob] = []
        self._failures: list[Feed] = []

    def read(self, names: Collection[str] = ()) -> None:
        """`names` are what a match reads of a job, in lower case. Raises PoolError."""
        if not self._names.issuperset(names):
            self._names, self.jobs = self._names.union(names), []
        known = {_identity(each.job): each for each in self.jobs}
        is_complete = self.jobs and not self._failures
        scanned = self._scan(self.jobs[0].record.ended if is_complete else self._since)
        for job in cancellable((*scanned.jobs, *(() if self.jobs else self._recorded()))):
            if (identity := _identity(job)) not in known:
                job = job if job.is_whole else Job(job.id, job.ad.projected(None), is_whole=False)
                known[identity] = PastJob(job, FinishedJob.of(job))
        newest_first = sorted(known.values(), key=lambda each: (-each.record.ended, each.job.id))
        schedds = len({each.job.id.schedd for each in newest_first})
        self.jobs = newest_first[: self._limit * (schedds + bool(self._recording))]
        self._failures = scanned.failures

    def _scan(self, since: float) -> Listing:
        info, stop_at = self._pool.info, ended_before(since) if since > 0 else None
        if Ability.HISTORY not in info.abilities or (info.as_of and self._recording):
            return Listing()
        for _ in range(_MOST_SCANS):
            listing = self._pool.scan_history(stop_at, sorted(self._names), limit=self._limit)
            ads = [job.ad.projected(None) for job in listing.jobs if not job.is_whole]
            lacking = _reached(ads, ("requirements", "rank", *map(_request, _SIZES))) - self._names
            if not lacking or not info.is_live:
                break
            self._names |= lacking
        return listing

    def _recorded(self) -> Iterable[Job]:
        if self._recording is None:
            return ()
        until = self._pool.info.as_of or LAST_DATE
        return islice(self._recording.history(until, since=self._since), self._limit)

    def sources_with(self, snapshot: Snapshot) -> Listing:
        """Has no jobs, but says what could not be read of the history or for the snapshot."""
        feeds = {feed.name: feed for feed in (*snapshot.feeds, *self._failures)}
        return Listing(feeds=tuple(feeds.values()), warnings=snapshot.warnings)

    @property
    def cut_at(self) -> dict[str, int]:
        """By schedd, the time before which jobs that ended are likely to be missing."""
        counts = Counter(each.job.id.schedd for each in self.jobs)
        oldest = {each.job.id.schedd: each.record.ended for each in self.jobs}
        return {schedd: time for schedd, time in oldest.items() if counts[schedd] >= RECENT_JOBS}


def _identity(job: Job) -> tuple[JobId, int]:
    """A schedd whose spool was cleared uses its numbers again."""
    return job.id, job.ad.integer("QDate")


def _request(resource: str) -> str:
    return f"request{resource.lower()}"


def _reached(ads: Sequence[ClassAd], names: Iterable[str]) -> set[str]:
    """The lower-case names, and all of their own that these ads' expressions lead to."""

    def texts_under(keys: set[str]) -> set[str]:
        texts = {text for key in keys for text in set(texts_across(ads, key)) if text}
        return {without_targets_names(text) for text in texts if not is_simple_literal(text)}

    return reachable_through(texts_under, names) - SCOPES - {ANYTHING, "name"}


def kinds_as_submitted(jobs: Sequence[Job], names: Iterable[str]) -> tuple[list[Job], list[int]]:
    """A job of each kind as it was before it ran, and the number of each job's kind.

    `names` are what a match reads of a job, in lower case.
    """
    ads = [job.ad for job in jobs]
    keys = _reached(ads, (*names, *map(str.lower, KIND_ATTRIBUTES))) - _CHANGED_BY_A_RUN
    keys.update(f"{each.lower()}provisioned" for each in _SIZES)
    columns = [column for key in sorted(keys) if any(column := texts_across(ads, key))]
    numbers: dict[object, int] = {}
    examples, kinds = list[Job](), list[int]()
    for job, *texts in cancellable(zip(jobs, *columns, strict=True), 500):
        kinds.append(numbers.setdefault((job.id.schedd, *texts), len(numbers)))
        if len(numbers) > len(examples):
            examples.append(Job(job.id, _as_submitted(job.ad)))
    return examples, kinds


def _as_submitted(ad: ClassAd) -> ClassAd:
    """A request that grows with use is taken to be what the last run was given."""
    given: dict[str, Storable] = {
        f"Request{each}": ad[f"{each}Provisioned"]
        for each in _SIZES
        if fixed_request(ad, each) is None and f"{each}Provisioned" in ad
    }
    unknown = {} if "Requirements" in ad else {"Requirements": True}
    return ad.without(*_LEFT_BY_A_RUN).updated({**_BEFORE_A_RUN, **given, **unknown})
