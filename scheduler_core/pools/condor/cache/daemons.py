"""Reading `Snapshot.daemons`: the collector's ads, and what a few of the daemons say themselves."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from heapq import nlargest
from operator import itemgetter
from typing import Any

from scheduler_core.classad import ClassAd
from scheduler_core.condor_cli import central_manager
from scheduler_core.condor_cli.master import ChildDaemon, Master
from scheduler_core.condor_cli.tools import Denied, Tools
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_ads import ChildState, blank_ad, child_starts, start_of
from scheduler_core.pools.condor.cache.feed_reader import FeedReader, Parts
from scheduler_core.pools.condor.cache.schedd_load import ScheddLoad
from scheduler_core.pools.condor.master_log import MasterLog, read_master_log
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import ToolError

#: Attributes to add to daemons' ads.
Facts = dict[DaemonId, dict[str, Any]]

_LISTED = (DaemonKind.MASTER, DaemonKind.COLLECTOR, DaemonKind.STARTD)
# Waiting for a hung daemon is no load on the pool, so it earns no long rest.
_SHORTEST_REST, _LONGEST_REST = 10, 30
_PATIENCE_SECONDS, _SECONDS_KEPT_UNWANTED = 60, 120
_MOST_SUSPECTS_ASKED = 16
_RESTARTS_COUNT_FOR = 3600
# A master starts its daemons one after another.
_SECONDS_TO_START = 3


class DaemonCache:
    def __init__(self, tools: Tools, schedds: Callable[[], Sequence[ClassAd]]) -> None:
        self.reader = FeedReader(self._read, _SHORTEST_REST, longest_rest=_LONGEST_REST)
        self._tools, self._schedds = tools, schedds
        self._load = ScheddLoad(tools)
        self._wanted_at = 0.0
        #: By master, its children when its knobs and its log were read, and what those gave.
        self._read_of: dict[str, tuple[object, dict[str, DaemonId], MasterLog]] = {}
        #: The starts that we have seen, which stand in for a log that we may not read.
        self._starts: dict[DaemonId, list[int]] = {}

    def known(self, *, is_wanted: bool) -> tuple[tuple[ClassAd, ...] | None, list[str]]:
        """The ads, unless they may be out of date, and a warning if they cannot be read."""
        if time.monotonic() - self._wanted_at > _SECONDS_KEPT_UNWANTED and not is_wanted:
            self.reader.parts = {}
        if is_wanted:
            self._wanted_at = time.monotonic()
        if problem := self.reader.problem:
            return None, [f"the daemons' ads were not read: collector: {problem}"] * is_wanted
        return self.reader.parts.get("daemons"), []

    def _read(self, _fresh: bool) -> Parts:
        self.reader.expect_delay(_PATIENCE_SECONDS)
        # One after another, since a collector drops the queries for which it has no worker.
        listed = [central_manager.daemon_ads(self._tools, kind) for kind in _LISTED]
        ads = {daemon: ad for some in listed for daemon, ad in some.items()}
        schedds = self._schedds()
        central, asked = _masters_to_ask(listed[0].values(), schedds, listed[2].values())
        questions = [
            *(partial(self._ask_schedd, ad) for ad in schedds),
            *(partial(self._ask_master, ad, must_answer=True) for ad in central),
            *(partial(self._ask_master, ad, must_answer=False) for ad in asked),
        ]
        for facts in at_once(lambda ask: ask(), questions):
            for daemon, more in facts.items():
                ad = ads.get(daemon) or blank_ad(daemon)
                # With high availability several masters have the daemon, and one of them runs it.
                if ad.string("ChildState") != ChildState.ALIVE:
                    ads[daemon] = ad.updated(more)
        masters_began = {ad.string("Machine"): start_of(ad) for ad in listed[0].values()}
        self._starts = {
            daemon: self._starts_with(daemon, ad, masters_began.get(ad.string("Machine"), 0))
            for daemon, ad in ads.items()
        }
        return {"daemons": tuple(_with_restarts(ads[each], self._starts[each]) for each in ads)}

    def _starts_with(self, daemon: DaemonId, ad: ClassAd, master_began: int) -> list[int]:
        seen, start = self._starts.get(daemon, []), start_of(ad)
        if daemon.kind is not DaemonKind.MASTER:
            # A daemon is not to blame for its master's restart.
            seen = [each for each in seen if each >= master_began - 1]
        # A daemon and its master may differ by a second on when it started.
        if start <= (seen[-1] + 1 if seen else 0):
            return seen
        return [
            *seen[:1],
            *(each for each in seen[1:] if start - each < _RESTARTS_COUNT_FOR),
            start,
        ]

    def _ask_schedd(self, listed: ClassAd) -> Facts:
        ad = self._load.ask(listed)
        return {DaemonId(DaemonKind.SCHEDD, ad.string("Name")): dict(ad.pairs())}

    def _ask_master(self, ad: ClassAd, *, must_answer: bool) -> Facts:
        """Execute machines are often behind a firewall, so their silence is no fault."""
        master, own = Master(self._tools, ad), DaemonId(DaemonKind.MASTER, ad.string("Name"))
        try:
            children = master.children()
            state = children, ad.get("DaemonLastReconfigTime")
            if self._read_of.get(own.name, [None])[0] != state:
                has_dead = any(child.state is ChildState.DEAD for child in children.values())
                log = (
                    read_master_log(master) if has_dead or _last_restart(ad) else MasterLog({}, {})
                )
                self._read_of[own.name] = state, master.daemons(children), log
        except ToolError as error:
            return {own: {"QueryFailed": must_answer and not isinstance(error, Denied)}}
        _, daemons, log = self._read_of[own.name]
        facts: Facts = defaultdict(dict)
        for entry, child in children.items():
            if entry in daemons:
                facts[daemons[entry]] = _of_child(ad, entry, child, log)
        others = [entry for entry in children if entry not in daemons]
        if dead := [entry for entry in others if children[entry].state is ChildState.DEAD]:
            facts[own]["DeadChildren"] = " and ".join(dead)
        return facts


def _masters_to_ask(
    masters: Iterable[ClassAd], schedds: Iterable[ClassAd], startds: Iterable[ClassAd]
) -> tuple[list[ClassAd], list[ClassAd]]:
    """Those of the central managers and the schedds, and a few others where something is amiss."""
    schedd_hosts, startd_hosts = (
        {ad.string("Machine") for ad in ads} for ads in (schedds, startds)
    )
    central, suspects = [], []
    for ad in masters:
        runs_manager = "COLLECTOR_StartTime" in ad or "NEGOTIATOR_StartTime" in ad
        if runs_manager or ad.string("Machine") in schedd_hosts:
            central.append(ad)
        elif suspicion := _suspicion(ad, startd_hosts):
            suspects.append((suspicion, ad))
    return central, [ad for _, ad in nlargest(_MOST_SUSPECTS_ASKED, suspects, itemgetter(0))]


def _last_restart(master: ClassAd) -> int:
    """When it last started a daemon again; 0 if it has not done so lately."""
    latest = max(child_starts(master).values(), default=0)
    is_recent = master.integer("MyCurrentTime") - latest < _RESTARTS_COUNT_FOR
    return latest if is_recent and latest > start_of(master) + _SECONDS_TO_START else 0


def _suspicion(master: ClassAd, startd_hosts: set[str]) -> int:
    """The higher, the more this master is worth asking; 0 if nothing seems amiss."""
    starts = child_starts(master)
    is_unlisted = "STARTD" in starts and master.string("Machine") not in startd_hosts
    return _last_restart(master) or 2 * (0 in starts.values()) or int(is_unlisted)


def _of_child(master: ClassAd, entry: str, child: ChildDaemon, log: MasterLog) -> dict[str, Any]:
    facts: dict[str, Any] = {"Machine": master.string("Machine"), "ChildState": child.state.value}
    # A master reports to the collector whenever it finds a daemon dead.
    reported, start = master.integer("MyCurrentTime"), master.integer(f"{entry}_StartTime")
    if child.pid and start:
        facts["DaemonStartTime"] = start
    if child.state is ChildState.DEAD:
        facts["DeadSince"] = reported
    if entry in log.exits:
        exits = log.exits[entry]
        # A moment that both the log and the ad show puts the log's times on the pool's clock.
        logged = log.starts.get(child.pid) or max((each.time for each in exits), default=0)
        shift = (start if child.pid and start else reported) - logged
        recent = [each for each in exits if logged - each.time < _RESTARTS_COUNT_FOR]
        failures = [each for each in recent if each.is_failure]
        facts |= {"RecentRestarts": len(recent), "RecentFailures": len(failures)}
        if recent:
            facts |= {"FirstRestartTime": recent[0].time + shift, "LastExit": recent[-1].how}
    return facts


def _with_restarts(ad: ClassAd, starts: list[int]) -> ClassAd:
    if len(starts) < 2 or "RecentRestarts" in ad:
        return ad
    return ad.updated({"RecentRestarts": len(starts) - 1, "FirstRestartTime": starts[1]})
