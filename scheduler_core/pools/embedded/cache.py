"""A client's copy of an embedded pool, which the daemon keeps up to date."""

import threading
import time
from dataclasses import replace
from typing import Any

from scheduler_core.model import Feed, Job, JobId, Snapshot
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.pools.embedded.connection import DaemonClient, DaemonConnection
from scheduler_core.pools.pool import PoolError
from scheduler_core.wire.frames import Message
from scheduler_core.wire.messages import read_ad, read_attributes

#: The daemon pushes at least once a second.
_SILENCE_SECONDS = 10
_REATTACH_SECONDS = 0.25


def receive_jobs(connection: DaemonConnection) -> tuple[list[Job], Message]:
    """The jobs that the daemon sends next, and the message that ends them."""
    jobs: list[Job] = []
    while "clusters" in (message := connection.receive()):
        for cluster in message["clusters"]:
            common = read_ad({**cluster["common"], "ServerTime": str(int(message["at"]))})
            jobs += (
                Job(JobId(number, proc), common.updated(read_attributes(own)))
                for number, proc, own in cluster["jobs"]
            )
    return jobs, message


class EmbeddedCache:
    """Subscribes to the daemon's pushes on first use, and again whenever the daemon comes back."""

    def __init__(self, client: DaemonClient, name: str) -> None:
        self._client, self._name = client, name
        self._snapshot = Snapshot(now=time.time(), feeds=(self._feed(None, "no answer yet"),))
        self._jobs: dict[JobId, Job] = {}
        self._follower = threading.Thread(target=self._follow, name="embedded pool", daemon=True)
        self._progress = threading.Condition()
        self._connection: DaemonConnection | None = None
        #: Requests for the present state, made and answered, since the last attachment.
        self._syncs_asked = self._syncs_seen = 0
        self._attempts = 0

    def snapshot(self, wait: float | None) -> Snapshot:
        with self._progress:
            if self._follower.ident is None:
                self._follower.start()
            # With no daemon attached, only the next attempt tells whether there is one now.
            attempts, asked = self._attempts, max(1, self._syncs_asked)
            is_closed = self._client.closed.is_set
            self._progress.wait_for(
                lambda: self._attempts > attempts or self._syncs_seen >= asked or is_closed(), wait
            )
            return self._snapshot

    def catch_up(self) -> None:
        """Make the next snapshot show everything that has been acknowledged so far."""
        with self._progress:
            if self._connection is not None:
                self._syncs_asked += 1
                self._connection.send({"kind": "sync"})

    def _follow(self) -> None:
        while not self._client.closed.is_set():
            try:
                with self._client.connect({"kind": "follow"}, _SILENCE_SECONDS) as connection:
                    self._attach(connection)
                    while True:
                        self._take_push(connection)
            except PoolError as error:
                self._note_failure(str(error))
            self._client.closed.wait(_REATTACH_SECONDS)
        self._note_failure("the pool is closed")

    def _attach(self, connection: DaemonConnection) -> None:
        with self._progress:
            self._connection = connection
            # A change may have been acknowledged since the daemon began its first push.
            self.catch_up()

    def _take_push(self, connection: DaemonConnection) -> None:
        jobs, push = receive_jobs(connection)
        snapshot = self._updated(jobs, push)
        with self._progress:
            self._snapshot, self._syncs_seen = snapshot, push["syncs"]
            self._progress.notify_all()

    def _note_failure(self, problem: str) -> None:
        feed = self._feed(self._snapshot.feeds[0].read_at, problem)
        with self._progress:
            self._snapshot, self._connection = replace(self._snapshot, feeds=(feed,)), None
            self._syncs_asked = self._syncs_seen = 0
            self._attempts += 1
            self._progress.notify_all()

    def _updated(self, jobs: list[Job], push: Message) -> Snapshot:
        """A push has only the parts that changed, as ads under their names, but for settings."""
        changed: dict[str, Any] = {
            name: push[name] if name == "settings" else part.build(map(read_ad, push[name]))
            for name, part in PARTS.items()
            if name in push
        }
        if "daemons" in changed:
            changed["daemons"] = tuple(
                ad.updated({"Name": self._name}) for ad in changed["daemons"]
            )
        if push["is_whole"]:
            self._jobs = {}
        if jobs or push["departed"] or push["is_whole"]:
            for departed in push["departed"]:
                self._jobs.pop(JobId(*departed), None)
            self._jobs.update((job.id, job) for job in jobs)
            changed["jobs"] = tuple(self._jobs.values())
        if "problem" in push:
            changed["warnings"] = (push["problem"],) if push["problem"] else ()
        return replace(self._snapshot, now=push["now"], feeds=(self._feed(time.time()),), **changed)

    def _feed(self, read_at: float | None, problem: str = "") -> Feed:
        return Feed(name=self._name, read_at=read_at, problem=problem, schedd="")
