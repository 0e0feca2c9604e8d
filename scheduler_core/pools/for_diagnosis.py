"""What a diagnosis needs besides a snapshot, read sparingly: whole ads, and recent history."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.ad import NotFetched
from scheduler_core.classad.bulk_lookup import ads_of_columns, names_across, texts_across
from scheduler_core.classad.references import (
    ANYTHING,
    SCOPES,
    names_in_text,
    reachable,
    reachable_through,
    without_targets_names,
)
from scheduler_core.matching.signature import group_by_signature
from scheduler_core.model import Ability, Job, JobId, JobRef, JobStatus, Listing, Snapshot
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.model.units import pluralize
from scheduler_core.pools.condor.cache.job_projection import LISTED, SCHEDULE_ATTRIBUTES
from scheduler_core.pools.pool import Pool, PoolError, Refused, Unreachable
from scheduler_core.pools.widening import with_slots_for
from scheduler_core.support.cancel import yielding
from scheduler_core.support.throttle import Throttle

# Below this, reading every ad costs the schedd less than the extra queries would.
_FEW, _FEW_IDLE = 2000, 200
# What an autocluster or a cluster fixes for all its jobs.
_SHARED = ("Requirements", "ConcurrencyLimits", "CondorVersion", "FlockTo", "ProjectName")
_IS_IDLE = Expr(f"JobStatus == {JobStatus.IDLE.value}")
_IS_NOT_HELD = Expr(f"JobStatus != {JobStatus.HELD.value}")
#: How much of the history the doctor reads.
RECENT_JOBS = 1000


def with_whole_jobs(
    pool: Pool, snapshot: Snapshot, *, exactly: bool = False, held: bool = True
) -> Snapshot:
    """`snapshot`, with every job fit for a diagnosis. Without `held`, those may stay as listed.

    Idle jobs that share a cluster and an autocluster agree on all that matchmaking reads, so one's
    ad fills in the others', unless `exactly` asks for each job's own.
    """
    if all(job.is_whole for job in snapshot.jobs):
        return snapshot
    if pool.info.as_of:
        if exactly:
            listed = pluralize(sum(not job.is_whole for job in snapshot.jobs), "job")
            raise Refused(f"that takes whole ads, and of {listed} only the listing was recorded")
        return replace(snapshot, jobs=filled_from_like_jobs(snapshot.jobs))
    is_sampled = not exactly and len(snapshot.jobs) >= _FEW
    listings = (
        _sampled(pool, snapshot, None if held else _IS_NOT_HELD) if is_sampled else [pool.jobs()]
    )
    feeds = {feed.name: feed for each in (snapshot, *listings) for feed in each.feeds}
    feeds |= {feed.name: feed for each in listings for feed in each.failures}
    return replace(snapshot, jobs=listings[0].jobs, feeds=tuple(feeds.values()))


def whole_idle_jobs(pool: Pool, snapshot: Snapshot) -> list[Job]:
    """The idle jobs alone, as `with_whole_jobs` gives them. Raises Unreachable."""
    # Slots whose policy was not fetched are claimed, and what they read of a job matters little.
    slots = tuple(slot for slot in snapshot.slots if slot.ad.has_fetched("requirements"))
    idle = replace(snapshot, jobs=tuple(_with_status(snapshot, JobStatus.IDLE)), slots=slots)
    if pool.info.as_of:
        return list(filled_from_like_jobs(idle.jobs))
    is_sampled = len(idle.jobs) >= _FEW_IDLE
    listings = _sampled(pool, idle, _IS_IDLE) if is_sampled else [pool.jobs(None, _IS_IDLE)]
    known = {feed.name for feed in snapshot.failures}
    for feed in (feed for each in listings for feed in each.failures if feed.name not in known):
        raise Unreachable(f"{feed.name}: {feed.problem}")
    return _with_status(listings[0], JobStatus.IDLE)


def like_jobs_key(job: Job) -> tuple[str, int, int] | None:
    """Idle jobs that have never run agree on all that matchmaking reads if they agree on this."""
    has_run = job.ad.integer("NumShadowStarts") or job.ad.integer("NumJobStarts")
    autocluster = job.ad.integer("AutoClusterId", -1)
    if job.status is not JobStatus.IDLE or has_run or autocluster < 0:
        return None
    return job.id.schedd, job.id.cluster, autocluster


def filled_from_like_jobs(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """For a recording, which may have read only one of each group whole. Raises Refused."""
    if all(job.is_whole for job in jobs):
        return tuple(jobs)
    groups: dict[object, list[Job]] = {}
    samples: dict[object, Job] = {}
    for job in yielding(jobs, 50):
        if job.is_whole:
            samples[like_jobs_key(job)] = job
        else:
            groups.setdefault(like_jobs_key(job), []).append(job)
    filled: dict[JobId, Job] = {}
    for key, group in groups.items():
        if key is None or key not in samples:
            raise Refused(f"only some attributes of job {group[0].id} were recorded")
        unlisted = samples[key].ad.without(*LISTED)
        filled |= {job.id: job for job in _filled_in(group, unlisted)}
    return tuple(filled.get(job.id, job) for job in jobs)


def fit_for_diagnosis(pool: Pool, job: Job) -> Job:
    """A job that `Pool.jobs` gave. Only a recording can give one that is not whole."""
    if job.is_whole or job.status.is_finished:
        return job
    cluster = pool.jobs([JobRef(job.id.cluster, None, job.id.schedd)], whole=False).jobs
    return next(each for each in filled_from_like_jobs(cluster) if each.id == job.id)


def _sampled(pool: Pool, snapshot: Snapshot, wanted: Expr | None) -> list[Listing]:
    """The listings that were read, of which the first has every job that is `wanted`, whole."""
    # Imported here, so that a command which makes no diagnosis starts fast.
    from scheduler_core.diagnosis.idle.job_groups import SIGNIFICANT_ATTRIBUTES
    from scheduler_core.diagnosis.negotiation.model_inputs import policy_names
    from scheduler_core.negotiator.requests import ORDER_ATTRIBUTES

    significant = SIGNIFICANT_ATTRIBUTES.union(map(str.lower, ORDER_ATTRIBUTES))
    most_groups = len(snapshot.jobs) // 10
    idle = _with_status(snapshot, JobStatus.IDLE)
    held = _with_status(snapshot, JobStatus.HELD) if wanted else []
    # A held cluster gives one ad all the same, since a name that some job has is not misspelt.
    if len(of_held := _first_of_each_cluster(held)) > most_groups:
        held, of_held, wanted = [], [], None
    read_all = partial(pool.jobs, None, wanted if wanted is _IS_IDLE else None)
    if len(firsts := _first_of_each_cluster(idle)) > most_groups:
        return [read_all()]
    samples = Listing()
    autoclusters = [job.ad.integer("AutoClusterId", -1) for job in yielding(idle)]
    own_autoclusters: dict[JobId, JobId] = {}
    # A schedd assigns autoclusters when it negotiates, so new jobs have none, and maybe all.
    if autoclusters.count(-1) > most_groups:
        names = _read_by_slots(pool, snapshot).union(
            significant, {"rank"}, policy_names(snapshot.settings)
        )
        # Asking at once for what the samples refer to spares a second pass over the queue.
        samples = pool.jobs(firsts)
        likely = names.union(*(reachable(job.ad, names) for job in yielding(samples.jobs, 10)))
        # As an expression, a bare scope such as TARGET would ask for the whole ad.
        asked = [Expr(name) for name in likely - SCOPES - {ANYTHING}]
        projected = Listing() if ANYTHING in names else pool.jobs_for(asked)
        if projected.jobs and all(job.is_whole for job in projected.jobs):
            return [replace(projected, jobs=_in_order(projected.jobs))]
        own_autoclusters = _first_like_jobs(projected.jobs, names)
    groups: dict[object, list[Job]] = {}
    for job, autocluster in yielding(zip(idle, autoclusters, strict=True), 20):
        key = autocluster if autocluster >= 0 else own_autoclusters.get(job.id, job.id)
        groups.setdefault((job.id.schedd, job.id.cluster, key), []).append(job)
    if len(groups) > most_groups:
        return [read_all()]
    listed = _listed_names(idle)
    unlisted = significant.difference(map(str.lower, (*_SHARED, *listed)))
    others = pool.jobs(constraint=_needs_own_ad(unlisted, wanted))
    rest = ([job for job in group if job.id not in others.job_by_id] for group in groups.values())
    sharing = list(filter(None, rest))
    needed = (*of_held, *(group[0].id for group in sharing))
    more = pool.jobs([each for each in needed if each not in samples.job_by_id])
    whole = {**samples.job_by_id, **more.job_by_id}
    jobs = {job.id: whole.get(job.id, job) for job in yielding(held)}
    for group in sharing:
        if sample := whole.get(group[0].id):
            jobs |= {job.id: job for job in _filled_in(group, sample.ad.without(*listed))}
    jobs |= others.job_by_id
    return [replace(others, jobs=_in_order(jobs.values())), samples, more]


def _with_status(snapshot: Listing, status: JobStatus) -> list[Job]:
    return [job for job in yielding(snapshot.jobs) if job.status is status]


def _first_of_each_cluster(jobs: list[Job]) -> list[JobId]:
    ids = (job.id for job in yielding(reversed(jobs), 1000))
    return list({(each.schedd, each.cluster): each for each in ids}.values())


def _listed_names(jobs: list[Job]) -> list[str]:
    """What a job lacks if its listing does. Not every kind of pool lists a job's schedule."""
    ads = [job.ad for job in jobs if not job.is_whole]
    shown = (name for name in SCHEDULE_ATTRIBUTES if any(texts_across(ads, name.lower())))
    return [*LISTING_ATTRIBUTES, *shown]


