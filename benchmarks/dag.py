"""A DAG of 10,000 nodes: while all their jobs are queued, and once all have failed."""

import json
import os
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.harness import CONDOR_TUI, Bounded, agree, in_turns, measure
from benchmarks.screen import on_screen
from benchmarks.tui import show_queue
from tests.support.real_condor import SLEEPER, RealCondor, running_pool
from tests.support.waiting import wait_until

NODES = 10_000
POOL = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
DAGMAN_MAX_SUBMITS_PER_INTERVAL = 1000
DAGMAN_MAX_JOBS_IDLE = 0
MAX_HISTORY_LOG = 1000000000
"""
_APP = [*CONDOR_TUI, "--condor"]
_OF_NODES = ["-constraint", "DAGManJobId == 1"]
_PATIENCE = 1800


def rows(scale: float) -> Iterator[Bounded]:
    count = max(10, round(NODES * scale))
    size = f"{count:,} nodes"
    with running_pool(POOL) as pool, patch.dict(os.environ, pool.env):
        _submit(pool, count)
        wait_until(lambda: len(pool.queue()) > count, "every node's job", _PATIENCE)
        listing = ["condor_q", "-allusers", "-dag", "-nobatch"]
        ours, why, peer = in_turns(
            lambda: measure([*_APP, "dag", "1", "--json"]),
            lambda: measure([*_APP, "why", "1"]),
            lambda: measure(listing),
        )
        agree("the held nodes", json.loads(ours.output)["counts"]["held"], peer.output.count("|-"))
        base = peer.seconds, "for `condor_q -dag`", None
        yield Bounded(f"`dag`, {size} in the queue", "s", ours.seconds, *base)
        yield Bounded("`why` for its DAGMan job", "s", why.seconds, *base)
        yield Bounded("Opening its page", "s", _seconds_to_open(), *base)

        pool.run("condor_rm", *_OF_NODES)
        wait_until(lambda: not pool.queue(), "the DAG's end", _PATIENCE)
        ours, peer = in_turns(
            lambda: measure([*_APP, "dag", "1", "--json"]),
            lambda: measure(["condor_history", *_OF_NODES, "-af", "DAGNodeName"]),
        )
        failed = sorted(each["node"] for each in json.loads(ours.output)["failed"])
        agree("the failed nodes", failed, sorted(peer.output.split()))
        work = f"`dag`, {size} that failed, in the history"
        yield Bounded(work, "s", ours.seconds, peer.seconds, "for `condor_history`", None)


def _submit(pool: RealCondor, count: int) -> None:
    names = [f"n{number}" for number in range(count)]
    lines = [f"JOB {name} node.sub" for name in (*names, "last")]
    (pool.home() / "node.sub").write_text(f"{SLEEPER}hold = true\nqueue\n")
    lines.append(f"PARENT {' '.join(names)} CHILD last\n")
    (pool.home() / "big.dag").write_text("\n".join(lines))
    pool.run("condor_submit_dag", "big.dag", user="alice")


def _seconds_to_open() -> float:
    with on_screen(_APP) as screen:
        show_queue(screen)
        screen.wait_for("waits on node")
        return screen.seconds_to("D", lambda: "nodes done" in screen.text)
