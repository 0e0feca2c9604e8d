"""The Overview pane."""

import time
from functools import partial

from condor_tui.tui.data.examination import Examination
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.panes.overview.boxes import Box, Overview
from condor_tui.tui.panes.overview.charts import ChartWindow
from condor_tui.tui.panes.overview.largest_users import UserTotals, largest_users
from condor_tui.tui.panes.overview.widget import Dashboard
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list
from scheduler_core.model.identity import are_same
from scheduler_core.support.throttle import Throttle


class OverviewPane(Pane):
    BINDINGS = key_list(
        key("enter", "open", "go to its rows", "overview.open", bar="its rows"),
        key(
            "left_square_bracket",
            "point(-1)",
            "go to the chart's previous point",
            "overview.earlier",
            bar="earlier",
        ),
        key("right_square_bracket", "point(1)", "go to its next", "overview.later", bar="later"),
    )
    FOCUS_CHAINS = ((Dashboard,),)
    EXTRA_PARTS = ("daemons",)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.dashboard = self.first_focus = Dashboard(self._boxes, navigator.rewinder.go_to)
        self._empty = "Reading the pool…"
        self._examination = Examination()
        self._users: list[UserTotals] | None = None
        self._counted: list[object] = []
        # Counting reads every job, so it gets a fiftieth of the time.
        self._counting = RepeatedQuery(self, Throttle(50, longest=60))

    def _boxes(self, width: int, height: int) -> list[Box]:
        if self.pool_state is None:
            return [Box(0, 1, width, [[(self._empty, "muted")]])]
        rewinder, window, shown = self.navigator.rewinder, None, self.pool_state.pool.info.as_of
        if rewinder.moments:
            window = ChartWindow.of(rewinder.moments, rewinder.end, shown, rewinder.now)
        clocks = time.monotonic(), time.time()
        overview = Overview(self.pool_state, self._examination, self._users, window, *clocks)
        return overview.boxes(width, height)

    def forget_answers(self) -> None:
        self._users, self._counted = None, []

    def show_state(self, pool_state: PoolState) -> None:
        was_loading = self.pool_state is None or self.pool_state.is_loading
        self._counting.is_outdated |= was_loading
        super().show_state(pool_state)
        snapshot = pool_state.snapshot
        sources: list[object] = [snapshot.jobs, snapshot.slots]
        if self._counting.is_due and not are_same(sources, self._counted):
            self._counted = sources
            self._counting.run(partial(largest_users, snapshot), self._show_users, self.warn)
        self.dashboard.lay_out()

    def _show_users(self, users: list[UserTotals]) -> None:
        self._users = users
        self.dashboard.lay_out()

    def show_examination(self, examination: Examination) -> None:
        self._examination = examination
        if self.display:
            self.dashboard.lay_out()

    def show_unreadable(self) -> None:
        self._empty = f"The pool cannot be read; see above. {key_for('app.pools')} opens another."
        self.dashboard.lay_out()

    def notice_change(self) -> None:
        self._counting.is_outdated = True

    def on_double_clicked(self) -> None:
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "point":
            return self.navigator.rewinder.can_step(later=parameters == (1,))
        return super().check_action(action, parameters)

    def action_point(self, direction: int) -> None:
        rewinder, chart = self.navigator.rewinder, self.dashboard.chart
        start = rewinder.time or rewinder.end + 1
        ahead = ((time - start) * direction for time in (chart.times if chart else ()) if time)
        rewinder.step(direction * min((each for each in ahead if each > 0), default=1))

    def action_open(self) -> None:
        if (box := self.dashboard.cursor) and box.link:
            self.navigator.show_rows(*box.link)
