"""Which of HTCondor's daemons is meant."""

from enum import StrEnum
from typing import NamedTuple


class DaemonKind(StrEnum):
    MASTER = "master"
    COLLECTOR = "collector"
    NEGOTIATOR = "negotiator"
    SCHEDD = "schedd"
    STARTD = "startd"


class DaemonId(NamedTuple):
    kind: DaemonKind
    #: The Name in its ad. For a startd it is `Slot.startd`.
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"
