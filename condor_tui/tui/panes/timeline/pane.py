"""The Timeline page."""

import time
from collections.abc import Callable

from textual.app import ComposeResult

from condor_tui.common.styled_text import plain
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.job_page import JobPage
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.timeline.rows import stage_line, timeline_table
from condor_tui.tui.widgets.filterable_table import TableRequest, TableWork
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.job_log.timeline import Timeline, TimelineBuilder
from scheduler_core.model import Job


class TimelinePane(JobPage[Timeline]):
    BINDINGS = key_list(
        job_keys.logs,
        key("enter", "open", "open the job's ad", "timeline.open", bar="its ad"),
    )
    FILTER_HINT = "words in a step"

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self._detail = PlainText(classes="detail")

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._detail

    def new_reader(self, pool_state: PoolState) -> Callable[[Job], Timeline]:
        builder = TimelineBuilder(pool_state.pool)
        clock_lead = pool_state.snapshot.now - time.time()
        return lambda job: builder.timeline(job, clock_lead)

    def prepare(self, request: TableRequest) -> TableWork:
        if (timeline := self.content) is None or self.pool_state is None:
            return lambda: TableData(empty="" if self.problem else "Reading…")
        now = self.pool_state.snapshot.now
        return lambda: timeline_table(timeline, now, request.filter)

    def show_table(self, table_data: TableData) -> None:
        super().show_table(table_data)
        self.on_cursor_moved()

    def on_cursor_moved(self) -> None:
        gap = (
            [(f"! Partial. {self.content.gap}", "warning")]
            if self.content and self.content.gap
            else ""
        )
        self._detail.show_or_hide([gap, stage_line(self.table.row.item) if self.table.row else ""])

    def text_to_copy(self) -> str:
        return plain(stage_line(self.table.row.item)) if self.table.row else ""

    def action_open(self) -> None:
        if not self.view.handle_enter() and self.subject:
            self.navigator.open_page(self.subject)
