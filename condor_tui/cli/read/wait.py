"""The `wait` command."""

import time
from collections import defaultdict
from collections.abc import Iterable

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_note, report
from scheduler_core.model import Ability, JobId, JobRef, JobStatus
from scheduler_core.model.job import spellings
from scheduler_core.model.units import pluralize
from scheduler_core.pools import BadRequest, Pool

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0
_HISTORY_LIMIT = 1_000_000


def wait(run: Invocation) -> ExitStatus:
    pool, refs, timeout = run.pool, run.refs or [], run.args.timeout
    if not pool.info.is_live:
        raise BadRequest(f"a {pool.info.kind} never changes, so there is nothing to wait for")
    started = time.monotonic()
    last_seen: dict[JobId, JobStatus] = {}
    promised: set[JobId] = set()
    while True:
        asked = time.monotonic()
        # Factories are read first, so that a job which is made meanwhile is not missed.
        unmade = _unmade(pool, _unfound(refs, last_seen))
        listing = pool.jobs(refs or None, whole=False)
        if listing.failures:
            return report(listing)
        last_seen.update((job.id, job.status) for job in listing.jobs)
        promised.update(unmade)
        schedds = _schedds_of(refs, [*last_seen, *promised])
        left = len(unmade) + sum(not job.status.is_finished for job in listing.jobs)
        left += sum(factory.unmade for factory in listing.factories)
        if not left:
            # Another schedd's history may hold an old job of the same number.
            placed = [ref._replace(schedd=schedds.get(ref) or ref.schedd) for ref in refs]
            # A job that was never made went with its factory.
            unseen = dict.fromkeys(promised, JobStatus.REMOVED)
            return _how_they_ended(pool, placed, unseen | last_seen)
        now = time.monotonic()
        if timeout is not None and now - started >= timeout:
            print_note(f"Timed out with {pluralize(left, 'job')} unfinished.")
            return ExitStatus.FAILED
        # Ask less often the longer it takes, and never keep a slow schedd busy.
        pause = max(min(_SHORTEST_PAUSE + (now - started) / 20, _LONGEST_PAUSE), 3 * (now - asked))
        time.sleep(pause if timeout is None else min(pause, started + timeout - now))


def _schedds_of(refs: list[JobRef], jobs: Iterable[JobId]) -> dict[JobRef, str]:
    """The schedd of each reference that covers some of `jobs`. Several are refused."""
    places: dict[JobRef, set[str]] = defaultdict(set)
    for job in jobs if refs else ():
        for spelling in spellings(job):
            places[spelling].add(job.schedd)
    found = {}
    for ref in refs:
        # Ids leave out the name of a pool's only schedd, but a person may still write it.
        schedds = places[ref] or places[ref._replace(schedd="")] & {""}
        if len(schedds) > 1:
            raise BadRequest(f"job {ref} is on several schedds; write SCHEDD#{ref}")
        if schedds:
            found[ref] = min(schedds)
    return found


def _unfound(refs: list[JobRef], jobs: Iterable[JobId]) -> list[JobRef]:
    found = _schedds_of(refs, jobs)
    return [ref for ref in refs if ref not in found]


def _unmade(pool: Pool, refs: list[JobRef]) -> list[JobId]:
    """The jobs among `refs` that a factory has yet to make."""
    makers = {ref.factory for ref in refs if ref.proc is not None}
    factories = pool.jobs(makers, whole=False).factories if makers else ()
    return [
        factory.id._replace(proc=ref.proc)
        for factory in factories
        for ref in refs
        if ref.proc is not None and factory.has_yet_to_make(ref)
    ]


def _how_they_ended(
    pool: Pool, refs: list[JobRef], last_seen: dict[JobId, JobStatus]
) -> ExitStatus:
    clusters = {JobRef(job.cluster, None, job.schedd) for job in last_seen}
    if (refs or clusters) and Ability.HISTORY in pool.info.abilities:
        history = pool.history(refs or clusters, limit=_HISTORY_LIMIT)
        if history.failures:
            return report(history)
        ended = [job for job in reversed(history.jobs) if refs or job.id in last_seen]
        last_seen = last_seen | {job.id: job.status for job in ended}
    for ref in _unfound(refs, last_seen):
        raise BadRequest(f"there is no job {ref} in the queue or in the history")
    removed = [str(job) for job, status in last_seen.items() if status is JobStatus.REMOVED]
    if removed:
        print_note(f"{pluralize(len(removed), 'job')} removed: {' '.join(removed[:20])}")
    return ExitStatus.FAILED if removed else ExitStatus.DONE
