"""The Pool interface over HTCondor's tools."""

import os
import re
import socket
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.references import names_in
from scheduler_core.classad.syntax.strings import quote_name
from scheduler_core.condor_cli.config_val import all_settings, ask_daemons
from scheduler_core.condor_cli.constraints import Number
from scheduler_core.condor_cli.daemon_address import NoSuchDaemon, find_daemon
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.submit import BadSubmitFile, SubmitFile
from scheduler_core.condor_cli.tools import BadConstraint, Denied, Tools
from scheduler_core.model import Feed, KnobValue, Listing, Snapshot, actions
from scheduler_core.model.actions import Ability, Action, JobAction, Outcome, Result, SubmitJobs
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_config import DaemonConfig
from scheduler_core.model.daemon_log import LogFiles, LogId
from scheduler_core.model.job import Factory, Job, JobId, JobRef
from scheduler_core.model.needs import EXTRA_PARTS, Needs
from scheduler_core.model.user_records import UserRecords
from scheduler_core.pools.condor import draining, qusers, userprio
from scheduler_core.pools.condor.cache.feed_reader import Deadline
from scheduler_core.pools.condor.cache.job_projection import Projection
from scheduler_core.pools.condor.cache.schedds import ScheddList
from scheduler_core.pools.condor.cache.snapshots import PoolCache
from scheduler_core.pools.condor.daemon_logs import FetchedLog
from scheduler_core.pools.condor.job_actions import act_on_schedd, outcome_of
from scheduler_core.pools.condor.job_files import JobFiles
from scheduler_core.pools.condor.node_history import finished_nodes
from scheduler_core.pools.condor.ssh_to_job import ssh_to_job
from scheduler_core.pools.pool import (
    EVERY_JOB,
    BadRequest,
    FilePart,
    Pool,
    PoolInfo,
    Refs,
    Refused,
    Stream,
    Submission,
    SubmitResult,
    Unreachable,
    require,
)
from scheduler_core.pools.schedd_names import check_schedds
from scheduler_core.support.poller import at_once
from scheduler_core.transport.runner import LocalRunner, Runner, ToolError

#: Reads one schedd, given its jobs' `JobId.schedd` and the numbers wanted of it, if not all.
Reader = Callable[[Schedd, str, list[Number] | None], Listing]
_ABILITIES = frozenset({
    Ability.HISTORY, Ability.HOLD, Ability.RELEASE, Ability.REMOVE, Ability.VACATE, Ability.EDIT,
    Ability.PRIORITY, Ability.DRAIN, Ability.RESCHEDULE, Ability.SUBMIT, Ability.ACCOUNTS,
    Ability.SUSPEND, Ability.USER_RECORDS, Ability.DAEMON_CONTROL,
    Ability.SSH_TO_JOB,
    Ability.DAEMON_LOGS, Ability.DAEMON_CONFIG,
})  # fmt: skip


