"""What a change of policy would do to the present pool, before anybody deploys it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from typing import TypeVar

from scheduler_core.classad import ClassAd, Expr, evaluate, parse
from scheduler_core.classad.syntax.strings import STRING_PATTERN, is_plain_name, old_to_new
from scheduler_core.diagnosis.analysis.evaluation import within_budget
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.idle.job_groups import like_jobs
from scheduler_core.diagnosis.wording import grouped
from scheduler_core.model import Job, JobId, JobStatus, Slot
from scheduler_core.model.units import pluralize
from scheduler_core.policy.job_policy import PERIODIC_KEYS, JobPolicy

_POLICY_KNOB = re.compile(r"(SYSTEM_PERIODIC_(?:HOLD|RELEASE|REMOVE))(?:_\w+)?", re.IGNORECASE)
_MACRO = re.compile(rf"{STRING_PATTERN}|\$\((\w+)\)")
_MACRO_VALUES = {"MINUTE": "60", "HOUR": "3600"}
_UNSET = Expr("undefined")
_Places = TypeVar("_Places", int, set[str])


class Change(StrEnum):
    #: The job would have no slot left at all.
    STRANDED = "stranded"
    LOSES = "loses"
    GAINS = "gains"
    HELD = "held"
    RELEASED = "released"
    REMOVED = "removed"


_CHANGE_OF_EFFECT = {"hold": Change.HELD, "release": Change.RELEASED, "remove": Change.REMOVED}


@dataclass(frozen=True, slots=True)
class Impact:
    job: Job
    changes: tuple[Change, ...]
    #: For an idle job whose slots change: how many could take it, now or emptied.
    slots_before: int | None = None
    slots_after: int | None = None


@dataclass(frozen=True)
class Forecast:
    impacts: list[Impact]
    notes: list[str]

    def by_user(self) -> dict[str, dict[Change, list[JobId]]]:
        users: dict[str, dict[Change, list[JobId]]] = {}
        for impact in self.impacts:
            for change in impact.changes:
                users.setdefault(impact.job.owner, {}).setdefault(change, []).append(impact.job.id)
        return dict(sorted(users.items()))


def what_if(
    analysis: PoolAnalysis, settings: Mapping[str, str], jobs: Sequence[Job] | None = None
) -> Forecast:
    """Try each `NAME: text` on these whole jobs, or on all. `$(NAME)` is its present value.

    Raises ValueError, which includes ClassAdSyntaxError.
    """
    jobs = analysis.snapshot.jobs if jobs is None else jobs
    policy = {name.upper(): text for name, text in settings.items() if _POLICY_KNOB.fullmatch(name)}
    on_slots, on_jobs = dict[str, str](), dict[str, str]()
    for name, text in settings.items():
        if name.upper() not in policy:
            is_slots, attribute = _whose(analysis, name)
            (on_slots if is_slots else on_jobs)[attribute] = text
            expanded(attribute, text, Expr("true"))
    notes: list[str] = []
    impacts = list(_matching(analysis, jobs, on_slots, on_jobs))
    for knob, text in policy.items():
        impacts += _policy(analysis, jobs, knob, text, notes)
    return Forecast(merged(impacts), notes)


def merged(impacts: Iterable[Impact]) -> list[Impact]:
    """One impact for each job, in order of id, with the slot counts of the job's first."""
    by_id: dict[JobId, Impact] = {}
    for impact in impacts:
        if first := by_id.get(impact.job.id):
            impact = replace(first, changes=first.changes + impact.changes)
        by_id[impact.job.id] = impact
    return sorted(by_id.values(), key=lambda impact: impact.job.id)


def slot_changes(before: _Places, after: _Places) -> tuple[Change, ...]:
    """How the places where a job can run differ, as bit sets of slots or as sets of machines."""
    kept = before & after
    tests = {
        Change.STRANDED: before and not after,
        Change.LOSES: kept != before,
        Change.GAINS: kept != after,
    }
    return tuple(change for change, applies in tests.items() if applies)


