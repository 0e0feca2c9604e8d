"""Finding where an autocluster could run on an empty pool, so that a cycle skips the rest."""

import math
from itertools import islice

from scheduler_core.classad import BudgetExceeded, ClassAd
from scheduler_core.matching.match import rank
from scheduler_core.matching.partitionable import Resources, requested
from scheduler_core.policy.ec2_access import EC2
from scheduler_core.scheduler.commands import LOCAL_BACKEND
from scheduler_core.scheduler.lifecycle import eval_budget
from scheduler_core.scheduler.lifecycle.job_router import ROUTE_LIMIT, route_name
from scheduler_core.scheduler.startd.offers import Offer, Offers, resources_from
from scheduler_core.scheduler.state.jobs import Autocluster, Fit, backend_of
from scheduler_core.scheduler.state.machine import MachineState
from scheduler_core.scheduler.state.state import WORK_PER_TICK, State
from scheduler_core.support.caching import bounded_cache

#: With a backlog this long, the newest autoclusters are reviewed out of turn.
_LONG_BACKLOG = 10 * WORK_PER_TICK
_NEWEST = 10


def review_some(state: State, offers: Offers) -> None:
    autoclusters = state.autoclusters
    state.work_left = WORK_PER_TICK
    if len(autoclusters.fresh) > _LONG_BACKLOG:
        for _ in range(_NEWEST):
            review(state, offers, next(reversed(autoclusters.fresh)))
    for autocluster in list(islice(autoclusters.fresh, WORK_PER_TICK)):
        if state.work_left > 0 and autocluster.size:
            review(state, offers, autocluster)
    while state.work_left > 0 and autoclusters.stale:
        if (autocluster := autoclusters.stale.pop()).size:
            review(state, offers, autocluster)


def review(state: State, offers: Offers, autocluster: Autocluster) -> None:
    job = autocluster.head().ad
    state.work_left -= 1
    try:
        listed = eval_budget.job_value(state, job, "ConcurrencyLimits")
        autocluster.limits = limits = limits_wanted(listed) if isinstance(listed, str) else {}
        if backend_of(job) == LOCAL_BACKEND:
            machines = state.machines.values()
            autocluster.request = _request(state, job, {name for m in machines for name in m.total})
            fits = tuple(fit for m in machines for fit in _fits(state, offers, job, m))
        else:
            autocluster.route = route_name(job, state.config)
            if autocluster.route:
                limits[ROUTE_LIMIT + autocluster.route] = 1
            if backend_of(job) == EC2:
                limits[EC2] = max(1, limits.get(EC2, 0))
            fits = (Fit("", _request(state, job, {"Cpus"})),)
    except eval_budget.JobTooCostly as costly:
        hold_all(state, autocluster, costly.attribute)
        return
    if fits != autocluster.fits:
        state.revision += 1
        if fits:
            autocluster.failed_in, state.needs_negotiation = -1, True
    plain = tuple((fit.machine, tuple(fit.resources.items()), fit.machine_rank) for fit in fits)
    state.autoclusters.set_fits(autocluster, _shared_fits(plain))


def limits_wanted(text: str) -> dict[str, float]:
    """Parse a job's ConcurrencyLimits, such as "matlab, db:2". A bad amount counts as 1."""
    wanted: dict[str, float] = {}
    for item in text.lower().replace(",", " ").split():
        name, _, written = item.partition(":")
        try:
            amount = float(written)
        except ValueError:
            amount = 1
        wanted[name] = wanted.get(name, 0) + (amount if 0 < amount < math.inf else 1)
    return wanted


@bounded_cache(4096)
def _shared_fits(
    plain: tuple[tuple[str, tuple[tuple[str, int], ...], float], ...],
) -> tuple[Fit, ...]:
    """Share equal fits: requests are rounded up, so many autoclusters get the same slots."""
    return tuple(Fit(machine, dict(resources), score) for machine, resources, score in plain)


def hold_all(state: State, autocluster: Autocluster, costly_attribute: str) -> None:
    for job in autocluster.members():
        eval_budget.hold_for_cost(state, job, costly_attribute)


def _request(state: State, job: ClassAd, names: set[str]) -> Resources:
    try:
        return requested(job, None, names, state.quick_context)
    except BudgetExceeded:
        for name in sorted(names):
            eval_budget.job_value(state, job, f"Request{name}")
        return dict.fromkeys(names & {"Cpus"}, 1)


def _fits(state: State, offers: Offers, job: ClassAd, machine: MachineState) -> list[Fit]:
    fits = _fits_among(state, job, offers.if_empty(machine))
    if not fits and machine.runs and machine.is_partitionable:
        # A job or a START can insist on a slot that is partly used.
        return _fits_among(state, job, offers.free(machine))
    return fits


def _fits_among(state: State, job: ClassAd, offers: list[Offer]) -> list[Fit]:
    """A fit for each distinct rank that the machine gives the job."""
    by_rank: dict[float, Fit] = {}
    for offer in offers:
        if resources := resources_from(state, job, offer):
            eval_budget.job_value(state, job, "Rank", offer.ad)
            eval_budget.slot_value(state, offer.ad, "Rank", job)
            score = rank(offer.ad, job, state.context)
            by_rank.setdefault(score, Fit(offer.machine.name, resources, score))
            if offer.machine.config.rank.literal is not None:
                break
    return list(by_rank.values())
