"""A job's timeline, as rows."""

import time
from typing import NamedTuple

from condor_tui.columns.column import Column
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, TableData
from scheduler_core.job_log.timeline import Timeline
from scheduler_core.job_log.timeline_entries import EntryKind, TimelineEntry
from scheduler_core.model import units

_LOOKS = {
    EntryKind.SUBMITTED: ("○", ""), EntryKind.MATCHED: ("»", "accent"), EntryKind.INPUT: ("»", "accent"),
    EntryKind.STARTED: ("●", "good"), EntryKind.OUTPUT: ("»", "accent"), EntryKind.SUSPENDED: ("‖", "warning"),
    EntryKind.RESUMED: ("●", "good"), EntryKind.EVICTED: ("▽", "warning"), EntryKind.HELD: ("■", "warning"),
    EntryKind.RELEASED: ("○", ""), EntryKind.EDITED: ("◇", "accent"), EntryKind.TROUBLE: ("!", "bad"),
    EntryKind.DISCONNECTED: ("!", "bad"), EntryKind.RECONNECTED: ("●", "good"), EntryKind.FINISHED: ("✓", "good"),
    EntryKind.FAILED: ("✗", "bad"), EntryKind.REMOVED: ("–", "muted"),
}  # fmt: skip


class Stage(NamedTuple):
    """A step, and the time until the next."""

    step: TimelineEntry
    seconds: float | None
    is_current: bool

    @property
    def lasted(self) -> str:
        return "" if self.seconds is None else units.duration(self.seconds)


def stages_of(timeline: Timeline, now: float) -> list[Stage]:
    spans = timeline.spans(now)
    return [Stage(*span, span is spans[-1] and not timeline.is_over) for span in spans]


def clock(step: TimelineEntry) -> str:
    return time.strftime("%m-%d %H:%M:%S", time.localtime(step.time))


def _name(stage: Stage, _: float = 0) -> Line:
    sign, role = _LOOKS[stage.step.kind]
    return [(f"{sign} {stage.step.kind}", role)]


def _why(stage: Stage, _: float = 0) -> Line:
    step = stage.step
    return joined([[(f"by {step.by}" if step.by else "", "strong")], step.detail], ": ")


def stage_line(stage: Stage) -> Line:
    return joined([_name(stage), _why(stage)], " ")


def timeline_table(timeline: Timeline, now: float, wanted: Filter) -> TableData:
    stages = stages_of(timeline, now)
    whole = sum(stage.seconds or 0 for stage in stages)

    def share(stage: Stage, _: float) -> Line:
        role = _LOOKS[stage.step.kind][1] or "muted"
        return "" if stage.seconds is None else bar(stage.seconds, whole, 8, role)

    def text(row: Row[Stage]) -> str:
        return f"{row.item.step.kind} {row.item.step.by} {row.item.step.detail}".lower()

    columns = [
        Column("TIME", lambda stage, _: [(clock(stage.step), "muted")]),
        Column("STEP", _name),
        Column(
            "FOR", lambda stage, _: stage.lasted + " so far" * stage.is_current, is_numeric=True
        ),
        Column("", share, expendable=1),
        Column("WHY", _why, widest=400, narrowest=28),
    ]
    return TableData(
        columns,
        wanted.keep([Row(place, stage) for place, stage in enumerate(stages)], text),
        empty="No step has that text. Esc clears it." if stages else "The job's ad has no dates.",
        caption=f"{units.pluralize(len(stages), 'step')} in {units.duration(whole)}",
    )
