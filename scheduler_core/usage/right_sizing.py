"""The smaller request that would have covered a batch's jobs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from scheduler_core.classad import Expr
from scheduler_core.classad.references import reachable
from scheduler_core.diagnosis.analysis.resource_usage import (
    PEAK_USE_ATTRIBUTES,
    cpu_seconds,
    executing_since,
    peak_use,
)
from scheduler_core.diagnosis.findings import Fix
from scheduler_core.matching.partitionable import QUANTA
from scheduler_core.model import Job, JobStatus, units
from scheduler_core.model.finished_job import executable_of, fixed_request
from scheduler_core.model.job import LISTING_ATTRIBUTES, Universe
from scheduler_core.usage.totals import JobFields, Period, getter_of

#: What is read of the queue's jobs.
QUEUE_ATTRIBUTES = (*LISTING_ATTRIBUTES, *PEAK_USE_ATTRIBUTES, "CpusUsage")
#: So many jobs must have succeeded with a request, and been measured, before it is judged.
ENOUGH_JOBS = 10
#: Without cgroups, memory is sampled every 15 seconds, so a shorter run shows little of its use.
ENOUGH_SECONDS = 30
#: A job that outgrows its memory is killed, where one that outgrows its cores only slows down.
_HEADROOM = {"Cpus": 1, "Memory": 1.25}
#: A request is worth changing only if this share of it will do.
_FAR_LESS = 0.5
_PEAKS = {"Cpus": getter_of("peak_cores"), "Memory": getter_of("peak_memory")}
_EXECUTABLE, _GPUS = getter_of("executable"), getter_of("gpus")
_REQUEST = getter_of("request_cores", "request_memory")
_ENDING = getter_of("ended", "succeeded", "cores", "last_seconds")


@dataclass(frozen=True, kw_only=True)
class RightSize:
    """For those jobs of a batch that have one executable and one request."""

    executable: str
    #: By "Cpus" and "Memory". A request that is an expression is None.
    asked: Mapping[str, float | None]
    gpus: float
    #: The most that any job of the batch with this executable was seen to use.
    peaks: Mapping[str, float]
    #: The new requests, only for the resources of which far less will do.
    enough: Mapping[str, int]
    succeeded: int
    #: The jobs that the fix is for.
    idle: tuple[Job, ...] = ()
    #: One of its jobs in the queue.
    example: Job | None = None
    #: How many such jobs the machines have room for, as asked and as right-sized, if known.
    at_once: tuple[int, int] | None = None

    @property
    def more_at_once(self) -> int | None:
        return self.at_once and self.at_once[1] - self.at_once[0]

    @property
    def summary(self) -> str:
        def amounts(values: Mapping[str, float | None]) -> str:
            return " and ".join(amount_text(name, values[name] or 0) for name in self.enough)

        return (
            f"{self.succeeded:,} jobs of {self.executable} asked for {amounts(self.asked)}, and "
            f"none used more than {amounts(self.peaks)}. Ask for {amounts(self.enough)}."
        )

    @property
    def gain(self) -> str:
        if self.at_once is None:
            return "How many more would then run at once is unknown, as no slots were read."
        before, after = self.at_once
        machines = "The machines that they match" if self.example else "By size, the machines"
        if after <= before:
            return f"{machines} would still hold {after:,} at once."
        return f"{machines} would then hold {after:,} at once, which is {after - before:,} more."

    @property
    def fix(self) -> Fix:
        edits = ((f"Request{name}", Expr(str(value))) for name, value in self.enough.items())
        return Fix(self.summary, tuple(edits))


def amount_text(resource: str, value: float) -> str:
    if resource == "Memory":
        return units.size(value * units.MB)
    return units.pluralize(math.ceil(value * 100) / 100, "core")


def right_size(
    finished: Sequence[JobFields], queued: Sequence[Job], period: Period, now: float
) -> RightSize | None:
    """The best for one batch. Jobs outside the period support nothing, but their peaks count."""
    if len(finished) < ENOUGH_JOBS:
        return None
    by_executable = defaultdict[str, list[JobFields]](list)
    for job in finished:
        by_executable[_EXECUTABLE(job)].append(job)
    found = []
    for executable, jobs in by_executable.items():
        alike = [job for job in queued if executable_of(job) == executable]
        peaks = _peaks(jobs, alike, now)
        found += [_with_jobs(each, alike) for each in _oversized(executable, jobs, peaks, period)]
    return max(found, key=lambda each: (len(each.idle), each.succeeded), default=None)


def _peaks(finished: Sequence[JobFields], queued: Sequence[Job], now: float) -> dict[str, float]:
    """Small jobs tend to finish first, so the jobs that are still in the queue count too."""
    peaks = {name: max(filter(None, map(of, finished)), default=0) for name, of in _PEAKS.items()}
    for job in queued:
        started = executing_since(job)
        mean_cores = cpu_seconds(job) / max(1, now - started) if started else 0
        peaks["Cpus"] = max(peaks["Cpus"], mean_cores, job.ad.number("CpusUsage") or 0)
        peaks["Memory"] = max(peaks["Memory"], peak_use(job.ad, "Memory"))
    return peaks


def _oversized(
    executable: str, jobs: Sequence[JobFields], peaks: Mapping[str, float], period: Period
) -> Iterator[RightSize]:
    # A peak of 0 was not measured.
    covering = {
        name: math.ceil(peak * _HEADROOM[name] / QUANTA[name]) * QUANTA[name]
        for name, peak in peaks.items()
        if peak
    }
    since, until = period
    by_request = defaultdict[tuple[float | None, ...], list[JobFields]](list)
    for job in jobs:
        ended, succeeded, cores, seconds = _ENDING(job)
        if succeeded and cores and seconds >= ENOUGH_SECONDS and since < ended <= until:
            by_request[_REQUEST(job)].append(job)
    for request, alike in by_request.items():
        asked = dict(zip(_PEAKS, request, strict=True))
        enough = {
            name: amount
            for name, amount in covering.items()
            if amount <= (asked[name] or 0) * _FAR_LESS
            and len(alike) - list(map(_PEAKS[name], alike)).count(None) >= ENOUGH_JOBS
        }
        if enough:
            yield RightSize(
                executable=executable,
                asked=asked,
                gpus=_GPUS(alike[0]),
                peaks=peaks,
                enough=enough,
                succeeded=len(alike),
            )


def _with_jobs(size: RightSize, queued: Sequence[Job]) -> RightSize:
    def is_alike(job: Job) -> bool:
        # Only one node of a parallel job is measured.
        is_measured = job.needs_slot and job.ad.integer("JobUniverse") != Universe.PARALLEL
        return is_measured and all(fixed_request(job.ad, n) == v for n, v in size.asked.items())

    def is_editable(job: Job) -> bool:
        """A request such as 2000 * RequestCpus would shrink along with the edited one."""
        edited = {f"request{name.lower()}" for name in size.enough}
        others = {"requestcpus", "requestmemory", "requestdisk", "requestgpus"} - edited
        return job.status is JobStatus.IDLE and edited.isdisjoint(reachable(job.ad, others))

    alike = list(filter(is_alike, queued))
    idle = tuple(filter(is_editable, alike))
    return replace(size, idle=idle, example=next(iter(idle or alike), None))
