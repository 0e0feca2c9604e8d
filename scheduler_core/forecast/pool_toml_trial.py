"""What another pool.toml would do to an embedded pool as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from scheduler_core.classad import holds
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.idle.job_groups import like_jobs
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.files.pool_toml.model import Hours, PoolConfig
from scheduler_core.forecast.what_if import Impact, merged, slot_changes, what_if
from scheduler_core.model import Job, JobStatus, Snapshot
from scheduler_core.model.slot import startd_of
from scheduler_core.model.units import pluralize
from scheduler_core.scheduler.simulation.steady_state import SteadyState
from scheduler_core.scheduler.startd.opening_hours import Opening, hours_of, opening_at

_DECIDING = tuple(f"SYSTEM_PERIODIC_{effect}" for effect in ("HOLD", "RELEASE", "REMOVE"))
_CLAIMS = ("Owner", "AcctGroup", "AcctApplication", "ConcurrencyLimits", "JobPrio", "NiceUser")
_ATTRIBUTE_OF = {"group": "AcctGroup", "application": "AcctApplication", "route": "HandOffRoute"}
_ALWAYS = Opening(True, None)


@dataclass(frozen=True)
class PolicyTrial:
    impacts: list[Impact]
    #: By user, under the old policy and the new: the cores that today's idle and running jobs
    #: would settle at while everything is open.
    cores: dict[str, tuple[int, int]]
    notes: list[str]


def try_policy(snapshot: Snapshot, old: PoolConfig, new: PoolConfig) -> PolicyTrial:
    """Compare two pool.toml files on a snapshot, whose jobs must be whole."""
    steady_state = SteadyState(snapshot, old)
    before, after = (
        PoolAnalysis(replace(snapshot, slots=steady_state.empty_slots(c))) for c in (old, new)
    )
    asking = [job for job in snapshot.jobs if job.needs_slot and _wants_slot_now(job, snapshot.now)]
    kinds = _kinds(asking, before, after)
    was, would = (steady_state.cores_by_user(config, kinds) for config in (old, new))

    fired = {
        knob: expr.text
        for knob, expr in new.system_policy.items()
        if knob in _DECIDING and expr != old.system_policy.get(knob)
    }
    forecast = what_if(PoolAnalysis(snapshot), fired)
    return PolicyTrial(
        merged([*_matching(kinds, before, after), *forecast.impacts]),
        {user: (was[user], would[user]) for user in sorted({job.owner for job in asking})},
        [
            *_hours(snapshot, old, new, steady_state.host.zone),
            *_interruptions(snapshot, old, new),
            *_account_notes(snapshot, old, new),
            *forecast.notes,
        ],
    )


def _wants_slot_now(job: Job, now: float) -> bool:
    is_due = (job.ad.number("DeferralTime") or 0) <= now
    return job.status.is_on_a_slot or (job.status is JobStatus.IDLE and is_due)


def _kinds(jobs: Sequence[Job], before: PoolAnalysis, after: PoolAnalysis) -> list[list[Job]]:
    """Groups of jobs that neither policy can tell apart, in the order of the queue."""
    claimants: dict[object, list[Job]] = {}
    for job in jobs:
        claimants.setdefault(tuple(map(job.ad.get, _CLAIMS)), []).append(job)
    kinds = [
        kind
        for claimant in claimants.values()
        for alike in like_jobs(before, claimant, "matches")
        for kind in like_jobs(after, alike, "matches")
    ]
    return sorted(kinds, key=lambda kind: kind[0].id)


def _matching(
    kinds: Sequence[Sequence[Job]], before: PoolAnalysis, after: PoolAnalysis
) -> Iterator[Impact]:
    for kind in kinds:
        was, would = (each.slots_in(each.index.matching(kind[0].ad)) for each in (before, after))
        old, new = ({slot.machine for slot in slots} for slots in (was, would))
        if changes := slot_changes(old, new):
            idle = (job for job in kind if job.status is JobStatus.IDLE)
            yield from (Impact(job, changes, len(was), len(would)) for job in idle)


def _machine_of(job: Job) -> str:
    return startd_of(job.ad.string("RemoteHost")) if job.status.is_on_a_slot else ""


def _hours(snapshot: Snapshot, old: PoolConfig, new: PoolConfig, zone: tzinfo) -> Iterator[str]:
    old_hours, new_hours = hours_of(old), hours_of(new)

    def opening(hours: Hours | None, config: PoolConfig) -> Opening:
        return opening_at(hours, snapshot.now, config.zone or zone) if hours else _ALWAYS

    alike: dict[tuple[str, Opening, Hours | None], list[str]] = {}
    for kind, name in {**old_hours, **new_hours}:
        before, after = old_hours.get((kind, name)), new_hours.get((kind, name))
        if (before, opening(before, old)) != (after, opening(after, new)):
            alike.setdefault((kind, opening(after, new), after), []).append(name)
    for (kind, (is_open, until), hours), names in alike.items():
        line = f"{kind} {join_names(names)} would be {'open' if is_open else 'closed'}"
        if hours and until:
            local = datetime.fromtimestamp(until, hours.zone or new.zone or zone)
            line += f" until {local:%a %H:%M %Z}"
        if hours and not is_open:
            is_all = kind == "machine" and len(names) == len(new.machines)
            jobs = [job for job in snapshot.jobs if _is_under(job, kind, names, is_all=is_all)]
            line += _at_the_close(jobs, hours)
        yield f"{line}."


def _is_under(job: Job, kind: str, names: Sequence[str], *, is_all: bool) -> bool:
    if kind == "machine":
        return job.needs_slot if is_all else _machine_of(job) in names
    return job.ad.string(_ATTRIBUTE_OF[kind]) in names


def _at_the_close(jobs: Sequence[Job], hours: Hours) -> str:
    fate = "be vacated" if hours.vacate_at_close else "finish"
    running = sum(job.status.is_on_a_slot for job in jobs)
    idle = sum(job.status is JobStatus.IDLE for job in jobs)
    stopping, waiting = pluralize(running, "running job"), pluralize(idle, "idle job")
    return f"; {stopping} would {fate}" * bool(running) + f"; {waiting} would wait" * bool(idle)


def _interruptions(snapshot: Snapshot, old: PoolConfig, new: PoolConfig) -> Iterator[str]:
    """What would happen to the running jobs."""
    context = snapshot.context
    running = [job for job in snapshot.jobs if job.status.is_on_a_slot]
    vacate = new.system_policy.get("SYSTEM_PERIODIC_VACATE")
    is_new = vacate != old.system_policy.get("SYSTEM_PERIODIC_VACATE")
    if vacate and is_new and (count := sum(holds(vacate, j.ad, None, context) for j in running)):
        yield f"periodic_vacate would vacate {pluralize(count, 'running job')}."
    for machine in snapshot.machines:
        jobs = [job for job in running if _machine_of(job) == machine.name]
        was, would = old.machines.get(machine.name), new.machines.get(machine.name)
        if would is None and new.machines and (was or not old.machines):
            yield f"{machine.name} would leave the pool; its running jobs ({len(jobs):,}) finish."
        if would is None or would == was:
            continue
        own = {**dict(would.attributes.pairs()), "Start": would.start}
        slots = (snapshot.slot_by_name.get(job.ad.string("RemoteHost")) for job in jobs)
        pairs = [(s.ad.updated(own), job.ad) for s, job in zip(slots, jobs, strict=True) if s]
        policies = (("preempt", "vacate", would.preempt), ("suspend", "suspend", would.suspend))
        for key, verb, expr in policies:
            if count := sum(holds(expr, slot, job, context) for slot, job in pairs):
                yield f"{key} would {verb} {pluralize(count, 'running job')} on {machine.name}."
    if new.preemption and not old.preemption:
        yield "Running jobs may be preempted from now on, for users of better priority."


def _account_notes(snapshot: Snapshot, old: PoolConfig, new: PoolConfig) -> Iterator[str]:
    def members(config: PoolConfig) -> object:
        groups = [(each.name, each.users, each.unix_groups) for each in config.groups.values()]
        return groups, [(each.name, each.paths) for each in config.applications.values()]

    known = {ad.string("Owner") for ad in snapshot.users}
    for user in sorted(new.users.keys() - old.users.keys() - known):
        yield f"This pool has never seen a user {user}; check the spelling."
    if snapshot.jobs and members(old) != members(new):
        yield "Jobs that are queued keep the group and the application that they were given."
