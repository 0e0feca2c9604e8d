"""Lint for the ads of a pool. Ads that are alike in all that the checks read are checked once."""

import re
from collections.abc import Container, Iterable, Mapping

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.literals import is_simple_literal
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Severity
from scheduler_core.diagnosis.lint.checks import job_lease, job_policy, start
from scheduler_core.diagnosis.lint.checks.cron import faulty_schedule
from scheduler_core.diagnosis.lint.checks.names import MISSPELT
from scheduler_core.diagnosis.lint.detector import check_expressions, distinct, parse_attributes
from scheduler_core.diagnosis.lint.expression import JOB_ROLES, LintedExpr, Role, names_read
from scheduler_core.diagnosis.lint.known_attributes import attributes_of
from scheduler_core.diagnosis.lint.mistake import Mistake, Mistakes
from scheduler_core.files.cron import CRON_KEYS
from scheduler_core.matching.match import Side
from scheduler_core.support.caching import bounded_cache, cached_by_text

_SLOT_ROLES = {
    "START": Role(Side.SLOT, is_condition=True),
    "Requirements": Role(Side.SLOT, is_condition=True),
    "Rank": Role(Side.SLOT),
}
_SLOT_KEYS = tuple(map(str.lower, _SLOT_ROLES))
_follows_start = bounded_cache(16)(lambda rule: start.follows_start(Expr(rule)))
_cached_expr = cached_by_text(Expr)
_is_number = re.compile(r"[0-9.]+").fullmatch
# Requests that no check can fault. Masking them lets jobs of different sizes share a result.
_ORDINARY_REQUESTS = {"requestmemory": "[1-9][0-9]{0,6}", "requestdisk": "[1-9][0-9]*"}
_TIMERS = ("STARTER_UPDATE_INTERVAL", "TCP_KEEPALIVE_INTERVAL", "NEGOTIATOR_INTERVAL")
_POLICY_UNDEFINED_HOLD = 5

#: Names with the text of their values.
_Facts = tuple[tuple[str, str], ...]


def lint_job(
    ad: ClassAd, settings: Mapping[str, str], pool: PoolAnalysis | None = None
) -> list[Mistake]:
    """The mistakes in a job's own expressions, worst first."""
    timers = tuple([(knob, settings[knob]) for knob in _TIMERS if knob in settings])
    has_code = ad.integer("HoldReasonCode") == _POLICY_UNDEFINED_HOLD
    holds_undefined = has_code and "UNDEFINED" in ad.string("HoldReason")
    # Our own scheduler reads every schedule as meant; only HTCondor stamps its version on a job.
    is_htcondors = ad.lookup("condorversion") is not None
    has_shown_cpu = ad.flag("RemoteUserCpu")
    facts = _JOBS.facts(ad, exactly=holds_undefined)  # `undefined_until_run` needs the values
    mistakes = _lint_job(facts, timers, holds_undefined, is_htcondors, has_shown_cpu)
    return [each for each in mistakes if not _is_disproved(each, pool)]


def lint_slot(
    ad: ClassAd, settings: Mapping[str, str], pool: PoolAnalysis | None = None
) -> list[Mistake]:
    """The mistakes in a slot's own expressions, worst first."""
    is_owner = ad.lookup("isowner")
    rule = is_owner.text if is_owner else settings.get("IS_OWNER")
    # Where IS_OWNER is unknown, the state itself shows that it follows START.
    rule = "START =?= false" if rule is None and ad.string("State") == "Owner" else rule
    rule = rule or "false"
    # Hardly two slots have the same values, and only a mistake or START's own value turns on them.
    if not (_follows_start(rule) or _lint_slot(_outline(ad), rule)):
        return []
    mistakes = _lint_slot(_SLOTS.facts(ad), rule)
    return [each for each in mistakes if not _is_disproved(each, pool)]


def _outline(slot: ClassAd) -> _Facts:
    """As `_SLOTS.facts`, with a placeholder for each literal."""
    facts: _Facts = ()
    keys = _SLOT_KEYS
    while keys:
        facts, keys = _outline_further(facts, keys, tuple(map(_outlined, slot.texts(keys))))
    return facts


@bounded_cache(4096)
def _outline_further(
    facts: _Facts, keys: tuple[str, ...], texts: tuple[str | None, ...]
) -> tuple[_Facts, tuple[str, ...]]:
    found = [(key, text) for key, text in zip(keys, texts, strict=True) if text is not None]
    return (*facts, *found), tuple(_unseen(found, dict((*facts, *found))))


@bounded_cache(4096)
def _outlined(text: str | None) -> str | None:
    return _placeholder(Expr(text)) if text and is_simple_literal(text) else text


def _is_disproved(mistake: Mistake, pool: PoolAnalysis | None) -> bool:
    """A name that looks misspelt is the site's own if a slot or a job of the pool has it."""
    if pool is None or mistake.rule is not MISSPELT:
        return False
    name = mistake.attributes[0]
    return pool.is_on_some_slot(name) or pool.is_on_some_job(name)


