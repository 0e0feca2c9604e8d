"""What backends say of runs. A report on a run that is over changes nothing."""

from scheduler_core.classad import Storable
from scheduler_core.model import JobStatus
from scheduler_core.policy.routing import HAND_OFF
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import AdoptRun, ForgetRun
from scheduler_core.scheduler.lifecycle import stop
from scheduler_core.scheduler.lifecycle.claims import unclaim
from scheduler_core.scheduler.lifecycle.idle_jobs import back_off, enqueue
from scheduler_core.scheduler.lifecycle.job_policy import settle_exit
from scheduler_core.scheduler.lifecycle.leases import restart_if_frozen
from scheduler_core.scheduler.schedd.slot_limits import check_disk, check_memory, raise_request
from scheduler_core.scheduler.state.jobs import Activity, LiveRun, Phase, QueuedJob, backend_of
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import JobEventKind
from scheduler_core.support.urls import without_tokens


def handle_report(state: State, report: events.RunReport) -> None:
    run = state.runs.get(report.run)
    if run is None or run.phase is Phase.PREPARING:
        return
    match report:
        case events.RunStarted():
            _started(state, run, min(report.at or state.now.wall, state.now.wall))
        case events.RunWaiting() if not run.grant.machine:
            _waiting(state, run, report.reason)
        case events.RunMeasured() if not run.is_expired:
            _measured(state, run, report.usage)
        case events.ScratchMeasured():
            _note_usage(run, events.Usage(disk_kb=report.disk_kb))
            state.mark_changed(run.job)
            check_disk(state, run, report)
        case events.RunNoted():
            state.save(run.job, dict(report.attributes.pairs()))
            if "GridJobId" in report.attributes and backend_of(run.job.ad) == HAND_OFF:
                state.out.commands.append(AdoptRun(run.for_backend()))
        case events.RunSilent():
            _silent(state, run, report.problem)
        case events.RunEnded():
            _ended(state, run, report)


def _started(state: State, run: LiveRun, at: float) -> None:
    if run.phase is Phase.LAUNCHED:
        run.phase = Phase.EXECUTING
        state.unsaved.runs[run] = None
        began = {"JobCurrentStartExecutingDate": int(at)}
        if not run.grant.machine:
            began["JobCurrentStartDate"] = int(at)
            if run.job.status is JobStatus.IDLE and not run.is_stopping:
                stop.set_status(state, run.job, JobStatus.RUNNING)
        state.save(run.job, {**began, **stop.incremented(run.job, "NumJobStarts")})
        state.log(JobEventKind.EXECUTING, run.job, at=at)


def _waiting(state: State, run: LiveRun, reason: str) -> None:
    job, run.waits_for = run.job, reason
    state.mark_changed(job)
    if run.phase is Phase.EXECUTING and not run.is_stopping:
        run.phase = Phase.LAUNCHED
        state.unsaved.runs[run] = None
        _add_time(state, run, state.now.wall)
        job.unset("JobCurrentStartDate", "RemoteHost")
        stop.set_status(state, job, JobStatus.IDLE, stop.incremented(job, "NumVacates"))
        state.log(JobEventKind.EVICTED, job, reason)
        job.set({"RemoteUserCpu": 0.0, "RemoteSysCpu": 0.0})


def _measured(state: State, run: LiveRun, usage: events.Usage) -> None:
    job, now = run.job, state.now.monotonic
    cpu, earlier = usage.user_cpu + usage.system_cpu, run.measured
    _note_usage(run, usage)
    if earlier and now > earlier[1]:
        run.cpu_rate = max(0.0, cpu - earlier[0]) / (now - earlier[1])
        job.set({"CpusUsage": round(run.cpu_rate, 2)})
    run.measured = cpu, now
    state.mark_changed(job)
    if run.grant.machine:
        check_memory(state, run, usage.memory_kb)


