"""The state machine: an event and the time go in; changes to save and commands come out."""

import json
import math
import random
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from scheduler_core.classad import ClassAd
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import JobId, JobRef, Outcome, Result
from scheduler_core.policy.job_policy import JobPolicy
from scheduler_core.policy.protected_attributes import without_private
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import Caller, Event, Request, RunId
from scheduler_core.scheduler.lifecycle import idle_jobs, leases
from scheduler_core.scheduler.matchmaking import cycle
from scheduler_core.scheduler.schedd import client_ads, factories, periodic_policy, recovery
from scheduler_core.scheduler.schedd.actions import act_on_job, act_on_machine, set_usage
from scheduler_core.scheduler.schedd.backend_reports import handle_report
from scheduler_core.scheduler.schedd.slot_limits import most_memory
from scheduler_core.scheduler.schedd.submit import reserve_cluster, submit
from scheduler_core.scheduler.startd import reconfig
from scheduler_core.scheduler.startd.opening_hours import apply_opening_hours
from scheduler_core.scheduler.startd.slot_ads import claimed_ad, machine_ad, slot_ads
from scheduler_core.scheduler.state.jobs import Phase
from scheduler_core.scheduler.state.saved_form import RECEIPT, encode, write_unsaved
from scheduler_core.scheduler.state.state import WORK_PER_TICK, State
from scheduler_core.scheduler.step import Host, Instant, RecordKey, Refusal, Reply, Step, Submitted

#: The two clocks part by this much between steps only if one was set, or the host slept.
_CLOCK_JUMP = 2.0
MAX_RECEIPTS = 10_000
_DONE = (Outcome.DONE, "")


class Scheduler:
    """The scheduler. It does no I/O and reads no clock. Use it from one thread.

    `saved` is every record that earlier steps left, in any order; a damaged one raises ValueError.
    What a restart has to repeat comes out of the first step.
    """

    def __init__(
        self,
        config: PoolConfig,
        host: Host,
        now: Instant,
        saved: Iterable[tuple[RecordKey, str]] = (),
        *,
        seed: int | None = None,
    ) -> None:
        rng = random.Random(seed)
        state = self._state = State(config, host, now, rng, token=f"{rng.getrandbits(48):012x}")
        state.policy, state.load_as_of = JobPolicy(config.system_policy), now.monotonic
        reconfig.configure_machines(state)
        recovery.load(state, saved)
        self._has_started = False

    def step(self, event: Event, now: Instant) -> Step:
        state = self._state
        self._move_clock(now)
        state.out.reply = self._handle(event)
        factories.materialize_for_changes(state)
        periodic_policy.schedule_checks(state)
        cycle.schedule_cycle(state)
        write_unsaved(state)
        step, state.out = state.out, Step()
        return step

    def next_deadline(self) -> float | None:
        """When a Tick is next due, by the monotonic clock. Give it all waiting input first."""
        state = self._state
        has_work = state.unswept or state.autoclusters.stale or not cycle.is_settled(state)
        if has_work or not self._has_started:
            return state.now.monotonic
        by_wall = min(state.wall_timers.earliest(), state.miss_timers.earliest())
        deadline = min(state.timers.earliest(), state.now.monotonic + (by_wall - state.now.wall))
        return None if deadline == math.inf else max(deadline, state.now.monotonic)

    @property
    def config(self) -> PoolConfig:
        return self._state.config

    @property
    def host(self) -> Host:
        return self._state.host

    @property
    def revision(self) -> int:
        """A counter that rises with every change that a client could see, other than time."""
        return self._state.revision

    @property
    def job_count(self) -> int:
        return len(self._state.jobs)

    def has_job(self, job: JobId) -> bool:
        return job in self._state.jobs

    def is_admin(self, caller: Caller) -> bool:
        return self._state.is_admin(caller)

    def machine_names(self) -> list[str]:
        """The machines that need a worker."""
        return list(self._state.machines)

    def has_all_workers(self) -> bool:
        return all(machine.has_worker for machine in self._state.machines.values())

    def runs(self) -> list[Run]:
        """The runs that a backend may know of."""
        runs = self._state.runs.values()
        return [run.for_backend() for run in runs if run.phase is not Phase.PREPARING]

    def slot_of(self, run_id: RunId) -> ClassAd:
        """The ad of a local run's slot. It is empty if the run has ended."""
        state = self._state
        if (run := state.runs.get(run_id)) is None:
            return ClassAd()
        return claimed_ad(state, machine_ad(state, state.machines[run.grant.machine]), run)

    def memory_limit(self, run_id: RunId) -> int:
        """The MB that a local run may use just now, or 0 if it has ended."""
        run = self._state.runs.get(run_id)
        return most_memory(self._state, run) if run else 0

    def kept_runs(self) -> list[Run]:
        """The runs that have ended, and whose undelivered output a backend must keep."""
        return [job.for_backend(job.kept_run) for job in self._state.jobs.values() if job.kept_run]

    def jobs(
        self, viewer: Caller, refs: Collection[JobId | JobRef] | None = None, *, since: int = 0
    ) -> Iterator[client_ads.JobView]:
        """List the jobs. With `since`, list only those that have a run or changed after it.

        The call itself can raise the revision, so read that afterwards.
        """
        return client_ads.job_views(self._state, viewer, refs, since)

    def factories(self, viewer: Caller) -> list[ClassAd]:
        ads = map(factories.factory_ad, self._state.factories.values())
        return [self.redacted(viewer, ad) for ad in ads]

    def redacted(self, viewer: Caller, ad: ClassAd) -> ClassAd:
        """A job's ad as this viewer may see it."""
        is_allowed = client_ads.may_see_all(self._state, viewer, ad.string("Owner"))
        return ad if is_allowed else without_private(ad)

    def slots(self) -> list[ClassAd]:
        return slot_ads(self._state)

    def users(self) -> list[ClassAd]:
        return client_ads.user_ads(self._state)

    def settings(self) -> dict[str, str]:
        return client_ads.settings(self._state)

    def _move_clock(self, now: Instant) -> None:
        state = self._state
        due, before, state.now = self.next_deadline(), state.now, now
        if not self._has_started:
            self._has_started = True
            recovery.resume_after_restart(state)
            apply_opening_hours(state)
            reconfig.start_probes(state)
        elif abs(now.wall - before.wall - (now.monotonic - before.monotonic)) > _CLOCK_JUMP:
            leases.renew_all(state)
            idle_jobs.clock_jumped(state)
            apply_opening_hours(state)
        elif due is not None and now.monotonic - due > leases.STALL:
            leases.renew_all(state)

    def _handle(self, event: Event) -> Reply:
        state = self._state
        match event:
            case events.Tick():
                self._tick()
            case events.Heartbeat():
                leases.heartbeat(state, event)
            case events.Submit() | events.ActOnJobs() | events.ActOnMachines():
                return self._answer(event)
            case events.ReserveCluster():
                return reserve_cluster(state, event.caller)
            case events.SetUsage():
                return [set_usage(state, event.caller, name, event.cores) for name in event.names]
            case events.Reschedule():
                state.slots_changed()
            case events.Reconfigure():
                return self._reconfigure(event.config)
            case events.WorkerLost():
                leases.worker_lost(state, event)
            case events.ProbeFinished():
                reconfig.probe_finished(state, event)
            case events.HostExamined():
                state.host = replace(state.host, attributes=event.attributes, gpus=event.gpus)
                reconfig.configure_machines(state)
            case _:
                handle_report(state, event)
        return None

    def _tick(self) -> None:
        state, now = self._state, self._state.now
        state.timers.fire(state, now.monotonic, WORK_PER_TICK)
        state.wall_timers.fire(state, now.wall, WORK_PER_TICK)
        periodic_policy.sweep(state)
        cycle.negotiate(state)
        if cycle.is_settled(state) and state.wall_timers.earliest() > now.wall:
            state.miss_timers.fire(state, now.wall, WORK_PER_TICK)

    def _answer(self, request: Request) -> Reply:
        state, caller = self._state, request.caller
        if (reply := _earlier_reply(state, request)) is not None:
            return reply
        match request:
            case events.Submit():
                reply = submit(state, request)
            case events.ActOnJobs():
                reply = [act_on_job(state, caller, request.action, job) for job in request.ids]
            case events.ActOnMachines():
                reply = [act_on_machine(state, caller, request.action, n) for n in request.names]
        _keep_reply(state, request, reply)
        return reply

    def _reconfigure(self, config: PoolConfig) -> Refusal | None:
        state = self._state
        if config.shared != state.config.shared:
            return Refusal("pool.shared: changing it takes a restart")
        for account in state.ledger:
            # Settle the usage so far at the old half-life.
            state.balance(account)
        old_zone = state.zone
        state.config, state.policy = config, JobPolicy(config.system_policy)
        state.probe_ads = {n: ad for n, ad in state.probe_ads.items() if n in config.probes}
        state.reported.clear()
        state.reservation = None
        for purpose in ("negotiate", "negotiate soon", "sweep", "runs"):
            state.timers.cancel(purpose, None)
        for run in list(state.runs.values()):
            if run.phase is Phase.PREPARING:
                idle_jobs.enqueue(state, run.job)
        reconfig.configure_machines(state)
        state.autoclusters.forget_fits()
        for run in state.runs.values():
            leases.set_lease_timer(state, run)
        if state.zone != old_zone:
            idle_jobs.zone_changed(state)
        apply_opening_hours(state)
        reconfig.start_probes(state)
        return None


