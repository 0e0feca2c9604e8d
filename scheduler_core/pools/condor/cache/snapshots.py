"""Putting snapshots together from sources that are each read at their own pace."""

import threading
import time
from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli.schedd import Key, Schedd
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.model import Job, JobId, Snapshot
from scheduler_core.pools.condor.cache.job_queue import QueueCache
from scheduler_core.pools.condor.cache.negotiators_and_absent import NegotiatorAndAbsentAds
from scheduler_core.pools.condor.cache.poller import Deadline
from scheduler_core.pools.condor.cache.schedds import ScheddList
from scheduler_core.pools.condor.cache.slots import SlotCache
from scheduler_core.pools.condor.cache.users_and_config import UsersAndConfig


class PoolCache:
    def __init__(self, tools: Tools, schedd_list: ScheddList) -> None:
        self._schedd_list = schedd_list
        self._machines = SlotCache(tools)
        self._details = UsersAndConfig(tools, self._answering_schedds, lambda: self._machines.slots)
        self.vitals = NegotiatorAndAbsentAds(tools, self._now)
        self._lock = threading.Lock()
        self._mirrors: dict[str, QueueCache] = {}
        self._parts: list[tuple[Job, ...]] = []
        self._jobs: tuple[Job, ...] = ()

    def snapshot(self, wait: float | None) -> Snapshot:
        fresh, deadline = wait is None, Deadline(wait)
        readings = self._machines.poller.poll(fresh=fresh)
        # Schedds that are known already need not wait for the collector.
        known = self._current_mirrors()
        readings += [each for mirror in known for each in mirror.poller.poll(fresh=fresh)]
        self._schedd_list.settle(deadline, fresh=fresh)
        mirrors = self._current_mirrors()
        new = [mirror for mirror in mirrors if mirror not in known]
        readings += [each for mirror in new for each in mirror.poller.poll(fresh=fresh)]
        deadline.wait_for(readings)

        feeds = [mirror.feed for mirror in mirrors] or self._schedd_list.gaps
        feeds.append(self._machines.feed)
        if fresh:
            # Each was read for this call. One slow source must not make the others count as failed.
            feeds = [
                replace(feed, problem="", is_only_old=False) if feed.is_only_old else feed
                for feed in feeds
            ]
        # Taken here, or the wait for a hung daemon's details would make every slot look stale.
        now = self._now()
        if all(feed.read_at or feed.problem for feed in feeds):
            readings = self._details.poll(fresh=fresh)
            if not self._machines.poller.problem:
                readings += self.vitals.poller.poll(fresh=fresh)
            deadline.wait_for(readings if fresh else [])
        snapshot = Snapshot(
            now=now,
            jobs=self._all_jobs(mirrors),
            factories=tuple(chain.from_iterable(mirror.factories for mirror in mirrors)),
            slots=self._machines.slots,
            stopped_machines=self._machines.stopped,
            users=self._details.users,
            schedds=self._schedd_list.ads,
            negotiators=self.vitals.negotiators,
            settings=self._details.settings,
            feeds=tuple(feeds),
            warnings=tuple(chain(*(each.warnings for each in mirrors), self._details.warnings)),
        )
        return replace(snapshot, absent_slots=self.vitals.absent_slots(snapshot))

    def slots(self) -> Snapshot:
        machines = self._machines
        Deadline(None).wait_for(machines.poller.poll(fresh=True))
        return Snapshot(
            now=self._now(),
            slots=machines.slots,
            stopped_machines=machines.stopped,
            feeds=(machines.feed,),
        )

    def users(self) -> tuple[ClassAd, ...]:
        return self._details.read_users()

    def reread_jobs(self, schedd: Schedd, keys: Collection[Key]) -> None:
        for label, mirror in self._mirrors.items():
            if mirror.schedd is schedd:
                mirror.reread([JobId(*key, label) for key in keys])

    def reread_slots(self) -> None:
        if self._machines.poller.read_at is not None:
            self.slots()

    def _current_mirrors(self) -> list[QueueCache]:
        with self._lock:
            self._mirrors = {
                label: self._mirrors.get(label) or QueueCache(schedd, label)
                for label, schedd in self._schedd_list.schedds.items()
            }
            return list(self._mirrors.values())

    def _answering_schedds(self) -> list[Schedd]:
        return [mirror.schedd for mirror in self._mirrors.values() if not mirror.poller.problem]

    def _now(self) -> float:
        skews = (each.skew for each in self._mirrors.values() if each.poller.read_at)
        return time.time() + next(skews, 0)

    def _all_jobs(self, mirrors: list[QueueCache]) -> tuple[Job, ...]:
        with self._lock:
            parts = [mirror.jobs for mirror in mirrors]
            if list(map(id, parts)) != list(map(id, self._parts)):
                self._parts, self._jobs = parts, tuple(chain.from_iterable(parts))
            return self._jobs
