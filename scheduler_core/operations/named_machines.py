"""Reading a pool's machines afresh, and finding those that a person names."""

from collections.abc import Iterable

from scheduler_core.model import Machine, Result
from scheduler_core.model.needs import SLOT_STATES
from scheduler_core.pools import Pool, Unreachable
from scheduler_core.pools.condor.cache.schedds import names_meant
from scheduler_core.pools.condor.draining import no_such_machine
from scheduler_core.pools.widening import machines_now


def current_machines(pool: Pool) -> dict[str, Machine]:
    """By name. Raises Unreachable if the collector does not answer."""
    snapshot = pool.slots_for(SLOT_STATES)
    for feed in snapshot.failures if pool.info.is_live else ():
        raise Unreachable(f"{feed.name}: {feed.problem}")
    return {each.name: each for each in machines_now(pool, snapshot)}


def named_machines(pool: Pool, names: Iterable[str]) -> tuple[dict[str, Machine], list[Result]]:
    """The machines by the names as typed, and a result for each other name. Raises PoolError."""
    machines = current_machines(pool)
    meant = {name: names_meant(name, machines) for name in names}
    missing = [no_such_machine(name, found) for name, found in meant.items() if len(found) != 1]
    return {name: machines[found[0]] for name, found in meant.items() if len(found) == 1}, missing