class CondorPool(Pool):
    """A live pool. `pool` names its collector, and `schedd` narrows it to one schedd."""

    def __init__(
        self,
        *,
        pool: str | None = None,
        schedd: str | None = None,
        runner: Runner | None = None,
        host: str = "",
    ) -> None:
        """`host` names the machine on which `runner` runs the tools, if that is another one."""
        if pool and pool.startswith("-"):
            raise BadRequest(f"{pool!r} is not a collector's name or address")
        self._tools = Tools(runner or LocalRunner(), pool or None)
        self._host = host
        place = " in ".join(filter(None, (schedd, pool)))
        self._name = " via ".join(filter(None, (place, host))) or socket.gethostname()
        config = os.environ.get("CONDOR_CONFIG") or "/etc/condor/condor_config"
        self._config = "" if pool or host else os.path.abspath(config)
        self._schedd_list = ScheddList(self._tools, schedd or None)
        self._cache = PoolCache(self._tools, self._schedd_list)
        self._projection = Projection()
        self._files = JobFiles(self._tools)

    @property
    def info(self) -> PoolInfo:
        return PoolInfo(
            name=self._name, kind="live HTCondor", abilities=_ABILITIES, config=self._config
        )

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        return self.snapshot_for(Needs().also(*EXTRA_PARTS).reading_whole(), wait=wait)

    def snapshot_for(self, needs: Needs, *, wait: float | None = None) -> Snapshot:
        return self._cache.snapshot(needs, wait)

    def slots(self) -> Snapshot:
        return self._cache.slots(Needs().reading_whole(), fresh=True)

    def slots_for(self, needs: Needs) -> Snapshot:
        return self._cache.slots(needs, fresh=False)

    def users(self) -> tuple[ClassAd, ...]:
        with _asking("negotiator"):
            return self._cache.users()

    def user_records(self) -> UserRecords:
        return qusers.read_records(self._schedd_list, self._schedds())

    def identity(self) -> str:
        schedd = min(self._reachable_schedds().values(), key=lambda each: each.address is not None)
        try:
            return schedd.identity()
        except ToolError as error:
            kind = Refused if isinstance(error, Denied) else Unreachable
            raise kind(f"{schedd.name}: {error}") from None

    def config(self, knob: str, *, startds: Collection[str] | None = None) -> list[KnobValue]:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", knob):
            raise BadRequest(f"{knob!r} is not a knob's name; write such as UPDATE_INTERVAL")
        with _asking("collector"):
            return ask_daemons(self._tools, knob, startds, self._cache.health.absent_addresses)

    def daemon_config(self, daemon: DaemonId) -> DaemonConfig:
        try:
            with _asking("collector"):
                name = daemon.name or self._only(daemon.kind)
                daemon, address = find_daemon(self._tools, daemon.kind, name)
        except NoSuchDaemon as error:
            raise BadRequest(str(error)) from None
        with _asking(str(daemon)):
            return DaemonConfig(*daemon, all_settings(self._tools, address))

    def open_log(self, log: LogId) -> LogFiles:
        if not log.name:
            log = log._replace(name=self._only(log.kind.daemon), is_typed=False)
        with _asking("collector"):
            return FetchedLog(self._tools, log)

    def _only(self, kind: DaemonKind) -> str:
        """The name of the schedd that this pool is narrowed to, or has alone. Else empty."""
        only = self._schedds().get("") if kind is DaemonKind.SCHEDD else None
        return only.name if only else ""

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        def read(schedd: Schedd, label: str, numbers: list[Number] | None) -> Listing:
            # Factories first, so that a job made meanwhile is listed or still counts as unmade.
            factories = [Factory.of(ad, label) for ad in _factories(schedd, numbers, constraint)]
            if whole:
                jobs = [Job.of(ad, label) for ad in schedd.jobs(_of_jobs(numbers), constraint)]
            else:
                jobs = self._projection.jobs(schedd, label, _of_jobs(numbers), constraint)
            jobs.sort(key=lambda job: job.id)
            return Listing(jobs=tuple(jobs), factories=tuple(factories))

        return self._gather(refs, read)

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        def read(schedd: Schedd, label: str, numbers: list[Number] | None) -> Listing:
            ads = schedd.history(_of_jobs(numbers), constraint, limit) if limit > 0 else []
            return Listing(jobs=tuple(Job.of(ad, label) for ad in ads))

        listing = self._gather(refs, read)
        jobs = sorted(listing.jobs, key=lambda job: -job.ad.integer("EnteredCurrentStatus"))
        return replace(listing, jobs=tuple(jobs[:limit]))

    def scan_history(
        self, stop_at: Expr | None, attributes: Sequence[str] = (), *, limit: int = EVERY_JOB
    ) -> Listing:
        def read(schedd: Schedd, label: str, _: list[Number] | None) -> Listing:
            ads = schedd.history(None, None, limit, stop_at=stop_at, attributes=attributes)
            return Listing(jobs=tuple(Job.of(ad, label, is_whole=not attributes) for ad in ads))

        return self._gather(None, read)

    def node_history(self, dag: Job, since: float) -> Listing:
        return self._gather([dag.id], lambda schedd, *_: finished_nodes(schedd, dag, since))

    def jobs_for(self, expressions: Collection[Expr]) -> Listing:
        def read(schedd: Schedd, label: str, _: list[Number] | None) -> Listing:
            projection = Projection(name for expr in expressions for name in names_in(expr))
            return Listing(jobs=tuple(projection.jobs(schedd, label)))

        return self._gather(None, read)

    def has_unlisted(self, attribute: str) -> bool:
        having = Expr(f'unparse({quote_name(attribute)}) != ""')

        def has_one(schedd: Schedd) -> bool:
            with suppress(ToolError):  # Its feed will tell of that.
                return bool(schedd.jobs(None, having, attributes=["ProcId"], limit=1))
            return False

        return any(at_once(has_one, self._cache.answering_schedds()))

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        schedds = self._reachable_schedds()
        if job.id.schedd not in schedds:
            raise BadRequest(f"job {job.id} is of none of this pool's schedds")
        schedd = schedds[job.id.schedd]
        hosts = {ad.string("Name"): ad.string("Machine") for ad in self._schedd_list.ads}
        host = hosts.get(schedd.name) or schedd.name.rpartition("@")[2]
        return self._files.read(schedd, host, job, stream, start, limit)

    def _schedds(self) -> dict[str, Schedd]:
        self._schedd_list.settle(Deadline(None))
        return self._schedd_list.schedds

    def _gather(self, refs: Refs, read: Reader) -> Listing:
        """Ask only the schedds that `refs` can mean, so that another's silence costs nothing."""
        schedds = self._schedds()
        if refs and not self._schedd_list.gaps:
            check_schedds(refs, [schedd.name for schedd in schedds.values()])

        def ask(label: str) -> Listing:
            schedd = schedds[label]
            numbers = None if refs is None else _numbers_at(schedd, refs)
            if numbers == []:
                return Listing()
            try:
                listing = read(schedd, label, numbers)
                feed = Feed(name=schedd.name, read_at=time.time(), schedd=label)
            except BadConstraint as error:
                raise BadRequest(str(error)) from None
            except ToolError as error:
                listing = Listing()
                feed = Feed(name=schedd.name, read_at=None, problem=str(error), schedd=label)
            return replace(listing, feeds=(feed,))

        parts = at_once(ask, list(schedds))
        return Listing(
            jobs=tuple(chain.from_iterable(part.jobs for part in parts)),
            factories=tuple(chain.from_iterable(part.factories for part in parts)),
            feeds=(*chain.from_iterable(part.feeds for part in parts), *self._schedd_list.gaps),
        )

    def perform(self, action: Action, targets: Sequence[Any]) -> list[Result]:
        require(self, action.ability)
        match action:
            case _ if isinstance(action, JobAction):
                return self._act_on_jobs(action, targets)
            case actions.Drain() | actions.CancelDrain():
                with _asking("collector"):
                    results = draining.drain_or_cancel(self._tools, action, targets)
                self._cache.reread_slots()
                return results
            case _ if isinstance(action, actions.UserAction):
                schedds = self._reachable_schedds()
                return qusers.act_on_users(self._schedd_list, schedds, action, targets)
            case actions.SetAccount() | actions.CancelLease():
                with _asking("negotiator"):
                    results = userprio.act_on_accounts(self._tools, action, targets)
                with suppress(Unreachable):
                    self.users()
                return results
            case actions.Reconfig() | actions.Restart():
                from scheduler_core.pools.condor.daemon_control import act_on_daemons

                with _asking("collector"):
                    results = act_on_daemons(self._tools, action, targets)
                self._cache.reread_daemons_soon()
                return results
            case actions.SshToJob():
                return [ssh_to_job(self._reachable_schedds(), each) for each in targets]
            case actions.RescheduleJobs():
                return at_once(_reschedule, list(self._reachable_schedds().values()))
            case SubmitJobs():
                advice = "; look in the queue before you submit again"
                with self._submitting(action, advice) as file:
                    return [SubmitResult(self._name, Outcome.DONE, submission=self._submit(file))]
        return super().perform(action, targets)

    def _act_on_jobs(self, action: JobAction, ids: Sequence[JobId]) -> list[Result]:
        schedds = self._reachable_schedds()
        by_name = {schedd.name: schedd for schedd in schedds.values()} | schedds
        if len(schedds) > 1 and not all(each.schedd for each in ids):
            raise BadRequest("this pool has several schedds, so each job's id must name one")

        def act_at(name: str) -> list[Result]:
            here = [each for each in ids if each.schedd == name]
            if name not in by_name:
                return [Result(each, Outcome.NOT_FOUND, "no such schedd") for each in here]
            answers = act_on_schedd(by_name[name], action, [each[:2] for each in here])
            done = [key for key, (outcome, _) in answers.items() if outcome is Outcome.DONE]
            self._cache.reread_jobs(by_name[name], done)
            return [Result(each, *answers[each[:2]]) for each in here]

        names = list(dict.fromkeys(each.schedd for each in ids))
        results = {each.subject: each for each in chain.from_iterable(at_once(act_at, names))}
        return [results[each] for each in ids]

    def _reachable_schedds(self) -> dict[str, Schedd]:
        if schedds := self._schedds():
            return schedds
        raise Unreachable("; ".join(f"{gap.name}: {gap.problem}" for gap in self._schedd_list.gaps))

    def dry_run_submit(self, action: SubmitJobs) -> Submission:
        with self._submitting(action) as file:
            ads, warnings = file.dry_run()
        return Submission(jobs=tuple(map(Job.of, ads)), warnings=tuple(warnings))

    @contextmanager
    def _submitting(self, action: SubmitJobs, advice: str = "") -> Iterator[SubmitFile]:
        """Turn condor_submit's failures into PoolErrors."""
        try:
            yield SubmitFile(self._tools.runner, action)
        except BadSubmitFile as error:
            raise BadRequest(f"on {self._host}: {error}" if self._host else str(error)) from None
        except Denied as error:
            raise Refused(f"the schedd refused {action.file} (condor_submit: {error})") from None
        except ToolError as error:
            raise Unreachable(f"schedd: {error}{advice}") from None

    def _submit(self, description: SubmitFile) -> Submission:
        schedds = self._reachable_schedds()
        usual = [label for label, each in schedds.items() if not label or each.address is None]
        if not usual:
            raise BadRequest(f"choose the schedd to submit to: {', '.join(schedds)}")
        label = usual[0]
        counts, warnings = description.submit(schedds[label])
        ids = [JobId(cluster, proc, label) for cluster in counts for proc in range(counts[cluster])]
        queued = self.jobs(ids, whole=False).job_by_id
        self._cache.reread_jobs(
            schedds[label], [*(each[:2] for each in queued), *((each, -1) for each in counts)]
        )
        jobs = tuple(queued.get(each) or _known_by_id_alone(each) for each in ids)
        return Submission(jobs=jobs, warnings=tuple(warnings))

    def close(self) -> None:
        self._tools.runner.close()


