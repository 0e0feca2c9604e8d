"""Idle jobs, gathered into autoclusters that no slot can tell apart, so that one stands for all."""

import heapq
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from scheduler_core.classad.references import UNSTEADY
from scheduler_core.matching.dynamic_slot import Resources
from scheduler_core.model import JobId
from scheduler_core.policy.fair_share import UsageAccount
from scheduler_core.scheduler.state.jobs import QueuedJob
from scheduler_core.scheduler.state.significant_attributes import significant_of

_ALWAYS_READ = frozenset({
    "requirements", "rank", "concurrencylimits", "jobuniverse", "gridresource", "niceuser",
    "handoffroute",
})  # fmt: skip
_NICE_KEYS = frozenset({"niceuser"})


class Fit(NamedTuple):
    """A way to run, if nothing else were running."""

    #: Empty for a job that takes no slot.
    machine: str
    resources: Resources
    machine_rank: float = 0.0


class Wait(NamedTuple):
    code: str
    reason: str
    until: float | None = None


@dataclass(slots=True, eq=False)
class Autocluster:
    key: Hashable
    account: UsageAccount
    is_nice: bool
    size: int = 0
    #: These three are as of its last review. With no fits, matchmaking passes it by.
    fits: tuple[Fit, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)
    #: Empty unless its jobs are handed off.
    route: str = ""
    #: What it asks of any slot, to rule out full ones without an evaluation.
    request: Resources = field(default_factory=dict)
    #: The epoch in which it last found no slot.
    failed_in: int = -1
    #: The monotonic time since which later jobs have been taking what it waits for.
    overtaken_since: float | None = None
    #: As last shown, with the revision at which that changed.
    wait: Wait | None = None
    wait_revision: int = 0
    #: Where `turns` last put it, and by which fits.
    place: "Place | None" = None
    placed_by: tuple[Fit, ...] = ()
    #: May hold jobs that have left, or changed their priority.
    _heap: list[tuple[int, JobId, QueuedJob]] = field(default_factory=list)

    def head(self) -> QueuedJob:
        """Its owner's highest priority, and then the oldest."""
        heap = self._heap
        while not self._is_current(heap[0]):
            heapq.heappop(heap)
        return heap[0][2]

    def members(self) -> list[QueuedJob]:
        return list({entry[2]: None for entry in self._heap if self._is_current(entry)})

    def push(self, job: QueuedJob) -> None:
        job.autocluster = self
        self.size += 1
        heapq.heappush(self._heap, (-job.priority, job.id, job))
        if len(self._heap) > 2 * self.size + 16:
            self._heap = sorted((-each.priority, each.id, each) for each in self.members())

    def _is_current(self, entry: tuple[int, JobId, QueuedJob]) -> bool:
        return entry[2].autocluster is self and entry[2].priority == -entry[0]


class PriorityBand(NamedTuple):
    is_nice: bool
    #: Negated, so that the jobs which machines like best come first.
    machine_rank: float
    user: str


#: Within a lane: the job's own priority, then the admin's, then age. The first two are negated.
Place: TypeAlias = tuple[int, float, JobId, Autocluster]


class Autoclusters:
    def __init__(self) -> None:
        self._by_key: dict[Hashable, Autocluster] = {}
        self._roots = _ALWAYS_READ
        #: Ordered sets: those never reviewed, those due for another look, and those that fit with
        #: no slot.
        self.fresh: dict[Autocluster, None] = {}
        self.stale: list[Autocluster] = []
        self.slotless: dict[Autocluster, None] = {}
        #: Those whose matches may change with the time or the load.
        self.unsteady: set[Autocluster] = set()
        #: Those with fits, in order. `turns` keeps it, and finds a new place for those that moved.
        self.lanes: dict[PriorityBand, list[Place]] = {}
        self.moved: set[Autocluster] = set()

    def __iter__(self) -> Iterator[Autocluster]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def add(self, job: QueuedJob) -> None:
        significant = significant_of(job, self._roots)
        key = (job.account, job.avoids, *significant)
        autocluster = self._by_key.get(key)
        if autocluster is None:
            is_nice = job.ad_for(_NICE_KEYS).flag("NiceUser")
            autocluster = self._by_key[key] = Autocluster(key, job.account, is_nice)
            self.fresh[autocluster] = None
            if not UNSTEADY.isdisjoint(significant.read):
                self.unsteady.add(autocluster)
        autocluster.push(job)
        self._note_move(autocluster)

    def discard(self, job: QueuedJob) -> None:
        autocluster, job.autocluster = job.autocluster, None
        if autocluster is not None:
            autocluster.size -= 1
            self._note_move(autocluster)
            if not autocluster.size:
                del self._by_key[autocluster.key]
                self.unsteady.discard(autocluster)
                self.set_fits(autocluster, ())

    def set_fits(self, autocluster: Autocluster, fits: tuple[Fit, ...]) -> None:
        if fits != autocluster.fits:
            autocluster.fits = fits
            self._note_move(autocluster)
        self.fresh.pop(autocluster, None)
        self.slotless.pop(autocluster, None)
        if fits and not fits[0].machine:
            self.slotless[autocluster] = None

    def _note_move(self, autocluster: Autocluster) -> None:
        if autocluster.fits or autocluster.place:
            self.moved.add(autocluster)

    def forget_fits(self) -> None:
        for autocluster in self:
            autocluster.fits, autocluster.place, autocluster.placed_by = (), None, ()
        self.fresh, self.slotless, self.lanes, self.moved = dict.fromkeys(self), {}, {}, set()

    def tell_apart_by(self, names: set[str]) -> None:
        """Slots may read these attributes of a job. None is dropped, to spare regrouping."""
        if not names <= self._roots:
            self._roots |= names
            for job in [job for autocluster in self for job in autocluster.members()]:
                self.discard(job)
                self.add(job)
