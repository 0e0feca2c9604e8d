"""A child process of the daemon that exchanges messages with it on its standard streams."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from scheduler_core.wire.frames import HEADER_BYTES, Message, pack, unpack


class ChildProcess:
    """A child process. Sending to it never blocks, even if it is frozen."""

    def __init__(
        self,
        module: str,
        argument: str,
        on_message: Callable[[Message], None],
        on_exit: Callable[[], None],
    ) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, argument],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                cwd="/",
                # Ctrl-C in the daemon's terminal is for the daemon alone.
                start_new_session=True,
            )
        self.pid = self._process.pid
        self._on_message, self._on_exit = on_message, on_exit
        self._unsent: list[bytes] = []
        self._writer: asyncio.StreamWriter | None = None
        self._listening = asyncio.create_task(self._listen(ours))

    def send(self, message: Message) -> None:
        if self._writer is None:
            self._unsent.append(pack(message))
        elif not self._writer.is_closing():
            self._writer.write(pack(message))

    def kill(self) -> None:
        self._process.kill()

    async def close(self) -> None:
        """End the child, with no call to `on_exit`."""
        self._on_exit = lambda: None
        self.kill()
        await asyncio.wait([self._listening], timeout=5)

    async def _listen(self, connection: socket.socket) -> None:
        reader, self._writer = await asyncio.open_unix_connection(sock=connection)
        self._writer.write(b"".join(self._unsent))
        self._unsent.clear()
        try:
            with suppress(EOFError, OSError):
                while True:
                    size = int.from_bytes(await reader.readexactly(HEADER_BYTES))
                    self._on_message(unpack(await reader.readexactly(size)))
        finally:
            self._writer.close()
            self.kill()
            while self._process.poll() is None:
                await asyncio.sleep(0.005)
            self._on_exit()
