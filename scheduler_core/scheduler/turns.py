"""The order in which cohorts get to pick a slot."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from scheduler_core.model import JobId
from scheduler_core.policy.shares import Account, weight_of
from scheduler_core.scheduler.cohorts import Cohort
from scheduler_core.scheduler.state import State


class _Lane(NamedTuple):
    is_nice: bool
    #: Negated, so that the jobs which machines like best come first.
    machine_rank: float
    user: str


#: Within a user's lane: the job's own priority, then the admin's, then age. The first two negated.
_Entry: TypeAlias = tuple[int, float, JobId, Cohort]


class Turns:
    """Gives each cohort with the machine rank that earned it the turn.

    A cohort comes round again only if a job has left it meanwhile.
    """

    def __init__(self, state: State, cohorts: Iterable[Cohort]) -> None:
        self._state = state
        self._weights: dict[Account, float] = {}
        self._lanes: dict[_Lane, list[_Entry]] = {}
        for cohort in cohorts:
            for liking in {fit.machine_rank for fit in cohort.fits}:
                lane = _Lane(cohort.is_nice, -liking, cohort.account.user)
                self._lanes.setdefault(lane, []).append(self._entry(cohort))
        for entries in self._lanes.values():
            heapq.heapify(entries)

    def __iter__(self) -> Iterator[tuple[Cohort, float]]:
        order = sorted((self._place(lane), lane) for lane in self._lanes)
        while order:
            place, lane = heapq.heappop(order)
            entries = self._lanes[lane]
            # A start in another of the user's lanes may have moved this one back.
            if place == self._place(lane):
                cohort = heapq.heappop(entries)[-1]
                size = cohort.size
                if size:
                    yield cohort, -lane.machine_rank
                if 0 < cohort.size < size:
                    heapq.heappush(entries, self._entry(cohort))
            if entries:
                heapq.heappush(order, (self._place(lane), lane))

    def _entry(self, cohort: Cohort) -> _Entry:
        if cohort.account not in self._weights:
            self._weights[cohort.account] = weight_of(cohort.account, self._state.config)
        job = cohort.head()
        return -job.priority, -self._weights[cohort.account], job.id, cohort

    def _place(self, lane: _Lane) -> tuple[bool, float, float, float, JobId]:
        """A job's own priority has no part in this, so it orders only its owner's jobs."""
        _, weight, job, _ = self._lanes[lane][0]
        return lane.is_nice, lane.machine_rank, self._state.score(lane.user), weight, job
