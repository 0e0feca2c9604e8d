"""The main loop: events go to the scheduler, its changes are committed, and only then acted on."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from scheduler_core.daemon.store import Store, StoreError
from scheduler_core.daemon.user_log.writer import EventLogs
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.scheduler.commands import Command
from scheduler_core.scheduler.events import Event, HostExamined, RunEnded, Tick
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.step import Host, Instant, Refusal, Reply, Step

_log = logging.getLogger(__name__)
_TICK_SECONDS = 1
_RETRY_SECONDS = 2
#: A request takes many rounds of the event loop. With no rest between the Ticks of a long task,
#: such as a sweep of the queue, each round would wait for one.
_REST_PER_SECOND, _LONGEST_REST = 0.2, 0.01
#: An event, with the future for its reply if a client waits for one.
_Pending = tuple[Event, asyncio.Future[Reply] | None]


class MainLoop:
    """Runs the scheduler. All events of a turn share one commit, so load makes commits cheaper."""

    def __init__(self, store: Store, config: PoolConfig, host: Host, clock_shift: float) -> None:
        self._store, self._clock_shift = store, clock_shift
        self.scheduler = self._load(config, host)
        self.started = self.now().wall
        #: Why nothing can be changed at present; empty if all is well.
        self.problem = ""
        #: False once the daemon is stopping, so that nothing new starts.
        self.is_ticking = True
        #: Callbacks for every committed step. They get None when the scheduler is replaced.
        self.observers: set[Callable[[Step | None], None]] = set()
        self._pending: list[_Pending] = []
        self._wake = asyncio.Event()
        self._next_tick = self._next_retry = 0.0

    def now(self) -> Instant:
        return Instant(time.time() + self._clock_shift, time.monotonic())

    def report(self, event: Event) -> None:
        if isinstance(event, RunEnded) and event.at is not None:
            event = replace(event, at=event.at + self._clock_shift)
        self._pending.append((event, None))
        self._wake.set()

    async def ask(self, event: Event) -> Reply:
        """The scheduler's reply, once what it changed is on the disk."""
        reply: asyncio.Future[Reply] = asyncio.Future()
        self._pending.append((event, reply))
        self._wake.set()
        return await reply

    async def run(self, logs: EventLogs, execute: Callable[[Command], None]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._wake.clear()
            began = time.monotonic()
            step = self._turn(logs)
            for command in step.commands:
                execute(command)
            now = time.monotonic()
            rest = min(_LONGEST_REST, (now - began) * _REST_PER_SECOND)
            # The loop reads its sockets before this fires, even if the time has passed.
            timer = loop.call_at(max(self._next_deadline(), now + rest), self._wake.set)
            await asyncio.sleep(0)
            await self._wake.wait()
            timer.cancel()

    def _load(self, config: PoolConfig, host: Host) -> Scheduler:
        try:
            return Scheduler(config, host, self.now(), self._store.records())
        except ValueError as error:
            raise self._store.damaged(error) from None

    def _next_deadline(self) -> float:
        if self.problem or not self.is_ticking:
            return time.monotonic() + _TICK_SECONDS
        due = self.scheduler.next_deadline()
        return self._next_tick if due is None else min(due, self._next_tick)

    def _turn(self, logs: EventLogs) -> Step:
        batch, self._pending = self._pending, []
        config = self.scheduler.config
        if self.problem and not self._has_recovered(batch):
            self._refuse(batch)
            # Reports of runs are safe to drop: the new scheduler's first step asks for them again.
            return Step()
        try:
            steps = [self.scheduler.step(event, self.now()) for event, _ in batch]
            whole = _merged([*steps, *self._tick_if_due()])
            self._commit(whole, logs)
        except Exception as error:
            self._reload_state(config, error)
            self._refuse(batch)
            return Step()
        for (_, reply), step in zip(batch, steps, strict=True):
            if reply and not reply.done():
                reply.set_result(step.reply)
        for notice in whole.notices:
            _log.info("%s", notice)
        for observer in self.observers:
            observer(whole)
        return whole

    def _tick_if_due(self) -> list[Step]:
        if self._next_deadline() > time.monotonic():
            return []
        self._next_tick = time.monotonic() + _TICK_SECONDS
        return [self.scheduler.step(Tick(), self.now())]

    def _commit(self, step: Step, logs: EventLogs) -> None:
        entries = logs.entries_for(step.events)
        if step.changes or step.finished or entries or logs.written:
            self._store.commit(step, self.scheduler.config.history_limit, entries, logs.written)
            logs.written.clear()
            logs.write(entries)

    def _reload_state(self, config: PoolConfig, error: Exception) -> None:
        """Reload the saved state, after the scheduler got ahead of the disk or failed halfway."""
        is_expected = isinstance(error, StoreError)
        self.problem = str(error) if is_expected else f"the scheduler failed: {error!r}"
        _log.error("%s", self.problem, exc_info=not is_expected)
        self._next_retry = time.monotonic() + _RETRY_SECONDS
        self._next_tick = 0
        self.scheduler = self._load(config, self.scheduler.host)
        for observer in self.observers:
            observer(None)

    def _has_recovered(self, batch: list[_Pending]) -> bool:
        if time.monotonic() < self._next_retry and not any(reply for _, reply in batch):
            return False
        self._next_retry = time.monotonic() + _RETRY_SECONDS
        try:
            self._store.try_writing()
        except StoreError as error:
            self.problem = str(error)
            return False
        _log.info("the queue can be changed again")
        self.problem = ""
        return True

    def _refuse(self, batch: list[_Pending]) -> None:
        # No scheduler asks for this report again.
        self._pending += (each for each in batch if isinstance(each[0], HostExamined))
        for _, reply in batch:
            if reply and not reply.done():
                reply.set_result(Refusal(f"nothing was done; {self.problem}", is_denied=True))


def _merged(steps: list[Step]) -> Step:
    whole = Step()
    for step in steps:
        whole.changes |= step.changes
        whole.finished += step.finished
        whole.commands += step.commands
        whole.events += step.events
        whole.notices += step.notices
    return whole
