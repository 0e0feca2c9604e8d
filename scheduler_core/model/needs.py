"""What a question needs of a pool, so that a live pool can leave the rest unread."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from scheduler_core.classad import to_text
from scheduler_core.classad.references import ANYTHING
from scheduler_core.model.slot import RETIRING_ACTIVITIES

#: Constraints on slots.
EVERY_SLOT = "true"
NOT_DYNAMIC = 'DynamicSlot =!= true && SlotType =!= "Dynamic"'
RETIRING = " || ".join(f'Activity =?= "{each}"' for each in RETIRING_ACTIVITIES)
#: The fields of Snapshot that a live pool reads unless it is told to leave them out.
EVERY_PART = frozenset({"users", "user_caps", "settings", "negotiators", "absent_slots"})
#: The fields that it reads only for a question that names them.
EXTRA_PARTS = frozenset({"daemons"})


@dataclass(frozen=True)
class Needs:
    #: What is needed besides jobs and slots, out of EVERY_PART and EXTRA_PARTS.
    parts: frozenset[str] = EVERY_PART
    #: By a constraint, the expressions that will be evaluated on the slots that it selects. A name
    #: is an expression too, and ANYTHING asks for whole ads.
    slots: Mapping[str, frozenset[str]] = field(default_factory=dict)
    #: Without jobs, no schedd is asked for its queue.
    has_jobs: bool = True

    def reading(self, expressions: Iterable[str], where: str = EVERY_SLOT) -> "Needs":
        wider = self.slots.get(where, frozenset()).union(expressions)
        return replace(self, slots={**self.slots, where: wider})

    def reading_whole(self, where: str = EVERY_SLOT) -> "Needs":
        return self.reading([ANYTHING], where)

    def __or__(self, more: "Needs") -> "Needs":
        """These needs, with what `more` needs of slots."""
        return reduce(lambda some, each: some.reading(*each[::-1]), more.slots.items(), self)

    def only(self, *parts: str) -> "Needs":
        return replace(self, parts=frozenset(parts))

    def also(self, *parts: str) -> "Needs":
        return self.only(*self.parts, *parts)


def named(slots: Collection[str]) -> str:
    """A constraint that selects the slots with these names."""
    return f"member(Name, {to_text(sorted(slots))})"


#: Enough to tell a slot's kind, its state and its job.
SLOT_KINDS = Needs().reading((
    "State", "Activity", "SlotType", "PartitionableSlot", "DynamicSlot", "Draining",
    "EC2InstanceName", "JobId", "GlobalJobId",
))  # fmt: skip
#: What `Slot.total` and `Slot.is_closed` read.
SIZES = ("Cpus", "Memory", "GPUs", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotGPUs")
IS_CLOSED = ("Requirements", "Start", "LastDrainStartTime")
#: What `Machine.drain_note` reads. Only slots that were ever drained have these.
DRAIN_NOTE = ("DrainReason", "LastDrainStartTime", "PeacefulDrainReason", "PeacefulDrainStartTime")
#: Enough for the members of Slot and Machine, and for a table of slots.
SLOT_STATES = SLOT_KINDS.reading((*SIZES, *DRAIN_NOTE, "RemoteUser")).reading(IS_CLOSED, RETIRING)
