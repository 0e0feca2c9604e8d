"""The faults of single daemons. `doctor` and the list of daemons both get theirs from here."""

import re
from collections.abc import Iterator

from scheduler_core.classad import ClassAd
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.health.absent_machines import vanished_machines
from scheduler_core.diagnosis.health.negotiation import (
    missing_negotiator,
    slow_negotiator,
    stalled_negotiator,
)
from scheduler_core.diagnosis.health.schedds import SATURATED, saturated_schedd
from scheduler_core.diagnosis.wording import format_duration
from scheduler_core.model import Snapshot
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_ads import ChildState, by_daemon, child_starts, start_of
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

DAEMON_DOWN = Rule(
    "daemon-down",
    Severity.ERROR,
    "Its master finds it dead or hung, or it does not answer.",
    alarm=(2, "daemon down"),
)
RESTARTING_DAEMON = Rule(
    "restarting-daemon",
    Severity.ERROR,
    "It keeps restarting",
    alarm=(2, "daemon restarting"),
)
OVERLOADED_DAEMON = Rule(
    "overloaded-daemon",
    Severity.WARNING,
    "A collector, a master or a startd is busy 95% of the time",
    alarm=(4, "daemon overloaded"),
)

_FAILURES, _RESTARTS = 2, 3
# As MASTER_RECOVER_FACTOR, after which the master itself takes a daemon to have recovered.
_SECONDS_TO_RECOVER = 300
# A master waits 10 s or so before it starts a daemon that was told to restart.
_SECONDS_TO_RESTART = 30
_WARM_UP_SECONDS = 120
_WAITING_QUERIES = 10
_LOST_SHARE, _LEAST_LOST = 0.05, 20
_QUERIES_FROM = re.compile(r"Recent(?:Fork|InProc)QueriesFrom(\w+)")


def ads_of_daemons(snapshot: Snapshot) -> dict[DaemonId, ClassAd]:
    ads = by_daemon((*snapshot.other_schedds, *snapshot.schedds), DaemonKind.SCHEDD)
    ads |= by_daemon(snapshot.negotiators or (), DaemonKind.NEGOTIATOR)
    for daemon, ad in by_daemon(cancellable(snapshot.daemons or ())).items():
        ads[daemon] = ads[daemon].updated(ad) if daemon in ads else ad
    return ads


def daemon_findings(analysis: PoolAnalysis) -> Iterator[Finding]:
    """All but that a daemon is down where another of the doctor's rules already says so."""
    snapshot = analysis.snapshot
    left_out = by_daemon(snapshot.other_schedds, DaemonKind.SCHEDD)
    for daemon, ad in cancellable(ads_of_daemons(snapshot).items(), 50):
        for finding in () if daemon in left_out else faults_of(analysis, daemon, ad):
            if finding.rule is not DAEMON_DOWN or not _is_told(analysis, daemon, finding):
                yield finding


def _is_told(analysis: PoolAnalysis, daemon: DaemonId, down: Finding) -> bool:
    if daemon.kind is DaemonKind.NEGOTIATOR:
        notes = (each.severity is Severity.INFO for each in missing_negotiator(analysis))
        return any(not is_note or down.severity is Severity.INFO for is_note in notes)
    if daemon.kind is DaemonKind.STARTD:
        gone = (each.subjects for each in vanished_machines(analysis))
        return daemon.name in analysis.liveness.silent or any(daemon.name in it for it in gone)
    failed = (feed.name for feed in analysis.snapshot.failures if not feed.is_only_old)
    return daemon.kind is DaemonKind.SCHEDD and daemon.name in failed


def faults_of(analysis: PoolAnalysis, daemon: DaemonId, ad: ClassAd) -> list[Finding]:
    """The gravest first. The last figures of a daemon that is down are not judged."""
    restarts = list(_restarts(daemon, ad, analysis.now))
    if down := _down(daemon, ad, analysis.now):
        return restarts or [down]
    match daemon.kind:
        case DaemonKind.SCHEDD:
            return [*restarts, *saturated_schedd(ad, analysis.snapshot)]
        case DaemonKind.NEGOTIATOR:
            return [*restarts, *stalled_negotiator(analysis, ad), *slow_negotiator(analysis, ad)]
    return [*restarts, *_dead_children(daemon, ad), *_overload(daemon, ad, analysis.now)]


def _finding(
    rule: Rule, daemon: DaemonId, what: str, advice: str, severity: Severity | None = None
) -> Finding:
    return Finding(
        rule,
        f"The {daemon} {what}.",
        severity=severity or rule.severity,
        subjects=(str(daemon),),
        fix=Fix(advice) if advice else None,
    )


def _read_logs(ad: ClassAd) -> str:
    return f"Read the end of its log, and the master's log on {ad.string('Machine')}."


