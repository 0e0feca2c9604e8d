"""The declaration of each change that can be asked of a pool, and the results of one."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, dataclass_transform

from scheduler_core.classad import Expr, to_expr
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.model.job import Factory, JobId, JobStatus
from scheduler_core.model.units import pluralize

# condor_qedit lets an owner set some of these attributes, and the queue is then inconsistent.
_NOT_EDITABLE = frozenset({
    "clusterid", "globaljobid", "jobstatus", "mytype", "osuser", "owner", "procid", "targettype",
    "user",
})  # fmt: skip
_READS, _CHANGES = False, True


class Ability(StrEnum):
    """Something that a pool may be able to do, beyond showing its queue and slots."""

    changes_pool: bool

    def __new__(cls, value: str, *declared: bool) -> Self:
        member = str.__new__(cls, value)
        # The unpacking fails for a member that says neither _READS nor _CHANGES.
        member._value_, member.changes_pool = value, *declared
        return member

    HISTORY = "history", _READS
    HOLD = "hold", _CHANGES
    RELEASE = "release", _CHANGES
    REMOVE = "remove", _CHANGES
    VACATE = "vacate", _CHANGES
    EDIT = "edit", _CHANGES
    PRIORITY = "priority", _CHANGES
    DRAIN = "drain", _CHANGES
    RESCHEDULE = "reschedule", _CHANGES
    SUBMIT = "submit", _CHANGES
    #: Change users' records. An embedded pool takes only their usage, as its policy has the rest.
    ACCOUNTS = "accounts", _CHANGES
    #: Read and replace pool.toml.
    POLICY = "policy", _CHANGES
    STOP = "stop", _CHANGES


class TargetKind(StrEnum):
    """What an action is done to. The value is the target's key in JSON results."""

    JOB = "job"
    MACHINE = "machine"
    USER = "user"
    #: An action on all the schedds, or on the pool, has the pool's name as its one target.
    SCHEDD = "schedd"
    POOL = "pool"


class AuditFields(NamedTuple):
    """What an action puts in its audit record. Most old values are read from the pool."""

    new: str = ""
    old: str = ""
    attribute: str = ""
    reason: str = ""


@dataclass_transform(frozen_default=True)
class Action:
    """A change to a pool. `Pool.perform`, the audit and both interfaces go by its declaration."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    #: The action's name in the audit trail, which is a stored format.
    name: ClassVar[str]
    target: ClassVar[TargetKind]
    ability: ClassVar[Ability]

    def __init_subclass__(cls, *, target: TargetKind, ability: Ability, name: str = "") -> None:
        cls.target, cls.ability, cls.name = target, ability, name or ability.value
        if ACTIONS.setdefault(cls.name, cls) is not cls or not ability.changes_pool:
            raise TypeError(f"{cls.__name__} needs its own name, and an ability that is a change")
        # Generating the three methods below for every action would slow each command's start.
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.name, *vars(self).values()))

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    def verb(self) -> str:
        """The words before the targets in "This would hold 3 jobs"."""
        return self.name

    def question(self, targets: str) -> str:
        """The title of the preview, given the targets as "3 jobs"."""
        return f"{self.verb().capitalize()} {targets}?"

    def effect(self, running: int) -> str:
        """What the preview says will follow, given how many running jobs the targets have."""
        return ""

    def warning(self, running: int) -> str:
        """What the preview warns will be lost, given how many running jobs the targets have."""
        return ""

    def audit_fields(self) -> AuditFields:
        return AuditFields()

    @classmethod
    def undo(cls, attribute: str, old: str) -> "Action | None":
        """The action that brings back one target's recorded value, if there is one."""
        return None


#: Every kind of action, by its name.
ACTIONS: dict[str, type[Action]] = {}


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


class Drain(Action, target=TargetKind.MACHINE, ability=Ability.DRAIN):
    """Take no new jobs. Running jobs finish, unless `evict` is set."""

    evict: bool = False

    def question(self, targets: str) -> str:
        return f"Drain {targets}, and evict?" if self.evict else f"Drain {targets}?"

    def effect(self, running: int) -> str:
        jobs = pluralize(running, "running job")
        return "" if self.evict else f"No new job starts; {jobs} may finish."

    def warning(self, running: int) -> str:
        return f"{pluralize(running, 'running job')} will be evicted." if self.evict else ""

    def audit_fields(self) -> AuditFields:
        return AuditFields("draining")


