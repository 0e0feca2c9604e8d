"""What the scheduler asks of a backend, and how one that polls on threads joins the event loop."""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import wait
from contextlib import suppress
from typing import Protocol, TypeAlias

from scheduler_core.scheduler.commands import Run, Signal
from scheduler_core.scheduler.events import Event, RunId
from scheduler_core.support.poller import Poller

#: How a backend tells the scheduler what happened. Call it on the daemon's event loop only.
Report: TypeAlias = Callable[[Event], None]
_CLOSE_SECONDS = 5


def pool_of(run: RunId) -> str:
    """A run's id begins with its pool's."""
    return run.partition("-")[0]


class Backend(Protocol):
    """Carries out the commands of `scheduler.commands`, with a method for each.

    They are called on the daemon's event loop, so they return at once, raise nothing, and answer
    through a Report. Each is safe to repeat, and finds its work by the run's id alone.
    """

    def start(self, run: Run) -> None: ...

    def adopt(self, run: Run) -> None: ...

    def signal(self, run: Run, signal: Signal) -> None: ...

    def kill(self, run: Run) -> None: ...

    def forget(self, run: Run) -> None: ...

    def recover(self, runs: list[Run]) -> None:
        """At a start: end and clear away what belongs to none of these runs."""

    async def close(self) -> None:
        """Stop watching. The runs go on."""


def from_threads(report: Report) -> Report:
    """A Report that any thread may call. Make it on the event loop."""
    loop = asyncio.get_running_loop()

    def report_soon(event: Event) -> None:
        # Once the loop has closed, the next daemon asks again.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(report, event)

    return report_soon


async def close_pollers(pollers: Collection[Poller]) -> None:
    """Stop the pollers. A round that outlasts the wait is cut short, as by a crash."""
    for poller in pollers:
        poller.stop()
    rounds = [current for poller in pollers if (current := poller.round)]
    await asyncio.to_thread(wait, rounds, _CLOSE_SECONDS)
