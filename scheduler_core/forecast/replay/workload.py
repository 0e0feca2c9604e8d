"""The jobs that were in the queue during a period, as they really came and ran."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from math import inf
from random import Random
from typing import NamedTuple

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import is_negotiated
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.forecast.history import PoolHistory
from scheduler_core.forecast.run_times import Draws, RunTimes, age_of
from scheduler_core.model import Job, JobStatus
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

#: What a replay cannot follow, for the jobs of the period that it applies to.
_NOTES = {
    "follows": "DAGMan or a factory submitted {} because others had ended. Such a job arrives when "
    "it really did, even where those others now end sooner or later.",
    "restarted": "{} ran more than once. Such a job is replayed as one run of its total length.",
    "held": "{} had been held, which may have lengthened the real wait. The model holds no job.",
    "removed": "{} never started, being removed or held. Such a job is left out.",
    "unfinished": "{} had not finished. Such a job's run time is an estimate, and its wait and its "
    "hours count up to now.",
    "unmatched": "{} had no Requirements on record. Only size and START limit such a job's slots.",
    "other": "{} ran beside the schedd, on a grid or in the parallel universe. Such a job is "
    "left out.",
}
# A user's outcome is withheld if more than this part of the jobs have no known run time.
_MOST_UNKNOWN = 0.1
_GUESSED_SECONDS = 3600


class RealJob(NamedTuple):
    job: Job
    submitted: float
    #: When it first started; inf if it is still waiting.
    started: float
    seconds: float
    cores: float
    #: The slot of its last run.
    host: str
    has_finished: bool = True


class Workload:
    def __init__(self, analysis: PoolAnalysis, history: PoolHistory, since: float, until: float):
        self._since, self._until, self._counts = since, until, Counter[str]()
        self._unknown = Counter[str]()
        jobs = [*self._finished(history), *self._queued(analysis, history)]
        #: In the order of their submits.
        self.jobs = sorted(jobs, key=lambda each: (each.submitted, each.job.id))

    @property
    def notes(self) -> list[str]:
        counted = ((self._counts[key], text) for key, text in _NOTES.items())
        notes = [text.format(pluralize(count, "job")) for count, text in counted if count]
        if names := join_names(self.unknown_users):
            notes.append(
                f"Too few jobs like those of {names} have finished, so their run times are "
                "guesses. Whether they gain or lose is not known, and the others' waits may "
                "be off."
            )
        return notes

    @cached_property
    def unknown_users(self) -> list[str]:
        counts = Counter(each.job.owner for each in self.jobs) if self._unknown else Counter()
        return sorted(name for name, n in self._unknown.items() if n > counts[name] * _MOST_UNKNOWN)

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
        draw = Draws(Random(0), _GUESSED_SECONDS).remaining
        for job in cancellable(queue):
            ad, is_running = job.ad, job.status.is_on_a_slot
            is_done = not (is_running or job.status is JobStatus.IDLE)
            started = ad.integer("JobStartDate") or ad.integer("JobCurrentStartDate") or inf
            if self._is_replayed(
                job, has_a_run=started < inf or not is_done, unfinished=not is_done
            ):
                age = age_of(job, now) if is_running else 0
                seconds = (ad.number("RemoteWallClockTime") or 0) + max(0, age)
                if not is_done:
                    seconds += draw(run_time := run_times.of(job), max(0, age))
                    self._unknown[job.owner] += run_time is None
                host = ad.string("RemoteHost") or ad.string("LastRemoteHost")
                cores = ad.integer("CpusProvisioned") or ad.integer("RequestCpus", 1)
                yield RealJob(job, ad.integer("QDate"), started, seconds, cores, host, is_done)


def _is_same(queued: Job, finished: Job | None) -> bool:
    """A job may end between the reading of the queue and that of the history."""
    return finished is not None and finished.ad.integer("QDate") == queued.ad.integer("QDate")
