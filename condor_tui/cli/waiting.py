"""The `wait` command."""

import time

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output import Exit, note, report
from scheduler_core.model import Ability, JobId, JobRef, JobStatus, Listing
from scheduler_core.model.units import counted
from scheduler_core.pools import BadRequest, Pool

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0
_HISTORY_LIMIT = 1_000_000


def wait(run: Invocation) -> Exit:
    pool, refs, timeout = run.pool, run.refs, run.args.timeout
    if not pool.info.is_live:
        raise BadRequest("a dump never changes, so there is nothing to wait for")
    started = time.monotonic()
    last_seen: dict[JobId, JobStatus] = {}
    while True:
        asked = time.monotonic()
        listing = pool.jobs(refs, whole=False)
        if listing.failures:
            return report(listing)
        _refuse_ambiguous(refs or [], listing)
        last_seen.update((job.id, job.status) for job in listing.jobs)
        left = sum(not job.status.is_finished for job in listing.jobs)
        left += sum(factory.unmade for factory in listing.factories)
        if not left:
            return _how_they_ended(pool, refs or [], last_seen)
        now = time.monotonic()
        if timeout is not None and now - started >= timeout:
            note(f"Timed out with {counted(left, 'job')} unfinished.")
            return Exit.FAILED
        # Ask less often the longer it takes, and never keep a slow schedd busy.
        pause = max(min(_SHORTEST_PAUSE + (now - started) / 20, _LONGEST_PAUSE), 3 * (now - asked))
        time.sleep(pause if timeout is None else min(pause, started + timeout - now))


def _refuse_ambiguous(refs: list[JobRef], listing: Listing) -> None:
    if len({job.id.schedd for job in listing.jobs}) > 1:
        for ref in refs:
            if len({job.id.schedd for job in listing.jobs if ref.covers(job.id)}) > 1:
                raise BadRequest(f"job {ref} is on several schedds; write SCHEDD#{ref}")


def _how_they_ended(pool: Pool, refs: list[JobRef], last_seen: dict[JobId, JobStatus]) -> Exit:
    clusters = {JobRef(job.cluster, None, job.schedd) for job in last_seen}
    if (refs or clusters) and Ability.HISTORY in pool.info.abilities:
        history = pool.history(refs or clusters, limit=_HISTORY_LIMIT)
        if history.failures:
            return report(history)
        ended = [job for job in reversed(history.jobs) if refs or job.id in last_seen]
        last_seen = last_seen | {job.id: job.status for job in ended}
    for ref in refs:
        if not any(ref.covers(job) or ref._replace(schedd="").covers(job) for job in last_seen):
            raise BadRequest(f"there is no job {ref} in the queue or in the history")
    removed = [str(job) for job, status in last_seen.items() if status is JobStatus.REMOVED]
    if removed:
        note(f"{counted(len(removed), 'job')} removed: {' '.join(removed[:20])}")
    return Exit.FAILED if removed else Exit.DONE
