"""What the debugger is asked."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import NamedTuple

from condor_tui.tui.data.pool_state import Subject
from condor_tui.tui.data.table.filters import read_assignment
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.files.toml.fields import seconds
from scheduler_core.matching.match import Side
from scheduler_core.model import JobId

_AMOUNT = r"([0-9]+(?:\.[0-9]+)?)\s*(s|m|h|d)[a-z]*\s*"
_SIDES = {"job": Side.JOB, "slot": Side.SLOT}


class Override(NamedTuple):
    side: Side
    name: str
    expr: Expr


@dataclass(frozen=True, kw_only=True)
class DebugRequest:
    #: Whose ad is MY.
    side: Side = Side.JOB
    job: JobId | None = None
    slot: str | None = None
    #: The attribute of MY that the text came from, if any.
    attribute: str | None = None
    #: The expression as edited, or None for the attribute's own.
    text: str | None = None
    overrides: tuple[Override, ...] = ()
    #: The time to evaluate at, or None for the pool's own.
    at: float | None = None
    #: Whether a missing job or slot is still to be chosen, not left out on purpose.
    wants_partner: bool = False
    #: Whether the request began from a slot, whose diagnosis is then shown with it.
    is_about_slot: bool = False

    @classmethod
    def about(cls, subject: Subject, attribute: str | None = None) -> "DebugRequest":
        if isinstance(subject, JobId):
            return cls(job=subject, attribute=attribute or "Requirements", wants_partner=True)
        name = attribute or "START"
        return cls(
            side=Side.SLOT, slot=subject, attribute=name, wants_partner=True, is_about_slot=True
        )

    def overriding(self, override: Override) -> "DebugRequest":
        same = (override.side, override.name.lower())
        others = [each for each in self.overrides if (each.side, each.name.lower()) != same]
        return replace(self, overrides=(*others, override))

    def overridden(self, ad: ClassAd, side: Side) -> ClassAd:
        values = {each.name: each.expr for each in self.overrides if each.side is side}
        return ad.updated(values) if values else ad


def read_override(text: str, my: Side, ads: dict[Side, ClassAd | None]) -> Override:
    """Read NAME = EXPRESSION. A name with no scope goes to the ad that a reference would read."""
    name, expr = read_assignment(text)
    scope, _, name = name.rpartition(".")
    sides = {**_SIDES, "my": my, "target": my.other}
    if scope and scope.lower() not in sides:
        raise ValueError(f"write job.{name} or slot.{name}")
    if not (scope or all(ad.has_fetched(name.lower()) for ad in ads.values() if ad)):
        raise ValueError(f"the slot's {name} could not be read, so write job.{name} or slot.{name}")
    defining = (side for side in (my, my.other) if name in (ads[side] or ()))
    return Override(sides[scope.lower()] if scope else next(defining, my), name, expr)


def read_time(text: str, now: float) -> float:
    """Read "+2h", "18:00" (the next one) or "2026-01-31 18:00", in this machine's zone."""
    text = text.strip().lower()
    try:
        if text in ("", "now"):
            return now
        if re.fullmatch(rf"[-+]\s*(?:{_AMOUNT})+", text):
            offset = sum(seconds(number + unit) for number, unit in re.findall(_AMOUNT, text))
            then = now + offset if text[0] == "+" else now - offset
            return datetime.fromtimestamp(then).timestamp()
        if clock := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", text):
            present = datetime.fromtimestamp(now)
            today = datetime.combine(present, time(int(clock[1]), int(clock[2])))
            return (today if today >= present else today + timedelta(days=1)).timestamp()
        return datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError("write +2h, -30m, 18:00, 2026-01-31 18:00 or now") from None
