"""What a partitionable slot would offer with nothing running on it."""

import re
from collections.abc import Sequence

from scheduler_core.classad import ClassAd, Expr, Storable
from scheduler_core.classad.bulk_lookup import strings_across
from scheduler_core.support.caching import bounded_cache

_STANDARD_RESOURCES = "Cpus Memory Disk GPUs"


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
            if f"Available{name}" in slot:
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
    return [
        Expr(name)
        for name, expr in slot.pairs()
        if name.lower().startswith(prefix) and expr.text.startswith("[")
    ]
