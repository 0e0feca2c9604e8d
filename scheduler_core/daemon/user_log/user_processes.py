"""A child process for each user, so that a path which hangs holds up that user alone."""

import asyncio
from collections import deque

from scheduler_core.wire.child_process import ChildProcess
from scheduler_core.wire.frames import Message

_IDLE_SECONDS = 60


class UserProcessLost(Exception):
    """The process ended, and the request may or may not have been carried out."""


class _UserProcess:
    def __init__(self, uid: int) -> None:
        self.is_usable = True
        self._waiting: deque[asyncio.Future[Message]] = deque()
        self._idle_timer: asyncio.TimerHandle | None = None
        self.child = ChildProcess(
            "scheduler_core.daemon.user_log.user_process", str(uid), self._on_answer, self._on_exit
        )

    async def ask(self, request: Message) -> Message:
        if self._idle_timer:
            self._idle_timer.cancel()
        answer: asyncio.Future[Message] = asyncio.Future()
        self._waiting.append(answer)
        self.child.send(request)
        return await answer

    def _on_answer(self, message: Message) -> None:
        if not (answer := self._waiting.popleft()).done():
            answer.set_result(message)
        if not self._waiting:
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._stop)

    def _stop(self) -> None:
        self.is_usable = False
        self.child.kill()

    def _on_exit(self) -> None:
        self.is_usable = False
        for answer in self._waiting:
            if not answer.done():
                answer.set_exception(UserProcessLost())


class UserProcesses:
    def __init__(self) -> None:
        self._by_uid: dict[int, _UserProcess] = {}

    async def ask(self, uid: int, request: Message) -> Message:
        """Send a request to this user's process. Raises UserProcessLost."""
        if uid not in self._by_uid or not self._by_uid[uid].is_usable:
            try:
                self._by_uid[uid] = _UserProcess(uid)
            except OSError:
                raise UserProcessLost from None
        return await self._by_uid[uid].ask(request)

    async def close(self) -> None:
        await asyncio.gather(*(process.child.close() for process in self._by_uid.values()))
