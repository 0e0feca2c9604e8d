"""Getting each event into its job's log once and in order, across a crash or a full disk."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from scheduler_core.daemon.store import LogEntry
from scheduler_core.daemon.user_log.format import event_text
from scheduler_core.daemon.user_log.user_processes import UserProcesses, UserProcessLost
from scheduler_core.scheduler.step import JobEvent

_log = logging.getLogger(__name__)
_CATCH_UP_SECONDS = 2
_RETRY_SECONDS = 1
#: The most retries in a second. With more logs waiting, each is tried less often.
_RETRIES_PER_SECOND = 100


@dataclass(slots=True)
class _Backlog:
    """What has yet to go into one log."""

    uid: int
    path: str
    #: Whether a daemon or a user process that was lost may have written the first entry.
    may_be_written: bool
    entries: deque[LogEntry] = field(default_factory=deque)
    #: Why the log is waiting to be tried again.
    failure: str = ""


class EventLogs:
    def __init__(self, user_processes: UserProcesses, unwritten: list[LogEntry]) -> None:
        self._user_processes = user_processes
        #: Entries up to this one were saved by an earlier daemon, which may have written them.
        self._inherited = unwritten[-1].number if unwritten else 0
        self._numbers = count(self._inherited + 1)
        self._backlogs: dict[tuple[int, str], _Backlog] = {}
        #: By user: the logs that can be tried now.
        self._queues: dict[int, deque[_Backlog]] = {}
        self._is_closed = False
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
            key = entry.uid, entry.path
            if key not in self._backlogs:
                self._backlogs[key] = _Backlog(*key, entry.number <= self._inherited)
                self._enqueue(self._backlogs[key])
            backlog = self._backlogs[key]
            backlog.entries.append(entry)
            if backlog.failure:
                self._tell_listeners(entry.uid, backlog.failure)

    async def close(self) -> None:
        """Finish writing if that is quick. What is left stays in the store, for the next daemon."""
        await self.catch_up()
        self._is_closed = True
        for writer in self._writers.values():
            writer.cancel()

    async def catch_up(self, uid: int | None = None) -> None:
        """Wait a little for this user's logs, or all, so that a next command finds them whole."""
        if writers := [task for owner, task in self._writers.items() if uid in (owner, None)]:
            await asyncio.wait(writers, timeout=_CATCH_UP_SECONDS)

    @contextmanager
    def failures(self, uid: int) -> Iterator[list[str]]:
        """A list that gains a sentence for each of this user's writes that fails meanwhile."""
        key = object()
        self._listeners[key] = uid, []
        try:
            yield self._listeners[key][1]
        finally:
            del self._listeners[key]

    def _enqueue(self, backlog: _Backlog) -> None:
        self._queues.setdefault(backlog.uid, deque()).append(backlog)
        if backlog.uid not in self._writers and not self._is_closed:
            self._writers[backlog.uid] = asyncio.create_task(self._write_all(backlog.uid))

    async def _write_all(self, uid: int) -> None:
        queue = self._queues[uid]
        while queue:
            backlog = queue.popleft()
            if not await self._write_first(backlog):
                pause = max(_RETRY_SECONDS, len(self._backlogs) / _RETRIES_PER_SECOND)
                asyncio.get_running_loop().call_later(pause, self._enqueue, backlog)
                continue
            self.written.append(backlog.entries.popleft().number)
            if backlog.entries:
                queue.append(backlog)
            else:
                del self._backlogs[uid, backlog.path]
        del self._writers[uid]

    async def _write_first(self, backlog: _Backlog) -> bool:
        """Write the backlog's first entry. Returns False if it is to be tried again."""
        text = backlog.entries[0].text
        request = {"log": backlog.path, "text": text, "may_be_written": backlog.may_be_written}
        try:
            answer = await self._user_processes.ask(backlog.uid, request)
        except UserProcessLost:
            backlog.may_be_written = True
            answer = {"problem": "the process that writes it has ended", "may_pass": True}
        if "problem" not in answer:
            backlog.failure = ""
            # Entries are written in order, so none after a new one can be there already.
            backlog.may_be_written &= not answer["is_new"]
            return True
        failure = f"cannot write the job event log {backlog.path!r}: {answer['problem']}"
        if may_pass := answer.get("may_pass"):
            failure += "; its events are kept until it can be written"
        if failure != backlog.failure:
            _log.warning("%s", failure)
        self._tell_listeners(backlog.uid, failure)
        backlog.failure = failure if may_pass else ""
        return not may_pass

    def _tell_listeners(self, uid: int, failure: str) -> None:
        for owner, failures in self._listeners.values():
            if owner == uid and failure not in failures:
                failures.append(failure)


def _log_of(event: JobEvent) -> str | None:
    path = event.ad.string("UserLog")
    if path in ("", os.devnull):
        return None
    try:
        return os.fsdecode(os.fsencode(os.path.join("/", event.ad.string("Iwd"), path)))
    except UnicodeError:
        return None
