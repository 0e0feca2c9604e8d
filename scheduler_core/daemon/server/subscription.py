"""Sending the queue to a client: all of it once, and then what changes."""

import asyncio
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import groupby, islice

from scheduler_core.classad import ClassAd
from scheduler_core.daemon.main_loop import MainLoop
from scheduler_core.daemon.server.server import ClientConnection
from scheduler_core.model import JobId, JobRef
from scheduler_core.scheduler.schedd.client_ads import JobView
from scheduler_core.scheduler.step import Step
from scheduler_core.wire.frames import Message
from scheduler_core.wire.messages import write_ad

_JOBS_PER_MESSAGE = 1000
_SHORTEST_GAP, _LONGEST_GAP = 0.1, 1
#: A client that has missed more departures than this gets the whole queue again.
_MOST_DEPARTURES = 100_000


async def send_queue(
    connection: ClientConnection, main_loop: MainLoop, refs: Collection[JobRef] | None
) -> None:
    now = main_loop.now().wall
    factories = [write_ad(ad) for ad in main_loop.scheduler.factories(connection.caller)]
    await _send_jobs(connection, main_loop.scheduler.jobs(connection.caller, refs), now)
    await connection.send({"now": now, "factories": factories})


async def _send_jobs(connection: ClientConnection, jobs: Iterator[JobView], now: float) -> None:
    """Send the jobs in batches. The scheduler runs between them, so a long queue blocks nothing."""
    while clusters := _by_cluster(islice(jobs, _JOBS_PER_MESSAGE)):
        await connection.send({"clusters": clusters, "at": now})


def _by_cluster(jobs: Iterable[JobView]) -> list[Message]:
    clusters: list[Message] = []
    for _, group in groupby(jobs, lambda job: id(job.common)):
        views = list(group)
        listed = [(job.id.cluster, job.id.proc, job.own) for job in views]
        clusters.append({"common": write_ad(views[0].common), "jobs": listed})
    return clusters


class Subscription:
    """Pushes changes to a client. Nothing queues up for a stalled one, which gets the present."""

    def __init__(self, connection: ClientConnection, main_loop: MainLoop) -> None:
        self._connection, self._main_loop = connection, main_loop
        #: The scheduler's revision at the last push; None if the client needs everything.
        self._revision: int | None = None
        self._departed: list[JobId] = []
        self._sent: Message = {}
        #: How often the client has asked to be brought up to date.
        self._syncs = 0
        self._changed, self._asked = asyncio.Event(), asyncio.Event()

    async def serve(self) -> None:
        self._main_loop.observers.add(self._observe)
        tasks = [asyncio.create_task(work) for work in (self._push_for_ever(), self._listen())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
        finally:
            self._main_loop.observers.discard(self._observe)
            for task in tasks:
                task.cancel()

    def _observe(self, step: Step | None) -> None:
        if step is None or len(self._departed) > _MOST_DEPARTURES:
            self._revision = None
            self._departed.clear()
        else:
            self._departed += (job.id for job in step.finished)
        if step is None or step.changes:
            self._changed.set()

    async def _listen(self) -> None:
        while True:
            await self._connection.receive()
            self._syncs += 1
            self._asked.set()
            self._changed.set()

    async def _push_for_ever(self) -> None:
        while True:
            self._changed.clear()
            self._asked.clear()
            began = time.process_time()
            await self._push()
            # Pushing gets a bounded share of the daemon, however large the pool.
            await _wait(self._asked, _SHORTEST_GAP + min(_LONGEST_GAP, time.process_time() - began))
            await _wait(self._changed, _LONGEST_GAP - _SHORTEST_GAP)

    async def _push(self) -> None:
        scheduler, now = self._main_loop.scheduler, self._main_loop.now().wall
        since, departed = self._revision, self._departed
        jobs = scheduler.jobs(self._connection.caller, since=since or 0)
        self._revision, self._departed = scheduler.revision, []
        pool: Message = {
            "slots": [write_ad(ad) for ad in scheduler.slots()],
            "factories": [write_ad(ad) for ad in scheduler.factories(self._connection.caller)],
            "users": [write_ad(ad) for ad in scheduler.users()],
            "daemons": [write_ad(daemon_ad(self._main_loop.started))],
            "settings": scheduler.settings(),
            "problem": self._main_loop.problem,
        }
        changes = {key: value for key, value in pool.items() if self._sent.get(key) != value}
        self._sent = pool
        last = {"now": now, "is_whole": since is None, "departed": departed, "syncs": self._syncs}
        await _send_jobs(self._connection, jobs, now)
        await self._connection.send(last | changes)


@cache
def daemon_ad(started: float) -> ClassAd:
    own = {"MyType": "Scheduler", "Role": "it is the embedded pool's one daemon"}
    return ClassAd({**own, "CondorVersion": version("condor-tui"), "DaemonStartTime": int(started)})


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
