"""Asking the pool, now and then, whom it takes us for."""

from collections.abc import Callable

from textual.message_pump import MessagePump

from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.pools import Pool, PoolError, Refused
from scheduler_core.support.throttle import Throttle

# A token or a ticket may run out while the console is open.
_SECONDS_BETWEEN_CHECKS, _SECONDS_AFTER_FAILURE = 300, 30


class Identity:
    def __init__(self, owner: MessagePump, on_change: Callable[[], object]) -> None:
        #: The name that the pool knows us by; empty until it has answered.
        self.user = ""
        #: Why the pool would refuse our changes, if it would.
        self.problem = ""
        self._on_change = on_change
        self._task, self._throttle = LatestTask(owner), Throttle(0)

    def check_if_due(self, pool: Pool) -> None:
        if self._throttle.is_due:
            self._throttle.begin()
            self._task.run(lambda: _ask(pool), lambda answer: self._use(*answer))

    def _use(self, user: str, problem: str) -> None:
        self.user, self.problem = user, problem
        self._throttle.due_in(_SECONDS_BETWEEN_CHECKS if user else _SECONDS_AFTER_FAILURE)
        self._on_change()


def _ask(pool: Pool) -> tuple[str, str]:
    try:
        return pool.identity(), ""
    except Refused as error:
        return "", str(error)
    except PoolError:
        return "", ""  # The feeds tell of a pool that is down.
