"""Actions on HTCondor's daemons."""

from typing import ClassVar

from scheduler_core.model.actions.base import Ability, Action, AuditFields, TargetKind
from scheduler_core.model.daemon import DaemonKind
from scheduler_core.model.units import pluralize

_AFTER_RESTART = {
    DaemonKind.COLLECTOR: "The pool looks empty until its daemons report again, within 5 minutes.",
    DaemonKind.NEGOTIATOR: "No new match is made until it is back.",
    DaemonKind.SCHEDD: "Jobs on slots run on, if their leases last; DAGMan and local jobs restart.",
}


class Reconfig(Action, target=TargetKind.MACHINE, ability=Ability.DAEMON_CONTROL, name="reconfig"):
    """Have a machine's master, and all its daemons, read their configuration again."""

    kind: ClassVar[DaemonKind] = DaemonKind.MASTER

    def verb(self) -> str:
        return "reconfigure"

    def effect(self, running: int) -> str:
        return "Every daemon there reads its files again. Slot sizes and ports need a restart."

    def warning(self, running: int) -> str:
        return "A daemon exits if it finds a bad value."

    def audit_fields(self) -> AuditFields:
        return AuditFields("reconfigured")


class Restart(Action, target=TargetKind.MACHINE, ability=Ability.DAEMON_CONTROL, name="restart"):
    """Restart one daemon of each machine. A startd or a master waits for jobs, unless `evict`."""

    kind: DaemonKind
    evict: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", DaemonKind(self.kind))
        if self.evict and not self.kind_has_jobs:
            raise ValueError(f"only a startd or a master has jobs to evict, and not a {self.kind}")

    @property
    def kind_has_jobs(self) -> bool:
        return self.kind in (DaemonKind.STARTD, DaemonKind.MASTER)

    def question(self, targets: str) -> str:
        return f"Restart the {self.kind} of {targets}{', and evict' * self.evict}?"

    def effect(self, running: int) -> str:
        if not self.kind_has_jobs:
            return _AFTER_RESTART[self.kind]
        jobs = pluralize(running, "running job")
        waits = f"No new job starts, and the restart waits for {jobs}; it cannot be cancelled. "
        others = "All the machine's daemons restart. " * (self.kind is DaemonKind.MASTER)
        return waits * bool(running and not self.evict) + others + "A drain there ends."

    def warning(self, running: int) -> str:
        return f"{pluralize(running, 'running job')} will be killed at once." if self.evict else ""

    def audit_fields(self) -> AuditFields:
        return AuditFields(f"{self.kind} restarted" + ", evicting" * self.evict)
