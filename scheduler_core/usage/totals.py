"""Adding up the part of jobs' runs that lies in a period."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from operator import itemgetter
from statistics import median
from typing import Any, NamedTuple, TypeAlias

from scheduler_core.model import Job
from scheduler_core.model.accounting import NO_GROUP
from scheduler_core.model.slot import startd_of
from scheduler_core.pools.finished_job import batch_of, group_of
from scheduler_core.support.cancel import cancellable

#: Some of FinishedJob's fields. A million named tuples take longer to make than to add up.
JobFields: TypeAlias = Sequence[Any]
#: A name, and for a batch its owner.
UsageKey: TypeAlias = tuple[str, str]
#: The machine of runs whose place the history does not have.
UNKNOWN_MACHINE = "<unknown>"
_HOUR = 3600


class Grouping(StrEnum):
    USER = "user"
    GROUP = "group"
    BATCH = "batch"
    MACHINE = "machine"


class Period(NamedTuple):
    since: float = -math.inf
    until: float = math.inf

    def overlap(self, start: float, end: float) -> float:
        return max(0, min(end, self.until) - max(start, self.since))


#: The fields of FinishedJob that `add_up` reads, after the key under which a job counts.
SUMMED = (
    "ended", "wait", "first_started", "earlier_ended", "earlier_seconds", "last_started",
    "last_seconds", "lost_seconds", "cores", "gpus", "memory", "mean_cores", "peak_memory",
)  # fmt: skip
#: The field that is the key. A batch's key is a pair, which `RightSizer.noting` makes.
KEY_FIELDS = {
    Grouping.USER: "owner",
    Grouping.GROUP: "accounting_group",
    Grouping.MACHINE: "machine",
}
_KEYS_IN_QUEUE: dict[Grouping, Callable[[Job], str | UsageKey]] = {
    Grouping.USER: lambda job: job.owner,
    Grouping.GROUP: lambda job: group_of(job.ad),
    Grouping.BATCH: lambda job: (batch_of(job), job.owner),
    Grouping.MACHINE: lambda job: startd_of(job.ad.string("RemoteHost")),
}
_NAMELESS = {Grouping.GROUP: NO_GROUP, Grouping.MACHINE: UNKNOWN_MACHINE}
_MACHINE, _ENDED, _EARLIER_ENDED, _EARLIER, _LAST, _LOST, _CORES = map(
    ("key", *SUMMED).index,
    ("key", "ended", "earlier_ended", "earlier_seconds", "last_seconds", "lost_seconds", "cores"),
)


def _named(key: str | UsageKey, by: Grouping) -> UsageKey:
    return (key or _NAMELESS.get(by, ""), "") if isinstance(key, str) else key


def _split_by_machine(jobs: Iterable[JobFields]) -> Iterator[JobFields]:
    """Only a job's last machine is known, and it must not be blamed for the earlier runs."""
    for job in filter(itemgetter(_CORES), jobs):
        if job[_EARLIER]:
            earlier, last, lost = list(job), list(job), min(job[_LOST], job[_EARLIER])
            earlier[_MACHINE], earlier[_ENDED] = "", job[_EARLIER_ENDED]
            earlier[_LAST], earlier[_LOST] = 0, lost
            last[_EARLIER], last[_LOST] = 0, job[_LOST] - lost
            yield from (earlier, last)
        elif job[_LAST]:
            yield job


@dataclass(slots=True)
class UsageTotals:
    """Of finished jobs. What was measured for none of them is None."""

    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    lost_core_hours: float = 0
    #: In core hours and MB hours, of the jobs that were measured.
    cpu_used: float = 0
    cpu_given: float = 0
    memory_used: float = 0
    memory_given: float = 0
    waits: list[int] = field(default_factory=list)

    def __add__(self, other: "UsageTotals") -> "UsageTotals":
        names = (each.name for each in fields(self))
        return UsageTotals(*(getattr(self, name) + getattr(other, name) for name in names))

    @property
    def cpu_efficiency(self) -> float | None:
        return self.cpu_used / self.cpu_given if self.cpu_given else None

    @property
    def memory_efficiency(self) -> float | None:
        return self.memory_used / self.memory_given if self.memory_given else None

    @property
    def median_wait(self) -> float | None:
        self.waits.sort()  # In place, so that asking again is quick.
        return median(self.waits) if self.waits else None


def add_up(jobs: Iterable[JobFields], by: Grouping, period: Period) -> dict[UsageKey, UsageTotals]:
    """A job counts if it ended in the period, or ran in it."""
    totals, (since, until) = defaultdict[Any, UsageTotals](UsageTotals), period
    for job in cancellable(_split_by_machine(jobs) if by is Grouping.MACHINE else jobs, 500):
        (
            key, ended, wait, first_started, earlier_ended, earlier, last_started, last, lost,
            cores, gpus, memory, mean_cores, peak_memory,
        ) = job  # fmt: skip
        seconds = earlier + last
        if first_started < since or last_started + last > until:
            # Nothing says just when the earlier runs were, so they are spread evenly.
            span = earlier_ended - first_started
            of_earlier = earlier and period.overlap(first_started, earlier_ended) / span
            of_last = last and period.overlap(last_started, last_started + last) / last
            seconds = earlier * of_earlier + last * of_last
            lost = min(lost, earlier) * of_earlier + max(0, lost - earlier) * of_last
        if not (seconds or since < ended <= until):
            continue
        sums = totals[key]
        sums.jobs += 1
        if wait is not None:
            sums.waits.append(wait)
        if not cores:
            continue
        hours = seconds / _HOUR
        sums.core_hours += cores * hours
        if gpus:
            sums.gpu_hours += gpus * hours
        if lost:
            sums.lost_core_hours += cores * (lost / _HOUR)
        if mean_cores is not None:
            sums.cpu_used += mean_cores * hours
            sums.cpu_given += cores * hours
        if peak_memory and memory:
            sums.memory_used += peak_memory * hours
            sums.memory_given += memory * hours
    return {_named(key, by): sums for key, sums in totals.items()}


def running_core_hours(
    queue: Iterable[Job], by: Grouping, period: Period, now: float
) -> dict[UsageKey, float]:
    """What the runs that are still going on have taken in the period, by their requests."""
    hours = defaultdict[UsageKey, float](float)
    for job in cancellable(queue):
        started = job.status.is_on_a_slot and job.ad.number("JobCurrentStartDate")
        if started and job.needs_slot and (seconds := period.overlap(started, now)):
            cores = job.ad.number("RequestCpus") or 1
            hours[_named(_KEYS_IN_QUEUE[by](job), by)] += cores * seconds / _HOUR
    return hours
