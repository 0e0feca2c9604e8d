"""A pool's daemons with their verdicts, as scripts and the command line ask for them."""

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.slot_needs import LIVENESS
from scheduler_core.diagnosis.daemon_list import DaemonStatus, list_daemons
from scheduler_core.model import Snapshot
from scheduler_core.model.needs import Needs
from scheduler_core.pools import Pool
from scheduler_core.pools.widening import widening

# No queue is read, since this is the question to ask when a schedd is struggling.
_PARTS = frozenset({"daemons", "negotiators", "absent_slots", "settings"})
_NEEDS = Needs(_PARTS, has_jobs=False) | LIVENESS.reading(["MyAddress"])


def read_daemons(pool: Pool) -> tuple[Snapshot, list[DaemonStatus]]:
    snapshot = pool.snapshot_for(_NEEDS)
    return snapshot, widening(pool, snapshot, lambda wider: list_daemons(PoolAnalysis(wider)))
