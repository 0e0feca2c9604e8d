"""What the scheduler is told: requests from clients, and reports from backends and workers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import JobAction, JobId, MachineAction

#: A run's id: at most 64 characters of `[A-Za-z0-9.-]`, never used twice, even by another pool.
RunId: TypeAlias = str


@dataclass(frozen=True, slots=True)
class Caller:
    """Who is asking, as the operating system says. It never comes from the request."""

    user: str
    uid: int
    unix_groups: tuple[str, ...] = ()
    #: True for the account that runs the daemon. pool.toml may name more admins.
    is_admin: bool = False


@dataclass(frozen=True, slots=True)
class ReserveCluster:
    """Reserve a cluster number, which a client needs to expand `$(Cluster)`. The reply is it."""

    caller: Caller


@dataclass(frozen=True, slots=True)
class NewCluster:
    common: ClassAd
    #: What each job adds to `common`, in order of ProcId.
    jobs: Sequence[ClassAd]
    #: A number from ReserveCluster, or None for the next one.
    number: int | None = None


@dataclass(frozen=True, slots=True)
class Submit:
    """Queue all of these jobs or none. The ads are untrusted. The reply is Submitted or Refusal."""

    caller: Caller
    clusters: Sequence[NewCluster]
    #: The real path of each `Cmd`. A command that is left out belongs to no application.
    resolved_commands: Mapping[str, str] = field(default_factory=dict)
    #: A repeat of a request that has an id gets the same reply, and changes nothing.
    request_id: str = ""


@dataclass(frozen=True, slots=True)
class ActOnJobs:
    """Act on jobs. The reply is a Result for each id."""

    caller: Caller
    action: JobAction
    ids: Sequence[JobId]
    request_id: str = ""


@dataclass(frozen=True, slots=True)
class ActOnMachines:
    """Act on machines. The reply is a Result for each name."""

    caller: Caller
    action: MachineAction
    names: Sequence[str]
    request_id: str = ""


@dataclass(frozen=True, slots=True)
class SetUsage:
    """Replace users' recent usage. The reply is a Result for each name."""

    caller: Caller
    #: The users' names, as in their ads.
    names: Sequence[str]
    cores: float


@dataclass(frozen=True, slots=True)
class Reschedule:
    pass


@dataclass(frozen=True, slots=True)
class Reconfigure:
    """Take a new policy. The reply is None, or a Refusal if the running policy has to stay."""

    config: PoolConfig


@dataclass(frozen=True, slots=True)
class Tick:
    """Do a bounded share of what is due. Matchmaking and every timer run on this event alone."""


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """A machine's worker is alive, and renews these runs' leases. Until then it gets no work."""

    machine: str
    worker_pid: int
    runs: Collection[RunId] = ()
    #: The host's load average.
    load: float = 0.0
    keyboard_idle: float | None = None


@dataclass(frozen=True, slots=True)
class WorkerLost:
    """A worker ended. Its slots take no work until a Heartbeat, and its runs keep their leases."""

    machine: str


@dataclass(frozen=True, slots=True)
class ProbeFinished:
    name: str
    #: What the probe printed, or None if it failed or hung; `problem` then says how.
    attributes: ClassAd | None
    problem: str = ""


@dataclass(frozen=True, slots=True)
class HostExamined:
    """What took a program's run to find out about the host. It replaces these fields of Host."""

    attributes: ClassAd
    gpus: Mapping[str, ClassAd]


@dataclass(frozen=True, slots=True)
class Usage:
    """What a run's whole process tree has used so far."""

    user_cpu: float = 0.0
    system_cpu: float = 0.0
    memory_kb: int = 0
    disk_kb: int = 0


@dataclass(frozen=True, slots=True)
class RunStarted:
    """The run is executing. Saying so again, as after an adoption, does no harm."""

    run: RunId
    #: When the run began, by the wall clock, if that was not just now.
    at: float | None = None


@dataclass(frozen=True, slots=True)
class RunWaiting:
    """A remote run is alive, but not executing: it is queued, or was evicted. Its job is idle."""

    run: RunId
    reason: str


@dataclass(frozen=True, slots=True)
class RunMeasured:
    run: RunId
    usage: Usage


@dataclass(frozen=True, slots=True)
class ScratchMeasured:
    run: RunId
    disk_kb: int
    #: The folder has grown, and takes up more than is left on its nearly full disk.
    fills_disk: bool = False


@dataclass(frozen=True, slots=True)
class RunNoted:
    """Save attributes in the job's ad: a pid, an instance id, a remote job's id.

    Once a handed-off run's GridJobId is saved, AdoptRun follows with the ad that has it.
    """

    run: RunId
    attributes: ClassAd


@dataclass(frozen=True, slots=True)
class RunSilent:
    """A remote run cannot be reached, or a kill cannot be confirmed. It is not replaced."""

    run: RunId
    #: What is wrong, or empty when the run is heard from again.
    problem: str


@dataclass(frozen=True, slots=True)
class Exited:
    """The run ended by itself, before any signal of ours."""

    code: int = 0
    signal: int | None = None


@dataclass(frozen=True, slots=True)
class Stopped:
    """The run is gone with no result: we stopped it, it never began, or the host rebooted."""

    reason: str = ""
    #: Seconds before the job may be tried again.
    retry_after: float = 0


@dataclass(frozen=True, slots=True)
class RunFailed:
    """The run could not be started, or its output could not be delivered. The job is held."""

    reason: str
    code: int
    subcode: int = 0
    #: Where the undelivered output stays until ForgetRun.
    kept_folder: str = ""


Ending: TypeAlias = Exited | Stopped | RunFailed


@dataclass(frozen=True, slots=True)
class RunEnded:
    """Nothing of the run is left alive, and it can never start. This has been confirmed."""

    run: RunId
    ending: Ending
    usage: Usage | None = None
    #: When the run ended, by the wall clock, if that was not just now.
    at: float | None = None


Request: TypeAlias = Submit | ActOnJobs | ActOnMachines
RunReport: TypeAlias = (
    RunStarted | RunWaiting | RunMeasured | ScratchMeasured | RunNoted | RunSilent | RunEnded
)
HostReport: TypeAlias = Heartbeat | WorkerLost | ProbeFinished | HostExamined
Event: TypeAlias = (
    Request | ReserveCluster | SetUsage | Reschedule | Reconfigure | RunReport | HostReport | Tick
)
