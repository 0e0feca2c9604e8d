"""Taking and giving back a run's slot, quota and limits, and charging for them."""

from scheduler_core.scheduler.state.jobs import LiveRun
from scheduler_core.scheduler.state.state import State

#: The purposes of a run's timers.
DUE, LEASE, STOP = "due", "lease", "stop"
_SAVE_USAGE_EVERY = 300


def claim(state: State, run: LiveRun) -> None:
    job, grant = run.job, run.grant
    state.runs[run.id] = job.run = run
    if grant.machine:
        state.machines[grant.machine].runs[grant.slot] = run
    state.group_cores[job.account.group] += grant.resources["Cpus"]
    for name, amount in grant.limits.items():
        state.limits_held[name] = state.limits_held.get(name, 0) + amount
    state.balance(job.account).open_run(grant.charge)
    if not state.timers.has("usage", None):
        _save_usage_later(state)
    state.mark_changed(job)


def unclaim(state: State, run: LiveRun) -> None:
    job, grant = run.job, run.grant
    del state.runs[run.id]
    job.run = None
    if grant.machine:
        machine = state.machines[grant.machine]
        del machine.runs[grant.slot]
        if not machine.is_partitionable:
            machine.since = state.now.wall
        if machine.is_retired and not machine.runs:
            del state.machines[machine.name]
            state.unsaved.machines[machine] = None
    state.group_cores[job.account.group] -= grant.resources["Cpus"]
    for name, amount in grant.limits.items():
        # Round, since fractions would leave a residue that keeps the last job out.
        left = round(state.limits_held.pop(name, 0) - amount, 9)
        if left > 0:
            state.limits_held[name] = left
    state.balance(job.account).close_run(grant.charge)
    state.unsaved.accounts[job.account] = None
    state.wall_timers.cancel(DUE, run)
    state.timers.cancel(LEASE, run)
    state.timers.cancel(STOP, run)
    state.mark_changed(job)
    state.room_opened()


def _save_usage_later(state: State) -> None:
    state.timers.set("usage", None, state.now.monotonic + _SAVE_USAGE_EVERY, _save_usage)


def _save_usage(state: State, _: None) -> None:
    for run in state.runs.values():
        state.unsaved.accounts[run.job.account] = None
    if state.runs:
        _save_usage_later(state)
