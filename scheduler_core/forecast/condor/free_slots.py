"""The slots as the negotiator sees them, from one simulated cycle to the next."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import compress
from operator import add, and_, le, sub
from random import Random

from scheduler_core.classad import ClassAd
from scheduler_core.forecast.condor.machines import JobKind, Machines, Room, Tiers
from scheduler_core.matching.slot_sets import first
from scheduler_core.negotiator.requests import ResourceRequest
from scheduler_core.negotiator.slots import Candidates, CycleSlots, Start


class FreeSlots(CycleSlots):
    def __init__(
        self, machines: Machines, kinds: Mapping[ResourceRequest, JobKind], random: Random
    ) -> None:
        self.partitionable = machines.partitionable
        #: The slots that each request matches at present, when they are empty.
        self.matching = dict.fromkeys(kinds, 0)
        #: The size and the weight of each claim that `take` has made.
        self.taken: list[tuple[Room, float]] = []
        self.rooms = dict(machines.sizes)
        self._machines, self._kinds, self._random = machines, kinds, random
        self._changed, self._with_cores = set(self.rooms), 0
        self._claims_by_weight = Counter[float]()
        # Amounts between two requests are alike, which keeps the tiers few.
        requests = ((0,) * len(machines.resources), *(kind.needs for kind in kinds.values()))
        self._steps = [sorted(set(amounts)) for amounts in zip(*requests, strict=True)]
        while self._steps[1:] and self._steps[-1] == [0]:
            self._steps.pop()
        #: For each resource, the slots by how many of its steps are beyond their amount.
        self._by_shortfall = [Tiers() for _ in self._steps]
        self._lengths = list(map(len, self._steps))
        self._most_shortfall = {
            request: tuple(self._shortfalls(kind.needs)) for request, kind in kinds.items()
        }
        self._by_weight, self._by_rank = Tiers(), Tiers()
        self._tiers = (*self._by_shortfall, self._by_weight, self._by_rank)
        #: The room for which each slot was last put into the tiers, and its numbers there.
        self._filed: dict[int, tuple[Room, tuple[float, ...]]] = {}
        self._free_for: dict[ResourceRequest, int] = {}

    def begin_cycle(self, in_service: int, requests: list[ResourceRequest]) -> None:
        """Only these requests may be asked about in the cycle."""
        for slot in self._changed:
            room, bit = self.rooms[slot], 1 << slot
            if (room[0] > 0) != bool(self._with_cores & bit):
                self._with_cores ^= bit
            if room[0] > 0:
                self._file(slot, bit, room)
        self._changed, self.free = set(), self._with_cores & in_service
        self.least_weight = 0
        if not self.partitionable & in_service & ~self._with_cores:
            self.least_weight = min([self._by_weight.least(self.free)[0], *+self._claims_by_weight])
        # With thousands of requests in each cycle, this must do without a loop in Python.
        found = map(self.matching.__getitem__, requests)
        shortfalls = zip(*map(self._most_shortfall.__getitem__, requests), strict=True)
        for tiers, allowed in zip(self._by_shortfall, shortfalls, strict=True):
            enough = {most: tiers.at_most(most) & self.free for most in set(allowed)}
            found = map(and_, found, map(enough.__getitem__, allowed))
        self._free_for = dict(zip(requests, found, strict=True))

    def _shortfalls(self, room: Room) -> Iterator[int]:
        return map(sub, self._lengths, map(bisect_right, self._steps, room))

    def _file(self, slot: int, bit: int, room: Room) -> None:
        filed_room, before = self._filed.get(slot) or ((), (None,) * len(self._tiers))
        if filed_room != room:
            numbers = (
                *self._shortfalls(room),
                self._machines.weight.value(slot, room),
                self._machines.pre_job_rank.value(slot, room),
            )
            for tiers, old, new in zip(self._tiers, before, numbers, strict=True):
                if old != new:
                    tiers.flip(new, bit)
                    if old is not None:
                        tiers.flip(old, bit)
            self._filed[slot] = room, numbers

    def claim(self, slot: int, size: Room, weight: float) -> None:
        self.rooms[slot] = tuple(map(sub, self.rooms[slot], size))
        self._claims_by_weight[weight] += 1
        self._changed.add(slot)

    def release(self, slot: int, size: Room, weight: float) -> None:
        self.rooms[slot] = tuple(map(add, self.rooms[slot], size))
        self._claims_by_weight[weight] -= 1
        self._changed.add(slot)

    def free_for(self, request: ResourceRequest, job: ClassAd) -> int:
        return self._free_for[request]

    def worth_trying(self, requests: list[ResourceRequest], slots: int) -> list[ResourceRequest]:
        found = map(slots.__and__, map(self._free_for.__getitem__, requests))
        return list(compress(requests, found))

    def fitting(self, requests: list[ResourceRequest], slot: int) -> list[ResourceRequest]:
        room, kinds = self.rooms[slot], self._kinds
        matched = self.worth_trying(requests, 1 << slot)
        return [each for each in matched if all(map(le, kinds[each].needs, room))]

    def within(self, weight: float) -> int:
        return self._by_weight.at_most(weight)

    def weight(self, slot: int) -> float:
        return self._machines.weight.value(slot, self._filed[slot][0])

    def amount(self, slot: int, resource: str) -> int:
        return self._filed[slot][0][self._machines.resources.index(resource)]

    def best(self, request: ResourceRequest, job: ClassAd, candidates: Candidates) -> int:
        among = candidates.free
        for tiers in (self._by_rank, self._kinds[request].rank, self._machines.post_job_rank):
            if among.bit_count() == 1:
                return among.bit_length() - 1
            among = tiers.least(among)[1] if tiers else among
        skipped = int(self._random.random() * among.bit_length())
        return first(among >> skipped) + skipped

    def take(self, start: Start, most: int) -> list[float]:
        kind, slot, weights = self._kinds[start.request], start.slot, list[float]()
        while len(weights) < most and all(map(le, kind.needs, room := self.rooms[slot])):
            size = tuple(map(min, kind.size, room)) if self.partitionable >> slot & 1 else room
            weights.append(self._machines.weight.value(slot, size))
            self.claim(slot, size, weights[-1])
            self.taken.append((size, weights[-1]))
        return weights

    def has_cores(self, slot: int) -> bool:
        return self.rooms[slot][0] > 0
