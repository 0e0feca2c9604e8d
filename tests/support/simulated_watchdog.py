"""A watchdog on a pool in memory, whose clock and nodes a test controls."""

from dataclasses import replace

from scheduler_core.model import Feed, Hold, KnobValue, Release, Slot, Vacate
from scheduler_core.watchdog.config import load_config
from scheduler_core.watchdog.state import StateFile
from scheduler_core.watchdog.watchdog import Watchdog
from tests.support import ads
from tests.support.ads import NOW
from tests.support.memory_pool import MemoryPool


def queued(cluster, extra=""):
    return ads.job(extra=f'GlobalJobId = "ap#{cluster}.0#1"; {extra}', cluster=cluster)


def running(cluster, node, extra=""):
    there = f'JobStatus = 2; RemoteHost = "slot1@{node}"; JobCurrentStartDate = {NOW - 600}'
    return queued(cluster, f"{there}; {extra}")


def held(cluster, code, subcode=0, extra=""):
    codes = f"HoldReasonCode = {code}; HoldReasonSubCode = {subcode}"
    return queued(cluster, f"JobStatus = 5; EnteredCurrentStatus = {NOW}; {codes}; {extra}")


class ClockedPool(MemoryPool):
    """As on a frozen node, a vacated job goes on showing as running."""

    def __init__(self, jobs, nodes):
        super().__init__(jobs, now=NOW)
        self.heard = {f"n{number}": NOW for number in range(nodes)}
        #: Nodes that send no updates; those in `answering` still answer a question.
        self.mute, self.answering = set(), set()
        #: Mute nodes whose ads the collector has dropped.
        self.expired = set()
        #: The names of the feeds that fail.
        self.down = set()

    def snapshot(self, *, wait=None):
        self.heard |= dict.fromkeys(self.heard.keys() - self.mute, self.now)
        slots = [ads.slot(node) for node in self.heard]
        stamped = tuple(
            Slot.of(slot.ad.updated(dict.fromkeys(("LastHeardFrom", "MyCurrentTime"), heard)))
            for slot, heard in zip(slots, self.heard.values(), strict=True)
        )
        feeds = (
            Feed(name=name, read_at=self.now, schedd=schedd, problem="down" * (name in self.down))
            for name, schedd in (("ap", ""), ("collector", None))
        )
        jobs = () if "ap" in self.down else tuple(self.whole.values())
        return replace(
            super().snapshot(),
            jobs=jobs,
            slots=tuple(slot for slot in stamped if slot.startd not in self.expired),
            absent_slots=tuple(slot for slot in stamped if slot.startd in self.expired),
            feeds=tuple(feeds),
        )

    def config(self, knob, *, startds=None):
        return [
            KnobValue(daemon="startd", name=name, problem="" if name in self.answering else "hung")
            for name in startds
        ]

    def act(self, action, ids):
        before = dict(self.whole)
        results = super().act(action, ids)
        if isinstance(action, Vacate):
            self.set_jobs(before.values())
        for each in ids if isinstance(action, Hold | Release) else ():
            subcode = getattr(action, "subcode", 0)
            self.change(each.cluster, EnteredCurrentStatus=self.now, HoldReasonSubCode=subcode)
        return results

    def change(self, cluster, **attributes):
        self.set_jobs(
            replace(job, ad=job.ad.updated(attributes)) if job.id.cluster == cluster else job
            for job in self.whole.values()
        )


class SimulatedWatchdog:
    def __init__(self, folder, config, jobs, nodes=8, wrap=lambda pool: pool):
        self.pool, self.events, self.folder = ClockedPool(jobs, nodes), [], folder
        (folder / "watchdog.toml").write_text(config)
        self._config, self._wrap = load_config(folder / "watchdog.toml"), wrap
        self._state = None
        self.restart()

    def restart(self):
        if self._state:
            self._state.close()
        self._state = StateFile(self.folder / "state.json")
        self.dog = Watchdog(self._wrap(self.pool), self._config, self._state, self.events.append)

    def run(self, minutes=1):
        """A round each minute."""
        for _ in range(minutes):
            self.pool.now += 60
            self.dog.round()

    def told(self, event, *keys):
        found = [each for each in self.events if each["event"] == event]
        return [tuple(each[key] for key in keys) if keys[1:] else each[keys[0]] for each in found]

    @property
    def deeds(self):
        return self.told("action", "action", "job")

    def requirements(self, cluster):
        return next(
            j.ad["Requirements"].text for j in self.pool.whole.values() if j.id[0] == cluster
        )
