"""What the diagnoses of the pool's own health read: its negotiators, and machines that are gone."""

import threading
from collections.abc import Callable

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.tools import Denied, Tools
from scheduler_core.diagnosis.analysis.liveness import Liveness
from scheduler_core.diagnosis.health.absent_machines import RECENT_SECONDS
from scheduler_core.model import Slot, Snapshot
from scheduler_core.pools.condor.cache.feed_reader import FeedReader, Parts
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError

# Waiting for a negotiator that is in a cycle is no load on it, so that earns no long rest.
_SHORTEST_REST, _LONGEST_REST = 15, 60
# With stock timers an ad may expire as its third update is missed, so we may never see that.
_MISSED_UPDATES = 2


class NegotiatorAndAbsentAds:
    def __init__(self, tools: Tools, pool_clock: Callable[[], float]) -> None:
        self.reader = FeedReader(self._read, _SHORTEST_REST, longest_rest=_LONGEST_REST)
        self._tools, self._pool_clock = tools, pool_clock
        self._expired: tuple[Slot, ...] = ()
        self._lock = threading.Lock()
        self._last = Snapshot(now=0)

    def absent_slots(self, current: Snapshot) -> tuple[Slot, ...]:
        """Few collectors keep absent ads, so we also remember the silent ones that they drop."""
        with self._lock:
            last, self._last = self._last, current
            if current.slots is not last.slots:
                present = {slot.startd for slot in current.slots}
                # Nothing more can be fetched of an ad that has expired.
                gone = [
                    Slot(slot.name, slot.ad.projected(None))
                    for slot in last.slots
                    if slot.startd not in present
                ]
                silent = Liveness(last).behind_by(_MISSED_UPDATES) if gone else {}
                self._expired = tuple(
                    slot
                    for slot in (*self._expired, *(each for each in gone if each.startd in silent))
                    if slot.startd not in present
                    and current.now - slot.ad.integer("LastHeardFrom") < RECENT_SECONDS
                )
            return tuple(
                {slot.name: slot for slot in (*current.absent_slots, *self._expired)}.values()
            )

    @property
    def absent_addresses(self) -> dict[str, str]:
        absent = self._last.absent_slots + self._expired
        return {slot.startd: slot.ad.string("MyAddress") for slot in absent}

    def _read(self, _fresh: bool) -> Parts:
        listed = central_manager.negotiator_ads(self._tools)
        # A collector that has restarted lists none for a while, though the last one known may work.
        known = self.reader.parts.get("negotiators", ())
        asked = at_once(lambda ad: self._ask(ad, known), listed or known)
        return {"negotiators": tuple(ad for ad in asked if listed or ad.flag("QueryAnswered"))}

    def _ask(self, listed: ClassAd, known: tuple[ClassAd, ...]) -> ClassAd:
        """The collector's copy is up to five minutes old, so the negotiator itself is asked."""
        asked = {"QueryTime": int(self._pool_clock())}
        try:
            own = central_manager.negotiator_ads(self._tools, listed.string("MyAddress"))
        except ToolError as error:
            # What the negotiator told us before may be newer than what it told the collector.
            earlier = [ad for ad in known if ad.get("Name") == listed.get("Name")]
            newest = max([listed, *earlier], key=lambda ad: ad.integer("LastNegotiationCycleEnd0"))
            failed = {"QueryAnswered": False, "QueryFailed": not isinstance(error, Denied)}
            return newest.updated({**asked, **failed})
        return (own or [listed])[0].updated(asked | {"QueryAnswered": bool(own)})
