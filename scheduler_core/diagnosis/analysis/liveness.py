"""Which machines have gone silent. LastJobLeaseRenewal is no sign of life; LastHeardFrom is."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from scheduler_core.classad.bulk_lookup import integers_across, texts_across
from scheduler_core.diagnosis.analysis.clock import written_at
from scheduler_core.model import Job, Slot, Snapshot
from scheduler_core.model.slot import startd_of
from scheduler_core.support.cancel import cancellable

_DEFAULT_UPDATE_INTERVAL = 300
_LONGEST_SHORT_INTERVAL = 60
_DEFAULT_LEASE = 2400
_MISSED_UPDATES = 3
_UPDATES_TO_LEARN_FROM = 6


class LeaseState(StrEnum):
    HEALTHY = "healthy"
    SILENT = "silent"
    EXPIRED = "expired"
    #: The run's machine is not among the slots that we can see.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Lease:
    job: Job
    slot: str
    state: LeaseState
    #: 0 for a remote run, which has no lease.
    duration: float
    #: By the pool's clock; None if unknown.
    last_heard: float | None
    expires: float | None

    def remaining(self, now: float) -> float | None:
        return None if self.expires is None else max(0, self.expires - now)


class Liveness:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @cached_property
    def update_interval(self) -> float:
        """How often a startd reports: from the configuration, or else from the ads' counters."""
        configured = self._snapshot.settings.get("UPDATE_INTERVAL", "")
        if configured.isdecimal():
            return max(1, int(configured))
        # Changes of state add updates, so the slowest slot is nearest the truth. A short
        # interval is believed only if it is far from the default.
        slowest = max(_paces(self._snapshot.slots), default=None)
        if slowest is None or slowest > _LONGEST_SHORT_INTERVAL:
            return max(_DEFAULT_UPDATE_INTERVAL, slowest or 0)
        return max(slowest, 10)

    @cached_property
    def _least_update_interval(self) -> float:
        """At most `update_interval`, and found without going through every slot of a usual pool."""
        is_configured = self._snapshot.settings.get("UPDATE_INTERVAL", "").isdecimal()
        if is_configured or all(
            pace <= _LONGEST_SHORT_INTERVAL for pace in _paces(self._snapshot.slots)
        ):
            return self.update_interval
        return _DEFAULT_UPDATE_INTERVAL

    @cached_property
    def _slots_read_at(self) -> float:
        """The pool's clock when the slots were read. A stale collector silences nobody."""
        feeds = [feed for feed in self._snapshot.feeds if feed.read_at is not None]
        if any(feed.schedd is None and feed.problem for feed in feeds):
            return max(self.last_heard.values(), default=0)
        newest = max((feed.read_at or 0 for feed in feeds), default=0)
        slots = min((feed.read_at or 0 for feed in feeds if feed.schedd is None), default=newest)
        return self._snapshot.now - (newest - slots)

    @cached_property
    def last_heard(self) -> dict[str, float]:
        """When the collector last heard from each startd."""
        heard: dict[str, float] = {}
        slots = self._snapshot.slots
        ads = [slot.ad for slot in slots]
        columns = integers_across(ads, "LastHeardFrom"), texts_across(ads, "offline")
        for slot, stamp, offline in cancellable(zip(slots, *columns, strict=True)):
            if stamp and not (offline and slot.ad.flag("Offline")):
                startd = slot.startd
                heard[startd] = max(stamp, heard.get(startd, 0))
        return heard

    @cached_property
    def silent(self) -> dict[str, float]:
        """The startds that have missed three updates, each with the seconds since its last."""
        return self.behind_by(_MISSED_UPDATES)

    def behind_by(self, updates: float) -> dict[str, float]:
        longest_silence = self._slots_read_at - min(self.last_heard.values(), default=math.inf)
        if longest_silence <= updates * self._least_update_interval:
            return {}
        latest = self._slots_read_at - updates * self.update_interval
        now = self._snapshot.now
        return {name: now - heard for name, heard in self.last_heard.items() if heard < latest}

    def lease(self, job: Job) -> Lease:
        slot = job.ad.string("RemoteHost")
        startd = startd_of(slot)
        duration = job.ad.number("JobLeaseDuration") or _DEFAULT_LEASE
        heard = self.last_heard.get(startd)
        if job.ad.string("LeaseState") in tuple(LeaseState):
            # The embedded scheduler keeps real leases, and says how they stand.
            state, expires = LeaseState(job.ad.string("LeaseState")), job.ad.number("LeaseExpires")
            if expires is None:
                return Lease(job, slot or job.ad.string("GridResource"), state, 0, None, None)
            return Lease(job, slot, state, duration, expires - duration, expires)
        if heard is None:
            return Lease(job, slot, LeaseState.UNKNOWN, duration, None, None)
        if startd not in self.silent:
            # A short lease may lapse between two updates with nothing amiss.
            grace = max(duration, _MISSED_UPDATES * self.update_interval)
            return Lease(job, slot, LeaseState.HEALTHY, duration, heard, heard + grace)
        state = LeaseState.EXPIRED if self.silent[startd] > duration else LeaseState.SILENT
        return Lease(job, slot, state, duration, heard, heard + duration)

    def leases(self) -> list[Lease]:
        """A lease for each run on a slot or under the embedded scheduler, the worst first."""
        leases = map(self.lease, filter(_has_a_run, self._snapshot.jobs))
        order = [LeaseState.EXPIRED, LeaseState.SILENT, LeaseState.UNKNOWN, LeaseState.HEALTHY]
        return sorted(leases, key=lambda each: (order.index(each.state), each.job.id))


def _has_a_run(job: Job) -> bool:
    state = job.ad.string("LeaseState")
    if job.status.is_on_a_slot:
        return job.needs_slot or bool(state)
    # A job has a run still if its kill is unconfirmed, or its schedd cannot be reached.
    return state in (LeaseState.SILENT, LeaseState.EXPIRED)


def _paces(slots: Iterable[Slot]) -> Iterator[float]:
    """Seconds per update over each slot's life, if it has lived long enough to tell."""
    for slot in cancellable(slots):
        if (updates := slot.ad.integer("UpdateSequenceNumber")) >= _UPDATES_TO_LEARN_FROM:
            born = slot.ad.number("EnteredCurrentState" if slot.is_dynamic else "DaemonStartTime")
            if born and (latest := written_at(slot.ad)):
                yield (latest - born) / (updates - 1)
