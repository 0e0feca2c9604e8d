"""The scheduler on its virtual clock, shown to a recorder as the daemon would show it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.daemon.server.subscription import daemon_ad
from scheduler_core.daemon.user_log.format import event_text
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.model import Ability, Feed, Job, JobId, Listing, Snapshot
from scheduler_core.model.job import select
from scheduler_core.pools.pool import FilePart, Pool, PoolInfo, Refs, Stream
from scheduler_core.scheduler.simulation.simulator import Behaviour, Simulator
from scheduler_core.scheduler.simulation.virtual_pool import snapshot_of
from scheduler_core.scheduler.state.saved_form import POOL, encode
from scheduler_core.scheduler.step import Host, RecordKey, Step


class SimulatedPool(Pool):
    def __init__(self, simulator: "LoggingSimulator") -> None:
        self._simulator, self._name = simulator, simulator.scheduler.config.name
        self._daemon = daemon_ad(simulator.start).updated({"Name": self._name})
        self._snapshot = Snapshot(now=0)

    @property
    def info(self) -> PoolInfo:
        return PoolInfo(name=self._name, kind="embedded", abilities=frozenset({Ability.HISTORY}))

    def snapshot(self, *, wait: float | None = None) -> Snapshot:
        """It is taken once for each time, so act on the simulator before the first call."""
        if self._snapshot.now != (now := self._simulator.now.wall):
            feed = Feed(name=self._name, read_at=now, schedd="")
            taken = snapshot_of(self._simulator)
            self._snapshot = replace(taken, feeds=(feed,), daemons=(self._daemon,))
        return self._snapshot

    def jobs(
        self, refs: Refs = None, constraint: Expr | None = None, *, whole: bool = True
    ) -> Listing:
        snapshot = self.snapshot()
        jobs = select(snapshot.jobs, refs, constraint, snapshot.context)
        return Listing(jobs=jobs, feeds=snapshot.feeds)

    def history(
        self, refs: Refs = None, constraint: Expr | None = None, *, limit: int = 1000
    ) -> Listing:
        snapshot = self.snapshot()
        jobs = select(self._simulator.history[::-1], refs, constraint, snapshot.context)
        return Listing(jobs=jobs[:limit], feeds=snapshot.feeds)

    def read_file(self, job: Job, stream: Stream, *, start: int, limit: int) -> FilePart:
        """A recorder reads nothing but the end of an event log, and these are short."""
        data = self._simulator.logs[job.id].encode()
        return FilePart(place=job.ad.string("UserLog"), data=data, start=0, size=len(data))


class LoggingSimulator(Simulator):
    def __init__(
        self,
        config: PoolConfig,
        host: Host,
        start: float,
        behaviour: Callable[[ClassAd], Behaviour],
        first_cluster: int,
    ) -> None:
        counters = encode({"token": "simulated", "next_cluster": first_cluster})
        saved = [(RecordKey(POOL, "counters"), counters)]
        super().__init__(config, host, start, behaviour, seed=0, saved=saved)
        # Stopping the clock for every lease would be most of the work.
        self.is_punctual = False
        #: Each job's part of its event log.
        self.logs = defaultdict[JobId, str](str)

    def commit(self, step: Step) -> None:
        super().commit(step)
        for event in step.events:
            self.logs[event.job] += event_text(event)
