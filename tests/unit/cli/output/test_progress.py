"""The status line, on a real terminal."""

import os
import pty
import sys
import termios

from condor_tui.cli.output.progress import busy_status, show_share


def test_the_bar_fills_and_never_wraps(monkeypatch):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 39))
    with open(terminal, "w") as stderr, open(reader, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stderr", stderr)
        with busy_status("Replaying"):
            show_share(1, 4)
            drawn = ""
            while "%" not in drawn:
                drawn = os.read(screen.fileno(), 1000).decode().rpartition("\r")[2]
        monkeypatch.undo()
    assert drawn == "Replaying: [#####...............] 25%,"
