"""Finding where a cohort could run on an empty pool, so that matchmaking skips the hopeless."""

from functools import lru_cache
from itertools import islice

from scheduler_core.classad import BudgetExceeded, ClassAd
from scheduler_core.matching import rank
from scheduler_core.matching.dynamic_slot import Resources, requested
from scheduler_core.policy.concurrency_limits import limits_wanted
from scheduler_core.policy.ec2_access import EC2
from scheduler_core.scheduler.commands import LOCAL_BACKEND
from scheduler_core.scheduler.matchmaking.offers import Offer, Offers, resources_from
from scheduler_core.scheduler.schedd import eval_budget
from scheduler_core.scheduler.schedd.job_router import route_limit, route_name
from scheduler_core.scheduler.state.autoclusters import Cohort, Fit
from scheduler_core.scheduler.state.jobs import backend_of
from scheduler_core.scheduler.state.machine import Machine
from scheduler_core.scheduler.state.state import WORK_PER_TICK, State

#: Behind a backlog of this many, the newest cohorts get a look too.
_LONG_BACKLOG = 10 * WORK_PER_TICK
_NEWEST = 10


def review_some(state: State, offers: Offers) -> None:
    cohorts = state.cohorts
    state.work_left = WORK_PER_TICK
    if len(cohorts.fresh) > _LONG_BACKLOG:
        for _ in range(_NEWEST):
            review(state, offers, next(reversed(cohorts.fresh)))
    for cohort in list(islice(cohorts.fresh, WORK_PER_TICK)):
        if state.work_left > 0 and cohort.size:
            review(state, offers, cohort)
    while state.work_left > 0 and cohorts.stale:
        if (cohort := cohorts.stale.pop()).size:
            review(state, offers, cohort)


def review(state: State, offers: Offers, cohort: Cohort) -> None:
    job = cohort.head().ad
    state.work_left -= 1
    try:
        limits = eval_budget.job_value(state, job, "ConcurrencyLimits")
        cohort.limits = limits_wanted(limits) if isinstance(limits, str) else {}
        if backend_of(job) == LOCAL_BACKEND:
            machines = state.machines.values()
            cohort.request = _request(state, job, {name for m in machines for name in m.total})
            fits = tuple(fit for m in machines for fit in _fits(state, offers, job, m))
        else:
            cohort.route = route_name(job, state.config)
            cohort.limits = {**cohort.limits, **route_limit(cohort.route)}
            if backend_of(job) == EC2:
                cohort.limits = {**cohort.limits, EC2: max(1, cohort.limits.get(EC2, 0))}
            fits = (Fit("", _request(state, job, {"Cpus"})),)
    except eval_budget.JobTooCostly as costly:
        hold_all(state, cohort, costly.attribute)
        return
    if fits and fits != cohort.fits:
        cohort.failed_in = -1
        state.needs_negotiation = True
    if fits != cohort.fits:
        state.revision += 1
    plain = tuple((fit.machine, tuple(fit.resources.items()), fit.machine_rank) for fit in fits)
    state.cohorts.set_fits(cohort, _shared_fits(plain))


@lru_cache(maxsize=4096)
def _shared_fits(
    plain: tuple[tuple[str, tuple[tuple[str, int], ...], float], ...],
) -> tuple[Fit, ...]:
    """Requests are rounded up, so that many cohorts which differ get the same slots."""
    return tuple(Fit(machine, dict(resources), liking) for machine, resources, liking in plain)


def hold_all(state: State, cohort: Cohort, costly_attribute: str) -> None:
    for job in cohort.members():
        eval_budget.hold_for_cost(state, job, costly_attribute)


def _request(state: State, job: ClassAd, names: set[str]) -> Resources:
    try:
        return requested(job, None, names, eval_budget.quick_context(state))
    except BudgetExceeded:
        for name in sorted(names):
            eval_budget.job_value(state, job, f"Request{name}")
        return dict.fromkeys(names & {"Cpus"}, 1)


def _fits(state: State, offers: Offers, job: ClassAd, machine: Machine) -> list[Fit]:
    fits = _fits_among(state, job, offers.whole(machine))
    if not fits and machine.runs and machine.is_partitionable:
        # A job or a START can insist on a slot that is partly used.
        return _fits_among(state, job, offers.free(machine))
    return fits


def _fits_among(state: State, job: ClassAd, offers: list[Offer]) -> list[Fit]:
    """One for each distinct rank that the machine gives the job."""
    by_rank: dict[float, Fit] = {}
    for offer in offers:
        if resources := resources_from(state, job, offer):
            eval_budget.job_value(state, job, "Rank", offer.ad)
            eval_budget.slot_value(state, offer.ad, "Rank", job)
            liking = rank(offer.ad, job, state.context)
            by_rank.setdefault(liking, Fit(offer.machine.name, resources, liking))
            if offer.machine.config.rank.literal is not None:
                break
    return list(by_rank.values())
