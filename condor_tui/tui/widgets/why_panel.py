"""The diagnosis of whatever the cursor is on."""

import time
from collections.abc import Callable

from textual.timer import Timer

from condor_tui.tui.data.diagnosis_cache import DiagnosisCache, Explanation, stale_feeds
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.common.styled_text import Line
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.plain_text import PlainText, content

# A cursor that only passes over a job must not cost the schedd a query.
_SECONDS_OF_REST = 0.08
_SECONDS_BEFORE_BLANKING = 0.3
_LEAST_SECONDS_BETWEEN_REFRESHES, _MOST_SECONDS_BETWEEN_REFRESHES = 3, 8
_REST_PER_SECOND_OF_WORK = 10


class WhyPanel(PlainText):
    """Its title names the subject of its text, which lags a moving cursor for a moment."""

    def __init__(
        self, diagnosis_cache: DiagnosisCache, lines_of: Callable[[Explanation], list[Line]]
    ) -> None:
        super().__init__()
        self._diagnosis_cache, self._lines_of = diagnosis_cache, lines_of
        self._lane = LatestTask(self, is_unasked=True)
        self._pool_state: PoolState | None = None
        self._subject: Subject | None = None
        self._is_current = False
        self._next_refresh_at = 0.0
        self._status: object = None
        self._timer: Timer | None = None

    def follow(self, pool_state: PoolState | None, subject: Subject | None) -> None:
        last, self._pool_state = self._pool_state, pool_state
        status = pool_state and subject and pool_state.status_of(subject)
        if last and pool_state and stale_feeds(last.snapshot) != stale_feeds(pool_state.snapshot):
            self.refresh_soon()
        if (subject, status) != (self._subject, self._status):
            self._subject, self._status, self._is_current = subject, status, False
            self._next_refresh_at = float("inf")
            self._lane.cancel()
            self._after(_SECONDS_OF_REST, self._begin)
        elif pool_state is not last and time.monotonic() >= self._next_refresh_at:
            self._explain()

    def _after(self, seconds: float, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(seconds, callback)

    def _begin(self) -> None:
        if self._subject is None:
            self._display([])
        else:
            self._explain()
            self._after(_SECONDS_BEFORE_BLANKING, self._blank)

    def _blank(self) -> None:
        if not self._is_current:
            self._display([[("Working it out…", "muted")]])

    def _explain(self) -> None:
        pool_state, subject, began = self._pool_state, self._subject, time.monotonic()
        if pool_state is None or subject is None:
            return
        self._next_refresh_at = float("inf")

        def use(lines: list[Line]) -> None:
            rest = (time.monotonic() - began) * _REST_PER_SECOND_OF_WORK
            rest = min(rest, _MOST_SECONDS_BETWEEN_REFRESHES)
            self._next_refresh_at = time.monotonic() + max(_LEAST_SECONDS_BETWEEN_REFRESHES, rest)
            self._is_current = True
            self._display(lines)

        self._lane.run(
            lambda: self._diagnosis_cache.explain(pool_state, subject),
            lambda explanation: use(self._lines_of(explanation)),
            lambda problem: use([[(f"✗ {problem}", "bad")]]),
        )

    def refresh_soon(self) -> None:
        self._next_refresh_at = 0

    def _display(self, lines: list[Line]) -> None:
        self.border_title = content(f"Why {self._subject}") if self._subject else None
        self.show(lines)
