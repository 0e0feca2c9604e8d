"""Putting snapshots together from sources that are each read at their own pace."""

import threading
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from dataclasses import replace
from itertools import chain

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import ANYTHING
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.schedd import Key, Schedd
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.diagnosis.analysis.slot_needs import LIVENESS
from scheduler_core.model import Job, JobId, Snapshot
from scheduler_core.model.needs import EVERY_SLOT, Needs
from scheduler_core.model.snapshot_parts import PARTS
from scheduler_core.model.user_records import enforces_caps
from scheduler_core.pools.condor.cache.config import ConfigCache
from scheduler_core.pools.condor.cache.daemons import DaemonCache
from scheduler_core.pools.condor.cache.feed_reader import Deadline, FeedReader, Parts
from scheduler_core.pools.condor.cache.job_queue import QueueCache
from scheduler_core.pools.condor.cache.negotiators_and_absent import NegotiatorAndAbsentAds
from scheduler_core.pools.condor.cache.schedds import COLLECTOR, ScheddList
from scheduler_core.pools.condor.cache.slots import SlotCache
from scheduler_core.support.poller import at_once

#: The PARTS that one query gives, with the shortest rest in seconds between two queries.
_QUERIES: dict[str, tuple[Callable[[Tools], Iterable[ClassAd]], float]] = {
    "users": (central_manager.user_ads, 30),
    # The collector goes through every slot for this.
    "absent_slots": (central_manager.absent_ads, 120),
}


def _reader_of(part: str, tools: Tools) -> FeedReader:
    (query, rest), build = _QUERIES[part], PARTS[part].build
    return FeedReader(lambda _fresh: {part: build(query(tools))}, rest)


