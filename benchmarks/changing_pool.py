"""The app on a dump that is served as a live pool. After SIGUSR1, each reading changes it."""

import random
import signal
import sys
import time
from collections.abc import Collection
from dataclasses import replace

from condor_tui.tui.run import run_app
from scheduler_core.classad import Expr
from scheduler_core.model import Feed, Job, JobId, JobRef, Listing, Snapshot
from scheduler_core.model.job import select
from scheduler_core.pools import DumpPool, Pool, PoolInfo
from scheduler_core.support.cancel import yielding

#: Of so many jobs, one leaves, one comes and one is held at each reading.
_JOBS_PER_CHANGE = 300


class ChangingPool(Pool):
    def __init__(self, folder: str) -> None:
        self.is_changing = False
        self._dump = DumpPool(folder)
        self._last: Snapshot | None = None
        self._chance = random.Random(1)

    @property
    def info(self) -> PoolInfo:
        return PoolInfo(name="changing", kind="live HTCondor", is_read_only=True)

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        last = self._last or self._dump.snapshot()
        jobs = self._changed(last) if self.is_changing else last.jobs
        feed = Feed(name="schedd", read_at=time.time(), schedd="")
        self._last = replace(last, now=last.now + 1, jobs=jobs, feeds=(feed,))
        return self._last

    def _changed(self, last: Snapshot) -> tuple[Job, ...]:
        jobs, cluster = list(last.jobs), last.jobs[-1].id.cluster + 1
        hold = {"JobStatus": 5, "HoldReasonCode": 1, "EnteredCurrentStatus": int(last.now)}
        for proc in yielding(range(max(1, len(jobs) // _JOBS_PER_CHANGE)), 10):
            leaving = jobs.pop(self._chance.randrange(len(jobs)))
            jobs.append(Job.of(leaving.ad.updated({"ClusterId": cluster, "ProcId": proc})))
            at = self._chance.randrange(len(jobs))
            jobs[at] = Job(jobs[at].id, jobs[at].ad.updated(hold))
        return tuple(jobs)

    def jobs(
        self,
        refs: Collection[JobId | JobRef] | None = None,
        constraint: Expr | None = None,
        *,
        whole: bool = True,
    ) -> Listing:
        last = self._last or self.snapshot()
        return Listing(jobs=select(last.jobs, refs, constraint, last.context), feeds=last.feeds)


if __name__ == "__main__":
    pool = ChangingPool(sys.argv[1])
    signal.signal(signal.SIGUSR1, lambda *_: setattr(pool, "is_changing", True))
    run_app(lambda: pool, read_only=False, theme=None)
