"""What a job really uses, minding how stale each figure may be."""

import re
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.clock import written_at
from scheduler_core.diagnosis.analysis.hold_categories import ENFORCED_HOLDS, exceeded_resource
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.model import Job, JobStatus, Slot

# With default timers a slot's figure is up to 5 minutes old, and the queue's up to 20.
_SLOT_FIGURE_LAG = 300
_QUEUE_FIGURE_LAG = 1200
_NO_CPU = 0.005
_MEGABYTES_REACHED = re.compile(
    r"(?:usage:?|memory limit of) (\d+) (?:megabytes|mb)", re.IGNORECASE
)
#: What `peak_use` reads, apart from the requests. A fix never asks for less than the job has used.
PEAK_USE_ATTRIBUTES = (
    "MemoryUsage", "DiskUsage", "MemoryProvisioned", "DiskProvisioned", "LastJobStatus",
    *(f"{last}HoldReason{part}" for last in ("", "Last") for part in ("", "Code", "SubCode")),
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class CpuUse:
    cores: float
    #: How long the job had been executing when this was measured.
    seconds: float
    attribute: str


def slot_of(analysis: PoolAnalysis, job: Job) -> Slot | None:
    """The slot that the job is on, unless its ad is still that of an earlier job."""
    slot = analysis.snapshot.slot_by_name.get(job.ad.string("RemoteHost"))
    if slot is None:
        return None
    theirs, ours = slot.ad.string("GlobalJobId"), job.ad.string("GlobalJobId")
    if theirs and ours:
        return slot if theirs == ours else None
    number = f"{job.id.cluster}.{job.id.proc}"
    return slot if slot.ad.string("JobId", number) == number else None


def executing_since(job: Job) -> float | None:
    ad = job.ad
    started, executing = ad.number("JobCurrentStartDate"), ad.number("JobCurrentStartExecutingDate")
    is_staging = ad.flag("TransferringInput") or ad.flag("TransferringOutput")
    if job.status is not JobStatus.RUNNING or started is None or is_staging:
        return None
    return max(started, executing or 0, ad.number("DeferralTime") or 0)


def cpu_use(analysis: PoolAnalysis, job: Job) -> CpuUse | None:
    """The job's use of CPU; None while no figure can be trusted."""
    since = executing_since(job)
    if since is None or not job.needs_slot:
        return None
    slot = slot_of(analysis, job)
    if slot is not None and (rate := slot.ad.number("CpusUsage")) is not None:
        seconds = (written_at(slot.ad) or analysis.now) - since
        return CpuUse(rate, seconds, "CpusUsage") if seconds >= _SLOT_FIGURE_LAG else None
    if job.ad.number("RemoteUserCpu") is None:
        return None
    elapsed = analysis.now - since
    reported = job.ad.number("StatsLifetimeStarter") or 0
    if _SLOT_FIGURE_LAG <= reported <= elapsed + 60:
        return CpuUse(cpu_seconds(job) / reported, reported, "RemoteUserCpu")
    if elapsed >= _QUEUE_FIGURE_LAG:
        return CpuUse(cpu_seconds(job) / elapsed, elapsed, "RemoteUserCpu")
    return None


def cpu_seconds(job: Job) -> float:
    return (job.ad.number("RemoteUserCpu") or 0) + (job.ad.number("RemoteSysCpu") or 0)


def peak_use(job: ClassAd, resource: str) -> float:
    """The most "Memory" or "Disk" that the job is known to have used; 0 if none is known.

    A job that was killed at its limit did use that much, though its last sample may be far less.
    """
    figures = [job.number(f"{resource}Usage")]
    for prefix in ("", "Last"):
        if exceeded_resource(job, prefix) != resource:
            continue
        if resource == "Memory":
            figures += map(float, _MEGABYTES_REACHED.findall(job.string(f"{prefix}HoldReason")))
        is_last_run = not prefix or job.integer("LastJobStatus") == JobStatus.HELD
        if is_last_run and job.integer(f"{prefix}HoldReasonCode") in ENFORCED_HOLDS:
            # After a release, the request may no longer be the one that the run had.
            request = None if prefix else job.number(f"Request{resource}")
            figures.append(job.number(f"{resource}Provisioned") or request)
    return max(filter(None, figures), default=0)


def gpu_use(analysis: PoolAnalysis, job: Job) -> float | None:
    slot = slot_of(analysis, job)
    ads = [*([slot.ad] if slot else []), job.ad]
    figures = (ad.number(name) for ad in ads for name in ("GPUsUsage", "GPUsAverageUsage"))
    return next((figure for figure in figures if figure is not None), None)


def hung(analysis: PoolAnalysis, job: Job) -> CpuUse | None:
    """The job's use of CPU, if that shows it to be hung."""
    use = cpu_use(analysis, job)
    if use is None or use.cores >= _NO_CPU:
        return None
    if job.ad.flag("InteractiveJob") or gpu_use(analysis, job):
        return None
    # A job that has computed may only be in a pause, so it gets longer.
    has_computed = cpu_seconds(job) / use.seconds >= _NO_CPU
    return None if has_computed and use.seconds < _QUEUE_FIGURE_LAG else use
