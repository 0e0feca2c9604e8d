"""The knobs that decide a cycle, with HTCondor's defaults."""

import re
from collections.abc import Iterator, Mapping
from math import isfinite

from scheduler_core.classad import ClassAd, Expr

#: By knob, the value that a stock negotiator has.
STOCK = {
    "ACCOUNTANT_LOCAL_DOMAIN": "",
    "ALLOW_PSLOT_PREEMPTION": "false",
    "CONCURRENCY_LIMIT_DEFAULT": "2308032",
    "DEFAULT_PRIO_FACTOR": "1000",
    "GROUP_ACCEPT_SURPLUS": "false",
    "GROUP_AUTOREGROUP": "false",
    "GROUP_NAMES": "",
    "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS": "3",
    "GROUP_QUOTA_ROUND_ROBIN_RATE": "1e100",
    "GROUP_SORT_EXPR": (
        'AccountingGroup =?= "<none>" ? 3.4e38'
        " : GroupQuota > 0 ? GroupResourcesInUse / GroupQuota : 3.3e38"
    ),
    "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "true",
    "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": "false",
    "NEGOTIATOR_CONSIDER_PREEMPTION": "true",
    "NEGOTIATOR_DEPTH_FIRST": "false",
    "NEGOTIATOR_IGNORE_USER_PRIORITIES": "false",
    "NEGOTIATOR_JOB_CONSTRAINT": "",
    "NEGOTIATOR_POST_JOB_RANK": (
        "(RemoteOwner =?= undefined) * ((KFlops ?: 1000) - SlotID - 1e10 * (Offline =?= true))"
    ),
    "NEGOTIATOR_PRE_JOB_RANK": (
        "1e7 * MY.Rank + 1e6 * (RemoteOwner =?= undefined) - 1e5 * Cpus - Memory"
    ),
    "NEGOTIATOR_SLOT_CONSTRAINT": "",
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT": "",
    "NEGOTIATOR_STRICT_ENFORCE_QUOTA": "true",
    "NEGOTIATOR_SUBMITTER_CONSTRAINT": "",
    "NEGOTIATOR_USE_SLOT_WEIGHTS": "true",
    "NEGOTIATOR_USE_WEIGHTED_DEMAND": "true",
    "NICE_USER_PRIO_FACTOR": "1e10",
    "PREEMPTION_RANK": "RemoteUserPrio * 1e6 - (TotalJobRuntime ?: 0)",
    "PREEMPTION_REQUIREMENTS": "false",
    "PRIORITY_HALFLIFE": "86400",
    "REMOTE_PRIO_FACTOR": "1e7",
    "SLOT_WEIGHT": "Cpus",
    "USE_GLOBAL_JOB_PRIOS": "false",
}
#: Patterns for the knobs that are named after a group or a limit.
FAMILIES = (
    r"[\w.]+_LIMIT",
    r"CONCURRENCY_LIMIT_DEFAULT_[\w.]+",
    r"GROUP_(ACCEPT_SURPLUS|AUTOREGROUP|QUOTA|PRIO_FACTOR)_[\w.]+",
)
UNMODELLED = (
    "ALLOW_PSLOT_PREEMPTION", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION", "USE_GLOBAL_JOB_PRIOS",
)  # fmt: skip
_MUST_PARSE = (
    "GROUP_SORT_EXPR", "NEGOTIATOR_POST_JOB_RANK", "NEGOTIATOR_PRE_JOB_RANK",
    "NEGOTIATOR_SLOT_CONSTRAINT", "PREEMPTION_RANK", "PREEMPTION_REQUIREMENTS",
)  # fmt: skip


class NegotiatorSettings:
    def __init__(self, knobs: Mapping[str, str]) -> None:
        """`knobs` are by upper-case name. One that is missing has its stock value."""
        self._knobs = {**STOCK, **knobs}
        self._numbers: dict[str, float | None] = {}

    def text(self, knob: str) -> str:
        return self._knobs.get(knob.upper(), "").strip()

    def words(self, knob: str) -> list[str]:
        return re.findall(r"[^\s,]+", self.text(knob))

    def expr(self, knob: str) -> Expr | None:
        """None if it is empty or does not parse. HTCondor then ignores it, or does not start."""
        expr = Expr(text) if (text := self.text(knob)) else None
        return None if expr is None or expr.problem else expr

    def first_set(self, *knobs: str) -> str:
        """The first of these knobs that has a value, or else the last."""
        return next(filter(self.text, knobs), knobs[-1])

    def number(self, knob: str, default: float = 0) -> float:
        """HTCondor takes any constant expression for a number or a boolean."""
        if knob not in self._numbers:
            expr = self.expr(knob)
            value = ClassAd({"the knob": expr}).value("the knob") if expr else None
            self._numbers[knob] = (
                float(value) if isinstance(value, int | float) and isfinite(value) else None
            )
        number = self._numbers[knob]
        return default if number is None else number

    def flag(self, knob: str) -> bool:
        return bool(self.number(knob))

    @property
    def half_life(self) -> float:
        return max(0, self.number("PRIORITY_HALFLIFE")) or 1

    def invalid(self) -> Iterator[str]:
        """The knobs at whose values a negotiator exits."""
        yield from (knob for knob in _MUST_PARSE if self.text(knob) and not self.expr(knob))
        for group in self.words("GROUP_NAMES"):
            for knob, most in (
                (f"GROUP_QUOTA_{group}", 2**31),
                (f"GROUP_QUOTA_DYNAMIC_{group}", 1),
            ):
                if self.text(knob) and not 0 <= self.number(knob, -1) <= most:
                    yield knob

    @property
    def unmodelled(self) -> list[str]:
        """The knobs in force that change who starts, in ways that the model does not follow."""
        return list(filter(self.flag, UNMODELLED))
