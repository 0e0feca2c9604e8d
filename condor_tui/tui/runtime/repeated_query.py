"""A pane's own query of the pool: run off the event loop, and repeated at a throttled pace."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from textual.message_pump import MessagePump

from condor_tui.tui.runtime.tasks import Answer, LatestTask
from scheduler_core.support.throttle import Throttle


class RepeatedQuery:
    """The owner calls `run` whenever it is given a new snapshot and the query `is_due`."""

    def __init__(self, owner: MessagePump, throttle: Throttle, *, is_unasked: bool = False) -> None:
        self.throttle = throttle
        #: Set this to skip the rest. A query that is under way is then followed by another.
        self.is_outdated = False
        self._task = LatestTask(owner, is_unasked=is_unasked)

    @property
    def is_due(self) -> bool:
        return self.throttle.is_due or (self.is_outdated and self.throttle.seconds_left < math.inf)

    def run(
        self,
        work: Callable[[], Answer],
        on_done: Callable[[Answer], object],
        on_error: Callable[[str], object],
        *,
        supersede: bool = True,
    ) -> None:
        """Like `LatestTask.run`. An answer and an error both start the throttle's rest."""

        def finish(callback: Callable[[Any], object], result: object) -> None:
            self.throttle.finish()
            callback(result)

        self.is_outdated = False
        self.throttle.begin()
        self._task.run(
            work, partial(finish, on_done), partial(finish, on_error), supersede=supersede
        )

    def cancel(self, *, due_in: float = 0) -> None:
        """Drop the answer that is on its way, because the question has changed."""
        self.is_outdated = False
        self._task.cancel()
        self.throttle.due_in(due_in)
