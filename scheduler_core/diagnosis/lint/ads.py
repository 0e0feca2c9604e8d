"""Lint for the ads of a pool. Ads that are alike in all that the rules read are checked once."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import lru_cache

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.diagnosis.findings import Finding, Severity
from scheduler_core.diagnosis.lint.checks import job_lease, job_policy, start
from scheduler_core.diagnosis.lint.checks.cron import schedule_faults
from scheduler_core.diagnosis.lint.detector import check_expressions, distinct, subjects_of
from scheduler_core.diagnosis.lint.expression import LintedExpr, Role, names_read
from scheduler_core.diagnosis.lint.known_attributes import attributes_of
from scheduler_core.files.cron import CRON_KEYS
from scheduler_core.matching import Side
from scheduler_core.support.caching import bounded_cache, cached_by_text

JOB_POLICY = Role(Side.JOB, has_target=False, is_condition=True)
JOB_ROLES = {
    "Requirements": Role(Side.JOB, is_condition=True),
    **dict.fromkeys(("PeriodicHold", "PeriodicRelease", "PeriodicRemove"), JOB_POLICY),
    **dict.fromkeys(
        ("PeriodicVacate", "OnExitHold", "OnExitRemove", "LeaveJobInQueue"), JOB_POLICY
    ),
    **dict.fromkeys(
        ("PeriodicHoldReason", "PeriodicHoldSubCode", "OnExitHoldReason", "OnExitHoldSubCode"),
        Role(Side.JOB, has_target=False),
    ),
    **dict.fromkeys(
        ("Rank", "RequestMemory", "RequestDisk", "RequestCpus", "RequestGPUs"), Role(Side.JOB)
    ),
}
_SLOT_ROLES = {
    "START": Role(Side.SLOT, is_condition=True),
    "Requirements": Role(Side.SLOT, is_condition=True),
    "Rank": Role(Side.SLOT),
}
_shared = cached_by_text(Expr)
_is_figure = re.compile(r"[0-9.]+").fullmatch
# Each job may ask for its own amount, and only more memory than this can be taken for bytes.
_ORDINARY_REQUESTS = {"requestmemory": "[1-9][0-9]{0,6}", "requestdisk": "[1-9][0-9]*"}
_TIMERS = ("STARTER_UPDATE_INTERVAL", "TCP_KEEPALIVE_INTERVAL", "NEGOTIATOR_INTERVAL")
_JOB_POLICY_HOLD, _POLICY_UNDEFINED_HOLD = 3, 5

#: Names with the text of their values.
_Facts = tuple[tuple[str, str], ...]


def lint_job(ad: ClassAd, settings: Mapping[str, str]) -> list[Finding]:
    """The slips in a job's own expressions, worst first. The findings have no `subjects`."""
    known_timers = tuple([(knob, settings[knob]) for knob in _TIMERS if knob in settings])
    holds_undefined = ad.integer("HoldReasonCode") == _POLICY_UNDEFINED_HOLD and (
        "UNDEFINED" in ad.string("HoldReason")
    )
    # Our own scheduler reads every schedule as meant; only HTCondor stamps its version on a job.
    is_htcondors = ad.lookup("condorversion") is not None
    has_shown_cpu = ad.flag("RemoteUserCpu")
    facts = _JOBS.facts(ad, exactly=holds_undefined)  # that rule evaluates the job's policy
    return list(_lint_job(facts, known_timers, holds_undefined, is_htcondors, has_shown_cpu))


def lint_slot(ad: ClassAd, settings: Mapping[str, str]) -> list[Finding]:
    """The slips in a slot's own expressions, worst first. The findings have no `subjects`."""
    is_owner = ad.lookup("isowner")
    rule = is_owner.text if is_owner else settings.get("IS_OWNER")
    # Where IS_OWNER is unknown, the state itself shows that it follows START.
    rule = "START =?= false" if rule is None and ad.string("State") == "Owner" else rule
    return list(_lint_slot(_SLOTS.facts(ad), rule or "false"))


@bounded_cache(4096)
def _lint_job(
    facts: _Facts,
    known_timers: _Facts,
    holds_undefined: bool,
    is_htcondors: bool,
    has_shown_cpu: bool,
) -> list[Finding]:
    ad, settings = _ad_of(facts), dict(known_timers)
    subjects, findings = subjects_of(ad, JOB_ROLES)
    findings += _check_remembering(subjects.values())
    cpu_severity: Severity | None = Severity.WARNING
    if "STARTER_UPDATE_INTERVAL" not in settings:
        # The pool may have shortened its timers, and a job that got past the test suggests it.
        cpu_severity = None if has_shown_cpu else Severity.INFO
    findings += _lint_policy(_POLICY.facts(ad), known_timers, cpu_severity)
    findings += long_lease(ad, settings)
    findings += schedule_faults(ad) if is_htcondors else ()
    for key in ("periodichold", "periodicremove") if holds_undefined else ():
        findings += job_policy.undefined_until_run(subjects[key]) if key in subjects else ()
    return _worst_first(findings)


