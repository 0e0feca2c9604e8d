"""The Queue pane."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from condor_tui.tui.data.pool_state import Reading
from condor_tui.tui.data.table.table_data import Folds, Sheet
from condor_tui.tui.panes.job_list_pane import JobListPane
from condor_tui.tui.panes.pane import Host
from condor_tui.tui.panes.queue.batches import BY_ID
from condor_tui.tui.panes.queue.rows import QueueSheets, QueueView
from condor_tui.tui.runtime.tasks import Lane
from condor_tui.tui.widgets.filterable_table import Request
from condor_tui.tui.widgets.key_bar import key
from scheduler_core.support.cancel import is_awaited

_MOST_JOBS_UNFOLDED = 40


class QueuePane(JobListPane):
    TITLE = BINDING_GROUP_TITLE = "Queue"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("b", "group", "by batch, or flat", "queue.group", bar="batch/flat"),
    ]
    FIRST_ORDER = BY_ID

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._sheets = QueueSheets()
        self._is_grouped = True
        self._read_ahead_lane = Lane(self, is_unasked=True)

    def show_reading(self, reading: Reading) -> None:
        # Decided once, so that the rows do not fold and unfold as the queue grows and shrinks.
        if reading.snapshot.jobs and not (self.reading and self.reading.snapshot.jobs):
            self.folds = Folds(len(reading.snapshot.jobs) <= _MOST_JOBS_UNFOLDED)
        super().show_reading(reading)

    def prepare(self, request: Request) -> Callable[[], Sheet] | None:
        if (reading := self.reading) is None:
            return None
        view = QueueView(
            is_grouped=self._is_grouped,
            order=request.order,
            filter=request.filter,
            matching=self.matching,
            folds=request.folds,
        )
        # A key need not wait for a refresh, unless it leads to a job that may be new.
        may_lag = self._wanted_row is None
        return lambda: self._sheets.make(reading, view, may_lag=may_lag and is_awaited())

    def show_sheet(self, sheet: Sheet) -> None:
        super().show_sheet(sheet)
        if self.reading and self._sheets.lags_behind(self.reading):
            self.rebuild(supersede=False)
        if self.reading:
            read_ahead = partial(self._sheets.get_ready, self.reading.snapshot.now)
            self._read_ahead_lane.run(read_ahead, lambda _: None)

    def show_jobs(self, filter_text: str, first: Hashable | None) -> None:
        self.folds = Folds()
        self.set_filter_text(filter_text)
        self.go_to(first)

    def action_group(self) -> None:
        self._is_grouped = not self._is_grouped
        if not self._is_grouped:
            self.folds = Folds()
        self.rebuild()
