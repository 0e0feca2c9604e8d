"""How many jobs of a kind the machines would hold at once, if nothing else ran on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.slot_needs import for_jobs
from scheduler_core.matching.partitionable import Resources, carve, covers, requested, resources_of
from scheduler_core.operations.analysis import analysed
from scheduler_core.pools import Pool
from scheduler_core.support.cancel import cancellable
from scheduler_core.usage.right_sizing import RightSize

#: Whether a slot is partitionable, and its resources.
_SlotSize = tuple[bool, tuple[tuple[str, int], ...]]


def with_capacity(pool: Pool, sizes: Sequence[RightSize]) -> list[RightSize]:
    """The same, with `at_once` if there are slots to go by. Raises PoolError."""
    ids = [size.example.id for size in sizes if size.example]
    whole = pool.jobs(ids).job_by_id if ids else {}
    sizes = [replace(size, example=size.example and whole.get(size.example.id)) for size in sizes]

    def counted(analysis: PoolAnalysis) -> list[RightSize]:
        return [replace(size, at_once=_both(analysis, size)) for size in cancellable(sizes, 1)]

    snapshot = pool.slots_for(for_jobs([job.ad for job in whole.values()]))
    return analysed(pool, snapshot, counted) if snapshot.slots else sizes


def _both(analysis: PoolAnalysis, size: RightSize) -> tuple[int, int]:
    def count(job: ClassAd) -> int:
        return _at_once(
            analysis, job, analysis.fitting(job) if size.example else analysis.parent_slots
        )

    amounts = {**size.asked, "GPUs": size.gpus}
    bare = ClassAd({f"Request{name}": value for name, value in amounts.items() if value})
    job = size.example.ad if size.example else bare
    return count(job), count(job.updated(dict(size.fix.edits)))


def _at_once(analysis: PoolAnalysis, job: ClassAd, slots: int) -> int:
    def slot_sizes() -> tuple[Counter[_SlotSize], set[str]]:
        sizes = Counter(
            (slot.is_partitionable, tuple((n, int(slot.total(n))) for n in resources_of(slot.ad)))
            for slot in analysis.slots_in(slots)
        )
        return sizes, {name for _, room in sizes for name, _ in room}

    def count() -> int:
        return sum(number * _fitting(request, size) for size, number in sizes.items())

    sizes, names = analysis.cached(("slot sizes", slots), slot_sizes)
    request = requested(job, None, names, analysis.snapshot.context)
    return analysis.cached(("at once", slots, frozenset(request.items())), count)


def _fitting(request: Resources, size: _SlotSize) -> int:
    is_partitionable, room = size[0], dict(size[1])
    grant = carve(request, room)
    if not (grant and is_partitionable):
        return bool(grant)
    count = min(room[name] // amount for name, amount in grant.items() if amount)
    # The last job may fit only because its request is then not rounded up.
    return count + covers({name: room[name] - count * grant[name] for name in room}, request)
