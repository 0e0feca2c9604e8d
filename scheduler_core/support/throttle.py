"""Spacing out repeated work, so that a slow source is asked less often."""

import math
import time
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field


@dataclass
class Throttle:
    """After each round, rest `factor` times as long as the round took."""

    factor: float
    _: KW_ONLY
    shortest: float = 0
    longest: float = math.inf
    #: With this, the rest follows the quicker of the last two rounds, so that one slow answer
    #: causes no long gap. It starts as the seconds assumed for the round before the first.
    last_round: float | None = None
    clock: Callable[[], float] = time.monotonic
    _began: float = field(default=0, init=False)
    _due: float = field(default=-math.inf, init=False)

    @property
    def seconds_left(self) -> float:
        """Until the next round is due. Infinite during a round."""
        return max(0, self._due - self.clock())

    @property
    def is_due(self) -> bool:
        return not self.seconds_left

    def begin(self) -> None:
        self._began, self._due = self.clock(), math.inf

    def finish(self) -> None:
        took = usual = self.clock() - self._began
        if self.last_round is not None:
            usual, self.last_round = min(took, self.last_round), took
        self.due_in(max(self.shortest, min(self.longest, usual * self.factor)))

    def due_in(self, seconds: float) -> None:
        self._due = self.clock() + seconds
