"""A client's copy of an embedded pool, which the daemon keeps up to date."""

import threading
import time
from dataclasses import replace

from scheduler_core.model import Feed, Job, JobId, Slot, Snapshot
from scheduler_core.pools.embedded.connection import DaemonClient, DaemonConnection
from scheduler_core.pools.pool import PoolError
from scheduler_core.wire.frames import Message
from scheduler_core.wire.messages import read_ad, read_attributes

#: The daemon pushes at least once a second.
_SILENCE_SECONDS = 10
_REATTACH_SECONDS = 0.25


def receive_jobs(conversation: DaemonConnection) -> tuple[list[Job], Message]:
    """The jobs that the daemon sends next, and the message that ends them."""
    jobs: list[Job] = []
    while "clusters" in (message := conversation.receive()):
        for cluster in message["clusters"]:
            common = read_ad({**cluster["common"], "ServerTime": str(int(message["at"]))})
            jobs += (
                Job(JobId(number, proc), common.updated(read_attributes(own)))
                for number, proc, own in cluster["jobs"]
            )
    return jobs, message


class EmbeddedCache:
    """It attaches on first use, and again whenever the daemon comes back."""

    def __init__(self, link: DaemonClient, name: str) -> None:
        self._link, self._name = link, name
        self._snapshot = Snapshot(now=time.time(), feeds=(self._feed(None, "no answer yet"),))
        self._jobs: dict[JobId, Job] = {}
        self._follower = threading.Thread(target=self._follow, name="embedded pool", daemon=True)
        self._progress = threading.Condition()
        self._conversation: DaemonConnection | None = None
        #: Requests for the present state, made and answered, since the last attachment.
        self._syncs_asked = self._syncs_seen = 0
        self._attempts = 0

    def snapshot(self, wait: float | None) -> Snapshot:
        with self._progress:
            if self._follower.ident is None:
                self._follower.start()
            # With no daemon attached, only the next attempt tells whether there is one now.
            attempts, asked = self._attempts, max(1, self._syncs_asked)
            self._progress.wait_for(
                lambda: (
                    self._attempts > attempts
                    or self._syncs_seen >= asked
                    or self._link.closed.is_set()
                ),
                wait,
            )
            return self._snapshot

    def catch_up(self) -> None:
        """Make the next snapshot show everything that has been acknowledged so far."""
        with self._progress:
            if self._conversation is not None:
                self._syncs_asked += 1
                self._conversation.send({"kind": "sync"})

    def _follow(self) -> None:
        while not self._link.closed.is_set():
            try:
                with self._link.converse({"kind": "follow"}, _SILENCE_SECONDS) as conversation:
                    self._attach(conversation)
                    while True:
                        self._take_push(conversation)
            except PoolError as error:
                self._note_failure(str(error))
            self._link.closed.wait(_REATTACH_SECONDS)
        self._note_failure("the pool is closed")

    def _attach(self, conversation: DaemonConnection) -> None:
        with self._progress:
            self._conversation = conversation
            # A change may have been acknowledged since the daemon began its first push.
            self.catch_up()

    def _take_push(self, conversation: DaemonConnection) -> None:
        jobs, news = receive_jobs(conversation)
        snapshot = self._updated(jobs, news)
        with self._progress:
            self._snapshot, self._syncs_seen = snapshot, news["syncs"]
            self._progress.notify_all()

    def _note_failure(self, problem: str) -> None:
        feed = self._feed(self._snapshot.feeds[0].read_at, problem)
        with self._progress:
            self._snapshot, self._conversation = replace(self._snapshot, feeds=(feed,)), None
            self._syncs_asked = self._syncs_seen = 0
            self._attempts += 1
            self._progress.notify_all()

    def _updated(self, jobs: list[Job], news: Message) -> Snapshot:
        snapshot = replace(self._snapshot, now=news["now"], feeds=(self._feed(time.time()),))
        if news["is_whole"]:
            self._jobs = {}
        if jobs or news["departed"] or news["is_whole"]:
            for departed in news["departed"]:
                self._jobs.pop(JobId(*departed), None)
            self._jobs.update((job.id, job) for job in jobs)
            snapshot = replace(snapshot, jobs=tuple(self._jobs.values()))
        if "slots" in news:
            snapshot = replace(snapshot, slots=tuple(Slot.of(read_ad(ad)) for ad in news["slots"]))
        if "users" in news:
            snapshot = replace(snapshot, users=tuple(map(read_ad, news["users"])))
        if "problem" in news:
            snapshot = replace(snapshot, warnings=(news["problem"],) if news["problem"] else ())
        return replace(snapshot, settings=news.get("settings", snapshot.settings))

    def _feed(self, read_at: float | None, problem: str = "") -> Feed:
        return Feed(name=self._name, read_at=read_at, problem=problem, schedd="")
