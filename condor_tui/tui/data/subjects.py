"""The jobs, slots and machines that rows stand for, and how to get from one to another."""

import re
from typing import NamedTuple

from condor_tui.columns.jobs import batch_name, status_cell
from condor_tui.columns.slots import slot_state
from condor_tui.common.styled_text import Line, joined
from scheduler_core.model import Job, JobId, Slot, Snapshot
from scheduler_core.support.cancel import cancellable


class MachineId(NamedTuple):
    name: str


def slot_of(job: Job, snapshot: Snapshot) -> Slot | None:
    """Where the job runs, or last ran. A dynamic slot that has gone gives way to its parent."""
    name = job.ad.string("RemoteHost") or job.ad.string("LastRemoteHost")
    parent = re.sub(r"^([^@]*)_\d+(?=@|$)", r"\1", name)
    is_there = job.status.is_on_a_slot and name in snapshot.slot_by_name
    return snapshot.slot_by_name.get(name if is_there else parent)


def job_on(slot: Slot, snapshot: Snapshot) -> JobId | None:
    """The job that runs on the slot. The search reads every job."""
    running = (job for job in cancellable(snapshot.jobs) if job.status.is_on_a_slot)
    return next((job.id for job in running if job.ad.string("RemoteHost") == slot.name), None)


def heading(whole: Job | Slot) -> Line:
    if isinstance(whole, Slot):
        return joined([[(f"Slot {whole.name}", "key")], slot_state(whole)])
    facts: list[Line] = [whole.owner, status_cell(whole.status), batch_name(whole)]
    return joined([[(f"Job {whole.id}", "key")], *facts, [(whole.command, "muted")]])
