"""What the pools that stand in front of another have in common."""

from collections.abc import Collection, Mapping
from pathlib import Path

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Ability, Job, JobId, JobRef, KnobValue, Listing, Snapshot
from scheduler_core.pools.pool import FilePart, PolicyText, Pool, PoolInfo, Stream, Submission


class PoolWrapper(Pool):
    """Passes on only what reads, so a new kind of change is refused until a wrapper takes it up."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    @property
    def info(self) -> PoolInfo:
        return self._pool.info

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self._pool.snapshot(wait=wait)

    def slots(self) -> Snapshot:
        return self._pool.slots()

    def users(self) -> tuple[ClassAd, ...]:
        return self._pool.users()

    def identity(self) -> str:
        return self._pool.identity()

    def config(self, knob: str, *, startds: Collection[str] | None = None) -> list[KnobValue]:
        return self._pool.config(knob, startds=startds)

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

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        return self._pool.read_file(job, stream, start=start, limit=limit)

    def read_policy(self) -> PolicyText:
        return self._pool.read_policy()

    def submit(
        self, file: Path, macros: Mapping[str, str] | None = None, *, dry_run: bool = False
    ) -> Submission:
        if not dry_run:
            self._refuse(Ability.SUBMIT)
        return self._pool.submit(file, macros, dry_run=True)

    def close(self) -> None:
        self._pool.close()


def layers(pool: Pool) -> list[Pool]:
    """The pool and all that it stands in front of, the real one last."""
    return [pool, *layers(pool._pool)] if isinstance(pool, PoolWrapper) else [pool]
