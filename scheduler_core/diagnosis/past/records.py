"""What a pool has on one job besides its ad."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scheduler_core.diagnosis.past.dag_run import DagRun
from scheduler_core.files.event_log import LogEvent
from scheduler_core.model import Job, JobId


@dataclass(frozen=True, kw_only=True)
class JobRecords:
    #: The end of the job's event log; empty if that was not read.
    events: Sequence[LogEvent] = ()
    #: By DAGMan job, the nodes in the queue. Those that `nodes_to_examine` picks are whole.
    nodes: Mapping[JobId, Sequence[Job]] = field(default_factory=dict)
    #: By DAGMan job, some nodes that have left the queue, newest first.
    finished_nodes: Mapping[JobId, Sequence[Job]] = field(default_factory=dict)
    #: For a DAGMan job whose files were tried, what they and its nodes' jobs say.
    dag_run: DagRun | None = None


NO_RECORDS = JobRecords()
