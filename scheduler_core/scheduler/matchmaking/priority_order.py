"""The order in which autoclusters get to pick a slot."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterator

from scheduler_core.model import JobId
from scheduler_core.policy.fair_share import weight_of
from scheduler_core.scheduler.state.autoclusters import PriorityBand
from scheduler_core.scheduler.state.jobs import Autocluster, Place
from scheduler_core.scheduler.state.state import State


def line_up(state: State) -> None:
    """Bring the lanes up to date. They last, so that a start need not sort a long queue anew."""
    lanes, moved = state.autoclusters.lanes, state.autoclusters.moved
    # All leave before any enters, or one job could stand in a lane for two autoclusters.
    for autocluster in moved:
        for lane in _lanes_of(autocluster):
            assert autocluster.place is not None
            del lanes[lane][bisect_left(lanes[lane], autocluster.place)]
            if not lanes[lane]:
                del lanes[lane]
    for autocluster in moved:
        autocluster.place, autocluster.placed_by = None, autocluster.fits
        for lane in _lanes_of(autocluster):
            autocluster.place = autocluster.place or _place_of(state, autocluster)
            insort(lanes.setdefault(lane, []), autocluster.place)
    moved.clear()


def _lanes_of(autocluster: Autocluster) -> set[PriorityBand]:
    return {
        PriorityBand(autocluster.is_nice, -f.machine_rank, autocluster.account.user)
        for f in autocluster.placed_by
    }


def _place_of(state: State, autocluster: Autocluster) -> Place:
    job = autocluster.head()
    return -job.priority, -weight_of(autocluster.account, state.config), job.id, autocluster


class PriorityOrder:
    """Gives each autocluster with the lane that earned it the turn.

    An autocluster comes round again only if a job has left it meanwhile.
    """

    def __init__(self, state: State, among: Collection[Autocluster] | None = None) -> None:
        self._state = state
        line_up(state)
        # A list in order is a heap.
        self._lanes = {
            lane: places.copy() if among is None else [p for p in places if p[-1] in among]
            for lane, places in state.autoclusters.lanes.items()
        }

    def __iter__(self) -> Iterator[tuple[Autocluster, PriorityBand]]:
        order = sorted((self._standing(lane), lane) for lane, left in self._lanes.items() if left)
        while order:
            standing, lane = heapq.heappop(order)
            places = self._lanes[lane]
            # A start in another of the user's lanes may have moved this one back.
            if standing == self._standing(lane):
                autocluster = heapq.heappop(places)[-1]
                size = autocluster.size
                if size:
                    yield autocluster, lane
                if 0 < autocluster.size < size:
                    heapq.heappush(places, _place_of(self._state, autocluster))
            if places:
                heapq.heappush(order, (self._standing(lane), lane))

    def narrow(self, lane: PriorityBand, choose: Callable[[list[Place]], list[Place]]) -> None:
        """Of those still to come in the present turn's lane, keep only these."""
        places = self._lanes[lane]
        places[:] = choose(places)
        heapq.heapify(places)

    def end(self, lane: PriorityBand) -> list[Autocluster]:
        """End the present turn's lane. Gives those that were still to come."""
        rest = [place[-1] for place in self._lanes[lane]]
        self._lanes[lane].clear()
        return rest

    def _standing(self, lane: PriorityBand) -> tuple[bool, float, float, float, JobId]:
        """A job's own priority has no part in this, so it orders only its owner's jobs."""
        _, weight, job, _ = self._lanes[lane][0]
        return lane.is_nice, lane.machine_rank, self._state.score(lane.user), weight, job
