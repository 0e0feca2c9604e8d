"""What pool.toml says, as plain data. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.files.recording_options import RecordingOptions

TRUE, FALSE = Expr("true"), Expr("false")
SHORTEST_LEASE = 3.0
DEFAULT_IN_FLIGHT = 1000


@dataclass(frozen=True, slots=True)
class Window:
    """Open on `days` (Monday is 0) from `opens` until `closes`, in minutes after that midnight."""

    days: frozenset[int]
    opens: int
    closes: int


@dataclass(frozen=True, kw_only=True)
class Hours:
    text: str
    windows: tuple[Window, ...]
    #: The zone of these hours, or None for the pool's.
    zone: tzinfo | None = None
    vacate_at_close: bool = False


@dataclass(frozen=True, kw_only=True)
class MachineConfig:
    """A machine. An amount of None is the host's, divided among the machines that leave it out."""

    name: str
    cpus: int | None = None
    memory_mb: int | None = None
    disk_kb: int | None = None
    #: The values for CUDA_VISIBLE_DEVICES.
    gpus: tuple[str, ...] = ()
    #: By device: its properties, which beat those that nvidia-smi gives.
    gpu_properties: Mapping[str, ClassAd] = field(default_factory=dict)
    resources: Mapping[str, int] = field(default_factory=dict)
    #: The number of equal static slots; 0 gives one partitionable slot.
    static_slots: int = 0
    attributes: ClassAd = field(default_factory=ClassAd)
    start: Expr = TRUE
    rank: Expr = field(default=Expr("0.0"))
    is_owner: Expr = FALSE
    suspend: Expr = FALSE
    resume: Expr = TRUE
    preempt: Expr = FALSE
    kill: Expr = FALSE
    vacate_time: float = 10
    hours: Hours | None = None


@dataclass(frozen=True, kw_only=True)
class ProbeConfig:
    name: str
    #: The program and its arguments. No shell is involved.
    command: tuple[str, ...]
    period: float = 60
    timeout: float = 10
    #: The machines whose slots get the probe's attributes; empty means all.
    machines: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GroupConfig:
    name: str
    priority: float = 1
    users: tuple[str, ...] = ()
    unix_groups: tuple[str, ...] = ()
    #: The quota in cores.
    quota: int | None = None
    surplus: bool = False
    hours: Hours | None = None


@dataclass(frozen=True, kw_only=True)
class UserConfig:
    name: str
    priority: float = 1


@dataclass(frozen=True, kw_only=True)
class ApplicationConfig:
    name: str
    #: Executables, or folders that hold them.
    paths: tuple[str, ...]
    priority: float = 1
    hours: Hours | None = None


@dataclass(frozen=True, kw_only=True)
class RouteConfig:
    """A way to a real schedd, which `pool`'s collector lists."""

    name: str
    schedd: str
    pool: str
    #: Chooses vanilla jobs as they are submitted. With None, a job must name the schedd itself.
    when: Expr | None = None
    max_in_flight: int = DEFAULT_IN_FLIGHT
    hours: Hours | None = None
    #: HTCondor's tools run with this group, by which the schedd can tell them from the user's own.
    unix_group: str = ""
    #: Whether the jobs' files are sent to the schedd, which then needs no shared file system.
    spool: bool = False


@dataclass(frozen=True, kw_only=True)
class TransferConfig:
    #: The path of each scheme's plug-in, by the scheme in lower case.
    plugins: Mapping[str, str] = field(default_factory=dict)
    #: How long a server may stay silent.
    stall_timeout: float = 30
    #: How long all of a run's URLs may take, each way.
    time_limit: float = 20 * 3600


@dataclass(frozen=True, kw_only=True)
class EC2Config:
    #: The allowed endpoints. With none, a shared pool reaches no endpoint, and a private one any.
    endpoints: tuple[str, ...] = ()
    #: In a shared pool, who may use the daemon's own credentials.
    credential_users: tuple[str, ...] = ()
    poll_interval: float = 30
    #: An instance that has been missing from the listing for this long does not exist.
    visible_within: float = 300


@dataclass(frozen=True, kw_only=True)
class PoolConfig:
    """The whole policy. With no machines, the pool is the host as one partitionable slot."""

    name: str = ""
    #: The pool's zone, or None for the host's.
    zone: tzinfo | None = None
    shared: bool = False
    admins: tuple[str, ...] = ()
    #: The lease of jobs that name no `job_lease_duration`.
    lease: float = 60
    negotiation_interval: float = 5
    policy_interval: float = 2
    usage_interval: float = 2
    #: Where jobs get their scratch folders; empty leaves that to the daemon.
    scratch: str = ""
    history_limit: int = 10_000
    usage_half_life: float = 86_400
    #: How long smaller jobs may overtake a large one before room is kept for it.
    reserve_after: float = 10
    preemption: bool = False
    #: How long a job runs before it can be preempted.
    preempt_after: float = 3600
    #: System policy by HTCondor's knob name, such as SYSTEM_PERIODIC_HOLD.
    system_policy: Mapping[str, Expr] = field(default_factory=dict)
    #: Concurrency limits, by lower-case name.
    limits: Mapping[str, float] = field(default_factory=dict)
    machines: Mapping[str, MachineConfig] = field(default_factory=dict)
    probes: Mapping[str, ProbeConfig] = field(default_factory=dict)
    groups: Mapping[str, GroupConfig] = field(default_factory=dict)
    users: Mapping[str, UserConfig] = field(default_factory=dict)
    applications: Mapping[str, ApplicationConfig] = field(default_factory=dict)
    routes: Mapping[str, RouteConfig] = field(default_factory=dict)
    transfer: TransferConfig = field(default_factory=TransferConfig)
    ec2: EC2Config = field(default_factory=EC2Config)
    #: With None, the pool is not recorded.
    record: RecordingOptions | None = None
