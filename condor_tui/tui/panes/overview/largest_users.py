"""Who has the pool's cores, and who fills its queue."""

from collections import Counter
from typing import NamedTuple

from scheduler_core.classad.bulk_lookup import integers_across, strings_across
from scheduler_core.model import JobStatus, Snapshot
from scheduler_core.support.cancel import yielding


class UserTotals(NamedTuple):
    name: str
    cores: float
    running: int
    idle: int
    held: int


def largest_users(snapshot: Snapshot) -> list[UserTotals]:
    """Ranked by their share of the cores in use or, where that is larger, of the queue.

    Cores are counted on the slots, so that they add up to the chart's, whichever schedd has them.
    """
    cores: Counter[str] = Counter()
    for slot in yielding(snapshot.slots):
        if not slot.is_partitionable and (used := slot.in_use("Cpus")):
            cores[slot.ad.string("RemoteUser").partition("@")[0]] += int(used)
    del cores[""]
    ads = [job.ad for job in snapshot.jobs]
    named = zip(strings_across(ads, "Owner"), snapshot.jobs, strict=True)
    owners = [owner or job.owner for owner, job in yielding(named, 2000)]
    jobs = Counter(zip(owners, integers_across(ads, "JobStatus"), strict=True))
    queued, all_cores = Counter(owners), cores.total() or 1

    def totals(name: str) -> UserTotals:
        running = sum(jobs[name, status] for status in JobStatus if status.is_on_a_slot)
        idle, held = jobs[name, JobStatus.IDLE], jobs[name, JobStatus.HELD]
        return UserTotals(name, cores[name], running, idle, held)

    def rank(name: str) -> tuple[float, str]:
        return -max(cores[name] / all_cores, queued[name] / (len(ads) or 1)), name

    return [totals(name) for name in sorted(cores.keys() | queued.keys(), key=rank)]
