"""What the simulated runs say of each job and each batch, in figures and in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from statistics import median
from typing import NamedTuple

from scheduler_core.diagnosis.wording import format_duration
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.monte_carlo import SimulatedRun, by_guess
from scheduler_core.forecast.run_times import FEWEST_FINISHED, RunTime
from scheduler_core.model import JobId, Listing
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

# A start is not known if it comes so many times later when jobs with no history never end.
_MOST_SWAY = 1.5
# Fewer runs may lie close by luck, so then p10 and p90 are at least this part of the wait from p50.
_ENOUGH_RUNS, _LEAST_DOUBT = 10, 0.25
NO_RUN_TIME = (
    f"fewer than {FEWEST_FINISHED} jobs of its cluster, its batch or its user's executable "
    "have finished"
)


class JobForecast(NamedTuple):
    job: JobId
    #: The idle jobs that come before it: 0 for a running job, and None for one not in line.
    ahead: int | None
    start: Estimate | None
    finish: Estimate | None
    #: What the figures rest on, and why any is missing.
    basis: str


class BatchForecast(NamedTuple):
    #: Its JobBatchName, or else its cluster.
    batch: str
    owner: str
    #: How many of its jobs are running or still to start.
    jobs: int
    #: The job that starts last, but with the times of the batch's last start and last end.
    last: JobForecast


class JobFacts(NamedTuple):
    owner: str
    batch: str
    run_time: RunTime | None
    is_idle: bool
    ahead: int | None
    #: Its place in the times of a `SimulatedRun`; None if it has none there.
    number: int | None
    #: Why it has no forecast, whatever the runs say.
    objection: str = ""
    #: What else its basis must say.
    remark: str = ""
    #: What `why` says of it.
    cause: str = ""


@dataclass(frozen=True, kw_only=True)
class QueueForecast:
    now: float
    #: Has no jobs, but says what could not be read.
    sources: Listing
    jobs: Mapping[JobId, JobFacts]
    #: By owner and batch, the numbers of the jobs that factories have yet to make.
    unmade: Mapping[tuple[str, str], Sequence[int]]
    runs: Sequence[SimulatedRun]
    #: The seconds between two chances to start.
    cycle: float
    #: Such as "3 jobs of bob"; empty if every job's run time is known.
    unknown_jobs: str
    #: What every start's basis must say.
    remarks: Sequence[str]

    @property
    def idle(self) -> list[JobId]:
        return [each for each, job in self.jobs.items() if job.is_idle]

    def of(self, job_id: JobId) -> JobForecast | None:
        """None if it was not in the queue."""
        job = self.jobs.get(job_id)
        if job is None:
            return None
        if job.objection or job.number is None:
            return JobForecast(job_id, job.ahead, None, None, job.objection)
        starts = [run.starts[job.number] for run in self.runs]
        return self._worded(job_id, job, starts, [run.ends[job.number] for run in self.runs])

    def _worded(
        self, job_id: JobId, job: JobFacts, starts: list[float], ends: list[float]
    ) -> JobForecast:
        start = self._estimate(starts) if job.is_idle else Estimate.of(starts, 0)
        if start is None or self._turns_on_unknown_jobs(starts):
            return JobForecast(job_id, job.ahead, None, None, self._why_no_start(job, starts))
        finish = self._estimate(ends) if job.run_time else None
        if finish:
            finish = Estimate(*map(max, finish, start))
        own = f"its finish is not known, as {NO_RUN_TIME}"
        own = f"its run time is taken from {job.run_time.basis}" if job.run_time else own
        parts = (self._start_basis if job.is_idle else "", own, job.remark)
        return JobForecast(job_id, job.ahead, start, finish, "; ".join(filter(None, parts)))

    def _estimate(self, times: list[float]) -> Estimate | None:
        found = Estimate.of(times, self.now)
        # Runs that agree to a cycle tell of a fixed time, such as that of a deferral.
        if not found or len(times) >= _ENOUGH_RUNS or max(times) - min(times) <= self.cycle:
            return found
        doubt = round((found.p50 - self.now) * _LEAST_DOUBT)
        return found._replace(
            p10=min(found.p10, found.p50 - doubt), p90=max(found.p90, found.p50 + doubt)
        )

    @cached_property
    def _start_basis(self) -> str:
        unknown = [f"it allows for {self.unknown_jobs} with no history"] * bool(self.unknown_jobs)
        return "; ".join([f"{len(self.runs)} simulated runs of the pool", *unknown, *self.remarks])

    def _turns_on_unknown_jobs(self, starts: list[float]) -> bool:
        if not self.unknown_jobs:
            return False
        if_brief, if_endless = (median(each) - self.now for each in by_guess(starts))
        return if_endless > max(0, if_brief) * _MOST_SWAY + self.cycle

    def _why_no_start(self, job: JobFacts, starts: list[float]) -> str:
        late = [run for run, start in zip(self.runs, starts, strict=True) if start == inf]
        if self.unknown_jobs and max(by_guess(starts)[0]) < inf:
            return (
                f"its start turns on the run times of {self.unknown_jobs}, and fewer than "
                f"{FEWEST_FINISHED} jobs like those have finished"
            )
        until = min(run.until for run in late)
        if until == inf:
            return f"nothing that can be foreseen ends its wait: {job.cause}"
        return (
            f"it may wait longer than the {format_duration(until - self.now)} that were simulated"
        )

    def batches(self) -> list[BatchForecast]:
        """Those that have idle jobs, in the order of the queue."""
        members = defaultdict[tuple[str, str], list[JobId]](list)
        for job_id, job in cancellable(self.jobs.items(), 1000):
            if job.is_idle or job.number is not None:
                members[job.owner, job.batch].append(job_id)
        return [
            self._batch(owner, batch, ids)
            for (owner, batch), ids in cancellable(members.items(), 1)
            if any(self.jobs[each].is_idle for each in ids)
        ]

    def _batch(self, owner: str, batch: str, ids: list[JobId]) -> BatchForecast:
        jobs, unmade = {each: self.jobs[each] for each in ids}, self.unmade.get((owner, batch), ())
        for job_id, job in jobs.items():
            if job.objection:
                last = JobForecast(job_id, job.ahead, None, None, f"job {job_id}: {job.objection}")
                return BatchForecast(batch, owner, len(jobs) + len(unmade), last)
        numbers = {job.number: each for each, job in jobs.items() if job.number is not None}
        starts, ends = (
            [max(map(times.__getitem__, (*numbers, *unmade))) for times in of_runs]
            for of_runs in ([run.starts for run in self.runs], [run.ends for run in self.runs])
        )
        last_id = numbers[max(numbers, key=lambda at: (self.runs[0].starts[at], at))]
        job = jobs[last_id]._replace(is_idle=True)
        if not all(each.run_time for each in jobs.values()):
            job = job._replace(run_time=None)
        if unmade:
            job = job._replace(remark=f"it counts {pluralize(len(unmade), 'job')} not yet made")
        last = self._worded(last_id, job, starts, ends)
        return BatchForecast(batch, owner, len(jobs) + len(unmade), last)
