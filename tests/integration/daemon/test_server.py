"""The socket server by itself."""

import asyncio
import socket

from scheduler_core.daemon.server.server import Server
from scheduler_core.wire.frames import VERSION, pack


async def test_an_answer_that_is_still_being_sent_at_the_close_arrives_and_raises_nothing():
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    client_reader, client_writer = await asyncio.open_unix_connection(sock=theirs)
    answer = b"x" * 4_000_000

    async def handle(connection, request):
        writer.write(answer)

    client_writer.write(pack({"version": VERSION}))
    serving = Server(handle, lambda: False)._serve(reader, writer)
    assert await asyncio.gather(serving, client_reader.read()) == [None, answer]
    client_writer.close()
