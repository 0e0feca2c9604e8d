"""A program on a pseudo-terminal: keys go in, and what it draws comes out, with its time."""

import codecs
import compileall
import os
import pty
import re
import select
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import condor_tui
import scheduler_core

HEIGHT, WIDTH = 40, 140
UP, DOWN, LEFT = "\x1b[A", "\x1b[B", "\x1b[D"
PAGE_UP, PAGE_DOWN, BACKSPACE, ENTER = "\x1b[5~", "\x1b[6~", "\x7f", "\r"

_PATIENCE_SECONDS = 180
# A terminal hands one paint over in pieces. Paints are further apart than this.
_SECONDS_BETWEEN_PIECES = 0.004
_STYLE = re.compile(r"\x1b\[[^@-~]*[@-GI-~]")
_TEXT_AT = re.compile(r"\x1b\[(\d+);(\d+)H([^\x1b]*)")


class Screen:
    """It knows only what the app uses: text at a position, in characters one cell wide."""

    def __init__(self, process: subprocess.Popen[bytes], terminal: int, started_at: float) -> None:
        self.process, self.started_at = process, started_at
        self.lines = [" " * WIDTH] * HEIGHT
        self._terminal = terminal
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._unfinished = ""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def press(self, keys: str) -> None:
        os.write(self._terminal, keys.encode())

    def seconds_to(self, keys: str, is_drawn: Callable[[], object]) -> float:
        """From the keys until the end of the paint after which `is_drawn` holds."""
        pressed_at = time.monotonic()
        self.press(keys)
        return self.wait_until(is_drawn) - pressed_at

    def seconds_to_change(self, keys: str, part: Callable[[], object]) -> float:
        before = part()
        return self.seconds_to(keys, lambda: part() not in (before, None))

    def wait_for(self, pattern: str) -> float:
        return self.wait_until(lambda: re.search(pattern, self.text))

    def wait_until(self, is_drawn: Callable[[], object]) -> float:
        """Gives the time of the last output."""
        began = painted_at = time.monotonic()
        while not is_drawn():
            if self.process.poll() is not None or time.monotonic() - began > _PATIENCE_SECONDS:
                raise SystemExit(f"the TUI did not draw what was awaited:\n{self.text}")
            painted_at = self._take_paint(0.1) or painted_at
        return painted_at

    def rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._take_paint(left)

    def _take_paint(self, seconds: float) -> float | None:
        output, painted_at = b"", None
        while select.select([self._terminal], [], [], seconds)[0]:
            output += os.read(self._terminal, 1 << 16)
            painted_at, seconds = time.monotonic(), _SECONDS_BETWEEN_PIECES
        text = _STYLE.sub("", self._unfinished + self._decoder.decode(output))
        for match in _TEXT_AT.finditer(text):
            y, x, cells = int(match[1]) - 1, int(match[2]) - 1, match[3]
            self.lines[y] = self.lines[y][:x] + cells + self.lines[y][x + len(cells) :]
            self._unfinished = text[match.start() :]
        return painted_at


@contextmanager
def on_screen(command: list[str]) -> Iterator[Screen]:
    """With no settings of the user's."""
    for package in (condor_tui, scheduler_core):  # as installing does
        compileall.compile_dir(package.__path__[0], quiet=1)
    ours, its = pty.openpty()
    termios.tcsetwinsize(its, (HEIGHT, WIDTH))
    with tempfile.TemporaryDirectory() as home:
        env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        env |= {"HOME": home, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
        started_at = time.monotonic()
        process = subprocess.Popen(command, stdin=its, stdout=its, stderr=its, env=env)
        screen = Screen(process, ours, started_at)
        try:
            yield screen
        finally:
            process.terminate()
            while process.poll() is None:
                screen.rest(0.1)
            os.close(ours)
            os.close(its)
