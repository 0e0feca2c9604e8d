"""Jobs, their ids, and choosing among jobs whose whole ads are at hand."""

import re
import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeVar

from scheduler_core.classad import UNDEFINED, ClassAd, Context, Expr, holds
from scheduler_core.classad.arguments import split_arguments

_REF = re.compile(r"(?:(.+)#)?([0-9]{1,9})(?:\.([0-9]{1,9}))?")
_FACTORY_PROC = -1


class JobId(NamedTuple):
    """`schedd` is set exactly when the pool covers several schedds."""

    cluster: int
    proc: int
    schedd: str = ""

    @property
    def is_factory(self) -> bool:
        """Whether this names a cluster's job factory, and not one of its jobs."""
        return self.proc == _FACTORY_PROC

    def __str__(self) -> str:
        number = str(self.cluster) if self.is_factory else f"{self.cluster}.{self.proc}"
        return f"{self.schedd}#{number}" if self.schedd else number


class JobRef(NamedTuple):
    """What a person types: `[SCHEDD#]CLUSTER[.PROC]`. What it leaves out matches anything."""

    cluster: int
    proc: int | None = None
    schedd: str = ""

    @classmethod
    def parse(cls, text: str) -> "JobRef":
        match = _REF.fullmatch(text.strip())
        if match is None:
            raise ValueError(f"{text!r} is not a job; write CLUSTER.PROC, such as 12.0, or CLUSTER")
        return cls(int(match[2]), int(match[3]) if match[3] else None, match[1] or "")

    def covers(self, job: JobId) -> bool:
        return (
            self.cluster == job.cluster
            and self.proc in (None, job.proc)
            and self.schedd in ("", job.schedd)
        )

    @property
    def factory(self) -> JobId:
        """The id that its cluster's factory has, if there is one."""
        return JobId(self.cluster, _FACTORY_PROC, self.schedd)

    def __str__(self) -> str:
        proc = _FACTORY_PROC if self.proc is None else self.proc
        return str(JobId(self.cluster, proc, self.schedd))


class JobStatus(IntEnum):
    UNKNOWN = 0
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")

    @property
    def is_on_a_slot(self) -> bool:
        return self in (JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)

    @property
    def is_finished(self) -> bool:
        return self in (JobStatus.REMOVED, JobStatus.COMPLETED)


_STATUSES = {status.value: status for status in JobStatus}


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    GRID = 9
    JAVA = 10
    PARALLEL = 11
    LOCAL = 12
    VM = 13


@dataclass(frozen=True, slots=True)
class Job:
    id: JobId
    ad: ClassAd
    #: False if `ad` holds only LISTING_ATTRIBUTES, and what they refer to. Such an ad must not be
    #: matched or debugged, as what was not fetched would read as undefined: ask for the whole one.
    is_whole: bool = True

    @classmethod
    def of(cls, ad: ClassAd, schedd: str = "", *, is_whole: bool = True) -> "Job":
        return cls(JobId(ad.integer("ClusterId"), ad.integer("ProcId"), schedd), ad, is_whole)

    @property
    def status(self) -> JobStatus:
        return _STATUSES.get(self.ad.integer("JobStatus"), JobStatus.UNKNOWN)

    @property
    def owner(self) -> str:
        return self.ad.string("Owner") or self.ad.string("User").partition("@")[0]

    @property
    def command(self) -> str:
        """The executable's name, with its arguments."""
        arguments = self.ad.string("Arguments")
        if "'" in arguments:
            with suppress(ValueError):  # HTCondor quotes each space by itself, which reads badly
                arguments = shlex.join(split_arguments(arguments))
        arguments = arguments or self.ad.string("Args")
        return f"{self.ad.string('Cmd').rpartition('/')[2]} {arguments}".strip()

    @property
    def needs_slot(self) -> bool:
        universe = self.ad.integer("JobUniverse", Universe.VANILLA)
        return universe not in (Universe.SCHEDULER, Universe.LOCAL, Universe.GRID)

    @property
    def is_dagman(self) -> bool:
        return self.ad.integer("JobUniverse") in (Universe.SCHEDULER, Universe.LOCAL) and (
            self.ad.string("Cmd").removesuffix(".exe").endswith("condor_dagman")
        )

    @property
    def dagman(self) -> JobId | None:
        """The DAGMan job that submitted this one."""
        cluster = self.ad.integer("DAGManJobId")
        return JobId(cluster, 0, self.id.schedd) if cluster > 0 else None


