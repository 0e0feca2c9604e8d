"""Usage on the embedded pool, against the times in its jobs' ads."""

import sys
import time
from pathlib import Path

import pytest

from scheduler_core.model import JobStatus, Vacate
from tests.support.embedded import UNTIL_LET_GO
from tests.support.waiting import wait_until


def test_an_eviction_and_a_failure_are_lost(daemon, cli, sshd):
    def has_run_a_while(starts):
        ad = daemon.until(evicted, JobStatus.RUNNING)
        is_that_run = ad.integer("NumJobStarts") == starts
        return is_that_run and time.time() > ad.integer("JobCurrentStartDate") + 1

    def usage(*words):
        return cli("--state", daemon.state, "usage", "--json", *words).json

    evicted = daemon.submit(UNTIL_LET_GO, "request_cpus = 2")
    failed = daemon.run("sleep 1; exit 3").number("RemoteWallClockTime")
    wait_until(lambda: has_run_a_while(1), "the first run")
    assert usage()[0]["running_core_hours"] > 0
    daemon.pool.act(Vacate(), [evicted])
    wait_until(lambda: has_run_a_while(2), "the second run")
    daemon.let_go()
    ad = daemon.until(evicted, JobStatus.COMPLETED)
    wall, last = ad.number("RemoteWallClockTime"), ad.number("LastRemoteWallClockTime")
    assert 0 < last < wall

    (row,) = usage("--since", "1h")
    assert (row["jobs"], row["running_core_hours"]) == (2, 0)
    assert row["core_hours"] * 3600 == pytest.approx(2 * wall + failed)
    assert row["lost_core_hours"] * 3600 == pytest.approx(2 * (wall - last) + failed)
    assert {row["name"] for row in usage("--by", "machine")} == {"node1", "<unknown>"}
    sshd.on_login({"PATH": Path(sys.executable).parent})
    assert cli(*sshd.options, "--state", daemon.state, "usage", "--json").json == [row]
