"""The seam between the scheduler and the places where jobs run."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from scheduler_core.scheduler.commands import Run, Signal
from scheduler_core.scheduler.events import Event, RunId

#: How a backend tells the scheduler what happened. Call it on the daemon's event loop only.
Report: TypeAlias = Callable[[Event], None]


def pool_of(run: RunId) -> str:
    """A run's id begins with its pool's."""
    return run.partition("-")[0]


class Backend(Protocol):
    """Carries out the commands of `scheduler.commands`, with a method for each.

    They are called on the daemon's event loop, so they return at once, raise nothing, and answer
    through a Report. Each is safe to repeat, and finds its work by the run's id alone.
    """

    def start(self, run: Run) -> None: ...

    def adopt(self, run: Run) -> None: ...

    def signal(self, run: Run, signal: Signal) -> None: ...

    def kill(self, run: Run) -> None: ...

    def forget(self, run: Run) -> None: ...

    def recover(self, runs: list[Run]) -> None:
        """At a start: end and clear away what belongs to none of these runs."""

    async def close(self) -> None:
        """Stop watching. The runs go on."""
