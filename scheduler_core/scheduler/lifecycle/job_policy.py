"""Carrying out job policy: what an exit, a release or a periodic expression leads to."""

from collections.abc import Callable

from scheduler_core.classad import ClassAd, Context, Storable
from scheduler_core.classad.references import names_in
from scheduler_core.classad.values import truth
from scheduler_core.model import JobStatus
from scheduler_core.policy.deferral import deferred_start_of
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.policy.job_policy import PERIODIC_KEYS, Effect, Firing, PolicyExpr
from scheduler_core.scheduler.lifecycle import eval_budget, stop
from scheduler_core.scheduler.lifecycle.idle_jobs import enqueue, skip_to_next_tick
from scheduler_core.scheduler.state.jobs import QueuedJob
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import JobEventKind

_HOLD_ATTRIBUTES = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")


def track_periodic_policy(state: State, job: QueuedJob) -> None:
    """Note whether the job has a periodic policy of its own."""
    exprs = filter(None, map(job.ad_for(PERIODIC_KEYS).lookup, PERIODIC_KEYS))
    if job.status is JobStatus.COMPLETED or any(expr.literal is not False for expr in exprs):
        state.watched[job] = None
    else:
        state.watched.pop(job, None)


def check_periodic(state: State, job: QueuedJob) -> None:
    if job.status is JobStatus.HELD and job.ad.integer("HoldReasonCode") == HoldCode.TOO_COSTLY:
        return
    if job.status is JobStatus.COMPLETED and not _stays_in_queue(state, job):
        stop.move_to_history(state, job)
        return
    try:
        firing = _evaluate_policy(state, job.ad, state.policy.periodic)
    except eval_budget.JobTooCostly as costly:
        if job.status is JobStatus.COMPLETED:
            stop.move_to_history(state, job)
        else:
            eval_budget.hold_for_cost(state, job, costly.attribute)
        return
    if firing:
        _carry_out(state, job, firing)


def release(state: State, job: QueuedJob, reason: str) -> None:
    if job.ad.integer("HoldReasonCode") == HoldCode.MISSED_DEFERRAL:
        # Unless the deferral time was moved, this release can only mean "run it late".
        deferred_start = deferred_start_of(job.ad)
        job.was_on_time = deferred_start is not None and state.now.wall >= deferred_start.missed
    last: dict[str, Storable] = {f"Last{name}": job.ad[name] for name in _HOLD_ATTRIBUTES}
    job.unset(*_HOLD_ATTRIBUTES)
    stop.forget_kept_run(state, job)
    stop.set_status(state, job, JobStatus.IDLE, {**last, "ReleaseReason": reason})
    state.log(JobEventKind.RELEASED, job, reason)
    if job.has_unsettled_exit:
        settle_exit(state, job, state.now.wall)
    else:
        skip_to_next_tick(state, job)
        enqueue(state, job)


def settle_exit(state: State, job: QueuedJob, at: float) -> None:
    """Apply exit policy to a job whose run has exited, and whose ad says how."""
    job.has_unsettled_exit = False
    running = job.ad.updated({"JobStatus": JobStatus.RUNNING.value})
    try:
        firing = _evaluate_policy(state, running, state.policy.at_exit)
    except eval_budget.JobTooCostly as costly:
        job.has_unsettled_exit = True
        eval_budget.hold_for_cost(state, job, costly.attribute)
        return
    if firing is None:
        _complete(state, job, at)
        return
    if firing.effect is Effect.REQUEUE:
        state.log(JobEventKind.EVICTED, job, firing.reason, at, has_exited=True)
    if firing.effect is not Effect.REMOVE:
        skip_to_next_tick(state, job)
    _carry_out(state, job, firing)


def _complete(state: State, job: QueuedJob, at: float) -> None:
    stop.set_status(state, job, JobStatus.COMPLETED, {"CompletionDate": int(at)})
    state.log(JobEventKind.TERMINATED, job, at=at)
    if _stays_in_queue(state, job):
        track_periodic_policy(state, job)
    else:
        stop.move_to_history(state, job)


def _stays_in_queue(state: State, job: QueuedJob) -> bool:
    try:
        return truth(eval_budget.job_value(state, job.ad, "LeaveJobInQueue")) is True
    except eval_budget.JobTooCostly:
        return False


def _carry_out(state: State, job: QueuedJob, firing: Firing) -> None:
    match firing.effect:
        case Effect.HOLD:
            stop.hold(state, job, firing.reason, firing.code, firing.subcode)
        case Effect.RELEASE:
            release(state, job, firing.reason)
        case Effect.REMOVE:
            stop.remove(state, job, firing.reason)
        case Effect.VACATE if job.run:
            stop.vacate(state, job.run, firing.reason)
        case Effect.REQUEUE:
            stop.set_status(state, job, JobStatus.IDLE)
            enqueue(state, job)


def _evaluate_policy(
    state: State, ad: ClassAd, ask: Callable[[ClassAd, Context, list[PolicyExpr]], Firing | None]
) -> Firing | None:
    """Evaluate policy within the budget. Raises JobTooCostly if the job is to blame."""
    overruns: list[PolicyExpr] = []
    firing = ask(ad, state.quick_context, overruns)
    if overruns:
        state.work_left = 0
        overruns = []
        firing = ask(ad, state.context, overruns)
    for rule in overruns:
        if not rule.is_system:
            raise eval_budget.JobTooCostly(rule.source)
        # Blame the job's own attribute, or a costly one would be a way to escape system policy.
        if culprit := eval_budget.costly_attribute(state, ad, names_in(rule.expr)):
            raise eval_budget.JobTooCostly(culprit)
        eval_budget.report(state, rule.source)
    return firing
