"""Pausing background work at its checkpoints while the console answers a key.

Threads share the interpreter evenly, so a busy one makes a key press several times as slow.
"""

import asyncio
import selectors
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, current_thread, main_thread
from time import monotonic, sleep

from textual.drivers.linux_driver import LinuxDriver
from textual.events import MouseMove
from textual.message import Message

from scheduler_core.support import cancel

# Enough for the next step towards a paint, and less than the time between a held key's repeats.
_PAUSE_FOR_KEY = 0.02
# Awaited work has longer steps, such as a sort.
_PAUSE_FOR_AWAITED_WORK = 0.08
# The thread that writes a paint to the terminal needs the interpreter too.
_PAUSE_FOR_OUTPUT = 0.003
# Longer than a paint takes, even on a busy machine.
_LONGEST_PAUSE = 0.25
_LONGEST_SLEEP = 0.005

#: The thread's task: a test of whether it is superseded, and whether the user waits for it.
_task: ContextVar[tuple[Callable[[], bool], bool]] = ContextVar("task", default=(bool, False))
_paused_until = 0.0
_loop_is_idle = Event()
_loop_woke_at = float("-inf")


class Superseded(Exception):
    """Raised at a checkpoint of a task whose answer is no longer wanted."""


@contextmanager
def running_task(is_superseded: Callable[[], bool], *, is_awaited: bool) -> Iterator[None]:
    """Other work pauses for a task that `is_awaited`, as long as that task reaches checkpoints."""
    token = _task.set((is_superseded, is_awaited))
    try:
        _pause_if_due(until=is_superseded)
        yield
    finally:
        _task.reset(token)


def is_awaited() -> bool:
    """Whether the user is waiting for the work that this thread does."""
    return _task.get()[1]


def _pause_background_work(seconds: float) -> None:
    global _paused_until
    _paused_until = max(_paused_until, monotonic() + seconds)


def _pause_if_due(until: Callable[[], bool]) -> None:
    if is_awaited():
        _pause_background_work(_PAUSE_FOR_AWAITED_WORK)
        return
    deadline = monotonic() + _LONGEST_PAUSE
    while not until():
        now = monotonic()
        loop_busy_for = min(_loop_woke_at + _LONGEST_PAUSE, deadline) - now
        paused_for = min(_paused_until, deadline) - now
        if max(loop_busy_for, paused_for) <= 0 or current_thread() is main_thread():
            return
        if loop_busy_for > 0:
            _loop_is_idle.wait(loop_busy_for)
        else:
            sleep(min(paused_for, _LONGEST_SLEEP))


def _at_checkpoint(may_cancel: bool) -> None:
    is_superseded = _task.get()[0] if may_cancel else bool
    # Stop waiting once superseded, so that the new task can start.
    _pause_if_due(until=is_superseded)
    if is_superseded():
        raise Superseded


cancel.hook = _at_checkpoint


class KeyPriorityDriver(LinuxDriver):
    """Pauses background work as soon as a key is read, before the event loop has the key."""

    last_input_at = monotonic()

    def start_application_mode(self) -> None:
        # Textual would draw on stderr, which may be redirected. Stdout is a terminal.
        self._file = open(1, "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def process_message(self, message: Message) -> None:
        if not isinstance(message, MouseMove):
            _pause_background_work(_PAUSE_FOR_KEY)
            KeyPriorityDriver.last_input_at = monotonic()
        super().process_message(message)


class _KeyPrioritySelector(selectors.DefaultSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        global _loop_woke_at
        if timeout == 0:  # The loop has more to do.
            return super().select(0)
        _note_loop_idle()
        try:
            return super().select(timeout)
        finally:
            _loop_is_idle.clear()
            _loop_woke_at = monotonic()

    def close(self) -> None:
        _note_loop_idle()
        super().close()


def _note_loop_idle() -> None:
    global _loop_woke_at
    _pause_background_work(_PAUSE_FOR_OUTPUT)
    _loop_woke_at = float("-inf")
    _loop_is_idle.set()


def key_priority_loop() -> asyncio.AbstractEventLoop:
    """An event loop that pauses background work whenever it has something to do."""
    return asyncio.SelectorEventLoop(_KeyPrioritySelector())
