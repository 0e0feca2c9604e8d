"""A daemon's log: which one is meant, and the lines that are cut out of its files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from scheduler_core.model.daemon import DaemonKind


class LogKind(StrEnum):
    MASTER = "master"
    COLLECTOR = "collector"
    NEGOTIATOR = "negotiator"
    MATCH = "match"
    SCHEDD = "schedd"
    SHADOW = "shadow"
    STARTD = "startd"
    STARTER = "starter"

    @property
    def daemon(self) -> DaemonKind:
        """The daemon that serves this log."""
        others = {"match": "negotiator", "shadow": "schedd", "starter": "startd"}
        return DaemonKind(others.get(self, self))


class LogId(NamedTuple):
    kind: LogKind
    #: The name of the daemon that serves it; empty for the only one.
    name: str = ""
    #: For a starter, its slot, such as "slot1_2", and its job, after which some sites name the log.
    slot: str = ""
    job: str = ""
    #: Whether a person typed the name, which may then be short, or be the machine's.
    is_typed: bool = False

    def __str__(self) -> str:
        return f"{self.kind} {'@'.join(filter(None, (self.slot, self.name)))}".strip()


@dataclass(frozen=True, kw_only=True)
class CutRequest:
    #: The `LogCut.mark` after which to begin, if the file has that line.
    after: str = ""
    #: Extended regular expressions, for a line in lower case. All of `wanted` must match.
    wanted: Sequence[str] = ()
    unwanted: str = ""
    #: Keep only the last so many lines; 0 for all.
    most: int = 0
    #: Keep all that a starter wrote if one line of it is wanted, and what may prove to be so.
    by_starter: bool = False


@dataclass(frozen=True, kw_only=True)
class LogCut:
    """Lines out of one file."""

    #: Each with its number in the file.
    lines: Sequence[tuple[int, str]]
    #: Whether `CutRequest.most` left lines out.
    has_more: bool
    #: Whether the file has the line that `CutRequest.after` names.
    has_mark: bool
    #: Names the file's last whole line; empty if there is none.
    mark: str
    #: Tells this file from others, whatever it is renamed to.
    fingerprint: str
    #: The line which says that a rotation began this file, if one did.
    rotation: str


class LogFiles(Protocol):
    #: The log, with its daemon's full name.
    log: LogId
    #: Set if the daemon is down, and the files come from elsewhere.
    outage: str = ""

    def cuts(self, request: CutRequest) -> Iterator[LogCut]:
        """The present file, then the rotated ones, each read when it is due. Raises PoolError."""
        ...
