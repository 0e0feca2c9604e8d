"""Which policy expression fires for a job, in HTCondor's order. It works on any job ad."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from scheduler_core.classad import UNDEFINED, BudgetExceeded, ClassAd, Context, Expr, evaluate
from scheduler_core.model import JobStatus
from scheduler_core.model.units import duration
from scheduler_core.policy.hold_codes import HoldCode


class Effect(StrEnum):
    VACATE = "vacate"
    HOLD = "hold"
    RELEASE = "release"
    REMOVE = "remove"
    #: At exit only: the job is to run again.
    REQUEUE = "requeue"


@dataclass(frozen=True, slots=True)
class Firing:
    effect: Effect
    #: The job's attribute, or the system's knob.
    source: str
    is_system: bool
    reason: str
    code: int = 0
    subcode: int = 0


class PolicyExpr(NamedTuple):
    source: str
    expr: Expr
    is_system: bool
    reason: Expr | None = None
    subcode: Expr | None = None


_ATTRIBUTES = {
    "PeriodicVacate": "SYSTEM_PERIODIC_VACATE",
    "PeriodicHold": "SYSTEM_PERIODIC_HOLD",
    "PeriodicRelease": "SYSTEM_PERIODIC_RELEASE",
    "PeriodicRemove": "SYSTEM_PERIODIC_REMOVE",
}
#: The limits on a run's duration, each with the time that it counts from and its hold code.
_DURATIONS = {
    "AllowedJobDuration": ("JobCurrentStartDate", HoldCode.JOB_DURATION),
    "AllowedExecuteDuration": ("JobCurrentStartExecutingDate", HoldCode.EXECUTE_DURATION),
}
#: The attributes of a job's own periodic policy, in lower case.
PERIODIC_KEYS = frozenset(map(str.lower, (*_ATTRIBUTES, *_DURATIONS, "TimerRemove")))


class JobPolicy:
    """Job policy, given the system's expressions by knob, such as SYSTEM_PERIODIC_HOLD_REASON.

    An expression that runs out of budget does not fire. It is added to `overruns`, if given.
    """

    def __init__(self, knobs: Mapping[str, Expr] | None = None) -> None:
        self._system = {
            attribute: list(_system_rules(knob, knobs or {}))
            for attribute, knob in _ATTRIBUTES.items()
        }
        self.has_system_rules = any(self._system.values())

    def periodic(
        self, ad: ClassAd, context: Context, overruns: list[PolicyExpr] | None = None
    ) -> Firing | None:
        return self._periodic(_PolicyEvaluator(ad, context, overruns), may_vacate=True)

    def at_exit(
        self, ad: ClassAd, context: Context, overruns: list[PolicyExpr] | None = None
    ) -> Firing | None:
        """What fires for a job whose ad has its exit, but says Running. None if it is done."""
        evaluator = _PolicyEvaluator(ad, context, overruns)
        return (
            self._periodic(evaluator, may_vacate=False)
            or evaluator.first(Effect.HOLD, _own_rules(ad, "OnExitHold"))
            or evaluator.requeue()
        )

    def rules(self, ad: ClassAd, attribute: str) -> list[PolicyExpr]:
        """The job's expression, such as "PeriodicRelease", then the system's of that kind."""
        return _own_rules(ad, attribute) + self._system[attribute]

    def _periodic(self, evaluator: "_PolicyEvaluator", *, may_vacate: bool) -> Firing | None:
        ad = evaluator.ad
        status = ad.integer("JobStatus")
        if status == JobStatus.REMOVED:
            return None
        firing = None
        if status in (JobStatus.RUNNING, JobStatus.SUSPENDED):
            firing = evaluator.overtime()
            if may_vacate:
                firing = firing or evaluator.first(Effect.VACATE, self.rules(ad, "PeriodicVacate"))
        firing = firing or evaluator.timer()
        if status not in (JobStatus.HELD, JobStatus.COMPLETED):
            firing = firing or evaluator.first(Effect.HOLD, self.rules(ad, "PeriodicHold"))
        if status == JobStatus.HELD and ad.integer("HoldReasonCode") != HoldCode.USER_REQUEST:
            firing = firing or evaluator.first(Effect.RELEASE, self.rules(ad, "PeriodicRelease"))
        return firing or evaluator.first(Effect.REMOVE, self.rules(ad, "PeriodicRemove"))


def _own_rules(ad: ClassAd, attribute: str) -> list[PolicyExpr]:
    key = attribute.lower()
    expr = ad.lookup(key)
    if expr is None:
        return []
    reason, subcode = ad.lookup(f"{key}reason"), ad.lookup(f"{key}subcode")
    return [PolicyExpr(attribute, expr, False, reason, subcode)]


def _system_rules(knob: str, knobs: Mapping[str, Expr]) -> Iterator[PolicyExpr]:
    listed = knobs.get(f"{knob}_NAMES")
    names = listed.text.upper().replace(",", " ").split() if listed else []
    for name in [*(f"{knob}_{each}" for each in names), knob]:
        if (expr := knobs.get(name)) is not None:
            reason, subcode = knobs.get(f"{name}_REASON"), knobs.get(f"{name}_SUBCODE")
            yield PolicyExpr(name, expr, True, reason, subcode)


def _whole_number(value: object) -> int | None:
    """HTCondor cuts a policy's value to an integer, so 0.5 does not fire."""
    return int(value) if isinstance(value, int | float) and math.isfinite(value) else None


