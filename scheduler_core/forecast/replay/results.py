"""Each user's figures, from the starts of a period's jobs."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil, inf
from statistics import median, median_low
from typing import NamedTuple

from scheduler_core.forecast.replay.workload import RealJob

#: Seconds; None if so many of the jobs never start.
Wait = int | None


class UserResult(NamedTuple):
    name: str
    #: Those that started, and the hours that they took on the cores that they were given.
    jobs: int
    core_hours: float
    median_wait: Wait
    p90_wait: Wait
    #: It counts a job that is still idle and would not have started by now, and the next does not.
    not_started: int
    never_started: int
    #: The p10 and the p90 of each wait, over runs that differ only by chance.
    median_wait_range: tuple[Wait, Wait]
    p90_wait_range: tuple[Wait, Wait]


class _Figures(NamedTuple):
    started: int
    never_started: int
    core_hours: float
    median_wait: float
    p90_wait: float


def user_results(
    jobs: Sequence[RealJob], runs: Sequence[Sequence[float]], now: float
) -> list[UserResult]:
    """`runs` has the jobs' starts in each of several runs, and each figure is their median."""
    by_owner = defaultdict[str, list[int]](list)
    for at, each in enumerate(jobs):
        by_owner[each.job.owner].append(at)
    return [
        _result(
            name, len(own), [_figures([(jobs[at], run[at]) for at in own], now) for run in runs]
        )
        for name, own in sorted(by_owner.items())
    ]


def _figures(starts: Sequence[tuple[RealJob, float]], now: float) -> _Figures:
    """Of a job that still waits or runs, nothing later than now can be compared."""
    waits, hours = [], []
    for job, start in starts:
        last = now if job.started == inf else inf
        waits.append(max(0, min(start, last) - job.submitted))
        if start < last:
            seconds = job.seconds if job.has_finished else min(job.seconds, max(0, now - start))
            hours.append(job.cores * seconds / 3600)
    waits.sort()
    never = sum(start == inf for _, start in starts)
    return _Figures(len(hours), never, sum(hours), median(waits), waits[ceil(0.9 * len(waits)) - 1])


def _result(name: str, count: int, runs: Sequence[_Figures]) -> UserResult:
    def wait(seconds: float) -> Wait:
        return round(seconds) if seconds < inf else None

    def by_chance(waits: list[float]) -> tuple[Wait, Wait]:
        return wait(sorted(waits)[len(runs) // 10]), wait(sorted(waits)[-1 - len(runs) // 10])

    middle = _Figures(*map(median_low, zip(*runs, strict=True)))
    return UserResult(
        name,
        middle.started,
        round(middle.core_hours, 3),
        wait(middle.median_wait),
        wait(middle.p90_wait),
        count - middle.started,
        middle.never_started,
        by_chance([each.median_wait for each in runs]),
        by_chance([each.p90_wait for each in runs]),
    )
