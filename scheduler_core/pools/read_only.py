"""A pool that can only be read."""

from dataclasses import replace

from scheduler_core.pools.pool import PoolInfo
from scheduler_core.pools.wrapper import PoolWrapper


class ReadOnlyPool(PoolWrapper):
    """Every change raises Refused."""

    @property
    def info(self) -> PoolInfo:
        inner = self._pool.info
        reading = frozenset(ability for ability in inner.abilities if not ability.changes_pool)
        return replace(inner, abilities=reading, is_read_only=True)
