"""Reading a history back to a time, and finding out whether it reaches that far."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter

from scheduler_core.classad import Expr
from scheduler_core.model import JobStatus, Listing
from scheduler_core.pools.finished_job import ATTRIBUTES, FinishedJob, FinishedJobs
from scheduler_core.support.cancel import cancellable

#: A busy schedd may write a job's record this long after the job has ended.
_LAG_SECONDS = 120
#: Jobs may finish between two scans, and push the oldest record further back.
_LATE_ARRIVALS = 100


def ended_before(moment: float) -> Expr:
    """Holds for a record behind which no job ended after `moment`.

    A job that was removed, or kept in the queue, is recorded out of the order of these times.
    """
    return Expr(
        f"EnteredCurrentStatus < {int(moment) - _LAG_SECONDS}"
        f" && JobStatus == {JobStatus.COMPLETED.value}"
        ' && member(unparse(LeaveJobInQueue), {"", "false"})'
    )


def read_finished_jobs(
    scan: Callable[..., Listing], since: float, fields: Sequence[str]
) -> FinishedJobs:
    """`scan` is a pool's `scan_history`."""
    listing = scan(ended_before(since) if since else None, ATTRIBUTES)
    rows = list(map(attrgetter(*fields), map(FinishedJob.of, cancellable(listing.jobs, 100))))
    oldest = _oldest_by_schedd(listing)
    schedds = {feed.schedd for feed in listing.feeds} | oldest.keys()
    if since and any(oldest.get(name or "", since + 1) > since for name in schedds):
        # A scan does not say whether it was stopped or ran out, so look a little further.
        most = max(Counter(job.id.schedd for job in listing.jobs).values(), default=0)
        names = ("ClusterId", "ProcId", "EnteredCurrentStatus")
        oldest |= _oldest_by_schedd(scan(None, names, limit=most + _LATE_ARRIVALS))
    complete_since = None if listing.failures else max(oldest.values(), default=None)
    return FinishedJobs(
        rows=rows, complete_since=complete_since, feeds=listing.feeds, warnings=listing.warnings
    )


def _oldest_by_schedd(listing: Listing) -> dict[str, int]:
    last_read = {job.id.schedd: job for job in listing.jobs}
    return {name: job.ad.integer("EnteredCurrentStatus") for name, job in last_read.items()}