def _earlier_reply(state: State, request: Request) -> Reply:
    """The saved reply to this request, or None if the request is new."""
    saved = state.receipts.get(_receipt_key(request)) if request.request_id else None
    if saved is None:
        return None
    receipt = json.loads(saved)
    if isinstance(request, events.Submit) != ("clusters" in receipt):
        return Refusal("this request's id was used for another request")
    if isinstance(request, events.Submit):
        return Submitted(tuple((number, count) for number, count in receipt["clusters"]))
    subjects = request.ids if isinstance(request, events.ActOnJobs) else request.names
    exceptions = {index: (Outcome(word), text) for index, word, text in receipt["exceptions"]}
    return [Result(subjects[i], *exceptions.get(i, _DONE)) for i in range(len(subjects))]


def _keep_reply(state: State, request: Request, reply: Reply) -> None:
    """Save the reply, so that a request repeated after a lost reply does nothing twice."""
    receipt: dict[str, object]
    if isinstance(reply, Submitted):
        receipt = {"clusters": reply.clusters}
    elif isinstance(reply, list) and any(result.outcome is Outcome.DONE for result in reply):
        failures = ((i, r) for i, r in enumerate(reply) if r.outcome is not Outcome.DONE)
        receipt = {"exceptions": [(i, r.outcome, r.message) for i, r in failures]}
    else:
        return
    if request.request_id:
        key = _receipt_key(request)
        saved = encode({**receipt, "at": state.now.wall})
        state.receipts[key] = state.out.changes[RecordKey(RECEIPT, key)] = saved
    if len(state.receipts) > MAX_RECEIPTS:
        oldest = next(iter(state.receipts))
        del state.receipts[oldest]
        state.out.changes[RecordKey(RECEIPT, oldest)] = None


def _receipt_key(request: Request) -> str:
    return f"{request.caller.uid}:{request.request_id[:200]!a}"
