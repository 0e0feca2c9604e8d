"""The preview of a fix. Each job is diagnosed afresh, and gets only a fix that works for it."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NoReturn

from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.jobs import job_columns, owner_counts
from condor_tui.previews.preview import Preview, warning_lines
from condor_tui.tui.data.diagnosis_text import fix_line, fix_steps
from condor_tui.tui.data.pool_state import PoolState
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.diagnosis.findings import Fix
from scheduler_core.diagnosis.idle.job_groups import like_jobs
from scheduler_core.diagnosis.why import jobs_with_same_fix
from scheduler_core.model import Job, JobId, JobStatus, Listing, Outcome, Result
from scheduler_core.model.units import pluralize
from scheduler_core.operations.analysis import analysed
from scheduler_core.operations.apply_fix import FixPlan, apply_fix, plan_fix
from scheduler_core.operations.why_routed_job import diagnose
from scheduler_core.pools import BadRequest, Pool
from scheduler_core.pools.for_diagnosis import with_whole_jobs
from scheduler_core.pools.plans import OnProgress
from scheduler_core.support.cancel import checkpoint


def _fix_of(
    pool: Pool, analysis: PoolAnalysis, job: Job, rule: str | None = None
) -> tuple[str, Fix] | None:
    """The first fix that can be applied, with the rule of its cause."""
    for cause in diagnose(pool, analysis, job).causes:
        if cause.fix and not cause.fix.is_advice and rule in (None, cause.rule):
            return cause.rule, cause.fix
    return None


def _no_fix(job: Job) -> NoReturn:
    raise BadRequest(f"no fix is known that works for job {job.id} and keeps its meaning")


def preview_fix(
    pool_state: PoolState, first: Job, ids: Collection[JobId], rule: str | None = None
) -> Preview:
    """Fix the jobs that share the cause of `first`, each by its own fix, since needs differ."""
    pool = pool_state.pool
    listing = pool.jobs([each for each in ids if not each.is_factory])
    preview = partial(_preview_own_fixes, pool, first, listing, ids, rule)
    return analysed(pool, pool.snapshot_for(for_jobs([first.ad]), wait=0), preview)


def _preview_own_fixes(
    pool: Pool,
    first: Job,
    listing: Listing,
    ids: Collection[JobId],
    rule: str | None,
    analysis: PoolAnalysis,
) -> Preview:
    rule, _ = _fix_of(pool, analysis, first, rule) or _no_fix(first)
    idle = [job for job in listing.jobs if job.status is JobStatus.IDLE]
    others = [[job] for job in listing.jobs if job.status is not JobStatus.IDLE]
    by_fix: dict[object, tuple[Fix, list[Job]]] = {}
    for group in [*like_jobs(analysis, idle), *others]:
        checkpoint()
        if found := _fix_of(pool, analysis, group[0], rule):
            fix = found[1]
            suited = [job for job in group if _agree(job, group[0], fix)]
            by_fix.setdefault((fix.edits, fix.actions), (fix, []))[1].extend(suited)
    fixed = {job.id for _, jobs in by_fix.values() for job in jobs}
    left = [
        Result(each, Outcome.UNCHANGED, "this fix is not known to work for it")
        for each in sorted(set(ids) - fixed)
    ]
    return _preview(pool, [plan_fix(pool, *pair) for pair in by_fix.values()], left)


def _agree(job: Job, other: Job, fix: Fix) -> bool:
    return all(job.ad.get(name) == other.ad.get(name) for name, _ in fix.edits)


def preview_fix_everywhere(pool_state: PoolState, job: Job) -> Preview:
    """Fix every job in the queue whose own diagnosis offers the very fix of `job`."""
    pool = pool_state.pool

    def plan(analysis: PoolAnalysis) -> FixPlan:
        _, fix = _fix_of(pool, analysis, job) or _no_fix(job)
        return plan_fix(pool, fix, jobs_with_same_fix(analysis, job, fix))

    snapshot = with_whole_jobs(pool, pool.snapshot_for(for_jobs([job.ad]), wait=0), exactly=True)
    return _preview(pool, [analysed(pool, snapshot, plan)], [])


def _preview(pool: Pool, plans: Sequence[FixPlan], left: Sequence[Result]) -> Preview:
    jobs = [job for plan in plans for job in plan.jobs]
    skipped = [*(result for plan in plans for result in plan.skipped), *left]
    fixes = {job.id: plan.fix for plan in plans for job in plan.jobs}
    notes = {note for plan in plans for step in plan.steps for note in step.notes}
    running = [fixes[job.id].actions for job in jobs if job.status.is_on_a_slot]
    if stopped := sum("vacate" in actions or "hold" in actions for actions in running):
        notes.add(f"{pluralize(stopped, 'running job')} will be stopped.")
    if len(plans) == 1:
        lines = [fix_line(plans[0].fix), *fix_steps(plans[0].fix)]
    else:
        lines = ["Each job gets the fix that was worked out for it."]

    def act(progress: OnProgress) -> list[Result]:
        results = (result for plan in plans for result in apply_fix(pool, plan, progress))
        return [result for result in results if result.subject in fixes]

    return Preview(
        question=f"Fix {pluralize(len(jobs), 'job')}?" if jobs else "Nothing to fix",
        lines=[owner_counts(jobs), *warning_lines(sorted(notes)), *lines] if jobs else [],
        columns=job_columns("CHANGE", partial(_change, fixes)),
        items=[*jobs, *skipped],
        act=act if jobs else None,
    )


def _change(fixes: dict[JobId, Fix], job: Job, _: float) -> Line:
    edits = [
        f"set {name}" if expr.literal is None else f"{name} {job.ad.get(name, 'not set')} → {expr}"
        for name, expr in fixes[job.id].edits
    ]
    return joined([*edits, *fixes[job.id].actions], ", ")
