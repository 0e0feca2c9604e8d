"""The jobs that were in the queue during a period, as they really came and ran."""

from collections import Counter
from collections.abc import Iterator
from math import inf
from random import Random
from statistics import median
from typing import NamedTuple

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import is_negotiated
from scheduler_core.forecast.history import PoolHistory
from scheduler_core.forecast.run_times import Draws, RunTimes, age_of
from scheduler_core.model import Job, JobStatus
from scheduler_core.support.cancel import cancellable

#: What a replay cannot follow, for the jobs of the period that it applies to.
_NOTES = {
    "follows": "were submitted by DAGMan or a factory because others had ended. They arrive when "
    "they really did, even where those others now end sooner or later",
    "restarted": "ran more than once. Each is replayed as one run of its total length",
    "held": "had been held, which may have lengthened their real wait. The model holds no job",
    "removed": "never started, being removed or held, and are left out",
    "unfinished": "have not finished, so their run times are estimates. The wait of one that is "
    "still idle counts up to now",
    "unmatched": "have no Requirements on record, so only their size and START limit their slots",
    "other": "ran beside the schedd, on a grid or in the parallel universe, and are left out",
}


class RealJob(NamedTuple):
    job: Job
    submitted: float
    #: When it first started; inf if it is still waiting.
    started: float
    seconds: float
    cores: float
    #: The slot of its last run.
    host: str


class Workload:
    def __init__(self, analysis: PoolAnalysis, history: PoolHistory, since: float, until: float):
        self._since, self._until, self._counts = since, until, Counter[str]()
        jobs = [*self._finished(history), *self._queued(analysis, history)]
        #: In the order of their submits.
        self.jobs = sorted(jobs, key=lambda each: (each.submitted, each.job.id))

    @property
    def notes(self) -> list[str]:
        counted = ((self._counts[key], text) for key, text in _NOTES.items())
        return [f"Of the period's jobs, {count:,} {text}." for count, text in counted if count]

    def _is_replayed(self, job: Job, *, has_a_run: bool, **facts: object) -> bool:
        """Also counts the job for the notes."""
        ad, is_replayed = job.ad, has_a_run and is_negotiated(job)
        if self._since <= ad.integer("QDate") <= self._until:
            facts |= {
                "follows": "DAGManJobId" in ad or "JobMaterializeDate" in ad,
                "held": ad.integer("NumHolds") or "LastHoldReasonCode" in ad,
                "unmatched": "Requirements" not in ad,
            }
            left_out = "removed" if is_negotiated(job) else "other"
            self._counts.update([key for key in facts if facts[key]] if is_replayed else [left_out])
        return is_replayed

    def _finished(self, history: PoolHistory) -> Iterator[RealJob]:
        for job, record in cancellable(history.jobs):
            has_run, earlier = record.wait is not None, record.earlier_seconds
            if self._is_replayed(job, has_a_run=has_run, restarted=earlier):
                submitted = job.ad.integer("QDate")
                started = max(submitted + (record.wait or 0), job.ad.integer("DeferralTime"))
                seconds = earlier + record.last_seconds - (started - submitted - (record.wait or 0))
                host = job.ad.string("LastRemoteHost")
                yield RealJob(job, submitted, started, max(0, seconds), record.cores, host)

    def _queued(self, analysis: PoolAnalysis, history: PoolHistory) -> Iterator[RealJob]:
        now, known = analysis.now, {each.job.id: each.job for each in history.jobs[:10_000]}
        queue = [job for job in analysis.snapshot.jobs if not _is_same(job, known.get(job.id))]
        if not queue:
            return
        running = [job for job in queue if job.status.is_on_a_slot]
        run_times = RunTimes(history.jobs, history.cut_at, running, now)
        usual = median([each.record.last_seconds for each in history.jobs] or [inf])
        draw = Draws(Random(0), usual).remaining
        for job in cancellable(queue):
            ad, is_running = job.ad, job.status.is_on_a_slot
            is_done = not (is_running or job.status is JobStatus.IDLE)
            started = ad.integer("JobStartDate") or ad.integer("JobCurrentStartDate") or inf
            if self._is_replayed(
                job, has_a_run=started < inf or not is_done, unfinished=not is_done
            ):
                age = age_of(job, now) if is_running else 0
                seconds = (ad.number("RemoteWallClockTime") or 0) + max(0, age)
                seconds += 0 if is_done else draw(run_times.of(job), max(0, age))
                host = ad.string("RemoteHost") or ad.string("LastRemoteHost")
                cores = ad.integer("CpusProvisioned") or ad.integer("RequestCpus", 1)
                yield RealJob(job, ad.integer("QDate"), started, seconds, cores, host)


def _is_same(queued: Job, finished: Job | None) -> bool:
    """A job may end between the reading of the queue and that of the history."""
    return finished is not None and finished.ad.integer("QDate") == queued.ad.integer("QDate")
