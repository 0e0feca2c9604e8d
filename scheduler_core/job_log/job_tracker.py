"""Following one job, from the queue into the history."""

from dataclasses import replace

from scheduler_core.model import Ability, Job, JobId, JobRef, JobStatus, Listing
from scheduler_core.pools.pool import BadRequest, Pool, Unreachable
from scheduler_core.support.throttle import Throttle


def job_throttle(shortest: float) -> Throttle:
    """The pace for following a job. One slow answer is ignored, as a starter is often busy."""
    return Throttle(5, shortest=shortest, longest=30, last_round=0)


def find(pool: Pool, ref: JobId | JobRef) -> Listing:
    """Seek the job in the queue, and then in the history."""
    listing = pool.jobs([ref])
    if listing.jobs or listing.failures or Ability.HISTORY not in pool.info.abilities:
        return listing
    return pool.history([ref], limit=1)


def latest(pool: Pool, job: Job) -> Job:
    """The job as it is now, with the status UNKNOWN if it has left no record. Raises PoolError."""
    listing = find(pool, job.id)
    if listing.jobs:
        return listing.jobs[0]
    for feed in listing.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
    if not job.is_whole:
        raise BadRequest(f"job {job.id} has left the queue, and is not in the history")
    return replace(job, ad=job.ad.updated({"JobStatus": JobStatus.UNKNOWN.value}))


def is_over(job: Job) -> bool:
    return job.status.is_finished or job.status is JobStatus.UNKNOWN
