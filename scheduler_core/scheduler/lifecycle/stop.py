"""Stopping runs and jobs: suspend, vacate, kill, hold and remove."""

from collections.abc import Mapping

from scheduler_core.classad import Storable
from scheduler_core.model import Job, JobStatus
from scheduler_core.scheduler.commands import ForgetRun, KillRun, Signal, SignalRun
from scheduler_core.scheduler.lifecycle.claims import STOP, unclaim
from scheduler_core.scheduler.state.jobs import Activity, LiveRun, Phase, QueuedJob
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import JobEventKind

#: The purpose of an idle job's timers.
WAIT = "wait"
_REPEAT_KILL_EVERY = 5


def set_status(
    state: State, job: QueuedJob, status: JobStatus, values: Mapping[str, Storable] | None = None
) -> None:
    change = {"JobStatus": status.value, "LastJobStatus": job.status.value}
    job.status = status
    state.save(job, {**change, "EnteredCurrentStatus": state.second, **(values or {})})


def incremented(job: QueuedJob, counter: str) -> dict[str, Storable]:
    return {counter: job.ad.integer(counter) + 1}


def withdraw(state: State, job: QueuedJob) -> None:
    """Stop an idle job's wait, and give back any slot that it holds for its deferral time."""
    state.autoclusters.discard(job)
    state.deferred.pop(job, None)
    job.backoff = None
    for timers in (state.timers, state.wall_timers, state.miss_timers):
        timers.cancel(WAIT, job)
    if state.reservation and state.reservation.job is job:
        state.reservation = None
        state.room_opened()
    if state.held_back.pop(job, None):
        state.room_opened()
    if job.run and job.run.phase is Phase.PREPARING:
        unclaim(state, job.run)


def hold(state: State, job: QueuedJob, reason: str, code: int, subcode: int = 0) -> None:
    withdraw(state, job)
    if job.run:
        vacate(state, job.run, reason)
    codes = {"HoldReasonCode": int(code), "HoldReasonSubCode": subcode}
    counted = incremented(job, "NumHolds")
    set_status(state, job, JobStatus.HELD, {"HoldReason": reason, **codes, **counted})
    state.log(JobEventKind.HELD, job, reason)


def remove(state: State, job: QueuedJob, reason: str) -> None:
    """Remove a job. If it has a run, it stays in the queue until that is known to be gone."""
    withdraw(state, job)
    if job.status is not JobStatus.COMPLETED:
        if job.run:
            vacate(state, job.run, reason)
        set_status(state, job, JobStatus.REMOVED, {"RemoveReason": reason})
    if not job.run:
        move_to_history(state, job)


def move_to_history(state: State, job: QueuedJob) -> None:
    if job.status is JobStatus.REMOVED:
        state.log(JobEventKind.ABORTED, job, job.ad.string("RemoveReason"))
    forget_kept_run(state, job)
    del state.jobs[job.id]
    state.watched.pop(job, None)
    state.save(job, state.global_id(job))
    job.cluster.size -= 1
    if not job.cluster.size:
        state.unsaved.clusters[job.cluster] = None
    state.out.finished.append(Job(job.id, job.ad))


def forget_kept_run(state: State, job: QueuedJob) -> None:
    if job.kept_run:
        state.out.commands.append(ForgetRun(job.for_backend(job.kept_run)))
        job.kept_run = ""


def suspend(state: State, run: LiveRun) -> None:
    _enter(state, run, Activity.SUSPENDED)
    state.out.commands.append(SignalRun(run.for_backend(), Signal.SUSPEND))
    counted = incremented(run.job, "TotalSuspensions")
    set_status(state, run.job, JobStatus.SUSPENDED, {"LastSuspensionTime": state.second, **counted})
    state.log(JobEventKind.SUSPENDED, run.job)


def resume(state: State, run: LiveRun) -> None:
    job = run.job
    paused = max(0, state.second - job.ad.integer("LastSuspensionTime"))
    total = job.ad.integer("CumulativeSuspensionTime") + paused
    _enter(state, run, Activity.BUSY)
    state.out.commands.append(SignalRun(run.for_backend(), Signal.CONTINUE))
    values = {"LastSuspensionTime": 0, "CumulativeSuspensionTime": total}
    set_status(state, job, JobStatus.RUNNING, values)
    state.log(JobEventKind.UNSUSPENDED, job)


def vacate(state: State, run: LiveRun, reason: str) -> None:
    """Ask a launched run to end, and kill it when the vacate time is up."""
    if run.is_stopping:
        return
    if not run.grant.machine or run.phase is not Phase.EXECUTING:
        kill(state, run, reason)
        return
    if run.activity is Activity.SUSPENDED:
        resume(state, run)
    run.stop_reason = reason
    _enter(state, run, Activity.VACATING)
    send_vacate(state, run)


def kill(state: State, run: LiveRun, reason: str = "") -> None:
    if run.activity is not Activity.KILLING:
        run.stop_reason = run.stop_reason or reason
        _enter(state, run, Activity.KILLING)
        send_kill(state, run)


def send_vacate(state: State, run: LiveRun) -> None:
    allowed = state.machines[run.grant.machine].config.vacate_time
    wanted = run.job.ad.number("JobMaxVacateTime")
    grace = allowed if wanted is None else min(allowed, wanted)
    state.out.commands.append(SignalRun(run.for_backend(), Signal.VACATE))
    state.timers.set(STOP, run, state.now.monotonic + grace, kill)


def send_kill(state: State, run: LiveRun) -> None:
    state.out.commands.append(KillRun(run.for_backend()))
    state.timers.set(STOP, run, state.now.monotonic + _REPEAT_KILL_EVERY, send_kill)


def _enter(state: State, run: LiveRun, activity: Activity) -> None:
    was_stopping = run.is_stopping
    run.activity, run.entered_activity = activity, state.now.wall
    if run.is_stopping and not was_stopping:
        run.entered_state = state.now.wall
    state.unsaved.runs[run] = None
    state.mark_changed(run.job)