class PoolCache:
    def __init__(self, tools: Tools, schedd_list: ScheddList) -> None:
        self._tools, self._schedd_list = tools, schedd_list
        # They are kept apart, or one call for whole ads would make every later question slow.
        self._whole, self._projected = SlotCache(tools), SlotCache(tools)
        self._last_used = self._projected
        self._queried = {part: _reader_of(part, tools) for part in _QUERIES}
        self._queried["user_caps"] = FeedReader(self._read_user_caps, _QUERIES["users"][1])
        self._users_copy = FeedReader(self._read_users_copy, _QUERIES["users"][1])
        self._config = ConfigCache(
            tools, self.answering_schedds, lambda: self._last_used.reader.parts.get("slots", ())
        )
        self.health = NegotiatorAndAbsentAds(tools, self._now)
        self._daemons = DaemonCache(tools, lambda: schedd_list.ads)
        self._lock = threading.Lock()
        self._queues: dict[str, QueueCache] = {}
        self._jobs_by_queue: list[tuple[Job, ...]] = []
        self._jobs: tuple[Job, ...] = ()

    def snapshot(self, needs: Needs, wait: float | None) -> Snapshot:
        fresh, deadline = wait is None, Deadline(wait)
        cache = self._last_used = self._cache_for(needs)
        # Liveness tells which of the machines that leave had fallen silent.
        readings = cache.poll(needs | LIVENESS, fresh=fresh) if needs.slots else []
        slots, was_silent = cache.reader, bool(cache.reader.problem)
        queues = self._read_queues(deadline, fresh=fresh, has_jobs=needs.has_jobs)
        # A console's first rows must not wait for these, but a caller that waits for all gains.
        others = self._poll_others(needs, fresh=True) if fresh else []
        deadline.wait_for(readings)

        feeds = [q.reader.feed(q.schedd.name, q.label, fresh=fresh) for q in queues]
        feeds = feeds or (self._schedd_list.gaps if needs.has_jobs else [])
        feeds += [slots.feed(COLLECTOR, fresh=fresh)] if needs.slots else []
        # The time is taken here, or waiting for a hung daemon below would make slots look stale.
        now = self._now()
        if all(feed.read_at or feed.problem for feed in feeds):
            if not fresh or (was_silent and not slots.problem):
                others += self._poll_others(needs, fresh=fresh)
            others += self._config.poll(fresh=fresh) if "settings" in needs.parts else []
            deadline.wait_for(others if fresh else [])
            later = self._poll_dependents(needs, fresh=fresh)
            deadline.wait_for(later if fresh else [])
        of_the_pool = (self._users_copy, *self._queried.values(), self._config.reader)
        readers = (slots, *of_the_pool, self.health.reader)
        daemons, unread = self._daemons.known(is_wanted="daemons" in needs.parts)
        warnings = chain(*(queue.warnings for queue in queues), self._user_warnings(), unread)
        snapshot = Snapshot(
            now=now,
            jobs=self._all_jobs(queues),
            factories=tuple(chain.from_iterable(queue.factories for queue in queues)),
            schedds=self._schedd_list.ads,
            other_schedds=self._schedd_list.other_ads,
            feeds=tuple(feeds),
            daemons=daemons,
            warnings=tuple(warnings),
            **{name: part for reader in readers for name, part in reader.parts.items()},
        )
        return replace(snapshot, absent_slots=self.health.absent_slots(snapshot))

    def _poll_dependents(self, needs: Needs, *, fresh: bool) -> list[Future[None]]:
        """The readings that the other answers call for."""
        readings, users = [], self._queried["users"]
        if "settings" in needs.parts:
            negotiators = self.health.reader.parts.get("negotiators", ())
            readings += self._config.poll_if_reconfigured((*negotiators, *self._schedd_list.ads))
        has_no_users = "users" in needs.parts and users.problem and not users.parts
        if has_no_users and not self._last_used.reader.problem:
            readings += self._users_copy.poll(fresh=fresh)
        return readings

    def _read_users_copy(self, _fresh: bool) -> Parts:
        """For when the negotiator has never answered."""
        return {"users": tuple(central_manager.user_ads(self._tools, from_collector=True))}

    def _read_user_caps(self, _fresh: bool) -> Parts:
        enforcing = {ad.string("Name") for ad in self._schedd_list.ads if enforces_caps(ad)}
        schedds = [each for each in self.answering_schedds() if each.name in enforcing]
        return {"user_caps": tuple(chain(*at_once(Schedd.user_caps, schedds)))}

    def _poll_others(self, needs: Needs, *, fresh: bool) -> list[Future[None]]:
        readers = [reader for part, reader in self._queried.items() if part in needs.parts]
        if "negotiators" in needs.parts:
            readers.append(self.health.reader)
        if "daemons" in needs.parts:
            readers.append(self._daemons.reader)
        if self._last_used.reader.problem:  # The others would only wait for the collector too.
            readers = [each for each in readers if each is self._queried["users"]]
        return [each for reader in readers for each in reader.poll(fresh=fresh)]

    def _read_queues(self, deadline: Deadline, *, fresh: bool, has_jobs: bool) -> list[QueueCache]:
        if not has_jobs:
            self._schedd_list.settle(deadline, fresh=fresh)
            return []
        # Schedds that are known already need not wait for the collector.
        known = self._current_queues()
        readings = [each for queue in known for each in queue.reader.poll(fresh=fresh)]
        self._schedd_list.settle(deadline, fresh=fresh)
        queues = self._current_queues()
        new = [queue for queue in queues if queue not in known]
        readings += [each for queue in new for each in queue.reader.poll(fresh=fresh)]
        deadline.wait_for(readings)
        return queues

    def slots(self, needs: Needs, *, fresh: bool) -> Snapshot:
        cache = self._cache_for(needs)
        Deadline(None).wait_for(cache.poll(needs, fresh=fresh, now=True))
        feed = cache.reader.feed(COLLECTOR)
        return Snapshot(now=self._now(), feeds=(feed,), **cache.reader.parts)

    def _cache_for(self, needs: Needs) -> SlotCache:
        return self._whole if ANYTHING in needs.slots.get(EVERY_SLOT, ()) else self._projected

    def users(self) -> tuple[ClassAd, ...]:
        return tuple(self._queried["users"].read_now()["users"])

    def reread_jobs(self, schedd: Schedd, keys: Collection[Key]) -> None:
        for label, queue in self._queues.items():
            if queue.schedd is schedd:
                queue.reread([JobId(*key, label) for key in keys])

    def reread_slots(self) -> None:
        Deadline(None).wait_for([*self._whole.reread(), *self._projected.reread()])

    def reread_daemons_soon(self) -> None:
        """A daemon that was restarted may have another address."""
        for reader in (self._schedd_list.reader, self.health.reader, self._daemons.reader):
            reader.read_at_next_poll()

    def _user_warnings(self) -> list[str]:
        users = self._queried["users"]
        is_known = users.parts.get("users") or self._users_copy.parts.get("users")
        problem = users.feed("negotiator").problem if is_known else ""
        return [f"negotiator: users' priorities are stale: {problem}"] if problem else []

    def _current_queues(self) -> list[QueueCache]:
        with self._lock:
            self._queues = {
                label: self._queues.get(label) or QueueCache(schedd, label)
                for label, schedd in self._schedd_list.schedds.items()
            }
            return list(self._queues.values())

    def answering_schedds(self) -> list[Schedd]:
        return [queue.schedd for queue in self._queues.values() if not queue.reader.problem]

    def _now(self) -> float:
        skews = (queue.skew for queue in self._queues.values() if queue.reader.read_at)
        return time.time() + next(skews, 0)

    def _all_jobs(self, queues: list[QueueCache]) -> tuple[Job, ...]:
        """The same tuple, for as long as no queue changes."""
        with self._lock:
            by_queue = [queue.jobs for queue in queues]
            if list(map(id, by_queue)) != list(map(id, self._jobs_by_queue)):
                self._jobs_by_queue, self._jobs = by_queue, tuple(chain.from_iterable(by_queue))
            return self._jobs
