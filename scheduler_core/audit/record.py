"""The record of one change to a pool. Its fields are a stored format: see docs/audit.md."""

from collections import Counter
from dataclasses import dataclass

from scheduler_core.model import Outcome
from scheduler_core.pools.pool import PoolId


@dataclass(frozen=True, kw_only=True)
class AuditItem:
    """What became of one job, machine, user or key of pool.toml."""

    subject: str = ""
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
    config: str = ""
    #: An `Action.name`.
    action: str
    #: The attribute or the setting that was changed.
    attribute: str = ""
    reason: str = ""
    note: str = ""
    commands: tuple[str, ...] = ()
    items: tuple[AuditItem, ...] = ()

    @property
    def pool_id(self) -> PoolId:
        return PoolId(self.pool, self.kind, self.config)

    @property
    def outcomes(self) -> str:
        counts = Counter(item.outcome for item in self.items)
        return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())

    @property
    def has_succeeded(self) -> bool:
        return all(item.outcome in (Outcome.DONE, Outcome.UNCHANGED) for item in self.items)