@bounded_cache(4096)
def _lint_job(
    facts: _Facts, timers: _Facts, holds_undefined: bool, is_htcondors: bool, has_shown_cpu: bool
) -> list[Mistake]:
    ad, settings = _ad_of(facts), dict(timers)
    parsed, mistakes = parse_attributes(ad, JOB_ROLES)
    mistakes += _check_with_cache(parsed.values())
    cpu_severity: Severity | None = Severity.WARNING
    if "STARTER_UPDATE_INTERVAL" not in settings:
        # The pool may have shortened its timers, and a job that got past the test suggests it.
        cpu_severity = None if has_shown_cpu else Severity.INFO
    mistakes += _lint_policy(_POLICY.facts(ad), timers, cpu_severity)
    mistakes += check_job_settings(ad, settings, is_htcondors=is_htcondors)
    for key in ("periodichold", "periodicremove") if holds_undefined else ():
        mistakes += job_policy.undefined_until_run(parsed[key]) if key in parsed else ()
    return _worst_first(mistakes)


def check_job_settings(
    ad: ClassAd, settings: Mapping[str, str], *, is_htcondors: bool = True
) -> Mistakes:
    """The checks of a job's plain values. `_JOBS` must list each attribute that they read."""
    yield from job_lease.long_lease(ad, settings)
    yield from faulty_schedule(ad) if is_htcondors else ()


@bounded_cache(1024)
def _lint_slot(facts: _Facts, is_owner: str) -> list[Mistake]:
    # The startd writes WithinResourceLimits itself, for its own release.
    ad = _ad_of(facts).updated({"WithinResourceLimits": True})
    parsed, mistakes = parse_attributes(ad, _SLOT_ROLES)
    mistakes += _check_with_cache(parsed.values())
    if "start" in parsed and _follows_start(is_owner):
        mistakes += start.false_without_job(parsed["start"], is_followed=True)
    return _worst_first(mistakes)


@bounded_cache(1024)
def _lint_policy(facts: _Facts, timers: _Facts, severity: Severity | None) -> list[Mistake]:
    parsed, _ = parse_attributes(_ad_of(facts), JOB_ROLES)
    return list(job_policy.check_job_policy(parsed, dict(timers), severity))


def _check_with_cache(parsed: Iterable[LintedExpr]) -> Mistakes:
    """Skip expressions known to be clean: clusters share them, and differ only in their values."""
    for linted in parsed:
        read = [(name, linted.ad.lookup(key)) for key, name in names_read(linted.expr.text)]
        outline = tuple([(name, _placeholder(expr)) for name, expr in read if expr])
        if not _is_clean(linted.expr.text, linted.attribute, linted.role, outline):
            yield from check_expressions([linted])


def _placeholder(expr: Expr) -> str:
    """A value that the checks for expressions cannot tell from this one."""
    if isinstance(expr.literal, str):
        return '"1"' if expr.literal.isdecimal() else '"text"'
    return "0" if isinstance(expr.literal, int | float) else "undefined"


@cached_by_text
def _is_clean(text: str, attribute: str, role: Role, outline: _Facts) -> bool:
    return not any(check_expressions([LintedExpr(attribute, Expr(text), role, _ad_of(outline))]))


def _worst_first(mistakes: Iterable[Mistake]) -> list[Mistake]:
    order = list(Severity)
    return sorted(distinct(mistakes), key=lambda each: order.index(each.finding.severity))


class _FactReader:
    """Picks out some attributes and those that they read. The checks see nothing else of an ad."""

    def __init__(self, side: Side, names: Iterable[str]) -> None:
        self._side = side
        self._names = {name.lower(): name for name in names}
        self._keys = tuple(self._names)
        self._requests = [
            (at, re.compile(_ORDINARY_REQUESTS[key]).fullmatch)
            for at, key in enumerate(self._keys)
            if key in _ORDINARY_REQUESTS
        ]
        self._start = bounded_cache(4096)(self._start_from)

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
                # The checks need only know that a counter or a time stamp is there.
                (name, "0" if key in known and _is_number(text) else text)
                for (key, name), text in zip(names.items(), ad.texts(names), strict=True)
                if text is not None
            ]
            facts, names = (*facts, *found), _unseen(found, seen)
        return facts

    def _start_from(self, texts: tuple[str | None, ...]) -> tuple[_Facts, dict[str, str]]:
        pairs = zip(self._names.values(), texts, strict=True)
        facts = tuple((name, text) for name, text in pairs if text is not None)
        return facts, _unseen(facts, self._names)


_JOBS = _FactReader(Side.JOB, (*JOB_ROLES, *CRON_KEYS.values(), "JobUniverse", "JobLeaseDuration"))
_POLICY = _FactReader(Side.JOB, [name for name, role in JOB_ROLES.items() if not role.has_target])
_SLOTS = _FactReader(Side.SLOT, _SLOT_ROLES)


def _unseen(facts: Iterable[tuple[str, str]], seen: Container[str]) -> dict[str, str]:
    read = (names_read(text) for _, text in facts if not is_simple_literal(text))
    return {key: name for names in read for key, name in names if key not in seen}


def _ad_of(facts: _Facts) -> ClassAd:
    return ClassAd({name: _cached_expr(text) for name, text in facts})
