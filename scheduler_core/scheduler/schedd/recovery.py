"""Picking up from saved records, after a stop, a crash or a reboot."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.model import JobId, JobStatus
from scheduler_core.model.drain_note import DrainNote
from scheduler_core.policy.fair_share import UsageAccount
from scheduler_core.scheduler.commands import AdoptRun, Signal, SignalRun, StartRun
from scheduler_core.scheduler.lifecycle.claims import claim
from scheduler_core.scheduler.lifecycle.idle_jobs import clock_jumped, enqueue
from scheduler_core.scheduler.lifecycle.job_policy import track_periodic_policy
from scheduler_core.scheduler.lifecycle.leases import renew_all
from scheduler_core.scheduler.lifecycle.stop import send_kill, send_vacate
from scheduler_core.scheduler.schedd.factories import add_factory
from scheduler_core.scheduler.startd.reconfig import add_retired_machine
from scheduler_core.scheduler.state import saved_form
from scheduler_core.scheduler.state.jobs import Activity, Cluster, Grant, LiveRun, Phase, QueuedJob
from scheduler_core.scheduler.state.state import State
from scheduler_core.scheduler.step import RecordKey

_CLASSIFYING_KEYS = frozenset({"owner", "acctgroup", "acctapplication", "jobstatus", "jobprio"})


def load(state: State, saved: Iterable[tuple[RecordKey, str]]) -> None:
    """Fill the state from saved records. Raises ValueError for a damaged one."""
    by_kind: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for (kind, name), text in saved:
        by_kind[kind][name] = text
    loader = _Loader(state)
    readers = {
        saved_form.POOL: loader.counters,
        saved_form.RESERVED: loader.reserved,
        saved_form.RECEIPT: loader.receipt,
        saved_form.USAGE: loader.usage,
        saved_form.CLUSTER: loader.cluster,
        saved_form.JOB: loader.job,
        saved_form.RUN: loader.run,
        saved_form.MACHINE: loader.machine,
    }
    if unknown := by_kind.keys() - readers.keys():
        raise ValueError(f"there are records of an unknown kind, {min(unknown)!r}")
    if by_kind[saved_form.JOB] and not by_kind[saved_form.POOL]:
        raise ValueError("the record of the pool's counters is missing")
    for kind, read in readers.items():
        for name, text in by_kind.pop(kind, {}).items():
            try:
                read(name, json.loads(text))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise ValueError(f"the record of {kind} {name} is damaged: {error!r}") from None
    state.jobs = dict(sorted(state.jobs.items()))
    for job in list(state.jobs.values()) if state.factories else ():
        if factory := state.factories.get(job.id.cluster):
            if job.is_unmade:
                factory.unmade.append(state.jobs.pop(job.id))
            else:
                factory.made.append(job)
    state.runs = dict(sorted(state.runs.items(), key=lambda pair: pair[1].place))
    state.reserved_clusters = dict(sorted(state.reserved_clusters.items()))
    state.receipts = {key: text for _, key, text in sorted(loader.receipts)}


def resume_after_restart(state: State) -> None:
    """Repeat the commands that the stop may have lost, and put the idle jobs back in line."""
    renew_all(state)
    for run in state.runs.values():
        _resume_run(state, run)
    for job in list(state.jobs.values()):
        track_periodic_policy(state, job)
        enqueue(state, job)
    clock_jumped(state)


def _resume_run(state: State, run: LiveRun) -> None:
    commands = state.out.commands
    if run.activity is Activity.KILLING:
        send_kill(state, run)
    elif run.phase is Phase.LAUNCHED:
        commands.append(StartRun(run.for_backend()))
    else:
        commands.append(AdoptRun(run.for_backend()))
        if run.job.ad.integer("TotalSuspensions"):
            signal = Signal.SUSPEND if run.activity is Activity.SUSPENDED else Signal.CONTINUE
            commands.append(SignalRun(run.for_backend(), signal))
        if run.activity is Activity.VACATING:
            send_vacate(state, run)


def _job_id(text: str) -> JobId:
    cluster, proc = text.split(".")
    return JobId(int(cluster), int(proc))


class _Loader:
    def __init__(self, state: State) -> None:
        self._state = state
        self._clusters: dict[int, Cluster] = {}
        self._shared_expr = cache(Expr)
        self._shared_account = cache(UsageAccount)
        self._shared_name = cache(str)
        self._usual: dict[Cluster, tuple[UsageAccount, JobStatus, int]] = {}
        self.receipts: list[tuple[float, str, str]] = []

    def counters(self, _: str, record: Any) -> None:
        self._state.token = str(record["token"])
        self._state.next_cluster = int(record["next_cluster"])

    def reserved(self, name: str, record: Any) -> None:
        self._state.reserved_clusters[int(name)] = int(record["uid"])

    def receipt(self, name: str, record: Any) -> None:
        self.receipts.append((float(record["at"]), name, saved_form.encode(record)))

    def usage(self, name: str, record: Any) -> None:
        balance = self._state.balance(self._shared_account(*json.loads(name)))
        balance.recent, balance.core_seconds = float(record["recent"]), record["core_seconds"]
        balance.as_of -= max(0.0, self._state.now.wall - record["at"])

    def cluster(self, name: str, record: Any) -> None:
        exprs = {self._shared_name(n): self._shared_expr(text) for n, text in record["ad"].items()}
        cluster = Cluster(int(name), ClassAd(exprs), int(record["uid"]))
        self._clusters[cluster.number] = cluster
        self._usual[cluster] = self._classify(cluster.common)
        if factory := add_factory(self._state, cluster):
            factory.is_paused = record.get("paused", False)

    def job(self, name: str, record: Any) -> None:
        job_id = _job_id(name)
        cluster = self._clusters[job_id.cluster]
        cluster.size += 1
        job = self._state.jobs[job_id] = QueuedJob(
            job_id,
            cluster,
            *self._usual[cluster],
            runs_launched=record.get("runs", 0),
            was_on_time=record.get("on_time", False),
            has_unsettled_exit=record.get("unsettled_exit", False),
            is_unmade=record.get("unmade", False),
            kept_run=record.get("kept_run", ""),
            avoids=record.get("avoids", ""),
            revision=self._state.revision,
        )
        if own := record.get("ad"):
            job.set_own({
                name: text if is_simple_literal(text) else self._shared_expr(text)
                for name, text in own.items()
            })  # fmt: skip
            if not _CLASSIFYING_KEYS.isdisjoint(job.own_keys):
                job.account, job.status, job.priority = self._classify(job.ad)

    def _classify(self, ad: ClassAd) -> tuple[UsageAccount, JobStatus, int]:
        account = self._shared_account(*map(ad.string, ("Owner", "AcctGroup", "AcctApplication")))
        return account, JobStatus(ad.integer("JobStatus")), ad.integer("JobPrio")

    def run(self, name: str, record: Any) -> None:
        state = self._state
        grant = Grant(**{**record["grant"], "gpus": tuple(record["grant"]["gpus"])})
        if grant.machine:
            add_retired_machine(state, grant.machine)
        run = LiveRun(
            name,
            state.jobs[_job_id(record["job"])],
            grant,
            float(record["entered_state"]),
            float(record["entered_activity"]),
            state.now.monotonic,
            Phase(record["phase"]),
            Activity(record["activity"]),
            record["stop_reason"],
            record["expired"],
            place=int(record.get("place", 0)),
        )
        claim(state, run)

    def machine(self, name: str, record: Any) -> None:
        if machine := self._state.machines.get(name):
            machine.drain = DrainNote(**record.get("note", {})) if record["draining"] else None
        else:
            self._state.out.changes[RecordKey(saved_form.MACHINE, name)] = None