def _down(daemon: DaemonId, ad: ClassAd, now: float) -> Finding | None:
    state, how = ad.string("ChildState"), ad.string("LastExit")
    if state in (ChildState.OFF, ChildState.UNSTARTED):
        unstarted = "has not been started: it stands by for another, or its master cannot run it"
        what = "is switched off" if state == ChildState.OFF else unstarted
        return _finding(DAEMON_DOWN, daemon, what, "", Severity.INFO)
    if state == ChildState.DEAD:
        is_new = now - ad.integer("DeadSince") < _SECONDS_TO_RESTART
        if is_new and how in ("", "exited with status 0"):
            what = "has just exited, and its master is about to start it again"
            return _finding(DAEMON_DOWN, daemon, what, "", Severity.INFO)
        what = f"is down: it {how or 'exited'}, and its master has yet to start it again"
    elif state == ChildState.HUNG:
        what = "is hung: it has stopped reporting to its master"
    elif ad.flag("QueryFailed") and daemon.kind is not DaemonKind.NEGOTIATOR:
        is_running = state in (ChildState.ALIVE, ChildState.STARTING, ChildState.STOPPING)
        doubt = "it runs, so it is hung or far behind" if is_running else "it may be down or hung"
        what = f"does not answer: {doubt}"
    else:
        return None
    return _finding(DAEMON_DOWN, daemon, what, _read_logs(ad))


def _dead_children(daemon: DaemonId, ad: ClassAd) -> Iterator[Finding]:
    """What a master runs and the list of daemons lacks, such as SHARED_PORT or DEFRAG."""
    if dead := ad.string("DeadChildren"):
        yield _finding(DAEMON_DOWN, daemon, f"finds its {dead} dead", _read_logs(ad))
    elif "ChildState" not in ad and (
        stopped := [entry for entry, start in child_starts(ad).items() if not start]
    ):
        what = f"does not run its {' or '.join(stopped)}; we could not ask it whether on purpose"
        yield _finding(DAEMON_DOWN, daemon, what, "", Severity.INFO)


def _restarts(daemon: DaemonId, ad: ClassAd, now: float) -> Iterator[Finding]:
    count, first = ad.integer("RecentRestarts"), ad.integer("FirstRestartTime")
    if count < _RESTARTS and ad.integer("RecentFailures") < _FAILURES:
        return
    state, start = ad.string("ChildState"), start_of(ad)
    usual_run = (start - first) / max(1, count - 1)
    has_recovered = now - start > max(_SECONDS_TO_RECOVER, 2 * usual_run)
    if state == ChildState.OFF or (has_recovered and state != ChildState.DEAD):
        return
    what = f"keeps restarting: {pluralize(count, 'time')} in {format_duration(max(1, now - first))}"
    what += ", and it is down now" * (state == ChildState.DEAD)
    what += f"; last, it {ad.string('LastExit')}" * ("LastExit" in ad)
    yield _finding(RESTARTING_DAEMON, daemon, what, _read_logs(ad))


def _overload(daemon: DaemonId, ad: ClassAd, now: float) -> Iterator[Finding]:
    busy = ad.number("RecentDaemonCoreDutyCycle") or 0
    # The figure is as old as the ad, and every daemon is busy as it starts.
    is_warm = (ad.number("LastHeardFrom") or now) - start_of(ad) >= _WARM_UP_SECONDS
    is_warm |= daemon.kind is DaemonKind.COLLECTOR and now - start_of(ad) >= _WARM_UP_SECONDS
    signs = [f"has lately been busy {busy:.0%} of the time"] * (busy >= SATURATED and is_warm)
    advice = "Read its log for what takes the time."
    if daemon.kind is DaemonKind.COLLECTOR:
        signs += _collector_signs(ad)
        advice = "Look for condor_status run in a loop, or raise COLLECTOR_QUERY_WORKERS."
    if signs:
        what = f"is overloaded: it {' and '.join(signs)}{_top_querier(ad)}"
        yield _finding(OVERLOADED_DAEMON, daemon, what, advice)


def _collector_signs(ad: ClassAd) -> Iterator[str]:
    if dropped := ad.integer("RecentDroppedQueries"):
        yield f"has dropped {pluralize(dropped, 'query', 'queries')}"
    if (waiting := ad.integer("PendingQueries")) >= _WAITING_QUERIES:
        yield f"keeps {waiting:,} queries waiting"
    lost = ad.number("RecentUpdatesLostRatio") or 0
    if lost >= _LOST_SHARE and ad.integer("RecentUpdatesLost", _LEAST_LOST) >= _LEAST_LOST:
        yield f"has lost {lost:.0%} of its updates"


def _top_querier(ad: ClassAd) -> str:
    """A collector counts queries by the kind of program, and not by user."""
    counts = [(ad.integer(name), found[1]) for name in ad if (found := _QUERIES_FROM.match(name))]
    return f"; most queries come from {max(counts)[1]}" if counts else ""
