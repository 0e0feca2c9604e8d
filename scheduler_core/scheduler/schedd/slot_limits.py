"""A run that outgrows its slot: it gets a larger one, now or on its next try, or is held."""

from scheduler_core.classad import BudgetExceeded, ClassAd, Expr, evaluate
from scheduler_core.classad.references import names_in
from scheduler_core.files.submit.commands.resources import UNSTATED_MEMORY
from scheduler_core.model.units import KB, MB, size
from scheduler_core.policy.fair_share import charge_for
from scheduler_core.policy.hold_codes import OVER_DISK, OVER_MEMORY, HoldCode
from scheduler_core.scheduler.events import ScratchMeasured
from scheduler_core.scheduler.lifecycle import stop
from scheduler_core.scheduler.lifecycle.eval_budget import JobTooCostly
from scheduler_core.scheduler.startd.offers import Offers, resources_from
from scheduler_core.scheduler.state.jobs import Activity, LiveRun, QueuedJob
from scheduler_core.scheduler.state.state import State

_REQUESTS = {OVER_MEMORY: "RequestMemory", OVER_DISK: "RequestDisk"}
#: HTCondor's starter gives the first code, and a machine's policy the second.
_OUTGROWN = (HoldCode.OUT_OF_RESOURCES, HoldCode.MACHINE_POLICY)


def check_memory(state: State, run: LiveRun, used_kb: int) -> None:
    allowed = run.grant.resources["Memory"] * MB
    if used_kb * KB > allowed and not _grow_slot(state, run):
        _kill(state, run, OVER_MEMORY, f"gone over its memory limit of {size(allowed)}", used_kb)


def check_disk(state: State, run: LiveRun, scratch: ScratchMeasured) -> None:
    allowed, used_kb = run.grant.resources["Disk"] * KB, scratch.disk_kb
    if used_kb * KB > allowed and _states_disk(run.job.ad):
        _kill(state, run, OVER_DISK, f"gone over its disk limit of {size(allowed)}", used_kb)
    elif scratch.fills_disk and not _states_disk(run.job.ad):
        _kill(state, run, OVER_DISK, "nearly exhausted the disk of its scratch folder", used_kb)


def _kill(state: State, run: LiveRun, subcode: int, what: str, used_kb: int) -> None:
    if run.activity is Activity.KILLING:
        return
    reason, code = f"The job has {what}: it used {size(used_kb * KB)}", HoldCode.OUT_OF_RESOURCES
    stop.kill(state, run, reason)
    if run.job.status.is_on_a_slot and not raise_request(state, run.job, code, subcode):
        stop.hold(state, run.job, reason, code, subcode)


def _states_disk(job: ClassAd) -> bool:
    """The default request follows the job's use, and so is no limit."""
    request = job.get("RequestDisk")
    return request is not None and request.literal != 0 and "diskusage" not in names_in(request)


def raise_request(state: State, job: QueuedJob, code: int, subcode: int) -> bool:
    """Give a job that outgrew its slot its next larger retry request, if it has one."""
    request = _REQUESTS.get(subcode) if code in _OUTGROWN else None
    if request is None or f"Retry{request}" not in job.ad:
        return False
    try:
        present, amounts = (
            evaluate(Expr(name), job.ad, None, state.quick_context)
            for name in (request, f"Retry{request}")
        )
    except BudgetExceeded:
        return False
    if not (isinstance(present, int | float) and isinstance(amounts, list | tuple)):
        return False
    for amount in amounts:
        if isinstance(amount, int | float) and present < amount < 2**62:
            state.save(job, {request: amount})
            return True
    return False


def most_memory(state: State, run: LiveRun) -> int:
    """The MB that a local run may use. With no stated request, that includes what is free."""
    machine = state.machines[run.grant.machine]
    can_grow = machine.is_partitionable and run.job.ad.get("RequestMemory") == UNSTATED_MEMORY
    return run.grant.resources["Memory"] + (machine.free()["Memory"] if can_grow else 0)


def _grow_slot(state: State, run: LiveRun) -> bool:
    """Give the run the memory that it was measured to use. Returns whether it got it."""
    machine, old, most = state.machines[run.grant.machine], run.grant, most_memory(state, run)
    if run.job.ad.integer("MemoryUsage") > most:
        return False
    offers = Offers(state).if_empty(machine)
    try:
        # START is asked again, as it may limit what a job can request.
        wanted = [resources_from(state, run.job.ad, offer) for offer in offers]
    except JobTooCostly:
        return False
    if not (wanted and wanted[0]):
        return False
    resources = {**old.resources, "Memory": min(most, wanted[0]["Memory"])}
    run.grant = old._replace(resources=resources, charge=charge_for(resources, machine.total))
    state.balance(run.job.account).current += run.grant.charge - old.charge
    state.unsaved.runs[run] = None
    state.save(run.job, {"MemoryProvisioned": resources["Memory"]})
    return True
