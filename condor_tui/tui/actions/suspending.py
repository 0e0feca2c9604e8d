"""Putting the console aside while another program has the terminal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from textual.widget import Widget

from condor_tui.tui.runtime.tasks import on_loop

_KEY_SIGNALS = (signal.SIGINT, signal.SIGQUIT)


@contextmanager
def console_suspended(owner: Widget) -> Iterator[None]:
    """For a thread other than the loop's. The loop stands still meanwhile, so nothing is drawn."""
    is_suspended, is_over = Event(), Event()

    def stand_still() -> None:
        # Ctrl-C is meant for the other program, which would inherit SIG_IGN.
        handlers = [signal.signal(number, lambda *_: None) for number in _KEY_SIGNALS]
        with owner.app.suspend():
            is_suspended.set()
            is_over.wait()
        for number, handler in zip(_KEY_SIGNALS, handlers, strict=True):
            signal.signal(number, handler)

    on_loop(owner, stand_still)
    is_suspended.wait()
    try:
        yield
    finally:
        is_over.set()
