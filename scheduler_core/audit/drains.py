"""Telling whether a machine is still in the drain that a record made."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from scheduler_core.audit.record import AuditItem
from scheduler_core.model import Machine
from scheduler_core.operations.named_machines import named_machines
from scheduler_core.pools.pool import Pool, PoolError

_SHUTDOWN = "shutdown"


def drain_states(pool: Pool, names: Iterable[str]) -> dict[str, str]:
    """The old values of a drain or a cancel, for the machines that can be read."""
    with suppress(PoolError):
        machines = named_machines(pool, names)[0].items()
        return {name: "draining" if it.is_draining else "taking jobs" for name, it in machines}
    return {}


def drain_stamps(pool: Pool, names: Iterable[str]) -> dict[str, str]:
    with suppress(PoolError):
        return {name: _stamp(machine) for name, machine in named_machines(pool, names)[0].items()}
    return {}


def drain_obstacles(pool: Pool, items: Sequence[AuditItem]) -> Iterator[str]:
    """For each item, why its drain must be left alone, or "" if it need not."""
    machines, _ = named_machines(pool, (item.subject for item in items))
    for item in items:
        machine = machines.get(item.subject)
        if machine is None:
            yield "the pool no longer lists it"
        elif not machine.is_draining:
            yield "it is no longer draining"
        elif item.old == "draining":
            yield "it was draining before that change too"
        elif not item.stamp:
            yield "it could not be read at the time, so a later change would go unseen"
        else:
            # A startd that has exited since shows only that it was shut down.
            stamp = item.stamp if machine.slots else item.stamp.partition(" ")[0]
            yield "" if _stamp(machine) == stamp else "its drain has been changed since"


def _stamp(machine: Machine) -> str:
    if not (note := machine.drain_note):
        return "" if machine.slots else _SHUTDOWN
    is_request = any(slot.ad.flag("Draining") for slot in machine.slots)
    return f"{'request' if is_request else _SHUTDOWN} {note.since} {note.text}"
