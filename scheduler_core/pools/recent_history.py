"""The jobs that have lately left the queue, for the diagnoses that compare machines."""

import time
from collections.abc import Callable
from dataclasses import replace

from scheduler_core.model import Ability, Job, Snapshot
from scheduler_core.pools.pool import Pool, PoolError

_JOBS_READ = 1000
_LEAST_REST_SECONDS = 60
_REST_PER_WORK = 100


class RecentHistory:
    """Keep one for a pool that is examined again and again: it spares the schedds."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._due = clock()
        self._jobs: tuple[Job, ...] = ()
        self._problems: list[str] = []

    def added_to(self, pool: Pool, snapshot: Snapshot) -> Snapshot:
        """A history that cannot be read is left out, with a warning."""
        if Ability.HISTORY not in pool.info.abilities:
            return snapshot
        began = self._clock()
        if began >= self._due and not snapshot.failures:
            self._read(pool)
            ended = self._clock()
            self._due = ended + max(_LEAST_REST_SECONDS, _REST_PER_WORK * (ended - began))
        warnings = (f"the history was not read: {problem}" for problem in self._problems)
        return replace(snapshot, history=self._jobs, warnings=(*snapshot.warnings, *warnings))

    def _read(self, pool: Pool) -> None:
        try:
            listing = pool.history(limit=_JOBS_READ)
        except PoolError as error:
            self._problems = [str(error)]
        else:
            self._jobs = listing.jobs
            self._problems = [f"{feed.name}: {feed.problem}" for feed in listing.failures]
