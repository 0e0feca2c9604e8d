"""The jobs that have lately left the queue, for the diagnoses that compare machines."""

import time
from collections.abc import Callable
from dataclasses import replace

from scheduler_core.model import Ability, Job, Snapshot
from scheduler_core.pools.pool import Pool, PoolError
from scheduler_core.support.throttle import Throttle

_JOBS_READ = 1000


class RecentHistory:
    """Reads the history seldom, to spare the schedds. Keep one for as long as the pool is open."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._throttle = Throttle(100, shortest=60, clock=clock)
        self._jobs: tuple[Job, ...] = ()
        self._problems: list[str] = []

    def added_to(self, pool: Pool, snapshot: Snapshot) -> Snapshot:
        """`snapshot` with the history, or with a warning if that cannot be read."""
        if Ability.HISTORY not in pool.info.abilities:
            return snapshot
        if self._throttle.is_due and not snapshot.failures:
            with self._throttle.round():
                self._read(pool)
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
