"""A partitionable slot: what it offers when empty, and cutting a dynamic slot out of it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TypeAlias, TypeVar

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, Storable, evaluate
from scheduler_core.classad.bulk_lookup import strings_across
from scheduler_core.classad.values import truth
from scheduler_core.support.caching import bounded_cache

_STANDARD_RESOURCES = "Cpus Memory Disk GPUs"
#: Amounts by name: "Cpus", "Memory" (MiB), "Disk" (KiB), "GPUs" and custom resources.
Resources: TypeAlias = Mapping[str, int]

#: Every slot has some of these, and gets them in multiples of this much.
QUANTA: Resources = {"Cpus": 1, "Memory": 128, "Disk": 1024}
_HUGE = 2**62
_Device = TypeVar("_Device")
_FITTING_GPUS = Expr("evalInEachContext(MY.RequireGPUs, TARGET.AvailableGPUs)")
_request_of = cache(lambda resource: Expr(f"MY.Request{resource}"))


def resources_of(slot: ClassAd) -> tuple[str, ...]:
    """The names of the resources that a slot hands out."""
    return _resource_names(slot.string("MachineResources"))


@bounded_cache(256)
def _resource_names(listed: str) -> tuple[str, ...]:
    names = re.split(r"[\s,]+", f"{_STANDARD_RESOURCES} {listed}")
    by_key = {name.lower(): name for name in names if name.lower() not in ("", "swap")}
    return tuple(by_key.values())


def emptied(slot: ClassAd) -> ClassAd:
    """A partitionable slot with all its resources back. Any other slot stays as it is."""
    if not (slot.flag("PartitionableSlot") or slot.string("SlotType") == "Partitionable"):
        return slot
    restored: dict[str, Storable] = {}
    for name in resources_of(slot):
        total = slot.number(f"TotalSlot{name}")
        if total is not None and total != slot.number(name):
            restored[name] = int(total) if total == int(total) else total
            # What was not fetched stays so, and raises NotFetched if a match reads it.
            if slot.has_fetched(f"available{name.lower()}") and f"Available{name}" in slot:
                restored[f"Available{name}"] = _devices(slot, name)
    return slot.updated(restored) if restored else slot


def restored_names(slots: Sequence[ClassAd]) -> list[str]:
    """The attributes that emptying any of these slots may change."""
    lists = set(strings_across(slots, "MachineResources"))
    names = {name for listed in lists for name in _resource_names(listed)}
    return [*names, *(f"Available{name}" for name in names)]


def _devices(slot: ClassAd, resource: str) -> list[Expr]:
    """Each GPU has a nested ad of its own, which stays in the slot's ad while the GPU is in use."""
    prefix = f"{resource.lower()}_"
    names = (name for name in slot if name.lower().startswith(prefix))
    return [Expr(name) for name in names if slot[name].text.startswith("[")]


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


def fitting_gpus(
    job: ClassAd, slot: ClassAd, available: Sequence[_Device], context: Context
) -> list[_Device]:
    """Those of the slot's AvailableGPUs, given in its order, that meet the job's RequireGPUs."""
    try:
        marks = "RequireGPUs" in job and evaluate(_FITTING_GPUS, job, slot, context)
    except BudgetExceeded:
        return []
    if not isinstance(marks, list | tuple):
        return list(available)
    return [each for each, mark in zip(available, marks, strict=False) if truth(mark) is True]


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


def within_resource_limits(total: Resources) -> Expr:
    """The slot's half of a match, as a startd writes it."""
    clauses = [
        f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}"
        if name in QUANTA
        else f"(TARGET.Request{name} =?= undefined || MY.{name} >= TARGET.Request{name})"
        for name in total
    ]
    if total.get("GPUs"):
        clauses.append(
            "(TARGET.RequestGPUs =?= undefined || TARGET.RequireGPUs =?= undefined"
            " || countMatches(TARGET.RequireGPUs, MY.AvailableGPUs) >= TARGET.RequestGPUs)"
        )
    return Expr(f"({' && '.join(clauses)})")
