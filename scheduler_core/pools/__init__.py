"""The Pool interface, its three kinds, and the safe way to act on one."""

from importlib import import_module
from typing import TYPE_CHECKING

from scheduler_core.pools.plans import Plan, carry_out, make_plan
from scheduler_core.pools.pool import (
    BadRequest,
    PolicyText,
    Pool,
    PoolError,
    PoolInfo,
    Refused,
    Submission,
    Unreachable,
)
from scheduler_core.pools.wrapper import ReadOnlyPool

if TYPE_CHECKING:
    from scheduler_core.pools.condor.pool import CondorPool
    from scheduler_core.pools.dump.pool import DumpPool
    from scheduler_core.pools.embedded.pool import EmbeddedPool

__all__ = [
    "BadRequest",
    "CondorPool",
    "DumpPool",
    "EmbeddedPool",
    "Plan",
    "PolicyText",
    "Pool",
    "PoolError",
    "PoolInfo",
    "ReadOnlyPool",
    "Refused",
    "Submission",
    "Unreachable",
    "carry_out",
    "make_plan",
]
# Imported on first use, so that a command on another kind of pool starts fast.
_LAZY = {"CondorPool": "condor.pool", "DumpPool": "dump.pool", "EmbeddedPool": "embedded.pool"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