def _note_usage(run: LiveRun, usage: events.Usage) -> None:
    ad = run.job.ad
    values: dict[str, Storable] = {
        "RemoteUserCpu": round(max(usage.user_cpu, ad.number("RemoteUserCpu") or 0.0), 2),
        "RemoteSysCpu": round(max(usage.system_cpu, ad.number("RemoteSysCpu") or 0.0), 2),
    }
    if usage.memory_kb:
        # The ad holds an earlier run's peak until this one is first measured.
        is_this_runs = run.measured is not None
        peak = max(usage.memory_kb, ad.integer("ResidentSetSize") if is_this_runs else 0)
        values |= {"ResidentSetSize": peak, "ImageSize": peak, "MemoryUsage": -(-peak // 1024)}
    if usage.disk_kb:
        # A local job's next run needs room for its inputs, and for what this one grew to.
        least = ad.integer("DiskUsage") if run.grant.machine else 0
        values["DiskUsage"] = max(usage.disk_kb, least)
    run.job.set(values)


def _silent(state: State, run: LiveRun, problem: str) -> None:
    if problem and not run.problem:
        state.out.notices.append(f"Job {run.job.id}: {problem}")
    run.problem = problem
    state.mark_changed(run.job)
    if problem and run.activity is Activity.KILLING and run.job.status.is_on_a_slot:
        stop.set_status(state, run.job, JobStatus.IDLE)


def _ended(state: State, run: LiveRun, report: events.RunEnded) -> None:
    job, ending = run.job, report.ending
    at = min(report.at or state.now.wall, state.now.wall)
    if isinstance(ending, events.Exited):
        _started(state, run, at)
        _note_exit(job, ending)
    if report.usage:
        _note_usage(run, report.usage)
    if isinstance(ending, events.RunFailed) and ending.kept_folder:
        job.kept_run = run.id
    else:
        state.out.commands.append(ForgetRun(run.for_backend()))
    _close(state, run, at)
    if job.status is JobStatus.REMOVED:
        stop.move_to_history(state, job)
    elif job.status is JobStatus.HELD:
        job.has_unsettled_exit = isinstance(ending, events.Exited)
        if isinstance(ending, events.RunFailed) and ending.kept_folder:
            job.set({"HoldReason": f"{job.ad.string('HoldReason')}. {_hold_reason(ending)}"})
    elif isinstance(ending, events.Exited):
        settle_exit(state, job, at)
    elif isinstance(ending, events.Stopped):
        _requeue(state, run, ending)
    elif raise_request(state, job, ending.code, ending.subcode):
        _requeue(state, run, events.Stopped(ending.reason))
    else:
        stop.hold(state, job, _hold_reason(ending), ending.code, ending.subcode)


def _hold_reason(ending: events.RunFailed) -> str:
    kept = f"The results are kept in {ending.kept_folder} until the job is released or removed"
    reason = without_tokens(ending.reason)
    return f"{reason}. {kept}" if ending.kept_folder else reason


def _note_exit(job: QueuedJob, ending: events.Exited) -> None:
    job.unset("ExitCode", "ExitSignal")
    how = {"ExitCode": ending.code} if ending.signal is None else {"ExitSignal": ending.signal}
    counted = stop.incremented(job, "NumJobCompletions")
    job.set({**how, "ExitBySignal": ending.signal is not None, **counted})
    job.avoids = ""


def _add_time(state: State, run: LiveRun, at: float) -> None:
    job, ad = run.job, run.job.ad
    seconds = float(max(0, int(at) - ad.integer("JobCurrentStartDate", int(at))))
    added = {
        "RemoteWallClockTime": seconds,
        "CumulativeSlotTime": seconds * run.grant.charge,
        "CumulativeRemoteUserCpu": ad.number("RemoteUserCpu") or 0,
        "CumulativeRemoteSysCpu": ad.number("RemoteSysCpu") or 0,
    }
    totals = {name: round((ad.number(name) or 0.0) + more, 2) for name, more in added.items()}
    state.save(job, {**totals, "LastRemoteWallClockTime": seconds})


def _close(state: State, run: LiveRun, at: float) -> None:
    job = run.job
    _add_time(state, run, at)
    job.unset("RemoteHost", "AssignedGPUs", "RunId", "JobPid")
    unclaim(state, run)
    state.unsaved.runs[run] = None
    if run.grant.machine:
        job.set({"LastRemoteHost": run.grant.slot})
    if run.is_expired and (machine := state.machines.get(run.grant.machine)):
        restart_if_frozen(state, machine)


def _requeue(state: State, run: LiveRun, ending: events.Stopped) -> None:
    job = run.job
    reason = run.stop_reason or ending.reason or "The run was lost"
    why: dict[str, Storable] = {"VacateReason": reason, "LastVacateTime": state.second}
    if job.status is not JobStatus.IDLE:
        stop.set_status(state, job, JobStatus.IDLE, {**why, **stop.incremented(job, "NumVacates")})
        state.log(JobEventKind.EVICTED, job, reason)
    # A backend that loses every launch at once must not make the scheduler spin.
    never_began = run.phase is Phase.LAUNCHED and not run.is_stopping
    if pause := max(ending.retry_after, float(never_began)):
        back_off(state, job, pause, reason)
    else:
        enqueue(state, job)
