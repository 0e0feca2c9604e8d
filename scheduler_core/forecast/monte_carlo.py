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
from scheduler_core.forecast.simulation import Arrival, Progress, Simulation

#: How far ahead a forecast looks.
HORIZON = 7 * 86400
_FEWEST_RUNS, _MOST_RUNS = 2, 60
# In the units of `Starts.work`: for all runs if the fewest allow that, and for any one.
_USUAL_WORK, _MOST_WORK_OF_A_RUN = 5_000_000, 6_000_000
_MOST_ARRIVALS = 50_000


class SimulatedRun(NamedTuple):
    """The times are those of the running jobs and then of the waiting ones, and may be inf."""

    starts: Sequence[float]
    ends: Sequence[float]
    #: As `Starts.until`.
    until: float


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
        """A job with no known run time is brief in the even runs, and endless in the odd ones."""
        first, work = self._run(0)
        count = max(_FEWEST_RUNS, min(_MOST_RUNS, _USUAL_WORK // max(1, work)))
        runs = [first]
        while len(runs) < count:
            progress(len(runs), count)
            runs.append(self._run(len(runs))[0])
        return runs

    def _run(self, seed: int) -> tuple[SimulatedRun, int]:
        random = Random(seed)
        draw = Draws(random, inf if seed % 2 else 1).remaining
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
        began = array("d", [*(self.now - age for _, age in self.running), *starts.times])
        ends = array("d", [self.now + seconds for seconds in remaining])
        ends.extend(map(add, starts.times, (each.seconds for each in waiting)))
        return SimulatedRun(began, ends, starts.until), starts.work + len(coming)
