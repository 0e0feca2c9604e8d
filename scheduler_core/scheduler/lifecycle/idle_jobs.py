"""An idle job's way to matchmaking: at once, after a back-off, or at its deferral time."""

from scheduler_core.model import JobStatus
from scheduler_core.policy.deferral import Cron, DeferredStart, deferred_start_of
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.scheduler.lifecycle.stop import WAIT, hold, withdraw
from scheduler_core.scheduler.state.jobs import QueuedJob
from scheduler_core.scheduler.state.state import State

#: A clock that goes back by more than this was wrong, and cron starts afresh from the new time.
_LONGEST_SETBACK = 3 * 3600
_DEFERRAL_KEYS = frozenset({"deferraltime", "deferralpreptime", "deferralwindow"})


def enqueue(state: State, job: QueuedJob) -> None:
    """Put a job where its ad says that it should wait. Harmless to one that should not."""
    withdraw(state, job)
    if job.status is not JobStatus.IDLE or job.run:
        return
    state.mark_changed(job)
    deferred_start = pending_start(job)
    if deferred_start is None:
        _offer(state, job)
    elif state.now.wall >= deferred_start.missed:
        _miss(state, job)
    else:
        state.deferred[job] = None
        if state.now.wall >= deferred_start.prepare:
            _prepare(state, job)
        else:
            state.wall_timers.set(WAIT, job, deferred_start.prepare, _prepare)


def back_off(state: State, job: QueuedJob, seconds: float, reason: str) -> None:
    job.backoff = reason, state.now.wall + seconds
    state.timers.set(WAIT, job, state.now.monotonic + seconds, enqueue)


def pending_start(job: QueuedJob) -> DeferredStart | None:
    return None if job.was_on_time else deferred_start_of(job.ad_for(_DEFERRAL_KEYS))


def skip_to_next_tick(state: State, job: QueuedJob) -> None:
    """Schedule a cron job's next run. Ticks that came during the last one count as missed."""
    if (cron := Cron.of(job.ad, state.zone)) and job.was_on_time:
        job.was_on_time = False
        _next_tick(state, job, cron, missed=0)


def clock_jumped(state: State) -> None:
    for job in list(state.deferred):
        if cron := Cron.of(job.ad, state.zone):
            furthest = cron.next_after(state.now.wall + _LONGEST_SETBACK)
            if job.ad.integer("DeferralTime") > furthest:
                state.save(job, {"DeferralTime": cron.next_after(state.now.wall)})
        enqueue(state, job)


def zone_changed(state: State) -> None:
    for job in list(state.deferred):
        if (cron := Cron.of(job.ad, state.zone)) and job.ad.integer("DeferralTime") > state.second:
            state.save(job, {"DeferralTime": cron.next_after(state.now.wall)})
            enqueue(state, job)


def _offer(state: State, job: QueuedJob) -> None:
    state.autoclusters.add(job)
    state.needs_negotiation = True


def _prepare(state: State, job: QueuedJob) -> None:
    _offer(state, job)
    state.mark_changed(job)
    if deferred_start := deferred_start_of(job.ad):
        state.miss_timers.set(WAIT, job, deferred_start.missed, _miss)


def _miss(state: State, job: QueuedJob) -> None:
    if cron := Cron.of(job.ad, state.zone):
        _next_tick(state, job, cron, missed=1)
        enqueue(state, job)
    else:
        due = state.clock_time(job.ad.integer("DeferralTime"))
        window = job.ad.integer("DeferralWindow")
        reason = f"The job missed its deferral time, {due}, by more than its window of {window} s"
        hold(state, job, reason, HoldCode.MISSED_DEFERRAL)


def _next_tick(state: State, job: QueuedJob, cron: Cron, missed: int) -> None:
    """Move DeferralTime to the first later tick that is still within its window."""
    due = job.ad.integer("DeferralTime")
    too_late = max(due, state.second - job.ad.integer("DeferralWindow") - 1)
    passed, last = cron.ticks_between(due, too_late)
    state.save(job, {"DeferralTime": cron.next_after(too_late)})
    if missed := missed + passed:
        count = job.ad.integer("NumMissedRuns") + missed
        job.set({"NumMissedRuns": count, "LastMissedRunTime": last})
