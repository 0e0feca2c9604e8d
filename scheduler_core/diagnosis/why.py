"""Why a job, a slot or the whole queue is as it is. Jobs must be whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from scheduler_core.diagnosis.analysis.hold_categories import hold_cause
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import (
    Answer,
    Cause,
    Diagnosis,
    Fix,
    Premise,
    Rule,
    Severity,
    Verdict,
)
from scheduler_core.diagnosis.held.why_held import why_held
from scheduler_core.diagnosis.idle.job_groups import idle_groups, joined, like_jobs, representative
from scheduler_core.diagnosis.idle.why_idle import match_verdict, why_idle
from scheduler_core.diagnosis.lint_causes import with_lint
from scheduler_core.diagnosis.negotiation.doubts import flocking
from scheduler_core.diagnosis.negotiation.prediction import prediction
from scheduler_core.diagnosis.past.dag_nodes import failed_nodes, why_dag
from scheduler_core.diagnosis.past.failed_attempts import Failures, failures_of, restarted
from scheduler_core.diagnosis.past.failure_causes import likeness, requeued, with_failures
from scheduler_core.diagnosis.past.last_machine import last_machine
from scheduler_core.diagnosis.past.lingering import what_keeps
from scheduler_core.diagnosis.past.records import NO_RECORDS, JobRecords
from scheduler_core.diagnosis.why_running import why_running
from scheduler_core.diagnosis.why_slot import matching_jobs, slot_answer
from scheduler_core.diagnosis.wording import inline
from scheduler_core.model import Job, JobStatus, Slot
from scheduler_core.model.job import Universe
from scheduler_core.support.cancel import cancellable

COMPLETED = Rule("completed", Severity.INFO, "It has completed.")
REMOVED = Rule("removed", Severity.INFO, "It was removed.")
UNCONFIRMED = Rule("unconfirmed", Severity.WARNING, "Its last run may still be alive.")
NO_STATUS = Rule("no-status", Severity.WARNING, "Its ad has no known `JobStatus`.")
NOT_RECORDED = Rule("not-recorded", Severity.INFO, "The answer turns on what a recording lacks.")


def why_job(analysis: PoolAnalysis, job: Job, records: JobRecords = NO_RECORDS) -> Diagnosis:
    if not (job.is_whole or job.status.is_finished):
        raise ValueError(f"job {job.id} was only listed; fetch its whole ad first")
    for name, jobs in analysis.snapshot.left_out:
        if any(each.id == job.id for each in jobs):
            return _not_recorded(name, [job])
    if not job.is_whole:
        # Of an old job, a recording may have only how it ended.
        return Diagnosis(str(job.id), Verdict.DONE, (_ending(job),), (job,))
    verdict, causes = job_answer(analysis, job, records, with_fixes=True)
    first, *others = with_lint(analysis, job, causes, try_fixes=True)
    causes = [first, *last_machine(analysis, job, records), *others]
    names = () if _is_grid(job) else analysis.matching_names(job.ad)
    return Diagnosis(str(job.id), verdict, tuple(causes), (job,), names, len(names))


def _not_recorded(attribute: str, jobs: Sequence[Job]) -> Diagnosis:
    summary = f"the answer may turn on its {attribute}, which was not recorded"
    cause = Cause(NOT_RECORDED, summary, "A recording leaves out what may be a secret.")
    return Diagnosis(str(jobs[0].id), Verdict.UNKNOWN, (cause,), jobs)


def _is_grid(job: Job) -> bool:
    """Its Requirements are for another pool's slots."""
    return job.ad.integer("JobUniverse") == Universe.GRID


def job_answer(
    analysis: PoolAnalysis,
    job: Job,
    records: JobRecords,
    *,
    with_fixes: bool,
    explain_node: Callable[[Job], Answer] | None = None,
) -> Answer:
    """The answer by the job's status and its past, without lint."""
    if job.status.is_finished:
        kept = what_keeps(job, analysis.now)
        first = (*_unconfirmed_stop(job), *failed_nodes(job, records), *filter(None, [kept]))
        return Verdict.DONE, [*first, _ending(job)]
    if job.status.is_on_a_slot and job.is_dagman:
        plainly = partial(job_answer, analysis, records=NO_RECORDS, with_fixes=False)
        verdict, causes = why_dag(job, records, explain_node or plainly)
    else:
        verdict, causes = _by_status(analysis, job, with_fixes=with_fixes)
    if failures := failures_of(job, records.events):
        return with_failures((verdict, causes), job, [failures], analysis.now)
    return verdict, [*causes, *requeued(job, analysis.now)]


def _by_status(analysis: PoolAnalysis, job: Job, *, with_fixes: bool) -> Answer:
    status = job.status
    if status is JobStatus.IDLE:
        return why_idle(analysis, job, with_fixes=with_fixes)
    if status is JobStatus.HELD:
        others = (*_unconfirmed_stop(job), *_once_released(analysis, job))
        return Verdict.HELD, [*why_held(analysis, job), *others]
    if status.is_on_a_slot:
        return why_running(analysis, job, with_fixes=with_fixes)
    summary = "its ad has no JobStatus that we know"
    return Verdict.UNKNOWN, [Cause(NO_STATUS, summary, attributes=("JobStatus",))]


