"""A DAG's finished jobs, read from no more of the history than can hold them."""

from scheduler_core.classad import Expr
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.model import Job, JobStatus, Listing
from scheduler_core.pools.pool import EVERY_JOB

_ATTRIBUTES = (
    "ClusterId", "ProcId", "JobStatus", "EnteredCurrentStatus", "DAGManJobId", "DAGNodeName",
    "DAGParentNodeNames", "ExitCode", "ExitBySignal", "ExitSignal",
)  # fmt: skip
#: A busy schedd may write a job's record this long after the job has ended.
_LAG_SECONDS = 120


def finished_nodes(schedd: Schedd, dag: Job, since: float) -> Listing:
    # A job that was removed, or kept in the queue, is recorded out of the order of these times.
    is_older = Expr(
        f"EnteredCurrentStatus < {int(since) - _LAG_SECONDS}"
        f" && JobStatus == {JobStatus.COMPLETED.value}"
        ' && member(unparse(LeaveJobInQueue), {"", "false"})'
    )
    is_node = Expr(f"DAGManJobId == {dag.id.cluster}")
    ads = schedd.history(None, is_node, EVERY_JOB, stop_at=is_older, attributes=_ATTRIBUTES)
    return Listing(jobs=tuple(Job.of(ad, dag.id.schedd, is_whole=False) for ad in ads))
