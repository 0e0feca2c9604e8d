"""The pool's totals since the console opened, for the header's sparklines and for charts."""

from bisect import bisect_right
from typing import NamedTuple

from condor_tui.tui.data.pool_state import PoolState
from scheduler_core.model import JobStatus

SECONDS_KEPT = 12 * 3600
_SECONDS_PER_SAMPLE = 5
# A large pool is read less often than it is sampled. A longer silence is a gap.
_SECONDS_A_SAMPLE_HOLDS = 15


class Figures(NamedTuple):
    idle: int
    running: int
    held: int
    #: What is in use, with memory in MB.
    cores: float = 0
    memory: float = 0
    gpus: float = 0

    @classmethod
    def of(cls, pool_state: PoolState) -> "Figures":
        counts = pool_state.job_counts
        running = sum(count for status, count in counts.items() if status.is_on_a_slot)
        in_use = (pool_state.resources[name].in_use for name in ("Cpus", "Memory", "GPUs"))
        return cls(counts[JobStatus.IDLE], running, counts[JobStatus.HELD], *in_use)


class Trends:
    def __init__(self) -> None:
        self._times: list[float] = []
        self._values: dict[str, list[float]] = {name: [] for name in Figures.__annotations__}

    def add(self, figures: Figures, clock: float) -> None:
        """Record the figures. They replace any from the same five seconds."""
        time = clock - clock % _SECONDS_PER_SAMPLE
        is_same_sample = self._times[-1:] == [time]
        expired = bisect_right(self._times, time - SECONDS_KEPT)
        for series, new in zip(
            (self._times, *self._values.values()), (time, *figures), strict=True
        ):
            series[len(series) - is_same_sample :] = [new]
            del series[:expired]

    def seconds_covered(self, clock: float) -> float:
        return clock - self._times[0] if self._times else 0

    def latest(self, figure: str, seconds: float) -> list[float]:
        """The samples of the last so many seconds."""
        start = bisect_right(self._times, self._times[-1] - seconds) if self._times else 0
        return self._values[figure][start:]

    def peaks(self, figure: str, clock: float, seconds: float, count: int) -> list[float | None]:
        """The highest value in each of `count` equal steps up to now; None where none was read."""
        step, times, values = seconds / count, self._times, self._values[figure]
        now = clock - clock % _SECONDS_PER_SAMPLE

        def peak(end: float) -> float | None:
            first, last = bisect_right(times, end - step), bisect_right(times, end)
            if first < last:
                return max(values[first:last])
            is_held = last and end - times[last - 1] <= _SECONDS_A_SAMPLE_HOLDS
            return values[last - 1] if is_held else None

        return [peak(now - back * step) for back in reversed(range(count))]