def _whose(analysis: PoolAnalysis, name: str) -> tuple[bool, str]:
    """Whether a name is an attribute of the slots, and the name without its prefix."""
    side, _, attribute = name.rpartition(".")
    if is_plain_name(attribute) and side.lower() in ("job", "slot"):
        return side.lower() == "slot", attribute
    if name.lower() in ("start", "requirements"):
        return name.lower() == "start", name
    is_slots = analysis.is_on_some_slot(name)
    is_jobs = any(name in job.ad for job in analysis.snapshot.jobs)
    if is_slots == is_jobs:
        raise ValueError(
            f"cannot tell what {name} is: set START, Requirements or SYSTEM_PERIODIC_HOLD, "
            f"_RELEASE or _REMOVE, or write job.{attribute} or slot.{attribute}"
        )
    return is_slots, name


def expanded(name: str, text: str, old: Expr | None) -> Expr:
    """A setting's new value, where `$(NAME)` is the `old` one. Raises ValueError."""

    def value(match: re.Match[str]) -> str:
        macro = (match[1] or "").upper()
        if macro == name.upper():
            if old is None:
                raise ValueError(f"$({match[1]}) is not in this data; write its value out")
            return grouped(old)
        if macro and macro not in _MACRO_VALUES:
            known = f"$({name}), $(MINUTE) and $(HOUR)"
            raise ValueError(f"only {known} are known here, not {match[0]}")
        return _MACRO_VALUES.get(macro, match[0])

    return parse(_MACRO.sub(value, text))


def _matching(
    analysis: PoolAnalysis, jobs: Sequence[Job], on_slots: dict[str, str], on_jobs: dict[str, str]
) -> Iterator[Impact]:
    if not (on_slots or on_jobs):
        return
    expand = cache(expanded)

    def edited(ad: ClassAd, texts: Mapping[str, str]) -> ClassAd:
        new = {name: expand(name, texts[name], ad.get(name, _UNSET)) for name in texts}
        return ad.updated(new) if new else ad

    slots = tuple(Slot(slot.name, edited(slot.ad, on_slots)) for slot in analysis.slots)
    later = PoolAnalysis(replace(analysis.snapshot, slots=slots)) if on_slots else analysis
    idle = [job for job in jobs if job.status is JobStatus.IDLE and job.needs_slot]
    originals = {job.id: job for job in idle}
    for group in like_jobs(analysis, idle, "matches"):
        before = _usable(analysis, group[0].ad)
        changed = [replace(job, ad=edited(job.ad, on_jobs)) for job in group]
        for alike in like_jobs(later, changed, "matches"):
            after = _usable(later, alike[0].ad)
            if changes := slot_changes(before, after):
                counts = before.bit_count(), after.bit_count()
                yield from (Impact(originals[job.id], changes, *counts) for job in alike)


def _usable(analysis: PoolAnalysis, job: ClassAd) -> int:
    """The slots that match now or once emptied, since a full machine too is gained or lost."""
    return analysis.index.matching(job) | analysis.fitting(job)


def _policy(
    analysis: PoolAnalysis, jobs: Sequence[Job], knob: str, text: str, notes: list[str]
) -> Iterator[Impact]:
    if knob.endswith(("_REASON", "_SUBCODE", "_NAMES")):
        notes.append(f"{knob} decides nothing by itself, and is left out.")
        return
    current = analysis.snapshot.settings.get(knob)
    expr = expanded(knob, text, None if current is None else Expr(old_to_new(current) or "false"))
    policy = JobPolicy({_POLICY_KNOB.sub(r"\1", knob): expr})
    context, undecided, by_hand = analysis.snapshot.context, 0, 0
    # A job's own policy may act first, but the pool's then has its turn all the same.
    own = [key for key in PERIODIC_KEYS if key not in expr.text.lower()]
    for job in jobs:
        if firing := policy.periodic(job.ad.without(*own), context):
            if firing.is_system:
                yield Impact(job, (_CHANGE_OF_EFFECT[firing.effect],))
            continue
        value = within_budget(evaluate, expr, job.ad, None, context)
        undecided += not isinstance(value, int | float)
        by_hand += value is True and "RELEASE" in knob and job.ad.integer("HoldReasonCode") == 1
    if undecided:
        count = pluralize(undecided, "job")
        notes.append(f"{knob} is undefined or an error for {count}, and does not fire there.")
    if by_hand:
        count = pluralize(by_hand, "job")
        notes.append(f"{knob} is true for {count} held by a person, which no policy releases.")
