"""A program on this machine whose input and output are a socket: ssh, or a ProxyCommand."""

import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from scheduler_core.transport.ssh.connection import CommandStream

_FINAL_OUTPUT_SECONDS = 1


class Child(CommandStream):
    def __init__(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        """Start the program. Raises OSError."""
        self.socket, theirs = socket.socketpair()
        self._errors, their_errors = socket.socketpair()
        self._closing = threading.Lock()
        with theirs, their_errors:
            # With no terminal of its own, the program cannot prompt over the screen.
            self._process = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=their_errors.fileno(),
                env=env,
                start_new_session=True,
            )

    def sendall(self, data: bytes, /) -> None:
        self.socket.sendall(data)

    def recv(self, size: int, /) -> bytes:
        return _received(self.socket, size)

    def recv_stderr(self, size: int, /) -> bytes:
        return _received(self._errors, size)

    def close(self) -> None:
        with self._closing:
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
            for end in (self.socket, self._errors):
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
                end.close()


class StderrReader(threading.Thread):
    """Keeps the end of what a child says on stderr. It is alive for as long as the child is."""

    def __init__(self, child: Child) -> None:
        super().__init__(daemon=True)
        self._child = child
        self._output: deque[bytes] = deque(maxlen=64)
        self.start()

    def run(self) -> None:
        while data := self._child.recv_stderr(4096):
            self._output.append(data)

    def text(self) -> str:
        self.join(_FINAL_OUTPUT_SECONDS)
        lines = os.fsdecode(b"".join(self._output.copy())).splitlines()
        return " ".join(filter(None, (line.strip("@ ") for line in lines)))


def _received(end: socket.socket, size: int) -> bytes:
    with suppress(OSError):
        return end.recv(size)
    return b""
