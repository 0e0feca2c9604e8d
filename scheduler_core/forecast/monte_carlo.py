"""Running a simulation several times, each with other run times and other luck."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from operator import add, itemgetter
from random import Random
from typing import NamedTuple

from scheduler_core.forecast.arrivals import ArrivalStream
from scheduler_core.forecast.run_times import Draws, RunTime
from scheduler_core.forecast.simulation import Arrival, Progress, Simulation, guessed_seconds

#: How far ahead a forecast looks.
HORIZON = 7 * 86400
_MOST_RUNS = 60
# In the units of `Starts.work`: after this much no pair of runs begins, and a run ends.
_USUAL_WORK, _MOST_WORK_OF_A_RUN = 3_000_000, 6_000_000
_MOST_ARRIVALS = 50_000


class SimulatedRun(NamedTuple):
    """The times are those of the running jobs and then of the waiting ones, and may be inf."""

    starts: Sequence[float]
    ends: Sequence[float]
    #: As `Starts.until`.
    until: float


def by_guess(times: list[float]) -> tuple[list[float], list[float]]:
    """Of one time for each run, those where `guessed_seconds` is brief, and the others."""
    return times[::2], times[1::2]


@dataclass(frozen=True, kw_only=True)
class MonteCarlo:
    now: float
    simulation: Simulation
    #: Each with its age.
    running: Sequence[tuple[RunTime | None, float]]
    #: Each with the time of its submit, and its kind.
    waiting: Sequence[tuple[float, int, RunTime | None]]
    #: Jobs that can never start, which still count towards their group's demand.
    stuck: Sequence[Arrival]
    streams: Sequence[ArrivalStream]

    def __call__(self, progress: Progress) -> list[SimulatedRun]:
        runs, work = list[SimulatedRun](), 0
        while len(runs) < _MOST_RUNS and work < _USUAL_WORK:
            progress(max(work * _MOST_RUNS, len(runs) * _USUAL_WORK), _USUAL_WORK * _MOST_RUNS)
            for run, effort in map(self._run, (len(runs), len(runs) + 1)):
                runs.append(run)
                work += effort
        return runs

    def _run(self, seed: int) -> tuple[SimulatedRun, int]:
        random = Random(seed)
        draw = Draws(random, guessed_seconds(seed)).remaining
        remaining = [draw(run_time, age) for run_time, age in self.running]
        most = _MOST_ARRIVALS // max(1, len(self.streams))
        new = (job for each in self.streams for job in islice(each.drawn(self.now, random), most))
        waiting, coming = (
            [Arrival(time, kind, draw(run_time)) for time, kind, run_time in jobs]
            for jobs in (self.waiting, sorted(new, key=itemgetter(0)))
        )
        starts = self.simulation.run(
            remaining,
            [*waiting, *self.stuck, *coming],
            wanted=len(waiting),
            until=self.now + HORIZON,
            most_work=_MOST_WORK_OF_A_RUN,
            seed=seed,
        )
        last = self.now + HORIZON
        times = [time if time <= last else inf for time in starts.times]
        began = array("d", [*(self.now - age for _, age in self.running), *times])
        ends = array("d", [self.now + seconds for seconds in remaining])
        ends.extend(map(add, times, (each.seconds for each in waiting)))
        until = starts.until if times == starts.times else last
        return SimulatedRun(began, ends, until), starts.work + len(coming)
