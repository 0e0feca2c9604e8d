"""Slow work on other threads: again and again in the background, or several pieces at once."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 300.0
_MOST_AT_ONCE = 16


def back_off(failures: int) -> float:
    """The seconds to wait after this many failures in a row."""
    return min(_LONGEST_PAUSE, _FIRST_PAUSE * (1 << min(max(failures - 1, 0), 16)))


class Poller:
    """Calls `work` at each `wake`, and again after the seconds that it returns, if any.

    Rounds never overlap. A poller with no round to come has no thread, and needs no stopping.
    """

    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        self._name, self._work = name, work
        self._changed = threading.Condition()
        self._current: Future[None] | None = None
        self._next: Future[None] | None = None
        self._has_thread = self._is_stopped = False

    @property
    def round(self) -> Future[None] | None:
        """The round that is under way or about to begin."""
        with self._changed:
            return self._current or self._next

    def wake(self) -> Future[None]:
        """Ask for a round that begins after this call. Calls before it begins share it."""
        with self._changed:
            if not self._has_thread:
                threading.Thread(target=self._repeat, name=self._name, daemon=True).start()
                self._has_thread = True
            self._next = self._next or Future()
            self._changed.notify_all()
            return self._next

    def cancel_wake(self) -> None:
        """Drop the round that was asked for, and release those who wait for it."""
        with self._changed:
            cancelled, self._next = self._next, None
            if cancelled:
                cancelled.set_result(None)

    def stop(self) -> None:
        """Begin no further round."""
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def _repeat(self) -> None:
        pause: float | None = None
        failures = 0
        while current := self._begin_round(pause):
            try:
                pause, failures = self._work(), 0
            except Exception:
                _log.exception("watching %s failed, and is tried again", self._name)
                failures += 1
                pause = back_off(failures)
            self._current = None
            current.set_result(None)

    def _begin_round(self, pause: float | None) -> Future[None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._next or self._is_stopped, pause or 0)
            if self._is_stopped or (pause is None and not self._next):
                self.cancel_wake()
                self._has_thread = False
            else:
                self._current, self._next = self._next or Future(), None
            return self._current


def at_once(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Do the work in parallel, so that silent daemons cost one time-out between them."""
    if len(items) <= 1:
        return [work(item) for item in items]
    workers = ThreadPoolExecutor(_MOST_AT_ONCE)
    try:
        # Work runs in the caller's context, so that the audit learns of the commands that are run.
        answers = [workers.submit(copy_context().run, work, item) for item in items]
        return [answer.result() for answer in answers]
    finally:
        # After Ctrl-C, waiting here would put off the `close` that ends the tools.
        workers.shutdown(wait=False, cancel_futures=True)
