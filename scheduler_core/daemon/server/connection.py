"""One client of the daemon's socket, and the limits on it."""

import asyncio
import grp
import os
import pwd
import socket
import struct
from collections import Counter
from contextlib import suppress

from scheduler_core.scheduler.events import Caller
from scheduler_core.wire.frames import HEADER_BYTES, Message, pack, unpack
from scheduler_core.wire.messages import MAX_REQUEST_BYTES

MAX_CONNECTIONS_PER_USER = 200
MAX_UNREAD_BYTES_PER_USER = 2 * MAX_REQUEST_BYTES
_PEER_CREDENTIALS = struct.Struct("iII")


class RequestDenied(Exception):
    """This caller may not do this, or not now."""


def peer_uid(writer: asyncio.StreamWriter) -> int:
    peer = writer.get_extra_info("socket")
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    return int(_PEER_CREDENTIALS.unpack(credentials)[1])


def caller_of(uid: int) -> Caller:
    """This may block on a directory service."""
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


class ClientConnection:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        caller: Caller,
        unread_bytes: Counter[int],
    ) -> None:
        self.caller = caller
        self._reader, self._writer, self._unread_bytes = reader, writer, unread_bytes

    async def receive(self) -> Message:
        """Raises EOFError, ValueError and Denied."""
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
