"""The slot of a job that did not say how much memory it needs grows with it, while it can."""

from dataclasses import replace

from scheduler_core.files.submit.commands.resources import UNSTATED_MEMORY
from scheduler_core.policy.fair_share import charge_for
from scheduler_core.scheduler.lifecycle.eval_budget import JobTooCostly
from scheduler_core.scheduler.startd.offers import Offers, resources_from
from scheduler_core.scheduler.state.jobs import LiveRun
from scheduler_core.scheduler.state.state import State


def grow_slot(state: State, run: LiveRun) -> bool:
    """Give the run the memory that it was measured to use. Returns whether it got it."""
    machine, old = state.machines[run.grant.machine], run.grant
    if run.job.ad.get("RequestMemory") != UNSTATED_MEMORY or not machine.is_partitionable:
        return False
    try:
        # START is asked again, as it may limit what a job can request.
        wanted = [resources_from(state, run.job.ad, each) for each in Offers(state).whole(machine)]
    except JobTooCostly:
        return False
    most = old.resources["Memory"] + machine.free()["Memory"]
    if not (wanted and wanted[0]) or run.job.ad.integer("MemoryUsage") > most:
        return False
    resources = {**old.resources, "Memory": min(most, wanted[0]["Memory"])}
    run.grant = replace(old, resources=resources, charge=charge_for(resources, machine.total))
    balance = state.ledger.balance(run.job.account, state.now.monotonic, state.config)
    balance.current += run.grant.charge - old.charge
    state.unsaved.runs[run] = None
    state.save(run.job, {"MemoryProvisioned": resources["Memory"]})
    return True
