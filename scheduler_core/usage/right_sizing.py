"""The smaller request that would have covered a batch's jobs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import TypeAlias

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
from scheduler_core.model.job import LISTING_ATTRIBUTES, Universe
from scheduler_core.pools.finished_job import batch_of, executable_of, fixed_request
from scheduler_core.support.cancel import cancellable
from scheduler_core.usage.totals import SUMMED, JobFields, Period, UsageKey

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
#: The fields of FinishedJob that `RightSizer.noting` reads.
NOTED = (
    "batch", "owner", "executable", "request_cores", "request_memory", "peak_cores", "succeeded",
    *SUMMED,
)  # fmt: skip
_EVIDENCE = itemgetter(
    *map(SUMMED.index, ("ended", "last_seconds", "cores", "gpus", "peak_memory"))
)
#: A batch's name and owner, and an executable.
_Program: TypeAlias = tuple[str, str, str]


@dataclass(frozen=True)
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


@dataclass(slots=True)
class _Use:
    peak_cores: float = 0
    peak_memory: float = 0
    #: By the cores and memory asked for, and the GPUs: how many succeeded and were measured.
    succeeded: defaultdict[tuple[float | None, float | None, float], int] = field(
        default_factory=lambda: defaultdict(int)
    )


class RightSizer:
    def __init__(self) -> None:
        self._uses = defaultdict[_Program, _Use](_Use)

    def noting(self, jobs: Iterable[JobFields], period: Period) -> Iterator[JobFields]:
        """Pass the jobs on, as `add_up` takes them.

        Those outside the period support no request, but their peaks count.
        """
        since, until = period
        for (
            batch, owner, executable, request_cores, request_memory, peak_cores, succeeded, *summed
        ) in jobs:  # fmt: skip
            ended, seconds, cores, gpus, peak_memory = _EVIDENCE(summed)
            use = self._uses[batch, owner, executable]
            if peak_cores and peak_cores > use.peak_cores:
                use.peak_cores = peak_cores
            if peak_memory and peak_memory > use.peak_memory:
                use.peak_memory = peak_memory
            is_measured = cores and peak_memory and seconds >= ENOUGH_SECONDS
            if succeeded and is_measured and since < ended <= until:
                use.succeeded[request_cores, request_memory, gpus] += 1
            yield (batch, owner), *summed

    def right_sizes(
        self, batches: Collection[UsageKey], queue: Iterable[Job], now: float
    ) -> dict[UsageKey, RightSize]:
        """Where a batch has several, the one with the most idle jobs to fix."""
        queued = defaultdict[_Program, list[Job]](list)
        for job in cancellable(queue):
            queued[batch_of(job), job.owner, executable_of(job)].append(job)
        found = [
            (program[:2], size)
            for program, use in cancellable(self._uses.items())
            if program[:2] in batches
            for size in _oversized(program[2], use, queued.get(program, ()), now)
        ]
        return dict(sorted(found, key=lambda pair: (len(pair[1].idle), pair[1].succeeded)))


def _oversized(
    executable: str, use: _Use, queued: Sequence[Job], now: float
) -> Iterator[RightSize]:
    for (cores, memory, gpus), count in use.succeeded.items():
        asked = {"Cpus": cores, "Memory": memory}
        # The queue can only raise the peaks, so most batches are spared the look at it.
        if count >= ENOUGH_JOBS and _enough(asked, _peaks(use, (), now)):
            peaks = _peaks(use, queued, now)
            if enough := _enough(asked, peaks):
                yield _with_jobs(RightSize(executable, asked, gpus, peaks, enough, count), queued)


def _peaks(use: _Use, queued: Sequence[Job], now: float) -> dict[str, float]:
    """Small jobs tend to finish first, so the jobs that are still in the queue count too."""
    cores, memory = use.peak_cores, use.peak_memory
    for job in cancellable(queued):
        started = executing_since(job)
        mean_cores = cpu_seconds(job) / max(1, now - started) if started else 0
        cores = max(cores, mean_cores, job.ad.number("CpusUsage") or 0)
        memory = max(memory, peak_use(job.ad, "Memory"))
    # A figure from the queue cannot stand in for one that no finished job has.
    return {"Cpus": use.peak_cores and cores, "Memory": memory}


def _enough(asked: Mapping[str, float | None], peaks: Mapping[str, float]) -> dict[str, int]:
    """A peak of 0 was not measured."""
    covering = {
        name: math.ceil(peak * _HEADROOM[name] / QUANTA[name]) * QUANTA[name]
        for name, peak in peaks.items()
    }
    return {name: it for name, it in covering.items() if 0 < it <= (asked[name] or 0) * _FAR_LESS}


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

    alike = list(filter(is_alike, cancellable(queued)))
    idle = tuple(filter(is_editable, cancellable(alike)))
    return replace(size, idle=idle, example=next(iter(idle or alike), None))
