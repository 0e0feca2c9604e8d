"""Stand-ins for the jobs that have slots, but are in no queue that was read."""

from collections import defaultdict
from collections.abc import Iterator
from operator import sub

from scheduler_core.classad import ClassAd, Storable
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.model import Job, JobId, Slot, Snapshot
from scheduler_core.model.slot import parent_of
from scheduler_core.support.cancel import cancellable

_SIZES = ("Cpus", "Memory", "GPUs")


def unread_jobs(analysis: PoolAnalysis) -> list[Job]:
    is_partial = model_inputs(analysis).is_partial
    facts = [
        *_on_claimed_slots(analysis),
        *(_unexplained(analysis) if is_partial else ()),
    ]
    return [Job(JobId(-1, at), ClassAd(each)) for at, each in enumerate(cancellable(facts))]


def is_of_a_read_queue(snapshot: Snapshot, slot: Slot) -> bool:
    """If so, a job that the queue lacks has ended: a slot's ad outlasts its job by a moment."""
    schedd = slot.global_job_id.partition("#")[0]
    is_listed = any(ad.string("Name") == schedd for ad in snapshot.schedds)
    return is_listed and all(feed.name != schedd for feed in snapshot.failures)


def _on_claimed_slots(analysis: PoolAnalysis) -> Iterator[dict[str, Storable]]:
    for slot in analysis.slots_in(analysis.in_state("Claimed") & ~analysis.partitionable):
        has_no_job = slot.name not in analysis.running and slot.is_busy
        if has_no_job and not is_of_a_read_queue(analysis.snapshot, slot):
            yield {
                "RemoteHost": slot.name,
                "User": slot.ad.string("RemoteUser"),
                "AccountingGroup": slot.ad.string("AccountingGroup").partition("@")[0],
                "ConcurrencyLimits": slot.ad.string("ConcurrencyLimits"),
            }


def _unexplained(analysis: PoolAnalysis) -> Iterator[dict[str, Storable]]:
    """A dump that was made by hand may lack the dynamic slots too."""
    used = defaultdict[str, list[tuple[int, ...]]](list)
    for slot in analysis.slots_in(analysis.claimed_dynamic):
        used[parent_of(slot.name)].append(tuple(map(slot.ad.integer, _SIZES)))
    for host, job in cancellable(analysis.running.items()):
        if host not in analysis.number_of or host == parent_of(host):
            used[parent_of(host)].append(tuple(job.ad.integer(f"Request{n}") for n in _SIZES))
    for slot in cancellable(analysis.slots_in(analysis.partitionable)):
        rest = tuple(int(slot.in_use(name)) for name in _SIZES)
        for size in used[slot.name]:
            rest = tuple(map(sub, rest, size))
        if rest[0] > 0:
            requests = zip((f"Request{name}" for name in _SIZES), rest, strict=True)
            yield {"RemoteHost": slot.name, **dict(requests)}
