"""What usage and right-sizing need to know of a job that has left the queue."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import names_in
from scheduler_core.model.job import Job, JobRef, JobStatus, Universe
from scheduler_core.model.slot import startd_of
from scheduler_core.model.snapshot import Feed

#: What `FinishedJob.of` reads, with the attributes that MemoryUsage is usually made of.
ATTRIBUTES = (
    "AccountingGroup", "AcctGroup", "ClusterId", "Cmd", "CommittedTime", "CompletionDate",
    "CpusProvisioned", "CpusUsage", "CumulativeRemoteSysCpu", "CumulativeRemoteUserCpu",
    "CumulativeSuspensionTime", "EnteredCurrentStatus", "ExitBySignal", "ExitCode",
    "GPUsProvisioned", "HoldReasonCode", "JobBatchName", "JobCurrentStartDate",
    "JobCurrentStartExecutingDate", "JobStartDate", "JobStatus", "JobSuccessExitCode",
    "JobUniverse", "LastHoldReasonCode", "LastJobStatus", "LastRemoteHost",
    "LastRemoteWallClockTime", "LastVacateTime", "MaxHosts", "MemoryProvisioned", "MemoryUsage",
    "NumJobReconnects", "NumJobStarts", "NumShadowStarts", "Owner", "ProcId",
    "ProportionalSetSizeKb", "QDate", "RemoteSysCpu", "RemoteUserCpu", "RemoteWallClockTime",
    "RequestCpus", "RequestGPUs", "RequestMemory", "ResidentSetSize", "User",
)  # fmt: skip
#: The hold codes with which a machine stops a job at its limit, between two measurements.
_STOPPED_AT_LIMIT = (21, 34)


class FinishedJob(NamedTuple):
    """A recording stores each field as a column. Times are Unix seconds, and memory is in MB.

    History has the last run's time and machine, but of the earlier runs only their total and
    the first one's start.
    """

    #: When it completed or was removed.
    ended: int
    owner: str
    #: Empty if it has none.
    accounting_group: str
    #: Its JobBatchName, or else its cluster.
    batch: str
    executable: str
    #: The startd of its last run; empty if it ran on none.
    machine: str
    #: From submission to its first start; None if it never started.
    wait: int | None
    #: The earlier runs took `earlier_seconds` in all, somewhere between these two times.
    first_started: int
    earlier_ended: int
    earlier_seconds: int
    last_started: int
    last_seconds: int
    #: The part of all its runs that gave no result.
    lost_seconds: int
    #: 1 or 0.
    succeeded: int
    #: What its last run was given. A job that runs beside the schedd is given nothing.
    cores: float
    gpus: float
    memory: float
    #: CPU time over wall time. This and the peaks are None if they were not measured.
    mean_cores: float | None
    #: The highest of its figures for cores in use. Each is an average over some time.
    peak_cores: float | None
    peak_memory: float | None
    #: None for an expression that depends on other attributes.
    request_cores: float | None
    request_memory: float | None

    @classmethod
    def of(cls, job: Job) -> "FinishedJob":
        ad = job.ad
        ended = _seconds(ad, "EnteredCurrentStatus") or _seconds(ad, "CompletionDate")
        wall = _seconds(ad, "RemoteWallClockTime")
        if "RemoteWallClockTime" not in ad:  # as in a history that was cut down to a few attributes
            began = _seconds(ad, "JobCurrentStartDate") or _seconds(ad, "JobStartDate")
            wall = max(0, (_seconds(ad, "CompletionDate") or ended) - began) if began else 0
        runs = runs_of(ad)
        last_started, last = _last_run(ad, runs, wall, _seconds(ad, "CompletionDate") or ended)
        wall = max(wall, last)
        earlier, known_start = wall - last, _seconds(ad, "JobStartDate")
        first_started = min(known_start or last_started, last_started - earlier)
        submitted = _seconds(ad, "QDate")
        has_wait = submitted and (wall or known_start)
        has_exited = has_completed(job)
        is_good_exit = ad.integer("ExitCode") == ad.integer("JobSuccessExitCode")
        succeeded = has_exited and is_good_exit and not ad.flag("ExitBySignal")
        committed = _seconds(ad, "CommittedTime")
        # CommittedTime leaves out the moments in which a run is wound up, and those are no loss.
        kept = max(committed, last) if succeeded else 0 if has_exited else committed
        mean_cores = _mean_cores(ad, wall, last)
        return cls(
            ended=ended,
            owner=job.owner,
            accounting_group=group_of(ad),
            batch=batch_of(job),
            executable=executable_of(job),
            machine=startd_of(ad.string("LastRemoteHost")),
            wait=max(0, (known_start or first_started) - submitted) if has_wait else None,
            first_started=first_started,
            earlier_ended=first_started + earlier if runs == 2 else last_started,
            earlier_seconds=earlier,
            last_started=last_started,
            last_seconds=last,
            lost_seconds=max(0, wall - kept),
            succeeded=int(succeeded),
            cores=_given(ad, "Cpus", 1),
            gpus=_given(ad, "GPUs"),
            memory=_given(ad, "Memory"),
            mean_cores=mean_cores,
            peak_cores=None if mean_cores is None else _peak_cores(ad, mean_cores, last),
            peak_memory=_peak_memory(ad, succeeded) if wall else None,
            request_cores=fixed_request(ad, "Cpus"),
            request_memory=fixed_request(ad, "Memory"),
        )


@dataclass(frozen=True, kw_only=True)
class FinishedJobs:
    #: Each has those of FinishedJob's fields that were asked for. They are in no order.
    #: Go through them only once: a million take a gigabyte, so they may be read as they are used.
    rows: Iterable[tuple[Any, ...]] = ()
    #: No job that ended after this time is missing. None if that is not known.
    complete_since: float | None = None
    feeds: tuple[Feed, ...] = ()
    warnings: tuple[str, ...] = ()


def has_completed(job: Job) -> bool:
    """A job that was left in the queue when it completed goes by being removed."""
    return job.status is JobStatus.COMPLETED or _seconds(job.ad, "CompletionDate") > 0


def runs_of(ad: ClassAd) -> int:
    """NumJobStarts lags, and a schedd that restarts gives each running job a new shadow."""
    shadows = ad.integer("NumShadowStarts") - ad.integer("NumJobReconnects")
    return max(shadows, ad.integer("NumJobStarts"))


def batch_of(job: Job) -> str:
    return job.ad.string("JobBatchName") or str(JobRef(job.id.cluster, None, job.id.schedd))


def executable_of(job: Job) -> str:
    return job.ad.string("Cmd").rpartition("/")[2]


def group_of(ad: ClassAd) -> str:
    """The negotiator goes by AccountingGroup, and a transform may have set that alone."""
    named, full = ad.string("AcctGroup"), ad.string("AccountingGroup").partition("@")[0]
    if named and (not full or f"{full}.".startswith(f"{named}.")):
        return named
    return full.rpartition(".")[0]


def fixed_request(ad: ClassAd, resource: str) -> float | None:
    """A request's value, unless it may change from run to run."""
    request = ad.get(f"Request{resource}")
    is_fixed = request is not None and (request.literal or not names_in(request))
    return ad.number(f"Request{resource}") if is_fixed else None


