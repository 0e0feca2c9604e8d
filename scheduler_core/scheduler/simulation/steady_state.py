"""The scheduler itself, run in memory on a copy of an embedded pool under another policy."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import Job, JobStatus, Slot, Snapshot, Vacate
from scheduler_core.policy.deferral import CRON_ATTRIBUTES
from scheduler_core.scheduler.events import ActOnJobs, Caller
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.simulation.from_snapshot import (
    Record,
    cluster_record,
    counters_record,
    drain_records,
    host_of,
    load_of,
    probe_outputs,
    record,
)
from scheduler_core.scheduler.simulation.simulator import Behaviour, Simulator
from scheduler_core.scheduler.state.saved_form import JOB

_ADMIN = Caller("admin", 0, is_admin=True)
_ENDLESS = Behaviour(seconds=math.inf)
_RUN_ATTRIBUTES = ("RunId", "DeferralTime", *CRON_ATTRIBUTES)


class SteadyState:
    """Predicts shares under a new policy. `snapshot` was taken under the policy `running`."""

    def __init__(self, snapshot: Snapshot, running: PoolConfig) -> None:
        self._snapshot = snapshot
        self.host = host_of(snapshot, running)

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
        snapshot, saved = self._snapshot, self._records(kinds)
        simulator = Simulator(
            _always_open(config), self.host, snapshot.now, lambda _: _ENDLESS, 0, saved
        )
        simulator.load, simulator.probes = load_of(snapshot), probe_outputs(snapshot, config)
        simulator.settle()
        # The first round can give a machine that all may use to one who has others. As jobs end,
        # each freed slot goes to whoever is furthest behind.
        for run in simulator.scheduler.runs():
            simulator.request(ActOnJobs(_ADMIN, Vacate(fast=True), [run.job]))
        return simulator.scheduler

    def _records(self, kinds: Sequence[Sequence[Job]]) -> Iterator[Record]:
        yield counters_record(len(kinds) + 1)
        yield from drain_records(self._snapshot)
        for number, jobs in enumerate(kinds, 1):
            ad = jobs[0].ad if jobs else ClassAd()
            ad = ad.without(*_RUN_ATTRIBUTES).updated({"JobStatus": JobStatus.IDLE.value})
            yield cluster_record(number, ad)
            yield from (record(JOB, f"{number}.{proc}") for proc in range(len(jobs)))


def _always_open(config: PoolConfig) -> PoolConfig:
    """Drop opening hours and system policy: at noon, a night pool would show no shares."""
    return replace(
        config,
        system_policy={},
        machines={name: replace(each, hours=None) for name, each in config.machines.items()},
        groups={name: replace(each, hours=None) for name, each in config.groups.items()},
        applications={n: replace(each, hours=None) for n, each in config.applications.items()},
    )
