"""Time passing in an HTCondor pool: jobs arrive and end, claims are reused, and cycles run."""

from bisect import insort
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from math import ceil, inf
from operator import itemgetter, le
from random import Random
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.forecast.condor.free_slots import FreeSlots
from scheduler_core.forecast.condor.machines import Claimant, JobKind, Machines, Room
from scheduler_core.forecast.condor.submitter_ads import SubmitterAds
from scheduler_core.forecast.simulation import Arrival, Progress, Starts, no_progress
from scheduler_core.negotiator.accounts import Customer, recent_usage_after
from scheduler_core.negotiator.cycle import Chance, NegotiationCycle
from scheduler_core.negotiator.groups import GroupTree
from scheduler_core.negotiator.pool_model import Shares
from scheduler_core.negotiator.requests import Place, ResourceRequest, SubmitterQueue
from scheduler_core.negotiator.schedds import Schedds
from scheduler_core.negotiator.settings import NegotiatorSettings
from scheduler_core.support.cancel import checkpoint

# Seconds, as real daemons take them: from a cycle to its jobs' start, from a job's end to the
# next one's start on that claim, and from a claim's end to the collector's hearing of it.
_START_LAG, _REUSE_LAG, _UPDATE_LAG = 0.5, 0.05, 1.0
# Whether two things fall into one cycle can turn on less than the history's whole seconds.
_JITTER = 1.5
# What each of these costs, in the units of `Starts.work`.
_WORK_OF_START, _WORK_OF_STEP, _WORK_OF_GROUP = 25, 5, 50


#: The slot of a job that runs outside the pool, as by flocking. It still counts against limits.
NO_SLOT = -1


class Claim(NamedTuple):
    claimant: Claimant
    slot: int
    size: Room
    since: float


class CycleTiming(NamedTuple):
    #: When the last one began; None if that is not known.
    last: float | None
    period: float
    #: A schedd may ask for a cycle at once, but none begins sooner than this after another.
    least_gap: float
    duration: float
    schedd_interval: float
    #: Whether every submit asks for a cycle, and not only one to a schedd with no idle job.
    always_reschedules: bool


@dataclass(frozen=True, kw_only=True)
class CondorSimulation:
    """A `Simulation`. It follows no preemption."""

    now: float
    settings: NegotiatorSettings
    groups: GroupTree
    timing: CycleTiming
    #: By schedd, when it last told the collector of its submitters, where that is known.
    last_updates: Mapping[str, float]
    worklife: float
    machines: Machines
    #: From each of these times on, the slots that take new jobs, and the size of the pool.
    service: Sequence[tuple[float, int, float]]
    #: The slots of machines that condor_defrag is draining, which return once they are empty.
    defragmenting: Sequence[Sequence[int]]
    #: One for each running job.
    claims: Sequence[Claim]
    #: Each with the first part of its jobs' `Place`.
    kinds: Sequence[tuple[JobKind, Place]]
    recent_usage: Mapping[Customer, float]

    def run(
        self,
        remaining: Sequence[float],
        arrivals: Sequence[Arrival],
        *,
        wanted: int,
        until: float,
        most_work: float,
        seed: int,
        progress: Progress = no_progress,
    ) -> Starts:
        run = _SimulatedPool(self, arrivals, wanted, Random(seed))
        for claim, seconds in zip(self.claims, remaining, strict=True):
            run.add_running(claim, seconds)
        return run.run_until(until, most_work, progress)


