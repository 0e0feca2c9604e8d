"""The one interface to every kind of pool."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from scheduler_core.classad import ClassAd, Expr, holds
from scheduler_core.model import Job, JobId, JobRef, KnobValue, Listing, Snapshot, actions
from scheduler_core.model.actions import Ability, Action, JobAction, MachineAction, Result
from scheduler_core.model.daemon import DaemonId
from scheduler_core.model.daemon_config import DaemonConfig, DaemonSetting
from scheduler_core.model.daemon_log import LogFiles, LogId
from scheduler_core.model.needs import Needs
from scheduler_core.model.user_records import UserRecords
from scheduler_core.pools.finished_job import FinishedJob, FinishedJobs
from scheduler_core.pools.history_scan import read_finished_jobs

#: The jobs and clusters to read; None for all.
Refs = Collection[JobId | JobRef] | None
#: As a limit on jobs, this is none.
EVERY_JOB = 2**31 - 1


class PoolError(Exception):
    """A pool's failure, whose text is a sentence for the user."""


class BadRequest(PoolError):
    """The request or the input is wrong, and nothing was done."""


class Refused(PoolError):
    """The pool cannot or will not do this, and nothing was done."""


class NotWritten(Refused):
    """The job names a file that is not there."""


class Unreachable(PoolError):
    """The pool did not answer."""


class PoolId(NamedTuple):
    """What the audit trail and a recording know a pool by. The fields are as in PoolInfo."""

    name: str
    kind: str
    config: str = ""

    def is_same(self, other: "PoolId") -> bool:
        """A config that is not known fits any. An embedded pool's name is its folder's path."""
        pairs = zip(self, other if self.config and other.config else other[:2], strict=False)
        return all(one == two or _is_same_path(one, two) for one, two in pairs)

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(filter(None, (self.kind, self.config)))})"


def _is_same_path(*paths: str) -> bool:
    return all(map(os.path.isabs, paths)) and len(set(map(os.path.realpath, paths))) == 1


@dataclass(frozen=True, kw_only=True)
class PoolInfo:
    name: str
    #: The kind as shown to people: "dump", "recording", "live HTCondor" or "embedded".
    kind: str
    abilities: frozenset[Ability] = frozenset()
    #: False for a dump or a recorded moment, whose data never changes.
    is_live: bool = True
    is_read_only: bool = False
    #: For a recording, the moment that it shows, by the pool's clock.
    as_of: int | None = None
    #: The condor_config that chose the pool, where the name alone does not.
    config: str = ""

    @property
    def id(self) -> PoolId:
        return PoolId(self.name, self.kind, self.config)


