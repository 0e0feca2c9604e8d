"""Actions whose one target is the pool."""

from collections.abc import Mapping
from pathlib import Path

from scheduler_core.model.actions.base import (
    Ability,
    Action,
    AuditFields,
    TargetKind,
)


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
