"""A constraint on a list of jobs. The pool evaluates it, because only the pool has whole ads."""

import math
import time
from dataclasses import replace

from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.filterable_table import FilterableTable
from scheduler_core.pools import Pool
from scheduler_core.support.throttle import Throttle

_SECONDS_OF_QUIET_TYPING = 0.15
_LEAST_SECONDS_BETWEEN_QUERIES = 3


class JobQuery(RepeatedQuery):
    def __init__(self, view: FilterableTable) -> None:
        # A schedd spends at most about a tenth of its time on a filter that is left standing.
        super().__init__(view, Throttle(10, shortest=_LEAST_SECONDS_BETWEEN_QUERIES))
        self.answered_at = math.inf
        #: Whether the filter's jobs are those of another moment, so that no table can be made.
        self.is_unanswered = False
        self._view = view
        self._pool: Pool | None = None
        self._typed = Filter()

    def forget_answers(self) -> None:
        self._pool, self.answered_at = None, math.inf
        self.is_unanswered = self._typed.constraint is not None

    def repeat_if_due(self, pool: Pool) -> None:
        # A constraint that was typed before this pool was shown has not been asked of it yet.
        is_first, self._pool = self._pool is None, pool
        if is_first or (pool.info.is_live and self.is_due):
            self._ask(self._typed, supersede=False)

    def set_filter(self, wanted: Filter) -> None:
        self._typed = wanted
        self.cancel(due_in=math.inf)
        if wanted.constraint is None:
            self.answered_at, self.is_unanswered = math.inf, False
        else:
            self._view.note_on_filter("asking the pool…")
            self._view.set_timer(_SECONDS_OF_QUIET_TYPING, lambda: self._ask(wanted))

    def _ask(self, wanted: Filter, *, supersede: bool = True) -> None:
        pool, view = self._pool, self._view
        if wanted is not self._typed or wanted.constraint is None or pool is None:
            return

        def ask() -> tuple[Filter, list[str]]:
            listing = pool.jobs(constraint=wanted.constraint, whole=False)
            ids = {job.id for job in listing.jobs} | {each.id for each in listing.factories}
            return replace(wanted, job_ids=ids), [feed.name for feed in listing.failures]

        def use(answer: tuple[Filter, list[str]]) -> None:
            view.filter, silent = answer
            self.answered_at, self.is_unanswered = time.time(), False
            view.note_filter_kind()
            if silent:
                view.show_problem(f"no answer from {', '.join(silent)}")
            view.rebuild(supersede=supersede)

        self.run(ask, use, view.show_problem, supersede=supersede)
