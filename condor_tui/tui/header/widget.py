"""The two lines at the top: the pool, then the panes."""

import time
from collections.abc import Mapping
from itertools import product, takewhile

from textual import events
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from condor_tui.common.styled_text import Line, Span, bar, joined, spans
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.header import summary
from condor_tui.tui.runtime.rewinder import Rewinder
from condor_tui.tui.widgets.plain_text import content, spread, width_of
from scheduler_core.model import units
from scheduler_core.pools import PoolInfo

_ROOM_FOR_CAPTION = 11


class PoolHeader(Widget):
    is_paused = reactive(False)
    #: The name that the pool knows us by.
    user = reactive("")

    def __init__(self, rewinder: Rewinder) -> None:
        super().__init__()
        self._rewinder = rewinder
        self.is_production = False
        self._info: PoolInfo | None = None
        self._pool_state: PoolState | None = None
        self._problem_count: int | None = None
        self._alarm = ""
        self._waiting_since: float | None = None
        self._progress: Line = ""
        self._shown: Line = ""

    def on_mount(self) -> None:
        self.set_interval(1, self._update)

    def show_opening(self, info: PoolInfo | None) -> None:
        self._info, self._waiting_since = info, time.time()
        self._update()

    def show_progress(self, fraction: float) -> None:
        self._progress = [*bar(fraction, 1, 10), (f" {fraction:.0%}", "strong")]
        self._update()

    def show_closed(self) -> None:
        self._waiting_since = None
        self._update()

    def show_state(self, pool_state: PoolState) -> None:
        self._info, self._pool_state = pool_state.pool.info, pool_state
        self._update()

    def show_problem_count(self, count: int | None, alarm: str) -> None:
        self._problem_count, self._alarm = count, alarm
        self._update()

    def _update(self) -> None:
        if self._line() != self._shown:
            self.refresh()

    def _line(self) -> Line:
        mark: Line = [(" PRODUCTION ", "alarm"), (" ", "")] if self.is_production else ""
        return [*spans(mark), *spans(self._fitted(self.size.width - width_of(mark)))]

    def _fitted(self, width: int) -> Line:
        if self._waiting_since is None:
            return [("condor-tui", "key")]
        waited = units.duration(time.time() - self._waiting_since)
        if self._info is None:
            return joined([[("condor-tui", "key")], [(f"opening the pool… {waited}", "warning")]])
        if self._pool_state is None:
            name = summary.identity(self._info, (f"reading… {waited}", "warning"), is_brief=True)
            return joined([name, self._progress], "  ")
        age = summary.age(self._pool_state, time.time(), is_paused=self.is_paused)
        if moment := self._pool_state.pool.info.as_of:
            age = summary.as_of(moment, self._rewinder.now)
        # The doctor's last round may be from before the data went stale.
        is_stale = not self.is_paused and summary.is_stale(self._pool_state, time.time())
        is_unproven_healthy = self._problem_count == 0 and is_stale
        problems = "" if is_unproven_healthy else summary.problems(self._problem_count, self._alarm)
        forms = [*summary.totals(self._pool_state, self._rewinder.moments), ""]
        for totals, is_brief in product(forms, (False, True)):
            left = summary.identity(self._info, age, self.user, is_brief=is_brief)
            right = joined([totals, problems], "  ")
            if width_of(left) + 2 + width_of(right) <= width:
                break
        return spread(left, right, width)

    def render(self) -> Content:
        self._shown = self._line()
        return content(self._shown)

    async def on_click(self, event: events.Click) -> None:
        problems = summary.problems(self._problem_count, self._alarm)
        if event.x - self.gutter.left >= self.size.width - width_of(problems):
            await self.run_action("screen.show_pane('Doctor')")


class PaneTabs(Widget):
    """The panes by number, and the caption of the one that is shown."""

    ALLOW_SELECT = False

    def __init__(self, binding_ids: Mapping[str, str]) -> None:
        """`binding_ids` gives the id of each tab's key, by the tab's title."""
        super().__init__()
        self._binding_ids = binding_ids
        self._current = ""
        self._caption: Line = ""

    def show(self, current: str, caption: Line) -> None:
        if (current, caption) != (self._current, self._caption):
            self._current, self._caption = current, caption
            self.refresh()

    def _tabs(self) -> list[list[Span]]:
        """The tabs close up for the caption. For its first part, the longest lose their names."""
        whole, first = width_of(self._caption), width_of(self._first_of_caption)
        least = first and max(_ROOM_FOR_CAPTION, first)
        count, titles = len(self._binding_ids), list(self._binding_ids)
        shortest = sorted(titles, key=lambda title: (len(title), title))
        spacings = [("  ", " "), (" ", " "), (" ", "")]
        forms = [(*each, count, room) for room in (max(whole, least), least) for each in spacings]
        forms += [(" ", "", named, least) for named in reversed(range(count))]
        for gap, joint, named, room in forms:
            tabs = [self._tab(t, joint, gap, has_name=t in shortest[:named]) for t in titles]
            if sum(map(width_of, tabs)) + room <= self.size.width:
                break
        return tabs

    def _tab(self, title: str, joint: str, gap: str, *, has_name: bool) -> list[Span]:
        key = key_for(self._binding_ids[title])
        if title == self._current:
            return [(f"[{key} {title}]{gap}", "key")]
        return [(key, ""), ((joint + title) * has_name + gap, "muted")]

    @property
    def _first_of_caption(self) -> list[Span]:
        """The caption's first part, which is kept when the rest does not fit."""
        return list(takewhile(lambda span: span[0] != " · ", spans(self._caption)))

    def render(self) -> Content:
        tabs, caption = [span for tab in self._tabs() for span in tab], spans(self._caption)
        if width_of([*tabs, *caption]) > self.size.width:
            caption = self._first_of_caption
        return content(spread(tabs, caption, self.size.width, least_gap=0))

    async def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for title, tab in zip(self._binding_ids, self._tabs(), strict=True):
            edge += width_of(tab)
            if event.x < edge:
                await self.run_action(f"screen.show_pane({title!r})")
                return
