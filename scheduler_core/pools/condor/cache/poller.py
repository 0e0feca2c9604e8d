"""Reading one source again and again, in the background, at a pace that it can bear."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from typing import TypeVar

from scheduler_core.model.snapshot import STALE_SECONDS, Feed
from scheduler_core.model.units import duration
from scheduler_core.transport.runner import ToolError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# A source rests this many times as long as the quicker of its last two answers took.
_REST_PER_WORK = 10
_LONGEST_FIRST_REST = 30
_LONGEST_REST = 300
_LONGEST_REST_AFTER_FAILURE = 10
_OVERDUE_SECONDS = 5
_MOST_AT_ONCE = 16


class Poller:
    """Nothing runs unless `poll` is called, so a pool that nobody looks at is left in peace."""

    def __init__(
        self,
        read: Callable[[bool], None],
        shortest_rest: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`read` is told whether fresh data was demanded, and raises ToolError."""
        self._read = read
        self._shortest_rest = shortest_rest
        self._clock = clock
        self._lock = threading.Lock()
        self._current: Future[None] | None = None
        self._next: Future[None] | None = None
        self._due = self._started = self._answered = clock()
        self._last_work: float = _LONGEST_FIRST_REST / _REST_PER_WORK
        self._patience: float = _OVERDUE_SECONDS
        self._failure = ""
        #: When the source last answered, by the wall clock.
        self.read_at: float | None = None

    @property
    def problem(self) -> str:
        silence = self._clock() - self._started
        if self._current and not self._failure and silence > self._patience:
            return f"it has not answered for {duration(silence)}"
        return self._failure

    def feed(self, name: str, schedd: str | None = None) -> Feed:
        feed = Feed(name=name, read_at=self.read_at, problem=self.problem, schedd=schedd)
        if feed.problem or not feed.read_at or self._clock() - self._answered <= STALE_SECONDS:
            return feed
        wait = max(0, self._due - self._clock())
        slow = f"it is slow to answer, so it is asked again in {duration(wait)}"
        problem = "it is being read again" if self._current else slow
        return replace(feed, problem=problem, is_only_old=True)

    def expect_delay(self, seconds: float) -> None:
        """The source has just answered, and the rest of this reading may take so long."""
        self._patience = self._clock() - self._started + _OVERDUE_SECONDS + seconds

    def poll(self, *, fresh: bool = False) -> list[Future[None]]:
        """Start a reading if one is due, and give what is worth waiting for.

        With `fresh`, that is a reading that starts after this call, or the failure of one.
        """
        with self._lock:
            if self._current is None and (fresh or self._clock() >= self._due):
                self._start(Future(), fresh)
            elif fresh:
                self._next = self._next or Future()
                return [self._next]
            return [self._current] if self._current and (fresh or not self.problem) else []

    def _start(self, reading: Future[None], fresh: bool) -> None:
        self._started, self._current = self._clock(), reading
        threading.Thread(target=self._run, args=(reading, fresh), daemon=True).start()

    def _run(self, reading: Future[None], fresh: bool) -> None:
        try:
            self._read(fresh)
            failure = ""
        except ToolError as error:
            failure = str(error)
        except Exception as error:
            # Otherwise the thread would die unseen, and old data would pass for fresh.
            failure = f"reading it went wrong ({error!r})"
        with self._lock:
            self._record(failure)
            waiting, self._current, self._next = self._next, None, None
            if waiting and failure:
                waiting.set_result(None)
            elif waiting:
                self._start(waiting, fresh=True)
        reading.set_result(None)

    def _record(self, failure: str) -> None:
        work = self._clock() - self._started
        self._failure = failure
        if not failure:
            self.read_at, self._answered = time.time(), self._clock()
            self._patience = _OVERDUE_SECONDS + 2 * work
        longest = _LONGEST_REST_AFTER_FAILURE if failure else _LONGEST_REST
        rest = min(work, self._last_work) * _REST_PER_WORK
        self._due = self._clock() + max(self._shortest_rest, min(rest, longest))
        self._last_work = work


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float | None:
        return None if self._end is None else max(0, self._end - time.monotonic())

    def wait_for(self, readings: Iterable[Future[None]]) -> None:
        wait(readings, self.left)


def at_once(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """In parallel, so that silent daemons cost one time-out between them."""
    if len(items) <= 1:
        return [work(item) for item in items]
    workers = ThreadPoolExecutor(_MOST_AT_ONCE)
    try:
        # With the caller's context, so that the audit learns of the commands that are run.
        answers = [workers.submit(copy_context().run, work, item) for item in items]
        return [answer.result() for answer in answers]
    finally:
        # After Ctrl-C, waiting here would put off the `close` that ends the tools.
        workers.shutdown(wait=False, cancel_futures=True)
