"""Whole ads for a diagnosis of the queue, without asking a schedd for every one."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from scheduler_core.classad import Expr
from scheduler_core.classad.bulk_lookup import texts_across
from scheduler_core.model import Job, JobId, JobStatus, Listing, Snapshot
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.pools.pool import Pool
from scheduler_core.pools.wrapper import layers
from scheduler_core.support.cancel import yielding

# Below this, reading every ad costs the schedd less than the extra queries would.
_FEW = 2000
_MATCHED_BY = Expr("{ Requirements, Rank, ConcurrencyLimits, NiceUser, FlockTo }")
_NOT_IDLE = Expr(f"JobStatus != {JobStatus.IDLE.value}")


def with_whole_jobs(pool: Pool, snapshot: Snapshot, *, exactly: bool = False) -> Snapshot:
    """`snapshot`, with every job fit for a diagnosis.

    Idle jobs that share a cluster and an autocluster agree on all that matchmaking reads, so one
    lends its ad to the others, unless `exactly` asks for each job's own.
    """
    if all(job.is_whole for job in snapshot.jobs):
        return snapshot
    listings = [pool.jobs()] if exactly or len(snapshot.jobs) < _FEW else _sampled(pool, snapshot)
    feeds = {feed.name: feed for each in (snapshot, *listings) for feed in each.feeds}
    feeds |= {feed.name: feed for each in listings for feed in each.failures}
    return replace(snapshot, jobs=listings[0].jobs, feeds=tuple(feeds.values()))


def _sampled(pool: Pool, snapshot: Snapshot) -> list[Listing]:
    """What was read of the pool. The first has every job."""
    most_kinds = len(snapshot.jobs) // 10
    idle = [job for job in yielding(snapshot.jobs) if job.status is JobStatus.IDLE]
    autoclusters = [job.ad.integer("AutoClusterId", -1) for job in yielding(idle)]
    # A schedd gives them out when it negotiates, so new jobs have none, nor any in a sick pool.
    is_lacking = autoclusters.count(-1) > most_kinds
    narrow = _by_what_is_matched(pool, snapshot) if is_lacking else Listing()
    if narrow.jobs and all(job.is_whole for job in narrow.jobs):
        return [replace(narrow, jobs=_in_order(narrow.jobs))]
    kinds: dict[object, list[Job]] = {}
    for job, autocluster in yielding(zip(idle, autoclusters, strict=True), 20):
        sameness = autocluster if autocluster >= 0 else _signature(narrow.job_by_id.get(job.id))
        kinds.setdefault((job.id.schedd, job.id.cluster, sameness), []).append(job)
    if len(kinds) > most_kinds:
        return [pool.jobs()]
    lenders = pool.jobs([group[0].id for group in kinds.values()])
    others = pool.jobs(constraint=_NOT_IDLE)
    jobs = _lent(kinds, lenders.job_by_id) | dict(others.job_by_id)
    return [replace(lenders, jobs=_in_order(jobs.values())), others]


def _by_what_is_matched(pool: Pool, snapshot: Snapshot) -> Listing:
    """Every job with the attributes that make an autocluster, if the pool can list by those."""
    list_for = getattr(layers(pool)[-1], "jobs_for", None)
    return list_for([_MATCHED_BY, *_slot_expressions(snapshot)]) if list_for else Listing()


def _signature(narrow: Job | None) -> object:
    """One that was not listed is like no other."""
    return tuple(narrow.ad.without("ProcId", "ServerTime").sources()) if narrow else object()


def _slot_expressions(snapshot: Snapshot) -> list[Expr]:
    """Those through which a slot may read a job's attributes."""
    ads = [slot.ad for slot in snapshot.slots]
    keys, found = ["requirements", "start", "rank"], list[Expr]()
    for key in keys:
        exprs = map(Expr, filter(None, set(texts_across(ads, key))))
        found += (new := [expr for expr in exprs if expr.literal is None])
        keys += {word for expr in new for word in re.findall(r"\w+", expr.text.lower())} - {*keys}
    return found


def _lent(kinds: dict[object, list[Job]], lenders: Mapping[JobId, Job]) -> dict[JobId, Job]:
    jobs: dict[JobId, Job] = {}
    for group in kinds.values():
        if lender := lenders.get(group[0].id):
            # What a job's listing lacks, such as a LastRemoteHost, the job lacks too.
            shared = lender.ad.without(*LISTING_ATTRIBUTES)
            jobs |= {
                job.id: Job(job.id, shared.updated(dict(job.ad.pairs())))
                for job in yielding(group, 10)
            }
    return jobs


def _in_order(jobs: Iterable[Job]) -> tuple[Job, ...]:
    return tuple(sorted(jobs, key=lambda job: (job.id.schedd, job.id)))
