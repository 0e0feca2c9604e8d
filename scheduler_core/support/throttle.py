"""Spacing out repeated work, so that a slow source is asked less often."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field


@dataclass
class Throttle:
    """After each round, rest `factor` times as long as the round took."""

    factor: float
    _: KW_ONLY
    shortest: float = 0
    longest: float = math.inf
    #: The seconds that the last round took, or is assumed to have. If given, the rest follows the
    #: quicker of the last two rounds, so that one slow answer causes no long gap.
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

    @property
    def seconds_busy(self) -> float:
        """Since the present round began; 0 between rounds."""
        return self.clock() - self._began if self._due == math.inf else 0

    def begin(self) -> None:
        self._began, self._due = self.clock(), math.inf

    def finish(self) -> None:
        self._rest_after(self.clock() - self._began)

    @contextmanager
    def round(self) -> Iterator[None]:
        """In place of `begin` and `finish`, where a round that raises is to stay due."""
        began = self.clock()
        yield
        self._rest_after(self.clock() - began)

    def _rest_after(self, took: float) -> None:
        usual = took
        if self.last_round is not None:
            usual, self.last_round = min(took, self.last_round), took
        self.due_in(max(self.shortest, min(self.longest, usual * self.factor)))

    def due_in(self, seconds: float) -> None:
        self._due = self.clock() + seconds