@contextmanager
def _asking(daemon: str) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise Unreachable(f"{daemon}: {error}") from None


def _reschedule(schedd: Schedd) -> Result:
    try:
        schedd.reschedule()
    except ToolError as error:
        return Result(schedd.name, outcome_of(error), str(error))
    return Result(schedd.name, Outcome.DONE, "asked for a negotiation cycle")


def _known_by_id_alone(job: JobId) -> Job:
    """Stands for a new job that has run already, or that its factory has yet to make."""
    return Job(job, ClassAd({"ClusterId": job.cluster, "ProcId": job.proc}), is_whole=False)


def _numbers_at(schedd: Schedd, refs: Collection[JobId | JobRef]) -> list[Number]:
    spellings = ("", schedd.name)
    return [(ref.cluster, ref.proc) for ref in refs if ref.schedd in spellings]


def _of_jobs(numbers: list[Number] | None) -> list[Number] | None:
    return None if numbers is None else [number for number in numbers if number[1] != -1]


def _factories(
    schedd: Schedd, numbers: list[Number] | None, constraint: Expr | None
) -> list[ClassAd]:
    if numbers is None:
        return schedd.factories(constraint)
    clusters = {cluster for cluster, proc in numbers if proc in (None, -1)}
    ads = schedd.factories(constraint) if clusters else []
    return [ad for ad in ads if ad.integer("ClusterId") in clusters]
