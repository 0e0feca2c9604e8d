"""The History pane. Words are sought in the latest jobs, and a constraint in all of them."""

import time
from collections.abc import Hashable, Sequence
from functools import partial

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.history.rows import MOST_JOBS, NEWEST_FIRST, ending_lines, history_table
from condor_tui.tui.panes.list_pane import MARK_KEYS, OPEN_KEY, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.filterable_table import TableRequest, TableWork
from condor_tui.tui.widgets.key_bar import key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Ability, Job, JobId, Listing
from scheduler_core.support.throttle import Throttle

_SECONDS_OF_QUIET_TYPING = 0.4
_NO_HISTORY = "This dump has no history. To add it: condor_history -long > history.ads"


class HistoryPane(ListPane):
    BINDINGS = key_list(*job_keys.PAGES, OPEN_KEY, *MARK_KEYS, *SETTINGS_KEYS)
    FILTER_HINT = "words, such as failed, or a constraint such as ExitCode > 1"
    FIRST_ORDER = NEWEST_FIRST

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(ending_lines).add_class("unwrapped")
        self._jobs: Sequence[Job] = ()
        self._job_by_id: dict[JobId, Job] = {}
        self._why_empty = "Reading the history…"
        self._silent: list[str] = []
        self._query = RepeatedQuery(self, Throttle(20, shortest=2))

    @property
    def caption(self) -> Line:
        if self._silent:
            return [(f"✗ no answer from {', '.join(self._silent)}", "bad")]
        return super().caption

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._jobs]

    def finished_job(self, job_id: JobId) -> Job | None:
        return self._job_by_id.get(job_id)

    def column_ads(self, _: PoolState, __: Sequence[Expr]) -> dict[Hashable, ClassAd]:
        return {job.id: job.ad for job in self._jobs}

    def show_state(self, pool_state: PoolState) -> None:
        if Ability.HISTORY not in pool_state.pool.info.abilities:
            self._why_empty = _NO_HISTORY
        if self.is_recovery(pool_state):
            self._query.is_outdated = True
        super().show_state(pool_state)
        self._read_if_due()

    def use_filter(self, wanted: Filter) -> None:
        before = self.view.filter
        super().use_filter(wanted)
        if wanted.constraint or before.constraint:
            self._query.cancel(due_in=_SECONDS_OF_QUIET_TYPING)
            self.view.note_on_filter("asking the pool…")
            self.set_timer(_SECONDS_OF_QUIET_TYPING + 0.01, self._read_if_due)

    def _read_if_due(self) -> None:
        pool_state, constraint = self.pool_state, self.view.filter.constraint
        if not (pool_state and self._query.is_due and self.can(Ability.HISTORY)):
            return

        def show(why_empty: str) -> None:
            self._why_empty = why_empty
            self.view.note_filter_kind()
            self.view.refresh_rows()

        def use(listing: Listing) -> None:
            # A schedd that was set up afresh uses its numbers again. The newest job has the id.
            self._job_by_id = {job.id: job for job in reversed(listing.jobs)}
            self._jobs = list(self._job_by_id.values())[::-1]
            self._silent, self.answered_at = [feed.name for feed in listing.failures], time.time()
            show(" ".join(f"✗ {feed.name}: {feed.problem}" for feed in listing.failures))

        def fail(problem: str) -> None:
            self._jobs = ()
            show(f"✗ {problem}")

        read = partial(pool_state.pool.history, None, constraint, limit=MOST_JOBS)
        self._query.run(read, use, fail)

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        jobs, why_empty = self._jobs, self._why_empty
        return lambda: history_table(jobs, request.order, request.filter, why_empty)
