"""Cutting a dynamic slot out of a partitionable one."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeAlias

from scheduler_core.classad import ClassAd, Context, Expr, evaluate

#: Amounts by name: "Cpus", "Memory" (MiB), "Disk" (KiB), "GPUs" and custom resources.
Resources: TypeAlias = Mapping[str, int]

#: Every slot has some of these, and gets them in multiples of this much.
QUANTA: Resources = {"Cpus": 1, "Memory": 128, "Disk": 1024}
_HUGE = 2**62
_request_of = cache(lambda resource: Expr(f"MY.Request{resource}"))


def requested(
    job: ClassAd, slot: ClassAd | None, names: Iterable[str], context: Context
) -> Resources:
    """What the job asks for, and never less than a slot can be. Raises BudgetExceeded."""
    amounts = {}
    for name in names:
        expr = job.get(f"Request{name}")
        value = None if expr is None else expr.literal
        if expr is not None and value is None:
            value = evaluate(_request_of(name), job, slot, context)  # type: ignore[assignment]
        asked = math.ceil(min(value, _HUGE)) if isinstance(value, int | float) and value > 0 else 0
        amounts[name] = max(asked, int(name in QUANTA))
    return amounts


def covers(room: Resources, request: Resources) -> bool:
    return all(amount <= room.get(name, 0) for name, amount in request.items() if amount)


def carve(request: Resources, room: Resources) -> Resources | None:
    """The new slot's size: the request rounded up or, where that would not fit, as it is."""
    if not covers(room, request):
        return None
    grant = dict(request)
    for name, quantum in QUANTA.items():
        rounded = -(-request[name] // quantum) * quantum
        if rounded <= room[name]:
            grant[name] = rounded
    return grant


def remainder(total: Resources, grants: Iterable[Resources]) -> Resources:
    """What is left, and never less than 0: a machine can be made smaller while its jobs run."""
    left = dict(total)
    for grant in grants:
        for name in left:
            left[name] -= grant.get(name, 0)
    return {name: max(0, amount) for name, amount in left.items()}


def within_resource_limits(names: Iterable[str]) -> Expr:
    """The slot's half of a match, as a startd writes it."""
    clauses = (
        f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}"
        if name in QUANTA
        else f"(TARGET.Request{name} =?= undefined || MY.{name} >= TARGET.Request{name})"
        for name in names
    )
    return Expr(f"({' && '.join(clauses)})")
