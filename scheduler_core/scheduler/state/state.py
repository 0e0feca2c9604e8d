"""Everything that the scheduler knows."""

import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple, TypeAlias

from scheduler_core.classad import ClassAd, Context, Storable
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import JobId
from scheduler_core.policy.fair_share import Balance, Ledger, UsageAccount
from scheduler_core.policy.job_policy import JobPolicy
from scheduler_core.scheduler.events import Caller, RunId
from scheduler_core.scheduler.state.autoclusters import Autoclusters
from scheduler_core.scheduler.state.jobs import (
    Autocluster,
    Cluster,
    Fit,
    JobFactory,
    LiveRun,
    QueuedJob,
)
from scheduler_core.scheduler.state.machine import MachineState
from scheduler_core.scheduler.state.timers import Timers
from scheduler_core.scheduler.step import Host, Instant, JobEvent, JobEventKind, Step

#: How many timers, reviews, matches or policy checks one Tick does of each.
WORK_PER_TICK = 200
#: Ordinary expressions take far fewer steps. One that takes more uses up the rest of a Tick.
_QUICK_STEPS = 3_000
#: ("machine", name), ("group", name), ("application", name) or ("route", name).
Subject: TypeAlias = tuple[str, str]
_LOG_KEYS = frozenset({"userlog"})


class Reservation(NamedTuple):
    """Room that is being kept for a job that smaller ones would overtake for ever."""

    job: QueuedJob
    fit: Fit


@dataclass(slots=True, eq=False)
class Unsaved:
    """What has changed in this step. `saved_form` turns it into text when the step ends."""

    jobs: dict[QueuedJob, None] = field(default_factory=dict)
    clusters: dict[Cluster, None] = field(default_factory=dict)
    runs: dict[LiveRun, None] = field(default_factory=dict)
    accounts: dict[UsageAccount, None] = field(default_factory=dict)
    machines: dict[MachineState, None] = field(default_factory=dict)
    counters: bool = False


