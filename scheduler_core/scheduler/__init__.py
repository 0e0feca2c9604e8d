"""The embedded scheduler: a pure state machine, and a pool that runs it on a virtual clock."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scheduler_core.scheduler.simulation.simulator import Behaviour
    from scheduler_core.scheduler.simulation.virtual_pool import VirtualPool

__all__ = ["Behaviour", "VirtualPool"]


def __getattr__(name: str) -> object:
    # Clients import this package's small modules, and should not wait for the whole scheduler.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from scheduler_core.scheduler.simulation import virtual_pool

    return getattr(virtual_pool, name)
