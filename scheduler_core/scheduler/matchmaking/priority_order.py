"""The order in which cohorts get to pick a slot."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterator

from scheduler_core.model import JobId
from scheduler_core.policy.fair_share import weight_of
from scheduler_core.scheduler.state.autoclusters import Cohort, Lane, Place
from scheduler_core.scheduler.state.state import State


def line_up(state: State) -> None:
    """Bring the lanes up to date. They last, so that a start need not sort a long queue anew."""
    lanes, moved = state.cohorts.lanes, state.cohorts.moved
    # All leave before any enters, or one job could stand in a lane for two cohorts.
    for cohort in moved:
        for lane in _lanes_of(cohort):
            assert cohort.place is not None
            del lanes[lane][bisect_left(lanes[lane], cohort.place)]
            if not lanes[lane]:
                del lanes[lane]
    for cohort in moved:
        cohort.place, cohort.placed_by = None, cohort.fits
        for lane in _lanes_of(cohort):
            cohort.place = cohort.place or _place_of(state, cohort)
            insort(lanes.setdefault(lane, []), cohort.place)
    moved.clear()


def _lanes_of(cohort: Cohort) -> set[Lane]:
    return {Lane(cohort.is_nice, -f.machine_rank, cohort.account.user) for f in cohort.placed_by}


def _place_of(state: State, cohort: Cohort) -> Place:
    job = cohort.head()
    return -job.priority, -weight_of(cohort.account, state.config), job.id, cohort


class Turns:
    """Gives each cohort with the lane that earned it the turn.

    A cohort comes round again only if a job has left it meanwhile.
    """

    def __init__(self, state: State, among: Collection[Cohort] | None = None) -> None:
        self._state = state
        line_up(state)
        # A list in order is a heap.
        self._lanes = {
            lane: places.copy() if among is None else [p for p in places if p[-1] in among]
            for lane, places in state.cohorts.lanes.items()
        }

    def __iter__(self) -> Iterator[tuple[Cohort, Lane]]:
        order = sorted((self._standing(lane), lane) for lane, left in self._lanes.items() if left)
        while order:
            standing, lane = heapq.heappop(order)
            places = self._lanes[lane]
            # A start in another of the user's lanes may have moved this one back.
            if standing == self._standing(lane):
                cohort = heapq.heappop(places)[-1]
                size = cohort.size
                if size:
                    yield cohort, lane
                if 0 < cohort.size < size:
                    heapq.heappush(places, _place_of(self._state, cohort))
            if places:
                heapq.heappush(order, (self._standing(lane), lane))

    def narrow(self, lane: Lane, choose: Callable[[list[Place]], list[Place]]) -> None:
        """Of those still to come in the present turn's lane, keep only these."""
        places = self._lanes[lane]
        places[:] = choose(places)
        heapq.heapify(places)

    def end(self, lane: Lane) -> list[Cohort]:
        """End the present turn's lane. Gives those that were still to come."""
        rest = [place[-1] for place in self._lanes[lane]]
        self._lanes[lane].clear()
        return rest

    def _standing(self, lane: Lane) -> tuple[bool, float, float, float, JobId]:
        """A job's own priority has no part in this, so it orders only its owner's jobs."""
        _, weight, job, _ = self._lanes[lane][0]
        return lane.is_nice, lane.machine_rank, self._state.score(lane.user), weight, job
