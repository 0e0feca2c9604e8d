"""Keeping one worker alive for each machine."""

import asyncio
import logging
from collections.abc import Collection
from functools import partial
from typing import Protocol

from scheduler_core.wire.child_process import ChildProcess
from scheduler_core.wire.frames import Message

_log = logging.getLogger(__name__)
_MODULE = "scheduler_core.backends.local.worker"
#: What killed a worker may kill the next. So a worker is replaced once its runs have moved
#: elsewhere, or after this many seconds; runs with a longer lease carry on under the new one.
_LONGEST_ABSENCE = 15


class WorkerListener(Protocol):
    def worker_started(self, machine: str) -> None: ...

    def on_worker_message(self, machine: str, message: Message) -> None: ...

    def worker_lost(self, machine: str) -> None: ...

    def busy_machines(self) -> Collection[str]: ...


class WorkerPool:
    def __init__(self, listener: WorkerListener) -> None:
        self._listener = listener
        self._machines: Collection[str] = ()
        self._alive: dict[str, ChildProcess] = {}
        self._restarting: dict[str, asyncio.Task[None]] = {}

    def keep(self, machines: Collection[str]) -> None:
        """Have a worker for these machines, and for any other only while it has runs."""
        self._machines = machines
        for machine in machines:
            self._ensure(machine)
        for machine in self._alive.keys() - {*machines, *self._listener.busy_machines()}:
            self.kill(machine)

    def send(self, machine: str, message: Message) -> None:
        """Send to a worker. One that is absent learns of its runs through `worker_started`."""
        if machine in self._alive:
            self._alive[machine].send(message)
        else:
            self._ensure(machine)

    def pid(self, machine: str) -> int:
        return self._alive[machine].pid

    def kill(self, machine: str) -> None:
        if machine in self._alive:
            self._alive[machine].kill()

    async def close(self) -> None:
        for task in self._restarting.values():
            task.cancel()
        await asyncio.gather(*(worker.close() for worker in self._alive.values()))

    def _ensure(self, machine: str) -> None:
        if machine in self._alive or machine in self._restarting:
            return
        on_message = partial(self._listener.on_worker_message, machine)
        try:
            worker = ChildProcess(_MODULE, machine, on_message, partial(self._on_exit, machine))
        except OSError as error:
            _log.error("cannot start the worker of %s: %s", machine, error.strerror)
            self._restarting[machine] = asyncio.create_task(self._replace(machine))
        else:
            self._alive[machine] = worker
            self._listener.worker_started(machine)

    def _on_exit(self, machine: str) -> None:
        _log.warning("the worker of %s has ended", machine)
        del self._alive[machine]
        self._restarting[machine] = asyncio.create_task(self._replace(machine))
        self._listener.worker_lost(machine)

    async def _replace(self, machine: str) -> None:
        for _ in range(_LONGEST_ABSENCE):
            was_busy = machine in self._listener.busy_machines()
            await asyncio.sleep(1)
            if not was_busy:
                break
        del self._restarting[machine]
        if machine in self._machines or machine in self._listener.busy_machines():
            self._ensure(machine)
