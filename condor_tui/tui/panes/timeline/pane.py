"""The Timeline page."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from heapq import merge
from operator import itemgetter

from condor_tui.columns.column import Cell, Column, by_kind, member
from condor_tui.columns.formats import date_to_the_second
from condor_tui.columns.timeline import DURATION, STEP, STEP_SIGNS, TIME, WHY, Stage, stages_of
from condor_tui.common.styled_text import Line, bar, joined, plain
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.export import items_of
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest, TableWork
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.job_page import JobPage
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.job_log.timeline import Timeline, TimelineBuilder
from scheduler_core.model import Job, units
from scheduler_core.recording.waits import Wait, in_words


def _stage_line(item: Stage | Wait) -> Line:
    if isinstance(item, Wait):
        return f"waited {in_words([item])}"
    return joined([STEP.cell(item, 0), WHY.cell(item, 0)], " ")


def _with_waits(column: Column, cell: Cell) -> Column:
    return replace(column, cell=by_kind({Stage: column.cell, Wait: cell}))


def _rows(stages: Sequence[Stage], waits: Sequence[Wait]) -> list[Row[Stage | Wait]]:
    """Each stretch of waiting comes after the step in which it began."""
    steps = ((it.step.time, Row[Stage | Wait](place, it)) for place, it in enumerate(stages))
    waiting = ((it.start, Row[Stage | Wait]((Wait, it.start), it)) for it in waits)
    return [row for _, row in merge(steps, waiting, key=itemgetter(0))]


def _timeline_table(timeline: Timeline, now: float, request: TableRequest) -> TableData:
    stages = stages_of(timeline, now)
    whole = sum(stage.seconds or 0 for stage in stages)

    def share(stage: Stage, _: float) -> Line:
        role = STEP_SIGNS[stage.step.kind][1] or "muted"
        return "" if stage.seconds is None else bar(stage.seconds, whole, 8, role)

    def text(row: Row[Stage | Wait]) -> str:
        if isinstance(row.item, Wait):
            return f"waited {row.item.reason}".lower()
        return f"{row.item.step.kind} {row.item.step.by} {row.item.step.detail}".lower()

    columns = [
        _with_waits(TIME, lambda wait, _: [(date_to_the_second(wait.start), "muted")]),
        _with_waits(STEP, lambda *_: [("  waited", "muted")]),
        _with_waits(DURATION, lambda wait, _: units.duration(wait.end - wait.start)),
        _with_waits(
            Column("", share, expendable=1),
            lambda wait, _: bar(wait.end - wait.start, whole, 8, "muted"),
        ),
        _with_waits(WHY, member("reason")),
    ]
    return TableData(
        columns,
        request.filter.keep(_rows(stages, timeline.waits), text),
        exported=items_of(Stage),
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
        pool, recorded = pool_state.pool, self.navigator.rewinder.recorded
        builder = TimelineBuilder(pool, recorded.recording, recorded.trail)
        clock_lead = 0 if pool.info.as_of else pool_state.snapshot.now - time.time()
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
