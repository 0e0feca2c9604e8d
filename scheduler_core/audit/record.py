"""The record of one change to a pool. The record is a stored format: see docs/audit.md."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from scheduler_core.model import Outcome
from scheduler_core.model.units import LAST_DATE

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class AuditItem:
    """What became of one job, machine, user or key of pool.toml."""

    subject: str
    owner: str = ""
    #: The old value: empty if it was not set, and None if it could not be read.
    old: str | None = ""
    new: str = ""
    outcome: str = Outcome.UNKNOWN
    message: str = ""
    #: Tells this job from a later one with its number, and this hold from a later one.
    stamp: str = ""


@dataclass(frozen=True, kw_only=True)
class AuditRecord:
    id: str
    #: Unix time, by this machine's clock.
    time: float
    #: The login that ran the program, and whom the pool took that for.
    user: str
    identity: str = ""
    pool: str
    kind: str
    #: An `Action.name`.
    action: str
    #: The attribute or the setting that was changed.
    attribute: str = ""
    reason: str = ""
    note: str = ""
    commands: tuple[str, ...] = ()
    items: tuple[AuditItem, ...] = ()

    @property
    def outcomes(self) -> str:
        counts = Counter(item.outcome for item in self.items)
        return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())

    @property
    def has_succeeded(self) -> bool:
        return all(item.outcome in (Outcome.DONE, Outcome.UNCHANGED) for item in self.items)


def written(record: AuditRecord) -> dict[str, Any]:
    items = [{k: v for k, v in vars(item).items() if v != ""} for item in record.items]
    return {key: value for key, value in vars(record).items() if value != ""} | {"items": items}


def read_record(document: Mapping[str, Any]) -> AuditRecord:
    """Ignores keys of a later release. Raises ValueError, TypeError or LookupError."""
    if not 0 <= float(document["time"]) < LAST_DATE:
        raise ValueError("the time is no date")
    others = {
        "time": float(document["time"]),
        "commands": tuple(map(str, document["commands"])),
        "items": tuple(_read(AuditItem, item, {}) for item in document["items"]),
    }
    return _read(AuditRecord, document, others)


_Kept = TypeVar("_Kept", AuditItem, AuditRecord)
_KEYS = {kind: {field.name for field in fields(kind)} for kind in (AuditItem, AuditRecord)}


def _read(kind: type[_Kept], document: Mapping[str, Any], others: Mapping[str, Any]) -> _Kept:
    texts = {key: document[key] for key in _KEYS[kind].intersection(document) - others.keys()}
    for key, text in texts.items():
        if not isinstance(text, str) and (key, text) != ("old", None):
            raise ValueError(f"{key} is not text")
    return kind(**texts, **others)
