"""Reading the files that `why` reads: the logs of jobs that have restarted, and those of DAGs."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from scheduler_core.diagnosis.past.failed_attempts import has_restarted
from scheduler_core.model import Job, JobId
from scheduler_core.model.units import MB
from scheduler_core.operations.dags.copies import DagCopier
from scheduler_core.operations.job_records import own_part_of_log
from scheduler_core.pools.file_copy import FileCopy
from scheduler_core.pools.pool import Pool, PoolError

#: By path.
Copies = dict[str, FileCopy]
_MOST_DAGS = 50
#: The bytes of DAGMan's logs that are followed at a time. A tenth or so of them is kept.
DAG_LOG_BYTES = 50 * MB
_LOGS_PER_READING, _MOST_LOGS_DUE = 20, 500
_LOG_BYTES_KEPT = 64 * 1024


class FileReader:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        #: How far each job had come when its log was read.
        self._logged: dict[JobId, tuple[int, ...]] = {}
        self._logs_due: dict[JobId, Job] = {}
        self._dags: dict[JobId, Job] = {}
        self._copiers: dict[JobId, DagCopier] = {}

    def seen(self, jobs: Iterable[Job]) -> None:
        for job in (each for each in jobs if each.is_whole):
            has_room = job.id in self._logs_due or len(self._logs_due) < _MOST_LOGS_DUE
            if job.is_dagman:
                self._dags[job.id] = job
            elif has_room and has_restarted(job) and self._logged.get(job.id) != _progress(job):
                self._logs_due[job.id] = job

    def forget(self, gone: Iterable[JobId]) -> None:
        for each in gone:
            for known in (self._logged, self._logs_due, self._dags, self._copiers):
                known.pop(each, None)

    def of_queue(self, silent: Container[str | None]) -> Iterator[tuple[JobId, Copies]]:
        """The files that may have changed, but for those at `silent` schedds."""
        for each in list(islice(self._logs_due, _LOGS_PER_READING)):
            job = self._logs_due.pop(each)
            if each.schedd not in silent:
                self._logged[each] = _progress(job)
                yield each, self._event_log(job)
        begun = (job for job in self._dags.values() if "JobStartDate" in job.ad)
        chosen = sorted(begun, key=lambda job: (not job.status.is_on_a_slot, job.id))[:_MOST_DAGS]
        for each in self._copiers.keys() - {job.id for job in chosen}:
            del self._copiers[each]
            yield each, {}
        answering = [job for job in chosen if job.id.schedd not in silent]
        self._copiers |= {job.id: self._copier(job) for job in answering}
        yield from self._of_dags(answering)

    def of_finished(self, jobs: Iterable[Job]) -> Iterator[tuple[JobId, Copies]]:
        dags = (job for job in jobs if job.is_whole and job.is_dagman)
        return self._of_dags(islice(dags, _MOST_DAGS))

    def _of_dags(self, dags: Iterable[Job]) -> Iterator[tuple[JobId, Copies]]:
        room = DAG_LOG_BYTES
        for job in dags:
            copier = self._copier(job)
            yield job.id, copier.copies(job, room)
            room -= copier.log_size

    def _copier(self, dag: Job) -> DagCopier:
        return self._copiers.get(dag.id) or DagCopier(self._pool, dag)

    def _event_log(self, job: Job) -> Copies:
        with suppress(PoolError):
            events = own_part_of_log(self._pool, job)[-_LOG_BYTES_KEPT:].decode(errors="replace")
            return {job.ad.string("UserLog"): FileCopy(events)}
        return {}


def _progress(job: Job) -> tuple[int, ...]:
    return job.status, *map(job.ad.integer, ("EnteredCurrentStatus", "NumJobStarts"))
