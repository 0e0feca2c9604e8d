"""Actions on jobs, and the states that rule them out."""

from typing import TypeAlias

from scheduler_core.classad import Expr, to_expr
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.model.actions.base import (
    Ability,
    Action,
    Answer,
    AuditFields,
    Outcome,
    TargetKind,
)
from scheduler_core.model.job import Factory, Job, JobStatus
from scheduler_core.model.units import pluralize

# condor_qedit lets an owner set some of these attributes, and the queue is then inconsistent.
_NOT_EDITABLE = frozenset({
    "clusterid", "globaljobid", "jobstatus", "mytype", "osuser", "owner", "procid", "targettype",
    "user",
})  # fmt: skip


def _will_be_stopped(running: int) -> str:
    return f"{pluralize(running, 'running job')} will be stopped"


class Hold(Action, target=TargetKind.JOB, ability=Ability.HOLD):
    reason: str = ""
    #: Becomes HoldReasonSubCode.
    subcode: int = 0

    def warning(self, running: int) -> str:
        return f"{_will_be_stopped(running)}." if running else ""

    def audit_fields(self) -> AuditFields:
        return AuditFields("held", reason=self.reason)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return Release("the hold was undone")


class Release(Action, target=TargetKind.JOB, ability=Ability.RELEASE):
    reason: str = ""

    def audit_fields(self) -> AuditFields:
        return AuditFields("idle", reason=self.reason)


class Remove(Action, target=TargetKind.JOB, ability=Ability.REMOVE):
    reason: str = ""

    def warning(self, running: int) -> str:
        return (f"{_will_be_stopped(running)}. " if running else "") + "This cannot be undone."

    def audit_fields(self) -> AuditFields:
        return AuditFields("removed", reason=self.reason)


class Vacate(Action, target=TargetKind.JOB, ability=Ability.VACATE):
    fast: bool = False

    def warning(self, running: int) -> str:
        manner = " at once, with no time to save work," if self.fast else ","
        return f"{_will_be_stopped(running)}{manner} and go back to idle." if running else ""

    def audit_fields(self) -> AuditFields:
        return AuditFields("idle")


class Suspend(Action, target=TargetKind.JOB, ability=Ability.SUSPEND):
    def effect(self, running: int) -> str:
        return "A suspended job keeps its slot and its memory, and its time limits run on."

    def audit_fields(self) -> AuditFields:
        return AuditFields("suspended")

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return Continue()


class Continue(Action, target=TargetKind.JOB, ability=Ability.SUSPEND, name="continue"):
    def audit_fields(self) -> AuditFields:
        return AuditFields("running")

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return Suspend()


class Edit(Action, target=TargetKind.JOB, ability=Ability.EDIT):
    """Raises ValueError for an attribute that nobody should edit."""

    attribute: str
    expr: Expr

    def __post_init__(self) -> None:
        if not is_plain_name(self.attribute):
            raise ValueError(f"{self.attribute!r} is not an attribute name")
        if self.attribute.lower() in _NOT_EDITABLE:
            raise ValueError(f"{self.attribute} belongs to the queue, and cannot be edited")

    def verb(self) -> str:
        return f"set {self.attribute} = {self.expr} on"

    def question(self, targets: str) -> str:
        return f"Set {self.attribute} of {targets}?"

    def audit_fields(self) -> AuditFields:
        return AuditFields(self.expr.text, attribute=self.attribute)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        # No tool can take an attribute off a job.
        return cls(attribute, Expr(old or "undefined"))


class SetPriority(Action, target=TargetKind.JOB, ability=Ability.PRIORITY):
    priority: int

    def __post_init__(self) -> None:
        if abs(self.priority) >= 2**31:
            raise ValueError(f"a priority must lie between -{2**31 - 1} and {2**31 - 1}")

    def as_edit(self) -> Edit:
        return Edit("JobPrio", to_expr(self.priority))

    def verb(self) -> str:
        return f"give priority {self.priority} to"

    def question(self, targets: str) -> str:
        return f"Set priority {self.priority} on {targets}?"

    def audit_fields(self) -> AuditFields:
        return self.as_edit().audit_fields()

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return cls(int(old)) if old.removeprefix("-").isdecimal() else Edit.undo(attribute, old)


JobAction: TypeAlias = Hold | Release | Remove | Vacate | Suspend | Continue | Edit | SetPriority


def ruled_out(action: JobAction, status: JobStatus) -> Answer | None:
    """The outcome and its reason, if a job's status leaves `action` nothing to do."""
    match action:
        case Hold() if status is JobStatus.HELD:
            # HTCondor would overwrite some hold codes, and the real cause would be lost.
            return Outcome.UNCHANGED, "already held"
        case Remove() if status is JobStatus.REMOVED:
            return Outcome.UNCHANGED, "already removed"
        case Hold() if status.is_finished:
            return Outcome.WRONG_STATE, f"{status.label}, so it cannot be held"
        case Release() if status is not JobStatus.HELD:
            return Outcome.WRONG_STATE, f"{status.label}, not held"
        case Vacate() if not status.is_on_a_slot:
            return Outcome.WRONG_STATE, f"{status.label}, not running"
        case Suspend() if status is JobStatus.SUSPENDED:
            return Outcome.UNCHANGED, "already suspended"
        case Suspend() if status is not JobStatus.RUNNING:
            return Outcome.WRONG_STATE, f"{status.label}, not running"
        case Continue() if status is not JobStatus.SUSPENDED:
            return Outcome.WRONG_STATE, f"{status.label}, not suspended"
    return None


def job_ruled_out(action: JobAction, job: Job) -> Answer | None:
    """As `ruled_out`, and also by the job's universe."""
    if isinstance(action, Suspend) and not job.needs_slot:
        # The schedd would report success, and do nothing.
        return Outcome.WRONG_STATE, "only a job that runs on a slot can be suspended"
    return ruled_out(action, job.status)


def factory_ruled_out(action: JobAction, factory: Factory) -> Answer | None:
    match action:
        case Hold() if factory.is_paused:
            return Outcome.UNCHANGED, "already paused"
        case Release() if not factory.is_paused:
            return Outcome.UNCHANGED, "the factory is not paused"
        case Hold() | Release() | Remove():
            return None
    return Outcome.WRONG_STATE, "a factory can only be held, released or removed"
