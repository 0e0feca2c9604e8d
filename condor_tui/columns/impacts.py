"""What a change of policy would do to jobs and to users, in words and bars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from condor_tui.columns.formats import date
from condor_tui.columns.usage import hours_text
from condor_tui.common.styled_text import Line, bar, joined
from scheduler_core.forecast.what_if import Change, Impact

if TYPE_CHECKING:
    from scheduler_core.forecast.replay.report import ReplayReport
    from scheduler_core.forecast.replay.results import UserResult

_SIGNS = {
    Change.STRANDED: ("✗", "left with no slot", "bad"),
    Change.LOSES: ("−", "fewer slots", "warning"),
    Change.GAINS: ("+", "new slots", "good"),
    Change.HELD: ("■", "held", "warning"),
    Change.RELEASED: ("○", "released", "good"),
    Change.REMOVED: ("✗", "removed", "bad"),
}
_OUTCOMES = {"gains": ("+ gains", "good"), "loses": ("− loses", "bad"), "": ("", "accent")}
_RESULT_LABELS = ("happened", "model, today", "model, new")
_RESULT_TITLES = ("MEDIAN", "P90", "STARTED", "CORE H")


def _changes(impact: Impact) -> list[Change]:
    """The changes to show: "fewer slots" is left out for a job that has none left."""
    is_stranded = Change.STRANDED in impact.changes
    return [each for each in impact.changes if not (is_stranded and each is Change.LOSES)]


def tally(impacts: Sequence[Impact]) -> Line:
    counts = {change: sum(change in _changes(each) for each in impacts) for change in Change}
    parts = [
        [(f"{sign} {counts[change]:,} {words}", role)]
        for change, (sign, words, role) in _SIGNS.items()
        if counts[change]
    ]
    return joined(parts, "  ")


def effect_cell(impact: Impact, _: float) -> Line:
    signs = (_SIGNS[change] for change in _changes(impact))
    parts = [[(f"{sign} {words}", role)] for sign, words, role in signs]
    if impact.slots_before is not None:
        parts.append([(f"{impact.slots_before:,} → {impact.slots_after:,} slots", "muted")])
    return joined(parts, "  ")


def replay_period(report: "ReplayReport") -> str:
    return f"Jobs submitted from {date(report.first_submit)} to {date(report.until)}."


def replay_lines(report: "ReplayReport", width: int, most_users: int | None = None) -> list[Line]:
    """Each user's results, with bars for the median wait on a scale of that user's own."""
    from scheduler_core.forecast.replay.report import wait_text

    def figures(result: "UserResult") -> list[str]:
        waits = map(wait_text, (result.median_wait, result.p90_wait))
        started = f"{result.jobs:,}"
        started += f" of {result.jobs + result.not_started:,}" * bool(result.not_started)
        return [*waits, started, hours_text(result.core_hours)]

    def aligned(cells: Sequence[str]) -> str:
        return "".join(f"  {cell:>{room}}" for cell, room in zip(cells, widths, strict=True))

    users, labels = report.users[:most_users], _RESULT_LABELS[: 2 + report.has_change]
    rows = [_RESULT_TITLES, *(figures(result) for user in users for result in user[:3])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    label_width = max(map(len, labels)) + 4
    bar_width = max(4, width - label_width - len(aligned(_RESULT_TITLES)))
    titles = f"{'':{label_width}}{'MEDIAN WAIT'[:bar_width]:{bar_width}}{aligned(_RESULT_TITLES)}"
    lines: list[Line] = ["", [(titles, "muted")]] if users else []
    for user in users:
        outcome, role = _OUTCOMES[user.outcome]
        doubt = "! the model is far from what happened" * bool(user.doubt)
        doubt = doubt or "! the wait turns much on chance" * user.is_left_to_chance
        name = [(user.actual.name, "strong")]
        lines.append(joined([name, [(outcome, role)], [(doubt, "warning")]], "  "))
        longest = max(result.median_wait or 0 for result in user[:3])
        for label, result, colour in zip(labels, user[:3], ("muted", "accent", role), strict=False):
            share = (1, 1) if result.median_wait is None else (result.median_wait, longest)
            drawn = bar(*share, bar_width, colour)
            lines.append(
                [(f"  {label}".ljust(label_width), ""), *drawn, (aligned(figures(result)), "")]
            )
    if more := len(report.users) - len(users):
        lines.append([(f"and {more:,} more, who change less; `replay` lists them all", "muted")])
    return lines