@dataclass(slots=True, eq=False)
class State:
    config: PoolConfig
    host: Host
    now: Instant
    random: random.Random
    #: Makes run ids differ from those of any other pool.
    token: str
    next_cluster: int = 1
    #: Cluster numbers that were handed out and not yet used, with who has each.
    reserved_clusters: dict[int, int] = field(default_factory=dict)
    #: Replies by request, as saved, oldest first.
    receipts: dict[str, str] = field(default_factory=dict)

    jobs: dict[JobId, QueuedJob] = field(default_factory=dict)
    factories: dict[int, JobFactory] = field(default_factory=dict)
    runs: dict[RunId, LiveRun] = field(default_factory=dict)
    machines: dict[str, MachineState] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)
    group_cores: Counter[str] = field(default_factory=Counter)
    limits_held: dict[str, float] = field(default_factory=dict)

    policy: JobPolicy = field(default_factory=JobPolicy)
    #: Ordered sets: jobs with a policy of their own, and idle ones with a deferral time.
    watched: dict[QueuedJob, None] = field(default_factory=dict)
    deferred: dict[QueuedJob, None] = field(default_factory=dict)
    #: The jobs that this round of periodic policy has yet to look at.
    unswept: list[QueuedJob] = field(default_factory=list)
    #: What is outside its opening hours, with when it opens.
    closed: dict[Subject, float | None] = field(default_factory=dict)
    probe_ads: dict[str, ClassAd] = field(default_factory=dict)
    #: By probe: every attribute that it has set, whether or not it does now.
    probed_names: dict[str, set[str]] = field(default_factory=dict)
    #: The host's load average, our jobs' part of it, and the monotonic time of those.
    load: float = 0.0
    own_load: float = 0.0
    load_as_of: float = 0.0
    #: The admin's problems that have been reported, and are not to be again.
    reported: set[str] = field(default_factory=set)

    autoclusters: Autoclusters = field(default_factory=Autoclusters)
    needs_negotiation: bool = False
    #: Rises whenever a job that found no slot might now find one.
    epoch: int = 0
    reservation: Reservation | None = None
    #: Jobs that wait for their owner's own runs, each with the autoclusters that gave way to it.
    held_back: dict[QueuedJob, set[Autocluster]] = field(default_factory=dict)

    timers: "Timers[State]" = field(default_factory=Timers)
    wall_timers: "Timers[State]" = field(default_factory=Timers)
    #: Wall-clock timers for missed deferral times. They fire only when matchmaking is idle, so that
    #: our delay is never a miss.
    miss_timers: "Timers[State]" = field(default_factory=Timers)
    work_left: int = WORK_PER_TICK

    revision: int = 1
    unsaved: Unsaved = field(default_factory=Unsaved)
    out: Step = field(default_factory=Step)

    @property
    def zone(self) -> tzinfo:
        return self.config.zone or self.host.zone

    @property
    def context(self) -> Context:
        return Context(self.now.wall, self.random.random)

    @property
    def quick_context(self) -> Context:
        return Context(self.now.wall, self.random.random, max_steps=_QUICK_STEPS)

    @property
    def second(self) -> int:
        return int(self.now.wall)

    def clock_time(self, moment: float) -> str:
        """Format a time in the pool's zone, such as "Mon 2026-01-05 18:00 CET"."""
        local = datetime.fromtimestamp(moment, self.zone)
        return local.strftime(f"%a %Y-%m-%d %H:%M{':%S' if local.second else ''} %Z")

    def global_id(self, job: QueuedJob) -> dict[str, Storable]:
        """GlobalJobId for a job that has not run. It is not stored, to save memory."""
        if job.runs_launched:
            return {}
        return {"GlobalJobId": f"{self.host.name}#{job.id}#{job.cluster.common.integer('QDate')}"}

    def is_admin(self, caller: Caller) -> bool:
        return caller.is_admin or caller.user in self.config.admins

    def balance(self, account: UsageAccount) -> Balance:
        return self.ledger.balance(account, self.now.monotonic, self.config)

    def score(self, user: str) -> float:
        return self.ledger.score(user, self.now.monotonic, self.config)

    def takes_work(self, machine: MachineState) -> bool:
        return (
            not (machine.is_draining or machine.is_retired)
            and ("machine", machine.name) not in self.closed
            and machine.is_responsive(self.now.monotonic)
        )

    def closed_to(self, account: UsageAccount, route: str = "") -> list[Subject]:
        subjects = ("group", account.group), ("application", account.application), ("route", route)
        return [subject for subject in subjects if subject in self.closed]

    def mark_changed(self, job: QueuedJob) -> None:
        """Let clients know of a change that need not survive a crash."""
        job.revision = self.revision = self.revision + 1

    def save(self, job: QueuedJob, values: Mapping[str, Storable] | None = None) -> None:
        if values:
            job.set(values)
        self.unsaved.jobs[job] = None
        self.mark_changed(job)

    def log(
        self,
        kind: JobEventKind,
        job: QueuedJob,
        reason: str = "",
        at: float = 0,
        *,
        has_exited: bool = False,
    ) -> None:
        if job.ad_for(_LOG_KEYS).lookup("userlog") is not None:
            at, uid = at or self.now.wall, job.cluster.uid
            self.out.events.append(JobEvent(kind, job.id, at, job.ad, uid, reason, has_exited))

    def report_once(self, problem: str) -> None:
        if problem not in self.reported:
            self.reported.add(problem)
            self.out.notices.append(problem)

    def room_opened(self) -> None:
        self.epoch += 1
        self.revision += 1
        self.needs_negotiation = True

    def slots_changed(self) -> None:
        """Have every autocluster reviewed: one that fitted nowhere might now, or the reverse."""
        fresh = self.autoclusters.fresh
        self.autoclusters.stale = [each for each in self.autoclusters if each not in fresh][::-1]
        self.room_opened()
