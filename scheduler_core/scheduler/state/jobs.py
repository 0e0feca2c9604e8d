"""A queued job, its run and its autocluster, which all refer to each other."""

import heapq
from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from scheduler_core.classad import ClassAd, Expr, Storable
from scheduler_core.matching.partitionable import Resources
from scheduler_core.model import JobId, JobStatus
from scheduler_core.model.job import Universe
from scheduler_core.policy.fair_share import UsageAccount
from scheduler_core.scheduler.commands import LOCAL_BACKEND, Run
from scheduler_core.scheduler.events import RunId
from scheduler_core.support.caching import bounded_cache

#: A run or a worker that has not been heard from for this long is silent.
SILENT_AFTER = 2.0


@dataclass(slots=True, eq=False)
class Cluster:
    number: int
    #: What the cluster's jobs share. It has nothing that the scheduler may take out of a job's ad.
    common: ClassAd
    uid: int
    size: int = 0


@dataclass(slots=True, eq=False)
class QueuedJob:
    """A job in the queue. Until its ad changes, it keeps only the text of its own attributes.

    Most jobs of a long queue never change before they start, and an ad would double their size.
    """

    id: JobId
    cluster: Cluster
    account: UsageAccount
    status: JobStatus
    priority: int
    run: "LiveRun | None" = None
    #: Set while the job is waiting for a match.
    autocluster: "Autocluster | None" = None
    runs_launched: int = 0
    #: The deferral time was met. If the job is evicted now, it may start again at once.
    was_on_time: bool = False
    #: The job finished before a hold could stop it. A release completes it.
    has_unsettled_exit: bool = False
    #: The job's factory has yet to put it in the queue.
    is_unmade: bool = False
    #: The run whose undelivered output is kept while the job is held.
    kept_run: RunId = ""
    #: The machine where the job's lease last expired.
    avoids: str = ""
    #: Why the backend asked for a pause, and until when by the wall clock.
    backoff: tuple[str, float] | None = None
    revision: int = 0
    #: The attributes, in lower case, that the job does not take from its cluster.
    own_keys: tuple[str, ...] = ("procid",)
    _names: tuple[str, ...] = ()
    _values: tuple[str | Expr, ...] = ()
    _changed_ad: ClassAd | None = None

    def set_own(self, own: Mapping[str, str | Expr]) -> None:
        """Set a new job's own attributes. Only a literal may be given as text."""
        self._names, self._values = _shared_names(tuple(own)), tuple(own.values())
        self.own_keys = _keys_with(self.own_keys, self._names)

    @property
    def ad(self) -> ClassAd:
        if self._changed_ad is None:
            return _first_ad(self.cluster, self.id.proc, self._names, self._values)
        return self._changed_ad

    def ad_for(self, keys: frozenset[str]) -> ClassAd:
        """An ad that has the job's expressions under these lower-case names, for less work."""
        if self._changed_ad is None and keys.isdisjoint(self.own_keys):
            return self.cluster.common
        return self.ad

    def set(self, values: Mapping[str, Storable]) -> None:
        self._changed_ad = self.ad.updated(values)
        self.own_keys = _keys_with(self.own_keys, tuple(values))

    def unset(self, *names: str) -> None:
        self._changed_ad = self.ad.without(*names)

    def own(self) -> dict[str, str | Expr]:
        """What the job adds to its cluster's ad, except ProcId, as `compact` gives it."""
        if (ad := self._changed_ad) is None:
            return dict(zip(self._names, self._values, strict=True))
        found = ((key, ad.lookup(key)) for key in self.own_keys if key != "procid")
        return {ad.spelling(key): compact(expr) for key, expr in found if expr}

    def for_backend(
        self, run: RunId, machine: str = "", slot: str = "", gpus: tuple[str, ...] = ()
    ) -> Run:
        ad = self.ad
        return Run(run, self.id, backend_of(ad), ad, self.cluster.uid, machine, slot, gpus)

    def own_texts(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.own().items()}


@dataclass(slots=True, eq=False)
class JobFactory:
    cluster: Cluster
    #: The cluster's jobs that are in the queue, and some that have left it.
    made: list[QueuedJob] = field(default_factory=list)
    unmade: deque[QueuedJob] = field(default_factory=deque)
    is_paused: bool = False


def compact(expr: Expr) -> str | Expr:
    """A literal as its text. Any other expression stays, so that it is compiled only once."""
    return expr if expr.literal is None else expr.text


