"""A job's timeline: its event log, filled in from its ad, with who acted from the audit trail."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from scheduler_core.audit.log_file import AuditTrail
from scheduler_core.audit.pool import auditor_of
from scheduler_core.audit.record import AuditRecord
from scheduler_core.files.event_log import read_events
from scheduler_core.job_log.tail import FileTail, is_over
from scheduler_core.job_log.time_zone import SLACK_SECONDS, own_entries
from scheduler_core.job_log.timeline_entries import (
    EntryKind,
    TimelineEntry,
    entries_in_ad,
    entry_of,
)
from scheduler_core.model import Ability, Job, Outcome, units
from scheduler_core.pools.pool import Pool, PoolError, Stream
from scheduler_core.recording.moment import Event
from scheduler_core.recording.reader import Recording
from scheduler_core.recording.waits import Wait

#: A running job's hold, removal or eviction is logged when it has stopped, which may take long.
_STOPS, _SECONDS_TO_STOP = (EntryKind.HELD, EntryKind.REMOVED, EntryKind.EVICTED), 900
_MOST_RECORDS = 200
_ACTS = {
    Ability.HOLD: EntryKind.HELD,
    Ability.RELEASE: EntryKind.RELEASED,
    Ability.REMOVE: EntryKind.REMOVED,
    Ability.VACATE: EntryKind.EVICTED,
    Ability.EDIT: EntryKind.EDITED,
    Ability.PRIORITY: EntryKind.EDITED,
    Ability.SUBMIT: EntryKind.SUBMITTED,
}
_ENDS_A_WAIT = (EntryKind.MATCHED, EntryKind.STARTED, EntryKind.HELD, EntryKind.REMOVED)
_BEGINS_A_WAIT = (EntryKind.RELEASED, EntryKind.EVICTED)
_RECORDED = (EntryKind.STARTED, EntryKind.EVICTED, EntryKind.HELD, EntryKind.RELEASED)
_OF_A_RUN = (EntryKind.INPUT, EntryKind.STARTED)


@dataclass(frozen=True)
class Timeline:
    entries: tuple[TimelineEntry, ...]
    #: Why entries may be missing or inexact; empty if the event log has them all.
    gap: str
    is_over: bool
    #: Why it was idle, as far as a recording tells.
    waits: tuple[Wait, ...] = ()

    def spans(self, now: float) -> list[tuple[TimelineEntry, float | None]]:
        """The entries, each with the time until the next one, or until now."""
        ends = [*(entry.time for entry in self.entries[1:]), None if self.is_over else now]
        pairs = zip(self.entries, ends, strict=False)
        return [(entry, None if end is None else max(0, end - entry.time)) for entry, end in pairs]


class TimelineBuilder:
    """Builds one job's timeline again and again, and each time reads only what is new."""

    def __init__(
        self, pool: Pool, recording: Recording | None = None, trail: AuditTrail | None = None
    ) -> None:
        """`trail` is for a recorded moment, which has no audit trail of its own."""
        self._recording, self._until = recording, pool.info.as_of or math.inf
        self._last_recorded: tuple[object, tuple[list[Wait], list[Event]]] = None, ([], [])
        self._log = FileTail(pool, Stream.LOG)
        self._trail = auditor.trail if (auditor := auditor_of(pool)) else trail
        self._pool_id = recording.pool if recording and pool.info.as_of else pool.info.id
        self._trail_version: object = None
        self._records: Sequence[AuditRecord] = ()

    def timeline(self, job: Job, clock_lead: float = 0) -> Timeline:
        """`clock_lead` is how far the pool's clock is ahead of this machine's."""
        job = replace(job, ad=job.ad.projected(None))  # A recording may have only its listing.
        in_ad = entries_in_ad(job)
        logged, gap = self._logged(job, in_ad)
        waits, events = self._recorded(job, with_events=not logged)
        entries = _filled_in(logged, in_ad) if logged else _with_events(in_ad, events, job)
        if not logged:
            gap = (
                f"These steps are from the job's ad and the recording: {gap}."
                if events
                else _only_the_ad(job, gap)
            )
        since = job.ad.integer("QDate") - SLACK_SECONDS
        acts = [act for act in self._acts(job, clock_lead) if act.time >= since]
        for place, act in enumerate(acts, 1):
            _add_act(entries, act, acts[place:])
        return Timeline(tuple(entries), gap, is_over(job), _ended_by(entries, waits))

    def _recorded(self, job: Job, *, with_events: bool) -> tuple[list[Wait], list[Event]]:
        recording = self._recording
        with suppress(PoolError):
            if recording and recording.database.exists:
                asked = job.id, with_events, recording.span
                if self._last_recorded[0] != asked:
                    events = recording.events_of_job(job, self._until) if with_events else []
                    self._last_recorded = asked, (recording.waits(job, self._until), events)
                return self._last_recorded[1]
        return [], []

    def _logged(self, job: Job, in_ad: Sequence[TimelineEntry]) -> tuple[list[TimelineEntry], str]:
        """The log's entries, with what they may lack; or none, with the cause."""
        try:
            self._log.catch_up(job)
        except PoolError as error:
            return [], str(error)
        events = read_events(self._log.kept, job.ad.integer("QDate"))
        found = (entry_of(event, job.ad.integer("JobSuccessExitCode")) for event in events)
        entries, may_be_an_hour_off = own_entries([entry for entry in found if entry], job, in_ad)
        if not entries:
            return [], f"{self._log.place} has no event of this job"
        if entries[0].kind is not EntryKind.SUBMITTED:
            return entries, f"The job's first events were not found in {self._log.place}."
        if [entry.kind for entry in entries[1:2]] == [EntryKind.RELEASED]:
            entries[0] = replace(entries[0], detail="on hold")  # A hold at submit has no event.
        doubt = "Summer time began or ended during the job, so a step's time may be an hour off."
        return entries, doubt * may_be_an_hour_off

    def _acts(self, job: Job, clock_lead: float) -> list[TimelineEntry]:
        if (trail := self._trail) is None:
            return []
        name = str(job.id)

        def is_wanted(record: AuditRecord) -> bool:
            is_known = record.pool_id.is_same(self._pool_id) and record.time <= self._until
            return is_known and any(item.subject == name for item in record.items)

        if (version := trail.version()) != self._trail_version:
            try:
                self._records = trail.read(_MOST_RECORDS, is_wanted).records
            except PoolError:
                self._records = ()
            self._trail_version = version
        return [
            TimelineEntry(
                record.time + clock_lead,
                _ACTS[Ability(record.action)],
                f"{record.attribute} = {item.new}; it was {item.old or 'not set'}"
                if record.attribute
                else record.reason,
                record.user,
                "audit",
            )
            for record in reversed(self._records)
            for item in record.items
            if item.subject == name and item.outcome == Outcome.DONE and record.action in _ACTS
        ]


