"""The preview of an action on jobs."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from condor_tui.columns.column import Cell, Column, by_kind
from condor_tui.columns.jobs import ID, OWNER, status_cell
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.preview import Preview, consequences, warning_lines
from scheduler_core.model import Factory, Job, JobId, JobRef, JobStatus
from scheduler_core.model.actions import Edit, JobAction, Result, SetPriority
from scheduler_core.model.units import pluralize
from scheduler_core.pools.plans import OnProgress, Plan, carry_out, make_plan
from scheduler_core.pools.pool import Pool

_MOST_OWNERS_NAMED = 8


def preview_jobs(pool: Pool, action: JobAction, refs: Collection[JobId | JobRef]) -> Preview:
    return preview_plan(pool, make_plan(pool, action, refs))


def preview_plan(pool: Pool, plan: Plan) -> Preview:
    action = plan.action
    targets = pluralize(len(plan.jobs), "job") if plan.jobs else _factories(plan)
    has_work = bool(plan.jobs or plan.factories)

    def act(progress: OnProgress) -> list[Result]:
        shown = set(plan.skipped)
        return [result for result in carry_out(pool, plan, progress) if result not in shown]

    return Preview(
        question=action.question(targets) if has_work else f"Nothing to {action.name}",
        lines=[*_lines(plan)] if has_work else [[(note, "warning")] for note in plan.notes],
        columns=job_columns("", partial(_detail, plan), "muted"),
        items=[*plan.factories, *plan.jobs, *plan.skipped],
        act=act if has_work else None,
    )


def _lines(plan: Plan) -> Iterator[Line]:
    action, notes = plan.action, list(plan.notes)
    yield owner_counts(plan.jobs)
    if isinstance(action, Edit):
        yield [(f"{action.attribute} = ", ""), *coloured(action.expr.text[:2000])]
    if reason := action.audit_fields().reason:
        yield [("Reason: ", "muted"), (reason, "")]
    yield from consequences(action, sum(job.status.is_on_a_slot for job in plan.jobs))
    if plan.dag_nodes:
        notes.append(f"This reaches a whole DAG: {pluralize(len(plan.dag_nodes), 'node job')} too.")
    if plan.factories:
        unmade = pluralize(sum(factory.unmade for factory in plan.factories), "unmade job")
        notes.append(f"With {_factories(plan)}: {unmade}.")
    yield from warning_lines(notes)
    if plan.jobs and plan.skipped:
        yield [(f"{len(plan.skipped):,} skipped, and listed last.", "muted")]


def owner_counts(jobs: Sequence[Job]) -> Line:
    by_owner = Counter(job.owner for job in jobs).most_common()
    named = by_owner[:_MOST_OWNERS_NAMED]
    owners: list[Line] = [[(f"{owner} ", ""), (f"{count:,}", "strong")] for owner, count in named]
    if more := len(by_owner) - len(named):
        owners.append(pluralize(more, "more owner"))
    return joined(owners)


def _factories(plan: Plan) -> str:
    return pluralize(len(plan.factories), "factory", "factories")


def _detail(plan: Plan, job: Job, _: float) -> Line:
    if isinstance(plan.action, Edit):
        old = job.ad.get(plan.action.attribute)
        return [("was ", "muted"), *coloured(old.text[:200] if old else "not set")]
    if isinstance(plan.action, SetPriority):
        return f"was {job.ad.integer('JobPrio')}"
    if job.id in plan.dag_nodes:
        return f"DAG node {job.ad.string('DAGNodeName')}"
    return job.ad.string("HoldReason") if job.status is JobStatus.HELD else job.command


def job_columns(title: str, detail: Cell[Job], skipped_role: str = "") -> list[Column]:
    """The columns for jobs, factories and the results of skipped jobs. The last has `title`."""
    ids = by_kind({Job: ID.cell, Factory: ID.cell, Result: lambda result, _: str(result.subject)})
    owners = by_kind({Job: OWNER.cell, Factory: lambda factory, _: factory.ad.string("Owner")})
    statuses: dict[type, Cell] = {
        Job: lambda job, _: status_cell(job.status),
        Factory: lambda *_: "+ factory",
        Result: lambda *_: [("– skipped", "muted")],
    }
    details: dict[type, Cell] = {
        Job: detail,
        Factory: lambda factory, _: f"{pluralize(factory.unmade, 'job')} unmade",
        Result: lambda result, _: [(result.message, skipped_role)],
    }
    return [
        Column("ID", ids, 48),
        Column("OWNER", owners, 16),
        Column("STATUS", by_kind(statuses)),
        Column(title, by_kind(details), 200, 10),
    ]