def _needs_own_ad(unlisted: frozenset[str], wanted: Expr | None) -> Expr:
    """Jobs that are not idle, or have a past or an `unlisted` attribute that their group lacks."""
    from scheduler_core.diagnosis.past.failed_attempts import LEAST_FAILURES, START_COUNTERS

    # Every job has a MinHosts, which is 1 unless the job is parallel.
    rare = (f"{name} =!= undefined" for name in sorted(unlisted - {"minhosts"}))
    has_one = " || ".join(["MinHosts > 1", *rare])
    restarts = " || ".join(f"{name} >= {LEAST_FAILURES}" for name in START_COUNTERS)
    is_rare = f"{restarts} || AutoClusterId >= 0 && ({has_one})"
    return Expr(f"{_IS_IDLE} ? {is_rare} : {wanted or 'true'}")


def _read_by_slots(pool: Pool, snapshot: Snapshot) -> set[str]:
    """The names that a slot may read of a job in a match."""
    from scheduler_core.diagnosis.analysis.slot_needs import for_jobs  # Late, as above.

    read = {"requirements", "start", "rank"}

    def texts_under(keys: set[str]) -> list[str]:
        # The devices' own ads are not fetched until needed, and read nothing of a job.
        keys = set() if ANYTHING in read else keys - {"availablegpus"}
        found = {text for key in keys for text in texts_across(ads, key) if text}
        read.update(*map(names_in_text, found))
        return list(map(without_targets_names, found))

    try:
        if not all(slot.ad.has_fetched("requirements") for slot in snapshot.slots):
            snapshot = with_slots_for(pool, snapshot, for_jobs())
        ads = [slot.ad for slot in snapshot.slots]
        reachable_through(texts_under, list(read))
    except (NotFetched, PoolError):
        read.add(ANYTHING)
    return read


