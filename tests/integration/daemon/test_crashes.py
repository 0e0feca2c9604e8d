"""Nothing acknowledged is lost: kills, reboots, a full disk, and databases that we must refuse."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from scheduler_core.model import Hold, JobStatus
from scheduler_core.pools import Refused
from tests.support.embedded import UNTIL_LET_GO, is_alive
from tests.support.paths import ROOT
from tests.support.waiting import wait_until

SOAK = ROOT / "tools/soak"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_adopts_runs_and_collects_the_exits_that_it_missed(daemon, number):
    lease = "job_lease_duration = 3"
    ending = daemon.submit(f"echo $$ >> ending; {UNTIL_LET_GO}; exit 5", lease)
    going = daemon.submit("echo $$ >> going; until [ -e end ]; do sleep 0.1; done; exit 6", lease)
    held = daemon.submit("true", "requirements = false")
    daemon.pool.act(Hold("not yet"), [held])
    [ending_pid], _, worker = daemon.pids("ending"), daemon.pids("going"), daemon.worker_pid()
    assert daemon.end(number) == (0 if number == signal.SIGTERM else -9)
    wait_until(lambda: daemon.pool.snapshot().failures, "the client to notice")
    daemon.let_go()
    wait_until(lambda: not is_alive(ending_pid) and not is_alive(worker))

    daemon.start()
    assert daemon.until(ending, JobStatus.COMPLETED).value("ExitCode") == 5
    wait_until(lambda: set(daemon.pool.snapshot().job_by_id) == {going, held}, "reattachment")
    assert "not yet" in daemon.until(held, JobStatus.HELD).string("HoldReason")
    (daemon.work / "end").touch()
    assert daemon.until(going, JobStatus.COMPLETED).value("ExitCode") == 6
    assert len(daemon.pids("ending")) == len(daemon.pids("going")) == 1
    assert daemon.submit("true").cluster > held.cluster


def test_after_a_reboot_the_runs_that_died_are_queued_again(daemon):
    job = daemon.submit(f"echo $$ >> pids; echo $PPID >> supervisors; {UNTIL_LET_GO}")
    victims = daemon.pids("supervisors") + daemon.pids("pids")
    daemon.until(job, JobStatus.RUNNING)
    daemon.end()
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        # In the new boot, another process has the same pid and start time as the supervisor had.
        tick = Path(f"/proc/{bystander.pid}/stat").read_text().split()[21]
        [claim] = (run / "claim" for run in daemon.state.glob("runs/*"))
        claim.unlink()
        claim.symlink_to(f"{bystander.pid} {tick} an-earlier-boot")
        daemon.start()
        daemon.pids("pids", 2)
        assert bystander.poll() is None
    daemon.let_go()
    assert daemon.until(job, JobStatus.COMPLETED).value("ExitCode") == 0


def test_a_job_that_a_shutdown_terminates_is_not_counted_as_finished(daemon):
    daemon.submit("echo $$ >> pids; echo $PPID >> supervisors; exec sleep 1000")
    victims = daemon.pids("pids") + daemon.pids("supervisors")
    daemon.end(signal.SIGTERM)
    for pid in victims:
        os.kill(pid, signal.SIGTERM)
    daemon.start()
    daemon.pids("pids", 2)


def test_random_kills_lose_nothing_and_start_nothing_twice():
    soak = subprocess.run(
        [sys.executable, SOAK, "--kills", "5", "--seed", "1"], capture_output=True, text=True
    )
    assert soak.returncode == 0, soak.stdout + soak.stderr


def test_when_nothing_can_be_written_new_work_is_refused_and_nothing_is_lost(daemon):
    running = daemon.submit(f"echo $$ >> pids; {UNTIL_LET_GO}; exit 4")
    daemon.until(running, JobStatus.RUNNING)
    [pid] = daemon.pids("pids")
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4000, unlimited[1]))
    with pytest.raises(Refused, match=r"nothing was done.*disk"):
        daemon.submit("echo ran > refused")
    daemon.let_go()
    wait_until(lambda: not is_alive(pid))
    assert [job.id for job in daemon.pool.jobs().jobs] == [running]
    assert "disk" in wait_until(lambda: daemon.pool.snapshot().warnings)[0]

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert daemon.until(running, JobStatus.COMPLETED).value("ExitCode") == 4
    daemon.run("true")
    assert daemon.pids("pids") == [pid]
    assert not (daemon.work / "refused").exists()
    daemon.end()
    assert len(daemon.start().pool.history().jobs) == 2


def run_sql(statement):
    def spoil(database):
        with closing(sqlite3.connect(database)) as db, db:
            db.execute(statement)

    return spoil


def overwrite_middle(database):
    with database.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 8192)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (run_sql("PRAGMA user_version = 2"), "newer condor-tui"),
        (run_sql("UPDATE records SET value = '[1'"), "is damaged"),
        (run_sql("DROP TABLE history"), "is damaged"),
        (overwrite_middle, "is damaged"),
        (lambda database: os.truncate(database, 10_000), "is damaged"),
        (lambda database: os.truncate(database, 0), "is damaged"),
        (lambda database: database.write_text("some notes\n" * 100), "is damaged"),
    ],
)
def test_a_newer_or_damaged_database_is_refused_and_left_untouched(daemon, spoil, message):
    daemon.submit("true", "hold = true")
    daemon.end(signal.SIGTERM)
    database = daemon.state / "queue.db"
    spoil(database)
    before = database.read_bytes()
    refused = subprocess.run(daemon.command, capture_output=True, text=True, timeout=100)
    assert refused.returncode == 2
    assert message in refused.stderr
    assert "Traceback" not in refused.stderr
    assert database.read_bytes() == before
    assert list(daemon.state.glob("queue.db*")) == [database]
