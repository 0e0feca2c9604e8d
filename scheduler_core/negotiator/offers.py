"""The slots as one cycle sees them: which of them a job may take, and which is best."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from struct import pack, unpack

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.references import names_in
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.match import Side
from scheduler_core.matching.signature import signature_of
from scheduler_core.matching.slot_sets import members
from scheduler_core.negotiator.leftovers import Leftovers
from scheduler_core.negotiator.requests import ResourceRequest
from scheduler_core.negotiator.settings import NegotiatorSettings
from scheduler_core.negotiator.slots import Candidates

#: What the negotiator adds to a claimed slot's ad, about whoever has the claim.
REMOTE_ATTRIBUTES = (
    "RemoteUserPrio", "RemoteUserFloor", "RemoteUserResourcesInUse",
    "RemoteGroup", "RemoteGroupQuota", "RemoteGroupResourcesInUse",
)  # fmt: skip
_JOB_RANK = Expr("MY.Rank")
_PREFERS, _IS_INDIFFERENT = Expr("MY.Rank > MY.CurrentRank"), Expr("MY.Rank >= MY.CurrentRank")
_NO_JOB = ClassAd()
_LARGEST_SINGLE = 3.4e38


def weight_expr(settings: NegotiatorSettings) -> Expr:
    is_weighted = settings.flag("NEGOTIATOR_USE_SLOT_WEIGHTS")
    return Expr(f"MY.SlotWeight ?: ({settings.expr('SLOT_WEIGHT') or 1})" if is_weighted else "1")


def weight_of_request(settings: NegotiatorSettings, job: ClassAd) -> float:
    """As a schedd reckons it, to tell the negotiator its demand."""
    cpus = job.integer("RequestCpus", 1)
    sizes = {name: job.integer(f"Request{name}", 1024 * cpus) for name in ("Memory", "Disk")}
    slot = ClassAd({"Cpus": cpus, **sizes, "SlotWeight": settings.expr("SLOT_WEIGHT") or cpus})
    return as_weight(slot.number("SlotWeight"))


def as_weight(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 <= value < _LARGEST_SINGLE else 1


class SlotOffers:
    """It only caches, so cycles that start from the same slots can share one."""

    def __init__(
        self, index: SlotIndex, settings: NegotiatorSettings, visible: int, free: int
    ) -> None:
        """`visible` has the slots that the negotiator reads, and `free` those to be had."""
        self.index, self.visible, self.free = index, visible, free & visible
        self._settings = settings
        self._earlier: tuple[SlotOffers, int] | None = None
        self._matching: dict[ResourceRequest, int] = {}
        self._names: dict[str, Collection[str]] = {}
        self._tiers: dict[object, tuple[int, list[tuple[float, int]]]] = {}

    def after(self, taken: int, leftovers: Mapping[int, Leftovers]) -> "SlotOffers":
        """The offers of the next cycle, where of the slots `taken` only `leftovers` remain."""
        carved = sum(1 << number for number in leftovers)
        ads = {id(self.index.slots[number]): each.ad for number, each in leftovers.items()}
        names = {"NumDynamicSlots", "AvailableGPUs"}.union(*(e.room for e in leftovers.values()))
        index = self.index.varied(lambda ad: ads.get(id(ad), ad), names, carved)
        offers = SlotOffers(index, self._settings, self.visible, self.free & ~taken | carved)
        offers._earlier = self, carved
        return offers

    @cached_property
    def by_weight(self) -> dict[float, int]:
        slots: dict[float, int] = {}
        expr = weight_expr(self._settings)
        for value, alike in self.index.values(expr, _NO_JOB, Side.SLOT, self.visible):
            slots[as_weight(value)] = slots.get(as_weight(value), 0) | alike
        return slots

    def weight(self, slots: int) -> float:
        return sum(weight * (slots & each).bit_count() for weight, each in self.by_weight.items())

    def within(self, weight: float) -> int:
        return sum(slots for each, slots in self.by_weight.items() if each <= weight)

    def free_for(self, request: ResourceRequest, job: ClassAd) -> int:
        """The free slots that match. `job` is its ad, with the negotiator's own attributes."""
        if request not in self._matching:
            among, kept = self.free, 0
            if self._earlier:
                earlier, carved = self._earlier
                among = earlier.free_for(request, job) & self.free
                among, kept = among & carved, among & ~carved
            self._matching[request] = kept | self.index.matching(job, among)
        return self._matching[request]

    def preemptable(self, claims: SlotIndex, job: ClassAd, among: int, own: int) -> tuple[int, int]:
        """The slots that the job could take by rank, and by priority.

        `claims` has the REMOTE_ATTRIBUTES. No job preempts its customer's `own` by priority.
        """

        def where(expr: Expr | None, slots: int) -> int:
            return claims.verdicts(expr, job, Side.SLOT, slots).true if expr else slots

        by_rank = where(_PREFERS, among)
        allowed = where(self._settings.expr("PREEMPTION_REQUIREMENTS"), among & ~by_rank & ~own)
        by_priority = where(_IS_INDIFFERENT, allowed)
        matching = self.index.matching(job, by_rank | by_priority)
        return by_rank & matching, by_priority & matching

    def best(self, claims: SlotIndex, job: ClassAd, candidates: Candidates) -> list[int]:
        """The slots that rank highest. Which of them the negotiator takes is chance."""
        settings, among = self._settings, sum(candidates)
        among = self._top(self.index, settings.expr("NEGOTIATOR_PRE_JOB_RANK"), job, among)
        among = self._top(self.index, _JOB_RANK, job, among)
        among = self._top(self.index, settings.expr("NEGOTIATOR_POST_JOB_RANK"), job, among)
        among &= next(slots for slots in candidates if slots & among)
        if not among & candidates.free:
            among = self._top(claims, settings.expr("PREEMPTION_RANK"), job, among)
        return members(among)

    def _top(self, index: SlotIndex, expr: Expr | None, job: ClassAd, among: int) -> int:
        if expr is None or among.bit_count() == 1:
            return among
        side = Side.JOB if expr is _JOB_RANK else Side.SLOT
        if expr.text not in self._names:
            names = names_in(expr)
            self._names[expr.text] = names if side is Side.JOB else index.names_reached(names)
        key = (expr.text, signature_of(job, self._names[expr.text]))
        known, tiers = self._tiers.get(key, (0, []))
        if new := among & ~known:
            values = index.values(expr, job, side, new)
            tiers = _merged([*tiers, *((as_rank(value, side), s) for value, s in values)])
            self._tiers[key] = known | new, tiers
        return next(top for _, slots in tiers if (top := slots & among))


def as_rank(value: object, side: Side) -> float:
    """The negotiator rounds its own ranks to single precision, which makes ties."""
    if not isinstance(value, int | float) or math.isnan(value):
        return 0 if side is Side.JOB else -math.inf
    is_rounded = side is Side.SLOT and abs(value) < _LARGEST_SINGLE
    return float(unpack("f", pack("f", value))[0] if is_rounded else value)


def _merged(tiers: Iterable[tuple[float, int]]) -> list[tuple[float, int]]:
    by_rank: dict[float, int] = {}
    for rank, slots in tiers:
        by_rank[rank] = by_rank.get(rank, 0) | slots
    return sorted(by_rank.items(), reverse=True)
