"""When a pool's jobs will start and finish, and when its machines would be empty."""

from collections.abc import Collection
from dataclasses import replace
from itertools import filterfalse, starmap
from math import inf
from random import Random
from threading import Lock

from scheduler_core.classad.stack import may_recurse
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.forecast.condor.stand_ins import SlotJobs
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.forecast.forecast_inputs import ForecastInputs
from scheduler_core.forecast.history import PoolHistory
from scheduler_core.forecast.queue_forecast import QueueForecast
from scheduler_core.forecast.run_times import Draws, RunTimes, age_of
from scheduler_core.forecast.simulation import Compute, in_this_thread
from scheduler_core.model import Machine, Snapshot
from scheduler_core.operations.analysis import analysed, read_for_diagnosis
from scheduler_core.pools import Pool
from scheduler_core.recording.reader import Recording
from scheduler_core.support.cancel import cancellable

_JOBS_LEARNED_FROM, _RUNS_FOR_A_DRAIN = 20_000, 80


class Forecaster:
    """It reads only what is new in the history. Keep one for as long as the pool is open."""

    def __init__(self, pool: Pool, recording: Recording | None = None) -> None:
        self._pool, self._lock = pool, Lock()
        self._history = PoolHistory(pool, recording, 0, _JOBS_LEARNED_FROM)

    @may_recurse
    def forecast(self, compute: Compute = in_this_thread) -> QueueForecast:
        """Raises PoolError."""
        snapshot = read_for_diagnosis(self._pool, held=False)

        def prepared(analysis: PoolAnalysis) -> ForecastInputs:
            # Sets of slots are ints, and those of the simulation stay small if these come last.
            slots = sorted(analysis.slots, key=lambda slot: slot.is_dynamic)
            analysis = PoolAnalysis(replace(analysis.snapshot, slots=tuple(slots)))
            with self._lock:
                self._history.read(model_inputs(analysis).significant_names)
                return ForecastInputs(self._pool, analysis, self._history)

        inputs = analysed(self._pool, snapshot, prepared)
        return inputs.forecast(compute(inputs.monte_carlo))

    def empty_times(
        self, snapshot: Snapshot, machines: Collection[Machine]
    ) -> dict[str, Estimate | None]:
        """When each busy machine's last job will end; None if one of them has no history.

        The snapshot's jobs need only be listed. Raises PoolError.
        """
        running, slot_jobs = [e for e in snapshot.jobs if e.status.is_on_a_slot], SlotJobs(snapshot)
        with self._lock:
            self._history.read()
            past, cut_at = self._history.jobs, self._history.cut_at
        run_times = RunTimes(past, cut_at, running, snapshot.now)
        runs = [Draws(Random(seed), inf).remaining for seed in range(_RUNS_FOR_A_DRAIN)]

        def last_end(machine: Machine) -> Estimate | None:
            slots = filterfalse(slot_jobs.has_lost_its_job, machine.busy_slots)
            known = [
                (run_times.of(job), age_of(job, snapshot.now)) if job else (None, 0)
                for job in map(slot_jobs.job_on, slots)
            ]
            ends = [snapshot.now + max(starmap(draw, known), default=0) for draw in runs]
            return Estimate.of(ends, snapshot.now)

        return {each.name: last_end(each) for each in cancellable(machines, 1) if each.busy_slots}
