"""Adding up the part of jobs' runs that lies in a period."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import itemgetter
from statistics import median
from typing import Any, NamedTuple, TypeAlias

from scheduler_core.model import Job
from scheduler_core.model.accounting import NO_GROUP
from scheduler_core.model.finished_job import FinishedJob, batch_of, group_of
from scheduler_core.model.slot import startd_of
from scheduler_core.support.cancel import cancellable

#: FinishedJob's fields. Making a million named tuples would take longer than adding them up.
JobFields: TypeAlias = tuple[Any, ...]
#: A name, and for a batch its owner.
UsageKey: TypeAlias = tuple[str, str]
#: The machine of runs whose place the history does not have.
UNKNOWN_MACHINE = "<unknown>"
_HOUR = 3600
_STEP = 5000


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


@dataclass(frozen=True, slots=True)
class Totals:
    """Of finished jobs. What was measured for none of them is None."""

    jobs: int = 0
    core_hours: float = 0
    gpu_hours: float = 0
    lost_core_hours: float = 0
    cpu_efficiency: float | None = None
    memory_efficiency: float | None = None
    median_wait: float | None = None


def getter_of(*names: str) -> "itemgetter[Any]":
    return itemgetter(*map(FinishedJob._fields.index, names))


_KEYS = {
    Grouping.USER: getter_of("owner"),
    Grouping.GROUP: getter_of("accounting_group"),
    Grouping.BATCH: getter_of("batch", "owner"),
    Grouping.MACHINE: getter_of("machine"),
}
_KEYS_IN_QUEUE: dict[Grouping, Callable[[Job], str | UsageKey]] = {
    Grouping.USER: lambda job: job.owner,
    Grouping.GROUP: lambda job: group_of(job.ad),
    Grouping.BATCH: lambda job: (batch_of(job), job.owner),
    Grouping.MACHINE: lambda job: startd_of(job.ad.string("RemoteHost")),
}
_NAMELESS = {Grouping.GROUP: NO_GROUP, Grouping.MACHINE: UNKNOWN_MACHINE}
_EARLIER_SECONDS, _LAST_SECONDS = getter_of("earlier_seconds"), getter_of("last_seconds")
_CORES = getter_of("cores")


def _named(key: str | UsageKey, by: Grouping) -> UsageKey:
    return (key or _NAMELESS.get(by, ""), "") if isinstance(key, str) else key


def grouped(jobs: Iterable[JobFields], by: Grouping) -> dict[UsageKey, list[JobFields]]:
    groups, key_of = defaultdict[Any, list[JobFields]](list), _KEYS[by]
    for job in cancellable(_split_by_machine(jobs) if by is Grouping.MACHINE else jobs, _STEP):
        groups[key_of(job)].append(job)
    return {_named(key, by): members for key, members in groups.items()}


def _split_by_machine(jobs: Iterable[JobFields]) -> Iterator[JobFields]:
    """Only a job's last machine is known, and it must not be blamed for the earlier runs."""
    for fields in filter(_CORES, jobs):
        if _EARLIER_SECONDS(fields):
            job = FinishedJob._make(fields)
            lost = min(job.lost_seconds, job.earlier_seconds)
            yield job._replace(earlier_seconds=0, lost_seconds=job.lost_seconds - lost)
            yield job._replace(
                machine="", ended=job.earlier_ended, last_seconds=0, lost_seconds=lost
            )
        elif _LAST_SECONDS(fields):
            yield fields


def add_up(jobs: Sequence[JobFields], period: Period) -> Totals:
    """A job counts if it ended in the period, or ran in it."""
    since, until = period
    count, waits = 0, []
    core_seconds = gpu_seconds = lost_core_seconds = 0.0
    cpu_used = cpu_given = memory_used = memory_given = 0.0
    for (
        ended, _, _, _, _, _, wait, first_started, earlier_ended, earlier, last_started, last, lost,
        _, cores, gpus, memory, mean_cores, _, peak_memory, _, _,
    ) in cancellable(jobs, _STEP):  # fmt: skip
        seconds = earlier + last
        if first_started < since or last_started + last > until:
            # Nothing says when the earlier runs were, so they are spread evenly.
            span = earlier_ended - first_started
            of_earlier = earlier and period.overlap(first_started, earlier_ended) / span
            of_last = last and period.overlap(last_started, last_started + last) / last
            seconds = earlier * of_earlier + last * of_last
            lost = min(lost, earlier) * of_earlier + max(0, lost - earlier) * of_last
        if not (seconds or since < ended <= until):
            continue
        count += 1
        if wait is not None:
            waits.append(wait)
        if not cores:
            continue
        core_seconds += cores * seconds
        if gpus:
            gpu_seconds += gpus * seconds
        if lost:
            lost_core_seconds += cores * lost
        if mean_cores is not None:
            cpu_used += mean_cores * seconds
            cpu_given += cores * seconds
        if peak_memory and memory:
            memory_used += peak_memory * seconds
            memory_given += memory * seconds
    return Totals(
        jobs=count,
        core_hours=core_seconds / _HOUR,
        gpu_hours=gpu_seconds / _HOUR,
        lost_core_hours=lost_core_seconds / _HOUR,
        cpu_efficiency=cpu_used / cpu_given if cpu_given else None,
        memory_efficiency=memory_used / memory_given if memory_given else None,
        median_wait=median(waits) if waits else None,
    )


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
