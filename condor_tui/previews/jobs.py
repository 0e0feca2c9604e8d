"""What an action will touch, and afterwards how it went."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from condor_tui.columns.column import Cell, Column, by_kind
from condor_tui.columns.jobs import ID, OWNER, status_cell
from condor_tui.columns.slots import machine_state
from condor_tui.common.highlighting import coloured
from condor_tui.common.styled_text import Line, joined
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.model import (
    CancelDrain,
    Drain,
    Edit,
    Factory,
    Hold,
    Job,
    JobAction,
    JobId,
    JobRef,
    JobStatus,
    MachineAction,
    Outcome,
    Release,
    Remove,
    Result,
    SetPriority,
    Snapshot,
    Vacate,
)
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest, Plan, Pool, carry_out, make_plan

Progress: TypeAlias = Callable[[int, int], None]
_MOST_OWNERS_NAMED = 8


@dataclass(frozen=True, kw_only=True)
class Preview:
    question: str
    lines: Sequence[Line] = ()
    table_data: TableData = field(default_factory=TableData)
    #: None if there is nothing to do.
    act: Callable[[Progress], list[Result]] | None = None


def verb(action: JobAction) -> str:
    match action:
        case Edit():
            return f"Set {action.attribute} of"
        case SetPriority():
            return f"Set priority {action.priority} on"
    return action.ability.capitalize()


def _consequences(plan: Plan) -> list[Line]:
    running = sum(job.status.is_on_a_slot for job in plan.jobs)
    stops = f"{pluralize(running, 'running job')} will be stopped" if running else ""
    lines: list[Line] = []
    match plan.action:
        case Edit(attribute, expr):
            lines.append([(f"{attribute} = ", ""), *coloured(expr.text[:2000])])
        case Hold(reason) | Release(reason) | Remove(reason) if reason:
            lines.append([("Reason: ", "muted"), (reason, "")])
    match plan.action:
        case Remove():
            lines.append([("! " + (stops and stops + ". ") + "This cannot be undone.", "warning")])
        case Hold() if stops:
            lines.append([(f"! {stops}.", "warning")])
        case Vacate(fast) if stops:
            manner = " at once, with no time to save work," if fast else ","
            lines.append([(f"! {stops}{manner} and go back to idle.", "warning")])
    return lines


def owner_counts(jobs: Sequence[Job]) -> Line:
    by_owner = Counter(job.owner for job in jobs).most_common()
    owners: list[Line] = [
        [(f"{owner} ", ""), (f"{count:,}", "strong")]
        for owner, count in by_owner[:_MOST_OWNERS_NAMED]
    ]
    if more := len(by_owner[_MOST_OWNERS_NAMED:]):
        owners.append(pluralize(more, "more owner"))
    return joined(owners)


def _factories(plan: Plan) -> str:
    return pluralize(len(plan.factories), "factory", "factories")


def plan_lines(plan: Plan) -> list[Line]:
    notes = list(plan.notes)
    if plan.dag_nodes:
        notes.append(f"This reaches a whole DAG: {pluralize(len(plan.dag_nodes), 'node job')} too.")
    if plan.factories:
        unmade = pluralize(sum(factory.unmade for factory in plan.factories), "unmade job")
        notes.append(f"With {_factories(plan)}: {unmade}.")
    skipped = (
        [(f"{len(plan.skipped):,} skipped, and listed last.", "muted")] if plan.skipped else ""
    )
    warnings = [[(f"! {note}", "warning")] for note in notes]
    return [owner_counts(plan.jobs), *_consequences(plan), *warnings, skipped if plan.jobs else ""]


def plan_table(plan: Plan) -> TableData:
    def detail(job: Job, _: float) -> Line:
        if isinstance(plan.action, Edit):
            old = job.ad.get(plan.action.attribute)
            return [("was ", "muted"), *coloured(old.text[:200] if old else "not set")]
        if isinstance(plan.action, SetPriority):
            return f"was {job.ad.integer('JobPrio')}"
        if job.id in plan.dag_nodes:
            return f"DAG node {job.ad.string('DAGNodeName')}"
        return job.ad.string("HoldReason") if job.status is JobStatus.HELD else job.command

    ids = {
        Job: ID.cell,
        Factory: ID.cell,
        Result: lambda r, _: str(r.subject),
    }
    statuses: dict[type, Cell] = {
        Job: lambda job, _: status_cell(job.status),
        Factory: lambda *_: "+ factory",
        Result: lambda *_: [("– skipped", "muted")],
    }
    owners = {
        Job: OWNER.cell,
        Factory: lambda factory, _: factory.ad.string("Owner"),
    }
    details = {
        Job: detail,
        Factory: lambda factory, _: f"{pluralize(factory.unmade, 'job')} unmade",
        Result: lambda result, _: [(result.message, "muted")],
    }
    return TableData(
        [
            Column("ID", by_kind(ids), 48),
            Column("OWNER", by_kind(owners), 16),
            Column("STATUS", by_kind(statuses)),
            Column("", by_kind(details), 200, 10),
        ],
        [Row(*each) for each in enumerate([*plan.factories, *plan.jobs, *plan.skipped])],
    )


def preview_jobs(pool: Pool, action: JobAction, refs: Collection[JobId | JobRef]) -> Preview:
    plan = make_plan(pool, action, refs)
    targets = pluralize(len(plan.jobs), "job") if plan.jobs else _factories(plan)
    has_work = bool(plan.jobs or plan.factories)
    return Preview(
        question=f"{verb(action)} {targets}?" if has_work else f"Nothing to {action.ability}",
        lines=plan_lines(plan) if has_work else [[(note, "warning")] for note in plan.notes],
        table_data=plan_table(plan),
        act=(lambda progress: _without_skipped(plan, carry_out(pool, plan, progress)))
        if has_work
        else None,
    )


def _without_skipped(plan: Plan, results: list[Result]) -> list[Result]:
    """The preview has shown these already."""
    skipped = set(plan.skipped)
    return [result for result in results if result not in skipped]


def latest(pool_state: PoolState) -> Snapshot:
    """The screen may have been paused on this reading for hours."""
    return pool_state.pool.snapshot(wait=0)


def preview_machines(
    pool_state: PoolState, action: MachineAction, names: Collection[str]
) -> Preview:
    machines = [machine for machine in latest(pool_state).machines if machine.name in names]
    if not machines:
        raise BadRequest(f"{', '.join(sorted(names))}: no longer in the pool")
    targets = pluralize(len(machines), "machine")
    jobs = pluralize(
        sum(slot.is_claimed for each in machines for slot in each.slots), "running job"
    )
    match action:
        case Drain(evict=True):
            question, line = (
                f"Drain {targets}, and evict?",
                (f"! {jobs} will be evicted.", "warning"),
            )
        case Drain():
            question, line = f"Drain {targets}?", (f"No new job starts; {jobs} may finish.", "")
        case CancelDrain():
            question, line = f"Cancel the drain of {targets}?", ("New jobs may start again.", "")
    return Preview(
        question=question,
        lines=[[line]],
        table_data=TableData(
            [
                Column("MACHINE", lambda each, _: each.name, 60),
                Column("STATE", machine_state),
            ],
            [Row(each.name, each) for each in machines],
        ),
        act=lambda _: pool_state.pool.act_on_machines(action, [each.name for each in machines]),
    )


def preview_reschedule(pool: Pool) -> Preview:
    return Preview(
        question="Reschedule?",
        lines=["This asks for matchmaking now, not at the next cycle. It changes no job."],
        act=lambda _: pool.reschedule(),
    )


def outcome_summary(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[each]:,} {each}" for each in Outcome if counts[each]) or "no result"


def outcome_table(results: Sequence[Result]) -> TableData:
    """What did not go as asked comes first, then what has more to say."""

    def outcome(result: Result, _: float) -> Line:
        sign, role = ("✓", "good") if result.outcome.succeeded else ("✗", "bad")
        return [(f"{sign} {result.outcome}", role)]

    def dullness(result: Result) -> tuple[bool, ...]:
        return result.outcome.succeeded, result.outcome is Outcome.DONE, not result.message

    ordered = sorted(results, key=dullness)
    return TableData(
        [
            Column("ID", lambda result, _: str(result.subject), 48),
            Column("OUTCOME", outcome),
            Column("", lambda result, _: result.message, 300, 10),
        ],
        [Row(*each) for each in enumerate(ordered)],
    )
