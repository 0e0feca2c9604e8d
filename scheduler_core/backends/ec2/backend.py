"""The daemon's side of the EC2 backend. Each account's calls are made on a thread of its own."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scheduler_core.backends.backend import Backend, Report, close_pollers
from scheduler_core.backends.ec2.client import EC2Account
from scheduler_core.backends.ec2.errors import EC2Refused
from scheduler_core.backends.ec2.journal import EC2Journal, JournalEntry
from scheduler_core.backends.ec2.lifecycle import Lifecycle, LifecycleContext, not_launched
from scheduler_core.backends.ec2.poll import AccountPoll
from scheduler_core.files.pool_toml.model import PoolConfig
from scheduler_core.scheduler.commands import Run, Signal
from scheduler_core.scheduler.events import RunEnded, RunId
from scheduler_core.scheduler.step import Instant
from scheduler_core.support.poller import Poller


def _now() -> Instant:
    return Instant(time.time(), time.monotonic())


class EC2Backend(Backend):
    """Runs jobs as instances. `report` must be safe to call from any thread."""

    def __init__(
        self,
        state_dir: Path,
        report: Report,
        clock: Callable[[], Instant] = _now,
        new_poller: Callable[[str, Callable[[], float | None]], Poller] = Poller,
    ) -> None:
        self._context = LifecycleContext(EC2Journal(state_dir / "ec2"), report, clock)
        self._new_poller = new_poller
        self._polls: dict[EC2Account, tuple[AccountPoll, Poller]] = {}
        self._polls_lock = threading.Lock()
        self._recovered: dict[RunId, JournalEntry] = {}
        #: Runs of an earlier daemon that have no record. If the queue was restored from a backup,
        #: they may have been and gone, so their ids are not launched.
        self._unrecorded: set[RunId] = set()
        self._lifecycles: dict[RunId, Lifecycle] = {}

    def configure(self, config: PoolConfig) -> None:
        self._context.config = config
        with self._polls_lock:
            for _, poller in self._polls.values():
                poller.wake()

    def recover(self, runs: list[Run]) -> None:
        """Load the journal. The cleanup of orphans begins at `configure`."""
        live, journal = self._context.live, self._context.journal
        live.update(run.id for run in runs)
        self._unrecorded = {run for run in live if not journal.has(run)}
        for record in journal.records():
            if record.run in live:
                self._recovered[record.run] = record
            else:
                self._poll(record.account).cleanup.add(record)

    def start(self, run: Run) -> None:
        self._track(run, may_launch=run.id not in self._unrecorded)

    def adopt(self, run: Run) -> None:
        self._track(run)

    def signal(self, run: Run, signal: Signal) -> None:
        if signal is Signal.VACATE:
            self.kill(run)

    def kill(self, run: Run) -> None:
        lifecycle = self._lifecycles.get(run.id)
        # The command is repeated often, and that must not undo a back-off.
        if lifecycle is None or not lifecycle.must_end or lifecycle.ending:
            self._track(run, must_end=True)

    def forget(self, run: Run) -> None:
        self._context.live.discard(run.id)
        if lifecycle := self._lifecycles.pop(run.id, None):
            with self._polls_lock:
                lifecycle.is_forgotten = True
                self._polls[lifecycle.record.account][1].wake()

    async def close(self) -> None:
        with self._polls_lock:
            pollers = [poller for _, poller in self._polls.values()]
        await close_pollers(pollers)

    def _track(self, run: Run, *, may_launch: bool = False, must_end: bool = False) -> None:
        self._context.live.add(run.id)
        if (lifecycle := self._lifecycles.get(run.id)) is None:
            try:
                record = self._recovered.pop(run.id, None) or self._new_record(run)
            except EC2Refused as refused:
                self._context.report(RunEnded(run.id, not_launched(refused)))
                return
            lifecycle = self._lifecycles[run.id] = Lifecycle(run, record, self._context)
        lifecycle.must_end |= must_end or lifecycle.record.is_killed
        lifecycle.may_launch |= may_launch
        lifecycle.reported = {}
        with self._polls_lock:
            self._poll(lifecycle.record.account).runs[run.id] = lifecycle
            self._polls[lifecycle.record.account][1].wake()

    def _new_record(self, run: Run) -> JournalEntry:
        """A journal entry for the run. If an earlier one was lost, the ad may name its instance."""
        *words, instance = f"- {run.ad.string('GridJobId')}".split()
        instance = instance if run.id in words else ""
        may_exist = bool(instance) or self._context.journal.has(run.id)
        account = EC2Account.of(run)
        return JournalEntry(
            run.id, account, has_key_pair=may_exist, may_exist=may_exist, instance=instance
        )

    def _poll(self, account: EC2Account) -> AccountPoll:
        if account not in self._polls:
            poller = self._new_poller(account.host, partial(self._round, account))
            self._polls[account] = AccountPoll(account, self._context), poller
        return self._polls[account][0]

    def _round(self, account: EC2Account) -> float | None:
        poll, poller = self._polls[account]
        pause = poll.round()
        with self._polls_lock:
            if poll.is_idle:
                del self._polls[account]
                poller.stop()
        return pause
