"""A snapshot with the pool that gave it, its totals, and lookups of its jobs and slots."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

from condor_tui.columns.jobs import batch_name, status_cell
from condor_tui.columns.slots import slot_state
from condor_tui.common.styled_text import Line, joined
from scheduler_core.classad import UNDEFINED
from scheduler_core.classad.bulk_lookup import values_across
from scheduler_core.classad.references import ANYTHING
from scheduler_core.diagnosis.analysis.slot_needs import SHOWN
from scheduler_core.model import Feed, Job, JobId, Listing, Slot, Snapshot, units
from scheduler_core.model.needs import EVERY_SLOT, Needs, named
from scheduler_core.model.slot import RETIRING_ACTIVITIES, parent_of
from scheduler_core.pools import BadRequest, Pool, Unreachable
from scheduler_core.pools.widening import nothing_more, widening, with_slots_for
from scheduler_core.recording.moment import Figures, idle_running_and_held
from scheduler_core.recording.pool import RecordedPool
from scheduler_core.support.cancel import cancellable, yielding

#: A job's id or a slot's name.
Subject: TypeAlias = JobId | str
Answer = TypeVar("Answer")


class MachineId(NamedTuple):
    name: str


class ResourceTotals(NamedTuple):
    in_use: float
    total: float

    @classmethod
    def of(cls, resource: str, snapshot: Snapshot) -> "ResourceTotals":
        total = sum(machine.total(resource) for machine in yielding(snapshot.machines, 20))
        return cls(sum(machine.in_use(resource) for machine in snapshot.machines), total)

    @property
    def share(self) -> float:
        return self.in_use / self.total if self.total else 0


@dataclass
class PoolState:
    pool: Pool
    snapshot: Snapshot
    figures: Figures
    #: Of "Cpus", "Memory" and "GPUs".
    resources: Mapping[str, ResourceTotals]
    #: Whether the pool is large and no key has been pressed for a while, so that work can wait.
    is_resting: bool = False
    #: The snapshot with the slots that `answer` last had to fetch.
    _widened: Snapshot | None = field(default=None, init=False)

    @classmethod
    def of(
        cls,
        pool: Pool,
        snapshot: Snapshot,
        last: "PoolState | None" = None,
        *,
        is_resting: bool = False,
    ) -> "PoolState":
        """Count the totals and build the indexes, so that the event loop never has to."""
        if not (last and last.snapshot.slots is snapshot.slots):
            known = last.snapshot.slot_by_name if last else {}
            snapshot = widening(pool, snapshot, lambda wider: _fit_to_show(wider, known))
        if last:
            snapshot.take_indexes(last.snapshot)
        snapshot.job_by_id, snapshot.slot_by_name  # noqa: B018
        if isinstance(pool, RecordedPool):
            counts = pool.moment.figures[:3]
        elif last and last.snapshot.jobs is snapshot.jobs:
            counts = last.figures[:3]
        else:
            counts = idle_running_and_held(snapshot)
        if last and last.snapshot.slots is snapshot.slots:
            resources = last.resources
        else:
            resources = {
                name: ResourceTotals.of(name, snapshot) for name in ("Cpus", "Memory", "GPUs")
            }
        figures = Figures(*counts, *(each.in_use for each in resources.values()))
        return cls(pool, snapshot, figures, resources, is_resting)

    @property
    def cores(self) -> float:
        return self.resources["Cpus"].total

    @property
    def is_past(self) -> bool:
        return self.pool.info.as_of is not None

    def answer(
        self, question: Callable[[Snapshot], Answer], likely: Callable[[str], Needs] = nothing_more
    ) -> Answer:
        """As `widening`. It blocks while slots are fetched."""

        def remembering(snapshot: Snapshot) -> Answer:
            if snapshot is not known:
                self._widened = snapshot
            return question(snapshot)

        known = self._widened or self.snapshot
        return widening(self.pool, known, remembering, likely)

    @property
    def slot_sources(self) -> list[object]:
        """What a table of slots is made from. Which are silent depends on when they were read."""
        feeds = self.snapshot.feeds
        collectors = [feed for feed in feeds if feed.schedd is None] or feeds
        parts = self.snapshot.slots, self.snapshot.stopped_machines, self.snapshot.settings
        return [*parts, *(each.read_at for each in collectors)]

    @property
    def stale_schedds(self) -> frozenset[str]:
        return frozenset(feed.schedd for feed in self.snapshot.failures if feed.schedd is not None)

    def is_silent(self, schedd: str) -> bool:
        return any(f.schedd == schedd and not f.is_only_old for f in self.snapshot.failures)

    @property
    def has_stale_slots(self) -> bool:
        feeds = self.snapshot.feeds
        return any(feed.problem for feed in [f for f in feeds if f.schedd is None] or feeds)

    @property
    def is_complete(self) -> bool:
        """Whether every source has answered at least once."""
        return all(feed.read_at is not None for feed in self.snapshot.feeds)

    @property
    def is_loading(self) -> bool:
        return any(feed.read_at is None and not feed.problem for feed in self.snapshot.feeds)

    def status_of(self, subject: Subject) -> object:
        if isinstance(subject, JobId):
            job = self.snapshot.job_by_id.get(subject)
            return job and job.status
        slot = self.snapshot.slot_by_name.get(subject)
        return slot and condition_of(slot)

    def whole(self, subject: Subject) -> Job | Slot:
        """The job or slot with its whole ad. Blocks if that is fetched. Raises PoolError.

        A recorded ad may be projected all the same.
        """
        if isinstance(subject, JobId):
            return self.whole_job(subject)
        snapshot = self._widened or self.snapshot
        if self.is_past and subject not in snapshot.slot_by_name:
            raise BadRequest(f"slot {subject} is not in the pool at this moment")
        if not (self.is_past or slot_named(subject, snapshot).ad.has_fetched(ANYTHING)):
            needs = Needs().reading_whole(named([subject]))
            snapshot = self._widened = with_slots_for(self.pool, snapshot, needs)
        return slot_named(subject, snapshot)

    def whole_job(self, job_id: JobId) -> Job:
        job = self.snapshot.job_by_id.get(job_id)
        if job and job.is_whole:
            return job
        # Asking a schedd that hangs would hold up the questions about every other job.
        is_silent = self.is_silent(job_id.schedd)
        listing = Listing(feeds=self.snapshot.feeds) if is_silent else self.pool.jobs([job_id])
        if job_id in listing.job_by_id:
            return listing.job_by_id[job_id]
        for feed in listing.failures:
            if feed.schedd == job_id.schedd:
                raise Unreachable(f"job {job_id} cannot be read: {feed.problem}")
        how = "is not in the queue at this moment" if self.is_past else "has left the queue"
        raise BadRequest(f"job {job_id} {how}")


def _fit_to_show(snapshot: Snapshot, checked: Mapping[str, Slot]) -> Snapshot:
    """Raise NotFetched now if a cell would, as when a site has made an attribute an expression."""
    new = [slot for slot in yielding(snapshot.slots) if checked.get(slot.name) is not slot]
    projected = [slot for slot in new if not slot.ad.has_fetched(ANYTHING)]
    ads = [slot.ad for slot in projected]
    columns = {name: values_across(ads, name) for name in SHOWN.slots[EVERY_SLOT]}
    for slot, activity, instance in zip(
        projected, columns["Activity"], columns["EC2InstanceName"], strict=True
    ):
        if activity in RETIRING_ACTIVITIES or instance is not UNDEFINED:
            slot.is_draining, slot_state(slot), slot.is_instance and slot.ad.get("JobStart")
    return snapshot


def slot_named(name: str, snapshot: Snapshot) -> Slot:
    if name not in snapshot.slot_by_name:
        raise BadRequest(f"slot {name} has left the pool")
    return snapshot.slot_by_name[name]


def condition_of(slot: Slot) -> object:
    """The part of a slot whose change makes its diagnosis out of date."""
    return slot.state, slot.activity, slot.is_draining


def feed_problem(feed: Feed, clock: float) -> str:
    if feed.read_at is None:
        return f"{feed.name}: no data: {feed.problem}"
    age = units.duration(max(0, clock - feed.read_at))
    return f"{feed.name}: stale for {age}: {feed.problem}"


def why_no_slots(pool_state: PoolState) -> str:
    if not pool_state.is_complete:
        return "The slots have not been read yet."
    return "The pool has no slots. Is a startd running, and can it reach the collector?"


def slot_of(job: Job, snapshot: Snapshot) -> Slot | None:
    """Where the job runs, or last ran. A dynamic slot that has gone gives way to its parent."""
    name = job.ad.string("RemoteHost") or job.ad.string("LastRemoteHost")
    parent = parent_of(name)
    is_there = job.status.is_on_a_slot and name in snapshot.slot_by_name
    return snapshot.slot_by_name.get(name if is_there else parent)


def job_on(slot: Slot, snapshot: Snapshot) -> JobId | None:
    """The job that runs on the slot. The search reads every job."""
    running = (job for job in cancellable(snapshot.jobs) if job.status.is_on_a_slot)
    return next((job.id for job in running if job.ad.string("RemoteHost") == slot.name), None)


def heading(whole: Job | Slot) -> Line:
    if isinstance(whole, Slot):
        return joined([[(f"Slot {whole.name}", "key")], slot_state(whole)])
    facts: list[Line] = [whole.owner, status_cell(whole.status), batch_name(whole)]
    return joined([[(f"Job {whole.id}", "key")], *facts, [(whole.command, "muted")]])
