"""Leases: workers renew them, and only the scheduler's own timer ends one."""

import math

from scheduler_core.files.pool_toml.model import SHORTEST_LEASE
from scheduler_core.scheduler.commands import RestartWorker
from scheduler_core.scheduler.events import Heartbeat, WorkerLost
from scheduler_core.scheduler.lifecycle.claims import LEASE
from scheduler_core.scheduler.lifecycle.stop import kill
from scheduler_core.scheduler.state.jobs import LiveRun
from scheduler_core.scheduler.state.machine import MachineState
from scheduler_core.scheduler.state.state import State

#: A step that comes this much after it was due means that the scheduler itself was absent.
STALL = 1.0
#: The scheduler asks to be woken this long before an expiry. If it is, it has had time to read the
#: heartbeats that were waiting; if it is not, that is a stall.
_WAKE_BEFORE_EXPIRY = STALL + 0.5
#: The time constant of the kernel's one-minute load average.
_LOAD_SECONDS = 60


def lease_of(state: State, run: LiveRun) -> float:
    return max(SHORTEST_LEASE, run.job.ad.number("JobLeaseDuration") or state.config.lease)


def set_lease_timer(state: State, run: LiveRun) -> None:
    if not run.has_lease:
        return
    now, lease = state.now.monotonic, lease_of(state, run)
    expiry = run.heard + lease
    if now < expiry:
        wake = expiry - _WAKE_BEFORE_EXPIRY
        state.timers.set(LEASE, run, wake if now < wake else expiry, set_lease_timer)
        return
    run.is_expired, run.job.avoids = True, run.grant.machine
    state.unsaved.runs[run] = None
    state.save(run.job)
    reason = f"The lease of {lease:g} s on {run.grant.slot} expired"
    state.out.notices.append(f"Job {run.job.id}: {reason}")
    kill(state, run, reason)


def renew_all(state: State) -> None:
    """Renew every lease after the scheduler was absent, which is no worker's fault."""
    for run in state.runs.values():
        if run.has_lease:
            run.heard = state.now.monotonic
            set_lease_timer(state, run)
    for machine in state.machines.values():
        set_worker_timer(state, machine)


def heartbeat(state: State, beat: Heartbeat) -> None:
    machine = state.machines.get(beat.machine)
    if machine is None:
        return
    now = state.now.monotonic
    was_responsive = machine.is_responsive(now) and machine.worker_pid == beat.worker_pid
    machine.has_worker, machine.worker_pid, machine.heard = True, beat.worker_pid, now
    machine.keyboard_idle = beat.keyboard_idle
    for run_id in beat.runs:
        run = state.runs.get(run_id)
        if run and run.has_lease and run.grant.machine == machine.name:
            run.heard = now
    _note_load(state, beat.load)
    if not was_responsive and machine.is_responsive(now):
        state.room_opened()


def worker_lost(state: State, lost: WorkerLost) -> None:
    if machine := state.machines.get(lost.machine):
        machine.has_worker = False
        state.room_opened()


def set_worker_timer(state: State, machine: MachineState) -> None:
    state.timers.set("worker", machine, state.now.monotonic + state.config.lease, _check_worker)


def restart_if_frozen(state: State, machine: MachineState) -> None:
    """Replace a silent worker once it has no lease: one that returns in time keeps its jobs."""
    is_frozen = machine.has_worker and not machine.is_heard(state.now.monotonic)
    if is_frozen and not any(run.has_lease for run in machine.runs.values()):
        machine.has_worker = False
        state.out.notices.append(f"The worker of {machine.name} is silent, and will be replaced")
        state.out.commands.append(RestartWorker(machine.name))


def _check_worker(state: State, machine: MachineState) -> None:
    if state.machines.get(machine.name) is machine:
        if machine.heard is not None and state.now.monotonic - machine.heard >= state.config.lease:
            restart_if_frozen(state, machine)
        set_worker_timer(state, machine)


def _note_load(state: State, load: float) -> None:
    """Smooth our jobs' load as the kernel does, so that the difference is other people's."""
    elapsed = max(0.0, state.now.monotonic - state.load_as_of)
    busy = sum(run.cpu_rate for run in state.runs.values() if run.grant.machine)
    state.own_load += (busy - state.own_load) * (1 - math.exp(-elapsed / _LOAD_SECONDS))
    state.load, state.load_as_of = load, state.now.monotonic
