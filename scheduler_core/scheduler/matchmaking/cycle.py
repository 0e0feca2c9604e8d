"""Matchmaking: idle jobs take free slots, in the admin's order."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial

from scheduler_core.matching.match import rank
from scheduler_core.matching.partitionable import covers
from scheduler_core.policy.fair_share import charge_for
from scheduler_core.scheduler.lifecycle.eval_budget import JobTooCostly
from scheduler_core.scheduler.lifecycle.start import start
from scheduler_core.scheduler.matchmaking.availability import Availability, Limit, prefilter
from scheduler_core.scheduler.matchmaking.feasibility import hold_all, review, review_some
from scheduler_core.scheduler.matchmaking.preemption import preempt_for
from scheduler_core.scheduler.matchmaking.priority_order import PriorityOrder, update_bands
from scheduler_core.scheduler.startd.offers import Offer, Offers, gpus_for, resources_from
from scheduler_core.scheduler.state.autoclusters import PriorityBand
from scheduler_core.scheduler.state.jobs import Autocluster, Fit, Grant, QueuedJob
from scheduler_core.scheduler.state.state import WORK_PER_TICK, Reservation, State

#: Seconds between periodic cycles for each autocluster, so that a varied queue leaves the scheduler
#: mostly idle.
_REST_PER_AUTOCLUSTER = 0.003
#: Negotiate only once in this many intervals when no match depends on the time or the load.
_STEADY_INTERVALS = 60
#: After this many autoclusters of a band fail to start in a cycle, the rest are filtered in bulk.
_TRIED_SINGLY = 50
#: A way to start a job now. A job that takes no slot has no offer.
_Choice = tuple[Fit, Offer | None]


def negotiate(state: State) -> None:
    update_bands(state)
    if is_settled(state) and not state.autoclusters.stale:
        return
    offers = Offers(state)
    review_some(state, offers)
    update_bands(state)
    if state.needs_negotiation:
        state.needs_negotiation = False
        state.work_left = WORK_PER_TICK
        if state.autoclusters.bands or state.reservation:
            _Cycle(state, offers).run()


def is_settled(state: State) -> bool:
    """Whether every idle job has had its chance."""
    return not (state.needs_negotiation or state.autoclusters.fresh)


def schedule_cycle(state: State) -> None:
    """Schedule a periodic cycle: time and load change what matches, and no event tells of that."""
    autoclusters = state.autoclusters
    if len(autoclusters) and not autoclusters.stale:
        _set_cycle_timer(state, "negotiate", _STEADY_INTERVALS)
        if autoclusters.unsteady or state.config.preemption:
            _set_cycle_timer(state, "negotiate soon", 1)


def _set_cycle_timer(state: State, purpose: str, intervals: int) -> None:
    if not state.timers.has(purpose, None):
        rest = len(state.autoclusters) * _REST_PER_AUTOCLUSTER
        wait = max(intervals * state.config.negotiation_interval, rest)
        state.timers.set(purpose, None, state.now.monotonic + wait, _periodic_cycle)


def _periodic_cycle(state: State, _: None) -> None:
    revision = state.revision
    state.slots_changed()
    # Clients have nothing new to fetch yet.
    state.revision = revision


class _Cycle:
    def __init__(self, state: State, offers: Offers) -> None:
        self._state = state
        self._offers = offers
        self._available = Availability(state)
        #: For each limit, the first autocluster in this cycle that found too little of it.
        self._wanted: dict[Limit, tuple[Autocluster, Fit]] = {}
        #: The same by user, for autoclusters that wait for their owner's own runs. Only that user's
        #: jobs give way, or anyone could idle the pool with a long job and a large one.
        self._wanted_by_owner: dict[tuple[str, Limit], Autocluster] = {}
        self._borrowers: set[Autocluster] = set()
        self._has_started = self._has_passed_over = False

    def run(self) -> None:
        state = self._state
        held_back, state.held_back = state.held_back, {}
        self._serve_reservation()
        if self._offers.has_room() or state.config.preemption:
            self._serve(PriorityOrder(state), may_borrow=False)
        elif state.autoclusters.slotless:
            self._serve(PriorityOrder(state, state.autoclusters.slotless), may_borrow=False)
        if self._borrowers:
            self._serve(PriorityOrder(state, self._borrowers), may_borrow=True)
        if self._has_started and self._has_passed_over:
            state.needs_negotiation = True
        if held_back != state.held_back:
            state.revision += 1

    def _serve(self, order: PriorityOrder, *, may_borrow: bool) -> None:
        state, blocked, put_off = self._state, Counter[PriorityBand](), Counter[PriorityBand]()
        for autocluster, band in order:
            needs_room = not (state.autoclusters.slotless or state.config.preemption)
            if needs_room and not self._offers.has_room():
                return
            if state.work_left <= 0:
                state.needs_negotiation = True
                return
            size, work_left = autocluster.size, state.work_left
            if is_open := not state.closed_to(autocluster.account, autocluster.route):
                job = autocluster.head()
                self._take_turn(autocluster, job, -band.machine_rank, may_borrow=may_borrow)
            if autocluster.size != size or state.work_left <= 0:
                continue
            if is_open and autocluster.failed_in != state.epoch:
                # Refund this turn's work: the next Tick repeats it, and might never get past it.
                state.work_left = work_left
                put_off[band] += 1
                if put_off[band] == _TRIED_SINGLY:
                    self._put_off_like(autocluster, order.end(band))
            else:
                blocked[band] += 1
                if blocked[band] == _TRIED_SINGLY:
                    order.narrow(band, partial(prefilter, state, self._offers, self._available))

    def _put_off_like(self, example: Autocluster, rest: list[Autocluster]) -> None:
        """Put off `rest` as `example` was: it gave way, or waits to borrow or for a later band."""
        self._has_passed_over = True
        for waiting in (self._borrowers, *self._state.held_back.values()):
            if example in waiting:
                waiting.update(rest)

    def _serve_reservation(self) -> None:
        state = self._state
        if state.reservation is None or (autocluster := state.reservation.job.autocluster) is None:
            return
        job, kept = state.reservation
        review(state, self._offers, autocluster)
        fit = next((f for f in self._open_fits(autocluster) if f.machine == kept.machine), None)
        is_open = not state.closed_to(autocluster.account, autocluster.route)
        is_possible = fit and is_open and self._can_ever(autocluster, fit)
        state.reservation = Reservation(job, fit) if fit and is_possible else None
        self._available = Availability(state)
        if fit and state.reservation:
            self._take_turn(autocluster, job, -math.inf, may_borrow=True)
            available = self._available
            if state.reservation and not available.shortages(available.demand(autocluster, fit)):
                # The job has all that was kept for it, so something else is in its way.
                state.reservation, autocluster.overtaken_since = None, None
                self._available = Availability(state)
        if state.reservation is None:
            state.epoch += 1

    def _take_turn(
        self, autocluster: Autocluster, job: QueuedJob, least_rank: float, *, may_borrow: bool
    ) -> None:
        try:
            choices = list(self._choices(autocluster, job))
        except JobTooCostly as costly:
            hold_all(self._state, autocluster, costly.attribute)
            return
        if not may_borrow:
            needs_surplus = self._available.needs_surplus
            within_quota = [c for c in choices if not needs_surplus(autocluster, c[0])]
            if len(within_quota) < len(choices):
                self._borrowers.add(autocluster)
            choices = within_quota
        if any(fit.machine_rank >= least_rank for fit, _ in choices):
            for fit, offer in self._best_first(job, choices):
                if not self._must_give_way(autocluster, fit):
                    self._start(autocluster, job, fit, offer)
                    return
        elif not choices:
            self._note_blocked(autocluster, may_borrow=may_borrow)

    def _choices(self, autocluster: Autocluster, job: QueuedJob) -> Iterator[_Choice]:
        """Where the job could start now. Raises JobTooCostly."""
        state, available = self._state, self._available
        if autocluster.failed_in == state.epoch:
            return
        found = False
        for fit, offer in self._matching(autocluster, job):
            demand = available.demand(autocluster, fit)
            if not available.barriers(demand) and not available.is_kept_from(autocluster, demand):
                found = True
                yield fit, offer
        if not found:
            autocluster.failed_in = state.epoch
            state.work_left -= 1

    def _matching(self, autocluster: Autocluster, job: QueuedJob) -> Iterator[_Choice]:
        state = self._state
        if not autocluster.fits[0].machine:
            state.work_left -= 1
            yield autocluster.fits[0], None
            return
        for name in dict.fromkeys(fit.machine for fit in self._open_fits(autocluster)):
            for offer in self._offers.free(state.machines[name]):
                if covers(offer.room.resources, autocluster.request):
                    state.work_left -= 1
                    if resources := resources_from(state, job.ad, offer):
                        rank_value = rank(offer.ad, job.ad, state.context)
                        yield Fit(name, resources, rank_value), offer

    def _best_first(self, job: QueuedJob, choices: list[_Choice]) -> list[_Choice]:
        """Order by rank. Ties go to the fullest machine, to leave others whole for large jobs."""

        def order(choice: _Choice) -> tuple[bool, float, float, int]:
            fit, offer = choice
            assert offer is not None, "a job that takes no slot has only one choice"
            rank_value = rank(job.ad, offer.ad, self._state.context)
            cpus = offer.room.resources["Cpus"]
            return fit.machine == job.avoids, -rank_value, -fit.machine_rank, cpus

        return sorted(choices, key=order) if len(choices) > 1 else choices

    def _start(
        self, autocluster: Autocluster, job: QueuedJob, fit: Fit, offer: Offer | None
    ) -> None:
        resources, limits = fit.resources, autocluster.limits
        if offer is None:
            grant = Grant(resources, resources["Cpus"], limits)
        else:
            machine, charge = offer.machine, charge_for(resources, offer.machine.total)
            slot = machine.new_dynamic_name() if machine.is_partitionable else offer.room.slot
            # A static slot gives all of its GPUs, and those that suit the job come first.
            in_order = dict.fromkeys((*gpus_for(self._state, job.ad, offer), *offer.room.gpus))
            gpus = tuple(in_order)[: resources["GPUs"]]
            grant = Grant(resources, charge, limits, machine.name, slot, gpus)
            self._offers.forget(machine)
        autocluster.overtaken_since, self._has_started = None, True
        start(self._state, job, grant)
        self._available = Availability(self._state)

    def _open_fits(self, autocluster: Autocluster) -> list[Fit]:
        return [f for f in autocluster.fits if not f.machine or f.machine in self._offers.open]

    def _can_ever(self, autocluster: Autocluster, fit: Fit) -> bool:
        demand = self._available.demand(autocluster, fit)
        return all(amount <= self._available.capacity(limit) for limit, amount in demand.items())

    def _note_blocked(self, autocluster: Autocluster, *, may_borrow: bool) -> None:
        state, available = self._state, self._available
        user = autocluster.account.user
        in_own_way: list[Limit] = []
        for fit in self._open_fits(autocluster):
            is_surplus = available.needs_surplus(autocluster, fit)
            if is_surplus and not may_borrow:
                self._borrowers.add(autocluster)
            elif self._can_ever(autocluster, fit):
                demand = available.demand(autocluster, fit)
                barriers = available.barriers(demand)
                lacking = barriers or available.shortages(demand)
                if not available.waits_for_its_owner(autocluster, demand):
                    for limit in lacking:
                        self._wanted.setdefault(limit, (autocluster, fit))
                elif not in_own_way:
                    # Clearing one machine of the owner's jobs is enough.
                    in_own_way = lacking
                    for limit in lacking:
                        self._wanted_by_owner.setdefault((user, limit), autocluster)
                may_preempt = state.config.preemption and not (autocluster.is_nice or is_surplus)
                is_free_to = may_preempt and fit.machine and not (barriers or state.reservation)
                if is_free_to and preempt_for(state, self._offers, autocluster, fit):
                    self._available = Availability(state)
                    return

    def _must_give_way(self, autocluster: Autocluster, fit: Fit) -> bool:
        """Whether this start must wait. Reserves room for a job that was overtaken for too long."""
        state = self._state
        demand = self._available.demand(autocluster, fit)
        for limit in demand:
            own = self._wanted_by_owner.get((autocluster.account.user, limit), autocluster)
            if self._overtakes_too_long(autocluster, own):
                state.held_back.setdefault(own.head(), set()).add(autocluster)
                return True
            earlier, its_fit = self._wanted.get(limit, (autocluster, fit))
            if self._overtakes_too_long(autocluster, earlier) and not state.reservation:
                state.reservation = Reservation(earlier.head(), its_fit)
                state.revision += 1
                self._available = Availability(state)
        return self._available.is_kept_from(autocluster, demand)

    def _overtakes_too_long(self, autocluster: Autocluster, earlier: Autocluster) -> bool:
        if earlier is autocluster or not earlier.size:
            return False
        now = self._state.now.monotonic
        if earlier.overtaken_since is None:
            earlier.overtaken_since = now
        return now - earlier.overtaken_since >= self._state.config.reserve_after
