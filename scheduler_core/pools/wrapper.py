"""Pools that stand in front of another."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Job, KnobValue, Listing, Snapshot
from scheduler_core.model.actions import SubmitJobs
from scheduler_core.model.daemon import DaemonId
from scheduler_core.model.daemon_config import DaemonConfig
from scheduler_core.model.daemon_log import LogFiles, LogId
from scheduler_core.model.needs import Needs
from scheduler_core.model.user_records import UserRecords
from scheduler_core.pools.finished_job import FinishedJob, FinishedJobs
from scheduler_core.pools.pool import (
    EVERY_JOB,
    FilePart,
    PolicyText,
    Pool,
    PoolInfo,
    Refs,
    Stream,
    Submission,
)


class PoolWrapper(Pool):
    """Passes on every read, and refuses every change unless a subclass overrides `perform`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    @property
    def info(self) -> PoolInfo:
        return self._pool.info

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self._pool.snapshot(wait=wait)

    def slots(self) -> Snapshot:
        return self._pool.slots()

    def snapshot_for(self, needs: Needs, *, wait: float | None = None) -> Snapshot:
        return self._pool.snapshot_for(needs, wait=wait)

    def slots_for(self, needs: Needs) -> Snapshot:
        return self._pool.slots_for(needs)

    def users(self) -> tuple[ClassAd, ...]:
        return self._pool.users()

    def user_records(self) -> UserRecords:
        return self._pool.user_records()

    def identity(self) -> str:
        return self._pool.identity()

    def config(self, knob: str, *, startds: Collection[str] | None = None) -> list[KnobValue]:
        return self._pool.config(knob, startds=startds)

    def daemon_config(self, daemon: DaemonId) -> DaemonConfig:
        return self._pool.daemon_config(daemon)

    def open_log(self, log: LogId) -> LogFiles:
        return self._pool.open_log(log)

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        return self._pool.jobs(refs, constraint, whole=whole)

    def jobs_for(self, expressions: Collection[Expr]) -> Listing:
        return self._pool.jobs_for(expressions)

    def has_unlisted(self, attribute: str) -> bool:
        return self._pool.has_unlisted(attribute)

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        return self._pool.history(refs, constraint, limit=limit)

    def scan_history(
        self, stop_at: Expr | None, attributes: Sequence[str] = (), *, limit: int = EVERY_JOB
    ) -> Listing:
        return self._pool.scan_history(stop_at, attributes, limit=limit)

    def finished_jobs(
        self, since: float, fields: Sequence[str] = FinishedJob._fields
    ) -> FinishedJobs:
        return self._pool.finished_jobs(since, fields)

    def node_history(self, dag: Job, since: float) -> Listing:
        return self._pool.node_history(dag, since)

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        return self._pool.read_file(job, stream, start=start, limit=limit)

    def read_policy(self) -> PolicyText:
        return self._pool.read_policy()

    def dry_run_submit(self, action: SubmitJobs) -> Submission:
        # Call the public method, which is the one that a program's own Pool overrides.
        return self._pool.submit(action.file, action.macros, dry_run=True)

    def close(self) -> None:
        self._pool.close()


class ReadOnlyPool(PoolWrapper):
    """Every change raises Refused."""

    @property
    def info(self) -> PoolInfo:
        inner = self._pool.info
        reading = frozenset(ability for ability in inner.abilities if not ability.changes_pool)
        return replace(inner, abilities=reading, is_read_only=True)


def layers(pool: Pool) -> list[Pool]:
    """The pool and all that it stands in front of, the real one last."""
    return [pool, *layers(pool._pool)] if isinstance(pool, PoolWrapper) else [pool]