def _ended_by(entries: Sequence[TimelineEntry], waits: Sequence[Wait]) -> tuple[Wait, ...]:
    """A recording learns of a wait's end only at its next diagnosis; the steps tell better."""
    ends = [entry.time for entry in entries if entry.kind in _ENDS_A_WAIT]
    began = [entry.time for entry in entries if entry.kind in _BEGINS_A_WAIT]

    def ended(wait: Wait) -> Wait:
        idle_since = max([wait.start, *(time for time in began if time < wait.end)])
        return wait._replace(end=min([wait.end, *(time for time in ends if time >= idle_since)]))

    return tuple(wait for wait in map(ended, waits) if wait.end > wait.start)


def _with_events(
    in_ad: Sequence[TimelineEntry], events: Sequence[Event], job: Job
) -> list[TimelineEntry]:
    """Add the earlier runs and holds, which the ad has lost."""
    entries, last_start = list(in_ad), job.ad.integer("JobCurrentStartDate")
    for event in events:
        if event.kind in _RECORDED and (event.kind != "started" or event.time < last_start):
            detail = event.text.partition(": ")[2] or f"on {event.machine}" * bool(event.machine)
            entry = TimelineEntry(event.time, EntryKind(event.kind), detail, source="recording")
            same = _duplicate_of(entries, entry)
            if same is None or (event.kind == "started" and entries[same].time >= last_start):
                _insert(entries, entry, is_before_a_run=event.time == last_start)
            else:
                entries[same] = replace(entries[same], detail=entries[same].detail or detail)
    return entries


