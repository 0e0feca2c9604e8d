"""What remote backends share: slow calls on a thread of their own, and pauses after failures."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from scheduler_core.backends.backend import Report
from scheduler_core.scheduler.events import Event

_log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 300.0
_CLOSE_SECONDS = 5


def back_off(failures: int) -> float:
    """The seconds to wait after this many failures in a row."""
    return min(_LONGEST_PAUSE, _FIRST_PAUSE * (1 << min(max(failures - 1, 0), 16)))


def from_threads(report: Report) -> Report:
    """A Report that any thread may call. Make it on the event loop."""
    loop = asyncio.get_running_loop()

    def report_soon(event: Event) -> None:
        # Once the loop has closed, the next daemon asks again.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(report, event)

    return report_soon


class Poller:
    """Calls `work` at each `wake`, and again after the seconds that it returns, if any."""

    def __init__(self, name: str, work: Callable[[], float | None]) -> None:
        self._work = work
        self._woken = threading.Event()
        self._is_closed = False
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Begin no further round."""
        self._is_closed = True
        self.wake()

    async def close(self) -> None:
        """A round that outlasts this is cut short by the daemon's exit, as by a crash."""
        self.stop()
        await asyncio.to_thread(self._thread.join, _CLOSE_SECONDS)

    def _repeat(self) -> None:
        pause, failures = None, 0
        while not self._is_closed:
            self._woken.wait(pause)
            self._woken.clear()
            try:
                pause, failures = None if self._is_closed else self._work(), 0
            except Exception:
                _log.exception("watching %s failed, and is tried again", self._thread.name)
                failures += 1
                pause = back_off(failures)
