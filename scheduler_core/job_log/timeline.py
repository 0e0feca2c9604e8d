"""A job's story: its event log, filled in from its ad, with who acted from the audit trail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scheduler_core.audit.pool import auditor_of
from scheduler_core.audit.record import AuditRecord
from scheduler_core.job_log.event_reader import read_events
from scheduler_core.job_log.job_tracker import is_over
from scheduler_core.job_log.tail import FileTail
from scheduler_core.job_log.time_zone import SLACK_SECONDS, own_steps
from scheduler_core.job_log.timeline_entries import (
    EntryKind,
    TimelineEntry,
    step_of,
    steps_in_ad,
    success_code,
)
from scheduler_core.model import Ability, Job, Outcome, units
from scheduler_core.pools.pool import Pool, PoolError, Stream

#: A running job's hold, removal or eviction is logged when it has stopped, which may take long.
_STOPS, _SECONDS_TO_STOP = (EntryKind.HELD, EntryKind.REMOVED, EntryKind.EVICTED), 900
_MOST_RECORDS = 200
_ACTS = {
    Ability.HOLD: EntryKind.HELD, Ability.RELEASE: EntryKind.RELEASED, Ability.REMOVE: EntryKind.REMOVED,
    Ability.VACATE: EntryKind.EVICTED, Ability.EDIT: EntryKind.EDITED, Ability.PRIORITY: EntryKind.EDITED,
    Ability.SUBMIT: EntryKind.SUBMITTED,
}  # fmt: skip
_OF_A_RUN = (EntryKind.INPUT, EntryKind.STARTED)


@dataclass(frozen=True)
class Timeline:
    steps: tuple[TimelineEntry, ...]
    #: Why steps may be missing or inexact; empty if the event log has them all.
    gap: str
    is_over: bool

    def spans(self, now: float) -> list[tuple[TimelineEntry, float | None]]:
        """Each step, with the time until the next one, or until now."""
        ends = [*(step.time for step in self.steps[1:]), None if self.is_over else now]
        pairs = zip(self.steps, ends, strict=False)
        return [(step, None if end is None else max(0, end - step.time)) for step, end in pairs]


class TimelineBuilder:
    """Keep one for a job: it then reads only what is new."""

    def __init__(self, pool: Pool) -> None:
        self._log = FileTail(pool, Stream.LOG)
        self._auditor = auditor_of(pool)
        self._trail_version: object = None
        self._records: Sequence[AuditRecord] = ()

    def timeline(self, job: Job, clock_lead: float = 0) -> Timeline:
        """`clock_lead` is how far the pool's clock is ahead of this machine's."""
        in_ad = steps_in_ad(job)
        logged, gap = self._logged(job, in_ad)
        steps = _filled_in(logged, in_ad) if logged else in_ad
        since = job.ad.integer("QDate") - SLACK_SECONDS
        acts = [act for act in self._acts(job, clock_lead) if act.time >= since]
        for place, act in enumerate(acts, 1):
            _add_act(steps, act, acts[place:])
        return Timeline(tuple(steps), gap, is_over(job))

    def _logged(self, job: Job, in_ad: Sequence[TimelineEntry]) -> tuple[list[TimelineEntry], str]:
        try:
            self._log.catch_up(job)
        except PoolError as error:
            return [], _only_the_ad(job, str(error))
        events = read_events(self._log.kept, job.ad.integer("QDate"))
        told = (step_of(event, success_code(job)) for event in events)
        steps, may_be_an_hour_off = own_steps([step for step in told if step], job, in_ad)
        if not steps:
            return [], _only_the_ad(job, f"{self._log.place} has no event of this job")
        if steps[0].kind is not EntryKind.SUBMITTED:
            return steps, f"The job's first events were not found in {self._log.place}."
        if [step.kind for step in steps[1:2]] == [EntryKind.RELEASED]:
            steps[0] = replace(steps[0], detail="on hold")  # That hold has no event.
        doubt = "Summer time began or ended during the job, so a step's time may be an hour off."
        return steps, doubt * may_be_an_hour_off

    def _acts(self, job: Job, clock_lead: float) -> list[TimelineEntry]:
        if (auditor := self._auditor) is None:
            return []
        name = str(job.id)

        def is_wanted(record: AuditRecord) -> bool:
            return auditor.is_own(record) and any(item.subject == name for item in record.items)

        if (version := auditor.trail.version()) != self._trail_version:
            try:
                self._records = auditor.trail.read(_MOST_RECORDS, is_wanted).records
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


def _only_the_ad(job: Job, cause: str) -> str:
    told = f"These steps are from the job's ad, which keeps only the latest of each: {cause}."
    if starts := job.ad.integer("NumJobStarts"):
        told += f" It has started {units.pluralize(starts, 'time')}."
    if reason := job.ad.string("LastHoldReason"):
        told += f" It was once held: {reason}"
    return told


def _filled_in(logged: list[TimelineEntry], in_ad: Sequence[TimelineEntry]) -> list[TimelineEntry]:
    """With what only the ad knows: matches, the reason for an eviction, and a step not logged."""
    steps = list(logged)
    for step in in_ad:
        if (twin := _twin(steps, step)) is not None:
            steps[twin] = replace(steps[twin], detail=steps[twin].detail or step.detail)
        elif step.kind is EntryKind.MATCHED or not logged[0].time < step.time <= logged[-1].time:
            is_known = step.kind is EntryKind.SUBMITTED and logged[0].kind is EntryKind.SUBMITTED
            if not is_known:
                _insert(steps, step)
    for place, step in enumerate(steps):
        if step.kind is EntryKind.MATCHED and not step.detail:
            start = next(
                (each for each in steps[place + 1 :] if each.kind is not EntryKind.INPUT), step
            )
            if start.kind is EntryKind.STARTED:
                steps[place] = replace(step, detail=start.detail.replace("on ", "to ", 1))
    return steps


def _twin(steps: Sequence[TimelineEntry], step: TimelineEntry) -> int | None:
    """The place of the same happening, as another source tells it."""

    def is_near(other: TimelineEntry) -> bool:
        may_lag = other.source == "log" and step.source == "audit" and step.kind in _STOPS
        latest = _SECONDS_TO_STOP if may_lag else SLACK_SECONDS
        return -SLACK_SECONDS <= other.time - step.time <= latest

    gaps = {
        place: abs(other.time - step.time)
        for place, other in enumerate(steps)
        if other.kind is step.kind and other.source != step.source and not other.by
        if is_near(other)
    }
    return min(gaps, key=gaps.__getitem__, default=None)


def _add_act(
    steps: list[TimelineEntry], act: TimelineEntry, later: Sequence[TimelineEntry]
) -> None:
    twin = _twin(steps, act)
    # The ad has only the latest hold, release and so on, which may be a later one than this.
    if twin is not None and steps[twin].source == "ad" and act.kind is not EntryKind.SUBMITTED:
        between = (each for each in later if each.kind is not EntryKind.EDITED)
        if any(int(act.time) < int(each.time) <= steps[twin].time for each in between):
            twin = None
    if twin is None:
        _insert(steps, act)
    else:
        steps[twin] = replace(steps[twin], by=act.by, detail=steps[twin].detail or act.detail)


def _insert(steps: list[TimelineEntry], new: TimelineEntry) -> None:
    """Logs and ads count whole seconds, so within one the usual order of things decides."""
    followers = {
        EntryKind.MATCHED: _OF_A_RUN,
        EntryKind.EDITED: (EntryKind.RELEASED, EntryKind.MATCHED, *_OF_A_RUN),
    }

    def comes_after(step: TimelineEntry) -> bool:
        is_next = step.kind in followers.get(new.kind, ()) and step.time >= int(new.time)
        return is_next or step.time > new.time

    first = 0
    if new.kind is EntryKind.MATCHED and new.detail:
        # Only the latest match names a slot, so it belongs to none of the earlier runs.
        earlier = [i for i, step in enumerate(steps) if step.kind is EntryKind.STARTED][:-1]
        first = max((i + 1 for i in earlier if steps[i].time <= new.time), default=0)
    place = next((i for i in range(first, len(steps)) if comes_after(steps[i])), len(steps))
    steps.insert(place, new)
