"""Reading a second daemon's settings, to set them beside the first's."""

from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_config import DaemonConfig
from scheduler_core.pools.pool import BadRequest, Pool, Refused


def config_to_compare(pool: Pool, one: DaemonConfig, typed: str) -> DaemonConfig:
    """The settings of another daemon of the same kind. Raises PoolError."""
    if one.gap:
        raise Refused(f"there are no machines to compare: {one.gap}")
    other = pool.daemon_config(DaemonId(DaemonKind(one.daemon), typed))
    if other.name == one.name:
        raise BadRequest(f"that is {one.daemon} {one.name} again; name another")
    return other
