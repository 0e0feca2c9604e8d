"""Finding the job or the slot that a person names."""

import re
from collections.abc import Callable

from scheduler_core.model import Ability, Job, JobId, JobRef, Listing, Slot, Snapshot
from scheduler_core.pools import BadRequest, Pool, Unreachable

JOB_PATTERN = re.compile(r"(.+#)?\d+(\.\d+)?")


def job_ref(text: str) -> JobRef:
    try:
        return JobRef.parse(text)
    except ValueError as error:
        raise BadRequest(str(error)) from None


def queued_or_finished(pool: Pool, ref: JobId | JobRef) -> Listing:
    """Seek the job in the queue, and then in the history."""
    listing = pool.jobs([ref])
    if listing.jobs or listing.failures or Ability.HISTORY not in pool.info.abilities:
        return listing
    return pool.history([ref], limit=1)


def one_job(ref: JobRef, listing: Listing) -> Job:
    """The job that `ref` means among those it covers. A cluster means its first job."""
    schedds = sorted({job.id.schedd for job in listing.jobs})
    if len(schedds) > 1:
        choices = " or ".join(str(ref._replace(schedd=name)) for name in schedds)
        raise BadRequest(f"job {ref} is on several schedds; write {choices}")
    if listing.jobs:
        return min(listing.jobs, key=lambda job: job.id)
    raise_if_unreachable(listing)
    raise BadRequest(f"there is no job {ref} in the queue")


def slot_tests(name: str) -> tuple[Callable[[Slot], bool], ...]:
    """The ways in which a typed name can mean a slot, the closest first."""
    wanted = name.lower()
    return (
        lambda slot: slot.name.lower() == wanted,
        lambda slot: slot.name.lower().startswith((f"{wanted}.", f"{wanted}@")),
        lambda slot: f"{slot.startd.lower()}.".startswith((f"{wanted}.", f"{wanted}@")),
        lambda slot: slot.machine.lower() == wanted,
    )


def one_slot(name: str, snapshot: Snapshot) -> Slot:
    """The slot of that name in any letter case, or else the first slot of that machine."""
    for test in slot_tests(name):
        found = list(filter(test, snapshot.slots))
        if len({slot.startd for slot in found}) > 1:
            names = ", ".join(slot.name for slot in found[:3])
            raise BadRequest(f"{name} could mean several slots, such as {names}")
        if found:
            return min(found, key=lambda slot: (slot.is_dynamic, slot.name))
    raise_if_unreachable(snapshot)
    raise BadRequest(f"there is no slot {name}")


def raise_if_unreachable(listing: Listing) -> None:
    for feed in listing.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
