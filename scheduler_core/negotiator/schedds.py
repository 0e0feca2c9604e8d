"""The schedds' side of a cycle: which jobs they offer, and which they start on each match."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from math import inf

from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.requests import JobLimit, Place, ResourceRequest, SubmitterQueue
from scheduler_core.negotiator.slots import CycleSlots, Start
from scheduler_core.support.cancel import checkpoint

# A schedd counts what it has offered anew for each list of this many requests.
_REQUESTS_IN_A_LIST = 200


class Schedds:
    """It changes as jobs start."""

    def __init__(
        self,
        slots: CycleSlots,
        usage: Mapping[Customer, float],
        limits_in_use: Mapping[JobLimit, float],
        started: Mapping[ResourceRequest, int],
    ) -> None:
        self.starts: list[Start] = []
        self.started = defaultdict(int, started)
        self.limits_in_use = defaultdict(float, limits_in_use)
        self.usage = defaultdict(float, usage)
        self.slots = slots
        self._unfilled: list[Start] = []

    def idle(self, request: ResourceRequest) -> int:
        return len(request.places) - self.started[request]

    def has_idle_jobs(self, submitter: SubmitterQueue) -> bool:
        return any(map(self.idle, submitter.requests))

    def _spare(self, limit: JobLimit) -> float:
        return limit.maximum - self.limits_in_use[limit]

    def allowance(self, request: ResourceRequest) -> float:
        """How many more of its jobs the limits allow."""
        most = inf
        for limit, amount in request.limits.items():
            most = min(most, max(0, self._spare(limit) // amount))
        return most

    def is_near_a_cap(self, request: ResourceRequest, queued: Callable[[], int]) -> bool:
        """`queued` gives the number of jobs that were idle when the cycle began."""
        caps = (limit for limit in request.limits if limit.schedd is not None)
        return any(self._spare(cap) < queued() - len(self.starts) for cap in caps)

    def offer(
        self, submitter: SubmitterQueue, in_use: Mapping[JobLimit, float]
    ) -> Callable[[Place], bool] | None:
        """A test of whether the negotiator hears of the job at a place; None if it hears of all.

        A schedd offers no more jobs than it could still run, even if those match nothing.
        """
        cap = submitter.requests[0].cap_of_schedd if submitter.requests else None
        spare = cap.maximum - in_use.get(cap, 0) if cap else 0
        if spare <= 0:
            return None
        gone = {e: self.started[e] for e in submitter.requests if e.is_offered and self.idle(e)}
        if len(gone) >= _REQUESTS_IN_A_LIST or spare >= sum(map(self.idle, gone)):
            return None
        return lambda at: sum(max(0, e.count_before(at) - n) for e, n in gone.items()) < spare // 1

    def next_place(self, request: ResourceRequest) -> Place:
        return request.places[self.started[request]]

    def in_order(
        self, requests: Iterable[ResourceRequest]
    ) -> Iterator[tuple[ResourceRequest, int]]:
        """Each request as its next job comes up, with how many of its jobs come up together.

        A request does not come up again once the caller starts no job for it.
        """
        checkpoint()
        started = self.started
        queue = [
            (each.places[started[each]], at, each)
            for at, each in enumerate(requests)
            if started[each] < len(each.places)
        ]
        heapify(queue)
        while queue:
            _, at, request = heappop(queue)
            before, count = len(self.starts), len(request.places)
            end = request.count_before(queue[0][0]) if queue else count
            if started[request] < count:
                yield request, max(1, end - started[request])
            if before < len(self.starts) and started[request] < count:
                heappush(queue, (request.places[started[request]], at, request))

    def _fitting(self, requests: list[ResourceRequest], slot: int) -> list[ResourceRequest]:
        return [each for each in self.slots.fitting(requests, slot) if each.is_runnable]

    def first_for(self, matched: ResourceRequest, slot: int) -> ResourceRequest:
        """The job that gets a request's second match, or a later one: any earlier one that fits."""
        hidden = [
            each
            for each in matched.submitter.requests
            if not each.is_offered and self.idle(each) and each.limits == matched.limits
        ]
        return (
            min([matched, *self._fitting(hidden, slot)], key=self.next_place) if hidden else matched
        )

    def claim(self, start: Start, *, gets_leftovers: bool) -> None:
        """Start a job on a slot that the negotiator has just matched."""
        if start.how != "match":
            self.usage[self.slots.customer_on(start.slot)] -= self.slots.weight(start.slot)
        self._add(start, 1)
        if gets_leftovers and self.slots.partitionable >> start.slot & 1:
            self._unfilled.append(start)

    def fill_leftovers(self) -> None:
        """A schedd fills a slot with the same submitter's jobs, and asks no quota or ceiling."""
        for first, slot, _ in self._unfilled:
            if not self.slots.has_cores(slot):
                continue
            # Leftovers carry no concurrency limit, and a job needs a claim with just its own.
            fitting = self._fitting(first.submitter.requests, slot)
            unlimited = [each for each in fitting if not each.has_concurrency_limits]
            for request, count in self.in_order(unlimited) if unlimited else ():
                most = int(min(count, self.allowance(request)))
                self._add(Start(request, slot, "leftovers"), most)
                if not self.slots.has_cores(slot):
                    break
        self._unfilled.clear()

    def _add(self, start: Start, most: int) -> None:
        weights, request = self.slots.take(start, most), start.request
        self.starts += [start] * len(weights)
        self.started[request] += len(weights)
        for weight in weights:
            self.charge(request.submitter.customer, weight, request.limits.items())

    def charge(
        self,
        customer: Customer,
        weight: float,
        limits: Iterable[tuple[JobLimit, float]],
        times: int = 1,
    ) -> None:
        """Count a claim, or with `times=-1` cease to count it."""
        self.usage[customer] += weight * times
        for limit, amount in limits:
            self.limits_in_use[limit] += amount * times
