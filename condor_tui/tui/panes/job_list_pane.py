"""What the Queue and Holds panes share. A constraint goes to the pool, which has the whole ads."""

import time
from collections.abc import Collection, Sequence

from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.expression_columns import job_ads
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes.job_action_keys import JobKeys
from condor_tui.tui.panes.list_pane import ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.model import Job, JobId, JobRef

_SECONDS_OF_QUIET_TYPING = 0.15
_LEAST_SECONDS_BETWEEN_QUERIES = 3
# A schedd spends at most about a tenth of its time on a filter that is left standing.
_REST_PER_SECOND_OF_QUERY = 10


class JobListPane(ListPane, JobKeys):
    ADS = job_ads

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.matching: Collection[JobId] | None = None
        self._query_lane = LatestTask(self)
        self._typed = Filter()
        self._next_query_at = 0.0

    @property
    def subject(self) -> Subject | None:
        item = self.table.row.item if self.table.row else None
        job = getattr(item, "first", item)
        return job.id if isinstance(job, Job) else None

    def chosen_jobs(self) -> Sequence[JobId]:
        return self.chosen

    def refs_of(self, ids: Sequence[JobId]) -> Sequence[JobId | JobRef]:
        # The rest of a factory's cluster may be hidden by the filter.
        return ids if self.filter else super().refs_of(ids)

    def after_acting(self) -> None:
        super().after_acting()
        self._next_query_at = 0

    def lists(self, job: Job) -> bool:
        """Whether it belongs in this pane. One that stops doing so loses its mark."""
        return True

    def rows_in(self, pool_state: PoolState) -> object:
        return pool_state.snapshot.jobs

    def show_reading(self, pool_state: PoolState) -> None:
        if self.is_recovery(pool_state):
            self._next_query_at = 0
        super().show_reading(pool_state)
        if pool_state.pool.info.is_live and time.monotonic() >= self._next_query_at:
            self._query(supersede=False)

    def show_table(self, table_data: TableData) -> None:
        if self.table.marks and self.pool_state:
            snapshot = self.pool_state.snapshot
            jobs = snapshot.job_by_id
            gone = {
                each for each in self.table.marks if each not in jobs or not self.lists(jobs[each])
            }
            self.table.marks -= gone.difference(factory.id for factory in snapshot.factories)
        super().show_table(table_data)

    def use_filter(self, wanted: Filter) -> None:
        self._typed = wanted
        self._query_lane.cancel()
        if wanted.constraint is None:
            self.matching, self.answered_at = None, float("inf")
            super().use_filter(wanted)
        else:
            self.note_on_filter("asking the pool…")
            self._next_query_at = float("inf")
            self.set_timer(_SECONDS_OF_QUIET_TYPING, lambda: self._query_if_current(wanted))

    def _query_if_current(self, wanted: Filter) -> None:
        if wanted is self._typed:
            self._query(supersede=True)

    def _query(self, *, supersede: bool) -> None:
        wanted, began = self._typed, time.monotonic()
        if wanted.constraint is None or self.pool_state is None:
            return
        pool = self.pool_state.pool
        self._next_query_at = float("inf")

        def ask() -> tuple[set[JobId], list[str]]:
            listing = pool.jobs(constraint=wanted.constraint, whole=False)
            ids = {job.id for job in listing.jobs} | {each.id for each in listing.factories}
            return ids, [feed.name for feed in listing.failures]

        def rest() -> None:
            pause = (time.monotonic() - began) * _REST_PER_SECOND_OF_QUERY
            self._next_query_at = time.monotonic() + max(_LEAST_SECONDS_BETWEEN_QUERIES, pause)

        def use(answer: tuple[set[JobId], list[str]]) -> None:
            rest()
            self.filter, (self.matching, silent) = wanted, answer
            self.answered_at = time.time()
            self.note_on_filter("constraint")
            if silent:
                self.show_problem(f"no answer from {', '.join(silent)}")
            self.rebuild(supersede=supersede)

        def fail(problem: str) -> None:
            rest()
            self.show_problem(problem)

        self._query_lane.run(ask, use, fail, supersede=supersede)
