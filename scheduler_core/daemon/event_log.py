"""Getting each event into its job's log once, even across a crash."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from scheduler_core.daemon.agents import AgentLost, Agents
from scheduler_core.daemon.event_text import event_text
from scheduler_core.daemon.store import LogEntry
from scheduler_core.scheduler.step import JobEvent

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 2


class EventLogs:
    def __init__(self, agents: Agents, unwritten: list[LogEntry]) -> None:
        self._agents = agents
        #: Entries up to this one were saved by an earlier daemon, which may have written them.
        self._inherited = unwritten[-1].number if unwritten else 0
        self._numbers = count(self._inherited + 1)
        self._queues: dict[int, deque[LogEntry]] = {}
        self._writers: dict[int, asyncio.Task[None]] = {}
        self._listeners: dict[object, tuple[int, list[str]]] = {}
        #: Entries that the store can forget.
        self.written: list[int] = []
        self.write(unwritten)

    def entries_for(self, events: Iterable[JobEvent]) -> list[LogEntry]:
        texts: dict[tuple[int, str], list[str]] = {}
        for event in events:
            if (path := _log_of(event)) is not None:
                texts.setdefault((event.uid, path), []).append(event_text(event))
        return [LogEntry(next(self._numbers), *key, "".join(each)) for key, each in texts.items()]

    def write(self, entries: Iterable[LogEntry]) -> None:
        for entry in entries:
            self._queues.setdefault(entry.uid, deque()).append(entry)
            if entry.uid not in self._writers:
                self._writers[entry.uid] = asyncio.create_task(self._write_all(entry.uid))

    async def catch_up(self, uid: int | None = None) -> None:
        """Wait a little for this user's logs, or all, so that a next command finds them whole."""
        if writers := [task for owner, task in self._writers.items() if uid in (owner, None)]:
            await asyncio.wait(writers, timeout=_PATIENCE_SECONDS)

    @contextmanager
    def failures(self, uid: int) -> Iterator[list[str]]:
        """A list that gains a sentence for each of this user's writes that fails meanwhile."""
        key = object()
        self._listeners[key] = uid, []
        try:
            yield self._listeners[key][1]
        finally:
            del self._listeners[key]

    async def _write_all(self, uid: int) -> None:
        queue = self._queues[uid]
        while queue:
            entry = queue.popleft()
            if problem := await self._write(entry):
                self._report(uid, f"cannot write the job event log {entry.path!r}: {problem}")
            self.written.append(entry.number)
        del self._writers[uid]

    def _report(self, uid: int, failure: str) -> None:
        _log.warning("%s", failure)
        for owner, heard in self._listeners.values():
            if owner == uid and failure not in heard:
                heard.append(failure)

    async def _write(self, entry: LogEntry) -> str:
        request = {"log": entry.path, "text": entry.text}
        for may_be_written in (entry.number <= self._inherited, True, True):
            try:
                answer = await self._agents.ask(
                    entry.uid, {**request, "may_be_written": may_be_written}
                )
                return str(answer.get("problem", ""))
            except AgentLost:
                await asyncio.sleep(1)
        return "the process that writes it keeps ending"


def _log_of(event: JobEvent) -> str | None:
    path = event.ad.string("UserLog")
    if path in ("", os.devnull):
        return None
    try:
        return os.fsdecode(os.fsencode(os.path.join("/", event.ad.string("Iwd"), path)))
    except UnicodeError:
        return None
