"""A snapshot made ready for questions. Keep one for as long as the snapshot is current."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import compress
from typing import Any, TypeVar

from scheduler_core.classad import ClassAd, Expr, Storable, bulk_lookup
from scheduler_core.diagnosis.analysis.clock import zone_of
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.matching.index import SlotIndex
from scheduler_core.matching.partitionable import emptied, resources_of, restored_names
from scheduler_core.matching.slot_sets import bits_of, first, members
from scheduler_core.model import Job, JobStatus, Slot, Snapshot
from scheduler_core.model.slot import RETIRING_ACTIVITIES, parent_of
from scheduler_core.support.cancel import cancellable

Result = TypeVar("Result")

_REOPENED = ("Requirements", "Start", "WithinResourceLimits", "Draining")
_UNLOADED = ClassAd({
    "KeyboardIdle": 10**8, "ConsoleIdle": 10**8, "LoadAvg": 0.0, "CondorLoadAvg": 0.0,
    "TotalLoadAvg": 0.0, "TotalCondorLoadAvg": 0.0, "CpuIsBusy": False, "CpuBusyTime": 0,
    "State": "Unclaimed", "Activity": "Idle", "NumDynamicSlots": 0, "Healthy": True,
})  # fmt: skip
# An ad does not say which attributes come from a probe, but their names tell of a passing state.
_PROBE_FAULT = re.compile(r".*(unhealthy|unavailable|maintenance|busy|down|broken|paused|full)")
_PROBE_HEALTH = re.compile(
    r".*(available|healthy|health|ready|online|reachable|alive|mounted|working|open|ok|(is|_|db)up)"
)


class PoolAnalysis:
    """All indexes number the slots as `snapshot.slots` does, so their bit sets combine."""

    def __init__(
        self,
        snapshot: Snapshot,
        has_unlisted: Callable[[str], bool] = lambda _: False,
        read_idle_jobs: Callable[[Snapshot], Sequence[Job]] | None = None,
    ) -> None:
        """The functions ask the snapshot's `Pool`, for a snapshot whose jobs are only listed."""
        self.snapshot = snapshot
        self._has_unlisted, self._read_idle_jobs = has_unlisted, read_idle_jobs
        self.slots = snapshot.slots
        self.now = snapshot.now
        self.liveness = Liveness(snapshot)
        self._answers: dict[Hashable, Any] = {}

    def cached(self, question: Hashable, work: Callable[[], Result]) -> Result:
        """Memoize `work()` under `question` for this snapshot."""
        if question not in self._answers:
            self._answers[question] = work()
        answer: Result = self._answers[question]
        return answer

    @cached_property
    def index(self) -> SlotIndex:
        """The slots as they are."""
        return SlotIndex([slot.ad for slot in self.slots], self.snapshot.context)

    @cached_property
    def index_if_empty(self) -> SlotIndex:
        """The slots once their jobs have ended, and they are no longer draining."""
        reopen = partial(_reopened, draining=self._draining_startds)
        reopened = self.index.varied(reopen, _REOPENED, self._shut)
        among = self.partitionable
        names = restored_names([slot.ad for slot in self.slots_in(among)])
        return reopened.varied(emptied, names, among)

    @property
    def _shut(self) -> int:
        """The slots that `_reopened` may change, with some more."""
        bodies = self.index.column("Requirements", among=0).groups.items()
        refusing = sum(slots for expr, slots in bodies if expr and expr.literal is False)
        with_cod = self.index.everything & ~self.index.column("RunningCODJob", among=0).absent
        return refusing | with_cod | self.draining

    @cached_property
    def index_if_unloaded(self) -> SlotIndex:
        """The emptied slots, with no load, nobody at the keyboard, and every probe healthy."""
        usual: dict[str, Storable] = {**self._probe_flags, **_UNLOADED}
        keys = [name.lower() for name in usual]

        @cache
        def overlay(present: tuple[bool, ...], probed: tuple[str, ...]) -> ClassAd:
            return ClassAd(dict.fromkeys(probed, True) | dict(compress(usual.items(), present)))

        def unloaded(ad: ClassAd) -> ClassAd:
            probed = tuple([name for name in probe_attributes(ad) if ad.number(name) is None])
            return ad.overlaid(overlay(tuple(map(bool, ad.projected(None).texts(keys))), probed))

        lists = " ".join(set(bulk_lookup.strings_across(self.index.slots, "ProbeAttributes")))
        return self.index_if_empty.varied(unloaded, [*usual, *lists.replace(",", " ").split()])

    @cached_property
    def _probe_flags(self) -> dict[str, bool]:
        """Boolean attributes that look like a probe's, each with its healthy value."""
        # An attribute that was not fetched cannot matter until it is read, and then it is fetched.
        ads = [slot.ad.projected(None) for slot in self.slots_in(self.offered)]
        flags = {}
        for key, name in _by_key(bulk_lookup.names_across(ads)).items():
            is_fault = _PROBE_FAULT.fullmatch(key)
            if (is_fault or _PROBE_HEALTH.fullmatch(key)) and not key.startswith("has"):
                exprs = filter(None, (ad.lookup(key) for ad in ads))
                if all(isinstance(expr.literal, bool) for expr in exprs):
                    flags[name] = not is_fault
        return flags

    def is_changing(self, name: str, slot: ClassAd) -> bool:
        changing = (*_UNLOADED, *self._probe_flags, *probe_attributes(slot))
        return name.lower() in map(str.lower, changing)

    @cached_property
    def slot_names(self) -> list[str]:
        """The attributes of partitionable and static slots. It takes their whole ads."""
        names = bulk_lookup.names_across(slot.ad for slot in self.slots if not slot.is_dynamic)
        return list(_by_key(names).values())

    def is_on_some_slot(self, name: str) -> bool:
        column = self.index.column(name, among=0)
        return bool(self.index.everything & ~column.absent or self.index.defining(name))

    def is_on_some_job(self, name: str) -> bool:
        def find() -> bool:
            return any(bulk_lookup.texts_across(self._job_ads, key)) or self._has_unlisted(key)

        key = name.lower()
        return self.cached(("on some job", key), find)

    @cached_property
    def _job_ads(self) -> list[ClassAd]:
        return [job.ad for job in self.snapshot.jobs]

    @cached_property
    def _statuses(self) -> list[int]:
        return bulk_lookup.integers_across(self._job_ads, "JobStatus")

    def jobs_in(self, statuses: Iterable[JobStatus]) -> list[Job]:
        wanted = set(map(int, statuses))
        return list(compress(self.snapshot.jobs, map(wanted.__contains__, self._statuses)))

    def where(self, test: Callable[[Slot], object], among: int | None = None) -> int:
        numbers = range(len(self.slots)) if among is None else members(among)
        return bits_of(number for number in cancellable(numbers) if test(self.slots[number]))

    def where_alike(self, test: Callable[[Slot], object], *names: str) -> int:
        """As `where`, but far quicker, for a test of only these attributes, of few values."""
        found, left = 0, self.index.everything
        while left:
            number, alike = first(left), left
            for name in names:
                expr = self.slots[number].ad.get(name)
                is_literal = expr is None or expr.literal is not None
                alike &= self.index.column(name).like(number) if is_literal else 1 << number
            found |= alike if test(self.slots[number]) else 0
            left ^= alike
        return found

    @property
    def is_embedded(self) -> bool:
        """Whether our own scheduler, and not HTCondor's negotiator, makes the matches."""
        return any("WorkerPid" in slot.ad for slot in self.slots[:1])

    @cached_property
    def partitionable(self) -> int:
        return self.where_alike(lambda slot: slot.is_partitionable, "PartitionableSlot", "SlotType")

    @cached_property
    def _dynamic(self) -> int:
        return self.where_alike(lambda slot: slot.is_dynamic, "DynamicSlot", "SlotType")

    @cached_property
    def claimed_dynamic(self) -> int:
        return self._dynamic & self.in_state("Claimed")

    @cached_property
    def parent_slots(self) -> int:
        """The slots, without dynamic ones and instances that were made for one job."""
        parents = self.snapshot.slot_by_name
        children = self.where(lambda slot: parent_of(slot.name) in parents, self._dynamic)
        instances = self.where(
            lambda slot: slot.is_instance, self.index.defining("EC2InstanceName")
        )
        return self.index.everything & ~children & ~instances

    @cached_property
    def offered(self) -> int:
        """The slots whose policy can explain anything: all but the claimed children of a slot."""
        return self.parent_slots | self.index.everything & ~self.claimed_dynamic

    def covering(self, among: int) -> int:
        """The offered slots, but no claimed dynamic one if that still covers `among`.

        Their policies may cost a live pool a long query.
        """
        return (
            self.offered if among & self.claimed_dynamic else self.offered & ~self.claimed_dynamic
        )

    def in_state(self, state: str) -> int:
        return self.where_alike(lambda slot: slot.state == state, "State")

    def _of_startds(self, startds: Collection[str]) -> int:
        return self.where(lambda slot: slot.startd in startds) if startds else 0

    @cached_property
    def silent(self) -> int:
        return self._of_startds(self.liveness.silent)

    @cached_property
    def _draining_startds(self) -> set[str]:
        retiring = self.where_alike(lambda slot: slot.activity in RETIRING_ACTIVITIES, "Activity")
        flagged = self.where_alike(lambda slot: slot.ad.flag("Draining"), "Draining")
        suspects = self.slots_in(retiring | flagged | self.in_state("Drained"))
        return {slot.startd for slot in suspects if slot.is_draining}

    @cached_property
    def draining(self) -> int:
        """All slots of a draining startd. In a peaceful shutdown only claimed ones may show it."""
        return self._of_startds(self._draining_startds)

    @cached_property
    def unavailable(self) -> int:
        offline = self.where_alike(lambda slot: slot.ad.flag("Offline"), "Offline")
        return self.silent | self.draining | offline

    @cached_property
    def free(self) -> int:
        return self.where_alike(lambda slot: not slot.is_claimed, "State") & ~self.unavailable

    def zones(self, among: int) -> dict[int, int]:
        """At least the slots `among`, by their minutes ahead of UTC."""

        def find() -> dict[int, int]:
            zones: dict[int, list[int]] = {}
            for number in cancellable(members(slots)):
                zones.setdefault(zone_of(self.slots[number].ad, self.now), []).append(number)
            return {zone: bits_of(numbers) for zone, numbers in zones.items()}

        slots = self.covering(among)
        return self.cached(("zones", slots), find)

    @cached_property
    def number_of(self) -> dict[str, int]:
        return {slot.name: number for number, slot in enumerate(self.slots)}

    @cached_property
    def children(self) -> dict[str, list[Slot]]:
        """Dynamic slots, by their parent's name."""
        children: dict[str, list[Slot]] = {}
        for slot in self.slots:
            if parent := slot.parent_name:
                children.setdefault(parent, []).append(slot)
        return children

    @cached_property
    def running(self) -> dict[str, Job]:
        """The running jobs, by the name of their slot."""
        on_slots = cancellable(self.jobs_in(status for status in JobStatus if status.is_on_a_slot))
        return {job.ad.string("RemoteHost"): job for job in on_slots if "RemoteHost" in job.ad}

    @cached_property
    def idle(self) -> list[Job]:
        return self.jobs_in([JobStatus.IDLE])

    @cached_property
    def whole_idle_jobs(self) -> Sequence[Job]:
        if all(job.is_whole for job in self.idle):
            return self.idle
        if self._read_idle_jobs is None:
            raise ValueError("the idle jobs were only listed; fetch their whole ads first")
        return self._read_idle_jobs(self.snapshot)

    def slots_in(self, bits: int) -> list[Slot]:
        return [self.slots[number] for number in cancellable(members(bits), 1000)]

    def first_in(self, bits: int) -> Slot:
        return self.slots[first(bits)]

    def matching_names(self, job: ClassAd) -> tuple[str, ...]:
        return tuple(sorted(slot.name for slot in self.slots_in(self.index.matching(job))))

    def fitting(self, job: ClassAd) -> int:
        """The slots that would take the job if nothing else were running."""
        return self.index_if_empty.matching(job) & self.parent_slots


