"""A job's story: its event log, filled in from its ad, with who acted from the audit trail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from scheduler_core.model import Ability, Job, Outcome, units
from scheduler_core.pools.audit.pool import auditor_of
from scheduler_core.pools.audit.record import Record
from scheduler_core.pools.pool import Pool, PoolError, Stream
from scheduler_core.pools.story.events import read_events
from scheduler_core.pools.story.following import Follower
from scheduler_core.pools.story.steps import Kind, Step, step_of, steps_in_ad
from scheduler_core.pools.story.tracking import is_over

# Every time zone is a whole number of these from every other, and within 26 hours of it.
_ZONE_STEP, _WIDEST_ZONE_GAP = 900, 26 * 3600
#: How far two records of one happening may be apart.
_SLACK_SECONDS = 90
_MOST_RECORDS = 200
_ACTS = {
    Ability.HOLD: Kind.HELD, Ability.RELEASE: Kind.RELEASED, Ability.REMOVE: Kind.REMOVED,
    Ability.VACATE: Kind.EVICTED, Ability.EDIT: Kind.EDITED, Ability.PRIORITY: Kind.EDITED,
    Ability.SUBMIT: Kind.SUBMITTED,
}  # fmt: skip
_OF_A_RUN = (Kind.INPUT, Kind.STARTED)


@dataclass(frozen=True)
class Timeline:
    steps: tuple[Step, ...]
    #: Why steps may be missing; empty if the event log has them all.
    gap: str
    is_over: bool

    def spans(self, now: float) -> list[tuple[Step, float | None]]:
        """Each step, with the time until the next one, or until now."""
        ends = [*(step.time for step in self.steps[1:]), None if self.is_over else now]
        pairs = zip(self.steps, ends, strict=False)
        return [(step, None if end is None else max(0, end - step.time)) for step, end in pairs]


class Chronicler:
    """Keep one for a job: it then reads only what is new."""

    def __init__(self, pool: Pool) -> None:
        self._log = Follower(pool, Stream.LOG)
        self._auditor = auditor_of(pool)
        self._trail_version: object = None
        self._records: Sequence[Record] = ()

    def timeline(self, job: Job, clock_lead: float = 0) -> Timeline:
        """`clock_lead` is how far the pool's clock is ahead of this machine's."""
        in_ad = steps_in_ad(job)
        logged, gap = self._logged(job, in_ad)
        steps = _filled_in(logged, in_ad) if logged else in_ad
        for act in self._acts(job, clock_lead):
            if act.time >= job.ad.integer("QDate") - _SLACK_SECONDS:
                _add_act(steps, act)
        return Timeline(tuple(steps), gap, is_over(job))

    def _logged(self, job: Job, in_ad: Sequence[Step]) -> tuple[list[Step], str]:
        try:
            self._log.catch_up(job)
        except PoolError as error:
            return [], _only_the_ad(job, str(error))
        events = read_events(self._log.kept, job.ad.integer("QDate"))
        steps = _own_steps([step for step in map(step_of, events) if step], job, in_ad)
        if not steps:
            return [], _only_the_ad(job, f"{self._log.place} has no event of this job")
        if steps[0].kind is not Kind.SUBMITTED:
            return steps, f"The job's first events were not found in {self._log.place}."
        if [step.kind for step in steps[1:2]] == [Kind.RELEASED]:
            steps[0] = replace(steps[0], detail="on hold")  # That hold has no event.
        return steps, ""

    def _acts(self, job: Job, clock_lead: float) -> list[Step]:
        if (auditor := self._auditor) is None:
            return []
        name = str(job.id)

        def is_wanted(record: Record) -> bool:
            return auditor.is_own(record) and any(item.subject == name for item in record.items)

        if (version := auditor.trail.version()) != self._trail_version:
            try:
                self._records = auditor.trail.read(_MOST_RECORDS, is_wanted).records
            except PoolError:
                self._records = ()
            self._trail_version = version
        return [
            Step(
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
        told += f" It has started {units.counted(starts, 'time')}."
    if reason := job.ad.string("LastHoldReason"):
        told += f" It was once held: {reason}"
    return told


def _own_steps(steps: list[Step], job: Job, in_ad: Sequence[Step]) -> list[Step]:
    """A log outlives its pool, so it may have earlier jobs of this number. Its zone is unknown."""
    starts = [i for i, step in enumerate(steps) if step.kind is Kind.SUBMITTED or not i]
    lives = [steps[start:end] for start, end in pairwise([*starts, len(steps)])][::-1]
    # A factory's job is logged when it is made, which may be long after its QDate.
    anchors = in_ad[1:] if "JobMaterializeDigestFile" in job.ad else in_ad
    for anchor in anchors:
        for life in lives:
            if (shift := _shift(life, anchor)) is not None:
                return [replace(step, time=step.time + shift) for step in life]
    is_recent = lives and lives[0][-1].time >= job.ad.integer("QDate") - _SLACK_SECONDS
    return lives[0] if is_recent else []


def _shift(life: Sequence[Step], anchor: Step) -> int | None:
    """The difference of time zone that makes the log agree with this date of the ad's."""
    gaps = [anchor.time - step.time for step in life if step.kind is anchor.kind]
    if not gaps:
        return None
    shift = round(gaps[-1] / _ZONE_STEP) * _ZONE_STEP
    agrees = abs(gaps[-1] - shift) <= _SLACK_SECONDS and abs(shift) <= _WIDEST_ZONE_GAP
    return shift if agrees else None


def _filled_in(logged: list[Step], in_ad: Sequence[Step]) -> list[Step]:
    """With what only the ad knows: matches, the reason for an eviction, and a step not logged."""
    steps = list(logged)
    for step in in_ad:
        if (twin := _twin(steps, step)) is not None:
            steps[twin] = replace(steps[twin], detail=steps[twin].detail or step.detail)
        elif step.kind is Kind.MATCHED or not logged[0].time < step.time <= logged[-1].time:
            is_known = step.kind is Kind.SUBMITTED and logged[0].kind is Kind.SUBMITTED
            if not is_known:
                _insert(steps, step)
    for place, (step, following) in enumerate(pairwise(steps)):
        if (step.kind, step.detail, following.kind) == (Kind.MATCHED, "", Kind.STARTED):
            steps[place] = replace(step, detail=following.detail.replace("on ", "to ", 1))
    return steps


def _twin(steps: Sequence[Step], step: Step) -> int | None:
    """The place of the same happening, as another source tells it."""
    gaps = {
        place: abs(other.time - step.time)
        for place, other in enumerate(steps)
        if other.kind is step.kind and other.source != step.source and not other.by
    }
    nearest = min(gaps, key=gaps.__getitem__, default=None)
    return nearest if nearest is not None and gaps[nearest] <= _SLACK_SECONDS else None


def _add_act(steps: list[Step], act: Step) -> None:
    if (twin := _twin(steps, act)) is None:
        _insert(steps, act)
    else:
        steps[twin] = replace(steps[twin], by=act.by, detail=steps[twin].detail or act.detail)


def _insert(steps: list[Step], new: Step) -> None:
    """Logs and ads count whole seconds, so within one the usual order of things decides."""
    followers = {Kind.MATCHED: _OF_A_RUN, Kind.EDITED: (Kind.RELEASED, Kind.MATCHED, *_OF_A_RUN)}

    def comes_after(step: Step) -> bool:
        is_next = step.kind in followers.get(new.kind, ()) and step.time >= int(new.time)
        return is_next or step.time > new.time

    place = next((i for i, step in enumerate(steps) if comes_after(step)), len(steps))
    steps.insert(place, new)
