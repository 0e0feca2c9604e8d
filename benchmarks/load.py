"""The embedded scheduler under load. There is no peer: each figure stands against a limit."""

import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.embedded import IN_PLACE, MACHINE, Ours
from benchmarks.harness import Figure, agree
from scheduler_core.classad import parse
from scheduler_core.model import Edit, JobId, JobStatus
from tests.support.embedded import Daemon
from tests.support.real_condor import NEVER_RUNS
from tests.support.waiting import wait_until

_LONG_QUEUE, _BIG_SUBMIT, _CRON_JOBS = 100_000, 20_000, 10_000
_STARTS, _SUBMITS, _SLOTS = 10, 3, 8
_SLEEPER = f"executable = /bin/sleep\narguments = 3600\n{IN_PLACE}"
_OWN_FILES = "arguments = $(Process)\noutput = out.$(Process)\nlog = events.log\n"
_OWN_POLICY = """
periodic_hold = JobStatus == 2 && time() - JobCurrentStartDate > 3600
periodic_remove = time() - QDate > 86400 + ProcId
"""
_SYSTEM_POLICY = "[policy]\nperiodic_remove = 'JobStatus == 5 && time() - QDate > 86400'\n"
# Or the waiting jobs would soon have the last of the room kept for them.
_ROOMY_POOL = '[pool]\nreserve_after = "1 h"\n' + MACHINE.replace("16 GB", "200 GB")
_CRON_WINDOW = 5


def rows(scale: float) -> Iterator[Figure]:
    yield from _periodic_policy(round(_LONG_QUEUE * scale))
    yield from _short_leases(round(_BIG_SUBMIT * scale))
    yield from _one_cron_minute(round(_CRON_JOBS * scale))
    yield from _all_different(round(_LONG_QUEUE * scale))


@contextmanager
def _running(config: str) -> Iterator[tuple[Daemon, Ours]]:
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        closing(Daemon(Path(folder), config)) as daemon,
    ):
        yield daemon.start(), Ours(daemon)


def _slowest_start(pool: Ours) -> float:
    seconds = []
    for _ in range(_STARTS):
        seconds.append(pool.seconds_to_start())
        time.sleep(0.5)
    return max(seconds)


def _slowest_answer(daemon: Daemon, is_over: Callable[[], bool]) -> float:
    """A client reads a job and asks for matchmaking, again and again."""
    slowest = 0.0
    while not is_over():
        began = time.monotonic()
        daemon.pool.jobs([JobId(1, 0)])
        daemon.pool.reschedule()
        slowest = max(slowest, time.monotonic() - began)
        time.sleep(0.05)
    return slowest


def _periodic_policy(count: int) -> Iterator[Figure]:
    with _running(MACHINE + _SYSTEM_POLICY) as (daemon, pool):
        pool.submit(NEVER_RUNS + _OWN_POLICY, count)
        agree("the queue's length", len(daemon.pool.snapshot().jobs), count)
        # A long queue is swept seldom, oldest job first. A sweep has just begun when this is held.
        marker = JobId(1, 0)
        daemon.pool.act(Edit("PeriodicHold", parse("time() > 0")), [marker])
        daemon.until(marker, JobStatus.HELD)
        work = f"Slowest start of a new job, with periodic policy on {count:,}"
        yield Figure(work, "s", _slowest_start(pool), 1)


def _short_leases(count: int) -> Iterator[Figure]:
    with _running(MACHINE) as (daemon, pool), ThreadPoolExecutor(1) as aside:
        pool.submit(f"{_SLEEPER}job_lease_duration = 3\n", _SLOTS)
        leased = [JobId(1, proc) for proc in range(_SLOTS)]
        for job in leased:
            daemon.until(job, JobStatus.RUNNING)
        submits = aside.submit(
            lambda: [pool.submit(NEVER_RUNS + _OWN_FILES, count) for _ in range(_SUBMITS)]
        )
        slowest = _slowest_answer(daemon, submits.done)
        submits.result()
        time.sleep(4)
        ads = [daemon.job(job).ad for job in leased]
        lost = sum(
            (ad.value("JobRunCount"), ad.value("LeaseState")) != (1, "healthy") for ad in ads
        )
        yield Figure(f"Runs on 3 s leases lost to submits of {count:,}", "runs", lost, 0)
        yield Figure("A client's slowest answer meanwhile", "s", slowest)


def _one_cron_minute(count: int) -> Iterator[Figure]:
    with _running(MACHINE) as (daemon, pool):
        due = int(time.time() + 70) // 60 * 60
        schedule = f"cron_minute = {time.localtime(due).tm_min}\ncron_window = {_CRON_WINDOW}\n"
        schedule += "cron_prep_time = 1\non_exit_remove = false\n"
        pool.submit(f"executable = /bin/true\n{IN_PLACE}{schedule}", count)
        daemon.pool.snapshot()
        time.sleep(max(0, due - 2 - time.time()))
        last = JobId(1, count - 1)
        slowest = _slowest_answer(
            daemon,
            lambda: (
                time.time() > due + _CRON_WINDOW + 2
                and daemon.job(last).ad.integer("DeferralTime") > due
            ),
        )

        def ticks() -> list[int]:
            ads = (job.ad for job in daemon.pool.jobs().jobs)
            return [ad.integer("NumJobCompletions") + ad.integer("NumMissedRuns") for ad in ads]

        wait_until(lambda: ticks() == [1] * count, "each job to have run or missed its tick, once")
        work = f"A client's slowest answer, with {count:,} due in one cron minute"
        yield Figure(work, "s", slowest, 1)


def _all_different(count: int) -> Iterator[Figure]:
    """All would fit the empty machine. Cores are free, but too little memory for any of them."""
    with _running(_ROOMY_POOL) as (daemon, pool):
        pool.submit(f"{_SLEEPER}request_memory = 199 GB\n", 1)
        daemon.until(JobId(1, 0), JobStatus.RUNNING)
        (daemon.work / "sizes").write_text("".join(f"{2000 + each}\n" for each in range(count)))
        pool.submit(f"{_SLEEPER}request_memory = $(item)\n", f"from {daemon.work}/sizes")
        work = f"Slowest start of a new job, with {count:,} whose requests all differ"
        yield Figure(work, "s", _slowest_start(pool), 1)
        pool.wait_for_rest()
        yield Figure("The daemon's memory with those", "MB", pool.resident_mb())
        daemon.end(signal.SIGTERM)
        began = time.monotonic()
        daemon.start()
        yield Figure("A restart with those, until it answers", "s", time.monotonic() - began)
