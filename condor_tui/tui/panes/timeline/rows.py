"""A job's timeline, as rows."""

from condor_tui.columns.column import Column
from condor_tui.columns.timeline import DURATION, STEP, STEP_SIGNS, TIME, WHY, Stage, stages_of
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.job_log.timeline import Timeline
from scheduler_core.model import units


def stage_line(stage: Stage) -> Line:
    return joined([STEP.cell(stage, 0), WHY.cell(stage, 0)], " ")


def timeline_table(timeline: Timeline, now: float, wanted: Filter) -> TableData:
    stages = stages_of(timeline, now)
    whole = sum(stage.seconds or 0 for stage in stages)

    def share(stage: Stage, _: float) -> Line:
        role = STEP_SIGNS[stage.step.kind][1] or "muted"
        return "" if stage.seconds is None else bar(stage.seconds, whole, 8, role)

    def text(row: Row[Stage]) -> str:
        return f"{row.item.step.kind} {row.item.step.by} {row.item.step.detail}".lower()

    return TableData(
        [TIME, STEP, DURATION, Column("", share, expendable=1), WHY],
        wanted.keep([Row(place, stage) for place, stage in enumerate(stages)], text),
        empty="No step has that text. Esc clears it." if stages else "The job's ad has no dates.",
        caption=f"{units.pluralize(len(stages), 'step')} in {units.duration(whole)}",
    )
