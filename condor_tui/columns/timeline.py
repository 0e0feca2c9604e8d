"""The columns of a job's timeline."""

from typing import NamedTuple

from condor_tui.columns.column import Column, TimeField, member, members
from condor_tui.columns.formats import date_to_the_second, duration
from condor_tui.common.styled_text import Line, joined
from scheduler_core.job_log.timeline import Timeline
from scheduler_core.job_log.timeline_entries import EntryKind, TimelineEntry

#: A sign and a role for each kind of step.
STEP_SIGNS = {
    EntryKind.SUBMITTED: ("○", ""),
    EntryKind.MATCHED: ("»", "accent"),
    EntryKind.INPUT: ("»", "accent"),
    EntryKind.STARTED: ("●", "good"),
    EntryKind.OUTPUT: ("»", "accent"),
    EntryKind.SUSPENDED: ("‖", "warning"),
    EntryKind.RESUMED: ("●", "good"),
    EntryKind.EVICTED: ("▽", "warning"),
    EntryKind.HELD: ("■", "warning"),
    EntryKind.RELEASED: ("○", ""),
    EntryKind.EDITED: ("◇", "accent"),
    EntryKind.ERROR: ("!", "bad"),
    EntryKind.DISCONNECTED: ("!", "bad"),
    EntryKind.RECONNECTED: ("●", "good"),
    EntryKind.FINISHED: ("✓", "good"),
    EntryKind.FAILED: ("✗", "bad"),
    EntryKind.REMOVED: ("–", "muted"),
}


class Stage(NamedTuple):
    """A step, and the time until the next."""

    step: TimelineEntry
    seconds: float | None
    is_current: bool


def stages_of(timeline: Timeline, now: float) -> list[Stage]:
    spans = timeline.spans(now)
    return [Stage(*span, span is spans[-1] and not timeline.is_over) for span in spans]


def _step(stage: Stage, _: float) -> Line:
    sign, role = STEP_SIGNS[stage.step.kind]
    return [(f"{sign} {stage.step.kind}", role)]


def _why(stage: Stage, _: float) -> Line:
    step = stage.step
    return joined([[(f"by {step.by}" if step.by else "", "strong")], step.detail], ": ")


TIME = Column[Stage](
    "TIME",
    lambda stage, _: [(date_to_the_second(stage.step.time), "muted")],
    fields={"time": TimeField(member("step.time"))},
)
STEP = Column[Stage](
    "STEP", _step, cli_cell=member("step.kind.value"), fields={"step": member("step.kind.value")}
)
DURATION = Column[Stage](
    "FOR",
    lambda stage, _: duration(stage.seconds) + " so far" * stage.is_current,
    cli_cell=lambda stage, _: duration(stage.seconds),
    is_numeric=True,
    fields=members("seconds"),
)
WHY = Column[Stage](
    "WHY", _why, 400, 28, cli_cell=member("step.detail"), fields=members("step.by", "step.detail")
)
TIMELINE_COLUMNS = (TIME, STEP, DURATION, Column[Stage]("BY", member("step.by")), WHY)
