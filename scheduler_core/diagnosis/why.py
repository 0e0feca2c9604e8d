"""Why a job, a slot or the whole queue is as it is. Jobs must be whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.findings import (
    Cause,
    Diagnosis,
    Fix,
    Verdict,
)
from scheduler_core.diagnosis.held.hold_categories import hold_cause
from scheduler_core.diagnosis.held.why_held import why_held
from scheduler_core.diagnosis.idle.job_groups import idle_groups, like_jobs, spokesman
from scheduler_core.diagnosis.idle.why_idle import prospects, why_idle
from scheduler_core.diagnosis.lint_in_pool import job_findings, slot_findings, tried, with_lint
from scheduler_core.diagnosis.why_running import why_running
from scheduler_core.diagnosis.why_slot import matching_jobs, why_slot_is_so
from scheduler_core.diagnosis.wording import inline
from scheduler_core.matching import Side
from scheduler_core.model import Job, JobStatus, Slot
from scheduler_core.support.cancel import checked


@dataclass(frozen=True, slots=True)
class GroupDiagnosis:
    jobs: list[Job]
    matching: int
    diagnosis: Diagnosis


def why_job(survey: Survey, job: Job) -> Diagnosis:
    if not job.is_whole:
        raise ValueError(f"job {job.id} was only listed; fetch its whole ad first")
    verdict, causes = _judge(survey, job)
    findings = [tried(survey, job, each) for each in job_findings(survey, job)]
    causes = with_lint(verdict, causes, findings, Side.JOB)
    matching = survey.index.matching(job.ad) if job.needs_slot else 0
    names = tuple(sorted(slot.name for slot in survey.slots_in(matching)))
    return Diagnosis(subject=str(job.id), verdict=verdict, causes=tuple(causes), matching=names)


def _judge(survey: Survey, job: Job) -> tuple[Verdict, list[Cause]]:
    status = job.status
    if status is JobStatus.IDLE:
        return why_idle(survey, job, with_fixes=True)
    if status is JobStatus.HELD:
        return Verdict.HELD, [
            *why_held(survey, job),
            *_unstopped(job),
            *_once_released(survey, job),
        ]
    if status.is_on_a_slot:
        return why_running(survey, job, with_fixes=True)
    if status.is_finished:
        return Verdict.DONE, [*_unstopped(job), _ending(job)]
    return Verdict.UNKNOWN, [
        Cause(
            rule="no-status", gist="its ad has no JobStatus that we know", attributes=("JobStatus",)
        )
    ]


def _unstopped(job: Job) -> Iterator[Cause]:
    if problem := job.ad.string("LeaseProblem"):
        yield Cause(
            rule="unconfirmed",
            gist=f"its last run is to be stopped, but may still be alive: {inline(problem)}",
            detail="The job neither leaves the queue nor runs again until that is confirmed.",
            attributes=("LeaseProblem",),
        )


def _once_released(survey: Survey, job: Job) -> Iterator[Cause]:
    if job.needs_slot and survey.slots and "DeferralWindow" not in job.ad:
        verdict, causes = prospects(survey, job.ad.updated({"JobStatus": 1}), with_fixes=False)
        if verdict is Verdict.NEVER:
            yield replace(causes[0], gist=f"released, it could not run: {causes[0].gist}")


def _ending(job: Job) -> Cause:
    ad = job.ad
    if job.status is JobStatus.REMOVED:
        reason = inline(ad.string("RemoveReason"))
        return Cause(
            rule="removed",
            gist="it was removed" + (f": {reason}" if reason else ""),
            attributes=("RemoveReason",),
        )
    if ad.flag("ExitBySignal"):
        return Cause(
            rule="completed",
            gist=f"it was ended by signal {ad.integer('ExitSignal')}",
            attributes=("ExitSignal",),
        )
    code = f" with exit code {ad.integer('ExitCode')}" if "ExitCode" in ad else ""
    return Cause(rule="completed", gist=f"it completed{code}", attributes=("ExitCode",))


def why_slot(survey: Survey, slot: Slot) -> Diagnosis:
    """The snapshot's idle jobs must be whole."""
    matching = matching_jobs(survey, slot)
    verdict, causes = why_slot_is_so(survey, slot, matching)
    causes = with_lint(verdict, causes, slot_findings(survey, slot), Side.SLOT)
    ids = tuple(str(job_id) for job_id in sorted(job.id for job in matching))
    return Diagnosis(subject=slot.name, verdict=verdict, causes=tuple(causes), matching=ids)


def why_queue(survey: Survey) -> list[GroupDiagnosis]:
    """One answer for each group of like idle jobs, in the order of the queue. It has no fixes."""

    def answer(group: list[Job]) -> GroupDiagnosis:
        job = spokesman(group)
        verdict, causes = why_idle(survey, job, with_fixes=False)
        causes = with_lint(verdict, causes, job_findings(survey, job), Side.JOB)
        matching = survey.index.matching(job.ad).bit_count() if job.needs_slot else 0
        return GroupDiagnosis(
            group, matching, Diagnosis(subject=str(job.id), verdict=verdict, causes=tuple(causes))
        )

    return survey.once("why queue", lambda: list(map(answer, checked(idle_groups(survey), 1))))


def jobs_with_same_fix(survey: Survey, job: Job, fix: Fix) -> list[Job]:
    """The snapshot's whole jobs whose own diagnosis offers the very same fix; `job` is first."""
    peers = [
        other
        for other in survey.snapshot.jobs
        if other.is_whole and other.id != job.id and other.status is job.status
        and all(other.ad.get(name) == job.ad.get(name) for name, _ in fix.edits)
    ]  # fmt: skip
    if job.status is JobStatus.HELD:
        peers = [other for other in peers if hold_cause(other) == hold_cause(job)]
    groups = (
        like_jobs(survey, peers) if job.status is JobStatus.IDLE else [[each] for each in peers]
    )

    def agrees(other: Job) -> bool:
        offered = (cause.fix for cause in why_job(survey, other).causes if cause.fix)
        return any((each.edits, each.actions) == (fix.edits, fix.actions) for each in offered)

    return [job, *(each for group in groups if agrees(group[0]) for each in group)]
