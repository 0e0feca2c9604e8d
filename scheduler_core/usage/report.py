"""A pool's usage in a period, with what is missing from it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from scheduler_core.classad import Expr
from scheduler_core.model import Ability, JobStatus, Listing
from scheduler_core.model.needs import Needs
from scheduler_core.model.units import moment
from scheduler_core.pools import Pool, PoolError
from scheduler_core.pools.finished_job import FinishedJobs
from scheduler_core.pools.pool import require
from scheduler_core.support.cancel import cancellable
from scheduler_core.usage.capacity import with_capacity
from scheduler_core.usage.right_sizing import NOTED, QUEUE_ATTRIBUTES, RightSize, RightSizer
from scheduler_core.usage.totals import (
    KEY_FIELDS,
    SUMMED,
    Grouping,
    Period,
    UsageKey,
    UsageTotals,
    add_up,
    running_core_hours,
)

Sum = TypeVar("Sum", float, UsageTotals)
_IS_ON_A_SLOT = Expr(
    " || ".join(f"JobStatus == {status.value}" for status in JobStatus if status.is_on_a_slot)
)


@dataclass(frozen=True, slots=True)
class UsageRow:
    name: str
    #: A batch's owner, and else empty.
    owner: str
    totals: UsageTotals
    #: None if the queue could not be read.
    running_core_hours: float | None
    right_size: RightSize | None


@dataclass(frozen=True, kw_only=True)
class UsageReport:
    #: The most core hours first.
    rows: Sequence[UsageRow]
    #: None for the whole history.
    since: float | None
    until: float
    #: No job that ended after this is missing; None if that is not known.
    complete_since: float | None
    #: Has no jobs, but says what could not be read, and whether the history is too short.
    sources: Listing


def pool_time(pool: Pool) -> float:
    """The time that "so long ago" counts from."""
    if pool.info.as_of is not None:
        return pool.info.as_of
    if pool.info.is_live:
        # The pool's clock, which stamped its jobs, need not be this machine's.
        return pool.snapshot_for(Needs(has_jobs=False).only(), wait=1).now
    dump = pool.snapshot()
    # A history that stands alone has only its file's date, which changes when it is copied.
    last = dump.history[0].ad.integer("EnteredCurrentStatus") if _is_history_alone(pool) else 0
    return last or dump.now


def _is_history_alone(pool: Pool) -> bool:
    if pool.info.is_live or pool.info.as_of is not None:
        return False
    dump = pool.snapshot()
    return bool(dump.history) and not (dump.jobs or dump.slots)


def read_usage(
    pool: Pool, by: Grouping, period: Period, names: Collection[str] = (), *, to_fix: bool = False
) -> UsageReport:
    """With `names`, only those rows. `to_fix` looks for peaks in the whole history."""
    require(pool, Ability.HISTORY)
    now = pool_time(pool)
    if pool.info.as_of is not None:
        period = period._replace(until=min(period.until, now))
    sizer, is_by_batch = RightSizer(), by is Grouping.BATCH
    fields = NOTED if is_by_batch else (KEY_FIELDS[by], *SUMMED)
    finished = pool.finished_jobs(0 if to_fix else max(0, period.since), fields)
    warnings = [*_shortfall(finished, period, now), *finished.warnings]
    queue = None if _is_history_alone(pool) else _read_queue(pool, by)
    running = running_core_hours(queue.jobs, by, period, now) if queue else {}
    jobs = sizer.noting(finished.rows, period) if is_by_batch else finished.rows
    totals = {key: UsageTotals() for key in running} | add_up(jobs, by, period)
    if by is Grouping.GROUP:
        by_use = sorted(totals, key=lambda key: (totals[key].jobs, key))
        spellings = {name.lower(): name for name in (*(name for name, _ in by_use), *names)}
        totals, running = _merged(totals, spellings), _merged(running, spellings)
    totals = {key: sums for key, sums in totals.items() if not names or key[0] in names}
    sizes = sizer.right_sizes(totals, queue.jobs if queue else (), now) if is_by_batch else {}
    if sizes:
        try:
            sizes = dict(zip(sizes, with_capacity(pool, list(sizes.values())), strict=True))
        except PoolError as error:
            warnings.append(f"the slots were not read: {error}")
    has_queue = queue is not None and not queue.failures
    rows = [
        UsageRow(*key, sums, running.get(key, 0) if has_queue else None, sizes.get(key))
        for key, sums in cancellable(totals.items())
    ]
    rows.sort(key=lambda row: (-row.totals.core_hours, row.name, row.owner))
    feeds = (*finished.feeds, *(queue.feeds if queue else ()))
    return UsageReport(
        rows=rows,
        since=period.since if math.isfinite(period.since) else None,
        complete_since=finished.complete_since,
        until=min(period.until, now),
        sources=Listing(feeds=feeds, warnings=tuple(warnings)),
    )


def _merged(groups: Mapping[UsageKey, Sum], spellings: Mapping[str, str]) -> dict[UsageKey, Sum]:
    """HTCondor ignores the case of a group's name, but a job keeps its own spelling."""
    merged: dict[UsageKey, Sum] = {}
    for (name, owner), value in groups.items():
        key = spellings[name.lower()], owner
        merged[key] = merged[key] + value if key in merged else value
    return merged


def _read_queue(pool: Pool, by: Grouping) -> Listing:
    if not pool.info.is_live:
        return pool.jobs(whole=False)
    if by is Grouping.BATCH:
        return pool.jobs_for(list(map(Expr, QUEUE_ATTRIBUTES)))
    return pool.jobs(None, _IS_ON_A_SLOT, whole=False)


def _shortfall(finished: FinishedJobs, period: Period, now: float) -> list[str]:
    first = finished.complete_since
    if first is None:
        has_failed = any(feed.problem for feed in finished.feeds)
        return [] if has_failed else ["the history is empty, or its beginning is not known"]
    if first <= (period.since if math.isfinite(period.since) else period.until):
        return []
    return [
        f"the history reaches back only to {moment(first, max(first, now))}; "
        "any job that ended before that is missing"
    ]