def _amount(ad: ClassAd, name: str) -> float | None:
    """A number, unless it is one that nothing could have measured."""
    value = ad.number(name)
    return value if value is not None and 0 <= value < 2**40 else None


def _seconds(ad: ClassAd, name: str) -> int:
    return round(_amount(ad, name) or 0)


def _last_run(ad: ClassAd, runs: int, wall: int, ended: int) -> tuple[int, int]:
    """Its start and its length."""
    started, seconds = _seconds(ad, "JobCurrentStartDate"), _seconds(ad, "LastRemoteWallClockTime")
    if not seconds and "LastRemoteWallClockTime" not in ad:
        seconds = max(0, ended - started) if started and runs != 1 else wall
    seconds = min(seconds, wall)
    if started and ad.integer("NumJobReconnects"):
        # The wall clock times lack some or all of a run's part before the schedd restarted.
        has_run_to_its_end = ad.integer("LastJobStatus") == JobStatus.RUNNING
        ends = [_seconds(ad, "LastVacateTime"), _seconds(ad, "CompletionDate")]
        end = min((at for at in (*ends, ended * has_run_to_its_end) if at > started), default=0)
        seconds = max(seconds, end - started)
    return started or ended - seconds, seconds


def _given(ad: ClassAd, resource: str, default: float = 0) -> float:
    universe = ad.integer("JobUniverse")
    if universe in (Universe.SCHEDULER, Universe.LOCAL):
        return 0
    given = _amount(ad, f"{resource}Provisioned")
    given = _amount(ad, f"Request{resource}") or default if given is None else given
    return given * (_amount(ad, "MaxHosts") or 1) if universe == Universe.PARALLEL else given


def _cpu_seconds(ad: ClassAd, prefix: str) -> float | None:
    user = _amount(ad, f"{prefix}UserCpu")
    return None if user is None else user + (_amount(ad, f"{prefix}SysCpu") or 0)


def _mean_cores(ad: ClassAd, wall: int, last: int) -> float | None:
    """RemoteUserCpu covers only the last run, and CumulativeRemoteUserCpu all of them."""
    of_last, of_all = _cpu_seconds(ad, "Remote"), _cpu_seconds(ad, "CumulativeRemote")
    if wall and of_all is not None and of_all >= (of_last or 0):
        return of_all / wall
    return of_last / last if last and of_last is not None else None


def _peak_cores(ad: ClassAd, mean_cores: float, last: int) -> float:
    """A job computes neither while its input arrives nor while it is suspended."""
    staging = _seconds(ad, "JobCurrentStartExecutingDate") - _seconds(ad, "JobCurrentStartDate")
    executing = last - max(0, staging) - _seconds(ad, "CumulativeSuspensionTime")
    of_last = (_cpu_seconds(ad, "Remote") or 0) / max(1, executing)
    return max(mean_cores, of_last, _amount(ad, "CpusUsage") or 0)


def _peak_memory(ad: ClassAd, succeeded: bool) -> float | None:
    """A job that ends before it is first measured is left with 0."""
    peak = _amount(ad, "MemoryUsage") or (_amount(ad, "ResidentSetSize") or 0) / 1024
    hold_code = ad.integer("HoldReasonCode") or ad.integer("LastHoldReasonCode")
    if not succeeded and hold_code in _STOPPED_AT_LIMIT:
        peak = max(peak, _given(ad, "Memory"))
    return peak or None