def _by_key(names: Iterable[str]) -> dict[str, str]:
    return {name.lower(): name for name in sorted(names)}


def probe_attributes(slot: ClassAd) -> list[str]:
    """What the embedded scheduler's probes have set on this slot."""
    return slot.string("ProbeAttributes").replace(",", " ").split()


def _reopened(ad: ClassAd, draining: Collection[str]) -> ClassAd:
    """The slot once its drain, shutdown or change of claim is over."""
    if not ad.has_fetched("requirements"):
        return ad  # It cannot be matched as it is, so nothing rests on what would change.
    requirements = ad.lookup("requirements")
    is_false = requirements is not None and requirements.literal is False
    if not (is_false or draining or "RunningCODJob" in ad):
        return ad
    slot = Slot.of(ad)
    # The startd itself sets Requirements to false, and then may leave out what they read.
    is_shut = is_false and (slot.startd in draining or slot.is_claimed)
    is_shut |= ad.flag("RunningCODJob")
    if not (is_shut or slot.is_draining):
        return ad
    reopened: dict[str, Storable] = {}
    # HTCondor's drain takes START out of the ad, or puts one of its own there. Ours does neither.
    is_replaced = slot.is_draining and not (is_shut or "WorkerPid" in ad)
    if is_replaced or "Start" not in ad or (is_shut and ad["Start"].literal is False):
        reopened["Start"] = True
    if is_shut:
        reopened["Requirements"] = Expr("START && WithinResourceLimits")
    if is_shut and "WithinResourceLimits" not in ad:
        limits = (
            f"(TARGET.Request{name} =?= undefined || TARGET.Request{name} <= MY.{name})"
            for name in resources_of(ad)
            if name in ad
        )
        reopened["WithinResourceLimits"] = Expr(" && ".join(limits) or "true")
    return ad.without("Draining").updated(reopened)
