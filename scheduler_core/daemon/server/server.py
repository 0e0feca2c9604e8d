"""The socket server, and its limits on clients. A connection carries one request and its answer."""

import asyncio
import grp
import os
import pwd
import socket
import struct
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from scheduler_core.scheduler.events import Caller
from scheduler_core.wire.frames import HEADER_BYTES, VERSION, Message, pack, unpack
from scheduler_core.wire.messages import MAX_REQUEST_BYTES, ErrorKind

MAX_CONNECTIONS_PER_USER = 200
MAX_UNREAD_BYTES_PER_USER = 2 * MAX_REQUEST_BYTES
_PEER_CREDENTIALS = struct.Struct("iII")
_REQUEST_SECONDS = 60


class RequestDenied(Exception):
    """The caller may not make this request, or not now."""


def _peer_uid(writer: asyncio.StreamWriter) -> int:
    peer = writer.get_extra_info("socket")
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    return int(_PEER_CREDENTIALS.unpack(credentials)[1])


def _caller_of(uid: int) -> Caller:
    """Look up the user behind a uid. It may block on a directory service."""
    is_admin = uid == os.getuid()
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        # Containers often run under a uid that has no account.
        return Caller(f"uid{uid}", uid, is_admin=is_admin)
    groups = []
    for gid in os.getgrouplist(account.pw_name, account.pw_gid):
        with suppress(KeyError):
            groups.append(grp.getgrgid(gid).gr_name)
    return Caller(account.pw_name, uid, tuple(groups), is_admin)


@dataclass
class ClientConnection:
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter
    caller: Caller
    #: The bytes of requests that are still arriving, by uid, across all connections.
    _unread_bytes: Counter[int]

    async def receive(self) -> Message:
        """Read one message. Raises EOFError, ValueError and RequestDenied."""
        size = int.from_bytes(await self._reader.readexactly(HEADER_BYTES))
        if size > MAX_REQUEST_BYTES:
            raise ValueError(f"a request may have at most {MAX_REQUEST_BYTES // 1024**2} MB")
        self._unread_bytes[self.caller.uid] += size
        try:
            if self._unread_bytes[self.caller.uid] > MAX_UNREAD_BYTES_PER_USER:
                raise RequestDenied("you have too many large requests under way; try again")
            return unpack(await self._reader.readexactly(size))
        finally:
            self._unread_bytes[self.caller.uid] -= size

    async def send(self, message: Message) -> None:
        self._writer.write(pack(message))
        await self._writer.drain()
        # A client that keeps up would otherwise never let anything else run.
        await asyncio.sleep(0)


Handler = Callable[[ClientConnection, Message], Awaitable[None]]


class Server:
    def __init__(self, handle: Handler, is_shared: Callable[[], bool]) -> None:
        self._handle, self._is_shared = handle, is_shared
        self._connections: Counter[int] = Counter()
        self._unread_bytes: Counter[int] = Counter()
        self._listener: asyncio.Server | None = None

    async def listen(self, listener: socket.socket) -> None:
        """Accept connections on this socket, in place of any earlier one."""
        self.close()
        self._listener = await asyncio.start_unix_server(self._serve, sock=listener, backlog=1024)

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = _peer_uid(writer)
        self._connections[uid] += 1
        try:
            with suppress(EOFError, ConnectionError, TimeoutError, asyncio.CancelledError):
                if problem := await self._answer(reader, writer, uid):
                    writer.write(pack(problem))
                writer.close()
                await writer.wait_closed()
        finally:
            self._connections[uid] -= 1
            # asyncio fails on the abort of a transport that closed once its buffer had drained.
            if writer.get_extra_info("socket").fileno() >= 0:
                writer.transport.abort()

    async def _answer(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, uid: int
    ) -> Message | None:
        try:
            self._admit(uid)
            caller = await asyncio.to_thread(_caller_of, uid)
            connection = ClientConnection(reader, writer, caller, self._unread_bytes)
            async with asyncio.timeout(_REQUEST_SECONDS):
                request = await connection.receive()
            if request.get("version") != VERSION:
                raise RequestDenied(
                    f"the daemon speaks protocol {VERSION}, and this client another; restart the"
                    " daemon with the same condor-tui as the client"
                )
            await self._handle(connection, request)
        except RequestDenied as error:
            return {"error": ErrorKind.REFUSED, "message": str(error)}
        except ValueError as error:
            return {"error": ErrorKind.BAD_REQUEST, "message": str(error)}
        return None

    def _admit(self, uid: int) -> None:
        if uid != os.getuid() and not self._is_shared():
            raise RequestDenied("this pool serves only the user who runs its daemon")
        if self._connections[uid] > MAX_CONNECTIONS_PER_USER:
            raise RequestDenied(f"a user may have at most {MAX_CONNECTIONS_PER_USER} connections")
