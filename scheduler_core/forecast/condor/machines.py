"""Slots and jobs as plain amounts and sets, so that thousands of cycles need no matching."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter, or_
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.references import ANYTHING, SCOPES, names_in
from scheduler_core.matching.index import SlotIndex
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.negotiator.requests import JobLimit

#: An amount of each of `Machines.resources`. The first is Cpus.
Room = tuple[int, ...]
_TIERS_AT_ONCE = 64


class Tiers:
    """Slots by a number that each has."""

    def __init__(self, numbered: Iterable[tuple[float, int]] = ()) -> None:
        self._slots: dict[float, int] = {}
        #: The numbers in order, and the slots up to each of them, after the empty set.
        self._numbers, self._up_to = list[float](), [0]
        for number, slots in numbered:
            self.flip(number, slots)

    def flip(self, number: float, slots: int) -> None:
        """Put the slots into this tier, or take them out of it."""
        self._up_to = [0]
        before = self._slots.pop(number, 0)
        if before != slots:
            self._slots[number] = before ^ slots
        if not before:
            insort(self._numbers, number)
        elif before == slots:
            del self._numbers[bisect_left(self._numbers, number)]

    def _reach(self, count: int) -> None:
        """A cycle seldom looks far into thousands of tiers, so the unions are made as needed."""
        more = map(self._slots.__getitem__, self._numbers[len(self._up_to) - 1 : count])
        self._up_to[-1:] = accumulate(more, or_, initial=self._up_to[-1])

    def at_most(self, number: float) -> int:
        if (count := bisect_right(self._numbers, number)) >= len(self._up_to):
            self._reach(count)
        return self._up_to[count]

    def least(self, among: int) -> tuple[float, int]:
        """The least number of any of these slots, and those that have it."""
        while not self._up_to[-1] & among:
            if len(self._up_to) > len(self._numbers):
                return 0, among
            self._reach(len(self._up_to) + _TIERS_AT_ONCE)
        at = bisect_right(self._up_to, 0, key=among.__and__)
        return self._numbers[at - 1], self._up_to[at] & among


class SlotFormula:
    """An expression of a free slot's, such as its weight, as its resources come and go."""

    def __init__(
        self,
        expr: Expr,
        as_number: Callable[[object], float],
        index: SlotIndex,
        slots: Iterable[int],
        resources: Sequence[str],
    ) -> None:
        # Rank needs a job, and a free slot has no owner.
        names = index.names_reached(names_in(expr) - {"rank"}) - SCOPES - {ANYTHING, "remoteowner"}
        self._read = {at: name for at, name in enumerate(resources) if name.lower() in names}
        self._amounts = itemgetter(0, *self._read)
        keys = tuple(sorted(names - set(map(str.lower, resources))))
        shapes: dict[tuple[str | None, ...], int] = {}
        self._shape_of = {
            slot: shapes.setdefault(index.slots[slot].texts(keys), len(shapes)) for slot in slots
        }
        self._ads = [
            ClassAd({key: Expr(text) for key, text in zip(keys, texts, strict=True) if text})
            for texts in shapes
        ]
        self._formula = ClassAd({"Rank": 0, "the formula": expr})
        self._as_number, self._values = as_number, dict[object, float]()

    def value(self, slot: int, room: Room) -> float:
        key = self._shape_of[slot], self._amounts(room)
        if (value := self._values.get(key)) is None:
            ad = self._ads[key[0]].updated({name: room[at] for at, name in self._read.items()})
            value = self._as_number(ad.overlaid(self._formula).value("the formula"))
            self._values[key] = value
        return value


@dataclass(frozen=True, kw_only=True)
class Machines:
    """Partitionable and static slots, by their numbers in the snapshot."""

    resources: Sequence[str]
    sizes: Mapping[int, Room]
    partitionable: int
    weight: SlotFormula
    #: Ranks are negated here and in `JobKind`, so that the best slot has the least.
    pre_job_rank: SlotFormula
    post_job_rank: Tiers


class Claimant(NamedTuple):
    """Whom a claim counts against."""

    customer: Customer
    schedd: str
    limits: tuple[tuple[JobLimit, float], ...]


class JobKind(NamedTuple):
    claimant: Claimant
    #: The slots that it matches when they are empty, from each of these times on.
    matches: tuple[tuple[float, int], ...]
    #: The least that a slot must have free for a match, and the request as a startd rounds it up.
    needs: Room
    size: Room
    weight: float
    rank: Tiers | None
    is_offered: bool
    #: A deferred job is offered from the first time, and keeps its slot idle until the second.
    not_before: float
    due: float
