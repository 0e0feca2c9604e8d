"""One negotiation cycle: whose turn it is, how much they may have, and which slot they get."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf

from scheduler_core.classad import ClassAd
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.advertised_slots import AdvertisedSlots, Pick
from scheduler_core.negotiator.groups import Group
from scheduler_core.negotiator.pool_model import PoolModel, Shares
from scheduler_core.negotiator.requests import JobLimit, ResourceRequest, SubmitterQueue
from scheduler_core.negotiator.schedds import Schedds
from scheduler_core.negotiator.slots import Candidates, Start
from scheduler_core.support.cancel import checkpoint


@dataclass(frozen=True)
class Chance:
    """What HTCondor leaves to hashing and to timing."""

    #: The order of submitters that tie.
    order: Callable[[SubmitterQueue], float]
    #: Whether schedds use their leftovers before the next spin, and not only after the cycle.
    are_schedds_quick: bool


def negotiate(pool: PoolModel, chance: Chance, pick: Pick) -> tuple[list[Start], PoolModel]:
    """The jobs that one cycle starts, and the pool once they run."""
    slots = AdvertisedSlots(pool, pick)
    schedds = Schedds(slots, pool.usage, pool.limits_in_use, pool.started)
    cycle = NegotiationCycle(pool, schedds, chance)
    cycle.run()
    return schedds.starts, replace(
        pool,
        offers=pool.offers.after(~cycle.open, slots.leftovers),
        preemptable=pool.preemptable & cycle.open,
        usage={customer: weight for customer, weight in schedds.usage.items() if weight > 0},
        limits_in_use=dict(schedds.limits_in_use),
        started=schedds.started,
        lightest_cut=slots.lightest_cut,
    )


@dataclass
class _Turn:
    """A submitter's allowance in one spin, and how much of it is used."""

    limit: float
    #: The limit for free slots, which the group's quota may lower.
    free_limit: float
    ceiling: float
    may_exceed: bool
    #: As they were when the spin began.
    limits_in_use: Mapping[JobLimit, float]
    used: float = 0
    free_used: float = 0
    #: For each request that was matched, its idle jobs that the negotiator takes to be served.
    skipped: dict[ResourceRequest, int] = field(default_factory=dict)