@bounded_cache(256)
def _first_ad(
    cluster: Cluster, proc: int, names: tuple[str, ...], values: tuple[str | Expr, ...]
) -> ClassAd:
    exprs = [Expr(value) if isinstance(value, str) else value for value in values]
    return cluster.common.updated(dict(zip(names, exprs, strict=True), ProcId=Expr(str(proc))))


@bounded_cache(4096)
def _shared_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


@bounded_cache(4096)
def _keys_with(keys: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """Add `names` to `keys`, in lower case. Cached, so that like jobs share one tuple."""
    return tuple(dict.fromkeys((*keys, *map(str.lower, names))))


def backend_of(ad: ClassAd) -> str:
    if ad.integer("JobUniverse") != Universe.GRID:
        return LOCAL_BACKEND
    return f"{ad.string('GridResource')} unnamed".split()[0].lower()


class Phase(StrEnum):
    #: The run holds a slot until its deferral time. No backend knows of it, and it is not saved.
    PREPARING = "preparing"
    LAUNCHED = "launched"
    EXECUTING = "executing"


class Activity(StrEnum):
    IDLE = "Idle"
    BUSY = "Busy"
    SUSPENDED = "Suspended"
    VACATING = "Vacating"
    KILLING = "Killing"


class Grant(NamedTuple):
    """What a run holds, and is charged for. The fields' names are keys of the saved record."""

    resources: Resources
    charge: float
    limits: Mapping[str, float]
    #: The machine's name, or empty for a run that takes no slot.
    machine: str = ""
    slot: str = ""
    gpus: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class LiveRun:
    id: RunId
    job: QueuedJob
    grant: Grant
    #: When the run entered its state and its activity, by the wall clock.
    entered_state: float
    entered_activity: float
    #: When the lease was last renewed, by the monotonic clock.
    heard: float
    phase: Phase = Phase.PREPARING
    activity: Activity = Activity.IDLE
    stop_reason: str = ""
    is_expired: bool = False
    #: Why the backend cannot reach the run, or cannot confirm its end.
    problem: str = ""
    #: Why a remote run is not executing.
    waits_for: str = ""
    #: The CPU seconds at the last measurement, and the monotonic time of that.
    measured: tuple[float, float] | None = None
    cpu_rate: float = 0.0
    #: The run's position in the order of matching, which a restart keeps.
    place: int = 0

    @property
    def is_stopping(self) -> bool:
        return self.activity in (Activity.VACATING, Activity.KILLING)

    @property
    def has_lease(self) -> bool:
        is_launched = self.phase is not Phase.PREPARING
        return bool(self.grant.machine) and is_launched and not self.is_expired

    def is_silent(self, now: float) -> bool:
        return self.has_lease and now - self.heard > SILENT_AFTER

    def for_backend(self) -> Run:
        return self.job.for_backend(self.id, self.grant.machine, self.grant.slot, self.grant.gpus)


class Fit(NamedTuple):
    """A way to run, if nothing else were running."""

    #: The machine's name, or empty for a job that takes no slot.
    machine: str
    resources: Resources
    machine_rank: float = 0.0


class WaitReason(NamedTuple):
    code: str
    reason: str
    until: float | None = None


@dataclass(slots=True, eq=False)
class Autocluster:
    key: Hashable
    account: UsageAccount
    is_nice: bool
    size: int = 0
    #: Fits, limits and route are as of the last review. Matchmaking skips one with no fits.
    fits: tuple[Fit, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)
    #: The route's name, or empty unless the jobs are handed off.
    route: str = ""
    #: What the jobs ask of any slot, to rule out full ones without an evaluation.
    request: Resources = field(default_factory=dict)
    #: The last epoch in which no slot was found.
    failed_in: int = -1
    #: The monotonic time since which later jobs have been taking what it waits for.
    overtaken_since: float | None = None
    #: The wait reason as last shown, with the revision at which it changed.
    wait: WaitReason | None = None
    wait_revision: int = 0
    #: Where `priority_order` last put this autocluster, and by which fits.
    place: "Place | None" = None
    placed_by: tuple[Fit, ...] = ()
    #: The members by priority. It may hold jobs that have left, or changed their priority.
    _heap: list[tuple[int, JobId, QueuedJob]] = field(default_factory=list)

    def head(self) -> QueuedJob:
        """The job to start next: the highest JobPrio, and then the oldest."""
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


#: The order within a band: JobPrio, the admin's priority, then age. The first two are negated.
Place: TypeAlias = tuple[int, float, JobId, Autocluster]
