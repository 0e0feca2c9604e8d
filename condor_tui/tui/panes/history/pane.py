"""The History pane. Words are sought in the latest jobs, and a constraint in all of them."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.common.styled_text import Line
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from condor_tui.tui.panes.detail_pane import DetailedPane
from condor_tui.tui.panes.history.rows import MOST_JOBS, NEWEST_FIRST, ending_lines, history_table
from condor_tui.tui.panes.job_page_keys import StoryKeys
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import TableRequest
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Ability, Job, Listing

_SECONDS_OF_QUIET_TYPING = 0.4
_LEAST_SECONDS_BETWEEN_READS = 2
_REST_PER_SECOND_OF_READING = 20


def _finished_ads(pool_state: PoolState, _: Sequence[Expr]) -> dict[Hashable, ClassAd]:
    return {job.id: job.ad for job in list(pool_state.finished.values())}


class HistoryPane(DetailedPane, StoryKeys):
    TITLE = BINDING_GROUP_TITLE = "History"
    FILTER_HINT = "words, such as failed, or a constraint such as ExitCode > 1"
    FIRST_ORDER = NEWEST_FIRST
    ADS = _finished_ads

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self._jobs: Sequence[Job] = ()
        self._why_empty = "Reading the history…"
        self._silent: list[str] = []
        self._next_read_at = 0.0
        self._history_lane = LatestTask(self)

    @property
    def subject(self) -> Subject | None:
        return self.table.row.item.id if self.table.row else None

    @property
    def caption(self) -> Line:
        if self._silent:
            return [(f"✗ no answer from {', '.join(self._silent)}", "bad")]
        return super().caption

    def rows_in(self, pool_state: PoolState) -> object:
        return self._jobs

    def show_reading(self, pool_state: PoolState) -> None:
        if Ability.HISTORY not in pool_state.pool.info.abilities:
            self._why_empty = (
                "This dump has no history. To add it: condor_history -long > history.ads"
            )
        if self.is_recovery(pool_state):
            self._next_read_at = 0
        super().show_reading(pool_state)
        self._read_if_due()

    def use_filter(self, wanted: Filter) -> None:
        before = self.filter
        super().use_filter(wanted)
        if wanted.constraint or before.constraint:
            self._history_lane.cancel()
            self.note_on_filter("asking the pool…")
            self._next_read_at = time.monotonic() + _SECONDS_OF_QUIET_TYPING
            self.set_timer(_SECONDS_OF_QUIET_TYPING + 0.01, self._read_if_due)

    def _read_if_due(self) -> None:
        began, pool_state, constraint = time.monotonic(), self.pool_state, self.filter.constraint
        if pool_state is None or began < self._next_read_at or not self.can(Ability.HISTORY):
            return

        def show(why_empty: str) -> None:
            rest = (time.monotonic() - began) * _REST_PER_SECOND_OF_READING
            self._next_read_at = time.monotonic() + max(_LEAST_SECONDS_BETWEEN_READS, rest)
            self._why_empty = why_empty
            self.note_on_filter("constraint" if constraint else "text" * bool(self.filter))
            self.rebuild(supersede=False)

        def use(listing: Listing) -> None:
            # A schedd that was set up afresh uses its numbers again. The newest job has the id.
            newest = {job.id: job for job in reversed(listing.jobs)}
            self._jobs = list(newest.values())[::-1]
            self._silent, self.answered_at = [feed.name for feed in listing.failures], time.time()
            pool_state.finished.clear()
            pool_state.finished.update(newest)
            show(" ".join(f"✗ {feed.name}: {feed.problem}" for feed in listing.failures))

        def fail(problem: str) -> None:
            self._jobs = ()
            show(f"✗ {problem}")

        self._next_read_at = float("inf")
        self._history_lane.run(
            lambda: pool_state.pool.history(None, constraint, limit=MOST_JOBS), use, fail
        )

    def prepare(self, request: TableRequest) -> Callable[[], TableData]:
        jobs, why_empty = self._jobs, self._why_empty
        return lambda: history_table(jobs, request.order, request.filter, why_empty)

    def detail_of(self, row: Row[Any]) -> Sequence[Line]:
        return ending_lines(row.item)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("fix", "fold_all") and super().check_action(action, parameters)
