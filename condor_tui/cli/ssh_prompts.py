"""A login's questions, put on the terminal."""

import getpass

from condor_tui.cli.output.progress import status_hidden
from condor_tui.common.safe_text import escape_controls
from scheduler_core.transport.ssh.connection import Ask, Challenge, ReplyKind

_TERMINAL = "/dev/tty"


def terminal_asker() -> Ask | None:
    """Asks on /dev/tty, since standard input and output may be pipes; None without a terminal."""
    try:
        with open(_TERMINAL):
            return _ask
    except OSError:
        return None


@status_hidden()
def _ask(challenge: Challenge) -> str | None:
    question = escape_controls(f"({challenge.host}) {challenge.text} ", keep_lines=True)
    if challenge.reply is ReplyKind.SECRET:
        try:
            return getpass.getpass(question)
        except EOFError:
            return None
    with open(_TERMINAL, "w") as screen, open(_TERMINAL, errors="replace") as keyboard:
        print(question, end="", file=screen, flush=True)
        line = keyboard.readline()
    return line.removesuffix("\n") if line else None
