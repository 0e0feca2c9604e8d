"""Slot ads, as a startd gives them. An EC2 instance is a slot that can match no other job."""

from datetime import datetime

from scheduler_core.classad import ClassAd, Expr, Storable
from scheduler_core.classad.values import truth
from scheduler_core.matching.partitionable import Resources, within_resource_limits
from scheduler_core.scheduler.lifecycle.eval_budget import slot_value
from scheduler_core.scheduler.startd.gpus import assigned_gpus, gpu_attributes
from scheduler_core.scheduler.state.jobs import LiveRun
from scheduler_core.scheduler.state.machine import FreeResources, MachineState
from scheduler_core.scheduler.state.state import State
from scheduler_core.support.urls import BUILT_IN_METHODS

#: What KeyboardIdle says on a machine that nobody types at.
_NO_KEYBOARD = 2**31 - 1
_COPIED_FROM_JOB = (
    "GlobalJobId", "JobUniverse", "AccountingGroup", "CpusUsage", "MemoryUsage", "ResidentSetSize",
    "ImageSize", "DiskUsage", "JobPid",
)  # fmt: skip
_COPIED_FROM_EC2_JOB = (
    "GridResource", "GridJobStatus", "EC2InstanceName", "EC2InstanceAddress", "EC2InstanceType",
    "EC2RemoteVirtualMachineName", "EC2AmiID", "GlobalJobId",
)  # fmt: skip


def slot_ads(state: State) -> list[ClassAd]:
    ads = []
    for machine in state.machines.values():
        shared = machine_ad(state, machine)
        unclaimed = (unclaimed_ad(machine, shared, room) for room in machine.free_slots())
        slots = [_with_owner_state(state, ad) for ad in unclaimed]
        slots += [claimed_ad(state, shared, run) for run in machine.runs.values()]
        ads += sorted(slots, key=lambda ad: (ad.integer("SlotID"), ad.integer("DSlotId")))
    for run in state.runs.values():
        job = run.job.ad
        if not run.grant.machine and job.string("EC2InstanceName") and job.string("RemoteHost"):
            ads.append(_instance_ad(state, run))
    return ads


def _with_owner_state(state: State, ad: ClassAd) -> ClassAd:
    if ad.string("State") == "Unclaimed" and truth(slot_value(state, ad, "IS_OWNER")) is True:
        return ad.updated({"State": "Owner"})
    return ad


def base_ad(state: State, machine: MachineState) -> ClassAd:
    """The slots' lasting attributes. The admin's beat a probe's, and the scheduler's beat both."""
    config = machine.config
    values: dict[str, Storable] = {
        "FileSystemDomain": state.host.name,
        "UidDomain": state.host.name,
        "HasFileTransfer": True,
        "HasJobDeferral": True,
        "HasSelfCheckpointTransfers": True,
        "HasJobTransferPlugins": True,
        "HasFileTransferPluginMethods": ",".join(
            dict.fromkeys((*BUILT_IN_METHODS, *state.config.transfer.plugins))
        ),
        **dict(state.host.attributes.pairs()),
    }
    configured = state.config.probes.values()
    probes = [each.name for each in configured if not each.machines or config.name in each.machines]
    for probe in probes:
        values.update(state.probe_ads.get(probe, ClassAd()).pairs())
    if probes:
        names = {name for probe in probes for name in state.probed_names.get(probe, ())}
        values["ProbeAttributes"] = ",".join(sorted(names))
    values.update(config.attributes.pairs())
    if config.hours:
        values["OpeningHours"] = config.hours.text
    own: dict[str, Storable] = {
        "MyType": "Machine",
        "TargetType": "Job",
        "Machine": machine.name,
        "MachineResources": " ".join(machine.total),
        "Start": config.start,
        "Rank": config.rank,
        "IS_OWNER": config.is_owner,
        "SUSPEND": config.suspend,
        "CONTINUE": config.resume,
        "PREEMPT": config.preempt,
        "KILL": config.kill,
        "MachineMaxVacateTime": config.vacate_time,
        "Requirements": Expr("START && (WithinResourceLimits)"),
        "WithinResourceLimits": within_resource_limits(machine.total),
        "SlotWeight": Expr("Cpus"),
        **{f"Total{name}": amount for name, amount in machine.total.items()},
        **gpu_attributes(config, state.host),
    }
    return ClassAd(dict(ClassAd(values).updated(own).pairs()))


