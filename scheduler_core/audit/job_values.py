"""The values that a record keeps of a job, and that an undo compares."""

from scheduler_core.classad import ClassAd
from scheduler_core.model import (
    Edit,
    Factory,
    Hold,
    Job,
    JobAction,
    JobId,
    Listing,
    Release,
    Remove,
    SetPriority,
    Vacate,
)

_OF_THE_JOB = ("GlobalJobId", "QDate")
_OF_ITS_HOLD = (
    "JobStatus", "EnteredCurrentStatus", "NumHolds", "HoldReason", "HoldReasonCode",
    "HoldReasonSubCode", "JobMaterializePaused",
)  # fmt: skip
_STATUS_AFTER = {Hold: "held", Release: "idle", Remove: "removed", Vacate: "idle"}


def by_id(listing: Listing) -> dict[JobId, Job | Factory]:
    return {**listing.job_by_id, **{factory.id: factory for factory in listing.factories}}


def attribute_of(action: JobAction) -> str:
    """Empty for an action that changes the status."""
    if isinstance(action, Edit):
        return action.attribute
    return "JobPrio" if isinstance(action, SetPriority) else ""


def old_value(action: JobAction, subject: Job | Factory) -> str:
    if attribute := attribute_of(action):
        expr = subject.ad.get(attribute)
        return expr.text if expr else ""
    if isinstance(subject, Factory):
        return "paused" if subject.ad.flag("JobMaterializePaused") else "making jobs"
    reason = subject.ad.string("HoldReason")
    return subject.status.label + (f": {reason}" if reason else "")


def new_value(action: JobAction) -> str:
    match action:
        case Edit():
            return action.expr.text
        case SetPriority():
            return str(action.priority)
    return _STATUS_AFTER[type(action)]


def stamp_of(ad: ClassAd, *, with_hold: bool) -> str:
    import hashlib

    names = (*_OF_THE_JOB, *(_OF_ITS_HOLD if with_hold else ()))
    return hashlib.sha256(ascii([ad.value(name) or "" for name in names]).encode()).hexdigest()[:12]
