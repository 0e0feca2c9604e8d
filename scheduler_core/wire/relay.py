"""Many connections to a daemon, carried by one pair of byte streams such as an SSH command's.

The far end greets. After that, each frame is a connection's number, a kind, a length and a body.
"""

import socket
import struct
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from enum import IntEnum
from itertools import count

from scheduler_core.wire.frames import read_exactly

GREETING = b"condor-tui relay 1\n"
_HEADER = struct.Struct("!IBI")
_CHUNK = 1 << 16

Receive = Callable[[int], bytes]
Send = Callable[[bytes], object]


class _FrameKind(IntEnum):
    OPEN = 1
    OPENED = 2
    #: The frame's body says why.
    REFUSED = 3
    DATA = 4
    CLOSE = 5


class RelayError(Exception):
    """The relay failed before anything reached the daemon."""


class _End:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._sending = threading.Lock()
        self._sockets: dict[int, socket.socket] = {}

    def _send_frame(self, number: int, kind: _FrameKind, body: bytes = b"") -> None:
        with self._sending, suppress(OSError):
            self._send(_HEADER.pack(number, kind, len(body)) + body)

    def _control_frames(self) -> Iterator[tuple[int, int, bytes]]:
        """Deliver data until the stream ends, and yield the frames that open connections."""
        with suppress(EOFError):
            while True:
                number, kind, size = _HEADER.unpack(read_exactly(self._receive, _HEADER.size))
                body = read_exactly(self._receive, size)
                with suppress(KeyError, OSError):
                    if kind == _FrameKind.DATA:
                        self._sockets[number].sendall(body)
                    elif kind == _FrameKind.CLOSE:
                        self._sockets[number].shutdown(socket.SHUT_RDWR)
                if kind not in (_FrameKind.DATA, _FrameKind.CLOSE):
                    yield number, kind, body
        for end in list(self._sockets.values()):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _forward(self, number: int, end: socket.socket) -> None:
        def pump() -> None:
            with end, suppress(OSError):
                while data := end.recv(_CHUNK):
                    self._send_frame(number, _FrameKind.DATA, data)
            del self._sockets[number]
            self._send_frame(number, _FrameKind.CLOSE)

        end.settimeout(None)
        self._sockets[number] = end
        threading.Thread(target=pump, daemon=True).start()


class RelayServer(_End):
    def serve(self, dial: Callable[[], socket.socket]) -> None:
        """Serve connections until the stream ends. `dial` raises RelayError."""
        self._send(GREETING)
        for number, _, _ in self._control_frames():
            try:
                connection = dial()
            except RelayError as error:
                self._send_frame(number, _FrameKind.REFUSED, str(error).encode(errors="replace"))
            else:
                self._send_frame(number, _FrameKind.OPENED)
                self._forward(number, connection)


class RelayClient(_End):
    def __init__(self, receive: Receive, send: Send) -> None:
        """Raises RelayError if the other end is no relay of this version."""
        super().__init__(receive, send)
        self._numbers = count()
        self._waiting: dict[int, Future[socket.socket]] = {}
        self.is_alive = True
        with suppress(EOFError):
            if read_exactly(self._receive, len(GREETING)) == GREETING:
                threading.Thread(target=self._serve, daemon=True).start()
                return
        raise RelayError("the relay did not start")

    def _serve(self) -> None:
        for number, kind, body in self._control_frames():
            if kind == _FrameKind.OPENED:
                ours, theirs = socket.socketpair()
                self._forward(number, ours)
                self._waiting.pop(number).set_result(theirs)
            else:
                self._waiting.pop(number).set_exception(RelayError(body.decode()))
        self.is_alive = False
        for answer in list(self._waiting.values()):
            answer.set_exception(RelayError("the link dropped"))

    def dial(self, seconds: float) -> socket.socket:
        """Open a connection to the daemon. Raises RelayError."""
        number = next(self._numbers)
        answer = self._waiting[number] = Future[socket.socket]()
        if not self.is_alive:
            raise RelayError("the link dropped")
        self._send_frame(number, _FrameKind.OPEN)
        try:
            return answer.result(seconds)
        except TimeoutError:
            answer.add_done_callback(_discard)
            raise RelayError("the relay does not answer") from None


def _discard(late: Future[socket.socket]) -> None:
    with suppress(RelayError):
        late.result().close()
