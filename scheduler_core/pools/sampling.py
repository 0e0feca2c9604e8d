"""Whole ads for a diagnosis of the queue, without asking a schedd for every one."""

from dataclasses import replace

from scheduler_core.classad import Expr
from scheduler_core.model import Job, JobId, JobStatus, Snapshot
from scheduler_core.model.job import LISTING_ATTRIBUTES
from scheduler_core.pools.pool import Pool

# Below this, reading every ad costs the schedd less than the extra queries would.
_FEW = 2000
_NOT_IDLE = Expr(f"JobStatus != {JobStatus.IDLE.value}")


def with_whole_jobs(pool: Pool, snapshot: Snapshot, *, exactly: bool = False) -> Snapshot:
    """`snapshot`, with every job fit for a diagnosis.

    Idle jobs that share a cluster and an autocluster agree on all that matchmaking reads, so one
    lends its ad to the others, unless `exactly` asks for each job's own.
    """
    if all(job.is_whole for job in snapshot.jobs):
        return snapshot
    kinds: dict[object, list[Job]] = {}
    for job in snapshot.jobs:
        if job.status is JobStatus.IDLE:
            autocluster = job.ad.integer("AutoClusterId", -1)
            kind = (job.id.schedd, job.id.cluster, autocluster) if autocluster >= 0 else job.id
            kinds.setdefault(kind, []).append(job)
    if exactly or len(snapshot.jobs) < _FEW or len(kinds) > len(snapshot.jobs) // 10:
        listings = [pool.jobs()]
        jobs = list(listings[0].jobs)
    else:
        listings = [
            pool.jobs([group[0].id for group in kinds.values()]),
            pool.jobs(constraint=_NOT_IDLE),
        ]
        jobs = _lent(kinds, dict(listings[0].job_by_id), listings[1].jobs)
    feeds = {feed.name: feed for each in (snapshot, *listings) for feed in each.feeds}
    feeds |= {feed.name: feed for each in listings for feed in each.failures}
    return replace(snapshot, jobs=tuple(jobs), feeds=tuple(feeds.values()))


def _lent(
    kinds: dict[object, list[Job]], lenders: dict[JobId, Job], others: tuple[Job, ...]
) -> list[Job]:
    jobs: dict[JobId, Job] = {}
    for group in kinds.values():
        if lender := lenders.get(group[0].id):
            # What a job's listing lacks, such as a LastRemoteHost, the job lacks too.
            shared = lender.ad.without(*LISTING_ATTRIBUTES)
            jobs |= {job.id: Job(job.id, shared.updated(dict(job.ad.pairs()))) for job in group}
    jobs |= {job.id: job for job in others}
    return sorted(jobs.values(), key=lambda job: (job.id.schedd, job.id))