def _unconfirmed_stop(job: Job) -> Iterator[Cause]:
    if problem := job.ad.string("LeaseProblem"):
        summary = f"its last run is to be stopped, but may still be alive: {inline(problem)}"
        detail = "The job neither leaves the queue nor runs again until that is confirmed."
        yield Cause(UNCONFIRMED, summary, detail, attributes=("LeaseProblem",))


def _once_released(analysis: PoolAnalysis, job: Job) -> Iterator[Cause]:
    may_flock = any(flocking(analysis, job))
    if job.needs_slot and analysis.slots and "DeferralWindow" not in job.ad and not may_flock:
        released = job.ad.updated({"JobStatus": 1})
        verdict, causes = match_verdict(analysis, released, with_fixes=False)
        if verdict is Verdict.NEVER:
            yield replace(causes[0], premise=Premise.IF_RELEASED)


def _ending(job: Job) -> Cause:
    ad = job.ad
    if job.status is JobStatus.REMOVED:
        reason = inline(ad.string("RemoveReason"))
        summary = f"it was removed: {reason}" if reason else "it was removed"
        return Cause(REMOVED, summary, attributes=("RemoveReason",))
    if ad.flag("ExitBySignal"):
        summary = f"it was ended by signal {ad.integer('ExitSignal')}"
        return Cause(COMPLETED, summary, attributes=("ExitSignal",))
    code = f" with exit code {ad.integer('ExitCode')}" if "ExitCode" in ad else ""
    return Cause(COMPLETED, f"it completed{code}", attributes=("ExitCode",))


def why_slot(analysis: PoolAnalysis, slot: Slot) -> Diagnosis:
    """Why the slot is as it is. The snapshot's idle jobs must be whole."""
    matching = matching_jobs(analysis, slot)
    verdict, causes = slot_answer(analysis, slot, matching)
    causes = with_lint(analysis, slot, causes)
    ids = tuple(str(job_id) for job_id in sorted(job.id for job in matching))
    return Diagnosis(slot.name, verdict, tuple(causes), matching=ids, match_count=len(ids))


def why_queue(analysis: PoolAnalysis) -> list[Diagnosis]:
    """One answer for each group of like idle jobs, in queue order. Fixes are not tried."""

    def answer(group: list[Job], job: Job) -> Diagnosis:
        verdict, causes = why_idle(analysis, job, with_fixes=False)
        causes = with_lint(analysis, job, causes)
        matching = 0 if _is_grid(job) else analysis.index.matching(job.ad).bit_count()
        return Diagnosis(str(job.id), verdict, tuple(causes), group, match_count=matching)

    def answers(group: list[Job]) -> list[Diagnosis]:
        whole = answer(group, representative(group))
        if len(group) == 1 or whole.causes[0].ahead is None:
            return [whole]
        return [answer(*part) for part in prediction(analysis).by_fate(group)]

    def all_answers() -> list[Diagnosis]:
        groups = cancellable(idle_groups(analysis), 1)
        alike = joined(analysis, [each for group in groups for each in answers(group)])
        known = [part for group in alike for part in _parted_by_failures(analysis, group)]
        return known + [
            _not_recorded(name, idle)
            for name, jobs in analysis.snapshot.left_out
            if (idle := [job for job in jobs if job.status is JobStatus.IDLE])
        ]

    return analysis.cached("why queue", all_answers)


def _parted_by_failures(analysis: PoolAnalysis, group: Diagnosis) -> Iterator[Diagnosis]:
    """The group's jobs that do not keep failing, and those that fail in each way."""
    failing: dict[object, list[tuple[Job, Failures]]] = {}
    for job in cancellable(restarted(group.jobs) if group.verdict is not Verdict.NEVER else ()):
        if failures := failures_of(job):
            failing.setdefault(likeness(failures), []).append((job, failures))
    apart = {job.id for alike in failing.values() for job, _ in alike}
    if len(apart) < len(group.jobs):
        rest = [job for job in group.jobs if job.id not in apart] if apart else group.jobs
        yield replace(group, subject=str(rest[0].id), jobs=rest) if apart else group
    for alike in failing.values():
        jobs, answer = [job for job, _ in alike], (group.verdict, list(group.causes))
        verdict, causes = with_failures(answer, jobs[0], [each for _, each in alike], analysis.now)
        yield replace(
            group, subject=str(jobs[0].id), verdict=verdict, causes=tuple(causes), jobs=jobs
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
    is_idle = job.status is JobStatus.IDLE
    groups = like_jobs(analysis, peers) if is_idle else [[each] for each in peers]

    def agrees(other: Job) -> bool:
        offered = (cause.fix for cause in why_job(analysis, other).causes if cause.fix)
        return any((each.edits, each.actions) == (fix.edits, fix.actions) for each in offered)

    return [job, *(each for group in groups if agrees(group[0]) for each in group)]
