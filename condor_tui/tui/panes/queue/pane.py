"""The Queue pane."""

from collections.abc import Hashable, Sequence
from functools import partial

from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Folds, TableData, TableRequest, TableWork
from condor_tui.tui.data.table.user_columns import job_ads
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.job_query import JobQuery
from condor_tui.tui.panes.list_pane import LIST_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.queue import likely_start
from condor_tui.tui.panes.queue.batches import BY_ID
from condor_tui.tui.panes.queue.rows import QueueTables
from condor_tui.tui.runtime.key_priority import is_awaited
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import JobId

_MOST_JOBS_UNFOLDED = 40


class QueuePane(ListPane):
    BINDINGS = key_list(
        *job_keys.ALL,
        *why_keys.ALL,
        *LIST_KEYS,
        key("b", "group", "by batch, or flat", "queue.group", bar="batch/flat"),
    )
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = BY_ID
    FIRST_FOLDS = Folds()
    column_ads = staticmethod(job_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.why = WhyPanel(self.explainer_of)
        self.job_query = JobQuery(self.view)
        self._tables = QueueTables()
        self._is_grouped = True
        self._read_ahead_task = LatestTask(self, is_unasked=True)

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [pool_state.snapshot.jobs]

    def show_state(self, pool_state: PoolState) -> None:
        # Decided once, so that the rows do not fold and unfold as the queue grows and shrinks.
        if pool_state.snapshot.jobs and not (self.pool_state and self.pool_state.snapshot.jobs):
            self.view.folds = Folds(len(pool_state.snapshot.jobs) <= _MOST_JOBS_UNFOLDED)
        super().show_state(pool_state)
        self._want_forecast()

    def _want_forecast(self) -> None:
        if self.display and self._columns.is_chosen(likely_start.TITLE):
            self.navigator.forecasts.want()

    def notice_forecast(self) -> None:
        super().notice_forecast()
        if self._columns.is_chosen(likely_start.TITLE):
            self.view.refresh_rows()

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        order, is_chosen = request.order, self._columns.is_chosen(likely_start.TITLE)
        forecast = self.navigator.forecasts.latest if is_chosen else None
        request = request._replace(order=BY_ID if order.title == likely_start.TITLE else order)
        make = partial(self._tables.make, pool_state, request, is_grouped=self._is_grouped)
        # A key need not wait for a refresh, unless it leads to a job that may be new.
        may_lag = self.view.wanted_row is None and not self.view.is_of_another_moment
        return lambda: likely_start.with_likely_start(
            make(may_lag=may_lag and is_awaited()), forecast, order
        )

    def show_table(self, table_data: TableData) -> None:
        super().show_table(table_data)
        self._want_forecast()
        if self.pool_state and self._tables.lags_behind(self.pool_state):
            self.view.refresh_rows()
        self._read_ahead_task.run(partial(self._tables.read_ahead, self.now), lambda _: None)

    def show_jobs(self, filter_text: str, first: Hashable | None) -> None:
        self.view.folds = Folds()
        self.view.set_filter_text(filter_text)
        self.view.go_to(first)

    def action_group(self) -> None:
        self._is_grouped = not self._is_grouped
        if not self._is_grouped:
            self.view.folds = Folds()
        self.view.rebuild()


def job_chooser(pool_state: PoolState, start_at: JobId | None) -> ListDialog:
    tables = QueueTables()

    def make(request: TableRequest) -> TableData:
        flat = tables.make(pool_state, request._replace(order=BY_ID), is_grouped=False)
        flat.order = None
        return flat

    return ListDialog("Choose a job", make, start_at=start_at, now=pool_state.snapshot.now)
