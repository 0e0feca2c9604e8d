"""How quickly this pool recovers and matches, with the lines that would quicken it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity
from scheduler_core.diagnosis.health.negotiation import cycle_duration, cycle_interval
from scheduler_core.diagnosis.lint.checks.job_lease import Recovery, seconds
from scheduler_core.diagnosis.wording import format_duration, join_names

RECOVERY_TIME = Rule("recovery-time", Severity.INFO, "How long a dead node's jobs take to move")
NEGOTIATION_INTERVAL = Rule("negotiation-interval", Severity.INFO, "How often the pool negotiates")

_QUICK_INTERVAL = 20
_QUICK_DELAY = 5


def timer_findings(analysis: PoolAnalysis) -> Iterator[Finding]:
    """Notes on the timers, made only from settings that the pool's own daemons gave."""
    settings = analysis.snapshot.settings
    if {"TCP_KEEPALIVE_INTERVAL", "JOB_DEFAULT_LEASE_DURATION"} <= settings.keys():
        yield _recovery(settings)
    if {"NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY"} <= settings.keys():
        yield _negotiation(analysis)


def _lines(now: Mapping[str, int], advised: Mapping[str, int]) -> str:
    return join_names(f"{knob} = {value}" for knob, value in advised.items() if value < now[knob])


def _recovery(settings: Mapping[str, str]) -> Finding:
    recovery = Recovery.of(settings)
    now, advised = (
        {"TCP_KEEPALIVE_INTERVAL": each.keepalive, "JOB_DEFAULT_LEASE_DURATION": each.lease}
        for each in (recovery, recovery.quickened)
    )
    lines = _lines(now, advised)
    advice = (
        f"With {lines} on the schedd, new jobs take {round(recovery.quickened.total / 60)} min; "
        "a schedd outage past the lease loses runs."
    )
    mistake = recovery.mistake("JOB_DEFAULT_LEASE_DURATION", "JobLeaseDuration", Severity.INFO)
    return replace(mistake.finding, rule=RECOVERY_TIME, fix=Fix(advice) if lines else None)


def _negotiation(analysis: PoolAnalysis) -> Finding:
    took = max(map(cycle_duration, analysis.snapshot.negotiators or ()), default=0)
    # The negotiator should rest at least as long as it works.
    advised = {
        "NEGOTIATOR_INTERVAL": max(_QUICK_INTERVAL, 2 * took),
        "NEGOTIATOR_CYCLE_DELAY": max(_QUICK_DELAY, took),
    }
    now = {knob: seconds(analysis.snapshot.settings, knob) for knob in advised}
    lines = _lines(now, advised)
    quick = max(min(now[knob], advised[knob]) for knob in advised)
    advice = (
        f"With {lines} on the central manager, it is every {format_duration(quick)}, "
        "for more load on collector and schedds."
    )
    interval = format_duration(cycle_interval(analysis))
    delay = format_duration(now["NEGOTIATOR_CYCLE_DELAY"])
    return Finding(
        NEGOTIATION_INTERVAL,
        f"The pool negotiates every {interval} (NEGOTIATOR_INTERVAL), or on a submit, but at least "
        f"{delay} after the last cycle (NEGOTIATOR_CYCLE_DELAY)"
        + (f"; a cycle takes {format_duration(took)}." if took else "."),
        attributes=tuple(advised),
        fix=Fix(advice) if lines else None,
    )
