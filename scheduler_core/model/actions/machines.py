"""Actions on machines."""

from typing import TypeAlias

from scheduler_core.model.actions.base import Ability, Action, AuditFields, TargetKind
from scheduler_core.model.units import pluralize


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


#: What `Pool.act_on_machines` takes, and the embedded scheduler knows.
MachineAction: TypeAlias = Drain | CancelDrain
