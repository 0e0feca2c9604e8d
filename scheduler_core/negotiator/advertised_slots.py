"""The slots of one cycle, by their ads: exact, and too slow for thousands of cycles."""

from collections.abc import Callable, Mapping

from scheduler_core.classad import BudgetExceeded, ClassAd, evaluate
from scheduler_core.matching.partitionable import Resources
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.groups import ByGroup
from scheduler_core.negotiator.leftovers import Leftovers
from scheduler_core.negotiator.offers import as_weight, weight_expr
from scheduler_core.negotiator.pool_model import PoolModel
from scheduler_core.negotiator.requests import ResourceRequest
from scheduler_core.negotiator.slots import Candidates, CycleSlots, Start

#: The pick among slots that tie.
Pick = Callable[[list[int]], int]


class AdvertisedSlots(CycleSlots):
    def __init__(self, pool: PoolModel, pick: Pick = min) -> None:
        self.free, self.partitionable = pool.offers.free, pool.partitionable
        self.preemptable, self.least_weight = pool.preemptable, pool.least_weight
        self.leftovers: dict[int, Leftovers] = {}
        self.lightest_cut = pool.lightest_cut
        self._pool, self._offers, self._pick = pool, pool.offers, pick
        self._weight_expr = weight_expr(pool.settings)

    def as_negotiated(
        self, request: ResourceRequest, usage: Mapping[Customer, float], group_usage: ByGroup
    ) -> ClassAd:
        customer = request.submitter.customer
        return request.ad.updated(self._pool.facts_about("Submitter", customer, usage, group_usage))

    def free_for(self, request: ResourceRequest, job: ClassAd) -> int:
        return self._offers.free_for(request, job)

    def preemptable_by(self, request: ResourceRequest, job: ClassAd) -> tuple[int, int]:
        pool = self._pool
        own = pool.claims.get(request.submitter.customer, 0)
        return self._offers.preemptable(pool.claims_index, job, pool.preemptable, own)

    def customer_on(self, slot: int) -> Customer:
        return self._pool.customer_on(slot)

    def within(self, weight: float) -> int:
        return self._offers.within(weight)

    def weight(self, slot: int) -> float:
        return self._offers.weight(1 << slot)

    def amount(self, slot: int, resource: str) -> int:
        ad: ClassAd = self._offers.index.slots[slot]
        return ad.integer(resource)

    def best(self, request: ResourceRequest, job: ClassAd, candidates: Candidates) -> int:
        return self._pick(self._offers.best(self._pool.claims_index, job, candidates))

    def take(self, start: Start, most: int) -> list[float]:
        index, slot, is_matched = self._offers.index, start.slot, start.how != "leftovers"
        if self.partitionable >> slot & 1:
            before = self.leftovers.get(slot) or Leftovers.of(index.slots[slot], index.context)
            after = before.after(start.request.ad, most, is_matched=is_matched)
            self.leftovers[slot] = after
            if grants := after.grants[len(before.grants) :]:
                weight = self._weight_of(before, grants[0])
                self.lightest_cut = min(self.lightest_cut, weight)
                return [weight] * len(grants)
        return [self.weight(slot)] * is_matched

    def has_cores(self, slot: int) -> bool:
        return bool(self.leftovers[slot].room["Cpus"])

    def _weight_of(self, parent: Leftovers, grant: Resources) -> float:
        try:
            return as_weight(evaluate(self._weight_expr, parent.slot.updated(grant)))
        except BudgetExceeded:
            return 1
