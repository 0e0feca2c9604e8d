"""Whether matchmaking is on time."""

from collections.abc import Iterator

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Cause, Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.health.unread_feeds import UNREACHABLE
from scheduler_core.diagnosis.lint.checks.job_lease import seconds
from scheduler_core.diagnosis.wording import format_duration, join_names
from scheduler_core.support.cancel import cancellable

NO_NEGOTIATOR = Rule(
    "no-negotiator",
    Severity.ERROR,
    "The collector lists none, and jobs wait.",
    alarm=(1, "no negotiator"),
)
LATE_NEGOTIATION = Rule(
    "late-negotiation",
    Severity.ERROR,
    "No cycle has ended for three intervals",
    alarm=(2, "negotiator late"),
)

SLOW_NEGOTIATOR = Rule(
    "slow-negotiator",
    Severity.WARNING,
    "Its last cycle took more than two intervals, or a submitter ran out of time",
    alarm=(6, "negotiator slow"),
)

_MISSED_CYCLES = 3
_LEAST_SLOW_CYCLE = 20
_PHASES = {
    1: ("fetching ads", "See how long the collector takes to send the slots."),
    2: ("accounting", "Look for very many users or groups, or a slow disk under SPOOL."),
    3: ("sorting submitters", "Look for very many submitters."),
    4: ("matching", "Look for a slow schedd, or for jobs that each differ in what they ask for."),
}
_LEAST_LATENESS = 30
# A negotiator answers nobody during a cycle, so only after brief cycles does its silence tell.
_BRIEF_CYCLE = 2
_CHECK_NEGOTIATOR = Fix(
    "On the central manager, see that condor_negotiator runs, and read its NegotiatorLog."
)


def cycle_interval(analysis: PoolAnalysis) -> int:
    knobs = ("NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY")
    return max(seconds(analysis.snapshot.settings, knob) for knob in knobs)


def cycle_duration(negotiator: ClassAd) -> int:
    """The longest of the cycles that the negotiator's ad remembers."""
    return max(negotiator.integer(f"LastNegotiationCycleDuration{back}") for back in range(3))


def late_negotiation(analysis: PoolAnalysis) -> list[Cause]:
    return analysis.cached("late negotiation", lambda: list(_causes(analysis)))


def _causes(analysis: PoolAnalysis) -> Iterator[Cause]:
    negotiators = analysis.snapshot.negotiators
    if negotiators == ():
        summary = "the collector lists no negotiator, so no new match can be made"
        detail = "A collector that has just restarted may take 5 minutes to hear from it."
        yield Cause(NO_NEGOTIATOR, summary, detail, fix=_CHECK_NEGOTIATOR)
    yield from filter(None, (_lateness(analysis, ad) for ad in negotiators or ()))


def _lateness(analysis: PoolAnalysis, ad: ClassAd) -> Cause | None:
    if not (age := _overdue(analysis, ad)):
        return None
    mute = " does not answer, and" if ad.flag("QueryFailed") else ""
    return Cause(
        LATE_NEGOTIATION,
        f"negotiation is late: the negotiator {ad.string('Name')}{mute} last finished "
        f"a cycle that we know of {format_duration(age)} ago",
        detail=f"One is due every {format_duration(cycle_interval(analysis))}.",
        attributes=("LastNegotiationCycleEnd0",),
        fix=_CHECK_NEGOTIATOR,
    )


def _overdue(analysis: PoolAnalysis, ad: ClassAd) -> float | None:
    """The age of the negotiator's last cycle, if that is too great."""
    ended = ad.number("LastNegotiationCycleEnd0") or ad.number("LastNegotiationCycleTime0")
    if not ended:
        return None
    took = cycle_duration(ad)
    allowed = max(_LEAST_LATENESS, _MISSED_CYCLES * cycle_interval(analysis) + 2 * took)
    is_hung = ad.flag("QueryFailed") and took <= _BRIEF_CYCLE
    if not (ad.flag("QueryAnswered") or is_hung):
        # The collector's copy of the ad may be a whole update old.
        allowed += seconds(analysis.snapshot.settings, "NEGOTIATOR_UPDATE_INTERVAL")
    age = (ad.number("QueryTime") or analysis.now) - ended
    return age if age > allowed else None


def missing_negotiator(analysis: PoolAnalysis) -> Iterator[Finding]:
    return (_finding(analysis, it) for it in late_negotiation(analysis) if it.rule is NO_NEGOTIATOR)


def stalled_negotiator(analysis: PoolAnalysis, ad: ClassAd) -> Iterator[Finding]:
    """One that is late, or did not answer and is not yet known to be late."""
    if cause := _lateness(analysis, ad):
        yield _finding(analysis, cause)
    elif ad.flag("QueryFailed"):
        may_be_busy = cycle_duration(ad) > _BRIEF_CYCLE
        excuse = ", and may only be in the middle of a cycle" if may_be_busy else ""
        yield Finding(
            UNREACHABLE,
            f"The negotiator {ad.string('Name')} does not answer{excuse}.",
            severity=Severity.INFO if may_be_busy else Severity.WARNING,
            subjects=(f"negotiator {ad.string('Name')}",),
            fix=_CHECK_NEGOTIATOR,
        )


def _finding(analysis: PoolAnalysis, cause: Cause) -> Finding:
    waiting = sum(job.needs_slot for job in cancellable(analysis.idle))
    # A pool that only flocks, or has nothing to run, can do without a negotiator.
    is_missed = cause.rule is LATE_NEGOTIATION or (waiting and analysis.slots)
    return Finding(
        cause.rule,
        cause.explanation,
        severity=Severity.ERROR if is_missed else Severity.INFO,
        attributes=cause.attributes,
        fix=cause.fix,
        jobs=waiting,
    )


def slow_negotiator(analysis: PoolAnalysis, ad: ClassAd) -> Iterator[Finding]:
    def seconds_of(phase: int) -> int:
        return ad.integer(f"LastNegotiationCyclePhase{phase}Duration0")

    def out_of_time(who: str) -> list[str]:
        return ad.string(f"LastNegotiationCycle{who}OutOfTime0").replace(",", " ").split()

    took = ad.integer("LastNegotiationCycleDuration0")
    late = [*out_of_time("Submitters"), *(f"the schedd {it}" for it in out_of_time("Schedds"))]
    if not late and took <= max(_LEAST_SLOW_CYCLE, 2 * cycle_interval(analysis)):
        return
    # Durations are in whole seconds, and only matching has limits on its time.
    phase = max(reversed(_PHASES), key=seconds_of)
    work, advice = _PHASES[phase]
    spent = f", {format_duration(seconds_of(phase))} of it in phase {phase} ({work})"
    yield Finding(
        SLOW_NEGOTIATOR,
        f"The negotiator {ad.string('Name')} is slow: its last cycle took {format_duration(took)}"
        + spent * (f"LastNegotiationCyclePhase{phase}Duration0" in ad)
        + (f", and {join_names(late)} ran out of time." if late else "."),
        subjects=(f"negotiator {ad.string('Name')}", *late),
        attributes=("LastNegotiationCycleDuration0",),
        fix=Fix(advice),
    )