@dataclass(slots=True)
class _PolicyEvaluator:
    ad: ClassAd
    context: Context
    overruns: list[PolicyExpr] | None

    def value(self, rule: PolicyExpr, expr: Expr | None) -> object:
        if expr is None:
            return UNDEFINED
        if expr.literal is not None:
            return expr.literal
        try:
            return evaluate(expr, self.ad, None, self.context)
        except BudgetExceeded:
            if self.overruns is not None:
                self.overruns.append(rule._replace(expr=expr))
            return UNDEFINED

    def number(self, attribute: str) -> int | None:
        if (expr := self.ad.get(attribute)) is None:
            return None
        return _whole_number(self.value(PolicyExpr(attribute, expr, False), expr))

    def first(self, effect: Effect, rules: Iterable[PolicyExpr]) -> Firing | None:
        for rule in rules:
            if _whole_number(self.value(rule, rule.expr)):
                reason = self.value(rule, rule.reason)
                if not (isinstance(reason, str) and reason):
                    reason = _default_reason(rule, "TRUE")
                code = HoldCode.SYSTEM_POLICY if rule.is_system else HoldCode.JOB_POLICY
                subcode = _whole_number(self.value(rule, rule.subcode)) or 0
                return Firing(effect, rule.source, rule.is_system, reason, code, subcode)
        return None

    def overtime(self) -> Firing | None:
        for limit, (since, code) in _DURATIONS.items():
            allowed = self.number(limit)
            if allowed is None:
                continue
            began = self.ad.integer(since)
            is_this_run = began > 0 and began >= self.ad.integer("JobCurrentStartDate")
            if is_this_run and self.context.now - began >= allowed:
                word = "job" if code is HoldCode.JOB_DURATION else "execute"
                reason = f"The job exceeded allowed {word} duration of {duration(allowed)}"
                return Firing(Effect.HOLD, limit, False, reason, code)
        return None

    def timer(self) -> Firing | None:
        if self.ad.lookup("timerremove") is None:
            return None
        deadline = self.number("TimerRemove")
        if deadline is None or not 0 <= deadline < int(self.context.now):
            return None
        return self._own_firing(Effect.REMOVE, "TimerRemove", "TRUE")

    def requeue(self) -> Firing | None:
        if self.number("OnExitRemove") != 0:
            return None
        return self._own_firing(Effect.REQUEUE, "OnExitRemove", "FALSE")

    def _own_firing(self, effect: Effect, attribute: str, outcome: str) -> Firing:
        rule = PolicyExpr(attribute, self.ad[attribute], False)
        return Firing(effect, attribute, False, _default_reason(rule, outcome))


def _default_reason(rule: PolicyExpr, outcome: str) -> str:
    kind = "system macro" if rule.is_system else "job attribute"
    return f"The {kind} {rule.source} expression '{rule.expr.old_text}' evaluated to {outcome}"
