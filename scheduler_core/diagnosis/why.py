"""Why a job, a slot or the whole queue is as it is. Jobs must be whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from scheduler_core.diagnosis.analysis.hold_categories import hold_cause
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import (
    Cause,
    Diagnosis,
    Fix,
    Verdict,
)
from scheduler_core.diagnosis.held.why_held import why_held
from scheduler_core.diagnosis.idle.job_groups import idle_groups, like_jobs, representative
from scheduler_core.diagnosis.idle.why_idle import match_verdict, why_idle
from scheduler_core.diagnosis.lint_in_pool import job_findings, slot_findings, tried, with_lint
from scheduler_core.diagnosis.why_running import why_running
from scheduler_core.diagnosis.why_slot import matching_jobs, why_slot_is_so
from scheduler_core.diagnosis.wording import inline
from scheduler_core.matching import Side
from scheduler_core.model import Job, JobStatus, Slot
from scheduler_core.support.cancel import cancellable


@dataclass(frozen=True, slots=True)
class GroupDiagnosis:
    jobs: list[Job]
    matching: int
    diagnosis: Diagnosis


def why_job(analysis: PoolAnalysis, job: Job) -> Diagnosis:
    if not job.is_whole:
        raise ValueError(f"job {job.id} was only listed; fetch its whole ad first")
    verdict, causes = _judge(analysis, job)
    findings = [tried(analysis, job, each) for each in job_findings(analysis, job)]
    causes = with_lint(verdict, causes, findings, Side.JOB)
    matching = analysis.index.matching(job.ad) if job.needs_slot else 0
    names = tuple(sorted(slot.name for slot in analysis.slots_in(matching)))
    return Diagnosis(subject=str(job.id), verdict=verdict, causes=tuple(causes), matching=names)


def _judge(analysis: PoolAnalysis, job: Job) -> tuple[Verdict, list[Cause]]:
    status = job.status
    if status is JobStatus.IDLE:
        return why_idle(analysis, job, with_fixes=True)
    if status is JobStatus.HELD:
        return Verdict.HELD, [
            *why_held(analysis, job),
            *_unstopped(job),
            *_once_released(analysis, job),
        ]
    if status.is_on_a_slot:
        return why_running(analysis, job, with_fixes=True)
    if status.is_finished:
        return Verdict.DONE, [*_unstopped(job), _ending(job)]
    return Verdict.UNKNOWN, [
        Cause(
            rule="no-status",
            summary="its ad has no JobStatus that we know",
            attributes=("JobStatus",),
        )
    ]


def _unstopped(job: Job) -> Iterator[Cause]:
    if problem := job.ad.string("LeaseProblem"):
        yield Cause(
            rule="unconfirmed",
            summary=f"its last run is to be stopped, but may still be alive: {inline(problem)}",
            detail="The job neither leaves the queue nor runs again until that is confirmed.",
            attributes=("LeaseProblem",),
        )


def _once_released(analysis: PoolAnalysis, job: Job) -> Iterator[Cause]:
    if job.needs_slot and analysis.slots and "DeferralWindow" not in job.ad:
        verdict, causes = match_verdict(
            analysis, job.ad.updated({"JobStatus": 1}), with_fixes=False
        )
        if verdict is Verdict.NEVER:
            yield replace(causes[0], summary=f"released, it could not run: {causes[0].summary}")


def _ending(job: Job) -> Cause:
    ad = job.ad
    if job.status is JobStatus.REMOVED:
        reason = inline(ad.string("RemoveReason"))
        return Cause(
            rule="removed",
            summary="it was removed" + (f": {reason}" if reason else ""),
            attributes=("RemoveReason",),
        )
    if ad.flag("ExitBySignal"):
        return Cause(
            rule="completed",
            summary=f"it was ended by signal {ad.integer('ExitSignal')}",
            attributes=("ExitSignal",),
        )
    code = f" with exit code {ad.integer('ExitCode')}" if "ExitCode" in ad else ""
    return Cause(rule="completed", summary=f"it completed{code}", attributes=("ExitCode",))


def why_slot(analysis: PoolAnalysis, slot: Slot) -> Diagnosis:
    """The snapshot's idle jobs must be whole."""
    matching = matching_jobs(analysis, slot)
    verdict, causes = why_slot_is_so(analysis, slot, matching)
    causes = with_lint(verdict, causes, slot_findings(analysis, slot), Side.SLOT)
    ids = tuple(str(job_id) for job_id in sorted(job.id for job in matching))
    return Diagnosis(subject=slot.name, verdict=verdict, causes=tuple(causes), matching=ids)


def why_queue(analysis: PoolAnalysis) -> list[GroupDiagnosis]:
    """One answer for each group of like idle jobs, in the order of the queue. It has no fixes."""

    def answer(group: list[Job]) -> GroupDiagnosis:
        job = representative(group)
        verdict, causes = why_idle(analysis, job, with_fixes=False)
        causes = with_lint(verdict, causes, job_findings(analysis, job), Side.JOB)
        matching = analysis.index.matching(job.ad).bit_count() if job.needs_slot else 0
        return GroupDiagnosis(
            group, matching, Diagnosis(subject=str(job.id), verdict=verdict, causes=tuple(causes))
        )

    return analysis.cached(
        "why queue", lambda: list(map(answer, cancellable(idle_groups(analysis), 1)))
    )


def jobs_with_same_fix(analysis: PoolAnalysis, job: Job, fix: Fix) -> list[Job]:
    """The snapshot's whole jobs whose own diagnosis offers the very same fix; `job` is first."""
    peers = [
        other
        for other in analysis.snapshot.jobs
        if other.is_whole and other.id != job.id and other.status is job.status
        and all(other.ad.get(name) == job.ad.get(name) for name, _ in fix.edits)
    ]  # fmt: skip
    if job.status is JobStatus.HELD:
        peers = [other for other in peers if hold_cause(other) == hold_cause(job)]
    groups = (
        like_jobs(analysis, peers) if job.status is JobStatus.IDLE else [[each] for each in peers]
    )

    def agrees(other: Job) -> bool:
        offered = (cause.fix for cause in why_job(analysis, other).causes if cause.fix)
        return any((each.edits, each.actions) == (fix.edits, fix.actions) for each in offered)

    return [job, *(each for group in groups if agrees(group[0]) for each in group)]
