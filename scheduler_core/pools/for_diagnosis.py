"""What a diagnosis needs besides a snapshot, read sparingly: whole ads, and recent history."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from scheduler_core.classad import Expr
from scheduler_core.classad.bulk_lookup import texts_across
from scheduler_core.classad.references import ANYTHING, SCOPES, reachable_through
from scheduler_core.matching.signature import group_by_signature
from scheduler_core.model import Ability, Job, JobId, JobStatus, Listing, Snapshot
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.pools.pool import Pool, PoolError
from scheduler_core.support.cancel import yielding
from scheduler_core.support.throttle import Throttle

# Below this, reading every ad costs the schedd less than the extra queries would.
_FEW = 2000
# What an autocluster or a cluster fixes for all its jobs, and what each job's listing has.
_KNOWN_FOR_EACH = ("Requirements", "ConcurrencyLimits", "CondorVersion", *LISTING_ATTRIBUTES)
_JOBS_READ = 1000


def with_whole_jobs(pool: Pool, snapshot: Snapshot, *, exactly: bool = False) -> Snapshot:
    """`snapshot`, with every job fit for a diagnosis.

    Idle jobs that share a cluster and an autocluster agree on all that matchmaking reads, so one's
    ad fills in the others', unless `exactly` asks for each job's own.
    """
    if all(job.is_whole for job in snapshot.jobs):
        return snapshot
    listings = [pool.jobs()] if exactly or len(snapshot.jobs) < _FEW else _sampled(pool, snapshot)
    feeds = {feed.name: feed for each in (snapshot, *listings) for feed in each.feeds}
    feeds |= {feed.name: feed for each in listings for feed in each.failures}
    return replace(snapshot, jobs=listings[0].jobs, feeds=tuple(feeds.values()))


def _sampled(pool: Pool, snapshot: Snapshot) -> list[Listing]:
    """The listings that were read, of which the first has every job."""
    # Imported here, so that a command which makes no diagnosis starts fast.
    from scheduler_core.diagnosis.idle.job_groups import SIGNIFICANT_ATTRIBUTES

    most_groups = len(snapshot.jobs) // 10
    idle = [job for job in yielding(snapshot.jobs) if job.status is JobStatus.IDLE]
    autoclusters = [job.ad.integer("AutoClusterId", -1) for job in yielding(idle)]
    own_autoclusters: dict[JobId, JobId] = {}
    # A schedd assigns autoclusters when it negotiates, so new jobs have none, and maybe all.
    if autoclusters.count(-1) > most_groups:
        names = _read_by_slots(snapshot).union(SIGNIFICANT_ATTRIBUTES, {"rank"})
        # As an expression, a bare scope such as TARGET would ask for the whole ad.
        wanted = [Expr(name) for name in names - SCOPES]
        projected = Listing() if ANYTHING in names else pool.jobs_for(wanted)
        if projected.jobs and all(job.is_whole for job in projected.jobs):
            return [replace(projected, jobs=_in_order(projected.jobs))]
        own_autoclusters = _first_like_jobs(projected.jobs, names)
    groups: dict[object, list[Job]] = {}
    for job, autocluster in yielding(zip(idle, autoclusters, strict=True), 20):
        key = autocluster if autocluster >= 0 else own_autoclusters.get(job.id, job.id)
        groups.setdefault((job.id.schedd, job.id.cluster, key), []).append(job)
    if len(groups) > most_groups:
        return [pool.jobs()]
    others = pool.jobs(constraint=_needs_own_ad(SIGNIFICANT_ATTRIBUTES))
    rest = ([job for job in group if job.id not in others.job_by_id] for group in groups.values())
    sharing = list(filter(None, rest))
    samples = pool.jobs([group[0].id for group in sharing]) if sharing else others
    jobs = _filled_in(sharing, samples.job_by_id) | dict(others.job_by_id)
    return [replace(samples, jobs=_in_order(jobs.values())), others]


def _needs_own_ad(diagnosed: frozenset[str]) -> Expr:
    """Jobs that are not idle, or have a `diagnosed` attribute that an autocluster may ignore."""
    # Every job has a MinHosts, which is 1 unless the job is parallel.
    rare = diagnosed.difference(map(str.lower, _KNOWN_FOR_EACH), {"minhosts"})
    has_one = " || ".join(["MinHosts > 1", *(f"{name} =!= undefined" for name in sorted(rare))])
    return Expr(f"JobStatus != {JobStatus.IDLE.value} || AutoClusterId >= 0 && ({has_one})")


def _read_by_slots(snapshot: Snapshot) -> set[str]:
    """The names that a slot may read of a job in a match."""
    ads = [slot.ad for slot in snapshot.slots]
    return reachable_through(
        lambda names: {text for name in names for text in texts_across(ads, name)},
        ("requirements", "start", "rank"),
    )


def _first_like_jobs(jobs: Iterable[Job], names: set[str]) -> dict[JobId, JobId]:
    """For each job whose references can be followed, the first job with the same signature."""
    # Each job keeps its own ProcId and ServerTime, so these need not tell jobs apart.
    alike = (Job(job.id, job.ad.without("ProcId", "ServerTime")) for job in yielding(jobs, 20))
    groups = [group for read, group in group_by_signature(alike, names) if ANYTHING not in read]
    return {job.id: group[0].id for group in groups for job in group}


def _filled_in(groups: Iterable[list[Job]], samples: Mapping[JobId, Job]) -> dict[JobId, Job]:
    """Each job with its own listed attributes, and the rest from the first job of its group."""
    jobs: dict[JobId, Job] = {}
    for group in groups:
        if sample := samples.get(group[0].id):
            # What a job's listing lacks, such as a LastRemoteHost, the job lacks too.
            shared = sample.ad.without(*LISTING_ATTRIBUTES)
            jobs |= {
                job.id: Job(job.id, shared.updated(dict(job.ad.pairs())))
                for job in yielding(group, 10)
            }
    return jobs


def _in_order(jobs: Iterable[Job]) -> tuple[Job, ...]:
    return tuple(sorted(jobs, key=lambda job: (job.id.schedd, job.id)))


class RecentHistory:
    """Reads the history seldom, to spare the schedds. Keep one for as long as the pool is open."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._throttle = Throttle(100, shortest=60, clock=clock)
        self._jobs: tuple[Job, ...] = ()
        self._problems: list[str] = []

    def added_to(self, pool: Pool, snapshot: Snapshot) -> Snapshot:
        """`snapshot` with the history, or with a warning if that cannot be read."""
        if Ability.HISTORY not in pool.info.abilities:
            return snapshot
        if self._throttle.is_due and not snapshot.failures:
            with self._throttle.round():
                self._read(pool)
        warnings = (f"the history was not read: {problem}" for problem in self._problems)
        return replace(snapshot, history=self._jobs, warnings=(*snapshot.warnings, *warnings))

    def _read(self, pool: Pool) -> None:
        try:
            listing = pool.history(limit=_JOBS_READ)
        except PoolError as error:
            self._problems = [str(error)]
        else:
            self._jobs = listing.jobs
            self._problems = [f"{feed.name}: {feed.problem}" for feed in listing.failures]
