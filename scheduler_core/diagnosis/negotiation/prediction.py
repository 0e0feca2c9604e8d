"""What the model says of each idle job, however HTCondor happens to break its ties."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from operator import itemgetter
from random import Random
from typing import NamedTuple

from scheduler_core.classad.references import reachable
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import REQUEST_ATTRIBUTES, model_inputs
from scheduler_core.matching.slot_sets import bits_of
from scheduler_core.model import Job, JobId
from scheduler_core.negotiator.cycle import Chance, negotiate
from scheduler_core.negotiator.pool_model import PoolModel
from scheduler_core.negotiator.requests import ORDER_ATTRIBUTES, Place, ResourceRequest
from scheduler_core.negotiator.slots import Start

_MOST_RUNS, _MOST_CYCLES = 12, 16
# For all runs. A large pool gets one cycle, since there a tie decides for few of its jobs.
_MOST_WORK = 3_000
_UNKNOWN_PRIORITIES_APART = 100
_DECIDING = frozenset(map(str.lower, (*REQUEST_ATTRIBUTES, *ORDER_ATTRIBUTES)))


@dataclass(eq=False)
class ModelRun:
    """Cycles in which no job ends, until one starts nothing."""

    pool: PoolModel
    #: By request, for each job that starts, the number of its cycle and its start.
    starts: dict[ResourceRequest, list[tuple[int, Start]]]
    #: False if it was ended while cycles still started jobs.
    is_settled: bool

    @cached_property
    def slots_taken(self) -> int:
        return bits_of(start.slot for starts in self.starts.values() for _, start in starts)

    def cycle_of(self, request: ResourceRequest, place: int) -> float:
        starts = self.starts.get(request, ())
        return starts[place][0] if place < len(starts) else inf


class Fate(NamedTuple):
    request: ResourceRequest
    #: How many of the request's jobs come before this one.
    place: int
    #: The cycle in which it starts, at the best and at the worst; inf if a job must end first.
    soonest: float
    latest: float
    #: The run in which it starts latest.
    run: ModelRun


class Prediction:
    def __init__(self, pool: PoolModel, *, knows_priorities: bool) -> None:
        self.pool = pool
        self._knows_priorities, self._work = knows_priorities, 0
        self.runs = [self._run(0)]
        while len(self.runs) < _MOST_RUNS and self._work < _MOST_WORK:
            self.runs.append(self._run(len(self.runs)))

    def _run(self, number: int) -> ModelRun:
        pool, chance = self.pool, Random(number)
        # In one run or another, each submitter wins every tie, and loses every tie.
        count = len(pool.submitters) or 1
        places = {each: (at - number) % count for at, each in enumerate(pool.submitters)}
        if not self._knows_priorities:
            apart = {
                s.customer: _UNKNOWN_PRIORITIES_APART ** min(at, 9) for s, at in places.items()
            }
            pool = replace(pool, priorities={**pool.priorities, **apart})
        pick = (itemgetter(0), itemgetter(-1), chance.choice)[min(number // 2, 2)]
        ties = Chance(lambda each: places.get(each, 0), chance.random() < 0.5 * bool(number))
        starts = defaultdict[ResourceRequest, list[tuple[int, Start]]](list)
        for cycle in range(1, _MOST_CYCLES + 1):
            started, pool = negotiate(pool, ties, pick)
            for start in started:
                starts[start.request].append((cycle, start))
            work = len(self._requests) + len(started) + len(pool.offers.index.slots) // 20
            is_large = work > _MOST_WORK / 10
            self._work += _MOST_WORK if is_large else work
            if is_large or not started:
                break
        return ModelRun(pool, dict(starts), is_settled=not started)

    @cached_property
    def _requests(self) -> list[ResourceRequest]:
        return [request for each in self.pool.submitters for request in each.requests]

    @cached_property
    def _request_of(self) -> dict[JobId, ResourceRequest]:
        return {job.id: request for request in self._requests for job in request.jobs}

    def __contains__(self, job: Job) -> bool:
        """Whether the model has the job, and has it as it is now."""
        if (request := self._request_of.get(job.id)) is None:
            return False
        known = request.jobs[request.place_of[job.id]].ad
        names = () if known is job.ad else tuple(reachable(job.ad, _DECIDING) - {"servertime"})
        return known.texts(names) == job.ad.texts(names)

    def fate(self, job: Job) -> Fate:
        request = self._request_of[job.id]
        place = request.place_of[job.id]
        cycles = [run.cycle_of(request, place) for run in self.runs]
        worst = self.runs[cycles.index(max(cycles))]
        return Fate(request, place, min(cycles), max(cycles), worst)

    @cached_property
    def is_contested(self) -> bool:
        """Whether some job that matches a free slot does not start at once."""
        run, free_for = self.runs[0], self.pool.offers.free_for
        return any(
            run.cycle_of(request, len(request.jobs) - 1) > 1 and free_for(request, request.ad)
            for request in self._requests
            if request.is_offered
        )

    @cached_property
    def starting(self) -> dict[JobId, Fate]:
        """The jobs that start in some run."""
        return {
            job.id: self.fate(job)
            for request in self._requests
            for job in request.jobs[: max(len(run.starts.get(request, ())) for run in self.runs)]
        }

    def by_fate(self, like_jobs: Sequence[Job]) -> list[tuple[list[Job], Job]]:
        """The jobs in parts that fare alike, each with the job of it that is first in line."""

        def kind(fate: Fate | None) -> object:
            if fate is None or fate.latest == inf:
                return fate is None
            how = fate.run.starts[fate.request][fate.place][1].how
            return fate.soonest == 1, fate.latest == 1, how in ("rank", "priority") and fate

        def place(job: Job) -> Place:
            request = self._request_of[job.id]
            return request.places[request.place_of[job.id]]

        parts = defaultdict[object, list[Job]](list)
        for job in like_jobs:
            parts[kind(self.starting.get(job.id))].append(job)
        return [(jobs, min(jobs, key=place)) for jobs in parts.values()]


def prediction(analysis: PoolAnalysis, job: Job | None = None) -> Prediction:
    """The snapshot's one prediction, unless it lacks `job` as that is now."""

    def predict(idle: Sequence[Job]) -> Prediction:
        pool = model_inputs(analysis).pool_model(idle)
        return Prediction(pool, knows_priorities=bool(analysis.snapshot.users))

    idle = analysis.whole_idle_jobs
    known = analysis.cached("prediction", lambda: predict(idle))
    if job is None or job in known:
        return known
    return predict([*(each for each in idle if each.id != job.id), job])
