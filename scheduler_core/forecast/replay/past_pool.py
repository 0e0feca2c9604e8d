"""The pool that a replay runs on: its machines with nothing on them, and when each took jobs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from scheduler_core.classad import Storable
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.diagnosis.wording import join_names
from scheduler_core.matching.slot_sets import members
from scheduler_core.model import Slot, Snapshot
from scheduler_core.recording.moment import local_time
from scheduler_core.recording.reader import Recording

_MOST_MOMENTS_LOADED = 12
_UNCLAIMED: dict[str, Storable] = {"State": "Unclaimed", "Activity": "Idle", "Draining": False}
#: By the kind of an event, whether the machine then counts in the pool, and whether it takes jobs.
_STATES = {
    "joined": (True, True), "resumed": (True, True), "gone": (False, False),
    "draining": (True, False), "drained": (True, False),
}  # fmt: skip


class PastPool(NamedTuple):
    snapshot: Snapshot
    #: Each has a time, a startd and a key of `_STATES`. A startd with none always takes jobs.
    events: Sequence[tuple[float, str, str]] = ()
    #: Whether its users' priorities are those of the period's start.
    has_priorities: bool = False
    notes: Sequence[str] = ()


def recorded_pool(
    recording: Recording, today: Snapshot, since: float, until: float
) -> PastPool | None:
    """None if the recording has nothing of the period. Raises PoolError."""
    moments = [each for each in recording.moments(since, until) if not each.has_silent_feed]
    if not moments:
        return None
    before = recording.last_moment(since)
    covers_start = before is not None and since <= before.holds_until and not before.has_silent_feed
    first = recording.load(before if before and covers_start else moments[0], ["slots"])
    last, slots = recording.load(moments[-1], []), dict(first.slot_by_name)
    startds, loaded = {slot.startd for slot in first.slots}, 0
    events = [(-inf, each.name, "draining") for each in first.machines if each.is_draining]
    for event in recording.events(first.now, until):
        is_new = event.kind == "joined" and event.subject not in startds
        if is_new and (loaded := loaded + 1) <= _MOST_MOMENTS_LOADED:
            later = recording.load(recording.moment_at(event.time), ["slots"]).slots
            new = [slot for slot in later if slot.startd not in startds]
            slots |= {slot.name: slot for slot in new}
            events += ((-inf, startd, "gone") for startd in {slot.startd for slot in new})
            startds.update(slot.startd for slot in new)
        if event.kind in _STATES:
            events.append((event.time, event.subject, event.kind))
    notes = ["The machines and the settings are those of the recording."]
    if not covers_start:
        notes.append(f"Before {local_time(first.now)}, they are taken to be as they were then.")
    if loaded > _MOST_MOMENTS_LOADED:
        notes.append("Machines joined so often that some of the later ones are left out.")
    for other, when in ((first, "changed during the period"), (today, "have changed since")):
        knobs = other.settings.keys() | last.settings.keys()
        if changed := sorted(k for k in knobs if other.settings.get(k) != last.settings.get(k)):
            notes.append(f"These {when}, and are as at its end: {join_names(changed)}.")
    pool = replace(first, slots=tuple(slots.values()), settings=last.settings)
    return PastPool(pool, sorted(events), covers_start and bool(first.users), notes)


def emptied(pool: Snapshot, now: float) -> Snapshot:
    """The pool at `now`, with no job and no claim."""
    analysis = PoolAnalysis(pool)
    slots = tuple(
        Slot(pool.slots[number].name, analysis.index_if_empty.slots[number].updated(_UNCLAIMED))
        for number in members(analysis.parent_slots)
    )
    return replace(pool, now=now, slots=slots, jobs=(), factories=(), history=())


def service(
    analysis: PoolAnalysis, events: Sequence[tuple[float, str, str]]
) -> Iterator[tuple[float, int, float]]:
    """As `CondorSimulation.service`."""
    offers, by_startd = model_inputs(analysis).offers, defaultdict[str, int](int)
    for number in members(offers.visible):
        by_startd[analysis.slots[number].startd] |= 1 << number
    present = in_service = offers.visible
    # NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT may count only a part of the weight.
    counted = model_inputs(analysis).pool_size / (offers.weight(present) or 1)
    for time, startd, kind in [(-inf, "", "joined"), *events]:
        slots, (counts, takes_jobs) = by_startd[startd], _STATES[kind]
        present = present & ~slots | slots * counts
        in_service = in_service & ~slots | slots * takes_jobs
        yield time, in_service, max(1, offers.weight(present) * counted)
