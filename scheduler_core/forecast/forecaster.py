"""When a pool's jobs will start and finish, and when its machines would be empty."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import inf
from random import Random
from threading import Lock

from scheduler_core.classad.stack import may_recurse
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Verdict
from scheduler_core.diagnosis.negotiation.model_inputs import is_negotiated, model_inputs
from scheduler_core.diagnosis.negotiation.place_in_line import jobs_ahead
from scheduler_core.diagnosis.why import why_queue
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.forecast.arrivals import ArrivalStream, steady_submits
from scheduler_core.forecast.condor.inputs import condor_simulation, cycle_timing, unread_jobs
from scheduler_core.forecast.embedded import NoSimulation, embedded_simulation
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.history import KIND_ATTRIBUTES, PoolHistory, kinds_as_submitted
from scheduler_core.forecast.monte_carlo import HORIZON, MonteCarlo, SimulatedRun
from scheduler_core.forecast.objections import objection
from scheduler_core.forecast.queue_forecast import QueuedJob, QueueForecast
from scheduler_core.forecast.run_times import Draws, RunTime, RunTimes, age_of
from scheduler_core.forecast.simulation import Arrival, Compute, Simulation, in_this_thread
from scheduler_core.matching.signature import group_by_signature
from scheduler_core.model import Job, JobId, JobStatus, Listing, Machine, Snapshot
from scheduler_core.model.units import pluralize
from scheduler_core.operations.analysis import analysed, read_for_diagnosis
from scheduler_core.pools import Pool
from scheduler_core.pools.finished_job import batch_of
from scheduler_core.recording.reader import Recording
from scheduler_core.support.cancel import cancellable

_JOBS_LEARNED_FROM, _MOST_UNMADE, _RUNS_FOR_A_DRAIN = 20_000, 100_000, 80


class Forecaster:
    """It reads only what is new in the history. Keep one for as long as the pool is open."""

    def __init__(self, pool: Pool, recording: Recording | None = None) -> None:
        self._pool, self._lock = pool, Lock()
        self._history = PoolHistory(pool, recording, 0, _JOBS_LEARNED_FROM)

    @may_recurse
    def forecast(self, compute: Compute = in_this_thread) -> QueueForecast:
        """Raises PoolError."""
        snapshot = read_for_diagnosis(self._pool, held=False)

        def prepared(analysis: PoolAnalysis) -> _Preparation:
            with self._lock:
                self._history.read(model_inputs(analysis).significant_names)
                return _Preparation(self._pool, analysis, self._history)

        preparation = analysed(self._pool, snapshot, prepared)
        return preparation.forecast(compute(preparation.monte_carlo))

    def empty_times(
        self, snapshot: Snapshot, machines: Collection[Machine]
    ) -> dict[str, Estimate | None]:
        """When each busy machine's last job will end; None if one of them has no history.

        The snapshot's jobs need only be listed. Raises PoolError.
        """
        running = {
            job.ad.string("RemoteHost"): job for job in snapshot.jobs if job.status.is_on_a_slot
        }
        with self._lock:
            self._history.read()
            run_times = _run_times(self._history, list(running.values()), snapshot.now)
        runs = [Draws(Random(seed), inf).remaining for seed in range(_RUNS_FOR_A_DRAIN)]

        def last_end(machine: Machine) -> Estimate | None:
            jobs = [running.get(slot.name) for slot in machine.busy_slots]
            known = [(run_times.of(job), age_of(job, snapshot.now)) for job in jobs if job]
            ends = [snapshot.now + max(draw(*each) for each in known) for draw in runs if known]
            return Estimate.of(ends, snapshot.now) if all(jobs) else None

        return {each.name: last_end(each) for each in cancellable(machines, 1) if each.busy_slots}


def _run_times(history: PoolHistory, running: Sequence[Job], now: float) -> RunTimes:
    return RunTimes(history.jobs, history.cut_at, running, now)


class _Preparation:
    """All of a forecast that reads ads, so that the rest can be done in another process."""

    def __init__(self, pool: Pool, analysis: PoolAnalysis, history: PoolHistory) -> None:
        self._pool, self._analysis, self._history = pool, analysis, history
        self._cycle = 1 if analysis.is_embedded else cycle_timing(analysis).period
        on_slots = analysis.jobs_in(status for status in JobStatus if status.is_on_a_slot)
        self._running = [job for job in on_slots if job.needs_slot]
        self._run_times = _run_times(history, self._running, analysis.now)
        self._running += () if analysis.is_embedded else unread_jobs(analysis)
        self._kinds: list[Job] = []
        self._jobs: dict[JobId, QueuedJob] = {}
        self._unmade = defaultdict[tuple[str, str], list[int]](list)
        self._unknown, self._steady = list[str](), list[str]()
        self._waiting, self._stuck = list[tuple[float, int, RunTime | None]](), list[Arrival]()
        running = [(self._run_time(job), age_of(job, analysis.now)) for job in self._running]
        self._add_running([run_time for run_time, _ in running])
        self._add_idle()
        streams = list(self._streams())
        self.monte_carlo = MonteCarlo(
            now=analysis.now,
            simulation=self._simulation(),
            running=running,
            waiting=self._waiting,
            stuck=self._stuck,
            streams=streams,
        )

    def _run_time(self, job: Job) -> RunTime | None:
        if (found := self._run_times.of(job)) is None:
            self._unknown.append(job.owner or "others")
        return found

    def _add_running(self, run_times: Sequence[RunTime | None]) -> None:
        numbers = {job.id: at for at, job in enumerate(self._running)}
        for job in cancellable(self._analysis.snapshot.jobs):
            if (at := numbers.get(job.id)) is not None:
                self._jobs[job.id] = QueuedJob(
                    job.owner, batch_of(job), False, 0, at, run_times[at]
                )
            elif job.status is not JobStatus.IDLE:
                why = "it takes no slot" if job.status.is_on_a_slot else f"it is {job.status.label}"
                self._jobs[job.id] = QueuedJob(job.owner, batch_of(job), False, objection=why)

    @cached_property
    def _names(self) -> frozenset[str]:
        own = ("AcctGroup", "AcctApplication", "NiceUser") * self._analysis.is_embedded
        names = map(str.lower, (*KIND_ATTRIBUTES, *own))
        return model_inputs(self._analysis).significant_names.union(names)

    def _add_idle(self) -> None:
        analysis, kind_of, entries = self._analysis, dict[JobId, int](), dict[JobId, QueuedJob]()
        idle = sorted(filter(is_negotiated, analysis.whole_idle_jobs), key=lambda job: job.id)
        for _, alike in group_by_signature(cancellable(idle), self._names):
            kind_of |= dict.fromkeys((job.id for job in alike), len(self._kinds))
            self._kinds.append(alike[0])
        stuck = set[JobId]()
        for group in cancellable(why_queue(analysis), 1):
            why, first = objection(analysis, group), group.jobs[0]
            pools = model_inputs(analysis).schedds.flocks_to(first)
            remark = f"it may start sooner by flocking to {join_names(pools, 2)}" * bool(pools)
            for job, ahead in zip(group.jobs, jobs_ahead(analysis, group), strict=True):
                entries[job.id] = QueuedJob("", "", True, ahead, objection=why, remark=remark)
                if group.verdict is Verdict.NEVER:
                    stuck.add(job.id)
        factories = {each.id: each for each in analysis.snapshot.factories if not each.is_paused}
        for job, following in cancellable(zip(idle, [*idle[1:], None], strict=False)):
            submitted = min(job.ad.integer("QDate"), analysis.now)
            if job.id in stuck:
                self._stuck.append(Arrival(submitted, kind_of[job.id], inf))
                continue
            run_time, number = self._run_time(job), len(self._running) + len(self._waiting)
            entries[job.id] = entries[job.id]._replace(number=number, run_time=run_time)
            self._waiting.append((submitted, kind_of[job.id], run_time))
            factory = factories and factories.get(job.id._replace(proc=-1))
            if factory and not (following and following.id._replace(proc=-1) == factory.id):
                count = min(factory.unmade, _MOST_UNMADE // len(factories))
                self._unmade[job.owner, batch_of(job)] += range(number + 1, number + 1 + count)
                self._waiting += self._waiting[-1:] * count
        for job in cancellable(analysis.idle):
            if entry := entries.get(job.id):
                self._jobs[job.id] = entry._replace(owner=job.owner, batch=batch_of(job))

    def _streams(self) -> Iterator[ArrivalStream]:
        def typical_seconds(job: Job) -> float:
            run_time = self._run_times.of(job)
            return run_time.median if run_time else inf

        queued = (*self._analysis.whole_idle_jobs, *self._analysis.running.values())
        jobs = [*(each.job for each in self._history.jobs), *queued]
        jobs = [job for job in jobs if is_negotiated(job) and "DeferralTime" not in job.ad]
        for submits in steady_submits(jobs, self._analysis.now, self._cycle, typical_seconds):
            offsets, own = zip(*submits.jobs, strict=True)
            examples, kinds = kinds_as_submitted(own, self._names)
            numbers = (len(self._kinds) + kind for kind in kinds)
            coming = list(zip(offsets, numbers, map(self._run_times.of, own), strict=True))
            self._kinds += examples
            self._steady.append(submits.owner)
            yield ArrivalStream(submits.span, [each for each in coming if each[2]])

    def _simulation(self) -> Simulation:
        if self._analysis.is_embedded:
            own = embedded_simulation(self._pool, self._analysis, self._running, self._kinds)
            if isinstance(own, NoSimulation):
                for job_id, job in self._jobs.items():
                    if job.is_idle and not job.objection:
                        self._jobs[job_id] = job._replace(objection=own.objection)
            return own
        until = self._analysis.now + HORIZON
        return condor_simulation(self._analysis, self._running, self._kinds, until)

    def forecast(self, runs: Sequence[SimulatedRun]) -> QueueForecast:
        snapshot, read = self._analysis.snapshot, self._history.sources
        owners = join_names(sorted(set(self._unknown)))
        remark = f"; it counts on more steady submits by {join_names(self._steady)}"
        remark *= bool(self._steady)
        if not (snapshot.users or self._analysis.is_embedded):
            remark += "; users' priorities were not read, and are taken to follow their present use"
        feeds = {feed.name: feed for feed in (*snapshot.feeds, *read.failures)}
        return QueueForecast(
            now=snapshot.now,
            sources=Listing(feeds=tuple(feeds.values()), warnings=snapshot.warnings),
            jobs=dict(sorted(self._jobs.items())),
            unmade=self._unmade,
            runs=runs,
            cycle=self._cycle,
            unknown_jobs=f"{pluralize(len(self._unknown), 'job')} of {owners}" * bool(owners),
            remark=remark,
        )
