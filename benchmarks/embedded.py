"""The embedded scheduler beside a real pool of eight cores. Each gets the same submit files."""

import statistics
import tempfile
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.harness import CONDOR_TUI, Row, agree, measure
from tests.support.embedded import Daemon
from tests.support.real_condor import NEVER_RUNS, RealCondor, running_pool
from tests.support.waiting import wait_until

MACHINE = '[[machine]]\nname = "node1"\ncpus = 8\nmemory = "16 GB"\n'
IN_PLACE = "should_transfer_files = NO\nrequest_memory = 64\n"
_STARTS, _SHORT_JOBS, _JOBS_PER_SUBMIT, _SUBMITS = 5, 500, 20_000, 5
_PATIENCE_SECONDS = 600


class _Side(ABC):
    def __init__(self, folder: Path, submitter: list[str], env: dict[str, str], pid: int) -> None:
        self._folder, self._submitter, self._env, self._pid = folder, submitter, env, pid

    @abstractmethod
    def is_idle(self) -> bool: ...

    @abstractmethod
    def tally(self, attributes: list[str], *, finished: bool) -> Counter[str]:
        """How many jobs of the history, or of the queue, have each row of values."""

    def submit(self, description: str, count: int | str) -> float:
        """The seconds that the whole command took."""
        file = self._folder / "jobs.sub"
        file.write_text(f"initialdir = {self._folder}\n{description}queue {count}\n")
        return measure([*self._submitter, str(file)], self._env).seconds

    def seconds_to_start(self) -> float:
        """The job itself reads the clock."""
        stamp = self._folder / "stamp"
        stamp.unlink(missing_ok=True)
        began = time.time()
        self.submit(f"executable = /bin/date\narguments = +%s.%N\noutput = stamp\n{IN_PLACE}", 1)
        return float(wait_until(lambda: stamp.exists() and stamp.read_text(), "the job")) - began

    def seconds_to_finish(self, count: int) -> float:
        """Until the event log tells of each job's end. Asking the queue would slow it down."""
        wait_until(self.is_idle, "an idle pool")
        log = self._folder / "events.log"
        began = time.monotonic()
        self.submit(f"executable = /bin/true\nlog = {log}\n{IN_PLACE}", count)
        wait_until(lambda: log.read_text().count("\n005 (") == count, "the jobs", _PATIENCE_SECONDS)
        seconds = time.monotonic() - began
        wait_until(self.is_idle, "an idle pool")
        return seconds

    def resident_mb(self) -> float:
        return float(psutil.Process(self._pid).memory_info().rss / 1024**2)


class Ours(_Side):
    def __init__(self, daemon: Daemon) -> None:
        submitter = [*CONDOR_TUI, "--state", str(daemon.state), "submit"]
        super().__init__(daemon.work, submitter, {}, daemon.pool.daemon_pid())
        self._pool = daemon.pool

    def is_idle(self) -> bool:
        return not self._pool.jobs().jobs

    def wait_for_rest(self) -> None:
        daemon = psutil.Process(self._pid)
        wait_until(lambda: daemon.cpu_percent(1) < 5, "the daemon to rest", _PATIENCE_SECONDS)

    def tally(self, attributes: list[str], *, finished: bool) -> Counter[str]:
        listing = self._pool.history(limit=10**6) if finished else self._pool.jobs()
        return Counter(
            " ".join(str(job.ad.value(name)) for name in attributes) for job in listing.jobs
        )


class _Peer(_Side):
    def __init__(self, pool: RealCondor) -> None:
        submitter = [*pool.become("alice"), "condor_submit", "-terse"]
        super().__init__(pool.home("alice"), submitter, pool.env, pool.daemon("schedd").pid)
        self._pool = pool

    def is_idle(self) -> bool:
        # A claim that is still open would take the next job without a negotiation.
        return not self._pool.queue() and set(self._pool.slots().values()) == {"Unclaimed"}

    def tally(self, attributes: list[str], *, finished: bool) -> Counter[str]:
        tool = ["condor_history"] if finished else ["condor_q", "-allusers"]
        return Counter(self._pool.run(*tool, "-af", *attributes).splitlines())


def rows(scale: float) -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        closing(Daemon(Path(folder), MACHINE)) as daemon,
        running_pool() as pool,
    ):
        sides = Ours(daemon.start()), _Peer(pool)
        yield from _running(sides, scale)
        yield from _queueing(sides, scale)


def _start_when_idle(side: _Side) -> float:
    wait_until(side.is_idle, "an idle pool")
    return side.seconds_to_start()


def _running(sides: tuple[_Side, _Side], scale: float) -> Iterator[Row]:
    starts, count = (max(1, round(full * scale)) for full in (_STARTS, _SHORT_JOBS))
    ours, peer = (statistics.median(map(_start_when_idle, [side] * starts)) for side in sides)
    yield Row("From `submit` to the process running", "s", ours, peer, 15)
    ours, peer = (side.seconds_to_finish(count) for side in sides)
    facts = ["Cmd", "ProcId", "JobStatus", "ExitCode", "NumJobStarts"]
    agree("the finished jobs", *(side.tally(facts, finished=True) for side in sides))
    yield Row(f"{count:,} `/bin/true` jobs on 8 slots", "s", ours, peer, 5)


def _queueing(sides: tuple[_Side, _Side], scale: float) -> Iterator[Row]:
    count = max(1, round(_JOBS_PER_SUBMIT * scale))
    ours, peer = (
        statistics.median(side.submit(NEVER_RUNS, count) for _ in range(_SUBMITS)) for side in sides
    )
    # Read before the listing, which is no part of holding a queue.
    our_mb, peer_mb = (side.resident_mb() for side in sides)
    facts = ["Cmd", "ProcId", "JobStatus", "RequestMemory"]
    agree("the queued jobs", *(side.tally(facts, finished=False) for side in sides))
    yield Row(f"Submit {count:,} jobs", "s", ours, peer, 5)
    yield Row(f"Daemon's memory with {count * _SUBMITS:,} idle jobs", "MB", our_mb, peer_mb, 1)
