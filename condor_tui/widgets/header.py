"""The two lines at the top: the pool, then the panes."""

import time
from collections import deque
from collections.abc import Sequence
from itertools import product, takewhile

from textual import events
from textual.content import Content
from textual.widget import Widget

from condor_tui.views import summary
from condor_tui.views.reading import Reading
from condor_tui.views.styled import Line, Span, joined, spans
from condor_tui.widgets.paint import content, spread, width_of
from scheduler_core.model import JobStatus, units
from scheduler_core.pools import PoolInfo

_TREND_POINTS = 8
_LEAST_WIDTH_FOR_WIDE_TABS = 100
_SECONDS_PER_POINT = 15


class PoolHeader(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.is_production = False
        self._info: PoolInfo | None = None
        self._reading: Reading | None = None
        self._problem_count: int | None = None
        self._user = ""
        self._alarm = ""
        self._waiting_since: float | None = None
        self._idle_trend: deque[int] = deque(maxlen=_TREND_POINTS)
        self._last_point = 0
        self._line: Line = ""

    def on_mount(self) -> None:
        self.set_interval(1, self._update)

    def on_resize(self) -> None:
        self._update()

    def show_opening(self, info: PoolInfo | None) -> None:
        self._info, self._waiting_since = info, time.time()
        self._update()

    def show_closed(self) -> None:
        self._waiting_since = None
        self._update()

    def show_reading(self, reading: Reading) -> None:
        self._info, self._reading = reading.pool.info, reading
        if (
            reading.is_complete
            and (point := int(time.time() / _SECONDS_PER_POINT)) != self._last_point
        ):
            self._last_point = point
            self._idle_trend.append(reading.job_counts[JobStatus.IDLE])
        self._update()

    def show_user(self, user: str) -> None:
        self._user = user
        self._update()

    def show_problem_count(self, count: int | None, alarm: str) -> None:
        self._problem_count, self._alarm = count, alarm
        self._update()

    def _update(self) -> None:
        mark: Line = [(" PRODUCTION ", "alarm"), (" ", "")] if self.is_production else ""
        line = [*spans(mark), *spans(self._fitted(self.size.width - width_of(mark)))]
        if line != self._line:
            self._line = line
            self.refresh()

    def _fitted(self, width: int) -> Line:
        if self._waiting_since is None:
            return [("condor-tui", "key")]
        waited = units.duration(time.time() - self._waiting_since)
        if self._info is None:
            return joined([[("condor-tui", "key")], [(f"opening the pool… {waited}", "warning")]])
        if self._reading is None:
            return summary.identity(self._info, (f"reading… {waited}", "warning"), is_brief=True)
        age, problems = (
            summary.age(self._reading, time.time()),
            summary.problems(self._problem_count, self._alarm),
        )
        forms = [*summary.totals(self._reading, self._idle_trend), ""]
        for totals, is_brief in product(forms, (False, True)):
            left = summary.identity(self._info, age, self._user, is_brief=is_brief)
            right = joined([totals, problems], "  ")
            if width_of(left) + 2 + width_of(right) <= width:
                break
        return spread(left, right, width)

    def render(self) -> Content:
        return content(self._line)


class PaneTabs(Widget):
    """The panes by number, and the caption of the one that is shown."""

    ALLOW_SELECT = False

    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self._titles = titles
        self._current = 0
        self._caption: Line = ""

    def show(self, current: int, caption: Line) -> None:
        if (current, caption) != (self._current, self._caption):
            self._current, self._caption = current, caption
            self.refresh()

    def _tabs(self) -> list[Span]:
        gap = " " * (1 + (self.size.width >= _LEAST_WIDTH_FOR_WIDE_TABS))
        return [
            (f"[{i + 1} {title}]{gap}", "key")
            if i == self._current
            else (f"{i + 1} {title}{gap}", "muted")
            for i, title in enumerate(self._titles)
        ]

    def render(self) -> Content:
        tabs, caption = self._tabs(), spans(self._caption)
        # A caption's first part matters most, so the others go before that is cut.
        if width_of([*tabs, *caption]) > self.size.width:
            caption = list(takewhile(lambda span: span[0] != " · ", caption))
        return content(spread(tabs, caption, self.size.width, least_gap=0))

    async def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for index, (text, _) in enumerate(self._tabs()):
            edge += len(text)
            if event.x < edge:
                await self.run_action(f"screen.show_pane({index})")
                return
