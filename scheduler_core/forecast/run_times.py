"""How long jobs run, learned from those that have ended and those that have not yet."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import ceil, exp, inf, log
from random import Random
from statistics import fmean, median, pstdev
from typing import NamedTuple

from scheduler_core.diagnosis.wording import format_duration, inline
from scheduler_core.forecast.history import PastJob
from scheduler_core.model import Job, JobStatus
from scheduler_core.model.units import pluralize
from scheduler_core.pools.finished_job import executable_of, has_completed
from scheduler_core.support.cancel import cancellable

FEWEST_FINISHED = 5
_MOST_KNOTS, _MOST_CLUSTERS = 48, 20
# As logarithms of a ratio: the least that run times are taken to vary beyond those seen, and the
# most. At the most, a job that has outlasted all others is as likely as not to run as long again.
_LEAST_SPREAD, _MOST_SPREAD = 0.01, 1.0
# Clusters whose typical run times differ by less than this are taken for one.
_CLUSTERS_DIFFER = 0.2
_SHORTEST = 0.5
_LONGEST = log(365 * 86400)
_STARTS = ("JobCurrentStartDate", "JobStartDate", "EnteredCurrentStatus")
_LIMITS = ("AllowedJobDuration", "AllowedExecuteDuration")
_RUN_TIME_KEYS = ("owner", "user", "jobbatchname", "cmd", "jobstatus", *map(str.lower, _LIMITS))

#: Gives the seconds that are left to a job that has run for so many.
Sampler = Callable[[float], float]


class _Observation(NamedTuple):
    """Both lengths are logarithms of seconds."""

    length: float
    has_ended: bool
    #: Its age when the history begins. Had it ended sooner, it would be missing.
    entered: float
    cluster: object
    has_failed: bool


class HazardCurve(NamedTuple):
    """The Nelson-Aalen estimate of the cumulative hazard, over the logarithm of the run time.

    It allows for runs that go on, and for a history that begins in the middle of others.
    """

    knots: list[float]
    #: From each knot to the next, how many runs ended, and the hazard for each.
    steps: list[tuple[int, float]]
    #: Beyond the last knot, the hazard grows by 1 in each stretch of this length.
    tail: float

    @classmethod
    def of(cls, runs: Sequence[_Observation]) -> "HazardCurve":
        lengths, entries = sorted(run.length for run in runs), sorted(run.entered for run in runs)
        ends = sorted(run.length for run in runs if run.has_ended)
        hazards = []
        for at, end in enumerate(ends):
            tied_before = at - bisect_left(ends, end)
            at_risk = bisect_right(entries, end) - bisect_left(lengths, end) - tied_before
            hazards.append(1 / at_risk)
        size = ceil(len(ends) / _MOST_KNOTS)
        # The shortest run has a knot of its own, since no stretch is known to lead up to it.
        bounds = sorted({0, *range(1, len(ends), size), len(ends)})
        below = min(_MOST_SPREAD, _LEAST_SPREAD + (ends[2] - ends[0]) * 0.75)
        knots = [ends[0] - below, *(ends[at - 1] for at in bounds[1:])]
        steps = [(b - a, fmean(hazards[a:b])) for a, b in pairwise(bounds)]
        # Hill's estimate of the tail, from the longest runs, whether or not they have ended.
        longest = max(2, len(ends) // 10)
        threshold = ends[-longest - 1]
        excess = sum(each - threshold for each in lengths[bisect_right(lengths, threshold) :])
        tail = max(_LEAST_SPREAD, excess / longest)
        if lengths[-1] > ends[-1]:
            knots.append(lengths[-1])
            steps.append((1, (lengths[-1] - ends[-1]) / tail))
        return cls(knots, steps, min(tail, _MOST_SPREAD))

    def sampler(self, random: Random) -> Sampler:
        """Each call gives a curve that might be the true one, so few runs leave a wide doubt."""
        rises = (random.gammavariate(count, hazard) for count, hazard in self.steps)
        knots, hazards = self.knots, list(accumulate(rises, initial=0.0))

        def along(xs: list[float], ys: list[float], x: float, slope_beyond: float) -> float:
            at = bisect_right(xs, x)
            if at == len(xs):
                return ys[-1] + (x - xs[-1]) * slope_beyond
            if not at:
                return ys[0]
            return ys[at - 1] + (ys[at] - ys[at - 1]) * (x - xs[at - 1]) / (xs[at] - xs[at - 1])

        def remaining(age: float) -> float:
            so_far = along(knots, hazards, log(age), 1 / self.tail) if age > 0 else 0
            length = along(hazards, knots, so_far + random.expovariate(1), self.tail)
            return max(0, exp(min(length, _LONGEST)) - age)

        return remaining


@dataclass(frozen=True, eq=False)
class RunTime:
    """What is known of how long some jobs take."""

    #: All of them follow one of these curves.
    curves: Sequence[HazardCurve]
    #: Such as "42 finished jobs of its cluster".
    basis: str
    #: Of the runs that have ended, in seconds.
    median: float
    #: The seconds after which the job is put on hold.
    limit: float = inf


class RunTimes:
    def __init__(
        self, past: Sequence[PastJob], cut_at: Mapping[str, int], running: Sequence[Job], now: float
    ) -> None:
        """`cut_at` is that of `PoolHistory`."""
        self._runs = defaultdict[object, list[_Observation]](list)
        self._known_sources: dict[object, list[tuple[tuple[object, ...], str]]] = {}
        self._learned: dict[object, RunTime | None] = {}
        for job, record in cancellable(past):
            began = max(record.last_started, job.ad.integer("DeferralTime"))
            seconds = record.last_seconds - (began - record.last_started)
            # A job that was removed would have run on.
            has_ended = has_completed(job)
            if (record.last_seconds or record.wait is not None) and seconds >= 0:
                entered = cut_at.get(job.id.schedd, 0) - began
                self._add(job, seconds, entered, has_ended, has_ended and not record.succeeded)
        for job in cancellable(running):
            if (age := age_of(job, now)) > 0:
                self._add(job, age, cut_at.get(job.id.schedd, 0) - (now - age), False, False)

    def _sources(self, job: Job) -> list[tuple[tuple[object, ...], str]]:
        """Most jobs of a cluster have the same ones, and to read their ads is slow."""
        key = run_time_key(job)
        if key not in self._known_sources:
            self._known_sources[key] = list(_sources(job))
        return self._known_sources[key]

    def _add(
        self, job: Job, seconds: float, entered: float, has_ended: bool, has_failed: bool
    ) -> None:
        keys, length = [key for key, _ in self._sources(job)], log(max(_SHORTEST, seconds))
        entered = min(length, log(max(_SHORTEST, entered)))
        run = _Observation(length, has_ended, entered, keys[0], has_failed)
        for key in keys:
            self._runs[key].append(run)

    def of(self, job: Job) -> RunTime | None:
        """None if too few jobs like it have finished, or if it is suspended."""
        if job.status is JobStatus.SUSPENDED:
            return None
        for key, whose in self._sources(job):
            if key not in self._learned:
                self._learned[key] = _learn(self._runs.get(key, ()), whose)
            if found := self._learned[key]:
                limit = min(job.ad.number(name) or inf for name in _LIMITS)
                # Each cluster that follows one of several others picks that for itself.
                cluster = (job.id.cluster, job.id.schedd) if len(found.curves) > 1 else None
                own = key, limit, cluster
                if own not in self._learned:
                    self._learned[own] = replace(found, limit=limit)
                return self._learned[own]
        return None


def run_time_key(job: Job) -> object:
    """Jobs with equal keys have the same owner, batch and `RunTime`."""
    return job.id.cluster, job.id.schedd, job.ad.lookup_all(_RUN_TIME_KEYS)


def age_of(job: Job, now: float) -> float:
    """How long a job on a slot has run. It is negative while a deferred job waits there."""
    started = next(filter(None, map(job.ad.integer, _STARTS)), 0)
    return now - max(started or now, job.ad.integer("DeferralTime"))


def _sources(job: Job) -> Iterator[tuple[tuple[object, ...], str]]:
    """The jobs that it may learn from, the most specific first."""
    owner = job.owner
    yield (owner, job.id.cluster, job.id.schedd), "of its cluster"
    batch, command = job.ad.string("JobBatchName"), job.ad.string("Cmd")
    if batch:
        yield (owner, batch, command), "of its batch"
    # All nodes of a DAG are one batch, and one stage tells nothing of the next.
    if batch and not job.dagman:
        yield (owner, batch), "of its batch"
    if command:
        yield (owner, "", command), f"of its user's {inline(executable_of(job), 40)}"


def _learn(runs: Sequence[_Observation], whose: str) -> RunTime | None:
    ends = [run.length for run in runs if run.has_ended]
    if len(ends) < FEWEST_FINISHED:
        return None
    basis = f"{pluralize(len(ends), 'finished job')} {whose}"
    failed = sum(run.has_failed for run in runs)
    remark = f", and {failed:,} of them failed" if failed else ""
    basis += f" (median {format_duration(typical := exp(median(ends)))}{remark})"
    if unfinished := len(runs) - len(ends):
        basis += f" and {unfinished:,} unfinished"
    curves = [HazardCurve.of(each) for each in _unlike_clusters(runs) or [runs]]
    return RunTime(curves, basis, typical)


def _unlike_clusters(runs: Sequence[_Observation]) -> list[Sequence[_Observation]]:
    """The newest clusters, if a job's cluster tells much of its run time; else nothing."""
    by_cluster = defaultdict[object, list[_Observation]](list)
    for run in runs:
        by_cluster[run.cluster].append(run)
    clusters = [
        (own, ends)
        for own in by_cluster.values()
        if len(ends := [run.length for run in own if run.has_ended]) >= FEWEST_FINISHED
    ]
    if len(clusters) < 2 or sum(len(own) for own, _ in clusters) < len(runs) / 2:
        return []
    between = pstdev(fmean(ends) for _, ends in clusters)
    within = fmean(pstdev(ends) for _, ends in clusters)
    is_telling = between > max(_CLUSTERS_DIFFER, within)
    return [own for own, _ in clusters[:_MOST_CLUSTERS]] if is_telling else []


class Draws:
    """The run times of one simulated run."""

    def __init__(self, random: Random, if_unknown: float) -> None:
        self._random, self._if_unknown = random, if_unknown
        self._samplers: dict[RunTime, Sampler] = {}
        self._by_curve: dict[int, Sampler] = {}

    def remaining(self, run_time: RunTime | None, age: float = 0) -> float:
        if run_time is None:
            return self._if_unknown
        if run_time not in self._samplers:
            curve = self._random.choice(run_time.curves)
            if id(curve) not in self._by_curve:
                self._by_curve[id(curve)] = curve.sampler(self._random)
            self._samplers[run_time] = self._by_curve[id(curve)]
        left = self._samplers[run_time](max(0, age)) - min(0, age)
        return min(left, max(0, run_time.limit - age))
