"""The Pool interface, its three kinds, and the safe way to act on one."""

from scheduler_core.pools.dump import DumpPool
from scheduler_core.pools.plans import Plan, carry_out, make_plan
from scheduler_core.pools.pool import (
    BadRequest,
    Pool,
    PoolError,
    PoolInfo,
    Refused,
    Submission,
    Unreachable,
)
from scheduler_core.pools.read_only import ReadOnlyPool

__all__ = [
    "BadRequest",
    "DumpPool",
    "Plan",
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