@dataclass(frozen=True, kw_only=True)
class Submission:
    jobs: tuple[Job, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SubmitResult(Result):
    """The one result of a SubmitJobs."""

    submission: Submission


class PolicyText(NamedTuple):
    #: The file's text; empty if the pool has no pool.toml yet.
    text: str
    path: Path


class Stream(StrEnum):
    """A job's files, by their keys in a submit file."""

    OUTPUT = "output"
    ERROR = "error"
    LOG = "log"


@dataclass(frozen=True, kw_only=True)
class FilePart:
    #: Where the file is, as shown to people: a path, or a sandbox.
    place: str
    data: bytes
    #: Where `data` begins in the file, and the file's size. A sandbox gives only a file's end,
    #: and may not say either.
    start: int | None
    size: int | None


class Pool(Protocol):
    """A pool's calls block, may come from several threads at once, and raise only PoolError.

    What a pool does not list in `info.abilities` raises Refused, as the defaults here do. Every
    change goes through `perform`, so a pool overrides that and not the methods that call it.
    """

    @property
    def info(self) -> PoolInfo:
        """The pool's name and abilities. Never blocks."""
        ...

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        """The pool now. Cheap to call again and again: a pool paces its own reading.

        A source that fails keeps its last data, and its Feed says why. With `wait`, the call takes
        at most about that many seconds, and gives whatever has arrived. Jobs may not be whole.
        """
        ...

    def slots(self) -> Snapshot:
        """The slots now. The snapshot may leave out all else, to spare the schedds."""
        return self.snapshot()

    def snapshot_for(self, needs: Needs, *, wait: float | None = None) -> Snapshot:
        """As `snapshot`, but what is not needed may be left out.

        A slot's ad then raises NotFetched for what it lacks, and `widening` fetches that.
        """
        return self.snapshot(wait=wait)

    def slots_for(self, needs: Needs) -> Snapshot:
        """As `slots`, but their ads may have only what is needed."""
        return self.slots()

    def users(self) -> tuple[ClassAd, ...]:
        """`Snapshot.users`, read afresh."""
        return self.snapshot().users

    def user_records(self) -> UserRecords:
        """The schedds' records of users, read afresh. A dump has only those of `user_caps`."""
        return UserRecords.saved_in(self.snapshot())

    def identity(self) -> str:
        """Whom the pool takes us for; empty if it does not ask. Raises Refused, to say why not."""
        return ""

    def config(self, knob: str, *, startds: Collection[str] | None = None) -> list[KnobValue]:
        """A knob as each daemon has it now, or as only these startds have it."""
        value = self.snapshot().settings.get(knob.upper())
        if value is None:
            raise Refused(f"{self.info.name} ({self.info.kind}) does not know the value of {knob}")
        return [KnobValue(daemon="pool", name=self.info.name, value=value)]

    def daemon_config(self, daemon: DaemonId) -> DaemonConfig:
        """All of a daemon's settings. Its name may be as typed, or empty for the only one."""
        known = sorted(self.snapshot().settings.items())
        settings = [DaemonSetting(knob=knob, value=value, raw=value) for knob, value in known]
        gap = f"{self.info.name} ({self.info.kind}) knows only the knobs that the diagnoses use"
        return DaemonConfig("pool", self.info.name, settings, f"{gap}, and not their files")

    def open_log(self, log: LogId) -> LogFiles:
        """Find a daemon's log."""
        raise Refused(f"a {self.info.kind} has none of its daemons' logs")

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        """Read these jobs and factories afresh. The constraint always sees whole ads.

        A source that fails gives no jobs, and its Feed says why.
        """
        ...

    def jobs_for(self, expressions: Collection[Expr]) -> Listing:
        """Every job, with at least the attributes that these expressions read."""
        return self.jobs()

    def has_unlisted(self, attribute: str) -> bool:
        """Whether some job has this attribute, where a snapshot's jobs may not show it."""
        return False

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        """Jobs that have left the queue, newest first."""
        raise refusal(self.info, Ability.HISTORY)

    def scan_history(
        self, stop_at: Expr | None, attributes: Sequence[str] = (), *, limit: int = EVERY_JOB
    ) -> Listing:
        """Each schedd's history from its last record back to the first where `stop_at` holds.

        That record is left out, and `limit` is for each schedd. With `attributes`, the ads need
        have no others. The records are in the order of leaving, which is not quite that of time.
        """
        listing = self.history(limit=limit)
        jobs = takewhile(lambda job: not (stop_at and holds(stop_at, job.ad)), listing.jobs)
        return replace(listing, jobs=tuple(jobs))

    def finished_jobs(
        self, since: float, fields: Sequence[str] = FinishedJob._fields
    ) -> FinishedJobs:
        """At least the jobs that ended at or after `since`, with these of FinishedJob's fields."""
        return read_finished_jobs(self.scan_history, since, fields)

    def node_history(self, dag: Job, since: float) -> Listing:
        """At least those jobs of a DAG that left the queue after `since`. They may not be whole."""
        return self.history(constraint=Expr(f"DAGManJobId == {dag.id.cluster}"), limit=EVERY_JOB)

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        """Up to `limit` bytes of a whole job's file. A negative `start` counts from its end."""
        raise Refused(f"a {self.info.kind} has none of its jobs' files")

    def read_policy(self) -> PolicyText:
        raise refusal(self.info, Ability.POLICY)

    def dry_run_submit(self, action: actions.SubmitJobs) -> Submission:
        """The jobs that the submit would make."""
        raise refusal(self.info, Ability.SUBMIT)

    def perform(self, action: Action, targets: Sequence[Any]) -> list[Result]:
        """Make a change, and give the real outcomes. Targets are JobIds for jobs, else names."""
        raise refusal(self.info, action.ability)

    def act(self, action: JobAction, ids: Sequence[JobId]) -> list[Result]:
        """Act on exactly these jobs. See also `carry_out`."""
        return self.perform(action, ids)

    def act_on_machines(self, action: MachineAction, names: Sequence[str]) -> list[Result]:
        return self.perform(action, names)

    def act_on_accounts(self, action: actions.SetAccount, names: Sequence[str]) -> list[Result]:
        """Act on users named as in `users`. Another name is not found, and gets no record."""
        return self.perform(action, names)

    def replace_policy(self, text: str, *, replacing: str | None = None) -> None:
        """Apply and save a new pool.toml. It is refused if the saved one is not `replacing`."""
        self.perform(actions.ReplacePolicy(text, replacing), [self.info.name])

    def stop(self, *, kill_jobs: bool) -> None:
        self.perform(actions.StopDaemon(kill_jobs), [self.info.name])

    def reschedule(self) -> list[Result]:
        """Ask for matchmaking now."""
        return self.perform(actions.RescheduleJobs(), [self.info.name])

    def submit(
        self, file: Path, macros: Mapping[str, str] | None = None, *, dry_run: bool = False
    ) -> Submission:
        """Submit all of a submit file's jobs, or none."""
        action = actions.SubmitJobs(file, macros or {})
        if dry_run:
            return self.dry_run_submit(action)
        (result,) = self.perform(action, [self.info.name])
        assert isinstance(result, SubmitResult)
        return result.submission

    def close(self) -> None:
        """Let go of everything, and make calls in other threads return soon."""
        return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


#: The abilities that no command is named after.
_IN_WORDS = {
    Ability.ACCOUNTS: "a change to a user's share",
    Ability.USER_RECORDS: "disabling or capping a user",
    Ability.DAEMON_CONTROL: "a reconfig or a restart",
    Ability.DAEMON_LOGS: "daemons' logs",
    Ability.DAEMON_CONFIG: "daemons' settings",
}


def require(pool: Pool, ability: Ability) -> None:
    if ability not in pool.info.abilities:
        raise refusal(pool.info, ability)


def refusal(info: PoolInfo, ability: Ability) -> Refused:
    what = _IN_WORDS.get(ability, ability)
    if info.is_read_only and ability.changes_pool:
        return Refused(f"{info.name} ({info.kind}) is read-only: {what} is refused")
    return Refused(f"{info.name} ({info.kind}) does not offer {what}")
