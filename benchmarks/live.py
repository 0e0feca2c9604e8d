"""A live schedd with a long queue: the first rows on screen, and a refresh."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.harness import CONDOR_TUI, Bounded, Row, agree, measure
from benchmarks.screen import on_screen
from benchmarks.tui import FEW_JOBS, compared, move_about, show_flat_list, show_queue
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import Tools
from scheduler_core.pools.condor.cache.feed_reader import Deadline
from scheduler_core.pools.condor.cache.job_queue import SMALL_QUEUE, QueueCache
from scheduler_core.transport.runner import LocalRunner
from tests.support.real_condor import NEVER_RUNS, RealCondor, running_pool
from tests.support.waiting import wait_until

JOBS = 100_000
CLUSTERS = 50
ROUNDS = 3
#: Between refreshes, so many jobs are submitted, so many held and so many removed.
CHANGED = 5
PEER = ["condor_q", "-allusers", "-nobatch"]
# The schedd does nothing but answer, so its CPU time is that of the queries.
QUIET_POOL = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD
SCHEDD_INTERVAL = 3600
PERIODIC_EXPR_INTERVAL = 3600
MAX_JOBS_PER_OWNER = 1000000
"""

_OWNERS = ("alice", "bob")
_PEER_ROW = re.compile(r"^ *(\d+\.\d+) +(\w+) +\S+ +\S+ +\S+ +(\S) ", re.MULTILINE)
_LETTERS = "?IRXCH>S"
_APP = [*CONDOR_TUI, "--condor"]
# A refresh reads again what changed just before the last one.
_SETTLING_SECONDS = 4


class Cost(NamedTuple):
    seconds: float
    schedd_seconds: float


def rows(scale: float) -> Iterator[Row | Bounded]:
    per_cluster = max(ROUNDS * CHANGED, round(JOBS * scale / CLUSTERS))
    with running_pool(QUIET_POOL) as pool, patch.dict(os.environ, pool.env):
        pool.submit(NEVER_RUNS, FEW_JOBS)
        with on_screen(_APP) as screen:
            show_flat_list(screen)
            few = move_about(screen, FEW_JOBS)
        for index in range(CLUSTERS):
            count = per_cluster - FEW_JOBS if index == 0 else per_cluster
            pool.submit(NEVER_RUNS, max(1, count), user=_OWNERS[index % 2])
        size = f"{per_cluster * CLUSTERS:,} jobs"
        pairs = [(seconds_to_first_rows(), measure(PEER).seconds) for _ in range(ROUNDS)]
        ours, peer = map(median, zip(*pairs, strict=True))
        yield Row(f"First rows on screen, live schedd with {size}", "s", ours, peer, 2)
        with on_screen(_APP) as screen:
            show_flat_list(screen)
            moves = move_about(screen, SMALL_QUEUE, lambda: "read so far" not in screen.text)
        yield from compared(f"while {size} are being listed", moves, few)
        yield from _refreshes(pool, size)


def seconds_to_first_rows() -> float:
    with on_screen(_APP) as screen:
        return show_queue(screen)


def _refreshes(pool: RealCondor, size: str) -> Iterator[Row]:
    ours, peers = list[Cost](), list[Cost]()
    now, listings = 0, list[str]()
    with closing(LocalRunner()) as runner:
        # On this clock a refresh is always due, and the slower full listing never.
        cache = QueueCache(Schedd(Tools(runner), "localhost", None), "", lambda: now)
        time.sleep(_SETTLING_SECONDS)
        _refresh(cache)
        for index in range(ROUNDS):
            _change_a_little(pool, index)
            now += _SETTLING_SECONDS
            ours.append(_cost(pool, partial(_refresh, cache)))
            peers.append(_cost(pool, lambda: listings.append(measure(PEER).output)))
            listed = {(str(job.id), job.owner, _LETTERS[job.status]) for job in cache.jobs}
            theirs = set(_PEER_ROW.findall(listings.pop()))
            agree("the jobs that only one side lists", listed - theirs, theirs - listed)
    work = f"A refresh of {size} after {3 * CHANGED} changes"
    for what, own, peer in zip(
        ("time", "the schedd's CPU"), zip(*ours, strict=True), zip(*peers, strict=True), strict=True
    ):
        yield Row(f"{work}: {what}", "s", median(own), median(peer), 5)


def _refresh(cache: QueueCache) -> None:
    Deadline(None).wait_for(cache.reader.poll())
    if cache.reader.problem or not cache.jobs:
        raise SystemExit(f"the schedd was not read: {cache.reader.problem}")


def _change_a_little(pool: RealCondor, index: int) -> None:
    procs = range(index * CHANGED, (index + 1) * CHANGED)
    leaving = [f"{CLUSTERS // 2}.{proc}" for proc in procs]
    pool.submit(NEVER_RUNS, CHANGED)
    pool.run("condor_hold", *(f"1.{proc}" for proc in procs))
    pool.run("condor_rm", *leaving)
    wait_until(lambda: not pool.run("condor_q", *leaving, "-af", "ProcId"), "the jobs to leave")
    time.sleep(_SETTLING_SECONDS)


def _cost(pool: RealCondor, work: Callable[[], None]) -> Cost:
    before, started = _schedd_seconds(pool), time.monotonic()
    work()
    return Cost(time.monotonic() - started, _schedd_seconds(pool) - before)


def _schedd_seconds(pool: RealCondor) -> float:
    """With that of the children that it forks to answer queries, which counts once they end."""
    schedd = pool.daemon("schedd")
    wait_until(
        lambda: not schedd.children(),
        "the schedd's queries to end",
    )
    return float(sum(schedd.cpu_times()[:4]))
