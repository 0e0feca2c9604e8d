"""Connections to an embedded pool's daemon."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scheduler_core.pools.pool import BadRequest, Refused, Unreachable
from scheduler_core.wire.frames import VERSION, Message, pack, read_message, socket_address
from scheduler_core.wire.messages import MAX_REQUEST_BYTES, ErrorKind

_READ_SECONDS, _CHANGE_SECONDS = 20, 120
#: How long a change whose reply was lost is offered again, for a daemon that is restarting.
_RETRY_SECONDS, _RETRY_PAUSE = 10, 0.1


class Interrupted(Unreachable):
    """The request was sent, and may or may not have been carried out."""


class DaemonConnection:
    def __init__(self, connection: socket.socket, stream: BinaryIO) -> None:
        self._connection, self._stream = connection, stream

    def send(self, message: Message) -> None:
        data = pack({"version": VERSION, **message})
        if len(data) > MAX_REQUEST_BYTES:
            raise BadRequest(f"a request may have at most {MAX_REQUEST_BYTES // 1024**2} MB")
        # A daemon that hangs up early has left its reason for `receive`.
        with suppress(OSError):
            self._connection.sendall(data, socket.MSG_NOSIGNAL)

    def receive(self) -> Message:
        try:
            message = read_message(self._stream)
        except TimeoutError:
            raise Interrupted("the daemon does not answer") from None
        except (EOFError, OSError, ValueError):
            raise Interrupted("the daemon closed the connection") from None
        if "error" in message:
            is_bad = message["error"] == ErrorKind.BAD_REQUEST
            raise (BadRequest if is_bad else Refused)(message["message"])
        return message

    def hang_up(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


class DaemonClient:
    """Opens a connection for each request, so that threads never wait for each other."""

    def __init__(self, dial: Callable[[float], socket.socket]) -> None:
        """`dial` connects within so many seconds, or raises Unreachable."""
        self._dial = dial
        self._open: set[DaemonConnection] = set()
        self.closed = threading.Event()

    @contextmanager
    def connect(
        self, request: Message, seconds: float = _READ_SECONDS
    ) -> Iterator[DaemonConnection]:
        with self._dial(seconds) as dialled, dialled.makefile("rb") as stream:
            dialled.settimeout(seconds)
            connection = DaemonConnection(dialled, stream)
            self._open.add(connection)
            try:
                if self.closed.is_set():
                    raise Unreachable("the pool is closed")
                connection.send(request)
                yield connection
            finally:
                self._open.discard(connection)

    def ask(self, request: Message, seconds: float = _READ_SECONDS) -> Message:
        with self.connect(request, seconds) as connection:
            return connection.receive()

    def change(self, request: Message) -> Message:
        """As `ask`, but if the reply is lost, repeat the request: its id makes it act only once."""
        request = {**request, "id": os.urandom(16).hex()}
        try:
            return self.ask(request, _CHANGE_SECONDS)
        except Interrupted as lost:
            deadline = time.monotonic() + _RETRY_SECONDS
            while time.monotonic() < deadline and not self.closed.wait(_RETRY_PAUSE):
                with suppress(Unreachable):
                    return self.ask(request)
            raise Interrupted(f"{lost}, so the request may or may not have taken effect") from None

    def close(self) -> None:
        self.closed.set()
        for connection in list(self._open):
            connection.hang_up()


def connect_to_daemon(state_dir: Path, seconds: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(seconds)
    try:
        with socket_address(state_dir) as address:
            connection.connect(address)
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            advice = "start one with --daemon"
            raise Unreachable(f"no daemon is running in {state_dir}; {advice}") from None
        cause = error.strerror or "it does not answer"
        raise Unreachable(f"cannot reach the daemon in {state_dir}: {cause}") from None
    return connection
