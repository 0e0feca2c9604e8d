"""What users and admins do to jobs, machines and usage."""

from typing import assert_never

from scheduler_core.classad import Expr, Storable
from scheduler_core.model import JobId, JobStatus, actions
from scheduler_core.model.actions import Answer, JobAction, MachineAction, Outcome, Result
from scheduler_core.policy.deferral import CRON_ATTRIBUTES, Cron
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.protected_attributes import why_not_editable
from scheduler_core.policy.routing import is_forwarded
from scheduler_core.scheduler.events import Caller
from scheduler_core.scheduler.lifecycle.idle_jobs import enqueue
from scheduler_core.scheduler.lifecycle.job_policy import release, track_periodic_policy
from scheduler_core.scheduler.lifecycle.job_router import recall
from scheduler_core.scheduler.lifecycle.leases import set_lease_timer
from scheduler_core.scheduler.lifecycle.stop import hold, kill, remove, vacate
from scheduler_core.scheduler.schedd.client_ads import user_name
from scheduler_core.scheduler.schedd.factories import act_on_factory
from scheduler_core.scheduler.schedd.job_checks import CHECKED_KEYS, check_job
from scheduler_core.scheduler.schedd.submit import MAX_ATTRIBUTES
from scheduler_core.scheduler.state.jobs import JobFactory, Phase, QueuedJob
from scheduler_core.scheduler.state.state import State

_CRON_KEYS = frozenset(name.lower() for name in CRON_ATTRIBUTES)


def act_on_job(state: State, caller: Caller, action: JobAction, job_id: JobId) -> Result:
    found = state.factories.get(job_id.cluster) if job_id.is_factory else state.jobs.get(job_id)
    if found is None:
        return Result(job_id, Outcome.NOT_FOUND, "not in the queue")
    owner = found.cluster.common.string("Owner")
    if (caller.user, caller.uid) != (owner, found.cluster.uid) and not state.is_admin(caller):
        return Result(job_id, Outcome.DENIED, f"it belongs to {owner}")
    if isinstance(found, JobFactory):
        return Result(job_id, *act_on_factory(state, found, action, _reason("", "removed", caller)))
    job = found
    if obstacle := actions.ruled_out(action, job.status):
        return Result(job_id, *obstacle)
    match action:
        case actions.Hold():
            reason = _reason(action.reason, "held", caller)
            hold(state, job, reason, HoldCode.USER_REQUEST, action.subcode)
        case actions.Release():
            release(state, job, _reason(action.reason, "released", caller))
        case actions.Remove():
            remove(state, job, _reason(action.reason, "removed", caller))
        case actions.Vacate():
            if job.run:
                (kill if action.fast else vacate)(state, job.run, _reason("", "vacated", caller))
        case actions.Edit():
            return Result(job_id, *_edit(state, job, action))
        case actions.SetPriority():
            return Result(job_id, *_edit(state, job, action.as_edit()))
        case actions.Suspend() | actions.Continue():
            return Result(job_id, Outcome.DENIED, "only a machine's policy suspends a job here")
        case _:
            assert_never(action)
    return Result(job_id, Outcome.DONE)


def act_on_machine(state: State, caller: Caller, action: MachineAction, name: str) -> Result:
    machine = state.machines.get(name)
    if machine is None:
        return Result(name, Outcome.NOT_FOUND, "no such machine")
    if not state.is_admin(caller):
        return Result(name, Outcome.DENIED, "only an admin can drain a machine, or cancel that")
    runs = [run for run in machine.runs.values() if not run.is_stopping]
    now, drain = state.now.wall, None
    match action:
        case actions.Drain():
            drain, evicts = action.note_by(caller.user, int(now)), action.evict and bool(runs)
            if machine.drain and not drain.reason:
                drain = drain._replace(reason=machine.drain.reason)
        case actions.CancelDrain():
            evicts = False
        case _:
            assert_never(action)
    if machine.is_draining == bool(drain) and not evicts:
        return Result(name, Outcome.UNCHANGED, "already draining" if drain else "not draining")
    machine.drain, machine.since = drain, now
    state.unsaved.machines[machine] = None
    for run in runs if drain else ():
        if run.phase is Phase.PREPARING:
            enqueue(state, run.job)
        elif evicts:
            vacate(state, run, f"{name} was drained by {caller.user}")
    state.slots_changed()
    return Result(name, Outcome.DONE)


def set_usage(state: State, caller: Caller, name: str, cores: float) -> Result:
    """Set a user's recent usage, and keep the proportions among their applications."""
    if not state.is_admin(caller):
        return Result(name, Outcome.DENIED, "only an admin can set usage")
    accounts = [each for each in state.ledger if user_name(state, each.group, each.user) == name]
    if not accounts:
        return Result(name, Outcome.NOT_FOUND, "no user of that name has run anything")
    balances = [state.balance(each) for each in accounts]
    total = sum(balance.recent for balance in balances)
    for account, balance in zip(accounts, balances, strict=True):
        balance.recent = cores * (balance.recent / total if total else 1 / len(balances))
        state.unsaved.accounts[account] = None
    state.slots_changed()
    return Result(name, Outcome.DONE)


def _reason(given: str, verb: str, caller: Caller) -> str:
    return f"{given} (by user {caller.user})" if given else f"{verb} by user {caller.user}"


def _edit(state: State, job: QueuedJob, edit: actions.Edit) -> Answer:
    attribute, expr = edit.attribute, edit.expr
    if problem := why_not_editable(attribute, is_running=job.status.is_on_a_slot):
        return Outcome.DENIED, problem
    if job.status is JobStatus.REMOVED:
        return Outcome.WRONG_STATE, "removed, so it cannot be edited"
    if job.ad.get(attribute) == expr and expr.literal is not None:
        return Outcome.UNCHANGED, f"{attribute} already has that value"
    try:
        values = _edited_values(state, job, attribute, expr)
    except ValueError as error:
        return Outcome.DENIED, str(error)
    state.save(job, values)
    if "deferraltime" in map(str.lower, values):
        job.was_on_time = False
    job.priority = job.ad.integer("JobPrio")
    track_periodic_policy(state, job)
    if job.run and job.run.phase is not Phase.PREPARING:
        set_lease_timer(state, job.run)
        if is_forwarded(attribute):
            recall(state, job.run)
    else:
        enqueue(state, job)
    return Outcome.DONE, ""


def _edited_values(state: State, job: QueuedJob, attribute: str, expr: Expr) -> dict[str, Storable]:
    if expr.problem:
        raise ValueError(f"{attribute} is not an expression: {expr.problem}")
    if len(job.own_keys) >= MAX_ATTRIBUTES and attribute not in job.ad:
        raise ValueError(f"a job can have at most {MAX_ATTRIBUTES:,} attributes")
    key = attribute.lower()
    values: dict[str, Storable] = {attribute: expr}
    if key in CHECKED_KEYS:
        edited = job.ad.updated(values)
        values |= check_job(edited, state.quick_context, is_shared=state.config.shared)
        if cron := Cron.of(edited, state.zone):
            if key == "deferraltime":
                raise ValueError("a cron job's DeferralTime follows from its cron fields")
            if key in _CRON_KEYS:
                values["DeferralTime"] = cron.next_after(state.now.wall)
    return values
