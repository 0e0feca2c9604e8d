"""The ways of draining that the dialog offers."""

from collections.abc import Sequence
from functools import cache

from condor_tui.previews.drain import preview_drain
from condor_tui.tui.actions.confirm import ActionOption
from scheduler_core.model import Drain
from scheduler_core.operations.drain_plan import plan_drain
from scheduler_core.pools import Pool


def drain_options(
    pool: Pool, names: Sequence[str], at_most: int | None = None
) -> list[ActionOption]:
    # The pool is read once, however often the way or the reason is changed.
    plan = cache(lambda: plan_drain(pool, names, wait=0))

    def option(label: str, *, evict: bool) -> ActionOption:
        return ActionOption(
            lambda reason: preview_drain(pool, Drain(evict, reason), plan(), at_most),
            label,
            takes_reason=True,
        )

    return [option("let jobs finish", evict=False), option("evict them", evict=True)]
