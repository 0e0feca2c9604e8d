"""The Timeline page."""

import time
from collections.abc import Callable
from functools import partial

from condor_tui.columns.column import Column
from condor_tui.columns.timeline import DURATION, STEP, STEP_SIGNS, TIME, WHY, Stage, stages_of
from condor_tui.common.styled_text import Line, bar, joined, plain
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest, TableWork
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.job_page import JobPage
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.job_log.timeline import Timeline, TimelineBuilder
from scheduler_core.model import Job, units


def _stage_line(stage: Stage) -> Line:
    return joined([STEP.cell(stage, 0), WHY.cell(stage, 0)], " ")


def _timeline_table(timeline: Timeline, now: float, request: TableRequest) -> TableData:
    stages = stages_of(timeline, now)
    whole = sum(stage.seconds or 0 for stage in stages)

    def share(stage: Stage, _: float) -> Line:
        role = STEP_SIGNS[stage.step.kind][1] or "muted"
        return "" if stage.seconds is None else bar(stage.seconds, whole, 8, role)

    def text(row: Row[Stage]) -> str:
        return f"{row.item.step.kind} {row.item.step.by} {row.item.step.detail}".lower()

    return TableData(
        [TIME, STEP, DURATION, Column("", share, expendable=1), WHY],
        request.filter.keep([Row(place, stage) for place, stage in enumerate(stages)], text),
        empty="No step has that text. Esc clears it." if stages else "The job's ad has no dates.",
        caption=f"{units.pluralize(len(stages), 'step')} in {units.duration(whole)}",
    )


class TimelinePane(JobPage[Timeline]):
    BINDINGS = key_list(
        job_keys.logs,
        job_keys.daemon_logs,
        key("enter", "open", "open the job's ad", "timeline.open", bar="its ad"),
    )
    FILTER_HINT = "words in a step"

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail: PlainText = PlainText(classes="detail")

    def new_reader(self, pool_state: PoolState) -> Callable[[Job], Timeline]:
        builder = TimelineBuilder(pool_state.pool)
        clock_lead = pool_state.snapshot.now - time.time()
        return lambda job: builder.timeline(job, clock_lead)

    def prepare(self, request: TableRequest) -> TableWork:
        if (timeline := self.content) is None:
            return lambda: TableData(empty="" if self.problem else "Reading…")
        return partial(_timeline_table, timeline, self.now, request)

    def follow_subject(self) -> None:
        super().follow_subject()
        gap = self.content and self.content.gap
        warning = [(f"! Partial. {gap}", "warning")] if gap else ""
        self.detail.show_or_hide([warning, _stage_line(self.view.item) if self.view.item else ""])

    def text_to_copy(self) -> str:
        return plain(_stage_line(self.table.row.item)) if self.table.row else ""
