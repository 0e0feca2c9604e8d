"""The header's figures over the last ten minutes."""

from collections import deque
from typing import NamedTuple

from condor_tui.tui.data.pool_state import PoolState
from scheduler_core.model import JobStatus

_SECONDS_PER_SAMPLE = 5
_SECONDS_KEPT = 600
_LEVELS = "▁▂▃▄▅▆"
# The least range drawn, as a share of the peak: one job among thousands is not a surge.
_LEAST_RANGE = 0.1


class Figures(NamedTuple):
    idle: int
    running: int
    held: int

    @classmethod
    def of(cls, pool_state: PoolState) -> "Figures":
        counts = pool_state.job_counts
        running = sum(count for status, count in counts.items() if status.is_on_a_slot)
        return cls(counts[JobStatus.IDLE], running, counts[JobStatus.HELD])


class Trends:
    def __init__(self) -> None:
        self._samples: deque[tuple[int, Figures]] = deque()

    def add(self, figures: Figures, clock: float) -> None:
        """Record the figures. They replace any from the same five seconds."""
        tick = int(clock // _SECONDS_PER_SAMPLE)
        if self._samples and self._samples[-1][0] == tick:
            self._samples.pop()
        self._samples.append((tick, figures))
        while (tick - self._samples[0][0]) * _SECONDS_PER_SAMPLE >= _SECONDS_KEPT:
            self._samples.popleft()

    def line(self, figure: str, width: int) -> str:
        """The figure's sparkline, which is empty while there is no trend to show."""
        values = [getattr(figures, figure) for _, figures in self._samples]
        if len(values) > width > 1:
            values = [values[i * (len(values) - 1) // (width - 1)] for i in range(width)]
        if min(len(values), width) < 3 or min(values) == max(values):
            return ""
        low = min(values)
        step = max(max(values) - low, max(values) * _LEAST_RANGE) / (len(_LEVELS) - 1)
        return "".join(_LEVELS[round((value - low) / step)] for value in values)