@dataclass(frozen=True, slots=True)
class Factory:
    """A cluster whose jobs are made a few at a time (late materialization)."""

    id: JobId
    ad: ClassAd

    @classmethod
    def of(cls, ad: ClassAd, schedd: str = "") -> "Factory":
        """Make a factory from the cluster's ad, or from any of its jobs, which inherit it."""
        return cls(JobId(ad.integer("ClusterId"), _FACTORY_PROC, schedd), ad.without("ProcId"))

    @property
    def unmade(self) -> int:
        made = self.ad.integer("JobMaterializeNextProcId")
        return max(0, self.ad.integer("TotalSubmitProcs") - made)

    @property
    def is_paused(self) -> bool:
        """Holding a whole cluster pauses its factory, and releasing its jobs does not undo that."""
        return self.ad.flag("JobMaterializePaused")

    def has_yet_to_make(self, ref: JobRef) -> bool:
        made = self.ad.integer("JobMaterializeNextProcId")
        is_here = not self.id.schedd or ref.schedd in ("", self.id.schedd)
        procs = range(made, made + self.unmade)
        return is_here and ref.cluster == self.id.cluster and (ref.proc or 0) in procs


#: Each of these asks for a container. The last is the image itself, as many sites have it.
CONTAINER_REQUESTS = ("WantContainer", "WantDocker", "SingularityImage")


def wants_container(job: ClassAd) -> bool:
    exprs = filter(None, map(job.get, CONTAINER_REQUESTS))
    return any(expr.literal not in (False, "", UNDEFINED) for expr in exprs)


#: What every job in a snapshot has, if it has it at all: enough for tables, plans and previews.
LISTING_ATTRIBUTES = (
    "AccountingGroup", "AcctGroup", "Args", "Arguments", "AutoClusterId", "ClusterId", "Cmd",
    "DAGManJobId", "DAGNodeName", "DAG_NodesDone", "DAG_NodesTotal", "DeferralTime", "DiskUsage",
    "EnteredCurrentStatus", "GlobalJobId", "HoldReason", "HoldReasonCode", "HoldReasonSubCode",
    "ImageSize", "JobBatchName", "JobCurrentStartDate", "JobLeaseDuration", "JobPrio", "JobStatus",
    "JobUniverse", "LastRemoteHost", "MemoryUsage", "NumHolds", "NumJobStarts", "NumShadowStarts",
    "Owner", "ProcId", "QDate", "RemoteHost", "RemoteSysCpu", "RemoteUserCpu",
    "RemoteWallClockTime", "RequestCpus", "RequestDisk", "RequestGPUs", "RequestMemory",
    "ResidentSetSize", "ServerTime", "TotalSubmitProcs", "User",
)  # fmt: skip


Chosen = TypeVar("Chosen", Job, Factory)


def select(
    candidates: Iterable[Chosen],
    refs: Collection[JobId | JobRef] | None,
    constraint: Expr | None,
    context: Context,
) -> tuple[Chosen, ...]:
    """The candidates that `refs` and `constraint` both select; None selects all.

    Raises BudgetExceeded.
    """
    if refs is not None:
        wanted = set(refs)
        candidates = (each for each in candidates if not wanted.isdisjoint(spellings(each.id)))
    if constraint is not None:
        candidates = (each for each in candidates if holds(constraint, each.ad, None, context))
    return tuple(candidates)


def spellings(job: JobId) -> set[JobRef]:
    """Every reference that covers this job."""
    return {JobRef(job.cluster, proc, at) for proc in (job.proc, None) for at in (job.schedd, "")}
