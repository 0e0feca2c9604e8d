"""The ways of draining that the dialog offers."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Thread
from typing import TYPE_CHECKING

from condor_tui.previews.drain import preview_drain
from condor_tui.tui.actions.confirm import ActionOption
from scheduler_core.forecast.estimate import Estimate
from scheduler_core.model import Drain
from scheduler_core.operations.drain_plan import plan_drain
from scheduler_core.pools import Pool

if TYPE_CHECKING:
    from condor_tui.sources.look_ahead import LookAhead

_SECONDS_FOR_THE_HISTORY = 3


def drain_options(
    pool: Pool,
    look_ahead: Callable[[], "LookAhead"],
    names: Sequence[str],
    at_most: int | None = None,
) -> list[ActionOption]:
    # The pool is read once, however often the way or the reason is changed.
    plan = cache(lambda: plan_drain(pool, names, wait=0))
    times: dict[str, Estimate | None] = {}
    reading = Thread(target=lambda: times.update(look_ahead().empty_times(plan())), daemon=True)

    def empty_times() -> dict[str, Estimate | None]:
        """A schedd that is slow to give its history must not hold up a drain."""
        if reading.ident is None:
            reading.start()
            reading.join(_SECONDS_FOR_THE_HISTORY)
        return times

    def option(label: str, *, evict: bool) -> ActionOption:
        return ActionOption(
            lambda reason: preview_drain(pool, Drain(evict, reason), plan(), at_most, empty_times),
            label,
            takes_reason=True,
        )

    return [option("let jobs finish", evict=False), option("evict them", evict=True)]