def machine_ad(state: State, machine: MachineState) -> ClassAd:
    """The attributes that all of the machine's slots share at this moment."""
    local = datetime.fromtimestamp(state.now.wall, state.zone)
    idle = _NO_KEYBOARD if machine.keyboard_idle is None else int(machine.keyboard_idle)
    load, own_load = round(state.load, 2), round(min(state.own_load, state.load), 2)
    heard = machine.since
    if machine.heard is not None:
        heard = state.now.wall - (state.now.monotonic - machine.heard)
    values: dict[str, Storable] = {
        "MyCurrentTime": state.second,
        "LastHeardFrom": int(heard),
        "ClockMin": local.hour * 60 + local.minute,
        "ClockDay": local.isoweekday() % 7,
        "LoadAvg": load,
        "TotalLoadAvg": load,
        "CondorLoadAvg": own_load,
        "TotalCondorLoadAvg": own_load,
        "KeyboardIdle": idle,
        "ConsoleIdle": idle,
    }
    if machine.worker_pid:
        values["WorkerPid"] = machine.worker_pid
    if machine.is_draining or machine.is_retired:
        values["Draining"] = True
    if drain := machine.drain:
        values["DrainReason"] = drain.text
        if drain.since:
            values["LastDrainStartTime"] = drain.since
    if machine.config.hours:
        values["IsOpen"] = ("machine", machine.name) not in state.closed
        if opens := state.closed.get(("machine", machine.name)):
            values["OpensAt"] = int(opens)
    return machine.base.updated(values)


def unclaimed_ad(machine: MachineState, shared: ClassAd, room: FreeResources) -> ClassAd:
    """The ad of a free slot. `shared` is from `machine_ad`."""
    total = machine.total if machine.is_partitionable else room.resources
    values = _slot(room.slot, room.resources, total) | assigned_gpus(machine.config, room.gpus)
    values["State"] = "Drained" if machine.is_draining else "Unclaimed"
    values["Activity"] = "Retiring" if machine.is_draining and machine.runs else "Idle"
    values["EnteredCurrentState"] = values["EnteredCurrentActivity"] = int(machine.since)
    if machine.is_partitionable:
        values |= {"SlotType": "Partitionable", "PartitionableSlot": True}
        values["NumDynamicSlots"] = len(machine.runs)
    return shared.updated(values)


def claimed_ad(state: State, shared: ClassAd, run: LiveRun) -> ClassAd:
    grant, job = run.grant, run.job
    values = _slot(grant.slot, grant.resources, grant.resources)
    values |= assigned_gpus(state.machines[grant.machine].config, grant.gpus)
    values |= _claim(state, run)
    if job.ad.string("RunId") == run.id:
        started = job.ad.integer("JobCurrentStartDate")
        values |= {"JobStart": started, "TotalJobRunTime": max(0, state.second - started)}
    for name in _COPIED_FROM_JOB:
        if (expr := job.ad.get(name)) and expr.literal is not None:
            values[name] = expr
    if dynamic_id := grant.slot.partition("@")[0].partition("_")[2]:
        values |= {"SlotType": "Dynamic", "DynamicSlot": True}
        values |= {"ParentSlotId": 1, "DSlotId": int(dynamic_id)}
    return shared.updated(values)


def _claim(state: State, run: LiveRun) -> dict[str, Storable]:
    user = f"{run.job.account.user}@{state.host.name}"
    return {
        "State": "Preempting" if run.is_stopping else "Claimed",
        "Activity": run.activity.value,
        "EnteredCurrentState": int(run.entered_state),
        "EnteredCurrentActivity": int(run.entered_activity),
        "JobId": str(run.job.id),
        "RemoteOwner": user,
        "RemoteUser": user,
    }


def _slot(name: str, resources: Resources, total: Resources) -> dict[str, Storable]:
    return {
        "Name": name,
        "SlotID": int(name.partition("@")[0].partition("_")[0].removeprefix("slot")),
        "SlotType": "Static",
        **resources,
        **{f"TotalSlot{resource}": amount for resource, amount in total.items()},
    }


def _instance_ad(state: State, run: LiveRun) -> ClassAd:
    job, name = run.job.ad, run.job.ad.string("RemoteHost")
    values: dict[str, Storable] = {
        "MyType": "Machine",
        "Name": name,
        "Machine": name.partition("@")[2],
        **_claim(state, run),
        "Requirements": False,
        **{each: job.string(each) for each in _COPIED_FROM_EC2_JOB if job.string(each)},
    }
    if started := job.integer("JobCurrentStartDate"):
        values |= {"JobStart": started, "TotalJobRunTime": max(0, state.second - started)}
    if run.problem:
        values["LeaseProblem"] = run.problem
    return ClassAd(values)
