"""The status line on a terminal's stderr, which says that a long command is still at work."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SECONDS_UNANNOUNCED = 0.8
_SECONDS_PER_FRAME = 0.2
_BAR_WIDTH = 20


class _StatusLine:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.detail = ""
        self.is_wanted = False
        self._width = 0

    def draw(self, text: str) -> None:
        with self.lock, suppress(OSError):
            if text or self._width:
                # A line that wrapped could not be drawn over.
                text = text[: (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1]
                sys.stderr.write(f"\r{text:<{self._width}}" + ("" if text else "\r"))
                sys.stderr.flush()
            self._width = len(text)

    def keep_drawing(self, label: str, ended: threading.Event) -> None:
        started = time.monotonic()
        ended.wait(_SECONDS_UNANNOUNCED)
        while not ended.is_set():
            with self.lock:
                if self.is_wanted:
                    seconds = f"{time.monotonic() - started:.0f} s"
                    self.draw(f"{label}: {', '.join(filter(None, (self.detail, seconds)))}")
            ended.wait(_SECONDS_PER_FRAME)


_LINE = _StatusLine()


@contextmanager
def busy_status(label: str) -> Iterator[None]:
    """Show the status line while the block runs, if there is a label and a terminal."""
    ended = threading.Event()
    _LINE.detail, _LINE.is_wanted = "", True
    if label and sys.stderr.isatty():
        threading.Thread(target=_LINE.keep_drawing, args=(label, ended), daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        hide_status()


def _bar(done: int, total: int) -> str:
    return f"[{'#' * (_BAR_WIDTH * done // max(1, total)):.<{_BAR_WIDTH}}]"


def show_progress(done: int, total: int) -> None:
    _LINE.detail, _LINE.is_wanted = f"{_bar(done, total)} {done:,} of {total:,}", True


def show_share(done: int, total: int) -> None:
    """For work whose units would mean nothing to the reader."""
    _LINE.detail, _LINE.is_wanted = f"{_bar(done, total)} {100 * done // max(1, total)}%", True


def show_reading(fraction: float) -> None:
    _LINE.detail = f"{fraction:.0%} of the dump" if fraction < 1 else ""


def hide_status() -> None:
    """Hide the line until there is more progress: a pager may now be using this terminal."""
    with _LINE.lock:
        _LINE.is_wanted = False
        _LINE.draw("")


@contextmanager
def status_hidden() -> Iterator[None]:
    """Leave the terminal to a message or a question."""
    with _LINE.lock:
        _LINE.draw("")
        yield
