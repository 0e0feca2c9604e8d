"""What changed in a pool, with our own actions, and with bursts told in one line."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.audit.record import AuditRecord
from scheduler_core.model.units import duration, pluralize
from scheduler_core.pools.pool import EVERY_JOB
from scheduler_core.recording.moment import Event as Event
from scheduler_core.recording.reader import Recording

_LEAST_IN_A_BURST = 3
_LONGEST_PAUSE_IN_A_BURST, _LONGEST_BURST = 180, 3600
_MOST_SUBJECTS_NAMED = 3
#: The kinds that come in bursts, each with what it happens to.
_NOUNS = {
    **dict.fromkeys(("submitted", "started", "evicted", "held", "released"), "job"),
    **dict.fromkeys(("suspended", "continued", "completed", "removed", "left"), "job"),
    **dict.fromkeys(("joined", "gone", "draining", "drained", "resumed"), "machine"),
    "restarted": "daemon",
}


class Burst(NamedTuple):
    """Like events that came close together, or a single event."""

    events: list[Event]

    @property
    def text(self) -> str:
        first, last = self.events[0], self.events[-1]
        if first is last:
            return first.text
        count = pluralize(len({each.subject for each in self.events}), _NOUNS[first.kind])
        owners = {each.owner for each in self.events}
        machines = {each.machine for each in self.events}
        whose = f" of {first.owner}" if first.owner and len(owners) == 1 else ""
        where = f" on {first.machine}" if first.machine and len(machines) == 1 else ""
        span = f" in {duration(last.time - first.time)}" if last.time > first.time else ""
        return f"{count}{whose} {first.kind}{where}{span}"


def bursts(events: Iterable[Event]) -> list[Burst]:
    """In the order of their first events. A machine's holds and evictions are its own burst."""
    runs: list[list[Event]] = []
    latest: dict[tuple[str, str], list[Event]] = {}
    for event in events:
        key = event.kind, event.machine if event.kind in ("held", "evicted") else ""
        run = latest.get(key) if event.kind in _NOUNS else None
        if (
            run is None
            or event.time - run[-1].time > _LONGEST_PAUSE_IN_A_BURST
            or event.time - run[0].time > _LONGEST_BURST
        ):
            runs.append(run := [])
            latest[key] = run
        run.append(event)
    parted = (
        part
        for run in runs
        for part in ([run] if len(run) >= _LEAST_IN_A_BURST else ([each] for each in run))
    )
    return sorted(map(Burst, parted), key=lambda burst: burst.events[0].time)


def events_of(
    recording: Recording, since: float = 0, until: float = math.inf, trail: AuditTrail | None = None
) -> list[Event]:
    """What was recorded, with the gaps, and the trail's actions on that pool. Oldest first."""
    pool, events = recording.pool, recording.events(since, until)
    for start, end in recording.gaps(since, until):
        text = f"nothing was recorded for {duration(end - start)}"
        events.append(Event(max(start, math.ceil(since)), pool.name, "gap", text))

    began = recording.span[0] - 1

    def is_wanted(record: AuditRecord) -> bool:
        return record.pool_id.is_same(pool) and max(since, began) <= record.time < until + 1

    records = trail.read(EVERY_JOB, is_wanted).records if trail else ()
    return sorted([*map(_action, reversed(records)), *events], key=lambda event: event.time)


def _action(record: AuditRecord) -> Event:
    subjects = [item.subject for item in record.items]
    more = len(subjects) - _MOST_SUBJECTS_NAMED
    named = " ".join(subjects[:_MOST_SUBJECTS_NAMED]) + f" and {more:,} more" * (more > 0)
    what = " ".join(filter(None, (record.action, record.attribute, named)))
    why = f" ({record.reason})" if record.reason else ""
    text = f"{record.user}: {what}{why}: {record.outcomes}; audit {record.id}"
    return Event(
        int(record.time), subjects[0] if len(subjects) == 1 else record.pool, "action", text
    )
