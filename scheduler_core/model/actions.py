"""What can be done to jobs, machines and users, and how it turned out."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, TypeAlias

from scheduler_core.classad import Expr
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.model.job import Factory, JobId, JobStatus

# condor_qedit lets an owner set some of these, and the queue is then inconsistent.
_NOT_EDITABLE = frozenset({
    "clusterid", "globaljobid", "jobstatus", "mytype", "osuser", "owner", "procid", "targettype",
    "user",
})  # fmt: skip


class Ability(StrEnum):
    """Something that a pool may be able to do, beyond showing its queue and slots."""

    HISTORY = "history"
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    VACATE = "vacate"
    EDIT = "edit"
    PRIORITY = "priority"
    DRAIN = "drain"
    RESCHEDULE = "reschedule"
    SUBMIT = "submit"
    #: Change users' records. An embedded pool takes only their usage, as its policy has the rest.
    ACCOUNTS = "accounts"
    #: Read and replace pool.toml.
    POLICY = "policy"
    STOP = "stop"

    @property
    def changes_pool(self) -> bool:
        return self is not Ability.HISTORY


@dataclass(frozen=True)
class Hold:
    reason: str = ""
    #: Becomes HoldReasonSubCode.
    subcode: int = 0
    ability: ClassVar = Ability.HOLD


@dataclass(frozen=True)
class Release:
    reason: str = ""
    ability: ClassVar = Ability.RELEASE


@dataclass(frozen=True)
class Remove:
    reason: str = ""
    ability: ClassVar = Ability.REMOVE


@dataclass(frozen=True)
class Vacate:
    fast: bool = False
    ability: ClassVar = Ability.VACATE


@dataclass(frozen=True)
class Edit:
    """Raises ValueError for an attribute that nobody should edit."""

    attribute: str
    expr: Expr
    ability: ClassVar = Ability.EDIT

    def __post_init__(self) -> None:
        if not is_plain_name(self.attribute):
            raise ValueError(f"{self.attribute!r} is not an attribute name")
        if self.attribute.lower() in _NOT_EDITABLE:
            raise ValueError(f"{self.attribute} belongs to the queue, and cannot be edited")


@dataclass(frozen=True)
class SetPriority:
    priority: int
    ability: ClassVar = Ability.PRIORITY

    def __post_init__(self) -> None:
        if abs(self.priority) >= 2**31:
            raise ValueError(f"a priority must lie between -{2**31 - 1} and {2**31 - 1}")


@dataclass(frozen=True)
class Drain:
    """Take no new jobs. Those that are running finish, unless `evict` is set."""

    evict: bool = False
    ability: ClassVar = Ability.DRAIN


@dataclass(frozen=True)
class CancelDrain:
    ability: ClassVar = Ability.DRAIN


class AccountSetting(StrEnum):
    #: A user's priority is usage times factor, and lower is better.
    FACTOR = "factor"
    #: In cores. HTCondor calls it the real priority.
    USAGE = "usage"
    #: The most cores at once.
    CEILING = "ceiling"


_LEAST = {AccountSetting.FACTOR: 1, AccountSetting.USAGE: 0, AccountSetting.CEILING: 0}


@dataclass(frozen=True)
class SetAccount:
    """A ceiling of None is no ceiling. Raises ValueError for a value out of range."""

    setting: AccountSetting
    value: float | None
    ability: ClassVar = Ability.ACCOUNTS

    def __post_init__(self) -> None:
        is_ceiling = self.setting is AccountSetting.CEILING
        if is_ceiling and self.value is None:
            return
        least, most = _LEAST[self.setting], 2**31 - 1 if is_ceiling else 10**15
        if self.value is None or not least <= self.value <= most:
            raise ValueError(f"the {self.setting} must lie between {least} and {most:,}")
        if is_ceiling and self.value % 1:
            raise ValueError("a ceiling is a whole number of cores")


JobAction: TypeAlias = Hold | Release | Remove | Vacate | Edit | SetPriority
MachineAction: TypeAlias = Drain | CancelDrain


class Outcome(StrEnum):
    DONE = "done"
    #: It was already as asked.
    UNCHANGED = "unchanged"
    NOT_FOUND = "not-found"
    WRONG_STATE = "wrong-state"
    DENIED = "denied"
    #: The request may or may not have taken effect.
    UNKNOWN = "unknown"

    @property
    def succeeded(self) -> bool:
        return self in (Outcome.DONE, Outcome.UNCHANGED)


@dataclass(frozen=True, slots=True)
class Result:
    #: A job's id, or the name of a machine, a schedd or a user.
    subject: JobId | str
    outcome: Outcome
    message: str = ""


def ruled_out(action: JobAction, status: JobStatus) -> tuple[Outcome, str] | None:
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


def factory_ruled_out(action: JobAction, factory: Factory) -> tuple[Outcome, str] | None:
    match action:
        case Hold() if factory.is_paused:
            return Outcome.UNCHANGED, "already paused"
        case Release() if not factory.is_paused:
            return Outcome.UNCHANGED, "the factory is not paused"
        case Hold() | Release() | Remove():
            return None
    return Outcome.WRONG_STATE, "a factory can only be held, released or removed"
