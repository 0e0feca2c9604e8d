"""The order in which autoclusters get to pick a slot."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterator

from scheduler_core.model import JobId
from scheduler_core.policy.fair_share import weight_of
from scheduler_core.scheduler.state.autoclusters import PriorityBand
from scheduler_core.scheduler.state.jobs import Autocluster, Place
from scheduler_core.scheduler.state.state import State


def update_bands(state: State) -> None:
    """Bring the bands up to date. They persist, so that a start need not sort a long queue."""
    bands, moved = state.autoclusters.bands, state.autoclusters.moved
    # Remove all before inserting any, or one job could stand in a band for two autoclusters.
    for autocluster in moved:
        for band in _bands_of(autocluster):
            assert autocluster.place is not None
            del bands[band][bisect_left(bands[band], autocluster.place)]
            if not bands[band]:
                del bands[band]
    for autocluster in moved:
        autocluster.place, autocluster.placed_by = None, autocluster.fits
        for band in _bands_of(autocluster):
            autocluster.place = autocluster.place or _place_of(state, autocluster)
            insort(bands.setdefault(band, []), autocluster.place)
    moved.clear()


def _bands_of(autocluster: Autocluster) -> set[PriorityBand]:
    is_nice, user = autocluster.is_nice, autocluster.account.user
    return {PriorityBand(is_nice, -fit.machine_rank, user) for fit in autocluster.placed_by}


def _place_of(state: State, autocluster: Autocluster) -> Place:
    job = autocluster.head()
    return -job.priority, -weight_of(autocluster.account, state.config), job.id, autocluster


class PriorityOrder:
    """Yields each autocluster in priority order, with the band that earned it the turn.

    An autocluster comes round again only if a job has left it meanwhile.
    """

    def __init__(self, state: State, among: Collection[Autocluster] | None = None) -> None:
        self._state = state
        update_bands(state)
        # A list in order is a heap.
        self._bands = {
            band: places.copy() if among is None else [p for p in places if p[-1] in among]
            for band, places in state.autoclusters.bands.items()
        }

    def __iter__(self) -> Iterator[tuple[Autocluster, PriorityBand]]:
        order = sorted((self._sort_key(band), band) for band, left in self._bands.items() if left)
        while order:
            sort_key, band = heapq.heappop(order)
            places = self._bands[band]
            # A start in another of the user's bands may have moved this one back.
            if sort_key == self._sort_key(band):
                autocluster = heapq.heappop(places)[-1]
                size = autocluster.size
                if size:
                    yield autocluster, band
                if 0 < autocluster.size < size:
                    heapq.heappush(places, _place_of(self._state, autocluster))
            if places:
                heapq.heappush(order, (self._sort_key(band), band))

    def narrow(self, band: PriorityBand, choose: Callable[[list[Place]], list[Place]]) -> None:
        """Keep only the places that `choose` picks among those left in the current band."""
        places = self._bands[band]
        places[:] = choose(places)
        heapq.heapify(places)

    def end(self, band: PriorityBand) -> list[Autocluster]:
        """End the current band. Returns the autoclusters that were still to come."""
        rest = [place[-1] for place in self._bands[band]]
        self._bands[band].clear()
        return rest

    def _sort_key(self, band: PriorityBand) -> tuple[bool, float, float, float, JobId]:
        """The band's sort key. It leaves out JobPrio, which orders only one owner's jobs."""
        _, weight, job, _ = self._bands[band][0]
        return band.is_nice, band.machine_rank, self._state.score(band.user), weight, job
