"""The slots on offer in one Tick, and what a job would get from each."""

from typing import NamedTuple

from scheduler_core.classad import BudgetExceeded, ClassAd
from scheduler_core.classad.values import truth
from scheduler_core.matching.match import matches
from scheduler_core.matching.partitionable import (
    QUANTA,
    Resources,
    carve,
    covers,
    fitting_gpus,
    requested,
)
from scheduler_core.scheduler.lifecycle import eval_budget
from scheduler_core.scheduler.startd.slot_ads import machine_ad, unclaimed_ad
from scheduler_core.scheduler.state.machine import FreeResources, MachineState
from scheduler_core.scheduler.state.state import State

_SMALLEST_SLOT = dict.fromkeys(QUANTA, 1)


class Offer(NamedTuple):
    machine: MachineState
    room: FreeResources
    ad: ClassAd


class Offers:
    """The slots on offer. Ads are made on demand, since most Ticks need few or none."""

    def __init__(self, state: State) -> None:
        self._state = state
        #: The names of the machines that take work.
        self.open = {name for name, each in state.machines.items() if state.takes_work(each)}
        self._shared: dict[MachineState, ClassAd] = {}
        self._if_empty: dict[MachineState, list[Offer]] = {}
        self._free: dict[MachineState, list[Offer]] = {}

    def if_empty(self, machine: MachineState) -> list[Offer]:
        """The machine's slots as they would be with nothing running."""
        if machine not in self._if_empty:
            self._if_empty[machine] = self._offers(machine, machine.empty_slots())
        return self._if_empty[machine]

    def free(self, machine: MachineState) -> list[Offer]:
        """The slots that can take a job now."""
        if machine not in self._free:
            free_slots = machine.free_slots() if machine.name in self.open else []
            usable = [room for room in free_slots if covers(room.resources, _SMALLEST_SLOT)]
            self._free[machine] = self._offers(machine, usable)
        return self._free[machine]

    def has_room(self) -> bool:
        return any(map(self.free, self._state.machines.values()))

    def forget(self, machine: MachineState) -> None:
        self._free.pop(machine, None)

    def _offers(self, machine: MachineState, slots: list[FreeResources]) -> list[Offer]:
        if slots and machine not in self._shared:
            self._shared[machine] = machine_ad(self._state, machine)
        return [Offer(machine, r, unclaimed_ad(machine, self._shared[machine], r)) for r in slots]


def resources_from(state: State, job: ClassAd, offer: Offer) -> Resources | None:
    """The slot that the job would get, if the two match. Raises JobTooCostly."""
    if not _matches(state, job, offer.ad):
        return None
    try:
        request = requested(job, offer.ad, offer.room.resources, state.context)
    except BudgetExceeded:
        return None
    if request["GPUs"] > len(gpus_for(state, job, offer)):
        return None
    grant = carve(request, offer.room.resources)
    return grant if grant is None or offer.machine.is_partitionable else offer.room.resources


def gpus_for(state: State, job: ClassAd, offer: Offer) -> list[str]:
    """The slot's GPUs that suit the job."""
    gpus = offer.room.gpus
    return fitting_gpus(job, offer.ad, gpus, state.context) if gpus else []


def _matches(state: State, job: ClassAd, slot: ClassAd) -> bool:
    if matches(job, slot, state.quick_context):
        return True
    # The match may have failed for lack of budget, which the matcher does not report.
    return (
        truth(eval_budget.job_value(state, job, "Requirements", slot)) is True
        and truth(eval_budget.slot_value(state, slot, "Requirements", job)) is True
    )
