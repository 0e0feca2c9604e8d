"""A pool that can only be read."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from scheduler_core.classad import Expr
from scheduler_core.model import Ability, JobId, JobRef, Listing, Snapshot
from scheduler_core.pools.pool import Pool, PoolInfo, Submission


class ReadOnlyPool(Pool):
    """Passes on only what reads, so a new kind of change is refused without a word added here."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    @property
    def info(self) -> PoolInfo:
        inner = self._pool.info
        reading = frozenset(ability for ability in inner.abilities if not ability.changes_pool)
        return replace(inner, abilities=reading, is_read_only=True)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self._pool.snapshot(wait=wait)

    def slots(self) -> Snapshot:
        return self._pool.slots()

    def jobs(
        self,
        refs: Collection[JobId | JobRef] | None = None,
        constraint: Expr | None = None,
        *,
        whole: bool = True,
    ) -> Listing:
        return self._pool.jobs(refs, constraint, whole=whole)

    def history(
        self,
        refs: Collection[JobId | JobRef] | None = None,
        constraint: Expr | None = None,
        *,
        limit: int = 1000,
    ) -> Listing:
        return self._pool.history(refs, constraint, limit=limit)

    def submit(
        self, file: Path, macros: Mapping[str, str] | None = None, *, dry_run: bool = False
    ) -> Submission:
        if not dry_run:
            self._refuse(Ability.SUBMIT)
        return self._pool.submit(file, macros, dry_run=True)

    def close(self) -> None:
        self._pool.close()
