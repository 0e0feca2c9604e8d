"""Why an idle job is idle: ready, not yet, or never."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.analysis.clock import wall_clock
from scheduler_core.diagnosis.analysis.conflicts import common
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import (
    Answer,
    Cause,
    Evidence,
    Outlook,
    Rule,
    Severity,
    Verdict,
)
from scheduler_core.diagnosis.health.negotiation import late_negotiation
from scheduler_core.diagnosis.idle import deferral, time_windows
from scheduler_core.diagnosis.idle.clause_wording import facts
from scheduler_core.diagnosis.idle.match_analysis import MatchAnalysis
from scheduler_core.diagnosis.idle.quotas_and_limits import obstacles, users_ahead
from scheduler_core.diagnosis.idle.requirement_fixes import repair
from scheduler_core.diagnosis.idle.waiting_for_resources import waiting_for_room
from scheduler_core.diagnosis.wording import (
    ROOM,
    abbreviate,
    first_fitting,
    join_names,
    slots_phrase,
)
from scheduler_core.matching import REQUIREMENTS, Side
from scheduler_core.model import Job
from scheduler_core.model.job import Universe
from scheduler_core.model.units import pluralize

READY = Rule("ready", Severity.INFO, "It matches a free slot.", reads=("Requirements",))
WINDOW = Rule("window", Severity.INFO, "The clock will open a match.")
WINDOW_CLOSES = Rule("window-closes", Severity.INFO, "The clock will end the present match.")
CHANGING_ATTRIBUTE = Rule(
    "changing-attribute", Severity.INFO, "Load, keyboard or a probe is in the way."
)
NO_MATCH = Rule("no-match", Severity.ERROR, "No slot matches, and no clause can be blamed.")
UNKNOWABLE = Rule("unknowable", Severity.INFO, "The match turns on what no ad shows.")
NO_SLOTS = Rule("no-slots", Severity.WARNING, "Jobs are idle, and the pool shows no slots.")
PARALLEL = Rule("parallel", Severity.INFO, "It needs several slots at once.", reads=("MinHosts",))
GRID = Rule(
    "grid", Severity.INFO, "It waits at its resource.", reads=("GridResource", "GridJobStatus")
)
RUNS_ON_SCHEDD = Rule("runs-on-schedd", Severity.INFO, "It needs no slot.", reads=("JobUniverse",))

_NO_SLOTS_CAUSE = Cause(NO_SLOTS, "this data has no slots to match it against")
# The negotiator adds these to the ads as it matches, so no ad that we can read has them.
_NEGOTIATOR_PREFIXES = (
    "submitteruser",
    "submittergroup",
    "submitternegotiating",
    "remoteuserprio",
    "remoteuserresources",
    "remotegroup",
)


def why_idle(analysis: PoolAnalysis, job: Job, *, with_fixes: bool) -> Answer:
    if missed := deferral.missed(analysis, job):
        return Verdict.NEVER, [missed]
    due = deferral.upcoming(analysis, job)
    if not job.needs_slot:
        return (Verdict.SCHEDULED, [due]) if due else _without_slot(analysis, job)
    if not analysis.parent_slots:
        return Verdict.UNKNOWN, [_NO_SLOTS_CAUSE]
    if due:
        return _deferred(analysis, job, due, with_fixes=with_fixes)

    verdict, causes = match_verdict(analysis, job.ad, with_fixes=with_fixes)
    if verdict is Verdict.NEVER:
        return verdict, causes
    found = obstacles(analysis, job)
    if found and (verdict is Verdict.READY or found[0][0] is not Verdict.UNKNOWN):
        others = causes if verdict is not Verdict.READY else []
        return found[0][0], [*(cause for _, cause in found), *others]
    if verdict is Verdict.READY and job.ad.integer("JobUniverse") == Universe.PARALLEL:
        hosts = pluralize(job.ad.integer("MinHosts", 1), "slot")
        summary = (
            f"it matches, but a parallel job needs {hosts} at once from a dedicated scheduler, "
            "which we cannot judge"
        )
        return Verdict.UNKNOWN, [Cause(PARALLEL, summary, attributes=("MinHosts",)), *causes]
    if verdict is Verdict.READY and (late := late_negotiation(analysis)):
        causes[:1] = [replace(causes[0], outlook=Outlook.LATE_CYCLE), *late]
    return verdict, [*causes, *users_ahead(analysis, job)]


def match_verdict(analysis: PoolAnalysis, job: ClassAd, *, with_fixes: bool) -> Answer:
    """The answer by matching alone, without limits or the start time."""
    if not analysis.parent_slots:
        return Verdict.UNKNOWN, [_NO_SLOTS_CAUSE]
    matching = analysis.index.matching(job)
    if free := matching & analysis.free:
        return Verdict.READY, [
            _ready(analysis, free),
            *(_closing(analysis, job, free) if with_fixes else ()),
        ]
    if fitting := analysis.fitting(job) | matching & analysis.parent_slots:
        in_service = analysis.parent_slots & ~analysis.unavailable
        later = (
            None
            if fitting & ~analysis.unavailable
            else not_yet(MatchAnalysis(analysis, job, in_service))
        )
        return later or waiting_for_room(analysis, job, fitting)
    match = MatchAnalysis(analysis, job)
    return (
        not_yet(match)
        or _unknowable(match)
        or (Verdict.NEVER, _faults(match, with_fixes=with_fixes))
    )


def _ready(analysis: PoolAnalysis, free: int) -> Cause:
    slot, count = analysis.first_in(free), free.bit_count()
    which = (
        f"the free slot {slot.name}" if count == 1 else f"{count:,} free slots, such as {slot.name}"
    )
    return Cause(
        READY,
        f"it matches {which}",
        outlook=Outlook.NEXT_CYCLE,
        evidence=Evidence(expr=REQUIREMENTS, side=Side.JOB, slot=slot.name),
    )


def _closing(analysis: PoolAnalysis, job: ClassAd, free: int) -> Iterator[Cause]:
    match = MatchAnalysis(analysis, job, free)
    if match.timed and (change := time_windows.closing(analysis, match.timed, job, free)):
        clause = change.clause
        yield Cause(
            WINDOW_CLOSES,
            f"the match ends {change.phrase(analysis.now)}, when {abbreviate(clause.expr)} "
            "turns false",
            attributes=(
                *clause.steps,
                *clause.mentions(job, analysis.first_in(change.slots).ad).everything,
            ),
            clauses=(clause.expr.text,),
            evidence=clause.evidence(analysis, change.slots),
        )


def not_yet(match: MatchAnalysis) -> Answer | None:
    """The answer if only the clock, or an attribute that comes and goes, is in the way."""
    analysis, job = match.analysis, match.job
    untimed = [clause for clause in match.clauses if clause not in match.timed]
    unloaded = common(match.passes_unloaded, match.clauses, match.among)
    unloaded &= ~common(match.passes_now, match.clauses, match.among)
    # Where only the clock is in the way, the start is known; so that is said first.
    for passes in (match.passes_now, match.passes_unloaded):
        candidates = common(passes, untimed, match.among) & ~unloaded
        changes = (
            time_windows.openings(analysis, match.timed, job, candidates) if match.timed else []
        )
        if changes and passes is match.passes_now:
            return Verdict.SCHEDULED, [_opens(match, changes[0])]
        if unloaded:
            return Verdict.WAITING, [_changing(match, unloaded)]
        if changes:
            return Verdict.WAITING, [_opens(match, changes[0]), _changing(match, changes[0].slots)]
    return None


def _opens(match: MatchAnalysis, change: time_windows.WindowChange) -> Cause:
    analysis, clause = match.analysis, change.clause
    slot = analysis.first_in(change.slots)
    names = clause.mentions(match.job, slot.ad).everything
    clocks = join_names(name for name in names if name.lower().startswith("clock")) or "the time"
    wait = pluralize(ceil((change.when - analysis.now) / 60), "minute")
    where, when = slots_phrase(change.slots.bit_count()), change.phrase(analysis.now)
    summary = f"{clause.policy} goes by {clocks}, and its window on {where} opens {when}"
    detail = (
        f"It is {wall_clock(analysis.now, change.zone)} there. "
        f"Nothing is broken: {abbreviate(clause.expr, 200)} turns true in {wait}."
    )
    if not change.is_cyclic:
        detail = "Nothing is broken."
        summary = f"{abbreviate(clause.expr, 110)} in {clause.policy} turns true on {where} {when}"
    return Cause(
        WINDOW,
        summary,
        detail=detail,
        attributes=(*clause.steps, *names),
        clauses=(clause.expr.text,),
        evidence=clause.evidence(analysis, change.slots),
    )


def _changing(match: MatchAnalysis, slots: int) -> Cause:
    failing = [
        each
        for each in match.clauses
        if slots & ~match.passes_now[each] & match.passes_unloaded[each]
    ]
    clause = max(failing, key=lambda each: (slots & ~match.passes_now[each]).bit_count())
    failure = ClauseFailure(match.analysis, match.job, clause, slots & ~match.passes_now[clause])
    changing = [
        name
        for name in failure.mentions.of(Side.SLOT)
        if match.analysis.is_changing(name, failure.slot)
    ]
    who = "the job" if clause.side is Side.JOB else clause.policy
    return Cause(
        CHANGING_ATTRIBUTE,
        first_fitting(
            ROOM,
            f"{who} needs {abbreviate(clause.expr, 200)}, and for now {facts(failure)}",
            f"{clause.policy} is not met for now: {facts(failure)}",
        ),
        detail=(
            f"It can start on {slots_phrase(failure.slots.bit_count())} once "
            f"{join_names(changing) or 'that'} changes."
        ),
        attributes=(*changing, *clause.steps, *failure.mentions.everything),
        clauses=(clause.expr.text,),
        evidence=clause.evidence(match.analysis, failure.witness),
    )


def _unknowable(match: MatchAnalysis) -> Answer | None:
    """The answer if the match turns on what we cannot see, or cannot afford to evaluate."""
    analysis, job, doubts = match.analysis, match.job, {}
    for clause in match.clauses:
        read = match.mentions(clause)
        hidden = [
            name
            for name in read.everything
            if name.lower().startswith(_NEGOTIATOR_PREFIXES) and name not in job
        ]
        if analysis.index_if_empty.verdicts(clause.expr, job, clause.side, clause.applies).stopped:
            doubts[clause] = "is too costly to evaluate"
        elif hidden:
            doubts[clause] = f"reads {hidden[0]}, which only the negotiator knows"
        elif unseen := read.operations & {"usermap", "random"}:
            doubts[clause] = f"calls {min(unseen)}(), whose answer in the pool we cannot know"
    slots = common(
        match.passes_ever, [each for each in match.clauses if each not in doubts], match.among
    )
    for clause, doubt in doubts.items():
        if slots & ~match.passes_ever[clause]:
            summary = f"{abbreviate(clause.expr)} in {clause.policy} {doubt}"
            evidence = clause.evidence(analysis, slots)
            cause = Cause(UNKNOWABLE, summary, clauses=(clause.expr.text,), evidence=evidence)
            return Verdict.UNKNOWN, [cause]
    return None


def _faults(match: MatchAnalysis, *, with_fixes: bool) -> list[Cause]:
    faults = match.faults()
    if not faults:
        summary = "no slot and this job both accept each other"
        return [Cause(NO_MATCH, summary, attributes=("Requirements",))]
    return [
        replace(fault.cause, fix=repair(match.analysis, match.job, fault))
        if with_fixes
        else fault.cause
        for fault in faults
    ]


def _deferred(analysis: PoolAnalysis, job: Job, due: Cause, *, with_fixes: bool) -> Answer:
    ad = deferral.as_if_due(analysis, job)
    verdict, causes = match_verdict(analysis, ad, with_fixes=with_fixes)
    if verdict is Verdict.NEVER:
        outlook = Outlook.SKIPS_TICKS if deferral.is_cron(job) else Outlook.MISSES_START
        causes[0] = replace(causes[0], outlook=outlook)
    if verdict in (Verdict.NEVER, Verdict.UNKNOWN):
        return verdict, [*causes, due]
    if closed := deferral.closed_when_due(MatchAnalysis(analysis, ad), job):
        return closed[0], [closed[1]]
    is_about_now = verdict in (Verdict.READY, Verdict.SCHEDULED)
    return Verdict.SCHEDULED, [due, *(() if is_about_now else causes)]


def _without_slot(analysis: PoolAnalysis, job: Job) -> Answer:
    if job.ad.string("WaitReason"):
        verdict, cause = obstacles(analysis, job)[0]
        return verdict, [cause]
    universe = Universe(job.ad.integer("JobUniverse"))
    if universe is Universe.GRID:
        remote = job.ad.string("GridJobStatus")
        said = f"reports {abbreviate(remote, 40)}" if remote else "has not started it"
        summary = (
            "a grid job takes no slot here, and "
            f"{abbreviate(job.ad.string('GridResource', 'its resource'), 70)} {said}"
        )
        return Verdict.WAITING, [Cause(GRID, summary, attributes=("GridResource",))]
    knob = f"START_{universe.name}_UNIVERSE"
    summary = (
        f"a {universe.name.lower()} universe job takes no slot: the schedd starts it when {knob} "
        "and its own caps allow"
    )
    return Verdict.WAITING, [Cause(RUNS_ON_SCHEDD, summary, attributes=("JobUniverse",))]
