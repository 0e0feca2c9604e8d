"""Jobs, slots, snapshots, and the actions on them."""

from scheduler_core.model.actions import (
    Ability,
    CancelDrain,
    Drain,
    Edit,
    Hold,
    JobAction,
    MachineAction,
    Outcome,
    Release,
    Remove,
    Result,
    SetPriority,
    Vacate,
)
from scheduler_core.model.job import Factory, Job, JobId, JobRef, JobStatus
from scheduler_core.model.slot import Machine, Slot
from scheduler_core.model.snapshot import Feed, Listing, Snapshot

__all__ = [
    "Ability",
    "CancelDrain",
    "Drain",
    "Edit",
    "Factory",
    "Feed",
    "Hold",
    "Job",
    "JobAction",
    "JobId",
    "JobRef",
    "JobStatus",
    "Listing",
    "Machine",
    "MachineAction",
    "Outcome",
    "Release",
    "Remove",
    "Result",
    "SetPriority",
    "Slot",
    "Snapshot",
    "Vacate",
]
