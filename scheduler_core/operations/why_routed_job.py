"""Why a job is as it is, when its embedded pool hands it to a real one, whose slots then decide."""

import atexit
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.diagnosis.findings import Cause, Diagnosis, Premise, Rule, Severity, Verdict
from scheduler_core.diagnosis.idle.job_groups import joined, like_jobs
from scheduler_core.diagnosis.idle.why_idle import match_verdict
from scheduler_core.diagnosis.past.records import NO_RECORDS, JobRecords
from scheduler_core.diagnosis.why import NOT_RECORDED, why_job, why_queue
from scheduler_core.model import Job, JobId, JobStatus, Snapshot
from scheduler_core.model.job import Universe
from scheduler_core.operations.analyser import Analyser
from scheduler_core.operations.lookup import raise_if_unreachable
from scheduler_core.policy.routing import RUN_TAG, RouteTarget, is_forwarded, remote_id
from scheduler_core.pools.pool import Pool, PoolError, Unreachable
from scheduler_core.pools.widening import widening

HANDED_OFF = Rule("handed-off", Severity.INFO, "HTCondor has the job.")
POOL_UNREACHABLE = Rule(
    "pool-unreachable", Severity.WARNING, "The pool that it is routed to does not answer."
)

_WAIT_SECONDS = 30


class RoutedJob(NamedTuple):
    snapshot: Snapshot
    #: The real pool's whole copy. None if it is not there, or is still on its first hold.
    job: Job | None


def destination(pool: Pool, job: Job) -> RouteTarget | None:
    """Where the job is routed. None in a dump, which must not make us call the hosts in it."""
    is_ours = pool.info.kind == "embedded" and job.ad.integer("JobUniverse") == Universe.GRID
    return RouteTarget.of(job.ad.string("GridResource")) if is_ours else None


def real_side(where: RouteTarget, job: Job) -> RoutedJob:
    """The real pool and its copy of the job. Raises PoolError if that pool cannot be reached."""
    real, key = _real_pool(where), remote_id(job.ad)
    snapshot = real.snapshot_for(for_jobs(), wait=_WAIT_SECONDS)
    for feed in snapshot.feeds:
        if feed.problem or feed.read_at is None:
            raise Unreachable(f"{feed.name}: {feed.problem or 'it has not answered yet'}")
    if key is None or "RunId" not in job.ad:
        return RoutedJob(snapshot, None)
    listing = real.jobs([JobId(*key)])
    raise_if_unreachable(listing)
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
    """The pool stays open, so that a console which asks often reads only what has changed."""
    from scheduler_core.pools.condor.pool import CondorPool

    real = CondorPool(pool=where.pool, schedd=where.schedd)
    atexit.register(real.close)
    real.snapshot_for(for_jobs())
    return real


def diagnose(
    pool: Pool, analysis: PoolAnalysis, job: Job, records: JobRecords = NO_RECORDS
) -> Diagnosis:
    """Diagnose any job of `pool`. The real pool is asked about one that is handed off."""
    where = destination(pool, job)
    if where is None or job.status.is_finished:
        return _with_real_pool_unrecorded(pool, why_job(analysis, job, records))
    try:
        real = real_side(where, job)
        return widening(
            _real_pool(where),
            real.snapshot,
            lambda wider: _as_routed(analysis, job, where, real._replace(snapshot=wider)),
            lambda _: for_jobs([(real.job or job).ad]),
        )
    except PoolError as error:
        return _with_pool_unreachable(why_job(analysis, job), job, where, error)


def _as_routed(analysis: PoolAnalysis, job: Job, where: RouteTarget, real: RoutedJob) -> Diagnosis:
    if job.status is JobStatus.HELD:
        on_real_slots = PoolAnalysis(replace(analysis.snapshot, slots=real.snapshot.slots))
        return replace(_without_evidence(why_job(on_real_slots, _as_vanilla(job))), jobs=(job,))
    if real.job is None or job.ad.string("WaitCode") == "stopping":
        ours = why_job(analysis, job)
        return _before_hand_off(ours, PoolAnalysis(real.snapshot), _as_vanilla(job))
    if real.job.status is JobStatus.COMPLETED:
        summary = f"it has ended on schedd {where.schedd}, and its results are being fetched"
        fetching = Cause(HANDED_OFF, summary, attributes=("GridJobId",))
        return replace(why_job(analysis, job), verdict=Verdict.RUNNING, causes=(fetching,))
    there = _without_evidence(why_job(Analyser(_real_pool(where)).of(real.snapshot), real.job))
    summary = f"HTCondor has it as job {real.job.id} on schedd {where.schedd}"
    detail = f"The slots named here are those of the pool at {where.pool}."
    handed = Cause(HANDED_OFF, summary, detail, attributes=("GridJobId",))
    causes = (*map(_fixable_here, there.causes), handed)
    return replace(there, subject=str(job.id), jobs=(job,), causes=causes)


