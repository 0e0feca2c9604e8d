"""What is known of one reading of the pool without loading it."""

import time
from collections import Counter
from typing import NamedTuple

from scheduler_core.classad.bulk_lookup import integers_across
from scheduler_core.model import JobStatus, Snapshot
from scheduler_core.support.cancel import yielding


def idle_running_and_held(snapshot: Snapshot) -> tuple[int, int, int]:
    counts = Counter(integers_across([job.ad for job in snapshot.jobs], "JobStatus"))
    running = sum(counts[status] for status in JobStatus if status.is_on_a_slot)
    return counts[JobStatus.IDLE], running, counts[JobStatus.HELD]


class Figures(NamedTuple):
    idle: int
    running: int
    held: int
    #: What is in use, with memory in MB.
    cores: float = 0
    memory: float = 0
    gpus: float = 0

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Figures":
        in_use = (
            sum(machine.in_use(name) for machine in yielding(snapshot.machines, 20))
            for name in ("Cpus", "Memory", "GPUs")
        )
        return cls(*idle_running_and_held(snapshot), *in_use)


class Moment(NamedTuple):
    #: By the pool's clock.
    time: int
    figures: Figures
    #: Whether nothing was recorded for a while before it.
    is_after_gap: bool
    #: Whether a schedd or the collector did not answer, so that its part is old or missing.
    has_silent_feed: bool
    #: The seconds after which the next reading was due.
    interval: float = 60

    @property
    def holds_until(self) -> float:
        """The last time that it answers for, if no reading followed in good time."""
        return self.time + 2 * self.interval + 3


class Event(NamedTuple):
    time: int
    #: A job's id, or the name of a machine, a daemon, a rule, a user or the pool.
    subject: str
    kind: str
    text: str
    #: For a job: the machine that the event is to do with, and its owner.
    machine: str = ""
    owner: str = ""


def local_time(seconds: float) -> str:
    """A time as --as-of takes it."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