class _SimulatedPool:
    def __init__(
        self, pool: CondorSimulation, arrivals: Sequence[Arrival], wanted: int, random: Random
    ) -> None:
        self._pool, self._arrivals, self._random = pool, arrivals, random
        self._starts, self._started, self._work = [inf] * wanted, 0, 0
        self._submitters: dict[tuple[Customer, str], SubmitterQueue] = {}
        requests = {kind: self._request(kind) for kind in dict(pool.kinds)}
        self._kinds = {request: kind for kind, request in requests.items()}
        self._by_number = [(requests[kind], place) for kind, place in pool.kinds]
        self._slots = FreeSlots(pool.machines, self._kinds, random)
        self._schedds = Schedds(self._slots, {}, {}, {})
        #: The submitters with idle jobs, each with the time when the negotiator hears of that.
        self._waiting: dict[SubmitterQueue, float] = {}
        self._recent_usage = dict(pool.recent_usage)
        self._in_service, self._pool_size = 0, 0.0
        self._defragmenting = list(pool.defragmenting)
        self._ends: list[tuple[float, int, Claim, float]] = []
        self._releases: list[tuple[float, Claim, float]] = []
        self._numbers, self._events = count(), self._timed_events()
        timing = pool.timing
        self._last_cycle = pool.now - random.random() * timing.period
        if timing.last is not None:
            self._last_cycle = timing.last + random.random()
        self._next_cycle = self._cycle_after(pool.now + random.random())
        self._ads = {
            schedd: SubmitterAds(
                timing.schedd_interval + random.random() - 0.5,
                pool.last_updates.get(schedd, pool.now - random.random() * timing.schedd_interval),
                always_reschedules=timing.always_reschedules,
            )
            for schedd in sorted({schedd for _, schedd in self._submitters})
        }

    def _request(self, kind: JobKind) -> ResourceRequest:
        customer, schedd, limits = kind.claimant
        submitter = self._submitters.setdefault(
            (customer, schedd), SubmitterQueue(customer, schedd)
        )
        ad = ClassAd({"RequestCpus": kind.needs[0], "RequestMemory": kind.needs[1]})
        return ResourceRequest(
            submitter, [], [], ad, kind.weight, dict(limits), True, kind.is_offered
        )

    def _timed_events(self) -> list[tuple[float, Callable[..., None], tuple[object, ...]]]:
        """What happens at a known time, the last first."""
        events: list[tuple[float, Callable[..., None], tuple[object, ...]]] = [
            (time, self._change_service, (slots, size)) for time, slots, size in self._pool.service
        ]
        for request, kind in self._kinds.items():
            change = self._slots.matching.__setitem__
            events += ((time, change, (request, slots)) for time, slots in kind.matches)
        arrive, kinds = self._arrive, self._pool.kinds
        events += (
            (max(time, kinds[kind][0].not_before), arrive, (number,))
            for number, (time, kind, _) in enumerate(self._arrivals)
        )
        return sorted(events, key=itemgetter(0))[::-1]

    def _change_service(self, slots: int, pool_size: float) -> None:
        self._in_service, self._pool_size = slots, pool_size
        self._pool.groups.resize(pool_size)

    def _arrive(self, number: int) -> None:
        time, kind, _ = self._arrivals[number]
        request, place = self._by_number[kind]
        submitter, heard = request.submitter, time
        if not self._schedds.idle(request):
            submitter.requests.append(request)
        insort(request.places, (*place, number), lo=self._schedds.started[request])
        ads = self._ads[submitter.schedd]
        if time > self._pool.last_updates.get(submitter.schedd, self._pool.now):
            heard, asks_for_cycle = ads.after_submit(submitter, time)
            if asks_for_cycle and heard > self._last_cycle:
                asked = max(heard, self._last_cycle + self._pool.timing.least_gap, self._pool.now)
                self._next_cycle = min(self._next_cycle, asked)
        ads.idle_until[submitter] = inf
        self._waiting.setdefault(submitter, heard)

    def _cycle_after(self, time: float) -> float:
        period = self._pool.timing.period
        return self._last_cycle + period * max(1, ceil((time - self._last_cycle) / period))

    def add_running(self, claim: Claim, seconds: float) -> None:
        weight = 0.0
        if claim.slot != NO_SLOT:
            weight = self._pool.machines.weight.value(claim.slot, claim.size)
            self._slots.claim(claim.slot, claim.size, weight)
        self._schedds.charge(claim.claimant.customer, weight, claim.claimant.limits)
        self._end_at(self._pool.now + seconds, claim, weight)

    def _end_at(self, time: float, claim: Claim, weight: float) -> None:
        if time < inf:
            heappush(self._ends, (time, next(self._numbers), claim, weight))

    def run_until(self, until: float, most_work: float, progress: Progress) -> Starts:
        now = self._pool.now
        while self._started < len(self._starts) and now <= until and self._work < most_work:
            checkpoint()
            progress(self._started, len(self._starts))
            self._advance()
            self._decay(self._next_cycle - now)
            now = self._last_cycle = self._next_cycle
            self._release_claims(now)
            has_matched = self._negotiate(now)
            # Until something happens, each cycle would be like this one.
            coming = [q[0][0] for q in (self._ends[:1], self._events[-1:], self._releases) if q]
            coming += (heard for heard in self._waiting.values() if heard > now)
            change = now if has_matched else min(coming, default=inf)
            if change == inf:
                return Starts(self._starts, inf, self._work)
            self._next_cycle = self._cycle_after(change)
            self._last_cycle = self._next_cycle - self._pool.timing.period
        return Starts(self._starts, min(now, until), self._work)

    def _advance(self) -> None:
        """Let all happen that comes before the next cycle, which a submit may bring forward."""
        ends, events = self._ends, self._events
        while True:
            end = ends[0][0] if ends else inf
            if events and events[-1][0] <= min(end, self._next_cycle):
                _, happen, arguments = events.pop()
                happen(*arguments)
            elif end <= self._next_cycle:
                _, _, claim, weight = heappop(ends)
                if claim.slot == NO_SLOT:
                    self._uncharge(claim, weight)
                elif not self._reuse(claim, weight, end):
                    self._releases.append((end + _UPDATE_LAG, claim, weight))
            else:
                return

    def _reuse(self, claim: Claim, weight: float, now: float) -> bool:
        """A schedd puts its submitter's next job on the claim, if that has just the same limits."""
        claimant, slot, size, since = claim
        submitter = self._submitters.get(claimant[:2])
        is_old = 0 <= self._pool.worklife < int(now) - int(since)
        if submitter is None or is_old or not self._in_service >> slot & 1:
            return False
        schedds, matching = self._schedds, self._slots.matching
        self._work += len(submitter.requests) // 2
        for request in sorted(submitter.requests, key=schedds.next_place):
            kind = self._kinds[request]
            is_alike = kind.claimant == claimant and matching[request] >> slot & 1
            if is_alike and all(map(le, kind.needs, size)):
                self._start(request, schedds.started[request], claim, weight, now + _REUSE_LAG)
                schedds.started[request] += 1
                self._drop_if_done(request, now)
                return True
        return False

    def _start(
        self, request: ResourceRequest, at: int, claim: Claim, weight: float, now: float
    ) -> None:
        number, start = int(request.places[at][-1]), max(now, self._kinds[request].due)
        if number < len(self._starts):
            self._starts[number] = start
            self._started += 1
        self._work += _WORK_OF_START
        seconds = self._arrivals[number].seconds + _JITTER * (self._random.random() - 0.5)
        self._end_at(start + max(0, seconds), claim, weight)

    def _drop_if_done(self, request: ResourceRequest, now: float) -> None:
        if not self._schedds.idle(request):
            request.submitter.requests.remove(request)
            if not request.submitter.requests:
                del self._waiting[request.submitter]
                self._ads[request.submitter.schedd].idle_until[request.submitter] = now

    def _release_claims(self, now: float) -> None:
        """If a slot's ad shows any room, a match also gets what has come free since that ad."""
        unheard = []
        for heard, claim, weight in self._releases:
            if heard <= now or self._slots.has_cores(claim.slot):
                self._slots.release(claim.slot, claim.size, weight)
                self._uncharge(claim, weight)
            else:
                unheard.append((heard, claim, weight))
        self._releases = unheard

    def _uncharge(self, claim: Claim, weight: float) -> None:
        self._schedds.charge(claim.claimant.customer, weight, claim.claimant.limits, times=-1)

    def _decay(self, seconds: float) -> None:
        usage, recent = self._schedds.usage, self._recent_usage
        half_life = self._pool.settings.half_life
        for customer, before in recent.items():
            recent[customer] = recent_usage_after(before, usage[customer], seconds / half_life)
        self._work += len(recent)

    def _negotiate(self, now: float) -> bool:
        """Run a cycle, and tell whether it started a job."""
        pool, schedds, slots = self._pool, self._schedds, self._slots
        for machine in list(self._defragmenting):
            if all(slots.rooms[slot] == pool.machines.sizes[slot] for slot in machine):
                self._defragmenting.remove(machine)
                self._in_service |= sum(1 << slot for slot in machine)
        submitters = [each for each, heard in self._waiting.items() if heard <= now]
        requests = [request for each in submitters for request in each.requests]
        self._work += _WORK_OF_START + len(requests)
        if not requests:
            return False
        slots.begin_cycle(self._in_service, requests)
        if not any(map(schedds.allowance, slots.worth_trying(requests, slots.free))):
            return False
        shares = Shares(
            settings=pool.settings,
            groups=pool.groups,
            pool_size=self._pool_size,
            submitters=submitters,
            priorities={each: each.factor * used for each, used in self._recent_usage.items()},
            usage={customer: used for customer, used in schedds.usage.items() if used > 1e-6},
        )
        chance = Chance(lambda _: self._random.random(), self._random.random() < 0.5)
        cycle = NegotiationCycle(shares, schedds, chance)
        cycle.run()
        self._work += _WORK_OF_STEP * cycle.steps + _WORK_OF_GROUP * len(pool.groups.groups)
        self._work += slots.free.bit_count() // 4
        self._charge_whole_slots(cycle.charged)
        return self._start_matched(now + _START_LAG + pool.timing.duration / 2)

    def _charge_whole_slots(self, charged: Mapping[Customer, float]) -> None:
        """Until the next cycle, the accountant takes a matched slot's leftovers to be in use."""
        part = 1 - 0.5 ** (self._pool.timing.period / self._pool.settings.half_life)
        for customer, weight in charged.items():
            self._recent_usage[customer] += part * (weight - self._schedds.usage[customer])

    def _start_matched(self, now: float) -> bool:
        starts, taken = self._schedds.starts, self._slots.taken
        left = Counter(start.request for start in starts)
        for (request, slot, _), (size, weight) in zip(starts, taken, strict=True):
            claim = Claim(self._kinds[request].claimant, slot, size, now)
            self._start(request, self._schedds.started[request] - left[request], claim, weight, now)
            left[request] -= 1
        for request in left:
            self._drop_if_done(request, now)
        starts.clear()
        taken.clear()
        return bool(left)
