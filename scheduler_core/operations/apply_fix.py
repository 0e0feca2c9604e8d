"""Applying a diagnosis's fix: its edits, and then its actions on the jobs that took every edit."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from scheduler_core.diagnosis.findings import Fix
from scheduler_core.model import Edit, Hold, Job, JobAction, JobId, Outcome, Release, Result, Vacate
from scheduler_core.pools.plans import OnProgress, Plan, carry_out, make_plan
from scheduler_core.pools.pool import BadRequest, Pool, require

_ACTIONS: dict[str, JobAction] = {"hold": Hold(), "release": Release(), "vacate": Vacate(fast=True)}


@dataclass(frozen=True)
class FixPlan:
    fix: Fix
    #: The jobs that every step suits, as they are now.
    jobs: tuple[Job, ...]
    skipped: tuple[Result, ...]
    steps: tuple[Plan, ...]


def plan_fix(pool: Pool, fix: Fix, jobs: Collection[Job]) -> FixPlan:
    """Plan a fix for `jobs` as the diagnosis saw them, and skip those that have changed since."""
    edits = [Edit(name, expr) for name, expr in fix.edits]
    actions = [*edits, *(_ACTIONS[name] for name in fix.actions)]
    if not actions:
        raise BadRequest("this fix is advice: it has nothing that can be applied from here")
    seen = {job.id: job for job in jobs}
    steps = [make_plan(pool, action, list(seen)) for action in actions]
    skipped = {str(result.subject): result for step in steps for result in step.skipped}
    for job in steps[0].jobs:
        before = seen[job.id]
        is_edited = any(job.ad.get(name) != before.ad.get(name) for name, _ in fix.edits)
        if is_edited or job.status is not before.status:
            problem = "skipped: it changed after the diagnosis"
            skipped[str(job.id)] = Result(job.id, Outcome.WRONG_STATE, problem)
    suited = tuple(job for job in steps[0].jobs if str(job.id) not in skipped)
    return FixPlan(fix, suited, tuple(skipped.values()), tuple(steps))


def apply_fix(pool: Pool, plan: FixPlan, on_progress: OnProgress | None = None) -> list[Result]:
    """Give a result for each job. A job stops at the first step that fails for it."""
    for step in plan.steps:
        require(pool, step.action.ability)
    results: dict[JobId | str, Result] = {job.id: Result(job.id, Outcome.DONE) for job in plan.jobs}
    for number, step in enumerate(plan.steps):
        going_on = {subject for subject, result in results.items() if result.outcome.succeeded}
        jobs = tuple(job for job in step.jobs if job.id in going_on)
        remaining = replace(step, jobs=jobs, skipped=(), factories=())
        for result in carry_out(pool, remaining, on_progress):
            if not result.outcome.succeeded:
                partly = f"edited, but {step.action.ability} failed: " if number else ""
                results[result.subject] = replace(result, message=partly + result.message)
    return [*plan.skipped, *results.values()]