def _only_the_ad(job: Job, cause: str) -> str:
    gap = f"These steps are from the job's ad, which keeps only the latest of each: {cause}."
    if starts := job.ad.integer("NumJobStarts"):
        gap += f" It has started {units.pluralize(starts, 'time')}."
    if reason := job.ad.string("LastHoldReason"):
        gap += f" It was once held: {reason}"
    return gap


def _filled_in(logged: list[TimelineEntry], in_ad: Sequence[TimelineEntry]) -> list[TimelineEntry]:
    """Add what only the ad knows: matches, the reason for an eviction, and unlogged entries."""
    entries = list(logged)
    for entry in in_ad:
        if (same := _duplicate_of(entries, entry)) is not None:
            entries[same] = replace(entries[same], detail=entries[same].detail or entry.detail)
        elif entry.kind is EntryKind.MATCHED or not logged[0].time < entry.time <= logged[-1].time:
            is_known = entry.kind is EntryKind.SUBMITTED and logged[0].kind is EntryKind.SUBMITTED
            if not is_known:
                _insert(entries, entry)
    for place, entry in enumerate(entries):
        if entry.kind is EntryKind.MATCHED and not entry.detail:
            later = (each for each in entries[place + 1 :] if each.kind is not EntryKind.INPUT)
            start = next(later, entry)
            if start.kind is EntryKind.STARTED:
                entries[place] = replace(entry, detail=start.detail.replace("on ", "to ", 1))
    return entries


def _duplicate_of(entries: Sequence[TimelineEntry], entry: TimelineEntry) -> int | None:
    """The index of the entry that another source has for the same event."""

    def is_near(other: TimelineEntry) -> bool:
        may_lag = other.source == "log" and entry.source == "audit" and entry.kind in _STOPS
        latest = _SECONDS_TO_STOP if may_lag else SLACK_SECONDS
        return -SLACK_SECONDS <= other.time - entry.time <= latest

    gaps = {
        place: abs(other.time - entry.time)
        for place, other in enumerate(entries)
        if other.kind is entry.kind and other.source != entry.source and not other.by
        if is_near(other)
    }
    return min(gaps, key=gaps.__getitem__, default=None)


def _add_act(
    entries: list[TimelineEntry], act: TimelineEntry, later: Sequence[TimelineEntry]
) -> None:
    same = _duplicate_of(entries, act)
    # The ad has only the latest hold, release and so on, which may be a later one than this.
    if same is not None and entries[same].source == "ad" and act.kind is not EntryKind.SUBMITTED:
        between = (each for each in later if each.kind is not EntryKind.EDITED)
        if any(int(act.time) < int(each.time) <= entries[same].time for each in between):
            same = None
    if same is None:
        _insert(entries, act)
    else:
        entries[same] = replace(entries[same], by=act.by, detail=entries[same].detail or act.detail)


def _insert(
    entries: list[TimelineEntry], new: TimelineEntry, *, is_before_a_run: bool = False
) -> None:
    """Logs and ads count whole seconds, so within one the usual order of things decides."""
    followers = {
        EntryKind.MATCHED: _OF_A_RUN,
        EntryKind.RELEASED: (EntryKind.MATCHED, *_OF_A_RUN),
        EntryKind.EVICTED: (EntryKind.MATCHED, *_OF_A_RUN) if is_before_a_run else (),
        EntryKind.EDITED: (EntryKind.RELEASED, EntryKind.MATCHED, *_OF_A_RUN),
    }

    def comes_after(entry: TimelineEntry) -> bool:
        is_next = entry.kind in followers.get(new.kind, ()) and entry.time >= int(new.time)
        return is_next or entry.time > new.time

    first = 0
    if new.kind is EntryKind.MATCHED and new.detail:
        # Only the latest match names a slot, so it belongs to none of the earlier runs.
        earlier = [i for i, entry in enumerate(entries) if entry.kind is EntryKind.STARTED][:-1]
        first = max((i + 1 for i in earlier if entries[i].time <= new.time), default=0)
    place = next((i for i in range(first, len(entries)) if comes_after(entries[i])), len(entries))
    entries.insert(place, new)
