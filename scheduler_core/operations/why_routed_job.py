"""Why a job is as it is, when its embedded pool hands it to a real one, whose slots then decide."""

import atexit
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Diagnosis, Verdict
from scheduler_core.diagnosis.idle.job_groups import like_jobs
from scheduler_core.diagnosis.idle.why_idle import match_verdict
from scheduler_core.diagnosis.why import GroupDiagnosis, why_job, why_queue
from scheduler_core.model import Job, JobId, JobStatus, Snapshot
from scheduler_core.model.job import Universe
from scheduler_core.policy.routing import RUN_TAG, RouteTarget, is_forwarded, remote_id
from scheduler_core.pools.pool import Pool, PoolError, Unreachable

_WAIT_SECONDS = 30


class RoutedJob(NamedTuple):
    snapshot: Snapshot
    #: With its whole ad. None if the job is not there, or is still on its first hold.
    job: Job | None


def destination(pool: Pool, job: Job) -> RouteTarget | None:
    """None in a dump, which must not make us call the hosts that it names."""
    is_ours = pool.info.kind == "embedded" and job.ad.integer("JobUniverse") == Universe.GRID
    return RouteTarget.of(job.ad.string("GridResource")) if is_ours else None


def real_side(where: RouteTarget, job: Job) -> RoutedJob:
    """Raises PoolError, if the real pool cannot be reached."""
    real, key = _real_pool(where), remote_id(job.ad)
    snapshot = real.snapshot(wait=_WAIT_SECONDS)
    for feed in snapshot.feeds:
        if feed.problem or feed.read_at is None:
            raise Unreachable(f"{feed.name}: {feed.problem or 'it has not answered yet'}")
    if key is None or "RunId" not in job.ad:
        return RoutedJob(snapshot, None)
    listing = real.jobs([JobId(*key)])
    for feed in listing.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
    ours = (each for each in listing.jobs if each.ad.string(RUN_TAG) == job.ad.string("RunId"))
    return RoutedJob(snapshot, next((j for j in ours if j.status is not JobStatus.HELD), None))


def where_it_runs(pool: Pool, job: Job) -> tuple[Pool, Job]:
    """The real pool and its copy of the job, while that runs; or else these. Raises PoolError."""
    if job.status is JobStatus.RUNNING and (where := destination(pool, job)):
        there = real_side(where, job).job
        if there and there.status is JobStatus.RUNNING:
            return _real_pool(where), there
    return pool, job


@cache
def _real_pool(where: RouteTarget) -> Pool:
    """Kept, so that a console which asks again and again reads only what has changed."""
    from scheduler_core.pools.condor import CondorPool

    real = CondorPool(pool=where.pool, schedd=where.schedd)
    atexit.register(real.close)
    real.snapshot()
    return real


def diagnose(pool: Pool, analysis: PoolAnalysis, job: Job) -> Diagnosis:
    """As `why_job`, for any job of `pool`. For one that is handed off, it asks the real pool."""
    where = destination(pool, job)
    if where is None or job.status.is_finished:
        return why_job(analysis, job)
    try:
        real = real_side(where, job)
    except PoolError as error:
        return _out_of_sight(why_job(analysis, job), job, where, error)
    if job.status is JobStatus.HELD:
        on_real_slots = PoolAnalysis(replace(analysis.snapshot, slots=real.snapshot.slots))
        return _without_evidence(why_job(on_real_slots, _as_vanilla(job)))
    if real.job is None or job.ad.string("WaitCode") == "stopping":
        return _at_the_door(why_job(analysis, job), PoolAnalysis(real.snapshot), _as_vanilla(job))
    there = _without_evidence(why_job(PoolAnalysis(real.snapshot), real.job))
    handed = Cause(
        rule="handed-off",
        summary=f"HTCondor has it as job {real.job.id} on schedd {where.schedd}",
        detail=f"The slots named here are those of the pool at {where.pool}.",
        attributes=("GridJobId",),
    )
    return replace(there, subject=str(job.id), causes=(*map(_fixable_here, there.causes), handed))


def diagnose_queue(pool: Pool, analysis: PoolAnalysis) -> list[GroupDiagnosis]:
    """As `why_queue`. Jobs that our slots cannot tell apart may differ to the real pool's."""
    answers = []
    for group in why_queue(analysis):
        if (where := destination(pool, group.jobs[0])) is None:
            answers.append(group)
            continue
        real = PoolAnalysis(_real_pool(where).snapshot(wait=_WAIT_SECONDS))
        for jobs in like_jobs(real, group.jobs):
            diagnosis = diagnose(pool, analysis, jobs[0])
            answers.append(GroupDiagnosis(jobs, len(diagnosis.matching), diagnosis))
    return answers


def _as_vanilla(job: Job) -> Job:
    return replace(job, ad=job.ad.updated({"JobUniverse": Universe.VANILLA.value}))


def _out_of_sight(ours: Diagnosis, job: Job, where: RouteTarget, error: PoolError) -> Diagnosis:
    cause = Cause(
        rule="pool-unreachable",
        summary=f"schedd {where.schedd} or its pool, {where.pool}, cannot be reached from here",
        detail=f"So it was not matched against that pool's slots ({error}).",
        attributes=("GridResource",),
    )
    if "RunId" not in job.ad or job.status is JobStatus.HELD:
        return replace(ours, causes=(*ours.causes, cause))
    if job.status is JobStatus.IDLE:
        return replace(ours, verdict=Verdict.UNKNOWN, causes=(cause, *ours.causes))
    if ours.verdict is Verdict.RUNNING:
        return replace(ours, causes=(*ours.causes, cause))
    summary = (
        f"it was running on schedd {where.schedd}, which cannot be reached; it is not replaced"
    )
    return replace(ours, causes=(replace(cause, summary=summary),))


def _at_the_door(ours: Diagnosis, real: PoolAnalysis, job: Job) -> Diagnosis:
    """The verdict stays ours, because the schedd may yet add to the job's ad."""
    if not real.slots:
        return ours
    verdict, causes = match_verdict(real, job.ad, with_fixes=True)
    ahead = [
        replace(cause, summary=f"as it stands, the real pool could not run it: {cause.summary}")
        for cause in (causes if verdict is Verdict.NEVER else ())
    ]
    matching = sorted(slot.name for slot in real.slots_in(real.index.matching(job.ad)))
    whole = replace(ours, causes=(*ours.causes, *ahead), matching=tuple(matching))
    return _without_evidence(whole)


def _without_evidence(diagnosis: Diagnosis) -> Diagnosis:
    """The debugger has this pool's slots, and could not show it."""
    return replace(diagnosis, causes=tuple(replace(c, evidence=None) for c in diagnosis.causes))


def _fixable_here(cause: Cause) -> Cause:
    """A fix is applied to our job, so it works only if what it edits is handed over."""
    edits = cause.fix.edits if cause.fix else ()
    return cause if all(is_forwarded(name) for name, _ in edits) else replace(cause, fix=None)
