"""Reading what `why` needs of one job's past: its event log, or the nodes of its DAG."""

from contextlib import suppress
from dataclasses import replace

from scheduler_core.diagnosis.past.failed_attempts import has_restarted
from scheduler_core.diagnosis.past.records import JobRecords
from scheduler_core.files.event_log import EventFilter, read_events
from scheduler_core.model import Job, Listing
from scheduler_core.model.units import MB
from scheduler_core.operations.dags.reader import DagReader, queued_nodes
from scheduler_core.pools.pool import Pool, PoolError, Stream

_LOG_BYTES = 2 * MB


def own_part_of_log(pool: Pool, job: Job) -> bytes:
    """The job's own events, out of the end of its log. Raises PoolError."""
    log = pool.read_file(job, Stream.LOG, start=-_LOG_BYTES, limit=_LOG_BYTES)
    return EventFilter(job.id)(log.data)


def read_records(pool: Pool, job: Job, queue: Listing | None = None) -> JobRecords:
    """What cannot be read is left out. For most jobs, the pool is asked nothing.

    A recent `queue` spares a listing of a DAG's nodes.
    """
    records = JobRecords()
    if has_restarted(job) and not job.status.is_finished:
        with suppress(PoolError):
            events = read_events(own_part_of_log(pool, job), job.ad.integer("QDate"))
            records = JobRecords(events=events)
    if job.is_dagman and (job.status.is_on_a_slot or job.status.is_finished):
        nodes = queued_nodes(pool, job, queue)
        run = DagReader(pool).read(job, nodes, in_full=False)
        records = replace(records, nodes=nodes, dag_run=run)
    return records
