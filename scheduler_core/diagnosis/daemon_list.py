"""Every daemon of a pool, with a verdict in one sentence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import ANYTHING
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.health.absent_machines import VANISHED_MACHINE, vanished_machines
from scheduler_core.diagnosis.health.daemons import DAEMON_DOWN, ads_of_daemons, faults_of
from scheduler_core.diagnosis.health.negotiation import missing_negotiator
from scheduler_core.diagnosis.health.schedds import BUSY, heaviest_user
from scheduler_core.diagnosis.health.unread_feeds import UNREACHABLE
from scheduler_core.diagnosis.why_slot import silent_cause
from scheduler_core.diagnosis.wording import as_headline, format_duration
from scheduler_core.model import Snapshot
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_ads import (
    NOT_RUNNING,
    NOTABLE_LOAD,
    ChildState,
    blank_ad,
    by_daemon,
    start_of,
    startd_ad,
    version_of,
)
from scheduler_core.model.slot import machines_of
from scheduler_core.model.units import natural_order, pluralize
from scheduler_core.support.cancel import cancellable

NOT_IN_DUMP = (
    "This dump has no daemons.ads, so only its schedds, negotiators and slots tell of daemons."
)
_ORDER = ("collector", "negotiator", "schedd", "master", "startd")
_RESTART_IS_NEWS_FOR = 3600


@dataclass(frozen=True)
class DaemonStatus:
    id: DaemonId
    ad: ClassAd
    headline: str
    #: The gravest first. Notes count too, such as that the daemon is switched off.
    findings: tuple[Finding, ...] = ()
    #: Who loads a schedd, if it has a notable load.
    user: str = ""

    @property
    def is_healthy(self) -> bool:
        is_down = (each.rule in (DAEMON_DOWN, VANISHED_MACHINE) for each in self.findings)
        is_down_itself = any(is_down) and self.id.kind is not DaemonKind.MASTER
        return not is_down_itself and all(it.severity is Severity.INFO for it in self.findings)

    @property
    def is_running(self) -> bool:
        return self.ad.string("ChildState") not in NOT_RUNNING

    @property
    def version(self) -> str:
        return version_of(self.ad)

    @property
    def started(self) -> int | None:
        return start_of(self.ad) or None if self.is_running else None

    @property
    def load(self) -> float | None:
        """The share of the last 20 minutes in which it was not waiting for work."""
        return self.ad.number("RecentDaemonCoreDutyCycle") if self.is_running else None


def list_daemons(analysis: PoolAnalysis) -> list[DaemonStatus]:
    """The unhealthy first."""
    ads = _startds_of_slots(analysis.snapshot) | ads_of_daemons(analysis.snapshot)
    others = _told_by_other_rules(analysis, ads)
    busy, listed = (slot for slot in cancellable(analysis.snapshot.slots) if slot.is_busy), []
    retiring = Counter(slot.startd for slot in busy if slot.is_draining)
    for daemon in cancellable(ads.keys() | others.keys(), 50):
        ad = ads.get(daemon) or blank_ad(daemon)
        findings = faults_of(analysis, daemon, ad) if daemon in ads else []
        if daemon in others and not any(each.rule is DAEMON_DOWN for each in findings):
            findings.append(others[daemon])
        findings.sort(key=lambda each: list(Severity).index(each.severity))
        is_loaded = (ad.number("RecentDaemonCoreDutyCycle") or 0) >= NOTABLE_LOAD
        is_schedd = daemon.kind is DaemonKind.SCHEDD
        user, remark = heaviest_user(ad, analysis.snapshot) if is_schedd and is_loaded else ("", "")
        if daemon.kind is DaemonKind.STARTD and (jobs := retiring[daemon.name]):
            remark = f"it takes no new job, and waits for {pluralize(jobs, 'retiring job')}"
        headline = findings[0].headline if findings else _well(daemon, ad, remark, analysis.now)
        listed.append(DaemonStatus(daemon, ad, headline, tuple(findings), user))
    return sorted(listed, key=usual_order)


def usual_order(daemon: DaemonStatus) -> tuple[bool, int, str]:
    return daemon.is_healthy, _ORDER.index(daemon.id.kind), natural_order(daemon.id.name)


def _startds_of_slots(snapshot: Snapshot) -> dict[DaemonId, ClassAd]:
    """For a dump that was saved without the daemons' ads."""
    machines = snapshot.machines if snapshot.daemons is None else ()
    firsts = (slot for machine in cancellable(machines) for slot in machine.slots[:1])
    whole = (slot for slot in firsts if slot.ad.has_fetched(ANYTHING))
    return by_daemon(startd_ad(slot) for slot in whole if "DaemonStartTime" in slot.ad)


