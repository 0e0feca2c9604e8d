"""Joining the remote backends' pollers, which run on threads, to the daemon's event loop."""

import asyncio
from collections.abc import Collection
from concurrent.futures import wait
from contextlib import suppress

from scheduler_core.backends.backend import Report
from scheduler_core.scheduler.events import Event
from scheduler_core.support.poller import Poller

_CLOSE_SECONDS = 5


def from_threads(report: Report) -> Report:
    """A Report that any thread may call. Make it on the event loop."""
    loop = asyncio.get_running_loop()

    def report_soon(event: Event) -> None:
        # Once the loop has closed, the next daemon asks again.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(report, event)

    return report_soon


async def close_pollers(pollers: Collection[Poller]) -> None:
    """A round that outlasts this is cut short by the daemon's exit, as by a crash."""
    for poller in pollers:
        poller.stop()
    rounds = [current for poller in pollers if (current := poller.round)]
    await asyncio.to_thread(wait, rounds, _CLOSE_SECONDS)
