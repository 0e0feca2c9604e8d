"""Looking at job and machine policy again and again, a slice of the queue at a time."""

from scheduler_core.classad import ClassAd
from scheduler_core.classad.values import truth
from scheduler_core.scheduler.lifecycle import eval_budget
from scheduler_core.scheduler.lifecycle.job_policy import check_periodic
from scheduler_core.scheduler.lifecycle.stop import kill, resume, suspend, vacate
from scheduler_core.scheduler.startd.slot_ads import claimed_ad, machine_ad
from scheduler_core.scheduler.state.jobs import Activity, LiveRun, Phase
from scheduler_core.scheduler.state.machine import MachineState
from scheduler_core.scheduler.state.state import WORK_PER_TICK, State

#: A long queue is swept less often, so that this takes about a tenth of the scheduler's time.
_REST_PER_JOB = 0.0003


def schedule_checks(state: State) -> None:
    """Keep the timers going while there is anything for them to look at."""
    now, interval = state.now.monotonic, state.config.policy_interval
    has_job_policy = bool(state.watched or (state.policy.has_system_rules and state.jobs))
    if has_job_policy and not state.unswept and not state.timers.has("sweep", None):
        count = len(state.jobs if state.policy.has_system_rules else state.watched)
        state.timers.set("sweep", None, now + max(interval, count * _REST_PER_JOB), _begin_sweep)
    needs_timer = state.runs and not state.timers.has("runs", None)
    if needs_timer and (has_job_policy or any(map(_has_policy, state.machines.values()))):
        state.timers.set("runs", None, now + interval, _check_runs)


def sweep(state: State) -> None:
    state.work_left = WORK_PER_TICK
    while state.unswept and state.work_left > 0:
        job = state.unswept.pop()
        state.work_left -= 1
        if job.id in state.jobs:
            check_periodic(state, job)


def _begin_sweep(state: State, _: None) -> None:
    jobs = state.jobs.values() if state.policy.has_system_rules else state.watched
    state.unswept[:0] = [job for job in reversed(jobs) if not job.status.is_on_a_slot]


def _check_runs(state: State, _: None) -> None:
    """Apply machine policy, and put the running jobs ahead of the rest of the sweep."""
    for machine in list(state.machines.values()):
        if machine.runs and _has_policy(machine):
            _check_machine(state, machine)
    if len(state.unswept) <= len(state.jobs):
        jobs = (run.job for run in state.runs.values() if run.job.status.is_on_a_slot)
        state.unswept += (j for j in jobs if state.policy.has_system_rules or j in state.watched)


def _has_policy(machine: MachineState) -> bool:
    config = machine.config
    is_paused = any(run.activity is Activity.SUSPENDED for run in machine.runs.values())
    exprs = (config.suspend, config.preempt, config.kill)
    return is_paused or any(expr.literal is not False for expr in exprs)


def _check_machine(state: State, machine: MachineState) -> None:
    shared = machine_ad(state, machine)
    for run in [run for run in machine.runs.values() if run.phase is Phase.EXECUTING]:
        try:
            _apply_machine_policy(state, claimed_ad(state, shared, run), run)
        except eval_budget.JobTooCostly as costly:
            if run.job.status.is_on_a_slot:
                eval_budget.hold_for_cost(state, run.job, costly.attribute)


def _apply_machine_policy(state: State, slot: ClassAd, run: LiveRun) -> None:
    """Do what the machine's KILL, PREEMPT, SUSPEND and CONTINUE say. Raises JobTooCostly."""

    def is_true(attribute: str) -> bool:
        return truth(eval_budget.slot_value(state, slot, attribute, run.job.ad)) is True

    if run.is_stopping:
        if run.activity is Activity.VACATING and is_true("KILL"):
            kill(state, run, f"KILL of {run.grant.machine} became true")
    elif is_true("PREEMPT"):
        vacate(state, run, f"PREEMPT of {run.grant.machine} became true")
    # SUSPEND beats CONTINUE, or a job for which both hold would stop and go on every check.
    elif is_true("SUSPEND"):
        if run.activity is Activity.BUSY:
            suspend(state, run)
    elif run.activity is Activity.SUSPENDED and is_true("CONTINUE"):
        resume(state, run)
