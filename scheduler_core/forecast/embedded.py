"""An embedded pool from one moment on, simulated by its own scheduler."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import inf
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import (
    ANYTHING,
    CLOCK_ATTRIBUTES,
    UNSTEADY,
    names_in,
    reachable,
)
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.forecast.run_times import age_of
from scheduler_core.forecast.simulation import (
    Arrival,
    Progress,
    Starts,
    guessed_seconds,
    no_progress,
)
from scheduler_core.model import Job, JobId, JobStatus, Slot, Snapshot
from scheduler_core.policy.deferral import CRON_ATTRIBUTES, deferred_start_of
from scheduler_core.policy.job_policy import PERIODIC_KEYS
from scheduler_core.pools import BadRequest, Pool, Refused
from scheduler_core.scheduler.events import Caller, NewCluster, Submit
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.simulation import from_snapshot
from scheduler_core.scheduler.simulation.fast_forward import FastForward
from scheduler_core.scheduler.simulation.from_snapshot import Record, cluster_record, record
from scheduler_core.scheduler.state.saved_form import JOB
from scheduler_core.scheduler.step import Host, Instant, Submitted

#: What tells kinds of job apart on an embedded pool, besides what does on any.
KIND_ATTRIBUTES_HERE = (
    "AcctGroup", "AcctApplication", "NiceUser", "OnExitRemove", "AllowedJobDuration",
    "AllowedExecuteDuration", *CRON_ATTRIBUTES,
)  # fmt: skip
_UNFORESEEABLE = UNSTEADY - CLOCK_ATTRIBUTES - {ANYTHING, "lastheardfrom"}
_MACHINE_POLICY = ("start", "suspend", "preempt")
_CPU_TIME = frozenset({"remoteusercpu", "remotesyscpu"})
#: What pool.toml puts in the ads of slots and of users.
_OF_SLOTS = (
    "machine", "totalcpus", "totalmemory", "totalgpus", "openinghours", "rank", *_MACHINE_POLICY,
)  # fmt: skip
_OF_USERS = ("name", "priorityfactor", "configquota", "surpluspolicy")
#: Deferred jobs that agree on these can stand in for each other on a slot.
_DEFERRED_ALIKE = ("owner", "deferraltime", "requestcpus", "requestmemory", "requirements")


class NoSimulation(NamedTuple):
    """Stands in for a pool that cannot be simulated. No job starts."""

    objection: str

    def run(
        self,
        remaining: Sequence[float],
        arrivals: Sequence[Arrival],
        *,
        wanted: int,
        until: float,
        most_work: float,
        seed: int,
        progress: Progress = no_progress,
    ) -> Starts:
        return Starts([inf] * wanted, until, len(remaining) + len(arrivals))


class _SavedRun(NamedTuple):
    """A job with a run. It is a cluster of its own in the simulation."""

    id: JobId
    records: list[Record]
    age: float


@dataclass(frozen=True, kw_only=True)
class EmbeddedSimulation:
    now: float
    config: PoolConfig
    host: Host
    load: float
    probes: Mapping[str, ClassAd]
    #: Of drains and past usage.
    records: Sequence[Record]
    running: Sequence[_SavedRun]
    #: Runs whose length is not given, such as remote ones, which hold quotas and limits.
    others: Sequence[_SavedRun]
    #: The slots that idle jobs hold until their deferral time, by `_DEFERRED_ALIKE`.
    prepared: Mapping[Hashable, Sequence[_SavedRun]]
    kinds: Sequence[ClassAd]

    def run(
        self,
        remaining: Sequence[float],
        arrivals: Sequence[Arrival],
        *,
        wanted: int,
        until: float,
        most_work: float,
        seed: int,
        progress: Progress = no_progress,
    ) -> Starts:
        """As `Simulation.run`. A job that is evicted keeps its first start, and runs anew."""
        pool, ids = self._resumed(remaining, arrivals, seed)
        coming = [at for at, each in enumerate(arrivals) if each.time > self.now]
        coming.sort(key=lambda at: (arrivals[at].time, at), reverse=True)
        started = 0
        while True:
            while started < wanted and ids.get(started) in pool.starts:
                started += 1
            progress(started, wanted)
            now, change = pool.now.wall, pool.next_change()
            if started == wanted or now >= until or pool.scheduler.work >= most_work:
                break
            next_submit = arrivals[coming[-1]].time - now if coming else inf
            if change == next_submit == inf:
                now = inf
                break
            pool.jump(max(0, min(change, next_submit, until - now)))
            if next_submit <= min(change, until - now):
                arrival = arrivals[at := coming.pop()]
                if isinstance(reply := pool.feed(self._submit(arrival)), Submitted):
                    ids[at] = reply.ids[0]
                    pool.seconds[ids[at]] = arrival.seconds
                pool.settle()
        times = [pool.starts.get(ids[at], inf) if at in ids else inf for at in range(wanted)]
        return Starts(times, now, pool.scheduler.work)

    def _resumed(
        self, remaining: Sequence[float], arrivals: Sequence[Arrival], seed: int
    ) -> tuple[FastForward, dict[int, JobId]]:
        """The pool as it is now, and the id there of each arrival that is in its queue."""
        runs = list(zip(self.running, remaining, strict=True))
        runs += [(each, guessed_seconds(seed)) for each in self.others]
        ids, due, idle = dict[int, JobId](), dict[JobId, float](), list[int]()
        prepared = {key: list(held) for key, held in self.prepared.items()}
        for at, arrival in enumerate(arrivals):
            if arrival.time > self.now:
                continue
            if prepared and (held := prepared.get(self.kinds[arrival.kind].texts(_DEFERRED_ALIKE))):
                run = held.pop(0)
                ids[at], due[run.id] = run.id, self.now - run.age
                runs.append((run, arrival.seconds - run.age))
            else:
                idle.append(at)
        saved = [*self.records, *(each for run, _ in runs for each in run.records)]
        number = max((run.id.cluster for run, _ in runs), default=0)
        overtaken = []
        for kind, alike in groupby(idle, lambda at: arrivals[at].kind):
            ad, number = self.kinds[kind], number + 1
            own = {at: JobId(number, proc) for proc, at in enumerate(alike)}
            saved += _job_records(ad, list(own.values()), self.now)
            overtaken += [JobId(number, 0)] * (ad.string("WaitCode") != "reserved")
            ids |= own
        pool = FastForward(
            self.config,
            self.host,
            self.now,
            [from_snapshot.counters_record(number + 1), *saved],
            seed=seed,
            seconds={run.id: run.age + left for run, left in runs}
            | {ids[at]: arrivals[at].seconds for at in idle},
            remaining={run.id: left for run, left in runs},
            probes=self.probes,
        )
        pool.load, pool.starts = self.load, due
        # Room that is being kept is not saved, and the jobs that give way would take it at once.
        if any(ad.string("WaitCode") == "reserved" for ad in self.kinds):
            for job in overtaken:
                pool.scheduler.note_overtaken(job)
        pool.settle()
        return pool, ids

    def _submit(self, arrival: Arrival) -> Submit:
        """A submit that is charged to the same account as the example was."""
        ad = self.kinds[arrival.kind]
        user, group_name, application_name = from_snapshot.account_of(ad)
        group = self.config.groups.get(group_name)
        application = self.config.applications.get(application_name)
        return Submit(
            Caller(user, 1, group.unix_groups if group else ()),
            [NewCluster(ad, [ClassAd()])],
            {ad.string("Cmd"): application.paths[0]} if application else {},
        )


def embedded_simulation(
    pool: Pool, analysis: PoolAnalysis, running: Sequence[Job], kinds: Sequence[Job]
) -> EmbeddedSimulation | NoSimulation:
    """`running` are the jobs whose remaining seconds a run is given. Raises Unreachable."""
    snapshot = analysis.snapshot
    try:
        policy = pool.read_policy()
        config = parse_pool_config(policy.text, str(policy.path), policy.path.parent)
    except Refused:
        return NoSimulation(
            "a forecast needs the pool's pool.toml, which only a live pool's admin can read"
        )
    except (BadRequest, TomlFileError) as error:
        return NoSimulation(f"a forecast needs the pool's pool.toml: {error}")
    host = from_snapshot.host_of(snapshot, config)
    records = [
        *from_snapshot.drain_records(snapshot),
        *from_snapshot.usage_records(snapshot, config),
    ]
    if not _is_in_force(Scheduler(config, host, Instant(snapshot.now, 0), records), snapshot):
        return NoSimulation("pool.toml has changed since the daemon read it")
    for slot in snapshot.slots:
        if _UNFORESEEABLE & reachable(slot.ad, _MACHINE_POLICY):
            return NoSimulation(
                f"the policy of {slot.machine} turns on its load or its keyboard, "
                "which cannot be foreseen"
            )
    runs, prepared = dict[JobId, _SavedRun](), defaultdict[Hashable, list[_SavedRun]](list)
    for number, (job, held) in enumerate(from_snapshot.jobs_with_runs(snapshot), 1):
        run = _saved_run(JobId(number, 0), job, held, snapshot)
        if held and held.activity == "Idle" and job.needs_slot:
            prepared[job.ad.texts(_DEFERRED_ALIKE)].append(run)
        else:
            runs[job.id] = run
    system_policy = {
        knob: expr for knob, expr in config.system_policy.items() if not _CPU_TIME & names_in(expr)
    }
    return EmbeddedSimulation(
        now=snapshot.now,
        config=replace(config, system_policy=system_policy),
        host=host,
        load=from_snapshot.load_of(snapshot),
        probes=from_snapshot.probe_outputs(snapshot, config),
        records=records,
        running=[runs.pop(job.id) for job in running],
        others=list(runs.values()),
        prepared=prepared,
        kinds=[_simulated(job.ad) for job in kinds],
    )


def _is_in_force(copy: Scheduler, snapshot: Snapshot) -> bool:
    """Whether the copy's policy shows as the pool's does. The file may have been edited since."""

    def policy_in(slots: Iterable[ClassAd], users: Iterable[ClassAd]) -> set[Hashable]:
        # A machine that was taken out of the file shows as draining.
        serving = (ad for ad in slots if "SlotID" in ad and not ad.flag("Draining"))
        return {ad.texts(_OF_SLOTS) for ad in serving} | {ad.texts(_OF_USERS) for ad in users}

    shown = policy_in((slot.ad for slot in snapshot.slots), snapshot.users)
    return shown == policy_in(copy.slots(), copy.users()) and copy.settings() == snapshot.settings


def _simulated(ad: ClassAd) -> ClassAd:
    """No CPU time is simulated, so a policy that reads it would take every job for a stuck one."""
    blind = [name for name in PERIODIC_KEYS if _CPU_TIME & reachable(ad, [name])]
    return ClassAd(dict(ad.without("JobLeaseDuration", "UserLog", *blind).pairs()))


def _job_records(ad: ClassAd, ids: Sequence[JobId], now: float) -> Iterator[Record]:
    # A job that still waits after its window has met its time before, and was evicted.
    deferred = deferred_start_of(ad)
    was_on_time = "RunId" in ad or bool(deferred and deferred.missed <= now)
    yield cluster_record(ids[0].cluster, ad)
    yield from (record(JOB, each, on_time=was_on_time) for each in ids)


def _saved_run(number: JobId, job: Job, slot: Slot | None, snapshot: Snapshot) -> _SavedRun:
    ad = _simulated(job.ad)
    if slot and slot.activity == "Idle":
        ad = ad.updated({"JobStatus": JobStatus.RUNNING.value, "RunId": str(number)})
    records = [*_job_records(ad, [number], snapshot.now)]
    records.append(from_snapshot.run_record(number, job, snapshot, slot))
    return _SavedRun(number, records, age_of(job, snapshot.now))
