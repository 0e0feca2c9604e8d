"""What a forecast and a replay ask of the model of a pool, whether HTCondor's or the embedded."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple, Protocol, TypeVar

Answer = TypeVar("Answer")
#: Takes how much is done, and how much there is.
Progress = Callable[[int, int], None]


def no_progress(_done: int, _total: int) -> None:
    return


def guessed_seconds(seed: int) -> float:
    """What is left to a job with no known run time: it is brief and endless in turn."""
    return inf if seed % 2 else 1


class Arrival(NamedTuple):
    """A job that waits for a slot, or will."""

    time: float
    #: Its place in the simulation's list of kinds. Jobs of one kind match the same slots.
    kind: int
    #: How long it runs; inf if it never ends.
    seconds: float


class Starts(NamedTuple):
    #: When each job starts; inf if it had not when the run ended.
    times: list[float]
    #: When the run ended; inf if nothing more could ever have started.
    until: float
    #: The effort that the run took, in steps of about a microsecond. It is counted, not timed.
    work: int


class Simulation(Protocol):
    """A pool from one moment on. It can be pickled, and a run does not change it."""

    def run(
        self,
        remaining: Sequence[float],
        arrivals: Sequence[Arrival],
        *,
        wanted: int,
        until: float,
        most_work: float,
        seed: int,
        progress: Progress = no_progress,
    ) -> Starts:
        """Run until the first `wanted` arrivals have started, and give their starts.

        `remaining` has the seconds that each running job has left. Of arrivals with the same
        priority, an earlier one in the list was submitted first.
        """
        ...


class Compute(Protocol):
    """Carries out long work that can be pickled, such as in another process."""

    def __call__(self, work: Callable[[Progress], Answer], /) -> Answer: ...


def in_this_thread(work: Callable[[Progress], Answer]) -> Answer:
    return work(no_progress)
