"""A live HTCondor pool, driven through its own tools."""

from scheduler_core.pools.condor.pool import CondorPool

__all__ = ["CondorPool"]
