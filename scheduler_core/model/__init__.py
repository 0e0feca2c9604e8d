"""Jobs, slots, snapshots, and the actions on them."""

from scheduler_core.model.actions import (
    Ability,
    AccountSetting,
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
    SetAccount,
    SetPriority,
    Vacate,
)
from scheduler_core.model.job import Factory, Job, JobId, JobRef, JobStatus
from scheduler_core.model.slot import Machine, Slot
from scheduler_core.model.snapshot import Feed, KnobValue, Listing, Snapshot

__all__ = [
    "Ability",
    "AccountSetting",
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
    "KnobValue",
    "Listing",
    "Machine",
    "MachineAction",
    "Outcome",
    "Release",
    "Remove",
    "Result",
    "SetAccount",
    "SetPriority",
    "Slot",
    "Snapshot",
    "Vacate",
]
