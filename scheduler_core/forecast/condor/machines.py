"""Slots and jobs as plain amounts and sets, so that thousands of cycles need no matching."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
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


class Tiers:
    """Slots by a number that each has."""

    def __init__(self, numbered: Iterable[tuple[float, int]] = ()) -> None:
        self._slots: dict[float, int] = {}
        self._sorted: tuple[list[float], list[int]] | None = None
        for number, slots in numbered:
            self.flip(number, slots)

    def flip(self, number: float, slots: int) -> None:
        """Put the slots into this tier, or take them out of it."""
        self._sorted = None
        if now := self._slots.pop(number, 0) ^ slots:
            self._slots[number] = now

    def _descending(self) -> tuple[list[float], list[int]]:
        """The negated numbers, and the slots down to each, after the empty set."""
        if self._sorted is None:
            numbers = sorted(self._slots, reverse=True)
            down_to = accumulate(map(self._slots.__getitem__, numbers), or_, initial=0)
            self._sorted = [-each for each in numbers], list(down_to)
        return self._sorted

    def at_least(self, number: float) -> int:
        negated, down_to = self._descending()
        return down_to[bisect_right(negated, -number)]

    def top(self, among: int) -> tuple[float, int]:
        """The highest number of any of these slots, and those that have it."""
        negated, down_to = self._descending()
        at = bisect_right(down_to, 0, key=among.__and__)
        return (-negated[at - 1], down_to[at] & among) if at < len(down_to) else (0, among)


class SlotFormula:
    """An expression of a free slot's, such as its weight, as its resources come and go."""

    def __init__(
        self, expr: Expr, index: SlotIndex, slots: Iterable[int], resources: Sequence[str]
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
        self._values: dict[object, object] = {}

    def value(self, slot: int, room: Room) -> object:
        key = self._shape_of[slot], self._amounts(room)
        if key not in self._values:
            ad = self._ads[key[0]].updated({name: room[at] for at, name in self._read.items()})
            self._values[key] = ad.overlaid(self._formula).value("the formula")
        return self._values[key]


@dataclass(frozen=True, kw_only=True)
class Machines:
    """Partitionable and static slots, by their numbers in the snapshot."""

    resources: Sequence[str]
    sizes: Mapping[int, Room]
    partitionable: int
    weight: SlotFormula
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
    request: Room
    #: The request as a startd rounds it up.
    rounded: Room
    weight: float
    rank: Tiers | None
    is_offered: bool
    #: A deferred job is offered from the first time, and keeps its slot idle until the second.
    not_before: float
    due: float
