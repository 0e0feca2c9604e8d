"""Diagnoses for the screens, made as often as the pool's size allows. Every call blocks."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from condor_tui.tui.data.pool_state import PoolState, condition_of, slot_named
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.diagnosis.doctor import doctor
from scheduler_core.diagnosis.findings import Diagnosis, Finding
from scheduler_core.diagnosis.past.records import JobRecords
from scheduler_core.diagnosis.why import why_slot
from scheduler_core.model import Job, Slot, Snapshot
from scheduler_core.operations.analyser import Analyser
from scheduler_core.operations.analysis import analysed
from scheduler_core.operations.job_records import read_records
from scheduler_core.operations.why_routed_job import diagnose
from scheduler_core.pools.for_diagnosis import RecentHistory, fit_for_diagnosis, with_whole_jobs
from scheduler_core.pools.widening import widening

Answer = TypeVar("Answer")

_LEAST_SECONDS_KEPT, _MOST_SECONDS_KEPT = 2, 300
_SECONDS_KEPT_PER_SECOND_OF_WORK, _THE_SAME_AT_REST = 10, 300
# In a pool this small, a slow answer is due to a first import or a busy machine.
_FEW_ADS = 500


@dataclass(frozen=True)
class Explanation:
    #: A whole job, or a slot with all that the diagnosis read of it.
    whole: Job | Slot
    diagnosis: Diagnosis
    #: Whether the diagnosis rests on data from a source that has stopped answering.
    is_stale: bool
    #: The seconds since the slots and the other jobs were as the diagnosis takes them to be.
    age: float = 0
    #: For a waiting job, in sentences: its forecast, and what that rests on or why there is none.
    likely_start: str = ""
    forecast_basis: str = ""


def what_is_unread(snapshot: Snapshot) -> object:
    """The sources that fail, and the parts yet to come. A change outdates every diagnosis."""
    parts = snapshot.negotiators is None, not snapshot.settings, not snapshot.users
    return [feed.name for feed in snapshot.failures], parts, snapshot.daemons is None


class _CachedAnalysis:
    """An analysis gets quicker with use, so a costly one is kept for longer."""

    def __init__(self, snapshot_for: Callable[[PoolState], Snapshot]) -> None:
        self._snapshot_for = snapshot_for
        self._lock = threading.Lock()
        self._analysis: PoolAnalysis | None = None
        self._analyser: Analyser
        self._source: Snapshot | None = None
        self._made_at = self._costliest_use = 0.0

    def drop(self) -> None:
        self._made_at = -math.inf

    def _is_outdated(self, pool_state: PoolState, now: float) -> bool:
        snapshot = pool_state.snapshot
        if self._source and what_is_unread(self._source) != what_is_unread(snapshot):
            return True
        cost = self._costliest_use if len(snapshot.jobs) + len(snapshot.slots) > _FEW_ADS else 0
        factor = _THE_SAME_AT_REST if pool_state.is_resting else _SECONDS_KEPT_PER_SECOND_OF_WORK
        lifetime = min(cost * factor, _MOST_SECONDS_KEPT)
        return snapshot is not self._source and now - self._made_at > max(
            _LEAST_SECONDS_KEPT, lifetime
        )

    def answer(
        self,
        pool_state: PoolState,
        question: Callable[[PoolAnalysis], Answer],
        job: Job | None = None,
    ) -> Answer:
        """As `widening`, for a question about this job, or about any in the snapshot."""
        pool = pool_state.pool
        with self._lock:
            began = time.monotonic()
            if self._analysis is None or self._is_outdated(pool_state, began):
                self._analyser = Analyser(pool)
                self._analysis = self._analyser.of(self._snapshot_for(pool_state))
                self._source, self._costliest_use = pool_state.snapshot, 0
                self._made_at = began if pool_state.is_complete else -math.inf
            analysis, analyser = self._analysis, self._analyser

        def ask(snapshot: Snapshot) -> Answer:
            nonlocal analysis
            if snapshot is not analysis.snapshot:
                narrower, analysis = analysis, analyser.of(snapshot)
                with self._lock:
                    self._analysis = analysis if self._analysis is narrower else self._analysis
            return question(analysis)

        jobs = [job] if job else analysis.snapshot.jobs
        found = widening(
            pool,
            analysis.snapshot,
            ask,
            lambda _: for_jobs([each.ad for each in jobs]) | analyser.needs_of_rivals,
        )
        self._costliest_use = max(self._costliest_use, time.monotonic() - began)
        return found


class DiagnosisCache:
    def __init__(self) -> None:
        self._listed = _CachedAnalysis(lambda pool_state: pool_state.snapshot)
        self._whole = _CachedAnalysis(self._in_full)
        self._history = RecentHistory()

    def _in_full(self, pool_state: PoolState) -> Snapshot:
        snapshot = with_whole_jobs(pool_state.pool, pool_state.snapshot)
        return self._history.added_to(pool_state.pool, snapshot)

    def forget(self) -> None:
        """Diagnose the next snapshot afresh, because the pool has just been changed."""
        self._listed.drop()
        self._whole.drop()

    def explain(self, pool_state: PoolState, subject: Job | Slot) -> Explanation:
        """A job must be as whole as its pool has it."""
        pool, latest = pool_state.pool, pool_state.snapshot

        def said(whole: Job | Slot, diagnosis: Diagnosis, age: float = 0) -> Explanation:
            return Explanation(whole, diagnosis, bool(latest.failures), age)

        def of_job(job: Job, records: JobRecords, analysis: PoolAnalysis) -> Explanation:
            answer = partial(diagnose, pool, job=job, records=records)
            if job.status.is_on_a_slot and not _runs_in(analysis, job):
                return analysed(pool, latest, lambda new: said(job, answer(new)))
            return said(job, answer(analysis), latest.now - analysis.now)

        def of_slot(name: str, analysis: PoolAnalysis) -> Explanation:
            slot = slot_named(name, analysis.snapshot)
            return said(slot, why_slot(analysis, slot), latest.now - analysis.now)

        def of_current_slot(slot: Slot, analysis: PoolAnalysis) -> Explanation:
            known = analysis.snapshot.slot_by_name.get(slot.name)
            if known is not None and condition_of(known) == condition_of(slot):
                return of_slot(slot.name, analysis)
            current = replace(latest, jobs=analysis.snapshot.jobs)
            return analysed(pool, current, partial(of_slot, slot.name))

        if isinstance(subject, Job):
            subject = fit_for_diagnosis(pool, subject)
            records = read_records(pool, subject, latest if pool_state.is_complete else None)
            question = partial(of_job, subject, records)
            return self._listed.answer(pool_state, question, subject)
        return self._whole.answer(pool_state, partial(of_current_slot, subject))

    def answer(
        self, pool_state: PoolState, question: Callable[[PoolAnalysis], Answer], job: Job
    ) -> Answer:
        """For another question about a whole job, from the analysis that `explain` uses."""
        return self._listed.answer(pool_state, question, job)

    def findings(self, pool_state: PoolState) -> list[Finding]:
        return self._whole.answer(replace(pool_state, is_resting=False), doctor)


def _runs_in(analysis: PoolAnalysis, job: Job) -> bool:
    """Whether the analysis has the job running. An older one would lack its slot."""
    known = analysis.snapshot.job_by_id.get(job.id)
    return known is not None and known.status.is_on_a_slot
