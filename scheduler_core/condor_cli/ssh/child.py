"""A program on this machine whose input and output are a socket: ssh, or a ProxyCommand."""

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from scheduler_core.condor_cli.ssh.connection import Stream


class Child(Stream):
    def __init__(
        self, argv: Sequence[str], *, keep_errors: bool = True, env: Mapping[str, str] | None = None
    ) -> None:
        """Raises OSError."""
        self.socket, theirs = socket.socketpair()
        self._errors, their_errors = socket.socketpair()
        self._closing = threading.Lock()
        with theirs, their_errors:
            # With no terminal of its own, it cannot prompt over the screen.
            self._process = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=their_errors.fileno() if keep_errors else subprocess.DEVNULL,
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


def _received(end: socket.socket, size: int) -> bytes:
    with suppress(OSError):
        return end.recv(size)
    return b""
