"""The diagnosis of whatever the cursor is on."""

import time
from collections.abc import Callable

from textual.timer import Timer

from condor_tui.tui.data.diagnosis_cache import Analyst, Explanation, stale_feeds
from condor_tui.tui.data.pool_state import Reading, Subject
from condor_tui.tui.data.styled_text import Line
from condor_tui.tui.runtime.tasks import Lane
from condor_tui.tui.widgets.plain_text import Prose, content

# A cursor that only passes over a job must not cost the schedd a query.
_SECONDS_OF_REST = 0.08
_SECONDS_BEFORE_BLANKING = 0.3
_LEAST_SECONDS_BETWEEN_REFRESHES, _MOST_SECONDS_BETWEEN_REFRESHES = 3, 8
_REST_PER_SECOND_OF_WORK = 10


class Why(Prose):
    """Its title names the subject of its text, which lags a moving cursor for a moment."""

    def __init__(self, analyst: Analyst, lines_of: Callable[[Explanation], list[Line]]) -> None:
        super().__init__()
        self._analyst, self._lines_of = analyst, lines_of
        self._lane = Lane(self, is_unasked=True)
        self._reading: Reading | None = None
        self._subject: Subject | None = None
        self._is_current = False
        self._next_refresh_at = 0.0
        self._status: object = None
        self._timer: Timer | None = None

    def follow(self, reading: Reading | None, subject: Subject | None) -> None:
        last, self._reading = self._reading, reading
        status = reading and subject and reading.status_of(subject)
        if last and reading and stale_feeds(last.snapshot) != stale_feeds(reading.snapshot):
            self.refresh_soon()
        if (subject, status) != (self._subject, self._status):
            self._subject, self._status, self._is_current = subject, status, False
            self._next_refresh_at = float("inf")
            self._lane.cancel()
            self._after(_SECONDS_OF_REST, self._begin)
        elif reading is not last and time.monotonic() >= self._next_refresh_at:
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
        reading, subject, began = self._reading, self._subject, time.monotonic()
        if reading is None or subject is None:
            return
        self._next_refresh_at = float("inf")

        def use(lines: list[Line]) -> None:
            rest = (time.monotonic() - began) * _REST_PER_SECOND_OF_WORK
            rest = min(rest, _MOST_SECONDS_BETWEEN_REFRESHES)
            self._next_refresh_at = time.monotonic() + max(_LEAST_SECONDS_BETWEEN_REFRESHES, rest)
            self._is_current = True
            self._display(lines)

        self._lane.run(
            lambda: self._analyst.explain(reading, subject),
            lambda explanation: use(self._lines_of(explanation)),
            lambda problem: use([[(f"✗ {problem}", "bad")]]),
        )

    def refresh_soon(self) -> None:
        self._next_refresh_at = 0

    def _display(self, lines: list[Line]) -> None:
        self.border_title = content(f"Why {self._subject}") if self._subject else None
        self.show(lines)
