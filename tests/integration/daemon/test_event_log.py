"""The job event log, as HTCondor's own readers see it."""

import os
import resource
import signal
import subprocess

import psutil
import pytest

from scheduler_core.model import Hold, JobStatus, Release, Remove, Vacate
from tests.support.embedded import UNTIL_LET_GO
from tests.support.real_condor import HOME
from tests.support.waiting import wait_until


def events(path):
    htcondor = pytest.importorskip("htcondor2", reason="needs the htcondor wheel")
    with htcondor.JobEventLog(str(path)) as log:
        return list(log.events(stop_after=0))


def kinds(path):
    return [int(line[:3]) for line in path.read_text().splitlines() if line[:3].isdigit()]


def agent_of(daemon):
    children = psutil.Process(daemon.process.pid).children()
    [agent] = [
        child
        for child in children
        if "scheduler_core.daemon.user_log.user_process" in child.cmdline()
    ]
    return agent


def test_htcondors_library_reads_a_jobs_whole_story(daemon):
    log = daemon.work / "job.log"
    job = daemon.submit(f"{UNTIL_LET_GO}; exit 3", "log = job.log")
    assert kinds(log)[0] == 0
    wait_until(lambda: kinds(log).count(1) == 1)
    daemon.pool.act(Vacate(), [job])
    wait_until(lambda: kinds(log).count(1) == 2)
    daemon.pool.act(Hold("two\n...\n005 lines"), [job])
    daemon.pool.act(Release(), [job])
    daemon.let_go()
    wait_until(lambda: 5 in kinds(log))
    daemon.pool.act(
        Remove("enough"), [daemon.submit("true", "log = job.log\nrequirements = false")]
    )
    daemon.submit("kill -9 $$", "log = job.log")
    wait_until(lambda: kinds(log).count(5) == 2)

    story = events(log)
    assert [int(event.type) for event in story] == kinds(log)
    assert [kind for kind in kinds(log) if kind != 4] == [0, 1, 1, 12, 13, 1, 5, 0, 9, 0, 1, 5]
    [held], ended = ([event for event in story if event.type == kind] for kind in (12, 5))
    assert (held["HoldReasonCode"], "005 lines" in held["HoldReason"]) == (1, True)
    assert (ended[0]["ReturnValue"], ended[1]["TerminatedBySignal"]) == (3, 9)


def test_a_retry_is_logged_with_its_exit(daemon):
    daemon.run("exit 3", "log = job.log\nmax_retries = 1")
    wait_until(lambda: 5 in kinds(daemon.work / "job.log"))
    [retry] = [event for event in events(daemon.work / "job.log") if event.type == 4]
    assert (retry["TerminatedAndRequeued"], retry["ReturnValue"]) == (True, 3)


def test_condor_wait_follows_the_log(daemon):
    if not (HOME / "ready").exists():
        pytest.skip("HTCondor is not installed; run `tools/real-condor install` as root")
    daemon.submit(UNTIL_LET_GO, "log = job.log", jobs=3)

    def condor_wait(seconds):
        command = [HOME / "bin/condor_wait", "-wait", str(seconds), daemon.work / "job.log"]
        environment = {**os.environ, "CONDOR_CONFIG": "/dev/null"}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    assert "Time expired" in condor_wait(1)
    daemon.let_go()
    assert "All jobs done" in condor_wait(90)


def test_an_event_that_a_crash_kept_from_the_log_is_written_once_later(daemon):
    log = daemon.work / "job.log"
    job = daemon.submit("true", "log = job.log\nrequirements = false")
    agent_of(daemon).send_signal(signal.SIGSTOP)
    daemon.pool.act(Hold(), [job])
    daemon.end()
    assert kinds(log) == [0]
    daemon.start().pool.act(Release(), [job])
    daemon.end()
    daemon.start().pool.act(Remove(), [job])
    wait_until(lambda: 9 in kinds(log))
    assert kinds(log) == [0, 12, 13, 9]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("room", [0, 20])
def test_events_wait_for_room_and_arrive_whole_and_in_order(daemon, room, restarts):
    log = daemon.work / "job.log"
    job = daemon.submit("true", "log = job.log\nrequirements = false", jobs=20)
    before = log.read_text()
    agent_of(daemon).rlimit(resource.RLIMIT_FSIZE, (len(before) + room, resource.RLIM_INFINITY))
    # Within one second, these make events that are the same to the letter.
    for action in (Hold(), Release(), Hold(), Release(), Remove()):
        daemon.pool.act(action, [job])
    [warning] = daemon.pool.submit(
        daemon.submit_file("true", "log = job.log\nrequirements = false")
    ).warnings
    assert "its events are kept" in warning
    daemon.run("true", "log = other.log")
    wait_until(lambda: kinds(daemon.work / "other.log") == [0, 1, 5])
    wait_until(lambda: log.read_text() == before, "no half of an event")
    assert daemon.log.read_text().count("cannot write the job event log") == 1

    if restarts:
        daemon.end(signal.SIGTERM)
        daemon.start()
    else:
        agent_of(daemon).rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: len(kinds(log)) == 26)
    assert [int(event.type) for event in events(log)][20:] == [12, 13, 12, 13, 9, 0]


def test_an_event_outlasts_the_process_that_was_to_write_it(daemon):
    job = daemon.submit("true", "log = job.log\nrequirements = false")
    (agent := agent_of(daemon)).suspend()
    daemon.pool.act(Remove(), [job])
    agent.kill()
    wait_until(lambda: kinds(daemon.work / "job.log") == [0, 9])


def test_a_fifo_as_the_log_holds_up_nothing(daemon):
    job = daemon.submit("true", "log = job.log\nhold = true")
    (daemon.work / "job.log").unlink()
    os.mkfifo(daemon.work / "job.log")
    daemon.pool.act(Release(), [job])
    daemon.until(job, JobStatus.COMPLETED)
    wait_until(lambda: "not a regular file" in daemon.log.read_text())


def test_the_submitter_hears_of_a_log_that_cannot_be_written(daemon):
    os.mkfifo(daemon.work / "fifo.log")
    (warning,) = daemon.pool.submit(daemon.submit_file("true", "log = fifo.log")).warnings
    assert "fifo.log': it is not a regular file" in warning
    assert daemon.pool.submit(daemon.submit_file("true", "log = job.log")).warnings == ()
