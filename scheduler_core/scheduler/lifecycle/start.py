"""Starting a matched job, at once or at its deferral time."""

from scheduler_core.classad import Storable
from scheduler_core.model import JobStatus
from scheduler_core.scheduler.commands import StartRun
from scheduler_core.scheduler.lifecycle.claims import DUE, claim
from scheduler_core.scheduler.lifecycle.idle_jobs import enqueue, pending_start
from scheduler_core.scheduler.lifecycle.job_router import closed_to_job, follow_route
from scheduler_core.scheduler.lifecycle.leases import set_lease_timer
from scheduler_core.scheduler.lifecycle.stop import set_status, withdraw
from scheduler_core.scheduler.state.jobs import Activity, Grant, LiveRun, Phase, QueuedJob
from scheduler_core.scheduler.state.state import State


def start(state: State, job: QueuedJob, grant: Grant) -> None:
    withdraw(state, job)
    # The id ends in a random part, since the counters go back when the queue is restored.
    run_id = f"{state.token}-{job.id}-{job.runs_launched + 1}.{state.random.getrandbits(48):012x}"
    run = LiveRun(run_id, job, grant, state.now.wall, state.now.wall, state.now.monotonic)
    run.place = next(reversed(state.runs.values())).place + 1 if state.runs else 0
    claim(state, run)
    deferred_start = pending_start(job)
    if deferred_start and state.now.wall < deferred_start.due:
        state.deferred[job] = None
        state.wall_timers.set(DUE, run, deferred_start.due, _due)
    else:
        _launch(state, run)


def _due(state: State, run: LiveRun) -> None:
    job, machine = run.job, state.machines.get(run.grant.machine)
    if closed_to_job(state, job) or ("machine", run.grant.machine) in state.closed:
        enqueue(state, job)
    elif machine and not machine.has_worker:
        # The job was matched in time, so the loss of its slot does not make it late.
        job.was_on_time = True
        state.save(job)
        enqueue(state, job)
    else:
        del state.deferred[job]
        _launch(state, run)


def _launch(state: State, run: LiveRun) -> None:
    job, grant = run.job, run.grant
    run.phase, run.activity = Phase.LAUNCHED, Activity.BUSY
    run.entered_activity, run.heard = state.now.wall, state.now.monotonic
    job.set(state.global_id(job))
    job.runs_launched += 1
    job.was_on_time = True
    values: dict[str, Storable] = {
        "RunId": run.id,
        "JobStartDate": job.ad.integer("JobStartDate", state.second),
        "NumShadowStarts": job.runs_launched,
        "JobRunCount": job.runs_launched,
        "RemoteUserCpu": 0.0,
        "RemoteSysCpu": 0.0,
    }
    if grant.machine:
        values["RemoteHost"] = grant.slot
        for name in ("Cpus", "Memory", "Disk", "GPUs"):
            values[f"{name}Provisioned"] = grant.resources[name]
    if grant.gpus:
        values["AssignedGPUs"] = ",".join(grant.gpus)
    job.unset("JobCurrentStartDate", "JobCurrentStartExecutingDate", "CpusUsage")
    if grant.machine:
        set_status(state, job, JobStatus.RUNNING, {**values, "JobCurrentStartDate": state.second})
    else:
        # A remote run may be queued for days, and its job is idle until it begins.
        job.unset("GridJobId", "GridJobStatus")
        follow_route(state, job)
        state.save(job, values)
    state.unsaved.runs[run] = None
    state.out.commands.append(StartRun(run.for_backend()))
    set_lease_timer(state, run)