@bounded_cache(1024)
def _lint_slot(facts: _Facts, is_owner: str) -> list[Finding]:
    # The startd writes WithinResourceLimits itself, for its own release.
    ad = _ad_of(facts).updated({"WithinResourceLimits": True})
    subjects, findings = subjects_of(ad, _SLOT_ROLES)
    findings += _check_remembering(subjects.values())
    if "start" in subjects and start.follows_start(Expr(is_owner)):
        findings += start.parked_in_owner(subjects["start"])
    return _worst_first(findings)


@bounded_cache(1024)
def _lint_policy(facts: _Facts, known_timers: _Facts, severity: Severity | None) -> list[Finding]:
    subjects, _ = subjects_of(_ad_of(facts), JOB_ROLES)
    return list(check_job_policy(subjects, dict(known_timers), severity))


def _check_remembering(subjects: Iterable[LintedExpr]) -> Iterator[Finding]:
    """Clusters share their expressions, and differ only in the values that those read."""
    for subject in subjects:
        read = [(name, subject.ad.lookup(key)) for key, name in names_read(subject.expr.text)]
        outline = tuple([(name, _stand_in(expr)) for name, expr in read if expr])
        if not _is_sound(subject.expr.text, subject.attribute, subject.role, outline):
            yield from check_expressions([subject])


def _stand_in(expr: Expr) -> str:
    """A value that the rules for expressions cannot tell from this one."""
    if isinstance(expr.literal, str):
        return '"1"' if expr.literal.isdecimal() else '"text"'
    return "0" if isinstance(expr.literal, int | float) else "undefined"


@cached_by_text
def _is_sound(text: str, attribute: str, role: Role, outline: _Facts) -> bool:
    return not any(check_expressions([LintedExpr(attribute, Expr(text), role, _ad_of(outline))]))


def check_job_policy(
    subjects: Mapping[str, LintedExpr], settings: Mapping[str, str], cpu_severity: Severity | None
) -> Iterator[Finding]:
    holds = [
        job_policy.HoldPolicy(
            hold, _JOB_POLICY_HOLD, *map(hold.ad.get, (f"{key}subcode", f"{key}reason"))
        )
        for key in ("periodichold", "onexithold")
        if (hold := subjects.get(key))
    ]
    releases, removes = (
        [subjects[key]] if key in subjects else [] for key in ("periodicrelease", "periodicremove")
    )
    interval = job_lease.seconds(settings, "STARTER_UPDATE_INTERVAL")
    return job_policy.check_policy(holds, releases, removes, interval, cpu_severity)


def long_lease(ad: ClassAd, settings: Mapping[str, str]) -> Iterator[Finding]:
    lease = ad.integer("JobLeaseDuration")
    if lease > job_lease.STOCK.lease:
        recovery = job_lease.Recovery.of(settings, lease)
        yield recovery.finding(Severity.WARNING, "job_lease_duration", "JobLeaseDuration")


def _worst_first(findings: Iterable[Finding]) -> list[Finding]:
    order = list(Severity)
    return sorted(distinct(findings), key=lambda finding: order.index(finding.severity))


class _Reader:
    """Picks out some attributes and those that they read. The rules see nothing else of an ad."""

    def __init__(self, side: Side, names: Iterable[str]) -> None:
        self._side = side
        self._names = {name.lower(): name for name in names}
        self._keys = tuple(self._names)
        self._requests = [
            (at, re.compile(_ORDINARY_REQUESTS[key]).fullmatch)
            for at, key in enumerate(self._keys)
            if key in _ORDINARY_REQUESTS
        ]
        self._start = lru_cache(maxsize=4096)(self._start_from)

    def facts(self, ad: ClassAd, *, exactly: bool = False) -> _Facts:
        texts = list(ad.lookup_all(self._keys))
        for at, is_ordinary in () if exactly else self._requests:
            if is_ordinary(texts[at] or ""):
                texts[at] = "1"
        facts, names = self._start(tuple(texts))
        known, seen = attributes_of(self._side), {*self._names}
        while names:
            seen.update(names)
            found = [
                # Of a counter or a time stamp, the rules need only know that it is there.
                (name, "0" if key in known and _is_figure(text) else text)
                for (key, name), text in zip(names.items(), ad.texts(names), strict=True)
                if text is not None
            ]
            facts, names = (*facts, *found), _unseen(found, seen)
        return facts

    def _start_from(self, texts: tuple[str | None, ...]) -> tuple[_Facts, dict[str, str]]:
        pairs = zip(self._names.values(), texts, strict=True)
        facts = tuple((name, text) for name, text in pairs if text is not None)
        return facts, _unseen(facts, self._names)


_JOBS = _Reader(Side.JOB, (*JOB_ROLES, *CRON_KEYS.values(), "JobUniverse", "JobLeaseDuration"))
_POLICY = _Reader(Side.JOB, [name for name, role in JOB_ROLES.items() if not role.has_target])
_SLOTS = _Reader(Side.SLOT, _SLOT_ROLES)


def _unseen(facts: Iterable[tuple[str, str]], seen: Container[str]) -> dict[str, str]:
    read = (names_read(text) for _, text in facts if not is_simple_literal(text))
    return {key: name for names in read for key, name in names if key not in seen}


def _ad_of(facts: _Facts) -> ClassAd:
    return ClassAd({name: _shared(text) for name, text in facts})
