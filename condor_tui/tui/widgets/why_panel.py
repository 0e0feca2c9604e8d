"""The diagnosis of whatever the cursor is on."""

import math
from collections.abc import Callable

from textual.timer import Timer

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.diagnosis_cache import Explanation, what_is_unread
from condor_tui.tui.data.diagnosis_text import brief_lines
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key_of
from condor_tui.tui.widgets.plain_text import PlainText, content
from scheduler_core.model.snapshot import STALE_SECONDS
from scheduler_core.model.units import duration
from scheduler_core.support.throttle import Throttle

# A cursor that only passes over a job must not cost the schedd a query.
_SECONDS_BEFORE_QUERY = 0.08
_SECONDS_BEFORE_BLANKING = 0.3
_SHORTEST_REST, _LONGEST_REST = 3, 8


class WhyPanel(PlainText):
    """The title names the subject of the text, because the text lags behind a moving cursor."""

    def __init__(
        self,
        explainer_of: Callable[[Subject], Callable[[], Explanation]],
        lines_of: Callable[[Explanation, str], list[Line]] = brief_lines,
    ) -> None:
        """`lines_of` words an explanation, given the key that previews its fix."""
        super().__init__()
        self._explainer_of, self._lines_of = explainer_of, lines_of
        throttle = Throttle(10, shortest=_SHORTEST_REST, longest=_LONGEST_REST)
        self._query = RepeatedQuery(self, throttle, is_unasked=True)
        self._pool_state: PoolState | None = None
        self._subject: Subject | None = None
        self._is_current = False
        self._status: object = None
        self._timer: Timer | None = None

    def follow(self, pool_state: PoolState | None, subject: Subject | None) -> None:
        last, self._pool_state = self._pool_state, pool_state
        status = pool_state and subject and pool_state.status_of(subject)
        if (
            last
            and pool_state
            and what_is_unread(last.snapshot) != what_is_unread(pool_state.snapshot)
        ):
            self.refresh_soon()
        if (subject, status) != (self._subject, self._status):
            self._subject, self._status, self._is_current = subject, status, False
            self._query.cancel(due_in=math.inf)
            self._after(_SECONDS_BEFORE_QUERY, self._begin)
        elif pool_state is not last and self._query.is_due:
            self._explain()

    def _after(self, seconds: float, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(seconds, callback)

    def _begin(self) -> None:
        if self._subject is None:
            self._show_titled([])
        else:
            self._explain()
            self._after(_SECONDS_BEFORE_BLANKING, self._blank)

    def _blank(self) -> None:
        if not self._is_current:
            self._show_titled([[("Working it out…", "muted")]])

    def _explain(self) -> None:
        if self._pool_state and self._subject:
            self._query.run(
                self._explainer_of(self._subject),
                lambda answer: self._use(
                    self._lines_of(answer, key_of(self, "why.fix")), answer.age
                ),
                lambda problem: self._use([[(f"✗ {problem}", "bad")]]),
            )

    def _use(self, lines: list[Line], age: float = 0) -> None:
        self._is_current = True
        self._show_titled(lines, f", as of {duration(age)} ago" * (age > STALE_SECONDS))

    def forget_answers(self) -> None:
        self._pool_state, self._status, self._is_current = None, object(), False
        if self._subject:
            self._blank()

    def ask_again(self) -> None:
        """Have the next `follow` explain the subject, even if the pool's state is the same."""
        self._pool_state = None
        self._query.cancel()

    def refresh_soon(self) -> None:
        self._query.is_outdated = True

    def _show_titled(self, lines: list[Line], when: str = "") -> None:
        self.border_title = content(f"Why {self._subject}{when}") if self._subject else None
        self.show(lines)
