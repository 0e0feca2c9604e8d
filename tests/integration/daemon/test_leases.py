"""Killed and frozen workers, with real processes."""

import os
import signal

import psutil
import pytest

from scheduler_core.model import JobStatus
from tests.support.embedded import TWO_MACHINES, UNTIL_LET_GO, is_alive
from tests.support.waiting import wait_until

ON_NODE1 = 'rank = TARGET.Machine == "node1"\n'
#: Notes any process of an earlier run that is still alive, and then detaches two of its own.
NO_OVERLAP = """
for pid in $(cat pids); do grep -qs '^State:.[^Z]' /proc/$pid/status && echo $pid >> overlap; done
setsid sh -c 'echo $$ >> pids; exec sleep 1000' &
( ( sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 1000' & ) & )
echo $$ >> pids
echo $_CONDOR_SLOT >> slots
"""


@pytest.fixture
def daemon(start_daemon):
    daemon = start_daemon(TWO_MACHINES)
    daemon.worker_pid("node1"), daemon.worker_pid("node2")
    return daemon


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_job_of_a_dead_worker_moves_and_the_worker_is_replaced(daemon, number):
    job = daemon.submit(NO_OVERLAP + UNTIL_LET_GO, ON_NODE1 + "job_lease_duration = 3")
    daemon.pids("pids", 3)
    worker = daemon.worker_pid()
    os.kill(worker, number)
    assert [slot.partition("@")[2] for slot in daemon.lines("slots", 2)] == ["node1", "node2"]
    assert not (daemon.work / "overlap").exists()
    wait_until(lambda: daemon.worker_pid() != worker, "a new worker")
    daemon.let_go()
    assert daemon.until(job, JobStatus.COMPLETED).value("ExitCode") == 0
    daemon.run("true", 'requirements = TARGET.Machine == "node1"')


def test_a_worker_that_returns_in_time_keeps_its_jobs(daemon):
    job = daemon.submit(NO_OVERLAP + UNTIL_LET_GO, ON_NODE1 + "job_lease_duration = 600")
    daemon.until(job, JobStatus.RUNNING)
    worker = daemon.worker_pid()
    os.kill(worker, signal.SIGSTOP)

    def has_been_silent():
        pool = daemon.pool.snapshot()
        return pool.now - pool.slot_by_name["slot1@node1"].ad.integer("LastHeardFrom") > 6

    wait_until(has_been_silent, "node1 to fall silent")
    assert daemon.run("true", ON_NODE1).string("LastRemoteHost").endswith("@node2")
    os.kill(worker, signal.SIGCONT)
    daemon.let_go()
    daemon.until(job, JobStatus.COMPLETED)
    assert len(daemon.lines("slots")) == 1


def test_a_job_that_finished_under_a_frozen_worker_is_not_run_again(daemon):
    script = f"echo $$ >> pids; {UNTIL_LET_GO}; exit 7"
    job = daemon.submit(script, ON_NODE1 + "job_lease_duration = 5")
    daemon.pids("pids")
    os.kill(daemon.worker_pid(), signal.SIGSTOP)
    daemon.let_go()
    assert daemon.until(job, JobStatus.COMPLETED).value("ExitCode") == 7
    assert len(daemon.pids("pids")) == 1


def test_a_run_queued_for_a_frozen_worker_starts_once_elsewhere(daemon):
    os.kill(daemon.worker_pid(), signal.SIGSTOP)
    daemon.run("echo $_CONDOR_SLOT >> slots", ON_NODE1 + "job_lease_duration = 3")
    assert len(daemon.lines("slots")) == 1


def test_the_orphans_of_a_killed_supervisor_end_before_the_next_run(daemon):
    daemon.submit("echo $PPID >> supervisors\n" + NO_OVERLAP + "exec env -i sleep 1000")
    first = daemon.pids("pids", 3)
    os.kill(daemon.pids("supervisors")[0], signal.SIGKILL)
    daemon.lines("slots", 2)
    assert not any(map(is_alive, first))
    assert not (daemon.work / "overlap").exists()
    wait_until(lambda: len(list(daemon.state.glob("scratch/*"))) == 1, "the old scratch to go")


def test_a_stalled_daemon_expires_no_lease(daemon):
    script = "echo $$ >> pids; for n in 1 2 3 4 5; do sleep 1; echo $n >> seconds; done"
    job = daemon.submit(f"{script}; {UNTIL_LET_GO}", "job_lease_duration = 3")
    daemon.pids("pids")
    # As when a laptop sleeps: the workers miss their heartbeats too.
    frozen = [psutil.Process(daemon.process.pid), *psutil.Process(daemon.process.pid).children()]
    for process in frozen:
        process.suspend()
    daemon.lines("seconds", 5)
    for process in frozen:
        process.resume()
    daemon.run("true")
    daemon.let_go()
    daemon.until(job, JobStatus.COMPLETED)
    assert len(daemon.pids("pids")) == 1
