"""Running a program on the machine that has HTCondor's tools."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

CLOSED = "the pool was closed"
#: Entered while a program has the terminal. A full-screen host sets it, to step aside.
terminal_lender: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "terminal lender", default=nullcontext
)


class ToolError(Exception):
    """A tool gave no usable answer. The text says why, to follow the name of the daemon asked."""


@dataclass(frozen=True, slots=True)
class Completed:
    status: int
    out: str
    err: str


class Runner(Protocol):
    """The only way to the tools' machine, whose files and clock may not be ours. Thread-safe."""

    def run(self, argv: Sequence[str], *, seconds: float, stdin: str = "") -> Completed:
        """Run a program, with no word interpreted. Raises ToolError if it does not end in time."""
        ...

    def run_on_terminal(self, argv: Sequence[str]) -> Completed:
        """Give a program this process's terminal until it ends. Only its stderr is collected."""
        raise ToolError(f"there is no terminal for {argv[0]} here")

    def close(self) -> None:
        """End what is running, and run nothing more."""
        ...


class LocalRunner(Runner):
    """Runs programs on this machine. `options` are Popen's, such as the user to run as."""

    def __init__(self, **options: Any) -> None:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # With no terminal of its own, a tool cannot prompt over the screen.
        self._options: dict[str, Any] = {**pipes, "start_new_session": True, **options}
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_closed = False

    def run(self, argv: Sequence[str], *, seconds: float, stdin: str = "") -> Completed:
        with self._start(argv, self._options) as process:
            try:
                streams = process.communicate(stdin.encode("utf-8", "surrogateescape"), seconds)
            except subprocess.TimeoutExpired:
                raise ToolError(f"it did not answer {argv[0]} within {seconds:g} s") from None
            finally:
                with self._lock:
                    self._running.discard(process)
                _kill(process)
        if self._is_closed and process.returncode < 0:
            raise ToolError(CLOSED)
        out, err = (stream.decode("utf-8", "surrogateescape") for stream in streams)
        return Completed(process.returncode, out, err)

    def run_on_terminal(self, argv: Sequence[str]) -> Completed:
        # A file, since a pipe would be held open by whatever the program leaves running.
        with tempfile.TemporaryFile() as errors, terminal_lender.get()():
            streams = {"stdin": None, "stdout": None, "stderr": errors, "start_new_session": False}
            process = self._start(argv, self._options | streams)
            status = process.wait()
            with self._lock:
                self._running.discard(process)
            errors.seek(0)
            return Completed(status, "", errors.read().decode("utf-8", "surrogateescape"))

    def _start(self, argv: Sequence[str], options: dict[str, Any]) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise ToolError(CLOSED)
            try:
                process = subprocess.Popen(argv, **options)
            except FileNotFoundError:
                raise ToolError(f"{argv[0]} is not on PATH; is HTCondor installed?") from None
            except (OSError, ValueError) as error:
                raise ToolError(f"cannot run {argv[0]}: {error}") from None
            self._running.add(process)
        return process

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._running:
                _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
