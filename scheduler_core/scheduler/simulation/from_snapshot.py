"""What a scheduler would have saved, and the host that it runs on, rebuilt from a snapshot."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, timedelta, timezone, tzinfo

from scheduler_core.classad import ClassAd
from scheduler_core.files.platform import (
    CONTAINER_FEATURES,
    platform_attributes,
    release_attributes,
)
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.matching.partitionable import resources_of
from scheduler_core.model import Job, JobId, Slot, Snapshot
from scheduler_core.policy.fair_share import UsageAccount, charge_for, weight_of
from scheduler_core.scheduler.matchmaking.feasibility import limits_wanted
from scheduler_core.scheduler.schedd.client_ads import USUAL_FACTOR
from scheduler_core.scheduler.startd.gpus import gpus_in
from scheduler_core.scheduler.state import saved_form
from scheduler_core.scheduler.state.jobs import Activity, Grant, Phase
from scheduler_core.scheduler.step import Host, RecordKey

Record = tuple[RecordKey, str]

_MINUTES_PER_DAY, _MINUTES_PER_WEEK = 1440, 7 * 1440
#: Unix time began on a Thursday, and ClockDay counts from Sunday.
_EPOCH_MINUTE_OF_WEEK = 4 * _MINUTES_PER_DAY


def record(kind: str, name: object, **values: object) -> Record:
    return RecordKey(kind, str(name)), saved_form.encode(values)


def counters_record(next_cluster: int) -> Record:
    return record(saved_form.POOL, "counters", token="simulated", next_cluster=next_cluster)


def cluster_record(number: int, ad: ClassAd) -> Record:
    return record(saved_form.CLUSTER, number, uid=0, ad={n: expr.text for n, expr in ad.pairs()})


def drain_records(snapshot: Snapshot) -> Iterator[Record]:
    for machine in snapshot.machines:
        if machine.is_draining:
            yield record(saved_form.MACHINE, machine.name, draining=True)


def run_record(number: JobId, job: Job, snapshot: Snapshot, slot: Slot | None) -> Record:
    """The run of `job`, which has this number in the copy. A remote run has no slot."""
    ad = slot.ad if slot else ClassAd()
    activity = Activity(ad.string("Activity", Activity.BUSY))
    return record(
        saved_form.RUN,
        number,
        job=str(number),
        grant=_grant(job, slot)._asdict(),
        phase=Phase.EXECUTING,
        activity=Activity.BUSY if activity is Activity.IDLE else activity,
        entered_state=ad.integer("EnteredCurrentState", int(snapshot.now)),
        entered_activity=ad.integer("EnteredCurrentActivity", int(snapshot.now)),
        stop_reason="",
        expired=False,
    )


def jobs_with_runs(snapshot: Snapshot) -> list[tuple[Job, Slot | None]]:
    """Each job that is charged for, whatever its status, with its slot if that is on a machine."""
    slots = {each.ad.string("JobId"): each for each in snapshot.slots if "SlotID" in each.ad}
    pairs = ((job, slots.get(f"{job.id.cluster}.{job.id.proc}")) for job in snapshot.jobs)
    return [(job, slot) for job, slot in pairs if slot or "RunId" in job.ad]


def _grant(job: Job, slot: Slot | None) -> Grant:
    limits = limits_wanted(job.ad.string("ConcurrencyLimits"))
    if slot is None:
        cores = job.ad.integer("RequestCpus", 1)
        return Grant({"Cpus": cores}, cores, limits)
    ad = slot.ad
    resources = {name: ad.integer(name) for name in resources_of(ad)}
    charge = charge_for(resources, {name: ad.integer(f"Total{name}") for name in resources})
    gpus = tuple(filter(None, ad.string("AssignedGPUs").split(",")))
    return Grant(resources, charge, limits, slot.machine, slot.name, gpus)


def account_of(ad: ClassAd) -> UsageAccount:
    return UsageAccount(*map(ad.string, ("Owner", "AcctGroup", "AcctApplication")))


def usage_records(snapshot: Snapshot, config: PoolConfig) -> Iterator[Record]:
    """Past usage that gives each user their score. RecentUsage is too coarse to break a tie.

    All of a user's accounts fade alike, so it does not matter which of them has that usage.
    """
    present = defaultdict[str, float](float)
    for job, slot in jobs_with_runs(snapshot):
        present[job.owner] += _grant(job, slot).charge / weight_of(account_of(job.ad), config)
    ads = [ad for ad in snapshot.users if not ad.flag("IsAccountingGroup")]
    shares = Counter(ad.string("Owner") for ad in ads)
    for ad in ads:
        user = ad.string("Owner")
        account = UsageAccount(user, ad.string("AccountingGroup").removeprefix("<none>"))
        past = max(0, (ad.number("Priority") or 0) / USUAL_FACTOR - present[user])
        recent, name = past * weight_of(account, config) / shares[user], saved_form.encode(account)
        yield record(saved_form.USAGE, name, recent=recent, core_seconds=0, at=snapshot.now)


def probe_outputs(snapshot: Snapshot, config: PoolConfig) -> dict[str, ClassAd]:
    return {
        probe.name: ClassAd({
            name: slot.ad[name]
            for slot in snapshot.slots
            if not probe.machines or slot.machine in probe.machines
            for name in slot.ad.string("ProbeAttributes").split(",")
            if name in slot.ad
        })
        for probe in config.probes.values()
    }  # fmt: skip


def load_of(snapshot: Snapshot) -> float:
    return max((slot.ad.number("LoadAvg") or 0 for slot in snapshot.slots), default=0)


def host_of(snapshot: Snapshot, running: PoolConfig) -> Host:
    """Rebuild the host. Its amounts are the sum over the machines that name none."""
    ads = {slot.machine: slot.ad for slot in snapshot.slots}

    def amount(resource: str, field: str) -> int:
        machines = running.machines.values()
        sharers = [each.name for each in machines if getattr(each, field) is None]
        return sum(ads[name].integer(f"Total{resource}") for name in sharers or ads if name in ads)

    ad = snapshot.slots[0].ad if snapshot.slots else ClassAd()
    of_host = (*platform_attributes(), *release_attributes(), *CONTAINER_FEATURES)
    return Host(
        name=ad.string("UidDomain", "localhost"),
        cpus=amount("Cpus", "cpus"),
        memory_mb=amount("Memory", "memory_mb"),
        disk_kb=amount("Disk", "disk_kb"),
        zone=_zone_of(ad),
        cgroup_problem=snapshot.settings.get("CGROUP_OFFLINE_REASON", ""),
        attributes=ClassAd({name: ad[name] for name in of_host if name in ad}),
        gpus={gpu: each for slot in ads.values() for gpu, each in gpus_in(slot).items()},
    )


def _zone_of(slot: ClassAd) -> tzinfo:
    if "ClockMin" not in slot:
        return UTC
    local = slot.integer("ClockDay") * _MINUTES_PER_DAY + slot.integer("ClockMin")
    ahead = local - _EPOCH_MINUTE_OF_WEEK - slot.integer("MyCurrentTime") // 60
    half = _MINUTES_PER_WEEK // 2
    return timezone(timedelta(minutes=(ahead + half) % _MINUTES_PER_WEEK - half))
