"""Replaying a period: reading it, and running it under today's settings and under new ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf

from scheduler_core.classad.ad import NotFetched
from scheduler_core.classad.stack import may_recurse
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation import doubts
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.forecast.condor.cycles import NO_SLOT, CondorSimulation
from scheduler_core.forecast.condor.inputs import condor_simulation
from scheduler_core.forecast.history import PoolHistory, kinds_as_submitted
from scheduler_core.forecast.monte_carlo import HORIZON
from scheduler_core.forecast.replay.changes import PolicyChange
from scheduler_core.forecast.replay.past_pool import PastPool, emptied, recorded_pool, service
from scheduler_core.forecast.replay.report import ReplayReport
from scheduler_core.forecast.replay.results import user_results
from scheduler_core.forecast.replay.workload import Workload
from scheduler_core.forecast.simulation import Arrival, Compute, Progress, Starts, in_this_thread
from scheduler_core.model import Ability, Job
from scheduler_core.model.units import moment, pluralize
from scheduler_core.negotiator.accounts import Customer
from scheduler_core.operations.analysis import analysed, read_for_diagnosis
from scheduler_core.pools import BadRequest, Pool, Refused
from scheduler_core.pools.pool import EVERY_JOB, require
from scheduler_core.recording.reader import Recording

# So much history from before the period gives the users' priorities at its start.
_WARM_UP = 86400
# The work is that of all runs of one simulation, in the units of `Starts.work`.
_MOST_RUNS, _USUAL_WORK = 21, 10_000_000


@may_recurse
def replay(
    pool: Pool,
    since: float,
    until: float,
    settings: Mapping[str, str],
    recording: Recording | None = None,
    compute: Compute = in_this_thread,
) -> ReplayReport:
    """Run again the jobs that were submitted in this period. Raises PoolError."""
    change = PolicyChange(settings)
    require(pool, Ability.HISTORY)
    snapshot = read_for_diagnosis(pool)
    if PoolAnalysis(snapshot).is_embedded:
        raise Refused("a replay models HTCondor's negotiator, which an embedded pool does not use")
    if since >= (until := min(until, snapshot.now)):
        raise BadRequest("the period is empty: it must begin before it ends, and before now")
    history = PoolHistory(pool, recording, since - _WARM_UP, EVERY_JOB)
    recorded = recording and recorded_pool(recording, snapshot, since, until)

    def prepared(today: PoolAnalysis) -> _ReplayInputs:
        history.read(change.significant_names(today))
        prepare = partial(_ReplayInputs, today, history, since, until, change)
        notes = ["The machines are today's, with none draining or absent."]
        try:
            if recorded:
                return prepare(recorded)
        except NotFetched as missing:
            notes.append(f"The recording's slots lack {missing.key}, which a match reads.")
        return prepare(PastPool(today.snapshot, notes=notes))

    inputs = analysed(pool, snapshot, prepared)
    return inputs.report(compute(inputs.work))


@dataclass(frozen=True)
class _ReplayRuns:
    simulations: Sequence[CondorSimulation]
    remaining: Sequence[float]
    arrivals: Sequence[Arrival]
    wanted: int

    def __call__(self, progress: Progress) -> list[list[Sequence[float]]]:
        """For each simulation, the starts in several runs that differ by chance."""

        def run(at: int, seed: int) -> Starts:
            total = self.wanted * len(self.simulations)
            return self.simulations[at].run(
                self.remaining,
                self.arrivals,
                wanted=self.wanted,
                until=inf,
                most_work=inf,
                seed=seed,
                progress=lambda done, _: progress(
                    total if seed else self.wanted * at + done, total
                ),
            )

        firsts = [run(at, 0) for at in range(len(self.simulations))]
        # An odd number of runs has a middle one.
        count = min(_MOST_RUNS, _USUAL_WORK // max(1, *(each.work for each in firsts)) | 1)
        return [
            [first.times, *(run(at, seed).times for seed in range(1, count))]
            for at, first in enumerate(firsts)
        ]


class _ReplayInputs:
    def __init__(
        self,
        today: PoolAnalysis,
        history: PoolHistory,
        since: float,
        until: float,
        change: PolicyChange,
        past: PastPool,
    ) -> None:
        self._today, self._history, self._change, self._past = today, history, change, past
        self._since, self._until = since, until
        self._workload = Workload(today, history, since, until)
        jobs, unchanged = self._workload.jobs, PoolAnalysis(emptied(past.snapshot, since))
        if not unchanged.slots:
            raise Refused("a replay needs the pool's slots, and this source shows none")
        self._kinds, self._kind_of = kinds_as_submitted(
            [each.job for each in jobs], change.significant_names(unchanged)
        )
        self._waiting = [at for at, each in enumerate(jobs) if each.started >= since]
        running = [at for at, e in enumerate(jobs) if e.started < since < e.started + e.seconds]
        on_slots = [
            Job(
                jobs[at].job.id,
                self._kinds[self._kind_of[at]].ad.updated(
                    {"RemoteHost": jobs[at].host, "JobCurrentStartDate": int(jobs[at].started)}
                ),
            )
            for at in running
        ]
        pools = [unchanged]
        if change:
            pools.append(PoolAnalysis(change.applied(unchanged, self._kinds)))
        self._recent_usage = self._usage_at_start(unchanged)
        self.work = _ReplayRuns(
            [self._simulation(each, on_slots) for each in pools],
            [jobs[at].started + jobs[at].seconds - since for at in running],
            [
                Arrival(jobs[at].submitted, self._kind_of[at], jobs[at].seconds)
                for at in self._waiting
            ],
            sum(jobs[at].submitted <= until for at in self._waiting),
        )
        self._limits = list(self._notes(unchanged))

    def _usage_at_start(self, pool: PoolAnalysis) -> dict[str, float]:
        """By customer. Without a recording, it is worked out from the runs before the period."""
        inputs, usage = model_inputs(pool), defaultdict[str, float](float)
        customers: list[Customer] = list(map(inputs.customer_of, self._kinds))
        if self._past.has_priorities:
            return {each.name.lower(): each.recent_usage for each in customers}

        def kept(time: float) -> float:
            return float(0.5 ** (max(0, self._since - time) / inputs.settings.half_life))

        for job, kind in zip(self._workload.jobs, self._kind_of, strict=True):
            if job.started < self._since:
                part = kept(job.started + job.seconds) - kept(job.started)
                usage[customers[kind].name.lower()] += job.cores * part
        return usage

    def _simulation(self, pool: PoolAnalysis, running: Sequence[Job]) -> CondorSimulation:
        made = condor_simulation(pool, running, self._kinds, self._today.now + HORIZON)
        return replace(
            made,
            service=list(service(pool, self._past.events)),
            recent_usage={c: self._recent_usage.get(c.name.lower(), 0) for c in made.recent_usage},
        )

    def _notes(self, pool: PoolAnalysis) -> Iterator[str]:
        today, jobs = self._today, self._workload.jobs
        ends = {each.job.id.schedd: each.record.ended for each in self._history.jobs}
        oldest = max(ends.values(), default=0)
        if oldest > self._since:
            yield (
                f"The history reaches back only to {moment(oldest, today.now)}, "
                "so any job that ended before that is missing."
            )
        yield from self._past.notes
        yield from self._workload.notes
        kinds = self.work.simulations[0].kinds
        has_no_slot = [not any(slots for _, slots in kind.matches) for kind, _ in kinds]
        if count := sum(
            has_no_slot[k] for j, k in zip(jobs, self._kind_of, strict=True) if j.started < inf
        ):
            yield f"None of these machines matches {pluralize(count, 'job')} that really ran."
        if count := sum(claim.slot == NO_SLOT for claim in self.work.simulations[0].claims):
            yield f"At the start, {pluralize(count, 'job')} ran on other machines than these."
        if others := [ad.string("Name") for ad in today.snapshot.other_schedds]:
            yield f"The jobs of {join_names(others)} were not read, and took slots too."
        if not model_inputs(pool).has_settings:
            yield "The negotiator's settings were not read, and are taken to be the stock ones."
        for cause in doubts.unmodelled(pool, pool.parent_slots):
            yield f"{join_names(cause.attributes)} is in force, and is not modelled."
        if model_inputs(today).preemptable:
            yield "The pool allows preemption, and the model preempts no job."

    def report(self, runs: Sequence[Sequence[Sequence[float]]]) -> ReplayReport:
        jobs, snapshot = self._workload.jobs, self._today.snapshot
        wanted = [jobs[at] for at in self._waiting[: self.work.wanted]]
        earlier = sum(each.submitted < self._since for each in wanted)
        counted = wanted[earlier:]
        modelled = [
            user_results(counted, [run[earlier:] for run in each], snapshot.now) for each in runs
        ]
        return ReplayReport(
            since=self._since,
            until=self._until,
            first_submit=min((each.submitted for each in counted), default=self._since),
            unknown_users=self._workload.unknown_users,
            actual=user_results(counted, [[each.started for each in counted]], snapshot.now),
            unchanged=modelled[0],
            changed=modelled[-1],
            has_change=bool(self._change),
            cycle=self.work.simulations[0].timing.period,
            limits=self._limits,
            sources=self._history.sources_with(snapshot),
        )