class CancelDrain(Action, target=TargetKind.MACHINE, ability=Ability.DRAIN, name="undrain"):
    def verb(self) -> str:
        return "cancel the drain of"

    def effect(self, running: int) -> str:
        return "New jobs may start again."

    def audit_fields(self) -> AuditFields:
        return AuditFields("taking jobs")


class AccountSetting(StrEnum):
    #: A user's priority is usage times factor, and lower is better.
    FACTOR = "factor"
    #: Recent usage in cores, which HTCondor calls the real priority.
    USAGE = "usage"
    #: The most cores at once.
    CEILING = "ceiling"


class SetAccount(Action, target=TargetKind.USER, ability=Ability.ACCOUNTS):
    """A ceiling of None is no ceiling. Raises ValueError for a value out of range."""

    setting: AccountSetting
    value: float | None

    def __post_init__(self) -> None:
        is_ceiling = self.setting is AccountSetting.CEILING
        if is_ceiling and self.value is None:
            return
        least = 1 if self.setting is AccountSetting.FACTOR else 0
        most = 2**31 - 1 if is_ceiling else 10**15
        if self.value is None or not least <= self.value <= most:
            raise ValueError(f"the {self.setting} must lie between {least} and {most:,}")
        if is_ceiling and self.value % 1:
            raise ValueError("a ceiling is a whole number of cores")

    def verb(self) -> str:
        return f"set the {self.setting} of"

    def effect(self, running: int) -> str:
        return "It counts from the next negotiation cycle."

    def audit_fields(self) -> AuditFields:
        return AuditFields(setting_text(self.value), attribute=self.setting)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return cls(AccountSetting(attribute), setting_value(old))


def setting_text(value: float | None) -> str:
    return "" if value is None else f"{value:.15g}"


def setting_value(text: str | None) -> float | None:
    return float(text) if text else None


class RescheduleJobs(Action, target=TargetKind.SCHEDD, ability=Ability.RESCHEDULE):
    def question(self, targets: str) -> str:
        return "Reschedule?"

    def effect(self, running: int) -> str:
        return "This asks for matchmaking now, not at the next cycle. It changes no job."


class SubmitJobs(Action, target=TargetKind.SCHEDD, ability=Ability.SUBMIT):
    file: Path
    macros: Mapping[str, str]

    def assignments(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.macros.items()]


class ReplacePolicy(Action, target=TargetKind.POOL, ability=Ability.POLICY):
    """Save a new pool.toml. Its undo edits the saved text key by key, so audit/undo.py has it."""

    text: str
    replacing: str | None = None


class StopDaemon(Action, target=TargetKind.POOL, ability=Ability.STOP):
    """End the daemon. Running jobs go on, or with `kill_jobs` wait in the queue to run anew."""

    kill_jobs: bool

    def audit_fields(self) -> AuditFields:
        return AuditFields("stopped", old="running")


JobAction: TypeAlias = Hold | Release | Remove | Vacate | Edit | SetPriority
#: What `Pool.act_on_machines` takes, and the embedded scheduler knows.
MachineAction: TypeAlias = Drain | CancelDrain


class Outcome(StrEnum):
    DONE = "done"
    #: The target was already as asked.
    UNCHANGED = "unchanged"
    NOT_FOUND = "not-found"
    WRONG_STATE = "wrong-state"
    DENIED = "denied"
    #: The request may or may not have taken effect.
    UNKNOWN = "unknown"

    @property
    def succeeded(self) -> bool:
        return self in (Outcome.DONE, Outcome.UNCHANGED)


#: An outcome and its message: a Result without its subject.
Answer: TypeAlias = tuple[Outcome, str]


@dataclass(frozen=True, slots=True)
class Result:
    #: A job's id, or the name of a machine, a schedd or a user.
    subject: JobId | str
    outcome: Outcome
    message: str = ""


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
    return None


def factory_ruled_out(action: JobAction, factory: Factory) -> Answer | None:
    match action:
        case Hold() if factory.is_paused:
            return Outcome.UNCHANGED, "already paused"
        case Release() if not factory.is_paused:
            return Outcome.UNCHANGED, "the factory is not paused"
        case Hold() | Release() | Remove():
            return None
    return Outcome.WRONG_STATE, "a factory can only be held, released or removed"
