"""The scheduler's commands, as tracked runs for a queue sync to each schedd."""

import asyncio
from pathlib import Path

from scheduler_core.backends.backend import Backend, Report, close_pollers, from_threads, pool_of
from scheduler_core.backends.htcondor.journal import ScheddJournal
from scheduler_core.backends.htcondor.queue_sync import QueueSync
from scheduler_core.backends.htcondor.tracked_run import TrackedRun
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.policy.routing import RouteTarget
from scheduler_core.scheduler.commands import Run, Signal


class HTCondorBackend(Backend):
    def __init__(self, state_dir: Path, report: Report) -> None:
        self._journal, self._report = ScheddJournal(state_dir / "hand-offs"), from_threads(report)
        self._config = PoolConfig()
        self._queue_syncs: dict[tuple[RouteTarget, str], QueueSync] = {}

    def configure(self, config: PoolConfig) -> None:
        self._config = config
        for queue_sync in self._queue_syncs.values():
            queue_sync.configure(config)
            queue_sync.poller.wake()

    def recover(self, runs: list[Run]) -> None:
        """Track the saved runs. The first round waits for `configure`, so it knows them all."""
        for run in runs:
            self._tracked_run(run)
        for entry in self._journal.entries():
            self._queue_sync(entry.destination, entry.token).uids.add(entry.uid)

    def start(self, run: Run) -> None:
        tracked = self._tracked_run(run)
        tracked.run = run
        tracked.asked += 1
        # Wake it later, so that the commands of one step share a round.
        asyncio.get_running_loop().call_soon(self._queue_sync_of(run).poller.wake)

    def adopt(self, run: Run) -> None:
        """As `start`: an adopted run has a saved remote id, so it is not submitted again."""
        self.start(run)

    def signal(self, run: Run, signal: Signal) -> None:
        if signal is Signal.RECALL:
            self._tracked_run(run).wants_recall = True
            self.start(run)

    def kill(self, run: Run) -> None:
        tracked = self._tracked_run(run)
        # Set the ad first, or a round could take the run for one that was never handed over.
        tracked.run = run
        tracked.wants_stop = True
        self.start(run)

    def forget(self, run: Run) -> None:
        queue_sync = self._queue_sync_of(run)
        queue_sync.tracked_runs.pop(run.id, None)
        asyncio.get_running_loop().call_soon(queue_sync.poller.wake)

    async def close(self) -> None:
        for queue_sync in self._queue_syncs.values():
            queue_sync.stop()
        await close_pollers([each.poller for each in self._queue_syncs.values()])

    def _tracked_run(self, run: Run) -> TrackedRun:
        queue_sync = self._queue_sync_of(run)
        queue_sync.uids.add(run.uid)
        new = TrackedRun(queue_sync.destination, self._report, run)
        return queue_sync.tracked_runs.setdefault(run.id, new)

    def _queue_sync_of(self, run: Run) -> QueueSync:
        destination = RouteTarget.of(run.ad.string("GridResource"))
        assert destination, "the scheduler admits no job without one"
        return self._queue_sync(destination, pool_of(run.id))

    def _queue_sync(self, destination: RouteTarget, token: str) -> QueueSync:
        if (destination, token) not in self._queue_syncs:
            queue_sync = QueueSync(destination, token, self._journal)
            queue_sync.configure(self._config)
            self._queue_syncs[destination, token] = queue_sync
        return self._queue_syncs[destination, token]