class NegotiationCycle:
    """It starts jobs through `schedds`."""

    def __init__(self, pool: Shares, schedds: Schedds, chance: Chance) -> None:
        self._pool, self._schedds, self._chance, self._slots = pool, schedds, chance, schedds.slots
        #: The slots that can still be had.
        self.open = self._slots.free | self._slots.preemptable
        #: How often a submitter or a request has been considered, as a measure of the effort.
        self.steps = 0
        requests = (request for each in pool.submitters for request in each.requests)
        self._queued = cache(lambda: sum(map(schedds.idle, requests)) + len(schedds.starts))
        flag = pool.settings.flag
        self._considers_preemption = flag("NEGOTIATOR_CONSIDER_PREEMPTION")
        self._ignores_priorities = flag("NEGOTIATOR_IGNORE_USER_PRIORITIES")
        self._is_depth_first = flag("NEGOTIATOR_DEPTH_FIRST")
        self._gets_leftovers = flag("NEGOTIATOR_USE_SLOT_WEIGHTS")
        #: Until the next cycle, a match is charged the whole of a partitionable slot.
        self.charged = defaultdict(float, pool.usage)
        self._charged_by_group = defaultdict(float, pool.group_usage)

    def run(self) -> None:
        pool, root = self._pool, self._pool.groups.root
        waiting = [each for each in pool.submitters if self._schedds.has_idle_jobs(each)]
        # Those who only run jobs still have their share in the first spin.
        running = pool.usage.keys() - {each.customer for each in waiting}
        others = [SubmitterQueue(each, "") for each in pool.usage if each in running]
        if not root.children:
            self._negotiate_with(waiting + others, None, inf)
        else:
            members = defaultdict[Group, list[SubmitterQueue]](list)
            for each in waiting + others:
                group = each.customer.group
                for home in {group, root} if group.autoregroups else {group}:
                    members[home].append(each)
            for group, pie in pool.groups.turns(self._demand(waiting), self._charged_by_group):
                is_bound = not (group is root and root.autoregroups)
                self._negotiate_with(members[group], group if is_bound else None, pie)
        self._schedds.fill_leftovers()

    def _demand(self, waiting: list[SubmitterQueue]) -> dict[Group, float]:
        demand = defaultdict(float, self._pool.group_usage)
        is_weighted = self._pool.settings.flag("NEGOTIATOR_USE_WEIGHTED_DEMAND")
        for request in (request for each in waiting for request in each.requests):
            weight = request.weight if is_weighted else 1
            demand[request.submitter.customer.group] += weight * self._schedds.idle(request)
        return demand

    def _negotiate_with(
        self, submitters: list[SubmitterQueue], group: Group | None, pie: float
    ) -> None:
        """Submitters that are done leave the list, and so miss the group's later turns."""
        below = [each for each in submitters if self.charged[each.customer] < each.customer.floor]
        self._spin(below, group, pie, is_first=True, is_for_floors=True)
        is_first = True
        while self._spin(submitters, group, pie, is_first=is_first, is_for_floors=False):
            is_first = False

    def _spin(
        self,
        submitters: list[SubmitterQueue],
        group: Group | None,
        pie: float,
        *,
        is_first: bool,
        is_for_floors: bool,
    ) -> bool:
        """Give each submitter a turn. Tells whether that changed anything."""
        if not self._considers_preemption:
            submitters[:] = filter(self._schedds.has_idle_jobs, submitters)
        if not (submitters and self.open):
            return False

        def room() -> float:
            return max(0, pie - self._charged_by_group[group]) if group else inf

        priorities, room_at_first = self._pool.priorities, room()
        customers = dict.fromkeys(each.customer for each in submitters)
        total = sum(1 / priorities[each] for each in customers)
        size = min(pie, self._pool.pool_size)
        # Rounded, or a share of one third of 12 would not hold 4.
        shares = {each: round(size / priorities[each] / total, 9) for each in customers}

        def slice_of(customer: Customer) -> float:
            fair = shares[customer] - self.charged[customer]
            allowed = inf if self._ignores_priorities else max(0, fair)
            return allowed if self._considers_preemption else min(allowed, room_at_first)

        def order(submitter: SubmitterQueue) -> tuple[float, float, float]:
            used, more = self.charged[submitter.customer], slice_of(submitter.customer)
            fed = used / (used + more) if used + more else inf
            return priorities[submitter.customer], fed, self._chance.order(submitter)

        if is_first:
            submitters.sort(key=order)
        left = sum(slice_of(each.customer) for each in submitters)
        may_exceed, least = is_first and self._considers_preemption, self._slots.least_weight
        # The schedds make their lists of requests before any has its turn.
        in_use, has_changed = dict(self._schedds.limits_in_use), False
        self.steps += len(submitters)
        for submitter in list(submitters):
            if not (self.open and (may_exceed or room())):
                break
            customer, its_slice = submitter.customer, slice_of(submitter.customer)
            limit = min(its_slice, customer.floor if is_for_floors else inf, left)
            ceiling = customer.ceiling - self.charged[customer] // 1
            has_jobs = self._schedds.has_idle_jobs(submitter)
            if has_jobs and not is_first and limit < least:
                continue
            turn = _Turn(limit, min(its_slice, room_at_first), ceiling, may_exceed, in_use)
            stays = has_jobs and ceiling > 0 and ceiling >= least and self._serve(submitter, turn)
            if not stays:
                submitters.remove(submitter)
            left -= turn.used
            has_changed |= turn.used > 0 or not stays
        if self._chance.are_schedds_quick:
            self._schedds.fill_leftovers()
        return has_changed

    def _serve(self, submitter: SubmitterQueue, turn: _Turn) -> bool:
        """Match the submitter's jobs. Tells whether its limit, and not its jobs, ended the turn."""
        schedds, slots, was_limited, last = self._schedds, self._slots, False, None
        if turn.limit <= 0 and not slots.preemptable:
            return True
        requests = [e for e in slots.worth_trying(submitter.requests, self.open) if e.is_offered]
        is_offered = schedds.offer(submitter, turn.limits_in_use) if requests else None
        for request, _ in schedds.in_order(requests):
            self.steps += 1
            is_over = turn.used >= turn.limit
            may_preempt = self.open & slots.preemptable
            if (is_over and not (turn.may_exceed and may_preempt)) or turn.used >= turn.ceiling:
                return True
            if not self.open or (is_offered and not is_offered(schedds.next_place(request))):
                break
            is_served = schedds.idle(request) <= turn.skipped.get(request, 0)
            if is_served or not schedds.allowance(request):
                continue
            job = slots.as_negotiated(request, self.charged, self._charged_by_group)
            free = 0 if is_over else slots.free_for(request, job) & self.open
            by_rank = by_priority = 0
            if may_preempt:
                by_rank, by_priority = (
                    each & self.open for each in slots.preemptable_by(request, job)
                )
                by_priority *= not is_over
            last, is_again = request, request is last
            if not (free or by_rank or by_priority):
                continue
            for_free = self._affordable(turn.free_used, turn.free_limit)
            for_any = self._affordable(turn.used, turn.limit)
            # The negotiator tests the limit for rank too, but only as it reuses its last list.
            for_rank = for_any | for_free if is_again else -1
            allowed = Candidates(free & for_free, by_rank & for_rank, by_priority & for_any)
            if any(allowed):
                self._match(request, job, allowed, turn)
            else:
                was_limited = True
        return was_limited or turn.used >= min(turn.limit, turn.ceiling)

    def _affordable(self, used: float, limit: float) -> int:
        """A turn's first match may be of any weight."""
        return -1 if used <= 0 < limit else self._slots.within(limit - used)

    def _match(
        self, request: ResourceRequest, job: ClassAd, allowed: Candidates, turn: _Turn
    ) -> None:
        checkpoint()
        number = self._slots.best(request, job, allowed)
        slot, customer, schedds = 1 << number, request.submitter.customer, self._schedds
        weight = self._slots.weight(number)
        self.open ^= slot
        self.charged[customer] += weight
        self._charged_by_group[customer.group] += weight
        turn.used += weight
        if slot & allowed.free:
            turn.free_used += weight
            first = schedds.first_for(request, number) if request in turn.skipped else request
            start = Start(first, number, "match")
        else:
            start = Start(request, number, "rank" if slot & allowed.by_rank else "priority")
        schedds.claim(start, gets_leftovers=self._gets_leftovers)
        turn.skipped[request] = turn.skipped.get(request, 0) + (start.request is not request)
        if self._is_depth_first and not slot & self._slots.partitionable:
            turn.skipped[request] += self._jobs_in_slot(job, number) - 1
        # Leftovers and later matches race for the last places under a schedd's cap.
        is_race = self._chance.are_schedds_quick and schedds.is_near_a_cap(request, self._queued)
        if self._is_depth_first or is_race:
            schedds.fill_leftovers()

    def _jobs_in_slot(self, job: ClassAd, slot: int) -> int:
        """As NEGOTIATOR_DEPTH_FIRST reckons it, even for a static slot, which runs only one."""
        fits = (
            self._slots.amount(slot, name) // max(1, job.integer(f"Request{name}"))
            for name in ("Cpus", "Memory")
        )
        return max(1, min(fits))
