"""tmux as the user's terminal."""

import subprocess

from tests.support.waiting import wait_until


class TmuxTerminal:
    """An 80x24 terminal, and `ssh -t head` in it."""

    def __init__(self, server):
        self.server = server
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(server.folder / "tmux")]

    def tmux(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True).stdout

    def log_in(self, command):
        there = f"export LANG=C.UTF-8; {command}"
        self.start("ssh", "-t", "-F", self.server.config, "head", there)

    def start(self, *command):
        self.tmux("new", "-d", "-x", "80", "-y", "24", *map(str, command))
        self.tmux("set", "-g", "set-clipboard", "on")

    def sees(self, text, *options):
        def shown():
            screen = self.tmux("capture-pane", "-p", *options)
            return screen if text in screen else None

        return wait_until(shown, f"{text!r} on the screen")

    def hang_up(self):
        self.tmux("kill-server")
