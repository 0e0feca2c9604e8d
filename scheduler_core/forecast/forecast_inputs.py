"""All of a forecast that reads ads, so that its simulated runs can be made in another process."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Verdict
from scheduler_core.diagnosis.negotiation.model_inputs import is_negotiated, model_inputs
from scheduler_core.diagnosis.negotiation.place_in_line import jobs_ahead
from scheduler_core.diagnosis.why import why_queue
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.forecast.arrivals import ArrivalStream, steady_submits
from scheduler_core.forecast.condor.inputs import condor_simulation, cycle_timing
from scheduler_core.forecast.condor.stand_ins import with_stand_ins
from scheduler_core.forecast.condor.windows import pilots
from scheduler_core.forecast.embedded import KIND_ATTRIBUTES_HERE, NoSimulation, embedded_simulation
from scheduler_core.forecast.history import KIND_ATTRIBUTES, PoolHistory, kinds_as_submitted
from scheduler_core.forecast.monte_carlo import HORIZON, MonteCarlo, SimulatedRun
from scheduler_core.forecast.objections import objection
from scheduler_core.forecast.queue_forecast import JobFacts, QueueForecast
from scheduler_core.forecast.run_times import RunTime, RunTimes, age_of, run_time_key
from scheduler_core.forecast.simulation import Arrival, Simulation
from scheduler_core.matching.signature import group_by_signature
from scheduler_core.model import Job, JobId, JobStatus
from scheduler_core.model.units import pluralize
from scheduler_core.pools import Pool
from scheduler_core.pools.finished_job import batch_of
from scheduler_core.support.cancel import cancellable

_MOST_UNMADE = 100_000


class _Words(NamedTuple):
    """The last fields of `JobFacts`."""

    objection: str
    remark: str
    cause: str


class ForecastInputs:
    def __init__(self, pool: Pool, analysis: PoolAnalysis, history: PoolHistory) -> None:
        self._analysis, self._history, now = analysis, history, analysis.now
        self._cycle = 1 if analysis.is_embedded else cycle_timing(analysis).period
        own = KIND_ATTRIBUTES_HERE if analysis.is_embedded else ()
        names = map(str.lower, (*KIND_ATTRIBUTES, *own))
        self._names = model_inputs(analysis).significant_names.union(names)
        on_slots = analysis.jobs_in(status for status in JobStatus if status.is_on_a_slot)
        self._running = [job for job in on_slots if job.needs_slot]
        self._run_times = RunTimes(history.jobs, history.cut_at, self._running, now)
        if not analysis.is_embedded:
            self._running = with_stand_ins(analysis, self._running)

        self._alike: dict[object, tuple[str, str, RunTime | None]] = {}
        self._facts: dict[JobId, JobFacts] = {}
        self._kinds: list[Job] = []
        self._waiting, self._stuck = list[tuple[float, int, RunTime | None]](), list[Arrival]()
        self._unmade = defaultdict[tuple[str, str], list[int]](list)
        self._add_jobs_not_idle()
        self._add_idle_jobs()
        self._streams = dict(self._arrival_streams())
        self.monte_carlo = MonteCarlo(
            now=now,
            simulation=self._simulation(pool),
            running=[(self._about(job)[2], age_of(job, now)) for job in cancellable(self._running)],
            waiting=self._waiting,
            stuck=self._stuck,
            streams=list(self._streams.values()),
        )

    def _about(self, job: Job) -> tuple[str, str, RunTime | None]:
        """Its owner, its batch and its run time, which most jobs of a cluster share."""
        key = run_time_key(job)
        if key not in self._alike:
            self._alike[key] = job.owner, batch_of(job), self._run_times.of(job)
        return self._alike[key]

    def _add_jobs_not_idle(self) -> None:
        numbers = {job.id: at for at, job in enumerate(self._running)}
        for job in cancellable(self._analysis.jobs_in(set(JobStatus) - {JobStatus.IDLE})):
            if (at := numbers.get(job.id)) is not None:
                self._facts[job.id] = JobFacts(*self._about(job), False, 0, at)
            else:
                why = "it takes no slot" if job.status.is_on_a_slot else f"it is {job.status.label}"
                self._facts[job.id] = JobFacts(*self._about(job), False, None, None, why)

    def _diagnosed(self) -> Iterator[tuple[Job, bool, int | None, _Words]]:
        """Each idle job, whether it can ever start, how many are ahead, and what to say of it."""
        analysis = self._analysis
        for group in cancellable(why_queue(analysis), 1):
            pools = model_inputs(analysis).schedds.flocks_to(group.jobs[0])
            remark = f"it may start sooner by flocking to {join_names(pools, 2)}" if pools else ""
            words = _Words(objection(analysis, group), remark, group.causes[0].phrase)
            for job, ahead in zip(group.jobs, jobs_ahead(analysis, group), strict=True):
                yield job, group.verdict is not Verdict.NEVER, ahead, words

    def _add_idle_jobs(self) -> None:
        kind_of: dict[JobId, int] = {}
        for _, alike in group_by_signature(cancellable(self._analysis.idle), self._names):
            if is_negotiated(alike[0]):
                kind_of |= dict.fromkeys((job.id for job in alike), len(self._kinds))
                self._kinds.append(alike[0])
        idle = sorted(self._diagnosed(), key=lambda each: each[0].id)
        factories = [each for each in self._analysis.snapshot.factories if not each.is_paused]
        # A factory's jobs that are not yet made follow its last idle one.
        last_of = {job.id._replace(proc=-1): job.id for job, *_ in idle} if factories else {}
        unmade = {
            last_of.get(e.id): min(e.unmade, _MOST_UNMADE // len(factories)) for e in factories
        }
        if all(words.objection for *_, words in idle):
            kind_of.clear()  # No run would be of any use.
            self._kinds.clear()
        for job, can_start, ahead, words in cancellable(idle):
            (owner, batch, run_time), kind, number = self._about(job), kind_of.get(job.id), None
            submitted = min(job.ad.integer("QDate"), self._analysis.now)
            if kind is not None and can_start:
                number, more = len(self._running) + len(self._waiting), unmade.get(job.id, 0)
                self._waiting += [(submitted, kind, run_time)] * (1 + more)
                if more:
                    self._unmade[owner, batch] += range(number + 1, number + 1 + more)
            elif kind is not None:
                self._stuck.append(Arrival(submitted, kind, inf))
            self._facts[job.id] = JobFacts(owner, batch, run_time, True, ahead, number, *words)

    def _arrival_streams(self) -> Iterator[tuple[str, ArrivalStream]]:
        def typical_seconds(job: Job) -> float:
            run_time = self._about(job)[2]
            return run_time.median if run_time else inf

        queued = (*self._analysis.idle, *self._analysis.running.values())
        jobs = [*(each.job for each in self._history.jobs), *queued]
        for submits in steady_submits(jobs, self._analysis.now, self._cycle, typical_seconds):
            usable = [
                (offset, job)
                for offset, job in cancellable(submits.jobs)
                if is_negotiated(job) and "DeferralTime" not in job.ad and self._about(job)[2]
            ]
            examples, kinds = kinds_as_submitted([job for _, job in usable], self._names)
            coming = [
                (offset, len(self._kinds) + kind, self._about(job)[2])
                for (offset, job), kind in zip(usable, kinds, strict=True)
            ]
            self._kinds += examples
            if coming:
                yield submits.owner, ArrivalStream(submits.span, coming)

    def _simulation(self, pool: Pool) -> Simulation:
        analysis = self._analysis
        if not analysis.is_embedded:
            return condor_simulation(analysis, self._running, self._kinds, analysis.now + HORIZON)
        simulation = embedded_simulation(pool, analysis, self._running, self._kinds)
        if isinstance(simulation, NoSimulation):
            for job_id, job in self._facts.items():
                if job.is_idle and not job.objection:
                    self._facts[job_id] = job._replace(objection=simulation.objection)
        return simulation

    def _remarks(self) -> Iterator[str]:
        if self._streams:
            yield f"it counts on more steady submits by {join_names(self._streams)}"
        if not self._analysis.is_embedded:
            if not self._analysis.snapshot.users:
                yield "users' priorities were not read, and are taken to follow their present use"
            if pilots(self._analysis):
                yield "pilots that retire are taken to be replaced"

    def _unknown_jobs(self) -> str:
        waiting = (e for e in self._facts.values() if e.is_idle and e.number is not None)
        owners = Counter(each.owner for each in waiting if each.run_time is None)
        running = map(self._about, self._running)
        owners.update(owner or "other users" for owner, _, run_time in running if run_time is None)
        names = join_names(name for name, _ in owners.most_common())
        return f"{pluralize(owners.total(), 'job')} of {names}" if owners else ""

    def forecast(self, runs: Sequence[SimulatedRun]) -> QueueForecast:
        snapshot, facts = self._analysis.snapshot, dict(sorted(self._facts.items()))
        in_line = [
            (e.number, job_id) for job_id, e in facts.items() if e.is_idle and e.number is not None
        ]
        if any(facts[job_id].ahead is None for _, job_id in in_line):
            in_line.sort(key=lambda each: runs[0].starts[each[0]])
            for ahead, (_, job_id) in enumerate(in_line):
                if facts[job_id].ahead is None and not facts[job_id].objection:
                    facts[job_id] = facts[job_id]._replace(ahead=ahead)
        return QueueForecast(
            now=snapshot.now,
            sources=self._history.sources_with(snapshot),
            jobs=facts,
            unmade=self._unmade,
            runs=runs,
            cycle=self._cycle,
            unknown_jobs=self._unknown_jobs(),
            remarks=list(self._remarks()),
        )
