"""The embedded scheduler as a Pool, through its daemon's socket."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any

from scheduler_core.classad import BudgetExceeded, Context, Expr, holds
from scheduler_core.model import Factory, Feed, Job, JobId, Listing, Snapshot, actions
from scheduler_core.model.actions import Ability, JobAction, MachineAction, Outcome, Result
from scheduler_core.model.daemon_log import LogFiles, LogId
from scheduler_core.model.job import Chosen, select
from scheduler_core.pools.embedded.cache import EmbeddedCache, receive_jobs
from scheduler_core.pools.embedded.connection import DaemonClient, Interrupted, connect_to_daemon
from scheduler_core.pools.pool import (
    EVERY_JOB,
    BadRequest,
    FilePart,
    PolicyText,
    Pool,
    PoolError,
    PoolInfo,
    Refs,
    Refused,
    Stream,
    Submission,
    SubmitResult,
    Unreachable,
    require,
)
from scheduler_core.wire import messages
from scheduler_core.wire.frames import Message

#: In the state folder of a daemon that was started in the background.
LOG_NAME = "daemon.log"
_IDS_PER_ACTION = 2_000
_STOP_SECONDS = 60
_ABILITIES = frozenset({
    Ability.HISTORY, Ability.HOLD, Ability.RELEASE, Ability.REMOVE, Ability.VACATE, Ability.EDIT,
    Ability.PRIORITY, Ability.DRAIN, Ability.RESCHEDULE, Ability.SUBMIT, Ability.ACCOUNTS,
    Ability.POLICY, Ability.STOP,
    Ability.DAEMON_LOGS, Ability.DAEMON_CONFIG,
})  # fmt: skip


class EmbeddedPool(Pool):
    """The pool whose daemon keeps its state in `state_dir`. Connects on first use."""

    def __init__(self, state_dir: str | os.PathLike[str], *, name: str = "") -> None:
        self.state_dir = Path(state_dir).absolute()
        self._name = name or str(self.state_dir)
        self._client = self._make_client()
        self._cache = EmbeddedCache(self._client, self._name)

    def _make_client(self) -> DaemonClient:
        return DaemonClient(partial(connect_to_daemon, self.state_dir))

    @property
    def info(self) -> PoolInfo:
        return PoolInfo(name=self._name, kind="embedded", abilities=_ABILITIES)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self._cache.snapshot(wait)

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        try:
            with self._client.connect({"kind": "jobs", **_narrowing(refs)}) as connection:
                jobs, last = receive_jobs(connection)
        except Unreachable as error:
            return self._listing((), str(error))
        factories = [Factory.of(messages.read_ad(ad)) for ad in last.get("factories", ())]
        listing = self._listing(_chosen(jobs, refs, constraint, last["now"]))
        return replace(listing, factories=_chosen(factories, refs, constraint, last["now"]))

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        return self._listing_of(islice(self._finished_jobs(refs, constraint, limit), limit))

    def scan_history(
        self, stop_at: Expr | None, attributes: Sequence[str] = (), *, limit: int = EVERY_JOB
    ) -> Listing:
        jobs = islice(self._finished_jobs(None, None, limit), limit)
        return self._listing_of(takewhile(lambda j: not (stop_at and holds(stop_at, j.ad)), jobs))

    def _listing_of(self, arriving: Iterator[Job]) -> Listing:
        try:
            return self._listing(tuple(arriving))
        except Unreachable as error:
            return self._listing((), str(error))

    def _finished_jobs(self, refs: Refs, constraint: Expr | None, limit: int) -> Iterator[Job]:
        request = {"kind": "history", "limit": limit if constraint is None else 2**31}
        before = 0
        while before is not None:
            page = self._client.ask({**request, **_narrowing(refs), "before": before})
            jobs = [Job.of(messages.read_ad(ad)) for ad in page["ads"]]
            yield from _chosen(jobs, refs, constraint, page["now"])
            before = page["next"]

    def _listing(self, jobs: tuple[Job, ...], problem: str = "") -> Listing:
        read_at = None if problem else time.time()
        feed = Feed(name=self._name, read_at=read_at, problem=problem, schedd="")
        return Listing(jobs=jobs, feeds=(feed,))

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        """Read with the caller's own rights, so that the daemon cannot be tricked into it."""
        from scheduler_core.pools.read_job_file import read_job_file
        from scheduler_core.transport.runner import LocalRunner

        return read_job_file(LocalRunner(), job, stream, start, limit, by_uid=True)

    def open_log(self, log: LogId) -> LogFiles:
        from scheduler_core.pools.cut_log import EmbeddedLog
        from scheduler_core.transport.runner import LocalRunner

        return EmbeddedLog(log, LocalRunner(), self.state_dir / LOG_NAME)

    def perform(self, action: actions.Action, targets: Sequence[Any]) -> list[Result]:
        require(self, action.ability)
        match action:
            case _ if isinstance(action, JobAction):
                return self._act_on_jobs(action, targets)
            case _ if isinstance(action, MachineAction):
                return self._act(action, list(targets), targets)
            case actions.SetAccount(actions.AccountSetting.USAGE, cores):
                request = {"kind": "set-usage", "names": list(targets), "cores": float(cores or 0)}
                return messages.read_results(self._change(request)["results"])
            case actions.SetAccount() | actions.CancelLease():
                raise Refused("an embedded pool keeps priorities and quotas in its pool.toml")
            case actions.SubmitJobs():
                submission = self._submit(action, dry_run=False)
                return [SubmitResult(self._name, Outcome.DONE, submission=submission)]
            case actions.RescheduleJobs():
                self._change({"kind": "reschedule"})
            case actions.ReplacePolicy(text, replacing):
                self._change({"kind": "replace-policy", "text": text, "replacing": replacing})
            case actions.StopDaemon(kill_jobs):
                self._client.ask({"kind": "stop", "kill_jobs": kill_jobs}, _STOP_SECONDS)
            case _:
                return super().perform(action, targets)
        return [Result(self._name, Outcome.DONE)]

    def _act_on_jobs(self, action: JobAction, ids: Sequence[JobId]) -> list[Result]:
        results: list[Result] = []
        for start in range(0, len(ids), _IDS_PER_ACTION):
            batch = ids[start : start + _IDS_PER_ACTION]
            try:
                results += self._act(action, messages.write_refs(batch), batch)
            except PoolError as error:
                if not results:
                    raise
                # Raising would say that nothing was done.
                return results + [Result(job, Outcome.DENIED, str(error)) for job in ids[start:]]
        return results

    def _act(
        self, action: JobAction | MachineAction, written: object, subjects: Sequence[JobId | str]
    ) -> list[Result]:
        request = {"kind": "act", "action": messages.write_action(action), "subjects": written}
        try:
            return messages.read_results(self._change(request)["results"])
        except Interrupted as error:
            return [Result(subject, Outcome.UNKNOWN, str(error)) for subject in subjects]

    def dry_run_submit(self, action: actions.SubmitJobs) -> Submission:
        return self._submit(action, dry_run=True)

    def _submit(self, action: actions.SubmitJobs, *, dry_run: bool) -> Submission:
        from scheduler_core.files.macros.lines import FileError
        from scheduler_core.files.submit.make_jobs import expand_submit

        next_cluster = count(1).__next__ if dry_run else self._reserve_cluster
        try:
            expanded = expand_submit(action.file, action.assignments(), next_cluster=next_cluster)
        except FileError as error:
            raise BadRequest(str(error)) from None
        warnings = expanded.warnings
        if expanded.jobs and not dry_run:
            request = {"kind": "submit", **messages.write_submit(expanded.clusters())}
            warnings = warnings + self._change(request)["warnings"]
        ids = (JobId(n, proc) for n, jobs in expanded.jobs.items() for proc in range(len(jobs)))
        return Submission(jobs=tuple(map(Job, ids, expanded.ads)), warnings=tuple(warnings))

    def _reserve_cluster(self) -> int:
        return int(self._client.change({"kind": "reserve-cluster"})["cluster"])

    def read_policy(self) -> PolicyText:
        """The daemon's pool.toml, which only admins may read."""
        answer = self._client.ask({"kind": "read-policy"})
        return PolicyText(answer["text"], Path(answer["path"]))

    def identity(self) -> str:
        return str(self._client.ask({"kind": "hello"})["user"])

    def daemon_pid(self) -> int:
        """Raises Unreachable if no daemon answers."""
        return int(self._client.ask({"kind": "hello"})["pid"])

    def close(self) -> None:
        self._client.close()

    def _change(self, request: Message) -> Message:
        answer = self._client.change(request)
        self._cache.catch_up()
        return answer


def _narrowing(refs: Refs) -> Message:
    """The request's refs. Past its limit, the daemon sends every job and `_chosen` narrows."""
    if refs is None or len(refs) > messages.MAX_IDS_PER_REQUEST:
        return {}
    return {"refs": messages.write_refs(refs)}


def _chosen(
    jobs: list[Chosen], refs: Refs, constraint: Expr | None, now: float
) -> tuple[Chosen, ...]:
    # Constraints run here, so that a costly one stalls nobody else.
    try:
        return select(jobs, refs, constraint, Context(now=now))
    except BudgetExceeded as error:
        raise BadRequest(f"the constraint was stopped: {error}") from None
