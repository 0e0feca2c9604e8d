"""A live HTCondor pool, driven through its own tools."""

from scheduler_core.condor_cli.config_val import is_configured
from scheduler_core.pools.condor.pool import CondorPool

__all__ = ["CondorPool", "is_configured"]