def _first_like_jobs(jobs: Iterable[Job], names: set[str]) -> dict[JobId, JobId]:
    """For each job whose references can be followed, the first job with the same signature."""
    # Each job keeps its own ProcId and ServerTime, so these need not tell jobs apart.
    alike = (Job(job.id, job.ad.without("ProcId", "ServerTime")) for job in yielding(jobs, 20))
    groups = [group for read, group in group_by_signature(alike, names) if ANYTHING not in read]
    return {job.id: group[0].id for group in groups for job in group}


def _filled_in(group: list[Job], unlisted: ClassAd) -> Iterator[Job]:
    """Each job with its own listed attributes, and the rest from `unlisted`.

    What all the jobs have alike is stored once, or a long queue would take hundreds of megabytes.
    """
    ads = [job.ad for job in group]
    names = tuple(names_across(ads))
    keys = tuple(map(str.lower, names))
    columns = zip(
        names, zip(*(ad.lookup_all(keys) for ad in yielding(ads)), strict=True), strict=True
    )
    shared, varying = dict(unlisted.pairs()), {}
    for name, texts in columns:
        if texts.count(texts[0]) < len(texts):
            varying[name] = texts
        else:
            shared[name] = ads[0][name]
    filled = ads_of_columns(shared, varying, len(group))
    return map(Job, (job.id for job in group), filled)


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
            listing = pool.history(limit=RECENT_JOBS)
        except PoolError as error:
            self._problems = [str(error)]
        else:
            self._jobs = listing.jobs
            self._problems = [f"{feed.name}: {feed.problem}" for feed in listing.failures]
