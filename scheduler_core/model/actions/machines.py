"""Actions on machines, and on a job's place there."""

from typing import TypeAlias

from scheduler_core.model.actions.base import Ability, Action, AuditFields, TargetKind
from scheduler_core.model.drain_note import DrainNote
from scheduler_core.model.units import pluralize

_LONGEST_REASON = 500


class Drain(Action, target=TargetKind.MACHINE, ability=Ability.DRAIN):
    """Take no new jobs. Running jobs finish, unless `evict` is set.

    Raises ValueError for a reason that is too long.
    """

    evict: bool = False
    reason: str = ""

    def __post_init__(self) -> None:
        # Every slot of the machine carries the reason in each update to the collector.
        if len(self.reason) > _LONGEST_REASON:
            raise ValueError(f"a drain's reason may have at most {_LONGEST_REASON} characters")

    def note_by(self, who: str, since: int | None) -> DrainNote:
        printable = "".join(each if each.isprintable() else " " for each in self.reason)
        return DrainNote(" ".join(printable.split()), who, since)

    def question(self, targets: str) -> str:
        return f"Drain {targets}, and evict?" if self.evict else f"Drain {targets}?"

    def effect(self, running: int) -> str:
        jobs = pluralize(running, "running job")
        return "" if self.evict else f"No new job starts; {jobs} may finish."

    def warning(self, running: int) -> str:
        return f"{pluralize(running, 'running job')} will be evicted." if self.evict else ""

    def audit_fields(self) -> AuditFields:
        return AuditFields("draining", reason=self.reason)

    @classmethod
    def undo(cls, attribute: str, old: str) -> Action:
        return CancelDrain()


class CancelDrain(Action, target=TargetKind.MACHINE, ability=Ability.DRAIN, name="undrain"):
    def verb(self) -> str:
        return "cancel the drain of"

    def effect(self, running: int) -> str:
        later = "; a startd that is shutting down first waits for its jobs" if running else ""
        return f"New jobs may start again{later}."

    def audit_fields(self) -> AuditFields:
        return AuditFields("taking jobs")


class SshToJob(Action, target=TargetKind.JOB, ability=Ability.SSH_TO_JOB):
    """A shell in a running job's folder, on this process's terminal. It blocks until that ends."""

    def verb(self) -> str:
        return "open a shell beside"

    def effect(self, running: int) -> str:
        return "The shell has the job's rights and files. Leave it to come back here."

    def audit_fields(self) -> AuditFields:
        return AuditFields("shell opened")


#: What `Pool.act_on_machines` takes, and the embedded scheduler knows.
MachineAction: TypeAlias = Drain | CancelDrain
