"""A DAG's finished jobs, read from no more of the history than can hold them."""

from scheduler_core.classad import Expr
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.model import Job, Listing
from scheduler_core.pools.history_scan import ended_before
from scheduler_core.pools.pool import EVERY_JOB

_ATTRIBUTES = (
    "ClusterId", "ProcId", "JobStatus", "EnteredCurrentStatus", "DAGManJobId", "DAGNodeName",
    "DAGParentNodeNames", "ExitCode", "ExitBySignal", "ExitSignal",
)  # fmt: skip


def finished_nodes(schedd: Schedd, dag: Job, since: float) -> Listing:
    is_older = ended_before(since)
    is_node = Expr(f"DAGManJobId == {dag.id.cluster}")
    ads = schedd.history(None, is_node, EVERY_JOB, stop_at=is_older, attributes=_ATTRIBUTES)
    return Listing(jobs=tuple(Job.of(ad, dag.id.schedd, is_whole=False) for ad in ads))
