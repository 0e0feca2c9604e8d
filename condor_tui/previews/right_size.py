"""The preview of giving batches' idle jobs the request that their finished jobs needed."""

from collections.abc import Collection

from condor_tui.common.styled_text import Line
from condor_tui.previews.jobs import job_columns, owner_counts
from condor_tui.previews.preview import Preview, warning_lines
from scheduler_core.model import Job, Result
from scheduler_core.model.units import pluralize
from scheduler_core.operations.apply_fix import apply_fix, plan_fix
from scheduler_core.pools import Pool, Unreachable
from scheduler_core.pools.plans import OnProgress
from scheduler_core.usage.report import read_usage
from scheduler_core.usage.right_sizing import ENOUGH_JOBS, ENOUGH_SECONDS
from scheduler_core.usage.totals import Grouping, Period

_NEEDED = (
    f"It takes {ENOUGH_JOBS} jobs that ran for {ENOUGH_SECONDS} seconds and succeeded, and idle "
    "jobs that ask for the same. Half of the request must cover every job of the batch, in the "
    "whole history and in the queue."
)


def preview_right_sizes(
    pool: Pool, period: Period, names: Collection[str], owner: str | None = None
) -> Preview:
    """For the batches with these names, or else for all. Everything is read afresh."""
    report = read_usage(pool, Grouping.BATCH, period, names, to_fix=True)
    for feed in report.sources.failures:
        raise Unreachable(f"a peak may be missed, so nothing is sized: {feed.name}: {feed.problem}")
    lines: list[Line] = []
    plans = []
    for row in report.rows:
        if (size := row.right_size) and size.idle and owner in (None, row.owner):
            lines.append([(f"{row.name}: ", "strong"), (f"{size.summary} {size.gain}", "")])
            plans.append(plan_fix(pool, size.fix, size.idle))
    jobs = [job for plan in plans for job in plan.jobs]
    edits = {job.id: plan.fix.edits for plan in plans for job in plan.jobs}
    notes = sorted({note for plan in plans for step in plan.steps for note in step.notes})

    def change(job: Job, _: float) -> str:
        return ", ".join(f"{name} {job.ad.get(name)} → {expr}" for name, expr in edits[job.id])

    def act(progress: OnProgress) -> list[Result]:
        results = (result for plan in plans for result in apply_fix(pool, plan, progress))
        return [result for result in results if result.subject in edits]

    return Preview(
        question=f"Right-size {pluralize(len(jobs), 'idle job')}?" if jobs else "Nothing to fix",
        lines=[owner_counts(jobs), *warning_lines(notes), *lines] if jobs else [_NEEDED],
        columns=job_columns("CHANGE", change),
        items=[*jobs, *(result for plan in plans for result in plan.skipped)],
        act=act if jobs else None,
    )
