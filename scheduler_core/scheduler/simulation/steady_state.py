"""The scheduler itself, run in memory on a copy of an embedded pool under another policy."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, timedelta, timezone, tzinfo

from scheduler_core.classad import ClassAd
from scheduler_core.files.platform import platform_attributes
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import Job, JobStatus, Slot, Snapshot, Vacate
from scheduler_core.policy.deferral import CRON_ATTRIBUTES
from scheduler_core.scheduler.events import ActOnJobs, Caller
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.simulation.simulator import Behaviour, Simulator
from scheduler_core.scheduler.state.saved_form import CLUSTER, JOB, MACHINE, POOL, encode
from scheduler_core.scheduler.step import Host, RecordKey

_ADMIN = Caller("admin", 0, is_admin=True)
_ENDLESS = Behaviour(seconds=math.inf)
_RUN_ATTRIBUTES = ("RunId", "DeferralTime", *CRON_ATTRIBUTES)
_MINUTES_PER_DAY, _MINUTES_PER_WEEK = 1440, 7 * 1440
#: Unix time began on a Thursday, and ClockDay counts from Sunday.
_EPOCH_MINUTE_OF_WEEK = 4 * _MINUTES_PER_DAY


class SteadyState:
    """Predicts shares under a new policy. `snapshot` was taken under the policy `running`."""

    def __init__(self, snapshot: Snapshot, running: PoolConfig) -> None:
        self._snapshot = snapshot
        self.host = _host_of(snapshot, running)

    def empty_slots(self, config: PoolConfig) -> tuple[Slot, ...]:
        return tuple(map(Slot.of, self._settled(config, ()).slots()))

    def cores_by_user(self, config: PoolConfig, kinds: Sequence[Sequence[Job]]) -> Counter[str]:
        """The cores that each user gets in the long run, if these kinds of job keep asking."""
        most = int(sum(slot.total("Cpus") for slot in self.empty_slots(config)))
        cores = Counter[str]()
        for slot in map(Slot.of, self._settled(config, [kind[:most] for kind in kinds]).slots()):
            if slot.is_claimed:
                cores[slot.ad.string("RemoteOwner").rpartition("@")[0]] += int(slot.total("Cpus"))
        return cores

    def _settled(self, config: PoolConfig, kinds: Sequence[Sequence[Job]]) -> Scheduler:
        config, slots = _always_open(config), self._snapshot.slots
        simulator = Simulator(config, self.host, self._snapshot.now, lambda _: _ENDLESS, seed=0)
        saved = self._records(kinds)
        simulator.scheduler = Scheduler(config, self.host, simulator.now, saved, seed=0)
        simulator.load = max((slot.ad.number("LoadAvg") or 0 for slot in slots), default=0)
        for probe in config.probes.values():
            simulator.probes[probe.name] = ClassAd({
                name: slot.ad[name]
                for slot in slots
                if not probe.machines or slot.machine in probe.machines
                for name in slot.ad.string("ProbeAttributes").split(",")
                if name in slot.ad
            })  # fmt: skip
        simulator.settle()
        # The first round can give a machine that all may use to one who has others. As jobs end,
        # each freed slot goes to whoever is furthest behind.
        for run in simulator.scheduler.runs():
            simulator.request(ActOnJobs(_ADMIN, Vacate(fast=True), [run.job]))
        return simulator.scheduler

    def _records(self, kinds: Sequence[Sequence[Job]]) -> Iterator[tuple[RecordKey, str]]:
        yield _record(POOL, "counters", token="simulated", next_cluster=len(kinds) + 1)
        for machine in self._snapshot.machines:
            if machine.is_draining:
                yield _record(MACHINE, machine.name, draining=True)
        for number, jobs in enumerate(kinds, 1):
            ad = jobs[0].ad if jobs else ClassAd()
            ad = ad.without(*_RUN_ATTRIBUTES).updated({"JobStatus": JobStatus.IDLE.value})
            yield _record(CLUSTER, str(number), uid=0, ad={n: expr.text for n, expr in ad.pairs()})
            yield from (_record(JOB, f"{number}.{proc}") for proc in range(len(jobs)))


def _record(kind: str, name: str, **values: object) -> tuple[RecordKey, str]:
    return RecordKey(kind, name), encode(values)


def _always_open(config: PoolConfig) -> PoolConfig:
    """Drop opening hours and system policy: at noon, a night pool would show no shares."""
    return replace(
        config,
        system_policy={},
        machines={name: replace(each, hours=None) for name, each in config.machines.items()},
        groups={name: replace(each, hours=None) for name, each in config.groups.items()},
        applications={n: replace(each, hours=None) for n, each in config.applications.items()},
    )


def _host_of(snapshot: Snapshot, running: PoolConfig) -> Host:
    """Rebuild the host. Its amounts are the sum over the machines that name none."""

    def amount(resource: str, field: str) -> int:
        named = {m.name for m in running.machines.values() if getattr(m, field) is not None}
        sharers = [machine for machine in snapshot.machines if machine.name not in named]
        return int(sum(machine.total(resource) for machine in sharers or snapshot.machines))

    ad = snapshot.slots[0].ad if snapshot.slots else ClassAd()
    return Host(
        name=ad.string("UidDomain", "localhost"),
        cpus=amount("Cpus", "cpus"),
        memory_mb=amount("Memory", "memory_mb"),
        disk_kb=amount("Disk", "disk_kb"),
        zone=_zone_of(ad),
        attributes=ClassAd({name: ad[name] for name in platform_attributes() if name in ad}),
    )


def _zone_of(slot: ClassAd) -> tzinfo:
    if "ClockMin" not in slot:
        return UTC
    local = slot.integer("ClockDay") * _MINUTES_PER_DAY + slot.integer("ClockMin")
    ahead = local - _EPOCH_MINUTE_OF_WEEK - slot.integer("MyCurrentTime") // 60
    half = _MINUTES_PER_WEEK // 2
    return timezone(timedelta(minutes=(ahead + half) % _MINUTES_PER_WEEK - half))
