"""Reading a pool's concurrency limits."""

from dataclasses import replace

from scheduler_core.classad import Expr
from scheduler_core.diagnosis.negotiation.limit_use import (
    JOB_ATTRIBUTES,
    NEEDS,
    LimitUse,
    limits_in,
)
from scheduler_core.model import Listing
from scheduler_core.pools.pool import Pool
from scheduler_core.pools.widening import widening


def read_limits(pool: Pool, *, wait: float | None = None) -> tuple[list[LimitUse], Listing]:
    """The limits, and how each source answered. `wait` is as for `Pool.snapshot`."""
    snapshot = pool.snapshot_for(NEEDS, wait=wait)
    listing = pool.jobs_for(list(map(Expr, JOB_ATTRIBUTES)))
    is_embedded = pool.info.kind == "embedded"
    found = widening(
        pool,
        snapshot,
        lambda wider: limits_in(wider, listing.jobs, is_embedded=is_embedded),
        lambda _: NEEDS,
    )
    return found, replace(listing, feeds=snapshot.feeds + listing.feeds, warnings=snapshot.warnings)
