"""What a preview is, and those that need no more than the action's declaration."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from condor_tui.columns.column import Column, member
from condor_tui.columns.slots import machine_state
from condor_tui.common.styled_text import Line
from scheduler_core.model.actions import Action, Result
from scheduler_core.model.needs import SLOT_STATES
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest, Pool
from scheduler_core.pools.plans import OnProgress
from scheduler_core.pools.widening import machines_now

if TYPE_CHECKING:
    from scheduler_core.operations.rolling_drain import RollingDrain


@dataclass(frozen=True, kw_only=True)
class Preview:
    question: str
    lines: Sequence[Line] = ()
    columns: Sequence[Column] = ()
    items: Sequence[Any] = ()
    #: Makes the change. None if there is nothing to do.
    act: Callable[[OnProgress], list[Result]] | None = None
    #: What `act` runs, if that may take hours and can be stopped.
    rolling: "RollingDrain | None" = None


def warning_lines(warnings: Iterable[str]) -> list[Line]:
    return [[(f"! {warning}", "warning")] for warning in warnings if warning]


def consequences(action: Action, running: int = 0) -> list[Line]:
    return [*warning_lines([action.warning(running)]), *filter(None, [action.effect(running)])]


def pair_columns(first: str, second: str, widest: int) -> list[Column]:
    """The columns for items that are a name and a line about it."""
    return [
        Column(first, lambda pair, _: pair[0], 48),
        Column(second, lambda pair, _: pair[1], widest, 10),
    ]


def preview_machines(pool: Pool, action: Action, names: Collection[str]) -> Preview:
    # Read afresh, since the screen may have been paused for hours.
    snapshot = pool.snapshot_for(SLOT_STATES, wait=0)
    machines = [machine for machine in machines_now(pool, snapshot) if machine.name in names]
    if not machines:
        raise BadRequest(f"{', '.join(sorted(names))}: no longer in the pool")
    running = sum(slot.is_claimed for each in machines for slot in each.slots)
    return Preview(
        question=action.question(pluralize(len(machines), "machine")),
        lines=consequences(action, running),
        columns=[Column("MACHINE", member("name"), 60), Column("STATE", machine_state)],
        items=machines,
        act=lambda _: pool.perform(action, [each.name for each in machines]),
    )


def preview_whole_pool(pool: Pool, action: Action) -> Preview:
    return Preview(
        question=action.question(pool.info.name),
        lines=consequences(action),
        act=lambda _: pool.perform(action, [pool.info.name]),
    )
