"""The jobs on the slots, with stand-ins where a slot is in use and its job is not known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import sub

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.model import Job, JobId, JobRef, Slot, Snapshot
from scheduler_core.model.slot import parent_of
from scheduler_core.support.cancel import cancellable

_SIZES = ("Cpus", "Memory", "GPUs")
# A claim has no job for a moment between two jobs, and as it ends.
_SECONDS_BETWEEN_JOBS = 60


class SlotJobs:
    """Which job of the queue a busy slot has."""

    def __init__(self, snapshot: Snapshot) -> None:
        running = [job for job in cancellable(snapshot.jobs) if job.status.is_on_a_slot]
        self._by_host = {job.ad.string("RemoteHost"): job for job in running}
        self._by_id: dict[object, Job] = {job.id: job for job in running}
        self._read = {ad.string("Name") for ad in snapshot.schedds}
        self._read -= {feed.name for feed in snapshot.failures}

    def job_on(self, slot: Slot) -> Job | None:
        """A parallel job names only its first slot, and an ad made by hand may name none."""
        job = self._by_host.get(slot.name)
        if job is None and (not slot.global_job_id or self._is_of_a_read_queue(slot)):
            with suppress(ValueError):
                ref = slot.job_ref or JobRef.parse(slot.ad.string("JobId"))
                return self._by_id.get(ref) or self._by_id.get(ref._replace(schedd=""))
        return job

    def has_lost_its_job(self, slot: Slot) -> bool:
        """A slot's ad outlasts its job by a moment."""
        return self._is_of_a_read_queue(slot) and self.job_on(slot) is None

    def _is_of_a_read_queue(self, slot: Slot) -> bool:
        return slot.global_job_id.partition("#")[0] in self._read


def with_stand_ins(analysis: PoolAnalysis, running: Sequence[Job]) -> list[Job]:
    """These jobs, each with the RemoteHost that it has if it lacks one, and then the stand-ins."""
    slot_jobs, jobs = SlotJobs(analysis.snapshot), {job.id: job for job in running}
    unknown: list[dict[str, Storable]] = []
    for slot in analysis.slots_in(analysis.index.everything & ~analysis.partitionable):
        if not slot.is_claimed or slot.name in analysis.running:
            continue
        job = slot_jobs.job_on(slot) if slot.is_busy else None
        if job and job.id in jobs and "RemoteHost" not in jobs[job.id].ad:
            jobs[job.id] = Job(job.id, job.ad.updated({"RemoteHost": slot.name}))
        elif not (slot_jobs.has_lost_its_job(slot) if slot.is_busy else _is_brief(analysis, slot)):
            unknown.append({
                "RemoteHost": slot.name,
                "User": slot.ad.string("RemoteUser"),
                "AccountingGroup": slot.ad.string("AccountingGroup").partition("@")[0],
                "ConcurrencyLimits": slot.ad.string("ConcurrencyLimits"),
            })  # fmt: skip
    if model_inputs(analysis).is_partial:
        unknown += _unexplained(analysis, list(jobs.values()))
    stand_ins = (Job(JobId(-1, at), ClassAd(each)) for at, each in enumerate(unknown))
    return [*jobs.values(), *cancellable(stand_ins)]


def _is_brief(analysis: PoolAnalysis, idle_claim: Slot) -> bool:
    return analysis.now - idle_claim.ad.integer("EnteredCurrentActivity") < _SECONDS_BETWEEN_JOBS


def _unexplained(analysis: PoolAnalysis, jobs: Sequence[Job]) -> Iterator[dict[str, Storable]]:
    """A dump that was made by hand may lack the dynamic slots too."""
    used = defaultdict[str, list[tuple[int, ...]]](list)
    for slot in analysis.slots_in(analysis.claimed_dynamic):
        used[parent_of(slot.name)].append(tuple(map(slot.ad.integer, _SIZES)))
    for job in cancellable(jobs):
        host = job.ad.string("RemoteHost")
        if host not in analysis.number_of or host == parent_of(host):
            used[parent_of(host)].append(tuple(job.ad.integer(f"Request{n}") for n in _SIZES))
    for slot in cancellable(analysis.slots_in(analysis.partitionable)):
        rest = tuple(int(slot.in_use(name)) for name in _SIZES)
        for size in used[slot.name]:
            rest = tuple(map(sub, rest, size))
        if rest[0] > 0:
            requests = zip((f"Request{name}" for name in _SIZES), rest, strict=True)
            yield {"RemoteHost": slot.name, **dict(requests)}
