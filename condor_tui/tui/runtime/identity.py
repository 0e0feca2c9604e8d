"""Asking the pool, now and then, whom it takes us for."""

import time
from collections.abc import Callable

from textual.message_pump import MessagePump

from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.pools import Pool, PoolError, Refused

# A token or a ticket may run out while the console is open.
_SECONDS_BETWEEN_CHECKS, _SECONDS_AFTER_FAILURE = 300, 30


class Identity:
    def __init__(self, owner: MessagePump, on_change: Callable[[], object]) -> None:
        #: Empty while it is not known.
        self.user = ""
        #: Why the pool would refuse our changes, if it would.
        self.problem = ""
        self._on_change = on_change
        self._lane = LatestTask(owner)
        self._due = 0.0

    def check_if_due(self, pool: Pool) -> None:
        if time.monotonic() >= self._due:
            self._due = float("inf")
            self._lane.run(lambda: _ask(pool), lambda answer: self._use(*answer))

    def _use(self, user: str, problem: str) -> None:
        self.user, self.problem = user, problem
        self._due = time.monotonic() + (_SECONDS_BETWEEN_CHECKS if user else _SECONDS_AFTER_FAILURE)
        self._on_change()


def _ask(pool: Pool) -> tuple[str, str]:
    try:
        return pool.identity(), ""
    except Refused as error:
        return "", str(error)
    except PoolError:
        return "", ""  # The feeds tell of a pool that is down.
