"""The scheduler's own reasons for making a job wait. The diagnosis says why one fits no slot."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from scheduler_core.model import JobStatus
from scheduler_core.model.units import pluralize
from scheduler_core.scheduler.lifecycle.idle_jobs import pending_start
from scheduler_core.scheduler.lifecycle.job_router import route_counted_by, why_route_is_full
from scheduler_core.scheduler.matchmaking.availability import LIMIT, QUOTA, Availability, Limit
from scheduler_core.scheduler.startd.opening_hours import hours_of
from scheduler_core.scheduler.state.jobs import (
    Autocluster,
    Fit,
    LiveRun,
    Phase,
    QueuedJob,
    WaitReason,
)
from scheduler_core.scheduler.state.state import State, Subject


def wait_of(state: State, job: QueuedJob) -> WaitReason | None:
    """Why the job waits, if the scheduler knows. Call `refresh_waits` first."""
    if job.status is not JobStatus.IDLE:
        return None
    if job.run and job.run.phase is not Phase.PREPARING:
        return _for_run(job.run)
    if job.backoff:
        reason, until = job.backoff
        return WaitReason(
            "backoff", f"It will be tried again shortly: {reason.rstrip('.')}.", until
        )
    if job.autocluster and (job.autocluster.wait or not job.autocluster.fits):
        return job.autocluster.wait
    deferred_start = pending_start(job)
    if deferred_start and state.now.wall < deferred_start.due:
        slot = job.run and job.run.grant.slot
        where = f", and holds {slot} until then" if slot else ""
        reason = f"It is due at {state.clock_time(deferred_start.due)}{where}."
        return WaitReason("deferral", reason, deferred_start.due)
    return None


def _for_run(run: LiveRun) -> WaitReason:
    """Why a job is idle though it has a run: that is being stopped, or is a remote one."""
    if run.is_stopping and run.problem:
        return WaitReason(
            "unconfirmed", f"Its last run may still be alive: {run.problem.rstrip('.')}."
        )
    if run.is_stopping:
        return WaitReason("stopping", "Its last run is being stopped, and must be gone first.")
    if run.problem:
        return WaitReason("unreachable", f"It is held up: {run.problem.rstrip('.')}.")
    reason = run.waits_for or f"It is being handed to {run.job.ad.string('GridResource')}"
    return WaitReason("remote", f"{reason.rstrip('.')}.")


def refresh_waits(state: State) -> None:
    available = Availability(state)
    alike = {autoclusters[0]: autoclusters for autoclusters in _waiting_alike(state)}
    waits = {autocluster: _obstacle(state, available, autocluster) for autocluster in alike}
    # Among autoclusters that wait only for room, find the user whom each machine serves first.
    contenders = [c for c, wait in waits.items() if wait is None and c.fits and c.fits[0].machine]
    scores = {user: state.score(user) for user in {c.account.user for c in contenders}}
    first: dict[str, tuple[bool, float, str]] = {}
    for autocluster in contenders:
        place = (autocluster.is_nice, scores[autocluster.account.user], autocluster.account.user)
        for fit in autocluster.fits:
            first[fit.machine] = min(first.get(fit.machine, place), place)
    for autocluster in contenders if len(scores) > 1 else ():
        own = (autocluster.is_nice, scores[autocluster.account.user])
        *ahead, user = max(first[fit.machine] for fit in autocluster.fits)
        if tuple(ahead) < own and user != autocluster.account.user:
            waits[autocluster] = _behind(autocluster, user)
    for first_of_kind, wait in waits.items():
        for autocluster in alike[first_of_kind]:
            if wait != autocluster.wait:
                state.revision += 1
                autocluster.wait, autocluster.wait_revision = wait, state.revision


def _waiting_alike(state: State) -> Iterable[list[Autocluster]]:
    """The autoclusters, in groups that agree on all that a reason depends on."""
    ahead = {c: job for job, giving_way in reversed(state.held_back.items()) for c in giving_way}
    kept_for = state.reservation.job.autocluster if state.reservation else None
    groups: defaultdict[Hashable, list[Autocluster]] = defaultdict(list)
    for each in state.autoclusters:
        needs = (each.account, each.is_nice, id(each.fits), each.route, *each.limits.items())
        groups[needs, ahead.get(each), each is kept_for].append(each)
    return groups.values()


def _behind(autocluster: Autocluster, user: str) -> WaitReason:
    if autocluster.is_nice:
        return WaitReason("priority", f"It is a nice_user job, so {user}'s jobs go first.")
    reason = f"{user}'s jobs go first: for their priority, they have used less than its owner's."
    return WaitReason("priority", reason)


def _obstacle(state: State, available: Availability, autocluster: Autocluster) -> WaitReason | None:
    for job, giving_way in state.held_back.items():
        if autocluster in giving_way:
            return _kept_for(job)
    may_wait = state.closed or state.reservation or autocluster.limits or autocluster.account.group
    if not may_wait or not autocluster.fits:
        return None
    if closed := state.closed_to(autocluster.account, autocluster.route):
        return _closed(state, max(closed, key=lambda who: state.closed[who] or 0))
    serving = [fit for fit in autocluster.fits if _may_serve(state, fit)]
    fits = [fit for fit in serving if ("machine", fit.machine) not in state.closed]
    if serving and not fits:
        machines = [("machine", fit.machine) for fit in serving]
        return _closed(state, min(machines, key=lambda who: state.closed[who] or 0))
    demands = [available.demand(autocluster, fit) for fit in fits]
    if demands and all(map(available.barriers, demands)):
        limit = available.barriers(demands[0])[0]
        if limit.kind == LIMIT and (route := route_counted_by(limit.name)):
            return WaitReason("route", why_route_is_full(route, state.config))
        return _used_up(available, limit, demands[0][limit])
    with_room = [demand for demand in demands if not available.shortages(demand)]
    is_kept = (available.is_kept_from(autocluster, demand) for demand in with_room)
    if state.reservation and with_room and all(is_kept):
        return _kept_for(state.reservation.job)
    if not with_room and fits and all(available.needs_surplus(autocluster, fit) for fit in fits):
        group = state.config.groups[autocluster.account.group]
        quota = pluralize(group.quota or 0, "core")
        return WaitReason(
            QUOTA, f"Group {group.name} is at its quota of {quota}, and none are spare."
        )
    return None


def _kept_for(job: QueuedJob) -> WaitReason:
    return WaitReason(
        "reserved", f"The room that is free is kept for job {job.id}, which is ahead."
    )


def _may_serve(state: State, fit: Fit) -> bool:
    machine = state.machines.get(fit.machine)
    return not fit.machine or (machine is not None and not machine.is_draining)


def _closed(state: State, who: Subject) -> WaitReason:
    hours, opens = hours_of(state.config)[who], state.closed[who]
    reason = f"{who[0].capitalize()} {who[1]} starts jobs only in its opening hours, {hours.text}"
    reason += f"; next at {state.clock_time(opens)}." if opens else ""
    return WaitReason("hours", reason, opens)


def _used_up(available: Availability, limit: Limit, wanted: float) -> WaitReason:
    capacity = available.capacity(limit)
    used = round(capacity - available.left(limit), 6)
    if limit.kind == QUOTA:
        what = f"Group {limit.name} has a quota of {pluralize(capacity, 'core')}"
    else:
        what = f"The concurrency limit {limit.name} is {capacity:g}"
    if wanted > capacity:
        return WaitReason(limit.kind, f"{what}, and the job alone needs {wanted:g}.")
    return WaitReason(limit.kind, f"{what}; {abs(used):g} in use, and the job needs {wanted:g}.")