def diagnose_queue(pool: Pool, analysis: PoolAnalysis) -> list[Diagnosis]:
    """Diagnose all idle jobs. Routed ones are grouped again, by the real pool's slots."""

    def regrouped(jobs: Sequence[Job], there: Snapshot) -> list[Diagnosis]:
        real = PoolAnalysis(there)
        parts = like_jobs(real, jobs, "answer")
        return joined(real, [replace(diagnose(pool, analysis, it[0]), jobs=it) for it in parts])

    answers = []
    for group in why_queue(analysis):
        if (where := destination(pool, group.jobs[0])) is None:
            answers.append(_with_real_pool_unrecorded(pool, group))
            continue
        real = _real_pool(where)
        there = real.snapshot_for(for_jobs([group.jobs[0].ad]), wait=_WAIT_SECONDS)
        answers += widening(real, there, partial(regrouped, group.jobs))
    return answers


def _as_vanilla(job: Job) -> Job:
    return replace(job, ad=job.ad.updated({"JobUniverse": Universe.VANILLA.value}))


def _with_pool_unreachable(
    ours: Diagnosis, job: Job, where: RouteTarget, error: PoolError
) -> Diagnosis:
    detail = f"So it was not matched against that pool's slots ({error})."
    unreachable = partial(Cause, POOL_UNREACHABLE, detail=detail, attributes=("GridResource",))
    schedd = f"schedd {where.schedd}"
    cause = unreachable(f"{schedd} or its pool, {where.pool}, cannot be reached from here")
    if "RunId" not in job.ad or job.status is JobStatus.HELD or ours.verdict is Verdict.RUNNING:
        return replace(ours, causes=(*ours.causes, cause))
    if job.status is JobStatus.IDLE:
        return replace(ours, verdict=Verdict.UNKNOWN, causes=(cause, *ours.causes))
    summary = f"it was running on {schedd}, which cannot be reached; it is not replaced"
    return replace(ours, causes=(unreachable(summary),))


def _with_real_pool_unrecorded(pool: Pool, ours: Diagnosis) -> Diagnosis:
    """In the past, only the real pool could tell why a job that it had was idle."""
    job = ours.jobs[0]
    is_there = pool.info.as_of and job.status is JobStatus.IDLE and "RunId" in job.ad
    if not (is_there and (where := RouteTarget.of(job.ad.string("GridResource")))):
        return ours
    summary = f"it was idle at schedd {where.schedd}, whose pool is not in this recording"
    cause = Cause(NOT_RECORDED, summary, attributes=("GridResource",))
    return replace(ours, verdict=Verdict.UNKNOWN, causes=(cause, *ours.causes))


def _before_hand_off(ours: Diagnosis, real: PoolAnalysis, job: Job) -> Diagnosis:
    """Match against the real slots. The verdict stays ours: the schedd may add to the ad."""
    if not real.slots:
        return ours
    verdict, causes = match_verdict(real, job.ad, with_fixes=True)
    if verdict is Verdict.NEVER:
        ahead = (replace(each, premise=Premise.IF_HANDED_OFF) for each in causes)
        ours = replace(ours, causes=(*ours.causes, *ahead))
    names = real.matching_names(job.ad)
    return _without_evidence(replace(ours, matching=names, match_count=len(names)))


def _without_evidence(diagnosis: Diagnosis) -> Diagnosis:
    """Drop the evidence, because the debugger has only the embedded pool's slots."""
    return replace(diagnosis, causes=tuple(replace(c, evidence=None) for c in diagnosis.causes))


def _fixable_here(cause: Cause) -> Cause:
    """Drop a fix that edits what is not handed over, because fixes are applied to our job."""
    edits = cause.fix.edits if cause.fix else ()
    return cause if all(is_forwarded(name) for name, _ in edits) else replace(cause, fix=None)
