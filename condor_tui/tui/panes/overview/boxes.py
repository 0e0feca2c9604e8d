"""What the Overview shows, as boxes of text that are laid out for a size of screen."""

import textwrap
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.examination import Examination, finding_line
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.header.summary import is_stale
from condor_tui.tui.panes.overview.charts import ChartWindow, area_chart
from condor_tui.tui.panes.overview.largest_users import UserTotals
from condor_tui.tui.widgets.plain_text import clipped, spread, width_of
from scheduler_core.classad import to_text
from scheduler_core.diagnosis.findings import Severity
from scheduler_core.model import JobStatus, units
from scheduler_core.recording.moment import Moment

_FULL_SHARE = 0.95
_OLD_EXAMINATION_SECONDS = 60
_LEAST_WIDTH_SIDE_BY_SIDE = 160
_MOST_LINES_OF_A_FINDING, _HIGHEST_CHART, _LINES_FOR_BARS = 2, 20, 5
#: The cursor's mark stands in the first of the columns that are left free in front of a box.
MARGIN = 2


class RowsLink(NamedTuple):
    """The rows that Enter leads to."""

    pane: str
    filter_text: str = ""
    row_id: Hashable | None = None
    #: The title of the column that the rows are sorted by, the largest first.
    sort_by: str = ""


class Box(NamedTuple):
    x: int
    y: int
    width: int
    lines: Sequence[Line]
    #: None for text that the cursor passes over.
    link: RowsLink | None = None
    #: For a chart, the time of the moment that each column shows, if there is one.
    times: Sequence[int | None] = ()


class _Chart(NamedTuple):
    title: str
    figure: str
    role: str
    link: RowsLink
    #: The slots' attribute, for a chart whose top is all that the pool has.
    resource: str = ""


_WITH_GPUS = RowsLink("Slots", "(TotalSlotGPUs ?: GPUs) > 0", sort_by="GPUS")
_ON_A_SLOT = f"member(JobStatus, {to_text([int(s) for s in JobStatus if s.is_on_a_slot])})"
#: In two rows of three.
_CHARTS = (
    _Chart("Cores", "cores", "accent", RowsLink("Slots", sort_by="CPUS"), "Cpus"),
    _Chart("Memory", "memory", "accent", RowsLink("Slots", sort_by="MEMORY"), "Memory"),
    _Chart("GPUs", "gpus", "accent", _WITH_GPUS, "GPUs"),
    _Chart("Idle", "idle", "muted", RowsLink("Queue", f"JobStatus == {JobStatus.IDLE:d}")),
    _Chart("Running", "running", "good", RowsLink("Queue", _ON_A_SLOT)),
    _Chart("Held", "held", "warning", RowsLink("Holds")),
)


