"""The scheduler's commands, as errands for a courier to each schedd."""

import asyncio
from pathlib import Path

from scheduler_core.backends.backend import Backend, Report, pool_of
from scheduler_core.backends.htcondor.journal import Trail
from scheduler_core.backends.htcondor.queue_sync import Courier
from scheduler_core.backends.htcondor.tracked_run import Errand
from scheduler_core.backends.polling import Poller, from_threads
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.policy.routing import Destination, routes_to
from scheduler_core.scheduler.commands import Run, Signal


class HTCondorBackend(Backend):
    def __init__(self, state_dir: Path, report: Report) -> None:
        self._trail, self._report = Trail(state_dir / "hand-offs"), from_threads(report)
        self._config = PoolConfig()
        self._couriers: dict[tuple[Destination, str], tuple[Courier, Poller]] = {}

    def configure(self, config: PoolConfig) -> None:
        self._config = config
        for courier, poller in self._couriers.values():
            self._brief(courier)
            poller.wake()

    def recover(self, runs: list[Run]) -> None:
        """The first round waits for `configure`, so it knows every run that is wanted."""
        for run in runs:
            self._errand(run)
        for visit in self._trail.visits():
            self._courier(visit.destination, visit.token)[0].uids.add(visit.uid)

    def start(self, run: Run) -> None:
        errand = self._errand(run)
        errand.run = run
        errand.asked += 1
        # Not at once: the commands of one step are to share a round.
        asyncio.get_running_loop().call_soon(self._courier_of(run)[1].wake)

    def adopt(self, run: Run) -> None:
        """Only a run whose remote id is saved is adopted, and that one is not submitted again."""
        self.start(run)

    def signal(self, run: Run, signal: Signal) -> None:
        if signal is Signal.RECALL:
            self._errand(run).wants_recall = True
            self.start(run)

    def kill(self, run: Run) -> None:
        errand = self._errand(run)
        # The ad first, or a round could take the run for one that was never handed over.
        errand.run = run
        errand.wants_stop = True
        self.start(run)

    def forget(self, run: Run) -> None:
        courier, poller = self._courier_of(run)
        courier.errands.pop(run.id, None)
        asyncio.get_running_loop().call_soon(poller.wake)

    async def close(self) -> None:
        for courier, poller in self._couriers.values():
            poller.stop()
            courier.queue.close()
        await asyncio.gather(*(poller.close() for _, poller in self._couriers.values()))

    def _errand(self, run: Run) -> Errand:
        courier, _ = self._courier_of(run)
        courier.uids.add(run.uid)
        return courier.errands.setdefault(run.id, Errand(courier.destination, self._report, run))

    def _courier_of(self, run: Run) -> tuple[Courier, Poller]:
        destination = Destination.of(run.ad.string("GridResource"))
        assert destination, "the scheduler admits no job without one"
        return self._courier(destination, pool_of(run.id))

    def _courier(self, destination: Destination, token: str) -> tuple[Courier, Poller]:
        if (destination, token) not in self._couriers:
            courier = Courier(destination, token, self._trail)
            self._brief(courier)
            poller = Poller(f"schedd {destination.schedd}", courier.make_round)
            self._couriers[destination, token] = courier, poller
        return self._couriers[destination, token]

    def _brief(self, courier: Courier) -> None:
        """A route that has gone leaves its group to the jobs that are still there."""
        if routes := routes_to(str(courier.destination), self._config):
            courier.queue.unix_group = next((r.unix_group for r in routes if r.unix_group), "")
