"""Collecting the command lines that change a pool, as they are run."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_lines: ContextVar[list[str] | None] = ContextVar("command lines", default=None)


@contextmanager
def logging_commands(lines: list[str]) -> Iterator[None]:
    """Append to `lines` each command of this thread, and of any with a copy of its context."""
    token = _lines.set(lines)
    try:
        yield
    finally:
        _lines.reset(token)


def log_command(argv: Sequence[str], stdin: str) -> None:
    if (lines := _lines.get()) is not None:
        pipe = f"printf %s {shlex.quote(stdin)} | " if stdin else ""
        lines.append(pipe + shlex.join(argv))
