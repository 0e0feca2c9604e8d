"""Reading one source again and again, in the background, at a pace that it can bear."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

from scheduler_core.model.snapshot import STALE_SECONDS, Feed
from scheduler_core.model.units import duration
from scheduler_core.support.poller import Poller
from scheduler_core.support.throttle import Throttle
from scheduler_core.transport.runner import ToolError

#: Values for fields of Snapshot, by name.
Parts = dict[str, Any]

_REST_PER_WORK = 10
_LONGEST_FIRST_REST = 30
_LONGEST_REST = 300
_LONGEST_REST_AFTER_FAILURE = 10
_OVERDUE_SECONDS = 5


class FeedReader:
    """Nothing runs unless `poll` is called, so a pool that nobody looks at is left in peace."""

    def __init__(
        self,
        read: Callable[[bool], Parts | None],
        shortest_rest: float,
        clock: Callable[[], float] = time.monotonic,
        longest_rest: float = _LONGEST_REST,
    ) -> None:
        """`read` is told whether fresh data was demanded, and raises ToolError."""
        self._read, self._clock, self._longest_rest = read, clock, longest_rest
        self._poller = Poller("a live pool", self._read_in_background)
        assumed = _LONGEST_FIRST_REST / _REST_PER_WORK
        self._throttle = Throttle(
            _REST_PER_WORK, shortest=shortest_rest, last_round=assumed, clock=clock
        )
        self._lock = threading.Lock()
        self._wants_fresh = False
        self._answered = clock()
        self._patience: float = _OVERDUE_SECONDS
        self._failure = ""
        #: When the source last answered, by the wall clock.
        self.read_at: float | None = None
        #: What `read` last gave. The values stay the same objects while nothing changes.
        self.parts: Parts = {}

    @property
    def problem(self) -> str:
        silence = self._throttle.seconds_busy
        if not self._failure and silence > self._patience:
            return f"it has not answered for {duration(silence)}"
        return self._failure

    def feed(self, name: str, schedd: str | None = None, *, fresh: bool = False) -> Feed:
        """Data that was read `fresh` is not old, however long the caller waited for other feeds."""
        feed = Feed(name=name, read_at=self.read_at, problem=self.problem, schedd=schedd)
        is_old = self.read_at and not fresh and self._clock() - self._answered > STALE_SECONDS
        if feed.problem or not is_old:
            return feed
        wait, problem = self._throttle.seconds_left, "it is being read again"
        if wait < math.inf and not self._poller.round:
            problem = f"it is slow to answer, so it is asked again in {duration(wait)}"
        return replace(feed, problem=problem, is_only_old=True)

    def expect_delay(self, seconds: float) -> None:
        """The source has just answered, and the rest of this reading may take so long."""
        self._patience = self._throttle.seconds_busy + _OVERDUE_SECONDS + seconds

    def rest_at_least(self, seconds: float) -> None:
        self._throttle.shortest = seconds

    def read_at_next_poll(self) -> None:
        self._throttle.due_in(0)

    def poll(self, *, fresh: bool = False) -> list[Future[None]]:
        """Start a reading if one is due, and give what is worth waiting for.

        With `fresh`, that is a reading that starts after this call, or the failure of one.
        """
        with self._lock:
            reading = self._poller.round
            if fresh or (reading is None and self._throttle.is_due):
                self._wants_fresh |= fresh
                reading = self._poller.wake()
            return [reading] if reading and (fresh or not self.problem) else []

    def read_now(self, *, fresh: bool = True) -> Parts:
        """Read on the caller's thread. Raises ToolError."""
        if (parts := self._read(fresh) or {}) != self.parts:
            self.parts = parts
        return parts

    def _read_in_background(self) -> None:
        with self._lock:
            fresh, self._wants_fresh = self._wants_fresh, False
            self._throttle.begin()
        try:
            self.read_now(fresh=fresh)
            failure = ""
        except ToolError as error:
            failure = str(error)
        except Exception as error:
            # Any error must show in the feed, or old data would pass for fresh.
            failure = f"reading it went wrong ({error!r})"
        with self._lock:
            self._failure = failure
            if failure:
                self._wants_fresh = False
                self._poller.cancel_wake()
            else:
                self.read_at, self._answered = time.time(), self._clock()
                self._patience = _OVERDUE_SECONDS + 2 * self._throttle.seconds_busy
            self._throttle.longest = _LONGEST_REST_AFTER_FAILURE if failure else self._longest_rest
            self._throttle.finish()


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds

    def wait_for(self, readings: Iterable[Future[None]]) -> None:
        wait(readings, None if self._end is None else max(0, self._end - time.monotonic()))
