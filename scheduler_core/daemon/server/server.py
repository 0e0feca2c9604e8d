"""The socket server. A connection carries one request, and its answer."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from scheduler_core.daemon.server.connection import (
    MAX_CONNECTIONS_PER_USER,
    ClientConnection,
    RequestDenied,
    caller_of,
    peer_uid,
)
from scheduler_core.wire.frames import VERSION, Message, pack
from scheduler_core.wire.messages import ErrorKind

_REQUEST_SECONDS = 60

Handler = Callable[[ClientConnection, Message], Awaitable[None]]


class Server:
    def __init__(self, handle: Handler, is_shared: Callable[[], bool]) -> None:
        self._handle, self._is_shared = handle, is_shared
        self._connections: Counter[int] = Counter()
        self._unread_bytes: Counter[int] = Counter()

    async def listen(self, listener: socket.socket) -> asyncio.Server:
        return await asyncio.start_unix_server(self._serve, sock=listener, backlog=1024)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        uid = peer_uid(writer)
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
            caller = await asyncio.to_thread(caller_of, uid)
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
