"""What every action declares, and the results of one."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, dataclass_transform

from scheduler_core.model.job import JobId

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
    DAEMON_LOGS = "daemon-logs", _READS
    #: List all of a daemon's settings.
    DAEMON_CONFIG = "daemon-config", _READS
    HOLD = "hold", _CHANGES
    RELEASE = "release", _CHANGES
    REMOVE = "remove", _CHANGES
    VACATE = "vacate", _CHANGES
    #: Suspend a job, and continue it.
    SUSPEND = "suspend", _CHANGES
    #: A shell in a job's sandbox can change anything there.
    SSH_TO_JOB = "ssh-to-job", _CHANGES
    EDIT = "edit", _CHANGES
    PRIORITY = "priority", _CHANGES
    DRAIN = "drain", _CHANGES
    RESCHEDULE = "reschedule", _CHANGES
    SUBMIT = "submit", _CHANGES
    #: Change users' records. An embedded pool takes only their usage, as its policy has the rest.
    ACCOUNTS = "accounts", _CHANGES
    #: Disable, enable and cap users at a schedd.
    USER_RECORDS = "user-records", _CHANGES
    #: Reconfigure and restart daemons.
    DAEMON_CONTROL = "daemon-control", _CHANGES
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
