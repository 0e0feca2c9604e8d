"""Answering from projected slots, and fetching more of them when an answer turns out to need it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from scheduler_core.classad.ad import ANYTHING, NO_AD, NotFetched
from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.model import Job, Machine, Slot, Snapshot
from scheduler_core.model.needs import EVERY_SLOT, NOT_DYNAMIC, SLOT_KINDS, Needs, named
from scheduler_core.pools.pool import Pool, Refused, Unreachable

Answer = TypeVar("Answer")

# An expression that computes its names may read another on each slot.
_TRIES_BY_NAME, _TRIES_WITH_WHOLE_ADS = 8, 4
# So many names still fit in one argument.
_MOST_NAMED = 400


def nothing_more(_key: str) -> Needs:
    return Needs()


def not_recorded(missing: NotFetched) -> Refused:
    """The answer to a question that reads what a recording lacks."""
    if missing.key == ANYTHING:
        return Refused("that takes whole ads, and only some attributes were recorded")
    return Refused(f"the attribute {missing.key} was not recorded, so its value is not known")


def widening(
    pool: Pool,
    snapshot: Snapshot,
    question: Callable[[Snapshot], Answer],
    likely: Callable[[str], Needs] = nothing_more,
) -> Answer:
    """The answer that `question` would give with whole slots. Raises PoolError.

    It is asked again after each name that it finds unfetched, so it must change nothing. What is
    `likely` to be needed along with that name is fetched too, which saves further rounds.
    """
    for tries in range(_TRIES_BY_NAME + _TRIES_WITH_WHOLE_ADS):
        try:
            return question(snapshot)
        except NotFetched as missing:
            # A secret that was left out of a recording comes with no ad, as none has it.
            if missing.ad is NO_AD and (rest := _without_jobs_lacking(snapshot, missing.key)):
                return widening(pool, rest, question, likely)
            if pool.info.as_of or missing.ad is NO_AD:
                raise not_recorded(missing) from None
            needs = likely(missing.key)
            if tries < _TRIES_BY_NAME and missing.key != ANYTHING and is_plain_name(missing.key):
                needs = needs.reading([missing.key])
            else:
                # An ad that does not show its kind passes for not dynamic, until the next try.
                is_dynamic = Slot.of(missing.ad.projected(None)).is_dynamic
                needs = (needs | SLOT_KINDS).reading_whole(
                    EVERY_SLOT if is_dynamic else NOT_DYNAMIC
                )
        snapshot = with_slots_for(pool, snapshot, needs)
    return question(with_slots_for(pool, snapshot, Needs().reading_whole()))


def _without_jobs_lacking(snapshot: Snapshot, secret: str) -> Snapshot | None:
    """One user's secret must not keep the others' jobs from being diagnosed."""

    def lacks_it(job: Job) -> bool:
        try:
            job.ad.projected(None).get(secret)
        except NotFetched:
            return True
        return False

    lacking = {job.id: job for job in snapshot.jobs if lacks_it(job)}
    rest = tuple(job for job in snapshot.jobs if job.id not in lacking)
    left_out = (*snapshot.left_out, (secret, tuple(lacking.values())))
    return replace(snapshot, jobs=rest, left_out=left_out) if lacking else None


def with_slots_for(pool: Pool, snapshot: Snapshot, needs: Needs) -> Snapshot:
    """`snapshot` with the slots as they are now. Raises Unreachable."""
    # Asking a collector that hangs would hold up the questions that need nothing more.
    silent = [feed for feed in snapshot.failures if feed.schedd is None and not feed.is_only_old]
    fetched = snapshot if silent else pool.slots_for(needs)
    for feed in silent or fetched.failures:
        raise Unreachable(f"{feed.name}: {feed.problem}")
    return replace(snapshot, slots=fetched.slots, stopped_machines=fetched.stopped_machines)


def machines_now(pool: Pool, snapshot: Snapshot) -> tuple[Machine, ...]:
    """The machines of a snapshot for SLOT_STATES, of which each can tell whether it is draining."""

    def checked(wider: Snapshot) -> tuple[Machine, ...]:
        for slot in wider.slots:
            slot.is_draining  # noqa: B018
        return wider.machines

    return widening(pool, snapshot, checked)


def whole_slots(pool: Pool, slots: Sequence[Slot]) -> list[Slot]:
    """These slots with their whole ads, but for those that have left. Raises Unreachable.

    Those of a recording stay as they were recorded.
    """
    if pool.info.as_of or all(slot.ad.has_fetched(ANYTHING) for slot in slots):
        return list(slots)
    places = {slot.name: place for place, slot in enumerate(slots)}
    needs = Needs().reading_whole(named(places) if len(places) <= _MOST_NAMED else EVERY_SLOT)
    found = with_slots_for(pool, Snapshot(now=0), needs).slots
    whole = (slot for slot in found if slot.name in places and slot.ad.has_fetched(ANYTHING))
    return sorted(whole, key=lambda slot: places[slot.name])
