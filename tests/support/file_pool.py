"""A pool in memory whose jobs are this user's, and name real files."""

import os

from scheduler_core.pools.read_job_file import read_job_file
from scheduler_core.transport.runner import LocalRunner
from tests.support.memory_pool import MemoryPool, job


def own_job(cluster=1, proc=0, **attributes):
    return job(cluster, proc, OwnerUid=os.getuid(), **attributes)


class FilePool(MemoryPool):
    def read_file(self, job, stream, *, start, limit):
        return read_job_file(LocalRunner(), job, stream, start, limit, by_uid=True)
