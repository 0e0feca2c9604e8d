"""What remains of a partitionable slot as jobs are cut out of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, Storable
from scheduler_core.matching.match import matches
from scheduler_core.matching.partitionable import (
    Resources,
    carve,
    fitting_gpus,
    requested,
    resources_of,
)


@dataclass(frozen=True)
class Leftovers:
    slot: ClassAd
    room: Resources
    context: Context
    #: The dynamic slots that were cut.
    grants: tuple[Resources, ...] = ()

    @classmethod
    def of(cls, slot: ClassAd, context: Context) -> Self:
        return cls(slot, {name: slot.integer(name) for name in resources_of(slot)}, context)

    @cached_property
    def ad(self) -> ClassAd:
        counted = self.slot.has_fetched("numdynamicslots")
        count = self.slot.integer("NumDynamicSlots") + len(self.grants) if counted else None
        return self.slot.updated({**self.room, **({"NumDynamicSlots": count} if count else {})})

    def after(self, job: ClassAd, most: int, *, is_matched: bool) -> Self:
        """With up to `most` such jobs cut out. The first needs no test if it `is_matched`."""
        try:
            request = requested(job, self.ad, self.room, self.context)
        except BudgetExceeded:
            return self
        steps = [self]
        while len(steps) <= most and (grant := carve(request, steps[-1].room)):
            steps.append(steps[-1]._without(job, grant))
        # Less room seldom makes a match, so if the last job matches, those before it do too.
        while len(steps) > 1 + is_matched and not matches(job, steps[-2].ad, self.context):
            steps.pop()
        return steps[-1]

    def _without(self, job: ClassAd, grant: Resources) -> Self:
        slot = self.slot
        if grant["GPUs"] and slot.has_fetched("availablegpus") and "AvailableGPUs" in slot:
            slot = slot.updated({"AvailableGPUs": self._gpus_left(job, grant["GPUs"])})
        room = {name: amount - grant[name] for name, amount in self.room.items()}
        return replace(self, slot=slot, room=room, grants=(*self.grants, grant))

    def _gpus_left(self, job: ClassAd, count: int) -> Storable:
        names = self.slot["AvailableGPUs"].text.strip("{} ").split(",")
        taken = fitting_gpus(job, self.slot, names, self.context)[:count]
        return Expr(f"{{{','.join(name for name in names if name not in taken)}}}")
