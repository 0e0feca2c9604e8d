"""Why a job that would fit an emptied slot does not fit now."""

from dataclasses import replace

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, evaluate
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.resource_usage import hung
from scheduler_core.diagnosis.findings import Cause, Evidence, Verdict
from scheduler_core.diagnosis.health.owner_state import owner_cause, stuck_children
from scheduler_core.diagnosis.wording import (
    agreeing,
    format_duration,
    join_names,
    resources,
    slots_phrase,
)
from scheduler_core.matching import REQUIREMENTS, Side, resources_of
from scheduler_core.model import Slot
from scheduler_core.model.units import pluralize

_MOST_COMPARED = 50


def request(analysis: PoolAnalysis, job: ClassAd, slot: Slot, resource: str) -> float:
    try:
        value = evaluate(Expr(f"MY.'Request{resource}'"), job, slot.ad, analysis.snapshot.context)
    except BudgetExceeded:
        return 0
    return value if isinstance(value, int | float) else 0


def shortage(analysis: PoolAnalysis, job: ClassAd, slot: Slot) -> dict[str, tuple[float, float]]:
    """For each resource that is short: what the job asks for, and what is free."""
    amounts = {
        name: (request(analysis, job, slot, name), slot.ad.number(name) or 0)
        for name in resources_of(slot.ad)
    }
    return {name: pair for name, pair in amounts.items() if pair[0] > pair[1]}


def waiting_for_room(
    analysis: PoolAnalysis, job: ClassAd, fitting: int
) -> tuple[Verdict, list[Cause]]:
    usable = fitting & ~analysis.unavailable
    if not usable:
        return Verdict.WAITING, [_out_of_service(analysis, fitting)]
    stuck = analysis.cached(
        "stuck parents", lambda: analysis.where(lambda slot: _is_clogged(analysis, slot))
    )
    if not usable & ~stuck:
        slot = analysis.first_in(usable)
        return Verdict.NEVER, [owner_cause(analysis, slot), _short(analysis, job, usable)]
    short = _short(analysis, job, usable & ~stuck)
    if ids := _hung_occupants(analysis, usable):
        looks = agreeing(len(ids), "looks", "look")
        summary = f"{short.summary}; {join_names(ids)} there {looks} hung"
        detail = f"{short.detail} {pluralize(len(ids), 'job')} in its way used no CPU for minutes."
        short = replace(short, summary=summary, detail=detail)
    return Verdict.WAITING, [short]


def _out_of_service(analysis: PoolAnalysis, fitting: int) -> Cause:
    slots = analysis.slots_in(fitting)
    states = {
        slot.startd: f"silent for {format_duration(analysis.liveness.silent[slot.startd])}"
        if slot.startd in analysis.liveness.silent
        else "powered down"
        if slot.ad.flag("Offline")
        else "draining"
        for slot in slots
    }
    return Cause(
        rule="out-of-service",
        summary=(
            "every machine that fits it is out of service: "
            f"{join_names(f'{name} is {state}' for name, state in states.items())}"
        ),
        attributes=("LastHeardFrom",)
        if fitting & analysis.silent
        else ("Draining", "Offline", "State"),
        evidence=Evidence(expr=REQUIREMENTS, side=Side.SLOT, slot=slots[0].name),
    )


def _is_clogged(analysis: PoolAnalysis, slot: Slot) -> bool:
    """No job's end will free anything: what is missing is held by dynamic slots with no job."""
    children = analysis.children.get(slot.name, [])
    return bool(children) and len(stuck_children(analysis, slot)) == len(children)


def _short(analysis: PoolAnalysis, job: ClassAd, usable: int) -> Cause:
    count = usable.bit_count()
    sample, rest = list[Slot](), usable
    while rest and len(sample) < _MOST_COMPARED:
        sample.append(analysis.first_in(rest))
        rest &= rest - 1
    gaps = [(shortage(analysis, job, slot), slot) for slot in sample if slot.is_partitionable]
    gaps = [(gap, slot) for gap, slot in gaps if gap]
    if not gaps:
        return Cause(
            rule="busy",
            summary=(
                f"the {slots_phrase(count)} that {agreeing(count, 'fits', 'fit')} it "
                f"{agreeing(count, 'is', 'are')} busy"
            ),
            detail="It can start when a job there ends.",
            attributes=("State",),
            evidence=Evidence(expr=REQUIREMENTS, side=Side.JOB, slot=sample[0].name),
        )
    gap, slot = min(
        gaps, key=lambda pair: sum(1 - free / wanted for wanted, free in pair[0].values())
    )
    wanted, free = ({name: pair[end] for name, pair in gap.items()} for end in (0, 1))
    others = f", like the {pluralize(count - 1, 'other')} that would fit it," if count > 1 else ""
    return Cause(
        rule="no-room",
        summary=(
            f"it needs {resources(wanted)}, and {slot.name}{others} has too little free "
            f"({resources(free)}) until jobs there end"
        ),
        detail=f"Emptied, that slot has {resources({name: slot.total(name) for name in gap})}.",
        attributes=tuple(spelled for name in gap for spelled in (f"Request{name}", name)),
        clauses=tuple(f"TARGET.Request{name} <= MY.{name}" for name in gap),
        evidence=Evidence(expr=REQUIREMENTS, side=Side.SLOT, slot=slot.name),
    )


def _hung_occupants(analysis: PoolAnalysis, usable: int) -> list[str]:
    def find() -> dict[str, int]:
        hung_jobs = {}
        for name, job in analysis.running.items():
            slot = analysis.snapshot.slot_by_name.get(name)
            if slot and hung(analysis, job):
                hung_jobs[str(job.id)] = analysis.number_of.get(
                    slot.parent_name or name, analysis.number_of[name]
                )
        return hung_jobs

    return sorted(
        job for job, number in analysis.cached("hung jobs", find).items() if usable >> number & 1
    )