def _told_by_other_rules(
    analysis: PoolAnalysis, ads: dict[DaemonId, ClassAd]
) -> dict[DaemonId, Finding]:
    snapshot, told = analysis.snapshot, {}
    absent = {machine.name for machine in machines_of(snapshot.absent_slots)}
    for finding in vanished_machines(analysis):
        for name in {finding.subjects[0], *absent.intersection(finding.subjects)}:
            told[DaemonId(DaemonKind.STARTD, name)] = finding
    for name in analysis.liveness.silent:
        cause = silent_cause(analysis, name)
        told[DaemonId(DaemonKind.STARTD, name)] = Finding(cause.rule, f"{cause.phrase}.")
    for master in _masters_of_silent_startds(ads, analysis):
        headline = f"The {master} may be down too: it has not reported since its startd did."
        told[master] = Finding(UNREACHABLE, headline, severity=Severity.WARNING)
    for feed in (feed for feed in snapshot.failures if not feed.is_only_old):
        kind = DaemonKind.COLLECTOR if feed.schedd is None else DaemonKind.SCHEDD
        named = [each for each in ads if each.kind is kind and feed.name in (each.name, kind)]
        for daemon in named or [DaemonId(kind, "" if feed.name == kind else feed.name)]:
            told[daemon] = Finding(UNREACHABLE, f"The {daemon} gives no answer: {feed.problem}.")
    for finding in missing_negotiator(analysis):
        named = [each for each in ads if each.kind is DaemonKind.NEGOTIATOR]
        for daemon in named or [DaemonId(DaemonKind.NEGOTIATOR, "")]:
            told[daemon] = Finding(finding.rule, finding.headline, fix=finding.fix)
    return told


def _masters_of_silent_startds(
    ads: dict[DaemonId, ClassAd], analysis: PoolAnalysis
) -> Iterator[DaemonId]:
    """A master reports too seldom for its own silence to tell."""
    startds = (ads.get(DaemonId(DaemonKind.STARTD, name)) for name in analysis.liveness.silent)
    heard = {ad.string("Machine"): ad.integer("LastHeardFrom") for ad in startds if ad}
    for daemon, ad in ads.items() if heard else ():
        if daemon.kind is DaemonKind.MASTER and "ChildState" not in ad:
            last = heard.get(ad.string("Machine"))
            if last and ad.integer("LastHeardFrom") <= last + analysis.liveness.update_interval:
                yield daemon


def _well(daemon: DaemonId, ad: ClassAd, remark: str, now: float) -> str:
    """The verdict on a daemon with no fault. It says no more than was read."""
    state, busy = ad.string("ChildState"), ad.number("RecentDaemonCoreDutyCycle") or 0
    if state in (ChildState.STARTING, ChildState.STOPPING):
        return f"The {daemon} is {state}{f': {remark}' * bool(remark)}."
    if state and "CondorVersion" not in ad:
        return f"The {daemon} runs, but the collector has no ad of it yet."
    clauses = [remark, _activity(daemon.kind, ad, now)]
    if ad.integer("RecentRestarts") and now - start_of(ad) < _RESTART_IS_NEWS_FOR:
        how = f", as it {ad.string('LastExit')}" * bool(ad.integer("RecentFailures"))
        clauses.append(f"it restarted {format_duration(max(0, now - start_of(ad)))} ago{how}")
    is_busy = busy >= BUSY and daemon.kind is not DaemonKind.NEGOTIATOR
    verdict = f"is busy {busy:.0%} of the time" if is_busy else "is well"
    details = "; ".join(filter(None, clauses))
    return as_headline(f"The {daemon} {verdict}{': ' * bool(details)}{details}.")


def _activity(kind: DaemonKind, ad: ClassAd, now: float) -> str:
    if kind is DaemonKind.SCHEDD and "TotalRunningJobs" in ad:
        counts = (ad.integer(f"Total{each}Jobs") for each in ("Running", "Idle", "Held"))
        return "{:,} running, {:,} idle, {:,} held".format(*counts)
    if kind is DaemonKind.NEGOTIATOR and "LastNegotiationCycleDuration0" in ad:
        took = format_duration(ad.integer("LastNegotiationCycleDuration0"))
        matches = pluralize(ad.integer("LastNegotiationCycleMatches0"), "match", "matches")
        return f"its last cycle took {took} and made {matches}"
    if kind is DaemonKind.COLLECTOR and "RecentUpdatesTotal" in ad:
        return f"it has lately taken {pluralize(ad.integer('RecentUpdatesTotal'), 'update')}"
    if kind is DaemonKind.MASTER and "ChildState" in ad:
        return "it answers"
    if heard := ad.integer("LastHeardFrom"):
        return f"it reported {format_duration(max(0, now - heard))} ago"
    return ad.string("Role")
