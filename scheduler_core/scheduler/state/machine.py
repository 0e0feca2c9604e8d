"""A machine: its resources, who holds them, and whether its worker is there."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import MachineConfig
from scheduler_core.matching.partitionable import Resources, covers, remainder
from scheduler_core.model.drain_note import DrainNote
from scheduler_core.scheduler.state.jobs import SILENT_AFTER, LiveRun


class FreeResources(NamedTuple):
    """What a static or a partitionable slot has to give."""

    slot: str
    resources: Resources
    gpus: tuple[str, ...]


@dataclass(slots=True, eq=False)
class MachineState:
    config: MachineConfig
    total: Resources
    #: When the machine last changed state, by the wall clock.
    since: float
    #: The attributes that all its slots share, and that seldom change.
    base: ClassAd = field(default_factory=ClassAd)
    #: By slot name. A slot is nothing but its run, so a dynamic one cannot outlive its job.
    runs: dict[str, LiveRun] = field(default_factory=dict)
    #: None unless the machine is draining.
    drain: DrainNote | None = None
    #: The machine was taken out of pool.toml, and stays only until its runs end.
    is_retired: bool = False
    worker_pid: int = 0
    #: The monotonic time of the worker's last heartbeat.
    heard: float | None = None
    has_worker: bool = False
    keyboard_idle: float | None = None

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def is_draining(self) -> bool:
        return self.drain is not None

    @property
    def is_partitionable(self) -> bool:
        return not self.config.static_slots

    def is_heard(self, now: float) -> bool:
        return self.has_worker and self.heard is not None and now - self.heard <= SILENT_AFTER

    def is_responsive(self, now: float) -> bool:
        """Whether the worker is alive, and no run of an earlier worker is still silent."""
        return self.is_heard(now) and not any(run.is_silent(now) for run in self.runs.values())

    def free(self) -> Resources:
        return remainder(self.total, (run.grant.resources for run in self.runs.values()))

    def empty_slots(self) -> list[FreeResources]:
        """The machine's slots as they are with nothing running."""
        if self.is_retired:
            return []
        count = self.config.static_slots or 1
        share = {name: amount // count for name, amount in self.total.items()}
        slots = []
        for index in range(count):
            gpus = self.config.gpus[index::count]
            # What cannot be split evenly, such as one GPU, goes to the first slots.
            extras = {
                name: share[name] + (index < self.total[name] % count)
                for name in self.config.resources
            }
            resources = {**share, **extras, "GPUs": len(gpus)}
            slots.append(FreeResources(f"slot{index + 1}@{self.name}", resources, gpus))
        return slots

    def free_slots(self) -> list[FreeResources]:
        """The unclaimed slots. Runs from before a reload may be in the way of some."""
        free = self.free()
        taken = {gpu for run in self.runs.values() for gpu in run.grant.gpus}
        slots = [room for room in self.empty_slots() if room.slot not in self.runs]
        if self.is_partitionable:
            gpus = tuple(gpu for gpu in self.config.gpus if gpu not in taken)
            return [FreeResources(room.slot, {**free, "GPUs": len(gpus)}, gpus) for room in slots]
        usable = []
        for room in slots:
            if covers(free, room.resources) and taken.isdisjoint(room.gpus):
                usable.append(room)
                free = remainder(free, [room.resources])
        return usable

    def new_dynamic_name(self) -> str:
        names = (f"slot1_{number}@{self.name}" for number in itertools.count(1))
        return next(name for name in names if name not in self.runs)
