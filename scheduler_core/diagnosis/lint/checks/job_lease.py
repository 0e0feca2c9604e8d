"""How long the jobs of a node that has died stay on it."""

from collections.abc import Mapping
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.diagnosis.findings import Rule, Severity
from scheduler_core.diagnosis.lint.expression import evaluate
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.files.condor_config.defaults import DEFAULTS
from scheduler_core.model.units import duration

SLOW_RECOVERY = Rule(
    "slow-recovery", Severity.WARNING, "A dead node's jobs move late.", reads=("JobLeaseDuration",)
)
_RECOVERY_KNOBS = ("JOB_DEFAULT_LEASE_DURATION", "TCP_KEEPALIVE_INTERVAL")
# Knobs that sound as if they decided when a dead node is given up, but do not.
_LIVENESS_KNOBS = ("ALIVE_INTERVAL", "MAX_CLAIM_ALIVES_MISSED")
_STILL_SLOW = 1800
_PROBES = 25  # five keepalive probes, five seconds apart
_SYSTEM_KEEPALIVE = 7200
_SHORTEST_LEASE = 20
_LONGEST_TIMER = 2**31


def seconds(settings: Mapping[str, str], knob: str) -> int:
    """A timer's value; HTCondor's default if it is unknown or no number."""
    value = evaluate(Expr(settings[knob])) if knob in settings else None
    if isinstance(value, int | float) and abs(value) < _LONGEST_TIMER:
        return int(value)
    return int(DEFAULTS[knob])


class Recovery(NamedTuple):
    """The shadow waits for its socket to break, then out the lease; then the job needs a match."""

    keepalive: int
    lease: int
    negotiation: int

    @classmethod
    def of(cls, settings: Mapping[str, str], lease: int | None = None) -> "Recovery":
        keepalive = seconds(settings, "TCP_KEEPALIVE_INTERVAL")
        lease = seconds(settings, "JOB_DEFAULT_LEASE_DURATION") if lease is None else lease
        return cls(
            keepalive if keepalive > 0 else _SYSTEM_KEEPALIVE,
            max(lease, _SHORTEST_LEASE) if lease > 0 else 0,
            seconds(settings, "NEGOTIATOR_INTERVAL"),
        )

    @property
    def total(self) -> int:
        return sum(self) + _PROBES

    @property
    def quickened(self) -> "Recovery":
        """The recovery with the timers that lint advises."""
        return self._replace(keepalive=min(self.keepalive, 60), lease=min(self.lease, 300))

    def mistake(self, lease_name: str, attribute: str, severity: Severity | None = None) -> Mistake:
        quick = self.quickened
        problem = (
            f"a dead node's jobs take about {round(self.total / 60):,} minutes to move: "
            f"{self.keepalive} s of TCP_KEEPALIVE_INTERVAL, then a lease of {self.lease} s "
            f"({lease_name}), then a new match"
        )
        advice = (
            f"With {lease_name} = {quick.lease} and TCP_KEEPALIVE_INTERVAL = {quick.keepalive} "
            f"it is {duration(quick.total)}; a schedd that is down for longer than the lease "
            "loses its running jobs"
        )
        return Mistake(SLOW_RECOVERY, problem, (attribute,), change=advice, severity=severity)


_BY_DEFAULT = Recovery.of({})


def long_lease(ad: ClassAd, settings: Mapping[str, str]) -> Mistakes:
    if (lease := ad.integer("JobLeaseDuration")) > _BY_DEFAULT.lease:
        yield Recovery.of(settings, lease).mistake("job_lease_duration", "JobLeaseDuration")


def slow_timers(settings: Mapping[str, str]) -> Mistakes:
    """Timers that are slower than the defaults, or were shortened to little effect."""
    recovery = Recovery.of(settings)
    excess = {
        knob: seconds(settings, knob) - int(DEFAULTS[knob])
        for knob in (*_RECOVERY_KNOBS, *_LIVENESS_KNOBS)
    }
    excess["TCP_KEEPALIVE_INTERVAL"] = recovery.keepalive - _BY_DEFAULT.keepalive
    shortened = [knob for knob, change in excess.items() if change < 0]
    if sum(excess[knob] for knob in _RECOVERY_KNOBS) > 0:
        worst = max(_RECOVERY_KNOBS, key=excess.__getitem__)
        yield recovery.mistake(_RECOVERY_KNOBS[0], worst)
    elif shortened and recovery.total > _STILL_SLOW:
        yield recovery.mistake(_RECOVERY_KNOBS[0], shortened[0], Severity.INFO)
