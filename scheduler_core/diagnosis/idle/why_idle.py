"""Why an idle job is idle: ready, not yet, or never."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.clause_failure import Scene
from scheduler_core.diagnosis.analysis.clock import wall_clock
from scheduler_core.diagnosis.analysis.conflicts import common
from scheduler_core.diagnosis.analysis.pool_analysis import Survey
from scheduler_core.diagnosis.findings import Cause, Evidence, Verdict
from scheduler_core.diagnosis.health.negotiation import late_negotiation
from scheduler_core.diagnosis.idle import deferral, time_windows
from scheduler_core.diagnosis.idle.clause_wording import ROOM, facts
from scheduler_core.diagnosis.idle.match_analysis import Case
from scheduler_core.diagnosis.idle.quotas_and_limits import obstacles, users_ahead
from scheduler_core.diagnosis.idle.requirement_fixes import repair
from scheduler_core.diagnosis.idle.waiting_for_resources import waiting_for_room
from scheduler_core.diagnosis.wording import brief, first_fitting, listed, slots_phrase
from scheduler_core.matching import REQUIREMENTS, Side
from scheduler_core.model import Job
from scheduler_core.model.job import Universe
from scheduler_core.model.units import counted

Answer = tuple[Verdict, list[Cause]]

_SHOULD_START = ", and should start at the next negotiation"
_NO_SLOTS = Cause(rule="no-slots", gist="this data has no slots to match it against")
# The negotiator adds these to the ads as it matches, so no ad that we can read has them.
_NEGOTIATOR_PREFIXES = (
    "submitteruser",
    "submittergroup",
    "submitternegotiating",
    "remoteuserprio",
    "remoteuserresources",
    "remotegroup",
)


def why_idle(survey: Survey, job: Job, *, with_fixes: bool) -> Answer:
    if missed := deferral.missed(survey, job):
        return Verdict.NEVER, [missed]
    due = deferral.upcoming(survey, job)
    if not job.needs_slot:
        return (Verdict.SCHEDULED, [due]) if due else _without_slot(survey, job)
    if not survey.offers:
        return Verdict.UNKNOWN, [_NO_SLOTS]
    if due:
        return _deferred(survey, job, due, with_fixes=with_fixes)

    verdict, causes = prospects(survey, job.ad, with_fixes=with_fixes)
    if verdict is Verdict.NEVER:
        return verdict, causes
    found = obstacles(survey, job)
    if found and (verdict is Verdict.READY or found[0][0] is not Verdict.UNKNOWN):
        others = causes if verdict is not Verdict.READY else []
        return found[0][0], [*(cause for _, cause in found), *others]
    if verdict is Verdict.READY and job.ad.integer("JobUniverse") == Universe.PARALLEL:
        hosts = counted(job.ad.integer("MinHosts", 1), "slot")
        gist = (
            f"it matches, but a parallel job needs {hosts} at once from a dedicated scheduler, "
            "which we cannot judge"
        )
        return Verdict.UNKNOWN, [
            Cause(rule="parallel", gist=gist, attributes=("MinHosts",)),
            *causes,
        ]
    if verdict is Verdict.READY and (late := late_negotiation(survey)):
        matches = causes[0].gist.removesuffix(_SHOULD_START)
        causes[0] = replace(causes[0], gist=f"{matches}, but negotiation is late")
        causes[1:1] = late
    return verdict, [*causes, *users_ahead(survey, job)]


def prospects(survey: Survey, job: ClassAd, *, with_fixes: bool) -> Answer:
    """By matching alone."""
    if not survey.offers:
        return Verdict.UNKNOWN, [_NO_SLOTS]
    matching = survey.index.matching(job)
    if free := matching & survey.free:
        return Verdict.READY, [
            _ready(survey, free),
            *(_closing(survey, job, free) if with_fixes else ()),
        ]
    if fitting := survey.fitting(job) | matching & survey.offers:
        answer = waiting_for_room(survey, job, fitting)
        if fitting & ~survey.unavailable:
            return answer
        return not_yet(Case(survey, job, survey.offers & ~survey.unavailable)) or answer
    case = Case(survey, job)
    return (
        not_yet(case) or _beyond_us(case) or (Verdict.NEVER, _faults(case, with_fixes=with_fixes))
    )


def _ready(survey: Survey, free: int) -> Cause:
    slot, count = survey.first_in(free), free.bit_count()
    which = (
        f"the free slot {slot.name}" if count == 1 else f"{count:,} free slots, such as {slot.name}"
    )
    return Cause(
        rule="ready",
        gist=f"it matches {which}{_SHOULD_START}",
        evidence=Evidence(expr=REQUIREMENTS, side=Side.JOB, slot=slot.name),
    )


def _closing(survey: Survey, job: ClassAd, free: int) -> Iterator[Cause]:
    case = Case(survey, job, free)
    if case.timed and (turn := time_windows.closing(survey, case.timed, job, free)):
        clause = turn.clause
        yield Cause(
            rule="window-closes",
            gist=f"the match ends {turn.phrase(survey.now)}, when {brief(clause.expr)} turns false",
            attributes=(
                *clause.steps,
                *clause.mentions(job, survey.first_in(turn.slots).ad).everything,
            ),
            clauses=(clause.expr.text,),
            evidence=clause.evidence(survey, turn.slots),
        )


def not_yet(case: Case) -> Answer | None:
    """If the clock, or an attribute that comes and goes, is all that is in the way."""
    survey, job = case.survey, case.job
    untimed = [clause for clause in case.clauses if clause not in case.timed]
    calm = common(case.passes_calm, case.clauses, case.among)
    calm &= ~common(case.passes_now, case.clauses, case.among)
    # Where only the clock is in the way, the start is known; so that is said first.
    for passes in (case.passes_now, case.passes_calm):
        candidates = common(passes, untimed, case.among) & ~calm
        turns = time_windows.openings(survey, case.timed, job, candidates) if case.timed else []
        if turns and passes is case.passes_now:
            return Verdict.SCHEDULED, [_opens(case, turns[0])]
        if calm:
            return Verdict.WAITING, [_changing(case, calm)]
        if turns:
            return Verdict.WAITING, [_opens(case, turns[0]), _changing(case, turns[0].slots)]
    return None


def _opens(case: Case, turn: time_windows.Turn) -> Cause:
    survey, clause = case.survey, turn.clause
    slot = survey.first_in(turn.slots)
    names = clause.mentions(case.job, slot.ad).everything
    clocks = listed(name for name in names if name.lower().startswith("clock")) or "the time"
    wait = counted(ceil((turn.when - survey.now) / 60), "minute")
    where, when = slots_phrase(turn.slots.bit_count()), turn.phrase(survey.now)
    gist = f"{clause.policy} goes by {clocks}, and its window on {where} opens {when}"
    detail = (
        f"It is {wall_clock(survey.now, turn.zone)} there. "
        f"Nothing is broken: {brief(clause.expr, 200)} turns true in {wait}."
    )
    if not turn.is_cyclic:
        detail = "Nothing is broken."
        gist = f"{brief(clause.expr, 110)} in {clause.policy} turns true on {where} {when}"
    return Cause(
        rule="window",
        gist=gist,
        detail=detail,
        attributes=(*clause.steps, *names),
        clauses=(clause.expr.text,),
        evidence=clause.evidence(survey, turn.slots),
    )


def _changing(case: Case, slots: int) -> Cause:
    failing = [
        each for each in case.clauses if slots & ~case.passes_now[each] & case.passes_calm[each]
    ]
    clause = max(failing, key=lambda each: (slots & ~case.passes_now[each]).bit_count())
    scene = Scene(case.survey, case.job, clause, slots & ~case.passes_now[clause])
    changing = [
        name for name in scene.mentions.of(Side.SLOT) if case.survey.is_changing(name, scene.slot)
    ]
    who = "the job" if clause.side is Side.JOB else clause.policy
    return Cause(
        rule="changing-attribute",
        gist=first_fitting(
            ROOM,
            f"{who} needs {brief(clause.expr, 200)}, and for now {facts(scene)}",
            f"{clause.policy} is not met for now: {facts(scene)}",
        ),
        detail=(
            f"It can start on {slots_phrase(scene.slots.bit_count())} once "
            f"{listed(changing) or 'that'} changes."
        ),
        attributes=(*changing, *clause.steps, *scene.mentions.everything),
        clauses=(clause.expr.text,),
        evidence=clause.evidence(case.survey, scene.witness),
    )


def _beyond_us(case: Case) -> Answer | None:
    """If the answer turns on what we cannot see or cannot afford."""
    survey, job, doubts = case.survey, case.job, {}
    for clause in case.clauses:
        read = case.mentions(clause)
        hidden = [
            name
            for name in read.everything
            if name.lower().startswith(_NEGOTIATOR_PREFIXES) and name not in job
        ]
        if survey.when_empty.verdicts(clause.expr, job, clause.side, clause.applies).stopped:
            doubts[clause] = "is too costly to evaluate"
        elif hidden:
            doubts[clause] = f"reads {hidden[0]}, which only the negotiator knows"
        elif unseen := read.operations & {"usermap", "random"}:
            doubts[clause] = f"calls {min(unseen)}(), whose answer in the pool we cannot know"
    slots = common(
        case.passes_ever, [each for each in case.clauses if each not in doubts], case.among
    )
    for clause, doubt in doubts.items():
        if slots & ~case.passes_ever[clause]:
            gist = f"{brief(clause.expr)} in {clause.policy} {doubt}"
            evidence = clause.evidence(survey, slots)
            return Verdict.UNKNOWN, [
                Cause(rule="unknowable", gist=gist, clauses=(clause.expr.text,), evidence=evidence)
            ]
    return None


def _faults(case: Case, *, with_fixes: bool) -> list[Cause]:
    faults = case.faults()
    if not faults:
        return [
            Cause(
                rule="no-match",
                gist="no slot and this job both accept each other",
                attributes=("Requirements",),
            )
        ]
    fixes = [repair(case.survey, case.job, fault) if with_fixes else None for fault in faults]
    return [replace(fault.cause, fix=fix) for fault, fix in zip(faults, fixes, strict=True)]


def _deferred(survey: Survey, job: Job, due: Cause, *, with_fixes: bool) -> Answer:
    ad = deferral.as_if_due(survey, job)
    verdict, causes = prospects(survey, ad, with_fixes=with_fixes)
    if verdict is Verdict.NEVER:
        loss = "skip every cron tick" if deferral.is_cron(job) else "miss its start time"
        gist = causes[0].gist
        causes[0] = replace(causes[0], gist=first_fitting(ROOM, f"{gist}, so it will {loss}", gist))
    if verdict in (Verdict.NEVER, Verdict.UNKNOWN):
        return verdict, [*causes, due]
    if closed := deferral.closed_when_due(Case(survey, ad), job):
        return closed[0], [closed[1]]
    is_about_now = verdict in (Verdict.READY, Verdict.SCHEDULED)
    return Verdict.SCHEDULED, [due, *(() if is_about_now else causes)]


def _without_slot(survey: Survey, job: Job) -> Answer:
    if job.ad.string("WaitReason"):
        verdict, cause = obstacles(survey, job)[0]
        return verdict, [cause]
    universe = Universe(job.ad.integer("JobUniverse"))
    if universe is Universe.GRID:
        remote = job.ad.string("GridJobStatus")
        said = f"reports {brief(remote, 40)}" if remote else "has not started it"
        gist = (
            "a grid job takes no slot here, and "
            f"{brief(job.ad.string('GridResource', 'its resource'), 70)} {said}"
        )
        return Verdict.WAITING, [Cause(rule="grid", gist=gist, attributes=("GridResource",))]
    knob = f"START_{universe.name}_UNIVERSE"
    gist = (
        f"a {universe.name.lower()} universe job takes no slot: the schedd starts it when {knob} "
        "and its own caps allow"
    )
    return Verdict.WAITING, [Cause(rule="runs-on-schedd", gist=gist, attributes=("JobUniverse",))]
