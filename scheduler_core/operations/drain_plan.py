"""What a drain would do to machines and to jobs. Nothing here changes the pool."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from scheduler_core.diagnosis.analysis import slot_needs
from scheduler_core.diagnosis.why_slot import jobs_only_for
from scheduler_core.model import Feed, Job, JobStatus, Machine, Outcome, Result, Snapshot
from scheduler_core.model.actions import Drain
from scheduler_core.model.drain_note import CANCELLED
from scheduler_core.model.needs import SLOT_STATES
from scheduler_core.operations.analysis import analysed
from scheduler_core.operations.named_machines import named_machines
from scheduler_core.policy.retirement import JobAds, drain_keeps_jobs, why_any_drain_evicts
from scheduler_core.pools import Pool, Unreachable
from scheduler_core.pools.condor.draining import IN_DEFRAG
from scheduler_core.pools.for_diagnosis import whole_idle_jobs
from scheduler_core.pools.widening import widening, with_slots_for

_OF_RUNNING_JOBS = ("MaxJobRetirementTime", "JobStart", "WorkerPid")


@dataclass(frozen=True)
class MachinePlan:
    machine: Machine
    #: Why it cannot be drained without eviction; empty if it can.
    obstacle: str
    #: Whether its jobs can finish only in a peaceful shutdown, which a cancel does not stop.
    shuts_down: bool
    #: How many of its jobs could not be read, and so might limit their own retirement.
    unread_jobs: int

    def ruled_out(self, action: Drain) -> Result | None:
        name, note = self.machine.name, self.machine.drain_note
        if note and note.is_defrag:
            return None if action.evict else Result(name, Outcome.WRONG_STATE, IN_DEFRAG)
        is_drained = self.machine.is_draining and not (note and note.reason == CANCELLED)
        if is_drained and not (action.evict and self.machine.busy_slots):
            return Result(name, Outcome.UNCHANGED, "already draining")
        if self.obstacle and not action.evict:
            return Result(name, Outcome.WRONG_STATE, self.obstacle)
        return None


@dataclass(frozen=True)
class DrainPlan:
    machines: list[MachinePlan]
    not_found: list[Result]
    #: The idle jobs that have a machine now, and would have none.
    left_without_machine: list[Job]
    #: The sources that gave no jobs, or only old ones.
    failures: list[Feed]
    snapshot: Snapshot


def plan_drain(pool: Pool, names: Sequence[str], *, wait: float | None = None) -> DrainPlan:
    """`wait` is that of `Pool.snapshot`. Raises PoolError."""
    named, not_found = named_machines(pool, names)
    machines = list({each.name: each for each in named.values()}.values())
    snapshot = pool.snapshot_for(SLOT_STATES.reading(_OF_RUNNING_JOBS).only(), wait=wait)
    jobs = _running_jobs(pool, snapshot, machines)

    def plans(wider: Snapshot) -> list[MachinePlan]:
        now = {each.name: each for each in wider.machines}
        return [_plan(now.get(each.name, each), jobs) for each in machines]

    planned = widening(pool, snapshot, plans)
    unread = [feed for feed in snapshot.feeds if feed.read_at is None and not feed.problem]
    failures = [*snapshot.failures, *(replace(feed, problem="not read yet") for feed in unread)]
    try:
        idle = _idle_jobs_only_for(pool, snapshot, {each.name for each in machines})
    except Unreachable as error:
        idle = []
        failures.append(Feed(name="idle jobs", read_at=None, problem=str(error)))
    return DrainPlan(planned, not_found, idle, failures, snapshot)


def _running_jobs(pool: Pool, snapshot: Snapshot, machines: Sequence[Machine]) -> JobAds:
    slots = {slot.name for machine in machines for slot in machine.busy_slots}
    silent = {feed.schedd for feed in snapshot.failures if not feed.is_only_old}
    ids = [
        job.id
        for job in snapshot.jobs
        if job.ad.string("RemoteHost") in slots and job.id.schedd not in silent
    ]
    return {job.ad.string("GlobalJobId"): job.ad for job in (pool.jobs(ids).jobs if ids else ())}


def _plan(machine: Machine, jobs: JobAds) -> MachinePlan:
    # The preview shows these outside `widening`, so they must be fetched now.
    for slot in machine.slots:
        slot.is_draining, slot.ad.number("JobStart")
    # The embedded scheduler, whose slots have a WorkerPid, lets every job finish.
    busy = [
        slot for slot in machine.busy_slots if not (machine.is_draining or "WorkerPid" in slot.ad)
    ]
    unread = sum(slot.global_job_id not in jobs for slot in busy)
    obstacle = why_any_drain_evicts(busy, jobs)
    return MachinePlan(machine, obstacle, not (obstacle or drain_keeps_jobs(busy, jobs)), unread)


def _idle_jobs_only_for(pool: Pool, snapshot: Snapshot, startds: Collection[str]) -> list[Job]:
    if not (startds and any(job.status is JobStatus.IDLE for job in snapshot.jobs)):
        return []
    if not all(slot.ad.has_fetched("requirements") for slot in snapshot.slots):
        snapshot = with_slots_for(pool, snapshot, slot_needs.for_jobs())
    snapshot = replace(snapshot, jobs=tuple(whole_idle_jobs(pool, snapshot)))
    return analysed(pool, snapshot, lambda analysis: jobs_only_for(analysis, startds))
