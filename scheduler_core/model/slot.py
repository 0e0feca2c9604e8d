"""Slots, and the machines that they belong to."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap

from scheduler_core.classad import ClassAd
from scheduler_core.model.drain_note import DrainNote
from scheduler_core.model.identity import are_same
from scheduler_core.model.job import JobRef

_DYNAMIC_SUFFIX = re.compile(r"^([^@]*)_\d+(?=@|$)")
_WORKING_STATES = ("Claimed", "Preempting", "Matched")
#: A slot that is retiring shows the second while its job is suspended.
RETIRING_ACTIVITIES = ("Retiring", "Suspended")


def startd_of(slot_name: str) -> str:
    return slot_name.partition("@")[2] or slot_name


def parent_of(slot_name: str) -> str:
    """The name of a dynamic slot's partitionable one."""
    found = _DYNAMIC_SUFFIX.match(slot_name)
    return found[1] + slot_name[found.end() :] if found else slot_name


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    ad: ClassAd

    @classmethod
    def of(cls, ad: ClassAd) -> "Slot":
        return cls(ad.string("Name"), ad)

    @property
    def machine(self) -> str:
        return self.ad.string("Machine") or self.name.rpartition("@")[2]

    @property
    def startd(self) -> str:
        """The name that a drain is sent to. It differs from `machine` where a host runs several."""
        return startd_of(self.name)

    @property
    def state(self) -> str:
        return self.ad.string("State")

    @property
    def activity(self) -> str:
        return self.ad.string("Activity")

    @property
    def is_partitionable(self) -> bool:
        return self.ad.flag("PartitionableSlot") or self.ad.string("SlotType") == "Partitionable"

    @property
    def is_dynamic(self) -> bool:
        return self.ad.flag("DynamicSlot") or self.ad.string("SlotType") == "Dynamic"

    @property
    def is_instance(self) -> bool:
        """An EC2 instance that the embedded scheduler runs for one job, and no other can use."""
        return "EC2InstanceName" in self.ad and "GridResource" in self.ad

    @property
    def parent_name(self) -> str | None:
        """The partitionable slot that a dynamic one was cut from."""
        return parent_of(self.name) if self.is_dynamic else None

    @property
    def is_claimed(self) -> bool:
        return self.state in _WORKING_STATES

    @property
    def is_busy(self) -> bool:
        """Whether a job is on it, and not just a claim."""
        return self.is_claimed and self.activity != "Idle"

    @property
    def global_job_id(self) -> str:
        return self.ad.string("GlobalJobId")

    @property
    def job_ref(self) -> JobRef | None:
        """Its job, with the name of the schedd."""
        with suppress(ValueError):
            return JobRef.parse(self.global_job_id.rpartition("#")[0])
        return None

    @property
    def is_closed(self) -> bool:
        """Whether it refuses every job, as the slots of a startd that is shutting down do."""
        # A startd that was ever drained closes its slots with that drain's START.
        names = ["Requirements", *["Start"] * ("LastDrainStartTime" in self.ad)]
        return any(expr.literal is False for expr in filter(None, map(self.ad.get, names)))

    @property
    def is_shutting_down(self) -> bool:
        """Whether it waits for its job to end, and then takes no other."""
        return self.activity in RETIRING_ACTIVITIES and self.is_closed

    @property
    def is_draining(self) -> bool:
        return self.ad.flag("Draining") or self.state == "Drained" or self.is_shutting_down

    def total(self, resource: str) -> float:
        """How much of "Cpus", "Memory", "Disk", "GPUs" or a custom resource the slot was given."""
        total = self.ad.number(f"TotalSlot{resource}") if self.is_partitionable else None
        return (self.ad.number(resource) or 0) if total is None else total

    def in_use(self, resource: str) -> float:
        """How much is claimed; of a partitionable slot, what its dynamic slots hold."""
        if self.is_partitionable:
            return self.total(resource) - (self.ad.number(resource) or 0)
        return self.total(resource) if self.is_claimed else 0


@dataclass(frozen=True, slots=True)
class Machine:
    """A startd with its slots, of which it has none while it is switched off."""

    name: str
    slots: tuple[Slot, ...]
    _amounts: dict[str, tuple[float, float]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def total(self, resource: str) -> float:
        return (self._amounts.get(resource) or self._add_up(resource))[0]

    def in_use(self, resource: str) -> float:
        return (self._amounts.get(resource) or self._add_up(resource))[1]

    def _add_up(self, resource: str) -> tuple[float, float]:
        slots: Sequence[Slot] = self.slots
        if len(slots) > 1:
            names = {slot.name for slot in slots if not slot.is_dynamic}
            slots = [slot for slot in slots if slot.parent_name not in names]
        total = sum(slot.total(resource) for slot in slots)
        self._amounts[resource] = total, total and sum(slot.in_use(resource) for slot in slots)
        return self._amounts[resource]

    @property
    def is_draining(self) -> bool:
        return not self.slots or any(slot.is_draining for slot in self.slots)

    @property
    def busy_slots(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.is_busy]

    @property
    def drain_note(self) -> DrainNote | None:
        """None unless a slot is draining. A peaceful shutdown has only what we put in its ads."""
        draining = [slot.ad for slot in self.slots if slot.is_draining]
        if not draining:
            return None
        ad = max(draining, key=lambda each: each.flag("Draining"))
        text, since = "PeacefulDrainReason", "PeacefulDrainStartTime"
        if ad.flag("Draining"):
            text, since = "DrainReason", "LastDrainStartTime"
        return DrainNote.parse(ad.string(text), ad.integer(since) or None)

    def why_draining(self, now: float) -> str:
        if not self.slots:
            return "its startd is off, so only the audit has the reason"
        return note.describe(now) if (note := self.drain_note) else ""

    @property
    def is_safe_to_reboot(self) -> bool:
        """Whether the machine takes no new job, and has none left."""
        return all(
            slot.state == "Drained" and slot.activity == "Idle" and not slot.in_use("Cpus")
            for slot in self.slots
        )


def machines_of(slots: Iterable[Slot], earlier: Iterable[Machine] = ()) -> tuple[Machine, ...]:
    """An `earlier` machine whose slots are the same is used again, with what it has added up."""
    groups: dict[str, list[Slot]] = {}
    for slot in slots:
        groups.setdefault(slot.startd, []).append(slot)
    known = {machine.name: machine for machine in earlier}

    def machine(name: str, members: list[Slot]) -> Machine:
        old = known.get(name)
        return old if old and are_same(old.slots, members) else Machine(name, tuple(members))

    return tuple(starmap(machine, groups.items()))