@dataclass(frozen=True)
class Overview:
    pool_state: PoolState
    examination: Examination
    #: None until they have been counted.
    users: Sequence[UserTotals] | None
    #: None for a pool with no recording, which has bars in place of charts.
    window: ChartWindow | None
    #: The time by the monotonic clock, and by the wall's.
    clock: float
    wall_clock: float

    def boxes(self, width: int, height: int) -> list[Box]:
        """The first box with a link is the worst finding, if there is one."""
        verdict = Box(0, 0, width, [self._verdict()])
        if width >= _LEAST_WIDTH_SIDE_BY_SIDE:
            left = width // 3 * 2
            for_lists = height * 2 // 5 if self.window else height - 2 - _LINES_FOR_BARS - 1
            lists = [
                *self._findings(0, 2, left, for_lists),
                *self._users(left, 2, width - left, for_lists),
            ]
            top = (2 + for_lists if self._keeps_layout else _bottom(lists)) + 1
            return [verdict, *lists, *self._charts(top, width, height - top)]
        for_users = max(2, height // 4)
        if not self._keeps_layout:
            for_users = min(1 + max(1, len(self.users or ())), for_users)
        for_findings = height // 3 if self.window else height - 1 - _LINES_FOR_BARS - for_users
        findings = list(self._findings(0, 1, width, max(2, for_findings)))
        top = 1 + max(2, for_findings) if self._keeps_layout else _bottom(findings)
        charts = list(self._charts(top, width, height - top - for_users))
        top = _bottom(charts)
        return [verdict, *findings, *charts, *self._users(0, top, width, height - top)]

    @property
    def _is_live(self) -> bool:
        return self.pool_state.pool.info.is_live

    @property
    def _keeps_layout(self) -> bool:
        """In the past, the charts must stand still while the lists change from step to step."""
        return self.pool_state.is_past

    def _verdict(self) -> Line:
        count, health = self.examination.problem_count, [("Its health is not known.", "muted")]
        if count:
            health = [(f"✗ {units.pluralize(count, 'problem')}.", "bad")]
        elif count == 0 and not is_stale(self.pool_state, self.wall_clock):
            health = [("✓ The pool is well.", "good")]
        age = self.clock - self.examination.time
        if count is not None and self._is_live and age >= _OLD_EXAMINATION_SECONDS:
            health.append((f" That was {age // 60:.0f} min ago.", "muted"))
        resources, use = self.pool_state.resources, ""
        if (cores := resources["Cpus"]).total:
            use = f"{_percent(cores.share)} of the cores are in use."
            if cores.share >= _FULL_SHARE:
                use = f"The pool is full: {use}"
            elif (memory := resources["Memory"]).share >= _FULL_SHARE:
                use = f"The pool is full: {_percent(memory.share)} of the memory is in use."
        return joined([health, use], " ")

    def _findings(self, x: int, y: int, width: int, height: int) -> Iterator[Box]:
        rows, shown, line = self.examination.rows, list[Box](), y + 1
        # A note needs nobody, unless it says why the pool's health is not known.
        if self.examination.problem_count is not None:
            rows = [row for row in rows if row.item.severity is not Severity.INFO]
        # A fault of the pool itself may cost no job yet, and so rank low in the Doctor pane.
        for row in sorted(rows, key=lambda row: not row.item.rule.alarm):
            sign, (text, role) = finding_line(row.item)
            room, left = width - MARGIN - 3, min(_MOST_LINES_OF_A_FINDING, y + height - line)
            if left < 1:
                break
            wrapped = textwrap.wrap(escape_controls(text), room, max_lines=left, placeholder=" …")
            lines = [[("  ", "") if i else sign, (each, role)] for i, each in enumerate(wrapped)]
            shown.append(Box(x, line, width, lines, RowsLink("Doctor", row_id=row.id)))
            line += len(lines)
        title = _title("Needs attention", width, _more(len(rows) - len(shown)))
        empty = [(self.examination.obstacle or "Nothing.", "muted")]
        yield Box(x, y, width, [title] if rows else [title, empty])
        yield from shown

    def _charts(self, y: int, width: int, height: int) -> Iterator[Box]:
        wide, high = width // 3, max(2, min((height - 1) // 2, _HIGHEST_CHART) * bool(self.window))
        room, gap = wide - MARGIN - 1, int(high > _HIGHEST_CHART // 2)
        for index, chart in enumerate(_CHARTS):
            row, column = divmod(index, 3)
            peaks = self.window.peaks(chart.figure, room) if self.window else []
            lines = self._chart(chart, peaks, room, high - 1 - gap)
            times = [each and each.time for each in peaks]
            yield Box(column * wide, y + row * high, wide, lines, chart.link, times)
        below = y + 2 * high - gap
        if self.window:
            axis = self.window.axis(room)
            yield from (Box(column * wide, below, wide, [axis]) for column in range(3))
        else:
            note = "A dump is one moment, so it has no charts over time."
            if self._is_live:
                note = "Charts over time come from a recording, and this pool has none yet."
            yield Box(0, below, width, [[(note, "muted")]])

    def _chart(
        self, chart: _Chart, peaks: Sequence[Moment | None], width: int, height: int
    ) -> list[Line]:
        state, title = self.pool_state, (f"{chart.title} ", "strong")
        feeds = [f for f in state.snapshot.feeds if (f.schedd is None) == bool(chart.resource)]
        feeds = feeds or list(state.snapshot.feeds)
        if feeds and all(feed.read_at is None for feed in feeds):
            return [[title, ("not read", "muted")]]  # A zero would be a claim about the pool.
        figures = state.figures
        value = getattr(figures, chart.figure)
        values = [each and getattr(each.figures, chart.figure) for each in peaks]
        peak = max(filter(None, [*values, value]), default=0)
        if chart.resource:
            amount = state.resources[chart.resource]
            if not amount.total:
                return [[title, ("none in the pool", "muted")]]
            whole, figure = amount.total, _percent(amount.share)
            peak, remark = max(peak, whole), f"of {_quantity(chart.resource, whole)}"
        else:
            whole, figure = (
                figures.idle + figures.running + figures.held,
                units.pluralize(value, "job"),
            )
            remark = f"peak {peak:,.0f}" if peak > value else ""
        if any(feed.problem for feed in feeds):
            heading = [title, (figure, ""), (" stale", "bad")]
        else:
            heading = [title, (figure, ""), (f" {remark}", "muted")]
        if not self.window:
            return [heading, bar(value, whole, width, chart.role)]
        silent = {at for at, each in enumerate(peaks) if each and each.has_silent_feed}
        marked = self.window.marked(width)
        return [heading, *area_chart(values, peak, height, chart.role, silent, marked)]

    def _users(self, x: int, y: int, width: int, height: int) -> Iterator[Box]:
        users = self.users or ()
        shown = users[: max(0, height - 1)]
        names = max((width_of(user.name) for user in shown), default=0)
        names = max(len("Largest users"), min(names, width // 3))
        meter = width - MARGIN - names - 4 * 8 - 3
        titles = "".join(f"{each:>8}" for each in ("cores", "running", "idle", "held"))
        more = _more(len(users) - len(shown))
        title = spread(
            [("Largest users".ljust(names), "strong"), (titles, "muted")], more, width - 3
        )
        is_empty = self.users is not None and self.pool_state.is_complete
        empty = [("Nobody has a job in the pool." if is_empty else "Not read yet.", "muted")]
        yield Box(x, y, width, [title] if users else [title, empty])
        for line, user in enumerate(shown, y + 1):
            name = clipped(user.name, names)
            counts = [(f"{count:>8,}", "" if count else "muted") for count in user[1:]]
            drawn = bar(user.cores, self.pool_state.cores, meter)
            text = [*name, (" " * (names - width_of(name)), ""), *counts, ("  ", ""), *drawn]
            yield Box(x, line, width, [text], RowsLink("Queue", f"Owner == {to_text(user.name)}"))


def _bottom(boxes: Sequence[Box]) -> int:
    return max(box.y + len(box.lines) for box in boxes)


def _title(text: str, width: int, remark: Line) -> Line:
    return spread([(text, "strong")], remark, width - MARGIN - 1)


def _more(count: int) -> Line:
    return [(f"{count:,} more", "muted")] if count else ""


def _percent(share: float) -> str:
    """Rounding never makes a pool look empty or full."""
    return f"{share if share in (0, 1) else min(0.99, max(0.01, share)):.0%}"


def _quantity(resource: str, amount: float) -> str:
    return units.size(amount * units.MB) if resource == "Memory" else f"{amount:,.0f}"
