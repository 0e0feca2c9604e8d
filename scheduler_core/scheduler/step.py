"""What goes into a step of the scheduler besides the event, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from scheduler_core.classad import ClassAd
from scheduler_core.model import Job, JobId, Result
from scheduler_core.scheduler.commands import LOCAL_BACKEND, Command


class Instant(NamedTuple):
    """A moment on two clocks: calendars use `wall` (Unix time), and intervals `monotonic`."""

    wall: float
    monotonic: float


@dataclass(frozen=True, kw_only=True)
class Host:
    """The computer that the scheduler runs on."""

    name: str = "localhost"
    cpus: int = 1
    memory_mb: int = 1024
    disk_kb: int = 100 * 1024**2
    zone: tzinfo = UTC
    #: Attributes of every slot ad: Arch, OpSys, OpSysAndVer and the like.
    attributes: ClassAd = field(default_factory=ClassAd)
    #: Each GPU's properties, by its number for CUDA_VISIBLE_DEVICES.
    gpus: Mapping[str, ClassAd] = field(default_factory=dict)
    #: Why jobs are not kept in cgroups; empty if they are, or if nothing really runs.
    cgroup_problem: str = ""
    #: The backends that this host has. A job that needs another is refused.
    backends: frozenset[str] = frozenset({LOCAL_BACKEND})


class RecordKey(NamedTuple):
    """Names one saved record. Its value is ASCII JSON text, in the format of `saved_form`."""

    kind: str
    name: str


class JobEventKind(IntEnum):
    """Kinds of job event, numbered as in HTCondor's job event log."""

    SUBMITTED = 0
    EXECUTING = 1
    EVICTED = 4
    TERMINATED = 5
    ABORTED = 9
    SUSPENDED = 10
    UNSUSPENDED = 11
    HELD = 12
    RELEASED = 13


@dataclass(frozen=True, slots=True)
class JobEvent:
    kind: JobEventKind
    job: JobId
    at: float
    #: The job's ad just after the event: exit code, hold codes, usage, UserLog.
    ad: ClassAd
    #: The submitter's uid.
    uid: int
    reason: str = ""
    #: True for an eviction in which the job ended by itself, and is to run again.
    has_exited: bool = False


@dataclass(frozen=True, slots=True)
class Submitted:
    #: Each cluster's number, with its count of jobs.
    clusters: tuple[tuple[int, int], ...]

    @property
    def ids(self) -> list[JobId]:
        return [JobId(number, proc) for number, count in self.clusters for proc in range(count)]


@dataclass(frozen=True, slots=True)
class Refusal:
    """The reply to a request that changed nothing."""

    message: str
    #: False if the request itself is wrong; true if this caller or this pool may not do it.
    is_denied: bool = False


Reply: TypeAlias = Submitted | Refusal | list[Result] | int | None


@dataclass(slots=True)
class Step:
    """Save `changes` and `finished` in one transaction. Only then reply, and do the rest.

    If they cannot be saved, drop the Scheduler and make a new one from what was.
    """

    #: Records to save. A value of None deletes the record.
    changes: dict[RecordKey, str | None] = field(default_factory=dict)
    #: Jobs that left the queue, for the history.
    finished: list[Job] = field(default_factory=list)
    reply: Reply = None
    commands: list[Command] = field(default_factory=list)
    #: Events of the jobs that name an event log.
    events: list[JobEvent] = field(default_factory=list)
    #: Sentences for the admin's log.
    notices: list[str] = field(default_factory=list)
